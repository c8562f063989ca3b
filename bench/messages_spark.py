"""The job of messages.py that runs in Spark's own Python."""

import json
import os
import sys
import time
from pathlib import Path
from typing import Any

from pyspark.sql import SparkSession, functions

COLUMNS = """
    event_id string, at timestamp, kind string, user_id bigint, session string,
    device struct<os: string, version: string>, page struct<url: string, referrer: string>,
    items array<struct<sku: bigint, price: double>>, n bigint"""


def main(job: dict[str, Any]) -> None:
    os.chdir(job["folder"])
    settings = {
        "spark.sql.catalog.lake": "org.apache.iceberg.spark.SparkCatalog",
        "spark.sql.catalog.lake.type": "hadoop",
        "spark.sql.catalog.lake.warehouse": job["folder"],
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.host": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.log.level": "ERROR",
    }
    master = f"local[{len(os.sched_getaffinity(0))}]"
    with SparkSession.builder.master(master).config(map=settings).getOrCreate() as spark:
        spark.sql(f"""
            create table lake.raw.t ({COLUMNS}) using iceberg partitioned by (days(at))
            tblproperties ('write.distribution-mode' = 'none')""")
        reader = spark.readStream.format("kafka").option("kafka.bootstrap.servers", job["brokers"])
        messages = reader.options(subscribe=job["topic"], startingOffsets="earliest").load()
        events = messages.select(
            functions.from_json(messages.value.cast("string"), COLUMNS).alias("e")
        )
        writer = events.select("e.*").writeStream.format("iceberg").trigger(availableNow=True)
        writer = writer.option("checkpointLocation", f"{job['folder']}/checkpoint")
        writer = writer.option("fanout-enabled", "true")
        stat = Path(f"/proc/{os.getppid()}/stat")  # Spark's JVM started this.

        def cpu_seconds() -> float:
            return sum(map(int, stat.read_text().split()[13:15])) / os.sysconf("SC_CLK_TCK")

        began, used = time.monotonic(), cpu_seconds()
        writer.toTable("lake.raw.t").awaitTermination()
        Path(job["report"]).write_text(json.dumps([time.monotonic() - began, cpu_seconds() - used]))


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
