"""Other engines find the source's rows, also where bounds and partitions let them skip files."""

import pytest

from tests.harness.rows import arrow_rows, assert_same_rows, normalise
from tests.harness.spark import read_with_spark

LONG = "é日本語🦆" * 8

EVENTS = f"""
    create table t (id int primary key, big bigint, ratio float8, price numeric(9, 2),
                    wide numeric(30, 4), name text, region text, flag bool, day date,
                    seen timestamp, stamp timestamptz, token uuid, blob bytea, tags text[]);
    create function event(i int) returns t language sql as $$
        select i, i * 10000000000, case when i % 5 = 0 then 'NaN' else i / 4.0 end::float8,
               i * 1.28, i * 100000000000000000000.0001, '{LONG}' || i,
               (array['north', 'south/west', 'ü x=1%', '', null])[1 + abs(i) % 5],
               nullif(abs(i) % 3, 2) = 0, date '1970-01-01' + i * 40,
               timestamp '1970-01-01' + i * interval '25 min', to_timestamp(i * 30000),
               md5(i::text)::uuid, sha256(i::text::bytea), array[i::text, null]
    $$;
    insert into t select (event(i)).* from generate_series(-12, -1) i"""

CHANGES = [
    "insert into t select (event(i)).* from generate_series(0, 12) i; insert into t values (99)",
    """update t set (big, ratio, price, name, region, flag, day, seen, stamp) =
         (select big, ratio, price, name, region, flag, day, seen, stamp from event(-t.id))
       where id % 4 = 1 or id % 5 = 0;
       delete from t where id in (-11, -2, 6)""",
]

# Each means the same to Postgres and to every reader.
FILTERS = {
    "id": ["id = -3", "id >= 10", "id < -9", "id in (-11, 7, 99)"],
    "big": ["big = -50000000000", "big > 90000000000"],
    "ratio": ["ratio < -1.0", "ratio = 0.75", "ratio is null"],
    "price": ["price = -1.28", "price < -10.00", "price >= 0.00"],
    "wide": ["wide < 0.0000", "wide = -300000000000000000000.0003"],
    "name": [f"name = '{LONG}7'", f"name > '{LONG}3'", "name < 'z'", "name like 'é日%'"],
    "region": ["region = 'south/west'", "region = 'ü x=1%'", "region = ''", "region is null"],
    "flag": ["flag = true", "flag is null"],
    "day": ["day = '1969-11-22'", "day < '1970-01-01'", "day >= '1970-03-22'"],
    "seen": ["seen = '1969-12-31T23:35:00'", "seen >= '1970-01-01T01:00:00'"],
    "stamp": ["stamp < '1969-12-31T00:00:00+00:00'", "stamp = '1970-01-02T01:00:00+00:00'"],
    "token": ["token is null"],
}

# DuckDB computes these transforms wrongly for a negative value in a filter.
DUCKDB_MISPRUNES = {
    "month(seen)": ["seen = '1969-12-31T23:35:00'"],
    "truncate(1000, price)": ["price = -1.28", "price < -10.00"],
}

# PyIceberg chooses files by a uuid, but cannot filter rows by one. Java compares uuids as signed.
TOKEN_FILTERS = [
    "token = 'eccbc87e-4b5c-e2fe-2830-8fd9f2a7baf3'",
    "token = '45c48cce-2e2d-7fbd-ea1a-fc51c7c6ad26'",
]

PARTITIONS = {
    "region": "region",
    "flag": "flag",
    "price": "price",
    "day": "day",
    "stamp": "stamp",
    "year(day)": "day",
    "month(day)": "day",
    "day(day)": "day",
    "year(stamp)": "stamp",
    "month(seen)": "seen",
    "day(stamp)": "stamp",
    "hour(seen)": "seen",
    "bucket(4, id)": "id",
    "bucket(4, big)": "big",
    "bucket(4, price)": "price",
    "bucket(4, name)": "name",
    "bucket(4, day)": "day",
    "bucket(4, stamp)": "stamp",
    "bucket(4, token)": "token",
    "truncate(10, id)": "id",
    "truncate(1000, price)": "price",
    "truncate(2, region)": "region",
    "truncate(3, name)": "name",
}


def copy_and_change(db, lake):
    db.sql(EVENTS)
    lake.sync()
    for change in CHANGES:
        db.sql(change)
        lake.sync()


def test_t9_readers_agree_on_filters_over_awkward_bounds(db, lake):
    t = lake.follow()
    copy_and_change(db, lake)
    t.assert_matches_source()
    for filters in FILTERS.values():
        for where in filters:
            t.assert_matches_source(where)

    nans = t.source_rows("ratio = 'NaN'")
    assert t.rows("ratio is nan", reader="PyIceberg") == nans
    assert t.rows("isnan(ratio)", reader="DuckDB") == nans


@pytest.mark.parametrize("options", [{}, {"partition_by": ["bucket(4, token)"]}], ids=str)
def test_t9_a_filter_on_a_uuid_finds_its_row(db, lake, options):
    t = lake.follow(**options)
    copy_and_change(db, lake)
    for where in TOKEN_FILTERS:
        [row] = t.source_rows(where)
        assert t.rows(where, reader="DuckDB") == [row]
        assert list(t.iceberg().scan(where).plan_files())


def test_t9_bounds_of_strings_that_cannot_be_rounded_up(db, lake):
    db.sql("create table t (id int primary key, name text)")
    t = lake.follow()
    names = ["\U0010ffff" * 40, "a" + "\U0010ffff" * 40, "\ud7ff" * 40, "\x7f" * 40]
    for id, name in enumerate(names):
        db.sql("insert into t values (%s, %s)", id, name)
        lake.sync()
    for id, name in enumerate(names):
        t.assert_rows([(id, name)], where=f"name = '{name}'")


def test_bounds_let_a_reader_skip_files(db, lake):
    db.create_t(10)
    t = lake.follow()
    lake.sync()
    db.sql("insert into t values (100, 100)")
    lake.sync()
    assert len(list(t.iceberg().scan("v > 50").plan_files())) == 1


@pytest.mark.parametrize("term", PARTITIONS)
def test_filters_find_their_rows_in_partitions(db, lake, term):
    t = lake.follow(partition_by=[term])
    copy_and_change(db, lake)
    assert len({task.file.partition[0] for task in t.iceberg().scan().plan_files()}) > 1
    t.assert_matches_source()
    for where in FILTERS[PARTITIONS[term]]:
        if where in DUCKDB_MISPRUNES.get(term, []):
            assert t.rows(where, reader="PyIceberg") == t.source_rows(where)
        else:
            t.assert_matches_source(where)


def test_two_partition_fields(db, lake):
    t = lake.follow(partition_by=["year(day)", "bucket(2, id)"])
    copy_and_change(db, lake)
    t.assert_matches_source()
    t.assert_matches_source("day < '1970-01-01' and id = -3")


@pytest.mark.parametrize("compression", ["zstd", "snappy", "gzip", "none"])
def test_every_compression_is_readable(db, lake, compression):
    db.create_t(100)
    t = lake.follow(compression=compression)
    lake.sync()
    t.assert_matches_source()


def test_files_are_cut_near_the_target_size(db, lake):
    db.sql("""create table t (id int primary key, v text);
              insert into t select i, md5(i::text) from generate_series(1, 100000) i""")
    t = lake.follow(target_file_size="256KiB")
    lake.sync()
    assert len(list(t.iceberg().scan().plan_files())) > 1
    db.sql("delete from t where id % 1000 = 0")
    lake.sync()
    totals = "select count(*), sum(id), min(v), max(v) from t"
    assert t.query(totals) == db.rows(totals)


@pytest.mark.full
def test_t9_spark_finds_the_sources_rows_with_and_without_filters(db, lake, tmp_path):
    plain = lake.follow()
    reads = [(plain, None), (plain, "ratio = cast('NaN' as float)")]
    filters = FILTERS | {"token": TOKEN_FILTERS}
    reads += [(plain, where) for column in filters for where in filters[column]]
    for number, (term, column) in enumerate(PARTITIONS.items()):
        partitioned = lake.follow(name=f"raw.by{number}", partition_by=[term])
        reads += [(partitioned, where) for where in (None, *filters[column])]
    copy_and_change(db, lake)

    results = read_with_spark([(table.folder, where) for table, where in reads], tmp_path)
    for (table, where), result in zip(reads, results, strict=True):
        found = normalise(arrow_rows(result))
        assert_same_rows(found, table.source_rows(where), f"{table.name} ({where}) in Spark")
