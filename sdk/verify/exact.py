"""A network over the rationals, to confirm witnesses of `real` arithmetic."""

import math
from collections.abc import Sequence
from contextlib import suppress
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ouroboros.arrays import Float32s
from ouroboros.graph.dense import Layer
from ouroboros.graph.network import Network, forward
from ouroboros.graph.sparse import Max, Pair

_UNIT = 2**149  # Every float32 is a whole multiple of 2^-149.


def _whole(values: Float32s) -> NDArray[Any]:
    scaled = (values.astype(np.float64) * float(_UNIT)).ravel().tolist()
    return np.array([int(value) for value in scaled], dtype=object).reshape(values.shape)


class ExactNetwork:
    """Each output is within `doubt` of the truth. That is 0 unless a curve is smooth."""

    def __init__(self, network: Network) -> None:
        self._network = network
        self._numbers = [(_whole(node.weight), _whole(node.bias)) for node in network.nodes]
        self.doubt = Fraction(any(node.curve.bends is None for node in network.nodes), 10**40)

    def __call__(self, inputs: Sequence[Fraction]) -> list[Fraction] | None:
        """None where the network is undefined, or too steep to tell."""
        centre = map(Fraction, self._network.centre.tolist())
        centred = [x - c for x, c in zip(inputs, centre, strict=True)]
        start = np.array([centred, [0.0] * len(centred)], dtype=object)
        for digits in (60, 280):
            with suppress(ArithmeticError), np.errstate(all="ignore"):
                values, errors = forward(self._network, start, partial(self._through, digits))
                if all(error <= self.doubt for error in errors):
                    return list(values)
        return None

    def near(
        self, inputs: Sequence[Fraction], distances: Sequence[Fraction]
    ) -> list[tuple[Fraction, float]]:
        """Each output, and how far it may be off for any inputs within those distances. It raises
        ArithmeticError where the network may be undefined."""
        centre = map(Fraction, self._network.centre.tolist())
        centred = [x - c for x, c in zip(inputs, centre, strict=True)]
        start = np.array([centred, [2.0 * each for each in distances]], dtype=object)
        with np.errstate(all="ignore"):
            values, errors = forward(self._network, start, partial(self._through, 280))
        if not all(map(math.isfinite, errors)):
            raise ArithmeticError
        underflow = 1e-250 * any(distances)
        return [(Fraction(y), e + underflow) for y, e in zip(values, errors, strict=True)]

    def _through(self, digits: int, k: int, node: Layer, read: NDArray[Any]) -> NDArray[Any]:
        """It carries the values, and at least twice how far each may be off."""
        values, errors, curve = read[0], read[1].astype(np.float64), node.curve
        if isinstance(node, Max):  # Its gap has the errors of both operands.
            sums, errors = (each[node.columns[:, 1:]].sum(axis=1) for each in (values, errors))
        elif isinstance(node, Pair):
            (a, b), (of_a, of_b) = node.operands(values), node.operands(errors)
            sums, errors = (
                a * b,
                of_a * (np.abs(b).astype(float) + of_b) + of_b * np.abs(a).astype(float),
            )
        else:
            weight, bias = self._numbers[k]
            common = math.lcm(*{x.denominator for x in values})
            whole = np.array(
                [x.numerator * (common // x.denominator) for x in values], dtype=object
            )
            sums = [Fraction(z, common * _UNIT) for z in node.times(weight, whole) + bias * common]
            errors = node.times(np.abs(node.weight), errors) if errors.any() else 0.0 * node.bias
        if curve.bends is None:
            near = np.array(sums, np.float64)
            room = errors + 2.0**-50 * np.abs(near)
            stretched = errors * curve.steepness_over(near - room, near + room)
            errors = np.where(errors == 0, 0, stretched) + 4 * 10.0**-digits
        return np.array([[curve.exact(z, digits) for z in sums], errors.tolist()], dtype=object)
