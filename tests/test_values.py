"""Columns and values that have no exact counterpart in the lake."""

from decimal import Decimal

import pytest

BOTH_PATHS = pytest.mark.parametrize("path", ["copy", "stream"])


def test_p11_a_generated_column_is_left_out_of_both_paths_with_a_notice(db, lake):
    db.sql("""create table t (id int primary key, doubled int generated always as (v * 2) stored,
                              v int);
              insert into t (id, v) values (1, 1), (2, 2)""")
    t = lake.follow(equals="select id, v from t")
    log = lake.sync().log
    assert "doubled" in log and "generated" in log

    db.sql("insert into t (id, v) values (3, 3); update t set v = 5 where id = 1")
    lake.sync()
    t.assert_matches_source()


def test_p12_values_that_the_lake_cannot_hold_are_null_and_counted(db, lake):
    db.sql("create table t (id int primary key, exact numeric, price numeric(9, 2), day date)")
    insert = "insert into t values (%s, 1e-30, 'NaN', 'infinity'), (%s, 'NaN', -0.01, null)"
    t = lake.follow()
    db.sql(insert, 1, 2)
    lake.sync()
    assert t.status()["nulled"] == {"price": 1, "day": 1}

    db.sql(insert, 3, 4)
    lake.sync()
    lake.sync()
    assert t.status()["nulled"] == {"price": 2, "day": 2}
    tiny, nan = ("0." + "0" * 29 + "1", None, None), ("NaN", Decimal("-0.01"), None)
    t.assert_rows([(1, *tiny), (2, *nan), (3, *tiny), (4, *nan)])


@BOTH_PATHS
def test_p12_a_key_that_the_lake_cannot_hold_stops_the_table(db, lake, path):
    db.sql("create table t (day date primary key); insert into t values ('2020-01-01')")
    t = lake.follow()
    if path == "stream":
        lake.sync()
    db.sql("insert into t values ('infinity')")
    lake.once().fails("raw.t", "day")
    t.assert_stopped("day")


def test_p12_a_column_kept_as_a_string_loses_nothing(db, lake):
    db.sql("create table t (id int primary key, price numeric(9, 2), day date, moment time)")
    insert = (
        "insert into t values (%s, 'NaN', '-infinity', '24:00'), (%s, 1, '0044-03-15 BC', null)"
    )
    t = lake.follow(
        columns={"price": "string", "day": "string", "moment": "string"},
        equals="select id, price::text, day::text, moment::text from t",
    )
    for ids in (1, 2), (3, 4):
        db.sql(insert, *ids)
        lake.sync()
    t.assert_matches_source()
    assert t.status()["nulled"] == {}


def test_p13_null_and_the_word_null_and_the_empty_string_stay_apart(db, lake):
    db.sql("create table t (id int primary key, tags text[])")
    t = lake.follow()
    for id in 1, 2:
        db.sql("insert into t values (%s, %s)", id, '{NULL,"NULL",""}')
        lake.sync()
    t.assert_rows([(1, (None, "NULL", "")), (2, (None, "NULL", ""))])


@BOTH_PATHS
@pytest.mark.parametrize("value", ["{{pEa,q},{r,s}}", "[5:6]={pEa,q}"])
def test_p13_an_array_that_is_no_plain_list_stops_the_table_until_kept_as_text(
    db, lake, path, value
):
    db.sql("create table t (id int primary key, tags text[]); insert into t values (1, '{a}')")
    t = lake.follow()
    if path == "stream":
        lake.sync()
    db.sql("insert into t values (2, %s)", value)
    assert "pEa" not in lake.once().fails("raw.t", "tags").log
    t.assert_stopped("tags")
    assert all(rows == [(1, ["a"])] for rows in t.live_history())

    lake.follow(columns={"tags": "string"})
    lake.sync()
    db.sql("insert into t values (3, %s)", value)
    lake.sync()
    t.assert_rows([(1, "{a}"), (2, value), (3, value)])


def test_p13_a_column_declared_with_two_dimensions_is_text(db, lake):
    db.sql("create table t (id int primary key, grid int[][])")
    t = lake.follow()
    for id in 1, 2:
        db.sql("insert into t values (%s, '{{1,2},{3,NULL}}')", id)
        lake.sync()
    t.assert_rows([(1, "{{1,2},{3,NULL}}"), (2, "{{1,2},{3,NULL}}")])


def test_p13_a_domain_over_an_array_is_a_list(db, lake):
    db.sql("create domain scores as int[]; create table t (id int primary key, v scores)")
    t = lake.follow()
    for id in 1, 2:
        db.sql("insert into t values (%s, '{7,NULL}')", id)
        lake.sync()
    t.assert_rows([(1, (7, None)), (2, (7, None))])


def test_p13_an_enum_label_added_mid_stream_arrives(db, lake):
    db.sql("""create type mood as enum ('sad'); create table t (id int primary key, v mood);
              insert into t values (1, 'sad')""")
    t = lake.follow()
    run = lake.start()
    run.catch_up(t)
    db.sql("alter type mood add value 'glad' before 'sad'")
    db.sql("insert into t values (2, 'glad')")
    run.catch_up(t)


def test_p13_an_enum_and_a_domain_created_after_the_slot(db, lake):
    db.create_t(1, "older")
    lake.follow("older")
    lake.sync()

    db.sql("""create type mood as enum ('sad', 'glad'); create domain age as int check (value >= 0);
              create table t (id int primary key, mood mood, age age);
              insert into t values (1, 'sad', 30)""")
    t = lake.follow()
    lake.sync()
    db.sql("insert into t values (2, 'glad', 40)")
    lake.sync()
    t.assert_rows([(1, "sad", 30), (2, "glad", 40)])
