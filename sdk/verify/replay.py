"""Makes the findings on a float32 copy true of its source: a file, or a torch module."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial

import numpy as np

from ouroboros.arrays import Floats
from ouroboros.bundles.writing import BY_SIGNS, BY_SIGNS_ON_TREE
from ouroboros.graph.network import Network, is_binary
from ouroboros.graph.source import USE_CONVERT, Source
from ouroboros.specs.discrete import DiscreteLoop
from ouroboros.specs.spec_set import SpecSet
from ouroboros.verify.axes import enclose
from ouroboros.verify.claims import case_fails
from ouroboros.verify.discrete.witness import confirmed_states, in_floats
from ouroboros.verify.outcome import Budget, Counterexample, Finding, Trajectory
from ouroboros.verify.overflow import exclude_overflow
from ouroboros.verify.problem import Problem, exactly

_OVERFLOW = "overflow cannot be excluded in a step that the import folded away"
_OWN_CURVE = "The last sigmoid or tanh of the source may be off by 1e-6, even past its range"
_SAME_ORDER = "by the signs of its weights, for any two rows that are summed in the same order"
_ALL_RUNS = slice(None)


def about_source(
    source: Source,
    covering: Network,
    specs: SpecSet,
    rounds: bool,
    findings: Sequence[Finding],
    budget: Budget,
    runs: slice = _ALL_RUNS,
) -> tuple[Finding, ...]:
    """The `findings` are those of a search in which the `covering` network made those `runs`."""
    replay = _Replay(source, specs, rounds, deviates(covering), runs)
    low, high = enclose(specs, [{}])
    overflows = may_overflow(source, low[0], high[0], rounds)
    if overflows and not is_binary(covering):  # Intervals are too coarse for a divisor.
        problem = Problem(covering, specs, "float32", budget.deadline)
        leaves = exclude_overflow(problem, budget).leaves
        sizes = [problem.inner_bounds.value_sizes(a[None], b[None]) for a, b in leaves]
        overflows = not (sizes and all(map(len, sizes))) or source.overflows_within(
            np.max(sizes, axis=0)
        )
    settled = []
    for position, finding in enumerate(findings):
        by_bounds = finding.verdict == "proved" or specs.at(position).measure
        if overflows and by_bounds and finding.verdict != "unknown":
            finding = Finding("unknown", 0.0, f"{_OVERFLOW}; {USE_CONVERT}")
        elif finding.trajectory and (loop := specs.at(position).loop):
            finding = replay.confirmed_run(finding, loop, finding.trajectory)
        elif finding.verdict == "violated":
            finding = replay.confirmed(finding)
        elif finding.verdict == "unknown" and rounds and _ends_smoothly(source):
            finding = replace(finding, reason=f"{finding.reason}. {_OWN_CURVE}; {USE_CONVERT}")
        elif rounds and source.runner and covering.keeps_order and _is_by_signs(finding):
            finding = replace(finding, reason=_SAME_ORDER)
        settled.append(finding)
    return tuple(settled)


def _ends_smoothly(source: Source) -> bool:
    return source.network.nodes[-1].curve.foreign_error > 0 and not source.curves_stay_in_range


def _is_by_signs(finding: Finding) -> bool:
    return finding.proof is not None and finding.proof.method in (BY_SIGNS, BY_SIGNS_ON_TREE)


def deviates(network: Network) -> bool:
    return any(layer.deviation is not None for layer in network.nodes)


def may_overflow(source: Source, low: Floats, high: Floats, rounds: bool) -> bool:
    """Between the steps of a layer, where the proof does not look."""
    steps = [stage.steps for stage in source.stages]
    folded = any(len(each) > 1 or (each and each[0].more_roundings) for each in steps)
    folded |= is_binary(source.network)  # Its rows may have been divided by their size.
    return rounds and folded and source.enclose(low, high, rounds) is None


@dataclass(frozen=True, eq=False)
class _Replay:
    source: Source
    specs: SpecSet
    rounds: bool
    deviates: bool
    own: slice

    def confirmed(self, finding: Finding) -> Finding:
        tried = (self._on_source(each) for each in finding.counterexamples)
        if kept := [each for each in tried if each]:
            kept.sort(key=lambda each: each.fails_when_run is False)
            return replace(finding, counterexamples=tuple(kept))
        reason = "the float32 copy breaks it, but at that input the source "
        if self.rounds and self.source.runs:
            reason += f"does not, in {self.source.runner}"
        else:
            unable = self.rounds and self.source.runner
            reason += "may not" + f", and {self.source.runner} is not here to run it" * bool(unable)
        reason += f"; {USE_CONVERT}"
        return replace(finding, verdict="unknown", reason=reason, counterexamples=())

    def confirmed_run(self, finding: Finding, loop: DiscreteLoop, run: Trajectory) -> Finding:
        """With the file itself as the controller; or else with each end of what it may answer."""
        source = self.source

        def end(k: int, rows: Floats) -> Floats:
            ends = source.enclose(rows[0], rows[0], self.rounds)
            return np.array([ends[k] if ends else [np.nan]])

        if self.rounds and source.runs:
            controllers = list(source.runs)
        elif not self.deviates and (not self.rounds or source.types == {"float32"}):
            return finding
        else:
            controllers = [partial(end, 0), partial(end, 1)]
        for each in controllers:
            given = in_floats(each), run.states[0], run.disturbances, run.clause
            if (states := confirmed_states(loop, [*self.specs.inputs.values()], *given)) is None:
                reason = "the float32 copy misses a goal, but on that run the source may not"
                return Finding("unknown", 0.0, f"{reason}; {USE_CONVERT}")
            finding = replace(finding, trajectory=replace(run, states=states))
        return finding

    def _on_source(self, found: Counterexample) -> Counterexample | None:
        inputs, doubt = found.inputs[self.own], found.doubt
        doubt = np.zeros(found.outputs.shape) if doubt is None else doubt
        runs = [self._with(found.outputs, run(inputs)) for run in self.source.runs]
        fails = all(self._fails(found, each, doubt) for each in runs)
        if runs and self.rounds:
            return replace(found, outputs=runs[-1]) if fails else None
        if runs:
            found = replace(found, run_outputs=runs[-1], fails_when_run=fails)
        if not self.deviates and (not self.rounds or self.source.types == {"float32"}):
            return found  # The search's own run is one of the source.
        ends = [self.source.enclose(point, point, self.rounds) for point in inputs]
        if any(each is None for each in ends):
            return None
        low, high = np.array(ends, np.float64).transpose(1, 0, 2)
        middle = (low + high) / 2
        off = np.nextafter(np.maximum(high - middle, middle - low), np.inf) * (low < high)
        outputs, doubt = self._with(found.outputs, middle), self._with(doubt, off)
        return (
            replace(found, outputs=outputs, doubt=doubt)
            if self._fails(found, outputs, doubt)
            else None
        )

    def _with(self, of_all_runs: Floats, own: Floats) -> Floats:
        changed = of_all_runs.copy()
        changed[self.own] = own
        return changed

    def _fails(self, found: Counterexample, outputs: Floats, doubt: Floats) -> bool:
        doubts = [list(map(Fraction, row)) for row in doubt.tolist()]
        values = list(map(exactly, outputs))
        return case_fails(self.specs, found.clauses, found.inputs, values, doubts)
