"""From a column's cells to numbers: one reader for each kind of column. Cells are a file's text, or
an array from a data frame or a Parquet file."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ouroboros.arrays import Floats
from ouroboros.errors import InputError, place, unknown
from ouroboros.formats.tables.dates import is_day_first, seconds_of
from ouroboros.formats.tables.numbers import Numbers, text_of, without_symbol
from ouroboros.specs.names import loosely
from ouroboros.specs.ranges import BOOLEAN, Box

Cells: TypeAlias = Sequence[str] | NDArray[Any]

UNKNOWN = -1  # The code of a name that is no category.
_NOTHING = ("", "na", "n/a", "nan", "nat", "<na>", "null", "#n/a", "\\n", "?")
_NO_NUMBER = frozenset((*_NOTHING, "none", "-", "."))  # The last three can be categories.
_BOOLEANS: dict[str | float, int] = {
    word: code
    for code, words in enumerate([(0, "false", "f", "no", "n"), (1, "true", "t", "yes", "y")])
    for word in words
}
_NUMBER = re.compile(r"[-+]?\d{1,15}([.,]\d*)?([eE][+-]?\d\d?)?")


def is_nothing(cell: str, among_numbers: bool = False) -> bool:
    return cell.strip().lower() in (_NO_NUMBER if among_numbers else _NOTHING)


def spelling(cell: str) -> str | float:
    """The same for cells that name the same category."""
    return float(cell.replace(",", ".")) if _NUMBER.fullmatch(cell) else loosely(cell)


class Column:
    """Of numbers. One reader serves one table. With `missing`, a cell with no value is NaN."""

    holds_numbers = True
    takes_codes = False

    def __init__(self, name: str, missing: bool = False) -> None:
        self.name, self.missing = name, missing
        self._symbols: dict[str, int] = {}  # Each with its first place. A bare number has "".

    def read(self, cells: Cells, places: Sequence[int], numbers: Numbers) -> Floats:
        """A float32 keeps its exact value. It is right only after `numbers.finish`."""
        if isinstance(cells, np.ndarray):
            if cells.dtype.kind in "mMc":  # A time would count in whatever unit it has.
                fault = f"it must hold real numbers, not {cells.dtype}"
                raise InputError(f"column {self.name!r}: {fault}")
            if cells.dtype.kind in "fiub" or set(map(type, cells.tolist())) <= {float, int, bool}:
                with suppress(OverflowError):
                    return cells.astype(np.float64, copy=False)
            cells = list(map(text_of, cells.tolist()))
        if (values := numbers.plain_reals(cells)) is not None:
            if values.any():
                self._symbols.setdefault("", places[int((values != 0).argmax())])
            return values
        gaps, cells = [], list(cells)
        for k, cell in enumerate(cells):
            if self.missing and is_nothing(cell, among_numbers=True):
                gaps.append(k)
                cells[k] = "0e0"  # Which says nothing of the decimal mark.
                continue
            cells[k], symbol = without_symbol(cell)
            if symbol or cell.strip(" 0.,"):
                self._symbols.setdefault(symbol, places[k])
        values = numbers.reals(cells, places, f", column {self.name!r}")
        values[gaps] = np.nan
        return values

    def finish(self, values: Floats, unit: str, dates: str | None) -> Floats:
        """From all that was read. `unit` is what a place is, and `dates` the option."""
        symbols = {s: at for s, at in self._symbols.items() if s or "%" in self._symbols}
        if len(symbols) > 1:
            (one, first), (other, at) = sorted(symbols.items(), key=lambda each: each[1])[:2]
            raise InputError(
                f"{unit} {at}, column {self.name!r}: it has {other or 'no symbol'}, and {unit} "
                f"{first} has {one or 'none'}; write them all in one unit"
            )
        if "%" not in symbols:
            return values
        distinct, which = np.unique(values, return_inverse=True)  # 12.3% is the double of 0.123.
        return np.array([float(Decimal(repr(v)) / 100) for v in distinct.tolist()])[which]


class Texts(Column):
    """Numbers each different text as it first comes. `seen` has those texts, with their places."""

    holds_numbers = False

    def __init__(self, name: str, missing: bool = False) -> None:
        super().__init__(name, missing)
        self._numbers: dict[str, int] = {}
        self.seen: list[tuple[str, int]] = []

    def read(self, cells: Cells, places: Sequence[int], numbers: Numbers) -> Floats:
        if isinstance(cells, np.ndarray) and cells.dtype.kind in "fiub" and len(cells) > 64:
            distinct, first, which = np.unique(cells, return_index=True, return_inverse=True)
            texts = list(map(text_of, distinct.tolist()))
            return Texts.read(self, texts, [places[k] for k in first], numbers)[which]
        if isinstance(cells, np.ndarray):
            cells = cells.astype("datetime64[us]") if cells.dtype.kind == "M" else cells
            cells = list(map(text_of, cells.tolist()))
        known = self._numbers
        for cell, at in zip(cells, places, strict=True):
            if cell not in known:
                known[cell] = len(known)
                self.seen.append((cell.strip(), at))
        return np.array([known[cell] for cell in cells], np.float64)

    def finish(self, values: Floats, unit: str, dates: str | None) -> Floats:
        meanings = np.empty(len(self.seen))
        for k, (text, at) in enumerate(self.seen):
            try:
                meanings[k] = self._meaning(text, k)
            except InputError as error:
                raise InputError(f"{unit} {at}, column {self.name!r}: {error}") from None
        return meanings[values.astype(np.int64)]

    def _meaning(self, text: str, number: int) -> float:
        return number

    def _nothing(self, text: str) -> float:
        if not self.missing:
            raise InputError(f"{text!r} is no value" if text else "the cell is empty")
        return np.nan


class Names(Texts):
    """To codes. If `lenient`, a name that is not among them is UNKNOWN, and joins `strangers`."""

    what = "category"

    def __init__(
        self,
        name: str,
        names: Sequence[str],
        missing: bool = False,
        lenient: bool = False,
    ) -> None:
        super().__init__(name, missing)
        self._codes, self._lenient = {each: k for k, each in enumerate(names)}, lenient
        self._alike: dict[str | float, int | None] = {}  # None where two names are alike.
        for k, key in enumerate(map(spelling, names)):
            self._alike[key] = None if key in self._alike else k
        if tuple(names) == BOOLEAN:
            self._alike |= _BOOLEANS
        self.strangers: list[str] = []
        self.takes_codes = not any(map(_NUMBER.fullmatch, names))

    def _meaning(self, text: str, number: int) -> float:
        code = self._codes.get(text, self._alike.get(spelling(text)))
        if code is not None:
            return code
        if is_nothing(text):
            return self._nothing(text)
        if not self._lenient:
            raise unknown(self.what, text[:80], self._codes)
        self.strangers.append(text)
        return UNKNOWN


class Classes(Names):
    """A class is given by its output's name, or by that output's position from 0."""

    what = "class"

    def __init__(self, name: str, outputs: Sequence[str]) -> None:
        super().__init__(name, outputs, missing=True)
        self.takes_codes = False
        if not any(each.isdigit() for each in outputs):
            self._alike |= {float(k): k for k in range(len(outputs))}


class Answers(Texts):
    """To 1 for the `positive` value and 0 for any other. With none, a cell must say yes or no."""

    def __init__(self, name: str, positive: str | None) -> None:
        super().__init__(name, missing=True)
        self._positive = positive
        self._yes = _BOOLEANS if positive is None else {spelling(positive): 1}
        if positive in BOOLEAN:
            self._yes = {key: int(BOOLEAN[code] == positive) for key, code in _BOOLEANS.items()}

    def finish(self, values: Floats, unit: str, dates: str | None) -> Floats:
        answers = super().finish(values, unit, dates)
        if self._positive is not None and self.seen and not (answers == 1).any():
            with place(f"column {self.name!r}"):
                raise unknown(
                    "positive value", self._positive, [text for text, _ in self.seen[:1000]]
                )
        return answers

    def _meaning(self, text: str, number: int) -> float:
        if (answer := self._yes.get(spelling(text))) is not None:
            return answer
        if is_nothing(text):
            return np.nan
        if self._positive is None:
            raise InputError(
                f"{text[:40]!r} is not 0 or 1, so 'binary' needs a threshold, or the value that is "
                "`positive`"
            )
        return 0


class Times(Texts):
    """To seconds. Numbers that a frame holds as numbers are seconds already."""

    def __init__(self, name: str, kind: str, missing: bool = False) -> None:
        super().__init__(name, missing)
        self._kind, self._day_first = kind, True

    def read(self, cells: Cells, places: Sequence[int], numbers: Numbers) -> Floats:
        if isinstance(cells, np.ndarray) and cells.dtype.kind == "M" and self._kind == "date":
            since = cells.astype("datetime64[us]") - np.datetime64(0, "s")
            return np.asarray(since / np.timedelta64(1, "s"))
        if isinstance(cells, np.ndarray) and set(map(type, cells.tolist())) <= {float, int}:
            return cells.astype(np.float64)
        return super().read(cells, places, numbers)

    def finish(self, values: Floats, unit: str, dates: str | None) -> Floats:
        with place(f"column {self.name!r}"):
            self._day_first = is_day_first((text for text, _ in self.seen), dates)
        return super().finish(values, unit, dates) if self.seen else values

    def _meaning(self, text: str, number: int) -> float:
        if is_nothing(text, among_numbers=True):
            return self._nothing(text)
        return seconds_of(text, self._kind, self._day_first)


def columns_of(inputs: Box, lenient: Iterable[str] = ()) -> list[Column]:
    """A reader for each input."""
    found: list[Column] = []
    takes_any = set(lenient)
    for name, side in inputs.items():
        if side.categories:
            found.append(Names(name, side.categories, side.missing, name in takes_any))
        elif side.time:
            found.append(Times(name, side.time, side.missing))
        else:
            found.append(Column(name, side.missing))
    return found


def as_columns(wanted: Iterable[str | Column]) -> list[Column]:
    return [Column(each) if isinstance(each, str) else each for each in wanted]
