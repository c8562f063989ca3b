"""A schema change stops its table or gives right rows. It never gives wrong ones."""

import shutil

import pytest

from tests.harness.lake import SMALL_CHUNKS
from tests.harness.relay import Relay
from tests.harness.rows import normalise

PLAIN = """create type mood as enum ('sad', 'glad');
           create table t (id int primary key, n int, v int, mood mood, price numeric(6, 2));
           insert into t select i, 0, i, 'sad', i / 4.0 from generate_series(1, 4) i"""

PARTITIONED = """create table t (id int primary key, n int) partition by range (id);
                 create table low partition of t for values from (0) to (10);
                 create table high partition of t for values from (10) to (20);
                 create table loose (id int primary key, n int);
                 insert into t values (1, 0), (2, 0), (11, 0); insert into loose values (21, 0)"""

ATTACH = "alter table t attach partition loose for values from (20) to (30)"
UNPUBLISH = "alter publication {publication} drop table t"

CHANGES = {
    "add with a default": (PLAIN, ["alter table t add tier int default 7"]),
    "add with a volatile default": (PLAIN, ["alter table t add r float8 default random()"]),
    "drop": (PLAIN, ["alter table t drop v"]),
    "drop and add again": (PLAIN, ["alter table t drop price, add price numeric(6, 2)"]),
    "rename": (PLAIN, ["alter table t rename v to w"]),
    "swap names": (
        PLAIN,
        ["alter table t rename v to x; alter table t rename n to v; alter table t rename x to n"],
    ),
    "retype": (PLAIN, ["alter table t alter v type bigint using v * 100"]),
    "rescale": (PLAIN, ["alter table t alter price type numeric(6, 1)"]),
    "rewrite as the same type": (PLAIN, ["alter table t alter v type int using v * 100"]),
    "retype and back": (
        PLAIN,
        [
            """alter table t alter v type text using v || '0';
               alter table t alter v type int using v::int"""
        ],
    ),
    "rename an enum label": (PLAIN, ["alter type mood rename value 'sad' to 'blue'"]),
    "change the key": (
        PLAIN,
        [
            "alter table t drop constraint t_pkey, add primary key (v)",
            "insert into t (id, v) values (2, 9)",
        ],
    ),
    "leave the publication": (PLAIN, [UNPUBLISH]),
    "leave the publication and return": (
        PLAIN,
        [UNPUBLISH, "delete from t where id = 2", "alter publication {publication} add table t"],
    ),
    "drop and create the table": (
        PLAIN,
        ["create table u (like t including all); drop table t; alter table u rename to t"],
    ),
    "add a partition": (
        PARTITIONED,
        ["create table more partition of t default", "insert into t values (50, 0)"],
    ),
    "attach a partition": (PARTITIONED, [ATTACH]),
    "detach a partition": (PARTITIONED, ["alter table t detach partition high"]),
    "detach a partition and attach it changed": (
        PARTITIONED,
        [
            "alter table t detach partition high",
            "update high set n = 5",
            "alter table t attach partition high for values from (10) to (20)",
        ],
    ),
    "truncate a partition": (PARTITIONED, ["truncate high"]),
    "drop a partition": (PARTITIONED, ["drop table high"]),
}


def named_rows(db):
    cursor = db.sql("select * from t")
    names = [column.name for column in cursor.description]
    return [dict(zip(names, row, strict=True)) for row in cursor]


def assert_only_states_of_the_source(t, states):
    columns = t.columns()
    allowed = [
        normalise([row.get(column, "no such column") for column in columns] for row in state)
        for state in states
    ]
    for rows in t.live_history():
        assert normalise(rows) in allowed


@pytest.mark.parametrize("running", [False, True], ids=["between runs", "while running"])
@pytest.mark.parametrize("change", CHANGES)
def test_a_change_stops_the_table_or_is_followed_and_others_go_on(db, lake, change, running):
    definition, statements = CHANGES[change]
    db.sql(definition)
    db.create_t(1, "other")
    t, other = lake.follow(), lake.follow("other")
    run = lake.start() if running else lake.sync()
    run.until(t.is_live, "the copy is done")

    states = [named_rows(db)]
    for statement in [*statements, "update t set n = n + 1 where id = 1; update other set v = 2"]:
        db.sql(statement.format(publication=db.publication))
        states.append(named_rows(db))

    if running:
        run.until(lambda: t.matches_source() or t.status()["error"], "the change is noticed")
        run.catch_up(other)
        run.kill()
    run = lake.once()
    other.assert_matches_source()
    assert_only_states_of_the_source(t, states)
    if run.status != 0:
        run.fails("raw.t")
        t.assert_stopped()
        t.remove()
        lake.sync()
    t.assert_matches_source()


def test_a_publication_that_left_out_deletes_for_a_while_stops_its_tables(db, lake):
    db.create_t(3)
    t = lake.follow()
    lake.sync()
    publish = f"alter publication {db.publication} set (publish = '{{}}')"
    db.sql(publish.format("insert, update"))
    db.sql("delete from t where id = 2")
    db.sql(publish.format("insert, update, delete, truncate"))
    lake.once().fails("raw.t", "gap")
    t.remove()
    lake.sync()
    t.assert_matches_source()


def test_a_change_of_no_followed_column_does_not_stop_the_table(db, lake):
    db.sql(PLAIN)
    t = lake.follow(include=["id", "v"], equals="select id, v from t")
    run = lake.start()
    run.catch_up(t)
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
    lake.sync()


def test_a_truncate_of_a_whole_partitioned_table_is_followed(db, lake):
    db.sql(PARTITIONED)
    t = lake.follow()
    lake.sync()
    db.sql("truncate t; insert into t values (12, 1)")
    lake.sync()
    t.assert_rows([(12, 1)])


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
        run.until(lambda: (3, 1) in t.rows(), "the insert is committed")
        relay.cut()
        run.catch_up(other)
        run.logs("raw.t.*partition")
    assert_only_states_of_the_source(t, states)


def test_a_table_whose_record_is_lost_stops(db, lake):
    db.create_t(2)
    t = lake.follow()
    lake.sync()
    shutil.rmtree(lake.warehouse / "_headwater")
    db.sql("alter table t alter v type int using v * 100")
    lake.once().fails("raw.t", "no record")
    t.remove()
    lake.sync()
    t.assert_matches_source()


def test_run_exits_once_no_table_can_go_on(db, lake):
    db.create_t(2)
    t = lake.follow()
    run = lake.start()
    run.catch_up(t)
    db.sql("drop table t")
    run.fails("raw.t")
    t.assert_stopped()
    t.assert_rows([(1, 1), (2, 2)])


def test_a_change_during_the_copy_stops_the_table_or_is_followed(db, lake):
    db.create_t(2000)
    lake.source |= SMALL_CHUNKS
    t = lake.follow()
    gate = lake.gate("copy.read:*", 3)
    run = lake.start(gate)
    run.reach(gate)
    db.sql("alter table t drop v, add v int default 7")
    gate.open()
    run.until(lambda: run.status is not None or t.is_live(), "the copy ends either way")
    if t.is_live():
        t.assert_matches_source()
    else:
        run.fails("raw.t", "column")
