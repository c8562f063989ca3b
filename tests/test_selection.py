"""Choosing what leaves the database."""

import hmac

import pytest

from tests.harness.lake import SMALL_CHUNKS
from tests.harness.postgres import VERSION
from tests.harness.sources import every_source, postgres_only

pytestmark = every_source

MASK_KEY = "the-mAsk-key-is-a-secret-0123456789"
SECRET = "sEcReT"


def masked(text):
    return hmac.new(MASK_KEY.encode(), text.encode(), "sha256").hexdigest()


@pytest.fixture(autouse=True)
def mask_key(lake):
    lake.config["mask_key"] = "${MASK_KEY}"
    lake.environment["MASK_KEY"] = MASK_KEY


@pytest.fixture
def people(db):
    db.sql("""create table t (id int primary key, email text, ssn text, age int);
              insert into t values (1, 'ann@example.com', '111', 30),
                                   (2, 'bö@example.com', '', 40)""")


@pytest.mark.parametrize("options", [{"include": ["id", "age"]}, {"exclude": ["email", "ssn"]}])
def test_columns_are_included_or_excluded(db, lake, people, options):
    t = lake.follow(**options, equals="select id, age from t")
    lake.sync()
    db.sql("insert into t values (3, 'c', 'd', 50); update t set age = 31, ssn = '' where id = 1")
    lake.sync()
    t.assert_matches_source()


def test_masks_give_the_same_values_in_the_copy_and_the_stream(db, lake, people):
    t = lake.follow(mask={"email": "hmac", "ssn": "redact", "age": "hmac"})
    lake.sync()
    db.sql("insert into t values (3, 'ann@example.com', '333', 40), (4, null, '444', null)")
    lake.sync()
    t.assert_rows(
        [
            (1, masked("ann@example.com"), "[redacted]", masked("30")),
            (2, masked("bö@example.com"), "[redacted]", masked("40")),
            (3, masked("ann@example.com"), "[redacted]", masked("40")),
            (4, None, "[redacted]", None),
        ]
    )


def test_a_masked_key_still_finds_its_row(db, lake):
    db.sql("""create table t (email text primary key, v int);
              insert into t values ('a', 1), ('b', 2), ('c', 3)""")
    t = lake.follow(mask={"email": "hmac"})
    lake.sync()
    db.sql("""update t set v = 10 where email = 'a'; delete from t where email = 'b';
              update t set email = 'd' where email = 'c'""")
    lake.sync()
    t.assert_rows([(masked("a"), 10), (masked("d"), 3)])


def test_an_unchanged_toast_value_is_not_masked_twice(db, lake):
    db.create_toasted_t(1)
    t = lake.follow(mask={"big": "hmac"})
    lake.sync()
    db.sql("update t set v = 2")
    lake.sync()
    t.assert_rows([(1, 2, masked(db.value("select big from t")))])


def follow_where(lake, where, columns="*", **options):
    return lake.follow(where=where, equals=f"select {columns} from t where {where}", **options)


def test_rows_stop_and_start_matching_a_where(db, lake):
    db.create_t(10)
    t = follow_where(lake, "v > 5")
    lake.sync()
    t.assert_matches_source()

    db.sql("update t set v = 0 where id = 6; update t set v = null where id = 7")
    db.sql("update t set v = 9 where id = 1; insert into t values (11, 1), (12, 12)")
    db.sql("delete from t where id in (2, 8); update t set id = -id where id in (3, 9)")
    lake.sync()
    t.assert_matches_source()


def test_a_row_that_starts_matching_brings_its_unchanged_toast_value(db, lake):
    db.create_toasted_t(4)
    t = follow_where(lake, "v > 3")
    lake.sync()
    db.sql("update t set v = 9 where id = 1; update t set id = 20, v = 9 where id = 2")
    db.sql("update t set v = 0 where id = 4")
    db.sql("update t set v = 9 where id = 4")
    lake.sync()
    t.assert_matches_source()


def test_the_key_of_a_row_that_is_read_again_and_does_not_match_is_not_kept(db, lake):
    db.sql(f"""create table t (id text primary key, v int, big text);
               alter table t alter big set storage external;
               insert into t values ('{SECRET}', 0, repeat('z', 9000)), ('b', 0, 'a')""")
    t = follow_where(lake, "big < 'b'")
    lake.sync()
    db.sql("update t set v = 1")
    lake.sync()
    t.assert_matches_source()
    assert lake.places_that_hold(SECRET) == []


@pytest.mark.parametrize("exclude", [[], ["big"]], ids=["kept", "excluded"])
def test_a_where_on_a_toasted_column_that_an_update_leaves_out(db, lake, exclude):
    db.create_toasted_t(20)
    t = follow_where(lake, "big < '8' and v > 0", "id, v" if exclude else "*", exclude=exclude)
    lake.sync()
    for change in "v = v - 10", "v = -v", "id = id + 100", "big = repeat(md5(big), 300)":
        db.sql(f"update t set {change}")
        lake.sync()
        t.assert_matches_source()


def test_a_where_sees_excluded_columns_and_values_before_their_mask(db, lake, people):
    t = lake.follow(
        where="age > 35 and ssn <> 'no'", exclude=["age", "email"], mask={"ssn": "redact"}
    )
    lake.sync()
    t.assert_rows([(2, "[redacted]")])
    db.sql("update t set age = 36 where id = 1; update t set ssn = 'no' where id = 2")
    lake.sync()
    t.assert_rows([(1, "[redacted]")])


def test_columns_overrides_a_type(db, lake):
    db.sql("create table t (id int primary key, amount numeric(40, 3), code int, token text)")
    t = lake.follow(
        columns={"id": "long", "amount": "decimal(12, 3)", "code": "string"},
        equals="select id, amount::numeric(12, 3) as amount, code::text as code, token from t",
    )
    db.sql("insert into t values (1, 1.5, 7, 'a'), (2, -0.001, null, 'b')")
    lake.sync()
    db.sql("insert into t values (3, 20, -7, 'c'); delete from t where id = 1")
    lake.sync()
    assert t.types() == {
        "id": "long",
        "amount": "decimal(12, 3)",
        "code": "string",
        "token": "string",
    }
    t.assert_matches_source()


def test_a_value_that_does_not_fit_its_override_stops_the_table_and_is_not_shown(db, lake):
    db.sql("create table t (id int primary key, code text); insert into t values (1, '7')")
    t = lake.follow(columns={"code": "int"})
    lake.sync()
    db.sql("insert into t values (2, %s)", SECRET)
    lake.once().fails("raw.t", "code")
    t.assert_rows([(1, 7)])
    assert lake.places_that_hold(SECRET) == []


@pytest.mark.parametrize(
    ("options", "word"),
    [
        ({"exclude": ["emial"]}, "emial"),
        ({"include": ["id", "emial"]}, "emial"),
        ({"mask": {"emial": "hmac"}}, "emial"),
        ({"columns": {"emial": "string"}}, "emial"),
        ({"where": "emial = 'x'"}, "where"),
        ({"exclude": ["id"]}, "key"),
        ({"mask": {"id": "redact"}}, "key"),
    ],
    ids=str,
)
def test_a_selection_that_does_not_fit_the_table_copies_nothing(lake, people, options, word):
    lake.follow(**options)
    lake.once().fails(word)
    assert lake.places_that_hold("example.com") == []


@pytest.mark.parametrize(
    "options", [{"where": "age > 35"}, {"exclude": ["ssn"]}, {"mask": {"ssn": "redact"}}], ids=str
)
def test_what_a_changed_selection_hides_can_be_erased(db, lake, people, options):
    db.sql("update t set ssn = %s where id = 1", SECRET)
    t = lake.follow()
    lake.sync()
    lake.follow(**options)
    lake.sync()
    assert t.is_live()
    assert all(SECRET not in row for row in t.rows())
    lake.command("erase", t.name).succeeds()
    assert lake.places_that_hold(SECRET) == []


def test_a_changed_mask_key_masks_every_row_anew(db, lake, people):
    t = lake.follow(mask={"email": "hmac"})
    lake.environment["MASK_KEY"] = MASK_KEY.upper()
    lake.sync()
    lake.environment["MASK_KEY"] = MASK_KEY
    lake.sync()
    emails = db.rows("select id, email from t")
    assert t.query("select id, email from t") == [(id, masked(email)) for id, email in emails]


def test_what_is_left_out_reaches_no_file_and_no_log(db, lake):
    db.sql(f"""create table t (email text primary key, n int, shown text, ssn text, dropped text,
                               big text);
               alter table t alter big set storage external;
               insert into t
               select '{SECRET}' || i, i, case when i % 2 = 0 then 'vIsIbLe' else '{SECRET}' end,
                      '{SECRET}', '{SECRET}',
                      case when i % 100 < 2 then repeat('{SECRET}', 1500) end
               from generate_series(1, 1000) i""")
    lake.source |= SMALL_CHUNKS
    t = lake.follow(
        mask={"email": "hmac", "ssn": "redact", "big": "hmac"},
        exclude=["dropped"],
        where="n % 2 = 0",
        partition_by=["shown"],
    )

    # Rows that are patched before they are copied leave their keys in the warehouse, to be reread.
    gate = lake.gate("copy.chunk:*", 2)
    run = lake.start(gate)
    run.reach(gate)
    db.sql("update t set n = n + 2000")
    run.acknowledge(db)
    run.kill()
    assert lake.places_that_hold(SECRET) == []

    lake.sync()
    db.sql("update t set email = email || 'x' where n % 4 = 0; delete from t where n % 3 = 0")
    lake.sync()
    kept = db.rows("select email from t where n % 2 = 0")
    assert t.query("select email from t") == sorted((masked(email),) for (email,) in kept)
    assert lake.places_that_hold(SECRET) == []
    assert lake.places_that_hold(MASK_KEY) == []
    assert {".parquet", ".avro"} <= {file.suffix for file in lake.places_that_hold("vIsIbLe")}


@postgres_only
def test_a_users_slot_and_publication_hold_for_the_copy_too_and_are_left_alone(db, lake):
    db.create_toasted_t(6)
    db.sql(f"alter table t add hidden text default '{SECRET}'")
    if VERSION >= 15:
        db.sql("create publication theirs for table t (id, v, big) where (id % 2 = 0)")
        t = lake.follow(equals="select id, v, big from t where id % 2 = 0")
    else:
        db.sql("create publication theirs for table t")
        t = lake.follow(exclude=["hidden"], equals="select id, v, big from t")
    db.create_slot(db.name)
    published = db.rows("select * from pg_publication_tables")
    lake.source |= {"slot": db.name, "publication": "theirs"}
    lake.sync()
    t.assert_matches_source()

    db.sql("insert into t values (7, 7), (8, 8); update t set v = 0 where id in (5, 6)")
    db.sql("update t set id = id + 11 where id in (1, 2)")
    lake.sync()
    t.assert_matches_source()
    assert lake.places_that_hold(SECRET) == []

    lake.command("teardown", db.name, "--yes").succeeds()
    assert db.slots() == [db.name]
    assert db.rows("select * from pg_publication_tables") == published


@pytest.mark.parametrize("kind", ["slot", "publication"])
@postgres_only
def test_a_named_slot_or_publication_is_never_created(db, lake, kind):
    db.create_t(1)
    lake.follow()
    lake.source[kind] = "theirs"
    lake.once().fails("theirs")
    assert "theirs" not in db.slots() + db.publications()


@pytest.mark.parametrize(
    "definition", ["", "for table t with (publish = 'insert, update')"], ids=["table", "deletes"]
)
@postgres_only
def test_a_users_publication_that_lacks_something_is_refused(db, lake, definition):
    db.create_t(1)
    db.sql(f"create publication theirs {definition}")
    t = lake.follow()
    lake.source["publication"] = "theirs"
    lake.once().fails("theirs")
    assert not t.is_live()
