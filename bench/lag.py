"""The time from a commit in the source until a reader of the table can see it."""

import contextlib
import os
import time
from concurrent.futures import ThreadPoolExecutor

import psycopg

from bench import source
from bench.checksum import Checksum
from bench.lake import COMMIT_INTERVAL_SECONDS, Lake
from bench.process import Process, run, wrapped
from bench.report import Result
from bench.scale import CHANGES_PER_TRANSACTION, HOT_SHARE
from bench.visibility import Lag, Watcher, commits, log_end
from bench.workspace import SCRATCH
from tests.harness.postgres import Postgres

RATE = 20_000
SECONDS = 30
TARGET_INTERVALS = 2

# One client could not keep the pace, because it also waits for the disk at each commit.
CLIENTS = 4

_AUDIT_SLOT = "audit"
_SHARD = "default"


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
            _watch_new_transaction(watcher, connection)
            start = time.time()
            with ThreadPoolExecutor(CLIENTS) as pool:
                clients = [pool.submit(_edit_at_pace, server, start, n) for n in range(CLIENTS)]
                watcher.watch_until(lambda: all(client.done() for client in clients))
            end = max(client.result() for client in clients)
            _watch_new_transaction(watcher, connection)
            writer.interrupt()
            usage = writer.wait()
        audit = commits(connection, _AUDIT_SLOT, source.PUBLICATION)
        lake.check(Checksum.of_postgres(connection))

    lags = [watcher.lag_of(_SHARD, commit) for commit in audit if start <= commit.time <= end]
    lag = Lag.of(lags, end - start)
    ratio = lag.p99 / COMMIT_INTERVAL_SECONDS
    return [
        Result(
            measure="lag",
            ours=str(lag),
            baseline=f"commit_interval: {COMMIT_INTERVAL_SECONDS} s",
            ratio=f"{ratio:.2f}",
            target=f"<= {TARGET_INTERVALS}",
            met=not lag.shortfall(RATE) and ratio <= TARGET_INTERVALS,
            usage=usage,
            note=lag.shortfall(RATE),
        )
    ]


def _watch_new_transaction(watcher: Watcher, connection: psycopg.Connection) -> None:
    """Commits one, and returns when the table has moved past all that came before it."""
    before = log_end(connection)
    _edit(connection)
    watcher.watch_until(lambda: watcher.has_passed(_SHARD, before))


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
