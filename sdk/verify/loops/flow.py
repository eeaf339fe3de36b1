"""One validated step of the plant, with its controls held."""

from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from ouroboros.arrays import Floats
from ouroboros.specs.expressions import Expression, named
from ouroboros.verify.loops.series import Series
from ouroboros.verify.polyzono.zonotope import Factors, Zonotope, together, weighted_sum

ORDER = 6


@dataclass(frozen=True, eq=False)
class Flow:
    """After a share s of the step, the state is the sum of coefficient * s^k, give or take
    `remainder`."""

    coefficients: list[Zonotope]
    remainder: Floats

    def at(self, share: Fraction) -> Zonotope:
        weights = [float(share**k) for k in range(len(self.coefficients))]
        return weighted_sum(self.coefficients, weights).widened(self.remainder)

    def _sag(self, first: Fraction, last: Fraction) -> Floats:
        """The polynomial strays from its chord by at most h^2 / 8 times its second derivative."""
        bends = np.sum([k * (k - 1) * each.size() for k, each in enumerate(self.coefficients)], 0)
        sag: Floats = bends * float((last - first) ** 2) / 7.99
        return sag

    def box(self, first: Fraction, last: Fraction) -> tuple[Floats, Floats]:
        sag = self._sag(first, last)
        lows, highs = zip(*(self.at(s).widened(sag).range() for s in (first, last)), strict=True)
        return np.min(lows, axis=0), np.max(highs, axis=0)

    def between(self, first: Fraction, last: Fraction, factors: Factors) -> Zonotope:
        """With a new factor for the time."""
        ends = [self.at(first), self.at(last)]
        if first == last:
            return ends[0]
        time = Zonotope.around(0, 1).lifted(factors).mapped(np.ones((len(self.remainder), 1)))
        half = weighted_sum(ends, [-0.5, 0.5])
        chord = weighted_sum([*ends, time.times(half, half.terms)], [0.5, 0.5, 1])
        return chord.widened(self._sag(first, last))


def _expand(
    rates: Mapping[str, Expression],
    held: Mapping[str, Zonotope],
    state: Zonotope,
    step: Fraction,
    order: int,
    most: int,
) -> list[Zonotope]:
    series = Series({**held, **dict(zip(rates, state.apart(), strict=True))}, most, rates, step)
    return [state] + [together([series(named(n), k) for n in rates]) for k in range(1, order + 1)]


def flow(
    rates: Mapping[str, Expression],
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
    plain = _expand(rates, boxes, state.boxed(), step, ORDER, 1)
    sizes = np.array([each.size() for each in plain])
    allowed = (
        allowed + 1e-6 * sizes[1:3].sum(axis=0) + 1e-12 * sizes[:3].max()
    )  # For a state at rest.
    rough = Flow(plain, 2 * allowed)
    halves = rough.box(Fraction(0), Fraction(1, 2)), rough.box(Fraction(1, 2), Fraction(1))
    around = Zonotope.between(np.min(halves, axis=(0, 1)), np.max(halves, axis=(0, 1)))
    remainder = _expand(rates, boxes, around, step, ORDER + 1, 1)[-1].size()
    if not (remainder < allowed).all():
        return None
    return Flow(_expand(rates, held, state, step, ORDER, most), remainder)
