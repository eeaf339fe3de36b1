"""Where the time of training goes, and how quality moves meanwhile."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from matplotlib.figure import Figure

from bench.training.runs import METHODS
from bench.training.tables import Row, average, grouped

_TRAINING, _SEARCHING = "#9ecae1", "#e6550d"


def draw(runs: Sequence[Row], folder: Path) -> None:
    _ablation(runs).savefig(folder / "ablation.png", dpi=80)
    _course(runs).savefig(folder / "course.png", dpi=80)


def _ablation(runs: Sequence[Row]) -> Figure:
    groups = grouped(runs)
    figure, rows = Figure((13, 6), layout="constrained"), len({shapes for shapes, _ in groups})
    grid = figure.subplots(rows, len(groups) // rows, squeeze=False, sharex=True, sharey=True)
    for axes, ((shapes, name), methods) in zip(grid.flat, groups.items(), strict=True):
        labels = [each for each in METHODS if each in methods]
        total, searching = (
            [average(methods[m], k) for m in labels] for k in ("seconds", "searching")
        )
        training = [a - b for a, b in zip(total, searching, strict=True)]
        axes.bar(labels, training, color=_TRAINING, label="training")
        bars = axes.bar(labels, searching, bottom=training, color=_SEARCHING, label="verifying")
        late = [any(run.get("proved") is False for run in methods[each]) for each in labels]
        axes.bar_label(bars, ["TO" * each for each in late])
        axes.set(title=f"{name}, {shapes}", ylabel="seconds", ylim=(0, 135))
        axes.tick_params("x", labelrotation=60)
        axes.label_outer()
    grid[0, 0].legend()
    return figure


def _course(runs: Sequence[Row]) -> Figure:
    own = [run for run in runs if "course" in run and (run["shapes"], run["seed"]) == ("ours", 0)]
    figure = Figure((13, 3), layout="constrained")
    for axes, run in zip(figure.subplots(1, len(own), squeeze=False).flat, own, strict=True):
        for (start, before, *_), (end, after, _) in pairwise(run["course"]):
            axes.axvspan(start, end - after + before, color=_TRAINING, linewidth=0)
            axes.axvspan(end - after + before, end, color=_SEARCHING, linewidth=0)
        seconds, _, quality = zip(*run["course"][1:], strict=True)
        axes.plot(seconds, quality, "ko-")
        measure = "q-error, p95" if run["application"] == "cardinality" else "accuracy"
        axes.set(title=run["application"], xlabel="seconds", ylabel=measure)
    return figure
