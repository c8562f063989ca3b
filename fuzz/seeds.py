"""First inputs for each target, in the form that its source file describes."""

import io
import json
import random
import struct
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import fastavro
import pyarrow
import yt_yson_bindings as yt
from pyiceberg.catalog.sql import SqlCatalog

from tests.harness.messages import change
from tests.harness.mysql import Mysql
from tests.harness.postgres import Postgres
from tests.mysql_values import COLUMNS, document

type Seeds = Iterator[tuple[str, bytes]]

_SESSIONS = [
    "set binlog_row_image = FULL, binlog_transaction_compression = off",
    "set binlog_row_image = MINIMAL",
    "set binlog_row_image = FULL, binlog_transaction_compression = on",
]
_STATEMENTS = [
    "truncate t",
    "alter table t add (x int default 1, y text), rename column id to pk, add index (x)",
    "alter table t change x z bigint first, drop y, convert to character set latin1",
    "/*!80000 rename table t to `é` */",
    "drop table if exists `é`",
]
_POSTGRES_VALUES = {
    "bool": "true",
    "int2": "-7",
    "int8": "9000000000",
    "float4": "1.5",
    "float8": "-Infinity",
    "numeric": "-12345.678900",
    "numeric(12, 3)": "12345.678",
    "date": "0044-03-15 BC",
    "time": "12:30:00.25",
    "timestamptz": "2026-01-02 03:04:05.678+00",
    "uuid": "00112233-4455-6677-8899-aabbccddeeff",
    "bytea": "\\x00ff",
    "jsonb": '{"a": [1]}',
    "text": 'a "b", c\\',
}


def _binlog_of(server: Mysql, cursor: Any, statements: Iterable[str]) -> bytes:
    cursor.execute("flush binary logs")
    for statement in statements:
        cursor.execute(statement)
    cursor.execute("show binary log status")
    return Path(server.data / cursor.fetchone()[0]).read_bytes()[4:]


def _json_seed(binlog: bytes) -> bytes:
    """From a partial update of `(id int, doc json)`, which is the last event but its commit."""
    at = 0
    while binlog[at + 4] != 39:
        at += int.from_bytes(binlog[at + 9 : at + 13], "little")
    event = binlog[at : at + int.from_bytes(binlog[at + 9 : at + 13], "little")]
    before = event[19 + 13 + 5 :]  # Past the headers, the nulls and the id.
    end = 4 + int.from_bytes(before[:4], "little")
    return before[:end] + before[end + 2 + 5 + 4 :]


def from_mysql() -> Seeds:
    chance = random.Random(1)
    settings = {"binlog_checksum": "NONE", "binlog_row_value_options": "PARTIAL_JSON"}
    with Mysql(settings=settings) as server, server.connect() as connection:
        cursor = connection.cursor()
        for statement in "create database d", "use d", "set sql_mode = ''":
            cursor.execute(statement)
        for number in range(60):
            columns = chance.sample([each for each in COLUMNS if each.type != "json"], 5)
            types = ", ".join(f"c{at} {each.type}" for at, each in enumerate(columns))
            values = ", ".join(str(each.make(chance)) for each in columns)
            cursor.execute(f"set global binlog_row_metadata = {['MINIMAL', 'FULL'][number % 2]}")
            cursor.execute(f"create table t (id int primary key, doc json, {types})")
            statements = [
                _SESSIONS[number % 3],
                f"insert into t values (1, json_array({document(chance, 1)}, 1), {values})",
                f"set gtid_next = 'automatic{':tag' * (number % 2)}'",
                "update t set id = 2, doc = json_remove(doc, '$[1]')",
                "delete from t",
                *_STATEMENTS,
            ]
            yield "binlog", _binlog_of(server, cursor, statements)
        cursor.execute(_SESSIONS[0])
        cursor.execute("create table t (id int primary key, doc json)")
        for number in range(60):
            whole = f"json_object('a b', json_array(1, 2), 'c', 3, 'd', {document(chance)})"
            cursor.execute(f"replace into t values (1, json_set({whole}, '$.e', repeat('x', 99)))")
            edit = f"json_remove(json_set(doc, '$.\"a b\"[{number % 3}]', 'new'), '$.c')"
            yield "json", _json_seed(_binlog_of(server, cursor, [f"update t set doc = {edit}"]))


def from_postgres() -> Seeds:
    def join(header: bytes, messages: Iterable[Any]) -> bytes:
        return header + b"".join(len(each).to_bytes(4) + bytes(each) for each in messages)

    with Postgres() as server, server.connect() as db:
        db.prepare_threshold = None
        db.execute("create publication p for all tables")
        db.execute("select pg_create_logical_replication_slot('s', 'pgoutput')")
        for name, text in _POSTGRES_VALUES.items():
            for type, value in (name, f"%s::{name}"), (f"{name}[]", f"array[%s::{name}, null]"):
                db.execute(f"create table t (id int primary key, v {type})")
                [oids] = db.execute(
                    "select 't'::regclass::oid, %s::regtype::oid, %s::regtype::oid", [type, name]
                )
                header = struct.pack(">IIIB", *oids, "(" in name)
                db.execute(f"insert into t values (1, {value}), (2, null)", [text])
                with db.cursor().copy("copy t to stdout (format binary)") as copy:
                    yield "copy", join(header, copy)
                db.execute("update t set id = id + 2; delete from t where id = 3; truncate t")
                for function, binary in ("peek", "true"), ("get", "false"):
                    rows = db.execute(f"""
                        select data from pg_logical_slot_{function}_binary_changes('s', null, null,
                          'proto_version', '1', 'publication_names', 'p', 'binary', '{binary}')""")
                    yield "pgoutput", join(header, (data for (data,) in rows))
                db.execute("drop table t")


def from_pyiceberg() -> Seeds:
    rows = pyarrow.table({"id": [1, 2], "note": ["a", None]})
    with tempfile.TemporaryDirectory() as folder:
        catalog = SqlCatalog("seeds", uri="sqlite:///:memory:", warehouse=f"file://{folder}")
        catalog.create_namespace("n")
        for codec in "gzip", "null":
            properties = {"write.avro.compression-codec": codec}
            catalog.create_table(f"n.{codec}", rows.schema, properties=properties).append(rows)
        for file in Path(folder).rglob("*.avro"):
            yield "avro", file.read_bytes()


def of_messages() -> Seeds:
    row = {"id": 1, "price": "gA==", "at": "2026-01-31T08:00:00Z", "ms": 1.5, "s": {"l": [1, None]}}
    rows = [row, row | {"id": 2**63, "s": {"l": [0.5], "ok": True}}]
    for style in "text", "pretty", "binary":
        yield "yson", yt.dumps(rows, yson_format=style, yson_type="list_fragment")
    yield "yson", b'<a=%nan>{s="\\x41\\101"; u=1u}'

    decimal = {"type": "bytes", "name": "org.apache.kafka.connect.data.Decimal"}
    fields = [
        {"field": "id", "type": "int64"},
        {"field": "price", "parameters": {"scale": "2"}} | decimal,
        {"field": "at", "type": "string", "name": "io.debezium.time.ZonedTimestamp"},
        {"field": "ms", "type": "int64", "name": "io.debezium.time.Timestamp"},
    ]
    schema = {"type": "struct", "fields": [{"field": "after", "type": "struct", "fields": fields}]}
    changes = [change(op, row, 5, sequence='["1","2"]') for op in "rcudt"]
    changes += [change("u", row, file="b.01", pos=4, row=1), row | {"__deleted": "true"}]
    for wrapped in changes, [{"schema": schema, "payload": each} for each in changes]:
        yield (
            "envelope",
            "\n".join(json.dumps(each, separators=(",", ":")) for each in wrapped).encode(),
        )

    yield "records", "\n".join(map(json.dumps, rows)).encode()
    yield "records", json.dumps(rows, indent=1).encode()
    yield "records", b'id,at,s\r\n1,2026-01-31,"a ""b"""\r\n1.5,,\r\n'
    types = {
        "id": "long",
        "at": ["null", "string"],
        "s": {"type": "map", "values": {"type": "array", "items": ["null", "int"]}},
    }
    record = {
        "type": "record",
        "name": "R",
        "fields": [{"name": name, "type": type} for name, type in types.items()],
    }
    for codec in "null", "snappy":
        container = io.BytesIO()
        fastavro.writer(container, record, [row], codec)
        yield "records", container.getvalue()
