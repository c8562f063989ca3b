"""When each transaction commits in a source, and when a reader of the table can see it."""

import bisect
import statistics
import struct
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

import psycopg

from bench.lake import Lake
from bench.process import Process
from bench.report import BenchError
from bench.scale import CHANGES_PER_TRANSACTION

# A run counts if the source comes this close to the rate that was asked of it.
LEAST_SHARE_OF_RATE = 0.99

_POLL_SECONDS = 0.005
_PATIENCE_SECONDS = 180
_POSTGRES_EPOCH = 946_684_800


class Moment(NamedTuple):
    """When the source, or the table, reached a position in the log."""

    position: int
    time: float


class Watcher:
    """Notes when each version of the table becomes visible, and what it holds of each shard."""

    def __init__(self, lake: Lake, writer: Process) -> None:
        self._lake = lake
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
            if (version := self._lake.version()) != self._version:
                now = time.time()
                self._version = version
                for shard, position in self._lake.positions(version).items():
                    self._seen.setdefault(shard, []).append(Moment(position, now))

    def has_passed(self, shard: str, position: int) -> bool:
        return shard in self._seen and self._seen[shard][-1].position > position

    def lag_of(self, shard: str, commit: Moment) -> float:
        seen = self._seen[shard]
        first = bisect.bisect_left(seen, commit.position, key=lambda each: each.position)
        return seen[first].time - commit.time


class Lag(NamedTuple):
    p50: float
    p99: float
    rate: float

    @classmethod
    def of(cls, lags: Sequence[float], seconds: float) -> Self:
        """From the lag of each transaction that committed within that time."""
        percentiles = statistics.quantiles(lags, n=100, method="inclusive")
        return cls(percentiles[49], percentiles[98], len(lags) * CHANGES_PER_TRANSACTION / seconds)

    def shortfall(self, rate: int) -> str:
        """Why the run does not count, or nothing."""
        kept_pace = self.rate >= rate * LEAST_SHARE_OF_RATE
        return "" if kept_pace else f"the source did not reach {rate:,} changes/s."

    def __str__(self) -> str:
        return f"p99 {self.p99:.2f} s, p50 {self.p50:.2f} s at {self.rate:,.0f} changes/s"


def log_end(connection: psycopg.Connection) -> int:
    [(position,)] = connection.execute("select (pg_current_wal_insert_lsn() - '0/0')::bigint")
    return int(position)


def commits(connection: psycopg.Connection, slot: str, publication: str) -> list[Moment]:
    """Where each transaction ends and when it committed, as pgoutput's Commit messages say."""
    messages = connection.execute(
        """select data from pg_logical_slot_peek_binary_changes(
             %s, null, null, 'proto_version', '1', 'binary', 'true', 'publication_names', %s)
           where get_byte(data, 0) = ascii('C')""",
        [slot, publication],
    )
    fields = (struct.unpack("!10xQq", data) for (data,) in messages)
    return [Moment(end, _POSTGRES_EPOCH + microseconds / 1e6) for end, microseconds in fields]
