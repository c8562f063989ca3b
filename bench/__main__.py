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

from bench import (
    catchup,
    chain,
    churn,
    debezium,
    derived,
    engines,
    fetch,
    first_copy,
    lag,
    lookups,
    message_data,
    messages,
    mysql,
    mysql_source,
    s3,
    shards,
    source,
    table,
    verify,
)
from bench.report import BenchError, Result, log, render
from bench.workspace import exclusive_use, fresh_scratch


class Benchmark(NamedTuple):
    measure: Callable[[], list[Result]]
    prepare: Callable[[], object] = lambda: None


BENCHMARKS = {
    "copy": Benchmark(first_copy.measure, source.plain),
    "catchup": Benchmark(catchup.measure_plain, catchup.prepare_plain),
    "debezium": Benchmark(debezium.measure, debezium.prepare),
    "table": Benchmark(table.measure, table.prepare),
    "toast": Benchmark(catchup.measure_toast, catchup.prepare_toast),
    "fetch": Benchmark(fetch.measure, fetch.prepare),
    "lag": Benchmark(lag.measure, source.plain),
    "even": Benchmark(churn.measure_even),
    "decay": Benchmark(churn.measure_decay),
    "engines": Benchmark(engines.measure, engines.prepare),
    "commits": Benchmark(churn.measure_commits),
    "patches": Benchmark(churn.measure_patches),
    "s3": Benchmark(s3.measure),
    "shards": Benchmark(shards.measure),
    "verify": Benchmark(verify.measure, source.plain),
    "mysql-copy": Benchmark(mysql.measure_copy, mysql_source.plain),
    "mysql-catchup": Benchmark(mysql.measure_catchup, mysql.prepare_catchup),
    "json-upserts": Benchmark(messages.measure_upserts, message_data.changes),
    "json-events": Benchmark(messages.measure_events, message_data.events),
    "kafka": Benchmark(messages.measure_kafka, messages.prepare_spark),
    "chain": Benchmark(chain.measure),
    "changes": Benchmark(derived.measure_changes, derived.prepare),
    "lookups": Benchmark(lookups.measure),
    "backfill": Benchmark(derived.measure_backfill, derived.prepare),
    "tree": Benchmark(derived.measure_tree, derived.prepare),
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
