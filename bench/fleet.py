"""Shards of `blocks` on throwaway servers, and a warehouse with one table that follows them."""

import json
import struct
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import psycopg
import yaml

from bench.checksum import Checksum
from bench.lag import Moment
from bench.lake import COMMIT_INTERVAL_SECONDS, Lake
from bench.process import Command
from bench.scale import CHANGES_PER_TRANSACTION
from bench.source import MEASURING
from bench.workspace import WORKLOAD
from tests.harness.postgres import Postgres
from tests.harness.tools import HEADWATER

SOURCE = "fleet"

_POSTGRES_EPOCH = 946_684_800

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
    url: str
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

    def begin_audit(self) -> None:
        self.connection.execute(
            "select pg_create_logical_replication_slot(%s, 'pgoutput')", [f"audit_{self.name}"]
        )
        self.edited.clear()

    def audit(self) -> list[tuple[str, Moment]]:
        """Each transaction's shard, where it ends and when it committed."""
        messages = self.connection.execute(
            """select data from pg_logical_slot_peek_binary_changes(
                 %s, null, null, 'proto_version', '1', 'binary', 'true', 'publication_names', %s)
               where get_byte(data, 0) = ascii('C')""",
            [f"audit_{self.name}", f"headwater_{SOURCE}"],
        )
        fields = (struct.unpack("!10xQq", data) for (data,) in messages)
        commits = [Moment(end, _POSTGRES_EPOCH + micros / 1e6) for end, micros in fields]
        return list(zip(self.edited, commits, strict=True))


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

    def run_command(self, *options: str) -> Command:
        """Writes the config."""
        shards = {host.name: host.url for host in self.hosts}
        config = {
            "warehouse": "warehouse",
            "cache_dir": "cache",
            "commit_interval": f"{COMMIT_INTERVAL_SECONDS}s",
            "sources": {SOURCE: {"type": "postgres", "shards": shards}},
            "tables": {"raw.blocks": {"from": SOURCE, "table": "shard*.blocks"}},
        }
        self.lake.folder.mkdir(exist_ok=True)
        path = self.lake.folder / "headwater.yaml"
        path.write_text(yaml.safe_dump(config))
        return [HEADWATER, "-c", path, "run", *options]

    def positions(self, version: int) -> dict[str, int]:
        """That version of the table holds each shard's transactions that end at or before these."""
        path = self.lake.table / "metadata" / f"v{version}.metadata.json"
        metadata = json.loads(path.read_bytes())
        summaries = {each["snapshot-id"]: each["summary"] for each in metadata["snapshots"]}
        summary = summaries[metadata["current-snapshot-id"]]
        if location := summary.get("headwater.shards-file"):
            shards = json.loads(Path(location.removeprefix("file://")).read_bytes())
        else:
            shards = json.loads(summary["headwater.shards"])
        halves = {shard: state["position"].split("/") for shard, state in shards.items()}
        return {shard: int(high, 16) << 32 | int(low, 16) for shard, (high, low) in halves.items()}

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
            hosts.append(Host(name, server.url(name), connection, schemas))
        fleet = Fleet(servers, hosts, Lake(folder / "lake"))
        fleet.on_each_host(load)
        yield fleet
