"""Tables that are written by hand, and others that are derived from them."""

import json

import duckdb

from tests.harness.readers import duckdb_query, read_with_duckdb
from tests.harness.rows import assert_same_rows, normalise

# Of the fixtures `orders` and `users`.
JOIN = "select o.id, o.total, u.country from raw.orders o left join raw.users u on u.id = o.user_id"


def rounded(rows):
    """Floats agree only within rounding."""
    return [tuple(float(f"{v:.9g}") if isinstance(v, float) else v for v in row) for row in rows]


class Workshop:
    def __init__(self, lake):
        self.lake = lake
        self.macros = ""

    def source(self, name, /, key=("id",), **columns):
        options = {"key": list(key)} if key else {}
        return self.lake.declare(name, **options, columns=columns)

    def put(self, table, *rows):
        """A row is a dict, or the values of all the columns."""
        names = self.lake.tables[table.name]["columns"]
        records = [
            row if isinstance(row, dict) else dict(zip(names, row, strict=True)) for row in rows
        ]
        return self.lake.write(table, records).succeeds()

    def delete(self, table, *ids):
        self.put(table, *({"id": id, "_op": "delete"} for id in ids))

    def derive(self, sql, name="out.t", **options):
        return self.lake.declare(name, sql=sql, **options)

    def define(self, macros):
        self.macros = macros
        (self.lake.folder / "macros.sql").write_text(macros)
        self.lake.config["functions"] = "macros.sql"

    def explain(self, table):
        return json.loads(self.lake.command("explain", table.name, "--json").succeeds().output)

    def sync_by_scope(self):
        """Catches up, with no table computed in whole."""
        rebuilds = self.lake.trace("derive.rebuild:*")
        self.lake.sync(rebuilds)
        assert rebuilds.steps() == []

    def oracle(self):
        """A DuckDB that has the inputs' rows, and each SQL text as a view of them."""
        db = duckdb.connect(config={"threads": 1})
        db.execute("set TimeZone = 'UTC'")
        views = []
        for name, options in self.lake.tables.items():
            db.execute(f"create schema if not exists {name.split('.')[0]}")
            if "sql" in options:
                views.append(f"create view {name} as {options['sql']}")
            else:
                db.register("found", read_with_duckdb(self.lake.table(name).folder))
                db.execute(f"create table {name} as from found")
        for statement in self.macros, *views:
            db.execute(statement)
        return db

    def assert_right(self, *tables):
        """Each equals its SQL run from scratch. By default, all do."""
        names = [table.name for table in tables]
        with self.oracle() as db:
            for name, options in self.lake.tables.items():
                if "sql" not in options or (names and name not in names):
                    continue
                folder = self.lake.table(name).folder
                found = duckdb_query(folder, "select * exclude (_written_at) from t").fetchall()
                expected = db.sql(f"from {name}").fetchall()
                assert_same_rows(
                    normalise(rounded(found)),
                    normalise(rounded(expected)),
                    f"{name}: {options['sql']}",
                )

    def changes(self, table, since):
        """The operations and first columns of what has been written after that snapshot."""
        run = self.lake.command(
            "changes", table.name, "--since", since.snapshot_id, "--format", "jsonl"
        )
        return sorted(
            tuple(json.loads(line).values())[:2] for line in run.succeeds().output.splitlines()
        )
