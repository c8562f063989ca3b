"""Which kinds of database a test runs on. Without a mark, that is Postgres."""

import contextlib
import json
import os

import pytest

from tests.harness.database import Database
from tests.harness.mysql import Mysql
from tests.harness.mysql_database import MysqlDatabase
from tests.harness.postgres import Postgres

every_source = pytest.mark.sources("postgres", "mysql")
postgres_only = pytest.mark.sources("postgres")
mysql_only = pytest.mark.sources("mysql")

# For a long test in which the source plays a small part.
mysql_in_full = pytest.mark.sources("postgres", pytest.param("mysql", marks=pytest.mark.full))

# NOBLOB leaves large values out of the log as Postgres does, and is otherwise the default.
MYSQL_SETTINGS = {"binlog_row_image": "NOBLOB"} | json.loads(
    os.environ.get("HEADWATER_TEST_MYSQL_SETTINGS", "{}")
)


def new_server(kind, settings, *version):
    if kind == "mysql":
        return Mysql(None, MYSQL_SETTINGS | settings, *version)
    return Postgres(None, settings, *version)


def new_database(server, **options):
    return MysqlDatabase(server, **options) if isinstance(server, Mysql) else Database(server)


class SharedServers(contextlib.ExitStack):
    """Those of one worker, because a copy waits for every transaction of its server.

    Each is started when it is first asked for. The databases of one test share a Postgres, and each
    has a MySQL to itself.
    """

    def __init__(self):
        super().__init__()
        self._servers = {}

    def get(self, kind, number=0):
        key = kind, number if kind == "mysql" else 0
        if key not in self._servers:
            server = new_server(kind, {} if kind == "mysql" else {"log_replication_commands": "on"})
            if kind == "postgres":
                server.write_file(
                    "pg_hba.conf",
                    "host all postgres 127.0.0.1/32 trust\n"
                    "host all all 127.0.0.1/32 scram-sha-256\n",
                )
            self._servers[key] = self.enter_context(server)
        return self._servers[key]
