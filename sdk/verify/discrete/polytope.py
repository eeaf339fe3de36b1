"""An invariant that is a box or a polytope.

It starts as a box around the simulated states. Where some steps lead from a point of it to one that
is outside, or that misses a goal, a new face cuts that point off. The face lies along the slope of
what went wrong, which for a linear plant is the old face, taken back through those steps.
"""

from collections.abc import Sequence

import numpy as np

from ouroboros.arrays import Floats, Indices
from ouroboros.specs.claims import Claim
from ouroboros.verify.discrete.attack import Runs, random_pushes
from ouroboros.verify.discrete.branching import prove_by_branching
from ouroboros.verify.discrete.sets import Frame, StateSet
from ouroboros.verify.discrete.simplex import furthest
from ouroboros.verify.discrete.stages import Link, Open, OutOfWork, Stages, Work, outwards
from ouroboros.verify.discrete.system import System

_STARTS, _SAMPLES, _CLIMBS = 3, 1024, 3
_MOST_ROUNDS, _MOST_SURPRISES = 200, 12
_NO_POLYTOPE = "no convex set around the simulated states is kept"


def links_of(
    stages: Stages, start: StateSet, time: int, steps: int, end: StateSet, work: Work
) -> list[Link]:
    kept = prove_by_branching(stages.stage(end, end, time + steps, steps), work)
    try:
        entry = prove_by_branching(stages.stage(start, end, time, steps), work)
    except Open as failure:
        failure.suspect = None
        raise
    return [Link(steps, end, entry), Link(steps, end, kept, repeats=True)]


def _set_of(stages: Stages, low: Floats, high: Floats, faces: Floats) -> StateSet:
    """Each end of its box is a float32, or else a limit."""
    low, high = np.clip(np.array(outwards(low, high), np.float64), *stages.outer_limits)
    return StateSet(Frame.plain(len(low)), low, high, None, faces)


def stated_polytope(stages: Stages, claims: Sequence[Claim], scale: Floats) -> StateSet:
    """A user's. Its box is that of its claims on one state, or else a little wider than it is."""
    names, size = list(stages.loop.states), len(scale)
    flipped = [claim.at_least() for claim in claims]
    faces = -np.array([[*(c.terms.get(n, 0) for n in names), c.bound] for c in flipped], np.float64)
    low, high = stages.outer_limits.copy()
    is_side = np.count_nonzero(faces[:, :-1], axis=1) == 1
    for *row, end in faces[is_side]:
        k = int(np.abs(row).argmax())
        edge = np.nextafter(end / row[k], np.inf * row[k]) if end else 0
        low[k], high[k] = (
            (low[k], min(high[k], edge)) if row[k] > 0 else (max(low[k], edge), high[k])
        )
    faces, box = faces[~is_side], np.r_[np.eye(size), -np.eye(size)]
    rows = faces[:, :-1] * scale
    norms = np.linalg.norm(rows, axis=1)
    ends = np.r_[np.fmin(np.r_[high, -low] / np.r_[scale, scale], 1e8), faces[:, -1] / norms]
    reach = (furthest(box, np.r_[box, rows / norms[:, None]], ends) * box).sum(axis=1)
    if (wide := np.flatnonzero(reach > 1e7)).size:
        raise Open(f"it has no bound on {names[wide[0] % size]}")
    reach = (reach + 1e-3 * np.abs(np.tile(reach[:size] + reach[size:], 2))) * np.r_[scale, scale]
    if ((low := np.maximum(low, -reach[size:])) > (high := np.minimum(high, reach[:size]))).any():
        raise Open("it holds no state")
    return _set_of(stages, low, high, faces)


class Polytope:
    """It works on points z, where a state is centre + radius * z, and holds those with rows @ z <=
    ends. A face's *slack* is how far it is beyond the simulated states. The steps must end inside
    each face by the share `margin` of that, which leaves room for the bounds of a proof."""

    def __init__(
        self,
        stages: Stages,
        system: System,
        start: StateSet,
        time: int,
        cloud: Floats,
        steps: int,
        margin: float,
        room: float,
    ) -> None:
        """`cloud` (states, points) has simulated states. The box is wider by the share `room`."""
        self._stages, self._system, self._start, self._time = stages, system, start, time
        self._steps, self._margin, self._random = steps, margin, np.random.default_rng(0)
        low, high = start.hull()
        low, high = np.minimum(low, cloud.min(axis=1)), np.maximum(high, cloud.max(axis=1))
        size = self._size = len(low)
        self._centre = (low + high) / 2
        self._radius = np.maximum((high - low) / 2, 1e-3 * system.scale[:size])
        self._cloud = (cloud.T - self._centre) / self._radius
        self._rows = np.r_[np.eye(size), -np.eye(size)]
        limits = ((stages.limits - self._centre) / self._radius)[::-1].ravel() * self._rows.sum(1)
        self._is_limit = limits <= 1 + room
        self._ends = np.minimum(limits, 1 + room)
        self._floors = self._reach(self._rows)
        self._known = Runs(*(np.zeros((0, 0)),) * 3)  # The worst runs of the latest round.
        self._goal_slacks = np.zeros(0)

    def _reach(self, rows: Floats) -> Floats:
        """How far the states that it must hold go along each row."""
        of_start = self._start.reach(rows / self._radius) - rows / self._radius @ self._centre
        return np.asarray(np.maximum((self._cloud @ rows.T).max(axis=0), of_start))

    def links(self, goal_slacks: Floats, most_faces: int, work: Work) -> list[Link]:
        """`goal_slacks` has the least simulated margin of each due."""
        self._goal_slacks = goal_slacks.clip(1e-9, 1)
        surprises = np.zeros((0, self._size + self._steps * len(self._system.pushes[0])))
        for _ in range(_MOST_ROUNDS):
            work.spend((3000 + 60 * len(self._rows)) * (2 + self._steps))
            if self._cut(*self._worst_runs(surprises)):
                self._prune()
                if len(self._rows) > most_faces + 2 * self._size:
                    raise Open(_NO_POLYTOPE)
                continue
            try:
                return links_of(
                    self._stages, self._start, self._time, self._steps, self._set(), work
                )
            except OutOfWork:
                raise
            except Open as failure:
                if failure.suspect is None or len(surprises) == _MOST_SURPRISES:
                    raise Open(str(failure)) from None
                surprises = np.r_[surprises, [failure.suspect]]
        raise Open(_NO_POLYTOPE)

    def _set(self) -> StateSet:
        size, ends = self._size, np.where(self._is_limit, np.inf, self._ends[: 2 * self._size])
        rows = self._rows[2 * size :] / self._radius
        faces = np.c_[rows, self._ends[2 * size :] + rows @ self._centre]
        low, high = (
            self._centre + s * self._radius * e for s, e in ((-1, ends[size:]), (1, ends[:size]))
        )
        return _set_of(self._stages, low, high, faces)

    def _points(self, states: Floats) -> Floats:
        return np.asarray((states.T - self._centre) / self._radius)

    def _runs(self, points: Floats, pushes: Floats) -> Runs:
        states = (self._centre + self._radius * points).clip(*self._stages.limits)
        return Runs.of(self._system, states.T, pushes)

    def _rooms(self, runs: Runs) -> tuple[Floats, Indices]:
        """(faces + dues, runs): the room that is left, as a share of the slack; and at which step."""
        system, slacks = self._system, np.maximum(self._ends - self._floors, 1e-12)
        ended = np.nan_to_num(self._points(runs.known[-1, : self._size]), nan=1e30).clip(
            -1e30, 1e30
        )
        faces = (self._ends[:, None] - self._rows @ ended.T) / slacks[:, None]
        faces[np.flatnonzero(self._is_limit)] = np.inf
        if not system.dues:
            return faces, np.full(faces.shape, self._steps)
        margins = system.margins(runs.known, self._time + self._steps, for_ever=True)
        margins[0, system.on_states] = margins[-1, ~system.on_states] = np.inf
        steps = np.r_[np.full(faces.shape, self._steps), margins.argmin(axis=0)]
        return np.r_[faces, margins.min(axis=0) / self._goal_slacks[:, None]], steps

    def _slopes(self, runs: Runs, aims: Indices, steps: Indices) -> tuple[Floats, Floats]:
        """Of each run's room for its aim: along the first point, and along the pushes."""
        system, faces = self._system, len(self._rows)
        own, rows = aims.clip(0, faces - 1), np.zeros((system.size, len(aims)))
        slacks = np.maximum(self._ends - self._floors, 1e-12)[own]
        rows[: self._size] = -(self._rows[own] / self._radius).T / slacks
        if system.dues:
            dues = (aims - faces).clip(0)
            of_goals = system.rows_of(runs.known, steps, dues) / self._goal_slacks[dues]
            rows = np.where(aims < faces, rows, of_goals)
        slopes = system.slopes(runs.known, runs.pushes, rows, steps)
        return slopes.states[0].T * self._radius, slopes.pushes

    def _worst_runs(self, surprises: Floats) -> tuple[Runs, Indices]:
        """Some for each face and each due, which are their aims."""
        random, system, size = self._random, self._system, self._size
        corners = furthest(random.normal(size=(_SAMPLES // 8, size)), self._rows, self._ends)
        picks, shares = (
            random.integers(len(corners), size=(3, _SAMPLES)),
            random.dirichlet([0.3] * 3, _SAMPLES),
        )
        points = np.einsum("ps,spk->pk", shares, corners[picks])
        pushes = random_pushes(system, self._steps + 1, _SAMPLES, random)
        if count := len(surprises):
            points[:count] = self._pulled_in(self._points(surprises[:, :size].T))
            pushes[:-1, :, :count] = surprises[:, size:].T.reshape(self._steps, -1, count)
        if count := len(self._known):
            points[-count:] = self._pulled_in(self._points(self._known.starts))
            pushes[..., -count:] = self._known.pushes
        runs = self._runs(points, pushes)
        rooms = self._rooms(runs)[0]
        aims = np.repeat(np.flatnonzero(np.isfinite(rooms.min(axis=1))), _STARTS)
        each = np.arange(len(aims))
        runs = runs[np.argsort(rooms, axis=1)[aims, each % _STARTS * 4]]
        for _ in range(_CLIMBS if len(aims) else 0):
            rooms, steps = (part[aims, each] for part in self._rooms(runs))
            along, of_pushes = self._slopes(runs, aims, steps)
            points = self._points(runs.starts)
            move = furthest(-along / _lengths(along)[:, None], self._rows, self._ends) - points
            low, high = (end[:, None] for end in system.pushes)
            pushes = np.where(of_pushes > 0, low, np.where(of_pushes < 0, high, runs.pushes))
            tried = self._runs(np.r_[points + move, points + move / 3], np.tile(pushes, 2))
            found = self._rooms(tried)[0][np.tile(aims, 2), np.arange(len(tried))].reshape(2, -1)
            runs = (runs + tried)[each + len(each) * np.r_[[rooms], found].argmin(axis=0)]
        self._known = runs[each[: _SAMPLES // 2]]
        return runs, aims

    def _pulled_in(self, points: Floats) -> Floats:
        """Towards the middle of the cloud, until they are inside."""
        middle = self._cloud.mean(axis=0)
        shares = (
            (points - middle) @ self._rows.T / np.maximum(self._ends - self._rows @ middle, 1e-12)
        )
        return np.asarray(middle + (points - middle) / shares.max(axis=1).clip(1)[:, None])

    def _cut(self, runs: Runs, aims: Indices) -> bool:
        """Adds faces for the runs that leave too little room. False if there are none."""
        rooms, steps = (part[aims, np.arange(len(aims))] for part in self._rooms(runs))
        if not (failing := np.flatnonzero(rooms < self._margin)).size:
            return False
        failing = failing[np.argsort(rooms[failing])]
        along = self._slopes(runs[failing], aims[failing], steps[failing])[0]
        points, rows = self._points(runs.starts[:, failing]), -along / _lengths(along)[:, None]
        depths = (2.5 * self._margin - rooms[failing]) / _lengths(along)
        added = len(self._rows)
        for point, row, depth, floor in zip(points, rows, depths, self._reach(rows), strict=True):
            if (self._rows[added:] @ point - self._ends[added:] > depth / 2).any():
                continue
            if (beyond := row @ point - floor) < 1e-3:  # Its slope leads into the cloud.
                row = point - self._cloud[np.square(self._cloud - point).sum(axis=1).argmin()]
                row /= _lengths(row[None])
                depth, floor = np.inf, self._reach(row[None])[0]
                if (beyond := row @ point - floor) < 1e-3:
                    raise Open(_NO_POLYTOPE)
            # The slope holds only nearby, so a face never takes most of the way to the cloud.
            end = row @ point - min(depth, 0.6 * beyond)
            self._rows, self._ends = np.r_[self._rows, [row]], np.r_[self._ends, end]
            self._floors = np.r_[self._floors, floor]
        return True

    def _prune(self) -> None:
        """Drops the faces that no point touches."""
        box = 2 * self._size
        own = self._rows[box:]
        ends = self._ends + np.c_[np.zeros((len(own), box)), np.eye(len(own))]
        gains = (furthest(own, self._rows, ends) * own).sum(axis=1) - self._ends[box:]
        kept = np.r_[np.ones(box, np.bool_), gains > 1e-9]
        self._rows, self._ends, self._floors = (
            self._rows[kept],
            self._ends[kept],
            self._floors[kept],
        )


def _lengths(rows: Floats) -> Floats:
    return np.asarray(np.linalg.norm(rows, axis=1).clip(1e-30, 1e300))
