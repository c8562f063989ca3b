"""Connecting, `init` and `doctor`."""

import re
import shlex
import socket
import threading

import pytest
import yaml

from tests.harness.database import PASSWORD
from tests.harness.mysql import WITHOUT_GTIDS
from tests.harness.sources import mysql_only
from tests.harness.table import Query

pytestmark = mysql_only


@pytest.fixture
def t(db, lake):
    db.sql("create table t (id int primary key, v int); insert into t values (1, 1)")
    return lake.follow()


def run_remedies(db, output):
    statements = re.findall(r"(?<!RDS: )[Rr]un: ((?:grant|set|alter) [^;]*;)", output)
    for statement in statements:
        db.sql(statement)
    return statements


@pytest.mark.parametrize("mode", ["DISABLED", "PREFERRED", "REQUIRED", "VERIFY_CA"])
def test_the_default_authentication_works_with_tls_and_without(db, lake, t, mode):
    role = db.create_role("select, process, replication client, replication slave")
    if mode != "DISABLED":
        db.sql(f"alter user {role} require ssl")
    ca = f"&ssl-ca={db.server.data}/ca.pem" if mode == "VERIFY_CA" else ""
    lake.source["url"] = f"{db.url(role)}?ssl-mode={mode}{ca}"
    lake.sync()
    db.sql("flush privileges; update t set v = 2")  # The server forgets the cached password.
    lake.sync()
    t.assert_matches_source()
    assert lake.places_that_hold(PASSWORD) == []


def test_a_certificate_of_another_authority_or_host_is_refused(db, lake, t):
    for options, word in [
        (f"ssl-ca={db.server.data}/client-cert.pem", "not trusted"),
        (f"ssl-mode=VERIFY_IDENTITY&ssl-ca={db.server.data}/ca.pem", "another host"),
    ]:
        lake.source["url"] = f"{db.url()}?{options}"
        doctor = lake.command("doctor")
        assert doctor.status == 1 and word in doctor.output


def test_a_user_who_must_show_a_certificate_can(db, lake, t):
    role = db.create_role()
    db.sql(f"alter user {role} require x509")
    lake.source["url"] = db.url(role)
    lake.once().fails("access denied", status=(1, 2))
    files = db.server.data
    lake.source["url"] += f"?ssl-cert={files}/client-cert.pem&ssl-key={files}/client-key.pem"
    lake.sync()
    t.assert_matches_source()


@pytest.mark.private_server(tls_version="")
def test_required_tls_is_not_given_up(db, lake, t):
    lake.sync()
    lake.source["url"] += "?ssl-mode=REQUIRED"
    assert "SSL is required" in lake.command("doctor").output


def test_password_command_gives_the_password_and_a_wrong_one_is_not_shown(db, lake, t):
    role = db.create_role()
    lake.source["url"] = db.url(role, "wR0ng")
    lake.once().fails("access denied", "password", status=(1, 2))
    lake.source["password_command"] = (
        f'[ "$MYSQL_USER $MYSQL_HOST $MYSQL_TCP_PORT" = "{role} 127.0.0.1 {db.server.port}" ]'
        f" && echo {shlex.quote(PASSWORD)}"
    )
    lake.sync()
    t.assert_matches_source()
    assert lake.places_that_hold("wR0ng") + lake.places_that_hold(PASSWORD) == []


@pytest.mark.parametrize(
    "url",
    [
        "mysql://me:sEc/ReT@127.0.0.1/db",
        "mysql://me:1/sEcReT@127.0.0.1/db",
        "mysql://me:sEc#ReT@127.0.0.1/db",
        "mysql://me:sEcReT@127.0.0.1/db?sslmode=require",
        "postgres://me:sEcReT@127.0.0.1/db",
    ],
)
def test_a_malformed_url_is_refused_and_not_shown(lake, t, url):
    lake.source["url"] = url
    assert "sEc" not in lake.once().fails("url", status=(2,)).log


def test_ctrl_c_ends_a_wait_for_a_server_that_says_nothing(lake, t):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        lake.source["url"] = f"mysql://me@127.0.0.1:{silent.getsockname()[1]}/db"
        run = lake.start()
        with silent.accept()[0]:
            run.interrupt()


def test_init_writes_a_config_that_runs(db, lake):
    db.sql("""create table a (id int primary key); create table keyless (v int);
              create table old (id int primary key) engine = MyISAM; create view w as select 1;
              create schema elsewhere; create table elsewhere.b (id int primary key);
              insert into a values (1)""")
    url = db.url(db.create_role())
    report = lake.spawn("init", url).succeeds().output
    assert "1 table" in report and "keyless" in report and "MyISAM" in report
    config = (lake.folder / "headwater.yaml").read_text()
    assert PASSWORD not in config and list(yaml.safe_load(config)["tables"]) == ["raw.a"]
    lake.environment["APP_URL"] = url
    lake.spawn("doctor").succeeds()
    lake.spawn("run", "--once").succeeds()
    lake.table("raw.a", Query(db, "select * from a")).assert_matches_source()


def test_a_name_without_a_schema_is_in_the_urls_database(db, lake, t):
    lake.tables["raw.t"] = {"from": db.name}
    lake.sync()
    t.assert_matches_source()
    lake.source["url"] = db.server.url()
    lake.once().fails("table", "database.t", status=(2,))


@pytest.mark.private_server(binlog_format="MIXED", binlog_expire_logs_seconds=600, **WITHOUT_GTIDS)
def test_doctor_prints_the_statements_that_mend_a_server(db, lake, t):
    lake.source["url"] = db.url(db.create_role("usage"))
    lake.once().fails("binlog_format", "set persist", status=(1, 2))
    doctor = lake.command("doctor")
    assert doctor.status == 1
    account = f"'{db.name}_user'@'%'"
    assert run_remedies(db, doctor.output)[:2] == [
        "set persist binlog_format = 'ROW';",
        f"grant replication client, replication slave, process on *.* to {account};",
    ]
    assert "binlog_expire_logs_seconds" in doctor.output and "grant select" in doctor.output
    assert run_remedies(db, lake.command("doctor").succeeds().output) == []
    lake.sync()
    t.assert_matches_source()


@pytest.mark.parametrize(
    "words",
    [
        pytest.param("no binlog", marks=pytest.mark.private_server(skip_log_bin="")),
        pytest.param("leaves out", marks=pytest.mark.private_server(binlog_do_db="elsewhere")),
    ],
)
def test_a_server_that_does_not_log_the_table_is_refused(lake, t, words):
    assert words in lake.command("doctor").output
    lake.once().fails(words, status=(1, 2))


@pytest.mark.parametrize(
    ("definition", "word"),
    [
        ("table t (id int, v int)", "primary key"),
        ("table t (id text, primary key (id(9)))", "whole columns"),
        ("table t (id int primary key) engine = MyISAM", "InnoDB"),
        ("view t as select 1 as id", "view"),
        ("table u (id int primary key)", "does not exist"),
    ],
)
def test_a_table_that_cannot_be_followed_is_refused_with_a_remedy(db, lake, definition, word):
    db.sql(f"create {definition}")
    t = lake.follow()
    assert word in lake.command("doctor").output
    lake.once().fails("raw.t", word)
    t.assert_stopped(word)


def test_a_second_run_is_refused_and_teardown_has_nothing_to_do(db, lake, t):
    run = lake.start()
    run.catch_up(t)
    lake.once().fails("in use", "other `headwater run`")
    assert "nothing" in lake.command("teardown", db.name).succeeds().output
    assert t.status()["slots"] == []


def test_names_that_need_quotes_stay_names(db, lake):
    db.sql("create table `a'b``c\\\\` (`i``d` varchar(9) primary key, `select` int)")
    db.sql("insert into `a'b``c\\\\` values ('x\\\\', 1), ('\"', 2)")
    lake.source |= {"copy_chunk_size": "1KiB"}
    t = lake.follow("a'b`c\\\\", name="raw.t", equals="select * from `a'b``c\\\\`")
    lake.sync()
    db.sql("alter table `a'b``c\\\\` rename column `select` to `from`")
    lake.sync_without_copy()
    t.assert_matches_source()


def test_mariadb_is_refused_by_name(lake, t):
    """Its greeting is all that is looked at, so the test plays that."""
    greeting = (
        b"\x0a5.5.5-11.4.2-MariaDB\0\1\0\0\0" + b"12345678\0\xfe\xf7\x2d\x02\0\xff\x81\x15"
    ) + (bytes(10) + b"123456789012\0mysql_native_password\0")

    def packet(number, payload):
        return len(payload).to_bytes(3, "little") + bytes([number]) + payload

    def serve(server):
        with server.accept()[0] as client:
            client.sendall(packet(0, greeting))
            client.recv(4096)
            client.sendall(packet(2, b"\0\0\0\2\0\0\0"))
            client.recv(4096)

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=serve, args=[server], daemon=True).start()
        lake.source["url"] = f"mysql://me@127.0.0.1:{server.getsockname()[1]}/db"
        lake.once().fails("MariaDB", "11.4.2", status=(1, 2))
