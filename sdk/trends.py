"""Which inputs a target seems to rise or fall with, when the other inputs stay the same."""

from collections.abc import Sequence

import numpy as np

from ouroboros.arrays import Floats

MOST_INPUTS = 100
_MOST_ROWS, _KNOTS = 20_000, 7
_SURE = 4  # Standard errors.
_LEAST_MOVE = 0.1  # Of the target's deviation.
_MOST_AGAINST = 0.15  # Of the whole move.


def trends(inputs: Floats, target: Floats, unordered: Sequence[bool]) -> list[int]:
    """1, -1 or 0 for each input. The target's rank is fitted as a sum of one curve for each input's
    rank. A trend is a curve that clearly moves one way, where no quarter of the rows, by any other
    input, clearly goes the other. A missing value is NaN. An `unordered` input has no trend."""
    count = inputs.shape[1]
    picks = np.random.default_rng(0).permutation(len(inputs))[:_MOST_ROWS]
    y = ranks(target[picks])
    columns = (
        _by_target(x, y) if is_code else x
        for x, is_code in zip(inputs[picks].T, unordered, strict=True)
    )
    ranked = np.column_stack([np.where(np.isnan(x), 0.5, _present_ranks(x)) for x in columns])
    knots = min(_KNOTS, len(y) // (8 * count))
    if count > MOST_INPUTS or knots < 1 or not y.std():
        return [0] * count
    # Each feature is a ramp over one stretch of an input, so its weight is the move there.
    ramps = [_ramps(column, knots) for column in ranked.T]
    gaps = np.isnan(inputs[picks])
    features = np.hstack([*ramps, gaps[:, gaps.any(axis=0)]])
    features, y = features - features.mean(axis=0), (y - y.mean()) / y.std()
    inverse = np.linalg.inv(features.T @ features + 1e-6 * np.eye(features.shape[1]))
    moves = inverse @ (features.T @ y)
    residual = y - features @ moves
    covariance = inverse * max(residual.var(), 1e-6)

    found, ends = [], np.cumsum([0, *(each.shape[1] for each in ramps)])
    for k in range(count):
        own = slice(ends[k], ends[k + 1])
        move, error = moves[own].sum(), np.sqrt(covariance[own, own].sum())
        way = int(np.sign(move))
        against = np.maximum(-way * moves[own] - np.sqrt(covariance.diagonal()[own]), 0).sum()
        clear = abs(move) > max(_SURE * error, _LEAST_MOVE) and against < _MOST_AGAINST * abs(move)
        alone = way * (residual + features[:, own] @ moves[own])
        found.append(way if clear and not unordered[k] and not _reverses(ranked, k, alone) else 0)
    return found


def ranks(values: Floats) -> Floats:
    """From 0 to 1. Equal values share one."""
    ordered = np.sort(values)
    return (ordered.searchsorted(values) + ordered.searchsorted(values, "right")) / (
        2 * len(values)
    )


def _present_ranks(values: Floats) -> Floats:
    present = ~np.isnan(values)
    return ranks(values) / max(present.mean(), 1e-9)  # A NaN sorts last.


def _by_target(codes: Floats, y: Floats) -> Floats:
    """Each category as the mean target of its rows."""
    _, which = np.unique(codes, return_inverse=True)
    return np.asarray((np.bincount(which, y) / np.bincount(which))[which])


def _ramps(ranked: Floats, knots: int) -> Floats:
    edges = np.unique(np.quantile(ranked, np.linspace(0, 1, knots + 1), method="nearest"))
    return np.clip((ranked[:, None] - edges[:-1]) / np.diff(edges), 0, 1)


def _reverses(ranked: Floats, k: int, alone: Floats) -> bool:
    for other in np.delete(ranked, k, axis=1).T:
        quarters = (4 * other).astype(int)
        for rows in (quarters == each for each in np.unique(quarters)):
            x, y = ranked[rows, k] - ranked[rows, k].mean(), alone[rows] - alone[rows].mean()
            slope = x @ y / (x @ x + 1e-12)
            if slope < -_LEAST_MOVE and x @ y < -_SURE * np.sqrt(x @ x * y.var()):
                return True
    return False
