"""M6: positions, gaps and failover. And `start_at`, and reading from a replica."""

import contextlib
import itertools

import pytest

from tests.harness.lake import SMALL_CHUNKS
from tests.harness.mysql import WITHOUT_GTIDS, Mysql
from tests.harness.mysql_database import MysqlDatabase
from tests.harness.sources import mysql_only
from tests.harness.table import Query
from tests.harness.waiting import wait_until

pytestmark = mysql_only

by_gtid = pytest.mark.private_server(gtid_mode="ON")
in_both_modes = pytest.mark.parametrize(
    "mode",
    [
        pytest.param("gtid", marks=by_gtid),
        pytest.param("file", marks=pytest.mark.private_server(**WITHOUT_GTIDS)),
    ],
)

FOREIGN = "aaaaaaaa-0000-0000-0000-000000000000"


@pytest.fixture
def t(db, lake):
    db.sql("create table t (id int primary key, v int); insert into t values (1, 1), (2, 2)")
    return lake.follow()


def reset_binlog(db):
    return "reset master" if db.value("select version()") < "8.2" else "reset binary logs and gtids"


@pytest.fixture
def replica(db):
    """It replicates `db` from the start, and is writable."""
    with Mysql() as server:
        copy = MysqlDatabase(server, translates=False)
        copy.acknowledgements = db.acknowledgements
        copy.sql(f"""{reset_binlog(db)};
                     change replication source to source_host = '127.0.0.1', source_user = 'root',
                       source_port = {db.server.port}, source_auto_position = 1;
                     start replica""")
        yield copy
        with contextlib.suppress(Exception):
            copy.disconnect()


def replicate(db, replica):
    assert replica.value("select wait_for_executed_gtid_set(%s, 60)", db.position()) == 0


def write_rows(lake, *ids):
    t = lake.declare("raw.t", key=["id"], columns={"id": "int", "v": "int"})
    lake.write(t, [{"id": id, "v": id} for id in ids]).succeeds()


def commit_as(db, gtid, statement):
    db.sql(f"set gtid_next = '{gtid}'; {statement}; set gtid_next = automatic")


@by_gtid
def test_m6_a_set_with_holes_and_tags_is_kept_exactly(db, lake, t):
    tag = ":tag" if db.value("select version()") > "8.3" else ""
    lake.sync()
    for numbers in [5, 9, 2**40], [7, 1, 6]:
        for number in numbers:
            for prefix in {FOREIGN, FOREIGN + tag}:
                commit_as(db, f"{prefix}:{number}", "update t set v = v + 1")
        lake.sync_without_copy()
        t.assert_matches_source()
        assert t.status()["position"] == db.position()
    assert f"{FOREIGN}:1:5-7:9:{2**40}" in db.position()


@pytest.mark.private_server(**WITHOUT_GTIDS)
def test_m6_file_999999_comes_before_1000000(db, lake):
    db.sql(f"{reset_binlog(db)} to 999999; create table t (id int primary key)")
    t = lake.follow()
    lake.sync()
    for id in range(3):
        db.sql(f"insert into t values ({id}); flush binary logs; insert into t values ({id + 10})")
        lake.sync_without_copy()
        t.assert_matches_source()
        assert t.status()["position"] == db.position()
    assert db.position().startswith("binlog.1000002:")


@in_both_modes
def test_m6_a_purged_binlog_is_a_gap_only_if_it_was_needed(db, lake, t, mode):
    run = lake.start()
    run.catch_up(t)
    db.sql("update t set v = 0; flush binary logs")
    run.acknowledge(db)
    run.interrupt()
    db.sql(f"purge binary logs to '{db.sql('show binary logs')[-1][0]}'")
    db.disconnect()
    db.server.restart()
    db.sql("update t set v = 5")
    lake.sync_without_copy()
    t.assert_matches_source()

    db.sql("delete from t where id = 1")
    db.purge_log()
    lake.once().fails("gap", "purged", "headwater resync raw.t")
    t.assert_rows([(1, 5), (2, 5)])
    lake.resync(t)
    t.assert_matches_source()


@in_both_modes
@pytest.mark.parametrize("writes", [0, 9], ids=["shorter", "as long again"])
def test_m6_a_server_that_is_restored_from_a_backup_is_a_gap(db, lake, t, mode, writes):
    db.disconnect()
    db.server.back_up()
    db.sql("update t set v = 7 where id = 1")
    lake.sync()
    db.sql("update t set v = 8 where id = 1")
    lake.sync()
    db.disconnect()
    db.server.restore()
    for value in range(writes):
        db.sql(f"update t set v = {10 + value} where id = 2")
    lake.once().fails("gap", "restore", "headwater resync raw.t")
    lake.resync(t)
    t.assert_matches_source()


@by_gtid
def test_transactions_that_a_loaded_dump_declares_purged_are_a_gap(db, lake, t):
    run = lake.start()
    run.catch_up(t)
    db.sql(f"set global gtid_purged = '+{FOREIGN}:1-9'")
    run.logs("gap")


@by_gtid
def test_m6_failover_to_a_replica_and_back_needs_no_step(db, lake, t, replica):
    lake.source["url"] = [db.url(), replica.url()]
    log = lake.follow(name="raw.log", keep="changes")
    reads = lake.trace("copy.read:*")
    run = lake.start(reads)
    run.catch_up(t)
    run.until(log.is_live, "the log is copied")
    copied = reads.steps()
    db.sql("update t set v = 10 where id = 1")
    replicate(db, replica)
    db.disconnect()
    db.server.crash()

    replica.sql("stop replica; alter table t add note text; update t set v = 20 where id = 2")
    t.origin = Query(replica, "select * from t")
    run.catch_up(t)
    run.interrupt()

    db.server.start()  # It comes first in the list, and is behind.
    replica.sql("update t set v = 30 where id = 2")
    lake.sync(reads)
    t.assert_matches_source()
    assert reads.steps() == copied
    changes = "select row_number() over (order by _position), v from t where _op = 'update'"
    assert log.query(changes) == [(1, 10), (2, 20), (3, 30)]


@by_gtid
def test_m6_a_planned_switchover_is_followed(db, lake, t, replica):
    replicate(db, replica)
    lake.source["url"] = [db.url(), replica.url()]
    run = lake.start()
    run.catch_up(t)
    db.sql("set global super_read_only = on")
    replica.sql("stop replica; reset replica all; insert into t values (3, 3)")
    t.origin = Query(replica, "select * from t")
    run.catch_up(t)


@by_gtid
@pytest.mark.parametrize("promoted", [False, True], ids=["the primary is back", "it is gone"])
def test_m6_a_replica_that_lags_is_waited_for_until_it_is_promoted(db, lake, t, replica, promoted):
    replicate(db, replica)
    replica.sql("stop replica")
    lake.source["url"] = [db.url(), replica.url()]
    db.sql("insert into t values (3, 3)")
    lake.sync()
    db.disconnect()
    db.server.stop()
    reads = lake.trace("copy.read:*")
    run = lake.start(reads)
    run.logs("waiting for the replica")
    if promoted:
        run.interrupt()
        replica.sql("reset replica all")
        lake.once().fails("gap", "lacks")
    else:
        db.server.start()
        replica.sql("start replica")
        db.sql("insert into t values (4, 4)")
        run.catch_up(t)
        assert not reads.steps()


@by_gtid
def test_m6_a_replica_that_lacks_what_was_read_is_a_gap(db, lake, t, replica):
    replicate(db, replica)
    replica.sql("stop replica")
    db.sql("delete from t where id = 1")
    lake.sync()
    lake.source["url"] = replica.url()
    lake.once().fails("gap", "lacks", "failover")

    replica.sql("start replica")
    replicate(db, replica)
    db.sql("update t set v = 0")
    replicate(db, replica)
    lake.sync_without_copy()
    t.assert_matches_source()


@by_gtid
def test_m6_a_server_with_transactions_in_another_order_repeats_and_skips_none(
    db, lake, t, replica
):
    db.sql("create table u like t; insert into u values (1, 1)")
    logs = [lake.follow(name, name=f"raw.{name}_log", keep="changes") for name in "tu"]
    lake.sync()
    replicate(db, replica)
    for _ in range(2):
        replica.sql("update t set v = v + 100 where id = 2")
    db.sql("update t set v = 2 where id = 1; update u set v = 2; update t set v = 3 where id = 1")
    lake.command("run", "--once", "--select", "raw.t*").succeeds()
    replicate(db, replica)

    lake.source["url"] = replica.url()
    for _ in range(2):
        lake.sync_without_copy()
    changes = "select id, v from t where _op = 'update'"
    assert logs[0].query(changes) == [(1, 2), (1, 3), (2, 102), (2, 202)]
    assert logs[1].query(changes) == [(1, 2)]


@by_gtid
def test_the_copy_reads_from_a_replica_once_that_has_caught_up(db, lake, t, replica):
    replicate(db, replica)
    replica.sql("stop replica")
    db.sql("update t set v = 0")
    lake.source |= SMALL_CHUNKS | {"copy_from": replica.url()}
    assert "replica of this server" in lake.command("doctor").succeeds().output
    run = lake.start()
    run.logs("waiting for the replica")
    assert not t.is_live()
    replica.sql("start replica")
    run.catch_up(t)


@pytest.mark.full
@by_gtid
def test_a_replica_that_stands_still_is_named_after_a_minute(db, lake, t, replica):
    replicate(db, replica)
    replica.sql("stop replica")
    db.sql("update t set v = 0")
    lake.source["copy_from"] = replica.url()
    run = lake.start()
    run.until(lambda: "has applied none" in run.log, "it gives up waiting", patience=120)
    assert f":{replica.server.port}" in run.log and "show replica status" in run.log
    replica.sql("start replica")
    run.catch_up(t)


@pytest.mark.parametrize(
    "mode", ["gtid", pytest.param("file", marks=pytest.mark.private_server(**WITHOUT_GTIDS))]
)
def test_start_at_goes_on_from_rows_that_were_written_with_no_copy(db, lake, t, mode):
    start = db.position()
    db.sql("update t set v = 10 where id = 1; insert into t values (3, 3)")
    write_rows(lake, 1, 2)

    lake.follow(start_at=start)
    assert start in lake.command("run", "--dry-run").succeeds().output
    lake.sync_without_copy()
    t.assert_matches_source()
    db.sql("delete from t where id = 2")
    lake.sync_without_copy()
    t.assert_matches_source()
    assert lake.verify(t)["compared"] == 2


def test_a_kill_at_each_step_of_taking_over_with_start_at_loses_no_row(db, lake, t):
    start = db.position()
    db.sql("update t set v = 10 where id = 1; insert into t values (3, 3)")
    for nth in itertools.count(1):
        lake.reset()
        write_rows(lake, 1, 2)
        lake.follow(start_at=start)
        run = lake.once(f"store.*@{nth}=kill").wait()
        assert t.rows() in ([(1, 1), (2, 2)], [(1, 10), (2, 2)], t.source_rows())
        lake.sync_without_copy()
        t.assert_matches_source()
        if run.status == 0:
            break
    assert nth > 3


@pytest.mark.parametrize("options", [{"mask": {"v": "redact"}}, {"where": "id = 1"}], ids=str)
def test_start_at_keeps_no_value_that_a_mask_or_where_withholds(db, lake, options):
    rows = [{"id": 1, "v": "open"}, {"id": 2, "v": "secret"}]
    db.sql(
        "create table t (id int primary key, v text); insert t values (1, 'open'), (2, 'secret')"
    )
    lake.write(lake.declare("raw.t", key=["id"], columns={"id": "int"}), rows).succeeds()
    t, copied = lake.follow(start_at=db.position(), **options), lake.follow(name="raw.u", **options)
    assert "headwater erase" in lake.sync().log
    assert t.rows() == copied.rows() and "secret" not in str(t.rows())


def test_a_start_at_that_is_refused_and_removed_leaves_no_deleted_row(db, lake, t):
    write_rows(lake, 1, 2)
    lake.follow(start_at=db.position())
    db.sql("delete from t where id = 2")
    db.purge_log()
    lake.once().fails("start_at", "remove it")
    lake.follow()
    lake.sync()
    t.assert_matches_source()


def test_start_at_warns_of_a_table_that_has_no_rows(db, lake, t):
    lake.follow(start_at=db.position())
    assert "only those that change after start_at" in lake.sync().log


@pytest.mark.private_server(**WITHOUT_GTIDS)
def test_start_at_within_a_transaction_is_refused(db, lake, t):
    file, start = db.position().split(":")
    db.sql("update t set v = 0")
    map_at = db.sql(f"show binlog events in '{file}' from {start}")[2][1]
    for place in map_at, map_at + 3:
        lake.follow(start_at=f"{file}:{place}")
        lake.once().fails("cannot begin at start_at", "no transaction begins there")


def test_start_at_names_both_types_of_a_column_that_differs(db, lake, t):
    lake.write(
        lake.declare("raw.t", key=["id"], columns={"id": "int"}), [{"id": 1, "v": "a"}]
    ).succeeds()
    lake.follow(start_at=db.position())
    lake.once().fails('"v" has the type string', "gives int")


def test_start_at_copies_a_table_that_lacks_a_column_and_drops_none(db, lake, t):
    tables = {"raw.t": {"id": "int"}, "raw.wide": {"id": "int", "v": "int", "w": "int"}}
    for name, columns in tables.items():
        lake.write(lake.declare(name, key=["id"], columns=columns), [{"id": 9}]).succeeds()
        wide = lake.follow(name=name, start_at=db.position())
    lake.once().fails("raw.wide", 'no column "w"')
    t.assert_matches_source()
    wide.assert_rows([(9, None, None)])


def test_start_at_is_not_for_a_shard_that_is_found_later(db, lake):
    for schema in "s1", "late":
        db.sql(f"""create schema {schema}; create table {schema}.t (id int primary key);
                   insert into {schema}.t values (1)""")
    t = lake.follow("s*.t", name="raw.t", start_at=db.position())
    lake.sync_without_copy()
    lake.tables["raw.t"]["table"] = "*.t"
    lake.sync()
    assert t.query("select _shard like '%late%', id from t") == [(True, 1)]


@by_gtid
def test_a_copy_is_not_ahead_of_a_source_that_is_a_replica(db, lake, t, replica):
    replicate(db, replica)
    replica.sql("stop replica")
    db.sql("update t set v = 0")
    lake.source |= {"url": replica.url(), "copy_from": db.url()}
    run = lake.start()
    run.logs("waiting for the replica")
    assert not t.is_live()
    replica.sql("start replica")
    run.catch_up(t)


def test_start_at_before_an_alteration_copies_and_before_a_purge_is_refused(db, lake, t):
    start = db.position()
    db.sql("insert into t values (3, 3); alter table t modify v int first")
    lake.follow(start_at=start)
    assert "altered after start_at" in lake.sync().log
    t.assert_matches_source()

    db.purge_log()
    lake.follow(name="raw.late", start_at=start)
    lake.once().fails("raw.late", "start_at", "purged")
    lake.follow(name="raw.late", start_at="yesterday")
    lake.once().fails("start_at", "position", status=(2,))


SEMI_SYNC = {
    "plugin_load": "semisync_source.so",
    "loose_rpl_semi_sync_source_timeout": 600_000,
}


@pytest.mark.parametrize(
    "mode",
    [
        pytest.param("gtid", marks=pytest.mark.private_server(**SEMI_SYNC, gtid_mode="ON")),
        pytest.param("file", marks=pytest.mark.private_server(**SEMI_SYNC, **WITHOUT_GTIDS)),
    ],
)
@pytest.mark.parametrize("restart", [False, True], ids=["in one run", "across a restart"])
def test_c3_a_commit_that_is_in_the_binlog_but_not_yet_visible_is_not_lost(
    db, lake, t, mode, restart
):
    gate = lake.gate("copy.read:*")
    run = lake.start(gate)
    run.reach(gate)
    db.sql("set global rpl_semi_sync_source_enabled = on")
    writer = db.session("begin; update t set v = 0 where id = 1; delete from t where id = 2")
    writer.connection._execute_command(3, "commit")  # It waits for a replica that never comes.
    waiting = "select count(*) from information_schema.processlist where state like '%semi-sync%'"
    wait_until(lambda: db.value(waiting), "the commit waits")
    run.until(lambda: t.exists() and t.snapshots() and t.rows(), "the stream has brought it")
    assert db.rows("select * from t") == [(1, 1), (2, 2)]

    if restart:
        run.kill()
        run = lake.start()
    gate.open()
    run.logs("waiting for a commit")
    assert not t.is_live()
    db.sql("set global rpl_semi_sync_source_enabled = off")
    run.until(t.is_live, "the copy is done")
    t.assert_rows([(1, 0)])
