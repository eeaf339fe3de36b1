"""A network, its specs and an arithmetic: what every search starts from."""

import time
from collections.abc import Callable, Sequence
from decimal import Decimal
from fractions import Fraction
from functools import cached_property

import numpy as np

from ouroboros.arrays import Flags, Float32s, Floats, Indices, to_float32
from ouroboros.errors import InputError
from ouroboros.graph.integers import AnyNetwork, IntegerNetwork, graph_of
from ouroboros.graph.network import Evaluator, in_doubles, layer_tuples
from ouroboros.specs.ranges import Box
from ouroboros.specs.spec_set import SpecSet
from ouroboros.verify import _bounds
from ouroboros.verify.axes import Axes
from ouroboros.verify.encoded_bounds import EncodedBounds
from ouroboros.verify.exact import ExactNetwork
from ouroboros.verify.integer_bounds import integer_bounds
from ouroboros.verify.joint_graph import Columns, JointGraph
from ouroboros.verify.outcome import Counterexample
from ouroboros.verify.tree import MAX_DEPTH, Boxes

Exact = Fraction | float  # A float only for an infinity or a NaN.


def exactly(values: Floats) -> list[Exact]:
    return [Fraction(y) if np.isfinite(y) else y for y in values.tolist()]


def bounds_of(network: AnyNetwork | JointGraph, rounds: bool, deadline: float) -> _bounds.Network:
    left = deadline - time.monotonic() + 0.01
    if isinstance(network, JointGraph):
        return _bounds.Network.joint(network.nodes, network.tops, network.stand_ins, left)
    if isinstance(network, IntegerNetwork):
        return integer_bounds(network, left)
    bounds = _bounds.Network(network.centre, layer_tuples(network), rounds, left)
    for k, layer in enumerate(network.nodes):
        if layer.deviation is not None:
            bounds.use_deviation(k, layer.deviation)
    return bounds


def _confirm_encoding(network: AnyNetwork, specs: SpecSet, arithmetic: str) -> None:
    if not network.encoder:
        if name := next((name for name, side in specs.inputs.items() if side.missing), None):
            raise InputError(f"{name}: this network has no way to take a missing value")
    elif arithmetic == "real":
        raise InputError("a network with input curves is not proved over the real numbers")
    elif specs.tables or specs.only_in_boxes:
        raise InputError("a network with input curves takes no VNN-LIB file with several boxes")


class Problem:
    columns: Columns | None = None  # Only a JointProblem has them.

    def __init__(
        self, network: AnyNetwork, specs: SpecSet, arithmetic: str, deadline: float
    ) -> None:
        shape = (len(specs.inputs), len(specs.outputs))
        if shape != (network.widths[0], network.widths[-1]):
            raise InputError(
                f"the network has {network.widths[0]} input(s) and {network.widths[-1]} "
                f"output(s), but the spec names {shape[0]} and {shape[1]}"
            )
        _confirm_encoding(network, specs, arithmetic)
        self.network, self.arithmetic = network, arithmetic
        self.graph: AnyNetwork | JointGraph = network  # What is bounded.
        self.axes = Axes(specs, network.encoder)
        self.specs = specs
        self.rounds = arithmetic != "real"
        self.integer = self.axes.whole
        self._double = network.encoder.double if network.encoder else False
        self._deadline = deadline
        self._evaluator: Callable[[Floats], Float32s] = (
            network.over(specs) if isinstance(network, IntegerNetwork) else Evaluator(network)
        )
        self.random = np.random.default_rng(0)
        # Boxes to split at a time: few enough to look at the clock several times a second.
        self.weights = sum(node.weight.size + node.bias.size for node in graph_of(network).nodes)
        cost = self.weights * sum(network.widths[2:])
        self.batch = int(np.clip(2e8 // (cost + 1), 1, 2048))

    @cached_property
    def inner_bounds(self) -> _bounds.Network:
        """Not for a binary network."""
        return bounds_of(self.network.inner, self.rounds, self._deadline)

    @cached_property
    def bounds(self) -> _bounds.Network | EncodedBounds:
        encoder = self.network.encoder
        return (
            EncodedBounds(self.inner_bounds, encoder, self.axes) if encoder else self.inner_bounds
        )

    def choose_axes(self, boxes: Boxes, gain: Floats, scale: Floats, whole: Flags) -> Indices:
        """The input whose split promises most `gain`, or else the widest for its `scale`; -1 for a
        box that cannot be split."""
        wide = self.splittable(boxes, whole) & (boxes.depth < MAX_DEPTH)[:, None]
        gain = np.where(wide & np.isfinite(gain), gain, 0)
        width = np.where(wide, (boxes.high - boxes.low) / np.maximum(scale, 1e-200), 0)
        axis = np.where(gain.max(axis=1) > 0, gain.argmax(axis=1), width.argmax(axis=1))
        return np.where(wide.any(axis=1), axis, -1)

    @staticmethod
    def _wide_as_reals(low: Floats, high: Floats, whole: Flags) -> Flags:
        return high - low > np.where(whole, 0, 1e-14 * np.maximum(-low, high) + 1e-200)

    def splittable(self, boxes: Boxes, whole: Flags) -> Flags:
        low, high = boxes.low, boxes.high
        if self.rounds:
            first, last = to_float32(low), to_float32(high)
            with np.errstate(over="ignore"):
                wide = np.where(whole, first, np.nextafter(first, np.float32(np.inf))) < last
        else:
            wide = self._wide_as_reals(low, high, whole)
        if self.network.encoder:  # A cut between two features' values is in both parts.
            least, most = self.bounds.centred(low, high)
            finer = self._double & (np.nextafter(low, np.inf) < high)
            wide = (wide | finer | (whole & (low < high)) | (high > self.axes.top)) & (least < most)
        elif isinstance(self.network, IntegerNetwork):  # A cut between two steps is in both parts.
            seen = self.bounds.centred(low, high)
            step = np.ldexp(1.0, self.network.input_shifts - self.network.input_bits)
            wide &= seen[1] - seen[0] > np.where(whole, 0, step)
        return np.asarray(wide)

    def snap(self, points: Floats, low: Floats, high: Floats) -> Floats:
        """Nearby points that are fit to report: inside the box, whole along integer inputs, and
        float32 numbers where the box allows."""
        near = np.where(self._double | (not self.rounds), points, to_float32(points))
        near = np.minimum(np.where(self.integer, np.round(near), near), self.axes.last)
        return np.clip(np.where(points > self.axes.top, self.axes.absent, near), low, high)

    def off_open_ends(self, point: Floats, when: Box) -> Floats:
        """The point, moved by the least step off any end that its box leaves out."""
        moved = point.copy()
        for k, (name, side) in enumerate(
            self.specs.box(when).items() if self.specs.open_ends else ()
        ):
            if any(float(end) == point[k] for end in self.specs.open_ends.get(name, ())):
                moved[k] = np.nextafter(point[k], (float(side.low) + float(side.high)) / 2)
        return moved

    def evaluate(self, points: Floats) -> Floats:
        """The runtime's own bits; for the reals, only an estimate."""
        if self.rounds or isinstance(self.network, IntegerNetwork):
            return self._evaluator(self.axes.given(points)).astype(np.float64)
        return in_doubles(self.network, points)

    def evaluate_exactly(self, point: Floats, when: Box) -> Sequence[Exact] | None:
        """The true outputs at the decimals that `point` prints as, to within `doubt`; if known."""
        if self.rounds:
            return self.evaluate_at(point, ())
        sides = self.specs.box(when).values()
        inputs = [
            Fraction(min(max(Decimal(repr(x)), side.low), side.high))
            for x, side in zip(point.tolist(), sides, strict=True)
        ]
        return self.evaluate_at(point, inputs)

    def evaluate_at(self, point: Floats, inputs: Sequence[Fraction]) -> Sequence[Exact] | None:
        """Over the reals it takes the `inputs`, and otherwise the `point`."""
        return exactly(self.evaluate(point[None])[0]) if self.rounds else self.exact(inputs)

    def witness(self, point: Floats) -> Counterexample | None:
        """For one with `columns`, whose points are no inputs."""
        raise NotImplementedError

    @property
    def doubt(self) -> Fraction:
        return Fraction(0) if self.rounds else self.exact.doubt

    @cached_property
    def exact(self) -> ExactNetwork:
        assert not isinstance(self.network, IntegerNetwork)
        return ExactNetwork(self.network)
