"""Lookups in Postgres with no cache, beside one prepared query at a time."""

import re

import duckdb
import yaml

from bench.process import Command, run, wrapped
from bench.report import BenchError, Result, compare_rates
from bench.scale import ROWS
from bench.workspace import SCRATCH
from tests.harness.postgres import Postgres
from tests.harness.readers import duckdb_query
from tests.harness.tools import HEADWATER

USERS = LOOKUPS = ROWS // 5
BASELINE_SECONDS = 10


def _queries_per_second(server: Postgres) -> float:
    script, report = SCRATCH / "one.sql", SCRATCH / "pgbench"
    script.write_text(
        f"\\set id random(1, {USERS})\nselect id, country from users where id = :id;\n"
    )
    options = ["-n", "-M", "prepared", "-T", str(BASELINE_SECONDS), "-f", str(script)]
    run("pgbench", [server.bin / "pgbench", *options, server.url()], report)
    return float(re.findall(r"tps = ([\d.]+)", report.read_text())[0])


def measure() -> list[Result]:
    headwater: Command = [HEADWATER, "-c", SCRATCH / "headwater.yaml"]
    with Postgres() as server, server.connect() as connection:
        connection.execute("create table users (id bigint primary key, country text)")
        connection.execute(
            "insert into users select n, 'c' || n from generate_series(1, %s) n", [USERS]
        )
        connection.execute("vacuum analyze users")
        users = {"type": "postgres", "url": server.url(), "table": "users", "key": ["id"]}
        config = {
            "warehouse": "warehouse",
            "lookups": {"users": users | {"columns": {"id": "long", "country": "string"}}},
            "tables": {
                "raw.orders": {"columns": {"user_id": "long"}},
                "out.t": {
                    "sql": "select user_id, users(user_id).country as country from raw.orders"
                },
            },
        }
        (SCRATCH / "headwater.yaml").write_text(yaml.safe_dump(config))
        orders = f"select 1 + (hash(n) % {USERS})::bigint as user_id from range({LOOKUPS}) r(n)"
        duckdb.execute(f"copy ({orders}) to '{SCRATCH}/orders.parquet'")
        run("loading", [*headwater, "write", "raw.orders", SCRATCH / "orders.parquet"])
        ours = run("Headwater", wrapped([*headwater, "run", "--once"]))
        seconds = LOOKUPS / _queries_per_second(server)
    right = "select count(*) from t where country = 'c' || user_id"
    if duckdb_query(SCRATCH / "warehouse/out/t", right).fetchall() != [(LOOKUPS,)]:
        raise BenchError("Headwater looked up other values")
    return [compare_rates("lookups", (LOOKUPS, "keys"), ours, "pgbench", seconds, 20)]
