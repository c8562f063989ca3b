"""Every type, alone and in an array, through the copy and both kinds of stream."""

import contextlib
import re

import pyarrow as pa
import pytest

from tests.harness.database import Database
from tests.harness.lake import Lake
from tests.harness.readers import READERS
from tests.harness.rows import arrow_rows, assert_same_rows, normalise
from tests.type_cases import AS_TEXT, PLAIN, USER_TYPES

CASES = {"binary": PLAIN, "text": PLAIN + AS_TEXT}
COPIED, STREAMED = 0, 1000

# Defaults of the database under which a careless client would get other text.
UNUSUAL_SETTINGS = {
    "DateStyle": "German, DMY",
    "IntervalStyle": "sql_standard",
    "TimeZone": "Asia/Kathmandu",
    "extra_float_digits": "-3",
    "bytea_output": "escape",
    "client_encoding": "LATIN1",
    "standard_conforming_strings": "off",
}


def expected_values(db, case):
    if isinstance(case.values, dict):
        return case.values
    query = f"select format('%%s', %s::text::{case.type})"
    return {text: db.value(query, text) for text in case.values}


def insert_values(db, table, case, first_id):
    """Returns the rows that the lake must then hold: each value, then NULL and the lists."""
    values = expected_values(db, case)
    inserted = [(None, None)] + [(text, None) for text in values]
    expected = [(None, None)] + [(value, None) for value in values.values()]
    if values:
        quoted = ['"' + re.sub(r'(["\\])', r"\\\1", text) + '"' for text in values]
        delimiter = ";" if case.type == "box" else ","
        inserted += [(None, "{}"), (None, "{" + delimiter.join([*quoted, "NULL"]) + "}")]
        expected += [(None, []), (None, [*values.values(), None])]
    for id, row in enumerate(inserted, first_id):
        db.sql(f"insert into {table} values (%s, %s, %s)", id, *row)
    return [(id, *row) for id, row in enumerate(expected, first_id)]


def with_times_as_numbers(table):
    """Python's own dates end at the years 1 and 9999."""

    def counterpart(type):
        if pa.types.is_list(type) or pa.types.is_large_list(type):
            return pa.list_(counterpart(type.value_type))
        if pa.types.is_temporal(type):
            return pa.int32() if pa.types.is_date(type) else pa.int64()
        return type

    columns = [column.cast(counterpart(column.type)) for column in table.columns]
    return pa.table(columns, names=table.column_names)


class Replica:
    """A table for each case, with the same values copied and then streamed."""

    def __init__(self, db, lake, cases):
        db.sql(USER_TYPES)
        for setting, value in UNUSUAL_SETTINGS.items():
            db.set_default(setting, value)
        self.db = db
        self.tables, self.expected = {}, {}
        for number, case in enumerate(cases):
            list_type = f"{case.type}[]" if case.values else "text[]"
            db.sql(
                f"create table t{number} (id int primary key, one {case.type}, many {list_type})"
            )
            self.tables[case.type] = lake.follow(f"t{number}")
            self.expected[case.type] = []
        for first_id in COPIED, STREAMED:
            for number, case in enumerate(cases):
                self.expected[case.type] += insert_values(db, f"t{number}", case, first_id)
            lake.once()
        self.status = lake.status()


@pytest.fixture(scope="module")
def replica(request, shared_servers, tmp_path_factory):
    db = Database(shared_servers.get("postgres"))
    with contextlib.closing(Lake(tmp_path_factory.mktemp("types"), db)) as lake:
        yield Replica(db, lake, CASES[request.param])
    db.drop()


@pytest.mark.parametrize(
    ("replica", "case"),
    [
        pytest.param(mode, case, id=f"{case.type} in a {mode} stream")
        for mode, cases in CASES.items()
        for case in cases
    ],
    indirect=["replica"],
    scope="module",
)
def test_the_copy_and_the_stream_give_the_expected_values(replica, case):
    table = replica.tables[case.type]
    status = replica.status[table.name]
    assert status["state"] == "live", status
    assert table.types() == {"id": "int", "one": case.lake_type, "many": f"list<{case.lake_type}>"}

    for reader, read in READERS.items():
        found = normalise(arrow_rows(with_times_as_numbers(read(table.folder))))
        assert_same_rows(found, normalise(replica.expected[case.type]), reader)

    nulled = 2 * list(expected_values(replica.db, case).values()).count(None)
    assert status["nulled"] == ({"one": nulled, "many": nulled} if nulled else {})


@pytest.mark.parametrize(("type", "is_binary"), [("timestamptz[]", True), ("interval", False)])
def test_the_stream_is_binary_unless_a_column_needs_the_servers_text(db, lake, type, is_binary):
    db.sql(f"create table t (id int primary key, v {type})")
    lake.follow()
    lake.sync()
    command = re.findall(f"START_REPLICATION.*{db.slot}.*", db.server.log.read_text())[-1]
    assert bool(re.search("binary\"? '(true|on)'", command)) == is_binary


def test_no_built_in_type_is_forgotten(db):
    db.sql(USER_TYPES)
    forgotten = db.rows(
        """select typname from pg_type t
           where typnamespace = 'pg_catalog'::regnamespace and typtype not in ('c', 'p')
             and not exists (select from pg_type element where element.typarray = t.oid)
             and oid <> all (%s::text[]::regtype[])""",
        [case.type for case in PLAIN + AS_TEXT],
    )
    assert forgotten == []
