"""Random values of each of MySQL's types, as SQL, and what `select` makes of them."""

import json
import struct
from collections.abc import Callable
from datetime import UTC, date
from decimal import Decimal
from typing import NamedTuple


class Column(NamedTuple):
    type: str
    lake_type: str
    make: Callable
    read: Callable = lambda value: value
    select: str = "{}"


def edgy(random, low, high):
    return random.choice([low, high, 0, 1, random.randint(low, high), random.randint(low, high)])


def integer(name, bits, signed_type, unsigned_type):
    half = 2 ** (bits - 1)
    read = Decimal if bits == 64 else int
    return [
        Column(name, signed_type, lambda random: edgy(random, -half, half - 1)),
        Column(f"{name} unsigned", unsigned_type, lambda r: edgy(r, 0, 2 * half - 1), read),
    ]


def bit(bits):
    wrap = Decimal if bits == 64 else int
    return Column(
        f"bit({bits})",
        "decimal(20, 0)" if bits == 64 else "long",
        lambda random: edgy(random, 0, 2**bits - 1),
        lambda value: wrap(int.from_bytes(value)),
    )


def decimal(precision, scale, more=""):
    def make(random):
        most = 10 ** random.choice([precision, random.randint(1, precision)]) - 1
        return f"{Decimal(f'{edgy(random, 0 if more else -most, most)}e-{scale}'):f}"

    type = f"decimal({precision}, {scale})"
    if precision <= 38:
        return Column(f"{type} {more}", type, make)
    return Column(f"{type} {more}", "string", make, lambda value: f"{value:f}")


def real(random, code):
    size = struct.calcsize(code)
    while True:
        (value,) = struct.unpack(code, random.randbytes(size))
        value = random.choice([value, random.uniform(-9, 9) * 10 ** random.randint(-18, 18), 0.0])
        if abs(value) < (3e38 if size == 4 else 1e308):
            return f"{value:.17e}"


def fraction(random, digits):
    return f".{edgy(random, 0, 10**digits - 1):0{digits}}" if digits else ""


def day(random, first=1, last=9999):
    return date.fromordinal(
        random.randint(date(first, 1, 2).toordinal(), date(last, 12, 31).toordinal())
    )


def clock(random, hours=23):
    return f"{edgy(random, 0, hours):02}:{edgy(random, 0, 59):02}:{edgy(random, 0, 59):02}"


def temporal(digits):
    def time(random):
        return f"'{random.choice('- ').strip()}{clock(random, 837)}{fraction(random, digits)}'"

    def moment(*years):
        return lambda r: f"'{day(r, *years)} {clock(r)}{fraction(r, digits)}'"

    def micros(text):
        hours, minutes, seconds = text.lstrip("-").split(":")
        whole = (int(hours) * 60 + int(minutes)) * 60 + Decimal(seconds)
        return int(whole * 10**6) * (-1 if text[0] == "-" else 1)

    return [
        Column(f"time({digits})", "long", time, micros, "cast({} as char)"),
        Column(f"datetime({digits})", "timestamp", moment()),
        Column(
            f"timestamp({digits})",
            "timestamptz",
            moment(1970, 2037),
            lambda value: value.replace(tzinfo=UTC),
        ),
    ]


def text(random, most):
    letters = "ab Z'\"\\/\0\n\t\x1f\x7fé€ß中文😀"
    return "".join(random.choices(letters, k=edgy(random, 0, most)))


def string(type, most, charset="utf8mb4"):
    return Column(
        f"{type} character set {charset}",
        "string",
        lambda r: f"convert(_utf8mb4 x'{text(r, most).encode().hex()}' using {charset})",
    )


def binary(type, most):
    def make(random):
        return f"x'{bytes(random.choices(b'\0\0 a\xff', k=edgy(random, 0, most))).hex()}'"

    return Column(type, "binary", make)


def document(random, depth=3):
    """An expression of type JSON."""
    scalars = [
        lambda: random.choice(["null", "true", "false"]),
        lambda: edgy(random, -(2 ** (bits := random.choice([15, 31, 63]))), 2**bits - 1),
        lambda: f"cast({edgy(random, 0, 2 ** random.choice([16, 32, 64]) - 1)} as unsigned)",
        lambda: real(random, "d"),
        lambda: f"{random.randint(-999, 999)}e{random.randint(-20, 20)}",
        lambda: f"cast({decimal(30, 12).make(random)} as decimal(30, 12))",
        lambda: f"_utf8mb4 x'{text(random, random.choice([5, 200])).encode().hex()}'",
        lambda: f"date '{day(random)}'",
        lambda: f"timestamp '{day(random)} {clock(random)}{fraction(random, 6)}'",
        lambda: f"time '{random.choice('- ').strip()}{clock(random)}{fraction(random, 3)}'",
        lambda: f"x'{random.randbytes(random.choice([0, 2, 57, 130])).hex()}'",
    ]
    count = random.randrange(5)
    children = [
        document(random, depth - 1) if depth and random.random() < 0.3 else random.choice(scalars)()
        for _ in range(count)
    ]
    if random.random() < 0.5:
        return f"json_array({', '.join(map(str, children))})"
    keys = [f"_utf8mb4 x'{text(random, 4).encode().hex()}'" for _ in children]
    return f"json_object({', '.join(f'{k}, {v}' for k, v in zip(keys, children, strict=True))})"


def json_value(random):
    return random.choice(
        [
            document(random),
            document(random),
            f"json_extract(json_array({document(random, 0)}), '$[0][0]')",
            f"json_array(repeat('x', 70000), 70000, {document(random, 1)})",
        ]
    )


def labelled(kind, labels, charset="utf8mb4"):
    listed = ", ".join(
        "'" + label.replace("\\", "\\\\").replace("'", "''") + "'" for label in labels
    )
    low, high = (1, len(labels)) if kind == "enum" else (0, 2 ** len(labels) - 1)
    return Column(
        f"{kind}({listed}) character set {charset}",
        "string",
        lambda random: random.choice([low, high, random.randint(low, high)]),
    )


def vector(random):
    return f"string_to_vector('{json.dumps([random.uniform(-9, 9) for _ in range(3)])}')"


COLUMNS = [
    *integer("tinyint", 8, "int", "int"),
    *integer("smallint", 16, "int", "int"),
    *integer("mediumint", 24, "int", "int"),
    *integer("int", 32, "int", "long"),
    *integer("bigint", 64, "long", "decimal(20, 0)"),
    Column("int(8) zerofill", "long", lambda random: edgy(random, 0, 2**32 - 1)),
    Column(
        "year", "int", lambda random: random.choice([0, 1901, 2155, random.randint(1901, 2155)])
    ),
    *map(bit, [1, 8, 10, 63, 64]),
    Column("float", "float", lambda random: real(random, "f"), select="cast({} as double)"),
    Column("float(7, 2)", "float", lambda r: r.uniform(-999, 999), select="cast({} as double)"),
    Column("double", "double", lambda random: real(random, "d")),
    *(decimal(*each) for each in [(1, 0), (9, 9), (10, 2), (18, 9), (19, 1), (38, 0), (38, 30)]),
    *(decimal(*each) for each in [(39, 0), (65, 30), (6, 2, "zerofill"), (50, 5, "zerofill")]),
    Column("date", "date", lambda random: f"'{day(random)}'"),
    *(column for digits in range(7) for column in temporal(digits)),
    *(string(*each) for each in [("char(10)", 10), ("char(255)", 255), ("varchar(63)", 63)]),
    *(string(*each) for each in [("varchar(64)", 64), ("tinytext", 60), ("text", 300)]),
    *(string(*each) for each in [("mediumtext", 300), ("longtext", 300)]),
    *(string("char(9)", 9, each) for each in ["utf8mb3", "ucs2", "utf16", "utf16le", "utf32"]),
    *(string("varchar(9)", 9, each) for each in ["latin1", "gbk", "gb18030", "utf16", "ascii"]),
    *(binary(*each) for each in [("binary(5)", 5), ("binary(255)", 255), ("varbinary(300)", 300)]),
    *(binary(type, 255) for type in ["tinyblob", "blob", "mediumblob", "longblob"]),
    labelled("enum", ["a", "it's", "back\\slash", "comma, too", "é", "line\nbreak", ""]),
    labelled("enum", [f"label {number}" for number in range(300)]),
    labelled("enum", ["é", "ß"], "latin1"),
    labelled("set", ["a", "é", "c"], "utf8mb3"),
    labelled("set", [f"m{number}" for number in range(63)]),
    *[Column("json", "string", json_value)] * 3,
    Column("point", "binary", lambda r: f"st_srid(point({r.uniform(-9, 9)}, 1), 4326)"),
    Column("geometry", "binary", lambda r: f"linestring(point(0, {r.random()}), point(1, 1))"),
    Column("geometrycollection", "binary", lambda r: f"geometrycollection(point({r.random()}, 0))"),
]

# PyMySQL does not know the type.
VECTOR = Column(
    "vector(3)",
    "list<float>",
    vector,
    lambda value: struct.unpack("<3f", value),
    "cast({} as binary)",
)
