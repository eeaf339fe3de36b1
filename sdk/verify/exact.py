"""A network over the rationals, to confirm witnesses of `real` arithmetic."""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ouroboros.arrays import Float32s
from ouroboros.graph.dense import Layer
from ouroboros.graph.network import Network, forward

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
        # A node stretches an error by at most its largest row, times the slope of its curve.
        stretches = (
            np.abs(node.weight).sum(axis=1, dtype=np.float64).max() * node.curve.steepness
            for node in (network.nodes if self.doubt else ())
        )
        self._digits = 44 + math.ceil(sum(math.log10(1 + each) for each in stretches))

    def __call__(self, inputs: Sequence[Fraction]) -> list[Fraction]:
        centre = map(Fraction, self._network.centre.tolist())
        centred = np.array([x - c for x, c in zip(inputs, centre, strict=True)], dtype=object)
        return list(forward(self._network, centred, self._through))

    def _through(self, k: int, node: Layer, values: NDArray[Any]) -> NDArray[Any]:
        (weight, bias), common = self._numbers[k], math.lcm(*(x.denominator for x in values))
        whole = np.array([x.numerator * (common // x.denominator) for x in values], dtype=object)
        sums = (Fraction(z, common * _UNIT) for z in weight @ whole + bias * common)
        return np.array([node.curve.exact(z, self._digits) for z in sums], dtype=object)
