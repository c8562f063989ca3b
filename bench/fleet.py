"""Shards of `blocks` on throwaway servers, and a warehouse with one table that follows them."""

import subprocess
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import psycopg

from bench.checksum import Checksum
from bench.lake import SOURCE, Lake
from bench.process import Command
from bench.scale import CHANGES_PER_TRANSACTION
from bench.source import MEASURING, discard_command
from bench.visibility import Moment, commits
from bench.workspace import WORKLOAD
from tests.harness.postgres import Postgres

PUBLICATION = f"headwater_{SOURCE}"

# Each database has a slot of Headwater's and one for the audit.
_SETTINGS = {
    **MEASURING,
    "shared_buffers": "1GB",
    "max_connections": 300,
    "max_replication_slots": 128,
    "enable_seqscan": "off",
    "jit": "off",
}


class Shape(NamedTuple):
    servers: int
    databases: int
    shards: int


@dataclass
class Host:
    """One database. `edited` has the `_shard` of each transaction since the audit began."""

    name: str
    server: Postgres
    connection: psycopg.Connection
    schemas: list[str]
    edited: list[str] = field(default_factory=list)

    def use(self, schema: str) -> None:
        self.connection.execute(f"set search_path = {schema}")

    def edit(self, schema: str) -> None:
        """One transaction. Updates spread evenly: a small shard's hot rows are too few for it."""
        self.use(schema)
        self.connection.execute("call edit_blocks(%s, 0)", [CHANGES_PER_TRANSACTION])
        self.edited.append(f"{self.name}/{schema}.blocks")

    @property
    def audit_slot(self) -> str:
        return f"audit_{self.name}"

    def begin_audit(self) -> None:
        self.connection.execute(
            "select pg_create_logical_replication_slot(%s, 'pgoutput')", [self.audit_slot]
        )
        self.edited.clear()

    def end_audit(self) -> None:
        self.connection.execute("select pg_drop_replication_slot(%s)", [self.audit_slot])

    def audit(self) -> list[tuple[str, Moment]]:
        """Each transaction's shard, where it ends and when it committed."""
        audited = commits(self.connection, self.audit_slot, PUBLICATION)
        return list(zip(self.edited, audited, strict=True))


@dataclass(frozen=True)
class Fleet:
    servers: list[Postgres]
    hosts: list[Host]
    lake: Lake

    def on_each_host(self, work: Callable[[Host], object]) -> None:
        with ThreadPoolExecutor(len(self.servers)) as pool:
            list(pool.map(work, self.hosts))

    def checkpoint(self) -> None:
        for server in self.servers:
            with server.connect() as admin:
                admin.execute("checkpoint")

    def discard_logs(self) -> float:
        """The seconds in which a `pg_recvlogical` for each host reads its audit slot."""
        commands = [
            discard_command(host.server, host.connection, host.audit_slot, PUBLICATION)
            for host in self.hosts
        ]
        start = time.monotonic()
        with ThreadPoolExecutor(len(commands)) as pool:
            list(pool.map(subprocess.check_call, commands))
        return time.monotonic() - start

    def run_command(self, *options: str) -> Command:
        """Writes the config."""
        shards = {host.name: host.server.url(host.name) for host in self.hosts}
        return self.lake.run_command_for({"shards": shards}, "shard*.blocks", *options)

    def checksum(self) -> Checksum:
        parts = []
        for host in self.hosts:
            for schema in host.schemas:
                host.use(schema)
                parts.append(Checksum.of_postgres(host.connection))
        return Checksum(*map(sum, zip(*parts, strict=True)))


@contextmanager
def serve(folder: Path, shape: Shape, rows: int) -> Iterator[Fleet]:
    """`rows` are shared out evenly."""

    def load(host: Host) -> None:
        host.connection.execute("set synchronous_commit = off")
        for schema in host.schemas:
            host.connection.execute(f"create schema {schema}")
            host.use(schema)
            host.connection.execute(WORKLOAD)
            host.connection.execute("call load_blocks(%s)", [rows // shape.shards])
            host.connection.execute("vacuum (freeze, analyze) blocks")
        host.connection.execute("reset synchronous_commit")

    with ExitStack() as stack:
        servers = [
            stack.enter_context(Postgres(folder / f"server{number}", _SETTINGS))
            for number in range(shape.servers)
        ]
        hosts = []
        for number in range(shape.databases):
            name, server = f"h{number:02}", servers[number % shape.servers]
            with server.connect() as admin:
                admin.execute(f"create database {name}")
            connection = stack.enter_context(server.connect(name))
            connection.prepare_threshold = None
            schemas = [f"shard{each:03}" for each in range(number, shape.shards, shape.databases)]
            hosts.append(Host(name, server, connection, schemas))
        fleet = Fleet(servers, hosts, Lake(folder / "lake"))
        fleet.on_each_host(load)
        yield fleet
