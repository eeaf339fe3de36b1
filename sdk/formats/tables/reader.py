"""The one reader of tables. It drops no row that could be data, and where a file has two readings
it stops and names the option that settles it."""

import io
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ouroboros.arrays import Floats
from ouroboros.errors import InputError, place
from ouroboros.files import PathLike
from ouroboros.formats.opening import opened
from ouroboros.formats.tables.cells import Cells, Column, as_columns
from ouroboros.formats.tables.columns import locate
from ouroboros.formats.tables.numbers import Numbers, text_of, without_symbol
from ouroboros.formats.tables.parquet import is_parquet, parquet_table
from ouroboros.formats.tables.sheets import is_workbook, sheet_table
from ouroboros.formats.tables.table import (
    UNPAUSED_ROWS,
    Asked,
    Table,
    TableFile,
    confirm_cells,
    log,
    option,
)
from ouroboros.formats.tables.text import text_table
from ouroboros.specs.names import listed

_SAY_TOTALS = f"say whether such rows are data with {option('totals', 'keep|skip')}"


def is_text(path: PathLike) -> bool:
    return not (is_parquet(path) or is_workbook(path))


@contextmanager
def open_table(
    file: TableFile, asked: Asked, content: io.BufferedIOBase | None = None
) -> Iterator[Table]:
    """`content` is the file, if it is text and is open already."""
    with ExitStack() as stack:
        if is_parquet(file):
            yield stack.enter_context(parquet_table(file, asked.gaps))
        elif is_workbook(file):
            yield stack.enter_context(sheet_table(asked, file))
        else:
            yield text_table(content or stack.enter_context(opened(file, "rb")), asked, file)


def read_table(
    path: PathLike,
    wanted: Sequence[str | Column],
    columns: Sequence[str] | None = None,
    pause: Callable[[], None] = lambda: None,
) -> Floats:
    """The wanted columns, as (rows, columns). A bare name is of a column of numbers. `columns`
    names those of a file with no header. `pause` runs in a long read, and may raise."""
    file, readers = TableFile.of(path), as_columns(wanted)
    numbers = [each.name for each in readers if each.holds_numbers]
    others = [each.name for each in readers if not each.holds_numbers]
    asked = Asked(numbers, others, columns, gaps=any(each.missing for each in readers))
    with place(file), open_table(file, asked) as table:
        return _read(table, readers, file, pause)


def read_texts(
    path: PathLike, asked: Asked, pick: Callable[[Sequence[str]], str] | None = None
) -> tuple[list[str | bytes], Floats]:
    """The cells of one column, and the columns of numbers. That one is the only other column that
    is asked for, or the one that is picked from the header."""
    file = TableFile.of(path)
    with place(file), open_table(file, asked) as table:
        keys = _Verbatim(pick(table.names) if pick else asked.others[0])
        values = _read(table, [*as_columns(asked.numbers), keys], file, sums=False)
    return keys.texts, values[:, :-1]


class _Verbatim(Column):
    holds_numbers = False

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.texts: list[str | bytes] = []

    def read(self, cells: Cells, places: Sequence[int], numbers: Numbers) -> Floats:
        self.texts += texts_of(cells).tolist()
        return np.zeros(len(cells))


def texts_of(cells: Cells) -> NDArray[Any]:
    if not isinstance(cells, np.ndarray):
        return np.array(cells, object)
    return np.array([k if isinstance(k, bytes) else text_of(k) for k in cells.tolist()], object)


def peek(path: PathLike, column: str) -> dict[str, list[str]]:
    """The named columns of a table that has `column`, each with its first cells."""
    file = TableFile.of(path)
    with place(file), open_table(file, Asked(others=[column], gaps=True)) as table:
        if not table.sample:
            raise InputError("it has no rows")
        locate(table.names, list(filter(None, table.names)))  # No name is repeated.
        return {
            name: [row[k].strip() for row in table.sample if k < len(row)]
            for k, name in enumerate(table.names)
            if name
        }


def _read(
    table: Table,
    readers: Sequence[Column],
    file: TableFile,
    pause: Callable[[], None] = lambda: None,
    sums: bool = True,
) -> Floats:
    """Without `sums`, no row is taken for a total."""
    picks = locate(table.names, [each.name for each in readers])
    numbers, rows, last = Numbers(file.decimal, table.unit), 0, 0
    parts = [[np.empty(0)] for _ in readers]
    for places, columns in table.batches(picks):
        if rows >= UNPAUSED_ROWS:
            pause()
        rows, last = rows + len(places), places[-1]
        confirm_cells(rows * len(picks))
        for reader, cells, own in zip(readers, columns, parts, strict=True):
            own.append(reader.read(cells, places, numbers))
            if isinstance(cells, np.ndarray):
                _confirm_finite(own[-1], places, reader)
    numbers.finish(table.separator, table.sample)
    values = np.empty((rows, len(readers)), order="F")
    for k, own in enumerate(parts):
        np.concatenate(own, out=values[:, k])
        own.clear()
    if sums:
        counted = {k: picks[k] for k, each in enumerate(readers) if each.holds_numbers}
        rows = without_totals(table, file, counted, values, last)
    for k, reader in enumerate(readers):
        values[:rows, k] = reader.finish(values[:rows, k], table.unit, file.dates)
    say_read(file, table, picks, rows)
    return values[:rows]


def _confirm_finite(values: Floats, places: Sequence[int], reader: Column) -> None:
    if (bad := np.isinf(values) if reader.missing else ~np.isfinite(values)).any():
        cell = f"row {places[int(bad.argmax())]}, column {reader.name!r}"
        raise InputError(f"{cell}: '{values[bad.argmax()]}' is not a finite number")


def without_totals(
    table: Table, file: TableFile, picks: Mapping[int, int], values: Floats, last: int
) -> int:
    """How many of the rows that were read are data; the `last` of them has that place. A labelled
    total is left out if it is the last row, and the numbers agree. `picks` has the columns of
    `values` that hold numbers, each with its position in the table."""
    numeric = [values[:, k] for k in picks]
    left_out = [total.line for total in table.totals]
    for line, label, cells in table.totals if file.totals is None else ():
        stated = np.array([_number(cells[k], file) for k in picks.values()])
        if line < last or not _are_sums(numeric, stated).any():
            raise InputError(f"{table.unit} {line} is labelled {label!r}: {_SAY_TOTALS}")
    rows = len(values)
    if not (left_out or file.totals == "keep" or is_parquet(file)) and _ends_in_sums(numeric):
        if file.totals is None:
            raise InputError(f"{table.unit} {last} holds the sums of those above: {_SAY_TOTALS}")
        left_out, rows = [last], rows - 1
    if left_out:
        lines = ", ".join(map(str, left_out[:10])) + ", ..." * (len(left_out) > 10)
        log.warning("%s: left out the total in %s %s", file, table.unit, lines)
    return rows


def _number(cell: str, file: TableFile) -> float:
    with suppress(InputError):
        numbers = Numbers(file.decimal)
        value = numbers.reals([without_symbol(cell)[0]], [0], "")
        numbers.finish()
        return float(value[0])
    return np.nan


def _are_sums(above: Sequence[Floats], row: Floats) -> NDArray[np.bool_]:
    with np.errstate(all="ignore"):
        sums = [np.nansum(column) for column in above]
        return np.asarray(np.isclose(sums, row, rtol=1e-4, atol=0) & (row != 0))


def _ends_in_sums(columns: Sequence[Floats]) -> bool:
    """In at least two different columns, and half of all; which chance does not give."""
    if not columns or len(columns[0]) < 4:
        return False
    above, row = [column[:-1] for column in columns], np.array([column[-1] for column in columns])
    sums = _are_sums(above, row)
    for k in np.flatnonzero(sums):
        sums[k] = (np.abs(above[k]) > 0).sum() > 2 and row[k] > np.nanmax(above[k])
    return len(set(row[sums].tolist())) >= 2 and 2 * sums.sum() >= len(row)


def say_read(file: TableFile, table: Table, picks: Sequence[int], rows: int) -> None:
    names = [repr(table.names[k]) if table.names[k] else str(k + 1) for k in picks]
    remarks = f" ({'; '.join(table.remarks)})" * bool(table.remarks)
    counted = f"{rows:,} row{'s' * (rows != 1)} of column{'s' * (len(names) > 1)}"
    log.info("read %s %s from %s%s", counted, listed(names, 12), file, remarks)
