"""Comparing a table with its source, and mending it."""

import json

import pytest

from tests.harness.lake import SMALL_CHUNKS
from tests.harness.sources import every_source, postgres_only
from tests.harness.table import is_live
from tests.harness.workload import Workload

pytestmark = every_source

DAMAGE = """insert into t values (0, 0); delete from t where id = 2;
            update t set v = null where id = 3"""


@pytest.fixture
def t(db, lake):
    db.create_t(1000)
    lake.source |= SMALL_CHUNKS
    t = lake.follow()
    lake.sync()
    return t


def counts(report):
    return report["missing"], report["extra"], report["different"]


def test_an_equal_table_is_caught_up_compared_and_left_alone(db, lake, t):
    db.sql("delete from t where id > 900")
    assert lake.verify(t) == {
        "table": "raw.t",
        "compared": 900,
        "missing": 0,
        "extra": 0,
        "different": 0,
        "repaired": False,
        "keys": [],
    }
    t.assert_matches_source()
    files = {file.file_path for file in t.files()}
    assert "raw.t" in lake.command("verify", t.name).succeeds().output
    assert {file.file_path for file in t.files()} == files


@pytest.mark.parametrize("running", [False, True], ids=["alone", "beside run"])
def test_differing_keys_are_named_and_then_repaired(db, lake, t, running):
    lake.change_unseen(db, DAMAGE)
    rows = t.rows()
    untouched = "select id, _written_at from t where id > 3"
    written = t.query(untouched)
    if running:
        lake.start().until(lambda: t.status()["running"], "it runs")

    report = lake.verify(t, status=1)
    assert counts(report) == (1, 1, 1) and not report["repaired"]
    assert sorted(report["keys"], key=lambda key: key["id"]) == [
        {"_difference": "missing", "id": 0},
        {"_difference": "extra", "id": 2},
        {"_difference": "different", "id": 3},
    ]
    t.assert_rows(rows)
    assert t.is_live()

    report = lake.verify(t, "--repair")
    assert counts(report) == (1, 1, 1) and report["repaired"]
    t.assert_matches_source()
    assert t.query(untouched) == written
    assert counts(lake.verify(t)) == (0, 0, 0)


def test_every_difference_is_counted_and_a_hundred_are_named(db, lake, t):
    lake.change_unseen(db, "update t set v = -v where id <= 300; delete from t where id > 800")
    report = lake.verify(t, status=1)
    assert counts(report) == (0, 200, 300)
    assert len(report["keys"]) == 100


def test_there_is_no_false_alarm_while_the_source_keeps_changing(db, lake):
    workload = Workload(db, seed=4, rows=400)
    lake.source |= SMALL_CHUNKS
    t = lake.follow()
    lake.sync()
    copied = len(t.snapshots())
    run = lake.start("copy.chunk:*=sleep:30")
    run.until(lambda: t.status()["running"], "it runs")

    for _ in range(2):
        verify = lake.spawn("verify", t.name)
        run.until(lambda each=verify: workload.run(2) or each.status is not None, "verify ends")
        verify.succeeds()
    run.catch_up(t)
    assert all(map(is_live, t.snapshots()[copied:]))


@postgres_only
def test_values_that_are_hard_to_compare_raise_no_alarm_and_hide_no_change(db, lake):
    db.sql("""create table t (name text, n int, x float8, tags text[], doc jsonb, day date,
                              primary key (name, n));
              insert into t values ('a', 1, 'NaN', '{NULL,""}', '{"a": 1}', 'infinity'),
                                   ('b', 1, 0, '{ab,c}', null, null),
                                   ('c', 1, null, '{}', null, null)""")
    t = lake.follow()
    lake.sync()
    assert lake.verify(t)["compared"] == 3
    lake.change_unseen(
        db,
        "update t set tags = '{a,bc}' where name = 'b'; update t set tags = null where name = 'c'",
    )
    keys = lake.verify(t, status=1)["keys"]
    assert sorted((key["name"], key["n"]) for key in keys) == [("b", 1), ("c", 1)]


def test_only_what_is_selected_is_compared_and_no_masked_key_is_shown(db, lake):
    db.sql("""create table t (email text primary key, v int, hidden int);
              insert into t values ('sEcReT1', 1, 1), ('sEcReT2', 2, 2), ('sEcReT3', -3, 3)""")
    lake.config["mask_key"] = "a-key-of-sixteen-characters"
    t = lake.follow(mask={"email": "hmac"}, exclude=["hidden"], where="v > 0")
    lake.sync()
    lake.change_unseen(db, "update t set hidden = 0; update t set v = 9 where v = 2")
    assert counts(lake.verify(t, status=1)) == (0, 0, 1)
    assert lake.places_that_hold("sEcReT") == []


def test_one_shard_is_compared_and_repaired_alone(lake, fleet):
    eu1, eu2 = fleet.add("eu1", "shard1", "shard2"), fleet.add("eu2", "shard3")
    t = fleet.follow()
    lake.sync()
    lake.change_unseen(eu1, "delete from shard2.t where id = 1", "--shard", "eu1")
    lake.change_unseen(eu2, "update shard3.t set v = 0 where id = 2", "--shard", "eu2")

    assert lake.verify(t, "--shard", "eu1/shard1.t")["compared"] == 3
    assert lake.verify(t, "--shard", "eu1", "--repair")["keys"] == [
        {"_difference": "extra", "id": 1, "_shard": "eu1/shard2.t"}
    ]
    assert lake.verify(t, status=1)["keys"] == [
        {"_difference": "different", "id": 2, "_shard": "eu2/shard3.t"}
    ]


def test_a_table_that_cannot_catch_up_is_not_called_equal(db, lake, t):
    db.lose_log()
    lake.command("verify", t.name).fails("gap", "headwater resync raw.t")


@pytest.mark.parametrize("command", ["verify", "resync"])
def test_a_wrong_name_is_refused(lake, t, command):
    w = lake.declare(key=["id"])
    lake.command(command, "raw.tt").fails("raw.tt", status=(2,))
    lake.command(command, w.name).fails("raw.w", "source", status=(1, 2))
    lake.command(command, t.name, "--shard", "nope").fails("nope", status=(1, 2))


@postgres_only
def test_a_source_with_no_page_left_is_compared_only_once_the_stream_is_there(db, lake, t):
    db.create_t(200_000, "busy")
    db.sql("delete from t")
    db.sql("vacuum t")
    assert counts(lake.verify(t)) == (0, 0, 0)


@postgres_only
def test_checking_one_table_lets_go_of_no_other(db, lake, t):
    db.create_t(10, "other")
    lake.source["max_retained_log"] = "2MiB"
    lake.follow("other")
    lake.sync()
    db.write_log(megabytes=3)
    lake.verify(t)
    lake.sync_without_copy()


def test_a_new_column_on_another_host_hides_no_extra_row(lake, fleet):
    eu1, eu2 = fleet.add("eu1", "shard1", rows=1000), fleet.add("eu2", "shard2")
    lake.source |= SMALL_CHUNKS
    t = fleet.follow()
    lake.sync()
    lake.change_unseen(eu1, "delete from shard1.t where id = 2", "--shard", "eu1")
    gate = lake.gate("copy.read:*", 2)
    run = lake.start(gate)
    run.until(lambda: t.status()["running"], "it runs")
    verify = lake.spawn("verify", t.name, "--json", "--shard", "eu1")
    run.reach(gate)
    eu2.sql("alter table shard2.t add note text")
    run.until(lambda: "note" in t.columns(), "the column is added")
    gate.open()
    assert counts(json.loads(verify.wait().output)) == (0, 1, 0)
