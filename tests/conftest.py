import contextlib
import os

import pytest

pytest.register_assert_rewrite("tests.harness")

# No test may use this machine's AWS account, or look for one on the network.
for variable in [name for name in os.environ if name.startswith("AWS_")]:
    del os.environ[variable]
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
os.environ["AWS_CONFIG_FILE"] = os.environ["AWS_SHARED_CREDENTIALS_FILE"] = os.devnull

from tests.harness.database import Database  # noqa: E402
from tests.harness.fleet import Fleet  # noqa: E402
from tests.harness.lake import Lake  # noqa: E402
from tests.harness.postgres import Postgres  # noqa: E402
from tests.harness.s3 import Minio  # noqa: E402
from tests.harness.terminal import Terminal  # noqa: E402


def pytest_configure(config):
    config.addinivalue_line(
        "markers",
        "private_server(version, **settings): the test has a server of its own",
    )


@pytest.fixture(scope="session")
def shared_server():
    """One for each worker, because a copy waits for every transaction of its server."""
    with contextlib.closing(Postgres(settings={"log_replication_commands": "on"})) as server:
        server.write_file(
            "pg_hba.conf",
            "host all postgres 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n",
        )
        server.start()
        yield server


@pytest.fixture
def db(request):
    if marker := request.node.get_closest_marker("private_server"):
        with Postgres(None, marker.kwargs, *marker.args) as server:
            database = Database(server)
            yield database
            database.disconnect()
    else:
        database = Database(request.getfixturevalue("shared_server"))
        yield database
        database.drop()


@pytest.fixture
def lake(db, tmp_path):
    with contextlib.closing(Lake(tmp_path, db)) as lake:
        yield lake


@pytest.fixture
def fleet(lake):
    with contextlib.closing(Fleet(lake)) as fleet:
        yield fleet


@pytest.fixture(scope="session")
def minio():
    with contextlib.closing(Minio()) as server:
        yield server


@pytest.fixture
def terminal():
    with contextlib.closing(Terminal()) as terminal:
        yield terminal
