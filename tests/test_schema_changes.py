"""Schema changes are followed: through the log where it tells enough, else by copying again."""

from typing import NamedTuple

import pytest

from tests.harness.lake import SMALL_CHUNKS
from tests.harness.readers import read_with_clickhouse, read_with_pyiceberg
from tests.harness.relay import Relay
from tests.harness.rows import arrow_rows, assert_same_rows, normalise
from tests.harness.sources import every_source, postgres_only
from tests.harness.spark import read_with_spark
from tests.harness.table import is_live

pytestmark = every_source

PLAIN = """create type mood as enum ('sad', 'glad');
           create table t (id int primary key, n int, v int not null, mood mood,
                           name varchar(5), price numeric(6, 2));
           insert into t select i, 0, i, 'sad', 'n' || i, i / 4.0 from generate_series(1, 4) i"""

PARTITIONED = """create table t (id int primary key, n int) partition by range (id);
                 create table low partition of t for values from (0) to (10);
                 create table high partition of t for values from (10) to (20);
                 create table loose (id int primary key, n int);
                 insert into t values (1, 0), (2, 0), (11, 0); insert into loose values (21, 0)"""


class Change(NamedTuple):
    """`fields` gives the former name of each column that has another now, or None for a new one."""

    statements: list[str]
    copies: bool = True
    fields: dict[str, str | None] | None = None
    types: dict[str, str] | None = None
    table: str = PLAIN


CHANGES = {
    "add": Change(
        ["alter table t add note text", "update t set note = 'x' where id = 2"],
        copies=False,
        fields={"note": None},
    ),
    "drop": Change(["alter table t drop v"], copies=False),
    "p15 rename": Change(["alter table t rename v to w"], copies=False, fields={"w": "v"}),
    "swap names": Change(
        ["alter table t rename v to x; alter table t rename n to v; alter table t rename x to n"],
        copies=False,
        fields={"n": "v", "v": "n"},
    ),
    "widen": Change(
        [
            "alter table t alter name type varchar(20), alter price type numeric(12, 2)",
            "update t set name = 'a longer name', price = 1234567890.12 where id = 2",
        ],
        copies=False,
        types={"price": "decimal(12, 2)"},
    ),
    "nullability": Change(
        [
            "alter table t alter v drop not null, alter n set not null",
            "update t set v = null where id = 2",
        ],
        copies=False,
    ),
    "p14 add with a default": Change(
        ["alter table t add tier int default 7"], fields={"tier": None}
    ),
    "p14 add with a default that is dropped at once": Change(
        ["alter table t add tier int default 7; alter table t alter tier drop default"],
        fields={"tier": None},
    ),
    "p14 add with a volatile default": Change(
        ["alter table t add r float8 default random()"], fields={"r": None}
    ),
    "p15 drop and add again": Change(
        ["alter table t drop price, add price numeric(6, 2)"], fields={"price": None}
    ),
    "p15 retype using": Change(
        ["alter table t alter v type bigint using v * 100"], types={"v": "long"}
    ),
    "widen the key": Change(
        ["alter table t alter id type bigint", "update t set id = 1e12 where id = 2"],
        types={"id": "long"},
    ),
    "int to text": Change(
        ["alter table t alter v type text"], fields={"v": None}, types={"v": "string"}
    ),
    "rescale": Change(
        ["alter table t alter price type numeric(6, 1)"],
        fields={"price": None},
        types={"price": "decimal(6, 1)"},
    ),
    "rewrite as the same type": Change(["alter table t alter v type int using v * 100"]),
    "retype and back": Change(
        [
            """alter table t alter v type text using v || '0';
               alter table t alter v type int using v::int"""
        ]
    ),
    "rename an enum label": Change(["alter type mood rename value 'sad' to 'blue'"]),
    "change the key": Change(
        [
            "alter table t drop constraint t_pkey, add primary key (v)",
            "insert into t (id, v) values (2, 9)",
            "delete from t where v = 2",
        ]
    ),
    "p10 add a partition": Change(
        ["create table more partition of t default", "insert into t values (50, 0)"],
        copies=False,
        table=PARTITIONED,
    ),
    "p10 attach": Change(
        ["alter table t attach partition loose for values from (20) to (30)"], table=PARTITIONED
    ),
    "p10 detach": Change(["alter table t detach partition high"], table=PARTITIONED),
    "p10 detach and attach changed": Change(
        [
            "alter table t detach partition high",
            "update high set n = 5",
            "alter table t attach partition high for values from (10) to (20)",
        ],
        table=PARTITIONED,
    ),
    "p10 truncate a partition": Change(["truncate high"], table=PARTITIONED),
    "p10 drop a partition": Change(["drop table high"], table=PARTITIONED),
}

MIGRATIONS = {
    "add, take back, add again": [
        "alter table t add note text",
        "update t set note = 'x' where id = 1",
        "alter table t drop note",
        "alter table t add note text",
    ],
    "a name passes to a new column beside a drop": [
        "alter table t add note text",
        "update t set note = 'x' where id = 1",
        "alter table t rename note to old_note",
        "alter table t add note text, drop price",
    ],
    "a wider key comes and goes": [
        "alter table t drop constraint t_pkey, add primary key (id, v)",
        "insert into t (id, v) values (1, 9)",
        "delete from t where v = 9",
        "alter table t drop constraint t_pkey, add primary key (id)",
    ],
    "add, backfill, drop, rename": [
        "alter table t add v2 bigint",
        "update t set v2 = v * 10 where id <= 2",
        "insert into t (id, v, v2) values (5, 5, 50)",
        "update t set v2 = v * 10 where v2 is null",
        "alter table t drop v",
        "insert into t (id, v2) values (6, 60)",
        "alter table t rename v2 to v",
        "update t set v = v + 1 where id = 1",
    ],
    "rename twice and reuse the name": [
        "alter table t rename v to w",
        "update t set w = 10 where id = 1",
        "alter table t add v text",
        "update t set v = 'new' where id = 2",
        "alter table t rename w to x",
        "update t set x = 30 where id = 3",
    ],
    "a column that comes and goes": [
        "alter table t add passing int",
        "update t set passing = 1, n = 1 where id = 1",
        "alter table t drop passing, add staying text",
        "update t set staying = 's' where id = 2",
    ],
    "the last column gives way to one of its type": [
        "update t set price = 9 where id = 1",
        "alter table t drop price, add cost numeric(6, 2)",
        "update t set cost = 1 where id = 2",
    ],
    "retype twice": [
        "update t set v = 10 where id = 1",
        "alter table t alter v type text",
        "update t set v = 'two' where id = 2",
        "alter table t alter v type bigint using length(v)",
        "update t set v = 1e12 where id = 3",
    ],
    "all in one transaction": [
        """update t set v = 10 where id = 1; alter table t add tier int default 7;
           update t set tier = 8 where id = 2; alter table t drop n;
           alter table t rename id to pk; delete from t where pk = 3"""
    ],
}

# The others need what only Postgres has. test_mysql_schema_changes.py has MySQL's own.
IN_ANY_SQL = {
    *("add", "drop", "p15 rename", "swap names", "widen", "int to text", "rescale"),
    *("p14 add with a default", "p14 add with a default that is dropped at once", "change the key"),
    *(set(MIGRATIONS) - {"retype twice"}),
}


def on_each_source(names):
    return pytest.mark.parametrize(
        ("kind", "name"),
        [("postgres", name) for name in names]
        + [("mysql", name) for name in names if name in IN_ANY_SQL],
    )


RENAMED_FILTERS = [None, "w = 2", "w > 100", "v = 'n3'", "n is null", "n = 5", "pk < 3"]


def named_rows(db):
    cursor = db.sql("select * from t")
    names = [column.name for column in cursor.description]
    return [dict(zip(names, row, strict=True)) for row in cursor]


def assert_only_states_of_the_source(t, states):
    """Each live snapshot is one, as read with the columns of its own time."""
    for snapshot in filter(is_live, t.snapshots()):
        found = read_with_pyiceberg(t.folder, snapshot=snapshot)
        columns = found.column_names
        assert normalise(arrow_rows(found)) in [
            normalise([row.get(column, "no such column") for column in columns] for row in state)
            for state in states
        ]


@pytest.mark.parametrize("running", [False, True], ids=["between runs", "while running"])
@on_each_source(CHANGES)
def test_a_change_is_followed(db, lake, name, running):
    change = CHANGES[name]
    db.sql(change.table)
    t = lake.follow()
    reads = lake.trace("copy.read:*")
    run = lake.start(reads) if running else lake.sync(reads)
    run.until(t.is_live, "the copy is done")
    copied, fields = reads.steps(), t.field_ids()

    states = [named_rows(db)]
    for statement in [*change.statements, "update t set n = n + 1 where id = 1"]:
        db.sql(statement)
        states.append(named_rows(db))
    if running:
        run.until(t.matches_source, "the change is followed")
        run.interrupt()
    lake.sync(reads)

    t.assert_matches_source()
    assert (reads.steps() != copied) == change.copies
    assert t.types().items() >= (change.types or {}).items()
    for column, field in t.field_ids().items():
        former = (change.fields or {}).get(column, column)
        assert field == fields[former] if former else field not in fields.values()
    assert_only_states_of_the_source(t, states)


@pytest.mark.parametrize("running", [False, True], ids=["between runs", "while running"])
@on_each_source(MIGRATIONS)
def test_several_changes_with_writes_between_them_are_followed(db, lake, name, running):
    db.sql(PLAIN)
    t = lake.follow()
    run = lake.start() if running else lake.sync()
    run.until(t.is_live, "the copy is done")
    for statement in MIGRATIONS[name]:
        db.sql(statement)
        if running:
            run.until(t.matches_source, f"{statement} is followed")
    if running:
        run.interrupt()
    lake.sync()
    t.assert_matches_source()


def test_a_table_that_is_replaced_under_its_name_is_copied_again(db, lake):
    db.create_t(3)
    t = lake.follow()
    run = lake.start()
    run.catch_up(t)
    for retire in "drop table t", "alter table t rename to old":
        db.sql(f"""create table u (like t including all); insert into u select id + 1, 0 from t;
                   {retire}; alter table u rename to t""")
        run.catch_up(t)
    db.sql("delete from old; update t set v = 1")
    run.catch_up(t)


def test_p1_a_toast_value_outlives_changes_to_its_column_and_to_others(db, lake):
    db.create_toasted_t(3)
    t = lake.follow()
    lake.sync()
    for change in "rename big to large", "add note text", "drop v", "alter id type bigint":
        db.sql(f"update t set id = -id where abs(id) = 1; alter table t {change}")
        db.sql("update t set id = -id where abs(id) = 2")
        lake.sync()
        t.assert_matches_source()


def with_renamed_columns(db, lake):
    """Its files have `v` and `n` under other names, and other columns under those."""
    db.sql(PLAIN)
    t = lake.follow()
    lake.sync()
    db.sql("""alter table t rename v to w; alter table t rename name to v;
              alter table t rename id to pk; alter table t rename n to old""")
    lake.sync_without_copy()
    db.sql("alter table t add n int; insert into t (pk, w, v, n) values (5, 500, 'n5', 5)")
    db.sql("delete from t where pk = 1")
    lake.sync_without_copy()
    return t


def test_t9_renamed_columns_are_read_with_filters(db, lake):
    t = with_renamed_columns(db, lake)
    for _ in "before", "after":
        for where in RENAMED_FILTERS:
            t.assert_matches_source(where)
        query = lake.command("query", "select w from raw.t where v = 'n3'", "--format", "csv")
        assert query.succeeds().output.split() == ["w", "3"]
        lake.command("compact", t.name).succeeds()


@pytest.mark.full
@postgres_only
def test_t9_spark_and_clickhouse_read_renamed_columns_with_filters(db, lake, tmp_path):
    t = with_renamed_columns(db, lake)
    results = read_with_spark([(t.folder, where) for where in RENAMED_FILTERS], tmp_path)
    for where, result in zip(RENAMED_FILTERS, results, strict=True):
        assert_same_rows(normalise(arrow_rows(result)), t.source_rows(where), f"Spark ({where})")

    def assert_clickhouse_agrees(template):
        for where in RENAMED_FILTERS:
            rows = read_with_clickhouse(t.folder, where and template.format(where))
            assert_same_rows(normalise(arrow_rows(rows)), t.source_rows(where), f"{where}")

    # It prunes a file by the names that its columns had then, unless the filter is hidden from it.
    assert_clickhouse_agrees("identity({})")
    lake.command("compact", t.name).succeeds()
    assert_clickhouse_agrees("{}")


@postgres_only
def test_a_change_of_no_followed_column_costs_no_copy(db, lake):
    db.sql(PLAIN)
    t = lake.follow(include=["id", "v"], equals="select id, v from t", on_schema_change="stop")
    lake.sync()
    reads = lake.trace("copy.read:*")
    run = lake.start(reads)
    for statement in [
        "create index on t (v)",
        "comment on column t.v is 'a value'",
        "alter table t alter v set default 3",
        "grant select on t to public",
        "vacuum full analyze t",
        "alter table t add extra text default 'x'",
        "alter table t drop n",
    ]:
        db.sql(statement)
        db.sql("update t set v = v + 1")
        run.catch_up(t)
    run.interrupt()
    assert reads.steps() == []


@postgres_only
def test_a_truncate_of_a_whole_partitioned_table_is_followed(db, lake):
    db.sql(PARTITIONED)
    t = lake.follow()
    lake.sync()
    db.sql("truncate t; insert into t values (12, 1)")
    lake.sync()
    t.assert_rows([(12, 1)])


@postgres_only
def test_no_snapshot_is_live_while_it_is_unclear_what_a_truncate_did(db, lake):
    db.sql(PARTITIONED)
    db.sql("create table other (id int primary key, pad text)")
    t, other = lake.follow(), lake.follow("other")
    lake.sync()
    states = [named_rows(db)]
    for statement in "truncate low, high", "insert into t values (3, 1)":
        db.sql(statement)
        states.append(named_rows(db))
    db.sql("insert into other select i, repeat('x', 1000) from generate_series(1, 4000) i")

    # The stream stalls after the insert, and before the place where the truncate was noticed.
    with Relay(db.server.port, limit=2**20) as relay:
        lake.source["url"] = db.url().replace(f":{db.server.port}/", f":{relay.port}/")
        run = lake.start()
        run.until(relay.stalled.is_set, "the stream stalls")
        run.until(lambda: (3, 1) in t.rows(), "the insert is committed")
        relay.cut()
        run.catch_up(other, t)
    assert_only_states_of_the_source(t, states)


@pytest.mark.parametrize(
    "change", ["drop v, add v int default 7", "rename v to w", "alter v type text", "add n int"]
)
def test_a_change_during_the_copy_is_followed(db, lake, change):
    db.create_t(2000)
    lake.source |= SMALL_CHUNKS
    t = lake.follow()
    gate = lake.gate("copy.read:*", 3)
    run = lake.start(gate)
    run.reach(gate)
    db.sql(f"alter table t {change}; delete from t where id in (1, 2000)")
    gate.open()
    run.catch_up(t)


@pytest.mark.parametrize("step", ["store.create:*metadata.json", "store.create.done:*.json"])
@pytest.mark.parametrize("nth", [1, 2])
def test_a_kill_in_the_midst_of_following_a_change_loses_nothing(db, lake, step, nth):
    db.create_t(2000)
    lake.source |= SMALL_CHUNKS
    t = lake.follow()
    lake.sync()
    db.sql("alter table t rename v to w; alter table t add tier int default 7")
    lake.once(f"{step}@{nth}=kill", "copy.read:*=sleep:30").is_killed()
    lake.delete_cache()
    lake.sync()
    t.assert_matches_source()


def test_a_filter_is_applied_again_when_its_name_passes_to_another_column(db, lake):
    db.create_t(4)
    db.sql("alter table t add w int; update t set w = -v")
    t = lake.follow(where="v > 2", equals="select * from t where v > 2")
    lake.sync()
    db.sql("alter table t rename v to was; alter table t rename w to v")
    lake.sync()
    t.assert_rows([])


@pytest.mark.parametrize("term", ["v", "truncate(10, v)"])
def test_a_column_that_partitions_the_table_is_widened(db, lake, term):
    db.create_t(9)
    t = lake.follow(partition_by=[term])
    lake.sync()
    db.sql("alter table t alter v type bigint")
    db.sql("delete from t where id = 1; update t set v = 1e12 where id = 2")
    lake.sync()
    for where in None, "v = 3", "v > 100":
        t.assert_matches_source(where)


def test_the_past_is_read_with_the_columns_that_it_had(db, lake):
    db.create_t(1)
    t = lake.follow()
    lake.sync()
    lake.command("pin", t.name, "before").succeeds()
    db.sql("alter table t alter v type text using 'x'; alter table t rename v to w")
    lake.sync()
    query = ["query", "select v from raw.t", "--as-of", "before", "--format", "csv"]
    assert lake.command(*query).succeeds().output == "v\n1\n"
    lake.command("rollback", t.name, "--to", "before").fails('"v"', "--as-of")
