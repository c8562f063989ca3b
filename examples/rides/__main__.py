"""Streams a year of rides to daily revenue, and gets the same totals by backfill and by map."""

import contextlib
import json
import os
import random
import time
from datetime import UTC, datetime, timedelta

from examples.stage import Stage, set_stage
from tests.harness.kafka import Kafka

START = datetime(2025, 1, 1, tzinfo=UTC)
RIDES_PER_DAY = 50
CITIES = "code,name,currency\nBER,Berlin,EUR\nLON,London,GBP\nOSL,Oslo,NOK\n"
EUROS = {"EUR": 1.0, "GBP": 1.17, "NOK": 0.085}
TOTALS = """select city, sum(rides) as rides, sum(euros) as euros
            from marts.revenue group by all order by all"""


def rates(chance: random.Random) -> str:
    lines = ["currency,since,euros"]
    for week in range(53):
        for currency, euros in EUROS.items():
            drift = 1 if currency == "EUR" else chance.uniform(0.95, 1.05)
            lines.append(
                f"{currency},{(START + timedelta(weeks=week)).isoformat()},{euros * drift:.6f}"
            )
    return "\n".join(lines)


def ended_at(number: int) -> datetime:
    return START + number * timedelta(days=1) / RIDES_PER_DAY


def ride(number: int, chance: random.Random) -> str:
    return json.dumps(
        {
            "id": number,
            "ended_at": ended_at(number).isoformat(),
            "city": chance.choice(["BER", "LON", "OSL", " ber", "osl "]),
            "status": chance.choice(["done"] * 9 + ["cancelled"]),
            "fare": chance.randrange(-50, 6000) / 100,
        }
    )


def save_revenue(stage: Stage, name: str) -> None:
    sql = "select day, city, rides, euros from marts.revenue order by all"
    stage.headwater("query", sql, "--format", "csv", output=stage.folder / name)
    stage.headwater("query", TOTALS)


def play(stage: Stage) -> None:
    chance = random.Random(1)
    kafka = stage.stack.enter_context(contextlib.closing(Kafka()))
    kafka.create("rides")
    os.environ["BROKERS"] = kafka.brokers
    stage.headwater("write", "ref.cities", "--format", "csv", stdin=CITIES)
    stage.headwater("write", "ref.rates", "--format", "csv", stdin=rates(chance))
    stage.keep_running()

    rides = [ride(number, chance) for number in range(365 * RIDES_PER_DAY)]
    for number, event in enumerate(rides):
        kafka.producer.produce("rides", event)
        if number % RIDES_PER_DAY == 0:
            time.sleep(stage.seconds / 365)
    kafka.producer.flush()
    complete = ended_at(len(rides) - 1) - timedelta(minutes=1)
    stage.headwater("wait", "marts.revenue", "--until", complete.isoformat(), "--timeout", "3m")
    save_revenue(stage, "streamed.csv")

    for table in "clean.rides", "enriched.rides", "marts.revenue":
        stage.headwater("backfill", table)
    save_revenue(stage, "backfilled.csv")

    clean, enriched = stage.folder / "clean.jsonl", stage.folder / "enriched.jsonl"
    stage.headwater("map", "clean.rides", stdin="\n".join(rides), output=clean)
    stage.headwater("map", "enriched.rides", stdin=clean.read_text(), output=enriched)
    stage.headwater("explain", "enriched.rides")


def main() -> None:
    with set_stage(__file__, __doc__, seconds=10) as stage:
        play(stage)


if __name__ == "__main__":
    main()
