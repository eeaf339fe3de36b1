"""Rows of panels, as pictures inside the page."""

import base64
import io
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ouroboros.arrays import Floats
from ouroboros.report.markup import Markup, tag
from ouroboros.specs.names import printable
from ouroboros.specs.ranges import Range

BLUE, GREEN, AMBER, RED = "#2b6cb0", "#1a7f4b", "#e39a1b", "#c0362c"
_SETTINGS: Any = {
    "text.parse_math": False,  # A name with dollar signs stays text.
    "text.usetex": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "ouroboros",  # The same bundle gives the same page.
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.limits": (-4, 6),
    "axes.formatter.useoffset": False,
    "legend.frameon": False,
}


def picture(
    panels: Sequence[Callable[[Axes], None]],
    about: str,
    origin: str,
    height: float = 2.5,
    across: int = 0,
) -> Markup:
    """The checker vouches for no picture, so each says on its face what its `origin` is. It has
    room for `across` panels, or just for its own."""
    across = across or len(panels)
    with matplotlib.rc_context(_SETTINGS), warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore", UserWarning)  # The browser has the glyphs that it lacks.
        figure = Figure(figsize=(min(5 * across, 10), height + 0.2), layout="constrained")
        for k, draw in enumerate(panels, 1):
            draw(figure.add_subplot(1, across, k))
        figure.suptitle(f"Not checked: {origin}", x=0, ha="left", size=8, color="#566270")
        drawn = io.BytesIO()
        figure.savefig(drawn, format="svg", metadata={"Date": None, "Creator": None})
    source = Markup(f"data:image/svg+xml;base64,{base64.b64encode(drawn.getvalue()).decode()}")
    return tag("img", src=source, alt=f"{about}. Not checked: {origin}")


def mark_values(axes: Axes, name: str, side: Range, places: Floats, which: str = "x") -> None:
    """Labels an axis that shows an input at those places, in the user's own terms."""
    axis = axes.xaxis if which == "x" else axes.yaxis
    axis.set_label_text(label(name))
    if side.categories or side.time:
        ticks = np.linspace(places.min(), places.max(), 24 if side.categories else 3).round()
        ticks = np.unique(ticks.clip(0, len(side.categories) - 1) if side.categories else ticks)
        texts = [label(str(side.given(each)))[:16] for each in ticks]
        if side.time == "date" and np.ptp(places) > 4 * 86400:
            texts = [each[:10] for each in texts]
        slant = (45 if len(ticks) < 10 else 90) if which == "x" else 0
        axis.set_ticks(ticks, texts, fontsize=7, rotation=slant, ha="right")
    elif axis.get_scale() == "linear":
        axes.locator_params("x" if which == "x" else "y", nbins=4)


def label(text: str) -> str:
    return printable(text if len(text) <= 40 else f"{text[:37]}...")
