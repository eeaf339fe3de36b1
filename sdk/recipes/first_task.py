"""Drafts a task file from a table."""

import json
import logging
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

import numpy as np

from ouroboros.arrays import Floats
from ouroboros.errors import InputError, place
from ouroboros.files import PathLike
from ouroboros.formats.tables.columns import locate
from ouroboros.formats.tables.reader import peek
from ouroboros.formats.tables.table import OPTIONS, TableFile
from ouroboros.graph.dense import MAX_WIDTH
from ouroboros.recipes.column_kinds import Found, read_kinds
from ouroboros.resolution import blurred, log_floor
from ouroboros.specs.claims import Claim
from ouroboros.specs.names import as_names
from ouroboros.specs.ranges import BOOLEAN, Range
from ouroboros.trends import ranks, trends

log = logging.getLogger("ouroboros.init")

_MOST_CLASSES, _MOST_LOGIT, _MOST_ROWS = 100, 30, 100_000


@dataclass(frozen=True, eq=False)
class _Target:
    objective: str
    why: str
    outputs: Sequence[str]
    values: Floats  # What the outputs should be, or classes.
    positive: str | None = None
    floor: str = ""  # The name of a spec that the output is not negative, if it is not.


def draft_task(data: PathLike, target: str, *, folder: PathLike = ".") -> str:
    """The text of a commented task file, to be saved in `folder`. Its specs are suggestions."""
    samples = peek(data, target)
    with place(data):
        target = list(samples)[locate(list(samples), [target])[0]]
        as_names("columns", samples)
    columns = read_kinds(data, samples)
    known = ~np.isnan(columns[target].values)
    with place(f"{data}: the target {target!r}"):
        aim = _aim(target, columns.pop(target))
    inputs = {name: each.side for name, each in columns.items() if each.side and not each.useless}
    if not 0 < len(inputs) <= MAX_WIDTH:
        raise InputError(
            f"{data}: a task needs 1 to {MAX_WIDTH} columns of numbers, dates or categories that "
            f"vary, besides the target; it has {len(inputs)}"
        )
    left_out = {name: each.useless for name, each in columns.items() if each.useless}
    for name, why in left_out.items():
        log.warning("left out the column %r: %s", name, why)
    if not known.all():
        log.warning("%s rows have no target, and training leaves them out", f"{(~known).sum():,}")

    picks = slice(None, None, len(aim.values) // _MOST_ROWS + 1)
    table = np.column_stack([columns[name].values[known][picks] for name in inputs])
    unordered = [bool(side.categories) for side in inputs.values()]
    ways = trends(table, aim.values[picks], unordered) if len(aim.outputs) == 1 else []
    told, shuffle = TableFile.of(data), _is_sorted(table, aim.values[picks], aim.objective)
    path = os.path.relpath(Path(data).parent.resolve() / Path(data).name, Path(folder).resolve())
    lines = [
        f"# A first task, drafted from {len(known):,} rows. docs/reference/tasks.md has every key.",
        f"outputs = {_text(aim.outputs)}",
        "",
        "# The proof covers these values, and the runtime refuses or clamps all others. They are",
        "# what the data holds: widen them to what can really occur. Any input can take",
        "# missing = true.",
        "[inputs]",
        *(f"{_key(name)} = {_input(side)}" for name, side in inputs.items()),
        *(f"# Left out {_text(name)}: {why}." for name, why in left_out.items()),
        "",
        "[data]",
        f"path = {_text(Path(path).as_posix())}",
        f"target = {_text(target)}",
        *(f"{k} = {_text(v)}" for k in OPTIONS if (v := getattr(told, k)) is not None),
        f"holdout = 0.2  # {'These' if shuffle else 'The last'} rows only measure quality.",
        *["shuffle = true  # The file is sorted, so its last rows are not typical."] * shuffle,
        "",
        "[train]",
        f'objective = "{aim.objective}"  # {aim.why}',
        *([f"positive = {_text(aim.positive)}"] if aim.positive else []),
        "",
        *(_monotonicity(inputs, ways, aim) if any(ways) else ["# No input has a clear trend.", ""]),
        *(_not_negative(aim) if aim.floor else []),
        *_bounds(aim, active=not (any(ways) or aim.floor)),
    ]
    return "\n".join(lines) + "\n"


def _aim(name: str, column: Found) -> _Target:
    values, side = column.values[~np.isnan(column.values)], column.side
    if not len(values) or values.min() == values.max():
        raise InputError("it never changes, so there is nothing to learn")
    if side is None or side.time:
        raise InputError(column.useless or "it holds dates or times: learn a duration instead")
    if side.categories:
        return _classes(name, side.categories, values)
    low, high = values.min(), values.max()
    if np.isin(values, (low, high)).all():
        positive = None if (low, high) == (0, 1) else f"{high:.15g}"
        why = f"The output is a logit: above 0 means {high:.15g}."
        return _Target("binary", why, [name], 1.0 * (values == high), positive)
    if low >= 0 and _spans_orders(values):
        why = "The target spans orders of magnitude, so the output is its logarithm."
        logs = np.log(np.maximum(values, log_floor(values)))
        return _Target(
            "log-regression", why, [f"log_{name}"], logs, floor="at least 1" * side.integer
        )
    if why := blurred(values):
        raise InputError(why)
    why = 'Or "binary", with a threshold.'
    return _Target("regression", why, [name], values, floor="never negative" * bool(low >= 0))


def _spans_orders(values: Floats) -> bool:
    (low, median, high), floor = np.quantile(values, [0.1, 0.5, 0.99]), log_floor(values)
    return bool(median >= floor and high >= 10 * median and high >= 100 * max(low, floor))


def _classes(name: str, classes: Sequence[str], codes: Floats) -> _Target:
    if len(classes) > _MOST_CLASSES:
        raise InputError(f"as classes it needs 2 to {_MOST_CLASSES} values, not {len(classes):,}")
    if len(classes) > 2:
        return _Target("classification", "One output for each class.", classes, codes)
    is_yes = [each.lower() in ("true", "t", "yes", "y") for each in classes]
    yes = is_yes.index(True) if any(is_yes) else int(codes.mean() <= 0.5)  # Or else the rarer.
    why = "The output is a logit: above 0 means the value below."
    return _Target("binary", why, [name], 1.0 * (codes == yes), classes[yes])


def _is_sorted(table: Floats, target: Floats, objective: str) -> bool:
    """Whether the last fifth of the rows is unlike the rest: in a column, or by a class."""
    start = len(table) - max(len(table) // 5, 1)
    columns = [*table.T, target]
    if objective == "classification":
        columns += [1.0 * (target == k) for k in np.unique(target)]
    for column in columns:
        if not (ranked := ranks(column)).std():
            continue
        move = abs(ranked[start:].mean() - ranked[:start].mean()) / ranked.std()
        is_grouped = np.count_nonzero(np.diff(ranked)) < min(
            len(np.unique(ranked)), len(ranked) / 4
        )
        if (
            move > max(0.5, 4 / (len(table) - start) ** 0.5)
            or (np.diff(column) >= 0).all()
            or is_grouped
        ):
            return True
    return False


def _monotonicity(inputs: Mapping[str, Range], ways: Sequence[int], aim: _Target) -> Iterator[str]:
    yield "# The data suggests these trends. Keep those that must always hold, and remove the rest."
    yield from ("[[spec]]", 'name = "trends"', 'kind = "monotonicity"')
    yield f"output = {_text(aim.outputs[0])}"
    for key, way in (("increasing", 1), ("decreasing", -1)):
        if named := [name for name, each in zip(inputs, ways, strict=True) if each == way]:
            yield f"{key} = {_text(named)}"
    tolerance = 0.1 if aim.objective == "binary" else aim.values.std() / 100
    yield f"tolerance = {float(f'{tolerance:.1g}')}  # The most that it may move the wrong way."
    yield ""


def _not_negative(aim: _Target) -> Iterator[str]:
    yield from ("[[spec]]", f"name = {_text(aim.floor)}", 'kind = "reachability"')
    yield from (f"then = {_text([str(Claim({aim.outputs[0]: Decimal(1)}, '>=', Decimal(0)))])}", "")


def _bounds(aim: _Target, active: bool) -> Iterator[str]:
    if aim.objective.endswith("regression"):
        yield "# An example: the output stays near the range of the target."
        room = np.ptp(aim.values) / 2
        digits = 1 - int(np.floor(np.log10(room)))
        ends = [
            round(float(end), digits) for end in (aim.values.min() - room, aim.values.max() + room)
        ]
    else:
        yield "# An example: no answer is ever certain. `when` would keep a spec to some inputs."
        ends = [-_MOST_LOGIT, _MOST_LOGIT]
    claims = [
        str(Claim({output: Decimal(1)}, op, Decimal(str(end))))
        for output in aim.outputs
        for op, end in zip((">=", "<="), ends, strict=True)
    ]
    lines = ["[[spec]]", 'kind = "reachability"', f"then = {_text(claims)}"]
    yield from (line if active else f"# {line}" for line in lines)


def _input(side: Range) -> str:
    if side.categories:
        keys = [
            "boolean = true"
            if side.categories == BOOLEAN
            else f"categories = {_text(side.categories)}"
        ]
    else:
        keys = [f"range = {side.but(missing=False)}", *["integer = true"] * side.integer]
    keys += ["missing = true"] * side.missing
    return f"{{ {', '.join(keys)} }}" if side.categories or len(keys) > 1 else str(side)


def _text(value: str | int | Sequence[str]) -> str:
    """TOML's strings are JSON's, but may not hold DEL."""
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else _text(name)
