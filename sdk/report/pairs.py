"""Sampled pairs of runs, beside what a spec allows them."""

from functools import partial

import numpy as np
from matplotlib.axes import Axes

from ouroboros.arrays import Floats
from ouroboros.graph.integers import AnyNetwork
from ouroboros.report.figures import BLUE, RED, label, mark_values, picture
from ouroboros.report.markup import Markup, aside
from ouroboros.specs.claims import spell_sum
from ouroboros.specs.form import Spec
from ouroboros.specs.names import SECOND
from ouroboros.specs.spec_set import SpecSet
from ouroboros.verify.axes import Axes as Inputs
from ouroboros.verify.axes import enclose
from ouroboros.verify.claims import ClaimTable, factors_of
from ouroboros.verify.outcome import Counterexample
from ouroboros.verify.runs import Runs

_PAIRS, _MOST_PANELS = 400, 3


def pairs(
    network: AnyNetwork, specs: SpecSet, spec: Spec, witness: Counterexample | None
) -> list[Markup]:
    runs, inputs, random = (
        Runs(specs, spec),
        Inputs(specs, network.encoder),
        np.random.default_rng(0),
    )
    picks = random.integers(len(spec.when), size=_PAIRS)
    low, high = (end[picks] for end in enclose(specs, spec.when, outwards=False))
    points = (inputs.between(low, high, random.random(low.shape)) for _ in range(2))
    cases = np.stack([np.where(inputs.whole, each.round(), each) for each in points], axis=1)
    ends = runs.ends(low, high)
    cases = runs.cases(runs.projected(runs.points(cases).clip(*ends), *ends), low, high)
    cases = cases[runs.meets(cases)]
    cases = np.r_[cases, inputs.placed(witness.inputs)[None]] if witness else cases
    if not len(cases):
        return []
    outputs = np.stack([network(inputs.given(cases[:, k])) for k in range(2)], axis=1)
    if limit := spec.steadiness:
        with np.errstate(all="ignore"):
            values = np.abs((outputs[:, 1] - outputs[:, 0]) @ factors_of(limit, specs.outputs))
        name, bound = f"change in {spell_sum(limit.terms)}", float(limit.at_most)
    else:
        keys = [key + mark for mark in ("", SECOND) for key in (*specs.inputs, *specs.outputs)]
        rows = np.concatenate([cases, outputs], axis=2, dtype=np.float64).reshape(len(cases), -1)
        values = -ClaimTable([specs.clauses(spec)], keys).margins(rows, np.zeros(len(rows), int))
        name, bound = "by how much the claims fail", 0.0

    def draw(k: int, axes: Axes) -> None:
        own, side = list(specs.inputs.items())[k]
        places = np.where(cases[:, 0, k] > inputs.top[k], np.nan, cases[:, 0, k])
        _scatter(axes, places, values, bound, witness is not None)
        mark_values(axes, own, side, np.array([side.low, side.high], np.float64))
        axes.set_ylabel(label(name))

    panels = [partial(draw, k) for k in runs.moved[:_MOST_PANELS].tolist() or [0]]
    note = "Each dot is a sampled pair of runs, at its first input. Red is what the spec rules out."
    return [picture(panels, "Pairs of runs", "sample points"), aside(note)]


def _scatter(axes: Axes, places: Floats, values: Floats, bound: float, last_fails: bool) -> None:
    values = np.where(np.isfinite(values), values, np.nan)
    axes.plot(places, values, ".", color=BLUE, ms=3, alpha=0.6)
    axes.plot(places[len(places) - last_fails :], values[len(places) - last_fails :], "o", c=RED)
    axes.axhline(bound, color=RED, lw=1.2)
    axes.margins(y=0.15)
    axes.axhspan(bound, axes.set_ylim(axes.get_ylim())[1], color=RED, alpha=0.15, lw=0)
