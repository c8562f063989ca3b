"""Which files are taken, and when."""

import gzip
import json
import os
import subprocess

import pyarrow as pa
import pytest

from tests.harness.s3 import CREDENTIALS


def lines(*numbers):
    return "".join(json.dumps({"id": number}) + "\n" for number in numbers).encode()


def rows(*numbers):
    return [(number,) for number in numbers]


def test_each_file_is_taken_once(drops):
    lake, t = drops.lake, drops.take(path="in/**/*.jsonl*")
    drops.put(lines(1), "b.jsonl")
    drops.put(gzip.compress(lines(2)) + gzip.compress(lines(3)), "x/y/c.jsonl.gz")
    for name in "_tmp/d.jsonl", ".e.jsonl", "f.txt":
        drops.put(lines(9), name)
    empty = drops.put("", "g.jsonl")
    lake.sync()
    t.assert_rows(rows(1, 2, 3))

    lake.delete_cache()
    drops.put(pa.compress(lines(4), "zstd", asbytes=True), "a.jsonl.zst")
    empty.write_bytes(lines(5))
    os.utime(drops.folder / "b.jsonl")
    lake.sync()
    snapshots = t.snapshots()
    lake.sync()
    t.assert_rows(rows(1, 2, 3, 4, 5))
    assert t.snapshots() == snapshots and drops.rejects(t) == []


def test_a_folder_is_all_that_it_holds_and_taken_files_outlive_upkeep(drops):
    lake, t = drops.lake, drops.take(path="in", history="0s", full_history="0s", grace="0s")
    run = lake.start()
    for number in range(12):
        drops.put(lines(number), f"{number % 3}/{number}")
        run.until(drops.holds(t, "count(*)", [(number + 1,)]), "it is taken")
    run.interrupt()
    lake.command("compact", t.name).succeeds()
    lake.command("erase", t.name).succeeds()
    lake.sync()
    t.assert_rows(rows(*range(12)))


@pytest.mark.parametrize("content", [lines(1, 2, 3), lines(7)], ids=["grown", "replaced"])
def test_a_file_that_changes_is_reported_and_not_read_again(drops, content):
    lake, t = drops.lake, drops.take()
    path = drops.put(lines(1, 2))
    lake.sync()
    path.write_bytes(content)
    assert "has changed since it was taken" in lake.sync().log
    assert "has changed" not in lake.sync().log
    t.assert_rows(rows(1, 2))
    [(place, reason, _)] = drops.rejects(t)
    assert place == str(path) and "not read" in reason


def test_a_file_is_left_until_it_has_settled(drops):
    drops.source["settle"] = "1h"
    lake, t = drops.lake, drops.take()
    busy, quiet = drops.put(lines(1)), drops.put(lines(2))
    os.utime(quiet, (0, 0))
    run = lake.start()
    run.until(drops.holds(t, "id", rows(2)), "the quiet one is taken")
    busy.write_bytes(lines(1, 3))
    os.utime(busy, (0, 0))
    run.until(drops.holds(t, "id", rows(1, 2, 3)), "the other is taken whole")


@pytest.mark.parametrize("same", [True, False])
def test_a_file_that_was_cut_goes_on_where_it_ended_if_it_begins_alike(drops, same):
    lake, t = drops.lake, drops.take()
    count = 50_000
    whole = gzip.compress(lines(*range(count)))
    path = drops.put(whole[: len(whole) // 2])
    assert "cut short" in lake.sync().log
    [(taken,)] = t.query("select count(*) from t")
    assert 0 < taken < count
    path.write_bytes(whole if same else gzip.compress(lines(*range(1, count))))
    lake.sync()
    t.assert_rows(rows(*range(count if same else taken)))
    assert same or "has changed" in drops.rejects(t)[0][1]


def test_a_table_that_stopped_at_a_record_goes_on_once_that_is_mended(drops):
    lake, t = drops.lake, drops.take(on_error="stop")
    path = drops.put(lines(1) + b"{oops\n" + lines(3))
    lake.once().fails("line 2", "on_error: reject")
    t.assert_rows(rows(1))
    path.write_bytes(lines(1, 2, 3))
    lake.sync()
    t.assert_rows(rows(1, 2, 3))


def test_files_on_s3(drops, minio):
    lake, bucket = drops.lake, minio.new_bucket()
    lake.config["s3"] = {"endpoint": minio.endpoint}
    lake.environment |= CREDENTIALS

    def put(name, content):
        with minio.files.open_output_stream(f"{bucket}/{name}", compression=None) as stream:
            stream.write(content)

    put("my drops/m.json", lines(1))
    put("my drops/other.txt", lines(9))
    put("my drops/n.json.gz", gzip.compress(lines(*range(100, 100_000))))
    t = drops.take(path=f"s3://{bucket}/my drops/*.json*")
    lake.sync()
    run = lake.start()
    put("my drops/z.json", lines(2))
    put("my drops/a.json", lines(3))
    run.until(drops.holds(t, "count(*)", [(99_903,)]), "all are taken")
    t.assert_rows(rows(1, 2, 3), "id < 100")


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_stdin(drops, pack):
    lake, t = drops.lake, drops.take(path="-")
    lake.write_config()
    with subprocess.Popen(
        ["cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
    ) as pipe:
        run = lake.spawn("run", stdin=pipe.stdout)
        pipe.stdin.write(pack(lines(1) + b'{"id"'))
        if pack is bytes:
            run.until(drops.holds(t, "id", rows(1)), "what has come is committed")
        pipe.stdin.write(pack(b": 2}\nbad"))
        pipe.stdin.close()
        run.succeeds()
    t.assert_rows(rows(1, 2))
    assert [(place[-6:], bytes) for place, _, bytes in drops.rejects(t)] == [("line 3", b"bad")]


def test_a_name_that_is_not_text_or_looks_like_a_pattern(drops):
    lake, t = drops.lake, drops.take()
    drops.put(lines(1) + b"bad\n", os.fsdecode(b"caf\xe9 [1]*"))
    lake.sync()
    lake.sync()
    t.assert_rows(rows(1))
    assert drops.rejects(t)[0][0].endswith(r"caf\xe9 [1]*, line 2")


def test_pause_resume_and_rollback(drops):
    lake, t = drops.lake, drops.take()
    drops.send({"id": 1})
    run = lake.start()
    run.until(drops.holds(t, "id", rows(1)), "it has begun")
    lake.command("pause", t.name).succeeds()
    drops.send({"id": 2})
    run.logs("it is paused")
    assert t.rows() == rows(1) and t.status()["state"] == "paused"
    lake.command("resume", t.name).succeeds()
    run.until(drops.holds(t, "id", rows(1, 2)), "it goes on")
    run.interrupt()
    lake.command("rollback", t.name, "--to", t.snapshots()[0].snapshot_id).succeeds()
    lake.command("resume", t.name).succeeds()
    lake.sync()
    t.assert_rows(rows(1, 2))


@pytest.mark.full
def test_it_keeps_up_with_a_million_files(drops):
    lake, t = drops.lake, drops.take(path="in/*/*")
    lake.config |= {"commit_interval": "1s", "memory_limit": "512MiB"}
    for folder in range(100):
        (drops.folder / str(folder)).mkdir()
        first = drops.put(lines(folder), f"{folder}/0")
        for number in range(1, 10_000):
            os.link(first, f"{first.parent}/{number}")
    run = lake.start()
    run.until(drops.holds(t, "count(*)", [(1_000_000,)]), "all are taken", patience=600)
    run.assert_peak_memory_under(512 << 20)
    run.interrupt()

    reads = lake.trace("files.read:*")
    run = lake.start(reads)
    for number in range(3):
        drops.put(lines(-1), f"{number}/new")
        run.until(drops.holds(t, "count(*)", [(1_000_001 + number,)]), "the new one is taken")
    assert {step.rsplit("/")[-1] for step in reads.steps()} == {"new"}
    assert len(t.snapshots()[-1].summary["headwater.taken-files"]) < 2000


def test_a_file_that_is_replaced_after_a_stop_is_not_resumed(drops):
    lake, t = drops.lake, drops.take(on_error="stop")
    path = drops.put(lines(1, 2) + b"{oops\n" + lines(3))
    lake.once().fails("line 3")
    path.write_bytes(lines(10, 11, 12))
    lake.once().fails("has changed", "first 2 records")
    t.assert_rows(rows(1, 2))


def test_each_bad_record_of_one_line_is_kept(drops):
    lake, t = drops.lake, drops.take()
    drops.put('[{"id": 1},5,6,7,{"id": 2}]')
    lake.sync()
    t.assert_rows(rows(1, 2))
    assert [bytes for _, _, bytes in drops.rejects(t)] == [b"5", b"6", b"7"]


def test_erased_rejects_stay_away_though_no_record_was_good(drops):
    lake, t = drops.lake, drops.take()
    drops.put("bad\n")
    lake.sync()
    lake.command("erase", t.name).succeeds()
    lake.sync()
    assert drops.rejects(t) == []
    drops.send({"id": 1})
    lake.sync()
    lake.sync()
    t.assert_rows(rows(1))
    assert drops.rejects(t) == []


def test_a_pin_does_not_keep_erase_from_the_rejects(drops):
    lake, t = drops.lake, drops.take()
    drops.put(lines(1, 2) + b"bad\n")
    lake.sync()
    lake.command("pin", t.name, "p").succeeds()
    lake.command("erase", t.name, "--where", "id = 1").fails("pin p")
    assert drops.rejects(t) == []


def test_a_link_to_a_folder_doubles_no_rows(drops):
    lake, t = drops.lake, drops.take(path="in/**/*.json")
    drops.put(lines(1), "monday/a.json")
    (drops.folder / "latest").symlink_to("monday")
    lake.sync()
    t.assert_rows(rows(1))
