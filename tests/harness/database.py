"""The source database of one test."""

import contextlib
import os
import signal
import uuid

import psycopg

from tests.harness.rows import normalise
from tests.harness.waiting import wait_until

PASSWORD = "pAssw0rd-of-the-role"


class Pending:
    """A statement that runs while the test goes on."""

    def __init__(self, session, statement):
        self.pid = session.info.backend_pid
        self._connection = session.pgconn
        self._connection.send_query(statement.encode())

    def is_done(self):
        self._connection.consume_input()
        while not self._connection.is_busy():
            result = self._connection.get_result()
            if result is None:
                return True
            assert not result.error_message, result.error_message
        return False


class SourceDatabase:
    """What the scenarios do alike to every kind. Its name is also its source's."""

    def __init__(self, server, name):
        self.server = server
        self.name = name
        self._sessions = []
        self._main = None

    def disconnect(self):
        """The next statement connects anew, as it must once the server has restarted."""
        while self._sessions:
            self._sessions.pop().close()
        self._main = None

    def session(self, first_statements=None):
        """Another connection, which stays open until the test ends."""
        session = self._connect()
        self._sessions.append(session)
        if first_statements:
            session.execute(first_statements)
        return session

    def sql(self, statements, *parameters):
        """Several statements in one call are one transaction."""
        self._main = self._main or self.session()
        return self._main.execute(statements, parameters or None)

    def rows(self, query, *parameters):
        return normalise(self.sql(query, *parameters))

    def value(self, query, *parameters):
        """The first cell, or None if there is no row."""
        return (self.sql(query, *parameters).fetchone() or [None])[0]

    def create_t(self, rows, name="t"):
        """The table that most tests use, with v = id."""
        self.sql(f"create table {name} (id int primary key, v int)")
        self.sql(f"insert into {name} select i, i from generate_series(1, {rows}) i")

    def create_shard(self, schema, rows=3):
        """A schema with its own `t`."""
        self.sql(f"""create schema {schema}; create table {schema}.t (id int primary key, v int);
                     insert into {schema}.t select i, i from generate_series(1, {rows}) i""")

    def create_toasted_t(self, rows, every=1):
        """Adds `big`, of which each `every`th row stores 9,600 bytes out of line."""
        self.sql(f"""
            create table t (id int primary key, v int, big text);
            alter table t alter big set storage external;
            insert into t select i, i, case when i % {every} = 0 then repeat(md5(i::text), 300) end
            from generate_series(1, {rows}) i""")


class Database(SourceDatabase):
    """A fresh database of Postgres, whose slots belong to the whole server."""

    kind = "postgres"
    empty_t = "truncate t"

    def __init__(self, server):
        super().__init__(server, f"s{uuid.uuid4().hex[:10]}")
        self.claim = self.slot = self.publication = f"headwater_{self.name}"
        with server.connect() as admin:
            admin.execute(f"create database {self.name}")

    def drop(self):
        self.disconnect()
        with self.server.connect() as admin:
            _drop_slots(admin, self.name)
            admin.execute(f"drop database {self.name} with (force)")

    def url(self, user="postgres", password=PASSWORD):
        return self.server.url(self.name, user, password)

    def _connect(self):
        session = self.server.connect(self.name)
        session.prepare_threshold = None
        return session

    def tables(self):
        query = "select schemaname || '.' || relname from pg_stat_user_tables"
        return [name for (name,) in self.rows(query)]

    def create_role(self, attributes="replication"):
        """A user who logs in with PASSWORD."""
        role = f"{self.name}_user"
        self.sql(f"create role {role} login password '{PASSWORD}' {attributes}")
        return role

    def set_default(self, setting, value):
        """For connections that are made from now on."""
        self.sql(f"alter database {self.name} set {setting} = '{value}'")

    def position(self):
        """Past every transaction committed so far."""
        return self.value("select pg_current_wal_flush_lsn()::text")

    def write_log(self, megabytes):
        """Log that changes no followed table."""
        self.sql("create table if not exists filler (pad text)")
        self.sql("alter table filler alter pad set storage external")
        self.sql("insert into filler values (repeat('x', %s))", megabytes << 20)

    def has_passed(self, position):
        return self._of_slot(f"confirmed_flush_lsn >= '{position}'")

    def streamer(self):
        """The id of the process that streams the slot, if any does."""
        return self._of_slot("active_pid")

    @contextlib.contextmanager
    def frozen(self, condition):
        """Stops the server's oldest process that meets it, at a moment when it holds no lock."""
        pid = self.value(
            f"select pid from pg_stat_activity where {condition} order by backend_start limit 1"
        )
        waits = "select wait_event_type in ('Client', 'Activity') and xact_start is null"

        def stops_at_rest():
            os.kill(pid, signal.SIGSTOP)
            if self.value(f"{waits} from pg_stat_activity where pid = %s", pid):
                return True
            os.kill(pid, signal.SIGCONT)
            return False

        wait_until(stops_at_rest, "the process is at rest")
        try:
            yield
        finally:
            os.kill(pid, signal.SIGCONT)

    def time_out_streams_after(self, silence):
        self.set_default("wal_sender_timeout", f"{silence.seconds}s")

    def stream_has_outlasted(self, time):
        query = "select reply_time > %s from pg_stat_replication where pid = %s"
        return self.value(query, time, self.streamer())

    def terminate_others(self):
        self.sql("""select pg_terminate_backend(pid) from pg_stat_activity
                    where datname = current_database() and pid <> pg_backend_pid()""")

    def terminate_streamer(self):
        pid = wait_until(self.streamer, "the slot is in use")
        self.sql("select pg_terminate_backend(%s)", pid)
        wait_until(lambda: self.streamer() != pid, "the walsender has ended")

    def slots(self):
        query = "select slot_name from pg_replication_slots where database = current_database()"
        return [name for (name,) in self.rows(query)]

    def create_slot(self, name):
        self.sql("select pg_create_logical_replication_slot(%s, 'pgoutput')", name)

    def lose_log(self):
        _drop_slots(self.sql("select").connection, self.name)

    def forget_follower(self):
        self.lose_log()
        self.sql(f"drop publication if exists {self.publication}")

    def publications(self):
        return [name for (name,) in self.rows("select pubname from pg_publication")]

    def published_tables(self):
        return [name for (name,) in self.rows("select tablename from pg_publication_tables")]

    def locks_on(self, table, granted):
        return self.value(
            """select count(*) from pg_locks join pg_database d on d.oid = database
               where datname = current_database() and relation = %s::regclass and granted = %s""",
            table,
            granted,
        )

    def is_left_alone(self, table):
        """No transaction is open, and no lock is held on the table."""
        query = """select count(*) from pg_stat_activity
                   where datname = current_database() and state = 'idle in transaction'"""
        return self.value(query) == 0 and self.locks_on(table, granted=True) == 0

    def follower_state(self):
        """All that the server keeps for Headwater."""
        slots = """select slot_name, confirmed_flush_lsn::text from pg_replication_slots
                   where database = current_database()"""
        return self.rows(slots), self.publications(), self.published_tables()

    def _of_slot(self, expression):
        return self.value(
            f"select {expression} from pg_replication_slots where slot_name = '{self.slot}'"
        )


def _drop_slots(connection, database):
    slots = f"from pg_replication_slots where database = '{database}'"

    def dropped():
        try:
            connection.execute(f"select pg_drop_replication_slot(slot_name) {slots}")
        except psycopg.errors.ObjectInUse:
            connection.execute(f"select pg_terminate_backend(active_pid) {slots}")
            return False
        return True

    wait_until(dropped, "the slots are dropped")
