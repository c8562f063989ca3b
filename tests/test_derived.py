"""Tables that are computed from others by SQL."""

import itertools
import json
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from uuid import UUID

import pyarrow as pa
import pytest
from pyiceberg.catalog.sql import SqlCatalog

from tests.harness.rows import normalise

JOIN = "select o.id, o.total, u.country from raw.orders o left join raw.users u on u.id = o.user_id"
TOTALS = "select country, count(*) as orders, sum(total) as total from out.t group by country"


@pytest.fixture
def orders(shop):
    table = shop.source("raw.orders", id="long", user_id="long", total="long", note="string")
    shop.put(table, (1, 1, 10, "1"), (2, 1, 20, "2"), (3, 2, 30, "3"), (4, 9, 40, "4"))
    return table


@pytest.fixture
def users(shop):
    table = shop.source("raw.users", id="long", country="string", name="string")
    shop.put(table, (1, "de", "a"), (2, "fr", "b"))
    return table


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
    for sql, has_indexes in (JOIN, True), ("select id from raw.orders", False):
        shop.derive(sql, key=["id"])
        shop.lake.sync()
        assert any(shop.lake.cache.glob("derived/*/*/*.run")) == has_indexes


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


def test_a_table_that_is_joined_to_itself_fails_on_no_sound_row(shop):
    nodes = shop.source("raw.n", id="long", up="long")
    shop.put(nodes, (1, 1), (2, 1), (3, 2))
    sql = """select c.id, c.up, if(p.id is null, error('none'), 0) as n
             from raw.n c left join raw.n p on p.id = c.up"""
    shop.derive(sql)
    shop.lake.sync()
    shop.put(nodes, (4, 3))
    shop.lake.sync()
    shop.assert_right()
    shop.derive(sql, on_error="reject")
    shop.lake.once().fails("joined to itself", status=(2,))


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


@pytest.mark.parametrize(
    "options, words",
    [
        ({"sql": "select id,\n  totl from raw.orders"}, ["headwater.yaml:", "LINE 2", "totl"]),
        ({"sql": "select id\nfrm raw.orders"}, ["headwater.yaml:", "LINE 2", "syntax"]),
        ({"sql": "from raw.order"}, ["no table raw.order", "raw.orders"]),
        ({"sql": "from out.t"}, ["cycle: out.t reads out.t"]),
        ({"sql": "delete from raw.orders"}, ["not one SELECT"]),
        ({"sql": "select 1"}, ["reads no table"]),
        ({"sql": "from raw.orders, read_csv('headwater.yaml')"}, ["disabled"]),
        ({"sql": "select id, id from raw.orders"}, ["cannot tell apart"]),
        ({"sql": "select interval 1 day as span from raw.orders"}, ["span", "epoch"]),
        ({"sql": "from raw.orders", "key": ["nope"]}, ["nope", "not one of its columns"]),
        ({"sql": "from raw.orders", "partition_by": ["nope"]}, ["nope"]),
        ({"sql": "from raw.orders", "merge": "patch"}, ["computed from others"]),
        ({"sql_file": "none.sql"}, ["cannot read", "none.sql"]),
        ({"tree": {"from": "raw.orders", "id": "id", "parent": "up"}}, ['no column "up"']),
    ],
)
def test_what_cannot_be_computed_is_refused_at_the_start(shop, orders, options, words):
    t = shop.lake.declare("out.t", **options)
    run = shop.lake.once()
    assert run.status == 2 and not t.exists(), str(run)
    for word in words:
        assert word in run.log, str(run)


def test_a_file_of_sql_is_named_in_its_errors(shop, orders):
    shop.lake.declare("out.t", sql_file="t.sql")
    (shop.lake.folder / "t.sql").write_text("select id\nfrom raw.orders\nwhere nope;\n")
    shop.lake.once().fails("t.sql", "LINE 3", status=(2,))
    (shop.lake.folder / "t.sql").write_text("select id from raw.orders", encoding="utf-16")
    shop.lake.once().fails("t.sql", "UTF-8", status=(2,))


@pytest.mark.parametrize("at_first", [True, False])
def test_a_row_that_fails_stops_its_table_alone_until_it_is_mended(shop, orders, at_first):
    t = shop.derive("select id, note::int as n from raw.orders")
    other = shop.derive("select id from raw.orders", "out.other")
    if not at_first:
        shop.lake.sync()
    shop.put(orders, *((id, 1, 1, "a secret" if id == 57 else "1") for id in range(10, 99)))
    run = shop.lake.once().fails("out.t", "raw.orders with id = 57", "Conversion Error")
    assert "secret" not in run.log
    t.assert_stopped("id = 57", "try_cast")
    shop.assert_right(other)
    run = shop.lake.start()
    run.logs("id = 57")
    shop.delete(orders, 57)
    run.until(lambda: t.status()["state"] == "live", "it goes on")
    shop.assert_right()


@pytest.mark.parametrize(
    "sql",
    [
        "select id, note::int as n from {}",
        "select user_id, sum(note::int) as n from {} group by all",
        "select o.note::int + u.id as n from {} o left join raw.users u on u.id = o.user_id",
    ],
)
def test_the_rejects_are_the_rows_that_fail_now(shop, orders, users, sql):
    shop.put(orders, (5, 1, 1, "a-secret"))
    t = shop.derive(sql.format("raw.orders"), on_error="reject")
    good = "(from raw.orders where try_cast(note as int) is not null)"
    expected = shop.derive(sql.format(good), "out.expected")
    rejects = shop.lake.table("out.t_rejects")
    notes = "select decode(bytes)->>'note' from t"
    assert "a-secret" not in shop.lake.sync().log
    assert t.rows() == expected.rows() and rejects.query(notes) == [("a-secret",)]
    shop.put(orders, *((id, 1, 1, "bad" if id % 20 == 0 else "1") for id in range(10, 50)))
    shop.lake.once("derive.commit:out.t=kill").is_killed()
    shop.sync_by_scope()
    assert t.rows() == expected.rows()
    assert rejects.query(notes) == [("a-secret",), ("bad",), ("bad",)]
    shop.lake.verify(t)
    shop.put(orders, (20, 1, 1, "20"), (1, 1, 1, "worse"))
    shop.lake.command("erase", orders.name, "--where", "id = 5").succeeds()
    assert t.rows() == expected.rows() and rejects.query(notes) == [("bad",), ("worse",)]
    assert shop.lake.places_that_hold("a-secret") == []


def test_no_row_of_a_sound_group_is_set_aside(shop, orders):
    t = shop.derive(
        "select user_id, sqrt(sum(total)) as r from raw.orders group by all", on_error="reject"
    )
    shop.lake.sync()
    shop.put(orders, (2, 1, -1, ""), (3, 2, -3, ""), (4, 9, 4, ""))
    shop.lake.sync()
    t.assert_rows([(1, 3.0), (9, 2.0)])
    rejects = shop.lake.table("out.t_rejects")
    assert rejects.query("select decode(bytes)->>'id' from t") == [("3",)]
    shop.derive("select id from raw.orders")
    shop.lake.sync()
    assert rejects.rows() == []


def test_a_row_is_set_aside_for_what_it_looks_up_and_comes_back(shop, orders, users):
    sql = JOIN.replace("u.country", "u.name::int as n")
    shop.put(users, (2, "fr", "7"))
    t = shop.derive(sql, on_error="reject")
    shop.lake.sync()
    t.assert_rows([(3, 30, 7), (4, 40, None)])
    shop.put(users, (1, "de", "8"))
    shop.sync_by_scope()
    shop.assert_right()
    assert shop.lake.table("out.t_rejects").rows() == []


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


def test_a_backfill_goes_on_after_a_kill_and_lets_changes_through(shop):
    lake, piece = shop.lake, 2**17
    lake.config |= {"memory_limit": "128MiB"}
    numbers = lake.declare("raw.n", key=["id"], partition_by=[f"truncate({piece}, id)"])
    for first in range(0, 3 * piece, piece):
        text = "id\n" + "\n".join(map(str, range(first, first + piece)))
        lake.write(numbers, text, ending=".csv").succeeds()
    t = shop.derive("select id, if(id % 1000 = 0, random(), 0) as r from raw.n", key=["id"])
    lake.sync()
    before = t.snapshots()[-1]

    def rewritten():
        return [id for op, id in shop.changes(t, before) if op == "update_after"]

    lake.command("backfill", t.name, faults=["derive.backfill:*@2=kill"]).is_killed()
    assert rewritten() == list(range(0, piece, 1000))
    pieces, gate = lake.trace("derive.backfill:*"), lake.gate("derive.backfill:*")
    last = lake.gate("derive.backfill:*", nth=2)
    run = lake.start(pieces, gate, last)
    run.reach(gate)
    lake.write(numbers, [{"id": -1}]).succeeds()
    gate.open()
    run.reach(last)
    assert t.rows("id < 0") == [(-1, 0.0)]
    last.open()
    run.until(lambda: len(rewritten()) == 394, "it is done")
    assert len(pieces.steps()) == 2 and t.query("select count(*) from t") == [(3 * piece + 1,)]


@pytest.mark.parametrize("at_first", [True, False])
@pytest.mark.parametrize(
    "note, words", [("3", "two rows have one key: note = 3"), (None, "note = null")]
)
def test_a_key_that_is_not_one_stops_the_table(shop, orders, at_first, note, words):
    t = shop.derive("select id, note from raw.orders", key=["note"])
    if not at_first:
        shop.lake.sync()
    shop.put(orders, (5, 1, 1, note))
    shop.lake.once().fails(words)
    t.assert_stopped(words)
    shop.put(orders, (5, 1, 1, "3"), (3, 1, 1, "5"))
    shop.lake.sync()
    shop.assert_right()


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


@pytest.mark.parametrize("key", [{"key": ["id"]}, {}])
def test_verify_finds_and_repairs_a_row_that_differs(shop, orders, key):
    t = shop.derive("select id, total / 3 as third from raw.orders", **key)
    shop.lake.sync()
    assert shop.lake.verify(t)["compared"] == 4
    # Its SQL gives other rows each time.
    t = shop.derive("select id, if(id = 2, random(), 0) as third from raw.orders", **key)
    shop.lake.command("verify", t.name).fails("have changed", "run --once")
    shop.lake.sync()
    report = shop.lake.verify(t, status=1)
    assert (report["missing"], report["extra"], report["different"]) == (0, 0, 1)
    assert report["keys"][0]["id"] == 2
    before = t.snapshots()[-1]
    assert shop.lake.verify(t, "--repair")["repaired"]
    assert {id for _, id in shop.changes(t, before)} == {2}


def test_totals_outlive_their_events(drops):
    lake, today = drops.lake, datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
    drops.take(event_time="at")
    drops.send(
        *({"at": (today - timedelta(days)).isoformat(), "v": days} for days in (1, 1, 5, 30))
    )
    sql = 'select "at"::date as day, sum(v) * {} as v, uuid() as run from raw.t group by 1'
    t = lake.declare("out.t", sql=sql.format(1))
    blind = lake.declare("out.blind", sql="select sum(v) as v from raw.t")
    lake.sync()
    drops.take(event_time="at", retain="10d")
    drops.send({"at": today.isoformat(), "v": 100})
    lake.sync()
    assert t.query("select v::int from t") == [(2,), (5,), (30,), (100,)]
    assert blind.rows() == [(137,)]
    lake.command("backfill", blind.name).fails("retain")

    def runs():
        return dict(t.query("select v, run from t"))

    before, run = runs(), lake.start()
    run.until(lambda: t.status()["running"], "it runs")
    lake.command("backfill", t.name, "--from", "100d", "--to", "3d").succeeds()
    assert [v for v, id in runs().items() if before[v] != id] == [5]
    run.interrupt()
    lake.declare("out.t", sql=sql.format(10))
    lake.sync()
    assert t.query("select v::int from t") == [(20,), (30,), (50,), (1000,)]
    assert lake.verify(t, status=1)["compared"] == 3
    drops.take(event_time="at")
    drops.send({"at": today.isoformat(), "v": 1})
    lake.sync()
    lake.command("backfill", t.name).succeeds()
    for old, new, column in (
        (" day", " d", "day"),
        ("10 as v", "1e1 as v", "v"),
        (" run", " r", "run"),
    ):
        lake.declare("out.t", sql=sql.format(10).replace(old, new))
        lake.once().fails("`retain` has dropped", f'"{column}"')
    assert t.query("select v::int from t") == [(20,), (30,), (50,), (1010,)]


def test_a_tree_writes_only_the_nodes_below_a_change(shop):
    nodes = shop.source("raw.n", id="long", up="long", grants="list<string>", title="string")
    shop.put(
        nodes,
        (1, None, ["a"], ""),
        (2, 1, None, ""),
        (3, 2, ["c"], ""),
        (4, 1, None, ""),
        (6, 5, ["x"], ""),
    )
    t = shop.lake.declare(
        "out.t", tree={"from": "raw.n", "id": "id", "parent": "up", "inherit": {"grants": "union"}}
    )
    shop.lake.sync()
    assert t.columns() == ["id", "root_id", "depth", "ancestors", "grants", "state"]
    assert t.rows("id = 6") == [(6, None, None, None, ("x",), "orphan")]
    before = t.snapshots()[-1]
    shop.put(nodes, (1, None, ["a"], "a new title"), (2, 1, ["b"], ""), (5, 4, None, ""))
    shop.sync_by_scope()
    assert {id for _, id in shop.changes(t, before)} == {2, 3, 5, 6}
    assert t.rows("id = 6") == [(6, 1, 3, (1, 4, 5), ("a", "x"), "ok")]
    assert shop.lake.verify(t)["compared"] == 6


def test_a_tree_with_too_many_levels_or_a_shared_id_stops(shop):
    nodes, more = (shop.source(name, id="long", up="long") for name in ("raw.n", "raw.more"))
    shop.put(nodes, (0, 5000), *((id, id - 1) for id in range(1, 1002)))
    shop.put(more, (-1, None))
    tree = {"from": ["raw.n", "raw.more"], "id": "id", "parent": "up"}
    t = shop.lake.declare("out.t", tree=tree)
    shop.lake.sync()
    assert t.query("select state, count(*) from t group by all") == [("ok", 1), ("orphan", 1002)]
    shop.put(nodes, (0, None))
    shop.lake.once().fails("1000 levels", "id = 1001")
    shop.put(nodes, (1001, 5))
    for id in 7, 1001:
        shop.put(more, (id, None))
        shop.lake.once().fails(f"two rows have one key: id = {id}")
        shop.delete(more, id)
    shop.lake.sync()
    assert t.query("select max(depth) from t") == [(1000,)]


def test_a_tree_that_is_larger_than_its_memory(shop):
    shop.lake.config["memory_limit"] = "128MiB"
    nodes = shop.source("raw.n", id="string", up="string", v="long")
    lines = (
        f"node {id:020},{f'node {id // 8:020}' if id else ''},{id % 5}" for id in range(500_000)
    )
    shop.lake.write(nodes, "id,up,v\n" + "\n".join(lines), ending=".csv").succeeds()
    tree = {"from": "raw.n", "id": "id", "parent": "up", "inherit": {"v": "union"}}
    t = shop.lake.declare("out.t", tree=tree)
    shop.lake.sync()
    above = "list_transform(range(depth, -1, -1), lambda up: id[6:]::bigint >> (3 * up))"
    right = f"""list_transform(ancestors || [id], lambda a: a[6:]::bigint) = {above}
                and v = list_sort(list_distinct(list_transform({above}, lambda a: a % 5)))"""
    assert t.query(f"select count(*) from t where {right} and root_id[6:]::int = 0") == [(500_000,)]


def test_a_tree_finds_parents_within_a_shard(db, lake):
    for schema in "s1", "s2":
        db.sql(
            f"create schema {schema}; create table {schema}.spaces (key int primary key, who text)"
        )
        db.sql(f"create table {schema}.pages (id int primary key, up int)")
        db.sql(f"insert into {schema}.pages values (2, 1)")
    db.sql("insert into s1.spaces values (1, 'one')")
    for name in "spaces", "pages":
        lake.follow(f"s*.{name}", name=f"raw.{name}")
    tables = ["raw.pages", {"table": "raw.spaces", "id": "key", "parent": None}]
    t = lake.declare(
        "out.t", tree={"from": tables, "id": "id", "parent": "up", "inherit": {"who": "union"}}
    )
    pages = "select right(_shard, 2), who, state from t where id = 2"
    lake.sync()
    assert t.query(pages) == [("s1", ("one",), "ok"), ("s2", (), "orphan")]
    db.sql("insert into s2.spaces values (1, 'two')")
    lake.sync()
    assert t.query(pages) == [("s1", ("one",), "ok"), ("s2", ("two",), "ok")]
    lake.tables["raw.spaces"]["unique_across_shards"] = True
    lake.once().fails("raw.pages may repeat", status=(2,))


def test_no_table_of_a_tree_lacks_its_stop_by_accident(shop):
    pages = shop.source("raw.pages", id="long", up="long", who="string", OWN="boolean")
    blocks = shop.source("raw.blocks", id="long", up="long")
    shop.put(pages, (1, None, "all", False), (2, 1, "one", True))
    shop.put(blocks, (3, 2))
    tree = {"id": "id", "parent": "up", "inherit": {"who": "union"}, "stop_at": "own"}
    shop.lake.declare("out.t", tree=tree | {"from": ["raw.pages", "raw.blocks"]})
    shop.lake.once().fails('raw.blocks has no column "own"', "stop_at: null", status=(2,))
    tables = ["raw.pages", {"table": "raw.blocks", "stop_at": None}]
    t = shop.lake.declare("out.t", tree=tree | {"from": tables})
    shop.lake.sync()
    assert t.query("select id, who from t") == [(1, ("all",)), (2, ("one",)), (3, ("one",))]


def test_a_row_that_is_marked_as_deleted_grants_nothing(db, lake):
    db.sql("create table t (id int primary key, up int, who text)")
    db.sql("insert into t values (1, null, 'all'), (2, 1, null)")
    lake.follow(on_delete="mark")
    tree = {"from": "raw.t", "id": "id", "parent": "up", "inherit": {"who": "union"}}
    t = lake.declare("out.t", tree=tree)
    lake.sync()
    db.sql("delete from t where id = 1")
    lake.sync()
    assert t.query("select id, who, state from t") == [(2, (), "orphan")]


def run_map(lake, table, content, *options):
    lake.write_config()
    with lake.save(content).open("rb") as stdin:
        return lake.spawn("map", table.name, *options, stdin=stdin).wait()


@pytest.mark.parametrize("format", ["jsonl", "csv", "yson", "yson-binary", "arrow"])
def test_map_gives_the_rows_of_the_table(shop, orders, users, format):
    t = shop.derive(JOIN)
    given = shop.lake.command("query", "from raw.orders", "--format", format).succeeds().bytes
    run = run_map(shop.lake, t, given, "--input", format, "--format", "jsonl").succeeds()
    shop.lake.sync()
    t.assert_rows(normalise(tuple(json.loads(line).values()) for line in run.output.splitlines()))


def test_map_names_or_passes_over_a_record_that_fails(shop, orders):
    records = "id,note\n1,1\n2,a-secret\n3,3\n"
    t = shop.derive("select note::int as n from raw.orders")
    run = run_map(shop.lake, t, records, "--input", "csv").fails("id = 2", "on_error")
    assert "a-secret" not in run.log
    shop.derive("select note::int as n from raw.orders", on_error="reject")
    run = run_map(shop.lake, t, records, "--input", "csv").succeeds()
    assert run.output.split() == ["n", "1", "3"] and "id = 2" in run.log
    run_map(shop.lake, t, "1,2\n3,4\n", "--input", "csv").fails("none of the input's columns")
    run_map(shop.lake, t, "", "--input", "arrow").succeeds()


def test_map_reads_csv_as_its_input_does(drops):
    drops.take(format="csv", delimiter=";")
    t = drops.lake.declare("out.t", sql="select a + b as n from raw.t")
    assert run_map(drops.lake, t, "a;b\n1;2\n", "--input", "csv").succeeds().output == "n\n3\n"


def test_map_needs_no_warehouse_for_one_input(drops):
    drops.take(columns={"v": "decimal(5, 2)"})
    t = drops.lake.declare(
        "out.t", sql="select v * 2 as v from raw.t union all select -v from raw.t"
    )
    run = run_map(drops.lake, t, "id,v\r\n1,1.5\r\n", "--input", "csv").succeeds()
    assert (
        sorted(run.output.split()) == ["-1.50", "3.00", "v"] and not drops.lake.warehouse.exists()
    )
    assert run_map(drops.lake, t, "").succeeds().output == ""
    run_map(drops.lake, t, '{"v": 1}\n{"v": "x"}\n').fails("stdin, line 2")
    totals = drops.lake.declare("out.totals", sql="select sum(v) as v from raw.t")
    run_map(drops.lake, totals, '{"v": 1}\n').fails("one row of one input", status=(2,))
