"""Columns that are inferred and grow, and the records that fit none."""

import json
import random
from datetime import UTC, datetime
from decimal import Decimal

import pytest

from tests.harness.readers import READERS, read_with_clickhouse
from tests.harness.rows import arrow_rows, normalise
from tests.harness.spark import read_with_spark

BIG = 10**24 + 1


def send_each(stream, records, apart):
    for group in [[record] for record in records] if apart else [records]:
        stream.send(*group)
        stream.lake.sync()


@pytest.mark.parametrize("apart", [False, True], ids=["together", "apart"])
def test_k8_values_are_widened_without_loss_or_rejected(stream, apart):
    t = stream.take()
    bad = {
        b'{"n": [1]}': "does not fit double",
        b'{"n": %d}' % BIG: "does not fit double",
        b'{"n": 1, "cut": "of': "whole JSON object",
        b'{"text": "caf\xe9"}': "UTF-8",
        json.dumps({f"f{number}": 1 for number in range(10_000)}).encode(): "2,000 columns",
    }
    send_each(stream, [{"n": 1, "m": 1}, {"n": 1.5, "m": BIG}, *bad, {"n": 2}], apart)
    assert t.types() == {"n": "double", "m": "decimal(38, 0)"}
    t.assert_rows([(1.0, Decimal(1)), (1.5, Decimal(BIG)), (2.0, None)])
    rejects = stream.rejects(t)
    assert [bytes for _, _, bytes in rejects] == list(bad)
    assert all(cause in reason for cause, (_, reason, _) in zip(bad.values(), rejects, strict=True))
    assert rejects[0][0].endswith(("/0, offset 2", "line 1" if apart else "line 3"))
    assert t.status()["records"]["rejected"] == len(bad)


def test_k8_each_record_brings_a_new_field(drops):
    t = drops.take()
    drops.send(*({f"f{number}": number} for number in range(10_000)))
    drops.lake.sync()
    assert len(t.columns()) == 2000
    assert t.query("select count(*), sum(f1999) from t") == [(2000, 1999)]
    assert len(drops.rejects(t)) == 8000


@pytest.mark.parametrize("apart", [False, True], ids=["together", "apart"])
def test_a_column_does_not_widen_if_a_value_would_round(drops, apart):
    t = drops.take()
    send_each(drops, [{"n": 2**53 + 1}, {"n": 0.5}, {"n": 3}], apart)
    t.assert_rows([(2**53 + 1,), (3,)])
    assert [bytes for _, _, bytes in drops.rejects(t)] == [b'{"n": 0.5}']


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        (b'{"a": 1, "a": 2}', "twice"),
        (b'{"ID": 1}', "SQL could not tell"),
        (b'{"": 1}', "no name"),
        (b'{"new": 1.5, "id": 0.5, "s": 1}', '"s" does not fit a struct'),
        (b'{"s": {"x": "text"}}', '"s.x" does not fit long'),
        (b'{"a": NaN}', "whole JSON object"),
        (b'{"a": "\\ud800"}', "escape"),
        (b"[1]", "whole JSON object"),
        (b'{"a":' * 33 + b"1" + b"}" * 33, "32 levels"),
        (b'{"a": "' + b"x" * (33 << 20) + b'"}', "32.0 MiB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_rejected_record_leaves_no_trace(drops, record, cause):
    t = drops.take()
    drops.send({"id": 1, "s": {"x": 1}}, record, {"id": 2})
    drops.lake.sync()
    t.assert_rows(normalise([(1, {"x": 1}), (2, None)]))
    assert t.types()["id"] == "long"
    [(place, reason, bytes)] = drops.rejects(t)
    assert place.endswith("line 2") and cause in reason and bytes == record[: 1 << 20]


def random_record(chance, id, breadth):
    def some(fields):
        return {
            name: make() if chance.random() < 0.8 else None
            for name, make in list(fields.items())[:breadth]
            if chance.random() < 0.8
        }

    def number():
        return chance.randrange(9) + (0.5 if breadth > 2 and chance.random() < 0.3 else 0)

    def item():
        return {"k": "x"} | some({"n": number, "tags": lambda: ["t", None], "ok": lambda: True})

    def page():
        return {"url": "u" * chance.randrange(300)} | some(
            {"top": item, "ms": number, "more": item}
        )

    return {"id": id} | some(
        {"page": page, "items": lambda: [item() for _ in range(chance.randint(1, 3))], "n": number}
    )


def without_nulls(value):
    """PyIceberg reads a null list of structs as an empty one."""
    if isinstance(value, dict):
        return {name: without_nulls(each) for name, each in value.items() if each not in (None, [])}
    return [without_nulls(each) for each in value] if isinstance(value, list) else value


def fill_nested(drops):
    """Patches rows over several commits, and returns them by id."""
    chance, model = random.Random(1), {}
    for breadth in 1, 2, 3, 3:
        records = [random_record(chance, chance.randrange(900), breadth) for _ in range(700)]
        drops.send(*records)
        drops.lake.sync()
        for record in records:
            model[record["id"]] = model.get(record["id"], {}) | record
    return {id: without_nulls(record) for id, record in model.items()}


def by_id(records):
    return {
        record["id"]: without_nulls(
            {name: each for name, each in record.items() if name != "_written_at"}
        )
        for record in records
    }


@pytest.mark.parametrize("version", [2, 3])
def test_structs_and_lists_grow_and_are_patched_compacted_and_read(drops, version):
    lake, t = drops.lake, drops.take(key=["id"], merge="patch", format_version=version)
    model = fill_nested(drops)
    assert drops.rejects(t) == []

    def printed(*command):
        return by_id(
            map(
                json.loads,
                lake.command(*command, "--format", "jsonl").succeeds().output.splitlines(),
            )
        )

    for _ in range(2):
        for reader in READERS.values():
            assert by_id(reader(t.folder).to_pylist()) == model
        assert printed("query", "from raw.t") == model
        assert printed("get", t.name, *model) == model
        lake.command("compact", t.name).succeeds()


@pytest.mark.full
def test_spark_and_clickhouse_read_what_has_grown(drops, tmp_path):
    t = drops.take(key=["id"], merge="patch")
    model = fill_nested(drops)
    [found] = read_with_spark([(t.folder, None)], tmp_path)
    assert by_id(found.to_pylist()) == model
    found = read_with_clickhouse(t.folder).select(["id", "n"])
    assert dict(arrow_rows(found)) == {id: record.get("n") for id, record in model.items()}


@pytest.mark.parametrize("options", [{}, {"key": ["id"]}], ids=["events", "keyed"])
def test_widening_shows_in_no_feed_and_spoils_no_snapshot(drops, options):
    lake, t = drops.lake, drops.take(**options)
    send_each(drops, [{"id": 1, "n": 1}, {"id": 2, "n": 2.5}], apart=True)
    first, widening, _ = t.snapshots()
    for snapshot in first, widening:
        assert t.rows(snapshot=snapshot, reader="PyIceberg") == [(1, 1)]
    feed = lake.command("changes", t.name, "--since", first.snapshot_id, "--format", "jsonl")
    assert [(each["_op"], each["id"]) for each in map(json.loads, feed.output.splitlines())] == [
        ("insert", 2)
    ]


def test_a_patched_cell_keeps_its_order_through_widening(drops):
    t = drops.take(key=["id"], merge="patch", order_by="at")
    records = [{"id": 1, "at": 5, "n": 5}, {"id": 2, "at": 1, "n": 0.5}, {"id": 1, "at": 4, "n": 4}]
    send_each(drops, records, apart=True)
    assert t.query("select id, n from t") == [(1, 5.0), (2, 0.5)]


def test_columns_pins_a_type(drops):
    columns = {
        "price": "decimal(30, 2)",
        "any": "string",
        "s.at": "timestamptz",
        "ms": "timestamptz",
        "n": "int",
        "unseen": "struct<a: date>",
    }
    t = drops.take(columns=columns, time_unit={"ms": "ms"}, exclude=["secret"])
    drops.send(
        b'{"price": 1234567890123456789012.34, "any": {"a": [1.0]}, "secret": "private",'
        b' "s": {"at": "1970-01-01T01:00:00.123456789+01:00"}, "ms": 1500, "n": "7"}',
        {"n": 1.5},
        {"price": 0.001},
        {"s": {"at": "1970-01-01 01:00:00"}},
    )
    drops.lake.sync()
    at = datetime(1970, 1, 1, tzinfo=UTC)
    row = (
        Decimal("1234567890123456789012.34"),
        '{"a":[1.0]}',
        {"at": at.replace(microsecond=123456)},
        at.replace(second=1, microsecond=500_000),
        7,
        None,
    )
    t.assert_rows(normalise([row]))
    assert len(drops.rejects(t)) == 3 and drops.lake.places_that_hold("private") == []


def test_a_new_pin_converts_what_is_stored(drops):
    lake, t = drops.lake, drops.take()
    drops.send({"zip": 12345, "s": "x"})
    lake.sync()
    drops.send({"zip": "K1A 0B1"})
    drops.take(columns={"s": "long"})
    lake.once().fails('"s" cannot be given the type')
    drops.take(columns={"zip": "string"})
    lake.sync()
    t.assert_rows([("12345", "x"), ("K1A 0B1", None)])


def test_erase_covers_the_rejects(stream):
    lake, t = stream.lake, stream.take()
    stream.send({"who": "private-name"}, {"who": "other"}, b'{"who": "private-name", ')
    lake.sync()
    found = lake.command("query", "select count(*) from raw.t_rejects", "--format", "csv")
    assert found.output.split()[-1] == "1"
    lake.command("erase", t.name, "--where", "who = 'private-name'", "--keep-rejects").succeeds()
    assert len(stream.rejects(t)) == 1
    lake.command("erase", t.name).succeeds()
    lake.sync()
    assert lake.places_that_hold("private-name") == []
    t.assert_rows([("other",)])


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"topic": "t"}, ["source is files"]),
        ({"format": "xml"}, ["debezium-json"]),
        ({"path": "http://host/x"}, ["s3://"]),
        ({"retain": "1d"}, ["event_time"]),
        ({"event_time": "at", "retain": "1d", "partition_by": ["id"]}, ["day(at)"]),
        ({"key": ["id"], "dedupe": {"by": ["id"], "within": "1d"}}, ["has a key"]),
        ({"table": "a.b"}, ["Debezium"]),
        ({"mask": {"a": "redact"}}, ["not a database"]),
        ({"merge": "patch"}, ["only grows"]),
    ],
)
def test_a_config_that_cannot_work_is_refused(drops, options, words):
    drops.take(**options)
    drops.lake.once().fails("headwater.yaml:", *words, status=[2])


def test_a_table_keeps_the_rules_that_it_was_made_with(drops):
    lake, t = drops.lake, drops.take(key=["id"])
    drops.send({"id": 1, "v": 1})
    assert "would begin" in lake.command("run", "--dry-run").succeeds().output
    lake.sync()
    drops.take(key=["v"])
    lake.once().fails("another key")
    lake.write(t, [{"id": 2}]).fails("only its source", status=[2])
    lake.command("verify", t.name).fails("takes messages", status=[2])
