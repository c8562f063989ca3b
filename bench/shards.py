"""The same rows and changes over 480 shards beside 1: the rate of catching up, and the lag."""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from bench import scale
from bench.fleet import Fleet, Host, Shape, serve
from bench.lag import CLIENTS
from bench.process import Process, run, wrapped
from bench.report import Result, Usage, rate
from bench.scale import CHANGES_PER_TRANSACTION
from bench.visibility import Lag, Watcher, log_end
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


class CatchUp(NamedTuple):
    ours: Usage
    discarding_seconds: float


def measure() -> list[Result]:
    with serve(SCRATCH / "one", ONE, ROWS) as fleet:
        one = _catch_up(fleet).ours
    results = []
    for shape in SCHEMAS, MANY:
        name = f"shards in {shape.databases} databases"
        with serve(SCRATCH / name.replace(" ", "-"), shape, ROWS) as fleet:
            results += [_compare(name, _catch_up(fleet), one), _lag(f"{name}, lag", fleet)]
    return results


def _compare(name: str, many: CatchUp, one: Usage) -> Result:
    ratio = one.seconds / many.ours.seconds
    discarding = rate(CHANGES, "changes", many.discarding_seconds)
    return Result(
        measure=name,
        ours=rate(CHANGES, "changes", many.ours.seconds),
        baseline=f"1 shard: {rate(CHANGES, 'changes', one.seconds)}",
        ratio=f"{ratio:.2f}",
        target=f">= {TARGET_RATIO}",
        met=ratio >= TARGET_RATIO,
        usage=many.ours,
        note=f"a pg_recvlogical for each database discards {discarding}.",
    )


def _catch_up(fleet: Fleet) -> CatchUp:
    def edit(host: Host) -> None:
        transactions = CHANGES // CHANGES_PER_TRANSACTION // len(fleet.hosts)
        for number in range(transactions):
            # The last one waits for the disk, so that the whole backlog is there to be read.
            durable = "on" if number == transactions - 1 else "off"
            host.connection.execute(f"set synchronous_commit = {durable}")
            host.edit(host.schemas[number % len(host.schemas)])

    run("setting up", fleet.run_command("--once"))
    fleet.on_each_host(Host.begin_audit)
    fleet.on_each_host(edit)
    fleet.checkpoint()
    warm(fleet.lake.folder, *(server.data / "pg_wal" for server in fleet.servers))
    usage = run("catch-up", wrapped(fleet.run_command("--once")))
    discarding_seconds = fleet.discard_logs()
    fleet.lake.check(fleet.checksum())
    fleet.on_each_host(Host.end_audit)
    return CatchUp(usage, discarding_seconds)


def _lag(name: str, fleet: Fleet) -> Result:
    fleet.on_each_host(Host.begin_audit)
    os.sync()
    with Process("run", wrapped(fleet.run_command())) as writer:
        watcher = Watcher(fleet.lake, writer)
        _watch_new_transactions(watcher, fleet)
        start = time.time()
        count = min(CLIENTS, len(fleet.hosts))
        with ThreadPoolExecutor(count) as pool:
            clients = [pool.submit(_edit_at_pace, fleet, start, n, count) for n in range(count)]
            watcher.watch_until(lambda: all(client.done() for client in clients))
        end = max(client.result() for client in clients)
        _watch_new_transactions(watcher, fleet)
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

    lag = Lag.of(lags, end - start)
    return Result(
        measure=name,
        ours=str(lag),
        target=f"<= {TARGET_LAG_SECONDS} s",
        met=not lag.shortfall(RATE) and lag.p99 <= TARGET_LAG_SECONDS,
        usage=usage,
        note=lag.shortfall(RATE),
    )


def _watch_new_transactions(watcher: Watcher, fleet: Fleet) -> None:
    """Commits one on each host, and returns when the table has all that came before them."""

    def mark(host: Host) -> tuple[str, int]:
        before = log_end(host.connection)
        host.edit(host.schemas[0])
        return host.edited[-1], before

    with ThreadPoolExecutor(1) as pool:
        marks = pool.submit(lambda: list(map(mark, fleet.hosts)))
        watcher.watch_until(
            lambda: marks.done() and all(watcher.has_passed(*each) for each in marks.result())
        )


def _edit_at_pace(fleet: Fleet, start: float, client: int, clients: int) -> float:
    """Makes this client's share of the transactions, on hosts that no other client uses.

    Returns when it ended.
    """
    per_second = RATE // CHANGES_PER_TRANSACTION
    hosts = fleet.hosts[client::clients]
    for turn, number in enumerate(range(client, SECONDS * per_second, clients)):
        elapsed = time.time() - start
        if elapsed > SECONDS:
            break
        time.sleep(max(0, number / per_second - elapsed))
        lap, place = divmod(turn, len(hosts))
        host = hosts[place]
        host.edit(host.schemas[lap % len(host.schemas)])
    return time.time()
