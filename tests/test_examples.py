"""The examples run as their READMEs say."""

import subprocess
import sys

from tests.harness.readers import duckdb_query
from tests.harness.tools import ROOT


def test_workspace_lands_every_shard_in_one_table(tmp_path):
    folder = tmp_path / "workspace"
    command = [sys.executable, "-m", "examples.workspace", "--seconds", "2", "--folder", folder]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "eu2/shard7.blocks" in done.stdout

    query = """select count(distinct _shard), count(*) = count(distinct id), max(version) > 1,
                      bool_and(is_alive) from t"""
    assert duckdb_query(folder / "lake/raw/blocks", query).fetchall() == [(7, True, True, True)]
