"""A network over the rationals, to confirm witnesses of `real` arithmetic."""

import math
from collections.abc import Sequence
from decimal import Context, Decimal, localcontext
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ouroboros.arrays import Float32s
from ouroboros.network import SMOOTH, Network, shape_of

_UNIT = 2**149  # Every float32 is a whole multiple of 2^-149.


def _whole(values: Float32s) -> NDArray[Any]:
    scaled = (values.astype(np.float64) * float(_UNIT)).ravel().tolist()
    return np.array([int(value) for value in scaled], dtype=object).reshape(values.shape)


class ExactNetwork:
    """Each output is within `doubt` of the truth. That is 0 unless a layer is smooth."""

    def __init__(self, network: Network) -> None:
        self._centre = [Fraction(value) for value in network.centre.tolist()]
        self._layers = [(_whole(each.weight), _whole(each.bias), each) for each in network.layers]
        smooth = any(layer.activation in SMOOTH for layer in network.layers)
        self.doubt = Fraction(smooth, 10**40)
        # No activation stretches an error, and a layer does so by at most its largest row.
        rows = (np.abs(each.weight).sum(axis=1, dtype=np.float64).max() for each in network.layers)
        self._digits = 44 + math.ceil(sum(math.log10(1 + row) for row in rows))

    def __call__(self, inputs: Sequence[Fraction]) -> list[Fraction]:
        centred = [value - centre for value, centre in zip(inputs, self._centre, strict=True)]
        denominator = math.lcm(*(value.denominator for value in centred))
        values = np.array([int(value * denominator) for value in centred], dtype=object)
        for weight, bias, layer in self._layers:
            sums = (weight @ values + bias * denominator).tolist()
            denominator *= _UNIT
            if layer.activation in SMOOTH:
                outputs = [self._smooth(z, denominator, layer.activation == "tanh") for z in sums]
                denominator = 10**self._digits
            elif layer.activation == "sign":
                outputs = [(z > 0) - (z < 0) or int(layer.parameters[0]) for z in sums]
                denominator = 1
            else:
                leak, floor, ceiling = shape_of(layer)
                below, scale = float(leak).as_integer_ratio()
                denominator *= scale
                outputs = [max(z * scale, z * below) for z in sums]
                if math.isfinite(floor):
                    low, high = (int(Fraction(end) * denominator) for end in (floor, ceiling))
                    outputs = [min(max(z, low), high) for z in outputs]
            values = np.array(outputs, dtype=object)
        return [Fraction(value, denominator) for value in values]

    def _smooth(self, numerator: int, denominator: int, is_tanh: bool) -> int:
        """Times 10^digits, to within 2. Decimal rounds each step correctly, exp included."""
        scale, flat = 1 + is_tanh, 3 * self._digits * denominator
        with localcontext(Context(self._digits + 8, Emin=-(10**8), Emax=10**8)):
            z = Decimal(min(max(scale * numerator, -flat), flat)) / denominator
            return int((1 - scale + scale / (1 + (-z).exp())).scaleb(self._digits))
