"""One validated step of the plant, with its controls held."""

from collections.abc import Mapping
from fractions import Fraction

import numpy as np

from ouroboros.arrays import Floats
from ouroboros.verify.loops.series import Plant, Series
from ouroboros.verify.polyzono.zonotope import Factors, Zonotope, slack, weighted_sum

ORDER = 6
_ORDERS = np.arange(ORDER + 1)


class Flow:
    """After a share s of the step, the state is the sum of coefficient * s^k, give or take
    `remainder`."""

    def __init__(self, series: Series, remainder: Floats) -> None:
        self._series, self.remainder, self.sizes = series, remainder, series.sizes()
        self._states: dict[Fraction, Zonotope] = {}
        self._ranges: dict[Fraction, tuple[Floats, Floats]] = {}

    def at(self, share: Fraction) -> Zonotope:
        """The remainder is a multiple of s^(ORDER + 1), and so is within s times its bound."""
        if share not in self._states:
            monomials, generators, rests = self._series
            weights, lost = float(share) ** _ORDERS, slack(4 * ORDER)
            rest = weights @ (rests + lost * self.sizes) + float(share) * self.remainder
            summed = (weights @ generators.reshape(ORDER + 1, -1)).reshape(generators.shape[1:])
            self._states[share] = Zonotope(monomials, summed, rest * (1 + lost))
        return self._states[share]

    def _sag(self, first: Fraction, last: Fraction) -> Floats:
        """The polynomial strays from its chord by at most h^2 / 8 times its second derivative, and
        the remainder's bound is convex, so it is below its own chord."""
        bends = _ORDERS * (_ORDERS - 1) @ self.sizes
        sag: Floats = bends * float((last - first) ** 2) / 7.99
        return sag

    def box(self, first: Fraction, last: Fraction) -> tuple[Floats, Floats]:
        for share in {first, last} - self._ranges.keys():
            self._ranges[share] = self.at(share).range()
        ends, sag = [*self._ranges[first], *self._ranges[last]], self._sag(first, last)
        low, high = np.min(ends, axis=0) - sag, np.max(ends, axis=0) + sag
        return np.nextafter(low, -np.inf), np.nextafter(high, np.inf)

    def between(self, first: Fraction, last: Fraction, factors: Factors) -> Zonotope:
        """With a new factor for the time."""
        ends = [self.at(first), self.at(last)]
        if first == last:
            return ends[0]
        time = Zonotope.around(0, 1).lifted(factors).mapped(np.ones((len(self.remainder), 1)))
        half = weighted_sum(ends, [-0.5, 0.5])
        chord = weighted_sum([*ends, time.times(half, half.terms)], [0.5, 0.5, 1])
        return chord.widened(self._sag(first, last))


def flow(
    plant: Plant,
    held: Mapping[str, Zonotope],
    state: Zonotope,
    step: Fraction,
    allowed: Floats,
    most: int,
) -> Flow | None:
    """None if the remainder may be more than is `allowed`.

    Take a box that holds the polynomial for the whole step, and widen it by twice what is allowed.
    While a solution stays in that box, Lagrange's remainder is the next coefficient somewhere in
    it. If that is allowed, the solution cannot reach the box's edge, and so it never leaves.
    """
    boxes = {name: value.boxed() for name, value in held.items()}
    rough = Flow(plant.series(state.boxed(), boxes, step, ORDER, 1), np.zeros(len(allowed)))
    for_rest = 1e-6 * rough.sizes[1:3].sum(axis=0) + 1e-12 * rough.sizes[:3].max()
    allowed = allowed + for_rest  # A state at rest has no scale of its own.
    halves = rough.box(Fraction(0), Fraction(1, 2)), rough.box(Fraction(1, 2), Fraction(1))
    around = Zonotope.between(np.min(halves, axis=(0, 1)), np.max(halves, axis=(0, 1)))
    sizes = plant.series(around.widened(2 * allowed), boxes, step, ORDER + 1, 1).sizes()
    if not (np.isfinite(sizes).all() and (sizes[-1] < allowed).all()):
        return None
    return Flow(plant.series(state, held, step, ORDER, most), sizes[-1])
