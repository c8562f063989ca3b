"""Topics, offsets and connections."""

import contextlib
import io
from datetime import UTC, datetime

import fastavro
import pytest
from confluent_kafka import ConsumerGroupTopicPartitions

from tests.harness.kafka import PASSWORD, USER, Kafka
from tests.harness.messages import Topic, encode
from tests.harness.postgres import free_port
from tests.harness.relay import Relay
from tests.harness.waiting import wait_until


def ids(*numbers):
    return [{"id": number} for number in numbers]


def rows(*numbers):
    return [(number,) for number in numbers]


def test_offsets_commit_with_the_rows_and_show_in_the_group(topic):
    lake, t = topic.lake, topic.take()
    topic.grow(2)
    topic.send(*ids(1, 2))
    topic.send(*ids(3), partition=1)
    lake.sync()
    lake.delete_cache()
    topic.send(*ids(4), partition=1)
    lake.sync()
    t.assert_rows(rows(1, 2, 3, 4))
    assert t.status()["offsets"] == {f"{topic.name}/0": 2, f"{topic.name}/1": 2}
    snapshots = t.snapshots()

    def group():
        asked = [ConsumerGroupTopicPartitions(topic.name)]
        found = topic.kafka.admin.list_consumer_group_offsets(asked)[topic.name].result()
        return {each.partition: each.offset for each in found.topic_partitions}

    run = lake.start()
    run.until(lambda: t.status()["running"], "it runs")
    run.until(lambda: group() == {0: 2, 1: 2}, "the group has the offsets")
    run.interrupt()
    assert t.snapshots() == snapshots


def test_start_at(topic):
    lake = topic.lake
    topic.send(*ids(1), timestamp=1_700_000_000_000)
    topic.send(*ids(2), timestamp=1_700_000_060_000)
    starts = {"earliest": "earliest", "latest": "latest", "timed": "2023-11-14T22:14:00Z"}
    tables = {name: topic.take(f"raw.{name}", start_at=start) for name, start in starts.items()}
    lake.sync()
    assert not tables["latest"].exists()
    topic.send(*ids(3))
    lake.sync()
    tables["earliest"].assert_rows(rows(1, 2, 3))
    tables["timed"].assert_rows(rows(2, 3))
    tables["latest"].assert_rows(rows(3))


@pytest.mark.parametrize("pattern", ["{}.*", r"^{}\.[ab]"])
def test_a_pattern_takes_in_a_new_topic_from_its_start(topic, pattern):
    lake = topic.lake
    first = Topic(lake, topic.kafka, f"{topic.name}.a")
    first.send(*ids(0))
    topic.send(*ids(9))
    t = topic.take(topic=pattern.format(topic.name), start_at="latest")
    lake.sync()
    run = lake.start()
    first.send(*ids(1))
    run.until(topic.holds(t, "id", rows(1)), "the first topic is read")
    Topic(lake, topic.kafka, f"{topic.name}.b").send(*ids(2))
    run.until(topic.holds(t, "id", rows(1, 2)), "the second topic is read")


def test_a_table_that_joins_a_topic_reads_it_alone_from_the_start(topic):
    lake, first = topic.lake, topic.take()
    topic.send(*ids(1, 2))
    lake.sync()
    second = topic.take("raw.second")
    topic.send(*ids(3))
    lake.sync()
    for table in first, second:
        table.assert_rows(rows(1, 2, 3))


def test_a_topic_that_does_not_exist_is_named_and_waited_for(topic):
    lake, t = topic.lake, topic.take(topic=f"{topic.name}.later")
    lake.once().fails(f"{topic.name}.later does not exist")
    assert lake.command("doctor").status == 1
    run = lake.start()
    run.logs("waiting for it")
    Topic(lake, topic.kafka, f"{topic.name}.later").send(*ids(1))
    run.until(topic.holds(t, "id", rows(1)), "it is read")
    assert "partitions: 1" in lake.command("doctor").succeeds().output


def test_k6_retention_has_passed_our_offset(topic):
    lake, t = topic.lake, topic.take()
    topic.send(*ids(1))
    lake.sync()
    topic.send(*ids(2, 3))
    topic.delete_before(2)
    lake.once().fails("starts at offset 2", "offset 1", "reattach")
    t.assert_stopped("retention")
    t.assert_rows(rows(1))
    lake.command("reattach", "bus").succeeds()
    lake.sync()
    t.assert_rows(rows(1, 3))


def test_k6_retention_passes_a_running_table(topic):
    lake, t = topic.lake, topic.take()
    topic.send(*ids(1, 2))
    gate = lake.gate("kafka.poll:*")
    run = lake.start(gate)
    run.reach(gate)
    topic.delete_before(1)
    gate.open()
    run.fails("starts at offset 1")
    assert not t.exists()


@pytest.mark.parametrize("running", [False, True])
def test_k6_the_topic_was_created_again_and_is_as_long(topic, running):
    lake, t = topic.lake, topic.take()
    topic.send(*ids(1))
    lake.sync()
    run = running and lake.start()
    if run:
        run.until(lambda: t.status()["running"], "it runs")
    topic.recreate()
    if run:
        run.fails("created again")
    topic.send(*ids(2, 3))
    lake.once().fails("created again", "reattach")
    t.assert_rows(rows(1))
    lake.command("reattach", "bus").succeeds()
    t.assert_rows(rows(1, 2, 3))


def test_a_topic_that_is_created_again_with_fewer_partitions(topic):
    lake, t = topic.lake, topic.take(event_time="id", time_unit="s", idle_after="100ms")
    topic.grow(2)
    topic.send(*ids(1), partition=1)
    lake.sync()
    topic.recreate()
    topic.send(*ids(100))
    lake.once().fails("created again")
    lake.command("reattach", "bus").succeeds()
    run = lake.start()
    lake.command("wait", t.name, "--until", "1970-01-01T00:01:40Z").succeeds()
    topic.grow(2)
    topic.send(*ids(200), partition=1)
    run.until(topic.holds(t, "count(*)", [(3,)]), "the new partition is read from its start")


def test_k6_a_partition_that_is_added_is_read_from_its_start(topic):
    lake, t = topic.lake, topic.take(start_at="latest")
    lake.sync()
    topic.grow(2)
    topic.send(*ids(1), partition=1)
    run = lake.start()
    run.until(topic.holds(t, "id", rows(1)), "it is read")
    topic.grow(3)
    topic.send(*ids(2), partition=2)
    run.until(topic.holds(t, "id", rows(1, 2)), "the next is read")


def test_k7_only_committed_records_are_read_and_once_ends(topic):
    lake, t = topic.lake, topic.take()
    producer = topic.kafka.new_producer(**{"transactional.id": topic.name})
    producer.init_transactions()

    def send(number):
        producer.begin_transaction()
        producer.produce(topic.name, encode({"id": number}))
        producer.flush()

    for number, end in enumerate(
        [producer.abort_transaction, producer.commit_transaction, producer.abort_transaction]
    ):
        send(number)
        end()
    send(3)
    lake.sync()
    t.assert_rows(rows(1))
    assert t.status()["offsets"] == {f"{topic.name}/0": 6}
    producer.commit_transaction()
    wait_until(lambda: topic.end() == 8, "the marker is written")
    lake.sync()
    t.assert_rows(rows(1, 3))

    # Retention that takes only a marker leaves no gap.
    topic.delete_before(8)
    lake.sync()


def framed(id, schema, record):
    bytes = io.BytesIO()
    fastavro.schemaless_writer(bytes, schema, record)
    return b"\0" + id.to_bytes(4) + bytes.getvalue()


def test_k3_each_message_is_read_by_its_own_schema_and_waits_for_the_registry(topic, registry):
    def record(*fields):
        return {
            "type": "record",
            "name": "R",
            "fields": [{"name": name, "type": type} for name, type in fields],
        }

    old = record(("id", "int"), ("a", "string"))
    new = record(("b", ["null", "double"]), ("id", "long"))
    first, second = registry.register(old), registry.register(new)
    topic.send(
        framed(first, old, {"id": 1, "a": "x"}),
        framed(second, new, {"id": 2**40, "b": 1.5}),
        framed(first, old, {"id": 3, "a": "y"}),
    )
    lake, t = topic.lake, topic.take(format="avro")
    with Relay(registry.port, limit=0) as relay:
        topic.source["schema_registry"] = registry.url.replace(str(registry.port), str(relay.port))
        run = lake.start()
        run.until(relay.stalled.is_set, "the registry is asked")
        relay.cut()
        run.logs("cannot reach the schema registry")
        expected = [(1, "x", None), (2**40, None, 1.5), (3, "y", None)]
        run.until(topic.holds(t, "id, a, b", expected), "all are read")
        run.interrupt()
    assert t.types() == {"id": "long", "a": "string", "b": "double"}
    assert topic.rejects(t) == []

    unknown = framed(999_999, old, {"id": 4, "a": "z"})
    topic.send(unknown, b'{"id": 5}')
    topic.source["schema_registry"] = f"http://127.0.0.1:{free_port()}"
    lake.once().fails("schema registry")
    topic.source["schema_registry"] = f"{registry.root}/elsewhere"
    lake.once().fails("does not answer as a schema registry")
    assert topic.rejects(t) == []
    topic.source["schema_registry"] = registry.url
    lake.sync()
    [(_, missing, bytes), (_, unframed, _)] = topic.rejects(t)
    assert "no schema 999999" in missing and bytes == unknown and "id of an Avro" in unframed


def test_tls_and_a_password(topic):
    lake, t = topic.lake, topic.take()
    topic.send(*ids(1))
    settings = {
        "security.protocol": "SASL_SSL",
        "sasl.mechanism": "PLAIN",
        "sasl.username": USER,
        "sasl.password": "${SECRET}",
    }
    topic.source |= {"brokers": [topic.kafka.secure_brokers], "settings": settings}
    lake.environment["SECRET"] = "not-" + PASSWORD
    lake.once().fails("certificate")
    settings["ssl.ca.location"] = str(topic.kafka.certificate)
    lake.once().fails("cannot log in", "sasl")
    lake.environment["SECRET"] = PASSWORD
    lake.sync()
    t.assert_rows(rows(1))
    assert lake.places_that_hold(PASSWORD) == []


def test_raw_keeps_the_bytes_and_their_place(topic):
    t = topic.take(format="raw", event_time="_timestamp")
    topic.send(b"\xff\0", key=b"k", headers=[("h", b"1")], timestamp=1000)
    topic.send(None, timestamp=2000)
    topic.lake.sync()
    header = (("key", "h"), ("value", b"1"))
    t.assert_rows(
        [
            (
                b"\xff\0",
                topic.name,
                0,
                0,
                datetime(1970, 1, 1, 0, 0, 1, tzinfo=UTC),
                b"k",
                (header,),
            ),
            (None, topic.name, 0, 1, datetime(1970, 1, 1, 0, 0, 2, tzinfo=UTC), None, ()),
        ]
    )


def test_a_tombstone_deletes_the_row_of_its_key(topic):
    t = topic.take(key=["id"], order_by="at")
    topic.send(*({"id": id, "at": 5} for id in (1, 2, 3)))
    topic.send(None, key=b"1")
    topic.send(None, key={"id": 2})
    topic.send({"id": 2, "at": 4})
    topic.lake.sync()
    assert t.query("select id from t") == rows(3)


def test_an_outage_holds_the_watermark_and_loses_nothing(bare_lake):
    with contextlib.closing(Kafka()) as kafka:
        topic = Topic(bare_lake, kafka)
        t = topic.take(event_time="at", idle_after="100ms")
        topic.send({"id": 1, "at": datetime.now(UTC).isoformat()})
        run = bare_lake.start()
        bare_lake.command("wait", t.name, "--until", "now").succeeds()
        kafka.kill()
        down_at = datetime.now(UTC)
        run.until(lambda: "Kafka" in (t.status()["remedy"] or ""), "the status tells of it")
        assert datetime.fromisoformat(t.status()["watermark"]) < down_at
        kafka.start()
        topic.send({"id": 2, "at": datetime.now(UTC).isoformat()})
        run.until(topic.holds(t, "id", rows(1, 2)), "it goes on")
        bare_lake.command("wait", t.name, "--until", "now").succeeds()


def test_brokers_that_do_not_answer_are_named(bare_lake):
    brokers = f"127.0.0.1:{free_port()}"
    bare_lake.config["sources"]["bus"] = {"type": "kafka", "brokers": brokers, "format": "json"}
    bare_lake.tables["raw.t"] = {"from": "bus", "topic": "t"}
    bare_lake.once().fails(brokers, "refused")
