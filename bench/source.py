"""The Postgres clusters that are kept, and servers on them.

Each has the table `blocks`, the publication PUBLICATION and the slot ORIGIN, which is never read:
a run that needs the log from there on reads a copy of it.
"""

import json
import os
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import psycopg

from bench.checksum import Checksum
from bench.process import Command
from bench.report import BenchError
from bench.scale import CHANGES, HOT_SHARE, ROWS
from bench.workspace import DATA, WORKLOAD, empty, kept
from tests.harness.postgres import Postgres

PUBLICATION = "bench"
ORIGIN = "origin"

# Durability is the default. Nothing starts in the background of one side and not of the other.
MEASURING: Mapping[str, object] = {
    "fsync": "on",
    "shared_buffers": "3GB",
    "max_wal_size": "16GB",
    "checkpoint_timeout": "1d",
    "autovacuum": "off",
}

# This writes the same log, sooner.
_EDITING = {**MEASURING, "fsync": "off", "synchronous_commit": "off"}

# Nobody reads the log of a load.
_LOADING = {
    **_EDITING,
    "shared_buffers": "256MB",
    "maintenance_work_mem": "512MB",
    "full_page_writes": "off",
    "max_wal_size": "512MB",
    "wal_recycle": "off",
    "wal_init_zero": "off",
}

# Every fifth block, loaded or inserted later, gets 4 KB of random words.
_LARGE_VALUES = """
    create function with_large_value(id uuid, created_at timestamptz, properties jsonb)
    returns jsonb language plpgsql as $$
    begin
      if extract(epoch from created_at)::bigint % 5 <> 0 then return properties; end if;
      return properties || jsonb_build_object('body', (
        select replace(encode(string_agg(sha512(uuid_send(id) || int4send(i)), ''), 'base64'),
                       E'\\n', ' ')
        from generate_series(1, 45) i));
    end $$;

    alter table blocks alter properties type jsonb
      using with_large_value(id, created_at, properties);

    create function add_large_value() returns trigger language plpgsql as $$
    begin
      new.properties := with_large_value(new.id, new.created_at, new.properties);
      return new;
    end $$;

    create trigger large_values before insert on blocks
      for each row execute function add_large_value();
"""


@dataclass(frozen=True)
class Cluster:
    folder: Path

    def checksum(self) -> Checksum:
        return Checksum(*json.loads((self.folder / "checksum.json").read_text()))

    def save_checksum(self, connection: psycopg.Connection) -> None:
        (self.folder / "checksum.json").write_text(json.dumps(Checksum.of_postgres(connection)))

    def copy_to(self, folder: Path) -> Self:
        subprocess.run(["cp", "-a", self.folder / "data", empty(folder)], check=True)
        return type(self)(folder)

    @contextmanager
    def serve(
        self, settings: Mapping[str, object] = MEASURING
    ) -> Iterator[tuple[Postgres, psycopg.Connection]]:
        with Postgres(self.folder, settings) as server, server.connect() as connection:
            drop_slots(connection)
            yield server, connection


def plain() -> Cluster:
    """ROWS rows, as load_blocks makes them."""

    def make(folder: Path) -> None:
        with Cluster(folder).serve(_LOADING) as (_, connection):
            connection.execute(WORKLOAD)
            connection.execute("alter table blocks drop constraint blocks_pkey")
            connection.execute("call load_blocks(%s)", [ROWS])
            connection.execute("alter table blocks add primary key (id)")
            connection.execute("create extension pg_prewarm")
            connection.execute(f"create publication {PUBLICATION} for table blocks")
            _finish_loading(Cluster(folder), connection)

    return Cluster(kept(DATA / "plain", make))


def toast() -> Cluster:
    """The same rows, a fifth of which have `properties` that are stored out of line."""
    original = plain()

    def make(folder: Path) -> None:
        with original.copy_to(folder).serve(_LOADING) as (_, connection):
            connection.execute("select pg_drop_replication_slot(%s)", [ORIGIN])
            connection.execute(_LARGE_VALUES)
            # Postgres keeps no value of this size in its row.
            [(large,)] = connection.execute(
                "select count(*) from blocks where pg_column_size(properties) > 3900"
            )
            if large != ROWS // 5:
                raise BenchError(f"{large:,} of {ROWS:,} rows have a large value, not a fifth")
            _finish_loading(Cluster(folder), connection)

    return Cluster(kept(DATA / "toast", make))


def edited(original: Cluster) -> Cluster:
    """A fork of `original` with CHANGES changes in its log.

    They are costly to make, but the table that catches up on them has to come from the build under
    test. So that table is copied from `original` at each run. Its position there moves on by some
    hundred bytes each time, so the fork's log begins with 48 MB or more that hold no change.
    """

    def make(folder: Path) -> None:
        with original.copy_to(folder).serve(_EDITING) as (_, connection):
            for _ in range(4):
                connection.execute("select pg_logical_emit_message(false, '', ''), pg_switch_wal()")
            connection.execute("select setseed(0.2)")
            connection.execute("call edit_blocks(%s, %s)", [CHANGES, HOT_SHARE])
            Cluster(folder).save_checksum(connection)

    return Cluster(kept(original.folder / "edited", make))


def copy_origin(connection: psycopg.Connection, slot: str) -> None:
    connection.execute("select pg_copy_logical_replication_slot(%s, %s)", [ORIGIN, slot])


def discard_command(
    server: Postgres, connection: psycopg.Connection, slot: str, publication: str
) -> Command:
    """`pg_recvlogical`, reading that database's slot into /dev/null up to the log's end."""
    [(end,)] = connection.execute("select pg_current_wal_flush_lsn()::text")
    return [
        server.bin / "pg_recvlogical",
        f"--dbname={server.url(connection.info.dbname)}",
        f"--slot={slot}",
        "--start",
        f"--endpos={end}",
        "--no-loop",
        "--fsync-interval=0",
        f"--file={os.devnull}",
        "--option=proto_version=1",
        "--option=binary=true",
        f"--option=publication_names={publication}",
    ]


def drop_slots(connection: psycopg.Connection) -> None:
    """All but ORIGIN."""
    connection.execute(
        """select pg_drop_replication_slot(slot_name) from pg_replication_slots
           where slot_name <> %s""",
        [ORIGIN],
    )


def prewarm(connection: psycopg.Connection) -> None:
    connection.execute("select pg_prewarm('blocks'), pg_prewarm('blocks_pkey')")


def _finish_loading(cluster: Cluster, connection: psycopg.Connection) -> None:
    connection.execute("vacuum (freeze, analyze)")
    cluster.save_checksum(connection)
    connection.execute("checkpoint")
    connection.execute("select pg_create_logical_replication_slot(%s, 'pgoutput')", [ORIGIN])
