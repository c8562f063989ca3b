"""Each row is decoded with the columns of its own time."""

import random

import pytest

from tests.harness.sources import mysql_only
from tests.harness.table import Query

pytestmark = mysql_only


@pytest.fixture(params=["MINIMAL", "FULL"], autouse=True)
def metadata(request, db):
    before = db.value("select @@binlog_row_metadata")
    db.sql(f"set global binlog_row_metadata = {request.param}")
    yield
    db.sql(f"set global binlog_row_metadata = {before}")


@pytest.fixture
def t(db, lake):
    db.sql("""create table t (id int primary key, a int, b int, size enum('s', 'm'), note char(3));
              insert into t values (1, 10, 100, 's', 'x'), (2, 20, 200, 'm', null)""")
    t = lake.follow()
    lake.sync()
    return t


def test_m1_columns_are_reordered_while_the_reader_is_behind(db, lake, t):
    fields = t.field_ids()
    db.sql("""update t set a = 11 where id = 1;
              alter table t modify b int first;
              insert into t (id, a, b) values (3, 30, 300);
              alter table t modify a int after note, add c int after id;
              insert into t (id, a, b, c) values (4, 40, 400, 4000)""")
    lake.sync_without_copy()
    t.assert_matches_source()
    assert t.field_ids().items() > fields.items()


def test_m10_labels_are_reordered_while_the_reader_is_behind(db, lake, t):
    db.sql("""insert into t (id, size) values (3, 's');
              alter table t modify size enum('xl', 'm', 's');
              insert into t (id, size) values (4, 's'), (5, 'xl')""")
    lake.sync_without_copy()
    t.assert_matches_source()


@pytest.mark.parametrize(
    ("change", "copies"),
    [
        ("change a x bigint, change b a int", False),
        ("add (c text, d date default null), algorithm = instant", False),
        ("/*!80000 add column `odd, ``name` int comment 'first, after b' */", False),
        ("modify note varchar(300), add index (a), comment = 'drop a'", False),
        ("modify a int not null", False),
        ("engine = InnoDB partition by hash (id) partitions 2", False),
        ("drop a, add a int after id", False),
        ("add c int not null", True),
        ("add c int as (a + b)", True),
        ("modify a int unsigned", True),
        ("modify a tinyint", True),
        ("modify size enum('S', 'm') collate utf8mb4_general_ci", True),
        ("convert to character set latin1", True),
    ],
)
def test_a_change_is_copied_only_where_the_log_does_not_tell_it(db, lake, t, change, copies):
    db.sql("update t set a = a + 1, size = 's' where id = 1")
    db.sql(f"alter table t {change}")
    db.sql("update t set id = 3, a = 7 where id = 2")
    reads = lake.trace("copy.read:*")
    lake.sync(reads)
    t.assert_matches_source()
    assert bool(reads.steps()) == copies


@pytest.mark.parametrize(
    ("columns", "value", "mode", "change"),
    [
        ("v char(3)", "null", "", "char(3) not null"),
        ("v tinytext", "repeat('x', 200)", "", "varchar(100)"),
        ("v tinytext", "rpad('x', 200, ' ')", "STRICT_ALL_TABLES", "varchar(100)"),
        ("v char(5)", "'x'", "PAD_CHAR_TO_FULL_LENGTH", "varchar(9)"),
        ("v enum('a'), n int as (v + 0)", "'a'", "STRICT_ALL_TABLES", "enum('z', 'a')"),
    ],
)
def test_values_that_a_new_definition_changes_are_copied(db, lake, columns, value, mode, change):
    db.sql(f"create table t (id int primary key, {columns}); insert t set id = 1, v = {value}")
    t = lake.follow()
    lake.sync()
    db.session(f"set sql_mode = '{mode}'; alter table t modify v {change}")
    lake.sync()
    t.assert_matches_source()


@pytest.mark.parametrize("running", [False, True], ids=["between runs", "while running"])
@pytest.mark.parametrize("change", ["add c int default 7", "modify b int first", "modify a text"])
def test_a_change_that_skips_the_binlog_is_never_guessed_at(db, lake, t, change, running):
    run = running and lake.start()
    if running:
        run.until(lambda: t.status()["running"], "it runs")
    db.session(f"set sql_log_bin = 0; alter table t {change}")
    db.sql("insert into t (id, a, b) values (3, 30, 300)")
    run.until(t.matches_source, "it is noticed") if running else lake.sync()
    t.assert_matches_source()


GH_OST = "_t_gho", "_t_del"
PT_OSC = "_t_new", "_t_old"


@pytest.mark.parametrize(("shadow", "retired"), [GH_OST, PT_OSC], ids=["gh-ost", "pt-osc"])
def test_m2_a_shadow_table_is_abandoned_and_then_swapped_in(db, lake, shadow, retired):
    db.sql("create table t (id int primary key, v int); insert into t values (1, 1), (2, 2)")
    lake.tables["crm.*"] = {"from": db.name, "table": "public.*"}
    t = lake.table("crm.t", Query(db, "select * from t"))
    reads = lake.trace("copy.read:*")
    run = lake.start(reads)
    run.catch_up(t)
    fields, copied = t.field_ids(), reads.steps()

    migrate = f"""create table {shadow} like t; alter table {shadow} add tier int default 7;
                  update t set v = v + 1; insert into {shadow} (id, v) select * from t"""
    db.sql(f"{migrate}; drop table if exists {shadow}; update t set v = v + 1")
    run.catch_up(t)
    assert reads.steps() == copied

    db.sql(f"{migrate}; rename /* swap */ table `public`.`t` to {retired}, {shadow} to t")
    db.sql(f"insert into t values (3, 3, 8); delete from {retired}; drop table {retired}")
    run.catch_up(t)
    assert list(lake.status()) == ["crm.t"]
    assert t.field_ids().items() > fields.items()


def test_a_table_that_is_dropped_and_made_again_alike_is_copied(db, lake, t):
    db.sql("create table u like t; drop table t; create table t like u; insert into t set id = 9")
    lake.sync()
    t.assert_matches_source()


@pytest.mark.parametrize(
    "seed", [1, *(pytest.param(n, marks=pytest.mark.full) for n in range(2, 9))]
)
def test_random_alterations_while_the_reader_is_behind_need_no_copy(db, lake, seed):
    chance = random.Random(seed)
    db.sql("create table t (id int primary key, c0 int, c1 int, c2 int)")
    t = lake.follow()
    lake.sync()
    names, number = ["c0", "c1", "c2"], 2
    for _ in range(4):
        redefined = set()
        for _ in range(4):
            clauses, untouched = [], set(names)
            for kind in chance.choices(["add", "drop", "rename", "move"], k=chance.randint(1, 3)):
                number += 1
                old = chance.choice(sorted(untouched)) if untouched else None
                place = chance.choice(["", "first", "after id"])
                if kind == "add" or old is None:
                    clauses.append(f"add c{number} int {place}")
                    names.append(f"c{number}")
                    redefined.add(f"c{number}")
                elif kind == "move" and old not in redefined:
                    clauses.append(f"modify {old} int {place}")
                    redefined.add(old)
                elif kind == "drop":
                    clauses.append(f"drop {old}")
                    names.remove(old)
                else:
                    clauses.append(f"rename column {old} to c{number}")
                    names[names.index(old)] = f"c{number}"
                    redefined |= {f"c{number}"} if old in redefined else set()
                untouched.discard(old)
            db.sql(f"alter table t {', '.join(clauses)}")
            cells = [f"{name} = {chance.randrange(999)}" for name in names]
            db.sql(f"replace into t set {', '.join([f'id = {chance.randrange(9)}', *cells])}")
        lake.sync_without_copy()
        t.assert_matches_source()
