"""Run by Spark's own Python: runs statements, and copies what it reads into plain Parquet."""

import json
import sys
from pathlib import Path

from pyspark.sql import SparkSession

job = json.load(sys.stdin)
settings = {
    "spark.driver.extraClassPath": Path(sys.argv[1]) / "*",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.host": "127.0.0.1",
    "spark.sql.extensions": "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions",
    "spark.sql.catalog.lake": "org.apache.iceberg.spark.SparkCatalog",
    "spark.sql.catalog.lake.type": "hadoop",
    "spark.sql.catalog.lake.warehouse": job["warehouse"],
    "spark.sql.shuffle.partitions": 2,
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
    "spark.sql.parquet.datetimeRebaseModeInWrite": "CORRECTED",
}
builder = SparkSession.builder.master("local[1]")
with builder.config(
    map={name: str(value) for name, value in settings.items()}
).getOrCreate() as spark:
    for statement in job["statements"]:
        spark.sql(statement).show()
    for request in job["reads"]:
        rows = spark.read.format("iceberg").load(request["table"]).where(request["where"])
        rows.coalesce(1).write.parquet(request["output"])
