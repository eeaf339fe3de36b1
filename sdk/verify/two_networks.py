"""Specs whose second run is of another network. Their proofs are checked, and make no bundle."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from ouroboros.bundles.model import check_against
from ouroboros.bundles.writing import BY_JOINT_GRAPH, Proof, encode
from ouroboros.errors import InputError
from ouroboros.graph.network import Network, is_binary
from ouroboros.specs.spec_set import SpecSet
from ouroboros.verify.opening import Opened
from ouroboros.verify.outcome import Budget, Finding
from ouroboros.verify.overflow import exclude_overflow
from ouroboros.verify.problem import Problem
from ouroboros.verify.replay import about_source
from ouroboros.verify.search import record, search

_OVERFLOW = "in the second network, some value may overflow or be undefined inside the domain"


@dataclass(eq=False)
class TwoNetworks:
    first: Opened
    second: Opened
    convert: bool

    def __post_init__(self) -> None:
        if is_binary(self.first.network) or is_binary(self.second.network):
            raise InputError("a binary network cannot be compared with another")
        self._domain: Proof | None = None  # What excludes overflow in the second.

    def problems(self, specs: SpecSet, budget: Budget) -> list[Problem]:
        both = self.first, self.second
        return [Problem(each.network, specs, each.arithmetic, budget.deadline) for each in both]

    def search(self, specs: SpecSet, budget: Budget) -> tuple[Finding, ...]:
        """Every call has the same domain."""
        self._domain = (
            self._domain or exclude_overflow(self.problems(specs, budget)[1], budget).proof
        )
        if not self._domain:
            return (Finding("unknown", 0.0, budget.spent(0) or _OVERFLOW),) * len(specs.every)
        (network, arithmetic, *_), second = self.first, self.second[:2]
        return self.replayed(
            specs, search(network, specs, arithmetic, budget, second=second), budget
        )

    def replayed(
        self, specs: SpecSet, findings: Sequence[Finding], budget: Budget
    ) -> tuple[Finding, ...]:
        for run, (network, arithmetic, _, source) in enumerate((self.first, self.second)):
            if source and isinstance(network, Network) and not self.convert:
                about = specs, arithmetic != "real", findings, budget, slice(run, run + 1)
                findings = about_source(source, network, *about)
        return tuple(findings)

    def check(self, specs: SpecSet, findings: Sequence[Finding], budget: Budget) -> None:
        """Raises Rejected unless the checker accepts their proofs."""
        own = record(self.first.network, specs, self.first.arithmetic, findings, {})
        none = [Proof(BY_JOINT_GRAPH, domain=self._domain)]
        other = encode(self.second.network, specs, none, self.second.arithmetic, {})
        check_against(own, other, max(budget.deadline - time.monotonic(), 0) + 0.25)
