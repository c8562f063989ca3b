"""A Kafka broker and a schema registry of one's own, on loopback."""

import base64
import json
import shutil
import subprocess
import tempfile
import urllib.request
import uuid
from pathlib import Path

from confluent_kafka import KafkaException, Producer
from confluent_kafka.admin import AdminClient, NewTopic

from tests.harness.postgres import free_port
from tests.harness.s3 import answers
from tests.harness.tools import provide
from tests.harness.waiting import wait_until

USER, PASSWORD = "reader", "the-secret-of-the-broker"
QUICK_START = ["-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]


def write_properties(path, settings):
    path.write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
    return path


class JavaServer:
    def __init__(self, tools, options=QUICK_START):
        self.tools = provide(tools)
        self.folder = Path(tempfile.mkdtemp(prefix=f"headwater-{tools}-"))
        self.port = free_port()
        self._options = [*options, "-Djava.net.preferIPv4Stack=true", "-XX:-UsePerfData"]
        self._process = None

    @property
    def log(self):
        return (self.folder / "log").read_text(errors="replace")

    def launch(self, arguments, is_ready):
        command = [self.tools / "lib/jvm/bin/java", *self._options, *arguments]
        with (self.folder / "log").open("ab") as log:
            self._process = subprocess.Popen(command, cwd=self.folder, stdout=log, stderr=log)

        def has_started():
            assert self._process.poll() is None, self.log[-3000:]
            return is_ready()

        try:
            wait_until(has_started, "the server is ready", patience=180)
        except BaseException:
            self.kill()
            raise

    def kill(self):
        self._process.kill()
        self._process.wait()

    def close(self):
        self.kill()
        shutil.rmtree(self.folder)


class Kafka(JavaServer):
    """`secure_brokers` wants TLS and a password."""

    def __init__(self, options=QUICK_START):
        super().__init__("kafka", options)
        self.brokers = f"127.0.0.1:{self.port}"
        self.secure_brokers = f"127.0.0.1:{free_port()}"
        self.certificate = self.folder / "broker.crt"
        self._configure(f"127.0.0.1:{free_port()}")
        self.start()

    def _configure(self, controller):
        subprocess.run(
            [provide("build") / "bin/openssl", "req", "-x509", "-nodes", "-days", "2"]
            + ["-subj", "/CN=127.0.0.1", "-addext", "subjectAltName=IP:127.0.0.1"]
            + ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1"]
            + ["-keyout", self.folder / "broker.pem", "-out", self.certificate],
            check=True,
            capture_output=True,
        )
        with (self.folder / "broker.pem").open("a") as keys:
            keys.write(self.certificate.read_text())
        (self.folder / "data").mkdir()
        cluster = base64.urlsafe_b64encode(b"h" + uuid.uuid4().bytes[1:]).decode().rstrip("=")
        identity = {"version": 1, "node.id": 1, "cluster.id": cluster, "directory.id": cluster}
        write_properties(self.folder / "data/meta.properties", identity)
        listeners = f"PLAINTEXT://{self.brokers},SASL_SSL://{self.secure_brokers}"
        login = "org.apache.kafka.common.security.plain.PlainLoginModule"
        settings = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "log.dirs": "data",
            "listeners": f"{listeners},CONTROLLER://{controller}",
            "advertised.listeners": listeners,
            "controller.listener.names": "CONTROLLER",
            "controller.quorum.voters": f"1@{controller}",
            "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,"
            "CONTROLLER:PLAINTEXT",
            "sasl.enabled.mechanisms": "PLAIN",
            "listener.name.sasl_ssl.plain.sasl.jaas.config": f"{login} required "
            f'user_{USER}="{PASSWORD}";',
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": "broker.pem",
            "auto.create.topics.enable": "false",
            "broker.heartbeat.interval.ms": 200,
            "broker.session.timeout.ms": 6000,
            "log.cleaner.dedupe.buffer.size": 2**21,
            "log.index.size.max.bytes": 2**20,
            "log.retention.ms": -1,
            "message.max.bytes": 2**26,
            "offsets.topic.num.partitions": 1,
            "offsets.topic.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "transaction.state.log.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
        }
        write_properties(self.folder / "server.properties", settings)

    def start(self):
        started = (self.folder / "log").exists() and self.log.count("Kafka Server started")
        self.launch(
            ["-cp", f"{self.tools}/jars/*", "kafka.Kafka", "server.properties"],
            lambda: self.log.count("Kafka Server started") > started,
        )
        self.admin = AdminClient({"bootstrap.servers": self.brokers, "log_level": 0})
        self.producer = self.new_producer()

    def new_producer(self, **settings):
        own = {"bootstrap.servers": self.brokers, "message.max.bytes": 2**26, "log_level": 0}
        # A new partition may refuse a producer's first request and take its second, idempotent or
        # not. So only one is in flight.
        own |= {"enable.idempotence": True, "max.in.flight": 1, "linger.ms": 1}
        return Producer(own | settings)

    def create(self, topic, partitions=1):
        def create():
            try:
                self.admin.create_topics([NewTopic(topic, partitions)])[topic].result()
            except KafkaException:  # One of that name is still being deleted.
                return False
            return True

        wait_until(create, f"{topic} is created")
        self.await_partitions(topic, partitions)

    def await_partitions(self, topic, count):
        def known():
            return len(self.producer.list_topics(topic).topics[topic].partitions)

        wait_until(lambda: known() == count, f"{topic} has {count} partitions")


class Connect(JavaServer):
    """A Kafka Connect worker that runs Debezium's connectors, given by their names."""

    def __init__(self, kafka, connectors):
        super().__init__("debezium")
        json_converter = "org.apache.kafka.connect.json.JsonConverter"
        worker = {
            "bootstrap.servers": kafka.brokers,
            "listeners": f"http://127.0.0.1:{self.port}",
            "key.converter": json_converter,
            "value.converter": json_converter,
            "offset.storage.file.filename": "offsets",
            "plugin.discovery": "service_load",
        }
        shared = {
            "database.hostname": "127.0.0.1",
            "poll.interval.ms": 10,
            "skipped.operations": "none",
            "topic.creation.default.partitions": 2,
            "topic.creation.default.replication.factor": 1,
        }
        files = [write_properties(self.folder / "worker", worker)]
        for name, settings in connectors.items():
            own = shared | {"name": name, "topic.prefix": name} | settings
            files.append(write_properties(self.folder / f"{name}.properties", own))
        main = "org.apache.kafka.connect.cli.ConnectStandalone"

        def are_streaming():
            self.check()
            return self.log.count("Coordinator - Starting streaming") == len(connectors)

        self.launch(["-cp", f"{self.tools}/jars/*", main, *files], are_streaming)

    def check(self):
        _, _, failure = self.log.partition("] ERROR ")
        assert not failure, failure[:3000]


class Registry(JavaServer):
    """Apicurio's, through its API that is Confluent's."""

    def __init__(self):
        super().__init__("registry")
        self.root = f"http://127.0.0.1:{self.port}"
        self.url = f"{self.root}/apis/ccompat/v6"
        listen = ["-Dquarkus.http.host=127.0.0.1", f"-Dquarkus.http.port={self.port}"]
        self.launch(
            [*listen, "-jar", next(self.tools.glob("jars/*runner.jar"))],
            lambda: answers(f"{self.url}/subjects"),
        )

    def register(self, schema, subject=None, **more):
        """Its id."""
        request = urllib.request.Request(
            f"{self.url}/subjects/{subject or uuid.uuid4().hex}/versions",
            json.dumps({"schema": json.dumps(schema), **more}).encode(),
            {"Content-Type": "application/vnd.schemaregistry.v1+json"},
        )
        with urllib.request.urlopen(request) as response:
            return json.load(response)["id"]
