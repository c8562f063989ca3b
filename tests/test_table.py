"""The keyed table: folding by key, commits and fencing."""

import signal
from decimal import Decimal

import pytest

from tests.harness.faults import COMMIT, COMMITTED
from tests.harness.readers import READERS


def test_copy_then_inserts_updates_and_deletes(db, lake):
    db.create_t(1000)
    t = lake.follow()
    lake.sync()
    t.assert_matches_source()

    db.sql("insert into t values (0, null); update t set v = -v where id % 3 = 0")
    db.sql("delete from t where id % 5 = 1")
    lake.sync()
    t.assert_matches_source()


def test_an_empty_table_is_live_and_readable(db, lake):
    db.create_t(0)
    t = lake.follow()
    lake.sync()
    t.assert_matches_source()


def test_earlier_snapshots_stay_readable(db, lake):
    db.create_t(2)
    t = lake.follow()
    lake.sync()
    copied = t.snapshots()[-1]
    db.sql("update t set v = 0 where id = 1; delete from t where id = 2")
    lake.sync()
    for reader in READERS:
        assert t.rows(snapshot=copied, reader=reader) == [(1, 1), (2, 2)]


def test_written_at_moves_only_for_rows_that_change(db, lake):
    db.create_t(3)
    t = lake.follow()
    lake.sync()
    db.sql("update t set v = 0 where id = 2")
    lake.sync()
    assert t.query("select id from t where _written_at > (select min(_written_at) from t)") == [
        (2,)
    ]


@pytest.mark.parametrize(
    "step",
    [
        pytest.param("store.*.done:*.parquet@1", id="after an upload"),
        pytest.param(f"{COMMIT}@1", id="before the first commit"),
        pytest.param(f"{COMMITTED}@1", id="after the first commit"),
        pytest.param(f"{COMMITTED}@2", id="after the second commit"),
        pytest.param("source.acknowledge:*", id="before the acknowledgement"),
    ],
)
def test_t1_a_kill_and_a_lost_cache_lose_and_repeat_nothing(db, lake, step):
    db.create_t(100, "a")
    db.create_t(100, "b")
    a, b = lake.follow("a"), lake.follow("b")
    lake.sync()

    db.sql("""update a set v = v + 1 where id <= 50; insert into a values (101, 0);
              delete from b where id <= 50; update b set id = -id where id > 90""")
    lake.once(f"{step}=kill").is_killed()
    lake.delete_cache()
    lake.sync()
    a.assert_matches_source()
    b.assert_matches_source()


def pause_before_commit(db, lake, *faults):
    """A writer that has lost its slot, and will try its commit when it gets SIGCONT."""
    gate = lake.gate(COMMIT)
    writer = lake.start(gate, *faults)
    writer.reach(gate)
    writer.freeze()
    gate.open()
    db.terminate_streamer()
    return writer


def test_t2_a_paused_writer_is_fenced(db, lake):
    db.create_t(1)
    t = lake.follow()
    lake.sync()
    db.sql("update t set v = 2")
    landed = lake.trace(COMMITTED)
    first = pause_before_commit(db, lake, landed)

    db.sql("update t set v = 3")
    second = lake.start(elsewhere=True)
    second.catch_up(t)
    second.interrupt()
    snapshots = t.snapshots()

    first.send(signal.SIGCONT)
    first.logs("trying again")
    assert landed.steps() == []
    assert t.snapshots() == snapshots

    db.sql("update t set v = 4")
    first.catch_up(t)
    values = [v for [(_, v)] in t.live_history()]
    assert values == sorted(values)


def test_t3_a_commit_that_lands_with_an_error_is_applied_once(db, lake):
    db.create_t(2)
    t = lake.follow()
    lake.sync()
    before = len(t.snapshots())

    db.sql("update t set v = 0 where id = 1; insert into t values (3, 3)")
    lake.sync(f"{COMMITTED}@1=error")
    t.assert_matches_source()
    assert len(t.snapshots()) == before + 1

    db.sql("delete from t where id = 3")
    lake.sync()
    t.assert_matches_source()


def test_t3_a_commit_whose_outcome_stays_unknown_deletes_nothing(db, lake):
    db.create_t(2)
    t = lake.follow()
    lake.sync()
    before = len(t.snapshots())

    db.sql("update t set v = 0 where id = 1; insert into t values (3, 3)")
    run = lake.sync(f"{COMMITTED}@1=error", "store.replace:*metadata.json@1=error")
    assert "may not have landed" in run.log
    t.assert_matches_source()
    assert len(t.snapshots()) == before + 1


def test_t3_a_commit_that_lands_late_is_applied_once(db, lake):
    db.create_t(2)
    t = lake.follow()
    lake.sync()
    before = len(t.snapshots())
    db.sql("update t set v = 0 where id = 1; insert into t values (3, 3)")
    first = pause_before_commit(db, lake, f"{COMMITTED}=kill")

    gate = lake.gate(COMMIT)
    second = lake.start(gate, elsewhere=True)
    second.reach(gate)
    first.send(signal.SIGCONT)
    first.is_killed()
    gate.open()

    second.catch_up(t)
    assert len(t.snapshots()) == before + 1
    db.sql("update t set v = 7")
    second.catch_up(t)


def test_t4_many_changes_of_a_key_in_one_commit_leave_one_row(db, lake):
    db.create_t(3)
    t = lake.follow()
    lake.sync()
    db.sql("update t set v = 10 where id = 1; update t set v = 11 where id = 1")
    db.sql("update t set v = 12 where id = 1")
    db.sql("delete from t where id = 2; insert into t values (2, 20)")
    db.sql("insert into t values (4, 4); delete from t where id = 4")
    db.sql("update t set id = 5 where id = 3; update t set id = 3 where id = 5")
    lake.sync()
    t.assert_rows([(1, 12), (2, 20), (3, 3)])


def test_t4_rows_of_one_file_deleted_in_three_commits_stay_deleted(db, lake):
    db.create_t(10)
    t = lake.follow()
    lake.sync()
    for ids in "2, 9", "1", "3, 4, 5, 6, 7, 8, 10":
        db.sql(f"delete from t where id in ({ids})")
        lake.sync()
        t.assert_matches_source()


def test_t5_a_row_moves_between_partitions_and_is_deleted_by_key(db, lake):
    db.create_t(1)
    t = lake.follow(partition_by=["v"])
    lake.sync()

    db.sql("update t set v = 2")
    lake.sync()
    t.assert_rows([(1, 2)])
    t.assert_rows([], where="v = 1")

    db.sql("delete from t")
    lake.sync()
    t.assert_rows([])


def test_t10_composite_keys_that_join_to_the_same_text_are_two(db, lake):
    db.sql("""create table t (a text, b text, v int, primary key (a, b));
              insert into t values ('a,b', 'c', 1), ('a', 'b,c', 2), ('ab', '', 3), ('a', 'b', 4),
                                   ('', 'ab', 5)""")
    t = lake.follow()
    lake.sync()
    t.assert_matches_source()

    db.sql("update t set v = 0 where a = 'a,b'; delete from t where a = 'ab'")
    lake.sync()
    t.assert_matches_source()


@pytest.mark.parametrize("identity", ["default", "full"])
def test_t10_numeric_keys_of_equal_value_are_one(db, lake, identity):
    db.sql(f"""create table t (id numeric primary key, v int); insert into t values (1.0, 1);
               alter table t replica identity {identity}""")
    t = lake.follow()
    lake.sync()

    db.sql("insert into t values (1.00, 2) on conflict (id) do update set id = 1.00, v = 2")
    lake.sync()
    assert [(Decimal(id), v) for id, v in t.rows()] == [(1, 2)]

    db.sql("delete from t where id = 1")
    lake.sync()
    t.assert_rows([])


@pytest.mark.parametrize(
    ("type", "value"),
    [
        ("bigint", "i * 4000000000"),
        ("text", "repeat('é', i)"),
        ("uuid", "md5(i::text)::uuid"),
        ("bytea", "sha256(i::text::bytea)"),
        ("numeric(20, 2)", "i / -4.0"),
        ("float8", "i / 4.0"),
        ("date", "date '1969-12-25' + i"),
        ("timestamptz", "to_timestamp(i / 4.0)"),
    ],
)
def test_a_key_of_any_type_finds_its_row_in_a_rebuilt_index(db, lake, type, value):
    db.sql(f"""create table t (id {type} primary key, v int);
               insert into t select {value}, i from generate_series(0, 20) i""")
    t = lake.follow()
    lake.sync()
    db.sql("delete from t where v < 5")
    lake.sync()
    lake.delete_cache()
    db.sql("update t set v = -v where v < 10")
    lake.sync()
    t.assert_matches_source()
