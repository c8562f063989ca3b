"""Real Debezium, in Kafka Connect, beside a table that follows the same database directly."""

import contextlib
import json
import random
import re
import uuid

import pyarrow as pa
import pytest

from tests.harness.kafka import Connect
from tests.harness.readers import read_with_duckdb
from tests.harness.rows import plain
from tests.harness.sources import mysql_only, postgres_only
from tests.mysql_values import COLUMNS
from tests.type_cases import AS_TEXT, PLAIN, USER_TYPES

pytestmark = pytest.mark.full

FORMATS = {"json": "debezium-json", "avro": "debezium-avro"}

# docs/debezium.md lists these, and the others that the tests allow.
LEFT_OUT = "left out"
UNKNOWN_TO_DEBEZIUM = {
    *(case.type for case in AS_TEXT if case.type.startswith("reg") or "multirange" in case.type),
    *("jsonpath", "tsquery", "pg_lsn", "pg_snapshot", "txid_snapshot", "tid", "xid", "xid8", "cid"),
    *("aclitem", "pair", "floatrange", "name[]", "price[]", "discount[]"),
}
IN_ANOTHER_FORM = {
    *(
        "interval",
        "timetz",
        "money",
        "bit(9)",
        "varbit",
        "hstore",
        "name",
        "int2vector",
        "oidvector",
    ),
    *("point", "line", "lseg", "box", "path", "polygon", "circle"),
}


def avro_converters(registry):
    settings = {
        "": "io.apicurio.registry.utils.converter.AvroConverter",
        ".apicurio.registry.url": f"{registry.root}/apis/registry/v2",
        ".apicurio.registry.auto-register": "true",
        ".apicurio.registry.as-confluent": "true",
        ".apicurio.registry.use-id": "contentId",
        ".apicurio.registry.headers.enabled": "false",
    }
    return {
        f"{part}.converter{name}": value
        for part in ("key", "value")
        for name, value in settings.items()
    }


@contextlib.contextmanager
def followed_both_ways(db, lake, kafka, registry, settings):
    """Yields the direct table and those from Debezium, once its snapshot has ended."""
    prefix = f"d{uuid.uuid4().hex[:8]}"
    connectors, tables = {}, {}
    lake.config["sources"]["bus"] = {
        "type": "kafka",
        "brokers": kafka.brokers,
        "schema_registry": registry.url,
    }
    for number, (name, format) in enumerate(FORMATS.items()):
        connectors[prefix + name] = settings | {
            "database.port": db.server.port,
            "database.server.id": 100 + number,
            "slot.name": prefix + name,
            "table.include.list": "public.t",
        }
        if name == "avro":
            connectors[prefix + name] |= avro_converters(registry)
        lake.tables[f"raw.{name}"] = {
            "from": "bus",
            "topic": f"{prefix}{name}.public.t",
            "format": format,
            "key": ["id"],
        }
        tables[name] = lake.table(f"raw.{name}")
    direct = lake.follow()
    with contextlib.closing(Connect(kafka, connectors)) as connect:
        run = lake.start()
        try:
            yield run, direct, tables
        finally:
            connect.check()


def create_t(db, types):
    columns = ", ".join(f"{name} {type}" for name, type in types.items())
    db.sql(f"create table t (id int primary key, v int, {columns})")


def cells(table):
    """By column and id. Times are numbers, since Python has no room for some."""

    def as_numbers(type):
        if pa.types.is_list(type):
            return pa.list_(as_numbers(type.value_type))
        return (
            {32: pa.int32(), 64: pa.int64()}[type.bit_width] if pa.types.is_temporal(type) else type
        )

    rows = read_with_duckdb(table.folder)
    ids = rows["id"].to_pylist()
    return {
        field.name: dict(
            zip(ids, rows[field.name].cast(as_numbers(field.type)).to_pylist(), strict=True)
        )
        for field in rows.schema
    }


def await_rows(run, db, tables):
    wanted = db.rows("select id, v from t")
    for table in tables:
        run.until(
            lambda table=table: table.is_live() and table.query("select id, v from t") == wanted,
            f"{table.name} has caught up",
        )


def differences(direct, other, types):
    """For each of the source's types that differs, what it became."""
    ours, theirs, found = cells(direct), cells(other), {}
    for column, type in types.items():
        if column not in theirs:
            found[type] = LEFT_OUT
            continue
        unequal = {
            plain(value): plain(theirs[column][id])
            for id, value in ours[column].items()
            if plain(value) != plain(theirs[column][id])
        }
        if unequal:
            found[type] = found.get(type, {}) | unequal
    return found


def unequal_leaves(ours, theirs):
    if isinstance(ours, dict) and ours.keys() == theirs.keys():
        ours, theirs = list(ours.values()), [theirs[key] for key in ours]
    if isinstance(ours, list):
        for pair in zip(ours, theirs, strict=True):
            yield from unequal_leaves(*pair)
    elif ours != theirs:
        yield ours, theirs


@postgres_only
@pytest.mark.private_server
def test_postgres(db, lake, kafka, registry):
    db.sql(USER_TYPES)
    # Debezium's snapshot fails on a cursor's name.
    cases = [case for case in PLAIN + AS_TEXT if case.values and case.type != "refcursor"]
    types = {f"c{number}": case.type for number, case in enumerate(cases)}
    types |= {f"a{number}": f"{case.type}[]" for number, case in enumerate(PLAIN)}
    large = {"large": "text", "blob": "bytea", "texts": "text[]", "ints": "int4[]", "ids": "uuid[]"}
    create_t(db, types | large)
    for name in large:
        db.sql(f"alter table t alter {name} set storage external")

    def insert(first):
        for id in range(10):
            values = [list(case.values)[id : id + 1] for case in cases]
            cells = [(each or [None])[0] for each in values] + values[: len(PLAIN)]
            casts = ", ".join(
                f"%s::text{'[]' * type.endswith('[]')}::{type}" for type in types.values()
            )
            db.sql(f"insert into t values ({first + id}, 0, {casts})", *cells)
        db.sql(f"""
            update t set (large, blob, texts, ints, ids) = (
              select string_agg(md5(n::text), ''), string_agg(md5(n::text)::bytea, ''),
                     array_agg(md5(n::text)), array_agg(n), array_agg(md5(n::text)::uuid)
              from generate_series(1, 900) n)
            where id >= {first + 8}""")

    db.sql("insert into t (id) values (-1)")
    settings = {
        "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
        "database.user": "postgres",
        "database.dbname": db.name,
        "plugin.name": "pgoutput",
        "publication.name": "everything",
    }
    db.sql("create publication everything for all tables")
    insert(0)
    with followed_both_ways(db, lake, kafka, registry, settings) as (run, direct, tables):
        insert(100)
        db.sql(
            "update t set v = 1 where id % 100 = 8; update t set id = id + 50 where id % 100 = 9"
        )
        db.sql("delete from t where id = -1")
        await_rows(run, db, [direct, *tables.values()])
        for table in tables.values():
            found = differences(
                direct, table, types | {name: f"large {type}" for name, type in large.items()}
            )
            assert {type for type in found if found[type] == LEFT_OUT} == UNKNOWN_TO_DEBEZIUM
            for type in found.keys() - UNKNOWN_TO_DEBEZIUM - IN_ANOTHER_FORM:
                assert type.startswith("numeric"), (type, found[type])
                for ours, theirs in found[type].items():
                    [value] = ours if type.endswith("[]") else [ours]
                    assert theirs in (("1", ("1",)) if value == "1.00" else [None]), type
                    assert value in ("1.00", "NaN", "Infinity", "-Infinity", None), type
        db.sql("truncate t; insert into t (id, v) values (7, 7)")
        await_rows(run, db, tables.values())


@mysql_only
@pytest.mark.private_server(binlog_row_image="FULL")
def test_mysql(db, lake, kafka, registry):
    # Debezium's driver fails on numbers that are filled with zeros.
    columns = [column for column in COLUMNS if "zerofill" not in column.type]
    types = {f"c{number}": column.type for number, column in enumerate(columns)}
    create_t(db, types)
    chance = random.Random(1)

    def insert(first):
        for id in range(first, first + 20):
            values = ", ".join(str(column.make(chance)) for column in columns)
            db.sql(f"insert into t values ({id}, 0, {values})")

    settings = {
        "connector.class": "io.debezium.connector.mysql.MySqlConnector",
        "database.user": "root",
        "include.schema.changes": "false",
        "schema.history.internal": "io.debezium.relational.history.MemorySchemaHistory",
        "bigint.unsigned.handling.mode": "precise",
        "enable.time.adjuster": "false",
    }
    db.sql("insert into t (id) values (-1)")
    insert(0)
    with followed_both_ways(db, lake, kafka, registry, settings) as (run, direct, tables):
        insert(100)
        db.sql("update t set v = 1 where id = 108; update t set id = 159 where id = 109")
        db.sql("delete from t where id = -1")
        await_rows(run, db, [direct, *tables.values()])
        for table in tables.values():
            found = differences(direct, table, types)
            assert found.pop("year") == {0: 1900}
            assert all(
                theirs == pytest.approx(ours, rel=1e-5)
                for ours, theirs in found.pop("float").items()
            )
            for ours, theirs in found.pop("json").items():
                for own, other in unequal_leaves(json.loads(ours), json.loads(theirs)):
                    if str(own).startswith("base64:type"):
                        assert other == own.split(":")[2].replace("\n", "")
                    elif isinstance(own, int):
                        assert own - other in (2**16, 2**32, 2**64)
                    else:
                        assert re.search(r"\d:\d\d:\d\d\.\d{6}$", str(own)), (own, other)
            for type in "point", "geometry", "geometrycollection":
                assert all(
                    ours[4:] == dict(theirs)["wkb"] for ours, theirs in found.pop(type).items()
                )
            assert list(found.values()) == [
                {"back\\slash": r"back\\slash", "line\nbreak": r"line\nbreak"}
            ]
        db.sql("truncate t; insert into t (id, v) values (7, 7)")
        await_rows(run, db, tables.values())
