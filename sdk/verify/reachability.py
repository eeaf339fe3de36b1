"""Reachability: a quick attack, then branch and bound (native/prover.h) on all workers."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np

from ouroboros.arrays import Floats
from ouroboros.specs.form import Spec
from ouroboros.verify import _bounds
from ouroboros.verify.branches import Job, Piece, Queue, assemble
from ouroboros.verify.outcome import OTHER_VIOLATED, TOO_CLOSE, Budget, Counterexample, Finding
from ouroboros.verify.problem import Problem
from ouroboros.verify.provers import Assignment, Provers, Work, one_table
from ouroboros.verify.regions import Regions
from ouroboros.verify.shared_tree import search_shared_tree
from ouroboros.workers import Calls

FEW_INPUTS = 12  # With more that can vary, `auto` splits neurons, unless few of them matter.
_MANY_BOXES = 64
_SLICE, _FAR_SLICE = (
    0.03,
    0.25,
)  # Seconds of a turn, here and elsewhere, before the queue gets a say.
_MOST_ORDERS = 16  # In a turn.
_MOST_BYTES = 2**28  # Of a certificate.


def search_reachability(
    problem: Problem, specs: Sequence[Spec], budget: Budget, engine: str
) -> list[Finding]:
    regions = [Regions(problem, spec) for spec in specs]
    findings: dict[int, Finding] = {}
    for k, each in enumerate(regions):
        varying = np.count_nonzero(each.inner[0].min(axis=0) < each.inner[1].max(axis=0))
        if len(each) >= _MANY_BOXES and engine != "neurons" and varying <= FEW_INPUTS:
            if finding := search_shared_tree(problem, each, budget):
                findings[k] = finding
            if finding and finding.verdict == "violated":
                stopped = Finding("unknown", 0.0, OTHER_VIOLATED)
                return [findings.get(n, stopped) for n in range(len(specs))]
    if rest := [k for k in range(len(specs)) if k not in findings]:
        found = _Search(problem, [regions[k] for k in rest], budget, engine).run()
        findings.update(zip(rest, found, strict=True))
    return [findings[k] for k in range(len(specs))]


def attack_reachability(problem: Problem, specs: Sequence[Spec], budget: Budget) -> list[Finding]:
    """The quick attack alone."""
    return _Search(problem, [Regions(problem, spec) for spec in specs], budget, "auto").attack()


class _Search:
    def __init__(
        self, problem: Problem, regions: Sequence[Regions], budget: Budget, engine: str
    ) -> None:
        self._problem, self._regions, self._budget, self._engine = problem, regions, budget, engine
        claims, self._sets = one_table(regions)
        whole = problem.integer.tolist()
        self._provers = Provers(problem.graph, problem.rounds, whole, claims, budget.deadline)
        self._pieces: list[list[Piece]] = [[] for _ in regions]
        self._roots = self._each_root()
        self._root_count = sum(map(len, regions))
        self._few_roots = self._root_count < _MANY_BOXES
        self._queue = Queue()
        self._unproved = [len(each) for each in regions]  # Branches.
        self._share = [0.0] * len(regions)
        self._witnesses: dict[int, Counterexample] = {}
        self._orders = self._boxes = self._bytes = 0
        self._stop = ""

    def run(self) -> list[Finding]:
        budget = self._budget
        seconds = _FAR_SLICE if budget.executor else _SLICE
        with Calls[list[Job], list[Work]](budget.executor, budget.threads) as calls:
            while not self._stop:
                while len(calls) < budget.threads and (jobs := self._take()):
                    orders = list(map(self._order, jobs))
                    calls.start(jobs, partial(self._provers.work, orders, seconds))
                if not calls:
                    break
                for jobs, done in calls.finished():
                    for job, work in zip(jobs, done, strict=False):
                        self._absorb(job, work)
                    for job in jobs[len(done) :]:
                        self._queue.push(job)
                self._stop = self._stop or budget.spent(0)
        return [self._finding(spec) for spec in range(len(self._regions))]

    def attack(self) -> list[Finding]:
        for job in islice(self._roots, _MANY_BOXES):
            if not (self._stop or self._budget.spent(0)):
                suspect = self._provers.own().attack(job.branch, 3 * _SLICE, 1)
                if suspect.margin <= 0:
                    self._confirm(job, np.array(suspect.point))
        return [self._finding(spec) for spec in range(len(self._regions))]

    def _finding(self, spec: int) -> Finding:
        share = min(self._share[spec] / len(self._regions[spec]), 1.0)
        if spec in self._witnesses:
            return Finding("violated", share, "", (self._witnesses[spec],))
        if self._unproved[spec]:
            return Finding("unknown", share, self._stop or self._budget.spent(0) or TOO_CLOSE)
        return Finding("proved", 1.0, proof=assemble(self._pieces[spec]))

    def _root(self, spec: int, box: int) -> _bounds.Branch:
        regions = self._regions[spec]
        varying = int(np.count_nonzero(regions.inner[0][box] < regions.inner[1][box]))
        by_neurons = self._engine == "neurons" or (self._engine == "auto" and varying > FEW_INPUTS)
        ends, clauses = (end[box] for end in regions.outer), len(regions.table.clause_start) - 1
        how = by_neurons, self._engine == "auto"
        return _bounds.Branch(next(ends), next(ends), self._sets[spec][box], clauses, *how)

    def _each_root(self) -> Iterator[Job]:
        for spec, regions in enumerate(self._regions):
            for box in range(len(regions)):
                self._pieces[spec].append(Piece())
                yield Job(spec, box, self._root(spec, box), self._pieces[spec][-1])

    def _take(self) -> list[Job]:
        """The jobs of one turn: several where there are plenty, since most are soon done."""
        jobs = list(islice(self._roots, 1 if self._few_roots else _MOST_ORDERS))
        if self._queue and not jobs:
            plenty = len(self._queue) // (2 * self._budget.threads) if self._budget.executor else 1
            jobs = [self._queue.pop() for _ in range(min(max(plenty, 1), _MOST_ORDERS))]
        if jobs and self._bytes > _MOST_BYTES:
            self._stop = f"the certificate has grown past {_MOST_BYTES // 2**20} MiB"
        elif jobs:
            self._stop = self._budget.spent(self._boxes)
        return [] if self._stop else jobs

    def _order(self, job: Job) -> Assignment:
        """To attack the branch, or now and then its whole box anew, and then to work on it."""
        self._orders += 1
        deep = job.branch.depth > 0
        target = self._root(job.spec, job.box) if deep and self._orders % 4 == 0 else job.branch
        attacks = (deep or self._few_roots) and not job.attacked
        threads = 1 if self._budget.executor else max(self._budget.threads // self._root_count, 1)
        return Assignment(job.branch, target if attacks else None, deep, self._orders, threads)

    def _absorb(self, job: Job, work: Work) -> None:
        if work.suspect:
            self._confirm(job, np.array(work.suspect))
        if not work.parts:
            self._queue.push(replace(job, attacked=True))
            return
        if work.stuck:
            self._examine_closely(job, work.stuck)
        job.piece.parts = work.parts
        for place, branch in work.gaps:
            job.piece.gaps.append((place, Piece()))
            self._queue.push(Job(job.spec, job.box, branch, job.piece.gaps[-1][1]))
        self._unproved[job.spec] += len(work.gaps) - (work.stuck is None)
        self._share[job.spec] += work.proved
        self._boxes += 2 * len(work.parts[1])
        self._bytes += sum(part.nbytes for part in work.parts)

    def _examine_closely(self, job: Job, stuck: _bounds.Branch) -> None:
        """Where bounds cannot decide, rounding or a tie may: tries some corners exactly."""
        regions, random = self._regions[job.spec], np.random.default_rng(self._orders)
        low, high = np.array(stuck.low), np.array(stuck.high)
        along = np.clip(random.uniform(-1, 2, (64, len(low))), 0, 1)
        ends = (end[job.box] for end in regions.inner)
        points = self._problem.snap(low + (high - low) * along, *ends)
        margins = regions.margins(np.full(len(points), job.box), points)
        if margins.min() <= 1e-12 * (1 + np.abs(regions.bounds[job.box]).max()):
            self._confirm(job, points[margins.argmin()])

    def _confirm(self, job: Job, point: Floats) -> None:
        if found := self._regions[job.spec].confirm(job.box, point):
            self._witnesses.setdefault(job.spec, found)
            self._stop = OTHER_VIOLATED
