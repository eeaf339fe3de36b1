"""What each input does to a model's answer."""

from functools import partial

import numpy as np
from matplotlib.axes import Axes

from ouroboros.arrays import Floats
from ouroboros.graph.integers import AnyNetwork
from ouroboros.report.figures import BLUE, label, mark_values, picture
from ouroboros.report.markup import Markup, aside
from ouroboros.specs.ranges import Range, ends_of
from ouroboros.specs.spec_set import SpecSet

_ROWS, _POINTS, _ACROSS, _MOST_INPUTS, _MOST_OUTPUTS, _MOST_CATEGORIES = 64, 48, 4, 64, 6, 24


def input_curves(network: AnyNetwork, specs: SpecSet) -> list[Markup]:
    """A bundle has no rows. But knots lie where the rows did, so they make typical points."""
    if not network.encoder:
        return []
    sides, random = list(specs.inputs.values()), np.random.default_rng(0)
    knots = [
        np.unique(table.user_knots.clip(*ends))
        for table, ends in zip(network.encoder.tables, ends_of(specs.inputs).T, strict=True)
    ]
    middles = (
        each[1:-1] if len(each) > 8 and not s.categories else each
        for each, s in zip(knots, sides, strict=True)
    )
    rows = np.column_stack([random.choice(each, _ROWS) for each in middles])
    panels, effects = [], []
    for k, (name, side) in enumerate(list(specs.inputs.items())[:_MOST_INPUTS]):
        places = _places(side, knots[k])
        moved = np.repeat(rows[None], len(places), axis=0)
        moved[:, :, k] = places[:, None]
        means = network(moved.reshape(-1, len(sides))).reshape(len(places), _ROWS, -1).mean(axis=1)
        effects.append(means[:, :_MOST_OUTPUTS].astype(np.float64))
        panels.append(partial(_draw, name, side, places, effects[-1], specs.outputs, k == 0))
    view = np.nanmin(np.vstack(effects)), np.nanmax(np.vstack(effects))
    panels = [partial(each, view) for each in panels]
    about = "The answer along each input", "sample points"
    note = (
        "Each curve is the mean answer as one input moves, over points that the others typically "
        "take. All share one scale. A dashed line is the answer where the input is missing."
    )
    lines = (panels[k : k + _ACROSS] for k in range(0, len(panels), _ACROSS))
    return [*(picture(line, *about, 2.2, _ACROSS) for line in lines), aside(note)]


def _places(side: Range, knots: Floats) -> Floats:
    if side.categories:
        places = np.arange(float(min(len(side.categories), _MOST_CATEGORIES)))
    else:
        places = np.r_[
            np.linspace(knots[0], knots[-1], _POINTS), knots[:: len(knots) // _POINTS + 1]
        ]
        places = np.unique(places.round() if side.integer else places)
    return np.append(places, [np.nan] * side.missing)


def _draw(
    name: str,
    side: Range,
    places: Floats,
    means: Floats,
    outputs: tuple[str, ...],
    is_first: bool,
    view: tuple[float, float],
    axes: Axes,
) -> None:
    for output, values in zip(outputs, means.T, strict=False):
        colour = BLUE if len(outputs) == 1 else None
        style = "o" if side.categories else "-"
        (line,) = axes.plot(places, values, style, color=colour, ms=4, label=label(output))
        if side.missing:
            axes.axhline(values[-1], color=line.get_color(), ls="--", lw=0.8)
    if np.isfinite(view).all() and view[0] < view[1]:
        axes.set_ylim(np.array(view) + np.ptp(view) * np.array([-0.05, 0.05]))
    present = places[~np.isnan(places)]
    sizes = np.abs(present[present != 0])
    if len(sizes) > _MOST_CATEGORIES and np.quantile(sizes, 0.2) < sizes.max() / 50:  # A long tail.
        axes.set_xscale("symlog", linthresh=10 ** np.floor(np.log10(np.quantile(sizes, 0.1))))
    mark_values(axes, name, side, present)
    if len(outputs) == 1:
        axes.set_ylabel(label(outputs[0]))
    elif is_first:
        axes.legend(fontsize=7)
