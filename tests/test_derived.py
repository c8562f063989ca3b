"""Tables that are computed from others by SQL."""

import itertools
from datetime import UTC, date, datetime
from decimal import Decimal
from uuid import UUID

import pyarrow as pa
import pytest
from pyiceberg.catalog.sql import SqlCatalog

from tests.harness.derived import JOIN
from tests.harness.rows import normalise

TOTALS = "select country, count(*) as orders, sum(total) as total from out.t group by country"


def test_a_change_of_a_looked_up_row_rewrites_only_the_rows_that_it_changes(shop, orders, users):
    t = shop.derive(JOIN, key=["id"])
    shop.lake.sync()
    t.assert_rows([(1, 10, "de"), (2, 20, "de"), (3, 30, "fr"), (4, 40, None)])
    before = t.snapshots()[-1]
    shop.put(users, (1, "de", "renamed"), (9, "it", "was missing"))
    shop.put(orders, (3, 2, 30, "another note"))
    shop.sync_by_scope()
    assert shop.changes(t, before) == [("update_after", 4), ("update_before", 4)]
    assert "it" in shop.lake.command("get", t.name, 4).succeeds().output


def test_changed_sql_drops_the_indexes_that_it_no_longer_needs(shop, orders, users):
    def has_indexes():
        return any(shop.lake.cache.glob("derived/*/*/*.run"))

    shop.derive(JOIN, key=["id"])
    shop.lake.sync()
    run = shop.lake.start()
    run.until(has_indexes, "it has made its indexes before any change")
    run.interrupt()
    shop.derive("select id from raw.orders", key=["id"])
    shop.lake.sync()
    assert not has_indexes()


def test_it_follows_a_database_while_running(db, lake):
    db.sql("create table t (id int primary key, g int, v int); insert into t values (1, 1, 5)")
    lake.follow()
    lake.declare("out.a", sql="select id, g, v from raw.t where v > 0")
    totals = lake.declare(
        "out.b", sql="select g, sum(v)::int as v from out.a group by g", key=["g"]
    )
    run = lake.start()
    for step in range(2, 12):
        db.sql(f"insert into t values ({step}, {step % 2}, {step})")
        db.sql("update t set v = v + 1 where id = 1")
        lake.command("wait", totals.name, "--until", "now", "--timeout", "80s").succeeds()
        assert totals.rows() == db.rows("select g, sum(v)::int from t group by g")
    status = totals.status()
    assert (status["state"], status["running"], status["rows"]) == ("live", True, 2)
    run.interrupt()
    assert not totals.status()["running"]
    assert "headwater.watermark" in totals.snapshots()[-1].summary.additional_properties


@pytest.mark.parametrize("unique", [True, False])
def test_a_row_that_moves_between_shards(db, lake, unique):
    for schema in "s1", "s2":
        db.sql(f"create schema {schema}; create table {schema}.t (id int primary key, v int)")
    db.sql("insert into s1.t values (1, 1), (2, 2)")
    lake.follow("s*.t", name="raw.t", unique_across_shards=unique)
    t = lake.declare("out.t", sql="select id, v from raw.t")
    lake.sync()
    db.sql("insert into s2.t values (1, 10)")
    lake.sync()
    t.assert_rows([(1, 10), (2, 2)] + ([] if unique else [(1, 1)]))
    db.sql("delete from s1.t where id = 1")
    lake.sync()
    t.assert_rows([(1, 10), (2, 2)])


def test_both_sides_of_a_diamond_come_of_one_snapshot(shop, orders):
    shop.derive("select sum(total) as total from raw.orders", "out.hourly", every="10000d")
    t = shop.derive("select (select sum(total) from raw.orders) - total as gap from out.hourly")
    live = shop.derive("select count(*) as n from raw.orders", "out.live")
    shop.lake.sync()
    run = shop.lake.start()
    shop.put(orders, (5, 1, 50, "5"))
    run.until(lambda: live.rows() == [(5,)], "the other table has the row")
    run.interrupt()
    assert shop.lake.table("out.hourly").rows() == [(100,)]
    shop.lake.sync()
    shop.assert_right()
    assert all(rows == [(0,)] for rows in t.live_history())


def test_tables_with_periods_meet_again(shop, orders):
    for name, every in ("out.x", "1s"), ("out.y", "1500ms"):
        shop.derive("select max(id) as id from raw.orders", name, every=every)
    t = shop.derive("select x.id, y.id as other from out.x, out.y")
    run, ids = shop.lake.start(), itertools.count(5)

    def has_moved():
        shop.put(orders, (next(ids), 1, 1, ""))
        return t.is_live() and t.rows() > [(10, 10)]

    run.until(has_moved, "it follows a busy input")
    run.interrupt()
    assert all(x == y for rows in t.live_history() for x, y in rows)


def test_sql_whose_plan_is_hard_to_read_is_followed_and_so_are_its_changes(shop, orders):
    for more in 1, 100:
        total = "finalize(sum(total) export_state)"
        shop.derive(f"select id, {total} + {more} as n from raw.orders group by id")
        shop.derive(f"select id + {more} as n from raw.orders where total < 1e999", "out.finite")
        shop.lake.sync()
        shop.assert_right()


def test_totals_add_and_retract_with_no_index_of_their_rows(shop, orders):
    t = shop.derive(
        "select user_id, count(*) as n, sum(total) as total from raw.orders group by all"
    )
    found = shop.explain(t)
    assert (found["scope"], found["adds"], found["indexes"]) == ("group", True, [])
    shop.lake.sync()
    shop.put(orders, (1, 2, 11, ""), (5, 7, None, ""), {"id": 4, "_op": "delete"})
    shop.sync_by_scope()
    t.assert_rows(normalise([(1, 1, 20), (2, 2, 41), (7, 1, None)]))
    assert len(list(shop.lake.cache.glob("derived/*/*"))) == 1  # That of its own rows.


def test_explain_names_the_scope_the_indexes_and_what_would_be_cheaper(shop, orders, users):
    found = shop.explain(shop.derive(JOIN))
    assert found["summary"] == "one row of raw.orders, with the rows looked up"
    assert found["indexes"] == [
        {"table": "raw.orders", "on": ["user_id"]},
        {"table": "raw.users", "on": ["id"]},
    ]
    assert found["advice"] == []
    text = (
        shop.lake.command("explain", shop.derive("from raw.orders limit 1").name).succeeds().output
    )
    assert "the whole table" in text and "`every`" in text
    shop.lake.command("explain", orders.name).fails("not computed", status=(2,))


def test_changed_sql_replaces_the_rows_and_columns_in_one_commit(shop, orders):
    t = shop.derive("select id, total, note from raw.orders", key=["id"])
    below = shop.derive("select * from out.t where id < 3", "out.below")
    shop.lake.sync()
    old, ids = t.rows(), t.field_ids()
    shop.derive("-- The same.\nSELECT id,  total, note FROM raw.orders;", key=["id"])
    shop.sync_by_scope()
    shop.derive("select id, total / 4 as total, user_id from raw.orders where id > 1", key=["id"])
    assert (
        "out.t: all of it would be computed again" in shop.lake.command("run", "--dry-run").output
    )
    shop.lake.once("derive.commit:out.t=kill").is_killed()
    t.assert_rows(old)
    shop.lake.sync()
    assert t.types() == below.types() == {"id": "long", "total": "double", "user_id": "long"}
    assert t.field_ids()["id"] == ids["id"]
    t.assert_rows([(2, 5.0, 1), (3, 7.5, 2), (4, 10.0, 9)])
    shop.put(orders, (2, 1, 2, ""))
    shop.sync_by_scope()
    shop.assert_right()


def test_a_new_column_rebuilds_only_the_tables_that_would_show_it(shop, orders):
    star = shop.derive("select * from raw.orders", "out.star")
    shop.derive("select id from raw.orders", "out.named")
    shop.lake.sync()
    shop.put(orders, {"id": 7, "extra": "x"})
    rebuilds = shop.lake.trace("derive.rebuild:*")
    shop.lake.sync(rebuilds)
    assert rebuilds.steps() == ["derive.rebuild:out.star"] and "extra" in star.columns()
    shop.assert_right()


def test_a_changed_macro_rebuilds_only_the_tables_that_use_it(shop, orders):
    shop.define("\ufeffcreate macro tax(v) as v * 2;\r\ncreate macro fee(v) as v + 1;\r\n")
    taxed = shop.derive("select id, tax(total) as v from raw.orders where id = 1", "out.taxed")
    shop.derive("select id, fee(total) as v from raw.orders", "out.other")
    shop.lake.sync()
    shop.define("create macro tax(v) as v * 3; create macro fee(v) as v + 1")
    rebuilds = shop.lake.trace("derive.rebuild:*")
    shop.lake.sync(rebuilds)
    assert rebuilds.steps() == ["derive.rebuild:out.taxed"]
    taxed.assert_rows([(1, 30)])


def test_macros_read_tables_and_the_one_that_is_used_names_its_fault(shop, orders, users):
    shop.define(
        """-- The macro one (of two); as text
        create macro "Mark"(v) as v || ';' -- Not the end;
          || /* ; */ $$;$$;
        create macro land(n) as (select "Mark"(country) from raw.users where id = n);
        create macro large(bound /* like macro top(n) */) as table
          select id from raw.orders where total > bound;
        create macro broken() as table select nope(id) from raw.orders"""
    )
    lands = shop.derive("select land(o.user_id) as land from raw.orders o where id = 3")
    large = shop.derive("from large(30)", "out.large")
    shop.lake.sync()
    assert (lands.rows(), large.rows()) == ([("fr;;",)], [(4,)])
    shop.derive("from broken()")
    shop.lake.once().fails("macros.sql", "nope", status=(2,))
    shop.define("create table t (id int)")
    shop.lake.once().fails("macros.sql", "creates no macro", status=(2,))


def test_the_types_of_the_result(shop, orders):
    id = "00000000-0000-0000-0000-000000000007"
    t = shop.derive(
        f"""select 1::tinyint as tiny, 5::ubigint as big, sum(total) as total, '{id}'::uuid as id,
        ['{id}'::uuid] as ids, {{'a': 1.5, 'b': [date '2026-01-02']}} as nested, '[1]'::json as doc,
        'x'::enum('x') as label, timestamptz '2026-01-02 03:00:00+01' as moment from raw.orders"""
    )
    shop.lake.sync()
    nested = {"a": Decimal("1.5"), "b": [date(2026, 1, 2)]}
    moment = datetime(2026, 1, 2, 2, tzinfo=UTC)
    expected = normalise([(1, 5, 100, UUID(id), [UUID(id)], nested, "[1]", "x", moment)])
    assert t.query("select * exclude (_written_at) from t") == expected


def test_a_table_that_another_engine_writes_is_read_and_never_touched(shop, tmp_path):
    catalog = SqlCatalog("other", uri="sqlite://", warehouse=f"file://{tmp_path}/other")
    catalog.create_namespace("db")
    rows = pa.table({"id": [1, 2, 3], "g": ["a", "a", "b"]})
    theirs = catalog.create_table("db.t", rows.schema)
    theirs.append(rows)
    external = shop.lake.declare("ext.t", external=theirs.location())
    t = shop.derive("select g, sum(id)::bigint as total from ext.t group by g")
    shop.lake.sync()
    theirs.delete("id = 1")
    theirs.append(rows.slice(2))
    files = sorted((tmp_path / "other").rglob("*"))
    shop.sync_by_scope()
    t.assert_rows([("a", 2), ("b", 6)])
    for command in ["compact"], ["pause"], ["erase", "--where", "true"], ["pin", "p"]:
        shop.lake.command(command[0], "ext.t", *command[1:]).fails("external", status=(2,))
    shop.lake.write(external, [{"id": 9}]).fails("external", status=(2,))
    shop.lake.command("erase", "ext.t").succeeds()
    assert sorted((tmp_path / "other").rglob("*")) == files
    run = shop.lake.start()
    theirs.delete("g = 'b'")
    theirs.maintenance.expire_snapshots().older_than(datetime.now(UTC)).commit()
    run.until(lambda: t.rows() == [("a", 2)], "it follows")


def test_an_input_keeps_the_snapshot_that_was_last_read(shop, orders):
    shop.lake.config |= {"history": "0s", "full_history": "0s", "grace": "0s"}
    shop.derive("select id, total from raw.orders")
    shop.lake.sync()
    for _ in range(2):
        for total in range(3):
            shop.put(orders, (1, 1, total, ""))
        shop.lake.command("compact", orders.name).succeeds()
        shop.sync_by_scope()
    shop.lake.command("unpin", orders.name, "derived:out.t").succeeds()
    shop.put(orders, (1, 1, 99, ""))
    shop.lake.command("compact", orders.name).succeeds()
    assert "is gone" in shop.lake.sync().log
    shop.assert_right()


def test_pausing_and_rolling_back(shop, orders):
    t = shop.derive("select id, total from raw.orders")
    shop.lake.sync()
    first, rows = orders.snapshots()[-1], t.rows()
    shop.lake.command("pause", t.name).succeeds()
    shop.lake.command("backfill", t.name).fails("paused")
    assert "headwater.backfill" not in t.iceberg().properties
    shop.delete(orders, 1, 2)
    shop.lake.sync()
    assert t.rows() == rows and t.status()["state"] == "paused"
    run = shop.lake.start()
    shop.lake.command("resume", t.name).succeeds()
    run.until(lambda: len(t.rows()) == 2, "it goes on")
    shop.lake.command("rollback", orders.name, "--to", first.snapshot_id).succeeds()
    run.until(lambda: t.rows() == rows, "the rows are back")


def test_erase_passes_down_the_chain(shop, orders, users):
    shop.put(users, (9, "a-secret-land", "c"))
    t = shop.derive(JOIN, key=["id"])
    shop.derive(TOTALS, "out.totals")
    shop.lake.sync()
    shop.lake.command("erase", t.name, "--where", "id = 4").fails("its input", status=(2,))
    shop.lake.write(t, [{"id": 1}]).fails("computed from other", status=(2,))
    output = shop.lake.command("erase", users.name, "--where", "id = 9").succeeds().output
    assert "out.totals" in output and shop.lake.places_that_hold("a-secret-land") == []
    shop.put(users, (9, "it", "c"))
    shop.sync_by_scope()
    shop.assert_right()


def test_erase_reaches_a_table_whose_other_input_is_behind(shop, orders, users):
    shop.put(users, (9, "a-secret-land", "c"))
    shop.derive(JOIN, "out.x")
    shop.derive("select id from raw.orders", "out.y")
    shop.derive("select country from out.x join out.y using (id)")
    shop.lake.sync()
    shop.put(orders, (5, 1, 1, ""))
    shop.lake.command("erase", users.name, "--where", "id = 9").succeeds()
    assert shop.lake.places_that_hold("a-secret-land") == []


def test_erase_reaches_a_key_that_an_error_has_shown(shop, users):
    shop.put(users, (8, "a-secret-land", "c"), (9, "a-secret-land", "d"))
    t = shop.derive("select country from raw.users where name < 'd'", key=["country"])
    shop.lake.sync()
    shop.put(users, (9, "a-secret-land", "c"))
    shop.lake.once().fails("a-secret-land")
    shop.lake.command("erase", users.name, "--where", "id > 7").succeeds()
    assert [file.suffix for file in shop.lake.places_that_hold("a-secret-land")] == [".log"]
    assert t.status()["state"] == "live"
