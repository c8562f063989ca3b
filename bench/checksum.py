"""Shows that a measured run gave the right rows."""

from pathlib import Path
from typing import Any, NamedTuple, Self

import duckdb
import psycopg

from bench.report import BenchError
from tests.harness.readers import duckdb_query

_SELECT = "select count(*), sum(version), sum(bit_length(title)), sum(bit_length(properties::text))"


class Checksum(NamedTuple):
    rows: int
    versions: int
    title_bits: int
    properties_bits: int

    @classmethod
    def of_postgres(cls, connection: psycopg.Connection) -> Self:
        return cls(*map(int, connection.execute(f"{_SELECT} from blocks").fetchall()[0]))

    @classmethod
    def of_mysql(cls, cursor: Any) -> Self:
        cursor.execute(f"{_SELECT.replace('::text', '')} from blocks")
        return cls(*map(int, cursor.fetchone()))

    @classmethod
    def of_iceberg(cls, table: Path) -> Self:
        """`table` is its folder, or its metadata file."""
        return cls(*duckdb_query(table, f"{_SELECT} from t").fetchall()[0])

    @classmethod
    def of_relation(cls, blocks: duckdb.DuckDBPyRelation) -> Self:
        return cls(*blocks.query("blocks", f"{_SELECT} from blocks").fetchall()[0])

    def must_equal(self, expected: Self, writer: str) -> None:
        if self != expected:
            raise BenchError(f"{writer} wrote {self}, not {expected}")
