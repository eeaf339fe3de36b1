"""Bounds on a network that has an encoder. They are found over boxes of features, and what they say
of each feature is then put down to its input."""

from collections.abc import Sequence

import numpy as np

from ouroboros.arrays import Flags, Float32s, Floats, Indices
from ouroboros.graph.encoder import Encoder
from ouroboros.verify import _bounds
from ouroboros.verify.axes import Axes


class EncodedBounds:
    """Its methods are those of `_bounds.Network`."""

    def __init__(self, inner: _bounds.Network, encoder: Encoder, axes: Axes) -> None:
        self._inner, self._encoder, self._axes = inner, encoder, axes
        self._starts = [own.start for own in encoder.columns]

    def _by_input(self, values: Floats) -> Floats:
        return np.add.reduceat(values, self._starts, axis=1)

    def centred(self, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        """Here the width along an input is that of all its features together."""
        least, most = self._axes.seen(low, high)
        return self._by_input(least), self._by_input(most)

    def may_overflow(self, low: Floats, high: Floats) -> int | None:
        return self._inner.may_overflow(*self._axes.seen(low, high))

    def judge_claims(
        self,
        low: Floats,
        high: Floats,
        sets: Indices,
        table: _bounds.ClaimTable,
        most_hints: int,
        try_refuting: bool,
    ) -> tuple[Floats, Floats, Flags, Floats, Floats, Float32s]:
        least, most = self._axes.seen(low, high)
        margin, noise, refuted, slope, scores, hints = self._inner.judge_claims(
            least, most, sets, table, most_hints, try_refuting
        )
        start, end = (self._encoder(self._axes.given(each)) for each in (low, high))
        rise = self._by_input(slope * (end - start))
        # Features move together, so no one point may have the worst of each. A split gains that.
        apart = self._by_input(np.abs(slope) * (most - least)) - np.abs(rise)
        scores = self._by_input(scores) + np.maximum(apart, 0)
        return margin, noise, refuted, rise / np.where(low < high, high - low, 1), scores, hints

    def judge_slopes(
        self,
        low: Floats,
        high: Floats,
        factors: Sequence[float],
        named: Sequence[int],
        directions: Sequence[float],
        weights: Sequence[float],
    ) -> tuple[Floats, Floats, Floats]:
        """A slope is the most that the output falls, over the width that `centred` gives."""
        least, most = self._axes.seen(low, high)
        features, ways, shares, moving = list[int](), list[float](), list[float](), list[Flags]()
        for k, direction, weight in zip(named, directions, weights, strict=True):
            moves = self._encoder.tables[k].moves(*self._axes.spans(low, high, k))
            for side, feature in np.argwhere(moves.any(axis=1)).tolist():
                features.append(self._starts[k] + feature)
                ways.append(direction * (1 - 2 * side))
                shares.append(weight)
                moving.append(moves[side, :, feature])
        slope, rounding, scores = self._inner.judge_slopes(
            least, most, factors, features, ways, shares
        )
        wrong = np.zeros(least.shape)
        for n, feature in enumerate(features):
            wrong[:, feature] = np.maximum(wrong[:, feature], np.where(moving[n], -slope[:, n], 0))
        with np.errstate(invalid="ignore"):
            falls, widths = self._by_input(wrong * (most - least)), self._by_input(most - least)
        several = np.diff([*self._starts, least.shape[1]]) > 1
        scores = self._by_input(scores) + np.nan_to_num(falls) * several
        return -falls[:, named] / np.maximum(widths[:, named], 1), rounding, scores
