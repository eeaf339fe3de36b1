"""Each input's curves as training starts them: where their knots are, and their first shape.

Knots are at quantiles of the rows and of the distinct values, and at the ends of the specs' boxes.
A monotone input gets one curve, which only rises. Another number gets up to two, and a category up
to four numbers of its own (more with many outputs). An input that must not matter gets none.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ouroboros.arrays import Flags, Floats, to_float32
from ouroboros.graph.encoder import LEAST_KNOT, MAX_FEATURE, Table
from ouroboros.resolution import blurred
from ouroboros.specs.ranges import Range
from ouroboros.task import Task

UNIT = 2.0**16  # What 1 in training is as a feature. Curves start with a deviation of 1.
_SAMPLE, _MOST_SPEC_ENDS = 100_000, 32
_KNOTS, _ORDERED_KNOTS = 48, 32
_CATEGORY_FEATURES, _MOST_RICH_INPUTS = 4, 200


@dataclass(frozen=True, eq=False)
class Curves:
    """Of one input."""

    knots: Floats
    values: Floats  # (knots + 1, features). The last row is for a missing value.
    rises: Flags  # For each feature: whether it is kept rising. The others are free or flat.
    ordered: bool  # Whether a spec orders the input. Then a feature that does not rise is flat.
    smooth: bool  # Whether neighbouring knots should be alike, which categories need not be.
    double: bool
    ignored: bool = False  # If so, it has one feature, which stays 0.

    def table(self, values: Floats | None = None) -> Table:
        whole = np.round((self.values if values is None else values) * UNIT)
        return Table(
            self.knots, whole.clip(-MAX_FEATURE, MAX_FEATURE).astype(np.int32), self.double
        )


def first_curves(
    task: Task, inputs: Floats, searched: bool, random: np.random.Generator
) -> list[Curves]:
    """A number that no spec orders gets a second feature, unless some spec is `searched`, which
    that would make harder. A category gets several."""
    is_narrow = inputs.shape[1] <= _MOST_RICH_INPUTS
    rich = is_narrow and not searched
    specs, found = task.specs, []
    ordered = {name for spec in specs.specs if spec.order for name in spec.order.directions}
    ends: dict[str, set[float]] = {name: set() for name in specs.inputs}
    for name, side in (item for spec in specs.specs for box in spec.when for item in box.items()):
        ends[name] |= {float(side.low), float(side.high)}
    each = zip(specs.inputs.items(), inputs.T, specs.ignored_inputs(), strict=True)
    for (name, side), column, is_ignored in each:
        if is_ignored:
            flat = np.zeros(1), np.zeros((2, 1)), np.zeros(1, np.bool_)
            double = bool(side.time or blurred(column[~np.isnan(column)]))
            found.append(Curves(*flat, False, False, double, ignored=True))
        elif side.categories:
            count = max(_CATEGORY_FEATURES, min(len(specs.outputs), 16)) if is_narrow else 1
            found.append(_of_categories(side, name in ordered, count, random))
        else:
            named = list(ends[name]) if len(ends[name]) <= _MOST_SPEC_ENDS else []
            found.append(
                _of_numbers(side, column, named, task.knots, name in ordered, rich, random)
            )
    return found


def _of_categories(side: Range, ordered: bool, most: int, random: np.random.Generator) -> Curves:
    count = len(side.categories)
    if ordered:
        values = np.r_[np.linspace(-1, 1, count), 0][:, None]
    else:
        values = random.normal(0, 0.1, (count + 1, max(min(most, count + side.missing - 1), 1)))
    return _with_a_flag(np.arange(float(count)), values, side, ordered, False, False)


def _of_numbers(
    side: Range,
    column: Floats,
    spec_ends: Sequence[float],
    count: int | None,
    ordered: bool,
    rich: bool,
    random: np.random.Generator,
) -> Curves:
    ends = np.array([side.low, side.high], np.float64)
    present = column[~np.isnan(column)]
    present = present if len(present) else ends
    double = bool(side.time or blurred(present))
    extremes = present.min(), present.max()
    sample = np.sort(np.r_[present[:: len(present) // _SAMPLE + 1], extremes])
    knots = _knots(sample, count or (_ORDERED_KNOTS if ordered else _KNOTS))
    knots = ends if count == 2 else np.r_[knots, ends, spec_ends]
    knots = knots if double else to_float32(knots.clip(-1e38, 1e38)).astype(np.float64)
    knots = np.unique(np.where(np.abs(knots) < LEAST_KNOT, 0, knots))

    # A straight line that flattens far out. Its ranks keep a long tail from crowding the rest.
    ranks = (sample.searchsorted(knots) + sample.searchsorted(knots, "right")) / len(sample)
    spread = sample.std() or np.ptp(ends) or 1.0
    far = 4 * np.arcsinh((knots - np.median(sample)) / (4 * spread))
    shape = _standard(0.2 * _standard(ranks, knots, sample) + far, knots, sample)
    features = [shape]
    if rich and not ordered and count != 2 and (side.missing or len(np.unique(sample)) > 2):
        features.append(random.normal(0, 0.03, len(knots)))
    values = np.pad(np.column_stack(features), [(0, 1), (0, 0)])
    return _with_a_flag(knots, values, side, ordered, True, double)


def _knots(sample: Floats, count: int) -> Floats:
    """Most are at quantiles of the rows. The rest are at those of the different values, which
    reaches into a long tail."""
    distinct = np.unique(sample)
    if len(distinct) <= count:
        return distinct
    by_rows = np.quantile(sample, np.linspace(0, 1, count - count // 3), method="nearest")
    rest = np.linspace(0, 1, count - len(np.unique(by_rows)) + 2)[1:-1]
    return np.concatenate([by_rows, np.quantile(distinct, rest, method="nearest")])


def _standard(values: Floats, knots: Floats, sample: Floats) -> Floats:
    at_rows = np.interp(sample, knots, values)
    return np.asarray((values - at_rows.mean()) / max(at_rows.std(), 0.2))


def _with_a_flag(
    knots: Floats, values: Floats, side: Range, ordered: bool, smooth: bool, double: bool
) -> Curves:
    """On one curve alone, a missing value could only act as some present one."""
    rises = np.full(values.shape[1], ordered)
    if side.missing and values.shape[1] == 1 and (ordered or smooth):
        values = np.c_[values, np.arange(len(values)) == len(knots)]
        rises = np.append(rises, False)
    return Curves(knots, values, rises, ordered, smooth, double)
