"""The scenarios are written in Postgres's SQL. This says the same to MySQL."""

import re

SERIES = (
    r"(with recursive series (i) as (select \1 from dual where \1 <= \2"
    r" union all select i + 1 from series where i < \2) select i from series) series"
)

REWRITES = [
    (r"^alter table \S+ alter \w+ set storage external$", "do 0"),
    (r"^(select|create type mood .*)$", "do 0"),
    (r"\bmood mood\b", "mood enum('sad', 'glad')"),
    (r"generate_series\((\w+), (\w+)\) i", SERIES),
    (r"(\w+|'[^']*')::text", r"cast(\1 as char)"),
    (r"(\w+)::numeric(\(.*?\))", r"cast(\1 as decimal\2)"),
    (r"md5\(((?:[^()]|\([^()]*\))*)\)", r"left(sha2(\1, 256), 32)"),
    (r"\brandom\(\)", "rand()"),
    (r"^(alter table \w+ alter \w+ type text) using 'x'$", r"\1"),
    (r"\balter (\w+) type (\w+(?:\(.*?\))?)", r"modify \1 \2"),
    (r"\btext (primary key|default)", r"varchar(200) \1"),
    (r"\b(modify \w+) text", r"\1 varchar(200)"),
    (r"\btext\b", "longtext"),
    (r"\bbytea\b", "longblob"),
    (r"\brename (?!to\b|column\b|table\b)(\w+) to", r"rename column \1 to"),
    (r"\bdrop constraint t_pkey", "drop primary key"),
    (r"\(like (\w+) including all\)", r"like \1"),
    (r"^(drop schema \w+) cascade", r"\1"),
    (r"^release (\w+)", r"release savepoint \1"),
    (r"^insert (.*)\bon conflict do nothing", r"insert ignore \1"),
]


def split(statements):
    """At each semicolon outside quotes."""
    parts = re.findall(r"""(?:[^;'"`]|'[^']*'|"[^"]*"|`[^`]*`)+""", statements)
    return [part.strip() for part in parts if part.strip()]


def to_mysql(statement):
    """Returns one statement or more."""
    if tables := re.fullmatch(r"truncate (.*)", statement):
        return [f"truncate {table}" for table in tables[1].split(",")]
    for pattern, replacement in REWRITES:
        statement = re.sub(pattern, replacement, statement, flags=re.S)
    return [statement]
