"""Range queries to train on, and their counts. Queries are an array of shape (queries, columns, 2),
with the least and the most value of each column."""

import numpy as np

from ouroboros.arrays import Flags, Floats, Indices
from ouroboros.recipes.postgres.sample import FAR, NULL, Column, Sample

_SHAPES = {"=": 0.14, "between": 0.40, ">=": 0.20, "<=": 0.20, "not null": 0.02, "null": 0.04}
_EQUAL, _BETWEEN, _FROM, _UP_TO, _PRESENT, _ABSENT = range(len(_SHAPES))
_ALIKE = 0.4  # The share of queries that ask much the same of each column.
_AROUND_A_ROW = 0.98  # The others take each column from another row, and often match none.


def make_queries(
    sample: Sample, count: int, own: Floats, random: np.random.Generator
) -> tuple[Floats, Flags]:
    """Half of them have the columns and the operators of the user's `own`, if there are any. With
    them comes whether each was put around a row of the sample."""
    width = len(sample.columns)
    odds = np.r_[0.3, 0.8 ** np.arange(width - 1)]  # One column alone needs no network.
    sizes = random.choice(width, count, p=odds / odds.sum())
    named = random.random((count, width)).argsort(axis=1) <= sizes[:, None]
    shapes = random.choice(len(_SHAPES), (count, width), p=list(_SHAPES.values()))
    is_alike = (random.random(count) < _ALIKE)[:, None]
    shapes = np.where(is_alike & (random.random((count, width)) < 0.7), shapes[:, :1], shapes)
    draws = random.random((4, count, width))
    draws = np.where(is_alike, 0.85 * draws[..., :1] + 0.15 * draws, draws)
    if len(own):
        like = own[random.integers(len(own), size=count // 2)]
        named[: len(like)], shapes[: len(like)] = _shapes_of(like)
    is_around = random.random(count) < _AROUND_A_ROW
    rows = random.integers(len(sample), size=(count, width))
    rows = np.where(is_around[:, None], rows[:, :1], rows)
    queries = np.empty((count, width, 2))
    for k, column in enumerate(sample.columns):
        queries[:, k], holds_its_row = _ranges(
            column, rows[:, k], shapes[:, k], draws[..., k], random
        )
        is_around &= holds_its_row | ~named[:, k]
    queries[~named] = NULL, FAR
    return queries, is_around


def _shapes_of(queries: Floats) -> tuple[Flags, Indices]:
    low, high = queries[..., 0], queries[..., 1]
    tests = [low == high, (low > -FAR) & (high < FAR), low > -FAR, high < FAR]
    shapes = np.where(high == NULL, _ABSENT, np.select(tests, range(4), _PRESENT))
    return (low > NULL) | (high < FAR), shapes


def _ranges(
    column: Column, rows: Indices, shapes: Indices, draws: Floats, random: np.random.Generator
) -> tuple[Floats, Flags]:
    count, ordered = len(rows), column.ordered
    first, own = min(column.nulls, len(ordered) - 1), column.values[rows]
    is_null = own == NULL
    centres = np.where(is_null, ordered[random.integers(first, len(ordered), count)], own)
    rare = column.distinct[random.integers(len(column.distinct), size=count)]
    centres = np.where(random.random(count) < 0.05, rare, centres)

    # Each end goes a share of the way to the column's own: by rows, or by different values. That
    # share is any, or small on both sides alike, or nearly all.
    small = np.exp(-np.log(len(ordered)) * draws[0] ** 2)
    kinds = np.where(shapes == _BETWEEN, draws[1], 0.2 + 0.8 * draws[1])
    ends = []
    for way, any_share in enumerate(draws[2:]):
        shares = np.select(
            [kinds < 0.35, kinds < 0.75], [small * any_share, any_share], 1 - any_share**4
        )
        found = []
        for values in (ordered[first:], column.distinct):
            at, end = (
                values.searchsorted(centres).clip(max=len(values) - 1),
                way * (len(values) - 1),
            )
            found.append(values[np.round(at + shares * (end - at)).astype(np.int64)])
        ends.append(np.where(random.random(count) < 0.75, *found))
    low = np.choose(shapes, [centres, ends[0], ends[0], -FAR, -FAR, NULL if column.nulls else -FAR])
    high = np.choose(shapes, [centres, ends[1], FAR, ends[1], FAR, NULL if column.nulls else FAR])
    # Most of those whose row has no value here leave the column out, and so still match that row.
    is_left = is_null & (shapes != _ABSENT) & (random.random(count) < 0.7)
    low, high = np.where(is_left, NULL, low), np.where(is_left, FAR, high)
    return np.column_stack([low, high]), (low <= own) & (own <= high)


def count_rows(sample: Sample, queries: Floats) -> tuple[Indices, Indices]:
    """The rows of the sample that each query matches, and those that each of its ranges does. A
    query looks only at the rows of its narrowest range, and compares their ranks."""
    columns = sample.columns
    ends = list(zip(columns, queries.swapaxes(0, 1), strict=True))
    firsts = np.column_stack([c.ordered.searchsorted(own[:, 0]) for c, own in ends])
    pasts = np.column_stack([c.ordered.searchsorted(own[:, 1], "right") for c, own in ends])
    widths = np.maximum(pasts - firsts, 0)
    ranks = np.array([column.order.argsort() for column in columns], np.uint32)
    counts, narrowest = widths.min(axis=1), widths.argmin(axis=1)
    is_open = (counts > 0) & ((widths < len(sample)).sum(axis=1) > 1)
    for lead, column in enumerate(columns):
        in_order = list(np.ascontiguousarray(ranks[:, column.order]))
        for at in np.flatnonzero(is_open & (narrowest == lead)):
            part, matches = slice(firsts[at, lead], pasts[at, lead]), True
            for k, (first, width) in enumerate(
                zip(firsts[at].tolist(), widths[at].tolist(), strict=True)
            ):
                if k != lead and width < len(sample):
                    matches &= in_order[k][part] - first < width  # Below `first` it wraps round.
            counts[at] = np.count_nonzero(matches)
    return counts, widths


def rows_in_table(sample: Sample, queries: Floats, is_around: Flags) -> Floats:
    """At least 1, as the planner's estimates are. The row that a query was put around is no
    evidence of others. Where the sample has no other, the columns are taken as independent."""
    counts, widths = count_rows(sample, queries)
    scale = sample.table_rows / len(sample)
    others = (counts - is_around) * scale
    shares = np.maximum(widths - is_around[:, None], 0) / len(sample)
    unseen = np.minimum(shares.prod(axis=1) * len(sample), 1) * (scale - 1)
    return np.asarray(np.maximum(is_around + np.where(others > 0, others, unseen), 1))
