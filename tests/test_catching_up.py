"""Reading the log in batches while far behind, and streaming it again when close."""

import pytest

from tests.harness.faults import DATA_FILE
from tests.harness.relay import Relay
from tests.harness.waiting import wait_until

MIB = 2**20
TOTALS = "select count(*), sum(id), sum(v), sum(length(pad)) from t"
BATCH = "postgres.batch:*"
RENEWED = "postgres.stream.renewed:*"
IN_BATCHES = "reading it in batches"
STREAMING_AGAIN = "streaming .* again"

FAR = 300_000
ONE_BATCH = 500_000


@pytest.fixture
def t(db, lake):
    db.sql("""create table t (id serial primary key, v int, pad text);
              insert into t (v, pad) values (0, 'first')""")
    table = lake.follow()
    lake.sync()
    return table


def insert(rows, width=0):
    return f"""insert into t (v, pad)
               select i, repeat(md5(i::text), {width // 32}) from generate_series(1, {rows}) i"""


def fall_behind(db, rows, width=0, between=""):
    """Commits 1,000 rows at a time, and returns where they end once the first are a second old."""
    late = db.value("select now() + interval '1.2s'")
    db.sql(f"""do $$ begin
                 for n in 1..{rows // 1000} loop {insert(1000, width)}; {between} commit; end loop;
               end $$""")
    wait_until(lambda: db.value("select now() > %s", late), "the changes are late")
    return db.position()


def assert_equal(db, t):
    assert t.query(TOTALS) == db.rows(TOTALS)


def await_only_the_slot(db):
    wait_until(lambda: db.slots() == [db.slot], "the copy of the slot is gone")


def batch_reader(db):
    return db.value("""select active_pid from pg_replication_slots
                       where temporary and database = current_database()""")


def test_a_backlog_is_read_in_batches_and_what_follows_is_streamed(db, lake, t):
    fall_behind(db, ONE_BATCH + 100_000)
    db.sql("update t set v = -v where id % 1000 = 0; delete from t where id % 1001 = 0")
    batches = lake.trace(BATCH)
    run = lake.start(batches)
    run.logs(STREAMING_AGAIN)
    await_only_the_slot(db)

    db.sql("update t set v = 7 where id < 10")
    run.acknowledge(db)
    assert_equal(db, t)
    assert len(batches.steps()) == 2
    assert "warning" not in run.log
    run.interrupt()


def test_batches_and_the_stream_give_each_change_once_and_alike(db, lake):
    db.sql("""create table t (id serial primary key, v int, pad text);
              create table typed (id serial primary key, at timestamptz, n numeric(9, 3),
                                  words text[])""")
    typed = lake.follow("typed")
    t = lake.follow(keep="changes")
    lake.sync()
    row = "insert into typed (at, n, words) values (now(), n / 7.0, array['é', null]);"
    fall_behind(db, FAR, between=row)
    run = lake.start()
    run.logs(STREAMING_AGAIN)
    db.sql(insert(10))
    run.acknowledge(db)
    assert_equal(db, t)
    typed.assert_matches_source()


@pytest.mark.full
def test_the_slot_is_held_and_acknowledged_during_batches(db, lake, t):
    in_first_batch = fall_behind(db, FAR)
    fall_behind(db, 2 * ONE_BATCH - 200_000)
    second, third = lake.gate(BATCH, 2), lake.gate(BATCH, 3)
    run = lake.start(second, third)
    run.reach(second)
    walsender = db.streamer()
    lake.once().fails("is active")
    run.until(lambda: t.query("select count(*) from t") > [(FAR + 1,)], "a batch is committed")

    second.open()
    run.reach(third)
    run.until(lambda: db.has_passed(in_first_batch), "the first batch is acknowledged")
    assert db.streamer() == walsender
    third.open()
    run.acknowledge(db)
    assert_equal(db, t)


def test_the_slot_does_not_pass_what_is_read_but_not_committed(db, lake, t):
    db.sql(insert(1))
    first_change = db.position()
    fall_behind(db, FAR)
    run = lake.start(lake.gate(DATA_FILE))
    run.logs(STREAMING_AGAIN)
    assert not db.has_passed(first_change)
    run.kill()
    lake.sync()
    assert_equal(db, t)


@pytest.mark.parametrize("once", [True, False])
def test_the_log_that_was_read_in_batches_is_released(db, lake, t, once):
    fall_behind(db, FAR // 2)
    db.sql("checkpoint")
    end = fall_behind(db, FAR // 2)
    db.sql("checkpoint")
    db.sql(insert(1))
    released = "select restart_lsn >= %s from pg_replication_slots where slot_name = %s"
    run = lake.sync() if once else lake.start()
    run.until(lambda: db.value(released, end, db.slot), "the log is released")
    assert IN_BATCHES in run.log


@pytest.mark.parametrize(
    ("step", "nth"),
    [
        (BATCH, 2),
        pytest.param(BATCH, 1, marks=pytest.mark.full),
        pytest.param(RENEWED, 1, marks=pytest.mark.full),
    ],
)
def test_a_kill_loses_nothing_and_leaves_nothing_on_the_server(db, lake, t, step, nth):
    fall_behind(db, ONE_BATCH + 100_000)
    lake.start(f"{step}@{nth}=kill").is_killed()
    await_only_the_slot(db)
    lake.sync()
    assert_equal(db, t)
    await_only_the_slot(db)


@pytest.mark.full
def test_ctrl_c_during_batches_frees_the_slot(db, lake, t):
    fall_behind(db, ONE_BATCH + 100_000)
    run = lake.start()
    run.logs(IN_BATCHES)
    run.interrupt()
    await_only_the_slot(db)
    lake.sync()
    assert_equal(db, t)


@pytest.mark.full
def test_a_transaction_larger_than_memory_comes_in_one_batch_and_appears_at_once(db, lake, t):
    lake.config["memory_limit"] = "128MiB"
    fall_behind(db, 20_000, width=256)
    db.sql(insert(ONE_BATCH + 100_000, width=256))
    batches = lake.trace(BATCH)
    run = lake.start(batches)
    run.acknowledge(db)
    assert batches.steps()
    assert "cannot read" not in run.log
    run.assert_peak_memory_under(128 * MIB)
    assert_equal(db, t)
    counts = [t.query("select count(*) from t", each)[0][0] for each in t.snapshots()[-3:]]
    assert all(count <= 20_001 or count == counts[-1] for count in counts)


@pytest.mark.full
def test_a_connection_lost_in_the_middle_of_a_batch_repeats_none_of_it(db, lake, t):
    fall_behind(db, 20_000, width=128)
    db.sql(insert(FAR, width=128))
    with Relay(db.server.port, limit=24 * MIB) as relay:
        lake.source["url"] = db.url().replace(f":{db.server.port}/", f":{relay.port}/")
        run = lake.start()
        run.until(relay.stalled.is_set, "the network has stalled")
        assert batch_reader(db)
        relay.cut()
        run.acknowledge(db)
    assert_equal(db, t)


@pytest.mark.full
def test_a_batch_that_the_server_refuses_is_streamed(db, lake, t):
    fall_behind(db, FAR)
    db.set_default("temp_file_limit", "1MB")
    run = lake.sync()
    assert "temp_file_limit" in run.log
    assert "warning" not in run.log
    assert_equal(db, t)


@pytest.mark.parametrize(
    "_",
    [
        pytest.param(name, marks=pytest.mark.private_server(**{name: limit}), id=f"{name}={limit}")
        for name, limit in [
            ("max_replication_slots", 2),
            ("max_wal_senders", 1),
            ("max_wal_senders", 3),
        ]
    ],
)
def test_a_server_with_nothing_to_spare_streams(db, lake, t, _):
    fall_behind(db, FAR)
    run = lake.sync()
    assert IN_BATCHES not in run.log
    assert "warning" not in run.log
    assert_equal(db, t)


@pytest.mark.private_server(18)
def test_a_slot_that_waits_for_standbys_is_streamed(db, lake, t):
    db.sql("select pg_create_physical_replication_slot('standby', true)")
    db.sql("alter system set synchronized_standby_slots = 'standby'")
    db.sql("select pg_reload_conf()")
    fall_behind(db, FAR)
    advance = "select pg_replication_slot_advance('standby', pg_current_wal_lsn())"
    db.sql(advance)
    lake.write_config()
    run = lake.spawn("run", "--once")
    run.until(lambda: db.sql(advance) and run.status is not None, "it has caught up")
    assert IN_BATCHES not in run.succeeds().log
    assert_equal(db, t)


@pytest.mark.full
@pytest.mark.private_server(autovacuum="off")
def test_a_batch_does_not_wait_for_a_record_that_is_half_flushed(db, lake, t):
    fall_behind(db, ONE_BATCH + 100_000)
    first = lake.gate(BATCH)
    run = lake.start(first)
    run.reach(first)

    # It would flush the rest within 15 s.
    with db.frozen("backend_type = 'background writer'"):
        db.session("begin; select pg_logical_emit_message(true, 'pad', repeat('x', 100000))")
        at_a_page_end = "select (pg_current_wal_flush_lsn() - '0/0') %% 8192 = %s"
        run.until(lambda: db.value(at_a_page_end, 0), "the record's whole pages are flushed")
        first.open()
        run.logs(STREAMING_AGAIN)
        run.acknowledge(db)
    assert_equal(db, t)
