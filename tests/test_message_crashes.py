"""A fault at every step in turn, and kills at random moments, on Kafka and on files."""

import contextlib
import itertools
import random

import pytest

from tests.harness.damage import harm_the_cache
from tests.harness.faults import COMMIT
from tests.harness.messages import change, encode
from tests.harness.waiting import wait_until


class Traffic:
    """Events, among which a repeat or a loss would show, changes, and bad records of both."""

    def __init__(self, stream, keyed, seed=1):
        self.stream = stream
        self.random = random.Random(seed)
        self.keyed = keyed
        self.rows, self.bad = {}, []
        self._numbers = itertools.count(1)
        options = {"format": "debezium-json", "key": ["id"], "on_error": "reject"} if keyed else {}
        self.table = stream.take(**options)

    def _record(self):
        n = next(self._numbers)
        if self.random.random() < 0.1:
            self.bad.append(b'{"cut": %d' % n)
            return self.bad[-1]
        id = self.random.randrange(20) if self.keyed else n
        if self.keyed and self.random.random() < 0.2:
            self.rows.pop(id, None)
            return change("d", {"id": id}, n)
        self.rows[id] = n + (0.5 if n > 100 else 0)
        row = {"id": id, "v": self.rows[id], f"new{n // 150}": 1}
        return change("u", row, n) if self.keyed else row

    def send(self, count=12):
        self.stream.send(*(encode(self._record()) for _ in range(count)))

    def check(self):
        assert self.table.query("select id, v from t") == sorted(self.rows.items())
        assert sorted(bytes for _, _, bytes in self.stream.rejects(self.table)) == sorted(self.bad)


STEPS = [
    "store.put",
    "store.put.done",
    "store.create",
    "store.create.done",
    "store.replace",
    "ingest.commit",
    "source.acknowledge",
    "index.write",
]
KINDS = pytest.mark.parametrize("keyed", [False, True], ids=["events", "changes"])


@pytest.mark.parametrize("fault", ["kill", "error"])
@KINDS
def test_a_fault_at_each_step(stream, fault, keyed):
    lake, traffic = stream.lake, Traffic(stream, keyed)
    lake.config["commit_interval"] = "1h"
    struck = set()
    for step in STEPS:
        for nth in range(1, 5):
            traffic.send(30)
            trace = lake.trace(f"{step}:*")
            run = lake.once(trace, f"{step}:*@{nth}={fault}")
            if len(trace.steps()) < nth:
                run.succeeds()
                break
            struck.add(step)
            run.is_killed() if fault == "kill" else run.succeeds()
            harm_the_cache(lake, traffic.random)
            if fault == "kill":
                lake.sync()
            traffic.check()
    assert {"store.put", "store.create.done", "ingest.commit", "source.acknowledge"} <= struck


@KINDS
@pytest.mark.parametrize("kills", [6, pytest.param(100, marks=pytest.mark.full)])
def test_kills_at_random_moments(stream, keyed, kills):
    lake, traffic = stream.lake, Traffic(stream, keyed, seed=kills)
    lake.config["commit_interval"] = "10ms"
    for _ in range(kills):
        run = lake.start(f"store.*@{traffic.random.randrange(1, 120)}=kill")
        while run.status is None:
            traffic.send()
            with contextlib.suppress(AssertionError):
                wait_until(lambda run=run: run.status is not None, "it is killed", patience=0.02)
        run.is_killed()
        harm_the_cache(lake, traffic.random)
    lake.sync()
    traffic.check()


def test_a_kill_in_the_middle_of_a_file(drops):
    lake, t = drops.lake, drops.take()
    lake.config |= {"commit_interval": "10ms", "memory_limit": "128MiB"}
    drops.send(*({"id": id, "text": "x" * 100} for id in range(100_000)))
    lake.once("files.read:*=sleep:30", "store.create.done:*v3.metadata.json=kill").is_killed()
    assert 0 < t.status()["rows"] < 100_000
    lake.sync()
    assert t.query("select count(*), count(distinct id) from t") == [(100_000, 100_000)]


def test_a_process_that_was_overtaken_is_fenced_and_then_goes_on(stream):
    lake, traffic = stream.lake, Traffic(stream, keyed=False)
    traffic.send()
    lake.sync()
    stream.send({"id": 1000, "v": 1})
    traffic.rows[1000] = 1
    gate = lake.gate(COMMIT)
    first = lake.start(gate)
    first.reach(gate)
    second = lake.start(elsewhere=True)
    second.until(stream.holds(traffic.table, "max(id)", [(1000,)]), "the second has taken over")
    gate.open()
    first.logs("standing by")
    second.interrupt()
    traffic.send()
    first.until(stream.holds(traffic.table, "id, v", traffic.rows.items()), "the first goes on")
    first.interrupt()
    traffic.check()
