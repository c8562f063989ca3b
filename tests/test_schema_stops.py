"""The changes that wait for a person."""

import pytest

from tests.harness.sources import every_source

pytestmark = every_source


@pytest.fixture(autouse=True)
def source_table(db):
    db.sql("""create table t (id int primary key, v int, email text);
              insert into t values (1, 1, 'sEcReT'), (2, 2, 'sEcReT')""")


def test_each_change_waits_for_its_approval(db, lake):
    t = lake.follow(on_schema_change="stop")
    lake.sync()
    for change, word in ("add tier int default 7", "tier"), ("drop email", "email"):
        columns, rows = t.columns(), t.rows()
        db.sql(f"alter table t {change}; update t set v = v + 1")
        for _ in range(2):
            lake.once().fails("raw.t", word, "headwater resume")
        t.assert_stopped(word, "headwater resume")
        assert (t.columns(), t.rows()) == (columns, rows)

        lake.command("resume", t.name).succeeds()
        lake.sync()
        t.assert_matches_source()


def test_an_approval_does_not_cover_a_later_change(db, lake):
    t = lake.follow(on_schema_change="stop")
    lake.sync()
    db.sql("alter table t add tier int")
    lake.once().fails("tier")
    lake.command("resume", t.name).succeeds()
    db.sql("alter table t drop email")
    lake.once().fails("email")
    assert "email" in t.columns()


def test_run_stays_up_for_the_approval(db, lake):
    t = lake.follow(on_schema_change="stop")
    run = lake.start()
    run.catch_up(t)
    db.sql("alter table t rename v to amount; delete from t where id = 1")
    run.until(lambda: t.status()["state"] == "stopped", "the table stops")
    t.assert_stopped("amount", "headwater resume")
    lake.command("resume", t.name).succeeds()
    run.catch_up(t)


def test_an_unknown_policy_is_refused(lake):
    lake.follow(on_schema_change="ignore")
    lake.once().fails("ignore", "follow", "stop", status=(2,))


@pytest.mark.parametrize(
    "options",
    [
        lambda name: {"mask": {name: "redact"}},
        lambda name: {"exclude": [name]},
        lambda name: {"include": ["id", "v", name], "mask": {name: "redact"}},
    ],
    ids=["mask", "exclude", "include"],
)
def test_renaming_a_column_that_the_config_names_stops_and_leaks_nothing(db, lake, options):
    t = lake.follow(**options("email"))
    lake.sync()
    db.sql("alter table t rename email to address; update t set v = 0")
    lake.once().fails("raw.t", "email")
    t.assert_stopped("email")

    lake.follow(**options("address"))
    lake.sync()
    assert t.query("select id, v from t") == [(1, 0), (2, 0)]
    assert lake.places_that_hold("sEcReT") == []


def test_dropping_a_column_that_the_config_names_stops_until_it_is_taken_out(db, lake):
    t = lake.follow(columns={"v": "long"})
    lake.sync()
    db.sql("alter table t drop v; delete from t where id = 1")
    lake.once().fails("raw.t", "columns")
    lake.follow()
    lake.sync()
    t.assert_matches_source()


def test_a_dropped_table_stops_alone_and_keeps_its_rows(db, lake):
    db.create_t(1, "other")
    t, other = lake.follow(), lake.follow("other")
    run = lake.start()
    run.catch_up(t, other)
    rows = t.rows()
    db.sql("drop table t; update other set v = 0")
    run.catch_up(other)
    run.until(lambda: t.status()["state"] == "stopped", "the table stops")
    t.assert_stopped("public.t")
    t.assert_rows(rows)


@pytest.mark.parametrize(
    "hide",
    [
        lambda *names: {"mask": dict.fromkeys(names, "redact")},
        lambda *names: {"exclude": list(names)},
    ],
    ids=["mask", "exclude"],
)
def test_a_hidden_column_whose_name_another_takes_does_not_leak(db, lake, hide):
    lake.follow(**hide("email"))
    lake.sync()
    db.sql("alter table t rename email to was; alter table t add email text; update t set v = 5")
    lake.once().fails('"email"', '"was"', "mask")
    lake.command("resync", "raw.t").fails('"was"', status=(2,))
    t = lake.follow(**hide("email", "was"))
    lake.sync()
    assert t.query("select sum(v) from t") == [(10,)]
    assert lake.places_that_hold("sEcReT") == []


def test_a_column_cannot_take_the_name_of_a_partition_field(db, lake):
    lake.follow(partition_by=["bucket(4, id)"])
    lake.sync()
    db.sql("alter table t add id_bucket_4 text; update t set v = 5")
    lake.once().fails("id_bucket_4", "partition field", "exclude")
    t = lake.follow(
        partition_by=["bucket(4, id)"], exclude=["id_bucket_4"], equals="select id, v, email from t"
    )
    lake.sync()
    t.assert_matches_source()


def test_a_change_that_would_lose_rows_marked_as_deleted_waits_for_approval(db, lake):
    t = lake.follow(on_delete="mark")
    lake.sync()
    db.sql("delete from t where id = 1")
    lake.sync()
    db.sql("alter table t alter id type text")
    lake.once().fails("deleted rows", "headwater resume")
    assert t.query("select id, _deleted from t") == [(1, True), (2, False)]
    lake.command("resume", t.name).succeeds()
    lake.sync()
    assert t.query("select id, _deleted from t") == [("2", False)]
