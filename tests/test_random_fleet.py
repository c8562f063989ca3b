"""Writes, schema changes, kills and re-syncs on several shards, in a seeded random order."""

from operator import itemgetter

import pytest

from tests.harness.churn import Churn
from tests.harness.lake import SMALL_CHUNKS
from tests.harness.rows import normalise
from tests.harness.sources import every_source

pytestmark = every_source

LONG_RUNS = [pytest.param(seed, 600, marks=pytest.mark.full) for seed in range(2, 8)]
STEPS = {"write": 70, "migrate": 16, "kill": 5, "resync": 3, "catch up": 3, "new shard": 1}


class InTheLakesOrder:
    """The shards' columns, as the table orders them: one that is added again may keep its place."""

    def __init__(self, table):
        self._shards = table.origin
        self._table = table

    def columns(self):
        theirs, ours = self._shards.columns(), self._table.columns()
        return ours if sorted(ours) == sorted(theirs) else theirs

    def rows(self, where):
        in_order = itemgetter(*map(self._shards.columns().index, self.columns()))
        return normalise(map(in_order, self._shards.rows(where)))


@pytest.mark.parametrize(("seed", "steps"), [(1, 120), *LONG_RUNS])
def test_the_table_equals_its_shards_whatever_happens(lake, fleet, seed, steps):
    churn = Churn(seed)
    random = churn.random
    hosts = [fleet.add("eu1"), fleet.add("eu2")]
    for number in range(3):
        churn.add_shard(hosts[number % 2], f"shard{number}")
    lake.source |= SMALL_CHUNKS
    t = fleet.follow()
    t.origin = InTheLakesOrder(t)
    run = lake.start()
    run.catch_up(t)

    for step in random.choices(list(STEPS), STEPS.values(), k=steps):
        print(step)
        match step:
            case "write":
                churn.write()
            case "migrate":
                churn.migrate()
            case "new shard":
                churn.add_shard(random.choice(hosts), f"shard{len(churn.shards)}")
            case "kill":
                run.kill()
                if random.random() < 0.3:
                    lake.delete_cache()
                for _ in range(random.randrange(6)):
                    random.choice([churn.write, churn.migrate])()
                run = lake.start()
            case "resync":
                churn.finish_migration()
                lake.resync(t, *random.choice([[], ["--shard", "eu1"], ["--shard", "eu2"]]))
            case "catch up":
                churn.finish_migration()
                run.until(t.matches_source, "the table equals its shards")

    churn.finish_migration()
    run.until(t.matches_source, "the table equals its shards")
    run.interrupt()
    lake.sync()
    t.assert_matches_source()
    assert lake.verify(t)["compared"] == len(t.source_rows())
