"""How two models differ: in what they state, and by how much their answers can."""

import os
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import ROUND_CEILING, Context, Decimal
from fractions import Fraction

import numpy as np

from ouroboros.arrays import Floats
from ouroboros.bundles.changes import changes_between
from ouroboros.bundles.model import Model
from ouroboros.errors import InputError, Rejected, place
from ouroboros.formats.networks import load_source
from ouroboros.specs.claims import Claim
from ouroboros.specs.decimals import Number, exact
from ouroboros.specs.kinds import Relation
from ouroboros.specs.names import SECOND
from ouroboros.specs.overlap import shared_domain
from ouroboros.specs.spec_set import SpecSet
from ouroboros.verify.axes import Axes, enclose
from ouroboros.verify.claims import ClaimTable, bound_claims, case_fails
from ouroboros.verify.joint import JointProblem, unproved
from ouroboros.verify.opening import ModelLike, loaded_if_bundle, opened
from ouroboros.verify.outcome import Budget, Counterexample, Finding, Verdict
from ouroboros.verify.problem import exactly
from ouroboros.verify.relations import pairs_of
from ouroboros.verify.two_networks import TwoNetworks
from ouroboros.verify.verifier import deadline_after, thread_count

DEFAULT_TIMEOUT = 60.0
# Bounds to try, as multiples of the largest difference found. The first is good enough, and the
# others are tried while they come quickly.
_GOOD, _BETTER, _QUICK_SECONDS = 1.9, (1.5, 1.25, 1.1, 1.02), 2.0
_STEP = 1.5  # From one bound to the next, above that.
_SHARE_FOR_SEARCH = 0.45  # Of the time that is left. The check may need the rest.
_POINTS, _KEPT, _ROUNDS = 4096, 64, 24


@dataclass(frozen=True, eq=False)
class Difference:
    """With `at_most`, the verdict is about that. Otherwise it is `proved` if there is a `bound`."""

    verdict: Verdict
    # Sentences on the `network`, `domain`, `specs` and `quality`, if both models are bundles.
    changes: Mapping[str, Sequence[str]] = field(default_factory=dict)
    bound: Decimal | None = None  # On each output. The checker has accepted its proof.
    worst: Counterexample | None = None  # One input twice, with the old outputs and the new.
    domain: SpecSet | None = None  # Of both, unless they have no input in common.
    reason: str = ""

    @property
    def largest(self) -> float:
        """The largest difference that was found."""
        return float(np.abs(np.diff(self.worst.outputs, axis=0)).max()) if self.worst else 0.0


def diff(
    old: ModelLike,
    new: ModelLike,
    *,
    at_most: Number | None = None,
    domain: SpecSet | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    threads: int | None = None,
    convert: bool = False,
) -> Difference:
    """Each model is as for `verify`. The outputs are compared in the domain of both, and in the
    domain of those specs, which two models that have none of their own need."""
    budget = Budget(deadline_after(timeout), threads=thread_count(threads))
    with place("at_most"):
        if (limit := None if at_most is None else exact(at_most)) is not None and limit < 0:
            raise InputError("it cannot be negative")
    given = list(map(loaded_if_bundle, (old, new)))
    bundles = [each for each in given if isinstance(each, Model)]
    changes = changes_between(*bundles) if len(bundles) == 2 else {}
    domains = [*(each.served for each in bundles), *filter(None, [domain])]
    domains = domains or list(_of_files(given))
    try:
        shared = shared_domain(domains)
    except InputError as error:
        if not changes:
            raise
        return Difference("unknown", changes, reason=f"their answers cannot be compared: {error}")
    first, second = (opened(each, shared, None, convert) for each in given)
    found = _Comparison(TwoNetworks(first, second, convert), shared, budget).run(limit)
    return replace(found, changes=changes)


def _of_files(given: Sequence[ModelLike]) -> Iterator[SpecSet]:
    """A .nnet file states limits."""
    sources = [
        load_source(each, runs=False) for each in given if isinstance(each, str | os.PathLike)
    ]
    if not any(each.limits for each in sources):
        raise InputError("neither model has a domain: give a spec file as domain (--domain)")
    for source in (each for each in sources if each.limits):
        inputs = {f"X_{k}": side for k, side in enumerate(source.limits)}
        outputs = (f"Y_{k}" for k in range(source.network.widths[-1]))
        yield SpecSet.as_accepted(inputs, outputs, (), (), False)


class _Comparison:
    def __init__(self, both: TwoNetworks, shared: SpecSet, budget: Budget) -> None:
        self._both, self._shared, self._budget = both, shared, budget
        self._when = shared.specs[0].when
        self._found = Difference("unknown", domain=shared)
        self._proofs: list[tuple[Decimal, tuple[Finding, ...]]] = []
        self._reason = ""

    def _specs(self, most: Decimal) -> SpecSet:
        one = Decimal(1)
        terms = ({name: -one, name + SECOND: one} for name in self._shared.outputs)
        then = [
            (Claim(each, op, end),) for each in terms for op, end in ((">=", -most), ("<=", most))
        ]
        return self._shared.only(Relation(then, {}).but(when=self._when, of_two_networks=True))

    def run(self, limit: Decimal | None) -> Difference:
        specs, deadline = self._specs(Decimal(0)), self._budget.deadline
        each, spec = self._both.problems(specs, self._budget), specs.specs[0]
        is_one = unproved(each[0], spec) == unproved(each[1], spec)
        if is_one and not (self._both.first.source or self._both.second.source):
            return replace(self._found, verdict="proved", bound=Decimal(0))  # The same bits.
        joint = JointProblem(each, spec, 0, pairs_of(each, spec, 0), deadline)
        point = _worst_point(joint, each[0].axes)
        if witness := joint.witness(point):
            found = [Finding("violated", 0.0, "", (witness,))]
            self._note(self._both.replayed(specs, found, self._budget))
        if limit is not None and self._found.largest <= limit:
            self._attempt(limit, deadline)
        else:
            self._narrow(joint, point, _QUICK_SECONDS if limit is not None else np.inf)
        for most, findings in self._proofs[:-3:-1]:
            try:
                self._both.check(self._specs(most), findings, self._budget)
            except Rejected as rejection:
                self._reason = f"the checker did not accept the proof: {rejection}"
                continue
            self._found = replace(self._found, verdict="proved", bound=most)
            break
        if limit is not None and self._is_above(limit):
            return replace(self._found, verdict="violated")
        is_met = self._found.bound is not None and (limit is None or self._found.bound <= limit)
        return (
            self._found if is_met else replace(self._found, verdict="unknown", reason=self._reason)
        )

    def _is_above(self, limit: Decimal) -> bool:
        if not (worst := self._found.worst):
            return False
        doubt = np.zeros(worst.outputs.shape) if worst.doubt is None else worst.doubt
        doubts = [list(map(Fraction, row)) for row in doubt.tolist()]
        specs, outputs = self._specs(limit), list(map(exactly, worst.outputs))
        return case_fails(specs, specs.specs[0].then, worst.inputs, outputs, doubts)

    def _note(self, findings: Sequence[Finding]) -> None:
        for witness in findings[0].counterexamples:
            other = replace(self._found, worst=witness)
            self._found = other if not other.largest <= self._found.largest else self._found

    def _attempt(self, most: Decimal, deadline: float) -> Verdict:
        budget = replace(self._budget, deadline=min(deadline, self._budget.deadline))
        findings = self._both.search(self._specs(most), budget)
        self._note(findings)
        self._proofs += [(most, findings)] * bool(findings[0].proof)
        self._reason = findings[0].reason
        return findings[0].verdict

    def _narrow(self, joint: JointProblem, point: Floats, seconds: float) -> None:
        """Proves ever smaller bounds, for at most so long. Each costs far more than the last."""
        table = ClaimTable([joint.lowered.then], joint.specs.outputs, joint.columns)
        ends = (np.r_[end, [point]] for end in enclose(joint.specs, joint.lowered.when))
        first = bound_claims(joint, table, next(ends), next(ends), np.zeros(2, np.int64))
        least = max(2 * float(first.noise[1]), 1e-30)  # Rounding allows no better.
        most = float(np.nan_to_num(-1.01 * first.margin[0], nan=1e30, posinf=1e30))
        end, took = min(time.monotonic() + seconds, self._budget.deadline), 0.0
        most = most if len(self._when) == 1 else 4 * most
        while (now := time.monotonic()) < end:
            found = max(self._found.largest, least)
            most = max(most, _BETTER[-1] * found)
            allowed = _SHARE_FOR_SEARCH * (end - now - 2 * took)
            if self._proofs and self._proofs[-1][0] <= 2 * found:
                allowed = min(allowed, _QUICK_SECONDS * (took < _QUICK_SECONDS / 2))
            rounded = Context(prec=3, rounding=ROUND_CEILING).create_decimal(min(most, 1e38))
            if allowed <= 0 or (self._proofs and rounded >= self._proofs[-1][0]):
                return
            verdict = self._attempt(rounded, now + allowed)
            if verdict == "unknown" or (verdict == "violated" and not self._found.largest < 1e37):
                return
            if verdict == "violated":
                most = _GOOD * self._found.largest
                continue
            took = time.monotonic() - now
            closer = [ratio * found for ratio in (_GOOD, *_BETTER) if ratio * found < 0.99 * most]
            step = _STEP ** (3 if took < 0.1 else 1)
            most = max(most / step, closer[0]) if closer else most


def _worst_point(joint: JointProblem, axes: Axes) -> Floats:
    """Of random points, many in a corner; and then of points near the worst so far."""
    (low,), (high,) = enclose(joint.specs, joint.lowered.when, outwards=False)
    random, between = joint.random, axes.between
    count = int(np.clip(2e10 // (_ROUNDS * joint.weights), 2 * _KEPT, _POINTS))
    past = random.choice([0.1, 1, 8], (count, 1))
    points = between(low, high, random.uniform(-past, 1 + past, (count, len(low))).clip(0, 1))
    table = ClaimTable([joint.lowered.then], joint.specs.outputs, joint.columns)
    for turn in range(_ROUNDS):
        points = joint.snap(points, low, high)
        margins = table.margins(joint.evaluate(points), np.zeros(len(points), np.int64))
        kept = points[np.argsort(margins, kind="stable")[:_KEPT]]
        starts = kept[np.arange(count - _KEPT) % _KEPT]
        steps = random.normal(size=starts.shape) * 0.85**turn * random.random((len(starts), 1))
        steps *= random.random(starts.shape) < random.uniform(0.1, 0.7, (len(starts), 1))
        moved = between(starts, np.where(steps > 0, high, low), np.abs(steps).clip(0, 1))
        points = np.r_[kept, moved]
    return np.asarray(points[0])
