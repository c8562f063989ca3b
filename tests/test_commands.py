"""Each command, as a user meets it."""

import csv
import io
import json
import os
import re
from datetime import datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml

from tests.harness.database import PASSWORD
from tests.harness.lake import SMALL_CHUNKS

COMMANDS = ["demo", "init", "doctor", "run", "status", "query", "get", "teardown"]
NOTES = [
    {"id": 1, "note": 'a "quoted", two-line\nnote'},
    {"id": 2, "note": "é🦆"},
    {"id": 4, "note": None},
]


@pytest.fixture
def notes(db, lake):
    """raw.t holds NOTES, after a copy, an update and a delete."""
    db.sql("create table t (id int primary key, note text)")
    db.sql("insert into t values (1, %s), (2, 'old'), (3, 'gone'), (4, null)", NOTES[0]["note"])
    t = lake.follow()
    lake.sync()
    db.sql("update t set note = 'é🦆' where id = 2; delete from t where id = 3")
    lake.sync()
    return t


def json_lines(process):
    rows = [json.loads(line) for line in process.output.splitlines()]
    return [{name: row[name] for name in row if name != "_written_at"} for row in rows]


def get(lake, *keys):
    return lake.command("get", "raw.t", *keys, "--format", "jsonl")


def test_help_lists_every_command(lake):
    output = lake.command("--help").succeeds().output
    assert [command for command in COMMANDS if command not in output] == []


@pytest.mark.parametrize(
    "arguments", ["", "runn", "run --onec", "query", "get raw.t", "query 1 --format xml"]
)
def test_bad_usage_exits_with_2(lake, arguments):
    lake.follow()
    run = lake.command(*arguments.split())
    assert run.status == 2
    assert run.log and not run.output


@pytest.mark.parametrize("arguments", ["-c {} run --once", "run --once -c {}"])
def test_paths_are_relative_to_the_config_that_c_names(db, lake, arguments):
    db.create_t(3)
    lake.config |= {"warehouse": "../lake", "cache_dir": "../cache"}
    t = lake.follow()
    (lake.folder / "etc").mkdir()
    lake.write_config().rename(lake.folder / "etc/other.yaml")
    lake.spawn(*arguments.format("etc/other.yaml").split()).succeeds()
    t.assert_matches_source()


def test_run_keeps_stdout_empty_and_adds_no_snapshot_when_nothing_changed(lake, notes):
    snapshots = notes.snapshots()
    assert lake.sync().output == ""
    assert notes.snapshots() == snapshots


def test_run_takes_several_selections(db, lake):
    for name in "a1", "a2", "b", "c":
        db.create_t(1, name)
    tables = [lake.follow(name) for name in ("a1", "a2", "b", "c")]
    lake.command("run", "--once", "--select", "raw.a*", "--select", "raw.b").succeeds()
    assert [table.is_live() for table in tables] == [True, True, True, False]
    lake.command("run", "--once", "--select", "raw.z*").fails("raw.z*", status=(2,))


def test_the_copy_shows_a_progress_line_with_rate_and_time_left(db, lake, terminal):
    db.create_t(20_000)
    lake.source |= SMALL_CHUNKS
    lake.follow()
    lake.environment["TERM"] = "xterm"
    lake.write_config()
    run = lake.spawn("run", faults=["copy.read:*=sleep:100"], terminal=terminal)
    line = re.compile(r"raw\.t[^\r\n]*[1-9]\d?%[^\r\n]*/s[^\r\n]* left")
    run.until(lambda: line.search(terminal.shown()), "the progress line is drawn")
    run.interrupt()


def test_a_log_that_is_no_terminal_has_no_control_characters(db, lake):
    db.create_t(2000)
    lake.source |= SMALL_CHUNKS
    lake.follow()
    log = lake.sync("copy.read:*=sleep:100").log
    assert "raw.t" in log
    assert "\x1b" not in log


def test_status_follows_a_table_through_its_life(db, lake):
    db.create_t(2000)
    lake.source |= SMALL_CHUNKS
    t = lake.follow()
    new = t.status()
    assert (new["state"], new["running"]) == ("new", False)
    for unknown in "copied", "position", "watermark", "lag_seconds", "error", "remedy":
        assert new[unknown] is None

    gate = lake.gate("copy.read:*", 3)
    run = lake.start(gate)
    run.until(lambda: t.status()["copied"] and t.status()["running"], "the copy is under way")
    copying = t.status()
    assert copying["state"] == "copying"
    assert 0 < copying["copied"] < 1 and 0 < copying["rows"] < 2000

    gate.open()
    db.sql("delete from t where id <= 500; update t set v = 0 where id > 1900")
    committed = db.value("select now()")
    run.catch_up(t)

    def is_complete():
        watermark = t.status()["watermark"]
        return watermark and datetime.fromisoformat(watermark) >= committed

    run.until(is_complete, "the watermark passes the commit")
    live = t.status()
    assert (live["state"], live["running"], live["rows"]) == ("live", True, 1500)
    assert live["lag_seconds"] >= 0 and live["error"] is None
    assert db.value("select %s <= pg_current_wal_lsn()", live["position"])

    run.interrupt()
    assert not t.status()["running"]
    assert re.search(r"raw\.t +live", lake.command("status").succeeds().output)


def read_arrow(content):
    is_file = content.startswith(b"ARROW1")
    return (pa.ipc.open_file if is_file else pa.ipc.open_stream)(content).read_all().to_pylist()


def read_csv(content):
    rows = csv.DictReader(io.StringIO(content.decode()))
    return [{"id": int(row["id"]), "note": row["note"] or None} for row in rows]


PARSERS = {
    "jsonl": lambda content: [json.loads(line) for line in content.splitlines()],
    "csv": read_csv,
    "parquet": lambda content: pq.read_table(pa.BufferReader(content)).to_pylist(),
    "arrow": read_arrow,
}


def test_query_writes_each_format(lake, notes):
    sql = "select id, note from raw.t order by id"
    for format, parse in PARSERS.items():
        assert parse(lake.command("query", sql, "--format", format).succeeds().bytes) == NOTES
    table = lake.command("query", sql).succeeds().output
    assert "note" in table and "é🦆" in table and "gone" not in table


def test_query_joins_tables_and_needs_no_source(db, lake, notes):
    db.create_t(2, "other")
    lake.follow("other")
    lake.sync()
    lake.source["url"] = db.server.url("no_such_database")
    sql = "select count(*) as n from raw.t join raw.other using (id)"
    assert json_lines(lake.command("query", sql, "--format", "jsonl").succeeds()) == [{"n": 2}]


@pytest.mark.parametrize(
    ("sql", "word"),
    [("selec 1", "selec"), ("select nope from raw.t", "nope"), ("from raw.nope", "nope")],
)
def test_query_names_what_is_wrong_with_its_sql(lake, notes, sql, word):
    run = lake.command("query", sql)
    assert run.status == 2
    assert run.log.startswith("error: ") and word in run.log


def test_query_writes_no_files(lake, notes):
    assert lake.command("query", "copy (from raw.t) to 'out.csv'").status == 2
    assert not (lake.folder / "out.csv").exists()


def test_get_finds_live_rows_with_or_without_the_cache(lake, notes):
    assert json_lines(get(lake, 2, 1).succeeds()) == [NOTES[1], NOTES[0]]
    lake.delete_cache()
    assert json_lines(get(lake, 2, 4).succeeds()) == NOTES[1:]
    assert "é🦆" in lake.command("get", "raw.t", 2).succeeds().output


def test_get_exits_with_1_for_a_key_that_has_no_row(lake, notes):
    run = get(lake, 3, 1)
    assert run.status == 1
    assert json_lines(run) == [NOTES[0]]


def test_get_takes_one_argument_for_each_column_of_a_key(db, lake):
    db.sql("""create table t (v int, day date, name text, primary key (name, day));
              insert into t values (1, '2020-01-01', 'a b'), (2, '2020-01-02', 'a b')""")
    lake.follow()
    lake.sync()
    found = json_lines(get(lake, "a b", "2020-01-02", "a b", "2020-01-01").succeeds())
    assert [row["v"] for row in found] == [2, 1]
    get(lake, "a b").fails(status=(2,))
    get(lake, "a b", "no date").fails("day", status=(2,))


def test_get_beside_a_running_writer(db, lake, notes):
    run = lake.start()
    db.sql("update t set note = 'new' where id = 1")
    run.catch_up(notes)
    assert json_lines(get(lake, 1).succeeds()) == [{"id": 1, "note": "new"}]


def test_init_writes_a_config_that_runs(db, lake):
    db.create_t(3)
    db.sql("""create schema "My Shop"; create table "My Shop"."a.b: #c" (id int primary key);
              create table keyless (v int); create view a_view as select 1""")
    lake.spawn("init", db.url(password="")).succeeds()
    assert db.slots() + db.publications() == []
    text = (lake.folder / "headwater.yaml").read_text()
    assert len(yaml.safe_load(text)["tables"]) == 2
    assert "keyless" in text and "a_view" not in text

    lake.spawn("run", "--once").succeeds()
    count = lake.spawn("query", "select count(*) as n from raw.t", "--format", "jsonl")
    assert json_lines(count.succeeds()) == [{"n": 3}]


@pytest.mark.private_server(wal_level="replica")
def test_init_lists_the_tables_of_a_server_that_is_not_set_up_yet(db, lake):
    db.create_t(1)
    lake.spawn("init", db.url(db.create_role("noreplication"), password="")).succeeds()
    assert list(yaml.safe_load((lake.folder / "headwater.yaml").read_text())["tables"]) == ["raw.t"]
    assert "wal_level = logical" in lake.spawn("doctor").wait().output


def test_init_never_overwrites(db, lake):
    config = lake.write_config()
    before = config.read_text()
    lake.spawn("init", db.url()).fails("headwater.yaml", status=(2,))
    assert config.read_text() == before


def test_init_keeps_a_password_out_of_the_config(db, lake):
    db.create_t(1)
    lake.spawn("init", db.url(), "-c", "new.yaml").succeeds()
    assert PASSWORD not in (lake.folder / "new.yaml").read_text()
    assert lake.places_that_hold(PASSWORD) == []


def test_doctor_passes_a_healthy_setup_and_changes_nothing(db, lake):
    db.create_t(1)
    lake.follow()
    assert "wal_level" in lake.command("doctor").succeeds().output
    assert db.slots() + db.publications() == []
    assert not lake.warehouse.exists()
    lake.sync()
    assert json.loads(lake.command("doctor", "--json").succeeds().output)


def test_doctor_reports_every_problem_at_once(db, lake):
    db.sql("create table keyless (v int)")
    lake.follow("keyless")
    lake.follow("absent")
    for arguments in [], ["--json"]:
        run = lake.command("doctor", *arguments)
        assert run.status == 1
        assert "keyless" in run.output and "absent" in run.output
        assert "primary key" in run.output.lower()


def test_teardown_drops_the_slot_and_publication_and_keeps_the_lake(db, lake, notes):
    lake.command("teardown", db.name).fails("--yes", status=(2,))
    assert db.slots() == [db.slot]

    lake.command("teardown", db.name, "--yes").succeeds()
    assert db.slots() + db.publications() == []
    notes.assert_matches_source()
    lake.command("teardown", db.name, "--yes").succeeds()


@pytest.mark.parametrize("answer", ["y", "n", ""])
def test_teardown_asks_on_a_terminal(db, lake, notes, terminal, answer):
    run = lake.spawn("teardown", db.name, terminal=terminal)
    run.until(lambda: "?" in terminal.shown(), "it asks")
    terminal.type(answer)
    run.wait()
    assert db.slots() == ([] if answer == "y" else [db.slot])


def test_teardown_refuses_while_the_source_is_followed(db, lake, notes):
    run = lake.start()
    run.until(db.streamer, "it streams")
    lake.command("teardown", db.name, "--yes").fails(db.slot)
    db.sql("delete from t where id = 1")
    run.catch_up(notes)


def test_demo_replicates_a_live_database_and_checks_the_result(db, lake):
    lake.environment["PATH"] = f"{db.server.bin}:{os.environ['PATH']}"
    run = lake.spawn("demo", "--seconds", 2).succeeds()
    assert re.search("equal|identical|match", run.output)
    assert "lag" in (run.output + run.log).lower()
    assert [path.name for path in lake.folder.iterdir()] == ["scratch"]
