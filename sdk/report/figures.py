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

from ouroboros.report.markup import Markup, tag
from ouroboros.specs.names import printable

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
    panels: Sequence[Callable[[Axes], None]], about: str, origin: str, height: float = 2.5
) -> Markup:
    """The checker vouches for no picture, so each says on its face what its `origin` is."""
    with matplotlib.rc_context(_SETTINGS), warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore", UserWarning)  # The browser has the glyphs that it lacks.
        figure = Figure(figsize=(min(5 * len(panels), 10), height + 0.2), layout="constrained")
        for k, draw in enumerate(panels, 1):
            draw(figure.add_subplot(1, len(panels), k))
        figure.suptitle(f"Not checked: {origin}", x=0, ha="left", size=8, color="#566270")
        drawn = io.BytesIO()
        figure.savefig(drawn, format="svg", metadata={"Date": None, "Creator": None})
    source = Markup(f"data:image/svg+xml;base64,{base64.b64encode(drawn.getvalue()).decode()}")
    return tag("img", src=source, alt=f"{about}. Not checked: {origin}")


def label(text: str) -> str:
    return printable(text if len(text) <= 40 else f"{text[:37]}...")
