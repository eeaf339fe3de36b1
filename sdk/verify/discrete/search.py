"""The search for one loop: an attack, and then ways to a proof, each with more and more work."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction
from functools import partial
from itertools import product

import numpy as np

from ouroboros.arrays import Floats
from ouroboros.bundles.writing import joined
from ouroboros.specs.decimals import float_above, float_below
from ouroboros.specs.form import Spec
from ouroboros.specs.loop_text import spelled_goal
from ouroboros.verify.discrete.attack import (
    Runs,
    random_runs,
    settling_steps,
    spread_out,
    worsened,
)
from ouroboros.verify.discrete.branching import prove_by_branching
from ouroboros.verify.discrete.paving import Paving
from ouroboros.verify.discrete.polytope import Polytope, links_of, stated_polytope
from ouroboros.verify.discrete.sets import Frame, StateSet
from ouroboros.verify.discrete.stages import Link, Open, OutOfWork, Stages, Work
from ouroboros.verify.discrete.system import System
from ouroboros.verify.discrete.tubes import MOST_CELLS, Tube
from ouroboros.verify.discrete.witness import Controller, confirmed_states, in_floats
from ouroboros.verify.outcome import Budget, Finding, Held, Trajectory
from ouroboros.verify.problem import Problem

log = logging.getLogger("ouroboros.verify")

_FIRST_BOXES = 4096  # Of the budget, for the first level. Each further one takes four times more.
_FIRST_WORK = 5e5
_RUNS, _CLIMBERS, _SETTLED = 256, 64, 100
_LONGEST_CLIMB, _LONGEST_RUN = 400, 100_000
_LONGEST_STAGE, _MOST_STAGES, _LONG_GOAL = 64, 256, 200
_MOST_FOR_A_GRID = 5  # States.
_MOST_POINTS, _MOST_FACES = 20_000, 160
_BY_ROUNDING = (
    "a proof takes floor, ceil and round to move a value by any amount that they can, and then a "
    "run misses a goal"
)

Try = tuple[tuple[object, ...], Callable[[Work], list[Link]]]
Way = tuple[tuple[object, ...], Callable[[StateSet, int, Work], list[Link]]]  # To an invariant.


class _Decided(Exception):
    """Holds a Finding."""


def search_loop(problem: Problem, spec: Spec, budget: Budget) -> Finding:
    try:
        with np.errstate(all="ignore"):
            return _Search(problem, spec, budget).run()
    except _Decided as decided:
        finding: Finding = decided.args[0]
        return finding


def controller_of(problem: Problem) -> Controller:
    if problem.rounds:
        return in_floats(problem.evaluate)

    def over_the_reals(inputs: Sequence[Decimal]) -> Sequence[Decimal] | None:
        outputs = problem.evaluate_at(np.zeros(0), list(map(Fraction, inputs)))
        exact = map(Fraction, outputs or ())
        return [Decimal(y.numerator) / y.denominator for y in exact] or None

    return over_the_reals


def _joined(first: list[Link], rest: Callable[[Work], list[Link]], work: Work) -> list[Link]:
    return first + rest(work)


class _Search:
    def __init__(self, problem: Problem, spec: Spec, budget: Budget) -> None:
        self._problem, self._budget, self._random = problem, budget, np.random.default_rng(0)
        stages = Stages(problem.network, problem.specs, spec, problem.arithmetic, budget.deadline)
        self._stages, self._loop, self._domain = (
            stages,
            stages.loop,
            [*problem.specs.inputs.values()],
        )
        self._system = System(self._loop, problem.network, self._domain, stages.dues)
        ends = np.array(
            [[float_below(s.low), float_above(s.high)] for s in self._loop.states.values()]
        )
        self._initial = StateSet(None, *ends.T)
        self._clouds: dict[tuple[int, int], Floats] = {}
        self._remark = ""  # On the user's invariant.
        self._outside = ""  # Why there can be no proof, though no run is known to miss a goal.

    def run(self) -> Finding:
        reason, failed, level = "", set[tuple[object, ...]](), 0
        self._simulate()
        while not level or _FIRST_BOXES * 4**level <= self._budget.boxes:
            self._attack(level)
            for key, attempt in () if self._outside else self._tries(level):
                if key in failed or self._budget.spent(0):
                    continue
                is_likely = "stated" in key or "first" in key
                work = Work(_FIRST_WORK * 4 ** (level + is_likely), self._budget)
                try:
                    return self._proved(attempt(work))
                except Open as failure:
                    log.debug("level %d, %s: %s (%d left)", level, key, failure, work.left)
                    if not isinstance(failure, OutOfWork):
                        failed.add(key)
                        reason = str(failure)
                    if key[0] == "stated":
                        self._remark = f"the given invariant was not proved: {self._fault(failure)}"
            if self._budget.spent(0) or (self._outside and level):
                break
            level += 1
        reason = self._outside or "; ".join(filter(None, [self._budget.spent(0), reason]))
        return Finding(
            "unknown", 0.0, "; ".join(filter(None, [reason or str(OutOfWork()), self._remark]))
        )

    def _fault(self, failure: Open) -> str:
        """Of the user's invariant."""
        if failure.suspects is None:
            return str(failure)
        values = zip(self._loop.states, failure.suspects[0].tolist(), strict=False)
        state = ", ".join(f"{name} = {value:.6g}" for name, value in values)
        return f"from {state}, the steps may end outside it or miss a goal"

    def _simulate(self) -> None:
        """For long enough to see where the states settle."""
        system, loop, random = self._system, self._loop, self._random
        length = loop.horizon + 1 + _SETTLED * loop.is_endless
        while True:
            runs = random_runs(system, length, _RUNS, random)
            system.calibrate(runs.known)
            self._confirm(runs)
            self._settling = settling_steps(system, runs, random)
            states = runs.known[:, : system.count]
            first, whole = (
                np.ptp(each, axis=(0, 2)) for each in (states[: length // 2 + 1], states)
            )
            is_still = 4 * self._settling < length - loop.horizon and (whole <= 1.1 * first).all()
            if is_still or not loop.is_endless or length > 1000:
                break
            length *= 4
        if length <= 4 * _LONGEST_CLIMB:
            runs += spread_out(system, runs, _CLIMBERS, random)
        self._runs = runs

    def _attack(self, level: int) -> None:
        system, runs, random = self._system, self._runs, self._random
        if len(runs.known) <= _LONGEST_CLIMB * 4**level and level < 3:
            worst = worsened(system, runs, _CLIMBERS, 3 + 3 * level, random)
            self._runs += worst
            self._confirm(worst)
        if self._loop.is_endless and level and (length := 1500 * 4**level) < 4 * _LONGEST_RUN:
            if not self._budget.spent(0):
                self._confirm(random_runs(system, min(length, _LONGEST_RUN), 32, random))
        # Bounds find a miss from a region that is too small for chance.
        steps = min(
            2 ** (level + 1), _LONGEST_STAGE if self._loop.is_endless else self._loop.horizon
        )
        try:
            stage = self._stages.stage(self._initial, None, 0, steps)
            prove_by_branching(stage, Work(_FIRST_WORK * 4**level / 8, self._budget))
        except Open as failure:
            self._try_suspect(failure.suspects)

    def _try_suspect(self, points: Floats | None) -> None:
        """A start, and then the first pushes."""
        if points is None:
            return
        start, first = np.split(points[0], [self._system.count])
        runs = self._runs[np.arange(min(len(self._runs), 16))]
        pushes = runs.pushes.copy()
        pushes.reshape(-1, len(runs))[: len(first)] = first[: pushes[..., 0].size, None]
        starts = np.tile(start.clip(*self._system.initial)[:, None], len(runs))
        self._confirm(Runs.of(self._system, starts, pushes))

    def _confirm(self, runs: Runs) -> None:
        """Raises _Decided if one of them misses a goal. The earliest misses come first."""
        loop, dues, margins = self._loop, self._system.dues, self._system.margins(runs.known)
        if self._system.has_floors and (margins < 0).any():
            self._outside = _BY_ROUNDING
            system = System(loop, self._problem.network, self._domain, dues, rounds=True)
            runs = Runs.of(system, runs.starts, runs.pushes)
            margins = self._system.margins(runs.known)
        is_goal = np.array([due.goal is not None for due in dues] or [False])
        for step, number, run in np.argwhere((margins < 0) & ~is_goal[:, None])[:1].tolist():
            claim = spelled_goal(loop, self._problem.specs.outputs, dues[number].clause)
            self._outside = f"at step {step}, a run leaves the controller's domain, where {claim}"
        if not np.isfinite(
            runs.known[: None if loop.is_endless else loop.horizon + 1, : len(loop.states)]
        ).all():
            self._outside = "in a simulated run, a state overflows or has no value"
        margins = margins[:, is_goal]
        clear = margins < -1e-4
        some = np.argwhere(clear if clear.any() else margins < 0)
        for step, number, run in some[np.sort(np.unique(some[:, 2], return_index=True)[1])][:4]:
            due, pushes = dues[number], runs.pushes[: step + 1, : len(loop.disturbances), run]
            about = loop, self._domain, controller_of(self._problem), runs.starts[:, run], pushes
            if (states := confirmed_states(*about, due.clause)) is not None:
                assert due.goal is not None
                name = loop.goals[due.goal].name
                claim = spelled_goal(loop, self._problem.specs.outputs, due.clause)
                label = f"goal {due.goal + 1}{f' ({name!r})' * bool(name)}, {claim}"
                times = np.array([k * loop.period for k in range(step + 1)], np.float64)
                found = Trajectory(label, times, states, pushes, due.clause)
                raise _Decided(Finding("violated", 0.0, trajectory=found))

    def _tries(self, level: int) -> Iterator[Try]:
        loop = self._loop
        latest = max(goal.first for goal in loop.goals)
        for tube in self._tubes_to(latest, level) if loop.invariant else ():
            if (links := self._prefix(latest, tube, level)) is not None:
                start = (links and links[-1].end) or self._initial
                yield (
                    ("stated", level * bool(latest)),
                    partial(_joined, links, partial(self._stated, start, latest)),
                )
                break
        # An invariant also serves goals that have an end, if they would hold after it.
        lasts = min(np.inf if goal.last is None else goal.last - latest for goal in loop.goals)
        if not loop.is_endless and lasts > _LONG_GOAL:
            yield from self._by_invariants(latest, level)
        if not loop.is_endless:
            for tube in self._tubes_to(loop.horizon, level):
                yield ("tube", *tube), partial(self._whole_tube, tube)
        if loop.is_endless:
            # Once the states have settled, a set around them has far more room to the goals.
            settled = min(loop.horizon + int(3 * self._settling), len(self._runs.known) - 20)
            times = [loop.horizon, settled][:: 1 if self._system.count <= _MOST_FOR_A_GRID else -1]
            for time in times[: 1 + (level > 0)]:
                yield from self._by_invariants(time, level)
        if latest < loop.horizon and (loop.is_endless or (level and 8 < lasts <= _LONG_GOAL)):
            yield from self._by_invariants(latest, level)

    def _by_invariants(self, time: int, level: int) -> Iterator[Try]:
        """After each of the first few tubes that come as far as that step."""
        found = 0
        for tube in self._tubes_to(time, level):
            if (links := self._prefix(time, tube, level)) is None:
                continue
            start = (links and links[-1].end) or self._initial
            for key, find in self._invariants(level):
                yield (
                    (time, *tube, level * bool(time), *key),
                    partial(_joined, links, partial(find, start, time)),
                )
            if (found := found + 1) > level:
                return

    def _prefix(self, time: int, tube: tuple[int, int, bool], level: int) -> list[Link] | None:
        try:
            work = Work(_FIRST_WORK * 4**level, self._budget)
            return self._tube(tube).links(self._initial, time, False, work)
        except Open as failure:
            self._try_suspect(failure.suspects)
            return None

    def _tubes_to(self, time: int, level: int) -> Iterator[tuple[int, int, bool]]:
        """The steps of a stage, the cells along an axis, and whether the frame turns."""
        count = self._system.count
        fewest = max(-(-time // (_MOST_STAGES * 2**level)), 1)
        lengths = [min(max(each, fewest), max(time, 1)) for each in (16, _LONGEST_STAGE, 4, 1)]
        cells = [0] + [int(16 * 4 ** (level / count))] * (count <= _MOST_FOR_A_GRID)
        for each in cells if time else [0]:
            for steps in dict.fromkeys(lengths):
                for turns in (True, False) if count > 1 and time else (False,):
                    yield steps, each, turns

    def _tube(self, tube: tuple[int, int, bool]) -> Tube:
        return Tube(self._stages, self._system, self._runs.known[:, : self._system.count], *tube)

    def _whole_tube(self, tube: tuple[int, int, bool], work: Work) -> list[Link]:
        try:
            return self._tube(tube).links(self._initial, self._loop.horizon, True, work)
        except Open as failure:
            self._try_suspect(failure.suspects)
            raise

    def _stated(self, start: StateSet, time: int, work: Work) -> list[Link]:
        given, system = self._loop.invariant, self._system
        assert given
        if given.boxes:
            return Paving(self._stages, system, start, time, given.steps).confirm(given.boxes, work)
        end = stated_polytope(self._stages, given.then, system.scale[: system.count])
        return links_of(self._stages, start, time, given.steps, end, work)

    def _invariants(self, level: int) -> Iterator[Way]:
        count, settling = self._system.count, self._settling
        # Over few steps of a slow loop, a polytope needs very many faces, and a grid tiny cells.
        shares = (3, 1, 1 / 3, 1 / 8, 0) if count > _MOST_FOR_A_GRID else (1 / 8, 1, 1 / 3, 3, 0)
        lengths = [int(np.clip(share * settling, 1, 4 * _LONGEST_STAGE)) for share in shares]
        has_or = any(len(due.clause) > 1 for due in self._system.dues)
        for steps in dict.fromkeys(lengths):
            yield from self._grids(steps, level) if has_or else ()
            for margin in (0.1, 0.01)[: 1 + (level > 0)]:
                how = steps, margin * min(steps / settling, 1)
                find = partial(self._polytope, *how, 40 * (level + 2))
                yield ("first" if steps == lengths[0] else "polytope", *how), find
            yield from () if has_or else self._grids(steps, level)

    def _grids(self, steps: int, level: int) -> Iterator[Way]:
        """Bounds lose much on a wide disturbance, and cuts of many of them multiply."""
        count, pushes = self._system.count, np.count_nonzero(np.ptp(self._system.pushes, axis=0))
        if count <= _MOST_FOR_A_GRID and (steps == 1 or steps * pushes <= 8 * 2**level):
            for turns, cells in product((False, True)[:count], (12, 48)):
                how = steps, turns, int(cells * 2 ** (level / 2))
                if (2.5 * how[2]) ** count <= MOST_CELLS:
                    yield ("grid", *how), partial(self._grid, *how)

    def _cloud(self, time: int) -> Floats:
        if (key := (time, len(self._runs))) not in self._clouds:
            self._clouds[key] = self._thinned(time)
        return self._clouds[key]

    def _thinned(self, time: int) -> Floats:
        states = self._runs.known[time:, : self._system.count]
        cloud = states.transpose(1, 0, 2).reshape(self._system.count, -1)
        if cloud.shape[1] <= _MOST_POINTS:
            return cloud
        ways = (
            np.random.default_rng(0).normal(size=(256, len(cloud)))
            / self._system.scale[: len(cloud)]
        )
        furthest = [
            int((way @ cloud).argmax())
            for way in np.r_[ways, np.eye(len(cloud)), -np.eye(len(cloud))]
        ]
        return cloud[:, np.r_[furthest, 0 : cloud.shape[1] : cloud.shape[1] // _MOST_POINTS + 1]]

    def _polytope(
        self, steps: int, margin: float, faces: int, start: StateSet, time: int, work: Work
    ) -> list[Link]:
        polytope = Polytope(self._stages, self._system, start, time, self._cloud(time), steps)
        return polytope.links(
            margin, int(1 + 8 * self._settling / steps), min(faces, _MOST_FACES), work
        )

    def _grid(
        self, steps: int, turns: bool, cells: int, start: StateSet, time: int, work: Work
    ) -> list[Link]:
        cloud, count = self._cloud(min(time + steps, len(self._runs.known) - 1)), self._system.count
        frame = Frame.along(cloud, self._system.scale[:count]) if turns else Frame.plain(count)
        return Paving(self._stages, self._system, start, time, steps).find(
            frame, cloud, cells, work
        )

    def _proved(self, links: Sequence[Link]) -> Finding:
        proof = joined([self._stages.written_limits, *(link.written() for link in links)])
        time, held = 0, [Held(0, 0, *self._initial.hull())]
        for link in links:
            time += link.steps
            if link.repeats:
                held[-1] = replace(held[-1], every=link.steps)
            elif link.end:
                held.append(Held(time, 0, *link.end.hull()))
        last = links[-1]
        how = f"by {len(links):,} stage{'s' * (len(links) > 1)} of up to {max(e.steps for e in links)} steps"
        if last.repeats:
            how = f"by an invariant over {last.steps} step{'s' * (last.steps > 1)}, {last.end}"
        return Finding(
            "proved", 1.0, "; ".join(filter(None, [how, self._remark])), proof=proof, held=held
        )
