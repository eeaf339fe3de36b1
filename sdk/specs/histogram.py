"""A user's distribution of inputs, for a probability spec."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ouroboros.errors import InputError, place, unknown
from ouroboros.specs.decimals import exact
from ouroboros.specs.ranges import MAX_WHOLE, Box, Categories, End, Range
from ouroboros.specs.times import as_seconds

MAX_CELLS = 1_000_000


@dataclass(frozen=True, init=False)
class Histogram:
    """Weights on a grid over one input or several, as `numpy.histogramdd` gives them.

    A bin holds its lower edge, and the last one its upper edge too. A cell's weight is spread
    evenly over it. `weights` is nested in the order of `edges`, or flat with the last input
    running fastest. Weights need not add up to 1. In place of edges, an input may list some of its
    categories, each of which is a bin.
    """

    edges: Mapping[str, tuple[Decimal, ...]]
    weights: tuple[Decimal, ...]
    categories: Mapping[str, tuple[str, ...]]  # The names of the bins, where they are these.

    def __init__(self, edges: Mapping[str, Iterable[End]], weights: Iterable[object]) -> None:
        if not isinstance(edges, Mapping) or not edges:
            raise InputError("'edges' must give the bin edges of at least one input, by name")
        grid, categories = {}, {}
        for name, values in edges.items():
            with place(f"edges of {name}"):
                given = [as_seconds(v)[0] for v in values] if isinstance(values, Iterable) else []
                if given and all(isinstance(each, str | bool) for each in given):
                    categories[name] = Categories(given).categories
                    given = list(range(len(given) + 1))
                grid[name] = tuple(map(exact, given))
                if len(grid[name]) < 2:
                    raise InputError("expected a list of at least two numbers")
        object.__setattr__(self, "edges", grid)
        object.__setattr__(self, "categories", categories)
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
        table = np.array(self.weights, dtype=object).reshape(self.shape)
        for axis, (name, given) in enumerate(self.edges.items()):
            if name not in box:
                raise unknown("input", name, box)
            with place(name):
                if name in self.categories:
                    every = box[name].categories
                    table = _by_code(table, axis, self.categories[name], every)
                    given = tuple(map(Decimal, [*range(len(every)), len(every) - 1]))
                elif box[name].categories:
                    raise InputError("in place of edges, list some of its categories, as text")
                edges[name] = _fit_edges(given, box[name])
            inside.append(_bins_inside(edges[name], box[name]))
        if not table[np.ix_(*inside)].any():
            raise InputError("all of its weight is outside the spec's box")
        names = [name for name in box if name in edges]
        table = table.transpose([list(edges).index(name) for name in names])
        return Histogram({name: edges[name] for name in names}, table).named_by(box)

    def named_by(self, inputs: Box) -> "Histogram":
        """Where each bin is one code it gets that name, so that it fits other inputs too."""
        every = {name: inputs[name].categories for name in self.edges}
        named = {
            name: names
            for name, names in every.items()
            if names and self.edges[name] == (*range(len(names)), len(names) - 1)
        }
        object.__setattr__(self, "categories", named)
        return self


def _by_code(
    table: NDArray[Any], axis: int, names: Sequence[str], every: Sequence[str]
) -> NDArray[Any]:
    """With a bin for every category, in their order."""
    if not every:
        raise InputError(f"it has no categories, so its edges are numbers, and not {names[0]!r}")
    for k, name in enumerate(names):
        if name not in every and table.take([k], axis).any():
            raise unknown("category", name, every)
    if table.size // len(names) * len(every) > MAX_CELLS:
        raise InputError(f"its categories make more than the limit of {MAX_CELLS:,} cells")
    bins = {name: k for k, name in enumerate(names)}
    padded = np.concatenate([table, 0 * table.take([0], axis)], axis)
    return padded.take([bins.get(name, len(names)) for name in every], axis)


def _fit_edges(edges: tuple[Decimal, ...], side: Range) -> tuple[Decimal, ...]:
    if not side.present:
        raise InputError("in the box this input is missing, so leave it out of the histogram")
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
