"""A picture of a closed loop's enclosure, with simulations inside it."""

import io
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from ouroboros.closed_loop import ClosedLoop
from ouroboros.errors import choice
from ouroboros.files import PathLike, write_atomically
from ouroboros.specs.expressions import named
from ouroboros.verify import LoopResult

_MOST_STATES, _MOST_RUNS = 16, 40


def confirm_plottable(path: PathLike) -> str:
    """Returns the format."""
    return choice("format of a plot", Path(path).suffix[1:], ["png", "svg", "pdf"])


def _levels(loop: ClosedLoop, state: int, until: float) -> Iterator[tuple[float, float, float]]:
    """From when, until when and at what value a goal bounds that state alone."""
    for ((value, _), *others), start, end, *_ in loop.margins:
        parts = value.operands if value.kind == "sum" else (value,)
        if not others and list(parts) == [named(list(loop.initial)[state])]:
            yield float(start), float(end), float(-value.constant / (value.weights or (1,))[0])
    for goal, bounded, level, _ in loop.discrete.bounds() if loop.discrete else ():
        if bounded == state:
            last = until if goal.last is None else float(goal.last * loop.period)
            yield float(goal.first * loop.period), last, level


def save_plot(loop: ClosedLoop, result: LoopResult, path: PathLike) -> None:
    """Each state against time, with the goals that bound it alone."""
    kind = confirm_plottable(path)
    names = list(loop.initial)[:_MOST_STATES]
    columns = min(len(names), 2 if len(names) <= 4 else 4)
    rows = -(-len(names) // columns)
    figure = Figure(figsize=(4.2 * columns, 2.6 * rows + 0.5), layout="constrained")
    stride = max(result.simulated.shape[2] // _MOST_RUNS, 1)
    for k, name in enumerate(names):
        axes = figure.add_subplot(rows, columns, k + 1, xlabel="t")
        axes.set_ylabel(name, parse_math=False)
        for tube in (each for each in result.tubes if each.start):
            low, high = (np.repeat(np.array(ends)[:, k], 2) for ends in (tube.low, tube.high))
            times = np.ravel([tube.start, tube.end], "F")
            axes.fill_between(times, low, high, color="#a9c9ea", lw=0, label="enclosure")
        runs = result.simulated[:, k, ::stride]
        axes.plot(
            result.times,
            np.where(np.abs(runs) < 1e100, runs, np.nan),
            "k",
            lw=0.3,
            label="simulations",
        )
        for start, end, level in _levels(loop, k, float(result.times.max(initial=0))):
            axes.plot([start, end], [level] * 2, "g_-", lw=2, ms=10, label="goal")
        if found := result.counterexample:
            axes.plot(found.times, found.states[:, k], "r", lw=1.5, label="counterexample")
    drawn = (axes.get_legend_handles_labels() for axes in figure.axes)
    legend = {label: handle for pair in drawn for handle, label in zip(*pair, strict=True)}
    title = result.verdict + " of the float32 copy" * result.converted
    title += "; with a certificate" if result.model else "; not checked by a certificate"
    figure.legend(legend.values(), legend, loc="outside upper center", ncols=4, title=title)
    picture = io.BytesIO()
    figure.savefig(picture, format=kind)
    write_atomically(path, picture.getvalue())
