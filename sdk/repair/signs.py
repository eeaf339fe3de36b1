"""Signs for the weights of a trained chain that make its monotonicity specs true by construction."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from ouroboros.errors import InputError
from ouroboros.graph.dense import Layer
from ouroboros.graph.network import Network
from ouroboros.specs.spec_set import SpecSet
from ouroboros.train.signed import Signs, directions_of, weight_signs
from ouroboros.verify.signs import holds_by_signs


def all_hold_by_signs(network: Network, specs: SpecSet) -> bool:
    orders = [(spec.order, spec.when) for spec in specs.specs if spec.order]
    return bool(orders) and all(holds_by_signs(network, specs, *each) for each in orders)


def nearest_signs(network: Network, specs: SpecSet) -> list[Signs]:
    """Those that take least from its weights; none if it can have none."""
    nodes = [each for each in network.nodes if isinstance(each, Layer) and each.curve.keeps_order]
    if len(nodes) < len(network.nodes) or not network.is_chain:
        return []
    with suppress(InputError):
        directions = directions_of(specs)
        both = np.zeros(len(network.centre), np.bool_)
        if encoder := network.encoder:
            steps = [np.diff(each.values[:-1].astype(np.int64), axis=0) for each in encoder.tables]
            rises, falls = (np.concatenate([(s * each > 0).any(0) for each in steps]) for s in (1, -1))
            directions = directions[:, encoder.owners] * np.where(rises, 1, -1 * falls)
            both = rises & falls & directions.any(axis=0)
        # Weights are compared as if each value that they read had been standardised.
        like = [node.weight.astype(np.float64) for node in nodes]
        first, *others = weight_signs(directions, network.widths[1:-1], like)
        # A curve that both rises and falls along a monotone input can take no part.
        return [replace(first, sign=first.sign * ~both, free=first.free * ~both), *others]
    return []
