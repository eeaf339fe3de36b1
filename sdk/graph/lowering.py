"""A trained network as plain layers, for formats that have no input curves. It is nearly the same
function, but it rounds in its own way."""

import numpy as np

from ouroboros.arrays import to_float32
from ouroboros.errors import InputError
from ouroboros.graph.dense import FLOAT32_UNIT, MAX_WIDTH, Layer
from ouroboros.graph.network import Network
from ouroboros.specs.names import shown
from ouroboros.specs.ranges import Box

_ADVICE = "it has no form as plain layers: train it with plain = true, or export it to c"


def without_encoder(network: Network, domain: Box) -> Network:
    """Each stretch between two knots becomes one unit, which goes from 0 to 1 along it. The layers'
    deviations cover what the network itself gives in float32."""
    if not (encoder := network.encoder):
        return network
    tables, (first, *rest) = encoder.tables, network.nodes
    if name := next((name for name, side in domain.items() if side.missing), None):
        raise InputError(f"{shown(name)} may be missing, so {_ADVICE}")
    if encoder.double.any():
        raise InputError(f"an input needs a double, so {_ADVICE}")
    if not network.is_chain:
        raise InputError(f"it has skip connections, so {_ADVICE}")
    owners = np.repeat(np.arange(len(tables)), [len(table.knots) - 1 for table in tables])
    if not 0 < len(owners) <= MAX_WIDTH:
        raise InputError(f"its curves do not fit in a layer, so {_ADVICE}")
    gaps = np.concatenate([np.diff(table.knots) for table in tables])
    starts = np.concatenate([table.knots[:-1] for table in tables])
    reads = owners[:, None] == np.arange(len(tables))
    # The place is cut to 24 bits, and the two numbers here are rounded.
    off = np.full((len(gaps), 2), 4 * FLOAT32_UNIT, np.float32)
    ramps = Layer(reads / gaps[:, None], -starts / gaps, "clip", [0, 1], deviation=off)
    weight = first.weight.astype(np.float64)
    steps = [
        weight[:, own] @ np.diff(t.values[:-1], axis=0).T
        for t, own in zip(tables, encoder.columns, strict=True)
    ]
    bias = first.bias + weight @ np.concatenate([table.values[0] for table in tables])
    # A feature is rounded down, and then the first layer rounds its sums.
    sizes = np.concatenate([np.abs(table.values).max(axis=0) for table in tables]) + 1.0
    amounts = 1.01 * (np.abs(weight).sum(axis=1) + first.rounding(sizes, rounds=True))
    off = to_float32(np.c_[np.full(len(bias), 4 * FLOAT32_UNIT), amounts])
    joined = Layer(np.hstack(steps), bias, first.activation, first.parameters, deviation=off)
    return Network([ramps, joined, *rest])


def without_clips(network: Network) -> Network:
    """clip(z) = high - relu(high - low - relu(z - low)), where the next layer subtracts."""
    layers, high = [], None
    for layer in network.layers:
        weight, bias = layer.weight.astype(np.float64), layer.bias.astype(np.float64)
        if high is not None:
            weight, bias, high = -weight, bias + high * weight.sum(axis=1), None
        if layer.activation != "clip":
            layers.append(Layer(weight, bias, layer.activation, layer.parameters))
            continue
        (low, high), ones = layer.parameters, np.ones(len(bias))
        layers += [
            Layer(weight, bias - low, "relu"),
            Layer(np.diag(-ones), (high - low) * ones, "relu"),
        ]
    if high is not None:
        layers.append(Layer(np.diag(-ones), high * ones))
    return Network(layers, network.centre)
