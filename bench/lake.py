"""A warehouse with one table, which follows `blocks`."""

import json
from dataclasses import dataclass
from pathlib import Path

import yaml

from bench.checksum import Checksum
from bench.process import Command
from bench.source import PUBLICATION
from tests.harness.postgres import Postgres
from tests.harness.tools import HEADWATER

COMMIT_INTERVAL_SECONDS = 1


@dataclass(frozen=True)
class Lake:
    """`folder` holds the config, the warehouse and the cache."""

    folder: Path

    @property
    def table(self) -> Path:
        return self.folder / "warehouse" / "raw" / "blocks"

    def run_command(self, server: Postgres, *options: str, slot: str | None = None) -> Command:
        """Writes the config. Without `slot`, Headwater makes its own."""
        source = {"type": "postgres", "url": server.url(), "publication": PUBLICATION}
        config = {
            "warehouse": "warehouse",
            "cache_dir": "cache",
            "commit_interval": f"{COMMIT_INTERVAL_SECONDS}s",
            "sources": {"bench": source | ({"slot": slot} if slot else {})},
            "tables": {"raw.blocks": {"from": "bench", "table": "public.blocks"}},
        }
        self.folder.mkdir(exist_ok=True)
        path = self.folder / "headwater.yaml"
        path.write_text(yaml.safe_dump(config))
        return [HEADWATER, "-c", path, "run", *options]

    def version(self) -> int:
        """The one that a reader finds."""
        return int((self.table / "metadata" / "version-hint.text").read_bytes())

    def position(self, version: int) -> int:
        """That version holds the transactions that end at or before this place in the log."""
        metadata = json.loads((self.table / "metadata" / f"v{version}.metadata.json").read_bytes())
        summaries = {each["snapshot-id"]: each["summary"] for each in metadata["snapshots"]}
        shards = json.loads(summaries[metadata["current-snapshot-id"]]["headwater.shards"])
        high, low = shards["default"]["position"].split("/")
        return int(high, 16) << 32 | int(low, 16)

    def check(self, expected: Checksum) -> None:
        Checksum.of_iceberg(self.table).must_equal(expected, "Headwater")
