"""The three kinds of key that a filter takes: rows of numbers, uint64 values, and bytes."""

import codecs
import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ouroboros.arrays import Floats, Keys
from ouroboros.errors import InputError, place
from ouroboros.formats.opening import opened
from ouroboros.formats.tables.columns import has_columns, named_columns, pick_columns, positions
from ouroboros.formats.tables.keys import keys_from
from ouroboros.formats.tables.parquet import is_parquet
from ouroboros.formats.tables.reader import read_table, read_texts, texts_of
from ouroboros.formats.tables.table import Asked, TableFile
from ouroboros.specs.names import as_names, loosely

MAX_COLUMNS = 4096


class FilterKeys(NamedTuple):
    """As ouro_filter_keys. `numbers` has a row for every key, of any kind."""

    numbers: Floats
    integers: Keys | None = None
    content: NDArray[np.uint8] | None = None
    offsets: Keys | None = None

    def take(self, picks: NDArray[np.intp]) -> "FilterKeys":
        if self.content is None or self.offsets is None:
            integers = None if self.integers is None else self.integers[picks]
            return FilterKeys(self.numbers[picks], integers)
        starts = self.offsets[picks].astype(np.int64)
        sizes = self.offsets[picks + 1].astype(np.int64) - starts
        offsets = np.r_[0, np.cumsum(sizes)]
        places = np.repeat(starts - offsets[:-1], sizes) + np.arange(offsets[-1])
        return FilterKeys(
            self.numbers[picks], None, self.content[places], offsets.astype(np.uint64)
        )


@dataclass(frozen=True)
class KeyForm:
    kind: str  # columns, uint64 or bytes
    names: tuple[str, ...]  # Of the columns or the features.
    usual: str | None = None  # The column that held uint64 or text keys, as a note says.
    trusts_usual: bool = True  # If not, it never chooses among columns.

    def read(self, keys: object, features: object = None) -> FilterKeys:
        separate = self.kind == "bytes" and self.names and not (_is_path(keys) or has_columns(keys))
        if features is not None and not separate:
            raise InputError("separate features go with a list of bytes or strings that has some")
        if self.kind == "columns":
            return FilterKeys(self._numbers(keys))
        if self.kind == "uint64":
            integers = keys_from(keys, self.usual if self.trusts_usual else None)  # type: ignore[arg-type]
            return FilterKeys(np.empty((len(integers), 0)), integers)
        if isinstance(keys, str | os.PathLike):
            keys, features = self._texts_at(TableFile.of(keys))
        elif has_columns(keys):
            features, keys = keys, self._texts_in(keys)
        parts = _byte_strings(keys)
        if features is None and self.names:
            raise InputError(f"these keys need their features too: {', '.join(self.names)}")
        numbers = self._numbers(features) if self.names else np.empty((len(parts), 0))
        if len(numbers) != len(parts):
            raise InputError(f"there are {len(parts):,} keys and {len(numbers):,} rows of features")
        offsets = np.cumsum([0, *map(len, parts)], dtype=np.uint64)
        return FilterKeys(numbers, None, np.frombuffer(b"".join(parts), np.uint8), offsets)

    def none(self) -> FilterKeys:
        return self.read([], [] if self.kind == "bytes" and self.names else None)

    def _texts_at(self, file: TableFile) -> tuple[Sequence[str | bytes], Floats | None]:
        if file.header == 0 and not self.names:
            return _lines(file), None
        if file.column is not None:
            return read_texts(file, Asked(self.names, [file.column], verbatim=True))
        has_header = bool(self.names or file.header) or is_parquet(file)
        asked = Asked(self.names, verbatim=True, likely=self._likely())
        return read_texts(file, asked, lambda names: self._text_column(names, has_header))

    def _texts_in(self, frame: Any) -> NDArray[Any]:
        (column,) = named_columns(frame, [self._text_column([str(name) for name in frame], True)])
        return texts_of(column) if column.dtype.kind in "iu" else column

    def _likely(self) -> list[str]:
        return [self.usual, "key"] if self.usual and loosely(self.usual) != "key" else ["key"]

    def _text_column(self, names: Sequence[str], has_header: bool) -> str:
        """The one named `key`, the usual one, or the only one besides the features. Without
        `has_header` the `names` may be a first key."""
        features = positions(names, self.names)
        others = [k for k in range(len(names)) if k not in features]
        picks = [k for k in positions(names, self._likely()) if k is not None]
        is_noted = len(picks) == 1 and loosely(names[picks[0]]) != "key"
        if (is_noted and not self.trusts_usual) or (has_header and not picks):
            picks = others
        if len(picks) != 1 or not names[picks[0]]:
            raise InputError(
                "name the column of the keys with --text (in Python, the `column` of a TableFile), "
                "or call it 'key'; or give --header 0, if each line is a key"
            )
        return names[picks[0]]

    def _numbers(self, table: object) -> Floats:
        if isinstance(table, str | os.PathLike):
            return read_table(table, self.names)
        if isinstance(table, list | tuple) and not table:
            return np.empty((0, len(self.names)))
        return pick_columns(table, self.names)


def form_of(
    keys: Any, columns: Sequence[str] | None, features: object, text: bool = False
) -> KeyForm:
    """The form that a builder's arguments imply."""
    if text:
        return _named("bytes", columns, features)
    if _is_path(keys):
        return KeyForm("uint64", ("key",)) if columns is None else _named("columns", columns, keys)
    if has_columns(keys):
        return _named("columns", columns, keys)
    if not hasattr(keys, "__len__") or isinstance(keys, bytes | set | frozenset):
        raise InputError("give the keys as a list, an array, a data frame or the path of a file")
    first: Any = next(iter(keys), None)
    if not (features is None or _is_path(features) or hasattr(features, "__len__")):
        raise InputError("give the features as an array, a data frame or a mapping")
    if isinstance(first, str | bytes | bytearray) or features is not None:
        return _named("bytes", columns, features)
    if np.ndim(first) > 0 or columns is not None:
        return _named("columns", columns, keys)
    return KeyForm("uint64", ("key",))


def _named(kind: str, columns: Sequence[str] | None, table: Any) -> KeyForm:
    if columns is None and table is not None:
        if has_columns(table):
            columns = [str(name) for name in table]
        elif not _is_path(table):
            columns = [f"x{k}" for k in range(np.asarray(next(iter(table), [])).size)]
    names = as_names("columns", () if columns is None else columns)
    if len(names) > MAX_COLUMNS or (not names and table is not None):
        raise InputError(f"name 1 to {MAX_COLUMNS:,} columns, not {len(names):,}")
    return KeyForm(kind, names)


def _lines(file: TableFile) -> list[bytes]:
    """Each as it is, with any commas, quotes and spaces, but without its line ending."""
    with place(file), opened(file, "rb") as content:
        whole: bytes = content.read().removeprefix(codecs.BOM_UTF8)
        if b"\0" in whole:
            raise InputError("it holds a zero byte, so it is not lines of UTF-8 text")
    lines = whole.replace(b"\r\n", b"\n").split(b"\n")
    return lines if lines[-1] else lines[:-1]


def _is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def _byte_strings(keys: Any) -> list[bytes]:
    if isinstance(keys, bytes | bytearray) or not hasattr(keys, "__iter__"):
        raise InputError("give a list of keys, even for one")
    is_padded = isinstance(keys, np.ndarray) and keys.dtype.kind == "S"
    if is_padded and (np.char.str_len(keys) < keys.itemsize).any():
        raise InputError("numpy drops zero bytes from the end of such keys: give a list of bytes")
    parts = []
    for at, key in enumerate(keys):
        if not isinstance(key, str | bytes | bytearray):
            raise InputError(f"position {at} (from 0): {key!r:.40} is neither bytes nor a string")
        parts.append(key.encode(errors="surrogatepass") if isinstance(key, str) else bytes(key))
    return parts
