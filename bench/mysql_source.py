"""The MySQL data folders that are kept, and servers on them. Each has the table `bench.blocks`."""

import json
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench.checksum import Checksum
from bench.scale import CHANGES, HOT_SHARE, ROWS
from bench.workspace import DATA, kept
from tests.harness.mysql import Mysql

DATABASE = "bench"
TABLE = f"{DATABASE}.blocks"

_WORKLOAD = Path(__file__).with_name("blocks_mysql.sql")

# The table fits in memory, and the binlog has the server's defaults.
_SETTINGS: Mapping[str, object] = {
    "innodb_buffer_pool_size": "4G",
    "innodb_buffer_pool_dump_at_shutdown": "OFF",
    "innodb_redo_log_capacity": "1G",
    "sort_buffer_size": "512M",
    "binlog_expire_logs_seconds": 0,
}


@dataclass(frozen=True)
class Instance:
    folder: Path

    @contextmanager
    def serve(self) -> Iterator[tuple[Mysql, Any]]:
        """Gives the server and a cursor."""
        with Mysql(self.folder, _SETTINGS) as server, server.connect() as connection:
            yield server, connection.cursor()

    def facts(self) -> dict[str, Any]:
        return dict(json.loads((self.folder / "facts.json").read_text()))

    def checksum(self) -> Checksum:
        return Checksum(*self.facts()["checksum"])

    def save_facts(self, cursor: Any, **facts: object) -> None:
        facts["checksum"] = Checksum.of_mysql(cursor)
        (self.folder / "facts.json").write_text(json.dumps(facts))


def plain() -> Instance:
    """ROWS rows, whose load is not in the binlog."""

    def make(folder: Path) -> None:
        with Instance(folder).serve() as (_, cursor):
            cursor.execute(f"create database {DATABASE}")
            cursor.execute(f"use {DATABASE}")
            for statement in _WORKLOAD.read_text().split("\n\n")[1:]:
                cursor.execute(statement)
            cursor.execute("set sql_log_bin = 0")
            cursor.execute("call load_blocks(%s)", [ROWS])
            cursor.execute("analyze table blocks")
            Instance(folder).save_facts(cursor)

    return Instance(kept(DATA / "mysql", make))


def edited() -> Instance:
    """A fork of `plain`, with CHANGES changes in its binlog. Its facts say where they begin."""
    original = plain()

    def make(folder: Path) -> None:
        shutil.copytree(original.folder / "data", folder / "data")
        with Instance(folder).serve() as (_, cursor):
            cursor.execute(f"use {DATABASE}")
            cursor.execute("show binary log status")
            file, offset, _, _, gtids = cursor.fetchone()
            cursor.execute("call edit_blocks(%s, %s)", [CHANGES, HOT_SHARE])
            cursor.execute("select changed from counters")
            start = {"file": file, "pos": offset, "gtids": gtids}
            Instance(folder).save_facts(cursor, start=start, events=cursor.fetchone()[0])

    return Instance(kept(original.folder / "edited", make))
