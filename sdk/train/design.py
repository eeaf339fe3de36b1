"""The first round's model, as native/descent.cpp takes it: one array of parameters, for the
curves and then the layers, and what pulls on each of them.

Weights are pulled to 0, curves to their first, smooth shape, and categories to the average. The
pull falls with the number of rows, so a small table gets a simple model, and a rare category an
ordinary answer.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ouroboros.arrays import Float32s, Floats, to_float32
from ouroboros.errors import InputError
from ouroboros.graph import integers
from ouroboros.graph.dense import MAX_WIDTH
from ouroboros.graph.encoder import FRACTION, Encoder
from ouroboros.task import Task
from ouroboros.train import _descent
from ouroboros.train.curves import UNIT, first_curves
from ouroboros.train.data import Rows
from ouroboros.train.draft import Draft, Scaling, Weights, output_scaling, random_layers
from ouroboros.train.hints import Hint, hint_rows, hints_of
from ouroboros.train.limits import Limits
from ouroboros.train.signed import Signs, directions_of, weight_signs
from ouroboros.train.warm import Start
from ouroboros.verify.axes import Axes

_PAD = 16
_LOW, _HIGH, _RATE, _DECAY, _BASE, _RIDGE, _SMOOTH, _LASSO = range(8)  # As `Force` there.
_LOSSES = {"binary": 1, "classification": 2}
_MOST_CELLS = 10**9  # To compare with the boxes of hints.
_LEAST_STEP = 1e-4  # Of a rising curve, at the start.
# How hard things are pulled towards a simple model, times the number of rows; for the lasso, times
# its square root. They come from 20 public tables, and a Setting scales them all.
_ON_WEIGHTS, _ON_FEATURES = 1000, 0.02  # Weight decay; and a lasso, which drops useless ones.
_ON_CATEGORIES, _ON_BENDS, _ON_STEPS = 6, 70, 5  # Towards the average; and the first curves.
_CURVE_RATE, _STEP_RATE = 2, 4  # Times the learning rate. A step is learned as its logarithm.


class Setting(NamedTuple):
    hidden: tuple[int, ...]
    signed: bool
    steps: int
    shrink: float  # How hard everything is pulled towards a simple model.
    rate: float


@dataclass(frozen=True)
class _Feature:
    input: int
    first: int  # Its first parameter.
    knots: int
    rises: bool


class Design:
    def __init__(
        self,
        task: Task,
        rows: Rows,
        arithmetic: str,
        limits: Limits,
        start: Start | None,
        searched: bool,
    ) -> None:
        self._task, self._limits, self._start = task, limits, start
        random, inputs = np.random.default_rng([task.seed, 1]), len(task.specs.inputs)
        self._curves = first_curves(task, rows.inputs, searched, random)
        self._offset, self.gain = output_scaling(task, rows)
        if start:
            self._curves, self._first_layers = start.continued(
                self._curves, self._offset, self.gain
            )
        self._features, first = [], 0
        for k, curves in enumerate(self._curves):
            for rises in curves.rises.tolist():
                self._features.append(_Feature(k, first, len(curves.knots), rises))
                first += len(curves.knots) + 1
        self._curve_size = _padded(first + 1)
        most = integers.MAX_WIDTH if arithmetic == "int" else MAX_WIDTH
        if len(self._features) > most:
            raise InputError(
                f"the inputs make {len(self._features):,} features; the limit is {most:,}"
            )

        tables, hints = (
            [curves.table() for curves in self._curves],
            hints_of(task, limits, self.gain),
        )
        axes = Axes(task.specs, Encoder(tables))
        parts = [(rows.inputs, *self._right_answers(rows, hints, axes))]
        parts += [hint_rows(hints, rows, axes, random)] if hints else []
        self.hints = len(parts[-1][0]) * bool(hints)  # They come after the real rows.
        self._places = np.empty((len(rows) + self.hints, inputs), np.float32)
        for k, table in enumerate(tables):
            column = np.concatenate([part[0][:, k] for part in parts])
            self._places[:, k] = np.ldexp(table.places(table.rounded(column)), -FRACTION)
        targets = np.vstack([np.hstack(part[1:]) for part in parts])
        self._targets = to_float32((targets - np.tile(self._offset, 2)) / np.tile(self.gain, 2))

    def _right_answers(
        self, rows: Rows, hints: Sequence[Hint], axes: Axes
    ) -> tuple[Floats, Floats]:
        """The least and the most. Where a target is at a limit, any output past that is right."""
        targets = rows.targets
        if self._task.objective == "classification":
            targets = 1.0 * (targets == np.arange(len(self.gain)))
        points = axes.placed(rows.inputs) if hints else rows.inputs
        for hint in hints[: _MOST_CELLS // points.size + 1]:  # The spec prevails.
            targets = np.where(
                hint.holds(points)[:, None], targets.clip(*hint.ends_at(points)), targets
            )
        if not (self._task.is_regression and self._limits.stated):
            return targets, targets
        low, high = self._limits.low, self._limits.high
        held = targets.clip(low, high)
        return np.where(held <= low, -np.inf, held), np.where(held >= high, np.inf, held)

    def model(self, setting: Setting) -> _descent.Model:
        curves = [(f.input, f.first, f.knots, int(f.rises)) for f in self._features]
        smooth, loss = self._task.activation != "relu", _LOSSES.get(self._task.objective, 0)
        widths = self._widths(setting)[1:]
        return _descent.Model(curves, widths, smooth, loss, self._places, self._targets)

    def cost(self, setting: Setting, batch: int) -> int:
        """Of one step, in about the time of a multiply-add."""
        weights = sum(a * b for a, b in pairwise(map(_padded, self._widths(setting))))
        return batch * (3 * weights + 400 * len(self._features)) + 100 * (
            weights + self._curve_size
        )

    def outputs(self, scaled: Float32s) -> Floats:
        """From what the model gives to what would ship."""
        outputs = scaled * self.gain + self._offset
        return outputs.clip(self._limits.low, self._limits.high) if self._limits.stated else outputs

    def signs(self, setting: Setting) -> list[Signs]:
        if not setting.signed:
            return []
        by_input = directions_of(self._task.specs)
        directions = np.column_stack([by_input[:, f.input] * f.rises for f in self._features])
        like = [weight for weight, _ in self._first_layers] if self._start else []
        return weight_signs(directions, setting.hidden, like)

    def begin(
        self, setting: Setting, rows: float, random: np.random.Generator
    ) -> tuple[Float32s, Float32s]:
        """The state and the forces, for training on that many rows."""
        widths = list(map(_padded, self._widths(setting)))
        size = self._curve_size + sum((a + 1) * b for a, b in pairwise(widths))
        state, forces = np.zeros((3, size), np.float32), np.zeros((8, size), np.float32)
        pull = setting.shrink / rows
        self._begin_curves(state[0], forces, pull)

        signs = self.signs(setting)
        layers: Weights = (
            self._first_layers if self._start else random_layers(self._widths(setting), random)
        )
        decay = _ON_WEIGHTS * pull if self._task.weight_decay is None else self._task.weight_decay
        views = zip(self._layers(setting, state[0]), self._layers(setting, forces), strict=True)
        for k, ((weight, bias), (on_weight, on_bias)) in enumerate(views):
            weight[:], bias[:] = layers[k]
            for own in (on_weight, on_bias):
                own[_LOW], own[_HIGH], own[_RATE] = -np.inf, np.inf, 1
            on_weight[_DECAY] = min(decay, 20)
            on_weight[_LASSO] = _ON_FEATURES * setting.shrink / rows**0.5 * (k == 0)
            if signs:
                on_weight[_LOW], on_weight[_HIGH] = signs[k].ends
                # Weights of one sign add up, where others would cancel.
                drawn = weight.astype(np.float64)
                halved = signs[k].imposed(drawn) * np.where(signs[k].free, 1, 0.5)
                weight[:] = signs[k].nearest(drawn) if self._start else halved
        return state, forces

    def _begin_curves(self, parameters: Float32s, forces: Float32s, pull: float) -> None:
        columns = (each for curves in self._curves for each in curves.values.T)
        for feature, values in zip(self._features, columns, strict=True):
            curves, own = (
                self._curves[feature.input],
                slice(feature.first, feature.first + len(values)),
            )
            parameters[own], on = values, forces[:, own]
            on[_LOW], on[_HIGH], on[_RATE] = -100, 100, _CURVE_RATE
            on[_RIDGE, -1 if curves.smooth else 0 :] = _ON_CATEGORIES * pull
            if feature.rises:
                steps = np.maximum(np.diff(values[:-1]), _LEAST_STEP)
                parameters[own][1:-1] = np.log(steps)
                on[_RATE, 1:-1], on[_HIGH, 1:-1], on[_RIDGE, 1:-1] = _STEP_RATE, 3, _ON_STEPS * pull
            elif curves.ignored:
                on[_RATE] = 0
            elif curves.ordered:
                on[_RATE, :-1] = 0
            elif curves.smooth:
                on[_SMOOTH, :-2] = _ON_BENDS * pull
            on[_BASE] = parameters[own] * (curves.smooth or curves.ordered or bool(self._start))

    def draft(self, setting: Setting, parameters: Float32s) -> Draft:
        columns: list[list[Floats]] = [[] for _ in self._curves]
        for feature in self._features:
            values = parameters[feature.first : feature.first + feature.knots + 1].astype(
                np.float64
            )
            if feature.rises:
                values[1:-1] = values[0] + np.cumsum(np.exp(values[1:-1]))
            columns[feature.input].append(values)
        tables = [
            c.table(np.column_stack(own)) for c, own in zip(self._curves, columns, strict=True)
        ]
        layers = [
            (w.astype(np.float64), b.astype(np.float64))
            for w, b in self._layers(setting, parameters)
        ]
        layers[-1] = layers[-1][0][self._limits.firsts], layers[-1][1][self._limits.firsts]
        ones = np.ones(len(self._features))
        scaling = Scaling(0 * ones, UNIT * ones, self._offset, self.gain)
        about = scaling, self.signs(setting), Encoder(tables), self._limits
        return Draft(layers, self._task.activation, *about)

    def _widths(self, setting: Setting) -> list[int]:
        return [len(self._features), *setting.hidden, len(self.gain)]

    def _layers(self, setting: Setting, array: Float32s) -> Iterator[tuple[Float32s, Float32s]]:
        """Views of the last axis, without the padding: each (outputs, inputs) matrix and bias."""
        first = self._curve_size
        for inputs, outputs in pairwise(self._widths(setting)):
            shape = _padded(inputs) + 1, _padded(outputs)
            block = array[..., first : (first := first + shape[0] * shape[1])]
            block = block.reshape(*array.shape[:-1], *shape)[..., :outputs]
            yield block[..., :inputs, :].swapaxes(-1, -2), block[..., -1, :]


def _padded(count: int) -> int:
    return -(-count // _PAD) * _PAD
