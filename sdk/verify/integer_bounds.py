"""An integer network as the search bounds it: real layers, and a rounding term for each shift."""

import math

import numpy as np

from ouroboros.arrays import to_float32
from ouroboros.graph.integers import MAX_OUTPUT, MAX_SUM, IntegerNetwork
from ouroboros.verify import _bounds


def integer_bounds(network: IntegerNetwork, seconds: float) -> _bounds.Network:
    """Hidden values have the checker's units, so that cuts and hints carry over. Inputs and outputs
    have the user's."""
    layers, limits, slope_unit = [], [], 1.0
    for k, layer in enumerate(network.layers):
        last = k == len(network.layers) - 1
        step = math.ldexp(1, -network.output_bits) if last else 1.0
        unit = math.ldexp(step, -layer.shift)
        weight = layer.weight * unit
        if k == 0:
            weight = np.ldexp(weight, network.input_bits - network.input_shifts)
        layers.append(
            (weight, layer.bias * unit, layer.activation, (), (), "dense", np.zeros(0, np.int64))
        )
        most = min(MAX_SUM * unit, MAX_OUTPUT * step if last else math.inf, 2.0**127)
        limits.append((step * (layer.shift > 0), most))
        slope_unit *= unit
    centre = to_float32(np.ldexp(network.centre.astype(np.float64), -network.input_bits))
    bounds = _bounds.Network(centre, layers, False, seconds)
    grids = zip(network.input_bits, network.input_shifts, network.centre, strict=True)
    bounds.use_integers([(int(a), int(b), int(c)) for a, b, c in grids], limits, slope_unit)
    return bounds
