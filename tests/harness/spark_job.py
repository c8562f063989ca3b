"""Run by Spark's own Python: copies what Spark reads from Iceberg tables into plain Parquet."""

import json
import sys
from pathlib import Path

from pyspark.sql import SparkSession

settings = {
    "spark.driver.extraClassPath": Path(sys.argv[1]) / "*",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.host": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
    "spark.sql.parquet.datetimeRebaseModeInWrite": "CORRECTED",
}
requests = json.load(sys.stdin)
builder = SparkSession.builder.master("local[1]")
with builder.config(
    map={name: str(value) for name, value in settings.items()}
).getOrCreate() as spark:
    for request in requests:
        rows = spark.read.format("iceberg").load(request["table"]).where(request["where"])
        rows.coalesce(1).write.parquet(request["output"])
