"""Learns a filter's table from keys and real non-members: its features, weights and threshold.

The table is a logistic regression on the runtime's built-in features, with weights of one byte.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ouroboros import _runtime
from ouroboros.arrays import Flags, Floats
from ouroboros.formats.tables.filter_keys import FilterKeys
from ouroboros.recipes.filter_budget import Rates
from ouroboros.recipes.filter_queries import MILLION
from ouroboros.recipes.filter_sample import Sample

_RUNS = (2, 3, 4)
_SLOT_BITS = range(6, 21)
_FIRST_SIZE = 0.03  # Of a plain filter's bytes, for the table while its features are chosen.
_MOST_GRIDS = 8
_GAIN = 0.995  # A further grid costs time, so it must shrink the filter to this.
_STEPS = 40
_DECAY = 1.0  # The penalty on squared weights, in units of one row's loss.
_WHOLE = 63  # The shift of an input that a grid does not divide.
_MANTISSA = 52
# The rate is planned this much lower, so that a measurement on other queries seldom exceeds it.
_MARGIN = 0.95


@dataclass(frozen=True)
class Features:
    """As in runtime/cpp/structures/filter/table.h."""

    slot_bits: int
    run: int = 0
    origins: tuple[float, ...] = ()
    shifts: tuple[int, ...] = ()


class _Rows:
    """The slots of some keys or queries: a sparse matrix of counts."""

    def __init__(self, keys: FilterKeys, features: Features) -> None:
        self._width = 1 << features.slot_bits
        self._slots, self._counts = _runtime.slots_of(
            keys, features.slot_bits, features.run, features.origins, features.shifts
        )
        self._starts = np.cumsum(self._counts) - self._counts

    def __len__(self) -> int:
        return len(self._counts)

    def scores(self, weights: Floats) -> Floats:
        return np.add.reduceat(weights[self._slots], self._starts)

    def totals(self, of_rows: Floats) -> Floats:
        """For each slot, the sum over the rows that have it."""
        each = np.repeat(of_rows, self._counts)
        return np.bincount(self._slots, each, self._width).astype(np.float64, copy=False)


@dataclass(frozen=True, eq=False)
class Table:
    features: Features
    weights: Floats  # Whole numbers, from -127 to 127.
    unit: float  # The log-odds that a weight of 1 stands for.
    bias: float  # Of the log-odds.
    threshold: float
    passes: int  # Millionths of the stated queries, with room for the error of a sample.
    size: float  # Of the whole filter.

    def scores(self, keys: FilterKeys) -> Floats:
        return _Rows(keys, self.features).scores(self.weights)

    def passes_each(self, keys: FilterKeys) -> Flags:
        """In pieces, since a text has a slot for each of its bytes."""
        count = len(keys.numbers)
        pieces = np.array_split(np.arange(count), -(-count // 2**16))
        return np.concatenate([self.scores(keys.take(each)) > self.threshold for each in pieces])

    def tensors(self) -> dict[str, NDArray[Any]]:
        return {
            "passes": np.array([self.passes], np.uint32),
            "table.weights": (self.weights + 128).astype(np.uint8),
            "table.threshold": np.array([self.threshold]),
            "table.run": np.array([self.features.run], np.uint32),
            "table.origins": np.array(self.features.origins, np.float64),
            "table.shifts": np.array(self.features.shifts, np.uint8),
        }

    def describe(self) -> str:
        run, inputs = self.features.run, max(len(self.features.origins), 1)
        grids = len(self.features.shifts) // inputs
        over = [f"runs of {run} bytes"] * bool(run)
        over += [f"{grids} grid{'s' * (grids > 1)}"] * bool(grids)
        return f"{len(self.weights):,} weights for {' and '.join(over)}"


def with_margin(rates: Rates) -> Rates:
    return Rates(max(rates.fpr * _MARGIN, 1e-9), rates.near)


class TableSearch:
    def __init__(self, keys: FilterKeys, count: int, sample: Sample, rates: Rates) -> None:
        """`keys` are some of the `count` distinct keys, taken at random."""
        self._keys, self._count, self._sample = keys, count, sample
        self._rates = with_margin(rates)

    def best(self, report: Callable[[str], None]) -> Table:
        """Longer runs, more grids, and then other sizes, each while the filter gets smaller."""
        origins, top_bits = _scales(self._keys)
        bits = round(math.log2(_FIRST_SIZE * self._rates.plain_bytes(self._count)))
        bare = Features(min(max(bits, _SLOT_BITS[0]), _SLOT_BITS[-1]), origins=origins)

        def fitted(features: Features) -> Table:
            table = self._fitted(features)
            report(f"{table.describe()} would make a filter of {table.size:,.0f} bytes")
            return table

        best = None
        for run in _RUNS if self._keys.offsets is not None else ():
            table = fitted(replace(bare, run=run))
            if best is not None and table.size >= best.size:
                break
            best = table
        for _ in range(_MOST_GRIDS if top_bits else 0):
            features = bare if best is None else best.features
            grid = self._next_grid(best, bare, top_bits)
            table = fitted(replace(features, shifts=features.shifts + grid))
            if best is not None and table.size >= _GAIN * best.size:
                break
            best = table
        assert best is not None  # Any key has bytes or an input.
        for step in (1, -1):
            while (bits := best.features.slot_bits + step) in _SLOT_BITS:
                table = fitted(replace(best.features, slot_bits=bits))
                if table.size >= best.size:
                    break
                best = table
            if best.features.slot_bits != bare.slot_bits:
                break
        return best

    def _fitted(self, features: Features) -> Table:
        keys, others = _Rows(self._keys, features), _Rows(self._sample.taught, features)
        exact, bias = _regression(keys, others, 1 << features.slot_bits)
        unit = max(float(np.abs(exact).max()), 1e-9) / 127
        weights = np.round(exact / unit)
        stated = _Rows(self._sample.stated, features).scores(weights)
        threshold, passes, size = self._threshold(np.sort(keys.scores(weights)), np.sort(stated))
        return Table(features, weights, unit, bias, threshold, passes, size + len(weights))

    def _threshold(self, keys: Floats, queries: Floats) -> tuple[float, int, float]:
        """For sorted scores: the best one, the millionths that it passes, and the hashed bytes."""
        ranks = (len(queries) * (1 - np.geomspace(1e-5, 1, 1000))).astype(int)
        thresholds = np.unique(queries[ranks])
        above = len(queries) - np.searchsorted(queries, thresholds, "right")
        # Two standard deviations more than were seen, since other queries will differ by chance.
        bounds = above + 2 * np.sqrt(above * (1 - above / len(queries))) + 3
        passes = np.minimum(np.ceil(bounds / len(queries) * MILLION), MILLION - 1)
        missed = np.searchsorted(keys, thresholds, "right") / len(keys)
        sizes = [
            self._rates.learned_bytes(self._count, each / MILLION, part)
            for each, part in zip(passes.tolist(), missed.tolist(), strict=True)
        ]
        k = int(np.argmin(sizes))
        return float(thresholds[k]), int(passes[k]), sizes[k]

    def _next_grid(
        self, so_far: Table | None, bare: Features, top_bits: list[int]
    ) -> tuple[int, ...]:
        """The one that most lowers the loss, after one step of Newton's method on it alone."""
        parts = self._keys, self._sample.taught, self._sample.stated
        keys, taught, stated = (
            np.zeros(len(part.numbers))
            if so_far is None
            else so_far.scores(part) * so_far.unit + so_far.bias
            for part in parts
        )
        balance = len(keys) / len(taught)
        missed, passed = _sigmoid(-keys), _sigmoid(taught)
        key_curve, other_curve = missed * (1 - missed), balance * passed * (1 - passed)

        def loss(grid: tuple[int, ...]) -> float:
            own, others, unseen = (_Rows(part, replace(bare, shifts=grid)) for part in parts)
            slope = own.totals(missed) - others.totals(balance * passed)
            curve = own.totals(key_curve) + others.totals(other_curve) + _DECAY
            step = np.clip(slope / curve, -3, 3)
            of_keys = np.log1p(np.exp(np.minimum(-keys - own.scores(step), 50))).mean()
            of_others = np.log1p(np.exp(np.minimum(stated + unseen.scores(step), 50))).mean()
            return float(of_keys + of_others)

        return min(_grids(top_bits), key=loss)


def _scales(keys: FilterKeys) -> tuple[tuple[float, ...], list[int]]:
    """The origins; and for each input, the low bits of its word that most of the keys spread over.

    An origin moves nearly all of a column's keys between two powers of two, where the bits of a
    double count in even steps. Further out the cells grow, so a stray key stretches nothing."""
    if keys.integers is not None:
        return (), [(int(keys.integers.max()) - int(keys.integers.min())).bit_length()]
    origins = []
    for column in keys.numbers.T:
        low, high = np.quantile(np.clip(column, -1e100, 1e100), [0.001, 0.999])
        span = max(high - low or abs(low), abs(low) * 2.0**-40, 1e-100)
        power = 2.0 ** math.ceil(math.log2(span))
        low -= low % (power / 256)  # So that the origin does not give a key away.
        origins.append(float(power - low) or power)
    return tuple(origins), [_MANTISSA] * len(origins)


def _grids(top_bits: list[int]) -> Iterator[tuple[int, ...]]:
    """Along each input, each pair and all of them, from coarse to fine."""
    inputs = range(len(top_bits))
    groups = {*combinations(inputs, 1), *combinations(inputs, 2), tuple(inputs)}
    for group in sorted(groups):
        finest = top_bits[0] if len(inputs) == 1 else 24 // len(group) if len(inputs) == 2 else 6
        for level in range(1, finest + 1, 1 if len(group) == len(inputs) else 2):
            yield tuple(max(top_bits[i] - level, 0) if i in group else _WHOLE for i in inputs)


def _sigmoid(scores: Floats) -> Floats:
    odds_against: Floats = np.exp(np.minimum(-scores, 50))
    return 1 / (1 + odds_against)


def _regression(keys: _Rows, others: _Rows, width: int) -> tuple[Floats, float]:
    """The weights and the bias, with both classes counting alike. By Rprop (Riedmiller and Braun,
    1993), whose steps suit rare and common features at once."""
    balance = len(keys) / len(others)
    weights, before = np.zeros(width + 1), np.zeros(width + 1)
    steps = np.full(width + 1, 0.1)
    for _ in range(_STEPS):
        missed = _sigmoid(-keys.scores(weights) - weights[-1])
        passed = balance * _sigmoid(others.scores(weights) + weights[-1])
        slope = keys.totals(missed) - others.totals(passed) - _DECAY * weights[:-1]
        signs = np.sign(np.r_[slope, missed.sum() - passed.sum()])
        agree = signs * before
        steps = np.minimum(steps * np.where(agree > 0, 1.2, np.where(agree < 0, 0.5, 1)), 1)
        before = np.where(agree < 0, 0, signs)
        weights += before * steps
    return weights[:-1], float(weights[-1])
