import contextlib
import os

import pytest

pytest.register_assert_rewrite("tests.harness")

# No test may use this machine's AWS account, or look for one on the network.
for variable in [name for name in os.environ if name.startswith("AWS_")]:
    del os.environ[variable]
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
os.environ["AWS_CONFIG_FILE"] = os.environ["AWS_SHARED_CREDENTIALS_FILE"] = os.devnull

from tests.harness.derived import Workshop  # noqa: E402
from tests.harness.fleet import Fleet  # noqa: E402
from tests.harness.kafka import Kafka, Registry  # noqa: E402
from tests.harness.lake import Lake  # noqa: E402
from tests.harness.messages import Folder, Topic  # noqa: E402
from tests.harness.s3 import Minio  # noqa: E402
from tests.harness.sources import SharedServers, new_database, new_server  # noqa: E402
from tests.harness.terminal import Terminal  # noqa: E402


def pytest_configure(config):
    for marker in (
        "private_server(version, **settings): the test has a server of its own",
        "sources(*kinds): the kinds of database that it runs on",
        "mysql: it runs on MySQL, as `sources` has it",
    ):
        config.addinivalue_line("markers", marker)


def pytest_generate_tests(metafunc):
    marker = metafunc.definition.get_closest_marker("sources")
    chooses = any(
        "kind" in each.args[0] for each in metafunc.definition.iter_markers("parametrize")
    )
    if marker and not chooses and "kind" in metafunc.fixturenames:
        metafunc.parametrize("kind", marker.args)


def pytest_itemcollected(item):
    if hasattr(item, "callspec") and item.callspec.params.get("kind") == "mysql":
        item.add_marker("mysql")


@pytest.fixture
def kind():
    return "postgres"


@pytest.fixture(scope="session")
def shared_servers():
    with SharedServers() as servers:
        yield servers


@pytest.fixture
def db(request, kind, shared_servers):
    """A test that is for MySQL alone writes MySQL's own SQL."""
    sources = request.node.get_closest_marker("sources")
    options = {"translates": False} if sources and sources.args == ("mysql",) else {}
    if marker := request.node.get_closest_marker("private_server"):
        with new_server(kind, marker.kwargs, *marker.args) as server:
            database = new_database(server, **options)
            yield database
            database.disconnect()
    else:
        database = new_database(shared_servers.get(kind), **options)
        yield database
        database.drop()


@pytest.fixture
def lake(db, tmp_path):
    with contextlib.closing(Lake(tmp_path, db)) as lake:
        yield lake


@pytest.fixture
def fleet(lake, shared_servers):
    with contextlib.closing(Fleet(lake, shared_servers)) as fleet:
        yield fleet


@pytest.fixture(scope="session")
def minio():
    with contextlib.closing(Minio()) as server:
        yield server


@pytest.fixture(scope="session")
def kafka():
    with contextlib.closing(Kafka()) as server:
        yield server


@pytest.fixture(scope="session")
def registry():
    with contextlib.closing(Registry()) as server:
        yield server


@pytest.fixture
def bare_lake(tmp_path):
    """With no database."""
    with contextlib.closing(Lake(tmp_path)) as lake:
        yield lake


@pytest.fixture
def drops(bare_lake):
    return Folder(bare_lake)


@pytest.fixture
def topic(bare_lake, kafka):
    return Topic(bare_lake, kafka)


@pytest.fixture(params=["drops", "topic"])
def stream(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def terminal():
    with contextlib.closing(Terminal()) as terminal:
        yield terminal


@pytest.fixture
def shop(bare_lake):
    return Workshop(bare_lake)


@pytest.fixture
def orders(shop):
    table = shop.source("raw.orders", id="long", user_id="long", total="long", note="string")
    shop.put(table, (1, 1, 10, "1"), (2, 1, 20, "2"), (3, 2, 30, "3"), (4, 9, 40, "4"))
    return table


@pytest.fixture
def users(shop):
    table = shop.source("raw.users", id="long", country="string", name="string")
    shop.put(table, (1, "de", "a"), (2, "fr", "b"))
    return table
