"""Values that a derived table looks up: in outside stores, and as of a row's arrival."""

import contextlib
import json
import signal
import sys
from datetime import UTC, datetime
from decimal import Decimal

import pytest

from tests.harness.derived import Workshop
from tests.harness.rows import normalise
from tests.harness.sources import every_source
from tests.harness.valkey import Valkey

COUNTRIES = "select id, users(user_id).country as country from raw.orders"
KEPT = """select o.id, o.total * {} as total, u.country
          from raw.orders o {} raw.users u on u.id = o.user_id"""

# It notes each request, and answers from users.json.
COMMAND = """
import json, sys
for line in sys.stdin:
    keys, users = json.loads(line), json.load(open("users.json"))
    with open("requests", "a") as log:
        log.write(json.dumps(keys and [int(key["id"]) for key in keys]) + "\\n")
    ids = users if keys is None else [key["id"] for key in keys if key["id"] in users]
    print(json.dumps([{"id": id, "country": users[id]} for id in ids]), flush=True)
"""


def put_orders(shop, *rows):
    table = shop.source("raw.orders", id="long", user_id="long", total="long")
    shop.put(table, *rows)
    return table


def look_up(lake, **options):
    defaults = {"key": ["id"], "columns": {"id": "long", "country": "string"}}
    lake.config["lookups"] = {"users": defaults | options}


def use_command(lake, users, **options):
    (lake.folder / "lookup.py").write_text(COMMAND)
    (lake.folder / "users.json").write_text(json.dumps(users))
    look_up(lake, type="command", command=f"{sys.executable} lookup.py", **options)


def requests(lake):
    return [json.loads(line) for line in (lake.folder / "requests").read_text().splitlines()]


@pytest.fixture
def valkeys():
    with contextlib.closing(Valkey()) as first, contextlib.closing(Valkey()) as second:
        yield first, second


@every_source
@pytest.mark.parametrize("cache", ["none", "full"])
def test_a_database_gives_exact_values_for_a_key_of_two_columns(db, lake, cache):
    shop, odd = Workshop(lake), 'it\'s \\ "x" é'
    db.sql(
        "create table u (id bigint, name varchar(20), money decimal(30, 9), seen timestamp(6), "
        "ok boolean, primary key (id, name))"
    )
    money = Decimal("123456789012345678901.000000001")
    db.sql(
        "insert into u values (9007199254740993, %s, %s, '2026-01-02 03:04:05.000006', true)",
        odd,
        money,
    )
    db.sql("insert into u values (1, 'a', null, null, false)")
    columns = {"id": "long", "name": "string", "money": "decimal(30, 9)", "seen": "timestamptz"}
    look_up(
        lake,
        type=db.kind,
        url=db.url(),
        table="u",
        key=["id", "name"],
        columns=columns | {"ok": "boolean"},
        cache=cache,
    )
    keys = shop.source("raw.k", id="long", n="long", s="string")
    shop.put(keys, (1, 2**53 + 1, odd), (2, 2**53, odd), (3, 1, "a"), (4, 1, "A"), (5, None, "a"))
    t = shop.derive("select id, u.money, u.seen, u.ok from (select id, users(n, s) u from raw.k)")
    lake.sync()
    seen = datetime(2026, 1, 2, 3, 4, 5, 6, UTC)
    misses = [(id, None, None, None) for id in (2, 4, 5)]
    t.assert_rows(normalise([(1, money, seen, True), (3, None, None, False), *misses]))
    shop.put(keys, (6, 2**53 + 1, odd))
    lake.sync()
    assert t.rows("id = 6") == [(6, money, seen, True)]
    lake.config["lookups"]["users"]["columns"]["seen"] = "long"
    lake.once().fails("raw.k with id = ")


def test_a_backfill_takes_in_what_the_store_holds_now(db, lake):
    shop = Workshop(lake)
    db.sql("create table u as select id, 'c' || id as country from generate_series(1, 5000) id")
    look_up(lake, type="postgres", url=db.url(), table="u")
    put_orders(shop, *((id, id, 0) for id in range(1, 5001)))
    t = shop.derive(COUNTRIES, key=["id"])
    kept = shop.derive(COUNTRIES, "out.kept", key=["id"], on_change="keep")
    lake.sync()
    first = db.rows("select * from u")
    t.assert_rows(first)
    assert shop.explain(t)["scope"] == "row" and "users()" in shop.explain(t)["advice"][0]
    db.sql("update u set country = 'new' where id % 1000 = 0")
    assert lake.verify(t, status=1)["different"] == 5
    for table in t, kept:
        lake.command("backfill", table.name).succeeds()
    t.assert_rows(db.rows("select * from u"))
    kept.assert_rows(first)
    db.sql("insert into u values (7, 'twin')")
    lake.command("backfill", t.name).fails("lookup users", "two rows have one key")


def test_keys_go_in_batches_over_several_connections_and_once_each(shop):
    use_command(shop.lake, {"7": "de"}, connections=3)
    put_orders(shop, *((id, id % 900, 0) for id in range(1800)))
    t = shop.derive(
        "select users(user_id).id as id, users(user_id).country as c from raw.orders", "out.t"
    )
    shop.lake.sync()
    assert t.query("select id, c from t where id is not null") == [(7, "de")] * 2
    assert list(map(len, requests(shop.lake))) == [300] * 3


@pytest.mark.parametrize(
    "options, asked, second",
    [
        ({"cache": "none"}, [[1, 9], [1, 2, 9]], "new"),
        ({"cache": "partial", "ttl": "1h"}, [[1, 9], [2]], "old"),
        ({"cache": "partial", "ttl": "1ms"}, [[1, 9], [1, 2, 9]], "new"),
        ({"cache": "full", "reload": "1h"}, [None], "old"),
        ({"cache": "full", "reload": "1ms"}, [None, None], "new"),
    ],
)
def test_a_cache_spares_requests_until_it_is_old(shop, options, asked, second):
    use_command(shop.lake, {"1": "old", "2": "two"}, **options)
    orders = put_orders(shop, (1, 1, 0), (2, 9, 0))
    t = shop.derive(COUNTRIES)
    run = shop.lake.start()
    run.until(t.is_live, "it is computed")
    use_command(shop.lake, {"1": "new", "2": "two"}, **options)
    shop.put(orders, (3, 1, 0), (4, 2, 0), (5, 9, 0))
    run.until(lambda: len(t.rows()) == 5, "it has the new rows")
    assert t.rows() == normalise([(1, "old"), (2, None), (3, second), (4, "two"), (5, None)])
    assert [keys and sorted(keys) for keys in requests(shop.lake)] == asked


def test_a_small_cache_forgets_and_a_full_one_refuses(shop):
    users = {str(id): "x" for id in range(100)}
    use_command(shop.lake, users, cache="partial", cache_size="1KiB", ttl="1h")
    orders = put_orders(shop, *((id, id, 0) for id in range(20)))
    t = shop.derive(COUNTRIES)
    run = shop.lake.start()
    run.until(t.is_live, "it is computed")
    shop.put(orders, *((100 + id, id, 0) for id in range(20)))
    run.until(lambda: len(t.rows()) == 40, "it has the new rows")
    run.interrupt()
    assert 10 < len(requests(shop.lake)[1]) < 20
    use_command(shop.lake, users, cache="full", cache_size="1KiB")
    shop.put(orders, (500, 1, 0))
    shop.lake.once().fails("lookup users", "cache_size")


def test_a_deleted_row_goes_though_the_store_would_now_filter_it_out(shop):
    use_command(shop.lake, {"1": "de"})
    orders = put_orders(shop, (1, 1, 7))
    t = shop.derive("select total from raw.orders where users(user_id).country = 'de'")
    shop.lake.sync()
    use_command(shop.lake, {"1": "fr"})
    shop.delete(orders, 1)
    shop.lake.sync()
    t.assert_rows([])


def test_the_freshest_database_is_asked(db, lake):
    urls = [
        f"{db.url()}{'&' if '?' in db.url() else '?'}options=-c%20my.age%3D{age}"
        for age in (1, 3, 2)
    ]
    db.sql("create view w as select 1 as id, current_setting('my.age') as country")
    probe = "select current_setting('my.age')"
    look_up(lake, type="postgres", url=urls, table="w", pick="freshest", probe=probe)
    shop = Workshop(lake)
    put_orders(shop, (1, 1, 0))
    t = shop.derive(COUNTRIES)
    lake.sync()
    t.assert_rows([(1, "3")])


def test_an_answer_that_lacks_the_key_is_no_miss(shop):
    look_up(shop.lake, type="command", command="while read line; do echo '[{}]'; done")
    put_orders(shop, (1, 1, 0))
    shop.derive(COUNTRIES)
    shop.lake.once().fails("lookup users", "has no key")


@pytest.mark.parametrize(
    "type, exact, rounded",
    [
        ("long", "2.00", "1.5"),
        ("decimal(9, 1)", "1.50", "1.55"),
        ("long", "1.5e+15", "150e-2"),
        ("decimal(9, 2)", "100e-4", "1e-05"),
        ("date", "2026-01-02 00:00:00+01", "2026-01-02T03:04:05"),
    ],
)
def test_a_value_is_not_rounded_to_its_type(shop, type, exact, rounded):
    use_command(shop.lake, {"1": exact, "2": rounded}, columns={"id": "long", "country": type})
    orders = put_orders(shop, (1, 1, 0))
    t = shop.derive(COUNTRIES)
    shop.lake.sync()
    assert t.query(f"select country = '{exact}'::{type} from t") == [(True,)]
    shop.put(orders, (2, 2, 0))
    shop.lake.once().fails("lookup users", '"country" has more digits')


def test_a_store_may_ignore_the_case_of_keys(shop):
    answer = """echo '[{"id": "a", "country": "de"}]'"""
    look_up(
        shop.lake,
        type="command",
        command=f"while read line; do {answer}; done",
        columns={"id": "string", "country": "string"},
    )
    shop.put(shop.source("raw.k", id="string"), ("a",), ("A",))
    t = shop.derive("select id, users(id).country as country from raw.k")
    shop.lake.sync()
    t.assert_rows([("a", "de"), ("A", None)])


def test_a_failure_of_the_store_is_not_a_miss_even_within_try(shop):
    look_up(shop.lake, type="command", command="while read line; do echo nonsense; done")
    put_orders(shop, (1, 1, 0))
    t = shop.derive(
        "select id, try(users(user_id).country) as c from raw.orders", on_error="reject"
    )
    shop.lake.once().fails("lookup users", "JSON array")
    assert not t.is_live() and not shop.lake.table("out.t_rejects").exists()


@pytest.mark.parametrize("cache", ["none", "full"])
@pytest.mark.parametrize("format", ["hash", "json"])
def test_redis_gives_hashes_and_json(shop, valkeys, format, cache):
    server = valkeys[0]
    if format == "hash":
        server.run("hset", "u[*]:1", "country", "de", "tags", '["a"]', "other", "x")
        server.run("hset", "u[*]:2", "other", "x")
    else:
        server.run("set", "u[*]:1", '{"country": "de", "tags": ["a"], "other": 1}')
        server.run("set", "u[*]:2", "{}")
    columns = {"id": "long", "country": "string", "tags": "list<string>"}
    options = {"prefix": "u[*]:", "format": format, "cache": cache, "columns": columns}
    look_up(shop.lake, type="redis", url=server.url, **options)
    put_orders(shop, (10, 1, 0), (20, 2, 0), (30, 3, 0))
    t = shop.derive("select id as n, unnest(users(user_id)) from raw.orders")
    shop.lake.sync()
    t.assert_rows(normalise([(10, 1, "de", ["a"]), (20, 2, None, None), (30, None, None, None)]))


@pytest.mark.parametrize(
    "options, order",
    [
        ({}, [0, 1]),
        ({"pick": "freshest", "probe": "version"}, [1, 0]),
        ({"pick": "command", "pick_command": "echo 2 1"}, [1, 0]),
    ],
)
def test_the_next_url_takes_over_from_one_that_hangs(shop, valkeys, options, order):
    for number, server in enumerate(valkeys):
        server.run("hset", "1", "country", f"host {number}")
        server.run("set", "version", str(9 + number))
    urls = [server.url for server in valkeys]
    look_up(shop.lake, type="redis", url=urls, timeout="2s", **options)
    orders = put_orders(shop, (1, 1, 0))
    t = shop.derive(COUNTRIES)
    run = shop.lake.start()
    run.until(t.is_live, "it is computed")
    valkeys[order[0]].process.send_signal(signal.SIGSTOP)
    shop.put(orders, (2, 1, 0))
    run.until(lambda: len(t.rows()) == 2, "it has the new row")
    assert t.rows() == [(1, f"host {order[0]}"), (2, f"host {order[1]}")]
    assert "is passed over" in run.log and "secret" not in run.log


@pytest.mark.parametrize(
    "options, words",
    [
        ({"key": ["nope"]}, ["nope", "`columns`"]),
        ({"url": "http://a-secret@127.0.0.1"}, ["not a Redis url"]),
        ({"key": ["id", "country"]}, ["one column"]),
        ({"pick": "freshest"}, ["probe"]),
        ({"ttl": "1s"}, ["ttl"]),
    ],
)
def test_a_lookup_that_makes_no_sense_is_refused(shop, options, words):
    look_up(shop.lake, **{"type": "redis", "url": "redis://127.0.0.1:1"} | options)
    run = shop.lake.command("status").fails("headwater.yaml:", *words, status=(2,))
    assert "a-secret" not in run.log


@pytest.mark.parametrize("join", ["left join", "join"])
def test_keep_gives_the_value_as_of_arrival_also_after_a_backfill(shop, join):
    users = shop.source("raw.users", id="long", country="string")
    shop.put(users, (1, "de"), (2, "fr"))
    orders = put_orders(shop, (1, 1, 1), (2, 2, 2), (3, 3, 3), (4, 1, 4))
    t = shop.derive(KEPT.format(1, join), key=["id"], on_change="keep")
    shop.lake.sync()
    assert shop.explain(t)["indexes"] == [{"table": "raw.users", "on": ["id"]}]
    shop.put(users, (1, "it"), (3, "es"), {"id": 2, "_op": "delete"})
    shop.put(orders, (4, 1, 40), (5, 3, 5))
    shop.sync_by_scope()
    missed = [(3, 3, None)] if join == "left join" else []
    expected = normalise([(1, 1, "de"), (2, 2, "fr"), (4, 40, "it"), (5, 5, "es"), *missed])
    t.assert_rows(expected)
    shop.lake.command("backfill", t.name).succeeds()
    t.assert_rows(expected)
    assert shop.lake.verify(t)["compared"] == len(expected)
    shop.derive(KEPT.format("1.5e0", join), key=["id"], on_change="keep")
    shop.lake.sync()
    assert t.rows("id = 1") == [(1, 1.5, "de")]
    shop.derive(KEPT.format(1, join), key=["id"])
    shop.lake.sync()
    shop.assert_right()


def test_keep_goes_by_its_own_key_also_while_the_sql_changes(shop):
    users = shop.source("raw.users", id="long", country="string")
    shop.put(users, (1, "de"), (2, "fr"))
    orders = put_orders(shop, (1, 1, 10), (2, 1, 20), (3, 2, 30))
    sql = "select total, country{} from raw.orders {} join raw.users u on u.id = user_id"
    t = shop.derive(sql.format("", ""), key=["total"], on_change="keep")
    shop.lake.sync()
    shop.put(users, (1, "it"), (9, "es"), {"id": 2, "_op": "delete"})
    shop.put(orders, (2, 9, 20))
    shop.sync_by_scope()
    t.assert_rows([(10, "de"), (20, "es"), (30, "fr")])
    shop.put(orders, (2, 1, 20))
    shop.derive(sql.format(", 1 as n", "left"), key=["total"], on_change="keep")
    shop.lake.sync()
    t.assert_rows([(10, "de", 1), (20, "it", 1), (30, "fr", 1)])
    shop.derive(sql.format("", ""), key=["country"], on_change="keep")
    shop.lake.once().fails("which row each came of", status=(2,))


def test_keep_needs_a_key_and_the_scope_of_a_row(shop):
    put_orders(shop, (1, 1, 1))
    sql = "select user_id, count(*) as n from raw.orders group by all"
    shop.derive(sql, on_change="keep")
    shop.lake.once().fails("key", status=(2,))
    shop.derive(sql, on_change="keep", key=["user_id"])
    shop.lake.once().fails("one row of one input", status=(2,))
