"""From MySQL: the first copy beside a bare client, and catching up beside Debezium."""

import json
import os

from bench import debezium, first_copy, mysql_source
from bench.lake import Lake
from bench.process import Command, best, run, wrapped
from bench.report import BenchError, Result
from bench.scale import ROWS
from bench.workspace import SCRATCH, empty, warm
from tests.harness.mysql import Mysql
from tests.harness.tools import HEADWATER, provide

RATE_TARGET = 5

_LAKE = Lake(SCRATCH / "lake")


def prepare_catchup() -> None:
    mysql_source.edited()
    provide("debezium")


def measure_copy() -> list[Result]:
    instance = mysql_source.plain()
    our_runs, their_runs = [], []
    with instance.serve() as (server, _):
        query = f"select * from {mysql_source.TABLE}"
        client: Command = [HEADWATER.with_name("mysql_discard"), server.url(), query]
        run("warming up", client, SCRATCH / "count")
        if int((SCRATCH / "count").read_text()) != ROWS:
            raise BenchError("the client did not get every row")
        for _round in range(first_copy.ROUNDS):
            empty(_LAKE.folder)
            os.sync()
            their_runs.append(run("select *", client))
            our_runs.append(run("first copy", wrapped(_run_once(server))))
            _LAKE.check(instance.checksum())
    return [first_copy.compare("mysql-copy", best(our_runs), "select *", best(their_runs))]


def measure_catchup() -> list[Result]:
    empty(_LAKE.folder)
    with mysql_source.plain().serve() as (server, _):
        run("setting up", _run_once(server))
    edited = mysql_source.edited()
    facts = edited.facts()
    with edited.serve() as (server, _):
        settings = {
            "connector.class": "io.debezium.connector.mysql.MySqlConnector",
            "database.port": server.port,
            "database.user": "root",
            "database.server.id": 1,
            "table.include.list": mysql_source.TABLE,
            "include.schema.changes": "false",
            "schema.history.internal": "io.debezium.relational.history.MemorySchemaHistory",
            "snapshot.mode": "recovery",
            "snapshot.locking.mode": "none",
            "start.offset": json.dumps(facts["start"]),
        }
        warm(server.data, pattern="binlog.*")
        theirs = run("Debezium", debezium.command(settings, facts["events"]))
        warm(_LAKE.folder)
        ours = run("catch-up", wrapped(_run_once(server)))
    _LAKE.check(edited.checksum())
    return debezium.compare("mysql-catchup", ours, theirs, RATE_TARGET)


def _run_once(server: Mysql) -> Command:
    source = {"type": "mysql", "url": server.url()}
    return _LAKE.run_command_for(source, mysql_source.TABLE, "--once")
