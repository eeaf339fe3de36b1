"""The keys of an index, of each type, exactly."""

import os
from itertools import pairwise
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ouroboros.errors import place
from ouroboros.formats.opening import opened
from ouroboros.formats.tables.columns import has_columns, named_columns
from ouroboros.formats.tables.filter_keys import KeyForm
from ouroboros.formats.tables.keys import as_keys, keys_from, pick_key_column, read_keys
from ouroboros.formats.tables.numbers import Kind
from ouroboros.formats.tables.reader import is_text
from ouroboros.formats.tables.table import TableFile, log
from ouroboros.formats.tables.text import lines_of

IndexKeys: TypeAlias = NDArray[Any] | list[bytes]
KEY_TYPES = ("uint64", "int64", "float64", "text")

_KINDS: dict[str, Kind] = {"uint64": np.uint64, "int64": np.int64, "float64": np.float64}
_TABLES = {".csv", ".tsv"}


def type_of(source: Any) -> str:
    """Where none is given. Whole numbers from 0 are uint64, whatever holds them."""
    if isinstance(source, str | os.PathLike) or has_columns(source) or not np.iterable(source):
        return "uint64"
    if isinstance(next(iter(source), None), str | bytes | bytearray):
        return "text"
    values = np.asarray(source)
    if values.dtype.kind == "f" and not isinstance(source, list | tuple):
        is_whole = (values >= 0) & (values == np.floor(values)) & (values < 2**53)
        return "uint64" if is_whole.all() else "float64"
    if values.dtype.kind in "fO" and any(
        isinstance(x, float) and not x.is_integer() for x in source
    ):
        return "float64"
    return "int64" if values.dtype.kind in "if" and (values < 0).any() else "uint64"


def index_keys(source: Any, key_type: str) -> IndexKeys:
    """A new array or list, in the given order. `source` may be a path."""
    is_path = isinstance(source, str | os.PathLike)
    if key_type == "text":
        if is_path and _is_list(file := TableFile.of(source)):
            return _lines_of(file)
        keys = KeyForm("bytes", ()).read(source)
        assert keys.content is not None and keys.offsets is not None
        content, ends = keys.content.tobytes(), keys.offsets.tolist()
        return [content[start:end] for start, end in pairwise(ends)]
    if key_type == "uint64":
        return keys_from(source)
    if is_path:
        return read_keys(source, kind=_KINDS[key_type])
    if has_columns(source):
        names = [str(name) for name in source]
        source = named_columns(source, names)[
            pick_key_column(names, [], None, None) if names[1:] else 0
        ]
    return as_keys(source, _KINDS[key_type]).copy()


def queries_of(given: Any, key_type: str) -> IndexKeys:
    """One, or several. Unlike keys, a string is never a path."""
    if key_type == "text":
        return index_keys(
            [given] if isinstance(given, str | bytes | bytearray) else given, key_type
        )
    return as_keys(given, _KINDS[key_type])


def _is_list(file: TableFile) -> bool:
    suffixes = {suffix.lower() for suffix in Path(file).suffixes}
    return is_text(file) and file.column is None and not file.header and not suffixes & _TABLES


def _lines_of(file: TableFile) -> list[bytes]:
    with place(file), opened(file, "rb") as content:
        keys = [key.encode() for line in lines_of(content) if (key := line.rstrip("\r\n"))]
    log.info("read %s keys from %s, one on each line", f"{len(keys):,}", file)
    return keys
