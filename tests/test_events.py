"""Event tables, and up to which business time a table is complete."""

import json
import os
import random
from datetime import UTC, datetime, timedelta

import pytest

from tests.harness.messages import change
from tests.harness.sources import every_source

START = datetime(2026, 1, 31, tzinfo=UTC)


def at(**since):
    return START + timedelta(**since)


def event(id, time):
    return {"id": id, "at": time.isoformat()}


def watermark(table):
    text = table.status()["watermark"]
    return text and datetime.fromisoformat(text)


def test_late_events_go_to_their_own_day_and_are_counted(stream):
    lake, t = stream.lake, stream.take(event_time="at", lateness="1h")
    stream.send(event(1, at(hours=10)), event(2, at(hours=30)), event(3, at(hours=12)))
    lake.sync()
    assert watermark(t) == at(hours=29)
    assert t.snapshots()[-1].summary["headwater.watermark"] == "2026-02-01T05:00:00.000000Z"
    assert t.status()["records"]["late"] == 0

    stream.send(event(4, at(hours=29)), event(5, at(days=-3)), {"id": 6}, {"id": 7, "at": 5})
    lake.sync()
    assert watermark(t) == at(hours=29) and t.status()["records"]["late"] == 1
    days = {}
    for file in t.files():
        days[file.partition[0]] = days.get(file.partition[0], 0) + file.record_count
    first = (START - datetime(1970, 1, 1, tzinfo=UTC)).days
    assert days == {first - 3: 1, first: 2, first + 1: 2}
    [(_, missing, _), (_, number, _)] = stream.rejects(t)
    assert "event time" in missing and "time_unit" in number


def test_the_watermark_is_the_lowest_of_the_partitions_until_one_is_idle(topic):
    lake, t = topic.lake, topic.take(event_time="at", lateness="1m", idle_after="never")
    topic.grow(2)
    topic.send(event(1, at(hours=5)))
    lake.sync()
    assert watermark(t) is None
    topic.send(event(2, at(hours=2)), partition=1)
    lake.sync()
    assert watermark(t) == at(hours=2, minutes=-1)
    lake.command("wait", t.name, "--until", at(hours=1).isoformat()).succeeds()
    lake.command("wait", t.name, "--until", at(hours=4).isoformat(), "--timeout", "50ms").fails(
        "01:59"
    )

    topic.take(event_time="at", lateness="1m", idle_after="200ms")
    lake.write_config()
    waiting = lake.spawn("wait", t.name, "--until", at(hours=4).isoformat())
    lake.start()
    waiting.succeeds()
    assert at(hours=5, minutes=-1) <= watermark(t) < at(hours=5, minutes=5)


def test_a_clock_that_is_ahead_makes_no_event_late(drops):
    t = drops.take(event_time="at", time_unit="s")
    drops.send({"at": 4_000_000_000})
    drops.lake.sync()
    assert watermark(t) <= datetime.now(UTC)


def test_the_watermark_waits_for_all_the_files_that_are_there(drops):
    lake, t = drops.lake, drops.take(event_time="at")
    drops.send(*[event(1, at(hours=9))] * 100_000)
    drops.send(event(2, at(hours=1)))
    gate = lake.gate("files.read:*00002")
    run = lake.start(gate)
    run.until(t.is_live, "some of the first file is committed")
    run.reach(gate)
    assert watermark(t) is None
    gate.open()
    lake.command("wait", t.name, "--until", at(hours=9).isoformat()).succeeds()
    assert t.status()["records"]["late"] == 0 and t.status()["rows"] == 100_001


def test_the_watermark_waits_for_an_earlier_file_that_has_yet_to_settle(drops):
    lake, t = drops.lake, drops.take(event_time="at")
    drops.source["settle"] = "1h"
    first, second = drops.send(event(1, at(hours=1))), drops.send(event(2, at(hours=9)))
    os.utime(second, (1, 1))
    lake.start().until(t.is_live, "the second file is in")
    assert watermark(t) is None
    os.utime(first, (1, 1))
    lake.command("wait", t.name, "--until", at(hours=9).isoformat()).succeeds()
    assert t.status()["records"]["late"] == 0 and t.status()["rows"] == 2


def test_a_quiet_snapshot_gets_a_watermark_and_a_late_change_is_counted(drops):
    lake, t = drops.lake, drops.take(format="debezium-json", key=["id"], idle_after="100ms")
    drops.send(change("r", {"id": 1}, 1))
    run = lake.start()
    lake.command("wait", t.name, "--until", "now").succeeds()
    drops.send(change("c", {"id": 2}, 2))
    run.until(lambda: t.status()["records"]["late"] == 1, "it is counted")


@every_source
def test_a_database_gives_the_watermark_from_its_commits(db, lake):
    db.create_t(1)
    t = lake.follow()
    lake.sync()
    lake.start()
    before = datetime.now(UTC) - timedelta(seconds=1)
    db.sql("insert into t values (2, 2)")
    lake.command("wait", t.name, "--until", "now").succeeds()
    assert t.rows() == t.source_rows()
    assert datetime.fromisoformat(t.snapshots()[-1].summary["headwater.watermark"]) >= before


def test_wait_refuses_what_would_never_end(drops):
    lake, t = drops.lake, drops.take()
    lake.command("wait", t.name, "--until", "now").fails("event_time", status=[2])
    drops.take(event_time="at", on_error="stop")
    lake.command("wait", t.name, "--until", "soon").fails("not a time", status=[2])
    drops.send(b"bad")
    lake.once().fails()
    lake.command("wait", t.name, "--until", "now").fails("has stopped", "line 1")


@pytest.mark.parametrize("seed", [1, 2])
def test_dedupe_does_not_depend_on_batches_compaction_or_the_cache(drops, seed):
    lake = drops.lake
    t = drops.take(event_time="at", dedupe={"by": ["id"], "within": "2d"})
    chance, kept, sent = random.Random(seed), [], 0
    for step in range(6):
        events = [
            (chance.choice([None, *range(40)]), at(hours=chance.randrange(200))) for _ in range(80)
        ]
        for id, time in events:
            if id is None or all(
                id != other or abs(time - then) > timedelta(days=2) for other, then in kept
            ):
                kept.append((id, time))
        sent += len(events)
        drops.send(*(event(*each) for each in events))
        lake.sync()
        if step == 2:
            lake.command("compact", t.name).succeeds()
        if step == 3:
            lake.delete_cache()
    t.assert_rows(kept)
    assert t.status()["records"]["duplicate"] == sent - len(kept)


def test_dedupe_by_arrival_can_be_turned_on_later(drops):
    lake, t = drops.lake, drops.take()
    drops.send({"a": 1, "b": 1})
    lake.sync()
    drops.take(dedupe={"by": ["b", "a"], "within": "1h"})
    drops.send({"a": 1, "b": 1}, {"a": 1, "b": 2}, {"a": 1, "b": 2})
    lake.sync()
    t.assert_rows([(1, 1), (1, 2)])


def test_retain_drops_old_partitions_and_shows_in_no_feed(drops):
    lake, t = drops.lake, drops.take(event_time="at", retain="400d")
    now = datetime.now(UTC)

    def consume():
        feed = lake.command("changes", t.name, "--consumer", "c", "--format", "jsonl").succeeds()
        return sorted(
            (each["_op"], each["id"]) for each in map(json.loads, feed.output.splitlines())
        )

    drops.send(*(event(age, now - timedelta(days=age)) for age in (0, 30, 300, 500)))
    lake.sync()
    assert consume() == [("insert", 0), ("insert", 30), ("insert", 300)]
    assert t.status()["records"]["expired"] == 1
    drops.take(event_time="at", retain="100d")
    lake.sync()
    assert t.query("select id from t") == [(0,), (30,)] and len(t.files()) == 2
    drops.take(event_time="at")
    drops.send(event(1, now))
    lake.sync()
    assert consume() == [("insert", 1)]
