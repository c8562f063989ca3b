"""A folder of files and a topic, which a test can fill in the same way."""

import json
import uuid

from confluent_kafka import TopicPartition
from confluent_kafka.admin import NewPartitions, OffsetSpec

from tests.harness.rows import normalise


def encode(record):
    return record if record is None or isinstance(record, bytes) else json.dumps(record).encode()


def change(op, row, /, lsn=None, table="public.t", before=None, **source):
    """As Debezium sends it from Postgres, with no schema."""
    schema, name = table.split(".")
    source = {"name": "db", "ts_ms": 1, "schema": schema, "table": name, "lsn": lsn} | source
    rows = {"before": row, "after": None} if op == "d" else {"before": before, "after": row}
    return rows | {"source": source, "op": op, "ts_ms": 1}


class Stream:
    def take(self, name="raw.t", **options):
        """Adds a table to the config."""
        self.lake.tables[name] = {"from": self.source_name} | self.place | options
        return self.lake.table(name)

    def rejects(self, table):
        """Its (place, reason, bytes), in the order of their places."""
        rejects = self.lake.table(f"{table.name}_rejects")
        order = "order by length(place), place"
        query = f"select row_number() over ({order}), place, reason, bytes from t"
        return [row[1:] for row in rejects.query(query)] if rejects.exists() else []

    def holds(self, table, columns, expected):
        """A condition to wait for."""
        return lambda: (
            table.is_live() and table.query(f"select {columns} from t") == normalise(expected)
        )


class Folder(Stream):
    source_name = "drops"

    def __init__(self, lake):
        self.lake = lake
        self.folder = lake.folder / "in"
        self.folder.mkdir()
        self.source = lake.config["sources"]["drops"] = {
            "type": "files",
            "format": "json",
            "settle": "0s",
        }
        self.place = {"path": "in/*"}
        self._count = 0

    def put(self, content, name=None):
        """A file that appears whole."""
        self._count += 1
        path = self.folder / (name or f"{self._count:05}")
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = self.lake.folder / "draft"
        draft.write_bytes(content if isinstance(content, bytes) else content.encode())
        return draft.replace(path)

    def send(self, *records):
        return self.put(b"".join(encode(record) + b"\n" for record in records))


class Topic(Stream):
    source_name = "bus"

    def __init__(self, lake, kafka, name=None, partitions=1):
        self.lake = lake
        self.kafka = kafka
        self.name = name or f"t{uuid.uuid4().hex[:10]}"
        self.source = lake.config["sources"].setdefault(
            "bus", {"type": "kafka", "brokers": kafka.brokers, "format": "json", "group": self.name}
        )
        self.place = {"topic": self.name}
        kafka.create(self.name, partitions)

    def send(self, *records, key=None, partition=0, **more):
        failures = []
        for record in records:
            self.kafka.producer.produce(
                self.name,
                encode(record),
                encode(key),
                partition,
                on_delivery=lambda error, _: failures.append(error),
                **more,
            )
        self.kafka.producer.flush()
        assert not any(failures), failures

    def grow(self, partitions):
        self.kafka.admin.create_partitions([NewPartitions(self.name, partitions)])[
            self.name
        ].result()
        self.kafka.await_partitions(self.name, partitions)

    def recreate(self):
        self.kafka.admin.delete_topics([self.name])[self.name].result()
        self.kafka.producer = self.kafka.new_producer()
        self.kafka.create(self.name)

    def delete_before(self, offset):
        [future] = self.kafka.admin.delete_records([TopicPartition(self.name, 0, offset)]).values()
        future.result()

    def end(self):
        [future] = self.kafka.admin.list_offsets(
            {TopicPartition(self.name, 0): OffsetSpec.latest()}
        ).values()
        return future.result().offset
