"""A derived table's SQL, run from stdin to stdout."""

import json

import pytest

from tests.harness.derived import JOIN
from tests.harness.rows import normalise


def run_map(lake, table, content, *options):
    lake.write_config()
    with lake.save(content).open("rb") as stdin:
        return lake.spawn("map", table.name, *options, stdin=stdin).wait()


@pytest.mark.parametrize("format", ["jsonl", "csv", "yson", "yson-binary", "arrow"])
def test_map_gives_the_rows_of_the_table(shop, orders, users, format):
    t = shop.derive(JOIN)
    given = shop.lake.command("query", "from raw.orders", "--format", format).succeeds().bytes
    run = run_map(shop.lake, t, given, "--input", format, "--format", "jsonl").succeeds()
    shop.lake.sync()
    t.assert_rows(normalise(tuple(json.loads(line).values()) for line in run.output.splitlines()))


def test_map_names_or_passes_over_a_record_that_fails(shop, orders):
    records = "id,note\n1,1\n2,a-secret\n3,3\n"
    t = shop.derive("select note::int as n from raw.orders")
    run = run_map(shop.lake, t, records, "--input", "csv").fails("id = 2", "on_error")
    assert "a-secret" not in run.log
    shop.derive("select note::int as n from raw.orders", on_error="reject")
    run = run_map(shop.lake, t, records, "--input", "csv").succeeds()
    assert run.output.split() == ["n", "1", "3"] and "id = 2" in run.log
    run_map(shop.lake, t, "1,2\n3,4\n", "--input", "csv").fails("none of the input's columns")
    run_map(shop.lake, t, "", "--input", "arrow").succeeds()


def test_map_reads_csv_as_its_input_does(drops):
    drops.take(format="csv", delimiter=";")
    t = drops.lake.declare("out.t", sql="select a + b as n from raw.t")
    assert run_map(drops.lake, t, "a;b\n1;2\n", "--input", "csv").succeeds().output == "n\n3\n"


def test_map_needs_no_warehouse_for_one_input(drops):
    drops.take(columns={"v": "decimal(5, 2)"})
    t = drops.lake.declare(
        "out.t", sql="select v * 2 as v from raw.t union all select -v from raw.t"
    )
    run = run_map(drops.lake, t, "id,v\r\n1,1.5\r\n", "--input", "csv").succeeds()
    assert (
        sorted(run.output.split()) == ["-1.50", "3.00", "v"] and not drops.lake.warehouse.exists()
    )
    assert run_map(drops.lake, t, "").succeeds().output == ""
    run_map(drops.lake, t, '{"v": 1}\n{"v": "x"}\n').fails("stdin, line 2")
    totals = drops.lake.declare("out.totals", sql="select sum(v) as v from raw.t")
    run_map(drops.lake, totals, '{"v": 1}\n').fails("one row of one input", status=(2,))
