"""The nodes of a network that is being imported. Values are known by their numbers."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ouroboros.arrays import Floats, Indices
from ouroboros.errors import InputError
from ouroboros.graph.dense import MAX_WIDTH, Layer, Span, identity
from ouroboros.graph.network import MAX_NODES, MAX_VALUES, Network
from ouroboros.graph.source import Source, Stage, Step
from ouroboros.graph.sparse import Pair, Sparse

PADDING = -1  # In place of a number, for a term that is left out.
MAX_TERMS = 1 << 26  # Over all nodes.
# Sums that read the same values become a dense node, if that makes few nodes and not tiny ones.
_MOST_BLOCKS, _LEAST_BLOCK = 128, 8


def is_rising(numbers: Indices) -> bool:
    return bool((np.diff(numbers) > 0).all())


def _spans(numbers: Indices) -> list[Span]:
    starts = np.flatnonzero(np.diff(numbers, prepend=-2) != 1)
    counts = np.diff(starts, append=len(numbers))
    return list(zip(numbers[starts].tolist(), counts.tolist(), strict=True))


def _rows_of(step: Step, rows: Indices) -> Step:
    cancelled = step.cancelled[rows] if isinstance(step.cancelled, np.ndarray) else step.cancelled
    bias = None if step.bias is None else step.bias[rows]
    return Step(step.weight[rows], bias, step.more_roundings, cancelled)


def _blocks(columns: Indices) -> list[Indices]:
    """The rows that have the same columns, if each such group can be a dense node."""
    keys = columns @ np.random.default_rng(0).integers(1 << 40, size=columns.shape[1])
    _, firsts, group, counts = np.unique(keys, True, True, True)
    if len(counts) > _MOST_BLOCKS or counts.max() > MAX_WIDTH:
        return []
    if (len(counts) > 1 and counts.min() < _LEAST_BLOCK) or (
        columns != columns[firsts[group]]
    ).any():
        return []
    own = np.sort(columns[firsts], axis=1)
    if (own[:, -1] == PADDING).any() or ((np.diff(own) == 0) & (own[:, 1:] != PADDING)).any():
        return []
    return [np.flatnonzero(group == k) for k in np.argsort(firsts)]


class Built:
    """What all branches share. `types` are those that the source computes in."""

    def __init__(self, inputs: int, types: set[str], rows: int) -> None:
        self.inputs, self.types, self.rows = inputs, types, rows
        self.centre: Floats | None = None
        self.nodes: list[Layer] = []
        self.stages: list[Stage] = []  # One for each node.
        self.firsts = [inputs]  # The number of each node's first value, and then of the next.
        self.has_branched = False
        self.place = ""  # The part of the source that is being read.
        # How far that part's constants may be from ours: in roundings, and as an amount.
        self.doubt = 0, 0.0
        self._terms = 0

    def origins(self, numbers: Indices) -> list[int]:
        """The nodes that give those values; -1 stands for the inputs."""
        counts = np.bincount(np.searchsorted(self.firsts, numbers.ravel(), "right"))
        return [k - 1 for k in np.flatnonzero(counts).tolist()]

    def is_latest(self, numbers: Indices) -> bool:
        start = self.firsts[-2] if self.nodes else 0
        return np.array_equal(numbers, np.arange(start, self.firsts[-1]))

    def confirm_room(self, terms: int) -> None:
        if self._terms + terms > MAX_TERMS:
            raise InputError(f"the network has more weights than the limit of {MAX_TERMS:,}")

    def add(self, node: Layer, stage: Stage) -> Indices:
        self.confirm_room(node.weight.size)
        if len(self.nodes) == MAX_NODES or self.firsts[-1] + len(node.bias) > MAX_VALUES:
            raise InputError(
                f"the network is past the limit of {MAX_NODES} nodes or {MAX_VALUES:,} values"
            )
        self._terms += node.weight.size
        self.nodes.append(node)
        self.stages.append(replace(stage, place=self.place))
        self.firsts.append(self.firsts[-1] + len(node.bias))
        return np.arange(*self.firsts[-2:])

    def pop(self) -> tuple[Layer, Stage, Indices]:
        """The latest node, and what it read."""
        self.firsts.pop()
        return self.nodes[-1], self.stages.pop(), self.nodes.pop().reads(self.firsts[-1])

    def add_sums(self, sums: Step, stage: Stage, read: Indices, activation: str) -> Indices:
        """`sums` is the steps of the stage in one. A dense matrix reads rising numbers."""
        curve, steps = (activation, stage.parameters), list(stage.steps)
        if sums.weight.ndim == 1:
            stays_a_chain = (
                self.is_latest(read) and not self.has_branched and len(read) <= MAX_WIDTH
            )
            if not stays_a_chain:
                sums, *steps[:1] = (
                    replace(each, weight=each.weight[:, None], columns=read[:, None])
                    for each in (sums, *steps[:1])
                )
        if sums.columns is None:
            return self.add(Layer(sums.matrix, sums.offset, *curve, _spans(read)), stage)

        numbers = np.empty(len(sums.weight), np.int64)
        is_a_matrix = bool(steps) and np.ptp(steps[0].weight) > 0  # And no copy, sum or mean.
        blocks = _blocks(sums.columns) if is_a_matrix else []
        for rows in blocks:
            own = sums.columns[rows[0]]
            order = np.argsort(own)[np.count_nonzero(own == PADDING) :]
            parts = [_rows_of(each, rows) for each in (sums, *steps)]
            whole, *parts[1:2] = (replace(each, weight=each.weight[:, order]) for each in parts[:2])
            node = Layer(whole.weight, whole.offset, *curve, _spans(own[order]))
            numbers[rows] = self.add(node, replace(stage, steps=parts[1:]))
        if blocks:
            return numbers
        # A term that is left out has a weight of 0, and reads a value that is at hand.
        columns = sums.columns
        columns = np.where(columns == PADDING, columns.max(axis=1, initial=0)[:, None], columns)
        steps[:1] = (replace(each, columns=columns) for each in steps[:1])
        node = Sparse(sums.weight, sums.offset, *curve, columns=columns)
        return self.add(node, replace(stage, steps=steps))

    def add_gaps(self, gaps: Step, activation: str) -> Indices:
        assert gaps.columns is not None
        return self.add(
            Sparse(gaps.weight, gaps.offset, activation, columns=gaps.columns), Stage([gaps])
        )

    def add_copy(self, numbers: Indices) -> int:
        """One node that gives all those values. Returns which it is."""
        ones = np.ones(len(numbers))
        if self.is_latest(numbers) and not self.has_branched:
            self.add(Layer(identity(len(ones)), 0 * ones, sources=_spans(numbers)), Stage([]))
        else:
            self.add(Sparse(ones[:, None], 0 * ones, columns=numbers[:, None]), Stage([]))
        return len(self.nodes) - 1

    def fused_roundings(self, numbers: Indices) -> int:
        """A runtime may start the sums of a matrix from whatever is added to them afterwards. If
        the matrix is in a node of its own, what is added must pay for those roundings."""
        plain = (
            k
            for k in self.origins(numbers % (1 << 32))
            if k >= 0 and self.nodes[k].activation == "linear"
        )
        steps = (step for k in plain for step in self.stages[k].steps)
        return max((step.roundings for step in steps if step.weight.ndim == 2), default=0)

    def may_differ(self, numbers: Indices) -> bool:
        """Whether the source's own values may be off in a way that only a sum can take up."""
        return any(
            k < 0
            or self.stages[k].off_by
            or self.nodes[k].curve.foreign_error
            or tuple(self.stages[k].parameters) != self.nodes[k].parameters
            for k in self.origins(numbers)
        )

    def source(self, last: int) -> Source:
        """Whose outputs are those of that node. It has no node that they do not need, and a node
        that only applies a curve to all of another is joined to it."""
        nodes, stages, firsts = self.nodes[: last + 1], self.stages[: last + 1], self.firsts
        reads = [node.reads(first) for node, first in zip(nodes, firsts, strict=False)]
        readers: dict[int, list[int]] = {last: []}
        for k in reversed(range(last + 1)):
            for origin in self.origins(reads[k]) if k in readers else ():
                readers.setdefault(origin, []).append(k)
        number, kept = np.arange(firsts[last + 1]), dict[int, tuple[Layer, Stage]]()
        first, home = self.inputs, dict[int, int]()
        for k in sorted(readers.keys() - {-1}):
            node, own, origin = nodes[k], slice(firsts[k], firsts[k + 1]), self.origins(reads[k])[0]
            is_whole = origin >= 0 and np.array_equal(
                reads[k], np.arange(*firsts[origin : origin + 2])
            )
            if (
                is_whole
                and readers[origin] == [k]
                and _can_join(kept[home[origin]][0], node, stages[k])
            ):
                before, stage = kept[home.setdefault(k, home[origin])]
                joined = replace(before, activation=node.activation, parameters=node.parameters)
                kept[home[k]], number[own] = (
                    (joined, replace(stages[k], steps=stage.steps)),
                    number[reads[k]],
                )
                continue
            kept[home.setdefault(k, k)] = _renumbered(node, stages[k], reads[k], number)
            number[own] = np.arange(first, first := first + len(node.bias))
        centre = np.zeros(self.inputs) if self.centre is None else self.centre
        network = Network((node for node, _ in kept.values()), centre)
        return Source(network, [stage for _, stage in kept.values()], frozenset(self.types))


def _can_join(before: Layer, node: Layer, stage: Stage) -> bool:
    is_only_a_curve = not stage.steps and not isinstance(node, Pair) and node.activation != "sign"
    rounds_in_a_pair = isinstance(before, Pair) and node.curve.roundings > 0
    return is_only_a_curve and before.activation == "linear" and not rounds_in_a_pair


def _renumbered(node: Layer, stage: Stage, read: Indices, number: Indices) -> tuple[Layer, Stage]:
    if isinstance(node, Sparse):
        columns = number[node.columns]
        steps: Sequence[Step] = stage.steps
        if not isinstance(node, Pair):  # With no steps, it copies.
            first, *rest = steps or [Step(np.ones(columns.shape))]
            steps = [replace(first, columns=columns), *rest]
        return replace(node, columns=columns), replace(stage, steps=steps)
    return replace(node, sources=tuple(_spans(number[read]))), stage
