"""Measures Headwater, and prints each figure beside its baseline and its target.

Data is made on first use and kept. It does not depend on the build.

environment:
  HEADWATER_BENCH_ROWS  rows in the table (default 5000000); the changes scale with them
  HEADWATER_BENCH_WRAP  a command prefix for our measured process, such as a profiler
"""

import argparse
import sys
from collections.abc import Callable
from typing import NamedTuple

from bench import catchup, fetch, first_copy, lag, source, table
from bench.report import BenchError, Result, log, render
from bench.workspace import exclusive_use, fresh_scratch


class Benchmark(NamedTuple):
    prepare: Callable[[], object]
    measure: Callable[[], list[Result]]


BENCHMARKS = {
    "copy": Benchmark(source.plain, first_copy.measure),
    "catchup": Benchmark(catchup.prepare_plain, catchup.measure_plain),
    "table": Benchmark(table.prepare, table.measure),
    "toast": Benchmark(catchup.prepare_toast, catchup.measure_toast),
    "fetch": Benchmark(fetch.prepare, fetch.measure),
    "lag": Benchmark(source.plain, lag.measure),
}


def main() -> int:
    parser = argparse.ArgumentParser(
        "python -m bench", description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("names", nargs="*", choices=BENCHMARKS, help="default: all")
    parser.add_argument("--prepare", action="store_true", help="only make the data")
    arguments = parser.parse_args()

    results: list[Result] = []
    status = 0
    with exclusive_use():
        for name in arguments.names or BENCHMARKS:
            try:
                with fresh_scratch():
                    BENCHMARKS[name].prepare()
                if not arguments.prepare:
                    log(f"measuring {name}")
                    with fresh_scratch():
                        results += BENCHMARKS[name].measure()
            except BenchError as error:
                print(f"error: {name}: {error}", file=sys.stderr)
                status = 1
    if results:
        print(render(results))
    return status


if __name__ == "__main__":
    sys.exit(main())
