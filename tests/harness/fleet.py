"""Many databases behind one source, and the tables that they feed together."""

from fnmatch import fnmatchcase

from tests.harness.postgres import Postgres
from tests.harness.rows import normalise
from tests.harness.sources import new_database, new_server


class Shards:
    """The rows of every table that matches a pattern, each with its `_shard`.

    `hosts` maps names to databases, and may change. The name of a plain `url` is None.
    """

    def __init__(self, hosts, pattern, select="*"):
        self._hosts = hosts
        self._pattern = pattern
        self._select = select

    def columns(self):
        db, query = next(self._queries())
        return [column.name for column in db.sql(f"{query} limit 0").description]

    def rows(self, where):
        return normalise(
            row
            for db, query in self._queries()
            for row in db.sql(f"select * from ({query}) s where {where or 'true'}")
        )

    def _queries(self):
        for host, db in self._hosts.items():
            for table in db.tables():
                if fnmatchcase(table, self._pattern):
                    shard = f"{host}/{table}" if host else table
                    yield db, f"select {self._select}, '{shard}'::text as _shard from {table}"


def follow_shards(lake, pattern="shard*.t", hosts=None, *, name="raw.t", select="*", **options):
    """Adds a sharded table to the config. Without `hosts`, the lake's own database feeds it."""
    lake.tables[name] = {"from": lake.db.name, "table": pattern, **options}
    return lake.table(name, Shards({None: lake.db} if hosts is None else hosts, pattern, select))


class Fleet:
    """Gives the lake's source `shards` in place of its `url`. `hosts` are those in the config."""

    def __init__(self, lake, shared_servers):
        self.source = lake.db.name
        self.hosts = {}
        self.entries = lake.source["shards"] = {}
        del lake.source["url"]
        self._lake = lake
        self._shared_servers = shared_servers
        self._databases = []
        self._servers = []

    def close(self):
        for process in self._lake.processes:
            process.reap()
        for db in self._databases:
            if db.server in self._servers:
                db.disconnect()
            elif db is not self._lake.db:
                db.drop()
        for server in self._servers:
            server.close()

    def new_server(self, copy_of=None, **settings):
        """One that the test may stop. It is closed with the fleet."""
        server = Postgres(copy_of=copy_of) if copy_of else new_server(self._lake.db.kind, settings)
        self._servers.append(server)
        server.start()
        return server

    def add(self, name, *schemas, server=None, rows=3):
        """A host with a `t` in each schema. Without `server`, it is on a shared one."""
        if server is None and self._lake.db not in self._databases:
            db = self._lake.db
        else:
            kind = self._lake.db.kind
            shared = (
                self._shared_servers.get(kind, len(self._databases))
                if kind == "mysql" and not server
                else None
            )
            db = new_database(server or shared or self._lake.db.server)
        for schema in schemas:
            db.create_shard(schema, rows)
        return self.enlist(name, db)

    def enlist(self, name, db):
        db.slot = f"headwater_{self.source}_{name}"
        db.publication = f"headwater_{self.source}"
        db.acknowledgements = self._lake.acknowledgements
        self._databases.append(db)
        self.hosts[name] = db
        self.entries[name] = db.url()
        return db

    def retire(self, name):
        del self.hosts[name], self.entries[name]

    def follow(self, pattern="shard*.t", **options):
        return follow_shards(self._lake, pattern, self.hosts, **options)
