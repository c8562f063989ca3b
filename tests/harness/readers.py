"""Readers of Iceberg tables that share no code with Headwater's."""

import contextlib
import functools
import importlib.resources
import tempfile
from pathlib import Path

import duckdb
import pyarrow.parquet as pq
from pyiceberg.avro.file import AvroFile
from pyiceberg.io.pyarrow import PyArrowFileIO
from pyiceberg.manifest import DataFileContent
from pyiceberg.table import StaticTable

from tests.harness.rows import arrow_rows

WRITTEN_AT = "_written_at"


def load_extension(connection, name):
    folder = importlib.resources.files(f"duckdb_extension_{name}") / "extensions"
    connection.load_extension(str(folder / f"v{duckdb.__version__}/{name}.duckdb_extension"))


@functools.cache
def _duckdb():
    connection = duckdb.connect(
        config={"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    )
    for name in "avro", "iceberg":
        load_extension(connection, name)
    connection.execute("set TimeZone = 'UTC'; set enable_progress_bar = false")
    # Tests remove a table and write another under the same file names.
    connection.execute("set enable_external_file_cache = false")
    return connection


def duckdb_query(folder, query, snapshot=None):
    """Runs SQL in which the table is called `t`."""
    path = str(folder).replace("'", "''")
    as_of = f", snapshot_from_id => {snapshot.snapshot_id}" if snapshot else ""
    return _duckdb().execute(f"with t as (from iceberg_scan('{path}'{as_of})) {query}")


def read_with_duckdb(folder, where=None, snapshot=None):
    query = f"select * exclude ({WRITTEN_AT}) from t where {where or 'true'}"
    return duckdb_query(folder, query, snapshot).to_arrow_table()


def read_with_pyiceberg(folder, where=None, snapshot=None):
    table = StaticTable.from_metadata(str(folder))
    scan = table.scan(where or "true", snapshot_id=snapshot and snapshot.snapshot_id)
    return scan.to_arrow().drop_columns(WRITTEN_AT)


def read_with_clickhouse(folder, where=None):
    import chdb  # It takes long to load, and few tests need it.

    query = f"select * except {WRITTEN_AT} from icebergLocal('{folder}') where {where or 'true'}"
    with contextlib.chdir(folder.parent):  # It reads only below its working folder.
        return chdb.query(query, "ArrowTable")


READERS = {"PyIceberg": read_with_pyiceberg, "DuckDB": read_with_duckdb}


def replay(table):
    """Yields each snapshot of a PyIceberg table with its rows, oldest first.

    It applies only the files that a snapshot adds, so that thousands of them can be checked.
    """
    manifests = {}
    applied, rows = set(), {}

    @functools.cache
    def read(path):
        with table.io.new_input(path).open() as stream, pq.ParquetFile(stream) as file:
            names = [name for name in file.schema_arrow.names if name != WRITTEN_AT]
            return list(arrow_rows(file.read().select(names)))

    for snapshot in sorted(table.snapshots(), key=lambda snapshot: snapshot.sequence_number):
        files = set()
        for manifest in snapshot.manifests(table.io):
            if manifest.manifest_path not in manifests:
                manifests[manifest.manifest_path] = {
                    (entry.data_file.content, entry.data_file.file_path)
                    for entry in manifest.fetch_manifest_entry(table.io)
                }
            files |= manifests[manifest.manifest_path]
        if not applied <= files:
            applied, rows = set(), {}
        for content, path in sorted(files - applied):
            if content == DataFileContent.DATA:
                rows.update(((path, position), row) for position, row in enumerate(read(path)))
            else:
                assert content == DataFileContent.POSITION_DELETES
                for location in read(path):
                    rows.pop(location, None)
        applied = files
        yield snapshot, list(rows.values())


def everything_in(path, cached):
    """A file's bytes, and what they decompress to if it is Parquet or Avro."""
    content = path.read_bytes()
    if cached:  # A copy of an object ends in a checksum.
        with tempfile.NamedTemporaryFile(suffix=path.suffix, buffering=0) as copy:
            copy.write(content[:-8])
            return content + everything_in(Path(copy.name), cached=False)
    if path.suffix == ".parquet":
        with pq.ParquetFile(path) as file:
            content += repr(file.read().to_pylist()).encode()
    elif path.suffix == ".avro":
        with AvroFile(PyArrowFileIO().new_input(str(path))) as records:
            content += repr(list(records)).encode()
    return content
