"""Monotonicity by the signs of the weights alone: exact, with tolerance 0."""

import numpy as np

from ouroboros.integers import AnyNetwork
from ouroboros.spec import Monotonicity, SpecSet


def holds_by_signs(network: AnyNetwork, specs: SpecSet, spec: Monotonicity) -> bool:
    """Whether no path of weights leads from a named input to the output with the wrong sign."""
    may_rise = np.array([name in spec.increasing for name in specs.inputs])
    may_fall = np.array([name in spec.decreasing for name in specs.inputs])
    for layer in network.layers:
        plus, minus = layer.weight > 0, layer.weight < 0
        may_rise, may_fall = plus @ may_rise | minus @ may_fall, plus @ may_fall | minus @ may_rise
    return not may_fall[specs.outputs.index(spec.output)]
