"""The one reader of tables. It drops no row that could be data, and where a file has two readings
it stops and names the option that settles it."""

import io
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ouroboros.arrays import Floats
from ouroboros.errors import InputError, place
from ouroboros.files import PathLike
from ouroboros.formats.opening import opened
from ouroboros.formats.tables.columns import classes_of, locate, reals_of
from ouroboros.formats.tables.numbers import Numbers, is_meant_as_number, text_of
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
            yield stack.enter_context(parquet_table(file))
        elif is_workbook(file):
            yield stack.enter_context(sheet_table(asked, file))
        else:
            yield text_table(content or stack.enter_context(opened(file, "rb")), asked, file)


def read_table(
    path: PathLike,
    wanted: Sequence[str],
    columns: Sequence[str] | None = None,
    classes: Sequence[str] = (),
    pause: Callable[[], None] = lambda: None,
) -> Floats:
    """The wanted columns, as (rows, columns). `columns` names those of a file with no header. With
    `classes`, the last wanted column holds classes. `pause` runs in a long read, and may raise."""
    file, count = TableFile.of(path), len(wanted) - bool(classes)
    asked = Asked(wanted[:count], wanted[count:], columns)
    with place(file), open_table(file, asked) as table:
        where = f"{table.unit} {{}}, column {wanted[-1]!r}"
        read_last = partial(classes_of, where=where, classes=classes)
        values, last = _read(table, asked, file, read_last, pause)
    return np.column_stack([values, last]) if classes else values


def read_texts(
    path: PathLike, asked: Asked, pick: Callable[[Sequence[str]], str] | None = None
) -> tuple[list[str | bytes], Floats]:
    """The cells of one column, and the columns of numbers. That one is the only other column that
    is asked for, or the one that is picked from the header."""
    file = TableFile.of(path)
    with place(file), open_table(file, asked) as table:
        asked = asked._replace(others=[pick(table.names)]) if pick else asked
        values, texts = _read(table, asked, file, lambda cells, _: texts_of(cells), lambda: None)
    return texts.tolist(), values


def texts_of(cells: Sequence[str] | NDArray[Any]) -> NDArray[Any]:
    if not isinstance(cells, np.ndarray):
        return np.array(cells, object)
    return np.array([k if isinstance(k, bytes) else text_of(k) for k in cells.tolist()], object)


def peek(path: PathLike, column: str) -> dict[str, bool]:
    """The named columns of a table that has `column`, and whether each is mostly numbers."""
    file = TableFile.of(path)
    with place(file), open_table(file, Asked(others=[column])) as table:
        if not table.sample:
            raise InputError("it has no rows")
        found = {}
        for k, name in enumerate(table.names):
            cells = [row[k] for row in table.sample if k < len(row) and row[k]]
            found[name] = 2 * sum(map(is_meant_as_number, cells)) > len(cells)
        return {name: numeric for name, numeric in found.items() if name}


def _read(
    table: Table,
    asked: Asked,
    file: TableFile,
    read_other: Callable[[Sequence[str] | NDArray[Any], Sequence[int]], NDArray[Any]],
    pause: Callable[[], None],
) -> tuple[Floats, NDArray[Any]]:
    """The columns of numbers, and the one other column if it is asked for."""
    picks, numbers = locate(table.names, asked.names), Numbers(file.decimal, table.unit)
    parts: list[list[Floats]] = []
    others, rows, last = [np.empty(0)], 0, 0
    for places, columns in table.batches(picks):
        if rows >= UNPAUSED_ROWS:
            pause()
        rows, last = rows + len(places), places[-1]
        confirm_cells(rows * len(picks))
        parts.append([])
        for name, column in zip(asked.numbers, columns, strict=False):
            parts[-1].append(reals_of(column, places, name, numbers))
            if isinstance(column, np.ndarray) and not (fit := np.isfinite(parts[-1][-1])).all():
                cell = f"row {places[int(fit.argmin())]}, column {name!r}: '{column[fit.argmin()]}'"
                raise InputError(f"{cell} is not a finite number")
        if asked.others:
            others.append(read_other(columns[-1], places))
    numbers.finish(table.separator, table.sample)
    values = np.empty((rows, len(asked.numbers)))
    for k, column_parts in enumerate(zip(*parts, strict=True)):
        values[:, k] = np.concatenate(column_parts)
    if not asked.verbatim:
        rows = without_totals(table, file, picks[: len(asked.numbers)], values, last)
    say_read(file, table, picks, rows)
    return values[:rows], np.concatenate(others)[:rows]


def without_totals(
    table: Table, file: TableFile, picks: Sequence[int], values: Floats, last: int
) -> int:
    """How many of the rows that were read are data; the `last` of them has that place. A labelled
    total is left out if it is the last row, and the numbers agree."""
    left_out = [total.line for total in table.totals]
    for line, label, cells in table.totals if file.totals is None else ():
        stated = np.array([_number(cells[k], file) for k in picks])
        if line < last or not _are_sums(values, stated).any():
            raise InputError(f"{table.unit} {line} is labelled {label!r}: {_SAY_TOTALS}")
    rows = len(values)
    if not (left_out or file.totals == "keep" or is_parquet(file)) and _ends_in_sums(values):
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
        value = numbers.reals([cell], [0], "")
        numbers.finish()
        return float(value[0])
    return np.nan


def _are_sums(above: Floats, row: Floats) -> NDArray[np.bool_]:
    with np.errstate(all="ignore"):
        return np.asarray(np.isclose(above.sum(axis=0), row, rtol=1e-4, atol=0) & (row != 0))


def _ends_in_sums(values: Floats) -> bool:
    """In at least two different columns, and half of all; which chance does not give."""
    if len(values) < 4:
        return False
    above, row = values[:-1], values[-1]
    sums = _are_sums(above, row) & (np.count_nonzero(above, axis=0) > 2) & (row > above.max(axis=0))
    return len(set(row[sums].tolist())) >= 2 and 2 * sums.sum() >= len(row)


def say_read(file: TableFile, table: Table, picks: Sequence[int], rows: int) -> None:
    names = [repr(table.names[k]) if table.names[k] else str(k + 1) for k in picks]
    listed = ", ".join(names[:12]) + f" and {len(names) - 12:,} more" * (len(names) > 12)
    remarks = f" ({'; '.join(table.remarks)})" * bool(table.remarks)
    counted = f"{rows:,} row{'s' * (rows != 1)} of column{'s' * (len(names) > 1)}"
    log.info("read %s %s from %s%s", counted, listed, file, remarks)
