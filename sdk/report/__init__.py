"""One self-contained page on a bundle, or on a run that made none."""

from ouroboros.report.page import save_report

__all__ = ["save_report"]
