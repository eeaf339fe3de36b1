"""From the runs to their tables."""

from collections.abc import Iterator, Mapping, Sequence
from statistics import mean
from typing import Any

Row = dict[str, Any]
Methods = Mapping[str, Sequence[Row]]  # The runs of each, one for each seed.


def grouped(runs: Sequence[Row]) -> dict[tuple[str, str], Methods]:
    """By shapes and application."""
    found: dict[tuple[str, str], dict[str, list[Row]]] = {}
    for run in sorted(runs, key=lambda each: each["shapes"]):
        methods = found.setdefault((run["shapes"], run["application"]), {})
        methods.setdefault(run["method"], []).append(run)
    return dict(found)


def average(runs: Sequence[Row], key: str) -> float:
    return float(mean(run.get(key, 0) for run in runs))


def _finished(runs: Sequence[Row]) -> bool:
    return all(run.get("proved", True) for run in runs)


def _seconds(runs: Sequence[Row]) -> str:
    late = sum(not run.get("proved", True) for run in runs)
    return f"{average(runs, 'seconds'):.1f}" + f" ({late} of {len(runs)} timed out)" * bool(late)


def _speed_up(methods: Methods) -> float:
    return average(methods["vanilla"], "seconds") / average(methods["full"], "seconds")


def _times(methods: Methods) -> Row:
    order = ("plain", "vanilla", "spec data", "early rejection", "full")
    row = {method.capitalize(): _seconds(methods[method]) for method in order if method in methods}
    sign = "" if _finished(methods["vanilla"]) else "> "
    known = _finished(methods["full"])
    return row | {"Speed-up": f"{sign}{_speed_up(methods):.1f}" if known else "unknown"}


def _summary(groups: Sequence[Methods]) -> Iterator[Row]:
    kinds = {
        "Both loops always finished": (True, True, ""),
        "The vanilla loop timed out": (True, False, "> "),
        "The full loop timed out": (False, None, None),
    }
    for label, (full, vanilla, sign) in kinds.items():
        own = [each for each in groups if _finished(each["full"]) == full]
        if own := [each for each in own if vanilla in (None, _finished(each["vanilla"]))]:
            figure = "unknown" if sign is None else f"{sign}{mean(map(_speed_up, own)):.1f}"
            yield {"Rows in which": label, "Count": len(own), "Mean speed-up": figure}


def _accuracy(methods: Methods) -> Row:
    plain, full = (average(methods[each], "accuracy") for each in ("plain", "full"))
    row = {"Plain": f"{plain:.1f}%", "Full loop": f"{full:.1f}%", "Points": f"{full - plain:+.1f}"}
    if not _finished(methods["full"]):
        row["Full loop"] += " (not proved)"
    count = sum(run["met"][1] for run in methods["full"])
    row["Counterexamples"] = f"{count:,}"
    for label, method in (("Plain meets", "plain"), ("Full loop meets", "full")):
        row[label] = f"{sum(run['met'][0] for run in methods[method]) / count:.0%}" if count else ""
    return row


def training_tables(runs: Sequence[Row]) -> dict[str, list[Row]]:
    groups = [({"Shapes": s, "Application": name}, m) for (s, name), m in grouped(runs).items()]
    return {
        "times": [label | _times(methods) for label, methods in groups],
        "speed-ups": list(_summary([methods for _, methods in groups])),
        "accuracy": [label | _accuracy(m) for label, m in groups if "met" in m["full"][0]],
    }
