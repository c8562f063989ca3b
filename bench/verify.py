"""Comparing a table with its source, beside its first copy."""

import json
import os

from bench import source
from bench.lake import Lake
from bench.process import Command, best, run, wrapped
from bench.report import BenchError, Result, rate
from bench.scale import ROWS
from bench.workspace import SCRATCH, empty
from tests.harness.tools import HEADWATER

ROUNDS = 3
TARGET = 1


def measure() -> list[Result]:
    lake = Lake(SCRATCH / "lake")
    report = SCRATCH / "report.json"
    config = lake.folder / "headwater.yaml"
    verify: Command = [HEADWATER, "-c", config, "verify", "raw.blocks", "--json"]
    copies, comparisons = [], []
    with source.plain().serve() as (server, connection):
        source.prewarm(connection)
        for _ in range(ROUNDS):
            empty(lake.folder)
            connection.execute("checkpoint")
            os.sync()
            copies.append(run("first copy", lake.run_command(server, "--once")))
            os.sync()
            comparisons.append(run("verify", wrapped(verify), report))
            if (compared := json.loads(report.read_text())["compared"]) != ROWS:
                raise BenchError(f"verify compared {compared:,} rows of {ROWS:,}")
            source.drop_slots(connection)

    ours, copy = best(comparisons), best(copies)
    ratio = copy.seconds / ours.seconds
    return [
        Result(
            measure="verify",
            ours=rate(ROWS, "rows", ours.seconds),
            baseline=f"first copy: {rate(ROWS, 'rows', copy.seconds)}",
            ratio=f"{ratio:.2f}",
            target=f">= {TARGET}",
            met=ratio >= TARGET,
            usage=ours,
        )
    ]
