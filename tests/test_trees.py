"""Tables that give each node its place in a tree, and what it inherits."""


def test_a_tree_writes_only_the_nodes_below_a_change(shop):
    nodes = shop.source("raw.n", id="long", up="long", grants="list<string>", title="string")
    shop.put(
        nodes,
        (1, None, ["a"], ""),
        (2, 1, None, ""),
        (3, 2, ["c"], ""),
        (4, 1, None, ""),
        (6, 5, ["x"], ""),
    )
    t = shop.lake.declare(
        "out.t", tree={"from": "raw.n", "id": "id", "parent": "up", "inherit": {"grants": "union"}}
    )
    shop.lake.sync()
    assert t.columns() == ["id", "root_id", "depth", "ancestors", "grants", "state"]
    assert t.rows("id = 6") == [(6, None, None, None, ("x",), "orphan")]
    before = t.snapshots()[-1]
    shop.put(nodes, (1, None, ["a"], "a new title"), (2, 1, ["b"], ""), (5, 4, None, ""))
    shop.sync_by_scope()
    assert {id for _, id in shop.changes(t, before)} == {2, 3, 5, 6}
    assert t.rows("id = 6") == [(6, 1, 3, (1, 4, 5), ("a", "x"), "ok")]
    assert shop.lake.verify(t)["compared"] == 6


def test_a_tree_with_too_many_levels_or_a_shared_id_stops(shop):
    nodes, more = (shop.source(name, id="long", up="long") for name in ("raw.n", "raw.more"))
    shop.put(nodes, (0, 5000), *((id, id - 1) for id in range(1, 1002)))
    shop.put(more, (-1, None))
    tree = {"from": ["raw.n", "raw.more"], "id": "id", "parent": "up"}
    t = shop.lake.declare("out.t", tree=tree)
    shop.lake.sync()
    assert t.query("select state, count(*) from t group by all") == [("ok", 1), ("orphan", 1002)]
    shop.put(nodes, (0, None))
    shop.lake.once().fails("1000 levels", "id = 1001")
    shop.put(nodes, (1001, 5))
    for id in 7, 1001:
        shop.put(more, (id, None))
        shop.lake.once().fails(f"two rows have one key: id = {id}")
        shop.delete(more, id)
    shop.lake.sync()
    assert t.query("select max(depth) from t") == [(1000,)]


def test_a_tree_that_is_larger_than_its_memory(shop):
    shop.lake.config["memory_limit"] = "128MiB"
    nodes = shop.source("raw.n", id="string", up="string", v="long")
    lines = (
        f"node {id:020},{f'node {id // 8:020}' if id else ''},{id % 5}" for id in range(500_000)
    )
    shop.lake.write(nodes, "id,up,v\n" + "\n".join(lines), ending=".csv").succeeds()
    tree = {"from": "raw.n", "id": "id", "parent": "up", "inherit": {"v": "union"}}
    t = shop.lake.declare("out.t", tree=tree)
    shop.lake.sync()
    above = "list_transform(range(depth, -1, -1), lambda up: id[6:]::bigint >> (3 * up))"
    right = f"""list_transform(ancestors || [id], lambda a: a[6:]::bigint) = {above}
                and v = list_sort(list_distinct(list_transform({above}, lambda a: a % 5)))"""
    assert t.query(f"select count(*) from t where {right} and root_id[6:]::int = 0") == [(500_000,)]


def test_a_tree_finds_parents_within_a_shard(db, lake):
    for schema in "s1", "s2":
        db.sql(
            f"create schema {schema}; create table {schema}.spaces (key int primary key, who text)"
        )
        db.sql(f"create table {schema}.pages (id int primary key, up int)")
        db.sql(f"insert into {schema}.pages values (2, 1)")
    db.sql("insert into s1.spaces values (1, 'one')")
    for name in "spaces", "pages":
        lake.follow(f"s*.{name}", name=f"raw.{name}")
    tables = ["raw.pages", {"table": "raw.spaces", "id": "key", "parent": None}]
    t = lake.declare(
        "out.t", tree={"from": tables, "id": "id", "parent": "up", "inherit": {"who": "union"}}
    )
    pages = "select right(_shard, 2), who, state from t where id = 2"
    lake.sync()
    assert t.query(pages) == [("s1", ("one",), "ok"), ("s2", (), "orphan")]
    db.sql("insert into s2.spaces values (1, 'two')")
    lake.sync()
    assert t.query(pages) == [("s1", ("one",), "ok"), ("s2", ("two",), "ok")]
    lake.tables["raw.spaces"]["unique_across_shards"] = True
    lake.once().fails("raw.pages may repeat", status=(2,))


def test_no_table_of_a_tree_lacks_its_stop_by_accident(shop):
    pages = shop.source("raw.pages", id="long", up="long", who="string", OWN="boolean")
    blocks = shop.source("raw.blocks", id="long", up="long")
    shop.put(pages, (1, None, "all", False), (2, 1, "one", True))
    shop.put(blocks, (3, 2))
    tree = {"id": "id", "parent": "up", "inherit": {"who": "union"}, "stop_at": "own"}
    shop.lake.declare("out.t", tree=tree | {"from": ["raw.pages", "raw.blocks"]})
    shop.lake.once().fails('raw.blocks has no column "own"', "stop_at: null", status=(2,))
    tables = ["raw.pages", {"table": "raw.blocks", "stop_at": None}]
    t = shop.lake.declare("out.t", tree=tree | {"from": tables})
    shop.lake.sync()
    assert t.query("select id, who from t") == [(1, ("all",)), (2, ("one",)), (3, ("one",))]


def test_a_row_that_is_marked_as_deleted_grants_nothing(db, lake):
    db.sql("create table t (id int primary key, up int, who text)")
    db.sql("insert into t values (1, null, 'all'), (2, 1, null)")
    lake.follow(on_delete="mark")
    tree = {"from": "raw.t", "id": "id", "parent": "up", "inherit": {"who": "union"}}
    t = lake.declare("out.t", tree=tree)
    lake.sync()
    db.sql("delete from t where id = 1")
    lake.sync()
    assert t.query("select id, who, state from t") == [(2, (), "orphan")]
