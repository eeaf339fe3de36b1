"""The distribution of queries that a filter's rate is for, as a probability spec and as tensors."""

from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ouroboros.arrays import Floats, Keys
from ouroboros.errors import InputError, place, unknown
from ouroboros.formats.tables.filter_keys import FilterKeys, KeyForm
from ouroboros.specs.histogram import Histogram
from ouroboros.specs.kinds import Probability
from ouroboros.specs.ranges import MAX_WHOLE, Box, Range
from ouroboros.specs.spec_set import SpecSet

MILLION = 10**6

_CELL_BITS = 23  # float32 tells this many cells of uint64 keys apart.
_USABLE = 1e30  # A larger number stays outside the box, and a smaller than its inverse counts as 0.


@dataclass(frozen=True, eq=False)
class Queries:
    box: Box
    histogram: Histogram | None
    features: Floats  # Of each key.
    cells: tuple[int, ...] = ()  # For uint64 keys: the first cell, and the shift.

    @property
    def sides(self) -> list[tuple[float, float, bool]]:
        return [(float(each.low), float(each.high), each.integer) for each in self.box.values()]

    def specs(self, passes: int) -> SpecSet:
        """That at most `passes` millionths of the queries score above 0."""
        spec = Probability(
            "score <= 0",
            at_least=Decimal(MILLION - passes) / MILLION,
            histograms=[self.histogram] if self.histogram else [],
        )
        return SpecSet(self.box, "score", [spec])

    def tensors(self) -> dict[str, NDArray[Any]]:
        edges = self.histogram.edges if self.histogram else {}
        bins = [len(edges[name]) - 1 if name in edges else 0 for name in self.box]
        return {
            "box": np.array([side[:2] for side in self.sides], np.float64).ravel(),
            "whole": np.array([side[2] for side in self.sides], np.uint8),
            "cells": np.array(self.cells, np.uint64),
            "histogram.bins": np.array(bins, np.uint32),
            "histogram.edges": np.array([x for each in edges.values() for x in each], np.float64),
            "histogram.weights": np.array(self.histogram.weights if self.histogram else [], float),
        }


NO_QUERIES = Queries({}, None, np.zeros((0, 0)))


def queries_for(form: KeyForm, keys: FilterKeys, histogram: Histogram | None) -> Queries:
    """The box is that of the histogram along its inputs, and that of the keys along the others."""
    with place("histogram"):
        edges = dict(histogram.edges) if histogram else {}
        for name in edges:
            if name not in form.names:
                raise unknown("column", name, form.names)
        features, cells = keys.numbers, tuple[int, ...]()
        if keys.integers is not None:
            features, cells, edges = _in_cells(keys.integers, edges)
        # The bundle holds doubles, so the spec is about those.
        own = {name: [float(edge) for edge in each] for name, each in edges.items()}
        box = {name: _side(features[:, k], own.get(name)) for k, name in enumerate(form.names)}
        if histogram is not None:
            histogram = Histogram(own, list(map(float, histogram.weights))).fitted_to(box)
    return Queries(box, histogram, features, cells)


def _side(values: Floats, edges: list[float] | None) -> Range:
    values = values[np.abs(values) < _USABLE]
    ends = np.array(edges or ([values.min(), values.max()] if len(values) else [0.0]))
    if np.abs(ends).max() >= _USABLE:
        raise InputError("its edges must stay below 1e30 in size")
    ends[np.abs(ends) < 1 / _USABLE] = 0
    whole = all((each == np.floor(each)).all() for each in (values, ends))
    return Range(ends.min(), ends.max(), bool(whole and np.abs(ends).max() < MAX_WHOLE))


def _in_cells(
    keys: Keys, edges: dict[str, tuple[Decimal, ...]]
) -> tuple[Floats, tuple[int, ...], dict[str, tuple[Decimal, ...]]]:
    ends = [int(edge) for edge in edges.get("key", ())] or [int(keys.min()), int(keys.max())]
    low, high = min(ends), max(ends)
    if low < 0 or high >= 2**64:
        raise InputError("its edges must be from 0 to 2^64 - 1")
    shift = max((high - low).bit_length() - _CELL_BITS, 0)
    first = low >> shift
    cells = np.minimum((keys >> np.uint64(shift)) - np.uint64(first), 2**24)  # As the runtime's.
    edges = {name: tuple(Decimal((end >> shift) - first) for end in ends) for name in edges}
    return cells.astype(np.float64)[:, None], (first, shift), edges
