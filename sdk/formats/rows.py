"""Lines and cells of text, for the readers of tables and of keys."""

import csv
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import TextIO

from ouroboros.errors import InputError
from ouroboros.files import PathLike
from ouroboros.formats.opening import opened

MAX_LINES_ABOVE = 100  # Titles and empty lines above the header or the first row.
MAX_LINE = 2**20
MAX_CELLS = 2**28  # That are read from one table. They take 2 GiB.
SEPARATORS = "\t;,| "


@contextmanager
def opened_lines(path: PathLike) -> Iterator[Iterator[str]]:
    with opened(path, "rt", encoding="utf-8-sig", newline="") as file:
        yield lines_of(file)


def lines_of(file: TextIO) -> Iterator[str]:
    for line in iter(partial(file.readline, MAX_LINE), ""):
        if len(line) == MAX_LINE:
            raise InputError(f"a line is longer than the limit of {MAX_LINE:,} characters")
        yield line


def cells_of(line: str, separator: str) -> list[str]:
    """Without the empty ones at its end."""
    rows = csv.reader([line], delimiter=separator, skipinitialspace=True)
    found = [each.strip() for each in next(rows, [])]
    while found and not found[-1]:
        found.pop()
    return found


def numbered_rows(
    lines: Iterable[str], separator: str, above: int, padded: bool = True
) -> Iterator[tuple[int, list[str]]]:
    """Each with the line that it starts on. If `padded`, spaces before a cell are dropped."""
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=padded, strict=True)
    line = above + 1
    try:
        for cells in rows:
            yield line, cells
            line = above + rows.line_num + 1
    except csv.Error as error:  # Otherwise a stray quote would swallow the rows after it.
        raise InputError(
            f"line {line}: a quote does not close at the end of its cell ({error})"
        ) from None


def is_number(cell: str) -> bool:
    try:
        float(cell.replace(",", "."))
    except ValueError:
        return False
    return True


def confirm_cells(count: int) -> None:
    if count > MAX_CELLS:
        raise InputError(f"it has more than the limit of {MAX_CELLS:,} cells to read")
