"""The quality that a bundle's notes state. Nothing vouches for notes, so they may hold anything."""

from collections.abc import Mapping

BASELINES = "baselines"  # A note: {rows: {baseline: {measure: value}}}
CALIBRATION = "calibration"  # A note: for each tenth of the rows, the mean estimate and target.

MEASURES = {
    "auc": "chance that a yes scores above a no",
    "log_loss": "mean surprise at the truth; a coin has 0.693",
    "accuracy": "share of answers that are right",
    "q_error_p95": "ratio of estimate and truth, 95th percentile",
    "q_error_p50": "ratio of estimate and truth, median",
    "q_error_p99": "ratio of estimate and truth, 99th percentile",
    "r2": "share of the variance that is explained",
    "rmse": "root mean square error",
    "max_error": "largest error",
}
PARTS = {"held_out": "held out", "training": "training"}
QUALITY_NOTES = {BASELINES, CALIBRATION, *(f"{p}_{name}" for p in PARTS for name in MEASURES)}


def quality_table(notes: Mapping[str, object]) -> list[list[str]]:
    """A header and its rows; or nothing."""
    names = [name for name in MEASURES if any(f"{part}_{name}" in notes for part in PARTS)]
    rows = [["rows", "model", *names]]
    for part, words in PARTS.items():
        own = {name: notes[key] for name in names if (key := f"{part}_{name}") in notes}
        others = {who: _inside(notes, BASELINES, part, who) for who in ("linear", "constant")}
        for who, found in {"this one": own, **others}.items():
            if own and found:
                figures = (figure(_inside(found, name)) for name in names)
                rows.append([f"{figure(notes.get(f'{part}_rows'))} {words}", who, *figures])
    return rows if names else []


def quality_lines(notes: Mapping[str, object]) -> list[str]:
    rows = quality_table(notes)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def figure(note: object) -> str:
    """Text in the place of a number could say anything."""
    if isinstance(note, int) and abs(note) < 10**15:
        return f"{note:,}"
    return f"{note:.4g}" if isinstance(note, float) else "?"


def _inside(note: object, *keys: str) -> object:
    for key in keys:
        note = note.get(key) if isinstance(note, Mapping) else None
    return note
