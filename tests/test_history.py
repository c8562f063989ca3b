"""Going back in time, the feed, pins, pausing and rolling back."""

import datetime
import json
import time

import pytest

from tests.harness.faults import COMMIT
from tests.harness.rows import normalise
from tests.harness.workload import Workload


def lines_of(process):
    return [json.loads(line) for line in process.succeeds().output.splitlines()]


def as_of(lake, when):
    return lake.command(
        "query", "select id, v from raw.t order by id", "--as-of", when, "--format", "jsonl"
    )


def rows_as_of(lake, when):
    return [(row["id"], row["v"]) for row in lines_of(as_of(lake, when))]


def changes(lake, *options):
    rows = lines_of(lake.command("changes", "raw.t", *options, "--format", "jsonl"))
    return [(row["_op"], row["id"], row["v"]) for row in rows]


def commit(db, lake, t, statements):
    """Returns the snapshot's id."""
    db.sql(statements)
    lake.sync()
    return t.history()[-1]["snapshot"]


@pytest.fixture
def t(db, lake):
    db.create_t(3)
    table = lake.follow()
    lake.sync()
    return table


def test_history_lists_what_other_engines_see(db, lake, t):
    commit(db, lake, t, "delete from t where id = 1")
    history = t.history()
    assert [int(each["snapshot"]) for each in history] == [
        each.snapshot_id for each in t.snapshots()
    ]
    assert [(each["rows"], each["state"]) for each in history[-2:]] == [(3, "live"), (2, "live")]
    assert history[-1]["snapshot"] in lake.command("history", t.name).succeeds().output


def test_as_of_takes_a_time_a_snapshot_or_a_pin_and_says_which(db, lake, t):
    first = t.history()[-1]
    between = datetime.datetime.now(datetime.timezone(datetime.timedelta(hours=9))).isoformat()
    lake.command("pin", t.name, "before").succeeds()
    commit(db, lake, t, "update t set v = 0")
    for when in first["snapshot"], first["time"], between, "before":
        assert rows_as_of(lake, when) == [(1, 1), (2, 2), (3, 3)]
    assert first["snapshot"] in as_of(lake, between).log
    assert rows_as_of(lake, "0s") == [(1, 0), (2, 0), (3, 0)]
    as_of(lake, "2001-01-01").fails("no snapshot", "oldest")
    as_of(lake, "12345").fails("not kept")
    as_of(lake, "yesterday").fails("not a time", status=[2])


def test_a_pin_outlives_history_until_it_is_released(db, lake, t):
    lake.config |= {"history": "0s", "grace": "0s"}
    lake.command("pin", t.name, "audit").succeeds()
    (pinned,) = [
        each
        for each in t.snapshots()
        if each.snapshot_id == t.iceberg().refs()["audit"].snapshot_id
    ]
    commit(db, lake, t, "update t set v = 0")
    lake.command("pin", t.name, "audit").fails("has a pin named audit", status=[2])
    lake.command("compact", t.name).succeeds()
    assert [each["pins"] for each in t.history()] == [["audit"], []]
    assert rows_as_of(lake, "audit") == t.rows(snapshot=pinned) == [(1, 1), (2, 2), (3, 3)]
    lake.command("unpin", t.name, "audit").succeeds()
    lake.command("compact", t.name).succeeds()
    assert len(t.history()) == len(list(t.folder.glob("data/*"))) == 1
    lake.command("unpin", t.name, "audit").fails("no pin or consumer", status=[2])


@pytest.mark.parametrize("name", ["main", "headwater", "1st", "a.b", ""])
def test_a_name_that_would_be_ambiguous_is_refused(lake, t, name):
    lake.command("pin", t.name, name).fails("cannot name", status=[2])
    lake.command("changes", t.name, "--consumer", name).fails(status=[2])


def test_changes_gives_inserts_updates_and_deletes_and_no_compaction(db, lake, t):
    first = t.history()[-1]["snapshot"]
    second = commit(db, lake, t, "update t set v = 20 where id = 2; delete from t where id = 3")
    lake.command("compact", t.name).succeeds()
    assert changes(lake, "--since", second) == []
    commit(db, lake, t, "insert into t values (4, 4)")
    update = [("update_before", 2, 2), ("update_after", 2, 20)]
    assert changes(lake, "--since", first, "--until", second) == [("delete", 3, 3), *update]
    assert sorted(changes(lake, "--since", first)) == sorted(
        [("delete", 3, 3), *update, ("insert", 4, 4)]
    )
    lake.command("changes", t.name, "--since", second, "--until", first).fails("before", status=[2])
    lake.command("changes", t.name).fails("--since", status=[2])


def test_a_consumer_misses_nothing_however_late_it_runs(db, lake):
    workload = Workload(db, seed=4)
    lake.config |= {"history": "0s", "grace": "0s"}
    t = lake.follow()
    copy = {}
    for _ in range(4):
        for _ in range(2):
            workload.run(transactions=4)
            lake.sync()
            lake.command("compact", t.name).succeeds()
        for op, id, v in changes(lake, "--consumer", "nightly"):
            if op in ("delete", "update_before"):
                assert copy.pop(id) == v
            else:
                assert id not in copy
                copy[id] = v
        assert normalise(copy.items()) == db.rows("select id, v from t")
    assert changes(lake, "--consumer", "nightly") == []
    assert t.history()[-1]["consumers"] == ["nightly"]


def test_a_consumer_that_died_hears_of_a_row_that_has_come_and_gone(db, lake, t):
    changes(lake, "--consumer", "job")
    commit(db, lake, t, "insert into t values (9, 9)")
    died = lake.command("changes", t.name, "--consumer", "job", faults=[f"{COMMIT}@2=kill"])
    died.is_killed()
    assert "insert" in died.output
    commit(db, lake, t, "delete from t where id = 9")
    assert changes(lake, "--consumer", "job") == [("insert", 9, 9), ("delete", 9, 9)]


def test_pause_and_resume_reach_a_running_process(db, lake, t):
    db.create_t(1, "other")
    other = lake.follow("other")
    run = lake.start()
    run.catch_up(t, other)
    rows = t.rows()
    lake.command("pause", t.name).succeeds()
    db.sql("update t set v = 0; update other set v = 0")
    run.catch_up(other)
    run.logs("raw.t is paused")
    assert (t.rows(), t.status()["state"]) == (rows, "paused")
    lake.command("resume", t.name).succeeds()
    run.catch_up(t)


def test_a_paused_table_loses_nothing_across_runs(db, lake, t):
    lake.command("pause", t.name).succeeds()
    db.sql("update t set v = 0")
    lake.sync()
    assert not t.matches_source()
    run = lake.start()
    run.logs("is paused")
    time.sleep(0.3)
    lake.command("resume", t.name).succeeds()
    run.catch_up(t)


def test_rollback_brings_rows_back_and_shows_in_the_feed(db, lake, t):
    first = t.history()[-1]["snapshot"]
    commit(db, lake, t, "delete from t where id = 1; update t set v = 0 where id = 2")
    lake.command("compact", t.name).succeeds()
    damaged = t.history()[-1]["snapshot"]
    lake.command("rollback", t.name, "--to", first).succeeds()
    t.assert_rows([(1, 1), (2, 2), (3, 3)])
    assert lines_of(lake.command("get", t.name, 1, "--format", "jsonl"))[0]["v"] == 1
    assert t.status()["state"] == "paused"
    assert t.iceberg().current_snapshot().parent_snapshot_id == int(first)
    assert sorted(changes(lake, "--since", damaged)) == [
        ("insert", 1, 1),
        ("update_after", 2, 2),
        ("update_before", 2, 0),
    ]

    # The slot has moved on, so the changes since are gone from the log.
    lake.command("resume", t.name).succeeds()
    lake.once().fails("a gap")
    t.assert_rows([(1, 1), (2, 2), (3, 3)])
