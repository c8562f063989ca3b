"""Fetching rows by key from the table, beside the same from a table a tenth of its size."""

import random
import statistics
from pathlib import Path

import pyarrow.parquet as pq

from bench import files
from bench.process import run, wrapped
from bench.report import Result
from bench.scale import ROWS
from bench.table import TABLE_BENCH, load
from bench.workspace import SCRATCH, kept, warm

KEYS = 1000
TARGET = 2

# The first round opens the index, and does not count.
ROUNDS = 1 + 41

_SIZES = (ROWS, ROWS // 10)
_SAMPLES = files.FOLDER / "samples"


def prepare() -> None:
    files.prepare()
    kept(_SAMPLES, _write_samples)


def measure() -> list[Result]:
    arguments = []
    for size in _SIZES:
        load(SCRATCH / str(size), size)
        arguments += [SCRATCH / str(size), _SAMPLES / f"{size}.parquet"]
    warm(SCRATCH)
    output = SCRATCH / "seconds"
    usage = run("fetch", wrapped([TABLE_BENCH, "fetch", *arguments]), output)
    rounds = [map(float, line.split()) for line in output.read_text().splitlines()[1:]]
    large, small = map(statistics.median, zip(*rounds, strict=True))
    return [
        Result(
            measure="fetch",
            ours=f"{large * 1000:.1f} ms from {_SIZES[0]:,} rows",
            baseline=f"{small * 1000:.1f} ms from {_SIZES[1]:,} rows",
            ratio=f"{large / small:.2f}",
            target=f"<= {TARGET}",
            met=large / small <= TARGET,
            usage=usage,
        )
    ]


def _write_samples(folder: Path) -> None:
    """For each size, a row group for each round: the rows that it asks for and must get."""
    chance = random.Random(0)
    rows = pq.read_table(files.ROWS_FILE)
    for size in _SIZES:
        picked = [row for _ in range(ROUNDS) for row in chance.sample(range(size), KEYS)]
        pq.write_table(rows.take(picked), folder / f"{size}.parquet", row_group_size=KEYS)
