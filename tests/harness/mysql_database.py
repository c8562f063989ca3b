"""The source database of one test, on MySQL."""

import contextlib
import uuid
from types import SimpleNamespace

import pymysql

from tests.harness import dialect
from tests.harness.database import PASSWORD, SourceDatabase
from tests.harness.waiting import wait_until

SYSTEM_SCHEMAS = "('mysql', 'sys', 'information_schema', 'performance_schema')"
DEADLOCK = 1213
NO_SUCH_SESSION = 1094


class Rows(list):
    """A result, with what the tests use of a psycopg cursor."""

    def __init__(self, cursor):
        super().__init__(cursor.fetchall())
        self.description = [SimpleNamespace(name=column[0]) for column in cursor.description or []]

    def fetchone(self):
        return self[0] if self else None


class Session:
    """With `translates`, it takes the scenarios' SQL."""

    def __init__(self, server, translates):
        self.connection = server.connect("public")
        self._translates = translates
        self._run("set cte_max_recursion_depth = 100000000")
        if translates:
            self._run("set sql_mode = concat(@@sql_mode, ',PIPES_AS_CONCAT,ANSI_QUOTES')")

    def execute(self, statements, parameters=None):
        """Several statements are one transaction, as far as MySQL has such."""
        parts = dialect.split(statements)
        if self._translates:
            parts = [each for part in parts for each in dialect.to_mysql(part)]
        if len(parts) == 1:
            return self._run(parts[0], parameters)
        is_own = not (self.connection.server_status & 1) and "begin" not in parts
        with self.transaction() if is_own and self._translates else contextlib.nullcontext():
            return [self._run(part) for part in parts][-1]

    @contextlib.contextmanager
    def transaction(self):
        """One that a deadlock undoes counts as not tried."""
        self._run("begin")
        try:
            yield
        except pymysql.OperationalError as error:
            if error.args[0] != DEADLOCK:
                raise
        self._run("commit")

    def close(self):
        self.connection.close()

    def _run(self, statement, parameters=None):
        with self.connection.cursor() as cursor:
            cursor.execute(statement, parameters)
            return Rows(cursor)


class MysqlDatabase(SourceDatabase):
    """A whole server, since a wildcard sees all its schemas. The default one is `public`."""

    kind = "mysql"
    empty_t = "delete from t"  # TRUNCATE would end the transaction.
    claim = "the source"  # What a run holds, as messages name it.

    def __init__(self, server, translates=True):
        super().__init__(server, f"s{uuid.uuid4().hex[:10]}")
        self.acknowledgements = None
        self._translates = translates
        with server.connect() as admin, admin.cursor() as cursor:
            cursor.execute("flush binary logs")
            cursor.execute("create database if not exists public")

    def drop(self):
        self.disconnect()
        self.terminate_others()
        self.sql("set foreign_key_checks = 0, global net_write_timeout = default")
        schemas = "select schema_name from information_schema.schemata where schema_name not in "
        for (schema,) in self.rows(schemas + SYSTEM_SCHEMAS):
            self.sql(f"drop database `{schema}`")
        self.disconnect()

    def url(self, user="root", password=PASSWORD):
        return self.server.url("public", user, "" if user == "root" else password)

    def _connect(self):
        return Session(self.server, self._translates)

    def tables(self):
        query = "select concat(table_schema, '.', table_name) from information_schema.tables"
        return [
            name for (name,) in self.rows(f"{query} where table_schema not in {SYSTEM_SCHEMAS}")
        ]

    def create_role(self, rights="select, process, replication client, replication slave"):
        """A user who logs in with PASSWORD."""
        role = f"{self.name}_user"
        self.sql(f"create user {role} identified by '{PASSWORD}'")
        self.sql(f"grant {rights} on *.* to {role}")
        return role

    def position(self):
        """Past every transaction committed so far, as `status` shows it."""
        if self.value("select @@gtid_mode") == "ON":
            return self.value("select @@gtid_executed").replace("\n", "")
        file, size, _ = self.sql("show binary logs")[-1]
        return f"{file}:{size}"

    def has_passed(self, position):
        """Whether a run has had all before it durably in the lake."""
        for step in set(self.acknowledgements.steps()[-50:]):
            durable = step.partition(":")[2]
            if "." in position:
                if _place(durable) >= _place(position):
                    return True
            elif durable != "none" and self.value("select gtid_subset(%s, %s)", position, durable):
                return True
        return False

    def streamer(self):
        """The id of the newest session that the binlog is being sent to, if there is one."""
        query = "select max(id) from information_schema.processlist where command like 'Binlog%'"
        return self.value(f"{query} and state like '%binlog%'")

    def terminate_others(self):
        self._kill("id != connection_id() and user != 'event_scheduler'")

    def terminate_streamer(self):
        self._kill(f"id = {wait_until(self.streamer, 'the binlog is being sent')}")

    def time_out_streams_after(self, silence):
        self.sql(f"set global net_write_timeout = {silence.seconds}")

    def stream_has_outlasted(self, time):
        return self.value("select now() > %s", time)

    def write_log(self, megabytes):
        """Log that changes no followed table."""
        self.sql("create table if not exists filler (pad longtext)")
        self.sql("insert into filler values (repeat('x', %s))", megabytes << 20)

    def lose_log(self):
        """Purges a transaction that no table has seen."""
        self.write_log(megabytes=0)
        self.purge_log()

    def purge_log(self):
        def is_purged():
            self._kill("command like 'Binlog Dump%'")
            self.sql(f"purge binary logs to '{self.sql('show binary logs')[-1][0]}'")
            return len(self.sql("show binary logs")) == 1

        self.sql("flush binary logs")
        wait_until(is_purged, "the binlog is purged")

    def forget_follower(self):
        """The server keeps nothing for one."""

    def follower_state(self):
        """Headwater writes nothing, so the binlog stays as it is."""
        return self.position()

    def is_left_alone(self, table):
        """No transaction is open, and no lock is held on the table."""
        self.session(f"set lock_wait_timeout = 1; lock tables {table} write; unlock tables")
        return self.value("select count(*) from information_schema.innodb_trx") == 0

    def _kill(self, condition):
        for (id,) in self.rows(f"select id from information_schema.processlist where {condition}"):
            try:
                self.sql(f"kill {id}")
            except pymysql.OperationalError as error:
                assert error.args[0] == NO_SUCH_SESSION


def _place(position):
    file, offset = position.rpartition(".")[2].split(":")
    return int(file), int(offset)
