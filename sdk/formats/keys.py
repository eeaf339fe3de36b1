"""uint64 keys, exactly: from SOSD's binary files, .npy, text and tables, or from memory."""

import io
import math
import os
import re
from array import array
from collections.abc import Iterable, Sequence
from itertools import chain, islice

import numpy as np
from numpy.lib import format as npy
from numpy.typing import ArrayLike

from ouroboros.arrays import Keys
from ouroboros.errors import InputError, place
from ouroboros.files import PathLike
from ouroboros.formats.columns import locate, positions
from ouroboros.formats.opening import opened
from ouroboros.formats.parquet import is_parquet, numeric_columns, read_columns
from ouroboros.formats.rows import (
    MAX_LINES_ABOVE,
    SEPARATORS,
    cells_of,
    is_number,
    lines_of,
    numbered_rows,
)

MAX_KEYS = 2_000_000_000

_RANGE = "a whole number from 0 to 2^64 - 1"
_NAMES = ("key", "keys")
_MISSING = ("null", "none", "na", "n/a", "#n/a", "\\n")
_WHOLE = re.compile(r"\+?(\d{1,30})(\.0*)?")
_STARTS_AS_A_NUMBER = re.compile(r"[-+]?\d")


def keys_from(source: PathLike | ArrayLike, column: str | None = None) -> Keys:
    """A new array, in the given order."""
    if isinstance(source, str | os.PathLike):
        return read_keys(source, column)
    return as_keys(source).copy()


def as_keys(values: ArrayLike) -> Keys:
    """One-dimensional. A float counts only where it cannot have lost digits."""
    given = (
        np.array(values, object) if isinstance(values, int | list | tuple) else np.asarray(values)
    )
    if given.ndim > 1 and given.shape[1:] != (1,):
        raise InputError(f"keys must be one-dimensional, not of the shape {given.shape}")
    given = given.ravel()
    if given.dtype.kind in "ui":
        good = given >= 0
    elif given.dtype.kind == "f":
        good = (given >= 0) & (given == np.floor(given))
        good &= given < 2.0 ** (np.finfo(given.dtype).nmant + 1)
    else:
        good = np.array([_is_key(each) for each in given.tolist()], np.bool_)
    if not good.all():
        at = int(good.argmin())
        advice = "; large keys need an integer type" * isinstance(given[at], float | np.floating)
        raise InputError(f"position {at} (from 0): {given[at]!s:.40} is not {_RANGE}{advice}")
    return np.ascontiguousarray(given, np.uint64)


def _is_key(value: object) -> bool:
    if isinstance(value, float):
        return value.is_integer() and 0 <= value < 2**53
    return isinstance(value, int | np.integer) and 0 <= int(value) < 2**64


def read_keys(path: PathLike, column: str | None = None) -> Keys:
    """`column` is a name, or a number from 1, for a table with several. A name that ends in .gz is
    unpacked."""
    if is_parquet(path):
        with place(path):
            return _from_parquet(path, column)
    with place(path), opened(path, "rb") as file:
        start = file.peek(8)[:8]
        if start.startswith(npy.MAGIC_PREFIX):
            return _from_npy(file)
        if len(start) == 8 and int.from_bytes(start, "little") < 2**40:  # No text starts so.
            return _from_sosd(file)
        return _from_text(io.TextIOWrapper(file, "utf-8-sig", newline=""), column)


def _confirm_count(count: int) -> None:
    if count > MAX_KEYS:
        raise InputError(f"its header gives more than the limit of {MAX_KEYS:,} keys")


def _read_up_to(file: io.BufferedIOBase, size: int, start: bytes = b"") -> bytearray:
    """In pieces, so that neither a false header nor a packed file takes more than both allow."""
    content = bytearray(start)
    while len(content) < size and (piece := file.read(min(size - len(content), 2**22))):
        content += piece
    return content


def _from_sosd(file: io.BufferedIOBase) -> Keys:
    _confirm_count(count := int.from_bytes(file.read(8), "little"))
    size = len(content := _read_up_to(file, 8 * count + 1))
    if size not in (8 * count, 4 * count):
        found = "more follows" if size > 8 * count else f"{size:,} bytes follow"
        raise InputError(f"as an SOSD file it should hold {count:,} keys, but {found}")
    return as_keys(np.frombuffer(content, "<u8" if size == 8 * count else "<u4"))


def _from_parquet(path: PathLike, column: str | None) -> Keys:
    kinds = numeric_columns(path)
    header, numeric = list(kinds), [k for k, each in enumerate(kinds.values()) if each]
    if not header or (pick := _pick(header, numeric or [0], [[]], column)) >= len(header):
        raise InputError(f"it has only {len(header)} column(s)")
    (values,) = read_columns(path, [header[pick]])
    if values.dtype != object:
        return as_keys(values).copy()
    exactly = (re.fullmatch(r"\d{1,20}", cell) and int(cell) for cell in values)
    return as_keys([a if a is not None else b for a, b in zip(exactly, values, strict=True)])


def _from_npy(file: io.BufferedIOBase) -> Keys:
    top, fault = io.BytesIO(file.read(2**16)), "it is not a whole .npy file of numbers"
    try:
        first = npy.read_magic(top) == (1, 0)
        shape, _, kind = (npy.read_array_header_1_0 if first else npy.read_array_header_2_0)(top)
    except Exception:  # NumPy passes on whatever Python's own parser raises.
        raise InputError(f"{fault}: its header is damaged") from None
    if kind.kind not in "uif" or len(shape) > 2 or min(shape, default=1) < 0:
        raise InputError(f"{fault}: it has the type {kind!s:.40} and the shape {shape!s:.40}")
    _confirm_count(max(count := math.prod(shape), *shape, 0))
    content = _read_up_to(file, count * kind.itemsize + 1, top.read())
    if len(content) != count * kind.itemsize:
        raise InputError(f"{fault}: it does not hold the {count:,} that its header gives")
    return as_keys(np.frombuffer(content, kind).reshape([int(side) for side in shape]))


def _from_text(file: io.TextIOWrapper, column: str | None) -> Keys:
    lines = lines_of(file)
    top = list(islice(lines, MAX_LINES_ABOVE))
    separator, sample = _last_row(top)
    table = [cells_of(line, separator) for line in top]
    if not sample:
        if any(table):
            raise InputError("it holds no keys near its top: give one whole number on each line")
        return _read_column(lines, ",", 0, 1, len(top))
    numeric = [k for k, cell in enumerate(sample) if is_number(cell)]
    # A row that only starts as a number is a faulty row, and no title.
    start = next(
        line
        for line, cells in enumerate(table)
        if len(cells) > numeric[-1]
        and all(_STARTS_AS_A_NUMBER.match(cells[k]) or is_number(cells[k]) for k in numeric)
    )
    # So is one that follows a line with the column's name, or that says its value is missing.
    for line, cells in enumerate(table[:start]):
        if any(k is not None for k in positions(cells, [column] if column else _NAMES)):
            start = line + 1
        elif len(cells) == 1 and cells[0].lower() in _MISSING:
            start = min(start, line)
    header = next((cells for cells in reversed(table[:start]) if cells), [])
    if len(sample) == 1 and len(header) != 1:
        header = []
    pick = _pick(header, numeric, [cells for cells in table[start:] if cells], column)
    width = max(len(sample), len(header))
    return _read_column(chain(top[start:], lines), separator, pick, width, start)


def _last_row(top: Sequence[str]) -> tuple[str, list[str]]:
    """The separator and the cells of the last line that has a number."""
    for line in reversed(top):
        for separator in sorted(SEPARATORS, key=lambda each: each not in line):
            cells = cells_of(line, separator)
            if any(map(is_number, cells)):
                return separator, cells
    return ",", []


def _pick(
    header: Sequence[str],
    numeric: Sequence[int],
    table: Sequence[Sequence[str]],
    column: str | None,
) -> int:
    if column is not None:
        if column.isdecimal() and column not in header and int(column) > 0:
            return int(column) - 1
        return locate(header, [column])[0]
    if named := [k for k in positions(header, _NAMES) if k is not None]:
        return named[0]
    # Row numbers are no keys: after another column, or with no name as pandas writes them.
    candidates = [
        k
        for k in numeric
        if len(numeric) == 1
        or not (k > numeric[0] or header[k : k + 1] == [""])
        or not all(cells[k : k + 1] == [str(n)] for n, cells in enumerate(table))
    ]
    if len(candidates) > 1:
        names = ", ".join(repr(header[k]) if k < len(header) else str(k + 1) for k in numeric[:20])
        raise InputError(
            f"the columns {names} all hold numbers: name one 'key', or choose one with --column "
            "(keys go one to a line, with no thousands separators)"
        )
    return (candidates or numeric)[0]


def _read_column(lines: Iterable[str], separator: str, pick: int, width: int, above: int) -> Keys:
    keys = array("Q")
    for line, cells in numbered_rows(lines, separator, above):
        if len(cells) > width and "".join(cells[width:]).strip():
            raise InputError(
                f"line {line} has more than {width} cell(s): is there a separator inside a number?"
            )
        try:
            keys.append(int(cells[pick]))
        except (ValueError, OverflowError, IndexError):
            if "".join(cells).strip():
                keys.append(_whole("".join(cells[pick : pick + 1]).strip(), line))
    return np.frombuffer(keys, np.uint64)


def _whole(cell: str, line: int) -> int:
    found = _WHOLE.fullmatch(cell)
    # A program that writes 12.0 held the key as a double, and 12.000 may be twelve thousand.
    if found and int(found[1]) < 2**53 and found[2] != ".000":
        return int(found[1])
    rounded = is_number(cell) and bool(re.search(r"e|\.0*$", cell, re.IGNORECASE))
    advice = "; write it in plain digits, since this form may have lost some" * rounded
    raise InputError(f"line {line}: {cell[:40]!r} is not {_RANGE}{advice}")
