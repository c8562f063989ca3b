"""A warehouse with one table, which follows `blocks`."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import yaml

from bench.checksum import Checksum
from bench.process import Command
from bench.source import PUBLICATION
from tests.harness.postgres import Postgres
from tests.harness.tools import HEADWATER

COMMIT_INTERVAL_SECONDS = 1
SOURCE = "bench"


@dataclass(frozen=True)
class Lake:
    """`folder` holds the config, the warehouse and the cache."""

    folder: Path

    @property
    def table(self) -> Path:
        return self.folder / "warehouse" / "raw" / "blocks"

    def run_command(self, server: Postgres, *options: str, slot: str | None = None) -> Command:
        """Writes the config. Without `slot`, Headwater makes its own."""
        source = {"url": server.url(), "publication": PUBLICATION}
        source |= {"slot": slot} if slot else {}
        return self.run_command_for(source, "public.blocks", *options)

    def run_command_for(self, source: Mapping[str, object], table: str, *options: str) -> Command:
        """Writes the config."""
        config = {
            "warehouse": "warehouse",
            "cache_dir": "cache",
            "commit_interval": f"{COMMIT_INTERVAL_SECONDS}s",
            "sources": {SOURCE: {"type": "postgres", **source}},
            "tables": {"raw.blocks": {"from": SOURCE, "table": table}},
        }
        self.folder.mkdir(exist_ok=True)
        path = self.folder / "headwater.yaml"
        path.write_text(yaml.safe_dump(config))
        return [HEADWATER, "-c", path, "run", *options]

    def version(self) -> int:
        """The one that a reader finds."""
        return int((self.table / "metadata" / "version-hint.text").read_bytes())

    def positions(self, version: int) -> dict[str, int]:
        """That version holds each shard's transactions that end at or before these places."""
        metadata = json.loads((self.table / "metadata" / f"v{version}.metadata.json").read_bytes())
        summaries = {each["snapshot-id"]: each["summary"] for each in metadata["snapshots"]}
        summary = summaries[metadata["current-snapshot-id"]]
        if location := summary.get("headwater.shards-file"):
            shards = json.loads(Path(location.removeprefix("file://")).read_bytes())
        else:
            shards = json.loads(summary["headwater.shards"])
        halves = {shard: state["position"].split("/") for shard, state in shards.items()}
        return {shard: int(high, 16) << 32 | int(low, 16) for shard, (high, low) in halves.items()}

    def check(self, expected: Checksum) -> None:
        Checksum.of_iceberg(self.table).must_equal(expected, "Headwater")
