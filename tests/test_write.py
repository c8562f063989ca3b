"""`write`: files as people save them, patches, order and wide tables."""

import datetime
import decimal
import gzip
import io
import itertools
import json
import random
import subprocess

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.harness.faults import COMMIT

CSV = 'id,name,score\n1,"Zoë, the first",1.5\n2,,\n3,"",-2\n'
JSONL = '{"id":1,"name":"Zoë, the first","score":1.5}\n{"id":2}\n{"score":-2,"name":"","id":3}\n'
ROWS = [(1, "Zoë, the first", 1.5), (2, None, None), (3, "", -2.0)]


def parquet(table):
    pq.write_table(table, buffer := io.BytesIO())
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("ending", "content"),
    [
        (".csv", CSV),
        (".CSV", "\ufeff" + CSV.replace("\n", "\r\n") + "\r\n"),
        (".csv", CSV.replace("\n", "\r").rstrip()),
        (".tsv", 'id\tname\tscore\n1\tZoë, the first\t1.5\n2\t\t\n3\t""\t-2'),
        (".csv.gz", gzip.compress(CSV.encode())),
        (".jsonl", JSONL),
        (".ndjson", "\ufeff" + JSONL.replace("\n", " \r\n\r\n").rstrip()),
        (".json.zst", pa.compress(JSONL.encode(), "zstd", asbytes=True)),
        (".parquet", parquet(pa.table(list(zip(*ROWS, strict=True)), ["id", "name", "score"]))),
    ],
    ids=lambda value: value if isinstance(value, str) and value[0] == "." else "",
)
def test_each_form_of_a_file_gives_the_same_table(lake, ending, content):
    w = lake.declare(key=["id"])
    lake.write(w, content, ending=ending).succeeds()
    assert w.types() == {"id": "long", "name": "string", "score": "double"}
    w.assert_rows(ROWS)
    assert (w.status()["state"], w.status()["rows"]) == ("live", 3)


@pytest.mark.parametrize(
    ("ending", "content", "words"),
    [
        (".csv", CSV.encode("utf-16"), ["UTF-8"]),
        (".csv", CSV.encode("latin-1"), ["UTF-8"]),
        (".csv", "id;name\n1;a\n", ["--delimiter"]),
        (".csv", CSV + "4,private\n", ["row 5", "2 fields"]),
        (".csv", "id;name\n1;a, b\n", ["--delimiter"]),
        (".csv", 'id,name\n4,"private\n5,b\n', ["quote", "line 2"]),
        (".csv", 'id,name\n4,"private\n5,"b"\n', ["quote", "line 2"]),
        (".csv", "id\n001\n", ['"id"', "does not fit long"]),
        (".csv", "id,score\n4,9007199254740993\n", ["does not fit double"]),
        (".jsonl", '{"id": 4, "score": NaN}', ['"score"', "NaN"]),
        (".jsonl", '{"id": 4, "new": [99999999999999999999999, private]}', ['"new"']),
        (".csv", "id,a,a\n1,2,3\n", ["two columns"]),
        (".csv", ",id\n0,1\n", ["no name"]),
        (".csv", "ID,name\n1,a\n", ['"id"', "not among"]),
        (".csv", "id,Name\n1,a\n", ['"name" and "Name"']),
        (".csv", "id,score,new\n8,1,a\n9,private,b\n", ["record 2", '"score"', "double"]),
        (".csv.gz", gzip.compress(CSV.encode())[:-12], ["whole"]),
        (".jsonl", JSONL + '\n{"id": 4, "name": "private', ["line 5", "whole JSON object"]),
        (".jsonl", '{"id": 4}\n{"id": 5, "new": [1, tru]}', ["line 2"]),
        (".jsonl", '{"id": 4}{"id": 5}', ["line 1"]),
        (".jsonl", '{"id": 4}\n{"id": null}', ["line 2", "key"]),
        (".jsonl", '{"id": 4, "id": 5}', ["twice"]),
        (".jsonl", '{"id": 4, "_op": "private"}', ["_op"]),
        (".jsonl", JSONL.encode("utf-16"), ["UTF-8"]),
        (".json", '[\n{"id": 4}\n]', ["jq"]),
        (".parquet", parquet(pa.table({"id": [4]}))[:-3], ["cut short"]),
        (".parquet", parquet(pa.table({"id": [4], "name": [{"a": 1}]})), ['"name"', "string"]),
    ],
    ids=lambda value: " ".join(value) if isinstance(value, list) else "",
)
def test_a_bad_file_is_named_with_its_cause_and_nothing_lands(lake, ending, content, words):
    w = lake.declare(key=["id"])
    lake.write(w, JSONL).succeeds()
    before = w.iceberg().metadata_location, w.stored_files()
    good, bad = lake.save([{"id": 7}]), lake.save(content, ending)
    failed = lake.command("write", w.name, good, bad).fails(*words, status=(1, 2))
    assert "private" not in failed.log
    assert (w.iceberg().metadata_location, w.stored_files()) == before


def test_stdin_needs_its_format_and_an_empty_file_changes_nothing(lake):
    w = lake.declare(key=["id"])
    for ending, content in (".csv", ""), (".csv", "id,a\n"), (".jsonl", "\n"):
        lake.write(w, content, ending=ending).succeeds()
    assert not w.exists()
    lake.command("write", w.name).fails("--format", status=[2])
    lake.command("write", w.name, "lost.csv").fails("lost.csv")
    with subprocess.Popen(["printf", "id;a\\n1;x\\n"], stdout=subprocess.PIPE) as source:
        lake.spawn(
            "write", w.name, "--format", "csv", "--delimiter", ";", stdin=source.stdout
        ).succeeds()
    w.assert_rows([(1, "x")])


def test_types_are_inferred_without_changing_a_value(lake):
    w = lake.declare(key=["id"], columns={"price": "decimal(30, 2)", "tags": "list<long>"})
    cells = {
        "id": ("1", "long"),
        "zip": ("007", "string"),
        "huge": ("123456789012345678901", "string"),
        "rounded": ("9007199254740993.0", "string"),
        "tiny": ("1e-400", "string"),
        "sum": ("0.30000000000000004", "double"),
        "flag": ("true", "boolean"),
        "day": ("2026-01-31", "date"),
        "seen": ("2026-01-31 08:00:00", "timestamp"),
        "at": ("2026-01-31T09:00:00+01:00", "timestamptz"),
        "price": ("12345678901234567890.10", "decimal(30, 2)"),
        "tags": ('"[1, null]"', "list<long>"),
    }
    lake.write(
        w, ",".join(cells) + "\n" + ",".join(text for text, _ in cells.values()), ending=".csv"
    ).succeeds()
    assert w.types() == {name: type for name, (_, type) in cells.items()}
    lake.write(
        w, '{"id": 2, "price": 12345678901234567890.11, "doc": {"a": [1.10]}, "text": "1"}'
    ).succeeds()
    assert w.query("select zip, price, tags, doc, text from t where id = 2") == [
        (None, decimal.Decimal("12345678901234567890.11"), None, '{"a": [1.10]}', "1")
    ]
    assert w.query('select zip, "at" from t where id = 1') == [
        ("007", datetime.datetime(2026, 1, 31, 8, tzinfo=datetime.UTC))
    ]


def test_numbers_and_lists_are_taken_as_written_or_refused(lake):
    w = lake.declare(key=["id"], columns={"days": "list<date>", "n": "long"})
    narrow = pa.table({"id": pa.array([1], pa.int32()), "x": pa.array([0.5], pa.float32())})
    wide = pa.table({"id": [2**40], "x": [16777217.125]})
    files = [lake.save(parquet(table), ".parquet") for table in (narrow, wide)]
    lake.command("write", w.name, *files).succeeds()
    lake.write(w, [{"id": 3, "days": ["2024-01-02", None]}]).succeeds()
    for content in "id,days\n4,[20240102]\n", "id,days\n4,[\n5,]\n", "id,n\n4,0xFF\n":
        lake.write(w, content, ending=".csv").fails("does not fit")
    w.assert_rows(
        [
            (1, 0.5, None, None),
            (3, None, (datetime.date(2024, 1, 2), None), None),
            (2**40, 16777217.125, None, None),
        ]
    )


def test_a_write_whose_files_were_erased_starts_again(lake):
    w = lake.declare(key=[])
    lake.write(w, [{"id": 1}]).succeeds()
    gate = lake.gate(COMMIT)
    held = lake.spawn("write", w.name, lake.save([{"id": 2}]), faults=[gate])
    held.reach(gate)
    lake.command("erase", w.name).succeeds()
    gate.open()
    held.succeeds()
    w.assert_rows([(1,), (2,)])


def test_a_partitions_value_goes_with_its_last_file(lake):
    lake.config |= {"history": "0s", "grace": "0s"}
    w = lake.declare(key=["id"], partition_by=["v"])
    lake.write(w, [{"id": 1, "v": "forget-me"}, {"id": 2, "v": "b"}]).succeeds()
    lake.write(w, [{"id": 1, "_op": "delete"}]).succeeds()
    lake.command("compact", w.name).succeeds()
    assert not lake.places_that_hold("forget-me")


def test_an_old_index_is_not_trusted_after_another_engines_rollback(lake):
    w = lake.declare(key=["id"])
    lake.write(w, [{"id": 1, "v": 1}, {"id": 2, "v": 2}]).succeeds()
    lake.write(w, [{"id": 2, "_op": "delete"}]).succeeds()
    lake.config["cache_dir"] = "./other"
    lake.command("get", w.name, 1).succeeds()

    first, newest = w.snapshots()[0].snapshot_id, w.folder / "metadata/v3.metadata.json"
    metadata = json.loads(newest.read_text())
    metadata["current-snapshot-id"] = metadata["refs"]["main"]["snapshot-id"] = first
    newest.with_name("v4.metadata.json").write_text(json.dumps(metadata))
    for cache, id in ("./cache", 3), ("./other", 2):
        lake.config |= {"cache_dir": cache, "history": "0s"}
        lake.write(w, [{"id": id, "v": 0}]).succeeds()
    w.assert_rows([(1, 1), (2, 0), (3, 0)])


def test_replace_clears_what_a_patch_keeps(lake):
    w = lake.declare(key=["id"], merge="patch")
    lake.write(w, [{"id": id, "a": 1, "b": 1} for id in (1, 2, 3, 4)]).succeeds()
    lake.write(
        w, [{"id": 1, "a": 2}, {"id": 2, "b": None}, {"id": 1, "c": 3}, {"id": 5, "b": 5}]
    ).succeeds()
    lake.write(w, [{"id": 3, "a": 9}], "--merge", "replace").succeeds()
    lake.write(w, [{"id": 4, "_op": "delete"}, {"id": 4, "b": 4}]).succeeds()
    w.assert_rows(
        [
            (1, 2, 1, 3),
            (2, 1, None, None),
            (3, 9, None, None),
            (4, None, 4, None),
            (5, None, 5, None),
        ]
    )


def test_the_feed_of_one_table_can_be_written_to_another(lake):
    first, second = lake.declare("raw.a", key=["id"]), lake.declare("raw.b", key=["id"])
    for records in (
        [{"id": 1, "v": 1}, {"id": 2, "v": 2}],
        [{"id": 1, "v": 5}, {"id": 2, "_op": "delete"}],
    ):
        lake.write(first, records).succeeds()
        feed = lake.command(
            "changes", first.name, "--consumer", "b", "--format", "parquet"
        ).succeeds()
        lake.write(second, feed.bytes, ending=".parquet").succeeds()
    second.assert_rows([(1, 5)])


def test_a_table_with_no_key_only_grows_and_compacts_itself(lake):
    w = lake.declare(key=[])
    for _ in range(9):
        lake.write(w, [{"a": 1}, {"a": 1}]).succeeds()
    w.assert_rows([(1,)] * 18)
    assert len(w.files()) == 2
    feed = lake.command("changes", w.name, "--since", w.history()[0]["snapshot"], "--format", "csv")
    assert feed.succeeds().output.count("insert") == 16 == len(feed.output.splitlines()) - 1


def test_a_config_that_no_longer_fits_is_refused(lake):
    w = lake.declare(key=["id"])
    lake.write(w, [{"id": 1, "ts": 1}]).succeeds()
    for options in {"key": ["ts"]}, {"order_by": "ts"}, {"columns": {"ts": "string"}}:
        lake.declare(**{"key": ["id"]} | options)
        lake.write(w, [{"id": 1, "ts": 2}]).fails("was made with", status=[2])


def test_a_killed_write_leaves_nothing(lake):
    w = lake.declare(key=["id"])
    lake.write(w, [{"id": 1}]).succeeds()
    lake.write(w, [{"id": 2}], faults=[f"{COMMIT}=kill"]).is_killed()
    w.assert_rows([(1,)])


def test_erase_where_deletes_rows_and_their_values(lake):
    w = lake.declare(key=["id"], order_by="ts")
    lake.write(
        w, [{"id": "forget-me", "ts": 1, "n": 1}, {"id": "stays", "ts": 1, "n": 2}]
    ).succeeds()
    lake.write(w, [{"id": "forget-this-too", "ts": 1, "_op": "delete"}]).succeeds()
    assert "rows deleted: 1" in lake.command("erase", w.name, "--where", "N < 2").succeeds().output
    assert not lake.places_that_hold("forget-")
    assert w.query("select id from t") == [("stays",)]


def test_t11_a_late_update_does_not_bring_a_deleted_row_back(lake):
    lake.config |= {"history": "0s", "grace": "0s"}
    w = lake.declare(key=["id"], order_by="ts")
    lake.write(w, [{"id": 1, "ts": 1, "v": 1}, {"id": 2, "ts": 1, "v": 1}]).succeeds()
    lake.write(w, [{"id": 1, "ts": 9, "_op": "delete"}]).succeeds()
    for _ in range(2):
        lake.write(w, [{"id": 1, "ts": 5, "v": 5}]).succeeds()
        assert w.query("select id from t") == [(2,)]
        lake.command("compact", w.name).succeeds()
        lake.delete_cache()
    lake.write(w, [{"id": 1, "ts": 10, "v": 10}]).succeeds()
    assert w.query("select id, v from t") == [(1, 10), (2, 1)]


def test_a_delete_is_forgotten_past_its_horizon(lake):
    w = lake.declare(key=["id"], order_by="ts", remember_deletes="0s")
    lake.write(w, [{"id": 1, "ts": 9, "_op": "delete"}, {"id": 2, "ts": 1}]).succeeds()
    lake.write(w, [{"id": 2, "ts": 2}]).succeeds()
    lake.write(w, [{"id": 1, "ts": 5}]).succeeds()
    assert w.query("select id from t") == [(1,), (2,)]


@pytest.mark.parametrize("cut", [1, 2, 3])
def test_t12_order_belongs_to_the_cell(lake, cut):
    w = lake.declare(key=["id"], merge="patch", order_by="ts")
    patches = [{"id": 1, "ts": 1, "a": 1}, {"id": 1, "ts": 3, "b": 3}, {"id": 1, "ts": 2, "a": 2}]
    for batch in itertools.batched(patches, cut, strict=False):
        lake.write(w, list(batch)).succeeds()
    assert w.query("select ts, a, b from t") == [(3, 2, 3)]


def test_two_thousand_columns_take_patches_that_name_three(lake):
    chance = random.Random(1)
    names = [f"c{number}" for number in range(2000)]
    model = {id: dict.fromkeys(names, id) for id in range(60)}
    w = lake.declare(key=["id"], merge="patch")
    lake.write(w, [{"id": id} | cells for id, cells in model.items()]).succeeds()
    for _ in range(2):
        patches = []
        for _ in range(500):
            id, cells = (
                chance.randrange(80),
                dict.fromkeys(chance.sample(names, 3), chance.randrange(999)),
            )
            model.setdefault(id, dict.fromkeys(names)).update(cells)
            patches.append({"id": id} | cells)
        lake.write(w, patches).succeeds()
    lake.command("compact", w.name).succeeds()
    w.assert_rows([(id, *cells.values()) for id, cells in sorted(model.items())])
    assert len(w.files()[0].lower_bounds) == 101


def test_one_long_patch_of_a_wide_table_may_both_fill_rows_and_make_them(lake):
    names = [f"c{number}" for number in range(500)]
    model = {id: dict.fromkeys(names, id) for id in range(300)}
    w = lake.declare(key=["id"], merge="patch")
    lake.write(w, [{"id": id} | cells for id, cells in model.items()]).succeeds()
    patches = [{"id": n * 7 % 5000 + 100, "c3": n, "c499": -n} for n in range(6000)]
    for patch in patches:
        row = model.setdefault(patch["id"], dict.fromkeys(names))
        row.update(c3=patch["c3"], c499=patch["c499"])
    lake.write(w, patches).succeeds()
    w.assert_rows([(id, *cells.values()) for id, cells in sorted(model.items())])
