"""Numeric keys, exactly: from SOSD's binary files, .npy, text and tables, or from memory."""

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
from ouroboros.formats.tables.numbers import KEY_RANGES, Kind, Numbers, is_number, text_of
from ouroboros.formats.tables.reader import is_text, open_table, say_read, without_totals
from ouroboros.formats.tables.table import SAMPLE_ROWS, Asked, TableFile, log

MAX_KEYS = 2_000_000_000

_ENDS: dict[Kind, tuple[int, int]] = {
    np.uint64: (0, 2**64),
    np.int64: (-(2**63), 2**63),
    np.float64: (-(2**1023), 2**1023),
}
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


def as_keys(values: ArrayLike, kind: Kind = np.uint64) -> NDArray[Any]:
    """One-dimensional. A float counts as whole only where it cannot have lost digits."""
    given = (
        np.array(values, object) if isinstance(values, int | list | tuple) else np.asarray(values)
    )
    if given.ndim > 1 and given.shape[1:] != (1,):
        raise InputError(f"keys must be one-dimensional, not of the shape {given.shape}")
    given, (least, past) = given.ravel(), _ENDS[kind]
    if given.dtype.kind in "ui" and kind is not np.float64:
        good = (given >= least) & (given < past)
    elif given.dtype.kind == "f" and kind is np.float64:
        good = given.astype(np.float64) == given
    elif given.dtype.kind == "f":
        good = (given >= least) & (given == np.floor(given))
        good &= np.abs(given) < 2.0 ** (np.finfo(given.dtype).nmant + 1)
    else:
        good = np.array([_is_key(each, kind) for each in given.tolist()], np.bool_)
    if not good.all():
        at = int(good.argmin())
        is_float = isinstance(given[at], float | np.floating) and kind is not np.float64
        advice = "; large keys need an integer type" * is_float
        raise InputError(
            f"position {at} (from 0): {given[at]!s:.40} is not {KEY_RANGES[kind]}{advice}"
        )
    return np.ascontiguousarray(given, kind)


def _is_key(value: object, kind: Kind) -> bool:
    least, past = _ENDS[kind]
    if isinstance(value, float | np.floating):
        is_whole = float(value).is_integer() and least <= float(value) and abs(float(value)) < 2**53
        return not math.isnan(value) if kind is np.float64 else bool(is_whole)
    if not isinstance(value, int | np.integer) or not least <= int(value) < past:
        return False
    return kind is not np.float64 or int(float(value)) == int(value)


def read_keys(
    path: PathLike, column: str | None = None, usual: str | None = None, kind: Kind = np.uint64
) -> NDArray[Any]:
    """`column` is a name, or a number from 1, for a table with several. A name that ends in .gz is
    unpacked."""
    file = TableFile.of(path) if column is None else replace(TableFile.of(path), column=column)
    with place(file):
        if not is_text(file):
            return _from_table(file, usual, None, kind)
        with opened(file, "rb") as content:
            start = content.peek(8)[:8]
            is_sosd = len(start) == 8 and int.from_bytes(start, "little") < 2**40  # No text is so.
            if not (is_sosd or start.startswith(npy.MAGIC_PREFIX)):
                return _from_table(file, usual, content, kind)
            if file.column is not None:
                raise InputError("it is a binary file of keys, with no columns: leave out --column")
            keys = as_keys(_from_sosd(content, kind) if is_sosd else _from_npy(content), kind)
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


def _from_sosd(file: io.BufferedIOBase, kind: Kind) -> NDArray[Any]:
    _confirm_count(count := int.from_bytes(file.read(8), "little"))
    size = len(content := _read_up_to(file, 8 * count + 1))
    if size not in (8 * count, 4 * count):
        found = "more follows" if size > 8 * count else f"{size:,} bytes follow"
        raise InputError(f"as an SOSD file it should hold {count:,} keys, but {found}")
    return np.frombuffer(content, f"<{np.dtype(kind).kind}{8 if size == 8 * count else 4}")


def _from_npy(file: io.BufferedIOBase) -> NDArray[Any]:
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
    return np.frombuffer(content, kind).reshape([int(side) for side in shape])


def _from_table(
    file: TableFile, usual: str | None, content: io.BufferedIOBase | None, kind: Kind
) -> NDArray[Any]:
    named = [] if file.column is None or file.column.isdecimal() else [file.column]
    with open_table(file, Asked(named, for_keys=True), content) as table:
        pick = pick_key_column(table.names, table.sample, file.column, usual)
        label = f", column {table.names[pick]!r}" * (
            len(table.names) > 1 and bool(table.names[pick])
        )
        numbers, parts, last = Numbers(file.decimal, table.unit), [np.zeros(0, kind)], 0
        for places, (column,) in table.batches([pick]):
            parts.append(_keys_of(column, places, label, numbers, kind))
            last = places[-1]
        numbers.finish(sample=table.sample)
        keys = np.concatenate(parts)
        if table.totals:
            without_totals(table, file, {0: pick}, keys[:, None].astype(np.float64), last)
        say_read(file, table, [pick], len(keys))
    return keys


def _keys_of(
    column: Sequence[str] | NDArray[Any],
    places: Sequence[int],
    label: str,
    numbers: Numbers,
    kind: Kind = np.uint64,
) -> NDArray[Any]:
    if not isinstance(column, np.ndarray):
        return numbers.keys(column, places, label, kind)
    if column.dtype.kind in "uif":
        return as_keys(column, kind)
    return numbers.keys(list(map(text_of, column.tolist())), places, label, kind)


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
