"""A physical standby of a test's own server."""

from tests.harness.postgres import Postgres
from tests.harness.waiting import wait_until

SLOT = "standby"


class Standby(Postgres):
    """With `sync_slots` (17 and later) it keeps the primary's failover slots, and the primary
    sends a logical client nothing that the standby lacks."""

    def __init__(self, primary, sync_slots=False):
        self.primary = primary
        settings = primary.settings | {"primary_conninfo": primary.url()}
        if sync_slots:
            settings |= {
                "primary_slot_name": SLOT,
                "hot_standby_feedback": "on",
                "sync_replication_slots": "on",
            }
            _value(primary, f"select pg_create_physical_replication_slot('{SLOT}', true)")
        super().__init__(None, settings, primary.version, copy_of=primary)
        self.write_file("standby.signal", "")
        if sync_slots:
            with primary.connect() as admin:
                admin.execute(f"alter system set synchronized_standby_slots = '{SLOT}'")
                admin.execute("select pg_reload_conf()")

    def url_of_whichever_is_primary(self, database):
        hosts = f"127.0.0.1:{self.primary.port},127.0.0.1:{self.port}"
        return f"postgres://postgres@{hosts}/{database}?target_session_attrs=primary"

    def replay(self):
        """Waits until it shows all that the primary has committed."""
        position = _value(self.primary, "select pg_current_wal_flush_lsn()::text")
        query = f"select pg_last_wal_replay_lsn() >= '{position}'"
        wait_until(lambda: _value(self, query), "the standby has replayed the log")

    def pause(self):
        _value(self, "select pg_wal_replay_pause()")
        query = "select pg_get_wal_replay_pause_state() = 'paused'"
        wait_until(lambda: _value(self, query), "the replay is paused")

    def resume(self):
        _value(self, "select pg_wal_replay_resume()")

    def has_synced(self, slot):
        """Nudges both servers, which otherwise take their next step only after many seconds.

        It comes true only while a client reads the slot.
        """
        _value(self.primary, "select pg_log_standby_snapshot()")
        _value(self, "select pg_reload_conf()")
        return _value(
            self,
            f"""select count(*) from pg_replication_slots
                where slot_name = '{slot}' and synced and not temporary""",
        )

    def take_over(self, db):
        """The primary dies, and `db` is on this server from now on."""
        db.disconnect()
        self.primary.crash()
        assert _value(self, "select pg_promote()")
        db.server = self


def _value(server, query):
    with server.connect() as connection:
        return connection.execute(query).fetchone()[0]
