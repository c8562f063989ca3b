"""A table of the lake, as its readers see it."""

import json

from pyiceberg.table import StaticTable

from tests.harness.readers import READERS, WRITTEN_AT, duckdb_query, replay
from tests.harness.rows import arrow_rows, assert_same_rows, normalise


def is_live(snapshot):
    return snapshot.summary.get("headwater.state") == "live"


class Query:
    """The rows of one database that a table should equal."""

    def __init__(self, db, text):
        self._db = db
        self._text = text

    def columns(self):
        return [column.name for column in self._db.sql(f"{self._text} limit 0").description]

    def rows(self, where):
        return self._db.rows(f"select * from ({self._text}) s where {where or 'true'}")


class LakeTable:
    """`origin` has the `columns()` and `rows(where)` that the table should have."""

    def __init__(self, lake, name, folder, origin):
        self.name = name
        self.folder = folder
        self.origin = origin
        self._lake = lake

    def exists(self):
        return (self.folder / "metadata/version-hint.text").exists()

    def status(self):
        return self._lake.status()[self.name]

    def iceberg(self):
        """The newest version, even if a kill has left the hint behind it."""
        files = self.folder.glob("metadata/v*.metadata.json")
        newest = max(files, key=lambda file: int(file.name[1:].split(".")[0]), default=None)
        return newest and StaticTable.from_metadata(str(newest))

    def types(self):
        *fields, last = self.iceberg().schema().fields
        assert (last.name, str(last.field_type)) == (WRITTEN_AT, "timestamptz")
        return {field.name: str(field.field_type) for field in fields}

    def columns(self):
        return list(self.types())

    def field_ids(self):
        return {field.name: field.field_id for field in self.iceberg().schema().fields}

    def key(self):
        table = self.iceberg()
        ids = table.properties["headwater.key-field-ids"].split(",")
        return {table.schema().find_column_name(int(id)) for id in ids}

    def shard_states(self):
        return {each["shard"]: each["state"] for each in self.status()["shards"]}

    def snapshots(self):
        """Oldest first."""
        table = self.iceberg()
        return sorted(table.snapshots() if table else [], key=lambda each: each.sequence_number)

    def files(self):
        """The data and delete files of the current snapshot."""
        table = self.iceberg()
        manifests = table.current_snapshot().manifests(table.io)
        return [
            entry.data_file for each in manifests for entry in each.fetch_manifest_entry(table.io)
        ]

    def stored_files(self):
        return {path for path in self.folder.rglob("*") if path.suffix in (".parquet", ".avro")}

    def history(self):
        return json.loads(self._lake.command("history", self.name, "--json").succeeds().output)

    def live_history(self):
        """Yields the rows of each live snapshot, oldest first and in no order."""
        if table := self.iceberg():
            yield from (rows for snapshot, rows in replay(table) if is_live(snapshot))

    def is_live(self):
        """By the hint, which is what other engines follow."""
        snapshot = self.exists() and StaticTable.from_metadata(str(self.folder)).current_snapshot()
        return bool(snapshot) and is_live(snapshot)

    def query(self, sql, snapshot=None):
        """Through DuckDB. The table is called `t`."""
        return normalise(duckdb_query(self.folder, sql, snapshot).fetchall())

    def rows(self, where=None, snapshot=None, reader="DuckDB"):
        return normalise(arrow_rows(READERS[reader](self.folder, where, snapshot)))

    def source_rows(self, where=None):
        return self.origin.rows(where)

    def matches_source(self):
        return (
            self.is_live()
            and self.rows() == self.source_rows()
            and self.columns() == self.origin.columns()
        )

    def assert_rows(self, expected, where=None):
        for reader in READERS:
            found = self.rows(where, reader=reader)
            assert_same_rows(found, expected, f"{self.name} ({where or 'all'}) in {reader}")

    def assert_matches_source(self, where=None):
        """`where` must mean the same to the source and to every reader."""
        assert self.is_live(), f"{self.name} is not live"
        assert self.columns() == self.origin.columns()
        self.assert_rows(self.source_rows(where), where)

    def assert_stopped(self, *words):
        """Its status gives a cause and a remedy, which between them hold the words."""
        status = self.status()
        assert status["state"] == "stopped", status
        assert status["error"] and status["remedy"], status
        for word in words:
            assert word.lower() in f"{status['error']} {status['remedy']}".lower()


class RemoteTable(LakeTable):
    """One on S3 or in a catalog, as PyIceberg sees it. `load` gives that, or None."""

    def __init__(self, lake, name, load, origin):
        super().__init__(lake, name, None, origin)
        self.iceberg = load

    def is_live(self):
        table = self.iceberg()
        snapshot = table and table.current_snapshot()
        return bool(snapshot) and is_live(snapshot)

    def rows(self, where=None):
        found = self.iceberg().scan(where or "true").to_arrow()
        return normalise(arrow_rows(found.drop_columns(WRITTEN_AT)))

    def assert_rows(self, expected, where=None):
        assert_same_rows(self.rows(where), expected, self.name)
