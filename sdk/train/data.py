"""A task's rows, split into those to train on and those held out."""

import logging
import math
import os
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal

import numpy as np

from ouroboros.arrays import Flags, Floats, to_float32
from ouroboros.errors import InputError
from ouroboros.formats.tables.columns import pick_columns
from ouroboros.formats.tables.reader import read_table
from ouroboros.resolution import blurred, log_floor
from ouroboros.specs.ranges import ends_of
from ouroboros.task import Task

log = logging.getLogger("ouroboros.train")


@dataclass(frozen=True, eq=False)
class Rows:
    """Targets are what the outputs should be; 0 or 1 for `binary`; one class for classification."""

    inputs: Floats
    targets: Floats

    def __len__(self) -> int:
        return len(self.inputs)


@dataclass(frozen=True, eq=False)
class Data:
    training: Rows
    held_out: Rows
    outside: int  # Rows that were left out, because the runtime would refuse their inputs.


def load_data(
    task: Task, arithmetic: str = "float32", pause: Callable[[], None] = lambda: None
) -> Data:
    """`pause` is as for `read_table`."""
    names = list(task.specs.inputs)
    wanted = [*names, *task.target]
    classes = task.specs.outputs if task.objective == "classification" else ()
    if isinstance(task.data, str | os.PathLike):
        table = read_table(task.data, wanted, task.columns, classes, pause)
    else:
        table = pick_columns(task.data, wanted, task.columns, classes)
    if not len(table):
        raise InputError("the data has no rows")
    if not (fit := np.abs(table) < 1e30).all():
        row, column = np.argwhere(~fit)[0]
        raise InputError(
            f"row {row + 1}, column {wanted[column]!r}: {table[row, column]} is unusable"
        )

    inputs, targets = table[:, : len(names)], _targets(task, table[:, len(names) :])
    inside = _inside(task, inputs)
    _confirm_resolved(task, table[inside], arithmetic)
    held = _held_out(task, targets, inside)
    if not (inside & ~held).any():
        raise InputError("the holdout leaves no row inside the domain to train on")
    parts = (Rows(inputs[keep], targets[keep]) for keep in (inside & ~held, inside & held))
    return Data(next(parts), next(parts), int((~inside).sum()))


def _inside(task: Task, inputs: Floats) -> Flags:
    """As the runtime's guard has it."""
    low, high = ends_of(task.specs.inputs)
    integer = np.array([side.integer for side in task.specs.inputs.values()])
    rounded = to_float32(inputs)
    strays = (rounded < to_float32(low)) | (rounded > to_float32(high))
    if integer.any():
        strays |= integer & ((inputs != np.floor(inputs)) | (inputs < low) | (inputs > high))
    inside = np.asarray(~strays.any(axis=1))
    if 2 * inside.sum() < len(inside):
        name, side = list(task.specs.inputs.items())[worst := strays.sum(axis=0).argmax()]
        raise InputError(
            f"{(~inside).sum():,} of the {len(inside):,} rows are outside the domain. The task has "
            f"{name!r} {'whole and ' * side.integer}in {side}, and the data from "
            f"{inputs[:, worst].min():.9g} to {inputs[:, worst].max():.9g}: mend its range or its "
            "unit, or remove those rows"
        )
    return inside


def _confirm_resolved(task: Task, table: Floats, arithmetic: str) -> None:
    is_float = arithmetic != "int"
    rounded = [(name, is_float or not side.integer) for name, side in task.specs.inputs.items()]
    rounded += [(name, is_float and task.objective == "regression") for name in task.target]
    for (name, is_rounded), column in zip(rounded, table.T, strict=True):
        if is_rounded and (why := blurred(column)):
            is_whole = name in task.specs.inputs and task.specs.inputs[name].integer
            raise InputError(f"column {name!r}: {why}" + "; or use --arithmetic int" * is_whole)


def _held_out(task: Task, targets: Floats, inside: Flags) -> Flags:
    """The last rows, or random ones. If that takes most of a class, that share of each class."""
    count, share = len(targets), Decimal(repr(task.holdout))
    order = np.random.default_rng(0).permutation(count) if task.shuffle else np.arange(count)
    held = np.zeros(count, np.bool_)
    held[order[count - math.ceil(share * count) :]] = True
    if task.objective not in ("binary", "classification") or not share:
        return held
    classes = [inside & (column == k) for column in targets.T for k in np.unique(column)]
    most = (1 + task.holdout) / 2
    if all((held & own).sum() <= most * own.sum() for own in classes):
        return held
    log.warning("the holdout would take most of a class, so it takes a share of each class")
    held[:] = False
    kinds = np.unique(np.c_[targets, inside][order], axis=0, return_inverse=True)[1].ravel()
    for kind in np.unique(kinds):
        rows = order[kinds == kind]
        held[rows[len(rows) - math.floor(share * len(rows)) :]] = True
    return held


def _targets(task: Task, raw: Floats) -> Floats:
    if task.objective == "log-regression":
        floors = [log_floor(column) for column in raw.T]
        for name, column, floor in zip(task.target, raw.T, floors, strict=True):
            if floor < 1 and not column.all():
                log.warning("a %r of 0 counts as %g, the least value above 0", name, floor)
        return np.log(np.maximum(raw, floors))
    if task.objective != "binary":
        return raw
    if task.threshold is None and not np.isin(raw, (0, 1)).all():
        raise InputError("the target is not only 0 and 1, so 'binary' needs a threshold")
    return (raw > (task.threshold or 0)).astype(np.float64)
