"""The examples run as their READMEs say."""

import json
import re
import subprocess
import sys

from tests.harness.readers import duckdb_query
from tests.harness.tools import ROOT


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
