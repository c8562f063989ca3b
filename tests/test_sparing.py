"""Sparing production: a limit on the copy's rate, a standby to read from, short-lived passwords."""

import shlex
import signal
import time

import pytest

from tests.harness.database import PASSWORD
from tests.harness.lake import SMALL_CHUNKS
from tests.harness.sources import every_source, postgres_only
from tests.harness.standby import Standby

pytestmark = every_source


@pytest.fixture
def t(db, lake):
    db.create_t(2000)
    lake.source |= SMALL_CHUNKS
    return lake.follow()


def copies_on(server):
    return server.log.read_text().lower().count("to stdout")


def test_the_copy_is_no_faster_than_copy_rate(db, lake):
    db.sql("""create table t (id int primary key, pad text);
              insert into t select i, repeat('x', 1000) from generate_series(1, 1000) i""")
    lake.source |= {"copy_rate": "256KiB", "copy_chunk_size": "32KiB", "copy_workers": 4}
    t = lake.follow()
    start = time.monotonic()
    lake.sync()
    assert time.monotonic() - start > 2.5  # Four seconds' worth, less a first burst.
    t.assert_matches_source()


def test_a_slowed_copy_holds_up_neither_the_stream_nor_ctrl_c(db, lake, t):
    lake.source["copy_rate"] = "1KiB"
    reads = lake.trace("copy.read:*")
    run = lake.start(reads)
    run.until(reads.steps, "the copy has begun")
    db.sql("insert into t values (0, 0)")
    run.until(lambda: t.exists() and t.snapshots() and t.rows("id = 0"), "the insert arrives")
    assert not t.is_live()
    run.interrupt()


@pytest.mark.private_server(log_statement="all")
@postgres_only
def test_the_copy_reads_from_the_standby(db, lake, t):
    with Standby(db.server) as standby:
        lake.source["copy_from"] = standby.url(db.name)
        lake.sync()
        db.sql("delete from t where id = 1")
        lake.sync()
        t.assert_matches_source()
        assert copies_on(standby) > 1 and copies_on(db.server) == 0


@pytest.mark.private_server
@pytest.mark.parametrize("paused", ["before the copy", "during the copy"])
@postgres_only
def test_a_standby_that_is_behind_gives_no_stale_rows(db, lake, t, paused):
    with Standby(db.server) as standby:
        lake.source["copy_from"] = standby.url(db.name)
        change = "update t set v = 0 where id % 2 = 0; delete from t where id > 1990"
        if paused == "before the copy":
            standby.pause()
            db.sql(change)
            run = lake.start()
            run.until(db.streamer, "it streams")
            run.acknowledge(db)
        else:
            gate = lake.gate("copy.read:*", 2)
            run = lake.start(gate)
            run.reach(gate)
            standby.pause()
            db.sql(change)
            run.acknowledge(db)
            gate.open()
        db.sql("insert into t values (0, 0)")
        run.acknowledge(db)
        assert not t.is_live()

        standby.resume()
        run.catch_up(t)


@postgres_only
def test_a_copy_from_that_is_another_database_is_refused(db, lake, t):
    lake.source["copy_from"] = db.server.url("postgres")
    lake.once().fails("copy_from")
    assert not t.is_live()


@postgres_only
def test_password_command_runs_at_each_connection(db, lake, t, tmp_path):
    role = db.create_role("superuser")
    token, calls = tmp_path / "token", tmp_path / "calls"
    token.write_text(f"{PASSWORD}\n")
    lake.source["url"] = db.url(role, password="")
    lake.source["password_command"] = (
        f'echo "$PGHOST $PGPORT $PGUSER $PGDATABASE" >> {shlex.quote(str(calls))};'
        f" cat {shlex.quote(str(token))}"
    )
    run = lake.start()
    run.catch_up(t)
    assert set(calls.read_text().splitlines()) == {f"127.0.0.1 {db.server.port} {role} {db.name}"}

    second = "a sEcOnd/tOken?with=signs&'quotes\\"
    run.freeze()
    token.write_text(second)
    db.sql(f"alter role {role} password $${second}$$")
    db.sql("select pg_terminate_backend(pid) from pg_stat_activity where usename = %s", role)
    db.sql("delete from t where id = 1")
    run.send(signal.SIGCONT)
    run.catch_up(t)
    run.interrupt()
    lake.command("doctor").succeeds()
    assert lake.places_that_hold(PASSWORD) + lake.places_that_hold("sEcOnd") == []


@postgres_only
def test_a_password_command_that_fails_is_named_and_its_output_is_not_shown(db, lake, t):
    lake.source["url"] = db.url(db.create_role("superuser"), password="")
    lake.source["password_command"] = f"echo {PASSWORD}; exit 3"
    lake.once().fails("password_command")
    assert lake.places_that_hold(PASSWORD) == []


@pytest.mark.parametrize("key", ["copy_rate", "max_retained_log"])
@postgres_only
def test_a_limit_that_is_no_size_is_refused(lake, t, key):
    lake.source[key] = "plenty"
    lake.once().fails("plenty", status=(2,))
