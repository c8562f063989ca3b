"""Spark, as a reader of the lake and as another writer. One call pays for one start of it."""

import json
import os
import subprocess
from pathlib import Path

import pyarrow.parquet as pq

from tests.harness.readers import WRITTEN_AT
from tests.harness.tools import provide


def _run(job, scratch):
    spark = provide("spark")
    environment = {
        "JAVA_HOME": str(spark / "lib/jvm"),
        "SPARK_LOCAL_IP": "127.0.0.1",
        "PATH": f"{spark / 'venv/bin'}:{os.environ['PATH']}",
    }
    subprocess.run(
        [spark / "venv/bin/python", Path(__file__).with_name("spark_job.py"), spark / "jars"],
        input=json.dumps(job),
        text=True,
        cwd=scratch,
        env=os.environ | environment,
        check=True,
        timeout=900,
    )


def read_with_spark(reads, scratch):
    """For each (folder, filter) an Arrow table."""
    requests = [
        {"table": str(folder), "where": where or "true", "output": str(scratch / f"read-{number}")}
        for number, (folder, where) in enumerate(reads)
    ]
    _run({"warehouse": str(scratch), "statements": [], "reads": requests}, scratch)
    return [pq.read_table(request["output"]).drop_columns(WRITTEN_AT) for request in requests]


def run_spark_sql(lake, *statements):
    """The warehouse is the catalog `lake`."""
    _run(
        {"warehouse": f"file://{lake.warehouse}", "statements": statements, "reads": []},
        lake.folder,
    )
