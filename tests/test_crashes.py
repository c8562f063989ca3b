"""A fault at every step in turn, and kills at random moments."""

import collections
import contextlib
import itertools
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.harness.damage import harm_the_cache
from tests.harness.faults import COMMIT
from tests.harness.lake import SMALL_CHUNKS
from tests.harness.rows import normalise
from tests.harness.sources import every_source, mysql_in_full
from tests.harness.waiting import wait_until
from tests.harness.workload import Workload

pytestmark = every_source

FAULTS = pytest.mark.parametrize("fault", ["kill", "error"])
SCENARIOS = pytest.mark.parametrize(
    ("seed", "options"),
    [
        pytest.param(1, {}, id="seed 1"),
        pytest.param(2, {}, id="seed 2", marks=pytest.mark.full),
        pytest.param(3, {"partition_by": ["bucket(2, v)"]}, id="seed 3", marks=pytest.mark.full),
    ],
)


def fail_once(lake, t, workload, fault, step, nth):
    """Strikes the nth time that a run comes to the step, and says whether it came that often."""
    trace = lake.trace(f"{step}:*")
    run = lake.once(trace, f"{step}:*@{nth}={fault}")
    if len(trace.steps()) < nth:
        run.succeeds()
        return False
    print(f"{fault} at {trace.steps()[nth - 1]}")
    if fault == "kill":
        run.is_killed()
        assert not t.is_live() or t.rows() in workload.states
    else:
        run.succeeds()
        assert t.is_live() and t.rows() == workload.states[-1]

    harm_the_cache(lake, workload.random)
    workload.run(transactions=workload.random.randrange(3))
    lake.sync()
    assert t.is_live() and t.rows() == workload.states[-1]
    return True


def fail_at_each_step(lake, t, workload, fault, prepare):
    """Strikes at each step of a run in turn. Returns the kinds of step that it struck.

    Threads interleave differently in each run, so each kind of step is counted by itself.
    """
    prepare()
    trace = lake.trace("*")
    lake.sync(trace)
    struck = set()
    for step in sorted({step.split(":")[0] for step in trace.steps()}):
        for nth in itertools.count(1):
            prepare()
            if not fail_once(lake, t, workload, fault, step, nth):
                break
            struck.add(step)
    workload.assert_history(t)
    t.assert_matches_source()
    return struck


@FAULTS
@SCENARIOS
def test_a_fault_at_each_step_of_the_copy(db, lake, fault, seed, options):
    workload = Workload(db, seed)
    # With one commit at the end, every run has about the same steps, so none is passed over.
    lake.config["commit_interval"] = "1h"
    lake.source |= {"copy_workers": 1, "copy_chunk_size": "64KiB"}
    t = lake.follow(**options)

    def start_afresh():
        workload.assert_history(t)
        lake.reset()
        workload.fill(250)

    struck = fail_at_each_step(lake, t, workload, fault, start_afresh)
    assert {"copy.read", "copy.chunk", "store.create", "store.create.done"} <= struck


@FAULTS
@SCENARIOS
def test_a_fault_at_each_step_of_the_stream(db, lake, fault, seed, options):
    workload = Workload(db, seed)
    t = lake.follow(**options)
    lake.sync()
    struck = fail_at_each_step(lake, t, workload, fault, lambda: workload.run(transactions=5))
    assert {"store.create", "store.create.done", "store.replace", "source.acknowledge"} <= struck


@FAULTS
@pytest.mark.parametrize(
    ("command", "store"),
    [
        ("compact", "local"),
        ("write", "s3"),
        *(
            pytest.param(*each, marks=pytest.mark.full)
            for each in [("erase", "local"), ("write", "local"), ("compact", "s3"), ("run", "s3")]
        ),
    ],
)
@mysql_in_full
def test_a_fault_at_each_step_of_upkeep_and_of_a_second_writer(
    db, lake, request, fault, command, store
):
    workload = Workload(db, seed=5, rows=40)
    if store == "s3":
        lake.move_to(request.getfixturevalue("minio"))
    lake.config |= {"history": "0s", "grace": "0s"} if command != "write" else {}
    t = lake.follow()
    rounds = itertools.count()

    def strike(*faults):
        if command != "run":  # So that there are two files, even after a truncate.
            workload.run(transactions=1)
            lake.sync()
        workload.run(transactions=1)
        workload.fill(len(workload.rows) + 1)
        if command == "run":
            lake.once(*faults)
        lake.sync()
        mark = next(rounds)
        if command == "write":
            records = [{"id": id, "mark": mark} for id in workload.rows]
            lake.write(t, records, "--merge", "patch", faults=faults)
        elif command != "run":
            lake.command(command, t.name, faults=faults)
        rows = t.rows()
        assert normalise(row[:3] for row in rows) == workload.states[-1]
        assert len({row[3:] == (mark,) for row in rows}) == 1, "a write lands whole or not at all"
        harm_the_cache(lake, workload.random)

    strike()
    trace = lake.trace("*")
    strike(trace)
    steps = collections.Counter(step.split(":")[0] for step in trace.steps())
    assert {"store.put", "store.create"} <= set(steps)
    assert command in ("run", "write") or {"compact.written", "sweep.delete"} <= set(steps)
    for step in steps:
        for nth in range(1, min(steps[step], 4) + 1):
            strike(f"{step}:*@{nth}={fault}")
    lake.command("erase", t.name).succeeds()
    assert normalise(row[:3] for row in t.rows()) == workload.states[-1]


@pytest.mark.parametrize("victim", ["write", "run"])
@pytest.mark.parametrize("store", ["local", pytest.param("s3", marks=pytest.mark.full)])
@mysql_in_full
def test_a_kill_at_each_step_of_the_writer_that_lost_a_race(db, lake, request, store, victim):
    """It is held before its commit while the other changes the same rows, so it must redo them."""
    db.create_t(10)
    if store == "s3":
        lake.move_to(request.getfixturevalue("minio"))
    t = lake.follow()
    lake.sync()
    lake.write(t, [{"id": 1, "mark": -1}], "--merge", "patch").succeeds()
    rounds = itertools.count()

    def race(*faults):
        mark = next(rounds)
        db.sql("update t set v = v + 1")
        marks = lake.save([{"id": id, "mark": mark} for id in range(1, 11)])
        commands = {"run": ["run", "--once"], "write": ["write", t.name, marks, "--merge", "patch"]}
        gate = lake.gate(COMMIT)
        loser = lake.spawn(*commands.pop(victim), faults=[gate, *faults])
        wait_until(lambda: gate.is_reached() or loser.status is not None, "it comes to its commit")
        lake.command(*commands.popitem()[1]).succeeds()
        gate.open()
        loser.wait()
        lake.sync()
        rows = t.rows()
        assert [row[:2] for row in rows] == db.rows("select * from t")
        marked = {row[2] == mark for row in rows}
        assert marked == {True} or (marked == {False} and victim == "write" and loser.status != 0)

    trace = lake.trace("store.*")
    race(trace)
    steps = collections.Counter(step.split(":")[0] for step in trace.steps())
    assert steps["store.create"] >= 2
    for step in "store.put", "store.create", "store.create.done", "store.replace":
        for nth in range(1, steps[step] + 1):
            race(f"{step}:*@{nth}=kill")


ACCOUNTS = 1000
TOTAL = ACCOUNTS * 100


@contextlib.contextmanager
def transfers(db, tellers=2):
    """Moves money between accounts, and now and then renumbers one, until the block ends."""
    done = threading.Event()

    def work(session, random):
        while not done.wait(0.005):
            # In ascending order, so that tellers cannot deadlock.
            payer, payee = sorted(random.sample(range(1, ACCOUNTS + 1), 2))
            amount = random.randint(-50, 50)
            new_id = "-id" if random.random() < 0.1 else "id"
            with session.transaction():
                session.execute(f"update t set v = v - {amount} where abs(id) = {payer}")
                session.execute(
                    f"update t set v = v + {amount}, id = {new_id} where abs(id) = {payee}"
                )

    with ThreadPoolExecutor(tellers) as pool:
        running = [pool.submit(work, db.session(), random.Random(seed)) for seed in range(tellers)]
        try:
            yield
        finally:
            done.set()
        for teller in running:
            teller.result()


@pytest.mark.parametrize("kills", [15, pytest.param(200, marks=pytest.mark.full)])
def test_kills_at_random_moments_leave_every_snapshot_whole(db, lake, kills):
    db.create_toasted_t(ACCOUNTS, every=50)
    db.sql("update t set v = 100")
    lake.source |= SMALL_CHUNKS | {"copy_workers": 2}
    lake.config["full_history"] = "1h"
    t = lake.follow()
    chance = random.Random(kills)

    with transfers(db):
        for _ in range(kills):
            commits = lake.trace("store.create.done:*metadata.json")
            run = lake.start(commits)
            if chance.random() < 0.7:
                run.until(commits.steps, "it has committed")
            time.sleep(chance.uniform(0, 0.3))
            run.kill()
            harm_the_cache(lake, chance)
    lake.sync()

    t.assert_matches_source()
    snapshots = 0
    for rows in t.live_history():
        snapshots += 1
        assert sorted(abs(id) for id, _, _ in rows) == list(range(1, ACCOUNTS + 1))
        assert sum(balance for _, balance, _ in rows) == TOTAL
        assert all((big is not None) == (id % 50 == 0) for id, _, big in rows)
    assert snapshots > kills // 3
