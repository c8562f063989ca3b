"""Transactions larger than memory, and what may happen in the middle of one."""

import signal
from datetime import timedelta

import pytest

from tests.harness.faults import DATA_FILE
from tests.harness.relay import Relay
from tests.harness.sources import every_source, postgres_only

pytestmark = every_source

MIB = 2**20
TOTALS = "select count(*), sum(id), sum(v), sum(length(pad)) from t"


def create_padded_t(db):
    db.sql("""create table t (id int primary key, v int, pad text);
              insert into t values (-1, 0, 'first'), (-2, 0, 'second')""")


def insert_rows(count, width):
    return f"""insert into t select i, i, repeat(md5(i::text), {width // 32})
               from generate_series(1, {count}) i"""


def stall_the_store_under_one_transaction(db, lake, rows, width, timeout, stall, patience):
    """Returns the run, once the transaction has arrived whole over one unbroken connection."""
    db.time_out_streams_after(timeout)
    create_padded_t(db)
    t = lake.follow()
    lake.sync()
    before = db.rows(TOTALS)
    copied = len(t.snapshots())

    db.terminate_others()  # MySQL is slow to notice that the last run has gone.
    gate = lake.gate(DATA_FILE)
    run = lake.start(gate)
    streamer = run.until(db.streamer, "it is streaming")
    db.sql(f"""update t set v = 1 where id = -1;
               {insert_rows(rows, width)};
               update t set v = 0 where id between 1 and 1000;
               delete from t where id between 1001 and 2000 or id = -2""")
    position = db.position()
    run.until(gate.is_reached, "the store is stalled", patience)

    def is_still_answered():
        assert db.streamer() == streamer, "the server hung up"
        return db.stream_has_outlasted(stall_ends)

    stall_ends = db.value("select now()") + stall
    run.until(is_still_answered, "keepalives have outlasted the stall")
    gate.open()
    run.until(lambda: db.has_passed(position), "the transaction is acknowledged", patience)

    assert db.streamer() == streamer
    after = db.rows(TOTALS)
    assert t.query(TOTALS) == after
    for snapshot in t.snapshots()[copied:]:
        assert t.query(TOTALS, snapshot) in (before, after)
    return run


def test_p6_a_transaction_larger_than_memory_appears_at_once(db, lake):
    lake.config["memory_limit"] = "128MiB"
    timeout, stall = timedelta(seconds=2), timedelta(seconds=5)
    run = stall_the_store_under_one_transaction(
        db, lake, 400_000, 384, timeout, stall, patience=120
    )
    run.assert_peak_memory_under(128 * MIB)


@pytest.mark.soak
@pytest.mark.private_server
@postgres_only
def test_p6_twenty_million_rows_stay_under_the_memory_limit(db, lake):
    lake.config["memory_limit"] = "1GiB"
    timeout, stall = timedelta(seconds=5), timedelta(seconds=30)
    run = stall_the_store_under_one_transaction(
        db, lake, 20_000_000, 64, timeout, stall, patience=3600
    )
    run.assert_peak_memory_under(1024 * MIB)


@pytest.fixture
def halfway(db, lake):
    """A run that has one small transaction, and 24 MiB of a larger one whose rest never comes."""
    create_padded_t(db)
    lake.config |= {"memory_limit": "128MiB", "commit_interval": "1h"}
    t = lake.follow()
    lake.sync()
    db.sql("update t set v = 1 where id = -1")
    db.sql(f"delete from t where id = -2; {insert_rows(30_000, 1024)}")

    with Relay(db.server.port, limit=24 * MIB) as relay:
        lake.source["url"] = db.url().replace(f":{db.server.port}/", f":{relay.port}/")
        run = lake.start()
        lake.source["url"] = db.url()
        run.until(relay.stalled.is_set, "the network has stalled")
        yield t, run, relay


def test_ctrl_c_in_the_middle_of_a_transaction_commits_only_what_is_whole(db, lake, halfway):
    t, run, _ = halfway
    run.interrupt()
    t.assert_rows([(-1, 1, "first"), (-2, 0, "second")])
    lake.sync()
    assert t.query(TOTALS) == db.rows(TOTALS)


def test_a_kill_in_the_middle_of_a_transaction_shows_none_of_it(db, lake, halfway):
    t, run, _ = halfway
    run.kill()
    assert t.query("select id from t") == [(-2,), (-1,)]
    lake.sync()
    assert t.query(TOTALS) == db.rows(TOTALS)


def test_a_connection_lost_in_the_middle_of_a_transaction_repeats_none_of_it(db, lake, halfway):
    t, run, relay = halfway
    streamer = db.streamer()
    relay.cut()
    run.until(lambda: db.streamer() not in (None, streamer), "it has reconnected")
    run.send(signal.SIGTERM)
    run.succeeds()
    lake.sync()
    assert t.query(TOTALS) == db.rows(TOTALS)
    assert {len(rows) for rows in t.live_history()} == {2, 30_001}
