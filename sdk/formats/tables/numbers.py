"""From cells to numbers. A file has one decimal mark, and the other mark groups thousands."""

import math
import re
from array import array
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from decimal import Decimal
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ouroboros.arrays import Floats
from ouroboros.errors import InputError
from ouroboros.formats.tables.table import Typed, option

Kind: TypeAlias = type[np.uint64] | type[np.int64] | type[np.float64]  # Of a key.
KEY_RANGES: dict[Kind, str] = {
    np.uint64: "a whole number from 0 to 2^64 - 1",
    np.int64: "a whole number from -2^63 to 2^63 - 1",
    np.float64: "a number that a float64 holds",
}

_OTHER = {".": ",", ",": "."}
_NAMES = {".": "point", ",": "comma"}
_FORMS = {
    mark: re.compile(
        rf"[-+]?((\d++[{mark}]?\d*+|[{mark}]\d+)([eE][-+]?\d+)?"
        rf"|[1-9]\d{{0,2}}([{other}]\d{{3}})+([{mark}]\d+)?)"
    )
    for mark, other in _OTHER.items()
}
_SPACED = re.compile(r"[-+]?[1-9]\d{0,2}([ \u00a0\u202f\u2009'\u2019]\d{3})+([.,]\d+)?")
_WITH_SYMBOL = re.compile(
    r"(?P<sign>[-+\u2212]?)(?P<before>[$€£¥₹])\s?(?P<amount>-?[\d.,][\d.,\s'\u2019]*+)"
    r"|(?P<number>[-+\u2212]?[\d.,][\d.,\s'\u2019]*+)(?P<after>[%$€£¥₹])"
)
_MEASURE = re.compile(r"[-+]?([$€£]\s?[\d,.]++|[\d,.]++\s?\D{1,12})")
_WORDS = {"true": "1", "false": "0"}


def _tidied(cell: str) -> str:
    cell = cell.strip().replace("\u2212", "-")
    if _SPACED.fullmatch(cell):
        return re.sub(r"[^-+\d.,]", "", cell)
    return _WORDS.get(cell.lower(), cell)


def _marks(cell: str) -> list[str]:
    """The decimal marks under which it is a number."""
    return [mark for mark, form in _FORMS.items() if form.fullmatch(cell)]


def without_symbol(cell: str) -> tuple[str, str]:
    """The number in a cell such as -$5 or 12 %, and its symbol; or else the cell, and no symbol."""
    if found := _WITH_SYMBOL.fullmatch(cell.strip()):
        if found["after"]:
            return found["number"], found["after"]
        return found["sign"] + found["amount"], found["before"]
    return cell, ""


def is_number(cell: str) -> bool:
    return bool(_marks(_tidied(without_symbol(cell)[0])))


def _real(text: str, cell: str) -> float:
    with suppress(ValueError):
        if math.isfinite(number := float(text)):
            return number
    advice = "; write it without units" * bool(_MEASURE.fullmatch(cell.strip()))
    raise InputError(f"{cell.strip()[:40]!r} is not a finite number{advice}")


def _key(kind: Kind, text: str, cell: str) -> float:
    """A program that writes 12.0 or 1.2e+01 held a double, and a spreadsheet keeps 15 digits."""
    if kind is np.float64:
        is_infinite = text.lower().lstrip("+-") in ("inf", "infinity")
        return float(text) if is_infinite else _real(text, cell)
    advice, (least, past) = "", (0, 2**64) if kind is np.uint64 else (-(2**63), 2**63)
    if _FORMS["."].fullmatch(text) and len(text) < 100 and not re.search(r"[eE][-+]?\d{4}", text):
        number, is_plain = Decimal(text), text.lstrip("+-").isdecimal()
        most = 10**15 if isinstance(cell, Typed) else 2**64 if is_plain else 2**53
        has_units = int(number.as_tuple().exponent) <= 0
        if (
            number == int(number)
            and least <= number < past
            and abs(int(number)) < most
            and has_units
        ):
            return int(number)
        if number == int(number) and number >= least and (not is_plain or number < past):
            advice = "; write it as text in plain digits, since this form may have lost some"
    raise InputError(f"{cell.strip()[:40]!r} is not {KEY_RANGES[kind]}{advice}")


class _Open(NamedTuple):
    """A cell such as 1.200, until another shows what the mark means."""

    cell: str
    where: str
    store: Callable[[], None]


class Numbers:
    """Reads the cells of one file. The arrays that it gives are right only after `finish`."""

    def __init__(self, decimal: str | None = None, unit: str = "row") -> None:
        self._mark = {name: mark for mark, name in _NAMES.items()}.get(decimal or "")
        self._because = f"the option says that the decimal mark is a {decimal}"
        self._unit = unit
        self._open: list[_Open] = []
        self._saw_bare = False  # A number with no mark, in a column that has an open one.

    def reals(self, cells: Sequence[str], places: Sequence[int], name: str) -> Floats:
        if (values := self.plain_reals(cells)) is not None:
            return values
        return self._each(np.empty(len(cells)), _real, cells, places, name)

    def plain_reals(self, cells: Sequence[str]) -> Floats | None:
        """The quick way, if all cells are numbers that need no second look."""
        joined, plain = "\0".join(cells), cells
        if self._mark == "," and "." not in joined:
            plain = joined.replace(",", ".").split("\0")
        if self._mark == "." or "." not in joined:
            with suppress(ValueError):
                values = np.array(plain, np.float64)
                if len(values) == len(cells) and np.isfinite(values).all():
                    return values
        return None

    def keys(
        self, cells: Sequence[str], places: Sequence[int], name: str, kind: Kind
    ) -> NDArray[Any]:
        if kind is np.float64:
            if (values := self.plain_reals(cells)) is not None:
                return values
        elif not any(isinstance(cell, Typed) for cell in cells if len(cell) > 15):
            with suppress(ValueError, OverflowError):
                return np.frombuffer(
                    array("Q" if kind is np.uint64 else "q", map(int, cells)), kind
                )
        return self._each(np.empty(len(cells), kind), partial(_key, kind), cells, places, name)

    def finish(self, separator: str = "\t", sample: Iterable[Sequence[str]] = ()) -> None:
        """Cells that are still open follow the other columns of the `sample`, or else the custom
        of files with that separator."""
        if self._open and self._mark is None:
            self._mark = self._customary(separator, list(sample))
        for each in self._open:
            each.store()
        self._open = []

    def _customary(self, separator: str, sample: Sequence[Sequence[str]]) -> str:
        texts = (cell for row in sample for cell in row if not isinstance(cell, Typed))
        cells = (_tidied(without_symbol(cell)[0]) for cell in texts)
        shown = {m[0] for cell in cells if len(m := _marks(cell)) == 1 and m[0] in cell}
        if len(shown) == 1:
            return shown.pop()
        # What prints 1.200 with its zeros would print 950 with some, so the two together are odd.
        padded = any(each.cell.endswith("0") for each in self._open)
        has_points = all("." in each.cell for each in self._open)
        if max(map(len, sample), default=1) == 1:
            if has_points and not padded:
                return "."
        elif has_points and separator in ", " and not (padded and self._saw_bare):
            return "."
        cell, where, _ = self._open[0]
        raise InputError(
            f"{where}: {cell!r} may hold a decimal {_NAMES['.' if '.' in cell else ',']} or a "
            f"thousands separator: say which is decimal with {option('decimal', 'point|comma')}"
        )

    def _each(
        self,
        values: NDArray[Any],
        convert: Callable[[str, str], float],
        cells: Sequence[str],
        places: Sequence[int],
        name: str,
    ) -> NDArray[Any]:
        def store(row: int) -> None:
            cell, where = cells[row], f"{self._unit} {places[row]}{name}"
            try:
                text = cell if isinstance(cell, Typed) else self._plain(cell, where)
                if text is None:
                    self._open.append(_Open(cell.strip(), where, lambda: store(row)))
                else:
                    values[row] = convert(text, cell)
            except InputError as error:
                raise InputError(f"{where}: {error}") from None

        before = len(self._open)
        for row in range(len(cells)):
            store(row)
        self._saw_bare |= before < len(self._open) and any(map(str.isdecimal, cells))
        return values

    def _plain(self, given: str, where: str) -> str | None:
        """With a decimal point and no groups; or None while that cannot be told."""
        if not (cell := _tidied(given)):
            raise InputError("the cell is empty")
        marks = _marks(cell)
        if not marks or not ("." in cell or "," in cell):
            return cell
        if self._mark is None:
            if len(marks) == 2:
                return None
            self._mark = marks[0]
            self._because = f"by {cell!r} ({where}) the decimal mark is a {_NAMES[marks[0]]}"
        if self._mark not in marks:
            raise InputError(f"{cell[:40]!r} has a decimal {_NAMES[marks[0]]}, but {self._because}")
        return cell.replace(_OTHER[self._mark], "").replace(",", ".")


def text_of(value: object) -> str:
    """Of a cell of a sheet, a Parquet file or a data frame. A missing value is empty."""
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    if isinstance(value, float | np.floating):
        return "" if math.isnan(value) else Typed(repr(float(value)))
    if isinstance(value, Decimal):
        return str(int(value)) if value.is_finite() and value == int(value) else Typed(value)
    return "" if value is None or type(value).__name__ in ("NAType", "NaTType") else str(value)
