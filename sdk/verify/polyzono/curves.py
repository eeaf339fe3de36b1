"""The image of a zonotope under a function of one variable: a polynomial, and its error."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import TypeAlias

import numpy as np
from numpy.polynomial import polynomial

from ouroboros.arrays import Flags, Floats, Indices
from ouroboros.graph.dense import Layer
from ouroboros.verify.polyzono.zonotope import Zonotope, weighted_sum

MOST_ORDER = 5
_SAMPLES = np.linspace(-1, 1, 257)
_POWERS = polynomial.polyvander(_SAMPLES, MOST_ORDER)
_NODES = np.cos(np.pi * (np.arange(24) + 0.5) / 24)  # A least-squares fit here is nearly minimax.
_SLACK = 2.0**-44  # Far more than numpy's functions, and the few operations here, can be off by.

Bound: TypeAlias = Callable[[Floats, Floats], Floats | float]


@dataclass(frozen=True)
class Curve:
    """`steepness` and `curvature` bound the sizes of two derivatives over a range, except at the
    `bends`. They are infinite or NaN where it is not defined."""

    value: Callable[[Floats], Floats]
    steepness: Bound
    curvature: Bound
    bends: tuple[float, ...] = ()
    limit: float | None = None  # Of its size, if it is not monotone between the bends.

    def image(self, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        values = self.value(np.array([low, high, *(np.clip(z, low, high) for z in self.bends)]))
        least, most = values.min(axis=0), values.max(axis=0)
        if self.limit is not None:  # It is within h^2 / 8 times its curvature of its chord.
            sag = self.curvature(low, high) * (high - low) ** 2 / 7.99
            least, most = np.maximum(least - sag, -self.limit), np.minimum(most + sag, self.limit)
        lost = self.lost(values, low, high)
        return least - lost, most + lost

    def lost(self, values: Floats, low: Floats, high: Floats) -> Floats:
        """To rounding, in the values or in their arguments."""
        moved = self.steepness(low, high) * np.maximum(-low, high)
        lost: Floats = _SLACK * (np.abs(values).max(axis=0) + moved)
        return lost


def _nearest(low: Floats, high: Floats) -> Floats:
    """The distance of a range from 0."""
    return np.asarray(np.maximum(low, -high).clip(0))


def _logistic(z: Floats) -> Floats:
    return np.asarray(1 / (1 + np.exp(np.minimum(-z, 700))))


def _bell(z: Floats) -> Floats:
    """At least the sigmoid's slope, which is at least the size of its second derivative."""
    return np.minimum(np.exp(-np.minimum(z, 700)), 0.25)


def _positive(low: Floats) -> Floats:
    return np.where(low > 0, low, np.nan)


def _one(*_: Floats) -> float:
    return 1


def _none(*_: Floats) -> float:
    return 0


CURVES = {
    "sigmoid": Curve(
        _logistic,
        lambda low, high: _bell(_nearest(low, high)),
        lambda low, high: np.minimum(_bell(_nearest(low, high)), 0.1),
    ),
    "tanh": Curve(
        np.tanh,
        lambda low, high: 4 * _bell(2 * _nearest(low, high)),
        lambda low, high: 8 * np.minimum(_bell(2 * _nearest(low, high)), 0.1),
    ),
    "sin": Curve(np.sin, _one, _one, limit=1),
    "cos": Curve(np.cos, _one, _one, limit=1),
    "exp": Curve(np.exp, lambda _, high: np.exp(high), lambda _, high: np.exp(high)),
    "log": Curve(np.log, lambda low, _: 1 / _positive(low), lambda low, _: _positive(low) ** -2),
    "sqrt": Curve(
        np.sqrt, lambda low, _: _positive(low) ** -0.5, lambda low, _: _positive(low) ** -1.5 / 4
    ),
    "reciprocal": Curve(
        np.reciprocal,
        lambda low, high: _positive(_nearest(low, high)) ** -2,
        lambda low, high: 2 * _positive(_nearest(low, high)) ** -3,
    ),
    "relu": Curve(lambda z: np.maximum(z, 0), _one, _none, (0,)),
}


def curve_of(layer: Layer) -> Curve:
    if layer.activation in CURVES:
        return CURVES[layer.activation]
    own = layer.curve
    assert own.bends is not None
    return Curve(own, lambda *_: own.steepness, _none, own.bends)


@cache
def _fitter(order: int) -> Floats:
    inverse = np.linalg.pinv(polynomial.polyvander(_NODES, order))
    return np.pad(inverse, [(0, MOST_ORDER - order), (0, 0)])


def fit(curve: Curve, middle: Floats, radius: Floats, orders: Indices) -> tuple[Floats, Floats]:
    """Coefficients in t, and the most by which they miss the curve at middle + radius t, for t from
    -1 to 1. Between two samples h apart, the error strays from their chord by at most h^2 / 8 times
    its second derivative; each bend is a sample."""
    low, high = np.nextafter(middle - radius, -np.inf), np.nextafter(middle + radius, np.inf)
    bends = np.clip((np.array(curve.bends)[:, None] - middle) / radius, -1, 1)
    sampled, at_bends = (curve.value(middle + radius * t) for t in (_SAMPLES[:, None], bends))
    spread = curve.curvature(low, high) * radius**2
    lost = curve.lost(sampled, low, high)

    def with_error(coefficients: Floats) -> tuple[Floats, Floats]:
        misses = np.r_[
            sampled - _POWERS @ coefficients,
            at_bends - polynomial.polyval(bends, coefficients, tensor=False),
        ]
        least, most = misses.min(axis=0), misses.max(axis=0)
        coefficients[0] += (least + most) / 2
        powers, sizes = np.arange(MOST_ORDER + 1), np.abs(coefficients)
        between = (spread + powers * (powers - 1) @ sizes) * (_SAMPLES[1] - _SAMPLES[0]) ** 2 / 8
        error = (most - least) / 2 + between + lost + _SLACK * sizes.sum(axis=0)
        return coefficients, error * (1 + _SLACK)

    chord, fitted = np.zeros((2, MOST_ORDER + 1, len(middle)))
    chord[1] = (sampled[-1] - sampled[0]) / 2
    at_nodes = curve.value(middle + radius * _NODES[:, None])
    for order in set(orders.tolist()):
        fitted[:, orders == order] = _fitter(order) @ at_nodes[:, orders == order]
    (chord, plain), (fitted, error) = with_error(chord), with_error(fitted)
    better = error < 0.999 * plain - 2 * lost
    return np.where(better, fitted, chord), np.where(better, error, plain)


def enclosed(
    curve: Curve,
    given: Zonotope,
    orders: Indices | int,
    most: int,
    known: tuple[Floats, Floats] | None = None,
) -> tuple[Zonotope, Floats]:
    """The image, and the error of the polynomials. `known` is a range that holds the true values,
    though perhaps not all of the zonotope."""
    low, high = known or given.range()
    _, (middle,), radius = Zonotope.between(low, high)
    radius = np.maximum(radius, 1e-100)
    unit = given.scaled(1, -middle).scaled(1 / radius)
    coefficients, error = fit(curve, middle, radius, np.broadcast_to(orders, middle.shape))
    order = max([1, *np.flatnonzero(coefficients.any(axis=1))])
    image = unit.polynomial(coefficients[: order + 1], most).widened(error)
    if order > 1:  # A tight budget may cost more than the higher order gains.
        line, plain = fit(curve, middle, radius, np.ones(len(middle), np.int64))
        if (worse := image.rest > np.abs(line[1]) * unit.rest + plain).any():
            straight = unit.polynomial(line[:2] * worse, most).widened(plain * worse)
            image = weighted_sum([_only(image, ~worse), straight]).reduced(most)
    _, (centre,), reach = Zonotope.between(*curve.image(low, high))
    if (flat := image.rest >= reach).any():
        image = _only(image, ~flat).scaled(1, centre * flat).widened(reach * flat)
    return image, error


def _only(given: Zonotope, dimensions: Flags) -> Zonotope:
    """The others become 0."""
    generators, rest = (np.where(dimensions, each, 0) for each in given[1:])
    return Zonotope(given.monomials, generators, rest)
