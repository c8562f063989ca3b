"""TPC-H's queries under inserts, updates and deletes. Their texts come from DuckDB's extension."""

import re
import subprocess
import sys
from pathlib import Path

import duckdb
import pytest

from tests.harness.readers import load_extension
from tests.harness.tools import ROOT

KEYS = {
    "region": ["r_regionkey"],
    "nation": ["n_nationkey"],
    "supplier": ["s_suppkey"],
    "customer": ["c_custkey"],
    "part": ["p_partkey"],
    "partsupp": ["ps_partkey", "ps_suppkey"],
    "orders": ["o_orderkey"],
    "lineitem": ["l_orderkey", "l_linenumber"],
}


def documented_scopes():
    section = (ROOT / "docs/derived.md").read_text().split("### TPC-H")[1].split("\n## ")[0]
    rows = re.findall(r"^\| ([\d, ]+) \| `(\w+)`", section, re.M)
    return {int(number): scope for numbers, scope in rows for number in numbers.split(",")}


def write(shop, db, name, query):
    path = shop.lake.folder / "changes.parquet"
    db.execute(f"copy ({query}) to '{path}'")
    shop.lake.command("write", f"main.{name}", path).succeeds()


def changes(name, round):
    """Of a hundred rows, one that was held back comes, one goes, and one gets other values."""
    key = ", ".join(KEYS[name])
    share = f"hash({key}) % 100"
    return f"""
      select *, 'upsert' as _op from '{name}.parquet' where {share} = {round}
      union all select *, 'delete' from '{name}.parquet' where {share} = 10 + {round}
      union all by name select *, 'upsert' as _op
      from (select {key} from '{name}.parquet' where {share} = 20 + {round} order by all)
      positional join (select * exclude ({key}) from '{name}.parquet' order by hash({key}, {round}))
      where {KEYS[name][0]} is not null"""


@pytest.mark.parametrize("scale, rounds", [(0.01, 2), pytest.param(0.1, 6, marks=pytest.mark.full)])
def test_all_queries_stay_right_and_have_the_scopes_that_the_docs_list(shop, scale, rounds):
    generator = Path(sys.executable).with_name("tpchgen-cli")
    subprocess.run([generator, "parquet", "-s", str(scale)], cwd=shop.lake.folder, check=True)
    db = duckdb.connect(config={"threads": 1, "file_search_path": str(shop.lake.folder)})
    load_extension(db, "tpch")
    for name, key in KEYS.items():
        shop.lake.declare(f"main.{name}", key=key)
        held = (
            "false" if name in ("region", "nation") else f"hash({', '.join(key)}) % 100 < {rounds}"
        )
        write(shop, db, name, f"from '{name}.parquet' where not ({held})")
    queries = db.sql("from tpch_queries()").fetchall()
    tables = {number: shop.derive(query, f"out.q{number}") for number, query in queries}
    shop.lake.sync()
    shop.assert_right()
    scopes = {number: shop.explain(table)["scope"] for number, table in tables.items()}
    assert len(scopes) == 22 and scopes == documented_scopes()
    for round in range(rounds):
        for name in list(KEYS)[1 if round % 2 else 6 :]:
            write(shop, db, name, changes(name, round))
        if round % 2:
            moved = f"(r_regionkey + {round}) % 5 as r_regionkey"
            write(shop, db, "region", f"select * replace ({moved}) from 'region.parquet'")
        shop.lake.sync()
        shop.assert_right()
    assert sum(bool(table.rows()) for table in tables.values()) >= 20
