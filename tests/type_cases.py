"""Values of every built-in type, and what the lake must hold for each."""

import math
from dataclasses import dataclass
from decimal import Decimal

DAY = 86_400_000_000

# Dates are days since 1970. Times are microseconds since midnight or since 1970.
TIMESTAMPS = {
    "1970-01-01 00:00:00": 0,
    "1969-12-31 23:59:59.999999": -1,
    "2000-01-01 00:00:00.25": 10_957 * DAY + 250_000,
    "1582-10-10 00:00:00": -141_432 * DAY,
    "0001-12-31 12:00:00 BC": -719_163 * DAY + DAY // 2,
    "4714-11-24 00:00:00 BC": -2_440_588 * DAY,
    "10000-01-01 00:00:00": 2_932_897 * DAY,
    "294276-12-31 23:59:59.999999": None,
    "infinity": None,
    "-infinity": None,
}
SPECIAL_FLOATS = {"0": 0.0, "-0": -0.0, "NaN": math.nan, "inf": math.inf, "-inf": -math.inf}
STRINGS = ["", " ", "NULL", "\\N", 'a"b\\c,{d}', "tab\tline\nreturn\r", "é日本🦆", "long " * 3000]
UUIDS = [
    "00000000-0000-0000-0000-000000000000",
    "ffffffff-ffff-ffff-ffff-ffffffffffff",
    "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11",
]


@dataclass
class Case:
    """`values` maps each input to its result, or lists inputs that give the server's text."""

    type: str
    lake_type: str
    values: dict | list


def integers(low, high):
    return {str(number): number for number in (low, 0, 1, high)}


def decimals(*numbers):
    return {number: Decimal(number) for number in numbers} | {"NaN": None}


def itself(*texts):
    return {text: text for text in texts}


USER_TYPES = """
    create extension citext;
    create extension hstore;
    create type mood as enum ('sad', 'NULL', 'so, "happy"', 'é', '');
    create domain price as numeric(8, 2) check (value > -100);
    create domain discount as price;
    create domain feeling as mood;
    create domain address as inet;
    create type pair as (a int, b text);
    create type floatrange as range (subtype = float8);
"""

# A stream that follows only these is binary.
PLAIN = [
    Case("bool", "boolean", {"true": True, "false": False}),
    Case("int2", "int", integers(-(2**15), 2**15 - 1)),
    Case("int4", "int", integers(-(2**31), 2**31 - 1)),
    Case("int8", "long", integers(-(2**63), 2**63 - 1)),
    Case("oid", "long", integers(2**31, 2**32 - 1)),
    Case(
        "float4",
        "float",
        SPECIAL_FLOATS | {"1e-45": 2.0**-149, "3.4028235e38": 2.0**128 - 2.0**104, "-1.5": -1.5},
    ),
    Case(
        "float8",
        "double",
        SPECIAL_FLOATS
        | {
            text: float(text)
            for text in ("5e-324", "1.7976931348623157e308", "0.30000000000000004")
        },
    ),
    Case("numeric(9, 2)", "decimal(9, 2)", decimals("0", "-0.01", "-1.28", "9999999.99", "10000")),
    Case("numeric(18, 0)", "decimal(18, 0)", decimals("9" * 18, "-" + "9" * 18, "100000000")),
    Case("numeric(19, 4)", "decimal(19, 4)", decimals("-999999999999999.9999", "0.0001")),
    Case("numeric(38, 0)", "decimal(38, 0)", decimals("9" * 38, "-" + "9" * 38)),
    Case("numeric(38, 38)", "decimal(38, 38)", decimals("1e-38", "-0." + "9" * 38)),
    Case("numeric(39, 1)", "string", itself("9" * 38 + ".9", "0.0", "NaN")),
    Case(
        "numeric",
        "string",
        itself("0", "1.00", "-0.5", "10000.0001", "NaN", "Infinity", "-Infinity")
        | {"1e-30": "0." + "0" * 29 + "1", "1e60": "1" + "0" * 60},
    ),
    Case(
        "date",
        "date",
        {
            "1970-01-01": 0,
            "1969-12-31": -1,
            "2000-02-29": 11_016,
            "1582-10-10": -141_432,
            "0001-12-31 BC": -719_163,
            "4714-11-24 BC": -2_440_588,
            "5874897-12-31": 2_145_042_905,
            "infinity": None,
            "-infinity": None,
        },
    ),
    Case(
        "time",
        "time",
        {"00:00": 0, "00:00:01.5": 1_500_000, "23:59:59.999999": DAY - 1, "24:00": None},
    ),
    Case("timestamp", "timestamp", TIMESTAMPS),
    Case("timestamptz", "timestamptz", TIMESTAMPS | {"1970-01-01 05:45:01+05:45": 1_000_000}),
    Case("uuid", "uuid", itself(*UUIDS)),
    Case("bytea", "binary", {f"\\x{each.hex()}": each for each in (b"", b"\0", bytes(range(256)))}),
    Case("text", "string", itself(*STRINGS)),
    Case("varchar", "string", itself(*STRINGS)),
    Case("varchar(3)", "string", itself("", "a ", "日本語")),
    Case("bpchar(3)", "string", {"": "   ", "a": "a  ", "日本語": "日本語"}),
    Case("name", "string", itself("", "é", "n" * 63)),
    Case("json", "string", itself('{"b": 1,  "a": 2, "a": 3}', "null", '"\\u0000"', "1e999")),
    Case("jsonb", "string", {'{"b":1.50,"a":["é"]}': '{"a": ["é"], "b": 1.50}', "null": "null"}),
    Case("mood", "string", itself("sad", "NULL", 'so, "happy"', "é", "")),
    Case("price", "decimal(8, 2)", decimals("-99.99", "12.50")),
    Case("discount", "decimal(8, 2)", decimals("0.10")),
    Case("feeling", "string", itself("sad")),
]

_AS_TEXT = {
    '"char"': ["a", '"', ""],
    "interval": ["0", "1 year 2 mons -3 days 04:05:06.000007", "-178000000 years", "100:00"],
    "timetz": ["00:00+15:59", "24:00-15:59", "12:00:00.5+00"],
    "money": ["0", "-92233720368547758.08", "1234.56"],
    "bit(9)": ["000000000", "100000001"],
    "varbit": ["", "0", "1" * 70],
    "inet": ["192.0.2.1", "192.0.2.1/24", "::1", "::ffff:192.0.2.1"],
    "cidr": ["0.0.0.0/0", "2001:db8::/32"],
    "macaddr": ["08:00:2b:01:02:03"],
    "macaddr8": ["08:00:2b:01:02:03:04:05"],
    "point": ["(0.30000000000000004,-1e300)", "(NaN,Infinity)"],
    "line": ["{1,-1,0}"],
    "lseg": ["[(0,0),(1,1)]"],
    "box": ["(1,1),(0,0)", "(2.5,2),(-1,-1)"],
    "path": ["[(0,0),(1,1)]", "((0,0),(1,1),(2,0))"],
    "polygon": ["((0,0),(1,1),(2,0))"],
    "circle": ["<(0,0),1.5>"],
    "xml": ['<a b="c">é &amp; d</a>', "text <and/> more"],
    "jsonpath": ['$.a[*] ? (@ > 1 && @ != "x")'],
    "tsvector": ["", "'a b':1A,2 é"],
    "tsquery": ["a & !(b | c:*) <-> d"],
    "int4range": ["empty", "(,)", "[1,5]"],
    "int8range": ["[-9223372036854775808,0)"],
    "numrange": ["(1.0,1.50]"],
    "daterange": ["[2020-01-02,infinity)"],
    "tsrange": ["[2020-01-02 03:04:05.6,)"],
    "tstzrange": ["[2020-01-02 03:04:05+09,2021-01-01)"],
    "int4multirange": ["{}", "{[1,2),[5,9)}"],
    "int8multirange": ["{(,0)}"],
    "nummultirange": ["{[1.0,2.00]}"],
    "datemultirange": ["{[2020-01-02,2020-03-04)}"],
    "tsmultirange": ["{[2020-01-02,2020-03-04)}"],
    "tstzmultirange": ["{[2020-01-02 00:00+09,)}"],
    "pg_lsn": ["0/0", "FFFFFFFF/FFFFFFFF"],
    "pg_snapshot": ["10:20:10,14,15"],
    "txid_snapshot": ["10:20:"],
    "tid": ["(0,1)", "(4294967295,65535)"],
    "xid": ["0", "4294967295"],
    "xid8": ["18446744073709551615"],
    "cid": ["7"],
    "int2vector": ["1 -2 3"],
    "oidvector": ["1 4294967295"],
    "aclitem": ["postgres=r/postgres"],
    "refcursor": ["a cursor"],
    "regclass": ["pg_class", "information_schema.tables"],
    "regcollation": ['"C"'],
    "regconfig": ["english"],
    "regdictionary": ["simple"],
    "regnamespace": ["public"],
    "regoper": ["||/"],
    "regoperator": ["+(int4,int4)"],
    "regproc": ["now"],
    "regprocedure": ["abs(int4)"],
    "regrole": ["postgres"],
    "regtype": ["int4", "text[]"],
    "citext": ["MiXed"],
    "hstore": ["", 'a=>1, "b c"=>NULL'],
    "address": ["192.0.2.1"],
    "pair": ['(1,"a,b")', "(,)"],
    "floatrange": ["[0.30000000000000004,1)"],
    # The server takes no input for these, so they are tested with NULL alone.
    "gtsvector": [],
    "pg_brin_bloom_summary": [],
    "pg_brin_minmax_multi_summary": [],
    "pg_dependencies": [],
    "pg_mcv_list": [],
    "pg_ndistinct": [],
    "pg_node_tree": [],
}
AS_TEXT = [Case(type, "string", values) for type, values in _AS_TEXT.items()]
