"""Logging in, losing the connection, and being told to stop."""

import signal
import subprocess

import pytest

from tests.harness.database import PASSWORD
from tests.harness.lake import SMALL_CHUNKS
from tests.harness.sources import every_source, postgres_only

pytestmark = every_source


def test_a_terminated_stream_is_replaced(db, lake):
    db.create_t(10)
    t = lake.follow()
    run = lake.start()
    for id in 1, 2, 3:
        run.catch_up(t)
        db.sql("update t set v = v + 1")
        db.terminate_streamer()
        db.sql(f"delete from t where id = {id}")
    run.catch_up(t)
    assert "warning" in run.interrupt().log


def test_a_copy_survives_the_loss_of_all_its_connections(db, lake):
    db.create_t(4000)
    lake.source |= SMALL_CHUNKS
    t = lake.follow()
    gate = lake.gate("copy.read:*", 3)
    run = lake.start(gate)
    run.reach(gate)
    db.terminate_others()
    db.sql("delete from t where id in (1, 4000)")
    gate.open()
    run.catch_up(t)


@pytest.mark.private_server
@pytest.mark.parametrize("end", ["stop", "crash"])
def test_it_reconnects_when_the_server_is_back(db, lake, end):
    db.create_t(10)
    t = lake.follow()
    run = lake.start()
    run.catch_up(t)
    db.sql("update t set v = v + 1")
    run.acknowledge(db)
    db.sql("delete from t where id = 1")

    db.disconnect()
    getattr(db.server, end)()
    run.logs("cannot connect.*connection refused")
    db.server.start()
    db.sql("update t set v = v + 1")
    run.catch_up(t)
    run.interrupt()


def make_certificate(server, folder, name):
    subprocess.run(
        [server.bin / "openssl", "req", "-x509", "-nodes", "-days", "2", "-subj", "/CN=127.0.0.1"]
        + ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1"]
        + ["-keyout", folder / f"{name}.key", "-out", folder / f"{name}.crt"],
        check=True,
        capture_output=True,
    )
    return folder / f"{name}.crt"


@postgres_only
@pytest.mark.private_server
def test_tls_and_scram_for_a_user_who_is_no_superuser(db, lake, tmp_path):
    server = db.server
    trusted = make_certificate(server, tmp_path, "server")
    for name in "server.crt", "server.key":
        server.write_file(name, (tmp_path / name).read_text())
    server.write_file(
        "pg_hba.conf",
        "host all postgres 127.0.0.1/32 trust\nhostssl all all 127.0.0.1/32 scram-sha-256\n",
    )
    server.settings["ssl"] = "on"
    server.restart()

    db.create_t(10)
    role = db.create_role()
    db.sql(f"grant create on database {db.name} to {role}; alter table t owner to {role}")
    url = f"{db.url(role)}?sslmode=verify-full&channel_binding=require&sslrootcert="
    lake.source["url"] = f"{url}{trusted}"
    t = lake.follow()
    lake.sync()
    db.sql("insert into t select i, i from generate_series(11, 100000) i")
    lake.sync()
    t.assert_matches_source()

    lake.source["url"] = f"{url}{make_certificate(server, tmp_path, 'stranger')}"
    assert "certificate" in lake.command("doctor").output
    assert lake.places_that_hold(PASSWORD) == []


@postgres_only
def test_a_keyword_connection_string_works(db, lake):
    db.create_t(3)
    lake.source["url"] = f"host=127.0.0.1 port={db.server.port} user=postgres dbname={db.name}"
    t = lake.follow()
    lake.sync()
    t.assert_matches_source()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=lambda each: each.name)
def test_a_signal_ends_the_run_cleanly_and_frees_the_source(db, lake, number):
    db.create_t(10)
    t = lake.follow()
    run = lake.start()
    run.catch_up(t)
    db.sql("update t set v = 0")
    run.send(number)
    assert "error" not in run.succeeds().log
    assert not t.status()["running"]
    lake.sync()
    t.assert_matches_source()


def test_a_second_process_waits_for_the_first_and_takes_over(db, lake):
    db.create_t(10)
    t = lake.follow()
    first = lake.start()
    first.catch_up(t)
    second = lake.start(elsewhere=True)
    second.logs(f"warning.*{db.claim}.*in use")

    db.sql("update t set v = 0")
    first.kill()
    second.catch_up(t)
