"""Random writes and schema changes on the shards of a fleet."""

import itertools
import random

KEYS = 60


class Churn:
    """Each shard has `t (id, big, ...)`, whose other columns come, go and change.

    A migration reaches the shards one at a time, in any order, with writes between.
    """

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.shards = []
        self._numbers = itertools.count(1)
        self._columns = ["c0"]
        self._migrations = []
        self._pending = []

    def add_shard(self, db, schema):
        self.finish_migration()
        db.sql(f"""create schema {schema};
                   create table {schema}.t (id int primary key, big text, c0 int);
                   alter table {schema}.t alter big set storage external;
                   insert into {schema}.t
                   select i, case when i % 4 = 0 then repeat(md5(i::text), 100) end, i
                   from generate_series(1, {KEYS // 2}) i;
                   {";".join(self._migrations).format(t=f"{schema}.t")}""")
        self.shards.append((db, f"{schema}.t"))

    def write(self):
        """One transaction on one shard."""
        db, table = self.random.choice(self.shards)
        columns = [column.name for column in db.sql(f"select * from {table} limit 0").description]
        count = self.random.randint(1, 6)
        db.sql(";".join(self._change(table, columns[2:]) for _ in range(count)))

    def migrate(self):
        """Takes the migration to one more shard, or begins another."""
        if not self._pending:
            self._migrations.append(self._new_migration())
            self._pending = self.random.sample(self.shards, len(self.shards))
        db, table = self._pending.pop()
        statement = self._migrations[-1].format(t=table)
        print(statement)
        db.sql(statement)

    def finish_migration(self):
        while self._pending:
            self.migrate()

    def _change(self, table, columns):
        key, other = self.random.randrange(KEYS), self.random.randrange(KEYS)
        column, value = self.random.choice(columns), self.random.randrange(1000)
        big = self.random.choice(["null", "'small'", f"repeat(md5('{value}'), 100)"])
        changes = {
            f"""insert into {table} (id, big, {column}) values ({key}, {big}, '{value}')
                on conflict do nothing""": 30,
            f"update {table} set {column} = '{value}' where id between {key} and {key + 5}": 30,
            f"update {table} set big = {big} where id = {key}": 10,
            f"""update {table} set id = {other} where id = {key}
                and (select n from (select count(*) n from {table}
                                    where id = {other}) s) = 0""": 20,
            f"delete from {table} where id = {key}": 10,
            f"truncate {table}": 0.3,
        }
        return self.random.choices(list(changes), changes.values())[0]

    def _new_migration(self):
        old, new = self.random.choice(self._columns), f"c{next(self._numbers)}"
        others = [column for column in self._columns if column != old]
        retype = f"alter {old} drop default, alter {old} type"
        volatile, rewrite = "(random() * 1000)::int", f" using {old}::bigint + 1"
        if self.shards[0][0].kind == "mysql":
            retype, volatile, rewrite = f"alter {old} type", "(id * 3)", ""
        migrations = {
            f"add {new} int": [*self._columns, new],
            f"add {new} int default 7": [*self._columns, new],
            f"add {new} int default {volatile}": [*self._columns, new],
            f"rename {old} to {new}": [*others, new],
            f"drop {old}, add {old} int": self._columns,
            f"{retype} bigint{rewrite}": self._columns,
            f"{retype} text": self._columns,
        }
        if others:
            migrations[f"drop {old}"] = others
        migration = self.random.choice(list(migrations))
        self._columns = migrations[migration]
        return f"alter table {{t}} {migration}"
