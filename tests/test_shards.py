"""Many hosts and schemas in one table."""

import copy
import itertools
import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.harness.fleet import follow_shards
from tests.harness.relay import Relay
from tests.harness.sources import every_source, postgres_only
from tests.harness.table import Query

pytestmark = every_source

A, B = "eu1/shard1.t", "eu2/shard2.t"


@pytest.fixture
def eu1(fleet):
    return fleet.add("eu1", "shard1")


@pytest.fixture
def eu2(fleet, eu1):
    return fleet.add("eu2", "shard2")


@pytest.fixture
def frail(fleet, eu1):
    """As eu2, on a server that may go down."""
    return fleet.add("eu2", "shard2", server=fleet.new_server())


def of(shard):
    return f"_shard = '{shard}'"


def catch_up_shard(run, t, db, shard):
    expected = db.rows(f"select *, '{shard}' from {shard.partition('/')[2]}")
    run.until(lambda: t.exists() and t.rows(of(shard)) == expected, f"{shard} has caught up")


def crash(db):
    db.disconnect()
    db.server.crash()


def test_c5_equal_ids_of_several_hosts_and_schemas_are_all_kept(lake, fleet, eu1, eu2):
    eu1.create_shard("shard3")
    eu1.create_shard("archive")
    t = fleet.follow(unique_across_shards=True)
    lake.sync()
    assert t.query("select _shard from t where id = 1") == [(A,), ("eu1/shard3.t",), (B,)]
    assert t.key() == {"id", "_shard"}
    assert t.iceberg().properties["headwater.unique-across-shards"] == "true"
    if lake.db.kind == "postgres":
        assert (eu1.slots(), eu2.slots()) == ([eu1.slot], [eu2.slot])
        assert eu1.publications() == eu2.publications() == [eu1.publication]

    eu1.sql("update shard1.t set v = 0 where id = 1; update shard3.t set id = 9 where id = 1")
    eu2.sql("delete from shard2.t where id = 2")
    lake.sync_without_copy()
    t.assert_matches_source()
    t.assert_matches_source(of(B))

    status = t.status()
    assert t.shard_states() == dict.fromkeys([A, B, "eu1/shard3.t"], "live")
    assert all(each["position"] and not each["error"] for each in status["shards"])
    slots = {each["shard"]: each["slot"] for each in status["slots"]}
    if lake.db.kind == "postgres":
        assert slots == {"eu1": eu1.slot, "eu2": eu2.slot}


@pytest.mark.parametrize("late", ["eu1", "eu2"])
def test_c5_a_row_that_moves_ends_up_once_whichever_stream_is_late(lake, fleet, eu1, eu2, late):
    eu1.sql("insert into shard1.t values (7, 7)")
    t = fleet.follow(unique_across_shards=True)
    lake.sync()
    eu2.sql("insert into shard2.t values (7, 8)")
    eu1.sql("delete from shard1.t where id = 7")

    port = (eu1 if late == "eu1" else eu2).server.port
    with Relay(port, limit=0) as relay:
        fleet.entries[late] = fleet.entries[late].replace(f":{port}/", f":{relay.port}/")
        run = lake.start()
        catch_up_shard(run, t, *((eu2, B) if late == "eu1" else (eu1, A)))
        assert len(t.rows("id = 7")) == (2 if late == "eu1" else 0)
        relay.cut()
        run.catch_up(t)
    t.assert_rows([(7, 8, B)], "id = 7")


def test_p4_a_truncate_removes_only_the_rows_of_its_shard(lake, fleet, eu1, eu2):
    eu1.create_shard("shard2")
    t = fleet.follow()
    lake.sync()
    eu1.sql("""insert into shard1.t values (4, 4); update shard2.t set v = 0; truncate shard1.t;
               insert into shard1.t values (5, 5)""")
    lake.sync_without_copy()
    t.assert_matches_source()
    t.assert_rows([(5, 5, A)], of(A))


def test_an_unchanged_toast_value_comes_from_the_rows_own_shard(lake, fleet):
    for name in "eu1", "eu2":
        db = fleet.add(name)
        db.create_toasted_t(2)
        db.sql(f"update t set big = repeat('{name}', 3000)")
    t = fleet.follow("public.t")
    lake.sync()
    for db in fleet.hosts.values():
        db.sql("update t set v = 0; update t set id = 3 where id = 1")
    lake.sync()
    t.assert_matches_source()


def test_schemas_and_tables_that_match_come_and_go_while_running(db, lake):
    db.create_shard("shard1")
    t = follow_shards(lake, "shard*.t*")
    run = lake.start()
    run.catch_up(t)
    t.assert_rows([(1, 1, "shard1.t")], "id = 1")

    db.create_shard("shard2")
    db.create_t(2, "shard1.t_old")
    db.create_t(2, "shard1.other")
    run.catch_up(t)
    db.sql("update shard2.t set v = 0; drop table shard1.t")
    run.catch_up(t)
    assert t.query("select distinct _shard from t") == [("shard1.t_old",), ("shard2.t",)]
    if lake.db.kind == "postgres":
        assert "other" not in db.published_tables()


def test_a_matching_table_with_no_key_is_not_published_and_holds_up_no_other(db, lake):
    db.create_shard("shard1")
    db.sql("create schema shard2; create table shard2.t (id int, v int)")
    t = follow_shards(lake)
    lake.once().fails("shard2.t", "key")
    t.assert_rows([(id, id, "shard1.t") for id in (1, 2, 3)])
    db.sql("insert into shard2.t values (1, 1); update shard2.t set v = 2")
    db.sql("alter table shard2.t add primary key (id)")
    lake.sync()
    t.assert_matches_source()


def test_a_family_has_one_table_for_each_of_the_sources(db, lake):
    db.create_t(2, "a")
    db.sql("create table b (name text primary key); insert into b values ('x')")
    lake.tables["crm.*"] = {"from": db.name, "table": "public.*"}
    a, b, c = (lake.table(f"crm.{name}", Query(db, f"select * from {name}")) for name in "abc")
    run = lake.start()
    run.catch_up(a, b)
    db.create_t(5, "c")
    db.sql("delete from a where id = 1")
    run.catch_up(a, c)
    run.interrupt()

    assert {name: each["state"] for name, each in lake.status().items()} == dict.fromkeys(
        ["crm.a", "crm.b", "crm.c"], "live"
    )
    assert c.status()["shards"] == []
    query = lake.command("query", "select count(*) n from crm.c", "--format", "jsonl")
    assert json.loads(query.succeeds().output) == {"n": 5}
    lake.command("get", "crm.b", "x").succeeds()
    assert lake.verify(c)["compared"] == 5


def test_a_family_over_shards_gathers_the_tables_of_each_name(lake, fleet, eu1, eu2):
    eu2.create_t(2, "shard2.u")
    t, u = fleet.follow(name="crm.t"), fleet.follow("shard*.u", name="crm.u")
    lake.tables.clear()
    lake.tables["crm.*"] = {"from": fleet.source, "table": "shard*.*"}
    lake.sync()
    t.assert_matches_source()
    u.assert_matches_source()


def test_a_host_that_is_down_holds_back_only_its_own_rows(lake, fleet, eu1, frail):
    t = fleet.follow()
    lake.sync()
    held = t.rows(of(B))
    frail.sql("update shard2.t set v = 0")
    crash(frail)

    eu1.sql("update shard1.t set v = 5")
    lake.once().fails("eu2")
    t.assert_rows([(id, 5, A) for id in (1, 2, 3)], of(A))

    run = lake.start()
    eu1.sql("delete from shard1.t where id = 1")
    catch_up_shard(run, t, eu1, A)
    run.acknowledge(eu1)
    t.assert_rows(held, of(B))
    run.until(
        lambda: [each["shard"] for each in t.status()["shards"] if each["error"]] == [B],
        "the status names the shard",
    )
    frail.server.start()
    run.catch_up(t)


@pytest.mark.full
@postgres_only
def test_a_host_that_hangs_holds_up_no_other_and_is_connected_again(lake, fleet, eu1, frail):
    t = fleet.follow()
    run = lake.start()
    run.catch_up(t)
    with frail.frozen("backend_type = 'client backend' and application_name ~ 'headwater'"):
        frail.sql("update shard2.t set v = 0")
        eu1.sql("update shard1.t set v = 5")
        catch_up_shard(run, t, eu1, A)
        run.until(t.matches_source, "the host is connected again", patience=60)
        assert "has not answered" in run.log


def test_a_host_that_dies_within_a_large_transaction_holds_up_no_other(lake, fleet, eu1, frail):
    t = fleet.follow()
    lake.config["memory_limit"] = "128MiB"
    lake.sync()
    frail.sql("insert into shard2.t select i, i from generate_series(4, 300000) i")
    totals = f"select count(*) from t where {of(B)}"

    with Relay(frail.server.port, limit=2**20) as relay:
        fleet.entries["eu2"] = frail.url().replace(f":{frail.server.port}/", f":{relay.port}/")
        run = lake.start()
        run.until(relay.stalled.is_set, "the transaction is partly sent")
        eu1.sql("update shard1.t set v = 5")
        catch_up_shard(run, t, eu1, A)

        crash(frail)
        relay.cut()
        eu1.sql("update shard1.t set v = 6")
        catch_up_shard(run, t, eu1, A)
        assert t.query(totals) == [(3,)]

        frail.server.start()
        run.until(lambda: t.query(totals) != [(3,)], "the transaction arrives")
    assert t.query(totals) == [(300000,)]
    assert {t.query(totals, each)[0][0] for each in t.snapshots()[-5:]} <= {0, 3, 300000}


def test_a_host_is_added_and_another_retired(lake, fleet, eu1, eu2):
    t = fleet.follow()
    lake.sync()
    untouched = f"select id, _written_at from t where {of(A)}"
    before = t.query(untouched)

    eu3 = fleet.add("eu3", "shard2")
    lake.command("teardown", fleet.source, "--shard", "eu2", "--yes").succeeds()
    if lake.db.kind == "postgres":
        assert eu2.slots() + eu2.publications() == []
        assert eu1.slots() == [eu1.slot]
    fleet.retire("eu2")

    gate = lake.gate("copy.read:*")
    run = lake.start(gate)
    run.reach(gate)
    run.acknowledge(eu1)
    assert len(t.rows(of(B))) == 3
    gate.open()
    run.catch_up(t)
    if lake.db.kind == "postgres":
        assert eu3.slots() == [eu3.slot]
    assert set(t.shard_states()) == {A, "eu3/shard2.t"}
    assert t.query(untouched) == before


@postgres_only
def test_a_host_names_its_own_slot_and_publication(lake, fleet, eu1, eu2):
    eu2.sql("create publication theirs for table shard2.t")
    eu2.create_slot(eu2.name)
    fleet.entries["eu2"] = {"url": eu2.url(), "slot": eu2.name, "publication": "theirs"}
    t = fleet.follow()
    lake.sync()
    eu2.sql("update shard2.t set v = 0")
    lake.sync()
    t.assert_matches_source()
    assert (eu2.slots(), eu2.publications()) == ([eu2.name], ["theirs"])


def test_a_reshard_from_two_hosts_to_three_under_load(lake, fleet):
    homes = {}
    for host, schemas in ("eu1", ["shard1", "shard2", "shard3"]), ("eu2", ["shard4", "shard5"]):
        homes |= dict.fromkeys(schemas, fleet.add(host, *schemas, rows=200))
    t = fleet.follow(unique_across_shards=True)
    run = lake.start()
    run.catch_up(t)
    routing, done = threading.Lock(), threading.Event()

    def edit():
        sessions = {}
        for number, schema in enumerate(itertools.cycle(list(homes))):
            if done.wait(0.005):
                return
            with routing:
                db = homes[schema]
                if db not in sessions:
                    sessions[db] = db.session()
                sessions[db].execute(f"""update {schema}.t set v = v + 1 where random() < 0.05;
                                         delete from {schema}.t where id = {number};
                                         insert into {schema}.t values ({1000 + number}, 0)""")

    def move(schema, new):
        new.create_shard(schema, rows=0)
        with routing:
            old, homes[schema] = homes[schema], new
            rows = ", ".join(map(str, old.rows(f"select id, v from {schema}.t")))
            new.sql(f"insert into {schema}.t values {rows}")
        old.sql(f"drop schema {schema} cascade")

    with ThreadPoolExecutor() as pool:
        load = pool.submit(edit)
        try:
            eu3 = fleet.add("eu3")
            move("shard3", eu3)
            run.interrupt()
            run = lake.start()
            run.until(lambda: t.rows(of("eu3/shard3.t")), "the new host is followed")
            move("shard5", eu3)
            run.until(lambda: not t.rows(of("eu2/shard5.t")), "the moved rows have left")
        finally:
            done.set()
        load.result()
    run.catch_up(t)
    assert len(t.shard_states()) == 5


@postgres_only
def test_two_entries_that_reach_one_database_are_refused(lake, fleet, eu1):
    fleet.entries["twin"] = f"host=127.0.0.1 port={eu1.server.port} user=postgres dbname={eu1.name}"
    t = fleet.follow()
    lake.once().fails("eu1", "twin", "same database", status=(1, 2))
    assert not t.snapshots() or len(t.rows("id = 1")) <= 1


@pytest.mark.private_server
@postgres_only
def test_physical_clones_of_one_server_are_different_databases(lake, fleet, eu1):
    eu1.disconnect()
    clone = copy.deepcopy(eu1, {id(eu1.server): fleet.new_server(copy_of=eu1.server)})
    fleet.enlist("eu2", clone)
    t = fleet.follow()
    lake.sync()
    clone.sql("update shard1.t set v = 0")
    lake.sync()
    t.assert_matches_source()


def test_a_source_has_a_url_or_shards_and_not_both(db, lake, fleet, eu1):
    lake.source["url"] = db.url()
    fleet.follow()
    lake.once().fails("url", "shards", status=(2,))


def test_a_source_column_called_shard_must_be_excluded(db, lake):
    db.create_shard("shard1")
    db.sql("alter table shard1.t add _shard text")
    follow_shards(lake)
    lake.once().fails("_shard", "exclude")
    t = follow_shards(lake, select="id, v", exclude=["_shard"])
    lake.sync()
    t.assert_matches_source()


def test_a_url_that_leads_to_a_database_without_the_tables_removes_no_row(lake, fleet):
    fleet.add("eu1", "shard1")
    eu2 = fleet.add("eu2", "shard2")
    t = fleet.follow()
    lake.sync()
    fleet.entries["eu2"] = fleet.new_server().url()
    lake.once().fails("eu2", "another database")
    t.assert_matches_source()
    fleet.entries["eu2"] = eu2.url()
    lake.sync_without_copy()


def test_rows_stay_while_a_host_that_they_may_have_moved_to_is_down(lake, fleet):
    eu1 = fleet.add("eu1", "shard1", "shard3")
    eu2 = fleet.add("eu2", "shard2", server=fleet.new_server())
    t = fleet.follow()
    lake.sync()
    rows = t.rows()
    eu2.create_shard("shard3")
    eu2.disconnect()
    eu2.server.stop()
    eu1.sql("drop schema shard3 cascade")
    lake.once().fails("eu2")
    assert t.rows() == rows
    eu2.server.start()
    lake.sync()
    t.assert_matches_source()
