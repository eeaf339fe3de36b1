"""Finds multipliers for a relaxation by a first-order method.

Each variable becomes a short vector of length at most 1, and the constant 1 is the first axis, so
that their inner products are a positive semidefinite matrix of low rank (Burer and Monteiro). The
method of multipliers moves them, in projected gradient steps with momentum. Nothing here is
trusted: `Form.bound` turns any multipliers into a true bound.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from ouroboros.arrays import Float32s, Floats, to_float32
from ouroboros.verify.binary.dual import RELAXATIONS, SIDES, TURNS, Bound, Form, Multipliers
from ouroboros.verify.binary.region import Region, Sums
from ouroboros.verify.outcome import Budget

_RANK = 16
_PENALTY, _MOMENTUM = 12.0, 0.9
_ROUNDS = (6, 6, 10, 16, 24, 36, 50)  # Updates of the multipliers, before each bound.
_STEPS = (10, 10, 10, 14, 18, 24, 30)  # Before each update.
_SWEEPS = 25


def bounds(
    region: Region, margins: Sums, relaxation: str, budget: Budget
) -> Iterator[tuple[Bound, float]]:
    """Ever better bounds on a clause, each with a guess at what no later one will pass."""
    descent = _Descent(region, margins, relaxation)
    for rounds, steps in zip(_ROUNDS, _STEPS, strict=True):
        for _ in range(rounds):
            if budget.spent(0):
                return
            descent.improve(steps)
        bound, (value, doubt) = descent.bound(), descent.estimate()
        yield bound, max(value, bound.least) + doubt + abs(value - bound.least)


def _dots(a: Float32s, b: Float32s) -> Float32s:
    return np.asarray(np.einsum("ij,ij->i", a, b))


class _Sphere:
    """Keeps the inputs' vectors inside the sphere, at a `price` that becomes its multiplier."""

    def __init__(self, region: Region) -> None:
        assert region.sphere
        self._radius = region.radius / region.sphere.radius
        self._shift = (region.middle - region.sphere.centre) / region.sphere.radius
        self.price = 10.0

    def project(self, inputs: Float32s, stiffness: Float32s) -> None:
        """In place. Newton's method finds the price, starting from the last one."""
        along, across = stiffness * inputs[:, 0], stiffness**2 * _dots(inputs[:, 1:], inputs[:, 1:])

        def at(price: float) -> tuple[Floats, Floats, float]:
            first = along - 2 * price * self._radius * self._shift
            divisor = np.maximum(
                stiffness + 2 * price * self._radius**2, np.sqrt(first**2 + across)
            )
            moves = self._shift + self._radius * first / divisor
            square = moves @ moves + (self._radius / divisor) ** 2 @ across
            return first / divisor, stiffness / divisor, float(np.log(square + 1e-30))

        low, high = 1e-9, 1e12
        for _ in range(20):
            first, shrink, excess = at(self.price)
            if abs(excess) < 1e-4 or (excess < 0 and self.price < 1e-6):
                break
            low, high = (self.price, high) if excess > 0 else (low, self.price)
            slope = max(100 * (excess - at(1.01 * self.price)[2]), 1e-9)
            guess = self.price * np.exp(np.clip(excess / slope, -3, 3))
            self.price = guess if low < guess < high else np.sqrt(low * high)
        inputs *= to_float32(shrink)[:, None]
        inputs[:, 0] = first


class _Descent:
    """Works in float32, with sums in their layers' scales and margins in their unit."""

    def __init__(self, region: Region, margins: Sums, relaxation: str) -> None:
        self._region, self._margins, self._kept = region, margins, RELAXATIONS[relaxation]
        starts = np.cumsum([0, *region.widths])
        self._depths = [slice(*ends) for ends in pairwise(starts)]
        self._layers = [slice(*ends) for ends in pairwise(starts[1:] - starts[1])]
        self._signs = slice(starts[1], None)
        self._slopes = [to_float32(layer.scaled_slopes) for layer in region.layers]
        self._aims = to_float32(margins.slopes / margins.unit)
        self._sphere = _Sphere(region) if region.sphere else None

        # The constraints are on_one + on_sign x + on_sum z + on_product x z >= 0.
        ends = np.vstack([layer.scaled_ends for layer in region.layers])
        self._on_one = to_float32(-ends * TURNS @ self._kept.T)
        self._on_sign = to_float32(-ends * TURNS * SIDES @ self._kept.T)
        self._on_sum = to_float32(self._kept @ TURNS)
        self._on_product = to_float32(self._kept @ (TURNS * SIDES))
        self._penalty = _PENALTY / float(self._kept[0].sum()) ** 2

        self._stiffness = np.full(starts[-1], 4 * _PENALTY, np.float32)  # Bounds the curvature.
        self._stiffness[self._depths[0]] = 1e-6
        for slopes, depth in zip(self._slopes, self._depths, strict=False):
            self._stiffness[depth] += 4 * _PENALTY * _largest_gain(slopes)
        self._mixing_rate = _PENALTY / max(float(_dots(self._aims, self._aims).max()), 1)

        rank = _RANK if self._on_product.any() else 1
        start = np.random.default_rng(0).normal(0, 0.3 / _RANK**0.5, (starts[-1], rank))
        self._vectors = self._previous = to_float32(start)
        self._multipliers = np.zeros_like(self._on_one)
        self._mixture = np.full(len(self._aims), 1 / len(self._aims))

    def _constraints(self, vectors: Float32s) -> tuple[Float32s, Float32s]:
        """And the sums."""
        sums = np.vstack([a @ vectors[k] for a, k in zip(self._slopes, self._depths, strict=False)])
        signs = vectors[self._signs]
        values = self._on_one + self._on_sign * signs[:, :1] + self._on_sum * sums[:, :1]
        return values + self._on_product * _dots(signs, sums)[:, None], sums

    def _claims(self, vectors: Float32s) -> Floats:
        margins = self._margins
        return self._aims @ vectors[self._depths[-1], 0] + margins.constant / margins.unit

    def improve(self, steps: int) -> None:
        mixture = self._mixture
        if not self._on_product.any():  # An LP has no curvature of its own to damp the momentum.
            steps, self._previous = steps + 10, self._vectors
        for step in range(steps):
            ahead = self._vectors + _MOMENTUM * (self._vectors - self._previous)
            values, sums = self._constraints(ahead)
            multipliers = np.maximum(self._multipliers - self._penalty * values, 0)
            if len(mixture) > 1:
                claims = self._claims(ahead)
                mixture = (self._mixture + 1e-7) * np.exp(
                    self._mixing_rate * (claims - claims.max())
                )
                mixture /= mixture.sum()
            gradient = self._gradient(ahead, sums, multipliers, mixture)
            if step == 0:
                stiffness = to_float32(self._stiffness + np.sqrt(_dots(gradient, gradient)) / 2)
            ahead -= gradient / stiffness[:, None]
            if self._sphere:
                self._sphere.project(ahead[self._depths[0]], stiffness[self._depths[0]])
            ahead /= np.sqrt(np.maximum(_dots(ahead, ahead), 1))[:, None]
            self._previous, self._vectors = self._vectors, ahead
        self._multipliers, self._mixture = multipliers, mixture

    def _gradient(
        self, vectors: Float32s, sums: Float32s, multipliers: Float32s, mixture: Floats
    ) -> Float32s:
        gradient, on_product = np.zeros_like(vectors), -(multipliers @ self._on_product)[:, None]
        gradient[self._signs] = on_product * sums
        gradient[self._signs, 0] -= _dots(multipliers, self._on_sign)
        gradient[self._depths[-1], 0] += mixture @ self._aims
        on_sums = on_product * vectors[self._signs]
        on_sums[:, 0] -= multipliers @ self._on_sum
        for slopes, depth, layer in zip(self._slopes, self._depths, self._layers, strict=False):
            gradient[depth] += slopes.T @ on_sums[layer]
        return gradient

    def estimate(self) -> tuple[float, float]:
        """Of the optimum, and of what the broken constraints take from that."""
        broken = np.maximum(-self._constraints(self._vectors)[0], 0)
        doubt = 2 * float((self._multipliers * broken).sum())
        return self._claims(self._vectors).max() * self._margins.unit, doubt * self._margins.unit

    def bound(self) -> Bound:
        region, unit = self._region, self._margins.unit
        neurons = [
            self._multipliers[rows] @ self._kept * (unit / layer.scale[:, None])
            for rows, layer in zip(self._layers, region.layers, strict=True)
        ]
        price = (
            self._sphere.price * unit / region.sphere.radius**2
            if region.sphere and self._sphere
            else 0
        )
        form = Form(region, self._margins, Multipliers(self._mixture, price, neurons))
        if not self._on_product.any():
            return form.bound()
        vectors = [self._vectors[depth].astype(np.float64) for depth in self._depths]
        for depth in [*range(len(vectors))] * _SWEEPS:  # Towards the least of this very form.
            pull = form.pull(vectors, depth)
            lengths = np.maximum(np.linalg.norm(pull, axis=1), 2 * form.squares[depth] + 1e-200)
            vectors[depth] = -pull / lengths[:, None]
        return form.bound(vectors)


def _largest_gain(matrix: Float32s) -> float:
    """About the square of the largest singular value, by power iteration."""
    probe, gain = np.random.default_rng(0).standard_normal(matrix.shape[1], np.float32), 0.0
    for _ in range(12):
        probe = matrix.T @ (matrix @ (probe / (np.linalg.norm(probe) + 1e-20)))
        gain = float(np.linalg.norm(probe))
    return gain
