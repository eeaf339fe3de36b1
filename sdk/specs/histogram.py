"""A user's distribution of inputs, for a probability spec."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal
from itertools import pairwise

import numpy as np

from ouroboros.errors import InputError, place, unknown
from ouroboros.specs.decimals import Number, exact
from ouroboros.specs.ranges import MAX_WHOLE, Box, Range

MAX_CELLS = 1_000_000


@dataclass(frozen=True, init=False)
class Histogram:
    """Weights on a grid over one input or several, as `numpy.histogramdd` gives them.

    A bin holds its lower edge, and the last one its upper edge too. A cell's weight is spread
    evenly over it. `weights` is nested in the order of `edges`, or flat with the last input
    running fastest. Weights need not add up to 1.
    """

    edges: Mapping[str, tuple[Decimal, ...]]
    weights: tuple[Decimal, ...]

    def __init__(self, edges: Mapping[str, Iterable[Number]], weights: Iterable[object]) -> None:
        if not isinstance(edges, Mapping) or not edges:
            raise InputError("'edges' must give the bin edges of at least one input, by name")
        grid = {}
        for name, values in edges.items():
            with place(f"edges of {name}"):
                grid[name] = tuple(map(exact, values)) if isinstance(values, Iterable) else ()
                if len(grid[name]) < 2:
                    raise InputError("expected a list of at least two numbers")
        object.__setattr__(self, "edges", grid)
        cells = math.prod(self.shape)
        if cells > MAX_CELLS:
            raise InputError(f"{cells:,} cells are more than the limit of {MAX_CELLS:,}")
        table = np.array(weights, dtype=object)
        if table.shape not in (self.shape, (cells,)):
            raise InputError(
                f"the edges make bins of shape {self.shape}, the weights {table.shape}"
            )
        with place("weights"):
            object.__setattr__(self, "weights", tuple(map(exact, table.flat)))
            if min(self.weights) < 0:
                raise InputError("a weight is negative")

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(edges) - 1 for edges in self.edges.values())

    def fitted_to(self, box: Box) -> "Histogram":
        """The canonical form for a box that names every input: in input order, with whole edges
        along integer inputs."""
        edges, inside = {}, []
        for name, given in self.edges.items():
            if name not in box:
                raise unknown("input", name, box)
            with place(name):
                edges[name] = _fit_edges(given, box[name])
            inside.append(_bins_inside(edges[name], box[name]))
        table = np.array(self.weights, dtype=object).reshape(self.shape)
        if not table[np.ix_(*inside)].any():
            raise InputError("all of its weight is outside the spec's box")
        names = [name for name in box if name in edges]
        table = table.transpose([list(edges).index(name) for name in names])
        return Histogram({name: edges[name] for name in names}, table)


def _fit_edges(edges: tuple[Decimal, ...], side: Range) -> tuple[Decimal, ...]:
    if side.integer:
        inner = (edge.to_integral_value(ROUND_CEILING) for edge in edges[:-1])
        edges = (*inner, edges[-1].to_integral_value(ROUND_FLOOR))
        if not -MAX_WHOLE < min(edges) <= max(edges) < MAX_WHOLE:
            raise InputError("the edges along an integer input must stay below 1e15 in size")
        if any(a >= b for a, b in pairwise((*edges[:-1], Decimal(int(edges[-1]) + 1)))):
            raise InputError("the edges must increase, with a whole number in every bin")
    elif side.low == side.high:
        raise InputError("the box fixes this input, so leave it out of the histogram")
    elif any(a >= b for a, b in pairwise(edges)):
        raise InputError("the edges must increase")
    if edges[0] > side.low or edges[-1] < side.high:
        raise InputError(f"the edges must span the box, {side}; give empty bins a weight of 0")
    return edges


def _bins_inside(edges: tuple[Decimal, ...], side: Range) -> list[int]:
    extra = int(side.integer)  # A whole number v stands for the stretch from v to v + 1.
    ends = (*edges[1:-1], int(edges[-1]) + 1 if extra else edges[-1])
    top = int(side.high) + 1 if extra else side.high
    return [k for k, end in enumerate(ends) if edges[k] < top and end > side.low]
