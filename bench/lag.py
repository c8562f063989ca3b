"""The time from a commit in the source until a reader of the table can see it."""

import bisect
import contextlib
import os
import statistics
import struct
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import psycopg

from bench import source
from bench.checksum import Checksum
from bench.lake import COMMIT_INTERVAL_SECONDS, Lake
from bench.process import Process, run, wrapped
from bench.report import BenchError, Result
from bench.scale import CHANGES_PER_TRANSACTION, HOT_SHARE
from bench.workspace import SCRATCH
from tests.harness.postgres import Postgres

RATE = 20_000
SECONDS = 30
TARGET_INTERVALS = 2

# A run counts if it comes this close to RATE.
LEAST_SHARE_OF_RATE = 0.99

# One client could not keep the pace, because it also waits for the disk at each commit.
CLIENTS = 4

_POLL_SECONDS = 0.005
_PATIENCE_SECONDS = 120
_AUDIT_SLOT = "audit"
_POSTGRES_EPOCH = 946_684_800


class Moment(NamedTuple):
    """When the source, or the table, reached a position in the log."""

    position: int
    time: float


class Watcher:
    """Notes when each version of the table becomes visible."""

    def __init__(self, lake: Lake, writer: Process) -> None:
        self._lake = lake
        self._writer = writer
        self._version = 0
        self._seen: list[Moment] = []

    def watch_until(self, done: Callable[[], bool]) -> None:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not done():
            if not self._writer.running():
                raise BenchError("Headwater ended early")
            if time.monotonic() > deadline:
                raise BenchError(f"the table is still behind after {_PATIENCE_SECONDS} s")
            time.sleep(_POLL_SECONDS)
            if (version := self._lake.version()) != self._version:
                now = time.time()
                self._version = version
                self._seen.append(Moment(self._lake.position(version), now))

    def watch_new_transaction(self, connection: psycopg.Connection) -> None:
        """Commits one, and returns when the table has moved past all that came before it."""
        [(before,)] = connection.execute("select (pg_current_wal_insert_lsn() - '0/0')::bigint")
        _edit(connection)
        self.watch_until(lambda: bool(self._seen) and self._seen[-1].position > before)

    def lag_of(self, commit: Moment) -> float:
        first = bisect.bisect_left(self._seen, commit.position, key=lambda seen: seen.position)
        return self._seen[first].time - commit.time


def measure() -> list[Result]:
    lake = Lake(SCRATCH / "lake")
    cluster = source.plain().copy_to(SCRATCH / "source")
    with cluster.serve({**source.MEASURING, "deadlock_timeout": "20ms"}) as (server, connection):
        source.prewarm(connection)
        run("setting up", lake.run_command(server, "--once"))
        source.copy_origin(connection, _AUDIT_SLOT)
        connection.execute("checkpoint")
        os.sync()
        with Process("run", wrapped(lake.run_command(server))) as writer:
            watcher = Watcher(lake, writer)
            watcher.watch_new_transaction(connection)
            start = time.time()
            with ThreadPoolExecutor(CLIENTS) as pool:
                clients = [pool.submit(_edit_at_pace, server, start, n) for n in range(CLIENTS)]
                watcher.watch_until(lambda: all(client.done() for client in clients))
            end = max(client.result() for client in clients)
            watcher.watch_new_transaction(connection)
            writer.interrupt()
            usage = writer.wait()
        commits = [commit for commit in _commits(connection) if start <= commit.time <= end]
        lake.check(Checksum.of_postgres(connection))

    percentiles = statistics.quantiles(map(watcher.lag_of, commits), n=100, method="inclusive")
    p50, p99 = percentiles[49], percentiles[98]
    achieved = len(commits) * CHANGES_PER_TRANSACTION / (end - start)
    kept_pace = achieved >= RATE * LEAST_SHARE_OF_RATE
    ratio = p99 / COMMIT_INTERVAL_SECONDS
    return [
        Result(
            measure="lag",
            ours=f"p99 {p99:.2f} s, p50 {p50:.2f} s at {achieved:,.0f} changes/s",
            baseline=f"commit_interval: {COMMIT_INTERVAL_SECONDS} s",
            ratio=f"{ratio:.2f}",
            target=f"<= {TARGET_INTERVALS}",
            met=kept_pace and ratio <= TARGET_INTERVALS,
            usage=usage,
            note="" if kept_pace else f"the source did not reach {RATE:,} changes/s.",
        )
    ]


def _edit(connection: psycopg.Connection) -> None:
    while True:
        with contextlib.suppress(psycopg.errors.DeadlockDetected):
            connection.execute("call edit_blocks(%s, %s)", [CHANGES_PER_TRANSACTION, HOT_SHARE])
            return


def _edit_at_pace(server: Postgres, start: float, client: int) -> float:
    """Makes this client's share of the transactions, each when it is due. Returns when it ended."""
    per_second = RATE // CHANGES_PER_TRANSACTION
    with server.connect() as connection:
        for number in range(client, SECONDS * per_second, CLIENTS):
            elapsed = time.time() - start
            if elapsed > SECONDS:
                break
            time.sleep(max(0, number / per_second - elapsed))
            _edit(connection)
        return time.time()


def _commits(connection: psycopg.Connection) -> list[Moment]:
    """Where each transaction ends and when it committed, as pgoutput's Commit messages say."""
    messages = connection.execute(
        """select data from pg_logical_slot_peek_binary_changes(
             %s, null, null, 'proto_version', '1', 'binary', 'true', 'publication_names', %s)
           where get_byte(data, 0) = ascii('C')""",
        [_AUDIT_SLOT, source.PUBLICATION],
    )
    fields = (struct.unpack("!10xQq", data) for (data,) in messages)
    return [Moment(end, _POSTGRES_EPOCH + microseconds / 1e6) for end, microseconds in fields]
