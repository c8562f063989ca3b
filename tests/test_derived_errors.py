"""SQL that is refused, and rows that it fails on."""

import json

import pytest

from tests.harness.derived import JOIN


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


def change_columns(table, change):
    """As another engine would. `change` gets the fields and a new id."""
    folder = table.folder / "metadata"
    version = int((folder / "version-hint.text").read_text())
    metadata = json.loads((folder / f"v{version}.metadata.json").read_text())
    schema, id = metadata["schemas"][-1], metadata["last-column-id"] + 1
    metadata["schemas"].append(schema | {"schema-id": 99, "fields": change(schema["fields"], id)})
    metadata |= {"current-schema-id": 99, "last-column-id": id}
    (folder / f"v{version + 1}.metadata.json").write_text(json.dumps(metadata))


def test_a_column_that_another_engine_adds_goes_again(shop, orders):
    t = shop.derive("select id, total from raw.orders", key=["id"])
    shop.lake.sync()
    more = {"name": "more", "type": "long", "required": False}
    change_columns(t, lambda fields, id: [more | {"id": id}, *fields])
    shop.put(orders, {"id": 9, "total": 1})
    shop.lake.sync()
    shop.assert_right()


def test_a_column_that_is_renamed_during_a_backfill_is_computed_whole(shop):
    days = shop.source("raw.d", id="long", day="date")
    shop.put(days, (1, "2026-01-01"), (2, "2026-02-01"))
    t = shop.derive("select id * 2 as x, day from raw.d", partition_by=["month(day)"])
    shop.lake.sync()
    kill = ["derive.backfill:*=kill"]
    shop.lake.command("backfill", t.name, "--from", "2026-01-15", faults=kill).is_killed()
    change_columns(t, lambda fields, _: [fields[0] | {"name": "y"}, *fields[1:]])
    shop.lake.sync()
    shop.assert_right()
