"""A binary network over one region, less the neurons whose signs are fixed there.

What is left are variables from -1 to 1: at depth 0 the inputs, scaled to the box, and at depth
k + 1 the signs of layer k. Ranges are a little wider than the checker's, so it agrees with them.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise, product

import numpy as np

from ouroboros.arrays import Flags, Floats, Indices
from ouroboros.graph.dense import Layer
from ouroboros.graph.network import Network
from ouroboros.specs.ball import Ball

SLACK = 2.0**-31
_FLUSH, _MOST_SIZE = 2.0**-119, 2.0**126


@dataclass(frozen=True, eq=False)
class Sphere:
    centre: Floats
    radius: float

    @staticmethod
    def around(ball: Ball) -> "Sphere":
        """It holds the ball, and the checker's sphere too."""
        centre = np.array(ball.centre, np.float64)
        return Sphere(centre, float(ball.radius) * (1 + 2.0**-40) + 2.0**-50 * np.abs(centre).sum())

    def surely_holds(self, point: Floats) -> bool:
        """Whether the point is in the ball that this sphere is around."""
        doubt = 2.0**-48 * (np.abs(self.centre).sum() + np.abs(point).sum()) + 1e-150
        distance = np.linalg.norm(point - self.centre) * (1 + 2.0**-36) + doubt
        return bool(distance < self.radius)


@dataclass(frozen=True, eq=False)
class Sums:
    """slopes @ variables + constant"""

    slopes: Floats
    constant: Floats

    @property
    def unit(self) -> float:
        """The largest slope, or else 1."""
        return float(np.abs(self.slopes).max(initial=0)) or 1.0


@dataclass(frozen=True, eq=False)
class OpenLayer:
    """A row of `ends` has the range of a sum whose sign is above -1, then of one below 1."""

    sums: Sums
    ends: Floats  # (neurons, 4)
    neurons: Indices  # Their places in the layer.
    may_be_zero: Flags

    @cached_property
    def thresholds(self) -> Floats:
        return (self.ends[:, 0] + self.ends[:, 3]) / 2

    @cached_property
    def scale(self) -> Floats:
        """About how far each sum moves from its constant. Solvers work in these units."""
        to_ends = np.abs(self.ends - self.sums.constant[:, None]).max(axis=1, initial=0)
        return np.asarray(to_ends + 1e-200)

    @cached_property
    def scaled_slopes(self) -> Floats:
        return self.sums.slopes / self.scale[:, None]

    @cached_property
    def scaled_ends(self) -> Floats:
        return (self.ends - self.sums.constant[:, None]) / self.scale[:, None]


@dataclass(frozen=True, eq=False)
class Region:
    middle: Floats
    radius: Floats
    sphere: Sphere | None
    first_signs: Floats  # Of the whole first layer, with 0 for the open ones.
    layers: tuple[OpenLayer, ...]
    outputs: Sums
    rounding: Floats  # Of each output.

    @property
    def widths(self) -> list[int]:
        return [len(self.middle), *(len(layer.neurons) for layer in self.layers)]

    @cached_property
    def centre(self) -> Floats:
        """The inputs' variables that are nearest to the sphere's centre, or else in the middle."""
        offset = self.sphere.centre - self.middle if self.sphere else 0 * self.middle
        return np.asarray(np.clip(offset / np.where(self.radius > 0, self.radius, np.inf), -1, 1))

    def point(self, inputs: Floats) -> Floats:
        """From variables to the user's units."""
        return self.middle + self.radius * inputs

    def inside(self, inputs: Floats) -> Floats:
        """Rows of variables, moved into the box and then towards the centre, into the sphere. That
        leaves them room to be rounded to float32."""
        inputs = np.clip(inputs, -1, 1)
        if not self.sphere:
            return inputs
        room = self.sphere.radius * (1 - 2.0**-22) - 2.0**-23 * np.linalg.norm(self.sphere.centre)
        lengths = np.linalg.norm(self.point(inputs) - self.sphere.centre, axis=-1, keepdims=True)
        kept = np.clip(room / (lengths + 1e-200), 0, 1)
        return np.asarray(self.centre + kept * (inputs - self.centre))

    def margins(self, coefficients: Floats, bounds: Floats) -> Sums:
        """Of the claims coefficients @ outputs > bounds, with rounding against them."""
        outputs = self.outputs
        size = np.abs(outputs.slopes).sum(axis=1) + np.abs(outputs.constant)
        lost = np.abs(coefficients) @ (self.rounding + SLACK * size) + SLACK * np.abs(bounds)
        return Sums(coefficients @ outputs.slopes, coefficients @ outputs.constant - bounds - lost)


class Reducer:
    def __init__(self, network: Network, rounds: bool) -> None:
        self.network, self._rounds = network, rounds
        self._weights = [layer.weight.astype(np.float64) for layer in network.layers]
        self._sizes = [np.abs(weight) for weight in self._weights]
        ones = np.ones(network.widths[-2])
        self._last_rounding, self._last_size = self._rounding(-1, ones, 0 * ones)

    def _rounding(self, k: int, sizes: Floats, errors: Floats) -> tuple[Floats, float]:
        """Of each sum of a float32 layer; and the size of the largest."""
        weight = self._sizes[k]
        terms = weight @ sizes + np.abs(self.network.layers[k].bias)
        nonzero = np.count_nonzero(weight, axis=1)
        rounding = self.network.layers[k].rounding(sizes, self._rounds, nonzero)
        rounding += weight @ errors * self._rounds
        return rounding + SLACK * (terms + rounding) + 1e-200, float((terms + rounding).max())

    def _first_rounding(self, low: Floats, high: Floats) -> tuple[Floats, float]:
        centre = self.network.centre
        centred = np.maximum(np.abs(low - centre), np.abs(high - centre))
        errors = 2.0**-23 * (np.maximum(-low, high) + centred) + _FLUSH
        return self._rounding(0, centred + errors, errors)

    def may_overflow(self, low: Floats, high: Floats) -> bool:
        inputs = (np.maximum(-low, high) + np.abs(self.network.centre)).max()
        return not max(inputs, self._first_rounding(low, high)[1], self._last_size) < _MOST_SIZE

    def of(self, low: Floats, high: Floats, sphere: Sphere | None) -> Region:
        middle, radius = (low + high) / 2, (high - low) / 2
        radius = np.where(radius > 0, radius + 2.0**-51 * np.abs(middle), 0)
        layer, signs = self._first(low, high, middle, radius, sphere)
        return self._after(middle, radius, sphere, layer, signs)

    def cases(self, region: Region) -> Iterator[Region]:
        """One for each way to give signs to the first layer's open neurons, in the checker's
        order. Nothing is left open in them."""
        layer, signs = region.layers[0], region.first_signs.copy()
        sums = Sums(layer.sums.slopes[:0], layer.sums.constant[:0])
        none = OpenLayer(sums, layer.ends[:0], layer.neurons[:0], layer.may_be_zero[:0])
        values = (-1, 0, 1) if layer.may_be_zero.any() else (-1, 1)
        for case in product(values, repeat=len(layer.neurons)):
            signs[layer.neurons[::-1]] = case
            yield self._after(region.middle, region.radius, region.sphere, none, signs.copy())

    def _after(
        self, middle: Floats, radius: Floats, sphere: Sphere | None, layer: OpenLayer, signs: Floats
    ) -> Region:
        layers, first_signs = [layer], signs
        for k, (before, own) in enumerate(pairwise(self.network.layers[:-1]), 1):
            step = 1 if before.parameters[0] == 0 else 2
            layer, signs = _hidden(own, self._sums(k, layer, signs), step)
            layers.append(layer)
        last = self._sums(-1, layer, signs)
        outputs = Sums(last.slopes, last.constant + self.network.layers[-1].bias)
        return Region(
            middle, radius, sphere, first_signs, tuple(layers), outputs, self._last_rounding
        )

    def _sums(self, k: int, before: OpenLayer, signs: Floats) -> Sums:
        return Sums(self._weights[k][:, before.neurons], self._weights[k] @ signs)

    def _first(
        self, low: Floats, high: Floats, middle: Floats, radius: Floats, sphere: Sphere | None
    ) -> tuple[OpenLayer, Floats]:
        """Also the fixed signs, with 0 for the open ones."""
        layer, weight, centre = self.network.layers[0], self._weights[0], self.network.centre
        constant, reach = weight @ (middle - centre) + layer.bias, self._sizes[0] @ radius
        least, most = constant - reach, constant + reach
        size = self._sizes[0] @ np.abs(middle - centre) + np.abs(layer.bias) + reach
        if sphere:
            at_centre = weight @ (sphere.centre - centre) + layer.bias
            least = np.fmax(least, at_centre - _reach(-weight, low, high, sphere))
            most = np.fmin(most, at_centre + _reach(weight, low, high, sphere))
            size += self._sizes[0] @ np.abs(sphere.centre - centre)
        rounding = self._first_rounding(low, high)[0]
        least, most = least - SLACK * size - 1e-200, most + SLACK * size + 1e-200
        signs = np.where(least > rounding, 1.0, np.where(most < -rounding, -1.0, 0.0))
        (neurons,) = np.nonzero(signs == 0)
        ends = np.stack([-rounding, most, least, rounding], axis=1)[neurons]
        sums = Sums(weight[neurons] * radius, constant[neurons])
        may_be_zero = np.full(len(neurons), layer.parameters[0] == 0)
        return OpenLayer(sums, ends, neurons, may_be_zero), signs


def _hidden(layer: Layer, sums: Sums, step: int) -> tuple[OpenLayer, Floats]:
    """These sums are whole numbers, without the bias."""
    reach = np.abs(sums.slopes).sum(axis=1)
    low, high = sums.constant - reach, sums.constant + reach
    signs = layer.curve(low + layer.bias)
    (neurons,) = np.nonzero(signs != layer.curve(high + layer.bias))
    signs[neurons] = 0
    low, high, bias = low[neurons], high[neurons], layer.bias[neurons].astype(np.float64)
    near = low + step * np.round((-bias - low) / step)  # The sum nearest to the threshold.
    there = layer.curve(near + bias)
    ends = np.stack([near + step * (there < 0), high, low, near - step * (there > 0)], axis=1)
    own = Sums(sums.slopes[neurons], sums.constant[neurons])
    return OpenLayer(own, ends, neurons, there == 0), signs


def _reach(weight: Floats, low: Floats, high: Floats, sphere: Sphere) -> Floats:
    """At least the largest weight @ (x - centre) in the box and the sphere, by the same steps as
    `reach_in` of the checker; or NaN."""
    r, below, above = sphere.radius, low - sphere.centre, high - sphere.centre
    price, used = np.linalg.norm(weight, axis=1) / (2 * r), weight != 0
    with np.errstate(all="ignore"):
        for _ in range(3):
            moves = np.clip(weight / (2 * price[:, None]), below, above) * used
            squares = np.einsum("ij,ij->i", moves, moves)
            gains, paid = weight * moves, price
            price = price * np.clip(np.sqrt(squares) / r, 2.0**-10, 2.0**10)
        size = np.abs(gains).sum(axis=1) + paid * (r * r + squares)
        return np.asarray(gains.sum(axis=1) + paid * (r * r - squares) + SLACK * size)
