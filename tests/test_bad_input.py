"""Each mistake gives its cause and its remedy, with no stack trace and nothing lost."""

import random
import socket

import pytest

from tests.harness.damage import DAMAGES
from tests.harness.database import PASSWORD
from tests.harness.faults import DATA_FILE


@pytest.fixture
def t(db, lake):
    db.create_t(3)
    return lake.follow()


def assert_doctor_says(lake, *words):
    run = lake.command("doctor")
    assert run.status == 1
    for word in words:
        assert word.lower() in run.output.lower()


def test_a_wrong_password(db, lake, t):
    role = db.create_role("superuser")
    lake.source["url"] = db.url(role)
    lake.sync()
    db.sql("delete from t where id = 1")

    lake.source["url"] = db.url(role, password="wRong-one")
    lake.once().fails("password", role)
    t.assert_stopped("password")
    assert_doctor_says(lake, "password")

    lake.source["url"] = db.url(role)
    lake.command("doctor").succeeds()
    lake.sync()
    t.assert_matches_source()
    assert lake.places_that_hold("wRong-one") + lake.places_that_hold(PASSWORD) == []


def test_an_unreachable_host(db, lake, t):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        port = str(not_listening.getsockname()[1])
        lake.source["url"] = f"postgres://app:{PASSWORD}@127.0.0.1:{port}/app"
        lake.once().fails("127.0.0.1", port, "refused")
        assert_doctor_says(lake, port, "refused")

        run = lake.start()
        run.logs("warning.*refused")
        run.interrupt()
    assert lake.places_that_hold(PASSWORD) == []


def test_a_malformed_url_is_not_echoed(db, lake, t):
    lake.source["url"] = db.url(password=PASSWORD).replace("@", "%zz@")
    lake.once().fails("url")
    assert lake.places_that_hold(PASSWORD) == []


def test_a_database_that_does_not_exist(db, lake, t):
    lake.source["url"] = db.server.url("no_such_database")
    lake.once().fails("no_such_database")


def test_a_table_that_does_not_exist_stops_alone(lake, t):
    absent = lake.follow("absent")
    lake.once().fails("public.absent")
    absent.assert_stopped("absent")
    t.assert_matches_source()


@pytest.mark.private_server(wal_level="replica")
def test_wal_level_replica(db, lake, t):
    lake.once().fails("wal_level", "logical")
    assert_doctor_says(lake, "alter system set wal_level", "rds.logical_replication")
    assert db.publications() == []


@pytest.mark.private_server(max_replication_slots=1)
def test_no_free_slot(db, lake, t):
    db.create_slot("taken")
    assert_doctor_says(lake, "max_replication_slots")
    lake.once().fails("max_replication_slots")


RIGHTS = {
    "replication": ("alter role {role} replication", ["replication", "rds_replication"]),
    "create": ("grant create on database {database} to {role}", ["grant create on database"]),
    "owner": ("alter table t owner to {role}", ["owner"]),
    "usage": ("grant usage on schema public to {role}", ["usage"]),
}


@pytest.mark.parametrize("missing", RIGHTS)
def test_a_missing_right(db, lake, t, missing):
    role = db.create_role("noreplication")
    db.sql("revoke all on schema public from public")
    grants = {right: sql.format(role=role, database=db.name) for right, (sql, _) in RIGHTS.items()}
    db.sql(";".join(grant for right, grant in grants.items() if right != missing))
    lake.source["url"] = db.url(role)

    assert_doctor_says(lake, role, *RIGHTS[missing][1])
    lake.once().fails(role, "permission denied")

    db.sql(grants[missing])
    lake.command("doctor").succeeds()
    lake.sync()
    t.assert_matches_source()


def test_a_missing_right_to_select_beside_a_users_publication(db, lake, t):
    role = db.create_role()
    db.sql("create publication theirs for table t")
    lake.source |= {"url": db.url(role), "publication": "theirs"}
    assert_doctor_says(lake, "grant select")
    lake.once().fails("grant select")

    db.sql(f"grant select on t to {role}")
    lake.sync()
    t.assert_matches_source()


def test_row_security_never_thins_the_copy_in_silence(db, lake, t):
    role = db.create_role()
    db.sql(f"""create publication theirs for table t; grant select on t to {role};
               alter table t enable row level security; create policy few on t using (id = 1)""")
    lake.source |= {"url": db.url(role), "publication": "theirs"}
    lake.once().fails("bypassrls")
    assert not t.is_live()


@pytest.mark.parametrize(
    ("right", "wrong", "words"),
    [
        ("commit_interval", "comit_interval", ["comit_interval", "commit_interval"]),
        ("url:", "ulr:", ["ulr", "url"]),
        ("table:", "tabel:", ["tabel", "table"]),
        ("type: postgres", "type: postgress", ["postgress"]),
        ("50ms", "50", ["duration"]),
        ("from: ", "from: x", ["source"]),
        ("./lake", "${NO_SUCH_VARIABLE}", ["NO_SUCH_VARIABLE"]),
        ("    table:", "\ttable:", ["tab"]),
    ],
)
def test_a_typo_in_the_config_is_named_with_its_line(db, lake, t, right, wrong, words):
    config = lake.write_config()
    text = config.read_text()
    line = text[: text.index(right)].count("\n") + 1
    config.write_text(text.replace(right, wrong, 1))
    lake.spawn("run", "--once").fails(f"headwater.yaml:{line}", *words, status=(2,))
    assert db.slots() == []


def test_a_missing_config(lake):
    lake.spawn("status").fails("headwater.yaml", "init", status=(2,))


def test_names_that_the_config_lacks(db, lake, t):
    lake.command("get", "raw.tt", 1).fails("raw.tt", status=(2,))
    lake.command("teardown", "nope", "--yes").fails("nope", status=(2,))


@pytest.mark.parametrize("term", ["day(v)", "bucket(4, nope)", "week(v)"])
def test_a_partition_that_does_not_fit_the_table(lake, t, term):
    lake.follow(partition_by=[term])
    lake.once().fails(term.split("(")[0])
    assert not t.exists()


def test_a_full_disk_acknowledges_nothing_and_loses_nothing(db, lake, t):
    lake.sync()
    db.sql("update t set v = 0")
    position = db.position()
    lake.once(f"{DATA_FILE}=error").fails("no space left", "free some space")
    assert not db.has_passed(position)
    t.assert_rows([(1, 1), (2, 2), (3, 3)])

    lake.sync()
    t.assert_matches_source()


def test_run_outlasts_a_disk_that_is_full_for_a_while(db, lake, t):
    run = lake.start(*(f"{DATA_FILE}@{attempt}=error" for attempt in (1, 2, 3)))
    run.logs("warning.*no space left")
    run.catch_up(t)


def test_a_file_where_the_warehouse_should_be(lake, t):
    lake.warehouse.write_text("not a folder")
    assert_doctor_says(lake, "warehouse")
    lake.once().fails("lake")


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_damaged_cache_file_is_named_and_rebuilt(db, lake, damage):
    db.create_t(5000)
    t = lake.follow()
    lake.sync()
    [run, *_] = lake.index_runs()
    run.write_bytes(damage(run.read_bytes(), random.Random(1)))

    db.sql("update t set v = 0")
    log = lake.sync().log
    assert run.name in log and "damaged" in log
    t.assert_matches_source()
    assert "damaged" not in lake.sync().log


def test_a_cache_from_an_earlier_day_is_not_trusted(db, lake, t):
    lake.sync()
    earlier = {run: run.read_bytes() for run in lake.index_runs()}
    db.sql("update t set v = 0 where id = 1; insert into t values (4, 4)")
    lake.sync()

    for run in lake.index_runs():
        run.unlink()
    for run, content in earlier.items():
        run.write_bytes(content)
    db.sql("update t set v = 9")
    lake.sync()
    t.assert_matches_source()


@pytest.mark.parametrize("hint", ["1", "", "999"])
def test_a_wrong_version_hint_is_repaired(db, lake, t, hint):
    lake.sync()
    db.sql("delete from t where id = 1")
    lake.sync()
    (t.folder / "metadata/version-hint.text").write_text(hint)
    lake.sync()
    t.assert_matches_source()
