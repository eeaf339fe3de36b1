"""What a worker does with branches of a reachability proof: a short turn of attack and proof."""

import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ouroboros.graph.integers import AnyNetwork
from ouroboros.verify import _bounds
from ouroboros.verify.joint_graph import JointGraph
from ouroboros.verify.problem import bounds_of
from ouroboros.verify.regions import Regions

_ATTACK = 0.03  # Seconds.


@dataclass(frozen=True, eq=False)
class Assignment:
    branch: _bounds.Branch
    target: _bounds.Branch | None  # To attack first.
    brief: bool  # Whether that attack is.
    seed: int
    threads: int  # For work at a root, which cannot be shared out as branches.


@dataclass(frozen=True, eq=False)
class Work:
    """Nothing here is trusted: a suspect is run again, and the parts go to the checker."""

    suspect: list[float]  # Or empty.
    parts: tuple[NDArray[Any], ...] = ()  # None, if the attack came first.
    gaps: Sequence[tuple[list[int], _bounds.Branch]] = ()
    proved: float = 0.0
    stuck: _bounds.Branch | None = None


@dataclass(eq=False)
class Provers:
    """It can be sent to another process, with the time that is left."""

    network: AnyNetwork | JointGraph
    rounds: bool
    integer: list[bool]
    claims: Sequence[NDArray[Any]]
    deadline: float
    _own: threading.local = field(default_factory=threading.local, init=False)

    def __reduce__(self) -> tuple[Any, ...]:
        left = self.deadline - time.monotonic()
        return _received, (self.network, self.rounds, self.integer, self.claims, left)

    def own(self) -> _bounds.Prover:
        """This thread's."""
        if not hasattr(self._own, "prover"):
            bounds = bounds_of(self.network, self.rounds, self.deadline)
            self._own.prover = _bounds.Prover(
                bounds, _bounds.ClaimTable(*self.claims), self.integer
            )
        prover: _bounds.Prover = self._own.prover
        return prover

    def work(self, orders: Sequence[Assignment], seconds: float) -> list[Work]:
        """On the first order, and on as many more as there is time for."""
        prover, end, done = self.own(), time.monotonic() + seconds, list[Work]()
        for order in orders:
            if done and (time.monotonic() >= end or done[-1].suspect):
                break
            if order.target:
                length = min(self.deadline - time.monotonic(), _ATTACK / (10 if order.brief else 1))
                if (found := prover.attack(order.target, length, order.seed)).margin <= 0:
                    return [*done, Work(found.point)]
            made = prover.run(order.branch, seconds, order.threads)
            suspect = made.suspect.point if made.suspect.margin <= 0 else []
            done.append(Work(suspect, made.parts(), made.take_gaps(), made.proved, made.stuck))
        return done


def _received(
    network: AnyNetwork | JointGraph,
    rounds: bool,
    integer: list[bool],
    claims: list[NDArray[Any]],
    left: float,
) -> Provers:
    return Provers(network, rounds, integer, claims, time.monotonic() + left)


def one_table(regions: Sequence[Regions]) -> tuple[list[NDArray[Any]], list[list[int]]]:
    """The claims of all boxes, and the set of clauses that each box has in them."""
    coefficients, bounds, strict, claim_counts, sets = [], [], [], [], []
    clause_counts: list[int] = []
    for each in regions:
        same = each.bounds.strides[0] == 0
        copies, table = 1 if same else len(each), each.table
        sets.append((len(clause_counts) + np.arange(len(each)) % copies).tolist())
        coefficients.append(np.tile(table.coefficients, (copies, 1)))
        bounds.append(each.bounds[:copies].ravel())
        strict.append(np.tile(table.strict, copies))
        claim_counts += np.diff(table.clause_start).tolist() * copies
        clause_counts += [len(table.clause_start) - 1] * copies
    claims = np.concatenate(coefficients), np.concatenate(bounds), np.concatenate(strict)
    starts = np.cumsum([0, *claim_counts]), np.cumsum([0, *clause_counts])
    sides = regions[0].table.paces, regions[0].table.rows  # A joint graph has only one box.
    return [*claims, *starts, *sides], sets
