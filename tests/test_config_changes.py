"""A changed config needs no manual step, and `run --dry-run` says beforehand what it would do."""

import pytest

from tests.harness.sources import every_source, postgres_only

pytestmark = every_source

NOTHING = "Nothing would change."


@pytest.fixture
def t(db, lake):
    db.sql("""create table t (id int primary key, v int, note text);
              insert into t select i, i, 'note ' || i from generate_series(1, 4) i""")
    return lake.follow()


def dry_run(lake, *databases):
    """Its output, once it is seen to have changed nothing."""

    def state():
        files = {path: path.is_file() and path.read_bytes() for path in lake.warehouse.rglob("*")}
        return files, [db.follower_state() for db in databases or [lake.db]]

    before = state()
    output = lake.command("run", "--dry-run").succeeds().output
    assert state() == before
    return output


def assert_says(output, table, *words):
    about_it = "\n".join(line for line in output.splitlines() if table.name in line)
    for word in words:
        assert word in about_it, output
    assert NOTHING not in output


def test_a_dry_run_tells_of_a_new_table_and_then_of_nothing(db, lake, t):
    assert_says(dry_run(lake), t, "create", "copy")
    lake.sync()
    db.sql("update t set v = 0")
    assert NOTHING in dry_run(lake)


def test_a_dry_run_works_beside_a_running_process(db, lake, t):
    run = lake.start()
    run.catch_up(t)
    db.create_t(1, "other")
    other = lake.follow("other")
    assert_says(lake.command("run", "--dry-run").succeeds().output, other, "create")
    if db.kind == "postgres":
        assert db.published_tables() == ["t"]


def test_a_dry_run_tells_of_the_sources_own_changes(db, lake, t):
    lake.sync()
    db.sql("alter table t drop note, add tier int default 7")
    assert_says(dry_run(lake), t, "drop column", "note", "add column", "tier", "copy")


def test_an_added_table_disturbs_no_other(db, lake, t):
    lake.sync()
    snapshots = t.snapshots()
    db.create_t(3, "other")
    other = lake.follow("other")
    assert t.name not in dry_run(lake)
    reads = lake.trace("copy.read:*")
    lake.sync(reads)
    other.assert_matches_source()
    assert t.snapshots() == snapshots
    assert not any(t.name in step for step in reads.steps())


def test_a_removed_table_keeps_its_data_and_is_copied_again_when_it_returns(db, lake, t):
    db.create_t(3, "other")
    other = lake.follow("other")
    lake.sync()
    rows = other.rows()

    del lake.tables[other.name]
    assert_says(dry_run(lake), other, "no longer followed")
    db.sql("delete from other where id = 1; update t set v = 0")
    position = db.position()
    lake.sync_without_copy()
    other.assert_rows(rows)
    if db.kind == "postgres":
        assert db.published_tables() == ["t"]
    assert db.has_passed(position)

    db.sql("update other set v = 0 where id = 2")
    lake.follow("other")
    assert_says(dry_run(lake), other, "copy")
    lake.sync()
    other.assert_matches_source()
    t.assert_matches_source()


def test_a_source_table_stays_published_while_any_lake_table_needs_it(db, lake, t):
    twin = lake.follow(name="raw.twin")
    lake.sync()
    del lake.tables[twin.name]
    lake.sync()
    db.sql("delete from t where id = 1")
    lake.sync_without_copy()
    t.assert_matches_source()


def test_a_column_is_excluded_with_no_copy_and_included_with_its_values(db, lake, t):
    lake.sync()
    narrow = lake.follow(exclude=["note"], equals="select id, v from t")
    assert_says(dry_run(lake), t, "drop column", "note")
    lake.sync_without_copy()
    narrow.assert_matches_source()

    db.sql("update t set note = 'new' where id = 1")
    lake.sync()
    lake.follow()
    assert_says(dry_run(lake), t, "add column", "note", "copy")
    lake.sync()
    t.assert_matches_source()


@pytest.mark.parametrize(
    ("options", "equals"),
    [
        ({"where": "v > 2"}, "select * from t where v > 2"),
        ({"mask": {"note": "redact"}}, "select id, v, '[redacted]' as note from t"),
        ({"columns": {"v": "string"}}, "select id, v::text as v, note from t"),
    ],
    ids=["where", "mask", "columns"],
)
def test_a_changed_selection_is_followed_there_and_back(db, lake, t, options, equals):
    lake.sync()
    changed = lake.follow(**options, equals=equals)
    assert_says(dry_run(lake), t, "copy")
    db.sql("update t set v = 9 where id = 1")
    lake.sync()
    changed.assert_matches_source()

    lake.follow()
    lake.sync()
    t.assert_matches_source()


@postgres_only
def test_a_changed_key_is_followed(db, lake, t):
    db.sql("alter table t alter v set not null, add unique (v), replica identity full")
    lake.sync()
    lake.follow(key=["v"])
    lake.sync()
    assert t.key() == {"v"}
    db.sql("update t set id = 9 where v = 1; delete from t where v = 2")
    lake.sync()
    t.assert_matches_source()


@pytest.mark.parametrize(
    ("key", "value"), [("partition_by", ["v"]), ("on_delete", "mark"), ("keep", "changes")]
)
def test_a_changed_layout_stops_the_table_until_it_is_changed_back(db, lake, t, key, value):
    lake.sync()
    lake.follow(**{key: value})
    db.sql("delete from t where id = 1")
    lake.once().fails("raw.t", key)
    t.assert_stopped(key)
    lake.follow()
    lake.sync()
    t.assert_matches_source()


def test_a_dry_run_tells_of_added_and_retired_hosts(lake, fleet):
    eu1, eu2 = fleet.add("eu1", "shard1"), fleet.add("eu2", "shard2")
    t = fleet.follow()
    lake.sync()
    eu3 = fleet.add("eu3", "shard3")
    fleet.retire("eu2")
    assert_says(dry_run(lake, eu1, eu2, eu3), t, "copy", "eu3", "remove the rows", "eu2")
    lake.sync()
    t.assert_matches_source()
    assert NOTHING in dry_run(lake, eu1, eu3)
