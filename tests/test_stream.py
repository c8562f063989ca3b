"""Following the log: absent values, keys, transactions and the slot."""

import pytest

from tests.harness.postgres import VERSION
from tests.harness.sources import every_source, postgres_only

pytestmark = every_source


def test_p1_an_unchanged_toast_value_survives_until_it_is_set_null(db, lake):
    db.create_toasted_t(3)
    t = lake.follow()
    run = lake.start()
    run.catch_up(t)

    db.sql("insert into t values (4, 4, repeat('x', 9000)); update t set v = 40 where id = 4")
    run.catch_up(t)
    db.sql("update t set v = v + 1")
    run.catch_up(t)
    run.interrupt()

    db.sql("update t set v = v + 1")
    lake.delete_cache()
    lake.sync()
    t.assert_matches_source()

    db.sql("update t set big = null where id > 2; update t set v = v + 1")
    lake.sync()
    t.assert_matches_source()


@postgres_only
def test_p1_each_absent_column_comes_from_its_own_last_value(db, lake):
    db.create_toasted_t(1)
    db.sql("""alter table t add other bytea, add list text[];
              alter table t alter other set storage external, alter list set storage external;
              update t set other = big::bytea, list = array[big, null]""")
    t = lake.follow()
    lake.sync()
    db.sql("update t set big = repeat('a', 9000)")
    db.sql("update t set other = repeat('b', 9000)::bytea")
    db.sql("update t set v = 0")
    lake.sync()
    t.assert_matches_source()


@pytest.mark.parametrize(
    "change",
    [
        pytest.param("update t set id = 3 where id = 1", id="once"),
        pytest.param(
            "update t set id = 3 where id = 1; update t set id = 4, v = 0 where id = 3", id="twice"
        ),
        pytest.param(
            """update t set id = 0 where id = 1; update t set id = 1 where id = 2;
               update t set id = 2 where id = 0""",
            id="swapped",
        ),
        pytest.param(
            "delete from t where id = 2; update t set id = 2 where id = 1", id="onto a deleted key"
        ),
        pytest.param(
            "update t set big = repeat('n', 9000); update t set id = -id", id="after a new value"
        ),
    ],
)
def test_p2_a_changed_key_takes_its_toast_value_along(db, lake, change):
    db.create_toasted_t(2)
    t = lake.follow()
    lake.sync()
    db.sql(change)
    lake.sync()
    t.assert_matches_source()


@postgres_only
def test_p2_a_key_that_is_itself_toasted(db, lake):
    db.sql("""create table t (id text primary key, v int);
              alter table t alter id set storage external;
              insert into t values (repeat('a', 2500), 1), (repeat('b', 2500), 2)""")
    t = lake.follow()
    lake.sync()
    db.sql("update t set v = 0 where v = 1; delete from t where v = 2")
    lake.sync()
    t.assert_matches_source()


@pytest.mark.parametrize(
    ("definition", "options"),
    [
        pytest.param("(id int, v int)", {}, id="no key"),
        pytest.param("(id int not null, v int)", {"key": ["id"]}, id="a key only in the config"),
        pytest.param("(id int primary key deferrable, v int)", {}, id="a deferrable key"),
        pytest.param(
            """(id int primary key, v int) partition by hash (id);
               create table part partition of t for values with (modulus 1, remainder 0);
               alter table part replica identity nothing""",
            {},
            id="a partition with no identity",
        ),
        pytest.param(
            "(id int primary key, v int); alter table t replica identity nothing",
            {},
            id="identity nothing",
        ),
        pytest.param(
            "(id int primary key, v int not null unique)",
            {"key": ["v"]},
            id="a key outside the identity",
        ),
    ],
)
@postgres_only
def test_p3_a_table_with_no_usable_key_is_refused_before_it_is_published(
    db, lake, definition, options
):
    db.sql(f"create table t {definition}; insert into t values (1, 1)")
    db.create_t(1, "other")
    t, other = lake.follow(**options), lake.follow("other")

    lake.once().fails("raw.t", "key")
    t.assert_stopped()
    other.assert_matches_source()
    assert db.published_tables() == ["other"]
    db.sql("update t set v = 2; delete from t")


@pytest.mark.parametrize("identity", ["full", "using index t_id_key"])
@postgres_only
def test_p3_a_configured_key_that_the_identity_covers_is_followed(db, lake, identity):
    db.sql(f"""create table t (id int not null unique, v int); insert into t values (1, 1), (2, 2);
               alter table t replica identity {identity}""")
    t = lake.follow(key=["id"])
    lake.sync()
    db.sql("update t set id = 3 where id = 1; update t set v = 0; delete from t where id = 2")
    lake.sync()
    t.assert_rows([(3, 0)])


@postgres_only
def test_p3_a_generated_column_in_the_identity_never_breaks_updates(db, lake):
    kind = "virtual" if VERSION >= 18 else "stored"
    db.sql(f"""create table t (id int primary key, v int, g int generated always as (v) {kind});
               alter table t replica identity full; insert into t values (1, 1)""")
    t = lake.follow(equals="select id, v from t")
    if VERSION >= 18:
        lake.once().fails("updates fail", "replica identity default")
        db.sql("update t set v = 2")
        db.sql("alter table t replica identity default")
    lake.sync()
    db.sql("update t set v = 3")
    lake.sync()
    t.assert_matches_source()


@postgres_only
def test_rows_of_inheriting_tables_are_left_out_with_a_notice(db, lake):
    db.create_t(2)
    db.sql("create table heir () inherits (t); insert into heir values (3, 3)")
    t = lake.follow(equals="select * from only t")
    assert "inherit" in lake.sync().log
    db.sql("update t set v = 0")
    lake.sync()
    t.assert_matches_source()


@postgres_only
def test_a_second_warehouse_on_the_same_slot_is_warned(db, lake):
    db.create_t(1)
    lake.follow()
    assert "another warehouse" not in lake.sync().log + lake.sync().log
    lake.config["warehouse"] = "./second"
    assert "another warehouse" in lake.sync().log


def test_p4_a_truncate_inside_a_transaction_keeps_what_follows_it(db, lake):
    db.create_t(1)
    t = lake.follow()
    lake.sync()
    db.sql("insert into t values (2, 2); truncate t; insert into t values (3, 3)")
    lake.sync()
    t.assert_rows([(3, 3)])


def test_p4_one_truncate_of_two_tables_spares_the_third(db, lake):
    for name in "abc":
        db.create_t(3, name)
    tables = [lake.follow(name) for name in "abc"]
    lake.sync()
    db.sql("truncate a, b")
    lake.sync()
    db.sql("insert into a values (1, 0)")
    lake.sync()
    for table in tables:
        table.assert_matches_source()


def test_p5_a_transaction_that_begins_first_and_commits_last_across_a_restart(db, lake):
    db.create_t(1)
    t = lake.follow()
    lake.sync()

    early = db.session("begin; insert into t values (2, 2)")
    db.sql("insert into t values (3, 3); update t set v = 10 where id = 1")
    lake.sync()
    t.assert_rows([(1, 10), (3, 3)])

    early.execute("update t set v = 11 where id = 1; commit")
    lake.sync()
    t.assert_rows([(1, 11), (2, 2), (3, 3)])


@postgres_only
def test_p5_a_prepared_transaction_counts_when_it_commits(db, lake):
    db.create_t(1)
    t = lake.follow()
    lake.sync()
    db.sql("begin; update t set v = 2; prepare transaction 'later'")
    try:
        lake.sync()
        t.assert_rows([(1, 1)])
    finally:
        db.sql("commit prepared 'later'")
    lake.sync()
    t.assert_rows([(1, 2)])


@postgres_only
def test_p5_rows_of_a_copy_that_share_log_positions_all_arrive(db, lake):
    db.create_t(0)
    t = lake.follow()
    lake.sync()
    with db.session().cursor().copy("copy t from stdin") as copy:
        for id in range(5000):
            copy.write_row((id, -id))
    lake.sync()
    t.assert_matches_source()


def test_p7_a_savepoint_rolled_back_in_a_large_transaction_loses_only_its_rows(db, lake):
    if db.kind == "postgres":
        db.set_default("logical_decoding_work_mem", "64kB")
    db.create_t(10)
    t = lake.follow()
    lake.sync()
    db.sql("""begin;
              insert into t select i, 1 from generate_series(11, 10000) i;
              savepoint s;
              insert into t select i, 2 from generate_series(10001, 20000) i;
              delete from t where id <= 100;
              rollback to s;
              insert into t select i, 3 from generate_series(15001, 25000) i;
              commit""")
    db.sql("begin; update t set v = 4; rollback")
    lake.sync()
    t.assert_matches_source()


def test_p8_the_slot_advances_while_its_table_is_idle(db, lake):
    db.create_t(1)
    t = lake.follow()
    run = lake.start()
    run.catch_up(t)
    snapshots = t.snapshots()

    db.create_t(50_000, "busy")
    db.sql("select pg_switch_wal()" if db.kind == "postgres" else "flush binary logs")
    db.sql("delete from busy")
    run.acknowledge(db)
    run.kill()
    lake.delete_cache()
    lake.sync()
    assert t.snapshots() == snapshots

    db.sql("update t set v = 2")
    lake.sync()
    t.assert_matches_source()


def test_p8_a_table_that_select_leaves_out_loses_nothing(db, lake):
    db.create_t(2, "a")
    db.create_t(2, "b")
    a, b = lake.follow("a"), lake.follow("b")
    lake.sync()

    db.sql("update a set v = v + 10; delete from b where id = 1")
    position = db.position()
    lake.command("run", "--once", "--select", "*.a").succeeds()
    a.assert_matches_source()
    b.assert_rows([(1, 1), (2, 2)])
    assert not db.has_passed(position)

    db.sql("update a set v = v + 10; update b set v = 0")
    lake.sync()
    a.assert_matches_source()
    b.assert_matches_source()


def test_many_tables_share_one_stream(db, lake):
    names = [f"t{number}" for number in range(20)]
    for name in names:
        db.create_t(5, name)
    tables = [lake.follow(name) for name in names]
    lake.sync()
    db.sql(";".join(f"update {name} set v = {number}" for number, name in enumerate(names)))
    lake.sync()
    if db.kind == "postgres":
        assert db.slots() == [db.slot]
    for table in tables:
        table.assert_matches_source()


def test_one_source_table_feeds_two_lake_tables(db, lake):
    db.create_t(4)
    whole = lake.follow()
    even = lake.follow(name="raw.even", where="v % 2 = 0", equals="select * from t where v % 2 = 0")
    lake.sync()
    db.sql("update t set v = v + 1")
    lake.sync()
    whole.assert_matches_source()
    even.assert_matches_source()


@postgres_only
def test_a_partitioned_source_table_is_one_lake_table(db, lake):
    db.sql("""create table t (id int primary key, v int, note text) partition by range (id);
              create table low partition of t for values from (0) to (1000) partition by hash (id);
              create table low0 partition of low for values with (modulus 2, remainder 0);
              create table low1 partition of low for values with (modulus 2, remainder 1);
              create table high (note text, v int, id int primary key);
              alter table t attach partition high default;
              insert into t select i, -i, 'row ' || i from generate_series(1, 2000) i""")
    lake.source["copy_chunk_size"] = "16KiB"
    t = lake.follow()
    lake.sync()
    t.assert_matches_source()

    db.sql("update t set id = id + 5000 where id < 10; update high set v = 0 where id > 1990")
    db.sql("delete from t where id % 7 = 0")
    lake.sync()
    t.assert_matches_source()
