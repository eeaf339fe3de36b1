"""uint64 keys, exactly: from SOSD's binary files, .npy, text and tables, or from memory."""

import io
import math
import os
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import ArrayLike, NDArray

from ouroboros.arrays import Keys
from ouroboros.errors import InputError, place
from ouroboros.files import PathLike
from ouroboros.formats.opening import opened
from ouroboros.formats.tables.columns import has_columns, locate, named_columns, positions
from ouroboros.formats.tables.layout import KEY_NAMES
from ouroboros.formats.tables.numbers import KEY_RANGE, Numbers, is_number, text_of
from ouroboros.formats.tables.reader import is_text, open_table, say_read, without_totals
from ouroboros.formats.tables.table import SAMPLE_ROWS, Asked, TableFile, log

MAX_KEYS = 2_000_000_000

_IDENTIFIER = re.compile(r"(.*[\s_-])?(ids?|keys?)", re.IGNORECASE)


def keys_from(source: PathLike | ArrayLike, usual: str | None = None) -> Keys:
    """A new array, in the given order. `usual` is as for `pick_key_column`."""
    if isinstance(source, str | os.PathLike):
        return read_keys(source, usual=usual)
    if has_columns(source):
        names = [str(name) for name in source]  # type: ignore[union-attr]
        columns = named_columns(source, names)
        sample = list(zip(*(map(text_of, each[:SAMPLE_ROWS]) for each in columns), strict=False))
        column, numbers = columns[pick_key_column(names, sample, None, usual)], Numbers()
        keys = _keys_of(column, range(1, len(column) + 1), "", numbers)
        numbers.finish()
        return keys.copy()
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
        raise InputError(f"position {at} (from 0): {given[at]!s:.40} is not {KEY_RANGE}{advice}")
    return np.ascontiguousarray(given, np.uint64)


def _is_key(value: object) -> bool:
    if isinstance(value, float):
        return value.is_integer() and 0 <= value < 2**53
    return isinstance(value, int | np.integer) and 0 <= int(value) < 2**64


def read_keys(path: PathLike, column: str | None = None, usual: str | None = None) -> Keys:
    """`column` is a name, or a number from 1, for a table with several. A name that ends in .gz is
    unpacked."""
    file = TableFile.of(path) if column is None else replace(TableFile.of(path), column=column)
    with place(file):
        if not is_text(file):
            return _from_table(file, usual, None)
        with opened(file, "rb") as content:
            start = content.peek(8)[:8]
            is_sosd = len(start) == 8 and int.from_bytes(start, "little") < 2**40  # No text is so.
            if not (is_sosd or start.startswith(npy.MAGIC_PREFIX)):
                return _from_table(file, usual, content)
            if file.column is not None:
                raise InputError("it is a binary file of keys, with no columns: leave out --column")
            keys = _from_sosd(content) if is_sosd else _from_npy(content)
    log.info("read %s keys from %s", f"{len(keys):,}", file)
    return keys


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


def _from_table(file: TableFile, usual: str | None, content: io.BufferedIOBase | None) -> Keys:
    named = [] if file.column is None or file.column.isdecimal() else [file.column]
    with open_table(file, Asked(named, for_keys=True), content) as table:
        pick = pick_key_column(table.names, table.sample, file.column, usual)
        label = f", column {table.names[pick]!r}" * (
            len(table.names) > 1 and bool(table.names[pick])
        )
        numbers, parts, last = Numbers(file.decimal, table.unit), [np.zeros(0, np.uint64)], 0
        for places, (column,) in table.batches([pick]):
            parts.append(_keys_of(column, places, label, numbers))
            last = places[-1]
        numbers.finish(sample=table.sample)
        keys = np.concatenate(parts)
        if table.totals:
            without_totals(table, file, {0: pick}, keys[:, None].astype(np.float64), last)
        say_read(file, table, [pick], len(keys))
    return keys


def _keys_of(
    column: Sequence[str] | NDArray[Any], places: Sequence[int], label: str, numbers: Numbers
) -> Keys:
    if not isinstance(column, np.ndarray):
        return numbers.keys(column, places, label)
    if column.dtype.kind in "uif":
        return as_keys(column)
    return numbers.keys(list(map(text_of, column.tolist())), places, label)


def pick_key_column(
    names: Sequence[str], sample: Sequence[Sequence[str]], column: str | None, usual: str | None
) -> int:
    """The `column` that the user gave; or else the one named `key`, or the only one that could hold
    keys. If several could, the `usual` one is taken, where the caller has one."""
    if column is not None:
        if not column.isdecimal() or column in names:
            return locate(names, [column])[0]
        if not 1 <= int(column) <= len(names):
            raise InputError(f"there is no column {column}: it has {len(names)}, counted from 1")
        return int(column) - 1
    hinted = [k for k in positions(names, [usual] if usual else []) if k is not None]
    if named := [k for k in positions(names, KEY_NAMES) if k is not None]:
        candidates = sorted({*named, *hinted})
    else:
        candidates = _could_hold_keys(names, sample)
        candidates = hinted if set(hinted) & set(candidates) else sorted({*candidates, *hinted})
    if len(candidates) > 1:
        listed = ", ".join(repr(names[k]) if names[k] else str(k + 1) for k in candidates[:20])
        advice = ". If each line is one number with thousands separators, give --decimal"
        advice *= not any(names)
        raise InputError(
            f"the columns {listed} could all hold the keys: choose one with --column{advice}"
        )
    if not names:
        raise InputError("it has no column")
    return candidates[0] if candidates else 0


def _could_hold_keys(names: Sequence[str], sample: Sequence[Sequence[str]]) -> list[int]:
    cells = [[row[k] if k < len(row) else "" for row in sample] for k in range(len(names))]
    found = [
        k
        for k, name in enumerate(names)
        if _IDENTIFIER.fullmatch(name) or any(map(is_number, cells[k]))
    ]
    # Row numbers are no keys: after another column, or with no name as pandas writes them.
    counting = list(map(str, range(len(sample))))
    has_header = any(names)
    return [
        k
        for k in found
        if len(found) == 1
        or cells[k] != counting
        or _IDENTIFIER.fullmatch(names[k])
        or not (k > found[0] or (has_header and not names[k]))
    ]
