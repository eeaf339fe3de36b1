"""The public call: search, mend what the search found, and again.

It has the trainer's penalties, and differs where a model must stay close to what it was:

- A step is a share of the move that would meet the specs if the network were linear.
- The margin is at first as much as costs next to nothing, from 0.002 of the outputs' spread up to
  0.03, or 0.3 on a deep network. It doubles or triples after each round that ends with no proof.
- The bound loss comes only after a search that found no counterexample (two, on a deep network with
  few inputs), or for monotonicity after the first round. It may move the weights by a set distance,
  which grows two to four times each round. With nodes that are not dense it has no rule, and the
  margin grows by the search's own gap.
- Of the full search, only a proof is used, since all else depends on the pace of its threads.

Only dense nodes change. Those with the same weights stay the same, and a diagonal one, which only
scales, stays as it is.
"""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from ouroboros.bundles.model import Model, check_within
from ouroboros.bundles.stated_quality import QUALITY_NOTES
from ouroboros.errors import InputError, Rejected, confirm_torch
from ouroboros.graph.integers import AnyNetwork
from ouroboros.graph.network import Network, is_binary
from ouroboros.graph.tolerance import with_tolerances
from ouroboros.repair.changes import Change, change_of
from ouroboros.repair.judge import Judge, Judged
from ouroboros.repair.rows import Reference, from_data, from_domain
from ouroboros.specs.spec_set import SpecSet
from ouroboros.train.conflicts import refuse_conflicts
from ouroboros.train.progress import short
from ouroboros.train.signals import interruptible
from ouroboros.verify.opening import ModelLike, opened
from ouroboros.verify.outcome import Budget, Finding, Verdict
from ouroboros.verify.overflow import exclude_overflow
from ouroboros.verify.problem import Problem
from ouroboros.verify.search import record, search
from ouroboros.verify.survey import without_tables
from ouroboros.verify.verifier import deadline_after, refused, thread_count

DEFAULT_TIMEOUT = 600.0
_UNDEFINED = "some value may overflow or be undefined inside the domain, which a repair cannot mend"
_MOST_ROWS_COMPARED = 4096  # Of a VNN-LIB file's boxes, in the search for contradictions.


@dataclass(frozen=True, eq=False)
class Round:
    """Round 0 is the search of the model as it was given."""

    number: int
    seconds: float
    findings: tuple[Finding, ...]


@dataclass(frozen=True, eq=False)
class Repair:
    """`model` is there exactly when the verdict is `proved`; otherwise the verdict is `unknown`.
    Both are about the float32 network in the bundle, and never about a file or a module."""

    verdict: Verdict
    model: Model | None
    network: AnyNetwork  # The latest weights.
    specs: SpecSet  # Each tolerance that was not stated has the value that it got.
    arithmetic: str
    before: tuple[Finding, ...]  # For each spec, of the model as it was given.
    findings: tuple[Finding, ...]  # Of the latest search.
    rounds: int = 0
    change: Change | None = None  # If there is a model, and it differs from the one given.
    reason: str = ""
    rows_outside_domain: int = 0

    @property
    def changed(self) -> bool:
        return self.change is not None


def repair(
    model: ModelLike,
    specs: SpecSet,
    *,
    data: object = None,
    target: str | Sequence[str] | None = None,
    objective: str | None = None,
    threshold: float | None = None,
    positive: str | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    threads: int | None = None,
    on_round: Callable[[Round], None] = lambda _: None,
) -> Repair:
    """Changes the weights of a copy of `model`, near its old answers, until the checker accepts a
    proof of every spec. A model that holds already keeps every bit.

    The answers stay close to the old ones on the rows of `data`, or else all over the domain. If
    the rows have targets, it fits those instead. `data` and the next four are as in a task.
    After `timeout` seconds, or on Ctrl-C, it returns `unknown`. Contradictory specs and bad data
    raise InputError before any search. The same arguments give the same weights.
    """
    started = time.monotonic()
    budget = Budget(deadline_after(timeout), threads=thread_count(threads))
    keys = {"target": target, "objective": objective, "threshold": threshold, "positive": positive}
    told = {key: value for key, value in keys.items() if value is not None}
    if data is None and told:
        raise InputError(f"{next(iter(told))} is about rows of data, and none were given")
    if sum(len(table.rows) for table in specs.tables) <= _MOST_ROWS_COMPARED:
        refuse_conflicts(without_tables(specs)[0])
    with interruptible(budget.interrupted, has_state=False):
        network, arithmetic, notes, _ = opened(model, specs, None, convert=True)
        Problem(network, specs, arithmetic, budget.deadline)  # Which refuses specs that do not fit.
        run = _Run(network, specs, arithmetic, notes, budget, on_round, started)
        try:
            return run.repaired(data, told)
        except _Stopped:
            return run.result(None, budget.spent(0))


class _Stopped(Exception):
    """The time ran out, or the user pressed Ctrl-C."""


@dataclass
class _Run:
    network: AnyNetwork  # The latest.
    specs: SpecSet
    arithmetic: str
    notes: Mapping[str, object]
    budget: Budget
    on_round: Callable[[Round], None]
    started: float

    def __post_init__(self) -> None:
        self._judge, self._rounds = Judge(self.specs, self.arithmetic, self.budget), 0
        unknown = Finding("unknown", 0.0, "no search has finished yet")
        self._before = self._findings = (unknown,) * len(self.specs.every)
        self._outside = 0

    def _pause(self) -> None:
        if self.budget.spent(0):
            raise _Stopped

    def repaired(self, data: object, told: Mapping[str, object]) -> Repair:
        given, flat = self.network, self._judge.flat
        if not isinstance(given, Network) or is_binary(given):
            return self._only_verified()
        reference = None
        if data is not None:
            reference = from_data(given, flat, data, told, self.notes, self._pause)
            self._outside = reference.outside
        judged = self._judge.survey(given)
        if not (judged.is_proved or judged.is_violated):
            judged = self._searched_in_full(judged)
        if model := self._concluded(judged, self.notes):
            return self.result(model)
        problem = Problem(given, flat, self.arithmetic, self.budget.deadline)
        if not exclude_overflow(problem, self.budget).proof:
            self._pause()
            return self.result(None, _UNDEFINED)
        confirm_torch()
        return self._mended(
            given,
            judged,
            reference or from_domain(given, flat, self.specs.only_in_boxes, self.notes),
        )

    def _searched_in_full(self, judged: Judged) -> Judged:
        """With half of the time, since a model that holds is to stay as it is."""
        budget = replace(self.budget, deadline=(time.monotonic() + self.budget.deadline) / 2)
        found = search(self.network, judged.specs, self.arithmetic, budget)
        return replace(judged, findings=tuple(found))

    def _only_verified(self) -> Repair:
        specs = with_tolerances(self.specs, self.network)
        judged = Judged(specs, tuple(search(self.network, specs, self.arithmetic, self.budget)), ())
        if judged.is_violated:
            raise InputError(
                "it breaks a spec, and an integer or binary network cannot be repaired: add the "
                "spec to its task, and train it again"
            )
        model = self._concluded(judged, self.notes)
        return self.result(model, "" if model else "no certificate was found for it as it is")

    def _mended(self, given: Network, judged: Judged, reference: Reference) -> Repair:
        from ouroboros.repair.strategy import Strategy  # Which loads torch.

        flat = self._judge.flat
        strategy = Strategy(given, flat, reference, self._pause)
        while True:
            if strategy.has_moved:
                judged = self._judge.survey(strategy.mender.network())
            strategy.mend(judged.lessons)
            self._rounds += 1
            self.network = network = strategy.mender.network()
            judged = self._judge.judge(network)
            change = change_of(given, network, flat, reference) if judged.is_proved else None
            if model := self._concluded(judged, self._notes_on(change)):
                return replace(self.result(model), change=change)
            if judged.is_proved:  # The checker refused, so it takes more room.
                judged = replace(
                    judged, lessons=[replace(f, verdict="unknown") for f in judged.lessons]
                )
            if reason := strategy.reconsider(judged.findings):
                return self.result(None, reason)

    def _concluded(self, judged: Judged, notes: Mapping[str, object]) -> Model | None:
        """Ends a round, with a model if the checker accepts its proofs."""
        self._pause()
        findings, model = judged.findings, None
        if judged.is_proved:
            file = record(self.network, judged.specs, self.arithmetic, findings, notes)
            left = max(self.budget.deadline - time.monotonic(), 0) + 0.25
            is_set = self.budget.interrupted.is_set
            try:
                model = check_within(file, left, lambda: "it was interrupted" * is_set())
            except Rejected as rejection:
                findings = refused(findings, rejection)
        self._findings = findings
        self._before = self._before if self._rounds else findings
        self.on_round(Round(self._rounds, time.monotonic() - self.started, findings))
        return model

    def _notes_on(self, change: Change | None) -> dict[str, object]:
        """What was noted of the old weights' quality is no longer true."""
        stale = {*QUALITY_NOTES, "converted", "weights"}
        notes = {key: value for key, value in self.notes.items() if key not in stale}
        if change:
            notes["repaired"] = (
                f"outputs moved by {short(max(change.overall.mean)):g} or less on average, and by "
                f"{short(max(change.overall.most)):g} at most, on a sample of the {change.on}"
            )
        return notes

    def result(self, model: Model | None, reason: str = "") -> Repair:
        specs = with_tolerances(self.specs, self.network)
        about = self.network, specs, self.arithmetic, self._before, self._findings, self._rounds
        return Repair("proved" if model else "unknown", model, *about, None, reason, self._outside)
