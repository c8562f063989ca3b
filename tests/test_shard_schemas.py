"""C8: a migration reaches one shard long before the others."""

import pytest

from tests.harness.sources import every_source, postgres_only

pytestmark = every_source

A, B = "eu1/shard1.t", "eu2/shard2.t"


@pytest.fixture
def eu1(fleet):
    return fleet.add("eu1", "shard1", rows=2)


@pytest.fixture
def eu2(fleet, eu1):
    return fleet.add("eu2", "shard2", rows=2)


@pytest.fixture
def t(lake, fleet, eu2):
    t = fleet.follow()
    lake.sync()
    return t


def test_c8_an_added_column_appears_with_the_first_shard(lake, eu1, eu2, t):
    eu1.sql("alter table shard1.t add note text; update shard1.t set note = 'a' where id = 1")
    eu2.sql("update shard2.t set v = 0 where id = 1")
    lake.sync_without_copy()
    assert t.columns() == ["id", "v", "note", "_shard"]
    t.assert_rows([(1, 1, "a", A), (2, 2, None, A), (1, 0, None, B), (2, 2, None, B)])
    fields = t.field_ids()

    eu2.sql("alter table shard2.t add note text default 'b'")
    lake.sync()
    t.assert_matches_source()
    assert t.field_ids() == fields


def test_c8_a_rename_takes_effect_after_the_last_shard(lake, eu1, eu2, t):
    field = t.field_ids()["v"]
    eu1.sql("alter table shard1.t rename v to w; update shard1.t set w = 10 where id = 1")
    eu2.sql("update shard2.t set v = 20 where id = 1")
    lake.sync_without_copy()
    assert t.columns() == ["id", "v", "_shard"]
    t.assert_rows([(1, 10, A), (2, 2, A), (1, 20, B), (2, 2, B)])

    eu2.sql("alter table shard2.t rename v to w")
    lake.sync_without_copy()
    t.assert_matches_source()
    assert t.field_ids()["w"] == field


def test_c8_a_shard_that_is_born_during_a_rename_shares_the_field(lake, eu1, eu2, t):
    eu1.sql("alter table shard1.t rename v to w")
    eu1.sql("""create schema shard3; create table shard3.t (id int primary key, w int);
               insert into shard3.t values (1, 30)""")
    lake.sync()
    eu2.sql("alter table shard2.t rename v to w")
    lake.sync()
    t.assert_matches_source()


def test_c8_a_drop_takes_effect_after_the_last_shard(lake, eu1, eu2, t):
    eu1.sql("alter table shard1.t drop v; insert into shard1.t values (3)")
    eu2.sql("update shard2.t set v = 20 where id = 1")
    lake.sync_without_copy()
    assert t.columns() == ["id", "v", "_shard"]
    t.assert_rows([(1, 20, B), (2, 2, B)], f"_shard = '{B}'")
    t.assert_rows([(3, None, A)], "id = 3")

    eu2.sql("alter table shard2.t drop v")
    lake.sync_without_copy()
    t.assert_matches_source()


def test_shards_may_order_their_columns_differently(lake, fleet, eu1):
    fleet.add("eu2").sql("""create schema shard2; create table shard2.t (v int, id int primary key);
                            insert into shard2.t values (10, 1)""")
    t = fleet.follow(select="id, v")
    lake.sync()
    fleet.hosts["eu2"].sql("insert into shard2.t values (20, 2)")
    lake.sync()
    assert t.query("select id, v, _shard from t") == t.source_rows()


def test_an_int_on_one_shard_and_a_bigint_on_another_make_a_long(lake, eu1, eu2, t):
    field = t.field_ids()["v"]
    eu2.sql("alter table shard2.t alter v type bigint; update shard2.t set v = 1e12 where id = 1")
    eu1.sql("update shard1.t set v = 0 where id = 1")
    lake.sync()
    assert (t.types()["v"], t.field_ids()["v"]) == ("long", field)
    t.assert_matches_source()


def test_shards_that_disagree_on_a_type_from_the_start_are_named(lake, fleet, eu1, eu2):
    eu1.sql("alter table shard1.t rename v to amount")
    eu2.sql("alter table shard2.t drop v, add amount text")
    fleet.follow()
    lake.once().fails("amount", A, B, "int", "string")


def test_a_shard_whose_type_disagrees_waits_until_all_agree(lake, eu1, eu2, t):
    field = t.field_ids()["v"]
    eu2.sql("alter table shard2.t alter v type text; update shard2.t set v = 'x' where id = 1")
    eu1.sql("update shard1.t set v = 0 where id = 1")
    lake.once().fails(A, B, "int", "string")
    t.assert_rows([(1, 0, A), (2, 2, A), (1, 1, B), (2, 2, B)])

    eu1.sql("alter table shard1.t alter v type text")
    lake.sync()
    t.assert_matches_source()
    assert t.types()["v"] == "string" and t.field_ids()["v"] != field


@pytest.fixture
def run(lake, eu1, eu2, t):
    """A process that has begun to follow both hosts."""
    eu1.sql("update shard1.t set v = 0")
    eu2.sql("update shard2.t set v = 0")
    run = lake.start()
    run.catch_up(t)
    return run


@pytest.mark.parametrize("command", ["verify", "resync"])
def test_a_request_fails_while_the_shards_disagree(lake, eu1, t, run, command):
    eu1.sql("alter table shard1.t alter v type text")
    run.logs("disagree")
    lake.command(command, t.name).fails("disagree")


@pytest.mark.parametrize("command", ["verify", "resync"])
@postgres_only
def test_a_request_sees_at_once_that_the_shards_agree_again(lake, eu1, eu2, t, run, command):
    looks = "backend_type = 'client backend' and application_name ~ 'headwater'"
    with eu2.frozen(f"{looks} and datname = current_database()"):
        eu2.sql("alter table shard2.t alter v type text")
        eu1.sql("alter table shard1.t alter v type text")
        run.logs("disagree")
        lake.command(command, t.name).succeeds()
    t.assert_matches_source()


def test_a_request_sees_at_once_that_a_refused_shard_was_mended(lake, eu1, t, run):
    eu1.sql("alter table shard1.t drop constraint t_pkey")
    run.logs("key")
    eu1.sql("alter table shard1.t add primary key (id)")
    assert lake.verify(t)["compared"] == 4


def test_a_shard_whose_key_disagrees_waits_until_all_agree(lake, eu1, eu2, t):
    rekey = """alter table {0} drop constraint t_pkey, add primary key (id, v);
               insert into {0} values (1, 9)"""
    run = lake.start()
    eu2.sql(rekey.format("shard2.t"))
    run.logs("key")
    eu1.sql("update shard1.t set v = 0 where id = 1")
    run.until(lambda: t.rows("id = 1") == [(1, 0, A), (1, 1, B)], "the other shard goes on")

    eu1.sql(rekey.format("shard1.t"))
    run.catch_up(t)
    assert t.key() == {"id", "v", "_shard"}


@pytest.mark.parametrize("key", ["partition_by", "sort_by"])
def test_a_column_that_the_config_names_is_renamed_shard_by_shard(lake, fleet, eu1, eu2, key):
    t = fleet.follow(**{key: ["v"]})
    lake.sync()
    field = t.field_ids()["v"]
    eu1.sql("alter table shard1.t rename v to w; update shard1.t set w = 10 where id = 1")
    lake.once().fails(key, A)
    t = fleet.follow(**{key: ["w"]})
    lake.once().fails("the shards disagree", key)

    eu2.sql("alter table shard2.t rename v to w; update shard2.t set w = 20 where id = 1")
    lake.sync_without_copy()
    lake.command("compact", t.name).succeeds()
    t.assert_matches_source()
    assert t.field_ids()["w"] == field
