"""Catching up on a backlog: beside pg_recvlogical, and with large values beside without."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import psycopg

from bench import source
from bench.checksum import Checksum
from bench.lake import Lake
from bench.process import best, run, wrapped
from bench.report import BenchError, Result, Usage, compare_rates
from bench.scale import CHANGES, CHANGES_PER_TRANSACTION
from bench.source import Cluster
from bench.workspace import SCRATCH, clone, empty, warm
from tests.harness.postgres import Postgres

PLAIN_ROUNDS = 2
PLAIN_TARGET = 1.5
TOAST_TARGET = 0.5

SLOT = "reader"
_LAKE = Lake(SCRATCH / "lake")
_SAVED_LAKE = SCRATCH / "saved"


@dataclass(frozen=True)
class Backlog:
    """A server with edits in its log, which can be read any number of times."""

    server: Postgres
    connection: psycopg.Connection
    checksum: Checksum

    def apply(self) -> Usage:
        clone(_SAVED_LAKE, _LAKE.folder)
        self.rewind()
        warm(_LAKE.folder)
        usage = run("catch-up", wrapped(_LAKE.run_command(self.server, "--once", slot=SLOT)))
        _LAKE.check(self.checksum)
        return usage

    def discard(self) -> Usage:
        self.rewind()
        command = source.discard_command(self.server, self.connection, SLOT, source.PUBLICATION)
        usage = run("pg_recvlogical", command)
        [(sent,)] = self.connection.execute(
            "select total_txns from pg_stat_replication_slots where slot_name = %s", [SLOT]
        )
        if sent < CHANGES // CHANGES_PER_TRANSACTION:
            raise BenchError(f"pg_recvlogical ended after only {sent:,} transactions")
        return usage

    def rewind(self) -> None:
        source.drop_slots(self.connection)
        source.copy_origin(self.connection, SLOT)
        self.connection.execute("checkpoint")
        warm(self.server.data / "pg_wal")


@contextmanager
def serve_backlog(original: Cluster) -> Iterator[Backlog]:
    """Copies the table as it was before the edits, then serves the edits."""
    empty(_LAKE.folder)
    with original.serve() as (server, _):
        run("setting up", _LAKE.run_command(server, "--once"))
    clone(_LAKE.folder, _SAVED_LAKE)
    edited = source.edited(original)
    with edited.serve() as (server, connection):
        yield Backlog(server, connection, edited.checksum())


def prepare_plain() -> None:
    source.edited(source.plain())


def prepare_toast() -> None:
    prepare_plain()
    source.edited(source.toast())


def measure_plain() -> list[Result]:
    our_runs, their_runs = [], []
    with serve_backlog(source.plain()) as backlog:
        for _ in range(PLAIN_ROUNDS):
            their_runs.append(backlog.discard())
            our_runs.append(backlog.apply())
    return [compare("catchup", best(our_runs), "pg_recvlogical", best(their_runs), PLAIN_TARGET)]


def measure_toast() -> list[Result]:
    with serve_backlog(source.plain()) as backlog:
        plain = backlog.apply()
    with serve_backlog(source.toast()) as backlog:
        toast = backlog.apply()
    return [compare("toast", toast, "no large values", plain, TOAST_TARGET)]


def compare(measure: str, ours: Usage, baseline: str, theirs: Usage, target: float) -> Result:
    return compare_rates(measure, (CHANGES, "changes"), ours, baseline, theirs.seconds, target)
