"""One form for rows, whoever read them: a sorted list of tuples of plain values."""

import math
from collections import Counter
from datetime import UTC, datetime
from uuid import UUID


def plain(value):
    """A hashable value that equals itself, and tells apart what `==` on floats does not."""
    match value:
        case float() if math.isnan(value):
            return "NaN"
        case float() if value == 0 and math.copysign(1, value) < 0:
            return "-0.0"
        case list() | tuple():
            return tuple(map(plain, value))
        case dict():
            return tuple(sorted((name, plain(each)) for name, each in value.items()))
        case UUID():
            return str(value)
        case datetime() if value.tzinfo is not None:
            return value.astimezone(UTC)
    return value


def _order(row):
    return [(0, value) if isinstance(value, int) else (1, repr(value)) for value in row]


def normalise(rows):
    return sorted(map(plain, rows), key=_order)


def arrow_rows(table):
    return zip(*(column.to_pylist() for column in table.columns), strict=True)


def assert_same_rows(found, expected, who):
    """Shows a few differences, where pytest would compare thousands of rows line by line."""
    found, expected = Counter(found), Counter(expected)
    if found == expected:
        return
    lines = [f"{who} has {found.total()} rows where {expected.total()} are expected"]
    for label, rows in ("missing", expected - found), ("extra", found - expected):
        lines += [f"  {label}: {row!r:.300}" for row in list(rows.elements())[:5]]
    raise AssertionError("\n".join(lines))
