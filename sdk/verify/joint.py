"""One box of a spec that relates inputs or runs, as plain reachability on the checker's joint
graph. Every search of that kind then serves for it."""

from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction

import numpy as np

from ouroboros import _runtime
from ouroboros.arrays import Flags, Floats
from ouroboros.bundles.loading import translated
from ouroboros.bundles.writing import BY_JOINT_GRAPH, Proof, encode, joined
from ouroboros.specs.claims import Claim
from ouroboros.specs.decimals import exact
from ouroboros.specs.form import Spec
from ouroboros.specs.kinds import Reachability
from ouroboros.specs.ranges import Range, spread_over
from ouroboros.specs.spec_set import SpecSet
from ouroboros.verify.axes import Axes, enclose
from ouroboros.verify.claims import case_fails
from ouroboros.verify.joint_graph import Columns, JointGraph, JointNode
from ouroboros.verify.outcome import Counterexample, Finding, Leaves
from ouroboros.verify.problem import Problem, bounds_of
from ouroboros.verify.runs import Runs
from ouroboros.verify.tree import Boxes
from ouroboros.verify.twins import Pair

_SAMPLES = 128
_ROOMS = 0, 2.0**-22, 2.0**-17, 2.0**-10  # How far inside the assumptions to try a witness.


def unproved(problem: Problem, spec: Spec) -> bytes:
    """A bundle with that spec alone, and no proof."""
    specs = problem.specs.only(spec)
    return encode(problem.network, specs, [Proof(BY_JOINT_GRAPH)], problem.arithmetic, {})


def samples_of(problem: Problem, spec: Spec, box: int) -> Floats:
    """Rows from all over a box, as a model takes them."""
    (low,), (high,) = enclose(problem.specs, spec.when[box : box + 1], outwards=False)
    shares = spread_over(0 * low, 0 * low + 1, _SAMPLES)
    return problem.axes.given(problem.snap(problem.axes.between(low, high, shares), low, high))


class JointProblem(Problem):
    """Its `specs` have the variables as inputs, the graph's outputs, and the one spec `lowered`.
    `each` has the problem of each run."""

    def __init__(
        self, each: Sequence[Problem], spec: Spec, box: int, pairs: Sequence[Pair], deadline: float
    ) -> None:
        first = each[0]
        self._each, self._spec, self._when, self.pairs = each, spec, spec.when[box], pairs
        self.runs = runs = Runs(first.specs, spec)
        self._low, self._high = (end[0] for end in enclose(first.specs, [self._when], False))
        self._claims = spec.claimed(first.specs.outputs)
        one_box = spec.but(when=(self._when,))
        second = None if each[-1] is first else unproved(each[-1], one_box)
        with translated():
            nodes, sides, clauses, columns = _runtime.Runs(unproved(first, one_box), second).joint(
                0, pairs
            )
        self.specs = self._lowered(sides, clauses, len(columns))
        self.lowered = self.specs.specs[0]
        self.network, self.arithmetic, self.rounds = first.network, "real", False
        self.axes, self.integer = Axes(self.specs, None), runs.whole
        self.graph = JointGraph([JointNode(*n) for n in nodes], self.axes.top, self.axes.absent)
        self.bounds = self.inner_bounds = bounds_of(self.graph, False, deadline)
        self.random, self.weights = first.random, sum(problem.weights for problem in each)
        self.batch = max(first.batch // (2 * len(each)), 1)
        self._double = True

        inputs, outputs = len(first.specs.inputs), len(first.specs.outputs)
        self._picked, self._is_flag = (np.array(part) for part in zip(*columns, strict=True))
        run, place = np.divmod(self._picked, inputs + outputs)
        is_given = place >= outputs
        rows = runs.spread[run * inputs + np.maximum(place - outputs, 0)]
        points = spread_over(*runs.ends(self._low, self._high), _SAMPLES)
        samples = self.evaluate(np.where(self.integer, points.round(), points))
        self.columns = Columns(is_given, rows * (is_given & ~self._is_flag)[:, None], samples)

    def _lowered(
        self,
        sides: Sequence[tuple[float, float]],
        clauses: Sequence[Sequence[tuple[Sequence[tuple[int, float]], float, bool]]],
        columns: int,
    ) -> SpecSet:
        specs, runs = self._each[0].specs, self.runs
        inputs, when, names = dict(specs.inputs), dict(self._when), list(specs.inputs)
        for k, is_free, ends in zip(runs.moved, runs.free, sides[len(names) :], strict=True):
            name, key = names[k], runs.keys[len(names) + k]
            inputs[key] = inputs[name] if is_free else Range(*ends, inputs[name].integer)
            when |= {key: when[name]} if is_free and name in when else {}
        then = [
            tuple(
                Claim(
                    {str(k): Decimal(repr(a)) for k, a in terms},
                    ">" + "=" * (not strict),
                    exact(bound),
                )
                for terms, bound, strict in clause
            )
            for clause in clauses
        ]
        lowered = Reachability(then).but(when=(when,), measure=self._spec.measure)
        return SpecSet.as_accepted(inputs, map(str, range(columns)), [lowered], (), False)

    def splittable(self, boxes: Boxes, whole: Flags) -> Flags:
        return self._wide_as_reals(boxes.low, boxes.high, whole)

    def snap(self, points: Floats, low: Floats, high: Floats) -> Floats:
        snapped = np.atleast_2d(super().snap(points, low, high))
        return self.runs.projected(snapped, low, high).reshape(points.shape)

    def evaluate(self, points: Floats) -> Floats:
        cases, values = self.runs.cases(points, self._low, self._high), []
        gaps = cases > self.runs.axes.top
        for k, problem in enumerate(self._each):
            values += [problem.evaluate(cases[:, k]), cases[:, k]]
        flags = np.hstack(
            [part for k in range(len(self._each)) for part in (0 * values[0], gaps[:, k])]
        )
        return np.where(self._is_flag, flags[:, self._picked], np.hstack(values)[:, self._picked])

    def witness(self, point: Floats) -> Counterexample | None:
        """A case near the point that meets the assumptions and fails the claims, exactly."""
        runs, is_input = self.runs, self._each[0].specs.is_input
        first, last = runs.ends(self._low, self._high)
        sides = [
            [claim.negated() for claim in clause if all(map(is_input, claim.terms))]
            for clause in self._claims
        ]
        for room in _ROOMS:
            # A change keeps clear of its limits, which the rounding of either run may cross.
            sizes = np.abs(point[runs.moved]) + np.abs(point[len(self._low) :])
            away = np.r_[0 * self._low, room * sizes * ~runs.free] * ~runs.whole
            away = np.minimum(away, (last - first) / 2)
            ends = first + away, last - away
            for more in {tuple(map(str, each)): each for each in sides}.values() if room else [[]]:
                near = runs.projected(point.clip(*ends)[None], *ends, more, room)
                if found := self._tried(runs.cases(near, self._low, self._high)[0]):
                    return found
        return None

    def _tried(self, case: Floats) -> Counterexample | None:
        first = self._each[0]
        case = np.array(
            [first.off_open_ends(x, self._when) for x in first.snap(case, self._low, self._high)]
        )
        if (values := self.runs.exactly(case, self._when)) is None:
            return None
        given = np.array(values, np.float64)
        outputs = [
            problem.evaluate_at(row, [x or Fraction(0) for x in own])
            for problem, row, own in zip(self._each, first.axes.placed(given), values, strict=True)
        ]
        known = [each for each in outputs if each]
        doubts = [[problem.doubt] * len(first.specs.outputs) for problem in self._each]
        read = given if first.rounds else values
        if len(known) < len(outputs) or not case_fails(
            first.specs, self._claims, read, known, doubts
        ):
            return None
        return Counterexample(given, np.array(known, np.float64), self._claims)

    def about_the_spec(self, found: Finding) -> Finding:
        """With the pairs in front of its proof, and leaves that are boxes of inputs."""
        proof, leaves = found.proof, found.leaves
        if proof:
            named = np.array(
                [len(self.pairs), *(n for pair in self.pairs for n in pair[:2])], np.int32
            )
            scales = np.array([pair[2] for pair in self.pairs], np.float32)
            proof = joined([Proof(BY_JOINT_GRAPH, named, hints=scales), proof])
        if leaves:
            low, high = self.runs.hull(leaves.low, leaves.high, self._low, self._high)
            leaves = Leaves(low, high, leaves.share, leaves.proved)
        return replace(found, proof=proof, leaves=leaves)
