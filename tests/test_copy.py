"""The first copy, and what the source may do while it runs."""

import signal

import pytest

from tests.harness.database import Pending
from tests.harness.lake import SMALL_CHUNKS
from tests.harness.sources import every_source, postgres_only

pytestmark = every_source


@pytest.fixture(autouse=True)
def small_chunks(lake):
    lake.source |= SMALL_CHUNKS


def start_until(lake, step, nth, *faults):
    gate = lake.gate(step, nth)
    run = lake.start(gate, *faults)
    run.reach(gate)
    return run, gate


def test_c1_a_killed_copy_resumes_where_it_was_and_holds_nothing_open(db, lake):
    db.create_t(20_000)
    t = lake.follow()
    whole = lake.trace("copy.read:*")
    lake.sync(whole)
    chunks = len(whole.steps())
    assert chunks >= 30
    lake.reset()

    run, _ = start_until(lake, "copy.read:*", chunks * 6 // 10)
    run.until(lambda: (t.status()["copied"] or 0) >= 0.5, "half of the copy is committed")
    assert t.status()["state"] == "copying"
    run.until(lambda: db.is_left_alone("t"), "no transaction is open and no lock is held")
    run.kill()

    db.sql("delete from t where id in (1, 20000); update t set v = 0 where id in (2, 19999)")
    lake.delete_cache()
    rest = lake.trace("copy.read:*")
    lake.sync(rest)
    t.assert_matches_source()
    assert len(rest.steps()) <= chunks * 0.55


@pytest.mark.parametrize("then", ["at once", "after the stream", "after a kill"])
def test_c2_changes_between_reading_a_chunk_and_writing_it_win(db, lake, then):
    db.create_toasted_t(2000, every=50)
    t = lake.follow()
    run, gate = start_until(lake, "copy.chunk:*", 1)

    for change in [
        "update t set v = 0 where id in (1, 1901)",
        "delete from t where id in (2, 1902)",
        "update t set id = -id where id in (3, 1903)",
        "update t set v = 0 where id in (50, 1950)",
        "update t set id = -id where id in (100, 2000)",
        "update t set v = 0 where id = 1850; delete from t where id = 1850",
        "delete from t where id = 4; insert into t values (4, 0, 'again')",
    ]:
        db.sql(change)
    if then != "at once":
        run.acknowledge(db)
    if then == "after a kill":
        run.kill()
        lake.delete_cache()
        run = lake.start()
    gate.open()
    run.catch_up(t)


@postgres_only
def test_c2_a_toasted_row_that_moves_into_pages_already_copied_is_not_lost(db, lake):
    db.create_toasted_t(2000, every=50)
    db.sql("delete from t where id <= 150")
    db.sql("vacuum t")
    t = lake.follow()
    run, gate = start_until(lake, "copy.read:*", 3)

    db.sql("update t set v = 0 where id = 1500")
    assert db.value("select ctid < '(1,0)' from t where id = 1500")
    gate.open()
    run.catch_up(t)


def start_commit_that_waits_for_a_standby(db, statement):
    waiting = Pending(db.session("set synchronous_commit = on"), statement)
    query = "select wait_event = 'SyncRep' from pg_stat_activity where pid = %s"
    return waiting, lambda: db.value(query, waiting.pid)


@pytest.mark.private_server(synchronous_standby_names="absent", synchronous_commit="local")
@pytest.mark.parametrize("restart", [False, True], ids=["in one run", "across a restart"])
@postgres_only
def test_c3_a_commit_that_is_in_the_log_but_not_yet_visible_is_not_lost(db, lake, restart):
    db.create_t(300)
    t = lake.follow()
    read = lake.trace("copy.chunk:*")
    run, gate = start_until(lake, "copy.read:*", 1, read)

    commit, is_waiting = start_commit_that_waits_for_a_standby(
        db, "update t set v = 0 where id = 1; delete from t where id = 2"
    )
    run.until(is_waiting, "the commit waits for the standby")
    run.acknowledge(db)
    assert db.value("select v from t where id = 1") == 1

    if restart:
        run.kill()
        run = lake.start(read)
    else:
        gate.open()
        run.until(read.steps, "a chunk that cannot see the commit is read")
    db.sql("insert into t values (0, 0)")
    run.acknowledge(db)

    db.sql("select pg_cancel_backend(%s)", commit.pid)
    run.until(commit.is_done, "the commit is visible")
    run.catch_up(t)


@pytest.mark.private_server(synchronous_standby_names="headwater", synchronous_commit="local")
@postgres_only
def test_c3_headwater_can_be_the_synchronous_standby(db, lake):
    db.create_t(2000)
    db.set_default("synchronous_commit", "on")
    t = lake.follow()
    run, _ = start_until(lake, "copy.read:*", 2)

    commit = Pending(db.session(), "update t set v = 0 where id in (1, 2000)")
    run.until(commit.is_done, "a commit during the copy is acknowledged")
    run.kill()

    commit = Pending(db.session(), "delete from t where id in (2, 1999)")
    run = lake.start()
    run.until(commit.is_done, "a commit that the resumed copy must wait for is acknowledged")
    run.catch_up(t)

    commit = Pending(db.session(), "update t set v = -1 where id = 3")
    run.until(commit.is_done, "a commit after the copy is acknowledged")
    t.assert_matches_source()


@pytest.mark.parametrize("restart", [False, True], ids=["in one run", "across a restart"])
@postgres_only
def test_c4_vacuum_full_between_chunks_misses_no_row(db, lake, restart):
    db.create_t(4000)
    db.sql("delete from t where id % 2 = 0")
    t = lake.follow()
    run, gate = start_until(lake, "copy.read:*", 4)
    run.until(lambda: t.status()["copied"], "a part of the copy is committed")

    db.sql("vacuum full t")
    if restart:
        run.kill()
        run = lake.start()
    gate.open()
    run.catch_up(t)


@pytest.mark.parametrize(
    ("type", "key", "rekey"),
    [
        ("citext", "case when i % 2 = 0 then 'a' else 'B' end || md5(i::text)", "upper(id)"),
        ("oid", "(2147482648 + i::bigint)::oid", "(id::bigint + 5000)::oid"),
    ],
    ids=["case-insensitive", "unsigned"],
)
@postgres_only
def test_c4_keys_that_only_the_server_can_order(db, lake, type, key, rekey):
    db.sql(f"""create extension citext;
               create table t (id {type} primary key, v int, big text);
               alter table t alter big set storage external;
               insert into t select {key}, i, case when i % 500 = 0 then repeat('x', 9000) end
               from generate_series(1, 2000) i""")
    t = lake.follow()
    run, gate = start_until(lake, "copy.chunk:*", 2)
    db.sql(f"update t set id = {rekey} where v % 100 = 0")
    gate.open()
    run.catch_up(t)


@postgres_only
def test_c6_an_update_from_before_the_table_was_published_is_copied(db, lake):
    db.create_t(1, "other")
    db.create_t(3)
    other = lake.follow("other")
    lake.sync()

    early = db.session("begin; update t set v = 0 where id = 1")
    t = lake.follow()
    read = lake.trace("copy.chunk:*.t")
    run = lake.start(read)
    run.until(lambda: "t" in db.published_tables(), "the table is published")
    db.sql("update other set v = 2")
    run.catch_up(other)
    run.acknowledge(db)  # A table that has yet to commit anything retains no log.
    assert read.steps() == []

    early.execute("commit")
    run.catch_up(t)


@pytest.mark.full
@pytest.mark.private_server("17.4")
@postgres_only
def test_c6_an_old_server_streams_a_table_that_was_published_while_in_use(db, lake):
    db.create_t(1, "other")
    db.create_t(1)
    lake.follow("other")
    lake.sync()

    early = db.session("begin; insert into t values (2, 2)")
    t = lake.follow()
    run = lake.start()
    run.logs("waiting for")
    db.sql("insert into t values (3, 3)")
    early.execute("insert into t values (4, 4); commit")
    run.catch_up(t)
    db.sql("insert into t values (5, 5)")
    run.catch_up(t)


@postgres_only
def test_huge_values_on_one_page_are_copied_and_read_again_in_bounded_memory(db, lake):
    # lz4 shrinks them the most, but not every server is built with it.
    method = db.value("select max(m) filter (where m = 'lz4') from pg_settings, unnest(enumvals) m")
    db.sql(f"""create table t (id int primary key, v int, big text compression {method or "pglz"});
              insert into t
              select i, i % 2, repeat('x', 300000 * case when i > 40 then 6 else 1 end)
              from generate_series(1, 240) i""")
    del lake.source["copy_chunk_size"]
    lake.config["memory_limit"] = "256MiB"
    totals = "select count(*), sum(v), sum(length(big)) from t"
    t = lake.follow(where="v > 0")
    run = lake.start()
    run.until(t.is_live, "the copy is done")
    assert t.query(totals) == db.rows(f"{totals} where v > 0")

    db.sql("update t set v = v + 1")
    run.acknowledge(db)
    run.until(t.is_live, "the rows that now match are read")
    assert t.query(totals) == db.rows(totals)
    run.assert_peak_memory_under(256 * 2**20)


@pytest.mark.parametrize(
    "rewrite",
    [
        pytest.param("cluster t using t_pkey", id="cluster"),
        pytest.param("alter table t add noise float8 default random()", id="add column"),
        pytest.param(
            "truncate t; insert into t select i, 0 from generate_series(1000, 3000) i", id="reload"
        ),
    ],
)
@postgres_only
def test_c7_a_chunk_that_waits_behind_a_rewrite_is_not_empty(db, lake, rewrite):
    db.create_t(2000)
    t = lake.follow(include=["id", "v"], equals="select id, v from t")
    run, gate = start_until(lake, "copy.read:*", 2)

    rewriter = db.session(f"begin; {rewrite}")
    gate.open()
    run.until(lambda: db.locks_on("t", granted=False), "the chunk waits for the lock")
    rewriter.execute("commit")
    run.catch_up(t)


@pytest.mark.parametrize("then", ["at once", "after the stream"])
def test_c7_a_truncate_between_reading_a_chunk_and_writing_it_leaves_no_rows(db, lake, then):
    db.create_t(2000)
    t = lake.follow()
    run, gate = start_until(lake, "copy.chunk:*", 2)
    db.sql("truncate t")
    if then == "after the stream":
        run.acknowledge(db)
    gate.open()
    run.catch_up(t)
    t.assert_rows([])


def test_parallel_workers_copy_a_table_that_keeps_changing(db, lake):
    db.create_toasted_t(5000, every=50)
    lake.source["copy_workers"] = 4
    t = lake.follow()
    run = lake.start("copy.chunk:*=sleep:30")

    def change_until_live():
        db.sql("""update t set v = v + 1 where random() < 0.02;
                  update t set id = -id where random() < 0.01;
                  delete from t where random() < 0.001""")
        return t.is_live()

    run.until(change_until_live, "the copy ends")
    run.catch_up(t)


def test_ctrl_c_during_a_copy_keeps_the_chunks_that_are_done(db, lake):
    db.create_t(20_000)
    lake.config["commit_interval"] = "1h"
    t = lake.follow()
    read = lake.trace("copy.read:*")
    run = lake.start(read, "copy.read:*=sleep:200")
    run.until(lambda: len(read.steps()) > 4, "a few chunks are read")
    run.interrupt()

    status = t.status()
    assert status["state"] == "copying"
    assert 0 < status["copied"] < 1
    lake.sync()
    t.assert_matches_source()


def test_once_does_not_report_success_when_it_is_interrupted(db, lake):
    db.create_t(20_000)
    lake.follow()
    lake.write_config()
    read = lake.trace("copy.read:*")
    run = lake.spawn("run", "--once", faults=[read, "copy.read:*=sleep:200"])
    run.until(read.steps, "the copy has begun")
    run.send(signal.SIGTERM)
    run.fails("before the tables had caught up")


@postgres_only
def test_ctrl_c_ends_a_wait_for_somebody_elses_transaction(db, lake):
    db.create_t(3)
    t = lake.follow()
    blocker = db.session("begin; update t set v = 0")
    run = lake.start()
    run.until(db.slots, "the slot is being created")
    run.interrupt()

    blocker.execute("commit")
    lake.sync()
    t.assert_matches_source()
