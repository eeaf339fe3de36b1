"""What the PostgreSQL recipe does without a server, against brute force."""

import numpy as np
import pytest

from ouroboros.recipes.postgres.estimator import _FirstEstimates
from ouroboros.recipes.postgres.queries import count_rows, make_queries, rows_in_table
from ouroboros.recipes.postgres.sample import ALL, FAR, NULL, Column, Sample, Shares

RANDOM = np.random.default_rng(0)
VALUES = {
    "few": (1, RANDOM.choice([0, 1, 100, NULL], 3000)),
    "skewed": (1, np.floor(RANDOM.pareto(0.4, 3000)).clip(max=1e18)),
    "unique": (1, RANDOM.permutation(3000) * 7.0),
    "real": (0, np.r_[RANDOM.normal(size=2000).round(2), [0, FAR, -FAR, NULL] * 250]),
    "absent": (1, np.full(3000, NULL)),
    "constant": (0, np.zeros(3000)),
}
COLUMNS = [Column(name, step, 0, 0, values) for name, (step, values) in VALUES.items()]
SAMPLE, NONE = Sample(COLUMNS, 3000), np.empty((0, len(COLUMNS), 2))


def test_counts_are_those_of_brute_force():
    queries, is_around = make_queries(SAMPLE, 2000, NONE, np.random.default_rng(1))
    table = np.column_stack([column.values for column in COLUMNS])
    inside = (queries[:, None, :, 0] <= table) & (table <= queries[:, None, :, 1])
    counts, widths = count_rows(SAMPLE, queries)
    assert (counts == inside.all(axis=2).sum(axis=1)).all() and (widths == inside.sum(axis=1)).all()
    assert counts[is_around].all() and is_around.mean() > 0.5 and not counts.all()
    assert (rows_in_table(SAMPLE, queries, is_around) == np.maximum(counts, 1)).all()


def test_half_of_the_queries_look_like_the_users():
    own = np.tile([NULL, FAR], (1, len(COLUMNS), 1))
    own[0, 1:3] = (5, FAR), (14, 14)
    like = make_queries(SAMPLE, 200, own, np.random.default_rng(1))[0][:100]
    assert (like[:, 1, 1] == FAR).all() and (like[:, 2, 0] == like[:, 2, 1]).all()
    assert (like[:, [0, 3, 4, 5]] == (NULL, FAR)).all() and len(np.unique(like[:, 2])) > 50


def share(shares, low, high):
    return (
        np.interp(high, shares.knots, shares.up_to) - np.interp(low, shares.knots, shares.below)
    ) / ALL


@pytest.mark.parametrize("column", COLUMNS, ids=VALUES)
def test_a_columns_shares_are_close_to_the_truth(column):
    shares, ordered = Shares.of(column, 3000), column.ordered
    assert (np.diff([shares.knots, shares.below, shares.up_to]) >= 0).all()
    low, high = np.sort(np.random.default_rng(1).choice(ordered, (2, 3000)), axis=0)
    truth = (ordered.searchsorted(high, "right") - ordered.searchsorted(low)) / 3000
    assert np.abs(share(shares, low, high) - truth).max() < 0.015
    assert share(shares, NULL, FAR) == 1
    assert share(shares, -FAR, FAR) == pytest.approx(np.mean(ordered != NULL), abs=1e-6)


def test_the_tree_is_exact_for_a_chain_of_columns_with_few_values():
    random = np.random.default_rng(2)
    a = random.integers(0, 9, 4000)
    values = [a // 3, np.where(a < 2, NULL, -a), a, a % 2]
    sample = Sample([Column("", 1, 0, 0, own * 1.0) for own in values], 4000)
    queries, _ = make_queries(sample, 1000, np.empty((0, 4, 2)), random)
    said = 4000 * np.exp(_FirstEstimates(sample).inputs_for(queries)[:, -1])
    assert said == pytest.approx(count_rows(sample, queries)[0], rel=0.01, abs=2)


def test_one_value_has_its_own_share():
    few, _, unique, *_ = (Shares.of(column, 3000) for column in COLUMNS)
    assert share(few, 2, 99) == share(few, 101, FAR) == share(few, -FAR, -1) == 0
    each = np.arange(3000) * 7.0
    assert share(unique, each, each) * 3000 == pytest.approx(1, abs=0.01)
    # In a sample of a hundredth, values that never repeat are taken to be unique in the table too.
    assert np.median(share(Shares.of(COLUMNS[2], 300_000), each, each)) * 300_000 == pytest.approx(
        1, abs=0.1
    )
