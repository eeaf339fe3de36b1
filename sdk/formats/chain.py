"""Turns the steps of a forward pass into nodes. Every importer builds its network here, and in
operations.py.

A source's sum has the form z = w.h + b + e, with the copy's w and b. Its e holds the rounding of
each of its own steps, and what folding them and rounding the numbers to float32 changed. The
importer follows those steps, and bounds |e| by share * (|w|.|h| + |b|) + amount. Both numbers go
into the bundle as the neuron's *deviation*, and the checker takes the larger of that and the
rounding term. So one proof covers both networks, and a forged deviation can only make it harder.

A runtime may start a matrix's sums from a constant or a branch that is added to them afterwards. So
that term is taken to pass through all their roundings, even where the copy adds it in a later
layer. An error in an input or an activation becomes part of the next layer's deviation; after the
last activation, of one more layer that changes nothing. Overflow between folded steps is excluded
by intervals, or else from the search's ranges. Between two signs nothing may deviate, so no sum
that can occur may be near enough to a threshold to change a sign. Where a source may not keep
order, a proof by signs counts only if twice the rounding is within the tolerance.
"""

import copy
import json
import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from ouroboros.arrays import Floats, Indices, to_float32
from ouroboros.errors import InputError
from ouroboros.formats.building import PADDING, Built, is_rising
from ouroboros.formats.folding import finite, folded, sparse_form, ternary
from ouroboros.graph.dense import MAX_WIDTH
from ouroboros.graph.source import Source, Stage, Step
from ouroboros.graph.sparse import MAX_SPARSE_WIDTH, Max, Pair

_BINARY = "a network with a sign must be a chain of layers, with no branch or skip connection"
_FLOAT32 = np.finfo(np.float32)
_ROW = 1 << 32  # What each row of a batch adds to the numbers of its values.
_MOST_AT_ONCE = 1 << 26


def unsupported() -> InputError:
    return InputError(
        "this type of node is not supported; docs/guide/import.md lists those that are"
    )


def stated_names(entries: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    """The `inputs` and `outputs` that an export lists in JSON, among a file's keys and texts."""
    names = {}
    for key, text in entries:
        if key in ("inputs", "outputs"):
            with suppress(ValueError, RecursionError):
                listed = json.loads(text)
                if isinstance(listed, list) and all(isinstance(each, str) for each in listed):
                    names[key] = listed
    return names


class SeveralRows(InputError):
    """A matrix is applied to each of several rows, which may be a batch of fixed size."""


class Chain:
    """Follows one tensor, and holds back its latest steps, so that they can fold into one node.
    With `rows` above 1, the first dimension is a batch of that size, and no step may mix it.
    `types` are those that the source computes in."""

    def __init__(self, shape: Sequence[int], types: Iterable[str], rows: int = 1) -> None:
        self.built = Built(math.prod(shape) // rows, set(types), rows)
        self.shape: tuple[int, ...] = ()
        self._resize(shape, MAX_WIDTH)
        self._read = np.arange(self.width)  # The values that the steps below start from.
        self._steps: list[Step] = []  # The source's own steps since the last node.
        self._open: Step | None = None  # The same, folded into one.
        self._clip: tuple[float, float] | None = None  # Applies after `_open`.
        self._takes_norm = False  # Of the latest matrix.
        self.may_be_a_batch = False  # Then a matrix on several rows raises SeveralRows.

    @property
    def rows(self) -> int:
        return self.built.rows

    @property
    def width(self) -> int:
        return math.prod(self.shape) // self.rows

    @property
    def _is_the_input(self) -> bool:
        built = self.built
        return built.centre is None and not (self._open or built.nodes or built.has_branched)

    def branch(self) -> "Chain":
        """For each step that reads these values, if there are several."""
        if self._ends_in_sign():
            raise InputError(_BINARY)
        self._close()
        self.built.has_branched = True
        twin = copy.copy(self)
        twin._steps, twin._takes_norm = [], False
        return twin

    def numbers(self) -> Indices:
        """Of its values, in its shape. Whatever only moves values can move these in their place."""
        return self._over_rows(self.branch()._read, self.shape)

    def of(self, numbers: Indices) -> "Chain":
        """Another tensor of the network. It has 0 in place of PADDING."""
        twin = self.branch()
        twin._resize(numbers.shape)
        twin._read = self._in_a_row(numbers)
        if (twin._read == PADDING).any():
            twin.combine(numbers[..., None], 1)
        return twin

    def constant(self, values: ArrayLike) -> Indices:
        """Numbers for constants that are to stand beside values."""
        array, twin = finite(values), self.branch()
        kinds, kind_of = np.unique(array, return_inverse=True)
        twin._then(
            Step(np.zeros((len(kinds), 1)), kinds, columns=np.full((len(kinds), 1), PADDING))
        )
        twin._close()
        return twin._read[kind_of].reshape(array.shape) - 2 * _ROW

    def rearrange(self, move: Callable[[Indices], Indices]) -> None:
        """`move` only picks and orders the entries of an array, or puts in PADDING."""
        moved = move(np.arange(math.prod(self.shape)).reshape(self.shape))
        if moved.size == math.prod(self.shape) and is_rising(moved.ravel()) and moved.min() == 0:
            return self.reshape(moved.shape)
        self.become(self.of(move(self.numbers())))

    def become(self, other: "Chain") -> None:
        vars(self).update(vars(other))

    def combine(self, numbers: Indices, weights: ArrayLike, takes_norm: bool = False) -> None:
        """It becomes the weighted sums of those values along their last axis."""
        self._close()
        self._resize(numbers.shape[:-1])
        self.built.confirm_room(numbers.size // self.rows)
        columns = self._in_a_row(numbers).reshape(self.width, -1)
        own = np.broadcast_to(finite(weights), numbers.shape)[: len(numbers) // self.rows]
        self._takes_norm = takes_norm
        self._then(Step(own.reshape(columns.shape) * (columns != PADDING), columns=columns))

    def own_numbers(self) -> Indices:
        """As `numbers`, for a tensor that then becomes something made of them alone."""
        self._close()
        return self._over_rows(self._read, self.shape)

    def pair(self, kind: type[Pair], other: "Chain") -> None:
        """It becomes that function of itself and the other."""
        for each in (self, other):
            each._close()
            if self.built.may_differ(each._read):
                each._then(Step(np.ones(each.width)))
        operands = np.stack(np.broadcast_arrays(self.numbers(), other.numbers()), axis=-1)
        self._resize(operands.shape[:-1])
        columns = self._in_a_row(operands).reshape(-1, 2)
        if issubclass(kind, Max):
            gaps = Step(np.tile([1.0, -1.0], (len(columns), 1)), columns=columns)
            columns = np.c_[columns, self.built.add_gaps(gaps, kind.gap)]
        self._read = self.built.add(kind((), np.zeros(len(columns)), columns=columns), Stage([]))

    def join(self, other: "Chain", sign: int) -> None:
        """Adds or subtracts another branch, which ends here. If they are dense, both sums become
        one node's, whose rounding term covers any order of its terms, and so the source's. A
        branch becomes a node first, if its steps are more than one sum, or would merge with the
        other's."""
        shape = np.broadcast_shapes(self.shape, other.shape)
        for each in (self, other):
            each.rearrange(lambda numbers: np.broadcast_to(numbers, shape))
            is_one_sum = (
                len(each._steps) < 2 and each._sum().is_plain and each._sum().columns is None
            )
            if each._clip or not is_one_sum:
                each._close()
        for each in (other, self):
            if self._shares_with(other) or (self._sum().offset.any() and other._sum().offset.any()):
                each._close()
        first, second, read = self._sum(), other._sum(), np.r_[self._read, other._read]
        has_matrix = 2 in (first.weight.ndim, second.weight.ndim)
        if has_matrix and len(np.unique(read)) == len(read) <= MAX_WIDTH:
            weight = np.hstack([first.matrix, sign * second.matrix])[:, read.argsort()]
            has_bias = first.bias is not None or second.bias is not None
            step = Step(weight, first.offset + sign * second.offset if has_bias else None)
        else:
            columns = np.c_[self.branch()._read, other.branch()._read]
            step = Step(np.tile([1.0, sign], (self.width, 1)), columns=columns)
        more = sum(self.built.fused_roundings(each._read) for each in (self, other))
        self._open = replace(step, more_roundings=more)
        self._read, self._steps, self._takes_norm = np.sort(read), [self._open], False

    def _sum(self) -> Step:
        return self._steps[0] if self._steps else Step(np.ones(self.width))

    def _shares_with(self, other: "Chain") -> bool:
        return bool(np.isin(self._read, other._read).any())

    def reshape(self, shape: Sequence[int]) -> None:
        if math.prod(shape) != math.prod(self.shape):
            raise InputError(f"values of shape {self.shape} do not fit the shape {tuple(shape)}")
        self._resize(shape)

    def transpose(self, order: Sequence[int]) -> None:
        self.rearrange(lambda numbers: numbers.transpose(order))

    def cast(self, to: str) -> None:
        """The copy starts by rounding its inputs to float32. Any later such cast is a step."""
        narrows = to == "float32" and "float64" in self.built.types
        self.built.types.add(to)
        if narrows and not self._is_the_input:
            self._then(Step(np.ones(self.width), more_roundings=1))

    def add(self, constant: ArrayLike, roundings: int = 0) -> None:
        """The constant itself may pass through that many more `roundings`."""
        offset = self._spread(constant)
        if self._is_the_input and not any(self.built.doubt):
            self.built.centre = to_float32(-offset).astype(np.float64)
            offset = offset + self.built.centre  # What float32 cannot hold of a float64.
        awaits_bias = self._open and self._open.bias is None and self._clip is None
        # A bias keeps even the signs of its zeros.
        if offset.any() or awaits_bias or any(self.built.doubt):
            self._then(Step(np.ones(self.width), offset, cancelled=roundings * np.abs(offset)))

    def doubt(self, roundings: int, amount: float) -> None:
        """The source's latest sums may have been through that many more roundings, and be off by
        that amount in float32."""
        self._then(Step(np.ones(self.width), None, roundings, amount * 2**23))

    def multiply(self, constant: ArrayLike) -> None:
        factor = self._spread(constant)
        if (factor != 1).any() or any(self.built.doubt):
            self._then(Step(factor))

    def divide(self, constant: ArrayLike) -> None:
        divisor = finite(constant)
        if (np.abs(divisor) < 1 / float(_FLOAT32.max)).any():
            raise InputError("it divides by zero, or by a number too near it")
        factor = self._spread(1 / divisor)
        if (factor != 1).any() or any(self.built.doubt):
            self._then(Step(factor, more_roundings=1))

    def subtract(self, constant: ArrayLike) -> None:
        self.add(-finite(constant))

    def subtract_from(self, constant: ArrayLike) -> None:
        self.subtract(constant)
        self.multiply(-1)

    def batch_norm(
        self, scale: ArrayLike, bias: ArrayLike, mean: ArrayLike, variance: ArrayLike, eps: float
    ) -> None:
        """With stored statistics, along the second dimension."""
        along = (-1, *[1] * (len(self.shape) - 2))
        scale, bias, mean, variance = (
            finite(each).reshape(along) for each in (scale, bias, mean, variance)
        )
        if len(self.shape) < 2 or len(mean) != self.shape[1]:
            raise InputError(f"{len(mean)} channels do not fit values of shape {self.shape}")
        if not (variance + eps > 0).all():
            raise InputError("its variance is not above 0")
        if self._takes_norm and self._clip is None:  # The products are then no longer exact.
            self._steps = [
                replace(step, more_roundings=1) if step.weight.ndim == 2 else step
                for step in self._steps
            ]
        self.subtract(mean)
        # Runtimes compute values * factor + (bias - mean * factor), and the factor in float32.
        factor = self._spread(scale / np.sqrt(variance + eps))
        cancelled = 2 * np.abs(factor * self._spread(mean)) + np.abs(self._spread(bias))
        self._then(Step(factor, more_roundings=6, cancelled=cancelled))
        self.add(bias)

    def dense(self, weight: ArrayLike, bias: ArrayLike | None = None) -> None:
        """Along the last dimension, with `weight` of shape (outputs, inputs)."""
        given = np.asarray(weight)
        if given.ndim != 2 or given.shape[1:] != self.shape[-1:]:
            raise InputError(
                f"weights of shape {given.shape} (outputs, inputs) do not fit values of shape "
                f"{self.shape}"
            )
        if given.shape[1] != self.width and self.may_be_a_batch:
            raise SeveralRows(f"it applies one matrix to several rows of the shape {self.shape}")
        shape, takes_norm = (*self.shape[:-1], len(given)), self._takes_norm
        if self._open and (self._open.weight.ndim == 2 or not is_rising(self._read)):
            self._close()
        may_be_binary = not self.built.nodes or self._ends_in_sign()
        if sparse := sparse_form(given, only_if_too_wide=may_be_binary):
            columns, weights = sparse
            numbers = self.own_numbers()
            self.combine(
                np.where(columns == PADDING, PADDING, numbers[..., columns]), weights, takes_norm
            )
        elif given.shape[1] == self.width and is_rising(self._read):
            self._resize(shape, MAX_WIDTH)
            return self._then(Step(finite(given), None if bias is None else self._spread(bias)))
        else:
            numbers = self.own_numbers()[..., None, :]
            self.combine(np.broadcast_to(numbers, (*shape, given.shape[1])), given, takes_norm)
        if bias is not None:
            self.add(bias)

    def matmul(self, weight: ArrayLike, on_right: bool, takes_norm: bool = False) -> None:
        """values @ weight, or weight @ values, with numpy's rules for shapes. With `takes_norm`, a
        runtime may move the factors of a batch norm that follows into the weights."""
        self._takes_norm = takes_norm
        array = np.asarray(weight)
        if not array.ndim or math.prod(array.shape[:-2]) != 1:
            raise InputError(f"weights of shape {array.shape} are not one matrix")
        matrix = array.reshape(array.shape[-2:])
        left, right = (self.shape, array.shape) if on_right else (array.shape, self.shape)
        shape = (*np.broadcast_shapes(left[:-2], right[:-2]), *left[-2:-1], *right[1:][-1:])
        if not on_right and len(self.shape) > 1:
            *front, rows, columns = range(len(self.shape))
            self.transpose((*front, columns, rows))
        self.dense(np.atleast_2d(matrix.T if on_right else matrix))
        if not on_right and len(left) > 1 and len(right) > 1:
            self.rearrange(lambda numbers: numbers.swapaxes(-1, -2))
        self.reshape(shape)

    def relu(self) -> None:
        self.clip(0, math.inf)

    def activate(self, activation: str, *parameters: float, off_by: float = 0.0) -> None:
        """The source's own curve may be `off_by` that much."""
        if self._clip is not None:
            self._close()
        self._append(self._open or Step(np.ones(self.width)), activation, parameters, off_by)

    def sign(self, at_zero: int = 0) -> None:
        if self.built.has_branched or (self._open and self._open.columns is not None):
            raise InputError(_BINARY)
        if self._clip is not None and self._clip[0] < 0 < self._clip[1]:
            self._clip = None  # It changes no sign.
        step = ternary(self._open or Step(np.ones(self.width)))
        shifts = np.zeros(1) if step.bias is None else np.unique(step.bias)
        only_shifts = step.weight.ndim == 1 and (step.weight == 1).all() and self._clip is None
        if self._ends_in_sign() and only_shifts and len(shifts) == 1 and abs(shifts[0]) < 1:
            # As in sign(sign(z) + 0.5), which says what 0 becomes.
            last, stage, self._read = self.built.pop()
            at_zero = int(last.parameters[0] or np.sign(shifts[0]) or at_zero)
            self._steps = list(stage.steps)
            sums = Step(last.weight.astype(np.float64), last.bias.astype(np.float64))
            return self._append(sums, "sign", [at_zero])
        if self._clip is None:
            self._open = step
        self.activate("sign", at_zero)

    def compare(self, op: str, constant: ArrayLike) -> None:
        """1 where `values op constant`, and 0 elsewhere."""
        (self.subtract if op[0] == ">" else self.subtract_from)(constant)
        self.sign(1 if "=" in op else -1)
        self.multiply(0.5)
        self.add(0.5)

    def choose(self, if_one: ArrayLike, if_zero: ArrayLike) -> None:
        """After `compare`."""
        self.multiply(finite(if_one) - finite(if_zero))
        self.add(if_zero)

    def _ends_in_sign(self) -> bool:
        return bool(self.built.nodes) and self.built.nodes[-1].activation == "sign"

    def clip(self, low: float, high: float) -> None:
        if (low, high) == (-math.inf, math.inf):
            return
        if self._clip is not None and low < high:  # Two clips in a row are exactly one.
            low, high = (min(max(end, low), high) for end in self._clip)
        if not low < high:
            raise InputError(f"a clip needs low < high, not {low:g} and {high:g}")
        self._open = self._open or Step(np.ones(self.width))
        self._clip = (low, high)

    def source(self) -> Source:
        self._close()
        built, last = self.built, self.built.origins(self._read)[0]
        is_a_node = last >= 0 and np.array_equal(
            self._read, np.arange(*built.firsts[last : last + 2])
        )
        if not is_a_node or self._ends_in_sign():
            last = built.add_copy(self._read)
        return built.source(last)

    def _over_rows(self, read: Indices, shape: Sequence[int]) -> Indices:
        return (read + _ROW * np.arange(self.rows)[:, None]).reshape(shape)

    def _in_a_row(self, numbers: Indices) -> Indices:
        """Those of the first row, if every other row has its own values in the same places."""
        each = numbers.reshape(self.rows, -1)
        own = each - _ROW * np.arange(self.rows)[:, None] * (each >= 0)
        if (own != own[0]).any() or own.max() >= _ROW:
            raise InputError(f"it mixes the {self.rows} rows of the batch")
        return np.where(own[0] == PADDING, PADDING, own[0] % _ROW)

    def _resize(self, shape: Sequence[int], most: int = MAX_SPARSE_WIDTH) -> None:
        shape = tuple(int(size) for size in shape)
        if min(shape, default=1) < 1:
            raise InputError(f"the shape {shape} holds no values")
        if self.rows > 1 and (len(shape) < 1 or shape[0] != self.rows):
            raise InputError(f"it mixes the {self.rows} rows of the batch")
        if math.prod(shape) > min(most * self.rows, _MOST_AT_ONCE):
            raise InputError(f"the shape {shape} is wider than the limit of {most}")
        self.shape = shape

    def _spread(self, constant: ArrayLike) -> Floats:
        """One number for each value, after the values have been broadcast against it."""
        array = finite(constant)
        try:
            shape = np.broadcast_shapes(array.shape, self.shape)
        except ValueError:
            raise InputError(
                f"a constant of shape {array.shape} does not fit values of shape {self.shape}"
            ) from None
        if math.prod(shape) > MAX_SPARSE_WIDTH * self.rows:
            raise InputError(f"the shape {shape} is wider than the limit of {MAX_SPARSE_WIDTH}")
        self.rearrange(lambda numbers: np.broadcast_to(numbers, shape))
        each = np.broadcast_to(array, shape).reshape(self.rows, -1)
        if (each != each[0]).any():
            raise InputError(f"its constant differs between the {self.rows} rows of the batch")
        return np.array(each[0])

    def _then(self, step: Step) -> None:
        if any(doubt := self.built.doubt):
            more, cancelled = step.more_roundings + doubt[0], step.cancelled + doubt[1] * 2**24
            step = replace(step, more_roundings=more, cancelled=cancelled)
        both = folded(self._open, step) if self._open and self._clip is None else None
        if both is None:
            self._close()
            if step.only_shifts:
                more_lost = self.built.fused_roundings(self._read) * np.abs(step.offset)
                step = replace(step, cancelled=step.cancelled + more_lost)
        self._open = both or step
        if self._steps and self._steps[-1].bias is None and step.only_shifts:
            last = self._steps.pop()  # A runtime may add it anywhere in the sum.
            step = replace(last, bias=step.bias, cancelled=last.cancelled + step.cancelled)
        self._steps.append(step)

    def _close(self) -> None:
        if self._open is None:
            return
        if self._clip is None:
            self._append(self._open, "linear")
        elif self._clip == (0, math.inf):
            self._append(self._open, "relu")
        else:
            self._append(self._open, "clip", self._clip)

    def _append(
        self, sums: Step, activation: str, parameters: Sequence[float] = (), off_by: float = 0.0
    ) -> None:
        stage = Stage(self._steps, parameters, off_by)
        self._read, self._steps = self.built.add_sums(sums, stage, self._read, activation), []
        self._open = self._clip = None
