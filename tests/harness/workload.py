"""Random changes to a source table, with a model of what it holds."""

import itertools
import random

from tests.harness.rows import normalise


class Workload:
    """Changes `t (id, v, big)`. `states` holds its rows after each transaction, oldest first.

    To add a kind of change, write a method that applies it to both the database and `rows`, and
    give it a weight in `_changes`.
    """

    def __init__(self, db, seed, rows=250):
        self.random = random.Random(seed)
        self._db = db
        self._savepoints = itertools.count()
        self._key_count = 2 * rows
        self._changes = {
            self._insert: 20,
            self._update: 25,
            self._update_big: 10,
            self._change_key: 10,
            self._delete: 15,
            self._rolled_back_savepoint: 3,
            self._truncate: 0.5,
        }
        db.create_toasted_t(0)
        self.rows = {}
        self.states = []
        self.fill(rows)

    def fill(self, rows):
        """One transaction that inserts until the table has that many rows."""
        self._db.sql("begin")
        while len(self.rows) < rows:
            self._insert()
        self._commit()

    def run(self, transactions):
        """Commits that many, and rolls back some more."""
        for _ in range(transactions):
            if self.random.random() < 0.2:
                self._rolled_back("begin", "rollback")
            self._db.sql("begin")
            self._change_some()
            self._insert()
            self._commit()

    def assert_history(self, table):
        """Every live snapshot is a state of the model, and none goes back in time."""
        at = 0
        for number, rows in enumerate(map(normalise, table.live_history())):
            assert rows in self.states[at:], f"live snapshot {number} is no state from {at} on"
            at = self.states.index(rows, at)

    def _commit(self):
        self._db.sql("commit")
        self.states.append(normalise((id, *values) for id, values in self.rows.items()))

    def _change_some(self):
        count = self.random.randint(1, 8)
        for change in self.random.choices(list(self._changes), self._changes.values(), k=count):
            (change if self.rows else self._insert)()

    def _rolled_back(self, begin, undo):
        before = dict(self.rows)
        self._db.sql(begin)
        self._change_some()
        self._db.sql(undo)
        self.rows = before

    def _rolled_back_savepoint(self):
        name = f"s{next(self._savepoints)}"
        self._rolled_back(f"savepoint {name}", f"rollback to {name}; release {name}")

    def _used_key(self):
        """Often a recent one or one with a large value, so that changes pile up on a key."""
        keys = list(self.rows)
        toasted = [key for key in keys if len(self.rows[key][1] or "") > 100]
        return self.random.choice(self.random.choice([keys, keys[-3:], toasted or keys]))

    def _free_key(self):
        limit = max(self._key_count, 2 * len(self.rows))
        return self.random.choice([key for key in range(limit) if key not in self.rows])

    def _value(self):
        return self.random.randrange(-1000, 1000)

    def _big(self, chance):
        if self.random.random() < chance:
            return self.random.randbytes(8).hex() * 200
        return self.random.choice([None, "", "small " * 10])

    def _insert(self):
        key = self._free_key()
        self.rows[key] = self._value(), self._big(chance=0.05)
        self._db.sql("insert into t values (%s, %s, %s)", key, *self.rows[key])

    def _update(self):
        key = self._used_key()
        self.rows[key] = self._value(), self.rows[key][1]
        self._db.sql("update t set v = %s where id = %s", self.rows[key][0], key)

    def _update_big(self):
        key = self._used_key()
        self.rows[key] = self.rows[key][0], self._big(chance=0.6)
        self._db.sql("update t set big = %s where id = %s", self.rows[key][1], key)

    def _change_key(self):
        old, new = self._used_key(), self._free_key()
        self.rows[new] = self.rows.pop(old)
        self._db.sql("update t set id = %s where id = %s", new, old)

    def _delete(self):
        key = self._used_key()
        del self.rows[key]
        self._db.sql("delete from t where id = %s", key)

    def _truncate(self):
        self.rows = {}
        self._db.sql(self._db.empty_t)
