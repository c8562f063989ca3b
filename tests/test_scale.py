"""Hundreds of shards, and a thousand tables, in one process under the default memory limit."""

import pytest

from tests.harness.table import Query

pytestmark = pytest.mark.full

MEMORY_LIMIT = 1 << 30
PATIENCE_SECONDS = 600


def test_480_schemas_in_96_databases_on_3_servers_make_one_table(lake, fleet, minio):
    servers = [fleet.new_server(max_connections=300, shared_buffers="64MB") for _ in range(3)]
    shards = []
    for number in range(96):
        schemas = [f"shard{5 * number + each:03}" for each in range(5)]
        db = fleet.add(f"h{number:02}", *schemas, server=servers[number % 3], rows=100)
        shards += [(db, schema) for schema in schemas]
    lake.move_to(minio)
    del lake.config["commit_interval"]
    t = fleet.follow()
    run = lake.start()
    run.until(t.matches_source, "every shard is copied", PATIENCE_SECONDS)

    for db, schema in shards:
        db.sql(f"""update {schema}.t set v = -v where id % 3 = 0;
                   delete from {schema}.t where id = 1; alter table {schema}.t add note text;
                   insert into {schema}.t values (0, 0, '{schema}')""")
    run.until(t.matches_source, "every shard has caught up", PATIENCE_SECONDS)
    run.assert_peak_memory_under(MEMORY_LIMIT)
    run.interrupt()

    assert list(t.shard_states().values()) == ["live"] * 480
    assert len(t.status()["slots"]) == 96
    shards[0][0].sql("truncate shard000.t")
    lake.sync_without_copy()
    t.assert_matches_source()


@pytest.mark.private_server
def test_1000_tables_of_one_database(db, lake, minio):
    names = [f"t{number:03}" for number in range(1000)]
    for name in names:
        db.create_t(20, name)
    lake.move_to(minio)
    del lake.config["commit_interval"]
    lake.tables["raw.*"] = {"from": db.name, "table": "public.*"}
    run = lake.start()

    def all_hold(rows):
        found = [(each["state"], each["rows"]) for each in lake.status().values()]
        return found == [("live", rows)] * len(names)

    run.until(lambda: all_hold(20), "every table is copied", PATIENCE_SECONDS)
    for number, name in enumerate(names):
        db.sql(f"update {name} set v = {number} where id > 10; delete from {name} where id = 1")
    run.until(lambda: all_hold(19), "every table has caught up", PATIENCE_SECONDS)
    run.assert_peak_memory_under(MEMORY_LIMIT)
    run.interrupt()

    assert db.slots() == [db.slot]
    for name in names:
        table = lake.table(f"raw.{name}", Query(db, f"select * from {name}"))
        table.assert_rows(table.source_rows())
