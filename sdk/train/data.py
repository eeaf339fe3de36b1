"""A task's rows, split into those to train on and those held out."""

import logging
import math
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property

import numpy as np

from ouroboros.arrays import Flags, Floats, Indices, to_float32
from ouroboros.errors import InputError
from ouroboros.formats.tables.cells import Answers, Classes, Column, Names, columns_of
from ouroboros.formats.tables.columns import pick_columns
from ouroboros.formats.tables.reader import read_table
from ouroboros.resolution import blurred, log_floor
from ouroboros.specs.assumptions import roughly_met
from ouroboros.specs.claims import spell_by_sides
from ouroboros.specs.names import listed
from ouroboros.specs.spec_set import SpecSet
from ouroboros.task import Task

log = logging.getLogger("ouroboros.train")


@dataclass(frozen=True, eq=False)
class Rows:
    """Targets are what the outputs should be; 0 or 1 for `binary`; one class for classification."""

    inputs: Floats  # As a network takes them.
    targets: Floats
    weights: Floats | None = None  # Above 0, with a mean near 1.

    def __len__(self) -> int:
        return len(self.inputs)

    def sample(self, most: int) -> "Rows":
        """The same ones each time."""
        if len(self) <= most:
            return self
        picks = np.sort(np.random.default_rng(0).permutation(len(self))[:most])
        weights = None if self.weights is None else self.weights[picks]
        return Rows(self.inputs[picks], self.targets[picks], weights)

    def draw(self, random: np.random.Generator, shape: int | tuple[int, int]) -> Indices:
        """Numbers of rows, each as likely as its weight."""
        if self.weights is None:
            return random.integers(len(self), size=shape)
        return np.asarray(self._odds.searchsorted(random.random(shape) * self._odds[-1]))

    @cached_property
    def _odds(self) -> Floats:
        assert self.weights is not None
        return np.cumsum(self.weights)


@dataclass(frozen=True, eq=False)
class Data:
    training: Rows
    held_out: Rows
    outside: int  # Rows that were left out, because the runtime would refuse their inputs.
    without_target: int = 0


def load_data(
    task: Task, arithmetic: str = "float32", pause: Callable[[], None] = lambda: None
) -> Data:
    """`pause` is as for `read_table`."""
    count, readers = len(task.specs.inputs), columns_of(task.specs.inputs, task.specs.inputs)
    readers += [_target_reader(task, name) for name in task.target]
    readers += [Column(task.weight)] if task.weight else []
    table = _read(task.data, readers, task.columns, pause)
    for reader, column in zip(readers, table.T, strict=True):
        _confirm_usable(reader, column, is_weight=reader.name == task.weight)
    raw = table[:, count : count + len(task.target)]
    known = np.asarray(~np.isnan(raw).any(axis=1))
    weights = table[:, -1] if task.weight else np.ones(len(table))
    if not (used := known & (weights > 0)).any():
        raise InputError("no row has a target" + " and a weight above 0" * bool(task.weight))

    targets = _targets(task, np.where(known[:, None], raw, raw[known][0]))
    inside = _inside(task.specs, task.is_plain, table, used)
    _confirm_resolved(task, table, inside, arithmetic)
    held = np.zeros(len(table), np.bool_)
    held[used] = _held_out(task, targets[used], inside[used])
    if not (inside & ~held).any():
        raise InputError("the holdout leaves no row inside the domain to train on")
    weights = weights / weights[inside & ~held].mean()
    parts = (
        Rows(
            _some_rows(table[:, :count], keep),
            targets[keep],
            weights[keep] if task.weight else None,
        )
        for keep in (inside & ~held, inside & held)
    )
    return Data(next(parts), next(parts), int((used & ~inside).sum()), int((~known).sum()))


def load_inputs(specs: SpecSet, data: object, pause: Callable[[], None]) -> tuple[Floats, int]:
    """Rows with no targets: those inside the domain, and how many others there are."""
    readers = columns_of(specs.inputs, specs.inputs)
    table = _read(data, readers, None, pause)
    for reader, column in zip(readers, table.T, strict=True):
        _confirm_usable(reader, column, is_weight=False)
    inside = _inside(specs, False, table, np.ones(len(table), np.bool_))
    return _some_rows(table, inside), int((~inside).sum())


def _read(
    data: object,
    readers: Sequence[Column],
    columns: Sequence[str] | None,
    pause: Callable[[], None],
) -> Floats:
    if isinstance(data, str | os.PathLike):
        table = read_table(data, readers, columns, pause)
    else:
        table = pick_columns(data, readers, columns)
    if not len(table):
        raise InputError("the data has no rows")
    return table


def _some_rows(table: Floats, keep: Flags) -> Floats:
    """With no copy if they are all together, since a table may take most of the memory."""
    kept = np.flatnonzero(keep)
    if len(kept) and kept[-1] - kept[0] + 1 == len(kept):
        return table[kept[0] : kept[-1] + 1]
    return np.asarray(table.T[:, kept].T)


def _target_reader(task: Task, name: str) -> Column:
    if task.objective == "classification":
        return Classes(name, task.specs.outputs)
    if task.objective == "binary" and task.threshold is None:
        return Answers(name, task.positive)
    return Column(name, missing=True)


def _confirm_usable(reader: Column, column: Floats, is_weight: bool) -> None:
    fit = (np.abs(column) < 1e30) | (np.isnan(column) & reader.missing)
    if not (fit := fit & ~(is_weight & (column < 0))).all():
        row = int(fit.argmin())
        advice = "; an input that may be absent needs missing = true" * bool(
            np.isnan(column[row]) and not is_weight
        )
        raise InputError(
            f"row {row + 1}, column {reader.name!r}: {column[row]} is unusable{advice}"
        )
    if isinstance(reader, Names) and reader.strangers:
        names = listed([repr(each[:40]) for each in reader.strangers], 6)
        log.warning("the task does not list these categories of %r: %s", reader.name, names)


def _inside(specs: SpecSet, is_plain: bool, table: Floats, used: Flags) -> Flags:
    """Those of the `used` rows that the runtime's guard admits."""
    inside, counts = used.copy(), []
    for side, column in zip(specs.inputs.values(), table.T, strict=False):
        ends = np.array([side.low, side.high], np.float64)
        exact = side.integer or side.time or (not is_plain and blurred(column[~np.isnan(column)]))
        seen, (low, high) = (column, ends) if exact else (to_float32(column), to_float32(ends))
        strays = (seen < low) | (seen > high) | (side.integer & (column > np.floor(column)))
        counts.append((strays & used).sum())
        inside &= ~strays
    for claim in specs.assume:
        columns = [list(specs.inputs).index(name) for name in claim.terms]
        broken = ~roughly_met([claim], list(claim.terms), table[:, columns])
        if 2 * (broken & used).sum() > used.sum():
            raise InputError(
                f"{(broken & used).sum():,} of the {used.sum():,} rows break the assumption "
                f"{spell_by_sides([claim])[0]}: mend it, or remove those rows"
            )
        inside &= ~broken
    if 2 * inside.sum() < used.sum():
        name, side = list(specs.inputs.items())[worst := int(np.argmax(counts))]
        least, most = (side.spelled(end(table[:, worst])) for end in (np.nanmin, np.nanmax))
        has = "other names" if side.categories else f"from {least} to {most}"
        whole = "whole and " if side.integer and not side.categories else ""
        raise InputError(
            f"{(used & ~inside).sum():,} of the {used.sum():,} rows are outside the domain. "
            f"The task has {name!r} {whole}in {side}, and the data {has}: mend its range "
            "or its unit, or remove those rows"
        )
    return inside


def _confirm_resolved(task: Task, table: Floats, inside: Flags, arithmetic: str) -> None:
    """Unless the model is plain, such an input is taken as a double."""
    is_float, sides = arithmetic != "int", task.specs.inputs.items()
    rounded = [(name, task.is_plain and (is_float or not side.integer)) for name, side in sides]
    rounded += [(name, is_float and task.objective == "regression") for name in task.target]
    for (name, is_rounded), column in zip(rounded, table.T, strict=False):
        if is_rounded and (why := blurred(column[inside])):
            is_input = name in task.specs.inputs and task.activation != "sign"
            raise InputError(f"column {name!r}: {why}" + "; or set plain = false" * is_input)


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
    return raw if task.threshold is None else (raw > task.threshold).astype(np.float64)
