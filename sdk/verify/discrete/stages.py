"""The checker's graphs of some steps of a loop (check/loops/), for the search to bound."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property

import numpy as np

from ouroboros import _runtime
from ouroboros.arrays import Float32s, Floats
from ouroboros.bundles.loading import translated
from ouroboros.bundles.writing import BY_STAGES, Proof, encode, joined
from ouroboros.graph.integers import AnyNetwork
from ouroboros.specs.decimals import EXACT, float_above, float_below
from ouroboros.specs.discrete import DiscreteLoop
from ouroboros.specs.form import Spec
from ouroboros.specs.spec_set import SpecSet
from ouroboros.verify import _bounds
from ouroboros.verify.discrete.sets import StateSet
from ouroboros.verify.discrete.system import Due, dues_of
from ouroboros.verify.joint_graph import JointGraph, JointNode
from ouroboros.verify.outcome import Budget
from ouroboros.verify.problem import bounds_of

NO_BOUND = float(np.finfo(np.float32).max)  # As the end of a landing, it claims nothing.
MISSED = "the sets that were tried hold states that miss a goal"
_END, _NEW_SET, _SAME_SET = range(3)
_MOST_CANDIDATES, _FIRST_WORK = 32, 5e5

# For each alternative: its terms on the graph's outputs, its bound, and whether it is strict.
Lowered = Sequence[tuple[Sequence[tuple[int, float]], float, bool]]


class Open(Exception):
    """This try at a proof has failed. `suspects` are points of a stage's graph that may fail."""

    def __init__(self, reason: str, suspects: Floats | None = None) -> None:
        super().__init__(reason)
        self.suspects = suspects


class OutOfWork(Open):
    """More work might have done it."""

    def __init__(self) -> None:
        super().__init__("the search for an invariant or a reachable set grew too large")


@dataclass
class Work:
    """What one try may spend, in about microseconds, though it never looks at the clock for
    that."""

    left: float
    budget: Budget

    @staticmethod
    def at(level: float, budget: Budget) -> "Work":
        return Work(_FIRST_WORK * 4**level, budget)

    def spend(self, amount: float) -> None:
        self.left -= amount
        if self.left < 0 or self.budget.spent(0):
            raise OutOfWork


class Stages:
    """Of one loop. `limits` (2, states) hold at every step, whatever the controller answers."""

    def __init__(
        self, network: AnyNetwork, specs: SpecSet, spec: Spec, arithmetic: str, deadline: float
    ) -> None:
        assert spec.loop
        self.loop, self.deadline = spec.loop, deadline
        sides = [[float_below(s.low), float_above(s.high)] for s in self.loop.states.values()]
        self.initial = StateSet(None, np.array(sides)[:, 0], np.array(sides)[:, 1])
        with translated():
            file = encode(network, specs.only(spec), [Proof(BY_STAGES)], arithmetic, {})
            self._runs = _runtime.Runs(file, None)
        ends = self._tightest_limits(list(_candidates(self.loop, specs)))
        self.written_limits = _written(ends)
        limits = [(-np.inf, np.inf)[k % 2] if e is None else float(e) for k, e in enumerate(ends)]
        self.limits = np.array(limits).reshape(-1, 2).T
        # The checker takes a step outwards, unless a double holds the decimal.
        self.outer_limits = np.array([_outwards(e, k % 2) for k, e in enumerate(ends)])
        self.outer_limits = self.outer_limits.reshape(-1, 2).T
        dues = zip(dues_of(self.loop, [*specs.inputs.values()]), self._runs.implied(), strict=True)
        self.dues: list[Due] = [due for due, is_implied in dues if not is_implied]

    def _tightest_limits(self, candidates: list[Decimal]) -> list[Decimal | None]:
        """Each end starts at the initial range, and moves out to the next candidate while a step
        does not keep it."""
        queues: list[list[Decimal | None]] = []
        for side in self.loop.states.values():
            own = [each for each in {*candidates, side.low, side.high} if _is_short(each)]
            lows = sorted((each for each in own if each <= side.low), reverse=True)
            highs = sorted(each for each in own if each >= side.high)
            queues += [[*each[:_MOST_CANDIDATES], None] for each in (lows, highs)]
        while True:
            written = _written([queue[0] for queue in queues])
            kept = self._runs.use_limits(written.nodes.tolist(), written.cuts.tolist())
            if all(kept):
                return [queue[0] for queue in queues]
            queues = [queue[not is_kept :] for queue, is_kept in zip(queues, kept, strict=True)]

    def stage(self, start: StateSet, end: StateSet | None, time: int, steps: int) -> "Stage":
        """Of `end`, only the frame and the faces count. If it is `start`, the stage repeats."""
        try:
            nodes, sides, clauses = self._runs.stage(
                start.numbers(), end.numbers() if end else None, time, steps, end is start
            )
        except _runtime.Error as error:
            raise Open(error.args[1]) from None
        count = len(sides)
        graph = JointGraph([JointNode(*n) for n in nodes], np.full(count, np.inf), np.zeros(count))
        return Stage(self, graph, np.array(sides).T, clauses, start, end, time, steps)


@dataclass(frozen=True, eq=False)
class Stage:
    """`sides` (2, variables) are the ranges of the graph's inputs: the place of the first state,
    and then the pushes of each step and of one more."""

    owner: Stages
    graph: JointGraph
    sides: Floats
    clauses: Sequence[Lowered]
    start: StateSet
    end: StateSet | None
    time: int
    steps: int

    @cached_property
    def cost_of_a_line(self) -> float:
        """The work of one linear bound."""
        nodes = self.graph.nodes
        return 0.2 + len(nodes) / 25 + sum(n.weight.size / 8000 + len(n.bias) / 100 for n in nodes)

    @property
    def cost_of_a_box(self) -> float:
        return 3 + self.cost_of_a_line * (len(self.clauses) + 3 * self.steps)

    @cached_property
    def bounds(self) -> _bounds.Network:
        return bounds_of(self.graph, False, self.owner.deadline)

    @cached_property
    def claims(self) -> tuple[Floats, Floats]:
        """The rows and the bounds of all alternatives, clause after clause."""
        every = [claim for clause in self.clauses for claim in clause]
        rows = np.zeros((len(every), len(self.graph.nodes[-1].bias)))
        for row, (terms, _, _) in zip(rows, every, strict=True):
            for column, factor in terms:
                row[column] += factor
        return rows, np.array([bound + 2.0**-50 * abs(bound) for _, bound, _ in every])

    def roots(self, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        """Cells of the first set, with the ranges of the disturbances."""
        pushes = self.sides[:, low.shape[1] :]
        ends = (
            np.c_[own, np.tile(more, (len(own), 1))]
            for own, more in zip((low, high), pushes, strict=True)
        )
        return next(ends), next(ends)

    def run_of(self, points: Floats) -> tuple[Floats, Floats]:
        """The starts and the pushes of (points, variables)."""
        places, pushes = np.split(points, [len(self.start.low)], axis=1)
        shape = self.steps + 1, pushes.shape[1] // (self.steps + 1), len(points)
        return self.start.states(places), pushes.T.reshape(shape)


@dataclass(frozen=True, eq=False)
class Link:
    """A stage that is proved: its `trees` end in `end`."""

    steps: int
    end: StateSet | None
    trees: Proof
    repeats: bool = False

    def written(self) -> Proof:
        then = _SAME_SET if self.repeats else _NEW_SET if self.end else _END
        head = Proof(BY_STAGES, np.array([self.steps, then], np.int32))
        new = [self.end.written()] if self.end and not self.repeats else []
        return joined([head, *new, self.trees])


def outwards(low: Floats, high: Floats) -> tuple[Float32s, Float32s]:
    """The nearest float32 numbers around each range, as a landing states it."""
    first, last = (end.clip(-NO_BOUND, NO_BOUND).astype(np.float32) for end in (low, high))
    first = np.where(first > low, np.nextafter(first, np.float32(-NO_BOUND)), first)
    return first, np.where(last < high, np.nextafter(last, np.float32(NO_BOUND)), last)


def _candidates(loop: DiscreteLoop, specs: SpecSet) -> Iterator[Decimal]:
    """Numbers at which a state may come to rest."""
    yield from map(Decimal, (-1, 0, 1))
    yield from (each.plus for each in loop.formulas if each.op == "sum" and not each.of)
    for side in (*loop.disturbances.values(), *loop.states.values(), *specs.inputs.values()):
        yield from (side.low, side.high)
    for goal in loop.goals:
        yield from (claim.bound for clause in goal.then for claim in clause)


def _is_short(number: Decimal) -> bool:
    _, digits, exponent = EXACT.normalize(number).as_tuple()
    return len(digits) <= 15 and -100 < int(exponent) < 20


def _written(ends: Sequence[Decimal | None]) -> Proof:
    numbers = [None if end is None else EXACT.normalize(end) for end in ends]
    nodes = [0 if each is None else 100 + int(each.as_tuple().exponent) for each in numbers]
    cuts = [
        float(EXACT.scaleb(e, 100 - n))
        for e, n in zip(numbers, nodes, strict=True)
        if e is not None
    ]
    return Proof(BY_STAGES, np.array(nodes, np.int32), np.array(cuts))


def _outwards(end: Decimal | None, is_high: int) -> float:
    if end is None:
        return np.inf if is_high else -np.inf
    return float_above(end) if is_high else float_below(end)
