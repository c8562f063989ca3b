"""Starts a throwaway fleet, edits it while Headwater follows it, and checks the result."""

import os
import random
import time
from contextlib import ExitStack

import psycopg

from examples.stage import Stage, set_stage
from tests.harness.postgres import Postgres
from tests.harness.tools import ROOT

HOSTS = {"EU1_URL": ["shard1", "shard2", "shard3"], "EU2_URL": ["shard4", "shard5", "shard6"]}
BLOCKS_PER_SHARD = 2000
QUERY = """select _shard, count(*) as blocks, count(*) filter (version > 1) as edited
           from raw.blocks group by all order by all"""
ACCESS = """select state, count(*) as blocks, max(depth) as depth, max(len(permissions)) as grants
            from search.block_access group by all order by all"""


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


def play(stage: Stage) -> None:
    stack, seconds = stage.stack, stage.seconds
    shards = []
    for variable, schemas in HOSTS.items():
        server = stack.enter_context(Postgres())
        os.environ[variable] = server.url()
        shards += [create_shard(stack, server, schema) for schema in schemas]

    stage.headwater("run", "--once")
    stage.keep_running()

    edit(shards, seconds / 2)
    shards.append(create_shard(stack, server, "shard7"))
    for shard in shards:
        shard.execute("alter table blocks rename alive to is_alive")
        edit(shards, seconds / 2 / len(shards))

    stage.headwater("verify", "raw.blocks")
    stage.headwater("wait", "search.block_access", "--until", "now", "--timeout", "2m")
    stage.headwater("verify", "search.block_access")
    stage.headwater("status")
    stage.headwater("query", QUERY)
    stage.headwater("query", ACCESS)


def main() -> None:
    with set_stage(__file__, __doc__, seconds=10) as stage:
        play(stage)


if __name__ == "__main__":
    main()
