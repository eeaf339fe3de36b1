"""Signs for weights that make a network monotone by construction.

Each hidden unit belongs to one order of the inputs, and rises, falls or stays constant along it. A
rising unit is convex. A falling one, taken with a negative weight, is its concave twin.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ouroboros.arrays import Floats
from ouroboros.errors import InputError
from ouroboros.specs.spec_set import SpecSet


@dataclass(frozen=True, eq=False)
class Signs:
    """For one layer. A weight is `sign` times a size, or `free`, or else absent."""

    sign: Floats
    free: Floats


def weight_signs(specs: SpecSet, hidden: Sequence[int]) -> list[Signs]:
    directions = _directions(specs)
    orders, order_of = np.unique(directions[directions.any(axis=1)], axis=0, return_inverse=True)
    if not len(orders):
        raise InputError("signed weights need a monotonicity spec to take their signs from")
    if min(hidden, default=len(orders)) < len(orders):
        raise InputError(f"signed weights need {len(orders)} units a layer, one for each order")
    # moves[order, unit] is 1, -1 or 0, or NaN where the unit is not monotone in that order.
    moves, layers = orders, []
    for width in hidden:
        order = np.arange(width) % len(orders)
        move = np.array([1.0, -1, 1, -1, 1, -1, 0, 0])[np.arange(width) // len(orders) % 8]
        some_unnamed = (orders == 0).any(axis=1)[order]
        move = np.where(
            (move == 0) & ~some_unnamed, (-1.0) ** (np.arange(width) // len(orders)), move
        )
        layers.append(_connect(moves[order], move))
        moves = np.where(np.arange(len(orders))[:, None] == order, move, np.nan)
    sources = np.zeros((len(directions), moves.shape[1]))  # An output with no spec is free.
    sources[directions.any(axis=1)] = moves[order_of.ravel()]
    return [*layers, _connect(sources, np.ones(len(directions)))]


def _connect(sources: Floats, moves: Floats) -> Signs:
    return Signs(np.nan_to_num(sources * moves[:, None]), (sources == 0).astype(np.float64))


def _directions(specs: SpecSet) -> Floats:
    """(outputs, inputs)"""
    names = list(specs.inputs)
    directions = np.zeros((len(specs.outputs), len(names)))
    for position, spec in enumerate(specs.specs):
        if not (order := spec.order):
            continue
        for name, direction in order.directions.items():
            cell = specs.outputs.index(order.output), names.index(name)
            if directions[cell] == -direction:
                raise InputError(
                    f"{specs.label(position)}: signed weights cannot let {order.output} rise with "
                    f"{name} in one box and fall with it in another; use free weights"
                )
            directions[cell] = direction
    return directions
