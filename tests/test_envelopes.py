"""What Debezium's messages mean. See test_debezium.py for those of Debezium itself."""

import base64
import json
import random
from datetime import UTC, date, datetime, time
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.harness.messages import Topic, change
from tests.harness.rows import normalise

UNAVAILABLE = "__debezium_unavailable_value"
KEYED = {"format": "debezium-json", "key": ["id"]}


def row(id, v):
    return {"id": id, "v": v}


def values(t):
    return t.query("select id, v from t")


def with_schema(payload, fields):
    """`fields` has the Connect schema of each but `id`."""
    listed = [{"field": "id", "type": "int32"}] + [
        {"field": name} | each for name, each in fields.items()
    ]
    value = {"type": "struct", "fields": listed}
    if "op" in payload:
        value = {
            "type": "struct",
            "fields": [value | {"field": "before"}, value | {"field": "after"}],
        }
    return {"schema": value, "payload": payload}


def test_k1_a_tombstone_deletes_with_or_without_its_delete(topic):
    t = topic.take(**KEYED)
    topic.send(change("c", row(1, 1), 10), change("d", {"id": 1}, 20), None, key={"id": 1})
    topic.send(change("c", row(2, 2), 30), None, key={"id": 2})
    topic.send(change("c", row(3, 3), 40), key={"id": 3})
    topic.send(change("c", row(4, 4), 50), key={"id": 4})
    topic.lake.sync()
    assert values(t) == [(3, 3), (4, 4)]
    topic.send(None, key=with_schema({"id": 3}, {}))
    topic.send(change("c", row(2, 5), 60), key={"id": 2})
    topic.lake.sync()
    assert values(t) == [(2, 5), (4, 4)]


@pytest.mark.parametrize("flattened", [False, True])
def test_k2_values_are_decoded_by_their_declared_types(stream, flattened):
    def named(name, type="int64", **parameters):
        return {"type": type, "name": name, "parameters": parameters}

    epoch = datetime(1970, 1, 1)
    decimal = "org.apache.kafka.connect.data.Decimal"
    cases = {
        "price": (named(decimal, "bytes", scale="2"), "gA==", Decimal("-1.28")),
        "wide": (
            named(decimal, "bytes", scale="1", **{"connect.decimal.precision": "50"}),
            base64.b64encode((10**45).to_bytes(20)).decode(),
            f"{10**44}.0",
        ),
        "any": (
            named("io.debezium.data.VariableScaleDecimal", "struct") | {"fields": []},
            {"scale": 3, "value": "/w=="},
            "-0.001",
        ),
        "ms": (named("io.debezium.time.Timestamp"), 1000, epoch.replace(second=1)),
        "us": (named("io.debezium.time.MicroTimestamp"), 1000, epoch.replace(microsecond=1000)),
        "ns": (named("io.debezium.time.NanoTimestamp"), 1000, epoch.replace(microsecond=1)),
        "before": (
            named("io.debezium.time.NanoTimestamp"),
            -1,
            datetime(1969, 12, 31, 23, 59, 59, 999_999),
        ),
        "t_ms": (named("io.debezium.time.Time", "int32"), 1000, time(second=1)),
        "t_us": (named("io.debezium.time.MicroTime"), 1000, time(microsecond=1000)),
        "t_ns": (named("io.debezium.time.NanoTime"), 1000, time(microsecond=1)),
        "day": (named("io.debezium.time.Date", "int32"), -1, date(1969, 12, 31)),
        "zoned": (
            named("io.debezium.time.ZonedTimestamp", "string"),
            "1970-01-01T01:00:00+01:00",
            epoch.replace(tzinfo=UTC),
        ),
        "bytes": ({"type": "bytes"}, "AP8=", b"\0\xff"),
        "plain": ({"type": "int64"}, 1_700_000_000_000, 1_700_000_000_000),
    }
    sent = {"id": 1} | {name: case[1] for name, case in cases.items()}
    fields = {name: case[0] for name, case in cases.items()}
    stream.send(
        *(
            with_schema(
                sent | {"id": id} if flattened else change("c", sent | {"id": id}, id), fields
            )
            for id in (1, 2)
        )
    )
    t = stream.take(**KEYED)
    stream.lake.sync()
    expected = [case[2] for case in cases.values()]
    assert t.query(f"select id, {', '.join(map(json.dumps, cases))} from t") == normalise(
        [[1, *expected], [2, *expected]]
    )


def test_k2_a_decimal_that_its_schema_calls_a_whole_number(drops):
    columns = {"big": "decimal(20, 0)"}
    drops.send(with_schema(change("c", {"id": 1, "big": "AQA="}, 1), {"big": {"type": "int64"}}))
    drops.take(**KEYED, columns=columns)
    drops.lake.once().fails("decimals")
    t = drops.take(**KEYED, columns=columns, decimals="base64")
    drops.lake.sync()
    assert t.query("select big from t") == [(Decimal(256),)]


def test_k2_with_no_schema_nothing_is_guessed(drops):
    lake, t = drops.lake, drops.take("raw.guessed", **KEYED)
    drops.send(
        change("c", {"id": 1, "price": "gA==", "at": 1000, "day": 1}, 1),
        change("c", {"id": 2, "price": "1234"}, 2),
    )
    columns = {"price": "decimal(10, 2)", "at": "timestamp", "day": "date"}
    pinned = drops.take(**KEYED, columns=columns)
    lake.once().fails("time_unit")
    assert t.query('select price, "at" from t where id = 1') == [("gA==", 1000)]
    drops.take(**KEYED, columns=columns, time_unit="ms")
    lake.once().fails("line 2", "decimals")
    drops.take(**KEYED, columns=columns, time_unit="ms", decimals="string")
    lake.sync()
    assert pinned.query('select price, "at", day from t') == normalise(
        [
            (Decimal("-1.28"), datetime(1970, 1, 1, 0, 0, 1), date(1970, 1, 2)),
            (Decimal(1234), None, None),
        ]
    )


@pytest.mark.parametrize("schemas", [False, True])
@pytest.mark.parametrize("apart", [False, True], ids=["together", "apart"])
def test_k4_the_placeholder_is_an_absent_value(drops, schemas, apart):
    def listed(type):
        return {"type": "array", "items": {"type": type}}

    fields = {
        "v": {"type": "int32"},
        "text": {"type": "string"},
        "bytes": {"type": "bytes"},
        "texts": listed("string"),
        "numbers": listed("int32"),
    }
    whole = row(1, 1) | {"text": "a", "bytes": "AP8=", "texts": ["b"], "numbers": [7]}
    patch = row(1, 2) | {
        "text": UNAVAILABLE,
        "bytes": base64.b64encode(UNAVAILABLE.encode()).decode(),
        "texts": [UNAVAILABLE],
        "numbers": list(UNAVAILABLE.encode()),
    }
    t = drops.take(**KEYED, columns={"bytes": "binary"})
    for message in change("c", whole, 1), change("u", patch, 2):
        drops.send(with_schema(message, fields) if schemas else message)
        if apart:
            drops.lake.sync()
    drops.lake.sync()
    assert t.query("select v, text, bytes, texts, numbers from t") == [
        (2, "a", b"\0\xff", ("b",), (7,))
    ]


POSITIONS = {
    "postgres": lambda at: {"lsn": at},
    "mysql": lambda at: {
        "file": f"binlog.{9 + at // 4:06}",
        "pos": 900 + at % 4 // 2,
        "row": at % 2,
        "server_id": 1,
    },
}


@pytest.mark.parametrize("kind", POSITIONS)
def test_k5_the_source_position_decides(topic, kind):
    lake, t = topic.lake, topic.take(**KEYED)
    history = [
        change("c", row(1, 1), **POSITIONS[kind](1)),
        change("u", row(1, 2), **POSITIONS[kind](2)),
        change("d", {"id": 1}, **POSITIONS[kind](3)),
        None,
        change("c", row(1, 3), **POSITIONS[kind](4)),
    ]
    topic.send(*history, key={"id": 1})
    lake.sync()
    for message in history[:-1]:
        topic.send(message, key={"id": 1})
        lake.sync()
        assert values(t) == [(1, 3)]
    topic.send(change("d", {"id": 1}, **POSITIONS[kind](5)), history[-1], key={"id": 1})
    lake.sync()
    assert values(t) == []


def test_a_transaction_that_began_before_the_snapshot_wins(drops):
    t = drops.take(**KEYED)
    drops.send(*(change("r", row(id, 0), 100, sequence='[null,"100"]') for id in (1, 2, 3)))
    drops.lake.sync()
    drops.send(
        change("u", row(1, 1), 90, sequence='[null,"90"]'),
        change("u", row(2, 1), 95, sequence='["110","95"]'),
        change("u", row(3, 1), 80),
    )
    drops.lake.sync()
    assert values(t) == [(1, 1), (2, 1), (3, 0)]


def test_mysql_goes_on_after_a_failover(drops):
    t = drops.take(**KEYED)
    for v, (server, file) in enumerate([(1, 70), (2, 3), (2, 4), (1, 71)]):
        drops.send(change("u", row(1, v), file=f"binlog.{file:06}", pos=4, server_id=server))
        drops.lake.sync()
        assert values(t) == [(1, v)]


def test_order_by_takes_the_place_of_the_position(drops):
    t = drops.take(**KEYED, order_by="v")
    drops.send(
        change("u", row(1, 5), 1),
        change("u", row(1, 4), 2),
        change("c", row(2, 5), 3),
        change("d", row(2, 0), 4),
        change("c", row(3, 5), 5),
        change("d", row(3, 4), 6),
    )
    drops.lake.sync()
    assert values(t) == [(1, 5), (3, 5)] and "_position" not in t.columns()


@pytest.mark.parametrize("on_delete", ["remove", "mark"])
def test_a_truncate_holds_at_its_position_in_whichever_partition(topic, on_delete):
    lake, t = topic.lake, topic.take(**KEYED, on_delete=on_delete)
    topic.grow(2)
    topic.send(change("c", row(1, 1), 10), change("c", row(2, 2), 30), partition=1)
    lake.sync()
    for _ in range(2):
        topic.send(change("t", None, 20))
        lake.sync()
        topic.send(change("c", row(3, 3), 15), partition=1)
        lake.sync()
        assert t.query(
            "select id from t" + (" where not _deleted" if on_delete == "mark" else "")
        ) == [(2,)]


@pytest.mark.parametrize("order", ["together", "delete first", "create first"])
def test_a_change_of_key_keeps_the_values_that_were_not_sent(topic, order):
    lake, t = topic.lake, topic.take(**KEYED)
    topic.send(change("c", row(1, 1) | {"text": "large"}, 10))
    steps = [
        (change("d", {"id": 1}, 20), {"id": 1}, [("__debezium.newkey", b'{"id":2}')]),
        (None, {"id": 1}, []),
        (change("c", row(2, 2) | {"text": UNAVAILABLE}, 20), {"id": 2}, []),
    ]
    for message, key, headers in steps[2:] + steps[:2] if order == "create first" else steps:
        topic.send(message, key=key, headers=headers)
        if order != "together":
            lake.sync()
    lake.sync()
    assert t.query("select id, v, text from t") == [(2, 2, "large")]


def test_one_topic_has_many_tables_and_shards(topic):
    blocks = topic.take("raw.blocks", **KEYED, table="shard*.blocks")
    users = topic.take("raw.users", **KEYED, table="public.users")
    topic.send(
        change("c", row(1, "a"), 900, "shard1.blocks", name="eu"),
        change("c", row(1, "b"), 5, "shard1.blocks", name="us"),
        change("c", row(1, "c"), 6, "shard2.blocks", name="us"),
        change("c", row(2, "d"), 7, "shard2.blocks", name="us"),
        change("c", row(1, 7), 8, "public.users", name="us"),
        change("c", {"other": 1}, 9, "public.other", name="us"),
        change("t", None, 10, "shard1.blocks", name="us"),
    )
    topic.send(None, key={"id": 1})
    topic.send(None, key={"id": 2, "__dbz__physicalTableIdentifier": "us.shard2.blocks"})
    topic.lake.sync()
    assert blocks.query("select v, _shard from t") == [
        ("a", "eu/shard1.blocks"),
        ("c", "us/shard2.blocks"),
    ]
    assert values(users) == [(1, 7)]


def test_the_watermark_is_the_lowest_commit_time_of_the_servers(topic):
    t = topic.take(**KEYED, sharded=True)
    topic.send(
        change("c", row(1, 1), 1, name="eu", ts_ms=9000),
        change("c", row(1, 1), 1, name="us", ts_ms=5000),
    )
    topic.lake.sync()
    assert t.status()["watermark"] == "1970-01-01T00:00:05.000000Z"


def test_flattened_rows(topic):
    t = topic.take(**KEYED)
    topic.send(
        row(1, 1) | {"source": "web", "__deleted": "false", "__lsn": 5},
        row(1, 0) | {"__deleted": "false", "__lsn": 4},
        row(2, 2) | {"payload": {"a": 1}},
        row(2, 2) | {"__deleted": "true"},
        row(3, 3),
        {"ts_ms": 1},
    )
    topic.send(None, key={"id": 3})
    topic.lake.sync()
    assert t.query("select id, v, source from t") == [(1, 1, "web")]


def test_with_no_key_every_change_is_a_row(drops):
    t = drops.take(format="debezium-json")
    drops.send(
        change("r", row(1, 1), 1),
        change("u", row(1, 2), 2),
        change("d", {"id": 1}, 3),
        b"null",
        change("t", None, 4),
    )
    drops.lake.sync()
    t.assert_rows([(1, 1, "read"), (1, 2, "update"), (1, None, "delete"), (None, None, "truncate")])


@pytest.mark.parametrize(
    "bad",
    [
        b'{"before": null, "after": {"id"',
        change("x", row(2, 2), 2),
        change("c", {"v": 2}, 2),
        change("u", None, 2),
        change("c", row(2, [1]), 2),
    ],
    ids=["cut", "op", "no key", "no row", "type"],
)
def test_k8_a_bad_change_stops_its_table_alone(stream, bad):
    lake, t = stream.lake, stream.take(**KEYED)
    lenient = stream.take("raw.lenient", **KEYED, on_error="reject")
    stream.send(change("c", row(1, 1), 1), bad, change("c", row(3, 3), 3))
    lake.once().fails("raw.t", "on_error: reject")
    t.assert_stopped("offset 1" if stream.source_name == "bus" else "line 2")
    assert values(t) == [(1, 1)] and stream.rejects(t) == []
    stream.take(**KEYED, on_error="reject")
    lake.sync()
    for table in t, lenient:
        assert values(table) == [(1, 1), (3, 3)] and len(stream.rejects(table)) == 1


@pytest.mark.parametrize("seed", [1, 2])
def test_replays_and_partitions_do_not_change_the_result(topic, seed):
    lake, t = topic.lake, topic.take(**KEYED)
    topic.grow(3)
    chance, model, log = random.Random(seed), {}, []
    for lsn in range(1, 400):
        id = chance.randrange(12)
        if chance.random() < 0.01:
            model.clear()
            log.append([(change("t", None, lsn), None)])
        elif id in model and chance.random() < 0.3:
            del model[id]
            log.append([(change("d", {"id": id}, lsn), id), (None, id)])
        else:
            text = UNAVAILABLE if id in model and chance.random() < 0.5 else f"text {lsn}"
            model[id] = (id, lsn, model[id][2] if text == UNAVAILABLE else text)
            log.append([(change("u", row(id, lsn) | {"text": text}, lsn), id)])
    for end in range(80, 401, 80):
        replayed = sorted(chance.sample(range(end), 2))
        for messages in log[end - 80 : end] + log[slice(*replayed)]:
            for message, id in messages:
                topic.kafka.producer.produce(
                    topic.name,
                    message and json.dumps(message),
                    id is not None and json.dumps({"id": id}) or None,
                    (id or 0) % 3,
                )
        topic.kafka.producer.flush()
        lake.sync()
    assert t.query("select id, v, text from t") == sorted(model.values())


@pytest.mark.parametrize("layout", ["plain", "RDS"])
def test_bootstrap_loads_an_export_and_then_the_topic_from_its_time(topic, layout):
    lake = topic.lake
    export = lake.folder / "export"

    def save(path, **columns):
        (export / path).parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.table(columns), export / path)
        (export / path).with_name("_SUCCESS").touch()

    folder = "shop/public.t/" if layout == "RDS" else ""
    for batch, ids in enumerate([[1, 2], [3, 4]], 1):
        save(
            f"{folder}{batch}/part-00000-a.gz.parquet",
            id=ids,
            v=["old"] * 2,
            at=["1970-01-01 00:00:01+00"] * 2,
        )
    if layout == "RDS":
        save("shop/public.other/1/part-00000-b.gz.parquet", id=[9])
        (export / "export_info_a.json").write_text("{}")

    fields = {
        "v": {"type": "string"},
        "at": {"type": "string", "name": "io.debezium.time.ZonedTimestamp"},
    }

    def send(op, id, v, lsn, millis):
        topic.send(
            with_schema(change(op, row(id, v) | {"at": "1970-01-01T00:00:02Z"}, lsn), fields),
            timestamp=millis,
        )

    send("u", 1, "before the export", 1, 1_700_000_000_000)
    send("u", 2, UNAVAILABLE, 2, 1_700_000_060_000)
    send("d", 3, None, 3, 1_700_000_060_000)
    bootstrap = {"path": "nowhere", "as_of": "2023-11-14T22:14:00Z"}
    t = topic.take(**KEYED, table="public.t", bootstrap=bootstrap)
    lake.once().fails("nowhere", "bootstrap")
    bootstrap["path"] = "export"
    gate = lake.gate("files.read:*/2/*")
    run = lake.start(gate)
    run.reach(gate)
    run.kill()
    lake.sync()
    export.rename(lake.folder / "gone")
    send("c", 5, "new", 4, 1_700_000_070_000)
    lake.sync()
    assert t.is_live() and t.types()["at"] == "timestamptz"
    assert t.query('select id, v, epoch("at")::int from t') == [
        (1, "old", 1),
        (2, "old", 2),
        (4, "old", 1),
        (5, "new", 2),
    ]


def test_bootstrap_stops_if_the_topic_no_longer_reaches_back(topic):
    pq.write_table(pa.table({"id": [1]}), topic.lake.folder / "export.parquet")
    topic.send(change("c", {"id": 2}, 1), change("c", {"id": 3}, 2))
    topic.delete_before(1)
    t = topic.take(**KEYED, bootstrap={"path": "export.parquet", "as_of": "2020-01-01T00:00:00Z"})
    topic.lake.once().fails("as_of", "reattach")
    topic.lake.command("reattach", "bus").succeeds()
    assert t.query("select id from t") == [(1,), (3,)]


def test_bootstrap_waits_for_its_topic(topic):
    lake, name = topic.lake, f"{topic.name}.later"
    pq.write_table(pa.table({"id": [1]}), lake.folder / "export.parquet")
    bootstrap = {"path": "export.parquet", "as_of": "2020-01-01T00:00:00Z"}
    t = topic.take(**KEYED, topic=name, bootstrap=bootstrap)
    run = lake.start()
    run.until(topic.holds(t, "id", [(1,)]), "the export is in")
    Topic(lake, topic.kafka, name).send(change("c", {"id": 2}, 1))
    run.until(topic.holds(t, "id", [(1,), (2,)]), "the topic is read")


def test_a_later_pin_reads_stored_values_as_it_reads_new_ones(drops):
    cells = {"b": "EA==", "price": "EtaH", "day": 1, "at": 1000}
    t = drops.take(**KEYED)
    drops.send(change("c", {"id": 1} | cells, 1))
    drops.lake.sync()
    columns = {"b": "binary", "price": "decimal(9, 2)", "day": "date", "at": "timestamp"}
    drops.take(**KEYED, columns=columns, time_unit="ms")
    drops.send(change("c", {"id": 2} | cells, 2))
    drops.lake.sync()
    right = (b"\x10", Decimal("12345.67"), date(1970, 1, 2), datetime(1970, 1, 1, 0, 0, 1))
    assert t.query('select b, price, day, "at" from t') == normalise([right, right])


def test_a_declared_number_is_not_a_date(drops):
    t = drops.take(**KEYED)
    day = {"type": "int32", "name": "io.debezium.time.Date"}
    drops.send(
        with_schema(change("c", row(1, 1), 1), {"v": day}),
        with_schema(change("c", row(2, 20260131), 2), {"v": {"type": "int32"}}),
    )
    drops.lake.once().fails("does not fit date")
    assert values(t) == normalise([(1, date(1970, 1, 2))])


def test_a_flattened_row_may_have_an_envelopes_names(drops):
    t = drops.take(**KEYED)
    drops.send({"id": 1, "op": "login", "source": {"ip": "x"}, "__deleted": "false"})
    drops.lake.sync()
    assert t.query("select id, op from t") == [(1, "login")]
