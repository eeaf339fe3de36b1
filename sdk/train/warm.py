"""A warm start: the weights of an earlier model, in the units that training uses."""

import os
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ouroboros.arrays import Floats
from ouroboros.bundles.model import Model
from ouroboros.errors import InputError, place
from ouroboros.graph.integers import IntegerNetwork, graph_of
from ouroboros.specs.names import listed, shown
from ouroboros.specs.ranges import Range, ends_of, spread_over
from ouroboros.task import MAX_KNOTS, Task
from ouroboros.train.curves import UNIT, Curves
from ouroboros.train.draft import Scaling, Weights
from ouroboros.verify.opening import load_given


def model_of(start: object) -> Model:
    if isinstance(start, str | os.PathLike):
        return load_given(start)
    if not isinstance(start, Model):
        raise InputError(f"start must be a bundle's path or a Model, not {type(start).__name__}")
    return start


class Start:
    """Inputs and categories are matched by name. A new one starts with no effect."""

    def __init__(self, task: Task) -> None:
        self._task, self._old = task, model_of(task.start)
        self._network, specs = self._old.network, self._old.specs
        with place("start"):
            if specs.outputs != task.specs.outputs:
                names = listed(list(map(shown, specs.outputs)), 10)
                raise InputError(f"the task must have the bundle's outputs: {names}")
            if not specs.inputs.keys() & task.specs.inputs.keys():
                raise InputError("the bundle has none of the task's inputs")
            self._layers = self._real_layers()
            self.hidden = tuple(len(bias) for _, bias in self._layers[:-1])
            if task.hidden is not None and tuple(task.hidden) != self.hidden:
                raise InputError(f"the bundle has hidden = {list(self.hidden)}: leave `hidden` out")

    def _real_layers(self) -> list[tuple[Floats, Floats]]:
        """From what the network sees, less its centre, to the outputs before their limits."""
        network = self._network
        nodes = graph_of(network).chain("the bundle's network")
        layers = [(n.weight.astype(np.float64), n.bias.astype(np.float64)) for n in nodes]
        if isinstance(network, IntegerNetwork):
            layers = _unscaled(network.inner, layers)
        for _ in range(2 if isinstance(network, IntegerNetwork) else 1):  # What limits.py added.
            if len(layers) > 1 and _holds_outputs(
                layers[-1][0], nodes[len(layers) - 2].activation, network
            ):
                (inner, first), (outer, second) = layers[-2:]
                layers[-2:] = [(outer @ inner, outer @ first + second)]
        if others := {n.activation for n in nodes[: len(layers) - 1]} - {self._task.activation}:
            raise InputError(
                f"the bundle has {min(others)} layers, and the task {self._task.activation}"
            )
        if nodes[len(layers) - 1].activation not in ("linear", "clip") and len(layers) == len(
            nodes
        ):
            raise InputError(f"the bundle ends in {nodes[-1].activation}, which training does not")
        for k in range(len(layers) - 1) if self._task.activation == "sigmoid" else ():
            (weight, bias), (after, next_bias) = layers[k : k + 2]
            layers[k : k + 2] = (weight / 2, bias / 2), (after / 2, next_bias + after.sum(1) / 2)
        return layers

    @property
    def _centre(self) -> Floats:
        if isinstance(self._network, IntegerNetwork):
            return np.ldexp(self._network.centre.astype(np.float64), -self._network.input_bits)
        return self._network.centre.astype(np.float64)

    def plain(self, scaling: Scaling) -> Weights:
        """For a plain model."""
        if self._network.encoder or list(self._old.specs.inputs) != list(self._task.specs.inputs):
            raise InputError(
                "start: a plain model starts only from a plain one with the same inputs"
            )
        weight, bias = self._layers[0]
        first = weight * scaling.scale, bias + weight @ (scaling.centre - self._centre)
        return _rescaled([first, *self._layers[1:]], scaling.offset, scaling.gain)

    def continued(
        self, fresh: Sequence[Curves], offset: Floats, gain: Floats
    ) -> tuple[list[Curves], Weights]:
        """In place of the `fresh` curves, those that the old ones become; and the layers."""
        bias, names = self._layers[0][1], list(self._old.specs.inputs)
        curves, columns = [], []
        for (name, side), new in zip(self._task.specs.inputs.items(), fresh, strict=True):
            if name not in names or new.ignored:
                curves.append(new)
                columns.append(np.zeros((len(bias), len(new.rises))))
                continue
            with place(f"start: {name}"):
                own, matrix, shift = self._carried(names.index(name), side, new)
            curves.append(own)
            columns.append(matrix)
            bias = bias + shift
        return curves, _rescaled([(np.hstack(columns), bias), *self._layers[1:]], offset, gain)

    def _carried(self, k: int, side: Range, new: Curves) -> tuple[Curves, Floats, Floats]:
        """One input's curves, their columns of the first layer, and what they add to its bias."""
        old, weight = list(self._old.specs.inputs.values())[k], self._layers[0][0]
        if bool(old.categories) != bool(side.categories):
            raise InputError("only one of the bundle and the task gives it categories")
        knots, at, shift = new.knots, new.knots, np.zeros(len(weight))
        if side.categories:
            codes = {name: code for code, name in enumerate(old.categories)}
            at = np.array([codes.get(name, np.nan) for name in side.categories])
        if not (encoder := self._network.encoder):
            middle, scale = (
                np.median(knots),
                np.ptp(np.quantile(knots, [0.2, 0.8])) or np.ptp(knots) or 1,
            )
            scale = max(scale, np.abs(knots - middle).max() / 64)
            values = np.nan_to_num(np.r_[(at - middle) / scale, 0])[:, None]
            matrix, shift = weight[:, [k]] * scale, weight[:, k] * (middle - self._centre[k])
        else:
            table = encoder.tables[k]
            if not side.categories and len(table.knots) < MAX_KNOTS // 8:
                knots = at = np.unique(
                    np.r_[
                        table.user_knots,
                        knots[(knots < table.user_knots[0]) | (knots > table.user_knots[-1])],
                    ]
                )
            values = table.features(table.places(np.r_[at, np.nan])) / UNIT
            values[:-1][np.isnan(at)] = 0
            matrix = weight[:, encoder.columns[k]] * UNIT
        rises = new.ordered & (np.ptp(values[:-1], axis=0) > 0)
        ways = np.where(rises & (values[-2] < values[0]), -1, 1)
        return replace(new, knots=knots, values=values * ways, rises=rises), matrix * ways, shift


def _holds_outputs(weight: Floats, before: str, network: object) -> bool:
    def only_copies(matrix: Floats) -> bool:
        return len(matrix) == len(matrix.T) and bool(np.count_nonzero(matrix, axis=1).max() <= 1)

    if not isinstance(network, IntegerNetwork):
        return only_copies(weight) and before == "clip"
    last = [each.weight.astype(np.float64) for each in network.layers[-2:]]
    return only_copies(weight) and all(only_copies(e) and (e.sum(1) == -1).all() for e in last)


def _unscaled(network: IntegerNetwork, layers: Weights) -> list[tuple[Floats, Floats]]:
    """With hidden values near 1, which a ReLU passes on at any scale."""
    steps = np.ldexp(1.0, network.input_shifts - network.input_bits)
    low, high = ends_of(network.domain)
    values = spread_over(low, high, 256) - np.ldexp(network.centre * 1.0, -network.input_bits)
    found, scale = [], steps
    for k, (weight, bias) in enumerate(layers):
        weight, bias = (np.ldexp(each, -network.layers[k].shift) for each in (weight / scale, bias))
        sums = values @ weight.T + bias
        unit = 2.0**-network.output_bits if k + 1 == len(layers) else 1 / (np.abs(sums).mean() or 1)
        found.append((weight * unit, bias * unit))
        values, scale = np.maximum(sums, 0) * unit, np.array(unit)
    return found


def _rescaled(layers: list[tuple[Floats, Floats]], offset: Floats, gain: Floats) -> Weights:
    weight, bias = layers[-1]
    return [*layers[:-1], (weight / gain[:, None], (bias - offset) / gain)]
