"""What a session or a server can put in the binlog, and what it can leave out."""

import random
import re
import zlib

import pytest

from tests.harness.mysql import WITHOUT_GTIDS
from tests.harness.sources import mysql_only

pytestmark = mysql_only


@pytest.fixture
def t(db, lake):
    db.sql("create table t (id int primary key, v int); insert into t values (1, 1), (2, 2)")
    return lake.follow()


@pytest.fixture
def other(db, lake):
    db.sql("create table other (id int primary key, v int); insert into other values (1, 1)")
    return lake.follow("other")


def fill(rows, *cells):
    series = f"select 3 union all select i + 1 from s where i < {rows}"
    return f"insert into t with recursive s (i) as ({series}) select {', '.join(cells)} from s"


def test_m3_compressed_transactions_are_decoded_in_bounded_memory(db, lake):
    db.sql("create table t (id int primary key, pad longtext)")
    lake.config["memory_limit"] = "128MiB"
    t = lake.follow()
    run = lake.start()
    run.catch_up(t)
    db.sql("set binlog_transaction_compression = on; insert into t values (1, 'a'), (2, 'b')")
    db.sql(f"begin; delete from t where id = 1; {fill(20_000, 'i', "repeat('x', 10000)")}; commit")
    file = db.sql("show binary logs")[-1]
    assert file[1] < 10**7
    run.acknowledge(db)
    totals = "select count(*), sum(id), sum(length(pad)) from t"
    assert t.query(totals) == db.rows(totals)
    run.assert_peak_memory_under(128 << 20)


@pytest.mark.parametrize("image", ["FULL", "MINIMAL"])
def test_m3_partial_updates_of_json_are_decoded(db, lake, image):
    db.sql("create table t (id int primary key, a json, v int, b json)")
    document = """json_object('pad', repeat('x', 999), 'list', json_array(1, 'two', 3.5),
                              'a "key"', json_object('é', 1, 'bb', 2))"""
    db.sql(fill(30, "i", document, "0", document))
    t = lake.follow()
    lake.sync()
    db.sql(f"set binlog_row_image = {image}, binlog_row_value_options = 'PARTIAL_JSON'")
    chance = random.Random(image)
    paths = [
        "$.list[0]",
        "$.list[last]",
        "$.list[last-1]",
        "$.list[9]",
        "$.list",
        "$.new",
        "$.z",
        "$.list[1][0]",
    ]
    paths += [r'$."a \\"key\\""."é"', r'$."a \\"key\\"".c', r'$."a \\"key\\"".bb', "$.z.y"]
    values = ["1", "'longer than it was'", "json_array(7)", "json_object('y', 1.50)", "null"]

    def edit(column, times):
        if times == 0:
            return column
        function = chance.choice(["json_set", "json_set", "json_replace", "json_remove"])
        value = "" if function == "json_remove" else f", {chance.choice(values)}"
        return f"{function}({edit(column, times - 1)}, '{chance.choice(paths)}'{value})"

    for _ in range(150):
        cells = [f"{each} = {edit(each, chance.randint(1, 3))}" for each in "ab"] + ["v = v + 1"]
        id = chance.randint(3, 30)
        db.sql(f"update t set {', '.join(chance.sample(cells, 2))} where id in ({id}, {id + 1})")
    events = db.sql(f"show binlog events in '{db.sql('show binary logs')[-1][0]}'")
    assert sum(event[2] == "Update_rows_partial" for event in events) > 50
    lake.sync_without_copy() if image == "FULL" else lake.sync()
    t.assert_matches_source()


def test_m4_a_minimal_image_is_a_patch_and_an_insert_takes_its_defaults(db, lake):
    db.sql("""create table t (id int primary key, v int, note varchar(9) default 'none',
                              price decimal(5, 2) default 1.5, size enum('s', 'm') default 'm',
                              day date default '2026-01-02');
              insert into t (id, v, note) values (1, 1, 'one'), (2, 2, 'two')""")
    t = lake.follow()
    lake.sync()
    db.sql("""set binlog_row_image = MINIMAL; update t set v = 10 where id = 1;
              update t set id = 20 where id = 2; insert into t (id) values (3), (4);
              delete from t where id = 4""")
    lake.sync_without_copy()
    t.assert_matches_source()


def test_m4_a_log_of_changes_has_what_the_binlog_tells_and_names_the_rest(db, lake):
    db.sql("""create table t (id int primary key, v int, reply enum('ok', 'why?'), doc json);
              insert into t values (1, 1, 'ok', json_array(repeat('x', 999), 1))""")
    t, log = lake.follow(), lake.follow(name="raw.log", keep="changes")
    lake.sync()
    db.sql("""set binlog_row_image = MINIMAL, binlog_row_value_options = 'PARTIAL_JSON';
              update t set v = 2, reply = 'ok', doc = json_set(doc, '$[1]', 2);
              insert into t values (2, 3, 'why?', '1')""")
    lake.sync()
    t.assert_matches_source()
    label = (
        (None, ("reply",)) if db.value("select @@binlog_row_metadata") != "FULL" else ("why?", None)
    )
    assert log.query("select _op, v, doc, reply, _absent from t where _op != 'read'") == [
        ("insert", 3, "1", *label),
        ("update", 2, None, "ok", ("doc",)),
    ]


def test_m4_minimal_images_need_the_key_that_the_server_takes_for_primary(db, lake):
    db.sql("""create table t (a int not null, z int not null, v int, unique (z), unique (a));
              insert into t values (1, 1, 1)""")
    t, by_a = lake.follow(), lake.follow(name="raw.by_a", key=["a"])
    lake.sync()
    db.sql("set binlog_row_image = MINIMAL; update t set v = 2")
    lake.once().fails("raw.by_a", "minimal row image", "Remove `key`")
    t.assert_matches_source()
    by_a.assert_rows([(1, 1, 1)])


@pytest.mark.private_server(binlog_row_image="MINIMAL", binlog_ignore_db="scratch")
def test_doctor_tells_of_such_a_key_and_of_a_filter(db, lake):
    db.sql("create table t (id int primary key, a int not null unique)")
    lake.follow(key=["a"])
    doctor = lake.command("doctor").wait()
    assert doctor.status == 1
    assert "binlog_row_image = 'FULL'" in doctor.output and "binlog-ignore-db" in doctor.output


def test_m4_a_default_that_the_catalog_does_not_spell_is_read(db, lake):
    db.sql("""create table t (id int primary key, bits binary(2) default 'a', f double default 0.1,
                              note varchar(9) default '😀', required int not null);
              insert into t values (1, 'zz', 9, 'old', 9)""")
    t = lake.follow()
    lake.sync()
    db.sql("""set binlog_row_image = MINIMAL, sql_mode = '';
              replace into t (id) values (1); insert into t (id) values (2)""")
    lake.sync()
    t.assert_matches_source()


@pytest.mark.parametrize("tenant", ["varbinary(8) default ''", "int default 0"])
def test_m4_so_is_such_a_default_in_the_key(db, lake, tenant):
    db.sql(f"create table t (tenant {tenant}, id int, primary key (tenant, id))")
    t = lake.follow()
    lake.sync()
    db.sql("set binlog_row_image = MINIMAL; insert t set id = 2; alter table t add index (id)")
    lake.sync()
    t.assert_matches_source()


@pytest.mark.parametrize(
    "statement",
    [
        "update t set v = 0",
        "insert into public.t values (3, 3)",
        "/* a remark */ DELETE `t` from t where id = 1",
        "with s as (select 1 as id) update t join s using (id) set v = 0",
    ],
)
def test_m4_a_change_that_is_logged_as_a_statement_stops_its_table(db, lake, t, other, statement):
    lake.sync()
    rows = t.rows()
    db.session(f"set binlog_format = STATEMENT; {statement}")
    db.sql("update other set v = 2")
    lake.once().fails("raw.t", "statement", "binlog.0", "headwater resync raw.t")
    t.assert_stopped("statement")
    t.assert_rows(rows)
    other.assert_matches_source()
    lake.resync(t)
    t.assert_matches_source()


@pytest.mark.parametrize("running", [False, True], ids=["made before", "made while running"])
@pytest.mark.parametrize(
    ("through", "statement"),
    [
        ("create view w as select * from t", "update w set v = 0"),
        ("create trigger g after insert on log for each row delete from t", "insert log set n = 1"),
        (
            "create function f() returns int deterministic begin delete from t; return 1; end",
            "do f()",
        ),
    ],
    ids=["view", "trigger", "function"],
)
def test_m4_so_does_one_that_may_reach_the_table_through_another_name(
    db, lake, t, through, statement, running
):
    db.sql("create table log (n int)")
    if not running:
        db.session().connection.query(through)
    run = lake.start()
    run.catch_up(t)
    if running:
        db.session().connection.query(through)
    db.session(f"set binlog_format = STATEMENT; {statement}")
    run.logs("raw.t.*logged as a statement")
    run.kill()
    lake.once().fails("raw.t", "statement")
    t.assert_rows([(1, 1), (2, 2)])


def test_a_statement_that_only_reads_the_table_stops_nothing(db, lake, t):
    db.sql("""create table checksums (sum int);
              create trigger g before insert on t for each row set new.v = 0""")
    lake.sync()
    db.session("set binlog_format = STATEMENT; replace into checksums select sum(v) from t")
    db.sql("""analyze table t; optimize table t; create index v on t (v); flush privileges;
              create table if not exists t (id int); update t set v = 0""")
    lake.sync_without_copy()
    t.assert_matches_source()


def test_truncating_a_temporary_table_of_the_same_name_loses_no_row(db, lake, t):
    lake.sync()
    db.session("set binlog_format = STATEMENT; create temporary table t (id int); truncate t")
    lake.sync()
    t.assert_rows([(1, 1), (2, 2)])


FAMILY = """create table grand (id int primary key);
            create table parent (id int primary key, name int unique, note int, grand int,
                                 foreign key (grand) references grand (id) on delete cascade);
            create table t (id int primary key, parent int, name int,
                            foreign key (parent) references parent (id) on delete cascade,
                            foreign key (name) references parent (name) on update cascade);
            insert into grand values (1), (2);
            insert into parent values (1, 10, 0, 1), (2, 20, 0, 2), (3, 30, 0, null);
            insert into t values (1, 1, null), (2, 2, null), (3, 3, 30)"""


@pytest.mark.parametrize("running", [False, True], ids=["between runs", "while running"])
def test_m5_what_foreign_keys_cascade_is_reconciled(db, lake, running):
    db.sql(FAMILY)
    t = lake.follow()
    run = lake.start() if running else lake.sync()
    run.until(t.is_live, "the copy is done")
    states = [t.source_rows()]
    for statement in [
        "delete from parent where id = 1",
        "update parent set name = 31 where id = 3",
        "alter table parent add early int first",
        "update parent set name = 32 where id = 3",
        "delete from grand where id = 2",
    ]:
        db.sql(statement)
        states.append(t.source_rows())
        if running:  # Equal rows do not show that it has read a statement which changes none.
            lake.command("wait", t.name, "--until", "now").succeeds()
        run.catch_up(t) if running else lake.sync()
        t.assert_matches_source()
    assert all(sorted(rows) in states for rows in t.live_history())


def test_m5_doctor_tells_of_cascades_and_other_changes_of_a_parent_cost_no_copy(db, lake):
    db.sql(FAMILY)
    lake.follow()
    is_logged = db.rows("show variables like 'innodb_native_foreign_keys'") != []
    assert ("foreign key" in lake.command("doctor").succeeds().output) != is_logged
    lake.sync()
    db.sql("update parent set note = 1; insert into grand values (3); alter table parent add x int")
    lake.sync_without_copy()


@pytest.mark.parametrize(
    "change",
    [
        "alter table t drop partition low",
        "alter table t truncate partition low, high",
        "alter table t exchange partition low with table loose",
    ],
)
def test_m5_rows_that_go_with_a_partition_are_reconciled(db, lake, change):
    db.sql("""create table t (id int primary key) partition by range (id)
                (partition low values less than (10), partition high values less than (20));
              create table loose (id int primary key);
              insert into t values (1), (11); insert into loose values (2)""")
    t, loose = lake.follow(), lake.follow("loose")
    lake.sync()
    db.sql("alter table t add partition (partition top values less than (30))")
    db.sql("insert into t values (21)")
    lake.sync_without_copy()
    db.sql(change)
    lake.sync()
    t.assert_matches_source()
    loose.assert_matches_source()


def test_m5_so_are_those_that_a_new_list_of_values_leaves_out(db, lake):
    db.sql("""create table t (id int primary key) partition by list (id)
                (partition p values in (1, 2));
              insert into t values (1), (2)""")
    t = lake.follow()
    lake.sync()
    db.sql("alter table t reorganize partition p into (partition p values in (1))")
    lake.sync()
    t.assert_rows([(1,)])


@pytest.mark.private_server(**WITHOUT_GTIDS, enforce_gtid_consistency="OFF")
def test_rows_that_the_binlog_keeps_after_a_rollback_are_not_kept(db, lake, t):
    db.sql("create table scratch (n int) engine = MyISAM")
    lake.sync()
    db.sql("""set binlog_format = ROW; begin; insert into t values (3, 3); savepoint s;
              delete from t where id = 1; insert into scratch values (1); rollback to s; commit""")
    lake.sync()
    t.assert_rows([(1, 1), (2, 2), (3, 3)])


def test_xa_in_one_phase_is_followed_and_in_two_stops_its_table(db, lake, t, other):
    lake.sync()
    db.sql("xa start 'a'; update t set v = 5; xa end 'a'; xa commit 'a' one phase")
    lake.sync_without_copy()
    t.assert_matches_source()
    rows = t.rows()

    db.sql("xa start 'b'; delete from t; xa end 'b'; xa prepare 'b'; xa rollback 'b'")
    db.sql("update other set v = 2")
    lake.once().fails("raw.t", "XA")
    t.assert_rows(rows)
    other.assert_matches_source()


def test_xa_that_was_prepared_before_the_copy_and_commits_after_it_is_not_lost(db, lake, t):
    writer = db.session("xa start 'a'; update t set v = 5; xa end 'a'; xa prepare 'a'")
    lake.sync()
    t.assert_rows([(1, 1), (2, 2)])
    writer.execute("xa commit 'a'")
    lake.sync()
    t.assert_rows([(1, 5), (2, 5)])


def test_xa_on_other_tables_costs_no_copy(db, lake, t):
    db.sql("create table other (id int primary key)")
    lake.sync()
    db.sql("xa start 'a b'; insert into other values (1); xa end 'a b'; xa prepare 'a b'")
    db.sql("xa commit 'a b'")
    lake.sync_without_copy()


def test_a_locked_table_holds_back_no_other(db, lake, t, other):
    lake.sync()
    db.session("lock tables t write")
    db.sql("update other set v = 2")
    lake.sync()
    other.assert_matches_source()


@pytest.mark.private_server
def test_checksums_may_be_turned_off_and_on(db, lake, t):
    lake.sync()
    for setting in "NONE", "CRC32", "NONE":
        db.sql(f"set global binlog_checksum = {setting}; update t set v = v + 1")
    for _ in range(2):
        lake.sync_without_copy()
        t.assert_matches_source()
        db.sql("update t set v = v + 1")


def test_a_value_larger_than_a_packet_arrives(db, lake):
    db.sql("create table t (id int primary key, big longblob)")
    t = lake.follow()
    lake.sync()
    db.sql("insert into t values (1, repeat('ab', 9 << 20)), (2, 'c')")
    copied = lake.follow(name="raw.copied")
    lake.sync()
    for table in t, copied:
        assert table.query("select id, octet_length(big) from t") == [(1, 18 << 20), (2, 1)]


def test_a_truncate_is_followed_whatever_the_clients_character_set(db, lake):
    db.sql("create table `é` (id int primary key); insert into `é` values (1)")
    t = lake.follow("é", name="raw.t")
    lake.sync()
    db.server.connect("public", charset="latin1").query("truncate `é`")
    lake.sync_without_copy()
    t.assert_rows([])


def last_event(db, kind):
    file = db.sql("show binary logs")[-1][0]
    event = [each for each in db.sql(f"show binlog events in '{file}'") if each[2] == kind][-1]
    return db.server.data / file, event[1], event[4]


def flip_a_bit(data, start, end):
    data[end - 6] ^= 1


def cut_off(data, start, end):
    del data[end - 9 :]


def give_an_unknown_type(data, start, end):
    data[start + 4] = 99
    data[end - 4 : end] = zlib.crc32(data[start : end - 4]).to_bytes(4, "little")


@pytest.mark.private_server
@pytest.mark.parametrize("damage", [flip_a_bit, cut_off, give_an_unknown_type])
def test_m3_a_damaged_or_unknown_event_stops_with_its_position(db, lake, t, other, damage):
    lake.sync()
    rows = t.rows()
    db.sql("update t set v = 7")
    file, start, end = last_event(db, "Update_rows")
    db.sql("flush binary logs; update other set v = 2")
    data = bytearray(file.read_bytes())
    damage(data, start, end)
    file.write_bytes(data)

    run = lake.once().fails("raw.t", "raw.other", "headwater resync")
    at = "' at " if damage is cut_off else ":"  # The server finds the cut, and words it.
    assert re.search(rf"{file.name}{at}{start}\b", run.log)
    t.assert_rows(rows)
    lake.resync(other)
    db.sql("update other set v = 3")
    lake.once().fails("raw.t")
    other.assert_matches_source()
