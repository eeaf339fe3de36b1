"""Things to look at: a page on a bundle or a run, and a picture of a closed loop."""

from ouroboros.report.loop_plot import save_plot
from ouroboros.report.page import save_report

__all__ = ["save_plot", "save_report"]
