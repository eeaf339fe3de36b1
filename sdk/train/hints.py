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
from ouroboros.verify.runs import Runs

_HINTS, _MOST_BOXES = 8192, 256
_MARGIN, _LOGIT_MARGIN = 0.05, 0.3  # The first is in deviations of the target.
_MOVING_MARGIN = 0.02  # Less, since such a bound may be reached in many rows.


@dataclass(frozen=True, eq=False)
class Hint:
    """In this box, and where the `runs` meet their assumptions, the outputs should be between
    `least` and `most`: for logits, their chances. Both move with the inputs, by the `rates`."""

    low: Floats
    high: Floats
    runs: Runs
    least: Floats
    most: Floats
    rates: Floats

    def holds(self, points: Floats) -> Flags:
        inside = ((self.low <= points) & (points <= self.high)).all(axis=1)
        inside &= ~((points > self.runs.axes.top) @ (self.rates != 0))
        return np.asarray(
            inside & self.runs.meets(points[:, None]) if self.runs.assumed else inside
        )

    def ends_at(self, points: Floats) -> tuple[Floats, Floats]:
        moved = (points @ self.rates)[:, None]
        return self.least + moved, self.most + moved


def hints_of(task: Task, limits: Limits, gain: Floats) -> list[Hint]:
    found, none = list[Hint](), np.zeros(len(task.specs.inputs))
    for spec in task.specs.specs if task.sampling else ():
        if not spec.is_plain or len(found) >= _MOST_BOXES:
            continue
        fixed = ((ends, none) for ends in _right_outputs(task, spec, limits, gain))
        for (least, most), rates in (*fixed, *_moving_bounds(task, spec, gain)):
            runs = Runs(task.specs, spec)
            boxes = zip(*enclose(task.specs, spec.when[:_MOST_BOXES], outwards=False), strict=True)
            found += [Hint(low, high, runs, least, most, rates) for low, high in boxes]
    return found[:_MOST_BOXES]


def _moving_bounds(task: Task, spec: Spec, gain: Floats) -> Iterator[tuple[Floats, Floats]]:
    """For each claim that compares one output with inputs."""
    specs = task.specs
    for claim in (clause[0].at_least() for clause in spec.then if len(clause) == 1):
        outputs = [name for name in claim.terms if not specs.is_input(name)]
        if task.is_regression and len(outputs) == 1 < len(claim.terms):
            factor, k = float(claim.terms[outputs[0]]), specs.outputs.index(outputs[0])
            ends = np.array([[-np.inf], [np.inf]]).repeat(len(gain), axis=1)
            margin = np.sign(factor) * _MOVING_MARGIN * gain[k]
            ends[int(factor < 0), k] = float(claim.bound) / factor + margin
            rates = [claim.terms.get(name, 0) * specs.is_input(name) for name in specs.inputs]
            yield ends, np.array(rates, np.float64) / -factor


def _right_outputs(task: Task, spec: Spec, limits: Limits, gain: Floats) -> Iterator[Floats]:
    """Once, if the spec has claims of a kind that a hint can stand for."""
    outputs = task.specs.outputs
    if task.objective == "classification":
        if len(spec.class_in) == 1:
            yield np.tile(np.array(outputs) == spec.class_in[0], (2, 1)).astype(np.float64)
        return
    ends = np.array([[-np.inf], [np.inf]]).repeat(len(outputs), axis=1)
    bounds = (bound_of(clause, task.specs) for clause in limits.left_of(task.specs, spec))
    for output, way, bound in filter(None, bounds):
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
    low, high = (np.array([getattr(h, key) for h in hints])[picks] for key in ("low", "high"))
    real = axes.placed(rows.inputs[random.integers(len(rows), size=_HINTS)]).clip(low, high)
    anywhere = axes.between(low, high, random.uniform(-0.25, 1.25, low.shape))
    points = np.where(random.random(low.shape) < random.random((_HINTS, 1)), real, anywhere)
    points = np.where(axes.whole, points.round(), points)
    least, most = np.empty((2, _HINTS, len(hints[0].least)))
    for k, hint in enumerate(hints):
        own = points[picks == k] = hint.runs.projected(points[picks == k], hint.low, hint.high)
        counts = hint.holds(own)[:, None] | (not (hint.runs.assumed or hint.rates.any()))
        for ends, end, far in zip((least, most), hint.ends_at(own), (-np.inf, np.inf), strict=True):
            ends[picks == k] = np.where(counts, end, far)
    return axes.given(points), least, most
