"""The time from sending a ride to Kafka until the totals of examples/rides count it."""

import bisect
import contextlib
import json
import os
import shutil
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from typing import Any

from pyiceberg.table import StaticTable

from bench.process import Command, Process, run, wrapped
from bench.report import BenchError, Result
from bench.workspace import SCRATCH
from tests.harness.kafka import Kafka
from tests.harness.readers import duckdb_query
from tests.harness.tools import HEADWATER, ROOT

RATE = 20_000
SECONDS = 60
BURSTS_PER_SECOND = 100
TARGET_SECONDS = 5

_BURST = RATE // BURSTS_PER_SECOND
_TOTALS = SCRATCH / "lake/marts/revenue"
_REFERENCE = {
    "ref.cities": "code,name,currency\n" + "".join(f"C{n},City {n},X{n % 9}\n" for n in range(500)),
    "ref.rates": "currency,since,euros\n"
    + "".join(f"X{n},2020-01-01T00:00:00Z,1.{n}\n" for n in range(9)),
}


def _send(producer: Any, first: int) -> float:
    now = datetime.now(UTC).isoformat()
    sent = time.time()
    for n in range(first, first + _BURST):
        ride = (
            f'"id":{n},"ended_at":"{now}","city":"c{n % 500}","status":"done","fare":{1 + n % 50}.5'
        )
        producer.produce("rides", f"{{{ride}}}")
    producer.poll(0)
    return sent


def _send_at_pace(producer: Any) -> list[float]:
    """When each burst after the first was sent."""
    start, times = time.time(), []
    for burst in range(SECONDS * BURSTS_PER_SECOND):
        time.sleep(max(0, start + burst / BURSTS_PER_SECOND - time.time()))
        times.append(_send(producer, (1 + burst) * _BURST))
    producer.flush()
    return times


def _watch(process: Process, seen: dict[int, float], seconds: float) -> None:
    """Notes when each snapshot was first found by the hint."""
    version, end = "", time.time() + seconds
    while time.time() < end and process.running():
        with contextlib.suppress(FileNotFoundError):
            if (newest := (_TOTALS / "metadata/version-hint.text").read_text()) != version:
                version, found = newest, time.time()
                metadata = json.loads((_TOTALS / f"metadata/v{version}.metadata.json").read_bytes())
                seen.setdefault(metadata.get("current-snapshot-id", -1), found)
        time.sleep(0.02)


def measure() -> list[Result]:
    shutil.copytree(ROOT / "examples/rides", SCRATCH, dirs_exist_ok=True)
    headwater: Command = [HEADWATER, "-c", SCRATCH / "headwater.yaml"]
    seen: dict[int, float] = {}
    with contextlib.closing(Kafka(["-Xmx1g", "-XX:+UseParallelGC"])) as kafka:
        os.environ["BROKERS"] = kafka.brokers
        kafka.create("rides")
        for table, text in _REFERENCE.items():
            (SCRATCH / "rows.csv").write_text(text)
            run("loading", [*headwater, "write", table, SCRATCH / "rows.csv"])
        producer = kafka.new_producer(**{"linger.ms": 20})
        _send(producer, 0)
        producer.flush()
        run("setting up", [*headwater, "run", "--once"])
        with Process("run", wrapped([*headwater, "run"])) as process, ThreadPoolExecutor() as pool:
            _watch(process, seen, 3)
            sending = pool.submit(_send_at_pace, producer)
            _watch(process, seen, SECONDS + 3 * TARGET_SECONDS)
            sent = sending.result()
            process.interrupt()
            usage = process.wait()

    snapshots = [
        s for s in StaticTable.from_metadata(str(_TOTALS)).snapshots() if s.snapshot_id in seen
    ]
    counted = sorted(
        (
            duckdb_query(_TOTALS, "select sum(rides) from t", each).fetchone()[0],
            seen[each.snapshot_id],
        )
        for each in snapshots
    )
    if counted[-1][0] != (1 + len(sent)) * _BURST:
        raise BenchError(f"the totals count {counted[-1][0]:,} of the rides")
    lags = [
        counted[bisect.bisect_left(counted, ((2 + burst) * _BURST, 0))][1] - at
        for burst, at in enumerate(sent)
    ]
    p99, pace = statistics.quantiles(lags, n=100)[98], len(sent) * _BURST / (sent[-1] - sent[0])
    return [
        Result(
            measure="chain",
            ours=f"p50 {statistics.median(lags):.2f} s, p99 {p99:.2f} s at {pace:,.0f} events/s",
            baseline=f"{TARGET_SECONDS} s",
            ratio=f"{p99 / TARGET_SECONDS:.2f}",
            target="<= 1",
            met=p99 <= TARGET_SECONDS and pace >= 0.99 * RATE,
            usage=usage,
        )
    ]
