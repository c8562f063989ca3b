"""Orders, their users and a tree of blocks, and a lake that derives a table of each scope."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import duckdb
import yaml

from bench.process import Command, run
from bench.report import BenchError
from bench.scale import ROWS
from bench.workspace import DATA, empty, kept
from tests.harness.readers import duckdb_query
from tests.harness.tools import HEADWATER

LARGE = 4 * ROWS
SMALL = LARGE // 10

SQL = {
    "row": "select id, total * 1.19 as gross, upper(note) as note from orders where total > 1",
    "join": "select o.id, total, note, country from orders o left join users u on u.id = user_id",
    "group": "select user_id, count(*) as orders, avg(total) as mean from orders group by user_id",
}
TREE = {"from": "main.blocks", "id": "id", "parent": "parent_id", "inherit": {"grants": "union"}}
RECURSIVE = """
    with recursive tree as (
      select id, id as root_id, 0 as depth, []::bigint[] as ancestors,
             coalesce(grants, []) as grants
      from blocks where parent_id is null
      union all
      select b.id, t.root_id, t.depth + 1, list_append(t.ancestors, t.id),
             if(b.grants is null, t.grants, list_sort(list_distinct(t.grants || b.grants)))
      from tree t join blocks b on b.parent_id = t.id)
    from tree"""
_SUMS = {
    "row": "sum(gross), sum(hash(id, note))",
    "join": "sum(total), sum(hash(id, country))",
    "group": "sum(hash(user_id, orders))",
    "tree": "sum(hash(id, root_id, depth, ancestors, grants))",
}


def rows_of(table: str, size: int, numbers: str, edit: int = 0) -> str:
    """A query for those of the numbers `n`, as they are after that edit."""
    columns = {
        "orders": f"""n as id, (hash(n) % {size // 10})::bigint as user_id,
                      (hash(n, {edit}) % 10000 / 100)::decimal(9, 2) as total,
                      md5(n::text) as note""",
        "users": "n as id, 'country ' || hash(n) % 200 as country",
        "blocks": f"""n as id,
                      if(n % 10000 = 0, null, n - 1 - (hash(n) % (n % 10000 // 2 + 1))::bigint
                         * (n % 10000 > 1)::int) as parent_id,
                      if(n % 10000 = 0 or n % 97 = 0 or {edit} > 0,
                         ['user:' || (n + {edit}) % 1013], null) as grants""",
    }
    return f"select {columns[table]} from ({numbers}) as numbers(n)"


def files(size: int) -> Path:
    def make(folder: Path) -> None:
        for table, count in ("orders", size), ("users", size // 10), ("blocks", size):
            query = rows_of(table, size, f"from range({count})")
            duckdb.execute(f"copy ({query}) to '{folder}/{table}.parquet' (compression zstd)")

    return kept(DATA / f"derived-{size}", make)


@dataclass(frozen=True)
class Workshop:
    """A lake with the inputs of one scope, and the derived table `main.out`."""

    folder: Path
    scope: str
    size: int

    @property
    def inputs(self) -> list[str]:
        """The one that is edited comes first."""
        return {"tree": ["blocks"], "join": ["orders", "users"]}.get(self.scope, ["orders"])

    @property
    def query(self) -> str:
        return SQL.get(self.scope, RECURSIVE)

    def table(self, name: str) -> Path:
        return self.folder / "warehouse/main" / name

    def command(self, *arguments: str | Path) -> Command:
        return [HEADWATER, "-c", self.folder / "headwater.yaml", *arguments]

    def define(self, derivation: dict[str, Any]) -> None:
        tables = {f"main.{name}": {"key": ["id"]} for name in self.inputs} | {
            "main.out": derivation
        }
        config = {"warehouse": "warehouse", "commit_interval": "10ms", "tables": tables}
        (self.folder / "headwater.yaml").write_text(yaml.safe_dump(config))

    def load(self) -> None:
        empty(self.folder)
        key = ["user_id" if self.scope == "group" else "id"]
        self.define({"tree": TREE} if self.scope == "tree" else {"sql": self.query, "key": key})
        for name in self.inputs:
            run(
                f"loading {name}",
                self.command("write", f"main.{name}", files(self.size) / f"{name}.parquet"),
            )

    def check(self, expected: Path) -> None:
        """Against a Parquet file that DuckDB has computed."""
        sums = f"select count(*), {_SUMS[self.scope]} from"
        found = duckdb_query(self.table("out"), f"{sums} t").fetchall()
        if found != duckdb.sql(f"{sums} '{expected}'").fetchall():
            raise BenchError(f"the {self.scope} table differs from DuckDB's")
