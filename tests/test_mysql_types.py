"""Every type and character set gives the same value by copy, by binlog and by `select`."""

import random
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from tests.harness.rows import normalise, plain
from tests.harness.sources import mysql_only
from tests.mysql_values import COLUMNS, VECTOR

pytestmark = mysql_only


def by_both_paths(db, lake, definition, statements, **options):
    """Returns a table that has its rows from the binlog, and one that has them from a copy."""
    db.sql(f"create table t ({definition})")
    streamed = lake.follow(**options)
    lake.sync()
    for statement in statements:
        db.sql(statement)
    lake.sync_without_copy()
    copied = lake.follow(name="raw.copied", **options)
    lake.sync()
    return streamed, copied


def assert_both_have(tables, rows):
    for table in tables:
        assert table.is_live()
        table.assert_rows(normalise(rows))


@pytest.fixture(params=["MINIMAL", "FULL"])
def metadata(request, db):
    before = db.value("select @@binlog_row_metadata")
    db.sql(f"set global binlog_row_metadata = {request.param}")
    yield request.param
    db.sql(f"set global binlog_row_metadata = {before}")


@pytest.mark.parametrize(
    "seed", [1, *(pytest.param(seed, marks=pytest.mark.full) for seed in range(2, 6))]
)
def test_random_values_of_every_type_are_equal_by_copy_binlog_and_select(db, lake, metadata, seed):
    chance = random.Random(f"{seed} {metadata}")
    has_vectors = db.value("select version()") >= "9"
    columns = {f"c{at}": each for at, each in enumerate(COLUMNS + [VECTOR] * has_vectors)}

    def value(column):
        return "null" if chance.random() < 0.1 else column.make(chance)

    statements = ["set sql_mode = ''"]
    for id in range(60):
        values = ", ".join(str(value(column)) for column in columns.values())
        statements.append(f"insert into t values ({id}, {values})")
    for id in range(30):
        changed = chance.sample(list(columns), 20)
        cells = ", ".join(f"{name} = {value(columns[name])}" for name in changed)
        statements.append(f"set binlog_row_image = {chance.choice(['FULL', 'MINIMAL', 'NOBLOB'])}")
        statements.append(f"update t set {cells} where id = {id}")
    definition = ", ".join(f"{name} {column.type} null" for name, column in columns.items())
    tables = by_both_paths(db, lake, f"id int primary key, {definition}", statements)

    selected = ", ".join(column.select.format(name) for name, column in columns.items())
    expected = db.sql(f"select {selected} from t order by id")
    for table in tables:
        assert table.types() == {"id": "int"} | {n: c.lake_type for n, c in columns.items()}
        for reader in "DuckDB", "PyIceberg":
            for (id, *found), wanted in zip(table.rows(reader=reader), expected, strict=True):
                for column, cell, raw in zip(columns.values(), found, wanted, strict=True):
                    right = None if raw is None else plain(column.read(raw))
                    assert cell == right, f"{column.type[:40]} of row {id} in {table.name}"


def test_m7_unsigned_types_are_widened_and_small_ones_are_numbers(db, lake):
    unsigned = ", ".join(
        f"{size}_ {size}int unsigned" for size in ["tiny", "small", "medium", "big"]
    )
    tables = by_both_paths(
        db,
        lake,
        f"id int unsigned primary key, {unsigned}, flag tinyint(1), bits bit(10)",
        ["insert into t values (4294967295, 255, 65535, 16777215, ~0, 5, b'1000000001')"],
    )
    assert_both_have(tables, [(2**32 - 1, 255, 65535, 2**24 - 1, Decimal(2**64 - 1), 5, 513)])


ODD_DATES = [
    "set sql_mode = 'ALLOW_INVALID_DATES'",
    """insert into t values (1, '0000-00-00', '0000-00-00 00:00:00', '0000-00-00 00:00:00'),
                            (2, '2026-02-30', '2026-00-10 01:02:03.5', '2026-01-02 03:04:05')""",
]
DATES = "id int primary key, d date not null, dt datetime(2) not null, ts timestamp not null"


def test_m8_a_date_that_no_calendar_has_is_null_and_counted(db, lake):
    tables = by_both_paths(db, lake, DATES, ODD_DATES)
    moment = datetime(2026, 1, 2, 3, 4, 5, tzinfo=UTC)
    assert_both_have(tables, [(1, None, None, None), (2, None, None, moment)])
    assert [table.status()["nulled"] for table in tables] == [{"d": 2, "dt": 2, "ts": 1}] * 2


def test_m8_such_dates_are_kept_as_text_on_request(db, lake):
    columns = dict.fromkeys(["d", "dt", "ts"], "string")
    assert_both_have(
        by_both_paths(db, lake, DATES, ODD_DATES, columns=columns),
        [
            (1, "0000-00-00", "0000-00-00 00:00:00.00", "0000-00-00 00:00:00"),
            (2, "2026-02-30", "2026-00-10 01:02:03.50", "2026-01-02 03:04:05"),
        ],
    )


def test_m8_such_a_date_in_a_key_stops_the_table(db, lake):
    db.sql("create table t (day date primary key); set sql_mode = ''; insert into t values (0)")
    lake.follow()
    lake.once().fails("key", "day: string")


@pytest.mark.parametrize(
    ("charset", "exact", "twin"), [("cp932", "81e0", "8790"), ("cp1251", "3f", "98")]
)
def test_m9_keys_that_unicode_cannot_tell_apart_stop_the_table(db, lake, charset, exact, twin):
    db.sql(f"""create table t (id varchar(4) collate {charset}_bin primary key);
               insert into t values (x'{exact}')""")
    t = lake.follow()
    lake.sync()
    t.assert_matches_source()
    db.session(f"set sql_mode = ''; insert into t values (_{charset} x'{twin}')")
    lake.follow(name="raw.copied")
    lake.once().fails("raw.t", "raw.copied", "no exact form in Unicode")


@pytest.mark.private_server(default_time_zone="+09:00")
def test_m8_a_time_is_a_signed_duration_and_a_datetime_is_not_shifted(db, lake):
    tables = by_both_paths(
        db,
        lake,
        "t time(2) primary key, d date, dt datetime, ts timestamp",
        [
            """insert into t values ('-00:00:00.25', '2026-01-01', '2026-01-01 05:00', dt),
                                    ('838:59:59', null, null, null)"""
        ],
    )
    local, utc = datetime(2026, 1, 1, 5), datetime(2025, 12, 31, 20, tzinfo=UTC)
    assert_both_have(
        tables, [(-250_000, date(2026, 1, 1), local, utc), (3_020_399 * 10**6, None, None, None)]
    )


def test_m9_every_character_of_every_set_is_what_select_gives(db, lake):
    """Each row has 256 code points, and each set keeps those that it has."""
    query = "select character_set_name from information_schema.character_sets"
    sets = [name for (name,) in db.rows(query) if name != "binary"]
    blocks = [*range(0xD8), *range(0xE0, 0x101), 0x1F6, 0x200, 0x10FF]
    statements = ["set sql_mode = ''"]
    for block in blocks:
        text = "".join(map(chr, range(block * 256, block * 256 + 256))).encode().hex()
        statements.append(f"set @text = _utf8mb4 x'{text}'")
        statements.append(f"insert into t values ({block}{', @text' * len(sets)})")
    # Bytes that no character converts to can still be stored.
    raw = ", ".join(
        "null" if name == "ucs2" else f"convert(x'{bytes(range(256)).hex()}' using {name})"
        for name in sets
    )
    statements.append(f"insert into t values (-1, {raw})")
    definition = ", ".join(f"in_{name} text character set {name}" for name in sets)
    tables = by_both_paths(db, lake, f"id int primary key, {definition}", statements)
    assert_both_have(tables, db.rows("select * from t"))
    assert "中" in db.value("select in_gbk from t where id = 0x4e")


def test_m9_half_a_surrogate_pair_is_null_and_counted(db, lake):
    tables = by_both_paths(
        db, lake, "id int primary key, a text charset ucs2", ["insert into t values (1, x'd800')"]
    )
    assert_both_have(tables, [(1, None)])
    assert [table.status()["nulled"] for table in tables] == [{"a": 1}] * 2


@pytest.mark.parametrize("image", ["FULL", "MINIMAL"])
def test_m9_a_key_that_ignores_case_and_changes_only_that_is_one_row(db, lake, image):
    tables = by_both_paths(
        db,
        lake,
        "id varchar(9) collate utf8mb4_0900_ai_ci primary key, v int",
        [
            f"set binlog_row_image = {image}",
            "insert into t values ('a', 1), ('b', 2), ('c', 3), ('d', 4)",
            "update t set id = 'A' where id = 'a'",
            "replace into t values ('B', 20)",
            "insert into t values ('C', 30) on duplicate key update v = 30",
            "delete from t where id = 'D'",
        ],
    )
    assert_both_have(tables, [("A", 1), ("B", 20), ("c", 30)])


def test_m10_json_is_what_select_returns(db, lake):
    tables = by_both_paths(
        db,
        lake,
        "id int primary key, doc json",
        [
            """insert into t values
               (1, json_object('price', 1.50, 'day', date '2026-01-02', 'at', time '-1:02:03.5')),
               (2, json_object('a', repeat('x', 100), 'b', 1, 'c', json_array(1, 2, 3))),
               (3, json_object('a', repeat('x', 70000), 'b', 100000, 'c', 4294967295))""",
            "update t set doc = json_set(doc, '$.a', 'short') where id > 1",
            "update t set doc = json_remove(doc, '$.c[1]') where id = 2",
        ],
    )
    assert_both_have(tables, db.rows("select * from t"))
    assert db.value("select json_storage_free(doc) from t where id = 3") > 60_000


def test_a_label_that_the_catalog_cannot_spell_is_right(db, lake, metadata):
    db.sql("create table t (id int primary key, e enum('😀', '🙁', 'x'), s set('😀', 'x'))")
    t = lake.follow()
    lake.sync()
    db.sql("insert into t values (1, 1, 3), (2, 2, 2), (3, 3, 2); update t set e = 2 where id = 1")
    reads = lake.trace("copy.read:*")
    lake.sync(reads)
    t.assert_rows([(1, "🙁", "😀,x"), (2, "🙁", "x"), (3, "x", "x")])
    assert bool(reads.steps()) == (metadata == "MINIMAL")


@pytest.mark.parametrize("image", ["FULL", "MINIMAL", "NOBLOB"])
def test_generated_and_invisible_columns_are_read_and_an_index_on_an_expression_is_not(
    db, lake, image
):
    db.sql(f"""set binlog_row_image = {image};
               create table t (id int primary key, v int, kept int as (v + 1) stored,
                               made text as (v + 2), doc json, secret int invisible,
                               key ((v * 2)), key ((cast(doc->'$' as unsigned array))))""")
    t = lake.follow(equals="select id, v, kept, made, doc, secret from t")
    lake.sync()
    db.sql("insert into t (id, v, doc, secret) values (1, 1, '[1]', 7), (2, 2, null, null)")
    lake.sync()
    db.sql("update t set v = 10 where id = 1; update t set secret = 8 where id = 2")
    lake.sync_without_copy()
    t.assert_matches_source()
