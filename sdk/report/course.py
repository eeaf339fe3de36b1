"""Quality, and the course of training, as a bundle's notes state them."""

from collections.abc import Mapping
from contextlib import suppress
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from ouroboros.arrays import Floats
from ouroboros.bundles.stated_quality import CALIBRATION, MEASURES, quality_table
from ouroboros.bundles.writing import COURSE
from ouroboros.report.figures import BLUE, RED, label, picture
from ouroboros.report.markup import Markup, aside, table, tag


def quality(notes: Mapping[str, object]) -> list[Markup]:
    if not (rows := quality_table(notes)):
        return [tag("p", "Its maker states no quality.")]
    meanings = " ".join(f"{name}: {MEASURES[name]}." for name in rows[0][2:])
    note = "Measured by the maker, and not checked: it is no part of the guarantee."
    return [table(rows[0], rows[1:]), aside(f"{note} {meanings}"), *_calibration(notes)]


def _numbers(note: object) -> Floats:
    """A table; an empty one if the note is none."""
    with suppress(TypeError, ValueError, OverflowError):
        if (found := np.array(note, np.float64)).ndim == 2:
            return np.where(np.abs(found) < 1e100, found, np.nan)[:1000, :11]
    return np.zeros((0, 0))


def _calibration(notes: Mapping[str, object]) -> list[Markup]:
    if (pairs := _numbers(notes.get(CALIBRATION))).shape[1] != 2:
        return []

    def draw(axes: Axes) -> None:
        axes.plot(pairs[:, 0], pairs[:, 0], color="#8a949e", lw=1, label="perfect")
        axes.plot(*pairs.T, "o-", color=BLUE, label="this model")
        axes.set(xlabel="what the model says", ylabel="what is true, on average")
        axes.legend()

    note = (
        "Calibration. Each dot is a tenth of the rows, by the model's answer; held-out rows, if "
        "there are any. For a class, the answer is its chance."
    )
    return [picture([draw], "Calibration", "stated by its maker", 3), aside(note)]


def course(notes: Mapping[str, object]) -> list[Markup]:
    """Nothing vouches for notes, so they may hold anything."""
    if (rounds := _numbers(notes.get(COURSE))).shape[1] < 4:
        return []
    name = next((name for key in notes for name in MEASURES if key.endswith(name)), "quality")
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
