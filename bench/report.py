"""What the benchmarks print: progress to stderr, and a Markdown table to stdout."""

import os
import sys
import time
from dataclasses import dataclass

from bench.scale import CHANGES, FULL_ROWS, ROWS

MIB = 1 << 20
DEFAULT_MEMORY_LIMIT = 1024 * MIB
HEADINGS = ["Measure", "Headwater", "Baseline", "Ratio", "Target", "Met", "Peak RSS", "CPU"]


class BenchError(Exception):
    """A program failed or its result was wrong, so there is no figure to report."""


@dataclass(frozen=True)
class Usage:
    """What a process took, from its start to its exit."""

    seconds: float
    cpu_seconds: float
    peak_bytes: int

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.cpu_seconds:.2f} s of CPU, {_mib(self.peak_bytes)}"


@dataclass(frozen=True)
class Result:
    """One that is only reported has no baseline."""

    measure: str
    ours: str
    usage: Usage
    baseline: str = ""
    ratio: str = ""
    target: str = ""
    met: bool = True
    note: str = ""


def log(message: str) -> None:
    print(f"{time.strftime('%T')} bench: {message}", file=sys.stderr, flush=True)


def rate(count: int, unit: str, seconds: float) -> str:
    return f"{count / seconds:,.0f} {unit}/s in {seconds:.1f} s"


def render(results: list[Result]) -> str:
    rows = [HEADINGS, *map(_cells, results), _memory_cells(results)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    table = ["| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in rows]
    notes = [f"- {result.measure}: {result.note}" for result in results if result.note]
    scale = f"{ROWS:,} rows and {CHANGES:,} changes on {os.process_cpu_count()} cores."
    if ROWS != FULL_ROWS:
        scale += f" The targets are meant for {FULL_ROWS:,} rows."
    return "\n".join(["", scale, "", *table, "", *notes])


def _cells(result: Result) -> list[str]:
    figures = [result.measure, result.ours, result.baseline, result.ratio, result.target]
    usage = [_mib(result.usage.peak_bytes), f"{result.usage.cpu_seconds:.1f} s"]
    return [*figures, _verdict(result.met) if result.target else "", *usage]


def _memory_cells(results: list[Result]) -> list[str]:
    peak = max(result.usage.peak_bytes for result in results)
    share = peak / DEFAULT_MEMORY_LIMIT
    limit = f"memory_limit: {_mib(DEFAULT_MEMORY_LIMIT)}"
    return ["memory", _mib(peak), limit, f"{share:.2f}", "< 1", _verdict(share < 1), "", ""]


def _verdict(met: bool) -> str:
    return "yes" if met else "NO"


def _mib(count: int) -> str:
    return f"{count / MIB:,.0f} MiB"


def compare_rates(
    measure: str, work: tuple[int, str], ours: Usage, baseline: str, seconds: float, target: float
) -> Result:
    """`work` is what both did: how many, and of what."""
    ratio = seconds / ours.seconds
    return Result(
        measure=measure,
        ours=rate(*work, ours.seconds),
        baseline=f"{baseline}: {rate(*work, seconds)}",
        ratio=f"{ratio:.2f}",
        target=f">= {target}",
        met=ratio >= target,
        usage=ours,
    )


def compare_cpu(
    measure: str, ours: Usage, baseline: str, cpu_seconds: float, target: float
) -> Result:
    share = ours.cpu_seconds / cpu_seconds
    return Result(
        measure=measure,
        ours=f"{ours.cpu_seconds:.1f} s of CPU",
        baseline=f"{baseline}: {cpu_seconds:.1f} s of CPU",
        ratio=f"{share:.2f}",
        target=f"<= {target}",
        met=share <= target,
        usage=ours,
    )
