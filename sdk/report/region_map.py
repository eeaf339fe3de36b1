"""Where the claims of a probability spec are proved, and where they are left open."""

import time
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap

from ouroboros.arrays import Floats
from ouroboros.graph.integers import AnyNetwork
from ouroboros.report.figures import AMBER, mark_values, picture
from ouroboros.report.markup import Markup, aside
from ouroboros.specs.form import Spec
from ouroboros.specs.ranges import Range
from ouroboros.specs.spec_set import SpecSet
from ouroboros.verify.axes import Axes as Inputs
from ouroboros.verify.outcome import Budget, Leaves
from ouroboros.verify.probability import search_probability
from ouroboros.verify.problem import Problem

_PIXELS, _MOST_BOXES, _SECONDS = 256, 2**18, 20
_COLOURS = LinearSegmentedColormap.from_list("open", ["#bfe3cd", AMBER, "#8a4b00"])


def region_map(network: AnyNetwork, specs: SpecSet, arithmetic: str, spec: Spec) -> list[Markup]:
    budget = Budget(time.monotonic() + _SECONDS, _MOST_BOXES, witnesses=1, survey=True)
    found = search_probability(Problem(network, specs, arithmetic, budget.deadline), spec, budget)
    leaves = found.leaves
    assert leaves is not None
    whole = np.array([side.integer for side in specs.inputs.values()])
    # The map is of the present values, and of the case that the most inputs are present.
    top = Inputs(specs, None).last
    kept = (leaves.low > top).sum(axis=1) == (leaves.low > top).sum(axis=1).min()
    leaves = Leaves(
        leaves.low[kept],
        np.maximum(np.minimum(leaves.high, top), leaves.low)[kept],
        leaves.share[kept],
        leaves.proved[kept],
    )
    low, high = leaves.low - whole / 2, leaves.high + whole / 2
    ends = np.array([low.min(axis=0), high.max(axis=0)])
    span = np.where(ends[1] > ends[0], ends[1] - ends[0], np.inf)
    start, end = (low - ends[0]) / span, np.where(span < np.inf, (high - ends[0]) / span, 1)
    # The inputs along which the open part is furthest from even, and then those cut most.
    uneven = [np.ptp(open_shares(leaves, start, end, [k])) for k in range(len(span))]
    shown = sorted(np.lexsort(((end - start).mean(axis=0), -np.round(uneven, 6)))[:2].tolist())
    names = [list(specs.inputs.items())[k] for k in shown]
    draw = partial(_draw, open_shares(leaves, start, end, shown), names, ends[:, shown])
    note = (
        f"Not checked: of the boxes of a new search, {leaves.proved.sum():,} got a proof and "
        f"{(~leaves.proved).sum():,} stayed open. There the claims fail, or the spec needs no more."
    )
    if len(span) > 2:
        note += " Colour is the open share over all other inputs, taken uniformly."
    about = "A map of the proved and the open regions"
    return [picture([draw], about, "from a new search", 3.6), aside(note)]


def open_shares(leaves: Leaves, start: Floats, end: Floats, shown: list[int]) -> Floats:
    """For each pixel along one or two inputs, its share that is open. Ends are from 0 to 1."""
    start, end = start[~leaves.proved], end[~leaves.proved]
    weight = np.delete(end - start, shown, axis=1).prod(axis=1)
    edges, total = np.arange(_PIXELS + 1.0), np.zeros((_PIXELS,) * len(shown))
    for first in range(0, len(weight), 4096):
        part = slice(first, first + 4096)
        across, *down = (
            np.diff(np.clip(edges, _PIXELS * start[part, k, None], _PIXELS * end[part, k, None]))
            for k in shown
        )
        total += (down[0].T * weight[part] if down else weight[part]) @ across
    return total


def _draw(shares: Floats, names: list[tuple[str, Range]], ends: Floats, axes: Axes) -> None:
    sides = [*ends.T, [0, 1]]
    image = axes.imshow(
        np.atleast_2d(shares) * 100,
        _COLOURS,
        vmin=0,
        vmax=max(100 * shares.max(), 0.1),
        origin="lower",
        aspect="auto",
        interpolation="none",
        extent=(sides[0][0], sides[0][1], sides[1][0], sides[1][1]),
    )
    for (name, side), places, which in zip(names, ends.T, "xy", strict=False):
        mark_values(axes, name, side, places + side.integer * np.array([0.5, -0.5]), which)
    axes.yaxis.set_visible(len(names) > 1)
    axes.figure.colorbar(image, label="open, %  (green: all proved)")
