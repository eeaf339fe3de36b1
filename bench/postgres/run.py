"""The extension beside PostgreSQL's own estimates, with default and with MCV statistics.

PAIRS sets the number of nested pairs, and JOINS that of the queries whose plans are compared.
"""

import os
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from statistics import median
from typing import Any

import numpy as np

from bench.common import OUROBOROS, Skipped, report, timed
from bench.postgres import workload
from bench.postgres.workload import COLUMNS, Connection
from integrations.postgres.server import Server, running

Row = dict[str, object]

_SIDES = "PostgreSQL", "with MCV statistics", "ours"
_PLANNED = """
    CREATE FUNCTION planned(query text, OUT estimate float8, OUT ms float8) LANGUAGE plpgsql AS $$
    DECLARE found json;
    BEGIN
      EXECUTE 'EXPLAIN (FORMAT JSON, SUMMARY) SELECT 1 FROM ' || query INTO found;
      estimate := found -> 0 -> 'Plan' ->> 'Plan Rows';
      ms := found -> 0 ->> 'Planning Time';
    END $$"""


def run() -> None:
    if not shutil.which("pg_config"):
        raise Skipped("it needs postgresql-15 and postgresql-server-dev-15")
    with running() as server, server.connect() as db:
        db.execute(f"CREATE EXTENSION ouroboros; {_PLANNED}")
        workload.load_tables(db)
        report("postgres_training", list(_train(server, db)))
        report("postgres", list(_estimates(db)))
        report("postgres_planning", list(_planning(server, db)))
        _plans(db)


def _train(server: Server, db: Connection) -> Iterator[Row]:
    for table, columns in (COLUMNS | {"padded": COLUMNS["posts"]}).items():
        words = "postgres", "train", server.address(), table, "--columns", columns, "--install"
        done = timed([*OUROBOROS, *words])
        assert done.status == 0, table
        ((rows,),) = db.execute(f"SELECT count(*) FROM {table}")
        query = "SELECT length(bundle) FROM ouroboros.models WHERE relation = %s::regclass"
        ((size,),) = db.execute(query, [table])
        yield {
            "table": table,
            "rows": rows,
            "s": done.seconds,
            "peak MB": done.megabytes,
            "kB": size / 1000,
        }


@contextmanager
def _under(db: Connection, side: str) -> Iterator[None]:
    with db.transaction(force_rollback=True):
        db.execute(f"SET LOCAL ouroboros.enabled = {side == 'ours'}")
        for table in ("posts", "users") if "MCV" in side else ():
            db.execute(f"CREATE STATISTICS {table}_mcv (mcv) ON {COLUMNS[table]} FROM {table}")
            db.execute(f"ANALYZE {table}")
        yield


def _planned(db: Connection, queries: Sequence[str]) -> Any:
    """(queries, 2): the estimate, and the milliseconds of planning."""
    call = """SELECT estimate, ms FROM unnest(%s::text[]) WITH ORDINALITY AS q(query, n),
              planned(query) ORDER BY n"""
    parts = (list(queries[at : at + 5000]) for at in range(0, len(queries), 5000))
    return np.concatenate([db.execute(call, [part]).fetchall() for part in parts])


def _estimates(db: Connection) -> Iterator[Row]:
    counted = {"posts_queries": workload.held_out_posts(), "single_table": workload.single_table()}
    for query, rows in (each for own in counted.values() for each in own[::40]):
        assert db.execute(f"SELECT count(*) FROM {query}").fetchall() == [(rows,)], query
    pairs = [
        query
        for pair in workload.nested_pairs(int(os.environ.get("PAIRS", 100_000)))
        for query in pair
    ]
    for side in _SIDES:
        row: Row = {"estimates": side}
        with _under(db, side):
            for name, own in counted.items():
                ratios = _planned(db, [query for query, _ in own])[:, 0] / [
                    max(n, 1) for _, n in own
                ]
                errors = np.percentile(np.maximum(ratios, 1 / ratios), [50, 95, 99])
                row[f"{name}, q-error p50 / p95 / p99"] = " / ".join(f"{e:.2f}" for e in errors)
            narrow, wide = _planned(db, pairs)[:, 0].reshape(-1, 2).T
        yield row | {f"out of order, of {len(wide):,}": int((wide < narrow).sum())}


def _planning(server: Server, db: Connection) -> Iterator[Row]:
    """The sides take turns, on one connection."""
    kinds = {
        "single_table": [query for query, _ in workload.single_table()],
        "posts_queries": [query for query, _ in workload.held_out_posts()[:250]],
        "joins": list(workload.joins(100)),
    }
    for name, queries in kinds.items():
        times: dict[str, list[float]] = {"PostgreSQL": [], "ours": []}
        for side in list(times) * 40:
            with _under(db, side):
                times[side].append(1000 * _planned(db, queries)[:, 1].mean())
        yield _compared(name, times)
    times = {"PostgreSQL": [], "ours": []}
    for side in list(times) * 10:
        with _under(db, side):
            sent = (
                f"EXPLAIN (FORMAT JSON, ANALYZE) SELECT 1 FROM {each}"
                for each in kinds["posts_queries"][:50]
            )
            plans = [db.execute(each).fetchall()[0][0][0] for each in sent]
            times[side].append(1000 * median(plan["Planning Time"] for plan in plans))
    yield _compared("posts_queries, each sent and run in turn", times)
    times = {"PostgreSQL": [], "ours": []}
    for side in list(times) * 20:
        with server.connect() as fresh, _under(fresh, side):
            times[side].append(1000 * _planned(fresh, kinds["posts_queries"][:1])[0, 1])
    yield _compared("a connection's first query", times)


def _compared(name: str, times: dict[str, list[float]]) -> Row:
    ratio = median(a / b for a, b in zip(times["ours"], times["PostgreSQL"], strict=True))
    return {
        "planning": name,
        **{f"{side}, us": median(own) for side, own in times.items()},
        "ratio": ratio,
    }


def _plans(db: Connection) -> None:
    """A query whose plan changes is run five times each way, and the best time counts."""
    queries = list(workload.joins(int(os.environ.get("JOINS", 300))))
    queries += [query for query, _ in workload.single_table()]
    changed: list[dict[str, Any]] = []
    for query in queries:
        plans, results, best = {}, set(), {"PostgreSQL": np.inf, "ours": np.inf}
        for side in best:
            with _under(db, side):
                plans[side] = db.execute(
                    f"EXPLAIN (COSTS off) SELECT count(*) FROM {query}"
                ).fetchall()
        for side in list(best) * 5 * (plans["ours"] != plans["PostgreSQL"]):
            with _under(db, side):
                started = time.perf_counter()
                results.add(db.execute(f"SELECT count(*) FROM {query}").fetchall()[0])
                best[side] = min(best[side], 1000 * (time.perf_counter() - started))
        assert len(results) <= 1, query
        changed += [{"query": query, **best, "ratio": best["ours"] / best["PostgreSQL"]}] * len(
            results
        )
    report("postgres_changed_plans", sorted(changed, key=lambda row: row["ratio"]), show=False)
    ratios = np.array([row["ratio"] for row in changed])
    summary: Row = {"queries": len(queries), "changed plan": len(changed)}
    summary |= {
        "10% faster": int((ratios < 1 / 1.1).sum()),
        "10% slower": int((ratios > 1.1).sum()),
    }
    summary |= {"best ratio": ratios.min(initial=1), "worst ratio": ratios.max(initial=1)}
    summary |= {
        f"{side}, ms in all": sum(row[side] for row in changed) for side in ("PostgreSQL", "ours")
    }
    report("postgres_plans", [summary])
