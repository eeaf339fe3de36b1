"""The Taylor series in time of a plant's states. native/taylor.cpp does the arithmetic."""

from collections.abc import Mapping
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ouroboros.arrays import Floats
from ouroboros.specs.expressions import Expression, named
from ouroboros.verify import _polynomials
from ouroboros.verify.loops.derivatives import slope_of
from ouroboros.verify.polyzono.curves import CURVES, fit
from ouroboros.verify.polyzono.zonotope import Zonotope, slack

FIT_ORDER = 3
_PRECISION = 24  # A term is given up if it is this many bits below the largest of its value.


class Series(NamedTuple):
    """A zonotope of the states for each order, all over the same monomials."""

    monomials: NDArray[np.uint32]
    generators: Floats  # (orders, terms, states)
    rest: Floats  # (orders, states)

    def sizes(self) -> Floats:
        """At least the size of each coefficient, as (orders, states)."""
        sizes: Floats = np.ones(len(self.monomials)) @ np.abs(self.generators) + self.rest
        return sizes * (1 + slack(len(self.monomials)))


class Plant:
    """The rates as a list of nodes: the states, the names that are held, and then the rest. The
    operand of a state is its rate, and a function has its derivative as a second operand."""

    def __init__(self, rates: Mapping[str, Expression]) -> None:
        used = frozenset[str]().union(*(rate.names for rate in rates.values()))
        self._held = sorted(used - rates.keys())
        nodes = list(map(named, [*rates, *self._held]))
        numbers, described = {node: k for k, node in enumerate(nodes)}, []
        for node in nodes:  # The list grows as new operands are met.
            operands = list(node.operands)
            if node.kind == "name":
                operands = [rates[name] for name in node.names if name in rates]
            elif node.kind in CURVES and node.names:
                operands.append(slope_of(node))
            for operand in operands:
                if numbers.setdefault(operand, len(nodes)) == len(nodes):
                    nodes.append(operand)
            weights, constant = list(map(float, node.weights)), float(node.constant)
            described.append((node.kind, [numbers[each] for each in operands], weights, constant))
        self._native = _polynomials.Plant(described)

    def series(
        self, state: Zonotope, held: Mapping[str, Zonotope], step: Fraction, order: int, most: int
    ) -> Series:
        """In the share of the `step` that has passed. A coefficient has about `most` generators,
        and later ones fewer. Where a rate may have no value or no derivative, one is not finite."""
        starts = [state, *(held[name] for name in self._held)]
        return Series(*self._native.expand(starts, float(step), order, most, _PRECISION, _fits))


def _fits(kind: str, middle: float, radius: float, varies: bool) -> list[tuple[list[float], float]]:
    """Polynomials in t, and the most by which each misses the function at middle + radius t."""
    curve, found = CURVES[kind], []
    if varies:
        best, error = fit(curve, np.array([middle]), np.array([radius]), np.array([FIT_ORDER]))
        found.append((best[: FIT_ORDER + 1, 0].tolist(), float(error[0])))
    # The image allows for the rounding of its ends.
    low, high = curve.image(np.array(middle - radius), np.array(middle + radius))
    return [*found, ([float(low / 2 + high / 2)], float(high / 2 - low / 2))]
