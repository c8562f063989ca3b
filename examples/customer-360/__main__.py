"""Mirrors a throwaway MySQL for two days, beside an offline job, patch events and a nightly job."""

import json
import os
import random
import time
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from typing import Any

from examples.stage import Stage, set_stage
from tests.harness.mysql import Mysql

CUSTOMERS = 2000
TRAITS = 1000
TOTALS = """select count(*) as customers, sum(orders) as orders, count(score) as scored
            from raw.customers"""


def create_customers(cursor: Any) -> None:
    cursor.execute("create database crm")
    cursor.execute("""create table crm.customers (
                        id int primary key, email varchar(80) not null,
                        orders int not null default 0,
                        spent decimal(10, 2) not null default 0)""")
    cursor.executemany(
        "insert into crm.customers (id, email) values (%s, %s)",
        [(id, f"customer{id}@example.com") for id in range(CUSTOMERS)],
    )


def shop(cursor: Any, buyers: range, seconds: float) -> None:
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        cursor.execute(
            "update crm.customers set orders = orders + 1, spent = spent + %s where id = %s",
            [random.randrange(100, 9999) / 100, random.choice(buyers)],
        )
        time.sleep(0.005)


def write(stage: Stage, table: str, records: Iterable[Mapping[str, object]]) -> None:
    lines = "".join(json.dumps(record) + "\n" for record in records)
    stage.headwater("write", table, "--merge", "patch", "--format", "jsonl", stdin=lines)


def trait_events(day: int) -> list[dict[str, int]]:
    """Every trait changes once a day, ten in each event."""
    events = [
        {"id": first % 7, "at": day * TRAITS + first}
        | {f"trait_{number}": day for number in range(first, first + 10)}
        for first in range(0, TRAITS, 10)
    ]
    return random.sample(events, len(events))


def play_day(stage: Stage, cursor: Any, day: int, active: range) -> str:
    """Returns the time at which it ends."""
    with ThreadPoolExecutor() as pool:
        shopping = pool.submit(shop, cursor, active, stage.seconds)
        write(stage, "raw.customers", ({"id": id, "score": day + id % 100 / 100} for id in active))
        write(stage, "raw.traits", trait_events(day))
        shopping.result()
    stage.headwater("verify", "raw.customers")
    night = stage.folder / f"night{day}.jsonl"
    stage.headwater(
        "changes", "raw.customers", "--consumer", "nightly", "--format", "jsonl", output=night
    )
    print(f"{night.name} has {len(night.read_text().splitlines())} changes")
    return datetime.now(UTC).isoformat()


def main() -> None:
    with set_stage(__file__, __doc__, seconds=5) as stage:
        server = stage.stack.enter_context(Mysql(settings={"binlog_row_image": "MINIMAL"}))
        os.environ["CRM_URL"] = server.url("crm")
        cursor = stage.stack.enter_context(server.connect()).cursor()
        create_customers(cursor)
        stage.headwater("run", "--once")
        stage.keep_running()

        first_night = play_day(stage, cursor, 1, range(CUSTOMERS // 2))
        play_day(stage, cursor, 2, range(CUSTOMERS - 100, CUSTOMERS))
        stage.headwater("query", TOTALS)
        stage.headwater("query", TOTALS, "--as-of", first_night)


if __name__ == "__main__":
    main()
