"""Derived tables: the cost of a change, a backfill and a tree's first build, beside DuckDB."""

import statistics
import sys
import time
from pathlib import Path

import duckdb

from bench import derived_data
from bench.derived_data import LARGE, SMALL, Workshop, files, rows_of
from bench.process import Process, best, run, wrapped
from bench.report import BenchError, Result, Usage, compare_rates
from bench.workspace import SCRATCH, warm
from tests.harness.readers import duckdb_query

CHANGES = 1000
EDITS = 9
ROUNDS = 3
GROWTH_TARGET = 1.5
RECOMPUTE_TARGET = 20

_EXPECTED = SCRATCH / "expected.parquet"


def prepare() -> None:
    files(SMALL)
    files(LARGE)


def _duckdb(shop: Workshop, folder: Path, query: str = "") -> Usage:
    views = [f"create view {name} as from '{folder}/{name}.parquet';" for name in shop.inputs]
    sql = f"""set temp_directory = '{SCRATCH}/spill'; set preserve_insertion_order = false;
              set enable_progress_bar = false; {"".join(views)}
              copy ({query or shop.query}) to '{_EXPECTED}' (compression zstd)"""
    warm(*(folder / f"{name}.parquet" for name in shop.inputs))
    return run("DuckDB", [sys.executable, "-c", "import duckdb, sys; duckdb.sql(sys.argv[1])", sql])


def _timed(shop: Workshop, *arguments: str) -> Usage:
    warm(shop.folder)
    return run(arguments[0], wrapped(shop.command(*arguments)))


def _commit_that_holds(table: Path, text: str, process: Process) -> float:
    """When the first version of the table that has the text was written."""
    while process.running():
        versions = [path for path in table.glob("metadata/v*.json") if text in path.read_text()]
        if versions:
            return min(path.stat().st_mtime for path in versions)
        time.sleep(0.5)
    raise BenchError("Headwater has ended")


def _edit(shop: Workshop, edit: int, process: Process) -> float:
    """The seconds from the input's commit of changes, spread evenly, to the derived table's."""
    name, path = shop.inputs[0], SCRATCH / "edit.parquet"
    numbers = f"select distinct (hash(i, {edit}) % {shop.size})::bigint from range({CHANGES}) r(i)"
    duckdb.execute(f"copy ({rows_of(name, shop.size, numbers, edit)}) to '{path}'")
    snapshots = (
        f"select snapshot_id from iceberg_snapshots('{shop.table(name)}') order by sequence_number"
    )
    before = set(duckdb_query(shop.table(name), snapshots).fetchall())
    run("editing", shop.command("write", f"main.{name}", path))
    (first,), *_ = (
        row for row in duckdb_query(shop.table(name), snapshots).fetchall() if row not in before
    )
    began = _commit_that_holds(shop.table(name), str(first), process)
    return _commit_that_holds(shop.table("out"), str(first), process) - began


def _cost_of_changes(shop: Workshop) -> tuple[float, Usage]:
    shop.load()
    run("first build", shop.command("run", "--once"))
    warm(shop.folder)
    with Process("run", wrapped(shop.command("run"))) as process:
        seconds = [_edit(shop, edit, process) for edit in range(1, EDITS + 2)][1:]
        process.interrupt()
        return statistics.median(seconds), process.wait()


def _measure_changes(scope: str) -> list[Result]:
    small, _ = _cost_of_changes(Workshop(SCRATCH / "lake", scope, SMALL))
    shop = Workshop(SCRATCH / "lake", scope, LARGE)
    large, usage = _cost_of_changes(shop)
    for name in shop.inputs:
        rows = duckdb_query(shop.table(name), "select * exclude (_written_at) from t")
        edited = rows.to_arrow_reader()
        duckdb.from_arrow(edited).to_parquet(f"{SCRATCH}/{name}.parquet", compression="zstd")
    again = _duckdb(shop, SCRATCH).seconds
    shop.check(_EXPECTED)
    ours = f"{large * 1000:,.0f} ms on {LARGE:,} rows"
    return [
        Result(
            f"changes-{scope}",
            ours,
            usage,
            baseline=f"{small * 1000:,.0f} ms on {SMALL:,} rows",
            ratio=f"{large / small:.2f}",
            target=f"<= {GROWTH_TARGET}",
            met=large / small <= GROWTH_TARGET,
        ),
        Result(
            f"changes-{scope}",
            ours,
            usage,
            baseline=f"DuckDB recomputing: {again:.1f} s",
            ratio=f"{again / large:.1f}",
            target=f">= {RECOMPUTE_TARGET}",
            met=again / large >= RECOMPUTE_TARGET,
        ),
    ]


def measure_changes() -> list[Result]:
    return [result for scope in [*derived_data.SQL, "tree"] for result in _measure_changes(scope)]


def measure_backfill() -> list[Result]:
    """Once with the rows as they are stored, and once with a column in which every row differs."""
    shop = Workshop(SCRATCH / "lake", "join", LARGE)
    shop.load()
    results = []
    for measure, more in ("backfill", ""), ("backfill-all-differ", ", now() as computed_at"):
        query = shop.query.replace(" from ", f"{more} from ")
        shop.define({"sql": query, "key": ["id"]})
        run("first build", shop.command("run", "--once"))
        rounds = [
            (_timed(shop, "backfill", "main.out"), _duckdb(shop, files(LARGE), query))
            for _ in range(ROUNDS)
        ]
        shop.check(_EXPECTED)
        ours, theirs = best(ours for ours, _ in rounds), best(theirs for _, theirs in rounds)
        results.append(compare_rates(measure, (LARGE, "rows"), ours, "DuckDB", theirs.seconds, 0.6))
    return results


def measure_tree() -> list[Result]:
    shop = Workshop(SCRATCH / "lake", "tree", LARGE)
    shop.load()
    ours = _timed(shop, "run", "--once")
    theirs = _duckdb(shop, files(LARGE))
    shop.check(_EXPECTED)
    return [compare_rates("tree", (LARGE, "rows"), ours, "DuckDB", theirs.seconds, 1.0)]
