"""Rewrites dense nodes as the plain chain, in standardised units, that relaxed.py bounds."""

import math
from collections.abc import Sequence
from itertools import accumulate

import torch
from torch import Tensor
from torch.nn import functional

from ouroboros.train.learner import Layers
from ouroboros.train.torch_graph import Dense, Node, is_linear
from ouroboros.train.units import Units


def can_bound(nodes: Sequence[Node]) -> bool:
    """A curve with no limit to its slope, such as a root, may be undefined inside loose bounds."""
    return all(isinstance(node, Dense) and math.isfinite(node.curve.steepness) for node in nodes)


def chain_of(nodes: Sequence[Node], units: Units, shift: Tensor) -> Layers:
    """The nodes read standardised inputs, times their scale, plus `shift`. Gradients pass from the
    chain to their weights."""
    dense = [node for node in nodes if isinstance(node, Dense)]
    assert len(dense) == len(nodes)
    if not is_linear(dense[-1].curve):
        count = len(dense[-1].bias)
        dense.append(Dense(torch.eye(count).to(shift), shift.new_zeros(count)))
    layers, carried = _carrying(dense, len(shift))
    weight, bias = layers[0]
    layers[0] = weight * units.tensor(units.scaling.scale), bias + weight @ shift
    (weight, bias), gain = layers[-1], units.tensor(units.gain)
    layers[-1] = weight / gain[:, None], (bias - units.tensor(units.offset)) / gain
    return Layers(layers, [node.curve for node in dense[:-1]], carried[:-1])


def _carrying(nodes: Sequence[Dense], inputs: int) -> tuple[list[tuple[Tensor, Tensor]], list[int]]:
    """After its own outputs, each layer passes on the earlier values that a later one reads."""
    if not any(node.sources for node in nodes):
        return [(node.weight, node.bias) for node in nodes], [0] * len(nodes)
    ends = [0, *accumulate([inputs, *(len(node.bias) for node in nodes)])]
    reads = [
        [v for first, n in node.sources for v in range(first, first + n)]
        or list(range(ends[k], ends[k + 1]))
        for k, node in enumerate(nodes)
    ]
    layers, carried, held = [], [], list(range(inputs))
    for k, node in enumerate(nodes):
        later = sorted({v for read in reads[k + 1 :] for v in read if v < ends[k + 1]})
        place = {value: n for n, value in enumerate(held)}
        same = torch.eye(len(held)).to(node.bias)
        own, passed = (same[[place[v] for v in values]] for values in (reads[k], later))
        weight = torch.cat([node.weight @ own, passed])
        layers.append((weight, functional.pad(node.bias, (0, len(later)))))
        carried.append(len(later))
        held = [*range(ends[k + 1], ends[k + 2]), *later]
    return layers, carried
