"""Several writers on one table."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.harness.faults import COMMIT
from tests.harness.rows import normalise

PATCH = "--merge", "patch"


def scores(ids, value=None):
    return [{"id": id, "score": id if value is None else value} for id in ids]


@pytest.fixture
def t(db, lake):
    """It has a column of its own, `score`, which equals `id`."""
    db.create_toasted_t(20, every=2)
    table = lake.follow()
    lake.sync()
    lake.write(table, scores(range(1, 21)), *PATCH).succeeds()
    return table


def assert_source_columns_match(db, t):
    assert t.query("select id, v, big from t") == db.rows("select * from t")


def test_the_source_keeps_anothers_column_and_alone_makes_and_deletes_rows(db, lake, t):
    db.sql("""update t set v = 0; update t set id = 30 where id = 3; insert into t values (21);
              delete from t where id in (4, 5); insert into t values (5)""")
    lake.sync()
    assert "no such row: 1" in lake.write(t, scores([4, 6], 99), *PATCH).succeeds().log
    assert_source_columns_match(db, t)
    assert t.query("select id, score from t where score is distinct from id") == normalise(
        [(5, None), (6, 99), (21, None), (30, 3)]
    )
    t.assert_rows(t.rows())


@pytest.mark.parametrize(
    ("records", "options", "words"),
    [
        (scores([1]), (), "--merge patch"),
        ([{"id": 1, "v": 5}], PATCH, "belongs to"),
        ([{"id": 1, "_op": "delete"}], PATCH, "Only its source"),
    ],
)
def test_a_write_cannot_touch_what_is_the_sources(lake, t, records, options, words):
    rows = t.rows()
    lake.write(t, records, *options).fails(words, status=(1, 2))
    lake.command("erase", t.name, "--where", "true").fails("mirrors", status=[2])
    assert t.rows() == rows


@pytest.mark.parametrize("compacted", [False, True])
@pytest.mark.parametrize("slower", ["run", "write"])
def test_the_writer_that_comes_second_keeps_the_firsts_cells(db, lake, t, slower, compacted):
    db.sql("update t set v = -v where id <= 10; delete from t where id in (6, 12)")
    gate = lake.gate(COMMIT)
    commands = {
        "run": ["run", "--once"],
        "write": ["write", t.name, lake.save(scores(range(5, 16), 0)), *PATCH],
    }
    held = lake.spawn(*commands.pop(slower), faults=[gate])
    held.reach(gate)
    lake.command(*commands.popitem()[1]).succeeds()
    if compacted:
        lake.command("compact", t.name).succeeds()
    gate.open()
    assert "trying again" not in held.succeeds().log.lower()
    assert_source_columns_match(db, t)
    assert t.query("select id, score from t") == db.rows(
        "select id, case when id between 5 and 15 then 0 else id end from t"
    )


def test_a_column_is_added_while_a_large_transaction_is_staged(db, lake, t):
    lake.config["memory_limit"] = "128MiB"
    db.sql("""update t set v = 7;
              insert into t select i, i, repeat('x', 1000) from generate_series(100, 15000) i;
              update t set id = 50 where id = 2""")
    gate = lake.gate(COMMIT)
    run = lake.start(gate)
    run.reach(gate)
    lake.write(t, [{"id": 1, "rank": 1}, {"id": 2, "rank": 2}], *PATCH).succeeds()
    gate.open()
    run.acknowledge(db)
    assert "trying again" not in run.log.lower()
    assert_source_columns_match(db, t)
    assert t.query("select id, score, rank from t where rank is not null") == [
        (1, 1, 1),
        (50, 2, 2),
    ]


def test_a_slow_writer_gets_its_turn_and_the_fast_one_goes_on(db, lake, t):
    lake.config["commit_interval"] = "10ms"
    run = lake.start()
    done = threading.Event()

    def churn(session):
        while not done.wait(0.002):
            session.execute("update t set v = v + 1 where id = (select 1 + (random() * 19)::int)")

    with ThreadPoolExecutor() as pool:
        churning = pool.submit(churn, db.session())
        try:
            for value in range(3):
                lake.write(
                    t, scores(range(1, 21), value), *PATCH, faults=["store.put:*.parquet=sleep:100"]
                ).succeeds()
                assert t.query("select distinct score from t") == [(value,)]
        finally:
            done.set()
        churning.result()
    run.acknowledge(db)
    assert_source_columns_match(db, t)
    assert t.query("select distinct score from t") == [(2,)]
    assert "trying again" not in run.log.lower()


@pytest.mark.parametrize("options", [{}, {"order_by": "ts"}])
def test_writers_that_all_begin_at_once_lose_nothing(lake, options):
    w = lake.declare(key=["id"], merge="patch", **options)
    lake.write_config()
    files = [lake.save([{"id": id, "ts": 1, f"c{n}": n} for id in range(30)]) for n in range(4)]
    for process in [lake.spawn("write", w.name, file) for file in files]:
        process.succeeds()
    assert w.query("select id, c0, c1, c2, c3 from t") == normalise(
        (id, 0, 1, 2, 3) for id in range(30)
    )
