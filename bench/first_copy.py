"""The first copy of a table, beside a binary COPY whose output is discarded."""

import os

from bench import source
from bench.lake import Lake
from bench.process import Command, best, run, wrapped
from bench.report import Result, Usage, compare_rates
from bench.scale import ROWS
from bench.workspace import SCRATCH, empty

ROUNDS = 3
TARGET = 0.6


def measure() -> list[Result]:
    cluster = source.plain()
    lake = Lake(SCRATCH / "lake")
    our_runs, their_runs = [], []
    with cluster.serve() as (server, connection):
        source.prewarm(connection)
        query = "copy blocks to stdout (format binary)"
        psql: Command = [server.bin / "psql", "--no-psqlrc", "-c", query, server.url()]
        for _ in range(ROUNDS):
            empty(lake.folder)
            connection.execute("checkpoint")
            os.sync()
            their_runs.append(run("COPY", psql))
            our_runs.append(run("first copy", wrapped(lake.run_command(server, "--once"))))
            lake.check(cluster.checksum())
            source.drop_slots(connection)

    return [compare("copy", best(our_runs), "COPY", best(their_runs))]


def compare(measure: str, ours: Usage, baseline: str, theirs: Usage) -> Result:
    return compare_rates(measure, (ROWS, "rows"), ours, baseline, theirs.seconds, TARGET)
