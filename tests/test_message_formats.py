"""Each format, as its own writers and people's tools leave it."""

import io
import json
import math
import uuid
from datetime import UTC, date, datetime, time
from decimal import Decimal

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yt_yson_bindings as yt
from yt.yson import YsonUint64, get_bytes, to_yson_type

from tests.harness.rows import normalise

CSV = 'id,name,score,at\n1,"Zoë, the ""first""",1.5,2026-01-31T08:00:00Z\n2,,,\n3,"",-2,\n'
AT = datetime(2026, 1, 31, 8, tzinfo=UTC)
CSV_ROWS = [(1, 'Zoë, the "first"', 1.5, AT), (2, None, None, None), (3, "", -2.0, None)]
RECORDS = [{"id": 1, "o": {"s": "a}\n{"}}, {"id": 2, "o": {"s": '"'}}]
JSON = "".join(json.dumps(record) + "\n" for record in RECORDS)


@pytest.mark.parametrize(
    "content",
    [
        CSV,
        "\ufeff" + CSV.replace("\n", "\r\n").rstrip(),
        CSV.replace("\n", "\r"),
        CSV.replace("\n", ",,\n") + ",,,,,\n\n",
    ],
    ids=["plain", "Windows", "old Mac", "spreadsheet"],
)
def test_csv(drops, content):
    t = drops.take(format="csv")
    drops.put(content)
    drops.lake.sync()
    t.assert_rows(CSV_ROWS)
    assert drops.rejects(t) == []


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff" + JSON.replace("\n", " \r\n\r\n").rstrip(),
        json.dumps(RECORDS),
        json.dumps(RECORDS, indent=2).replace("\n", "\r\n"),
        "".join(json.dumps(record, indent=1) for record in RECORDS),
    ],
    ids=["Windows", "array", "pretty array", "pretty"],
)
def test_json(drops, content):
    t = drops.take()
    drops.put(content)
    drops.lake.sync()
    t.assert_rows(normalise(tuple(record.values()) for record in RECORDS))
    assert drops.rejects(t) == []


@pytest.mark.parametrize(
    ("format", "content", "cause"),
    [
        ("csv", CSV.encode("utf-16"), "UTF-16"),
        ("csv", "id;name\n1;a\n", "delimiter"),
        ("csv", "Sales\n\n" + CSV, "title"),
        ("csv", "Sales,,,\n" + CSV, "title"),
        ("csv", "id,id\n1,2\n", "two columns"),
        ("csv", b"PK\3\4" + bytes(30), "workbook"),
        ("json", JSON.encode("utf-16-le"), "UTF-16"),
        ("parquet", CSV, "not a Parquet file"),
        ("avro", CSV, "not an object container"),
    ],
)
def test_a_file_that_cannot_be_read_is_named_and_stays_to_be_taken(drops, format, content, cause):
    lake, t = drops.lake, drops.take(format=format)
    path = drops.put(content)
    assert cause in lake.sync().log
    [(place, reason, _)] = drops.rejects(t)
    assert place == str(path) and cause in reason and not t.exists()
    if cause == "delimiter":
        drops.take(format=format, delimiter=";")
        lake.sync()
        t.assert_rows([(1, "a")])


def test_a_bad_row_of_csv_takes_no_other_with_it(drops):
    t = drops.take(format="csv")
    drops.put(b'id,s\n1,"open\n2,"two\nlines"\n3,a,b\n4,caf\xe9\n5,e\n')
    drops.lake.sync()
    t.assert_rows([(2, "two\nlines"), (5, "e")])
    assert [(place[-6:], bytes) for place, _, bytes in drops.rejects(t)] == [
        ("line 2", b'1,"open'),
        ("line 5", b"3,a,b"),
        ("line 6", b"4,caf\xe9"),
    ]


def test_csv_with_no_header_of_its_own(stream):
    t = stream.take(format="csv", header=["id", "zip"], delimiter="|")
    stream.send(b"1|007", b"2|12")
    stream.lake.sync()
    stream.send(b"2.5|x")
    stream.lake.sync()
    t.assert_rows([(1.0, "007"), (2.0, "12"), (2.5, "x")])


def test_parquet(drops):
    t = drops.take(format="parquet", key=["id"])
    columns = {
        "id": pa.array([1, None], pa.int16()),
        "price": [Decimal("-1.28"), None],
        "at": pa.array([1_001, 0], pa.timestamp("ns", "UTC")),
        "s": [{"a": [1.5, None], "b": {"c": b"\xff"}}, None],
        "m": pa.array([[("k", True)], None], pa.map_(pa.string(), pa.bool_())),
        "day": [date(2026, 1, 31), None],
    }
    pq.write_table(pa.table(columns), drops.folder / "a.parquet")
    drops.lake.sync()
    at = datetime(1970, 1, 1, 0, 0, 0, 1, UTC)
    t.assert_rows(
        normalise(
            [
                (
                    1,
                    Decimal("-1.28"),
                    at,
                    columns["s"][0],
                    [{"key": "k", "value": True}],
                    date(2026, 1, 31),
                )
            ]
        )
    )
    [(place, reason, bytes)] = drops.rejects(t)
    assert place.endswith("record 2") and "key" in reason and json.loads(bytes)["id"] is None


@pytest.mark.parametrize("codec", ["null", "deflate", "snappy", "zstandard", "bzip2"])
def test_avro_containers(drops, codec):
    id = uuid.uuid4()
    point = {"type": "record", "name": "Point", "fields": [{"name": "x", "type": "float"}]}
    cases = {
        "n": ("int", 7, 7),
        "price": (
            {"type": "bytes", "logicalType": "decimal", "precision": 5, "scale": 2},
            Decimal("-1.28"),
            Decimal("-1.28"),
        ),
        "at": ({"type": "long", "logicalType": "timestamp-millis"}, AT, AT),
        "clock": ({"type": "long", "logicalType": "time-micros"}, time(1, 2), time(1, 2)),
        "day": (["null", {"type": "int", "logicalType": "date"}], AT.date(), AT.date()),
        "id": ({"type": "string", "logicalType": "uuid"}, id, id),
        "mood": ({"type": "enum", "name": "Mood", "symbols": ["a", "b"]}, "b", "b"),
        "raw": ({"type": "fixed", "name": "Two", "size": 2}, b"\0\xff", b"\0\xff"),
        "point": (point, {"x": 0.5}, {"x": 0.5}),
        "path": ({"type": "array", "items": "Point"}, [{"x": 1}], [{"x": 1.0}]),
        "map": ({"type": "map", "values": "long"}, {"k": 1}, '{"k":1}'),
        "either": (["null", "long", "string"], 5, "5"),
        "prices": (
            {
                "type": "map",
                "values": {"type": "bytes", "logicalType": "decimal", "precision": 5, "scale": 2},
            },
            {"k": Decimal("1.50")},
            '{"k":1.50}',
        ),
        "when": (["string", {"type": "int", "logicalType": "date"}], AT.date(), "2026-01-31"),
        "never": (["null", "double"], None, None),
    }
    schema = {
        "type": "record",
        "name": "R",
        "fields": [{"name": name, "type": case[0]} for name, case in cases.items()],
    }
    content = io.BytesIO()
    fastavro.writer(
        content,
        schema,
        [{name: case[1] for name, case in cases.items()}] * 3,
        codec,
        sync_interval=100,
    )
    drops.put(content.getvalue())
    t = drops.take(format="avro")
    drops.lake.sync()
    t.assert_rows(normalise([[case[2] for case in cases.values()]] * 3))


@pytest.mark.parametrize("format", ["parquet", "avro"])
def test_a_message_that_is_a_file_is_taken_whole_or_not_at_all(topic, format):
    def file(*texts):
        records, content = [{"n": text} for text in texts], io.BytesIO()
        if format == "parquet":
            pq.write_table(pa.Table.from_pylist(records), content)
        else:
            fastavro.writer(
                content,
                {"type": "record", "name": "R", "fields": [{"name": "n", "type": "string"}]},
                records,
            )
        return content.getvalue()

    topic.send(file("1", "2"), file("3", "x", "4"), file("5")[:-9])
    options = {"format": format, "columns": {"n": "int"}}
    t = topic.take(**options, on_error="stop")
    topic.lake.once().fails("offset 1, record 2")
    t.assert_rows([(1,), (2,)])
    topic.take(**options)
    topic.lake.sync()
    t.assert_rows([(1,), (2,), (3,), (4,)])
    assert [place.split(", ", 1)[1] for place, _, _ in topic.rejects(t)] == [
        "offset 2",
        "offset 1, record 2",
    ]


YSON = [
    {
        "id": -(2**63),
        "big": YsonUint64(2**64 - 1),
        "real": 1e300,
        "flag": True,
        "text": 'é "\\\n\t\x01;}',
        "bytes": b"\xff\x00",
        "nested": {"list": [1, None, 2], "map": {"a b": -math.inf}},
    },
    {
        "id": 2,
        "big": YsonUint64(1),
        "real": 5.0,
        "flag": False,
        "text": "",
        "bytes": b"\x80",
        "nested": None,
    },
]


@pytest.mark.parametrize("style", ["text", "pretty", "binary"])
def test_ytsaurus_reads_our_yson_and_we_its(stream, style):
    lake, t = stream.lake, stream.take(format="yson")
    if stream.source_name == "bus":
        stream.send(*(yt.dumps(record, yson_format=style) for record in YSON))
    else:
        switch = to_yson_type(None, attributes={"table_index": 0})
        stream.put(yt.dumps([switch, *YSON], yson_format=style, yson_type="list_fragment"))
    lake.sync()
    assert stream.rejects(t) == []
    t.assert_rows(normalise(tuple(record.values()) for record in YSON))

    sql = "select * exclude (_written_at) replace (big::ubigint as big) from raw.t order by id"
    ours = lake.command("query", sql, "--format", "yson-binary" if style == "binary" else "yson")
    read = list(yt.loads(ours.succeeds().bytes, yson_type="list_fragment"))
    assert [record | {"bytes": get_bytes(record["bytes"])} for record in read] == YSON
    assert isinstance(read[1]["big"], YsonUint64) and isinstance(read[1]["real"], float)


def test_yson_as_people_type_it(drops):
    t = drops.take(format="yson")
    drops.put('{id=1; s=plain-1.x; a=<unit=m>+2.};\n{id=2; s="cut\n{id=3u; s="\\101\\x42"}')
    drops.lake.sync()
    t.assert_rows(
        normalise(
            [(1, "plain-1.x", {"$attributes": {"unit": "m"}, "$value": 2.0}), (3, "AB", None)]
        )
    )
    assert [bytes for _, _, bytes in drops.rejects(t)] == [b'{id=2; s="cut']


def test_raw_lines(drops):
    t = drops.take(format="raw")
    path = str(drops.put(b"\xff a\r\n\nlast"))
    drops.lake.sync()
    t.assert_rows([(b"\xff a\r", path, 1), (b"", path, 2), (b"last", path, 3)])


@pytest.mark.parametrize(
    ("format", "content"),
    [
        ("json", '{\n"id":1,"l":[\n{"x":1},\n{"x":2}\n]}\n{\n"id":2,\n{\n"id":3}'),
        ("yson", "{id=1;l=[\n{x=1};\n{x=2}]};\n{id=2;\n{id=3}"),
        ("json", '{"id":1,"l":[{"x":1},{"x":2}]}\r{"id":2,\r{"id":3}\r'),
    ],
)
def test_a_record_ends_where_it_should(drops, format, content):
    t = drops.take(format=format)
    drops.put(content)
    drops.lake.sync()
    assert t.query("select id, l[2].x from t") == [(1, 2), (3, None)]
    assert len(drops.rejects(t)) == 1


def test_what_follows_an_oversized_record_of_an_array_is_not_dropped_in_silence(drops):
    t = drops.take()
    drops.put(json.dumps([{"id": 1}, {"big": "x" * (33 << 20)}, {"id": 3}]))
    drops.lake.sync()
    [(_, reason, bytes)] = drops.rejects(t)
    assert t.query("select id from t") == [(1,)] and "larger than" in reason and bytes is None


def test_several_lines_above_a_header_are_named(drops):
    t = drops.take(format="csv")
    drops.put("# Exported today\n# From the shop\nid,name\n1,a\n")
    drops.lake.sync()
    assert not t.exists() and "above the header" in drops.rejects(t)[0][1]


def test_a_nested_field_cannot_be_excluded(drops):
    drops.take(exclude=["o.secret"])
    assert "cannot be left out" in drops.lake.once().log
