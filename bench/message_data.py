"""Files of JSON lines: Debezium's messages about blocks, and a shop's clicks."""

from pathlib import Path

import duckdb

from bench.scale import CHANGES, HOT_SHARE, ROWS
from bench.workspace import DATA, kept

EVENTS = ROWS

# The first messages are the snapshot's. The rest are as those of edit_blocks.
_SNAPSHOT = CHANGES // 4
_CHANGES = f"""
    with numbered as (
      select n, case when n < {_SNAPSHOT} then 'r' when n % 100 < 90 then 'u'
                     when n % 100 < 98 then 'c' else 'd' end as op,
             {_SNAPSHOT} + (n - {_SNAPSHOT}) // 100 * 8 as top
      from range({CHANGES}) as numbers(n)),
    aimed as (
      select n, op, case op when 'r' then n when 'c' then top + n % 100 - 90
        else top - 1 - (hash(n) % (top // if(hash(-n) % 100 < {HOT_SHARE * 100}, 10, 1)))::bigint
      end as b
      from numbered),
    rows as (
      select n, op, {{
        id: md5('block' || b)::uuid, space_id: md5('space' || b // 10000)::uuid,
        parent_id: md5('block' || b // 2)::uuid,
        type: ['text', 'page', 'heading', 'todo', 'image', 'row'][1 + b % 6],
        title: 'Edited ' || md5('title' || n),
        properties: to_json({{color: b % 9, text: md5('a' || b) || ' and then ' || md5('b' || b),
                             tags: ['t' || b % 50, 't' || b % 7]}})::text,
        permissions: if(b % 97 = 0, ['user:' || b % 1013], null), version: n, alive: true,
        created_at: strftime(timestamp '2026-01-01' + to_seconds(b), '%Y-%m-%dT%H:%M:%S.%fZ'),
        edited_at: strftime(timestamp '2026-01-01' + to_seconds(n), '%Y-%m-%dT%H:%M:%S.%fZ')
      }} as block
      from aimed)
    select if(op = 'd', block, null) as before, if(op = 'd', null, block) as after,
           {{version: '3.7.1.Final', connector: 'postgresql', name: 'app', ts_ms: 1767225600000 + n,
             snapshot: if(op = 'r', 'true', 'false'), db: 'app',
             sequence: '["' || 1000 + n // 100 * 100 || '","' || 1001 + n || '"]', schema: 'public',
             "table": 'blocks', txId: n // 100, lsn: 1001 + n, xmin: null}} as source,
           null as transaction, op, 1767225600000 + n as ts_ms
    from rows"""

_EVENTS = f"""
    select md5('event' || n)::uuid as event_id,
           strftime(timestamp '2026-01-01' + to_milliseconds(n * 50 - (hash(n) % 5000)::bigint),
                    '%Y-%m-%dT%H:%M:%S.%gZ') as "at",
           ['view', 'click', 'search', 'add_to_cart', 'order'][1 + n % 5] as kind,
           (hash(n) % 1000000)::bigint as user_id, md5('session' || n // 20) as session,
           {{os: ['ios', 'android', 'web'][1 + n % 3], version: '7.' || n % 12}} as device,
           {{url: 'https://shop.example/p/' || hash(-n) % 50000,
             referrer: if(n % 4 = 0, 'search', null)}} as page,
           [{{sku: (hash(-n) % 50000)::bigint, price: hash(-n) % 9000 / 100 + 0.5}}] as items, n
    from range({EVENTS}) as numbers(n)"""


def _file(name: str, query: str) -> Path:
    def make(folder: Path) -> None:
        duckdb.execute(f"copy ({query}) to '{folder}/{name}.jsonl' (format json)")

    return kept(DATA / name, make) / f"{name}.jsonl"


def changes() -> Path:
    return _file("changes-json", _CHANGES)


def events() -> Path:
    return _file("events-json", _EVENTS)
