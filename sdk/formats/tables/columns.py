"""Finds named columns of numbers, in a header or in data that is already in memory."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ouroboros.arrays import Floats
from ouroboros.errors import InputError
from ouroboros.formats.tables.cells import Column, as_columns
from ouroboros.formats.tables.numbers import Numbers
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


def pick_columns(
    data: Any, wanted: Sequence[str | Column], columns: Sequence[str] | None = None
) -> Floats:
    """The wanted columns of a data frame, a mapping, or an array whose columns are `columns` (by
    default, the wanted ones). In an array of numbers, a category that is no number is its code."""
    readers = as_columns(wanted)
    names = [each.name for each in readers]
    if has_columns(data):
        picked = named_columns(data, names)
    else:
        table = _as_array(data, len(names if columns is None else columns))
        picked = list(table.T if columns is None else table.T[locate(columns, names)])
        if table.dtype.kind in "fiub":
            readers = [Column(each.name) if each.takes_codes else each for each in readers]
            if columns is None and all(each.holds_numbers for each in readers):
                return table.astype(np.float64)
    if any(column.ndim != 1 or column.shape != picked[0].shape for column in picked):
        raise InputError("each column must be one-dimensional, and all of one length")
    numbers, places = Numbers(), range(1, len(picked[0]) + 1)
    read = [each.read(cells, places, numbers) for each, cells in zip(readers, picked, strict=True)]
    numbers.finish()
    values = np.empty((len(places), len(readers)), order="F")
    for k, each in enumerate(readers):
        values[:, k] = each.finish(read[k], "row", None)
    return values


def _as_array(data: Any, width: int) -> NDArray[Any]:
    try:
        table = np.asarray(data)
    except ValueError:
        raise InputError("the rows differ in length") from None
    if table.ndim != 2 or table.shape[1] != width:
        raise InputError(f"expected an array of shape (rows, {width}), not {table.shape}")
    # Beside a name, numpy would make text of a number.
    return np.asarray(data, object) if table.dtype.kind == "U" else table
