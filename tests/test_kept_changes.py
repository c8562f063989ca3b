"""`on_delete: mark` and `keep: changes`."""

from tests.harness.rows import normalise
from tests.harness.sources import every_source
from tests.harness.workload import Workload

pytestmark = every_source


def test_marked_rows_keep_their_last_values(db, lake):
    db.create_toasted_t(4)
    big = db.value("select big from t where id = 2")
    t = lake.follow(on_delete="mark")
    lake.sync()
    db.sql("""update t set v = 20 where id = 2; delete from t where id in (2, 3);
              insert into t values (3, 30, null); update t set id = 5 where id = 4""")
    lake.sync()
    assert t.query("select id, v, _deleted from t") == [
        (1, 1, False),
        (2, 20, True),
        (3, 30, False),
        (4, 4, True),
        (5, 4, False),
    ]
    assert t.query("select big from t where id = 2") == [(big,)]
    db.sql("truncate t; insert into t values (2, 0, null)")
    lake.sync()
    assert t.query("select id from t where _deleted") == [(1,), (3,), (4,), (5,)]
    assert t.query("select id, v, big from t where not _deleted") == [(2, 0, None)]

    lake.follow()
    lake.once().fails("on_delete")


def test_a_marked_row_is_no_base_for_one_that_matches_again(db, lake):
    db.create_toasted_t(1)
    t = lake.follow(on_delete="mark", where="v > 0")
    for statement in (
        "select",
        "update t set v = 0",
        "update t set big = repeat('new', 4000)",
        "update t set v = 1",
    ):
        db.sql(statement)
        lake.sync()
    assert t.query("select id, v, big, _deleted from t") == db.rows("select *, false from t")


def test_the_rows_that_are_not_marked_equal_the_source(db, lake):
    workload = Workload(db, seed=6)
    t = lake.follow(on_delete="mark")
    for _ in range(5):
        workload.run(transactions=12)
        lake.sync()
        assert t.query("select id, v, big from t where not _deleted") == workload.states[-1]


def test_a_log_keeps_every_change_beside_the_mirror(db, lake):
    db.create_toasted_t(1)
    t, log = lake.follow(), lake.follow(name="raw.log", keep="changes")
    lake.sync()
    before = db.value("select current_timestamp(6)")
    db.sql(
        "insert into t values (2, 2, null); update t set v = 3 where id = 2;"
        "update t set v = 5 where id = 1"
    )
    db.sql("update t set id = 9 where id = 2; delete from t where id = 1")
    db.sql("truncate t")
    lake.sync()
    t.assert_matches_source()
    unsent = ["big"] if db.kind == "mysql" else None  # Postgres sends a null.
    numbered = "row_number() over (order by _position, _sequence)"
    assert log.query(f"select {numbered}, _op, id, v, _sequence, _absent from t") == normalise(
        [
            (1, "read", 1, 1, 0, None),
            (2, "insert", 2, 2, 1, None),
            (3, "update", 2, 3, 2, unsent),
            (4, "update", 1, 5, 3, ["big"]),
            (5, "delete", 2, None, 1, None),
            (6, "insert", 9, 3, 2, unsent),
            (7, "delete", 1, None, 3, None),
            (8, "truncate", None, None, 1, None),
        ]
    )
    assert log.query(
        f"select count(distinct _committed_at) from t where _committed_at > '{before}'"
    ) == [(3,)]

    lake.command("erase", log.name, "--where", "id = 1").succeeds()
    db.sql("insert into t values (1, 1, null)")
    lake.sync()
    assert log.query("select _op from t where id = 1") == [("insert",)]
