"""The tables of the Stats Stack Exchange site, and queries on them."""

import csv
import gzip
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

import numpy as np
import psycopg

from bench.common import shared

Connection = psycopg.Connection[Any]
Counted = list[tuple[str, int]]  # Each with what follows FROM, and its true number of rows.

FOLDER = "data/tables/stats"
COLUMNS = {
    "posts": "PostTypeId,CreationDate,Score,ViewCount,AnswerCount,CommentCount,FavoriteCount",
    "users": "Reputation,CreationDate,Views,UpVotes,DownVotes",
    "badges": "Date",
}


def load_tables(db: Connection) -> None:
    for table in COLUMNS:
        text = gzip.decompress(shared(f"{FOLDER}/{table}.csv.gz").read_bytes()).decode()
        names = text.partition("\n")[0].strip().split(",")
        typed = (f"{name} {'timestamp' if 'Date' in name else 'int'}" for name in names)
        db.execute(f"CREATE TABLE {table} ({', '.join(typed)}, PRIMARY KEY (Id))")
        with db.cursor().copy(f"COPY {table} FROM STDIN (FORMAT csv, HEADER)") as copy:
            copy.write(text)
    db.execute("CREATE INDEX ON posts (OwnerUserId); CREATE INDEX ON badges (UserId)")
    db.execute("CREATE TABLE padded AS TABLE posts UNION ALL TABLE posts LIMIT 100000")
    db.execute("VACUUM ANALYZE")


def single_table() -> Counted:
    rows = csv.DictReader(shared(f"{FOLDER}/single_table.csv").read_text().splitlines())
    return [(re.sub(r".* FROM |;", "", row["query"]), int(row["rows"])) for row in rows]


def _posts_queries() -> Any:
    return np.loadtxt(shared(f"{FOLDER}/posts_queries.csv.gz"), np.int64, delimiter=",", skiprows=1)


def _on_posts(ends: Any, widest: Any) -> str:
    """A low end at its least value means no predicate. Just above it, only the high end counts."""
    parts = ["true"]
    for name, (low, high), (least, most) in zip(
        COLUMNS["posts"].split(","), ends, widest, strict=True
    ):
        spelled = [
            f"'{datetime.fromtimestamp(end, UTC):%F %T}'" if "Date" in name else str(end)
            for end in (low, high)
        ]
        parts += [f"p.{name} >= {spelled[0]}"] * int(
            low > least + 1 or (low > least and high == most)
        )
        parts += [f"p.{name} <= {spelled[1]}"] * int(high < most)
    return f"posts AS p WHERE {' AND '.join(parts)}"


def _widest(ends: Any) -> Any:
    return np.c_[ends[..., 0].min(axis=0), ends[..., 1].max(axis=0)]


def held_out_posts() -> Counted:
    """The last fifth. No model here is trained on any of the file."""
    table = _posts_queries()
    ends = table[:, :-1].reshape(len(table), -1, 2)
    widest, first = _widest(ends), len(table) * 4 // 5
    return [
        (_on_posts(each, widest), int(n))
        for each, n in zip(ends[first:], table[first:, -1], strict=True)
    ]


def nested_pairs(count: int) -> Iterator[tuple[str, str]]:
    """A query of the file, and the same with one end moved out to that of another query."""
    ends, random = _posts_queries()[:, :-1].reshape(-1, 7, 2), np.random.default_rng(0)
    widest = _widest(ends)
    while count:
        narrow, other = ends[random.integers(len(ends), size=2)]
        wide, at = narrow.copy(), (random.integers(7), random.integers(2))
        wide[at] = (max if at[1] else min)(narrow[at], other[at])
        if (wide != narrow).any():
            count -= 1
            yield _on_posts(narrow, widest), _on_posts(wide, widest)


def joins(count: int) -> Iterator[str]:
    """Of two or three tables, each with the predicates of one of the counted queries."""
    random, on = np.random.default_rng(0), dict[str, list[str]]()
    for query, _ in single_table():
        on.setdefault(query[0], []).append(query.partition(" WHERE ")[2] or "true")
    on["p"] = [query.partition(" WHERE ")[2] for query, _ in held_out_posts()]
    for k in range(count):
        p, u, b = (random.choice(on[table]) for table in "pub")
        badges = f"JOIN badges AS b ON b.UserId = u.Id AND {b} " * (k % 2)
        yield f"posts AS p JOIN users AS u ON u.Id = p.OwnerUserId {badges}WHERE {p} AND {u}"
