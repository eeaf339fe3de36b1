"""Drafts a task file from a table."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

import numpy as np

from ouroboros.arrays import Floats
from ouroboros.errors import InputError, place
from ouroboros.files import PathLike
from ouroboros.formats.tables.columns import locate
from ouroboros.formats.tables.reader import peek, read_table, read_texts
from ouroboros.formats.tables.table import OPTIONS, Asked, TableFile
from ouroboros.graph.dense import MAX_WIDTH
from ouroboros.resolution import blurred, log_floor
from ouroboros.specs.claims import Claim
from ouroboros.specs.kinds import as_names
from ouroboros.specs.ranges import MAX_WHOLE, Range
from ouroboros.trends import ranks, trends

_MOST_CLASSES = 100
_SIGNED = 'weights = "signed"  # Monotone by construction. "free" may fit better, and takes longer.'
_IDENTIFIER = re.compile(r"(.*[\s_-])?id|index|row|rowid|unnamed: \d+", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class _Target:
    objective: str
    why: str
    outputs: Sequence[str]
    values: Floats  # What the outputs should be, or classes.


def draft_task(data: PathLike, target: str, *, folder: PathLike = ".") -> str:
    """The text of a commented task file, to be saved in `folder`. Its specs are suggestions."""
    numeric = peek(data, target)
    with place(data):
        target = list(numeric)[locate(list(numeric), [target])[0]]
        left_out = {name: "it does not hold numbers" for name in numeric if not numeric[name]}
        names = as_names("columns", [name for name in numeric if numeric[name] and name != target])
    if numeric[target]:
        table = read_table(data, [*names, target])
        table, aim = table[:, :-1], _numbers(target, table[:, -1])
    else:
        labels, table = read_texts(data, Asked(names, [target]))
        with place(f"{data}: column {target!r}"):
            aim = _classes(list(map(str, labels)))
    for name, column in zip(names, table.T, strict=True):
        if column.min() == column.max():
            left_out[name] = "it never changes"
        elif _IDENTIFIER.fullmatch(name) and len(np.unique(column)) == len(column):
            left_out[name] = "it looks like an identifier"
    left_out.pop(target, None)
    table = table[:, [name not in left_out for name in names]]
    names = tuple(name for name in names if name not in left_out)
    if not 0 < len(names) <= MAX_WIDTH:
        raise InputError(
            f"{data}: a task needs 1 to {MAX_WIDTH} columns of numbers that vary, besides the "
            f"target; it has {len(names)}"
        )
    ways = trends(table, aim.values) if len(aim.outputs) == 1 else [0] * len(names)
    told, shuffle = TableFile.of(data), _is_sorted(table, aim)
    path = os.path.relpath(Path(data).parent.resolve() / Path(data).name, Path(folder).resolve())
    lines = [
        f"# A first task, drafted from {len(table):,} rows. docs/reference/tasks.md has every key.",
        f"outputs = {_text(aim.outputs)}",
        "",
        "# The proof covers these ranges, and the runtime refuses or clamps all else. They are the",
        "# least and greatest values in the data: widen them to what can really occur.",
        "[inputs]",
        *(
            f"{_key(name)} = {_range(name, each)}{_warning(each)}"
            for name, each in zip(names, table.T, strict=True)
        ),
        *(f"# Left out {_text(name)}: {why}." for name, why in left_out.items()),
        "",
        "[data]",
        f"path = {_text(Path(path).as_posix())}",
        f"target = {_text(target)}",
        *(f"{k} = {_text(v)}" for k in OPTIONS if (v := getattr(told, k)) is not None),
        f"holdout = 0.2  # {'These' if shuffle else 'The last'} rows only measure quality.",
        *["shuffle = true  # The file is sorted, so its last rows are not typical."] * shuffle,
        "",
        "[model]",
        "hidden = [32, 32]",
        *[_SIGNED] * any(ways),
        "",
        "[train]",
        f'objective = "{aim.objective}"  # {aim.why}',
        "",
        *(_monotonicity(names, ways, aim) if any(ways) else ["# No input has a clear trend.", ""]),
        *_reachability(names, table, aim, active=not any(ways)),
    ]
    return "\n".join(lines) + "\n"


def _numbers(name: str, values: Floats) -> _Target:
    if not len(values) or values.min() == values.max():
        raise InputError(f"the target {name!r} never changes, so there is nothing to learn")
    if np.isin(values, (0, 1)).all():
        return _Target("binary", "The output is a logit: above 0 means 1.", [name], values)
    low, median, high = np.quantile(values, [0.1, 0.5, 0.99])
    if values.min() >= 0:
        floor = log_floor(values)
        if median >= floor and high >= 10 * median and high >= 100 * max(low, floor):
            why = "The target spans orders of magnitude, so the output is its logarithm."
            values = np.log(np.maximum(values, floor))
            return _Target("log-regression", why, [f"log_{name}"], values)
    if why := blurred(values):
        raise InputError(f"the target {name!r}: {why}")
    return _Target("regression", 'Or "binary", with a threshold.', [name], values)


def _classes(labels: Sequence[str]) -> _Target:
    spellings: dict[str, str] = {}
    named = [spellings.setdefault(each.strip().casefold(), each.strip()) for each in labels]
    if "" in named:
        raise InputError(f"row {named.index('') + 1}: the cell is empty")
    classes, values = np.unique(named, return_inverse=True)
    if not 2 <= len(classes) <= _MOST_CLASSES:
        raise InputError(f"as classes it needs 2 to {_MOST_CLASSES} values, not {len(classes):,}")
    if len(classes) > max(len(named) / 2, 4):
        raise InputError(
            f"cells such as {named[0][:40]!r} are no numbers, and too varied for classes"
        )
    outputs = as_names("classes", classes.tolist())
    return _Target("classification", "One output for each class.", outputs, values.astype(float))


def _is_sorted(table: Floats, aim: _Target) -> bool:
    """Whether the last fifth of the rows is unlike the rest: in a column, or by a class."""
    start = len(table) - max(len(table) // 5, 1)
    columns = [*table.T, aim.values]
    if not aim.objective.endswith("regression"):
        columns += [1.0 * (aim.values == k) for k in np.unique(aim.values)]
    for column in columns:
        ranked = ranks(column)
        move = abs(ranked[start:].mean() - ranked[:start].mean()) / ranked.std()
        if move > max(0.5, 4 / (len(table) - start) ** 0.5) or (np.diff(column) >= 0).all():
            return True
    return False


def _monotonicity(names: Sequence[str], ways: Sequence[int], aim: _Target) -> Iterator[str]:
    yield "# The data suggests these trends. Keep those that must always hold, and remove the rest."
    yield from ("[[spec]]", 'name = "trends"', 'kind = "monotonicity"')
    yield f"output = {_text(aim.outputs[0])}"
    for key, way in (("increasing", 1), ("decreasing", -1)):
        if named := [name for name, each in zip(names, ways, strict=True) if each == way]:
            yield f"{key} = {_text(named)}"
    tolerance = 0.1 if aim.objective == "binary" else aim.values.std() / 100
    yield f"tolerance = {float(f'{tolerance:.1g}')}  # The most that it may move the wrong way."
    yield ""


def _reachability(names: Sequence[str], table: Floats, aim: _Target, active: bool) -> Iterator[str]:
    lines, output = ["[[spec]]", 'kind = "reachability"'], {aim.outputs[0]: Decimal(1)}
    if aim.objective.endswith("regression"):
        yield "# An example: the output stays near the range of the target."
        room = np.ptp(aim.values) / 2
        digits = 1 - int(np.floor(np.log10(room)))
        ends = (">=", aim.values.min() - room), ("<=", aim.values.max() + room)
        claims = [Claim(output, op, Decimal(str(round(float(end), digits)))) for op, end in ends]
        lines.append(f"then = {_text(list(map(str, claims)))}")
    else:
        yield "# An example: near a typical row of the commonest class, that class is the answer."
        common = int(np.bincount(aim.values.astype(int)).argmax())
        rows = table[aim.values == common]
        typical = rows[np.abs((rows - np.median(rows, 0)) / table.std(0)).sum(1).argmin()]
        near = rows[np.abs((rows - typical) / table.std(0)).max(1).argsort()[:3]]
        if aim.objective == "binary":
            lines.append(f"then = {_text([str(Claim(output, '<>'[common], Decimal(0)))])}")
        else:
            lines.append(f"class_in = {_text([aim.outputs[common]])}")
        lines.append("[spec.when]")
        lines += [
            f"{_key(name)} = {Range(column.min(), column.max())}"
            for name, column in zip(names, near.T, strict=True)
        ]
    yield from (line if active else f"# {line}" for line in lines)


def _range(name: str, column: Floats) -> str:
    whole = bool((column == np.floor(column)).all() and np.abs(column).max() < MAX_WHOLE)
    with place(f"column {name!r}"):
        side = Range(column.min(), column.max())
    return f"{{ range = {side}, integer = true }}" if whole else str(side)


def _warning(column: Floats) -> str:
    return f"  # Training refuses this: {why}." if (why := blurred(column)) else ""


def _text(value: str | int | Sequence[str]) -> str:
    """TOML's strings are JSON's, but may not hold DEL."""
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else _text(name)
