"""Many runs of a loop at once, in doubles. They guide the search and training, and prove nothing.

The last axis of every array here is the runs.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ouroboros.arrays import Flags, Floats, Indices
from ouroboros.graph.integers import AnyNetwork, IntegerNetwork
from ouroboros.graph.network import Evaluator
from ouroboros.specs.claims import Clause
from ouroboros.specs.discrete import DiscreteLoop
from ouroboros.specs.ranges import Range, ends_of

_FUNCTIONS: dict[str, Callable[..., Floats]] = {
    "product": np.multiply,
    "min": np.minimum,
    "max": np.maximum,
    "exp": np.exp,
    "log": np.log,
    "tanh": np.tanh,
    "sigmoid": lambda x: 0.5 + 0.5 * np.tanh(x / 2),
    "sin": np.sin,
    "cos": np.cos,
    "floor": np.floor,
}
_NUDGE = 1e-3  # For a finite difference, as a share of how far a quantity moves.
_FAR = 1e30
_LEAK = 0.5


@dataclass(frozen=True, eq=False)
class Due:
    """A clause, and its steps. One with no `goal` keeps an input in the controller's domain."""

    clause: Clause
    goal: int | None
    first: int = 0
    last: float = np.inf


@dataclass(frozen=True, eq=False)
class Slopes:
    """Of one sum of quantities in each run, at one step."""

    states: Floats  # (steps, states, runs)
    pushes: Floats  # (steps, pushes, runs)
    outputs: Floats  # (steps, outputs, runs)


def dues_of(loop: DiscreteLoop, domain: Sequence[Range] | None) -> list[Due]:
    """In the checker's order."""
    dues = [
        Due(clause, number, goal.first, np.inf if goal.last is None else goal.last)
        for number, goal in enumerate(loop.goals)
        for clause in goal.then
    ]
    last = np.inf if loop.is_endless else max(loop.horizon - 1, 0)
    return dues + [Due(each, None, 0, last) for each in (loop.in_domain(domain) if domain else ())]


class System:
    """A run is its start and its *pushes*. In each step those are the disturbances; what each floor
    takes away, as a proof sees it, unless the system `rounds`; and with `jitter` one more for each
    state, which is added to its next value. Outside the `domain`, inputs are clamped."""

    def __init__(
        self,
        loop: DiscreteLoop,
        network: AnyNetwork,
        domain: Sequence[Range] | None,
        dues: Sequence[Due],
        rounds: bool = False,
    ) -> None:
        self.loop, self.dues, self.count = loop, dues, len(loop.states)
        self.size = loop.first_formula + len(loop.formulas)
        floors = [k for k, f in enumerate(loop.formulas, loop.first_formula) if f.op == "floor"]
        self._bends = {
            k: list(f.of)
            for k, f in enumerate(loop.formulas, loop.first_formula)
            if f.op in ("min", "max")
        }
        self.initial, pushes = (np.array(ends_of(box)) for box in (loop.states, loop.disturbances))
        self.pushes = self._own_pushes = np.c_[pushes, np.tile([[0], [1]], len(floors))]
        self.pause: Callable[[], None] = lambda: None  # Runs before each step, and may raise.
        self._fractions = {} if rounds else {k: n for n, k in enumerate(floors, pushes.shape[1])}
        sides = domain or [Range(-_FAR, _FAR)] * len(loop.inputs)
        self._domain = np.array([[s.low for s in sides], [s.high for s in sides]], np.float64)
        self._steps = list(map(self._compiled, range(len(loop.formulas))))
        sensed = [True] * loop.first_output + [False] * loop.outputs
        for formula in loop.formulas:
            sensed.append(all(sensed[k] for k in formula.of))
        formulas = range(loop.first_formula, self.size)
        self._before, self._after = ([k for k in formulas if sensed[k] == s] for s in (True, False))
        self._inputs, self._next = np.array(loop.inputs), np.array(loop.next)
        self._limits: Floats | None = None
        self.has_floors = bool(floors)
        self.scale = np.ones(self.size)  # About how far each quantity moves.
        self.use(network)

        claims = [claim.at_least() for due in dues for claim in due.clause]
        self._rows = np.zeros((len(claims), self.size))
        for row, claim in zip(self._rows, claims, strict=True):
            row[list(map(int, claim.terms))] = list(map(float, claim.terms.values()))
        self._bounds = np.array([float(claim.bound) for claim in claims])
        self._strict = np.array([claim.strict for claim in claims])
        self._starts = np.cumsum([0, *(len(due.clause) for due in dues)])
        self._named = np.flatnonzero(self._rows.any(axis=0))
        self.units = np.ones(len(claims))  # And how far the side of each claim does.

    def use(self, network: AnyNetwork) -> None:
        self._network = network if isinstance(network, IntegerNetwork) else Evaluator(network)

    def jitter(self, sizes: Floats, limits: Floats) -> None:
        """Each state may move by so much more in a step, but not past its `limits` (2, states)."""
        self.pushes, self._limits = np.c_[self._own_pushes, [-sizes, sizes]], limits[:, :, None]

    def _compiled(self, k: int) -> Callable[[Floats], Floats]:
        formula = self.loop.formulas[k]
        of, over = np.array(formula.of, np.int64), float(formula.over)
        if formula.op == "sum":
            weights, plus = np.array(formula.weights, np.float64) / over, float(formula.plus) / over
            return lambda known: weights @ known[of] + plus
        if formula.op == "power":
            exponent = float(formula.exponent)
            return lambda known: known[of[0]] ** exponent
        function = _FUNCTIONS[formula.op]
        if (own := self.loop.first_formula + k) in self._fractions:
            return lambda known: known[of[0]] - known[own]
        return lambda known: function(*(known[k] for k in formula.of))

    def inputs(self, known: Floats) -> Floats:
        """(runs, inputs), as the controller takes them."""
        return np.asarray(np.fmin(np.fmax(known[self._inputs].T, self._domain[0]), self._domain[1]))

    def quantities(
        self,
        states: Floats,
        pushes: Floats,
        added: Floats | None = None,
        near: Floats | None = None,
    ) -> Floats:
        """Of one step, with something `added` to the controller's outputs. Given the quantities of
        a point that is `near`, each `min` and `max` leaks: it also passes on a share of how far its
        other operand is from there."""
        loop, known = self.loop, np.empty((self.size, states.shape[1]))

        def compute(formulas: Sequence[int]) -> None:
            for k in formulas:
                known[k] = self._steps[k - loop.first_formula](known)
                if near is not None and k in self._bends:
                    of = self._bends[k]
                    known[k] += _LEAK * ((known[of] - near[of]).sum(axis=0) - known[k] + near[k])

        known[: self.count] = states
        known[self.count : loop.first_output] = pushes[: len(loop.disturbances)]
        for k, push in self._fractions.items():  # Until its formula takes the place.
            known[k] = pushes[push]
        compute(self._before)
        outputs = self._network(self.inputs(known)).T
        known[loop.first_output : loop.first_formula] = (
            outputs if added is None else outputs + added
        )
        compute(self._after)
        return known

    def following(self, known: Floats, pushes: Floats) -> Floats:
        if self._limits is None:
            return np.asarray(known[self._next])
        return np.asarray((known[self._next] + pushes[-self.count :]).clip(*self._limits))

    def run(self, starts: Floats, pushes: Floats) -> Floats:
        """(steps, quantities, runs), for as many steps as there are pushes."""
        known, states = np.empty((len(pushes), self.size, starts.shape[1])), starts
        for step, own in enumerate(pushes):
            self.pause()
            known[step] = self.quantities(states, own)
            states = self.following(known[step], own)
        return known

    def calibrate(self, known: Floats) -> None:
        """Takes its units from some runs. What blows up counts only as far as it goes early on."""
        known = known[:: len(known) // 128 + 1]

        def spread(values: Floats) -> Floats:
            values = np.nan_to_num(values, nan=0).clip(-_FAR, _FAR)
            spreads = np.ptp(values, axis=(0, 2))
            early = np.ptp(values[: max(len(values) // 8, 4)], axis=(0, 2))
            least = 1e-4 * np.median(np.abs(values), axis=(0, 2))
            found = np.maximum(np.where(early > 0, np.minimum(spreads, 30 * early), spreads), least)
            return np.where(found > 0, found, 1)

        self.scale = spread(known)
        if self.dues:
            self.units = spread(self._rows[:, self._named] @ known[:, self._named])

    def _rooms(self, known: Floats) -> Floats:
        rooms = self._rows[:, self._named] @ known[:, self._named] - self._bounds[:, None]
        rooms -= 1e-300 * self._strict[:, None]
        return np.asarray(rooms / self.units[:, None])

    def margins(self, known: Floats, time: int = 0, for_ever: bool = False) -> Floats:
        """(steps, dues, runs), from step `time` on: below 0 where a clause fails, and infinite
        where it is not due or has no value. With `for_ever`, each is due until it ends."""
        if not self.dues:
            return np.full((len(known), 1, known.shape[2]), np.inf)
        found = np.maximum.reduceat(self._rooms(known), self._starts[:-1], axis=1)
        steps = time + np.arange(len(known))[:, None]
        first, last = np.array([(0 if for_ever else d.first, d.last) for d in self.dues]).T
        is_due = ((first <= steps) & (steps <= last))[:, :, None] & ~np.isnan(found)
        if time == 0:  # A start may be on the very edge, and nothing can change that.
            is_due[0] &= (found[0] < 0) | ~self.on_states[:, None]
        return np.where(is_due, found, np.inf)

    @property
    def on_states(self) -> Flags:
        return np.array([self.loop.is_on_states(due.clause) for due in self.dues], np.bool_)

    def rows_of(self, known: Floats, steps: Indices, dues: Indices) -> Floats:
        """(quantities, runs): in each run, the weights of the margin of that due at that step."""
        runs = np.arange(len(steps))
        rooms = self._rooms(known[steps, :, runs].T[None])[0]
        owners = np.repeat(np.arange(len(self.dues)), np.diff(self._starts))
        best = np.where(owners[:, None] == dues, np.nan_to_num(rooms), -np.inf).argmax(axis=0)
        return np.asarray((self._rows[best] / self.units[best, None]).T)

    def slopes(
        self, known: Floats, pushes: Floats, rows: Floats, steps: Indices, leaks: bool = False
    ) -> Slopes:
        """Of rows . quantities, at each run's own step: finite differences within a step, and the
        chain rule between steps. With `leaks`, a value that has saturated still has a slope."""
        length, runs = int(steps.max()) + 1, np.arange(len(steps))
        count, first = self.count, self.loop.first_output
        parts = (
            known[:length, :count],
            pushes[:length],
            0 * known[:length, first:][:, : self.loop.outputs],
        )
        points = np.concatenate(parts, axis=1).transpose(1, 0, 2).reshape(-1, length * len(runs))
        sizes = self.scale[:count], self.pushes[1] - self.pushes[0], self.scale[first:]
        nudges = _NUDGE * np.concatenate(sizes)[: len(points)]
        cuts = count, count + pushes.shape[1]
        middle = np.r_[
            points[:count].mean(axis=1), np.mean(self.pushes, axis=0), 0 * parts[2][0, :, 0]
        ]
        of_next = np.zeros((len(points), count, length, len(runs)))
        of_rows = np.zeros((len(points), len(runs)))
        base = self.quantities(*np.split(points, cuts))
        after = self.following(base, points[slice(*cuts)])
        for k in np.flatnonzero(nudges):
            # Inwards, since a plant may have no value past the end of a range.
            by, moved = np.where(points[k] > middle[k], -nudges[k], nudges[k]), points.copy()
            moved[k] += by
            states, own_pushes, added = np.split(moved, cuts)
            own = self.quantities(states, own_pushes, added, base if leaks else None)
            if leaks:
                change = (own[self._next] - base[self._next]) / by
            else:
                change = (self.following(own, own_pushes) - after) / by
            of_next[k] = change.reshape(count, length, -1)
            at = steps * len(runs) + runs
            change = np.where(rows != 0, own[:, at] - known[steps, :, runs].T, 0)
            of_rows[k] = (rows * change).sum(axis=0) / by[at]
        of_next, of_rows = (np.nan_to_num(a, posinf=0, neginf=0) for a in (of_next, of_rows))
        found, later = np.zeros((len(pushes), len(points), len(runs))), np.zeros((count, len(runs)))
        for step in reversed(range(length)):
            found[step] = np.einsum("knr,nr->kr", of_next[:, :, step], later)
            found[step] += of_rows * (steps == step)
            later = found[step, :count].clip(-_FAR, _FAR)
        return Slopes(*np.split(found, cuts, axis=1))
