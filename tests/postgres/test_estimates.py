"""What the planner does with a model."""

import numpy as np
import pytest
from postgres.plans import CORRELATED, count, own_rows, plan, q_error, rows, usage

from ouroboros import load
from ouroboros.recipes.postgres.estimator import share_from

COLUMNS = ["id", "size", "weight", "price", "cost", "day", "sent", "paid"]
GROW = """INSERT INTO orders SELECT id + 20000, size, weight, price, cost, day + 200,
          sent + interval '200 days', paid + interval '200 days', note FROM orders ORDER BY id"""


def nested_pairs(db, pairs):
    """Of a predicate and one that it implies."""
    random = np.random.default_rng(0)
    values = {
        name: db.execute(
            f"SELECT array_agg(x::text ORDER BY x) "
            f"FROM (SELECT DISTINCT {name} FROM orders WHERE {name} IS NOT NULL) AS t(x)"
        ).fetchone()[0]
        for name in COLUMNS
    }
    for _ in range(pairs):
        narrow, wide = [], ["true"]
        for name in random.choice(COLUMNS, random.integers(1, 5), replace=False):
            own = values[name]
            steps = np.cumsum(np.floor(len(own) ** random.random(3)) - 1)
            places = (random.integers(-5, len(own)) + np.r_[0, steps]).clip(0, len(own) - 1)
            a, b, c, d = (f"'{own[int(k)]}'" for k in places)
            narrow.append(
                random.choice(
                    [
                        f"{name} BETWEEN {b} AND {c}",
                        f"{name} = {b}",
                        f"{name} > {b} AND {c} > {name}",
                    ]
                )
            )
            wide.append(
                random.choice(
                    [
                        f"{name} BETWEEN {a} AND {d}",
                        f"{name} >= {b}",
                        f"{name} <= {c}",
                        f"{name} IS NOT NULL",
                        "true",
                    ]
                )
            )
        yield " AND ".join(narrow), " AND ".join(wide)


@pytest.mark.parametrize(
    "where",
    [
        CORRELATED,
        "size BETWEEN 70 AND 90 AND weight >= 75::real AND 170 < price",
        "day >= '2024-06-01' AND sent > '2024-06-01' AND id > 15000",
        "cost < 0 AND paid <= '2025-01-01' AND size <= 40",
        "cost IS NULL AND paid IS NULL",
    ],
)
def test_correlated_columns_are_estimated_better(db, where):
    truth = count(db, where)
    assert q_error(rows(db, where), truth) < 1.2 < 1.7 < q_error(own_rows(db, where), truth)


@pytest.mark.parametrize(
    "where",
    [
        *("size = 0", "size > 99", "size >= 101", "size < 0", "size < 5000000000", "id = 777"),
        *("cost <= 0", "cost > 0", "cost IS NULL", "cost IS NOT NULL", "cost <= '-1e300'"),
        *(
            "weight = 'NaN'",
            "weight > 1000",
            "price < 1e500",
            "price > 'NaN'",
            "size > 5 AND size < 6",
        ),
        *("day = '2024-03-03'", "day > timestamp '2024-07-17 12:00'", "day < 'infinity'"),
        *(
            "sent < date '2024-01-03'",
            "paid > '-infinity'",
            "paid < timestamp '294276-12-31 23:00'",
        ),
        "sent < now() - interval '1000 years'",
    ],
)
def test_one_column_is_nearly_exact_and_no_comparison_matches_null(db, where):
    assert rows(db, where) == pytest.approx(count(db, where), rel=0.01, abs=3)
    assert usage(db)[0]["estimates"] == 2


def test_a_time_zone_moves_the_constant(db):
    db.execute("SET timezone = 'Pacific/Kiritimati'")
    for where in ("paid < date '2024-01-05'", "sent < timestamptz '2024-01-04 00:00+00'"):
        assert rows(db, where) == pytest.approx(count(db, where), abs=12)


@pytest.mark.parametrize(
    ("name", "narrow", "wide"),
    [
        ("weight", ">= 1e-100", "> 0"),
        ("weight", ">= 1e-95", "> 1e-100"),
        ("weight", "= 'Infinity'", "> 1e30"),
        ("weight", "= 'NaN'", "> 'Infinity'"),
        ("weight", "<= 1e35", "< 1e36"),
        ("day", ">= '2024-03-02'", "> '2024-03-01'"),
        ("sent", "< '2024-11-03 05:50Z'::timestamptz", "< '2024-11-03 06:10Z'::timestamptz"),
        ("sent", "<= '2024-11-03 04:59:59Z'::timestamptz", "<= '2024-11-03 05:00Z'::timestamptz"),
    ],
)
def test_a_wider_predicate_is_a_wider_range(db, name, narrow, wide):
    db.execute("SET timezone = 'America/New_York'")
    call = "SELECT ouroboros.ranges('orders', %s::name[], %s)"
    inner, outer = (
        db.execute(call, [[name], f"SELECT FROM orders WHERE {name} {each}"]).fetchone()[0]
        for each in (narrow, wide)
    )
    assert outer[0] <= inner[0] <= inner[1] <= outer[1]


def test_the_estimate_is_the_bundles_own(db, bundles):
    wheres = [where for pair in nested_pairs(db, 50) for where in pair if "id = " not in where]
    for where in wheres:
        call = "SELECT * FROM ouroboros.ranges('orders', %s::name[], %s)"
        for (ranges,) in db.execute(call, [COLUMNS, f"SELECT FROM orders WHERE {where}"]):
            share = share_from(load(bundles[0]).predict([ranges]))[0]
            is_empty = (np.diff(ranges)[::2] < 0).any()
            assert rows(db, where) == max(round(20000 * share * (not is_empty)), 1), where


@pytest.mark.parametrize(
    "change",
    ["SELECT", GROW, f"{GROW}; UPDATE orders SET size = -size WHERE id > 39000; ANALYZE"],
    ids=["as trained", "grown", "analyzed"],
)
def test_a_wider_predicate_never_gets_a_smaller_estimate(db, change):
    db.execute(change)
    whole = rows(db, "true")
    for narrow, wide in nested_pairs(db, 1500):
        assert rows(db, narrow) <= rows(db, wide) <= whole, (narrow, wide)


def test_other_clauses_keep_the_planners_estimate(db):
    for other in (
        "note = 'n1'",
        "size IN (1, 2)",
        "size <> 3",
        "size < id",
        "size + 1 < 9",
        "(size < 3 OR id < 9)",
    ):
        assert rows(db, other) == own_rows(db, other)
        share = own_rows(db, other) / 20000
        assert rows(db, f"{CORRELATED} AND {other}") == pytest.approx(
            share * rows(db, CORRELATED), abs=1.5
        )


def test_estimates_follow_the_tables_growth(db):
    before, later = rows(db, CORRELATED), "sent > '2024-10-01' AND size < 30"
    assert rows(db, later) == 1
    db.execute(GROW)
    for step in ("SELECT", "ANALYZE"):
        db.execute(step)
        assert rows(db, CORRELATED) == pytest.approx(2 * before, rel=0.05)
        for where in (later, "id <= 10000", "id > 30000", "id = 30000", "day = '2024-12-01'"):
            assert q_error(rows(db, where), count(db, where)) < 1.2, (step, where)


def test_joins_parallel_scans_and_unions_are_planned_on_it(db):
    said = rows(db, CORRELATED)
    db.execute(
        "CREATE TABLE lines AS SELECT k % 20000 + 1 AS id, k "
        "FROM generate_series(1, 40000) AS k; ANALYZE lines"
    )
    assert rows(db, CORRELATED, "orders JOIN lines USING (id)") == pytest.approx(2 * said, rel=0.02)
    assert (
        rows(db, CORRELATED, "(TABLE orders UNION ALL TABLE orders) AS both_ JOIN lines USING (id)")
        > said
    )
    loop = plan(db, f"SELECT * FROM orders JOIN lines USING (id) WHERE k = 5 AND {CORRELATED}")
    assert loop["Node Type"] == "Nested Loop" and loop["Plans"][1]["Plan Rows"] == 1
    db.execute(
        "SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0; "
        "SET min_parallel_table_scan_size = 0"
    )
    gather = plan(db, f"SELECT * FROM orders WHERE {CORRELATED}")
    assert (gather["Plan Rows"], gather["Plans"][0]["Plan Rows"]) == (said, round(said / 2.4))


def test_a_partition_has_a_model_of_its_own(db):
    said = rows(db, CORRELATED)
    db.execute("CREATE TABLE whole (LIKE orders) PARTITION BY RANGE (id)")
    db.execute("ALTER TABLE whole ATTACH PARTITION orders FOR VALUES FROM (0) TO (50000)")
    assert rows(db, CORRELATED, "whole") == said
    db.execute("CREATE TABLE rest PARTITION OF whole DEFAULT; CREATE TABLE one AS SELECT 1 AS k")
    db.execute("VACUUM ANALYZE rest, one")
    assert rows(db, CORRELATED, "whole, one") == pytest.approx(said, abs=1)


def test_results_are_the_same_with_and_without_it(db):
    db.execute("CREATE INDEX ON orders (size); CREATE INDEX ON orders (day, weight)")
    changed = 0
    opposed = "size < 40 AND weight > 60", "true"  # PostgreSQL expects many rows.
    for narrow, wide in [opposed, (CORRELATED, "true"), *nested_pairs(db, 60)]:
        query = f"""SELECT count(*), sum(a.id * b.id)
                    FROM (SELECT * FROM orders WHERE {narrow}) AS a
                    JOIN (SELECT * FROM orders WHERE {wide}) AS b USING (id)"""
        results, plans = [], []
        for setting in ("off", "on"):
            db.execute(f"SET ouroboros.enabled = {setting}")
            results.append(db.execute(query).fetchall())
            plans.append(db.execute(f"EXPLAIN (COSTS off) {query}").fetchall())
        assert results[0] == results[1], query
        changed += plans[0] != plans[1]
    assert changed


def test_prepared_statements_follow_the_setting(db):
    db.execute(f"PREPARE fixed AS SELECT * FROM orders WHERE {CORRELATED}")
    db.execute(
        "PREPARE open(int) AS SELECT * FROM orders WHERE size < $1 AND weight < 6 AND price < 13"
    )
    assert (
        plan(db, "EXECUTE fixed")["Plan Rows"]
        == plan(db, "EXECUTE open(5)")["Plan Rows"]
        == rows(db, CORRELATED)
    )
    theirs = own_rows(db, CORRELATED)
    plan(db, "EXECUTE fixed")
    db.execute("SET ouroboros.enabled = off")
    assert plan(db, "EXECUTE fixed")["Plan Rows"] == theirs
    assert "is off" in usage(db)[0]["problem"]


def test_a_function_that_plans_while_the_planner_calls_it(db):
    db.execute("CREATE TABLE other AS SELECT 5 AS five")
    db.execute("""CREATE FUNCTION five() RETURNS int STABLE LANGUAGE plpgsql AS
                  'BEGIN RETURN (SELECT five FROM other WHERE five > 0); END'""")
    assert rows(db, CORRELATED.replace("5", "five()")) == rows(db, CORRELATED)
