"""Reachability: a quick attack, then branch and bound (native/prover.h) on all threads."""

import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import numpy as np

from ouroboros.arrays import Floats
from ouroboros.box_table import BoxTable
from ouroboros.spec import Reachability
from ouroboros.verify import _bounds
from ouroboros.verify.branches import Job, Piece, Queue, assemble
from ouroboros.verify.outcome import OTHER_VIOLATED, TOO_CLOSE, Budget, Counterexample, Finding
from ouroboros.verify.problem import Problem
from ouroboros.verify.regions import Regions
from ouroboros.verify.shared_tree import search_shared_tree

FEW_INPUTS = 12  # With more that can vary, `auto` splits neurons.
_MANY_BOXES = 64
_SLICE = 0.03  # Seconds on one branch, before the queue gets a say.
_MOST_BYTES = 2**28  # Of a certificate.


def search_reachability(
    problem: Problem, specs: Sequence[Reachability | BoxTable], budget: Budget, engine: str
) -> list[Finding]:
    regions = [Regions(problem, spec) for spec in specs]
    findings: dict[int, Finding] = {}
    for k, each in enumerate(regions):
        if len(each) >= _MANY_BOXES and engine != "neurons":
            if finding := search_shared_tree(problem, each, budget):
                findings[k] = finding
            if finding and finding.verdict == "violated":
                stopped = Finding("unknown", 0.0, OTHER_VIOLATED)
                return [findings.get(n, stopped) for n in range(len(specs))]
    if rest := [k for k in range(len(specs)) if k not in findings]:
        found = _Search(problem, [regions[k] for k in rest], budget, engine).run()
        findings.update(zip(rest, found, strict=True))
    return [findings[k] for k in range(len(specs))]


def attack_reachability(
    problem: Problem, specs: Sequence[Reachability | BoxTable], budget: Budget
) -> list[Finding]:
    """The quick attack alone."""
    return _Search(problem, [Regions(problem, spec) for spec in specs], budget, "auto").attack()


def _one_table(regions: Sequence[Regions]) -> tuple[_bounds.ClaimTable, list[list[int]]]:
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
    return _bounds.ClaimTable(*claims, *starts), sets


class _Search:
    def __init__(
        self, problem: Problem, regions: Sequence[Regions], budget: Budget, engine: str
    ) -> None:
        self._problem, self._regions, self._budget, self._engine = problem, regions, budget, engine
        self._table, self._sets = _one_table(regions)
        self._pieces: list[list[Piece]] = [[] for _ in regions]
        self._roots = self._each_root()
        self._few_roots = sum(map(len, regions)) < _MANY_BOXES
        self._queue = Queue()
        self._changed = threading.Condition()  # Guards everything below, and the queue.
        self._unproved = [len(each) for each in regions]  # Branches.
        self._share = [0.0] * len(regions)
        self._witnesses: dict[int, Counterexample] = {}
        self._busy = self._slices = self._boxes = self._bytes = 0
        self._stop = ""

    def run(self) -> list[Finding]:
        with ThreadPoolExecutor(self._budget.threads) as pool:
            helpers = [pool.submit(self._work) for _ in range(self._budget.threads - 1)]
            self._work()
            for helper in helpers:
                helper.result()
        return [self._finding(spec) for spec in range(len(self._regions))]

    def attack(self) -> list[Finding]:
        prover = self._prover()
        for job in islice(self._roots, _MANY_BOXES):
            if not (self._stop or self._budget.spent(0)):
                self._examine(job, prover.attack(job.branch, 3 * _SLICE, 1))
        return [self._finding(spec) for spec in range(len(self._regions))]

    def _prover(self) -> _bounds.Prover:
        return _bounds.Prover(self._problem.bounds, self._table, self._problem.integer.tolist())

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
        return _bounds.Branch(next(ends), next(ends), self._sets[spec][box], clauses, by_neurons)

    def _each_root(self) -> Iterator[Job]:
        for spec, regions in enumerate(self._regions):
            for box in range(len(regions)):
                self._pieces[spec].append(Piece())
                yield Job(spec, box, self._root(spec, box), self._pieces[spec][-1])

    def _work(self) -> None:
        try:
            prover = self._prover()
            while job := self._take():
                self._do(job, prover)
        except BaseException:
            self._halt("it was interrupted")
            raise

    def _halt(self, reason: str) -> None:
        with self._changed:
            self._stop = self._stop or reason
            self._changed.notify_all()

    def _take(self) -> Job | None:
        with self._changed:
            while not self._stop:
                job = next(self._roots, None) or (self._queue.pop() if self._queue else None)
                if job is None and self._busy:
                    self._changed.wait()
                    continue
                if job and (reason := self._budget.spent(self._boxes)):
                    self._halt(reason)
                elif job and self._bytes > _MOST_BYTES:
                    self._halt(f"the certificate has grown past {_MOST_BYTES // 2**20} MiB")
                else:
                    self._busy += job is not None
                    self._slices += 1
                    return job
            return None

    def _do(self, job: Job, prover: _bounds.Prover) -> None:
        """Attacks the branch, or now and then its whole box anew, and then works on it."""
        seed, deep = self._slices, job.branch.depth > 0
        if deep or self._few_roots:
            whole = self._root(job.spec, job.box) if deep and seed % 4 == 0 else job.branch
            left = self._budget.deadline - time.monotonic()
            self._examine(job, prover.attack(whole, min(left, _SLICE / (10 if deep else 1)), seed))
        if self._stop:
            return
        fragment = prover.run(job.branch, _SLICE)
        self._examine(job, fragment.suspect)
        if stuck := fragment.stuck:
            self._examine_closely(job, stuck)
        job.piece.parts, gaps = fragment.parts(), fragment.take_gaps()
        with self._changed:
            for place, branch in gaps:
                job.piece.gaps.append((place, Piece()))
                self._queue.push(Job(job.spec, job.box, branch, job.piece.gaps[-1][1]))
            self._unproved[job.spec] += len(gaps) - (stuck is None)
            self._share[job.spec] += fragment.proved
            self._boxes += 2 * len(job.piece.parts[1])
            self._bytes += sum(part.nbytes for part in job.piece.parts)
            self._busy -= 1
            self._changed.notify_all()

    def _examine(self, job: Job, suspect: _bounds.Suspect) -> None:
        if suspect.margin <= 0:
            self._confirm(job, np.array(suspect.point))

    def _examine_closely(self, job: Job, stuck: _bounds.Branch) -> None:
        """Where bounds cannot decide, rounding or a tie may: tries some corners exactly."""
        regions, random = self._regions[job.spec], np.random.default_rng(self._slices)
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
            self._halt(OTHER_VIOLATED)
