"""Finds named columns of numbers, in a header or in data that is already in memory."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ouroboros.arrays import Floats
from ouroboros.errors import InputError, place, unknown
from ouroboros.formats.tables.numbers import Numbers, text_of
from ouroboros.specs.names import loosely


def positions(header: Sequence[str], wanted: Sequence[str]) -> list[int | None]:
    """Where each wanted name is. Without an exact match, letter case is ignored, and spaces,
    hyphens and underscores are alike."""
    exactly: dict[str, list[int]] = {}
    alike: dict[str, list[int]] = {}
    claimed = set(wanted)
    for k, name in enumerate(header):
        exactly.setdefault(name, []).append(k)
        if name not in claimed:
            alike.setdefault(loosely(name), []).append(k)
    found: dict[str, int | None] = {}
    owners: dict[int, str] = {}
    for name in wanted:
        matches = exactly.get(name) or alike.get(loosely(name), [])
        if len(matches) > 1:
            raise InputError(f"columns {matches[0] + 1} and {matches[1] + 1} are both {name!r}")
        if matches and owners.setdefault(matches[0], name) != name:
            raise InputError(f"column {matches[0] + 1} could be {owners[matches[0]]!r} or {name!r}")
        found[name] = matches[0] if matches else None
    return [found[name] for name in wanted]


def locate(header: Sequence[str], wanted: Sequence[str]) -> list[int]:
    found = positions(header, wanted)
    if None in found:
        present = ", ".join(repr(name) for name in header)[:300]
        missing = ", ".join(repr(name) for name, k in zip(wanted, found, strict=True) if k is None)
        raise InputError(f"there is no column {missing}; the columns are {present}")
    return [k for k in found if k is not None]


def class_number(cell: object, classes: Sequence[str]) -> float:
    """A class is given by its output's name, or by that output's position from 0."""
    text = str(cell).strip()
    (named,) = positions(classes, [text])
    if named is not None:
        return named
    is_number = re.fullmatch(r"\d{1,9}([.,]\d*)?([eE][+-]?\d\d?)?", text)
    if is_number and (number := float(text.replace(",", "."))).is_integer():
        (named,) = positions(classes, [str(int(number))])
        if named is not None:
            return named
        if number < len(classes) and not any(name.isdigit() for name in classes):
            return number
    raise unknown("class", text, classes)


def has_columns(data: object) -> bool:
    return isinstance(data, Mapping) or hasattr(data, "columns")


def as_rows(data: Any) -> Any:
    """One row, as a dict or a Series, becomes columns of one cell. All else stays as it is."""
    if hasattr(data, "columns") or not hasattr(data, "items"):
        return data
    cells = list(data.items())
    if not all(isinstance(cell, str) or not hasattr(cell, "__len__") for _, cell in cells):
        return data
    if len(row := {name: [cell] for name, cell in cells}) < len(cells):
        raise InputError("the row has two values of the same name")
    return row


def named_columns(data: Any, wanted: Sequence[str]) -> list[NDArray[Any]]:
    """Of a data frame or a mapping. A list keeps the types of its items."""
    keys = list(data if isinstance(data, Mapping) else data.columns)
    # A file has pandas's named index as a column.
    levels = [k for k in getattr(getattr(data, "index", 0), "names", ()) if k and k not in keys]
    every = [*keys, *levels]
    found = (
        data[every[k]] if k < len(keys) else data.index.get_level_values(every[k])
        for k in locate([str(key) for key in every], wanted)
    )
    return [np.asarray(each, object if isinstance(each, list | tuple) else None) for each in found]


def reals_of(
    column: Sequence[str] | NDArray[Any], places: Sequence[int], name: str, numbers: Numbers
) -> Floats:
    """Of a file's cells or a frame's. A float32 keeps its exact value."""
    label = f", column {name!r}"
    if not isinstance(column, np.ndarray):
        return numbers.reals(column, places, label)
    if column.dtype.kind in "mMc":  # A time would count in whatever unit it has.
        raise InputError(f"column {name!r}: it must hold real numbers, not {column.dtype}")
    if column.dtype.kind in "fiub" or set(map(type, column.tolist())) <= {float, int, bool}:
        with suppress(OverflowError):
            return column.astype(np.float64, copy=False)
    return numbers.reals(list(map(text_of, column.tolist())), places, label)


def classes_of(
    column: Sequence[str] | NDArray[Any], places: Sequence[int], where: str, classes: Sequence[str]
) -> Floats:
    """`where` has {} for a place."""
    cells = list(map(text_of, column.tolist())) if isinstance(column, np.ndarray) else column
    known: dict[str, float] = {}
    for cell, at in zip(cells, places, strict=True):
        if cell not in known:
            with place(where.replace("{}", str(at), 1)):
                known[cell] = class_number(cell, classes)
    return np.array([known[cell] for cell in cells], np.float64)


def pick_columns(
    data: Any,
    wanted: Sequence[str],
    columns: Sequence[str] | None = None,
    classes: Sequence[str] = (),
) -> Floats:
    """The wanted columns of a data frame, a mapping, or an array whose columns are `columns` (by
    default, the wanted ones). With `classes`, the last wanted column holds classes."""
    if has_columns(data):
        picked = named_columns(data, wanted)
    else:
        names = wanted if columns is None else columns
        try:
            table = np.asarray(data)
        except ValueError:
            raise InputError("the rows differ in length") from None
        if table.ndim != 2 or table.shape[1] != len(names):
            raise InputError(f"expected an array of shape (rows, {len(names)}), not {table.shape}")
        if columns is None and not classes and table.dtype.kind in "fiub":
            return table.astype(np.float64)
        picked = [table[:, k] for k in locate(names, wanted)]
    if any(column.ndim != 1 or column.shape != picked[0].shape for column in picked):
        raise InputError("each column must be one-dimensional, and all of one length")
    numbers, places = Numbers(), range(1, len(picked[0]) + 1)
    count = len(wanted) - bool(classes)
    values = [reals_of(picked[k], places, wanted[k], numbers) for k in range(count)]
    if classes:
        values.append(classes_of(picked[-1], places, f"row {{}}, column {wanted[-1]!r}", classes))
    numbers.finish()
    return np.column_stack(values)
