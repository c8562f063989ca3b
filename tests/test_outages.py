"""The log that a slot retains, a server that is replaced, and a process that dies."""

import pytest

from tests.harness.sources import every_source
from tests.harness.standby import Standby

MIB = 1 << 20


@pytest.fixture
def t(db, lake):
    db.create_t(100)
    return lake.follow()


def test_status_shows_the_log_that_a_slot_retains(db, lake, t):
    db.create_t(1, "other")
    other = lake.follow("other")
    run = lake.start()
    run.catch_up(t, other)
    lake.command("pause", t.name).succeeds()
    db.write_log(megabytes=3)

    def retained():
        [slot] = other.status()["slots"]
        assert slot["slot"] == db.slot
        return slot["retained_bytes"]

    run.until(lambda: retained() >= 3 * MIB, "the retained log shows")
    assert db.slot in lake.command("status").succeeds().output


@pytest.mark.parametrize("held_by", ["pause", "stop"])
def test_a_table_lets_go_of_too_much_log_and_is_copied_again(db, lake, t, held_by):
    db.create_t(1, "other")
    lake.source["max_retained_log"] = "2MiB"
    t, other = lake.follow(on_schema_change="stop"), lake.follow("other")
    run = lake.start()
    run.catch_up(t, other)
    rows = t.rows()
    if held_by == "pause":
        lake.command("pause", t.name).succeeds()
    else:
        db.sql("alter table t add note text")
    db.sql("delete from t where id = 1; update other set v = 0")
    position = db.position()
    db.write_log(megabytes=3)

    run.until(lambda: db.has_passed(position), "the slot advances")
    run.until(lambda: "max_retained_log" in (t.status()["error"] or ""), "the status says why")
    t.assert_rows(rows)
    lake.command("resume", t.name).succeeds()
    run.catch_up(t, other)


@pytest.mark.parametrize("megabytes", [0, 3])
def test_a_table_that_cannot_be_read_keeps_its_log_up_to_the_limit(db, lake, t, megabytes):
    db.create_t(1, "other")
    lake.source["max_retained_log"] = "2MiB" if megabytes else "1GiB"
    other = lake.follow("other")
    lake.sync()
    version = (t.folder / "metadata/version-hint.text").read_text()
    metadata = t.folder / f"metadata/v{version}.metadata.json"
    whole = metadata.read_bytes()
    metadata.write_bytes(whole[:100])
    db.sql("delete from t where id = 1; update other set v = 0")
    position = db.position()

    run = lake.start()
    run.catch_up(other)
    if megabytes:
        db.write_log(megabytes)
        run.until(lambda: db.has_passed(position), "the slot advances")
    run.kill()
    assert db.has_passed(position) == bool(megabytes)

    metadata.write_bytes(whole)
    lake.sync() if megabytes else lake.sync_without_copy()
    t.assert_matches_source()


def test_a_table_that_is_only_behind_keeps_its_log(db, lake, t):
    lake.source["max_retained_log"] = "2MiB"
    lake.sync()
    db.sql("delete from t where id = 1")
    db.write_log(megabytes=3)
    lake.sync_without_copy()
    t.assert_matches_source()


@pytest.mark.private_server(18)
def test_a_failover_slot_survives_a_promotion(db, lake, t):
    with Standby(db.server, sync_slots=True) as standby:
        lake.source["url"] = standby.url_of_whichever_is_primary(db.name)
        reads = lake.trace("copy.read:*")
        run = lake.start(reads)
        run.catch_up(t)
        copied = reads.steps()
        assert db.value("select failover from pg_replication_slots where slot_name = %s", db.slot)
        run.until(lambda: standby.has_synced(db.slot), "the standby has the slot")

        db.sql("update t set v = 0 where id < 50")
        run.catch_up(t)
        db.sql("delete from t where id = 1")
        standby.take_over(db)
        db.sql("update t set id = -id where id > 90")
        run.catch_up(t)
        run.interrupt()
        assert reads.steps() == copied


@pytest.mark.private_server
def test_a_promotion_without_the_slot_names_the_gap(db, lake, t):
    with Standby(db.server) as standby:
        lake.source["url"] = standby.url_of_whichever_is_primary(db.name)
        lake.sync()
        rows = t.rows()
        db.sql("delete from t where id = 1")
        standby.replay()
        standby.take_over(db)

        lake.once().fails("raw.t", "gap", "headwater resync raw.t")
        t.assert_rows(rows)
        lake.resync(t)
        db.sql("delete from t where id = 2")
        lake.sync_without_copy()
        t.assert_matches_source()


@pytest.mark.full
@pytest.mark.parametrize(
    "slot_is_kept",
    [
        pytest.param(True, marks=pytest.mark.private_server(17), id="17 to 18"),
        pytest.param(False, marks=pytest.mark.private_server(16), id="16 to 18"),
    ],
)
def test_a_major_upgrade_costs_no_copy(db, lake, t, slot_is_kept):
    db.sql("alter table t add gone int, add note text default 'a'; alter table t drop gone")
    lake.sync()
    db.sql("update t set v = 0 where id < 50")
    lake.sync()

    db.disconnect()
    db.server.upgrade(18)
    assert db.slots() == ([db.slot] if slot_is_kept else [])
    reads = lake.trace("copy.read:*")
    lake.command("reattach", db.name, faults=[reads]).succeeds()
    assert reads.steps() == []

    db.sql("delete from t where id = 1; update t set note = 'b' where id = 2")
    lake.sync_without_copy()
    t.assert_matches_source()
    assert lake.verify(t)["compared"] == 99


@every_source
@pytest.mark.parametrize("end", ["interrupt", "kill"])
def test_a_standby_process_keeps_a_warm_index_and_takes_over(db, lake, t, end):
    active = lake.start()
    active.catch_up(t)
    active.until(lambda: t.status()["running"], "it has reported")
    reads, commits = lake.trace("copy.read:*"), lake.trace("store.create:*metadata.json")
    standby = lake.start(reads, commits, elsewhere=True, options=["--standby"])
    standby.logs("standing by")
    db.sql("update t set v = 0 where id < 50")
    active.catch_up(t)
    standby.until(lambda: list(lake.folder.glob("elsewhere/*/*.run")), "its index is warm")
    assert commits.steps() == []

    getattr(active, end)()
    db.sql("update t set v = 1 where id < 70; delete from t where id = 99")
    standby.catch_up(t)
    standby.interrupt()
    assert reads.steps() == []
