"""Dual multipliers, and the bound that they give. check/binary/multipliers.cpp has the argument."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ouroboros.arrays import Float32s, Floats, to_float32
from ouroboros.verify.binary.region import SLACK, Region, Sums

# A neuron with the sign x and the sum z has four constraints, in the order of its ends:
# (1 + SIDES x) TURNS (z - ends) >= 0. Đurašinović et al. (2024) number them 6a, 7a, 7b and 6b.
SIDES = np.array([1.0, 1.0, -1.0, -1.0])
TURNS = np.array([1.0, -1.0, 1.0, -1.0])

# Each relaxation keeps some sums of the four. In those of the LP, the products x z cancel.
RELAXATIONS = {
    "lp": np.array([[1.0, 0, 1, 0], [0, 1, 0, 1]]),
    "sdp-plain": np.array([[1.0, 0, 0, 1]]),
    "sdp": np.eye(4),
}

_TINY = 1e-30  # A pivot must be above 0.


@dataclass(frozen=True, eq=False)
class Multipliers:
    mixture: Floats  # For each claim of the clause.
    sphere: float
    neurons: Sequence[Floats]  # For each layer, (open neurons, 4).


@dataclass(frozen=True, eq=False)
class Bound:
    """The clause is proved if `least` is above 0."""

    least: float
    hints: Float32s


def _stored(values: Floats) -> Floats:
    return to_float32(values).astype(np.float64)


class Form:
    """A clause's margin less multiples of its constraints, as a quadratic form that has no squares
    but those of the sphere."""

    def __init__(self, region: Region, margins: Sums, given: Multipliers) -> None:
        mixture = _stored(given.mixture) if len(given.mixture) > 1 else np.ones(1)
        neurons = [_stored(each) for each in given.neurons]
        self._before = [mixture] * (len(mixture) > 1)
        self._after = [each.ravel() for each in neurons]
        self.constant = float(mixture @ margins.constant)
        self.linear = [np.zeros(width) for width in region.widths]
        self.squares = [np.zeros(width) for width in region.widths]
        self.products: list[Floats] = []  # Of each depth with the one before it.
        self.linear[-1] += mixture @ margins.slopes
        self._size = abs(self.constant)
        for k, (layer, own) in enumerate(zip(region.layers, neurons, strict=True)):
            offsets = own * TURNS * (layer.ends - layer.sums.constant[:, None])
            self.constant += offsets.sum()
            self.linear[k + 1] += offsets @ SIDES
            self.linear[k] -= (own @ TURNS) @ layer.sums.slopes
            on_product = (own[:, 2] - own[:, 0]) + (own[:, 1] - own[:, 3])
            self.products.append(on_product[:, None] * layer.sums.slopes)
            reach = np.abs(layer.ends).max(axis=1, initial=0) + np.abs(layer.sums.constant)
            self._size += 2 * own.sum(axis=1) @ (reach + np.abs(layer.sums.slopes).sum(axis=1))
        if sphere := region.sphere:
            price, shift = _stored(np.array([given.sphere])), region.middle - sphere.centre
            self._before.append(price)
            self.constant += price[0] * (shift @ shift - sphere.radius**2)
            self.linear[0] += 2 * price * shift * region.radius
            self.squares[0] += price * region.radius**2
            self._size += price[0] * np.square(np.abs(shift) + region.radius).sum()

    def pull(self, vectors: Sequence[Floats], depth: int) -> Floats:
        """The gradient at one depth, without the squares, when each variable is a vector and the
        constant 1 is the first axis."""
        pull = np.zeros(vectors[depth].shape)
        pull[:, 0] = self.linear[depth]
        if depth > 0:
            pull += self.products[depth - 1] @ vectors[depth - 1]
        if depth < len(self.products):
            pull += self.products[depth].T @ vectors[depth + 1]
        return pull

    def bound(self, vectors: Sequence[Floats] | None = None) -> Bound:
        """The multiples of 1 - v^2 are those that would make the `vectors` a minimum, raised until
        the form is positive semidefinite. A form with no products needs no vectors."""
        depths = range(len(self.linear))
        pulls = [
            np.linalg.norm(self.pull(vectors, depth), axis=1)
            if vectors
            else abs(self.linear[depth])
            for depth in depths
        ]
        floor = _TINY + 1e-7 * max(each.max(initial=0) for each in pulls) * bool(vectors)
        added = [
            _stored(np.maximum(pull / 2 - own, 0) + floor)
            for pull, own in zip(pulls, self.squares, strict=True)
        ]
        least = self.constant
        for depth in depths[:: 2 if vectors else 1]:
            pivots = added[depth] + self.squares[depth]
            least -= added[depth].sum() + (self.linear[depth] ** 2 / (4 * pivots)).sum()
        if vectors and sum(len(each) for each in added[1::2]):
            factor, cost = _cheapest_factor(*self._core(added))
            added[1::2] = [factor * each for each in added[1::2]]
            least -= cost
        size = self._size + sum(each.sum() for each in pulls) * (1 + sum(map(len, added[1::2])))
        hints = to_float32(np.concatenate([*self._before, *added, *self._after]))
        least -= SLACK * size + 1e-200
        return Bound(least if np.isfinite(hints).all() and least < np.inf else -np.inf, hints)

    def _core(self, added: Sequence[Floats]) -> tuple[Floats, Floats, Floats]:
        """With the even depths eliminated, the odd ones have the form
        v' (diag(squares) - taken) v + linear . v. Returns squares, taken and linear."""
        starts = np.cumsum([0, *map(len, added[1::2])])
        taken, linear = np.zeros((starts[-1], starts[-1])), np.concatenate(self.linear[1::2])
        for depth in range(0, len(added), 2):
            sides = [self.products[depth - 1]] if depth else []
            sides += [self.products[depth].T] if depth < len(self.products) else []
            roots = 2 * np.sqrt(added[depth] + self.squares[depth])
            columns = np.hstack(sides) / roots[:, None]
            first = starts[max(depth // 2 - 1, 0)]
            near = slice(first, first + columns.shape[1])
            taken[near, near] += columns.T @ columns
            linear[near] -= 2 * (self.linear[depth] / roots) @ columns
        return np.concatenate(added[1::2]), taken, linear


def _cheapest_factor(squares: Floats, taken: Floats, linear: Floats) -> tuple[float, float]:
    """The factor on the squares that takes least from the bound, and what it takes."""
    roots = np.sqrt(squares)
    values, axes = np.linalg.eigh(taken / np.outer(roots, roots))
    along = ((linear / roots) @ axes) ** 2 / 4
    scale = max(values[-1], 1e-3)
    factors = values[-1] + scale * np.geomspace(1e-6, 1e3, 400)
    # The hints are rounded, which moves each factor by up to 2^-24.
    costs = (factors + factors * 2.0**-23) * squares.sum()
    costs += (along / ((factors - factors * 2.0**-23)[:, None] - values)).sum(axis=1)
    return float(factors[costs.argmin()]), float(costs.min())
