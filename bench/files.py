"""The workload as Parquet files, for the benchmarks that have no source."""

import random
from collections.abc import Iterator
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from bench import source
from bench.checksum import Checksum
from bench.process import run
from bench.scale import CHANGES, CHANGES_PER_COMMIT, CHANGES_PER_TRANSACTION, HOT_SHARE, ROWS
from bench.workspace import DATA, SCRATCH, kept
from tests.harness.postgres import Postgres

FOLDER = DATA / "files"

# The rows of the plain cluster, in the order in which it stores them.
ROWS_FILE = FOLDER / "rows.parquet"

# Whole rows and a column `deleted`, with one row group for each commit.
CHANGES_FILE = FOLDER / "changes.parquet"

# Delta Lake has no UUID type, so ids are plain bytes.
SCHEMA = pa.schema(
    [
        pa.field("id", pa.binary(16), nullable=False),
        ("space_id", pa.binary(16)),
        ("parent_id", pa.binary(16)),
        ("type", pa.string()),
        ("title", pa.string()),
        ("properties", pa.string()),
        ("permissions", pa.list_(pa.field("element", pa.string()))),
        ("version", pa.int64()),
        ("alive", pa.bool_()),
        ("created_at", pa.timestamp("us", "UTC")),
        ("edited_at", pa.timestamp("us", "UTC")),
    ]
)

# In each transaction, as in edit_blocks.
_UPDATES, _DELETES, _INSERTS = 90, 2, 8


def connect() -> duckdb.DuckDBPyConnection:
    database = duckdb.connect(config={"autoinstall_known_extensions": False})
    database.execute("set enable_progress_bar = false")
    database.execute("set temp_directory = ?", [str(SCRATCH / "duckdb")])
    return database


def prepare() -> None:
    cluster = source.plain()

    def make(_: Path) -> None:
        newest = ROWS + CHANGES // CHANGES_PER_TRANSACTION * _INSERTS
        later = f"(select b.* from generate_series({ROWS + 1}, {newest}) n, new_block(n) b)"
        with cluster.serve() as (server, _connection):
            _export(server, "blocks", ROWS_FILE)
            _export(server, later, SCRATCH / "later.parquet")
        _write_changes(SCRATCH / "later.parquet")

    kept(FOLDER, make)


def checksum_after(commits: int) -> Checksum:
    with connect() as database:
        database.read_parquet(str(ROWS_FILE)).create_view("loaded")
        database.read_parquet(str(CHANGES_FILE), file_row_number=True).create_view("changes")
        rows = database.sql(f"""
            with latest as (
              from changes where file_row_number < {commits * CHANGES_PER_COMMIT}
              qualify file_row_number = max(file_row_number) over (partition by id))
            select version, title, properties from loaded anti join latest using (id)
            union all select version, title, properties from latest where not deleted""")
        return Checksum.of_relation(rows)


def _export(server: Postgres, relation: str, path: Path) -> None:
    text = SCRATCH / "export.csv"
    query = f"""
        copy (select encode(uuid_send(id), 'hex'), encode(uuid_send(space_id), 'hex'),
                     encode(uuid_send(parent_id), 'hex'), type, title, properties,
                     to_json(permissions), version, alive, created_at, edited_at
              from {relation}) to stdout (format csv)"""
    run("export", [server.bin / "psql", "--no-psqlrc", "-c", query, server.url()], text)
    with connect() as database:
        columns = database.read_csv(text, header=False, names=SCHEMA.names, all_varchar=True)
        typed = columns.select("""
            unhex(id) as id, unhex(space_id) as space_id, unhex(parent_id) as parent_id, type,
            title, properties, permissions::json::text[] as permissions, version::bigint as version,
            alive::boolean as alive, created_at::timestamptz as created_at,
            edited_at::timestamptz as edited_at""")
        _write(typed, SCHEMA, path)
    text.unlink()


def _edits() -> Iterator[tuple[int, int, bool]]:
    """For each change: the number of its block, the block's version, and whether it is deleted."""
    chance = random.Random(0)
    versions = [0] + [1] * ROWS  # Zero for a block that does not exist.

    def live_block() -> int:
        top = len(versions) - 1
        while True:
            block = top - chance.randrange(top // 10 if chance.random() < HOT_SHARE else top)
            if versions[block]:
                return block

    for _ in range(CHANGES // CHANGES_PER_TRANSACTION):
        for _ in range(_UPDATES):
            block = live_block()
            versions[block] += 1
            yield block, versions[block], False
        for _ in range(_DELETES):
            block = live_block()
            yield block, versions[block], True
            versions[block] = 0
        for _ in range(_INSERTS):
            versions.append(1)
            yield len(versions) - 1, 1, False


def _write_changes(later_rows: Path) -> None:
    blocks, versions, deleted = zip(*_edits(), strict=True)
    edits = {"step": range(CHANGES), "block": blocks, "version": versions, "deleted": deleted}
    with connect() as database:
        database.register("edits", pa.table(edits))
        database.read_parquet([str(ROWS_FILE), str(later_rows)]).create_view("blocks")
        changes = database.sql("""
            select b.* replace (
                     e.version as version,
                     if(e.version = 1, title, 'Edited ' || md5(step::text)) as title,
                     if(e.version = 1, edited_at,
                        make_timestamptz(1800000000000000 + 50 * step)) as edited_at),
                   deleted
            from edits e join blocks b on b.id = unhex(md5('block' || block))
            order by step""")
        _write(changes, SCHEMA.append(pa.field("deleted", pa.bool_())), CHANGES_FILE)


def _write(rows: duckdb.DuckDBPyRelation, schema: pa.Schema, path: Path) -> None:
    with pq.ParquetWriter(path, schema, compression="zstd") as writer:
        for batch in rows.to_arrow_reader(CHANGES_PER_COMMIT):
            writer.write_batch(batch.cast(schema))
