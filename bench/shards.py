"""The same rows and changes over 480 shards beside 1: the rate of catching up, and the lag."""

import bisect
import os
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from bench import scale
from bench.fleet import Fleet, Host, Shape, serve
from bench.lag import CLIENTS, LEAST_SHARE_OF_RATE, Moment
from bench.process import Process, run, wrapped
from bench.report import BenchError, Result, Usage, rate
from bench.scale import CHANGES_PER_TRANSACTION
from bench.workspace import SCRATCH, warm

ONE = Shape(servers=1, databases=1, shards=1)
MANY = Shape(servers=3, databases=96, shards=480)

# A slot's sender reads all of its server's log, so this spares the servers 31 readings in 32.
SCHEMAS = Shape(servers=3, databases=3, shards=480)

# At full scale, 2,000 rows and 2,000 changes for each of the many.
_TRANSACTIONS_PER_SHARD = max(2, 20 * scale.ROWS // scale.FULL_ROWS)
ROWS = CHANGES = _TRANSACTIONS_PER_SHARD * CHANGES_PER_TRANSACTION * MANY.shards
TARGET_RATIO = 0.5

RATE = 10_000
SECONDS = 30
TARGET_LAG_SECONDS = 5

_POLL_SECONDS = 0.01
_PATIENCE_SECONDS = 180


class Watcher:
    """Notes when each version of the table becomes visible, and what it holds of each shard."""

    def __init__(self, fleet: Fleet, writer: Process) -> None:
        self._fleet = fleet
        self._writer = writer
        self._version = 0
        self._seen: dict[str, list[Moment]] = {}

    def watch_until(self, done: Callable[[], bool]) -> None:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not done():
            if not self._writer.running():
                raise BenchError("Headwater ended early")
            if time.monotonic() > deadline:
                raise BenchError(f"the table is still behind after {_PATIENCE_SECONDS} s")
            time.sleep(_POLL_SECONDS)
            if (version := self._fleet.lake.version()) != self._version:
                now = time.time()
                self._version = version
                for shard, position in self._fleet.positions(version).items():
                    self._seen.setdefault(shard, []).append(Moment(position, now))

    def watch_new_transactions(self) -> None:
        """Commits one on each host, and returns when the table has all that came before them."""

        def mark(host: Host) -> tuple[str, int]:
            query = "select (pg_current_wal_insert_lsn() - '0/0')::bigint"
            [(before,)] = host.connection.execute(query)
            host.edit(host.schemas[0])
            return host.edited[-1], before

        with ThreadPoolExecutor(1) as pool:
            marks = pool.submit(lambda: list(map(mark, self._fleet.hosts)))
            self.watch_until(
                lambda: marks.done() and all(self._has_passed(*each) for each in marks.result())
            )

    def lag_of(self, shard: str, commit: Moment) -> float:
        seen = self._seen[shard]
        first = bisect.bisect_left(seen, commit.position, key=lambda each: each.position)
        return seen[first].time - commit.time

    def _has_passed(self, shard: str, position: int) -> bool:
        return shard in self._seen and self._seen[shard][-1].position > position


def measure() -> list[Result]:
    with serve(SCRATCH / "one", ONE, ROWS) as fleet:
        one = _catch_up(fleet)
    results = []
    for shape in SCHEMAS, MANY:
        name = f"shards in {shape.databases} databases"
        with serve(SCRATCH / name.replace(" ", "-"), shape, ROWS) as fleet:
            results += [_compare(name, _catch_up(fleet), one), _lag(f"{name}, lag", fleet)]
    return results


def _compare(name: str, many: Usage, one: Usage) -> Result:
    ratio = one.seconds / many.seconds
    return Result(
        measure=name,
        ours=rate(CHANGES, "changes", many.seconds),
        baseline=f"1 shard: {rate(CHANGES, 'changes', one.seconds)}",
        ratio=f"{ratio:.2f}",
        target=f">= {TARGET_RATIO}",
        met=ratio >= TARGET_RATIO,
        usage=many,
        note=f"{ROWS:,} rows and {CHANGES:,} changes, spread evenly.",
    )


def _catch_up(fleet: Fleet) -> Usage:
    def edit(host: Host) -> None:
        transactions = CHANGES // CHANGES_PER_TRANSACTION // len(fleet.hosts)
        for number in range(transactions):
            # The last one waits for the disk, so that the whole backlog is there to be read.
            durable = "on" if number == transactions - 1 else "off"
            host.connection.execute(f"set synchronous_commit = {durable}")
            host.edit(host.schemas[number % len(host.schemas)])

    run("setting up", fleet.run_command("--once"))
    fleet.on_each_host(edit)
    fleet.checkpoint()
    warm(fleet.lake.folder, *(server.data / "pg_wal" for server in fleet.servers))
    usage = run("catch-up", wrapped(fleet.run_command("--once")))
    fleet.lake.check(fleet.checksum())
    return usage


def _lag(name: str, fleet: Fleet) -> Result:
    fleet.on_each_host(Host.begin_audit)
    os.sync()
    with Process("run", wrapped(fleet.run_command())) as writer:
        watcher = Watcher(fleet, writer)
        watcher.watch_new_transactions()
        start = time.time()
        with ThreadPoolExecutor(CLIENTS) as pool:
            clients = [pool.submit(_edit_at_pace, fleet, start, n) for n in range(CLIENTS)]
            watcher.watch_until(lambda: all(client.done() for client in clients))
        end = max(client.result() for client in clients)
        watcher.watch_new_transactions()
        writer.interrupt()
        usage = writer.wait()
    lags = [
        watcher.lag_of(shard, commit)
        for host in fleet.hosts
        for shard, commit in host.audit()
        if start <= commit.time <= end
    ]
    run("settling", fleet.run_command("--once"))
    fleet.lake.check(fleet.checksum())

    percentiles = statistics.quantiles(lags, n=100, method="inclusive")
    p50, p99 = percentiles[49], percentiles[98]
    achieved = len(lags) * CHANGES_PER_TRANSACTION / (end - start)
    kept_pace = achieved >= RATE * LEAST_SHARE_OF_RATE
    return Result(
        measure=name,
        ours=f"p99 {p99:.2f} s, p50 {p50:.2f} s at {achieved:,.0f} changes/s",
        target=f"<= {TARGET_LAG_SECONDS} s",
        met=kept_pace and p99 <= TARGET_LAG_SECONDS,
        usage=usage,
        note="" if kept_pace else f"the source did not reach {RATE:,} changes/s.",
    )


def _edit_at_pace(fleet: Fleet, start: float, client: int) -> float:
    """Makes this client's share of the transactions, on hosts that no other client uses.

    Returns when it ended.
    """
    per_second = RATE // CHANGES_PER_TRANSACTION
    hosts = fleet.hosts[client::CLIENTS]
    for turn, number in enumerate(range(client, SECONDS * per_second, CLIENTS)):
        elapsed = time.time() - start
        if elapsed > SECONDS:
            break
        time.sleep(max(0, number / per_second - elapsed))
        lap, place = divmod(turn, len(hosts))
        host = hosts[place]
        host.edit(host.schemas[lap % len(host.schemas)])
    return time.time()
