"""A warehouse on S3, and a store that misbehaves."""

import collections
import os
import re
import subprocess
import threading

import pytest

from tests.harness.proxy import Proxy, Reply
from tests.harness.s3 import CREDENTIALS, SECRET
from tests.harness.tools import ROOT
from tests.harness.workload import Workload


@pytest.fixture(autouse=True)
def on_s3(lake, minio):
    lake.move_to(minio)


@pytest.fixture
def proxy(lake, minio):
    with Proxy(minio.port) as proxy:
        lake.config["s3"]["endpoint"] = proxy.url
        yield proxy


def is_commit(request):
    return request.method == "PUT" and request.path.endswith(".metadata.json")


def test_the_store_passes_the_suite_that_the_local_one_does(minio):
    settings = {"HEADWATER_TEST_BUCKET": minio.new_bucket(), "AWS_ENDPOINT_URL": minio.endpoint}
    command = [ROOT / "build/store_test", "--gtest_filter=ObjectStoreTest.*"]
    subprocess.run(command, env=os.environ | CREDENTIALS | settings, check=True)
    assert minio.list(settings["HEADWATER_TEST_BUCKET"])


@pytest.mark.parametrize("cache_size", ["1GiB", "0B"])
def test_a_table_is_followed_compacted_and_read(db, lake, cache_size):
    workload = Workload(db, seed=1)
    lake.config["s3"]["cache_size"] = cache_size
    t = lake.follow()
    for _ in range(3):
        workload.run(transactions=4)
        lake.sync()
        lake.delete_cache()
    lake.command("compact", t.name).succeeds()
    t.assert_matches_source()
    workload.assert_history(t)
    counted = lake.command("query", "select count(v) from raw.t", "--format", "csv").succeeds()
    assert int(counted.output.split()[1]) == len(workload.rows) == t.status()["rows"]


def test_a_large_file_goes_up_in_parts(lake, proxy):
    w = lake.declare(key=["id"], compression="none")
    records = [{"id": id, "body": os.urandom(5000).hex()} for id in range(2000)]
    lake.write(w, records).succeeds()
    assert sum("partNumber=" in request.path for request in proxy.requests) == 3
    w.assert_rows([(each["id"], each["body"]) for each in records])


def test_erase_reaches_the_bucket_and_the_cached_files(db, lake, minio):
    db.sql("create table t (id int primary key, v text)")
    db.sql("insert into t values (1, 'forget-me'), (2, 'b')")
    t = lake.follow(compression="none")
    lake.sync()
    assert lake.places_that_hold("forget-me")
    db.sql("delete from t where id = 1")
    lake.sync()
    lake.command("erase", t.name).succeeds()
    assert not lake.places_that_hold("forget-me")
    assert not any(
        b"forget-me" in minio.read(each) for each in minio.list(lake.config["warehouse"])
    )


def test_hot_files_are_read_from_the_cache_and_doctor_knows_the_cost(db, lake, proxy):
    db.create_toasted_t(50)
    t = lake.follow()
    run = lake.start()
    run.catch_up(t)
    proxy.requests.clear()
    commits = 32
    for id in range(commits):
        db.sql("update t set v = -v where id = %s", id + 1)
        run.acknowledge(db)
    of_table = [request for request in proxy.requests if "/raw/t/" in request.path]
    assert not [
        each for each in of_table if each.method == "GET" and each.path.endswith(".parquet")
    ]

    count = collections.Counter(request.method for request in of_table)
    print({method: number / commits for method, number in count.items()})
    dollars = (count["PUT"] + commits) * 0.005 + (count["GET"] + count["HEAD"]) * 0.0004
    lake.config["commit_interval"] = "1s"
    estimate = re.search(r"\$(\d+) a month", lake.command("doctor").succeeds().output)
    assert int(estimate[1]) == pytest.approx(dollars / 1000 / commits * 30 * 86400, rel=0.2)


def test_a_missing_or_damaged_data_file_is_named(db, lake, minio):
    db.create_t(100)
    t = lake.follow()
    lake.sync()
    (file,) = t.files()
    path = file.file_path.removeprefix("s3://")
    with minio.files.open_output_stream(path) as stream:
        stream.write(b"PAR1")
    lake.delete_cache()
    lake.command("query", "from raw.t").fails(file.file_path)
    minio.files.delete_file(path)
    lake.delete_cache()
    lake.command("query", "from raw.t").fails(file.file_path, "missing")


@pytest.mark.parametrize(("status", "words"), [(503, "HTTP 503"), (507, "Free some space")])
def test_a_store_that_is_down_or_full_holds_the_source_and_recovers(db, lake, proxy, status, words):
    db.create_t(10)
    t = lake.follow()
    run = lake.start()
    run.catch_up(t)
    proxy.intercept = lambda request: Reply(status) if request.method == "PUT" else None
    db.sql("update t set v = 0")
    position = db.position()
    run.logs(words)
    assert not db.has_passed(position)
    proxy.heal()
    run.catch_up(t)


def test_a_stalled_store_only_delays(db, lake, proxy):
    db.create_t(10)
    t = lake.follow()
    run = lake.start()
    run.catch_up(t)
    stalled, freed = threading.Event(), threading.Event()
    proxy.intercept = lambda _: stalled.set() or freed.wait() and None
    db.sql("update t set v = 0")
    run.until(stalled.is_set, "a request hangs")
    db.sql("delete from t where id < 5")
    freed.set()
    run.catch_up(t)


@pytest.mark.parametrize("lands", ["at once", "before the next try", "after the next try"])
def test_t3_a_commit_that_lands_despite_an_error_is_applied_once(db, lake, proxy, lands):
    db.create_t(10)
    t = lake.follow(keep="changes")
    lake.sync()
    held = []

    def intercept(request):
        if not is_commit(request):
            return None
        if not held:
            held.append(request)
            if lands == "at once":
                request.forward()
        if request.body == held[0].body:
            return Reply(500)
        proxy.heal()
        if lands == "before the next try":
            assert held[0].forward().status == 200
        return None

    proxy.intercept = intercept
    db.sql("update t set v = 0 where id = 1")
    lake.start().acknowledge(db)
    assert held[0].forward().status == 412
    assert [row[:3] for row in t.rows("_op = 'update'")] == [(1, 0, "update")]


@pytest.mark.parametrize("store", ["ignores the condition", "refuses it"])
def test_a_store_without_create_if_absent_is_refused(db, lake, proxy, minio, store):
    def intercept(request):
        if "If-None-Match" not in request.headers:
            return None
        return Reply(200 if store == "ignores the condition" else 501)

    proxy.intercept = intercept
    db.create_t(1)
    lake.follow()
    lake.once().fails("create-if-absent", "catalog")
    doctor = lake.command("doctor")
    assert doctor.status == 1 and "create-if-absent" in doctor.output
    assert not minio.list(lake.config["warehouse"])


@pytest.mark.parametrize("fault", ["secret", "bucket"])
def test_wrong_credentials_or_a_wrong_bucket_are_named(lake, fault):
    w = lake.declare(key=["id"])
    if fault == "secret":
        lake.environment["AWS_SECRET_ACCESS_KEY"] = SECRET + "x"
    else:
        lake.config["warehouse"] = "s3://no-such-bucket/lake"
    failed = lake.write(w, [{"id": 1}]).fails(
        "credentials" if fault == "secret" else "Create the bucket"
    )
    assert SECRET not in failed.log


def test_credentials_may_come_from_a_profile(lake, tmp_path):
    w = lake.declare(key=["id"])
    profiles = tmp_path / "credentials"
    profiles.write_text(
        "[default]\naws_access_key_id = other\naws_secret_access_key = other\n[lake]\n"
        f"aws_access_key_id = {lake.environment.pop('AWS_ACCESS_KEY_ID')}\n"
        f"aws_secret_access_key = {lake.environment.pop('AWS_SECRET_ACCESS_KEY')}\n"
    )
    lake.environment["AWS_SHARED_CREDENTIALS_FILE"] = str(profiles)
    lake.write(w, [{"id": 1}]).fails("credentials")
    lake.environment["AWS_PROFILE"] = "lake"
    lake.write(w, [{"id": 2}]).succeeds()
    w.assert_rows([(2,)])
