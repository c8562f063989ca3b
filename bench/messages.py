"""JSON from a file and from Kafka, beside DuckDB, a bare consumer and Spark."""

import contextlib
import json
import os
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import duckdb
import yaml

from bench import message_data
from bench.message_data import EVENTS
from bench.process import Command, best, run, wrapped
from bench.report import BenchError, Result, Usage, compare_cpu, compare_rates, log
from bench.scale import CHANGES
from bench.workspace import SCRATCH, empty, warm
from tests.harness.kafka import Kafka
from tests.harness.readers import duckdb_query
from tests.harness.tools import HEADWATER, provide

ROUNDS = 3
PARTITIONS = 4
TOPIC = "events"
SPARK_CPU_TARGET = 0.25

_LAKE = SCRATCH / "lake"
_TABLE = _LAKE / "warehouse/raw/t"
_EVENT_SUMS = "select count(*), sum(n), sum(user_id), sum(length(page.url)), sum(items[1].sku)"
_BLOCK_SUMS = "select count(*), sum(version), sum(length(title)), sum(length(properties))"


def _ours(source: Mapping[str, object], table: Mapping[str, object]) -> Usage:
    config = {
        "warehouse": "warehouse",
        "sources": {"in": source},
        "tables": {"raw.t": {"from": "in", **table}},
    }
    path = empty(_LAKE) / "headwater.yaml"
    path.write_text(yaml.safe_dump(config))
    os.sync()
    return run("Headwater", wrapped([HEADWATER, "-c", path, "run", "--once"]))


def _duckdb(file: Path, columns: str) -> Usage:
    rows = f"select {columns} from read_json('{file}')"
    sql = f"copy ({rows}) to '{SCRATCH}/out.parquet' (compression zstd)"
    os.sync()
    return run("DuckDB", [sys.executable, "-c", "import duckdb, sys; duckdb.sql(sys.argv[1])", sql])


def _check(writer: str, table: Path, sums: str, rows: str) -> None:
    found, expected = (
        duckdb_query(table, f"{sums} from t").fetchall(),
        duckdb.sql(f"{sums} from {rows}").fetchall(),
    )
    if found != expected:
        raise BenchError(f"{writer} wrote {found}, not {expected}")


def _beside_duckdb(file: Path, columns: str, table: Mapping[str, object]) -> tuple[Usage, Usage]:
    warm(file.parent)
    rounds = [
        (_ours({"type": "files"}, {"path": str(file), **table}), _duckdb(file, columns))
        for _ in range(ROUNDS)
    ]
    return best(ours for ours, _ in rounds), best(theirs for _, theirs in rounds)


def measure_upserts() -> list[Result]:
    file = message_data.changes()
    ours, theirs = _beside_duckdb(
        file, "after.*, op, source.lsn", {"format": "debezium-json", "key": ["id"]}
    )
    last = f"""(
      select after.* from read_json('{file}')
      qualify op != 'd' and row_number() over (
        partition by coalesce(after.id, before.id) order by source.lsn desc) = 1)"""
    _check("Headwater", _TABLE, _BLOCK_SUMS, last)
    return [
        compare_rates("json-upserts", (CHANGES, "messages"), ours, "DuckDB", theirs.seconds, 0.7)
    ]


def measure_events() -> list[Result]:
    file = message_data.events()
    ours, theirs = _beside_duckdb(file, "*", {"format": "json", "event_time": "at"})
    _check("Headwater", _TABLE, _EVENT_SUMS, f"read_json('{file}')")
    return [compare_rates("json-events", (EVENTS, "messages"), ours, "DuckDB", theirs.seconds, 1.0)]


@contextlib.contextmanager
def _topic() -> Iterator[Any]:
    with contextlib.closing(Kafka(["-Xmx2g", "-XX:+UseParallelGC"])) as kafka:
        log("filling the topic")
        kafka.create(TOPIC, PARTITIONS)
        producer = kafka.new_producer(**{"linger.ms": 50})
        with message_data.events().open("rb") as lines:
            for number, line in enumerate(lines):
                producer.produce(TOPIC, line[:-1], partition=number % PARTITIONS)
                if number % 50_000 == 0:
                    producer.flush()
        producer.flush()
        yield kafka


def _from_topic(kafka: Any) -> Usage:
    return _ours(
        {"type": "kafka", "brokers": kafka.brokers, "format": "json"},
        {"topic": TOPIC, "event_time": "at"},
    )


def _discard(kafka: Any) -> Usage:
    command: Command = [HEADWATER.with_name("kafka_discard"), kafka.brokers, TOPIC, str(PARTITIONS)]
    usage = run("librdkafka", command, SCRATCH / "count")
    if int((SCRATCH / "count").read_text()) != EVENTS:
        raise BenchError("the consumer did not get every message")
    return usage


def prepare_spark() -> None:
    message_data.events()
    provide("spark")
    provide("spark-kafka")


def _spark(kafka: Any) -> Any:
    """The seconds and CPU seconds of its query, without those of starting Spark."""
    spark, report = provide("spark"), SCRATCH / "spark.json"
    own = {
        jar.name.rsplit("-", 1)[0] for jar in spark.glob("venv/lib/*/site-packages/pyspark/jars/*")
    }
    more = [
        jar
        for jar in provide("spark-kafka").glob("jars/*")
        if jar.name.rsplit("-", 1)[0] not in own
    ]
    classes = ":".join(map(str, [*spark.glob("jars/iceberg*"), *more]))
    job = {
        "brokers": kafka.brokers,
        "topic": TOPIC,
        "folder": str(empty(SCRATCH / "spark")),
        "report": str(report),
    }
    environment = [
        f"JAVA_HOME={spark / 'lib/jvm'}",
        "SPARK_LOCAL_IP=127.0.0.1",
        f"PATH={spark / 'venv/bin'}:{os.environ['PATH']}",
    ]
    options = ["--driver-memory", "4g", "--driver-class-path", classes]
    script = Path(__file__).with_name("messages_spark.py")
    run(
        "Spark",
        ["env", *environment, spark / "venv/bin/spark-submit", *options, script, json.dumps(job)],
    )
    return json.loads(report.read_text())


def measure_kafka() -> list[Result]:
    events = f"read_json('{message_data.events()}')"
    with _topic() as kafka:
        _discard(kafka)  # It warms the broker up.
        rounds = [(_from_topic(kafka), _discard(kafka)) for _ in range(ROUNDS)]
        _check("Headwater", _TABLE, _EVENT_SUMS, events)
        seconds, cpu_seconds = _spark(kafka)
        _check("Spark", SCRATCH / "spark/raw/t", _EVENT_SUMS, events)
    ours, bare = best(ours for ours, _ in rounds), best(theirs for _, theirs in rounds)
    return [
        compare_rates("kafka", (EVENTS, "messages"), ours, "librdkafka", bare.seconds, 0.5),
        compare_rates("kafka", (EVENTS, "messages"), ours, "Spark", seconds, 5),
        compare_cpu("kafka", ours, "Spark", cpu_seconds, SPARK_CPU_TARGET),
    ]
