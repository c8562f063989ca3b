"""An Iceberg REST catalog of one's own, on loopback: SeaweedFS's, which checks SigV4."""

import urllib.request

from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from pyiceberg.catalog.rest import RestCatalog
from pyiceberg.exceptions import NoSuchTableError

from tests.harness.postgres import free_port
from tests.harness.s3 import CREDENTIALS, KEY_ID, REGION, SECRET, S3Server
from tests.harness.tools import provide

SERVICE = "s3tables"
OTHER_PORTS = [
    f"{part}.port{kind}" for part in ("master", "volume", "filer") for kind in ("", ".grpc")
]


def signed_headers(method, url, body):
    request = AWSRequest(method, url, {"Content-Type": "application/json"}, body)
    SigV4Auth(Credentials(KEY_ID, SECRET), SERVICE, REGION).add_auth(request)
    return dict(request.headers)


class Seaweed(S3Server):
    def __init__(self):
        super().__init__()
        self.catalog_port = free_port()
        self.uri = f"http://127.0.0.1:{self.catalog_port}"
        options = {name: free_port() for name in [*OTHER_PORTS, "s3.port.grpc"]} | {
            "ip": "127.0.0.1",
            "dir": self.folder,
            "s3": "true",
            "s3.port": self.port,
            "s3.port.iceberg": self.catalog_port,
            "s3.localSocket": self.folder / "s3.sock",
            "filer.localSocket": self.folder / "filer.sock",
            "master.volumeSizeLimitMB": 16,
            "master.electionTimeout": "100ms",
            "volume.max": 500,
        }
        arguments = [f"-{name}={value}" for name, value in options.items()]
        self.start(
            [provide("seaweedfs") / "bin/weed", "server", *arguments],
            CREDENTIALS,
            f"{self.endpoint}/status",
        )

        # It keeps tables in a bucket of this name. The first write waits for its volume server.
        url, body = f"{self.endpoint}/buckets", b'{"name": "warehouse"}'
        urllib.request.urlopen(
            urllib.request.Request(url, body, signed_headers("PUT", url, body), method="PUT")
        )
        with self.files.open_output_stream(f"{self.new_bucket()}/first") as stream:
            stream.write(bytes(100_000))

    def serve(self, lake):
        """Gives the lake this catalog, and returns PyIceberg's client of it."""
        lake.move_to(self)
        lake.config["catalog"] = {
            "type": "rest",
            "uri": self.uri,
            "sigv4": {"service": SERVICE, "region": REGION},
        }
        client = RestCatalog(
            "lake",
            uri=self.uri,
            **self.properties,
            **{
                "rest.sigv4-enabled": "true",
                "rest.signing-name": SERVICE,
                "rest.signing-region": REGION,
                "client.access-key-id": KEY_ID,
                "client.secret-access-key": SECRET,
                "client.region": REGION,
            },
        )

        def load(name):
            try:
                return client.load_table(name)
            except NoSuchTableError:
                return None

        lake.load_remote = load
        return client
