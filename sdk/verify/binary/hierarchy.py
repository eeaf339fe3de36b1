"""Tries the bounds on the clauses of one region, the cheapest first."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ouroboros.arrays import Float32s, Floats
from ouroboros.verify.binary.dual import Bound, Form, Multipliers
from ouroboros.verify.binary.linear import Program
from ouroboros.verify.binary.low_rank import bounds
from ouroboros.verify.binary.region import Region, Sums
from ouroboros.verify.claims import ClaimTable
from ouroboros.verify.outcome import Budget

MOST_OPEN = 4096  # The checker's limit.


class Hierarchy:
    """It starts with the bounds of interval arithmetic, for which most multipliers are 0."""

    def __init__(self, region: Region, table: ClaimTable, limits: Floats, budget: Budget) -> None:
        self.region, self._budget = region, budget
        every = region.margins(table.coefficients, limits)
        parts = (
            np.split(each, table.clause_start[1:-1]) for each in (every.slopes, every.constant)
        )
        self._clauses = list(map(Sums, *parts))
        self._best = [self._by_intervals(clause) for clause in self._clauses]

    def _by_intervals(self, clause: Sums) -> Bound:
        least = clause.constant - np.abs(clause.slopes).sum(axis=1)
        none = [np.zeros((width, 4)) for width in self.region.widths[1:]]
        price, region = 0.0, self.region
        if sphere := region.sphere:  # A box that is wholly outside it has nothing to prove.
            gap = np.square(region.point(region.centre) - sphere.centre).sum() - sphere.radius**2
            price = 2 * (abs(least.max()) + clause.unit) / gap if gap > 0 else 0
        given = Multipliers(1.0 * (np.arange(len(least)) == least.argmax()), price, none)
        return Form(self.region, clause, given).bound()

    def _open(self) -> list[int]:
        """The furthest from proved first, so that a search which will fail does so soon."""
        unproved = [k for k, bound in enumerate(self._best) if not bound.least > 0]
        return sorted(unproved, key=lambda k: self._best[k].least)

    @property
    def open_clauses(self) -> list[Sums]:
        return [self._clauses[k] for k in self._open()]

    @cached_property
    def _program(self) -> Program:
        return Program(self.region)

    def try_level(self, relaxation: str) -> bool:
        """Whether all clauses are proved. The first that is not ends the try."""
        if sum(self.region.widths[1:]) > MOST_OPEN:
            return False
        for k in self._open():
            if self._budget.spent(0):
                return False
            self._improve(k, relaxation)
            if not self._best[k].least > 0:
                return False
        return not self._open()

    def _improve(self, k: int, relaxation: str) -> None:
        region, clause = self.region, self._clauses[k]
        if relaxation == "lp" and not region.sphere:
            if given := self._program.multipliers(clause, self._budget.deadline):
                self._offer(k, Form(region, clause, given).bound())
            return
        for bound, ceiling in bounds(region, clause, relaxation, self._budget):
            self._offer(k, bound)
            if bound.least > 0 or ceiling < 0:
                return

    def _offer(self, k: int, bound: Bound) -> None:
        if bound.least > self._best[k].least:
            self._best[k] = bound

    def certificate(self, widths: Sequence[int]) -> tuple[list[int], Float32s]:
        """The nodes and hints of one case. `widths` are the network's."""
        firsts = np.cumsum([0, *widths[1:]])
        listed = np.concatenate(
            [a + b.neurons for a, b in zip(firsts, self.region.layers, strict=False)]
        )
        return [len(listed), *listed.tolist()], np.concatenate([each.hints for each in self._best])
