"""Computing a derived table again, to replace its rows or to compare them."""

from datetime import UTC, datetime, timedelta

import pytest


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
