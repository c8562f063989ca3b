"""The examples run as their READMEs say."""

import io
import json
import os
import re
import subprocess
import sys

import pyarrow.compute as pc
import pyarrow.parquet as pq

from tests.harness.postgres import free_port
from tests.harness.readers import duckdb_query
from tests.harness.tools import HEADWATER, ROOT


def play(example, folder):
    command = [sys.executable, "-m", f"examples.{example}", "--seconds", "2", "--folder", folder]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_workspace_lands_every_shard_in_one_table(tmp_path):
    folder = tmp_path / "workspace"
    assert "eu2/shard7.blocks" in play("workspace", folder)

    query = """select count(distinct _shard), count(*) = count(distinct id), max(version) > 1,
                      bool_and(is_alive) from t"""
    assert duckdb_query(folder / "lake/raw/blocks", query).fetchall() == [(7, True, True, True)]

    blocks = duckdb_query(folder / "lake/raw/blocks", "select id, parent_id, permissions from t")
    nodes = {id: (parent, grants or []) for id, parent, grants in blocks.fetchall()}
    access = duckdb_query(folder / "lake/search/block_access", "select id, permissions from t")

    def inherited(start):
        id, grants = start, set()
        while id in nodes:
            id, own = nodes[id]
            grants.update(own)
        return sorted(grants if id is None else nodes[start][1])

    assert dict(access.fetchall()) == {id: inherited(id) for id in nodes}


def negate(table, column):
    """In the table's files, which keep their sizes."""
    for path in table.rglob("*.parquet"):
        rows, file = pq.ParquetFile(path).read(), io.BytesIO()
        if (at := rows.schema.get_field_index(column)) < 0:
            continue
        rows = rows.set_column(at, rows.field(at), pc.negate(rows[column]))
        options = {"store_schema": False, "write_statistics": False, "use_dictionary": False}
        pq.write_table(rows, file, compression="zstd", store_decimal_as_integer=True, **options)
        data = file.getvalue()
        footer = 8 + int.from_bytes(data[-8:-4], "little")
        path.write_bytes(data[:-footer] + bytes(path.stat().st_size - len(data)) + data[-footer:])


def test_a_year_of_rides_gives_the_same_totals_by_stream_backfill_and_map(tmp_path):
    folder = tmp_path / "rides"
    play("rides", folder)

    def totals(query):
        rows = f"select day::date, city, rides, euros::decimal(18, 2) from ({query}) order by all"
        return duckdb_query(folder / "lake/marts/revenue", rows).fetchall()

    mapped = totals(
        f"""select ended_at::timestamptz::date as day, city, count(*) as rides,
            sum(euros::decimal(18, 2)) as euros from '{folder}/enriched.jsonl' group by all"""
    )
    assert len(mapped) == 365 * 3 and all(row[3] > 0 for row in mapped)
    assert totals(f"from '{folder}/streamed.csv'") == mapped
    assert totals(f"from '{folder}/backfilled.csv'") == totals("from t") == mapped

    money = {"clean.rides": "fare", "enriched.rides": "euros", "marts.revenue": "euros"}
    for table, column in money.items():
        negate(folder / "lake" / table.replace(".", "/"), column)
    assert all(row[3] < 0 for row in totals("from t"))
    environment = os.environ | {"BROKERS": f"127.0.0.1:{free_port()}"}
    for table in money:
        subprocess.run([HEADWATER, "backfill", table], cwd=folder, env=environment, check=True)
    assert totals("from t") == mapped


def test_customer_360_joins_the_mirror_a_job_and_patches_and_goes_back_in_time(tmp_path):
    folder = tmp_path / "customer-360"
    output = play("customer-360", folder)

    query = "select count(*), sum(orders), count(score) from t"
    [(customers, orders, scored)] = duckdb_query(folder / "lake/raw/customers", query).fetchall()
    assert (customers, scored) == (2000, 1100)
    traits = duckdb_query(folder / "lake/raw/traits", "select max(columns('trait_.*')) from t")
    assert traits.fetchall() == [(2,) * 1000]

    first, second = (
        [json.loads(line) for line in (folder / f"night{day}.jsonl").read_text().splitlines()]
        for day in (1, 2)
    )
    assert len(first) == 2000 and {row["id"] for row in second} == set(range(1900, 2000))
    now, then = (
        tuple(map(int, each)) for each in re.findall(r"(2000)\D+(\d+)\D+(1[01]00)$", output, re.M)
    )
    assert now == (2000, orders, 1100)
    assert then == (2000, sum(row["orders"] for row in first), 1000) and then[1] < orders
