"""S3 servers of one's own, on loopback."""

import os
import shutil
import subprocess
import tempfile
import urllib.request
import uuid
from pathlib import Path

from pyarrow.fs import FileSelector, FileType, S3FileSystem

from tests.harness.postgres import free_port
from tests.harness.tools import provide
from tests.harness.waiting import wait_until

KEY_ID = "headwater"
SECRET = "the-secret-of-the-store"
REGION = "us-east-1"
CREDENTIALS = {"AWS_ACCESS_KEY_ID": KEY_ID, "AWS_SECRET_ACCESS_KEY": SECRET, "AWS_REGION": REGION}


def answers(url):
    try:
        return urllib.request.urlopen(url, timeout=2).status == 200
    except OSError:
        return False


class S3Server:
    def __init__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="headwater-s3-"))
        self.port = free_port()
        self.endpoint = f"http://127.0.0.1:{self.port}"
        self.properties = {
            "s3.endpoint": self.endpoint,
            "s3.access-key-id": KEY_ID,
            "s3.secret-access-key": SECRET,
            "s3.region": REGION,
        }
        self.files = S3FileSystem(
            access_key=KEY_ID,
            secret_key=SECRET,
            region=REGION,
            endpoint_override=self.endpoint,
            allow_bucket_creation=True,
        )

    def start(self, command, environment, health):
        with (self.folder / "log").open("ab") as log:
            self._process = subprocess.Popen(
                command, cwd=self.folder, env=os.environ | environment, stdout=log, stderr=log
            )

        def is_ready():
            assert self._process.poll() is None, (self.folder / "log").read_text()[-2000:]
            return answers(health)

        wait_until(is_ready, "the store is ready")

    def close(self):
        self._process.kill()
        self._process.wait()
        shutil.rmtree(self.folder)

    def new_bucket(self):
        name = f"b{uuid.uuid4().hex[:10]}"
        self.files.create_dir(name)
        return name

    def list(self, location):
        """The locations of the objects below one."""
        selector = FileSelector(
            location.removeprefix("s3://"), allow_not_found=True, recursive=True
        )
        return [
            f"s3://{each.path}"
            for each in self.files.get_file_info(selector)
            if each.type == FileType.File
        ]

    def read(self, location):
        with self.files.open_input_stream(location.removeprefix("s3://")) as stream:
            return stream.read()


class Minio(S3Server):
    def __init__(self):
        super().__init__()
        self.start(
            [
                provide("minio") / "bin/minio",
                "server",
                "--address",
                f"127.0.0.1:{self.port}",
                "--certs-dir",
                "certs",
                "data",
            ],
            {
                "MINIO_ROOT_USER": KEY_ID,
                "MINIO_ROOT_PASSWORD": SECRET,
                "MINIO_BROWSER": "off",
                "MINIO_UPDATE": "off",
            },
            f"{self.endpoint}/minio/health/cluster",
        )
