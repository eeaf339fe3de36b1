"""Tables of numbers, the way that people, spreadsheets and databases save them."""

import csv
import math
import re
from array import array
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import chain, islice
from typing import Any, TextIO, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ouroboros.arrays import Float32s, Floats
from ouroboros.errors import InputError, place
from ouroboros.files import PathLike
from ouroboros.formats.columns import class_number, locate, positions
from ouroboros.formats.parquet import is_parquet, numeric_columns, read_columns
from ouroboros.formats.rows import (
    MAX_LINES_ABOVE,
    SEPARATORS,
    cells_of,
    confirm_cells,
    is_number,
    numbered_rows,
    opened_lines,
)

_WITH_COMMA = re.compile(r"[-+]?\d*,\d+([eE][-+]?\d+)?")
_MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
# With thousands separators, a currency or a percent sign. Such a cell is refused when it is read.
_DRESSED = re.compile(r"[-+]?[$€£]?\d+([,.\s']\d{3})*([.,]\d+)?\s?[%$€£]?")
_SAMPLE = 1000  # Lines.
_WORDS = {"true": 1.0, "false": 0.0}

# Reads the last wanted column, if that holds no numbers.
_LastCell: TypeAlias = Callable[[str], float] | None


@dataclass(frozen=True)
class _Layout:
    separator: str
    lines_above: int  # The header included.
    names: Sequence[str]
    verbatim: bool = False  # Whether spaces, or nothing, can be what a cell says.


def read_table(
    path: PathLike,
    wanted: Sequence[str],
    columns: Sequence[str] | None = None,
    classes: Sequence[str] = (),
) -> Floats:
    """The wanted columns, as (rows, columns). `columns` names those of a file with no header. With
    `classes`, the last wanted column holds classes. A name that ends in .gz is unpacked."""
    last = cache(partial(class_number, classes=classes)) if classes else None
    return _read(path, wanted, columns, last)


def read_texts(path: PathLike, column: str, wanted: Sequence[str]) -> tuple[list[str], Floats]:
    """The cells of one column as they are, and the wanted columns of numbers."""
    texts: list[str] = []

    def keep(cell: str) -> float:
        texts.append(cell)
        return 0

    return texts, _read(path, [*wanted, column], None, keep, verbatim=True)[:, :-1]


def peek(path: PathLike, column: str) -> dict[str, bool]:
    """The named columns of a table that has `column`, and whether each is mostly numbers."""
    with place(path):
        if is_parquet(path):
            return numeric_columns(path)
        with opened_lines(path) as lines:
            top = list(islice(lines, MAX_LINES_ABOVE + _SAMPLE))
        layout = _find_layout(top[:MAX_LINES_ABOVE], [column], None)
        rows = [cells_of(line, layout.separator) for line in top[layout.lines_above :]]
        if not any(rows):
            raise InputError("it has no rows")
        found = {}
        for k, name in enumerate(layout.names):
            cells = [row[k].replace("\u2212", "-") for row in rows if k < len(row) and row[k]]
            numbers = sum(
                is_number(c) or c.lower() in _WORDS or bool(_DRESSED.fullmatch(c)) for c in cells
            )
            found[name] = 2 * numbers > len(cells)
        return {name: numeric for name, numeric in found.items() if name}


def _read(
    path: PathLike,
    wanted: Sequence[str],
    columns: Sequence[str] | None,
    last: _LastCell,
    verbatim: bool = False,
) -> Floats:
    if is_parquet(path):
        with place(path):
            return _from_columns(read_columns(path, wanted), wanted, last)
    with place(path), opened_lines(path) as lines:
        top = list(islice(lines, MAX_LINES_ABOVE))
        layout = _find_layout(top, wanted, columns)
        if verbatim and layout.separator != " ":  # Unless the header has spaces after separators.
            padded = f"{layout.separator} " in top[layout.lines_above - 1]
            layout = replace(layout, verbatim=not padded)
        return _read_rows(chain(top[layout.lines_above :], lines), layout, wanted, last)


def write_table(file: TextIO, names: Sequence[str], rows: Float32s) -> None:
    """Numbers get the fewest digits that read back as the same float32. A name that a spreadsheet
    would take for a formula gets an apostrophe in front."""
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow("'" * name.lstrip().startswith(tuple("=+-@")) + name for name in names)
    for start in range(0, len(rows), 65536):
        writer.writerows(rows[start : start + 65536].astype(str).tolist())


def _find_layout(top: list[str], wanted: Sequence[str], columns: Sequence[str] | None) -> _Layout:
    """The header is the first line that names all wanted columns, under any separator."""
    splits = [(k, each, cells_of(line, each)) for k, line in enumerate(top) for each in SEPARATORS]
    splits = [split for split in splits if split[2]]
    if not splits:
        raise InputError("it is empty")
    nearest, most = splits[0][2], (0, 0)
    headers = []
    for k, separator, cells in splits:
        named = sum(found is not None for found in positions(cells, wanted))
        if named == len(wanted):
            headers.append(_Layout(separator, k + 1, cells))
            if not _is_title(top, headers[-1]):
                return headers[-1]
        if (named, len(cells) * (k == splits[0][0])) > most:
            nearest, most = cells, (named, len(cells) * (k == splits[0][0]))
    if headers:
        return headers[0]
    if columns is None:
        if all(map(is_number, nearest)):
            raise InputError(f"it has no header: add one that names {', '.join(wanted)}")
        locate(nearest, wanted)
    assert columns is not None
    # Above the first row, a title may hold numbers, but must not look like a row.
    for k in dict.fromkeys(split[0] for split in splits):
        ways = [(separator, cells) for line, separator, cells in splits if line == k]
        for separator, cells in ways:
            fits = len(cells) == len(columns)
            share = 1 if separator == " " else 0.5  # A title has spaces too.
            if fits and sum(map(is_number, cells)) >= share * len(cells):
                return _Layout(separator, k, columns)
        for _, cells in ways:
            if all(is_number(cell) or not cell for cell in cells):
                found = max(len(cells) for _, cells in ways)
                raise InputError(
                    f"line {k + 1} has {found} cells, but 'columns' names {len(columns)}"
                )
    raise InputError(f"no line near its top has the {len(columns)} cells that 'columns' names")


def _is_title(top: list[str], header: _Layout) -> bool:
    """Words that happen to include the wanted names have no row of as many cells under them."""
    below = (cells_of(line, " ") for line in top[header.lines_above :])
    row = next(filter(None, below), [])
    fits = len(row) == len(header.names) and any(map(is_number, row))
    return header.separator == " " and not fits


class _Numbers:
    """Reads cells that `float` cannot, and refuses a file whose commas could mean two things."""

    def __init__(self) -> None:
        self.comma: str | None = None  # The first cell with a comma.
        self.certain = False  # Whether some comma can only be a decimal comma.

    def read(self, cell: str, where: str) -> float:
        cell = cell.strip().replace("\u2212", "-")
        if not cell:
            raise InputError(f"{where}: the cell is empty")
        if cell.lower() in _WORDS:
            return _WORDS[cell.lower()]
        if _WITH_COMMA.fullmatch(cell):
            self.comma = self.comma or f"{where}: {cell!r}"
            self.certain = self.certain or not _MAYBE_THOUSANDS.fullmatch(cell)
            cell = cell.replace(",", ".")
        try:
            number = float(cell)
        except ValueError:
            number = math.nan
        if not math.isfinite(number):
            advice = "write it without units or thousands separators"
            raise InputError(f"{where}: {cell[:40]!r} is not a finite number; {advice}")
        return number

    def confirm(self, any_point: bool) -> None:
        if self.comma and (any_point or not self.certain):
            raise InputError(
                f"{self.comma} may hold a decimal comma or a thousands separator: "
                "save the file with decimal points and no thousands separators"
            )


def _read_rows(
    lines: Iterable[str], layout: _Layout, wanted: Sequence[str], last: _LastCell
) -> Floats:
    picks = locate(layout.names, wanted)
    numeric = picks[:-1] if last else picks
    width, values, numbers, any_point = len(layout.names), array("d"), _Numbers(), False
    rows = numbered_rows(lines, layout.separator, layout.lines_above, not layout.verbatim)
    for line, cells in rows:
        if not "".join(cells).strip() and not (layout.verbatim and len(cells) == width == 1):
            continue
        if "".join(cells[width:]).strip():
            raise InputError(
                f"line {line} has more than {width} cells: is there a separator inside a number?"
            )
        cells += [""] * (width - len(cells))
        texts = [cells[k] for k in numeric]
        any_point = any_point or "." in "".join(texts)
        try:
            row = list(map(float, texts))
        except ValueError:
            row = [math.nan]
        if not math.isfinite(sum(row)):
            named = zip(texts, wanted, strict=False)
            row = [numbers.read(text, f"line {line}, column {name!r}") for text, name in named]
        values.extend(row)
        confirm_cells(len(values))
        if last:
            with place(f"line {line}, column {wanted[-1]!r}"):
                values.append(last(cells[picks[-1]]))
    numbers.confirm(any_point)
    return np.array(values, dtype=np.float64).reshape(-1, len(wanted))


def _from_columns(
    columns: Sequence[NDArray[Any]], wanted: Sequence[str], last: _LastCell
) -> Floats:
    values = np.empty((len(columns[0]), len(columns)))
    for k, (name, column) in enumerate(zip(wanted, columns, strict=True)):
        if last and k == len(columns) - 1:
            for row, cell in enumerate(column):
                with place(f"row {row + 1}, column {name!r}"):
                    values[row, k] = last(str(cell))
            continue
        with suppress(ValueError):
            values[:, k] = column
            if np.isfinite(values[:, k]).all():
                continue
        numbers, cells = _Numbers(), list(map(str, column))
        for row, cell in enumerate(cells):
            values[row, k] = numbers.read(cell, f"row {row + 1}, column {name!r}")
        numbers.confirm(any("." in cell for cell in cells))
    return values
