"""Quality, and the course of training, as a bundle's notes state them."""

from collections.abc import Mapping
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from ouroboros.arrays import Floats
from ouroboros.bundles.writing import COURSE
from ouroboros.report.figures import BLUE, RED, label, picture
from ouroboros.report.markup import Markup, aside, table, tag

_MEASURES = {
    "accuracy": "share of answers that are right",
    "rmse": "root mean square error",
    "max_error": "largest error",
    "q_error_p95": "ratio of estimate and truth, 95th percentile",
    "q_error_p50": "ratio of estimate and truth, median",
}


def _figure(note: object) -> str:
    """Text in the place of a number could say anything."""
    return str(note)[:40] if isinstance(note, int | float) else "?"


def quality(notes: Mapping[str, object]) -> list[Markup]:
    rows = [
        (
            name,
            _figure(notes[f"{part}_{name}"]),
            meaning,
            f"{_figure(notes.get(f'{part}_rows'))} {words}",
        )
        for part, words in (("held_out", "held-out rows"), ("training", "training rows"))
        for name, meaning in _MEASURES.items()
        if f"{part}_{name}" in notes
    ]
    if not rows:
        return [tag("p", "Its maker states no quality.")]
    note = "Measured by the maker. It is no part of the guarantee, and the checker does not see it."
    return [table(["Measure", "Value, not checked", "Meaning", "On"], rows), aside(note)]


def course(notes: Mapping[str, object]) -> list[Markup]:
    """Nothing vouches for notes, so they may hold anything."""
    try:
        rounds = np.array(notes.get(COURSE, []), np.float64)
    except (TypeError, ValueError, OverflowError):
        return []
    if rounds.ndim != 2 or rounds.shape[1] < 4 or not len(rounds):
        return []
    rounds = np.where(np.abs(rounds) < 1e100, rounds, np.nan)[:1000, :11]
    name = next((each for each in _MEASURES if any(key.endswith(each) for key in notes)), "quality")
    panels = [partial(_quality, rounds, name), partial(_shares, rounds), partial(_found, rounds)]
    note = (
        "Stated by its maker, and not checked. Each round trains, and then searches for a proof. A "
        "round with no dot in the middle was rejected early: earlier counterexamples still failed."
    )
    return [picture(panels, "The course of training", "stated by its maker"), aside(note)]


def _by_round(axes: Axes, name: str) -> None:
    axes.set(xlabel="round", ylabel=label(name))
    axes.locator_params("x", integer=True, min_n_ticks=1)


def _quality(rounds: Floats, name: str, axes: Axes) -> None:
    axes.plot(rounds[:, 0], rounds[:, 1], ".-", color=BLUE)
    _by_round(axes, name)


def _shares(rounds: Floats, axes: Axes) -> None:
    searched = rounds[~np.isnan(rounds[:, 3])]
    for k, shares in enumerate(searched[:, 3:].T, 1):
        axes.plot(searched[:, 0], 100 * shares, ".-", lw=1, label=f"spec {k}")
    axes.legend(ncols=2, fontsize=8)
    _by_round(axes, "% proved, by the search")


def _found(rounds: Floats, axes: Axes) -> None:
    axes.bar(rounds[:, 0], np.nan_to_num(rounds[:, 2]), color=RED)
    axes.set_ylim(0, max(axes.get_ylim()[1], 1))
    _by_round(axes, "counterexamples")
