"""Signs for weights that make a network monotone by construction.

Each hidden unit belongs to one order of the inputs, and rises, falls or stays constant along it. A
rising unit is convex. A falling one, taken with a negative weight, is its concave twin.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import product

import numpy as np

from ouroboros.arrays import Floats, Indices
from ouroboros.errors import InputError
from ouroboros.specs.spec_set import SpecSet
from ouroboros.task import Task
from ouroboros.train.ties import first_equal


@dataclass(frozen=True, eq=False)
class Signs:
    """For one layer. A weight is `sign` times a size, or `free`, or else absent."""

    sign: Floats
    free: Floats

    @property
    def ends(self) -> tuple[Floats, Floats]:
        """The least and the most that each weight may be."""
        low, high = (np.where((self.free > 0) | (self.sign == s), s * np.inf, 0) for s in (-1, 1))
        return low, high

    def nearest(self, weight: Floats) -> Floats:
        return np.clip(weight, *self.ends)

    def imposed(self, weight: Floats) -> Floats:
        """With the size of each weight that is not absent."""
        return np.asarray(np.abs(weight) * self.sign + weight * self.free)


def is_signed(task: Task) -> bool:
    """As the task states; or else wherever signs can make its monotonicity specs true."""
    if task.weights:
        return task.weights == "signed"
    # Signs order each output of a sum. That is more than the spec asks, except of classes' scores.
    sums = (spec.order for spec in task.specs.specs if spec.order and len(spec.order.terms) > 1)
    if task.objective != "classification" and any(order.most_fall for order in sums):
        return False
    with suppress(InputError):
        return bool(weight_signs(directions_of(task.specs), task.hidden or ()))
    return False


def weight_signs(
    directions: Floats, hidden: Sequence[int], like: Sequence[Floats] = ()
) -> list[Signs]:
    """`directions` is (outputs, inputs). Each unit takes the part that best suits the weights in
    `like`, if there are any."""
    orders, order_of = np.unique(directions[directions.any(axis=1)], axis=0, return_inverse=True)
    if not len(orders):
        raise InputError("signed weights need a monotonicity spec to take their signs from")
    if min(hidden, default=len(orders)) < len(orders):
        raise InputError(f"signed weights need {len(orders)} units a layer, one for each order")
    # moves[order, unit] is 1, -1 or 0, or NaN where the unit is not monotone in that order.
    moves, layers = orders, []
    for k, width in enumerate(hidden):
        order, move = _parts_like(moves, like[k]) if like else _parts_in_turn(orders, width)
        layers.append(_connect(moves[order], move))
        moves = np.where(np.arange(len(orders))[:, None] == order, move, np.nan)
    sources = np.zeros((len(directions), moves.shape[1]))  # An output with no spec is free.
    sources[directions.any(axis=1)] = moves[order_of.ravel()]
    return [*layers, _connect(sources, np.ones(len(directions)))]


def _parts_in_turn(orders: Floats, width: int) -> tuple[Indices, Floats]:
    """Each unit's order, and which way it moves along that."""
    turn, order = np.divmod(np.arange(width), len(orders))
    move = np.array([1.0, -1, 1, -1, 1, -1, 0, 0])[turn % 8]
    return order, np.where((move == 0) & (orders != 0).all(axis=1)[order], (-1.0) ** turn, move)


def _parts_like(moves: Floats, weight: Floats) -> tuple[Indices, Floats]:
    ways = np.array([0.0, 1, -1])
    parts = [_connect(sources[None], np.array([way])) for way in ways for sources in moves]
    lost = [((weight - part.nearest(weight)) ** 2).sum(axis=1) for part in parts]
    way, order = np.divmod(np.argmin(lost, axis=0), len(moves))
    return order, ways[way]


def _connect(sources: Floats, moves: Floats) -> Signs:
    return Signs(np.nan_to_num(sources * moves[:, None]), (sources == 0).astype(np.float64))


def directions_of(specs: SpecSet) -> Floats:
    """(outputs, inputs)"""
    names, firsts = list(specs.inputs), first_equal(specs)
    directions = np.zeros((len(specs.outputs), len(names)))
    for position, spec in enumerate(specs.specs):
        if not (order := spec.order):
            continue
        for (output, factor), (name, way) in product(order.terms.items(), order.directions.items()):
            cell = firsts[specs.outputs.index(output)], names.index(name)
            direction = way if factor > 0 else -way
            if directions[cell] == -direction:
                raise InputError(
                    f"{specs.label(position)}: signed weights cannot let {output} rise with "
                    f"{name} in one box and fall with it in another; use free weights"
                )
            directions[cell] = direction
    return np.asarray(directions[firsts])
