"""An invariant that is a box or a polytope.

First the convex hull of the simulated states grows, until it holds all that some steps lead to from
it, with a margin around. The polytope starts as the box around that hull. Where the steps lead from
a point of it to one that is outside, or that misses a goal, a new face along the hull cuts that
point off. At worst the polytope comes to be the hull, so it ends with as few faces as will do.
"""

from collections.abc import Sequence

import numpy as np

from ouroboros.arrays import Floats, Indices
from ouroboros.specs.claims import Claim
from ouroboros.verify.discrete.attack import Runs, random_pushes
from ouroboros.verify.discrete.branching import prove_by_branching
from ouroboros.verify.discrete.hull import Hull
from ouroboros.verify.discrete.sets import Frame, StateSet
from ouroboros.verify.discrete.simplex import furthest
from ouroboros.verify.discrete.stages import Link, Open, OutOfWork, Stages, Work, outwards
from ouroboros.verify.discrete.system import System

_STARTS, _SAMPLES, _CLIMBS = 3, 1024, 3
_MARGINS, _MOST_SURPRISES = 4, 20
_BOX_ROOM = 0.3
_WIDEST = 6  # Of the hull, in radii of the simulated states.
_LEAST_ROOM, _NEAR = 0.4, 0.2  # As shares of the margin.
_NO_POLYTOPE = "no convex set around the simulated states is kept"


class _Overgrown(Exception):
    """The hull has come to miss a goal, or has grown far."""


def links_of(
    stages: Stages, start: StateSet, time: int, steps: int, end: StateSet, work: Work
) -> list[Link]:
    kept = prove_by_branching(stages.stage(end, end, time + steps, steps), work)
    try:
        entry = prove_by_branching(stages.stage(start, end, time, steps), work)
    except OutOfWork:
        raise
    except Open:
        raise Open("the first steps may not lead into the invariant") from None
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
    """It works on points z, where a state is centre + radius * z, and holds those that have
    rows @ z <= ends. Half of the margin is left for the bounds of a proof."""

    def __init__(
        self, stages: Stages, system: System, start: StateSet, time: int, cloud: Floats, steps: int
    ) -> None:
        """`cloud` (states, points) has simulated states."""
        self._stages, self._system, self._start, self._time = stages, system, start, time
        self._steps, self._random = steps, np.random.default_rng(0)
        size = self._size = len(cloud)
        ways = self._random.normal(size=(64 * size, size)) / system.scale[:size]
        cloud = np.c_[cloud, start.furthest(ways)]
        low, high = cloud.min(axis=1), cloud.max(axis=1)
        self._centre = (low + high) / 2
        self._radius = np.maximum((high - low) / 2, 1e-3 * system.scale[:size])
        self._cloud, self._limits = self._points(cloud), self._points(stages.limits.T)
        self._rows = np.r_[np.eye(size), -np.eye(size)]
        self._known = Runs(*(np.zeros((0, 0)),) * 3)  # The worst runs of the latest round.

    def links(self, margin: float, turns: int, most_faces: int, work: Work) -> list[Link]:
        """With that margin, or else a smaller one. The hull has so many `turns` to come to rest."""
        box = self._rows
        for _ in range(_MARGINS):
            self._hull, self._margin = Hull(self._cloud, self._random), margin
            self._goal_room = np.full(max(len(self._system.dues), 1), np.inf)
            try:
                self._grow(turns, work)
                self._rows, self._ends = box, self._hull.reach(box) + _BOX_ROOM
                return self._with_faces(most_faces, work)
            except _Overgrown:
                margin /= 2.5
        raise Open(_NO_POLYTOPE)

    def _grow(self, turns: int, work: Work) -> None:
        for _ in range(turns):
            work.spend(4000 + 300 * self._steps)
            pushes = random_pushes(self._system, self._steps + 1, _SAMPLES, self._random)
            if self._absorb(self._runs(self._hull.sample(_SAMPLES), pushes)) < self._margin / 4:
                return

    def _absorb(self, runs: Runs) -> float:
        """Of runs from inside the hull. Returns how far that has grown."""
        self._goal_room = np.minimum(self._goal_room, self._margins(runs).min(axis=(0, 2)))
        ended = self._points(runs.known[-1, : self._size])
        if self._goal_room.min() <= 0 or not (np.abs(ended) < _WIDEST).all():
            raise _Overgrown
        return self._hull.add(ended, np.full(self._size, self._margin), self._limits)

    def _with_faces(self, most_faces: int, work: Work) -> list[Link]:
        surprises = np.zeros((0, self._size + (self._steps + 1) * len(self._system.pushes[0])))
        failures = 0
        while len(self._rows) <= most_faces + 2 * self._size:
            work.spend((3000 + 60 * len(self._rows)) * (2 + self._steps))
            self._place_faces()
            if self._mend(*self._worst_runs(surprises), work):
                continue
            try:
                about = self._stages, self._start, self._time, self._steps
                return links_of(*about, self._set(), work)
            except OutOfWork:
                raise
            except Open as failure:
                if failure.suspects is None or (failures := failures + 1) > _MOST_SURPRISES:
                    raise Open(str(failure)) from None
                surprises = np.r_[surprises, failure.suspects][-_SAMPLES // 4 :]
        raise OutOfWork

    def _place_faces(self) -> None:
        """None cuts into the hull or the first set. One that no point touches is dropped."""
        rows, box = self._rows / self._radius, 2 * self._size
        of_start = self._start.reach(rows) - rows @ self._centre
        self._ends = np.max([self._ends, self._hull.reach(self._rows), of_start], axis=0)
        limits = np.r_[self._limits[1], -self._limits[0]]
        self._is_limit = self._ends[:box] + self._margin >= limits
        self._ends[:box] = np.where(self._is_limit, limits, self._ends[:box])
        own = self._rows[box:]
        ends = self._ends - 1e-7 * np.arange(len(rows))  # Of two that are the same, one stays.
        each = ends + np.c_[np.zeros((len(own), box)), np.eye(len(own))]
        gains = (furthest(own, self._rows, each) * own).sum(axis=1) - ends[box:]
        kept = np.r_[np.ones(box, np.bool_), gains > 1e-8]
        self._rows, self._ends = self._rows[kept], self._ends[kept]

    def _set(self) -> StateSet:
        size, ends = self._size, np.where(self._is_limit, np.inf, self._ends[: 2 * self._size])
        rows = self._rows[2 * size :] / self._radius
        faces = np.c_[rows, self._ends[2 * size :] + rows @ self._centre]
        low, high = self._centre + self._radius * np.array([-ends[size:], ends[:size]])
        return _set_of(self._stages, low, high, faces)

    def _points(self, states: Floats) -> Floats:
        return np.asarray((states.T - self._centre) / self._radius)

    def _runs(self, points: Floats, pushes: Floats) -> Runs:
        states = (self._centre + self._radius * points).clip(*self._stages.limits)
        return Runs.of(self._system, states.T, pushes)

    def _margins(self, runs: Runs) -> Floats:
        """Of the dues, at the steps at which a stage claims them."""
        margins = self._system.margins(runs.known, self._time + self._steps, for_ever=True)
        if self._system.dues:
            margins[0, self._system.on_states] = margins[-1, ~self._system.on_states] = np.inf
        return margins

    def _rooms(self, runs: Runs) -> tuple[Floats, Indices]:
        """(faces + dues, runs): the room that is left, and at which step. It is at least 1 for a
        run from inside the hull."""
        ended = np.nan_to_num(self._points(runs.known[-1, : self._size]), nan=1e30)
        faces = self._ends[:, None] - self._rows @ ended.clip(-1e30, 1e30).T
        faces /= self._margin * np.abs(self._rows).sum(axis=1)[:, None]
        faces[np.flatnonzero(self._is_limit)] = np.inf
        margins = self._margins(runs)
        steps = np.r_[np.full(faces.shape, self._steps), margins.argmin(axis=0)]
        return np.r_[
            faces, margins.min(axis=0) / self._goal_room.clip(0, self._margin)[:, None]
        ], steps

    def _slopes(self, runs: Runs, aims: Indices) -> tuple[Floats, Floats]:
        """Of each run's room for its aim, but for a factor: along the first point and the
        pushes."""
        system, faces = self._system, len(self._rows)
        steps = self._rooms(runs)[1][aims, np.arange(len(aims))]
        rows = np.zeros((system.size, len(aims)))
        rows[: self._size] = -(self._rows[aims.clip(0, faces - 1)] / self._radius).T
        if system.dues:
            of_goals = system.rows_of(runs.known, steps, (aims - faces).clip(0))
            rows = np.where(aims < faces, rows, of_goals)
        slopes = system.slopes(runs.known, runs.pushes, rows, steps)
        return self._hull.unit(slopes.states[0].T * self._radius), slopes.pushes

    def _worst_runs(self, surprises: Floats) -> tuple[Runs, Indices]:
        """Some for each face and each due, which are their aims. Each moves towards the corner that
        its slope points to."""
        random, system, size = self._random, self._system, self._size
        ways = self._hull.ways[random.integers(len(self._hull.ways), size=_SAMPLES // 8)]
        corners = furthest(ways, self._rows, self._ends)
        picks = random.integers(len(corners), size=(3, _SAMPLES))
        points = np.einsum("ps,spk->pk", random.dirichlet([0.3] * 3, _SAMPLES), corners[picks])
        pushes = random_pushes(system, self._steps + 1, _SAMPLES, random)
        if count := len(surprises):
            points[:count] = self._pulled_in(self._points(surprises[:, :size].T))
            pushes[..., :count] = surprises[:, size:].T.reshape(*pushes.shape[:2], count)
        if count := len(self._known):
            points[-count:] = self._pulled_in(self._points(self._known.starts))
            pushes[..., -count:] = self._known.pushes
        runs = self._runs(points, pushes)
        rooms = self._rooms(runs)[0]
        aims = np.repeat(np.flatnonzero(np.isfinite(rooms.min(axis=1))), _STARTS)
        each = np.arange(len(aims))
        runs = runs[np.argsort(rooms, axis=1)[aims, each % _STARTS * 4]]
        for _ in range(_CLIMBS if len(aims) else 0):
            along, of_pushes = self._slopes(runs, aims)
            points = self._points(runs.starts)
            move = furthest(-along, self._rows, self._ends) - points
            low, high = (end[:, None] for end in system.pushes)
            pushes = np.where(of_pushes > 0, low, np.where(of_pushes < 0, high, runs.pushes))
            runs += self._runs(np.r_[points + move, points + move / 3], np.tile(pushes, 2))
            found = self._rooms(runs)[0][np.tile(aims, 3), np.arange(len(runs))].reshape(3, -1)
            runs = runs[each + len(each) * found.argmin(axis=0)]
        self._known = runs[each[: _SAMPLES // 2]]
        return runs, aims

    def _pulled_in(self, points: Floats) -> Floats:
        """Towards the middle of the hull, until they are inside."""
        middle = self._hull.points.mean(axis=0)
        shares = (points - middle) @ self._rows.T / (self._ends - self._rows @ middle).clip(1e-12)
        return np.asarray(middle + (points - middle) / shares.max(axis=1).clip(1)[:, None])

    def _mend(self, runs: Runs, aims: Indices, work: Work) -> bool:
        """A run that leaves too little room is cut off. If it starts in the hull, that grows.
        False if there is none."""
        rooms = self._rooms(runs)[0][aims, np.arange(len(aims))]
        if not (failing := np.argsort(rooms)[: np.count_nonzero(rooms < _LEAST_ROOM)]).size:
            return False
        hull, outer, each = self._hull, self._points(runs[failing].starts), np.arange(len(failing))
        runs, aims = runs[failing], aims[failing]
        away, inner = hull.ways_to(outer)
        gaps = (away * outer).sum(axis=1) - hull.reach(away)
        is_inside = gaps < _NEAR * self._margin * np.abs(away).sum(axis=1)
        edges = self._edges(outer, inner, runs.pushes, aims)
        # For a linear plant, the slope is the face that is needed: the old one, some steps earlier.
        rows, points = -self._slopes(edges, aims)[0], self._points(edges.starts)
        slacks = [(ways * points).sum(axis=1) - hull.reach(ways) for ways in (rows, away)]
        is_good = slacks[0] > 0.4 * slacks[1] - self._margin * np.abs(rows).sum(axis=1)
        is_good &= (rows * outer).sum(axis=1) - hull.reach(rows) > 0.2 * gaps
        rows = np.where(is_good[:, None], rows, away)
        rows /= np.linalg.norm(rows, axis=1)[:, None].clip(1e-300)
        ends = np.maximum((rows * points).sum(axis=1), hull.reach(rows))
        old = len(self._rows)
        for point, row, end in zip(
            outer[~is_inside], rows[~is_inside], ends[~is_inside], strict=True
        ):
            if not (self._rows[old:] @ point - self._ends[old:] > (row @ point - end) / 3).any():
                self._rows, self._ends = np.r_[self._rows, [row]], np.r_[self._ends, end]
        hull.add_ways(self._rows[old:])
        if is_inside.any():
            self._absorb(runs[each[is_inside]])
        self._grow(2, work)
        return True

    def _edges(self, outer: Floats, inner: Floats, pushes: Floats, aims: Indices) -> Runs:
        """On the way from each point to its `inner` one: the first run that has room to spare."""
        each, shares = np.arange(len(aims)), np.linspace(0, 1, 9)[:, None, None]
        for _ in range(2):
            points = outer + shares * (inner - outer)
            runs = self._runs(points.reshape(-1, self._size), np.tile(pushes, len(shares)))
            rooms = self._rooms(runs)[0][np.tile(aims, len(shares)), np.arange(len(runs))]
            has_room = rooms.reshape(len(shares), -1)[1:] >= 1
            has_room[-1] = True
            first = has_room.argmax(axis=0)
            outer, inner = points[first, each], points[first + 1, each]
        return runs[(first + 1) * len(aims) + each]
