"""Odd names work, and stay text in every query and path."""

import json

import pytest

from tests.harness.lake import SMALL_CHUNKS
from tests.harness.sources import every_source

# Each name, and the folder that a lake table of that name has.
NAMES = {
    "MiXed": "MiXed",
    "two words": "two~20words",
    "v1.2": "v1~2E2",
    'say "hi"': "say~20~22hi~22",
    "it's; select 1 --": "it~27s~3B~20select~201~20--",
    "Größe日本": "Größe日本",
    "select": "select",
    "../up": "~2E~2E~2Fup",
    "a\\b%20*?#{}": "a~5Cb~2520~2A~3F~23~7B~7D",
}


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


@pytest.mark.parametrize("name", NAMES)
def test_a_name_serves_as_schema_table_key_and_column(db, lake, name):
    key, value = quoted(name), quoted(f"{name} 2")
    table = f"{quoted(name)}.{quoted(name)}"
    db.sql(f"""create schema {quoted(name)};
               create table {table} ({key} text primary key, {value} int, big text);
               alter table {table} alter big set storage external;
               insert into {table} select 'it''s \\' || i, i, repeat('x', 3000)
               from generate_series(1, 4) i""")
    lake.source |= SMALL_CHUNKS
    t = lake.follow(
        table,
        name=table,
        folder=f"{NAMES[name]}/{NAMES[name]}",
        equals=f"select * from {table} where {value} > 1",
        where=f"{value} > 1",
        partition_by=[f"bucket(2, {key})"],
    )
    lake.command("doctor").succeeds()
    lake.sync()
    db.sql(f"update {table} set {value} = 4 - {value}")
    lake.sync()
    t.assert_matches_source()

    found = lake.command("get", table, "it's \\1", "--format", "jsonl").succeeds()
    assert json.loads(found.output)[f"{name} 2"] == 3
    total = lake.command(
        "query", f"select sum({value})::int as n from {table}", "--format", "jsonl"
    )
    assert json.loads(total.succeeds().output) == {"n": 5}
    assert {path.name for path in lake.warehouse.iterdir()} == {"_headwater", NAMES[name]}


@every_source
def test_tables_whose_names_differ_only_in_case_stay_apart(db, lake):
    db.create_t(1, "orders")
    db.create_t(2, '"Orders"')
    lower = lake.follow("orders")
    upper = lake.follow("Orders", name="raw.upper", equals='select * from "Orders"')
    lake.sync()
    db.sql('update "Orders" set v = 0')
    lake.sync()
    lower.assert_matches_source()
    upper.assert_matches_source()


def test_an_odd_publication_name(db, lake):
    name = 'It\'s, "Ours"'
    db.create_t(2)
    db.sql(f"create publication {quoted(name)} for table t")
    lake.source["publication"] = name
    t = lake.follow()
    lake.sync()
    db.sql("delete from t where id = 1")
    lake.sync()
    t.assert_matches_source()


def test_a_warehouse_folder_with_spaces_and_accents(db, lake):
    db.create_t(2)
    lake.config["warehouse"] = "./my läke"
    lake.warehouse = lake.folder / "my läke"
    t = lake.follow()
    lake.sync()
    db.sql("delete from t where id = 1")
    lake.sync()
    t.assert_matches_source()


@every_source
def test_a_source_column_called_written_at_must_be_excluded(db, lake):
    db.sql("create table t (id int primary key, _written_at text); insert into t values (1, 'x')")
    lake.follow()
    lake.once().fails("_written_at", "exclude")
    t = lake.follow(exclude=["_written_at"], equals="select id from t")
    lake.sync()
    t.assert_matches_source()
