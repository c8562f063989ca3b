"""Queries of every scope, and trees, under random changes and kills."""

import random

import pytest

from tests.harness.derived import Workshop
from tests.harness.faults import COMMIT, COMMITTED, DATA_FILE
from tests.harness.rows import normalise

MACROS = """
create macro bucket(v) as v % 3;
create macro place_in(g, v) as rank() over (partition by g order by v);
create macro large(bound) as table select * from raw.a where v > bound;
"""

# Scopes and queries. {a} is a table with the columns of raw.a, and {c} a condition on them.
QUERIES = [
    ("row", "select id, v * 2 as w, s from {a} where {c}"),
    ("row", "select g, s from {a} where {c}"),
    ("row", "select id, unnest(range(v % 3)) as n from {a}"),
    ("row", "select a.id, n from {a} a, unnest([a.v, a.g]) u(n)"),
    ("row", "select id, v from {a} union all select id, w from raw.b union all select 0, 0"),
    ("row", "select id, v from {a} union all select id, -v from {a} where {c}"),
    ("row", "select * from large(4)"),
    ("row", "select a.id, b.w from {a} a {join} raw.b b on b.id = a.g"),
    ("row", "select a.s, b.w from {a} a {join} raw.b b on b.id = a.g and b.w > a.v"),
    ("row", "select a.id, b.id as other from {a} a, raw.b b where b.w = bucket(a.v)"),
    ("row", "select a.id, b.id as other from {a} a join raw.b b on b.w is not distinct from a.g"),
    ("row", "select b.id, a.v from {a} a right join raw.b b on b.id = a.g"),
    ("row", "select a.id, p.v from {a} a {join} {a} p on p.id = a.g"),
    ("row", "select a.s, p.v from {a} a {join} {a} p on p.id = a.g"),
    ("row", "select e.n, b.w, a.s from raw.e e {join} raw.b b on b.id = e.k "
            "{join} {a} a on a.id = b.w"),
    ("row", "select a.id, e.n from {a} a left join raw.b b on b.id = a.g "
            "join raw.e e on e.k = b.w"),
    ("row", "select a.id, h.w from {a} a asof {join} (select id, w, w as g from raw.b) h "
            "on h.g = a.g and a.v >= h.id"),
    ("row", "select id from {a} a where {maybe} exists (from raw.b b where b.w = a.g)"),
    ("row", "select id from {a} where g in (select w from raw.b)"),
    ("row", "select id from {a} where g not in (select w from raw.b where id < 3)"),
    ("row", "select id, g in (select w from raw.b) as found from {a}"),
    ("row", "select id, (select count(*) from {a} a where a.g = b.id) as n from raw.b b"),
    ("row", "select id from {a} a where v >= (select max(v) from {a} o where o.g = a.g)"),
    ("row", "select b.id, t.n from raw.b b {join} (select g, sum(v) as n from {a} "
            "group by g) t on t.g = b.id"),
    ("row", "select b.id, r.r from raw.b b join (select id, place_in(g, v) as r "
            "from {a}) r on r.id = b.w"),
    ("row", "select a.id, (select max(w) from raw.b) as most from {a} a"),
    ("group", "select g, count(*) as n, sum(v) as total, sum(d) as money "
              "from {a} where {c} group by g"),
    ("group", "select g, sum(v) as total from {a} group by g"),
    ("group", "select g, s, min(v) as least, max(d) as most, count(v) as n from {a} group by all"),
    ("group", "select bucket(v) as b, count(*) filter ({c}) as n from {a} group by 1"),
    ("group", "select count(*) as n, sum(v)::bigint as total, max(s) as last from {a} where {c}"),
    ("group", "select b.w, a.s, count(*) as n, sum(a.v) as total from {a} a "
              "{join} raw.b b on b.id = a.g group by all"),
    ("group", "select g, avg(v) as mean, sum(v / 7) as real from {a} group by g"),
    ("group", "select count(distinct s) as n from {a} group by g having sum(v) > 5"),
    ("group", "select k, list(n order by n) as all_n from raw.e group by k"),
    ("group", "select k, median(v) as m from (select g as k, v "
              "from {a} union all select w, id from raw.b) group by k"),
    ("group", "select a.g, sum(p.v) as total from {a} a join {a} p on p.id = a.v group by a.g"),
    ("group", "select n, count(*) as groups from (select g, count(*) as n from {a} "
              "group by g) group by n"),
    ("group", "select id, place_in(g, v) as place from {a}"),
    ("group", "select g, id, sum(v) over (partition by g, s order by id) as running, "
              "count(*) over (partition by g) as n from {a}"),
    ("group", "select * from {a} qualify row_number() over (partition by s order by v, id) = 1"),
    ("group", "select distinct g, s from {a}"),
    ("group", "select distinct on (g) g, id from {a} order by g, v, id"),
    ("group", "select g from {a} {set} select w from raw.b"),
    ("group", "with t as (select g, sum(v) as n from {a} group by g) select x.g, y.n "
              "from t x join t y on y.g = x.g + 1"),
    ("table", "select id from {a} order by v, id limit 3"),
    ("table", "select a.id, b.w from {a} a full join raw.b b on b.id = a.g"),
    ("table", "select g, s, count(*) as n from {a} group by rollup (g, s)"),
    ("table", "select id, rank() over (order by v) as place from {a}"),
    ("table", "select id from {a} where v > (select avg(v) from {a})"),
    ("table", "select g from {a} except all select w from raw.b"),
]  # fmt: skip
# A total that is in doubt is read again, and these have no smaller group than the table.
MAY_COMPUTE_ALL = [query for _, query in QUERIES if "as last" in query or "as groups" in query]
CONDITIONS = ["v > 3", "s <> 'x'", "g is not null", "v % 2 = 0 or s is null", "true"]
SHARDS = ["s1", "s2", "s3"]
KILLS = ["derive.commit:*", "derive.committed:*", COMMIT, COMMITTED, DATA_FILE]


def fill(query, chance, tables=("raw.a",)):
    return query.format(
        a=chance.choice(tables),
        c=chance.choice(CONDITIONS),
        join=chance.choice(["join", "left join"]),
        maybe=chance.choice(["", "not"]),
        set=chance.choice(["union", "except", "intersect"]),
    )


class Inputs:
    """With a database, raw.a comes from its shards, and a row that changes may move to another."""

    def __init__(self, shop, chance, db=None):
        self.shop, self.chance, self.db = shop, chance, db
        shop.define(MACROS)
        if db:
            for shard in SHARDS:
                columns = "id bigint primary key, g int, v bigint, s text, d numeric(9, 2)"
                db.sql(f"create schema {shard}; create table {shard}.a ({columns})")
            shop.lake.follow("s*.a", name="raw.a", unique_across_shards=True)
        else:
            columns = {"g": "int", "v": "long", "s": "string", "d": "decimal(9, 2)"}
            self.a = shop.source("raw.a", id="long", **columns)
        self.b = shop.source("raw.b", id="long", w="long")
        self.e = shop.source("raw.e", key=None, k="long", n="long")
        self.change_a(25)
        self.change_b(8)
        self.change_e(6)

    def maybe(self, value):
        return None if self.chance.random() < 0.15 else value

    def changes(self, count, ids, row):
        pick = self.chance.randrange
        return [
            (pick(ids), *row()) if pick(4) else {"id": pick(ids), "_op": "delete"}
            for _ in range(count)
        ]

    def change_a(self, count):
        pick = self.chance.randrange

        def row():
            return map(self.maybe, (pick(6), pick(-2, 9), "xyz"[pick(3)], pick(-4, 5) / 4))

        changes = self.changes(count, 20, row)
        if not self.db:
            return self.shop.put(self.a, *changes)
        for change in changes:
            is_delete = isinstance(change, dict)
            for shard in SHARDS:
                self.db.sql(
                    f"delete from {shard}.a where id = %s", change["id" if is_delete else 0]
                )
            if not is_delete:
                shard = self.chance.choice(SHARDS)
                self.db.sql(f"insert into {shard}.a values (%s, %s, %s, %s, %s)", *change)

    def change_b(self, count):
        self.shop.put(
            self.b, *self.changes(count, 7, lambda: [self.maybe(self.chance.randrange(6))])
        )

    def change_e(self, count):
        pick = self.chance.randrange
        self.shop.put(self.e, *((self.maybe(pick(7)), pick(3)) for _ in range(count)))

    def change(self):
        for change in self.chance.sample(
            [self.change_a, self.change_a, self.change_b, self.change_e], 2
        ):
            change(self.chance.randint(1, 5))
        if self.chance.random() < 0.3:
            self.shop.lake.command(
                "compact", self.chance.choice(["raw.a", "raw.b", "raw.e"])
            ).succeeds()


def sync_with_a_kill(lake, chance, tables):
    """Says whether the kill came before the run's end."""
    run = lake.once(f"{chance.choice(KILLS)}@{chance.randint(1, tables)}=kill")
    if chance.random() < 0.2:
        lake.delete_cache()
    lake.sync()
    return run.status != 0


@pytest.mark.parametrize("part", range(4))
def test_each_query_has_its_scope_and_is_kept_by_it(shop, part):
    chance = random.Random(part)
    inputs = Inputs(shop, chance)
    bounded = set()
    for number, (scope, query) in enumerate(QUERIES[part::4]):
        table = shop.derive(fill(query, chance), f"out.q{number}")
        found = shop.explain(table)
        assert found["scope"] == scope, query
        if not found["read_whole"] and query not in MAY_COMPUTE_ALL:
            bounded.add(table.name)
    shop.lake.sync()
    for _ in range(4):
        inputs.change()
        rebuilds = shop.lake.trace("derive.rebuild:*")
        shop.lake.sync(rebuilds)
        shop.assert_right()
        assert not bounded & {step.split(":")[1] for step in rebuilds.steps()}


@pytest.mark.parametrize(
    "seed", [1, 2, *(pytest.param(n, marks=pytest.mark.full) for n in range(3, 20))]
)
def test_chains_of_random_queries_equal_their_sql_after_kills(db, lake, seed):
    shop, chance, kills = Workshop(lake), random.Random(seed), 0
    inputs = Inputs(shop, chance, db if seed % 2 else None)
    shop.derive("select * from raw.a where " + chance.choice(CONDITIONS), "mid.one", key=["id"])
    shop.derive(
        "select a.id, a.g, b.w as v, a.s, a.d from raw.a a left join raw.b b on b.id = a.g",
        "mid.two",
    )
    shop.derive(
        "select l.id, r.g, l.v + r.v as v, r.s, l.d from mid.one l join mid.two r using (id)",
        "mid.three",
    )
    for number, (_, query) in enumerate(chance.sample(QUERIES, 8)):
        shop.derive(
            fill(query, chance, ["raw.a", "mid.one", "mid.two", "mid.three"]), f"out.q{number}"
        )
    for _ in range(5):
        kills += sync_with_a_kill(shop.lake, chance, 10)
        shop.assert_right()
        inputs.change()
    assert kills > 0


def test_a_backfill_of_any_query_finds_nothing_to_change(shop):
    chance = random.Random(0)
    Inputs(shop, chance)
    tables = [
        shop.derive(fill(query, chance), f"out.q{number}")
        for number, (_, query) in enumerate(QUERIES[::3])
    ]
    shop.lake.sync()
    for table in tables:
        shop.lake.command("backfill", table.name).succeeds()
    shop.assert_right()


def tree_of(nodes):
    """The rows of the tree of {id: (parent, grants, colour, stops)}."""
    for id, (parent, grants, colour, _) in nodes.items():
        path = [id]
        while parent in nodes and parent not in path:
            path.append(parent)
            parent = nodes[parent][0]
        if parent is not None:
            yield (
                id,
                None,
                None,
                None,
                sorted(set(grants or [])),
                colour,
                "cycle" if parent in path else "orphan",
            )
            continue
        end = next((at for at, each in enumerate(path) if nodes[each][3]), len(path))
        above = [nodes[each] for each in path[: end + 1]]
        all_grants = sorted({grant for node in above for grant in node[1] or []})
        nearest = next((node[2] for node in above if node[2]), None)
        yield id, path[-1], len(path) - 1, path[:0:-1], all_grants, nearest, "ok"


@pytest.mark.parametrize(
    "seed", [1, 2, *(pytest.param(n, marks=pytest.mark.full) for n in range(3, 10))]
)
def test_a_tree_follows_moves_deletes_and_cycles(shop, seed):
    chance, nodes, kills, states = random.Random(seed), {}, 0, set()
    columns = {
        "id": "long",
        "up": "long",
        "grants": "list<string>",
        "colour": "string",
        "own": "boolean",
    }
    tables = [shop.source(name, **columns) for name in ("raw.even", "raw.odd")]
    inherit = {"grants": "union", "colour": "nearest"}
    tree = shop.lake.declare(
        "out.tree",
        tree={
            "from": ["raw.even", "raw.odd"],
            "id": "id",
            "parent": "up",
            "inherit": inherit,
            "stop_at": "own",
        },
    )
    for count in [60, 1, 2, 4, 8, 2, 4, 1]:
        changes = [[], []]
        for id in (chance.randrange(40) for _ in range(count)):
            if chance.random() < 0.12:
                nodes.pop(id, None)
                changes[id % 2].append({"id": id, "_op": "delete"})
                continue
            parent = chance.choice(
                [None, chance.randrange(40), *chance.choices([*nodes] or [None], k=6)]
            )
            if count == 8 and id in nodes:
                parent = chance.choice(
                    [row[0] for row in tree_of(nodes) if id in (row[3] or [])] or [id]
                )
            grants = chance.choice([None, [], chance.choices("abcdef", k=2)])
            nodes[id] = (
                parent,
                grants,
                chance.choice([None, None, "red", "blue"]),
                chance.choice([None, False, False, True]),
            )
            changes[id % 2].append((id, *nodes[id]))
        for table, own in zip(tables, changes, strict=True):
            if own:
                shop.put(table, *own)
        kills += sync_with_a_kill(shop.lake, chance, 1)
        tree.assert_rows(normalise(tree_of(nodes)))
        states |= {row[-1] for row in tree_of(nodes)}
    assert kills > 0 and states == {"ok", "orphan", "cycle"}
