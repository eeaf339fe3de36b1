"""What a repair changed, and where."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ouroboros.arrays import Flags, Floats
from ouroboros.graph.dense import Layer
from ouroboros.graph.network import Network
from ouroboros.repair.rows import Reference
from ouroboros.specs.spec_set import SpecSet
from ouroboros.train.quality import quality
from ouroboros.verify.axes import Axes, enclose

_POINTS_IN_BOXES, _MOST_SPECS, _MOST_COMPARISONS = 4096, 20, 2**31


@dataclass(frozen=True)
class Moves:
    """How far the outputs moved on some inputs. Each tuple has an entry for each output."""

    rows: int
    mean: tuple[float, ...]  # Of the absolute change.
    most: tuple[float, ...]
    at: tuple[float, ...]  # The inputs at which an output moved most.
    # With several outputs, the shares of the rows on which the same one is largest, and least.
    same_largest: float | None
    same_least: float | None


@dataclass(frozen=True)
class Change:
    """It is measured on samples, and is no bound."""

    on: str  # `data`, or `domain` for random points of that.
    overall: Moves
    outside: Moves | None  # On those of the rows that are in no spec's box, if there are any.
    in_specs: tuple[Moves, ...]  # On random points in the boxes of each of the first 20 specs.
    # For each layer, the norm of the change in its weights and biases, as a share of their norm.
    layers: tuple[float, ...]
    # On the data's targets, if it has any.
    quality_before: Mapping[str, float]
    quality_after: Mapping[str, float]


def change_of(old: Network, new: Network, specs: SpecSet, reference: Reference) -> Change:
    """`specs` has no tables."""
    axes, rows = Axes(specs, old.encoder), reference.judged

    def moves(inputs: Floats) -> Moves:
        return _moves(inputs, old(inputs).astype(np.float64), new(inputs).astype(np.float64))

    in_specs = []
    for spec in specs.specs[:_MOST_SPECS]:
        random = np.random.default_rng(1)  # So that specs with one box get the same figures.
        picks = random.integers(len(spec.when), size=_POINTS_IN_BOXES)
        low, high = (end[picks] for end in enclose(specs, spec.when, outwards=False))
        points = random.uniform(low, high)
        in_specs.append(moves(axes.given(np.where(axes.whole, points.round(), points))))
    outside = _outside(specs, axes.placed(rows.inputs))
    before, after = (
        quality(reference.objective, each, rows) if reference.objective else {}
        for each in (old, new)
    )
    return Change(
        "data" if reference.is_given else "domain",
        moves(rows.inputs),
        moves(rows.inputs[outside]) if outside.any() else None,
        tuple(in_specs),
        tuple(_moved(*pair) for pair in zip(old.nodes, new.nodes, strict=True)),
        before,
        after,
    )


def _moves(inputs: Floats, before: Floats, after: Floats) -> Moves:
    change = np.abs(after - before)
    largest, least = (
        float((pick(before, axis=1) == pick(after, axis=1)).mean()) if before.shape[1] > 1 else None
        for pick in (np.argmax, np.argmin)
    )
    mean, most, at = change.mean(axis=0), change.max(axis=0), inputs[change.max(axis=1).argmax()]
    return Moves(
        len(inputs), tuple(mean.tolist()), tuple(most.tolist()), tuple(at.tolist()), largest, least
    )


def _outside(specs: SpecSet, points: Floats) -> Flags:
    """With very many boxes, only the first rows are tried."""
    boxes = [box for spec in specs.specs for box in spec.when]
    if not boxes:  # It has only loops.
        return np.ones(len(points), np.bool_)
    tried = points[: _MOST_COMPARISONS // (8 * len(boxes) * points.shape[1]) + 1]
    outside = np.arange(len(points)) < len(tried)
    for low, high in zip(*enclose(specs, boxes), strict=True):
        outside[: len(tried)] &= ((tried < low) | (tried > high)).any(axis=1)
    return outside


def _moved(old: Layer, new: Layer) -> float:
    before, after = (np.c_[each.weight, each.bias].astype(np.float64) for each in (old, new))
    return float(np.linalg.norm(after - before) / (np.linalg.norm(before) or 1))
