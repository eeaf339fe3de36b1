"""Where another runtime may round a sum in a way of its own, though it has the same weights.

A proof may take a sum as exact (check/exact.h). That is only right of a runtime that computes each
node from the values of those before it, and equal outputs by the same operations.
"""

from collections.abc import Sequence

import numpy as np

from ouroboros.arrays import Flags
from ouroboros.graph.dense import Layer
from ouroboros.graph.sparse import Pair, Sparse


def repeated_rows(layer: Layer) -> Flags:
    """The sums that repeat an earlier one, and whose result may depend on the order of operations.
    A lone term does not, and nor do two whose products are exact."""
    if isinstance(layer, Pair):
        return np.zeros(len(layer.bias), bool)
    rows = np.c_[layer.weight, layer.bias] + 0.0  # So that -0 has the bytes of 0.
    if isinstance(layer, Sparse):
        rows = np.c_[rows, layer.columns]
    first_with: dict[bytes, int] = {}
    repeats = np.array([first_with.setdefault(row.tobytes(), k) < k for k, row in enumerate(rows)])
    terms = np.count_nonzero(layer.weight, axis=1) + (layer.bias != 0)
    copies = ((layer.weight == 0) | (np.abs(layer.weight) == 1)).all(axis=1)
    return np.asarray(repeats & (terms > 1 + copies))


def regrouped_nodes(nodes: Sequence[Layer], inputs: int) -> list[bool]:
    """For each node, whether a factor or a constant may be moved between it and one that it reads,
    as ONNX Runtime does around a matrix. No activation is between the two, and one only scales."""
    # For each value: whether it is a linear sum, or a scaling; or a copy of one.
    is_sum, is_scaled = np.zeros(inputs, bool), np.zeros(inputs, bool)
    found = []
    for node in nodes:
        read = node.columns if isinstance(node, Sparse) else node.reads(len(is_sum))
        has_weights = not isinstance(node, Pair)
        scales = has_weights and np.count_nonzero(node.weight, axis=1).max() <= 1
        copies = scales and not node.bias.any() and np.isin(node.weight, (-1, 0, 1)).all()
        after_sum, after_scaling = is_sum[read].any(), is_scaled[read].any()
        found.append(bool(has_weights and not copies and (after_scaling or (scales and after_sum))))
        is_linear = has_weights and node.activation == "linear"
        own = (after_sum, after_scaling) if copies else (True, scales)
        is_sum = np.r_[is_sum, np.full(len(node.bias), is_linear and own[0])]
        is_scaled = np.r_[is_scaled, np.full(len(node.bias), is_linear and own[1])]
    return found
