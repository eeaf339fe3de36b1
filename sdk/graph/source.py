"""A network as its file or torch module computes it, beside the float32 copy that we run."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from ouroboros.arrays import Floats, Indices
from ouroboros.errors import InputError
from ouroboros.graph.dense import FLOAT32_UNIT, Layer, share_lost
from ouroboros.graph.network import Network, forward
from ouroboros.graph.sparse import Pair, Product, gathered_times
from ouroboros.specs.ranges import Box, Range

DOUBLE_UNIT = 2.0**-52  # Twice that of float64, so that it covers our own steps in doubles too.
CONVERTED = "the verdict is about the float32 copy, and not about the file or module itself"
USE_CONVERT = "--convert (convert=True) gives a verdict on the float32 copy instead"


@dataclass(frozen=True, eq=False)
class Step:
    """weight @ values + bias. A division or a batch norm makes `more_roundings` than that takes,
    and may add and take away again a constant of the size `cancelled`. A `weight` of one dimension
    is a diagonal. With `columns` it is sparse, and reads all values before its node."""

    weight: Floats
    bias: Floats | None = None
    more_roundings: int = 0
    cancelled: Floats | float = 0.0
    columns: Indices | None = None

    def times(self, weight: Floats, values: Floats) -> Floats:
        """With another weight of the same shape."""
        if self.columns is not None:
            return gathered_times(weight, self.columns, values)
        return weight * values if weight.ndim == 1 else weight @ values

    @property
    def offset(self) -> Floats:
        return np.zeros(len(self.weight)) if self.bias is None else self.bias

    @property
    def matrix(self) -> Floats:
        return np.diag(self.weight) if self.weight.ndim == 1 else self.weight

    @property
    def is_plain(self) -> bool:
        return not (self.more_roundings or np.any(self.cancelled))

    @property
    def only_shifts(self) -> bool:
        return self.weight.ndim == 1 and not self.more_roundings and bool((self.weight == 1).all())

    @property
    def roundings(self) -> int:
        """That one term may pass through, in any order of summation. One is for the constants,
        which the source may round before it uses them."""
        terms = self.weight.shape[1] if self.weight.ndim == 2 else 1
        return terms + 2 + self.more_roundings

    def underflow(self, unit: float) -> Floats:
        """The most that is lost in values and products too small for a normal number."""
        least = 2.0**-125 if unit == FLOAT32_UNIT else 2.0**-900
        sizes: Floats = np.abs(self.weight).reshape(len(self.weight), -1).sum(axis=1)
        return least * (self.roundings + sizes)


@dataclass(frozen=True, eq=False)
class Stage:
    """What became one layer: steps with at most one matrix, and the activation's parameters before
    they were rounded. The source's activation may be `off_by` that much more. `place` names it."""

    steps: Sequence[Step]
    parameters: Sequence[float] = ()
    off_by: float = 0.0
    place: str = ""


@dataclass(frozen=True, eq=False)
class Source:
    """`stages` has one entry for each node of `network`, and starts from what that node reads."""

    network: Network
    stages: Sequence[Stage]
    types: frozenset[str]  # That it computes in: float64, float32, float16 or bfloat16.
    names: Mapping[str, Sequence[str]] = field(default_factory=dict)  # Of inputs and outputs.
    limits: Sequence[Range] = ()  # It clamps its inputs to these, and the copy does not.
    whole: Sequence[int] = ()  # The inputs that it takes as integers.
    runner: str = ""  # What `runs` it, such as torch.
    runs: Sequence[Callable[[Floats], Floats]] = ()  # Rows to rows, in each way that it is run.
    curves_stay_in_range: bool = False  # Whether a sigmoid never passes 0 or 1, nor a tanh -1 or 1.
    batch_matters: bool = False  # Whether a row's last bits are known to depend on its batch.

    def unit(self, rounds: bool) -> float:
        """Of its arithmetic; or, over the reals, of our steps in doubles."""
        return FLOAT32_UNIT if rounds and self.types != {"float64"} else DOUBLE_UNIT

    def confirm_unclamped(self, domain: Box) -> None:
        for k, (name, side) in enumerate(domain.items() if self.whole else ()):
            if k in self.whole and not side.integer:
                raise InputError(f"the file takes {name} as an integer, so give it integer = true")
        for (name, side), limit in zip(domain.items(), self.limits, strict=False):
            if float(side.low) < float(limit.low) or float(side.high) > float(limit.high):
                raise InputError(
                    f"the spec has {name} in {side}, but the file clamps it to {limit}. Narrow the "
                    "domain, or widen the limits in the file's header. If the spec is in scaled "
                    "units, also set the file's means to 0 and its ranges to 1"
                )

    def activation_errors(self, k: int, rounds: bool) -> tuple[float, float]:
        """How the source's activation k differs from the true one of the copy: by a share of its
        argument, and by an amount."""
        largest = np.finfo(np.float32).max
        given = np.array(self.stages[k].parameters, np.float64).clip(-largest, largest)
        if rounds and self.types == {"float32"}:
            given = given.astype(np.float32).astype(np.float64)
        curve = self.network.nodes[k].curve
        share, amount = curve.differs_by(given)
        return share, amount + self.stages[k].off_by + (curve.foreign_error if rounds else 0)

    def _most(self, rounds: bool) -> float:
        return 2.0**127 if self.unit(rounds) == FLOAT32_UNIT else 2.0**1000

    def _sums(self, k: int, middle: Floats, radius: Floats, rounds: bool) -> tuple[Floats, Floats]:
        """Of node k, from what it reads. It raises OverflowError if a step may overflow."""
        node, unit, most = self.network.nodes[k], self.unit(rounds), self._most(rounds)
        if isinstance(node, Pair):
            (a, b), (near_a, near_b) = node.operands(middle), node.operands(radius)
            middle, radius = node.of(a, b), np.maximum(near_a, near_b)
            if isinstance(node, Product):
                radius = np.abs(a) * near_b + np.abs(b) * near_a + near_a * near_b
            return middle, radius + 4 * unit * (
                np.abs(middle) + radius + (node.op == "log-sum")
            ) + 2.0**-120
        for step in self.stages[k].steps:
            sizes = np.abs(step.weight)
            size = step.times(sizes, np.abs(middle) + radius) + np.abs(step.offset) + step.cancelled
            if not (size < most).all():
                raise OverflowError
            lost = share_lost(step.roundings + 2, unit) * size + step.underflow(unit)
            middle = step.times(step.weight, middle) + step.offset
            radius = step.times(sizes, radius) + lost
        return middle, radius

    def overflows_within(self, sizes: Floats) -> bool:
        """Whether a step may, in float32, if no value of the network is larger than these."""
        first = len(self.network.centre)
        with np.errstate(all="ignore"), suppress(OverflowError):
            for k, node in enumerate(self.network.nodes):
                read = 2 * (sizes[node.reads(first)] if node.op == "dense" else sizes) + 1
                self._sums(k, 0 * read, read, rounds=True)
                first += len(node.bias)
            return False
        return True

    def enclose(self, low: Floats, high: Floats, rounds: bool) -> tuple[Floats, Floats] | None:
        """Bounds on what any run of the source gives on a box, by intervals, step after step. None
        if a value may overflow, or be undefined."""
        unit, centre = self.unit(rounds), self.network.centre

        def through(k: int, node: Layer, ends: Floats) -> Floats:
            middle, radius = self._sums(k, (ends[0] + ends[1]) / 2, (ends[1] - ends[0]) / 2, rounds)
            share, off = self.activation_errors(k, rounds)
            radius = radius + (share + 4 * unit) * (np.abs(middle) + radius)
            curve, sums = node.curve, (middle - radius, middle + radius)
            least, greatest = curve.image(*sums)
            size = np.maximum(-least, greatest)
            if not (size < self._most(rounds)).all():
                raise OverflowError
            amount = (
                off + 2.0**-125 * curve.roundings + 2.0**-47 * (1 + size) * (curve.bends is None)
            )
            if rounds and not curve.foreign_error:
                amount += curve.error_over(*sums)
            return np.array([least - amount, greatest + amount])

        with np.errstate(all="ignore"), suppress(OverflowError):
            room = 4 * unit * (np.maximum(-low, high) + np.abs(centre))
            ends = np.array([low - centre - room, high - centre + room])
            low, high = forward(self.network, ends, through)
            return low, high
        return None
