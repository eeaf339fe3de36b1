"""Made-up rows that tell the first round about bounds in a box. Only that round shapes the input
curves, and they must be able to tell the box from the rest, even where the data does not."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ouroboros.arrays import Flags, Floats
from ouroboros.specs.form import Spec
from ouroboros.task import Task
from ouroboros.train.data import Rows
from ouroboros.train.limits import Limits, bound_of
from ouroboros.train.quality import chances
from ouroboros.verify.axes import Axes, enclose

_HINTS, _MOST_BOXES = 8192, 256
_MARGIN, _LOGIT_MARGIN = 0.05, 0.3  # The first is in deviations of the target.


@dataclass(frozen=True, eq=False)
class Hint:
    """In this box, the outputs should be between `least` and `most`: for logits, their chances."""

    low: Floats
    high: Floats
    least: Floats
    most: Floats

    def holds(self, points: Floats) -> Flags:
        return np.asarray(((self.low <= points) & (points <= self.high)).all(axis=1))


def hints_of(task: Task, limits: Limits, gain: Floats) -> list[Hint]:
    found = []
    for spec in task.specs.specs if task.sampling else ():
        for least, most in _right_outputs(task, spec, limits, gain) if spec.is_plain else ():
            ends = enclose(task.specs, spec.when[:_MOST_BOXES], outwards=False)
            found += [Hint(low, high, least, most) for low, high in zip(*ends, strict=True)]
    return found[:_MOST_BOXES]


def _right_outputs(task: Task, spec: Spec, limits: Limits, gain: Floats) -> Iterator[Floats]:
    """Once, if the spec has claims of a kind that a hint can stand for."""
    outputs = task.specs.outputs
    if task.objective == "classification":
        if len(spec.class_in) == 1:
            yield np.tile(np.array(outputs) == spec.class_in[0], (2, 1)).astype(np.float64)
        return
    ends = np.array([[-np.inf], [np.inf]]).repeat(len(outputs), axis=1)
    for output, way, bound in filter(None, map(bound_of, limits.left_of(task.specs, spec))):
        at = (1 - way) // 2, outputs.index(output)
        ends[at] = way * max(way * ends[at], way * float(bound))
    if np.isfinite(ends).any():
        margin = _MARGIN * gain if task.is_regression else _LOGIT_MARGIN
        ends += np.minimum(margin, (ends[1] - ends[0]) / 4) * np.array([[1], [-1]])
        yield ends if task.is_regression else chances("binary", ends.clip(-99, 99))


def hint_rows(
    hints: list[Hint], rows: Rows, axes: Axes, random: np.random.Generator
) -> tuple[Floats, Floats, Floats]:
    """Their inputs, and the least and the most that is right. An input is that of a real row, moved
    into the box; or anywhere in the box, and often on a face."""
    picks = np.arange(_HINTS) % len(hints)
    low, high, least, most = (
        np.array([getattr(h, key) for h in hints])[picks]
        for key in ("low", "high", "least", "most")
    )
    real = axes.placed(rows.inputs[random.integers(len(rows), size=_HINTS)]).clip(low, high)
    anywhere = axes.between(low, high, random.uniform(-0.25, 1.25, low.shape))
    points = np.where(random.random(low.shape) < random.random((_HINTS, 1)), real, anywhere)
    return axes.given(np.where(axes.whole, points.round(), points)), least, most
