"""Excel's .xlsx files."""

import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import Any

from ouroboros.errors import InputError, unknown
from ouroboros.files import PathLike
from ouroboros.formats.opening import reading
from ouroboros.formats.tables.layout import find_layout
from ouroboros.formats.tables.numbers import text_of
from ouroboros.formats.tables.rows import table_of_rows, trimmed
from ouroboros.formats.tables.table import (
    MAX_LINES_ABOVE,
    SAMPLE_ROWS,
    Asked,
    Table,
    TableFile,
    Typed,
    option,
)

MAX_UNPACKED_BYTES = 2**30


def is_workbook(path: PathLike) -> bool:
    return Path(path).suffix.lower() in (".xlsx", ".xlsm")


@contextmanager
def _library() -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):  # About styles and the like.
            yield
    except (InputError, MemoryError):
        raise
    except Exception as error:  # It passes on whatever its zip and XML readers raise.
        raise InputError(f"cannot read it as an Excel workbook: {error}") from None


@contextmanager
def sheet_table(asked: Asked, file: TableFile) -> Iterator[Table]:
    """Of the one sheet that has what is asked for. A formula counts as its saved value."""
    import openpyxl  # Slow to import.

    with reading(), Path(file).open("rb") as content:
        with _library():
            if (
                sum(each.file_size for each in zipfile.ZipFile(content).infolist())
                > MAX_UNPACKED_BYTES
            ):
                raise InputError("it unpacks to more than the limit of 1 GiB")
            book = openpyxl.load_workbook(content, read_only=True, data_only=True)
        sheets = {each.title: each for each in book.worksheets}
        if file.sheet is not None and file.sheet not in sheets:
            raise unknown("sheet", file.sheet, sheets)
        tables, faults = dict[str, Table](), []
        for name in sheets if file.sheet is None else [file.sheet]:
            try:
                tables[name] = _table(sheets[name], asked, file)
            except InputError as error:
                faults.append(f"sheet {name!r}: {error}")
        if not tables:
            raise InputError("; ".join(faults)[:600] or "it has no sheet")
        if len(tables) > 1:
            names = ", ".join(map(repr, tables))[:300]
            raise InputError(f"the sheets {names} all fit: choose with {option('sheet', 'NAME')}")
        ((name, table),) = tables.items()
        table.remarks.append(f"sheet {name!r}")
        yield table


def _table(sheet: Any, asked: Asked, file: TableFile) -> Table:
    rows = _rows(sheet)
    top = list(islice(rows, MAX_LINES_ABOVE + SAMPLE_ROWS))
    grid = list(map(trimmed, top))
    layout = find_layout({"\t": grid}, asked, file)
    below = enumerate(chain(top[layout.lines_above :], rows), layout.lines_above + 1)
    table = table_of_rows(grid, layout, ((k, r) for k, r in below if any(r)), asked, file)
    table.unit = "row"
    return table


def _rows(sheet: Any) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # Some writers state too few rows, and the rest would be lost.
    rows = sheet.iter_rows(values_only=True)
    while True:
        with _library():
            some = list(islice(rows, SAMPLE_ROWS))
        if not some:
            return
        yield from (list(map(_text, row)) for row in some)


def _text(value: object) -> str:
    is_whole = type(value) is int or (isinstance(value, float) and value.is_integer())
    return Typed(int(value)) if is_whole and isinstance(value, int | float) else text_of(value)
