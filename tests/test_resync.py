"""Reading a table again, and going on from a new slot without doing so."""

import json

import pytest

from tests.harness.database import Database
from tests.harness.lake import SMALL_CHUNKS
from tests.harness.sources import every_source, postgres_only
from tests.harness.workload import Workload

pytestmark = every_source

ROWS = 3000


@pytest.fixture
def t(db, lake):
    db.create_t(ROWS)
    lake.source |= SMALL_CHUNKS
    t = lake.follow()
    lake.sync()
    return t


def changes_since(lake, t, snapshot):
    run = lake.command("changes", t.name, "--since", snapshot.snapshot_id, "--format", "jsonl")
    lines = map(json.loads, run.succeeds().output.splitlines())
    return sorted((line["_op"], line["id"], line["v"]) for line in lines)


def test_p9_readers_keep_the_old_rows_and_only_what_differs_reaches_the_feed(db, lake, t):
    before = t.snapshots()[-1]
    untouched = "select id, _written_at from t where id > 2"
    written = t.query(untouched)
    db.lose_log()
    db.sql("delete from t where id = 1; update t set v = 0 where id = 2")
    db.sql("insert into t values (0, 0)")

    gate = lake.gate("copy.read:*", 3)
    resync = lake.spawn("resync", t.name, faults=[gate])
    resync.reach(gate)
    assert t.query(untouched) == written
    gate.open()
    resync.succeeds()

    t.assert_matches_source()
    assert t.query(untouched) == written
    assert changes_since(lake, t, before) == [
        ("delete", 1, 1),
        ("insert", 0, 0),
        ("update_after", 2, 0),
        ("update_before", 2, 2),
    ]
    for snapshot in t.snapshots():
        if snapshot.sequence_number > before.sequence_number:
            assert t.query(untouched, snapshot) == written


@pytest.mark.parametrize("cache", ["kept", "lost"])
def test_a_killed_resync_resumes_and_still_removes_what_was_deleted(db, lake, t, cache):
    whole = lake.trace("copy.read:*")
    lake.resync(t, faults=[whole])
    chunks = len(whole.steps())
    lake.change_unseen(db, "delete from t where id % 100 = 0; update t set v = 0 where id = 7")

    gate = lake.gate("copy.read:*", chunks - 1)
    resync = lake.spawn("resync", t.name, faults=[gate])
    resync.reach(gate)
    resync.until(lambda: 0.3 < (t.status()["copied"] or 0) < 1, "its progress is committed")
    resync.kill()
    if cache == "lost":
        lake.delete_cache()
    db.sql("delete from t where id in (5, 2999)")

    rest = lake.trace("copy.read:*")
    lake.sync(rest)
    t.assert_matches_source()
    assert 0 < len(rest.steps()) < chunks


def test_a_resync_reaches_a_running_process_while_the_source_keeps_changing(db, lake):
    workload = Workload(db, seed=5, rows=400)
    lake.source |= SMALL_CHUNKS
    t = lake.follow()
    lake.sync()
    lake.change_unseen(db, "update t set v = v + 1, big = big || 'x'")
    reads = lake.trace("copy.read:*")
    run = lake.start(reads, "copy.chunk:*=sleep:30")
    run.until(lambda: t.status()["running"], "it runs")

    resync = lake.spawn("resync", t.name)
    run.until(lambda: workload.run(2) or resync.status is not None, "the resync ends")
    resync.succeeds()
    assert reads.steps()
    run.catch_up(t)


def test_a_patch_does_not_keep_a_stale_toast_value_alive(db, lake):
    db.create_toasted_t(600, every=100)
    lake.source |= SMALL_CHUNKS
    t = lake.follow()
    lake.sync()
    lake.change_unseen(db, "update t set big = big || 'new'")
    gate = lake.gate("copy.chunk:*")
    resync = lake.spawn("resync", t.name, faults=[gate])
    resync.reach(gate)
    db.sql("update t set v = 0; update t set id = -id where id in (100, 600)")
    resync.acknowledge(db)
    gate.open()
    resync.succeeds()
    lake.sync()
    t.assert_matches_source()


def test_a_resync_of_an_emptied_source_empties_the_table(db, lake, t):
    lake.change_unseen(db, "truncate t")
    lake.resync(t)
    t.assert_rows([])
    assert t.is_live()


def test_a_resync_marks_what_was_deleted_where_deletes_are_kept(db, lake):
    db.create_t(2)
    t = lake.follow(on_delete="mark")
    lake.sync()
    lake.change_unseen(db, "delete from t where id = 1")
    lake.resync(t)
    assert t.query("select id, v, _deleted from t") == [(1, 1, True), (2, 2, False)]


def test_a_resync_takes_a_host_or_one_of_its_tables(lake, fleet):
    eu1, eu2 = fleet.add("eu1", "shard1", "shard2"), fleet.add("eu2", "shard3")
    t = fleet.follow()
    lake.sync()
    lake.change_unseen(eu1, "truncate shard1.t, shard2.t", "--shard", "eu1")
    lake.change_unseen(eu2, "truncate shard3.t", "--shard", "eu2")

    lake.resync(t, "--shard", "eu1/shard2.t")
    assert t.query("select distinct _shard from t") == [("eu1/shard1.t",), ("eu2/shard3.t",)]
    lake.resync(t, "--shard", "eu1")
    assert t.query("select distinct _shard from t") == [("eu2/shard3.t",)]


def test_p9_a_gap_on_one_host_holds_back_only_its_rows(lake, fleet):
    eu1, eu2 = fleet.add("eu1", "shard1"), fleet.add("eu2", "shard2")
    t = fleet.follow()
    lake.sync()
    eu2.lose_log()
    eu2.sql("delete from shard2.t where id = 1")
    eu1.sql("update shard1.t set v = 0")
    lake.once().fails("eu2", "gap", "headwater resync raw.t")
    t.assert_rows([(1, 0, "eu1/shard1.t"), (1, 1, "eu2/shard2.t")], "id = 1")
    lake.resync(t, "--shard", "eu2")
    t.assert_matches_source()


def test_a_resync_mends_a_mirror_that_was_rolled_back(db, lake, t):
    first = t.snapshots()[-1].snapshot_id
    db.sql("delete from t where id = 1; insert into t values (0, 0)")
    lake.sync()
    lake.command("rollback", t.name, "--to", first).succeeds()
    lake.command("resume", t.name).succeeds()
    lake.resync(t)
    t.assert_matches_source()


def test_reattach_goes_on_from_a_new_log_with_no_copy(db, lake, t):
    lake.command("teardown", db.name, "--yes").succeeds()
    db.lose_log()
    reads = lake.trace("copy.read:*")
    lake.command("reattach", db.name, faults=[reads]).succeeds()
    assert reads.steps() == []
    db.sql("delete from t where id = 1")
    lake.sync_without_copy()
    t.assert_matches_source()


@postgres_only
def test_reattach_moves_a_host_to_a_restored_dump_on_another_server(lake, fleet):
    eu1, old = fleet.add("eu1", "shard1"), fleet.add("eu2", "shard2")
    old.sql("alter table shard2.t add gone int; alter table shard2.t add note text default 'a'")
    old.sql("alter table shard2.t drop gone")
    eu1.sql("alter table shard1.t add note text")
    t = fleet.follow()
    lake.sync()
    fields = t.field_ids()

    # Its positions are lower than the old host's, and its tables and columns have other numbers.
    new = fleet.enlist("eu2", Database(fleet.new_server()))
    new.create_shard("shard2")
    new.sql("alter table shard2.t add note text default 'a'")
    eu1.sql("update shard1.t set v = 0")
    lake.command("reattach", fleet.source, "--shard", "eu2").succeeds()
    new.sql("update shard2.t set note = 'b' where id = 1")
    lake.sync_without_copy()
    t.assert_matches_source()
    assert t.field_ids() == fields


def test_a_reattach_that_failed_vouches_for_no_later_gap(lake, fleet):
    fleet.add("eu1", "shard1")
    eu2 = fleet.add("eu2", "shard2", server=fleet.new_server())
    t = fleet.follow()
    lake.sync()
    eu2.sql("delete from shard2.t where id = 1")
    eu2.lose_log()
    eu2.disconnect()
    eu2.server.stop()
    run = lake.start()
    run.until(lambda: t.status()["running"], "it runs")
    lake.command("reattach", fleet.source).fails("eu2")
    eu2.server.start()
    run.until(lambda: t.shard_states()["eu2/shard2.t"] == "stopped", "the gap is named")
