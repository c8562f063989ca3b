"""Catching up on a backlog, beside Debezium's embedded engine, which discards its events."""

import subprocess
from collections.abc import Mapping
from pathlib import Path

from bench import catchup, source
from bench.process import Command, run
from bench.report import Result, Usage, compare_cpu
from bench.workspace import SCRATCH
from tests.harness.tools import provide

RATE_TARGET = 2
CPU_TARGET = 0.25
HEAP = "2g"

_PROGRAM = Path(__file__).with_name("DebeziumDiscard.java")


def prepare() -> None:
    catchup.prepare_plain()
    provide("debezium")


def measure() -> list[Result]:
    with catchup.serve_backlog(source.plain()) as backlog:
        settings = {
            "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
            "database.port": backlog.server.port,
            "database.user": "postgres",
            "database.dbname": "postgres",
            "plugin.name": "pgoutput",
            "slot.name": catchup.SLOT,
            "publication.name": source.PUBLICATION,
            "publication.autocreate.mode": "disabled",
            "snapshot.mode": "no_data",
        }
        engine = command(settings, _count_events(backlog))
        backlog.rewind()
        theirs = run("Debezium", engine)
        ours = backlog.apply()
    return compare("debezium", ours, theirs, RATE_TARGET)


def compare(measure: str, ours: Usage, theirs: Usage, rate_target: float) -> list[Result]:
    return [
        catchup.compare(measure, ours, "Debezium", theirs, rate_target),
        compare_cpu(measure, ours, "Debezium", theirs.cpu_seconds, CPU_TARGET),
    ]


def _count_events(backlog: catchup.Backlog) -> int:
    """Some of the workload's changes aim at the same row, or at one that is gone."""
    backlog.rewind()
    [(count,)] = backlog.connection.execute(
        """select count(*) from pg_logical_slot_peek_binary_changes(
             %s, null, null, 'proto_version', '1', 'publication_names', %s, 'binary', 'true')
           where chr(get_byte(data, 0)) in ('I', 'U', 'D')""",
        [catchup.SLOT, source.PUBLICATION],
    )
    return int(count)


def command(connector: Mapping[str, object], events: int) -> Command:
    """It ends once the engine has handed over that many events."""
    settings = {
        **connector,
        "name": "bench",
        "topic.prefix": "bench",
        "offset.storage": f"{_PROGRAM.stem}$Offsets",
        "database.hostname": "127.0.0.1",
        "tombstones.on.delete": "false",
        # With its defaults, the engine sleeps for half a second whenever its small queue is empty.
        "max.batch.size": 8192,
        "max.queue.size": 32768,
        "poll.interval.ms": 10,
    }
    properties = SCRATCH / "debezium.properties"
    properties.write_text("".join(f"{name}={value}\n" for name, value in settings.items()))

    tools = provide("debezium")
    java, classes = tools / "lib/jvm/bin", f"{tools}/jars/*:{SCRATCH}"
    subprocess.run(
        [java / "javac", "-proc:none", "-cp", classes, "-d", SCRATCH, _PROGRAM], check=True
    )
    options = [f"-Xmx{HEAP}", "-XX:+UseParallelGC", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"]
    return [java / "java", *options, "-cp", classes, _PROGRAM.stem, properties, str(events)]
