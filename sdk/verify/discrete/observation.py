"""What runs of a loop show: where its states go, how soon they settle, and any miss of a goal."""

import numpy as np

from ouroboros.arrays import Floats
from ouroboros.specs.loop_text import Equations
from ouroboros.verify.discrete.attack import (
    Runs,
    longest_run,
    random_runs,
    settling_steps,
    spread_out,
    worsened,
)
from ouroboros.verify.discrete.branching import prove_by_branching
from ouroboros.verify.discrete.stages import Open, Stages, Work
from ouroboros.verify.discrete.system import Due, System
from ouroboros.verify.discrete.witness import confirmed_states, in_floats, over_the_reals
from ouroboros.verify.outcome import Budget, Trajectory
from ouroboros.verify.problem import Problem

_RUNS, _CLIMBERS, _FIRST_LENGTH = 256, 64, 100
_LONGEST_CLIMB, _LONGEST_BOUNDED, _LONGEST_RUN = 400, 64, 100_000
_MOST_POINTS, _MOST_CONFIRMED = 20_000, 4
_CLEAR_MISS = 1e-4  # A margin. Such a miss will survive another runtime's rounding.
_BY_ROUNDING = (
    "a proof takes floor, ceil and round to move a value by any amount that they can, and then a "
    "run misses a goal"
)


class Missed(Exception):
    def __init__(self, trajectory: Trajectory) -> None:
        super().__init__(trajectory.goal)
        self.trajectory = trajectory


class Observation:
    """Making one, and each method that runs the loop, raises Missed if a run misses a goal. With an
    `obstacle` there can be no proof, though none is known to."""

    def __init__(self, problem: Problem, stages: Stages, budget: Budget) -> None:
        self._problem, self._stages, self._budget = problem, stages, budget
        self._loop, self._domain = stages.loop, list(problem.specs.inputs.values())
        self._random, self._clouds = np.random.default_rng(0), dict[int, Floats]()
        self.system, self.obstacle = self._system(rounds=False), ""
        length = self._loop.horizon + 1 + _FIRST_LENGTH * self._loop.is_endless
        while not self._has_settled(length):
            length *= 4
        if length <= 4 * _LONGEST_CLIMB:
            self._runs += spread_out(self.system, self._runs, _CLIMBERS, self._random)

    def _system(self, rounds: bool) -> System:
        system = System(self._loop, self._problem.network, self._domain, self._stages.dues, rounds)
        system.pause = lambda: Work.at(0, self._budget).spend(0)
        return system

    def _has_settled(self, length: int) -> bool:
        system, loop = self.system, self._loop
        self._runs = random_runs(system, length, _RUNS, self._random)
        system.calibrate(self._runs.known)
        self._confirm(self._runs)
        self.settling = settling_steps(system, self._runs, self._random)
        first, whole = (np.ptp(self.states[:end], axis=(0, 2)) for end in (length // 2 + 1, length))
        is_still = 4 * self.settling < length - loop.horizon and (whole <= 1.1 * first).all()
        return bool(is_still or not loop.is_endless or length > 1000)

    @property
    def states(self) -> Floats:
        """(steps, states, runs)"""
        return self._runs.known[:, : self.system.count]

    def cloud(self, time: int) -> Floats:
        """(states, points): some of those from that step on, with the outermost."""
        if time not in self._clouds:
            count = self.system.count
            cloud = (
                self.states[min(time, len(self.states) - 1) :].transpose(1, 0, 2).reshape(count, -1)
            )
            ways = np.r_[np.eye(count), -np.eye(count), self._random.normal(size=(64, count))]
            outermost = [(way @ cloud).argmax() for way in ways / self.system.scale[:count]]
            some = np.arange(0, cloud.shape[1], cloud.shape[1] // _MOST_POINTS + 1)
            self._clouds[time] = cloud[:, np.r_[outermost, some]]
        return self._clouds[time]

    def attack(self, level: int) -> None:
        system, loop, random = self.system, self._loop, self._random
        if len(self.states) <= _LONGEST_CLIMB * 4**level and level < 3:
            self._confirm(worst := worsened(system, self._runs, _CLIMBERS, 3 + 3 * level, random))
            self._runs += worst
            self._clouds.clear()
        if loop.is_endless and level and (length := 1500 * 4**level) < 4 * _LONGEST_RUN:
            length = min(length, _LONGEST_RUN, longest_run(system))
            self._confirm(random_runs(system, length, 32, random))
        # Bounds find a miss from a region that is too small for chance.
        steps = min(2 ** (level + 1), _LONGEST_BOUNDED if loop.is_endless else loop.horizon)
        try:
            stage = self._stages.stage(self._stages.initial, None, 0, steps)
            prove_by_branching(stage, Work.at(level - 1.5, self._budget))
        except Open as failure:
            self.try_suspects(failure)

    def try_suspects(self, failure: Open) -> None:
        """Of a stage from the initial box: a start, and then the first pushes."""
        if failure.suspects is None:
            return
        start, first = np.split(failure.suspects[0], [self.system.count])
        runs = self._runs[np.arange(min(len(self._runs), 16))]
        pushes = runs.pushes.copy()
        pushes.reshape(-1, len(runs))[: len(first)] = first[: pushes[..., 0].size, None]
        starts = np.tile(start.clip(*self.system.initial)[:, None], len(runs))
        self._confirm(Runs.of(self.system, starts, pushes))

    def _confirm(self, runs: Runs) -> None:
        """The earliest misses come first."""
        dues, margins = self.system.dues, self.system.margins(runs.known)
        if self.system.has_floors and (margins < 0).any():
            self.obstacle = _BY_ROUNDING
            runs = Runs.of(self._system(rounds=True), runs.starts, runs.pushes)
            margins = self.system.margins(runs.known)
        is_goal = np.array([due.goal is not None for due in dues] or [False])
        for step, number, _ in np.argwhere((margins < 0) & ~is_goal[:, None])[:1].tolist():
            where = self._spelled(dues[number])
            self.obstacle = f"at step {step}, a run leaves the controller's domain, where {where}"
        if not np.isfinite(runs.known[:, : self.system.count]).all():
            self.obstacle = "in a simulated run, a state overflows or has no value"
        margins = margins[:, is_goal]
        some = np.argwhere(margins < -_CLEAR_MISS * (margins < -_CLEAR_MISS).any())
        firsts = some[np.sort(np.unique(some[:, 2], return_index=True)[1])]
        for step, number, run in firsts[:_MOST_CONFIRMED].tolist():
            pushes = runs.pushes[: step + 1, : len(self._loop.disturbances), run]
            self._replay(runs.starts[:, run], pushes, dues[number])

    def _replay(self, start: Floats, pushes: Floats, due: Due) -> None:
        loop, problem = self._loop, self._problem
        controller = (
            in_floats(problem.evaluate) if problem.rounds else over_the_reals(problem.exact)
        )
        states = confirmed_states(loop, self._domain, controller, start, pushes, due.clause)
        if states is not None and due.goal is not None:
            name = loop.goals[due.goal].name
            label = f"goal {due.goal + 1}{f' ({name!r})' * bool(name)}, {self._spelled(due)}"
            times = np.array([k * loop.period for k in range(len(states))], np.float64)
            raise Missed(Trajectory(label, times, states, pushes, due.clause))

    def _spelled(self, due: Due) -> str:
        return Equations(self._loop, self._problem.specs.outputs).clause(due.clause)
