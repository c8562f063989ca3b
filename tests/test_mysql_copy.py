"""The copy goes through a table by its key, which only the server can order."""

import pytest

from tests.harness.lake import SMALL_CHUNKS
from tests.harness.sources import mysql_only

pytestmark = mysql_only

ROWS = 4000
SERIES = f"with recursive s (i) as (select 1 union all select i + 1 from s where i < {ROWS})"
HEX = "sha2(i, 256)"

KEYS = {
    "case-insensitive": (
        "id varchar(70) collate utf8mb4_0900_ai_ci",
        f"concat(elt(i % 4 + 1, 'a', 'B', 'É', '_'), {HEX})",
    ),
    "latin1": ("id varchar(70) charset latin1", f"concat(elt(i % 2 + 1, 'ä', 'z'), {HEX})"),
    "utf16": ("id char(64) charset utf16", HEX),
    "uuid": ("id char(64)", HEX),
    "binary": ("id binary(40)", f"unhex({HEX})"),
    "unsigned": ("id bigint unsigned", "9223372036854773807 + cast(i as unsigned)"),
    "sparse": ("id bigint", "if(i % 2, i, -i * 1000000000000)"),
    "float": ("id float", "i / 7"),
    "decimal": ("id decimal(50, 20)", "1e0 * i / 7"),
    "time": ("id time(3)", "sec_to_time((i - 2000) / 8)"),
    "timestamp": ("id timestamp(3)", "from_unixtime(1e9 + i / 8)"),
    "bits": ("id bit(64)", "~i"),
    "enum first": ("e enum('z', 'a', 'm'), id int", "i % 3 + 1, i", "e, id"),
    "descending": ("a int, id int", "i % 5, i", "a, id desc"),
}


@pytest.mark.parametrize("name", KEYS)
def test_c4_each_row_is_read_once_and_found_again_whatever_the_key(db, lake, name):
    columns, values, key = (*KEYS[name], "id")[:3]
    db.sql(f"""create table t ({columns}, v int, primary key ({key}));
               insert into t {SERIES} select {values}, i from s; analyze table t""")
    lake.source |= SMALL_CHUNKS | {"copy_workers": 2}
    t = lake.follow(where="v > 10")
    lake.sync()
    assert t.query("select v from t") == [(v,) for v in range(11, ROWS + 1)]
    assert lake.verify(t)["compared"] == ROWS - 10

    # The rows that now match are not in the lake, and a minimal image has them read by key.
    db.sql("alter table t add note int; update t set note = 7 where v <= 10")
    lake.sync()
    db.sql("set binlog_row_image = MINIMAL; update t set v = v + 100000 where v <= 10")
    lake.sync()
    assert t.query("select count(*), sum(note) from t") == [(ROWS, 70)]


def start_copy(db, lake, key="id varchar(70)"):
    db.sql(f"""create table t ({key} primary key, v int);
               insert into t {SERIES} select concat(elt(i % 2 + 1, 'a', 'B'), {HEX}), i from s""")
    lake.source |= SMALL_CHUNKS
    t = lake.follow()
    gate = lake.gate("copy.read:*", 6)
    run = lake.start(gate)
    run.reach(gate)
    run.until(lambda: t.status()["copied"], "a part of the copy is committed")
    return t, run, gate


@pytest.mark.parametrize(
    "change",
    ["optimize table t", "alter table t modify id varchar(70) collate utf8mb4_0900_ai_ci"],
    ids=["rebuilt", "ordered anew"],
)
def test_c4_a_table_that_is_rewritten_between_chunks_misses_no_row(db, lake, change):
    t, run, gate = start_copy(db, lake)
    db.sql(change)
    gate.open()
    run.catch_up(t)


def test_c6_a_transaction_that_began_before_the_copy_neither_holds_it_up_nor_is_lost(db, lake):
    db.sql("create table t (id int primary key, v int); insert into t values (1, 1), (2, 2)")
    early = db.session("begin; update t set v = 0 where id = 1")
    t = lake.follow()
    run = lake.start()
    run.catch_up(t)
    early.execute("commit")
    run.catch_up(t)


def test_c7_a_chunk_that_waits_behind_a_reload_has_all_its_rows(db, lake):
    t, run, gate = start_copy(db, lake)
    loader = db.session("lock tables t write; truncate t; insert into t values ('b', 1), ('z', 2)")
    gate.open()
    waiting = (
        "select count(*) from information_schema.processlist where state like '%metadata lock'"
    )
    run.until(lambda: db.value(waiting), "a read waits for the lock")
    loader.execute("unlock tables")
    run.catch_up(t)


def test_huge_values_are_copied_in_bounded_memory(db, lake):
    db.sql("create table t (id int primary key, big longtext) stats_auto_recalc = 0")
    db.sql(f"insert into t {SERIES} select i, repeat('x', if(i > 3850, 2000000, 1)) from s")
    lake.config["memory_limit"] = "256MiB"
    t = lake.follow()
    run = lake.start()
    run.until(t.is_live, "the copy is done")
    totals = "select count(*), sum(length(big)) from t"
    assert t.query(totals) == db.rows(totals)
    run.assert_peak_memory_under(256 << 20)
