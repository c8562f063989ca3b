"""How large the workload is."""

import os

FULL_ROWS = 5_000_000
MIN_ROWS = 50_000

# These are edit_blocks's.
CHANGES_PER_TRANSACTION = 100
HOT_SHARE = 0.8

# For the table alone.
CHANGES_PER_COMMIT = 20_000


def _rows() -> int:
    text = os.environ.get("HEADWATER_BENCH_ROWS", str(FULL_ROWS))
    if not text.isdecimal() or int(text) < MIN_ROWS:
        raise SystemExit(f"error: HEADWATER_BENCH_ROWS must be a number, {MIN_ROWS} or more")
    return int(text)


ROWS = _rows()
COMMITS = ROWS * 2 // 5 // CHANGES_PER_COMMIT
CHANGES = COMMITS * CHANGES_PER_COMMIT
