"""P9: the log no longer continues from a table's position."""

import shutil
import signal

import pytest


@pytest.fixture
def t(db, lake):
    db.create_t(100)
    t = lake.follow()
    lake.sync()
    return t


def assert_stops_until_resynced(db, lake, t, *words):
    snapshots = t.snapshots()
    words = *words, "gap", "headwater resync raw.t"
    for _ in range(2):
        lake.once().fails("raw.t", *words)
        t.assert_stopped(*words)
        assert t.snapshots() == snapshots
        db.sql("update t set v = v + 1 where id = 50")

    lake.resync(t)
    t.assert_matches_source()
    db.sql("delete from t where id = 50")
    lake.sync_without_copy()
    t.assert_matches_source()


def test_p9_a_dropped_slot(db, lake, t):
    db.lose_log()
    db.sql("delete from t where id = 1")
    assert_stops_until_resynced(db, lake, t, db.slot)


def test_p9_a_recreated_slot(db, lake, t):
    db.lose_log()
    db.sql("delete from t where id = 1")
    db.create_slot(db.slot)
    assert_stops_until_resynced(db, lake, t, db.slot)


def test_p9_a_slot_that_somebody_else_advanced(db, lake, t):
    db.sql("delete from t where id = 1")
    db.sql("select pg_replication_slot_advance(%s, %s)", db.slot, db.position())
    assert_stops_until_resynced(db, lake, t, db.slot)


def test_p9_a_slot_made_anew_for_another_table_hides_no_gap(db, lake, t):
    db.lose_log()
    db.sql("delete from t where id = 1")
    db.create_t(3, "other")
    other = lake.follow("other")
    lake.once().fails("raw.t")
    other.assert_matches_source()
    assert_stops_until_resynced(db, lake, t, db.slot)


@pytest.mark.private_server(max_slot_wal_keep_size="1MB")
def test_p9_an_invalidated_slot(db, lake, t):
    for id in 1, 2, 3:
        db.sql("delete from t where id = %s", id)
        db.sql("select pg_switch_wal()")
    db.sql("checkpoint")
    assert db.value("select wal_status from pg_replication_slots") == "lost"
    assert_stops_until_resynced(db, lake, t, db.slot)


@pytest.mark.private_server
@pytest.mark.parametrize("written_past", [False, True], ids=["behind us", "written past us"])
def test_p9_a_server_restored_from_a_backup(db, lake, t, written_past):
    db.disconnect()
    db.server.back_up()
    db.sql("insert into t select i, 0 from generate_series(101, 5000) i")
    lake.sync()
    position = t.status()["position"]

    db.disconnect()
    db.server.restore()
    if written_past:
        db.create_t(10_000, "busy")
        db.sql("update t set v = -1")
    assert db.value("select pg_current_wal_lsn() > %s", position) == written_past
    assert_stops_until_resynced(db, lake, t)


def test_p9_a_resync_reaches_a_process_whose_slot_was_dropped(db, lake, t):
    db.create_t(3, "other")
    other = lake.follow("other")
    run = lake.start()
    run.catch_up(other)
    run.freeze()
    db.lose_log()
    db.sql("delete from t where id = 1; delete from other where id = 1")
    run.send(signal.SIGCONT)
    run.logs("gap")

    lake.resync(t)
    t.assert_matches_source()
    other.assert_stopped("gap")
    lake.resync(other)
    db.sql("update t set v = 0; update other set v = 0")
    run.catch_up(t, other)


@pytest.mark.parametrize(
    ("change", "undo"),
    [
        pytest.param("drop table t", None, id="left"),
        pytest.param("drop table t", "add table t", id="left and returned"),
        pytest.param(
            "set (publish = 'insert, update')",
            "set (publish = 'insert, update, delete, truncate')",
            id="no deletes for a while",
        ),
    ],
)
def test_an_altered_publication_is_a_gap(db, lake, t, change, undo):
    db.sql(f"alter publication {db.publication} {change}")
    db.sql("delete from t where id = 2")
    if undo:
        db.sql(f"alter publication {db.publication} {undo}")
    assert_stops_until_resynced(db, lake, t)


def test_a_schema_change_is_noticed_even_if_the_sources_record_is_lost(db, lake, t):
    shutil.rmtree(lake.warehouse / "_headwater")
    db.sql("alter table t alter v type int using v * 100")
    lake.sync()
    t.assert_matches_source()
