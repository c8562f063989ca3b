"""Tables in a REST catalog."""

import contextlib
import json
import time
import urllib.parse

import pyarrow as pa
import pytest

from tests.harness.catalog import Seaweed, signed_headers
from tests.harness.proxy import Proxy, Reply
from tests.harness.s3 import KEY_ID, SECRET
from tests.harness.workload import Workload


@pytest.fixture(scope="session")
def seaweed():
    with contextlib.closing(Seaweed()) as server:
        yield server


@pytest.fixture(autouse=True)
def client(lake, seaweed):
    return seaweed.serve(lake)


@pytest.fixture
def name(db):
    """Tests share the catalog, so each has a namespace."""
    return f"{db.name}.t"


@pytest.fixture
def proxy(lake, seaweed):
    with Proxy(seaweed.catalog_port) as proxy:
        lake.config["catalog"]["uri"] = proxy.url
        yield proxy


def is_commit(request):
    return request.method == "POST" and request.path.endswith("/tables/t")


def pass_on(request):
    """In place of whatever credentials it came with, those that the server takes."""
    url = f"http://127.0.0.1:{request.port}{request.path}"
    return request._replace(headers=signed_headers(request.method, url, request.body)).forward()


def test_a_table_lives_where_the_catalog_puts_it_and_is_kept_up(db, lake, name):
    workload = Workload(db, seed=2)
    t = lake.follow(name=name)
    for _ in range(3):
        workload.run(transactions=4)
        lake.sync()
    assert t.iceberg().location() == f"s3://warehouse/{db.name}/t"
    workload.assert_history(t)
    pinned = t.rows()
    lake.command("pin", name, "audit").succeeds()

    lake.config |= {"history": "0s", "grace": "0s"}
    workload.run(transactions=4)
    lake.sync()
    lake.command("compact", name).succeeds()
    t.assert_matches_source()
    assert len(t.files()) == 1
    assert [each["pins"] for each in t.history() if each["operation"] != "replace"] == [["audit"]]
    counted = lake.command(
        "query", f"select count(v) from {name}", "--as-of", "audit", "--format", "csv"
    )
    assert int(counted.succeeds().output.split()[1]) == len(pinned)
    assert "answers" in lake.command("doctor").succeeds().output


def test_a_second_writer_adds_a_column_and_a_pause_fences_a_commit(db, lake, name):
    db.create_t(3)
    t = lake.follow(name=name)
    lake.sync()
    db.sql("update t set v = 0")
    first, second = lake.gate("catalog.commit:*"), lake.gate("catalog.commit:*", nth=2)
    run = lake.start(first, second)
    run.reach(first)
    lake.write(t, [{"id": 1, "score": 7}], "--merge", "patch").succeeds()
    first.open()
    run.reach(second)
    lake.command("pause", name).succeeds()
    second.open()
    run.logs("is paused")
    t.assert_rows([(1, 1, 7), (2, 2, None), (3, 3, None)])
    lake.command("resume", name).succeeds()
    run.acknowledge(db)
    t.assert_rows([(1, 0, 7), (2, 0, None), (3, 0, None)])


def test_a_table_that_we_place_is_upgraded_to_format_3(lake, name):
    lake.config["catalog"]["place_tables"] = True
    lake.config["warehouse"] = lake.config["warehouse"].replace(" ", "-")
    w = lake.declare(name, key=["id"])
    lake.write(w, [{"id": 1, "v": 1}, {"id": 2, "v": 2}]).succeeds()
    lake.config["format_version"] = 3
    lake.write(w, [{"id": 1, "v": 5}]).succeeds()
    assert w.iceberg().location().startswith(lake.config["warehouse"])
    assert w.iceberg().format_version == 3
    w.assert_rows([(1, 5), (2, 2)])


def test_a_new_table_is_not_placed_among_the_files_of_another(lake, seaweed, name):
    lake.config["catalog"]["place_tables"] = True
    lake.config["warehouse"] = lake.config["warehouse"].replace(" ", "-")
    lake.config |= {"history": "0s", "grace": "0s"}
    taken = f"{lake.config['warehouse']}/{name.replace('.', '/')}"
    theirs = f"{taken}/data/theirs.parquet"
    with seaweed.files.open_output_stream(theirs.removeprefix("s3://")) as file:
        file.write(b"rows of a table that was renamed")
    w = lake.declare(name, key=["id"])
    lake.write(w, [{"id": 1}]).succeeds()
    lake.command("compact", name).succeeds()
    assert w.iceberg().location().startswith(taken + "-")
    assert seaweed.list(taken + "/data") == [theirs]
    w.assert_rows([(1,)])


def test_the_catalogs_credentials_are_renewed_in_the_midst_of_work(lake, proxy, seaweed, name):
    """Each secret is wrong until the gate opens, so only a later one can write the file."""
    gate = lake.gate("store.put:*.parquet")
    secrets = ["stale"]

    def intercept(request):
        reply = request.forward()
        if reply.status != 200 or "X-Iceberg-Access-Delegation" not in request.headers:
            return reply
        config = {
            "s3.endpoint": seaweed.endpoint,
            "s3.access-key-id": KEY_ID,
            "s3.secret-access-key": secrets[-1],
            "s3.session-token-expires-at-ms": str(int(time.time() * 1000) + 1000),
        }
        vended = {"config": config, "storage-credentials": []}
        return Reply(200, json.dumps(json.loads(reply.body) | vended).encode())

    proxy.intercept = intercept
    w = lake.declare(name, key=["id"])
    lake.write_config()
    write = lake.spawn("write", w.name, lake.save([{"id": 1}]), faults=[gate])
    write.reach(gate)
    secrets.append(SECRET)
    time.sleep(0.6)  # Past half of their life.
    gate.open()
    write.succeeds()
    w.assert_rows([(1,)])


@pytest.mark.parametrize("lands", ["at once", "before the next try", "after the next try"])
def test_t3_a_commit_that_lands_despite_an_error_is_applied_once(db, lake, proxy, name, lands):
    db.create_t(3)
    t = lake.follow(name=name, keep="changes")
    lake.sync()
    held = []

    def intercept(request):
        if not is_commit(request):
            return None
        if held:
            proxy.heal()
            assert lands != "before the next try" or held[0].forward().status == 200
            return None
        held.append(request)
        if lands == "at once":
            proxy.heal()
            request.forward()
        return Reply(504)

    proxy.intercept = intercept
    db.sql("update t set v = 0 where id = 1")
    lake.start().acknowledge(db)
    assert held[0].forward().status == 409
    assert [row[:3] for row in t.rows("_op = 'update'")] == [(1, 0, "update")]


def test_a_rate_limit_is_waited_out(lake, proxy, name):
    asked_at = []

    def intercept(request):
        if is_commit(request):
            asked_at.append(time.monotonic())
            return Reply(429, headers=(("Retry-After", "1"),)) if len(asked_at) == 1 else None
        return None

    proxy.intercept = intercept
    w = lake.declare(name, key=["id"])
    lake.write(w, [{"id": 1}]).succeeds()
    assert asked_at[1] - asked_at[0] >= 1
    w.assert_rows([(1,)])


def test_a_token_is_sent_and_a_wrong_one_is_not_shown(lake, proxy, name):
    def intercept(request):
        sent = request.headers["Authorization"]
        refusal = json.dumps({"error": {"message": f"bad: {sent}"}}).encode()
        return pass_on(request) if sent == "Bearer right" else Reply(401, refusal)

    proxy.intercept = intercept
    w = lake.declare(name, key=["id"])
    del lake.config["catalog"]["sigv4"]
    lake.config["catalog"]["token"] = "mistaken"
    assert "mistaken" not in lake.write(w, [{"id": 1}]).fails("401", "credentials").log
    lake.config["catalog"]["token"] = "right"
    lake.write(w, [{"id": 1}]).succeeds()
    w.assert_rows([(1,)])


def test_oauth_tokens_are_renewed_and_the_catalogs_credentials_are_used(lake, proxy, seaweed, name):
    tokens = []

    def intercept(request):
        if request.path == "/v1/oauth/tokens":
            form = dict(urllib.parse.parse_qsl(request.body.decode()))
            assert form == {
                "grant_type": "client_credentials",
                "client_id": "me",
                "client_secret": "a&b=c",
                "scope": "catalog",
            }
            tokens.append(f"token-{len(tokens)}")
            return Reply(200, json.dumps({"access_token": tokens[-1], "expires_in": 3600}).encode())
        if request.headers["Authorization"] != f"Bearer {tokens[-1]}" or (
            is_commit(request) and len(tokens) == 1
        ):
            return Reply(401)
        reply = pass_on(request)
        if reply.status != 200 or "X-Iceberg-Access-Delegation" not in request.headers:
            return reply
        keys = {"s3.access-key-id": KEY_ID, "s3.secret-access-key": SECRET}
        scoped = [
            {"prefix": "s3://warehouse", "config": keys},
            {"prefix": "s3://warehouse/other", "config": dict.fromkeys(keys, "x")},
        ]
        vended = {"config": {"s3.endpoint": seaweed.endpoint}, "storage-credentials": scoped}
        return Reply(200, json.dumps(json.loads(reply.body) | vended).encode())

    proxy.intercept = intercept
    lake.config["warehouse"] = "./lake"
    lake.environment.clear()
    del lake.config["catalog"]["sigv4"]
    lake.config["catalog"]["oauth2"] = {"client_id": "me", "client_secret": "a&b=c"}
    lake.environment["AWS_REGION"] = "us-east-1"
    w = lake.declare(name, key=["id"])
    lake.write(w, [{"id": 1}]).succeeds()
    assert len(tokens) == 2
    w.assert_rows([(1,)])


def test_a_table_is_derived_from_one_that_another_engine_keeps_there(db, lake, client, name):
    rows = pa.table({"id": [1, 2]})
    client.create_namespace(db.name)
    theirs = client.create_table(name, rows.schema, f"s3://warehouse/{db.name}/t")
    lake.declare(name, external=True)
    total = lake.declare(f"{db.name}.total", sql=f"select sum(id)::int as n from {name}")
    for expected in 3, 6:
        theirs.append(rows)
        lake.sync()
        assert total.rows() == [(expected,)]
        assert client.load_table(name).metadata_location == theirs.metadata_location
