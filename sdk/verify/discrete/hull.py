"""The convex hull of some states, known by its furthest point along each of many directions."""

import numpy as np

from ouroboros.arrays import Floats

_WAYS_FOR_A_STATE, _MOST_WAYS = 96, 768
_TURNS = 40  # Of the search for a nearest point.


class Hull:
    """Of (points, states). Distances are in units in which those spread alike every way, since the
    states of a loop are often close to a line or a plane."""

    def __init__(self, cloud: Floats, random: np.random.Generator) -> None:
        size, self._random = cloud.shape[1], random
        spread, turn = np.linalg.eigh(np.atleast_2d(np.cov(cloud.T)))
        self._even = turn / np.sqrt(spread + 1e-4 * spread.max() + 1e-12)
        ways = random.normal(size=(min(_WAYS_FOR_A_STATE * size, _MOST_WAYS), size)) @ self._even.T
        self._ways = self.unit(np.r_[np.eye(size), -np.eye(size), ways])
        self.points = cloud[np.unique((self._ways @ cloud.T).argmax(axis=1))]

    def unit(self, ways: Floats) -> Floats:
        """Scaled so that each measures a distance."""
        lengths = np.linalg.norm(np.linalg.solve(self._even, ways.T), axis=0)
        return np.asarray(ways / lengths.clip(1e-300)[:, None])

    @property
    def ways(self) -> Floats:
        return self._ways

    def add_ways(self, ways: Floats) -> None:
        self._ways = np.r_[self._ways, self.unit(ways)]

    def reach(self, ways: Floats) -> Floats:
        return np.asarray((ways @ self.points.T).max(axis=1))

    def add(self, points: Floats, around: Floats, ends: Floats) -> float:
        """With a box of half-widths `around` about each, inside the `ends` (2, states). Returns the
        most by which that moves a side."""
        best = points[(self._ways.astype(np.float32) @ points.T.astype(np.float32)).argmax(axis=1)]
        before = self.reach(self._ways)
        every = np.r_[self.points, (best + np.sign(self._ways) * around).clip(*ends)]
        along = self._ways @ every.T
        self.points = every[np.unique(along.argmax(axis=1))]
        return float((along.max(axis=1) - before).max())

    def sample(self, count: int) -> Floats:
        """Its points, and others on the way between two."""
        a, b = self.points[self._random.integers(len(self.points), size=(2, count))]
        return np.asarray(a + self._random.uniform(-1.5, 1, (count, 1)).clip(0) * (b - a))

    def ways_to(self, outer: Floats) -> tuple[Floats, Floats]:
        """For each point, about the direction that parts it best from the hull, and the hull's
        nearest point (Gilbert's method)."""
        own, targets = self.points @ self._even, outer @ self._even
        nearest = own[(np.square(own).sum(axis=1) - 2 * targets @ own.T).argmin(axis=1)]
        best, gaps = targets - nearest, np.full(len(outer), -np.inf)
        for _ in range(_TURNS):
            ways = targets - nearest
            towards = own[(ways @ own.T).argmax(axis=1)]
            gap = (ways * (targets - towards)).sum(axis=1) / np.linalg.norm(ways, axis=1).clip(
                1e-300
            )
            best, gaps = np.where((gap > gaps)[:, None], ways, best), np.maximum(gap, gaps)
            move = towards - nearest
            share = (ways * move).sum(axis=1) / np.square(move).sum(axis=1).clip(1e-300)
            nearest = nearest + share.clip(0, 1)[:, None] * move
        return self.unit(best @ self._even.T), nearest @ np.linalg.inv(self._even)
