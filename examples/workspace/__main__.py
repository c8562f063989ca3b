"""Starts a throwaway fleet, edits it while Headwater follows it, and checks the result."""

import argparse
import os
import random
import shutil
import signal
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import psycopg

from tests.harness.postgres import Postgres
from tests.harness.tools import HEADWATER, ROOT

HOSTS = {"EU1_URL": ["shard1", "shard2", "shard3"], "EU2_URL": ["shard4", "shard5", "shard6"]}
BLOCKS_PER_SHARD = 2000
QUERY = """select _shard, count(*) as blocks, count(*) filter (version > 1) as edited
           from raw.blocks group by all order by all"""


def create_shard(stack: ExitStack, server: Postgres, schema: str) -> psycopg.Connection:
    """Returns a connection whose `blocks` are that shard's."""
    shard = stack.enter_context(server.connect())
    shard.prepare_threshold = None
    with shard.transaction():
        shard.execute(f"create schema {schema}; set search_path = {schema}")
        shard.execute((ROOT / "bench" / "blocks.sql").read_bytes())
        shard.execute(f"""create or replace function block_id(n bigint) returns uuid
                          language sql immutable as $$ select md5('{schema}/' || n)::uuid $$""")
        shard.execute("call load_blocks(%s)", [BLOCKS_PER_SHARD])
    return shard


def edit(shards: list[psycopg.Connection], seconds: float) -> None:
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        random.choice(shards).execute("call edit_blocks(100, 0.8)")
        time.sleep(0.02)


def play(stack: ExitStack, config: Path, seconds: float) -> None:
    shards = []
    for variable, schemas in HOSTS.items():
        server = stack.enter_context(Postgres())
        os.environ[variable] = server.url()
        shards += [create_shard(stack, server, schema) for schema in schemas]

    def headwater(*arguments: str) -> None:
        print(f"\n$ headwater {arguments[0]}", flush=True)
        subprocess.run([HEADWATER, "-c", config, *arguments], check=True)

    headwater("run", "--once")
    run = stack.enter_context(subprocess.Popen([HEADWATER, "-c", config, "run"]))
    stack.callback(run.send_signal, signal.SIGINT)

    edit(shards, seconds / 2)
    shards.append(create_shard(stack, server, "shard7"))
    for shard in shards:
        shard.execute("alter table blocks rename alive to is_alive")
        edit(shards, seconds / 2 / len(shards))

    headwater("verify", "raw.blocks")
    headwater("status")
    headwater("query", QUERY)


def main() -> None:
    parser = argparse.ArgumentParser("python -m examples.workspace", description=__doc__)
    parser.add_argument("--seconds", type=float, default=10, help="how long the edits go on")
    parser.add_argument("--folder", type=Path, help="a new folder in which to keep the lake")
    arguments = parser.parse_args()
    if not HEADWATER.exists():
        parser.error(f"{HEADWATER} is missing. Run: make build")
    if arguments.folder and arguments.folder.exists():
        parser.error(f"{arguments.folder} exists. Name a new folder")

    with ExitStack() as stack:
        folder = arguments.folder or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        folder.mkdir(parents=True, exist_ok=True)
        config = shutil.copy(Path(__file__).with_name("headwater.yaml"), folder)
        play(stack, Path(config), arguments.seconds)


if __name__ == "__main__":
    main()
