"""A trained network as plain layers, for formats that have no input curves. Over the reals it is
nearly the same function, but it rounds in its own way."""

from collections.abc import Iterator, Sequence

import numpy as np

from ouroboros.errors import InputError
from ouroboros.graph.dense import MAX_WIDTH, Layer
from ouroboros.graph.network import Network
from ouroboros.specs.names import shown
from ouroboros.specs.ranges import Box

_ADVICE = "export it to c, or train it with plain = true"


def without_encoder(network: Network, domain: Box) -> Network:
    """Each stretch between two knots becomes one unit, which goes from 0 to 1 along it."""
    if not (encoder := network.encoder):
        return network
    for (name, side), table in zip(domain.items(), encoder.tables, strict=False):
        if side.missing or table.double:
            raise InputError(f"{shown(name)} is more than a float32, so {_ADVICE}")
    tables, (first, *rest) = encoder.tables, network.nodes
    if not 0 < sum(len(table.knots) - 1 for table in tables) <= MAX_WIDTH:
        raise InputError(f"its curves do not fit a layer, so {_ADVICE}")
    gaps = np.concatenate([np.diff(table.knots) for table in tables])
    starts = np.concatenate([table.knots[:-1] for table in tables])
    owners = np.repeat(np.arange(len(tables)), [len(table.knots) - 1 for table in tables])
    # With a power of two as its weight, a unit's sum rounds only once.
    rates = np.exp2(-np.ceil(np.log2(gaps)))
    offsets = Layer(
        rates[:, None] * (owners[:, None] == np.arange(len(tables))), -starts * rates, "relu"
    )
    ramps = Layer(np.diag(1 / (gaps * rates)), 0 * gaps, "clip", [0, 1])
    weight = first.weight.astype(np.float64)
    steps = [
        weight[:, own] @ np.diff(t.values[:-1], axis=0).T
        for t, own in zip(tables, encoder.columns, strict=True)
    ]
    bias = first.bias + weight @ np.concatenate([table.values[0] for table in tables])
    return Network(
        [offsets, ramps, Layer(np.hstack(steps), bias, first.activation, first.parameters), *rest]
    )


def without_clips(network: Network) -> Network:
    """clip(z) = high - relu(high - low - relu(z - low))"""
    return Network(_relus(network.layers), network.centre)


def _relus(layers: Sequence[Layer]) -> Iterator[Layer]:
    for layer in layers:
        if layer.activation != "clip":
            yield layer
            continue
        (low, high), minus = layer.parameters, -np.eye(len(layer.bias))
        yield Layer(layer.weight, layer.bias - low, "relu")
        yield Layer(minus, np.full(len(minus), high - low), "relu")
        yield Layer(minus, np.full(len(minus), high))
