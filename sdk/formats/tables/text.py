"""Text with a separator between its cells."""

import csv
import io
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

from ouroboros.errors import InputError
from ouroboros.formats.tables.layout import find_layout
from ouroboros.formats.tables.rows import table_of_rows, trimmed
from ouroboros.formats.tables.table import MAX_LINES_ABOVE, SAMPLE_ROWS, Asked, Table, TableFile

MAX_BYTES, MAX_LINE = 2**32, 2**20
SEPARATORS = "\t;,| "

_TOO_LARGE = f"it is larger than the limit of {MAX_BYTES >> 30} GiB for text"
_ENCODINGS = {"utf-8": "", "utf-16le": "", "utf-16be": "", "windows-1252": "as Windows-1252"}


def lines_of(file: io.BufferedIOBase) -> io.TextIOWrapper:
    """UTF-16 by its byte-order mark, then UTF-8, then Windows-1252: what Excel saves."""
    from bs4 import UnicodeDammit  # Slow to import.

    content = io.BytesIO()
    while piece := file.read(MAX_LINE):
        if len(piece) == MAX_LINE and b"\n" not in piece and b"\r" not in piece:
            raise InputError(f"a line is longer than the limit of {MAX_LINE:,} bytes")
        if content.write(piece) and content.tell() > MAX_BYTES:
            raise InputError(_TOO_LARGE)
    text = UnicodeDammit(content.getvalue() or b"\n", user_encodings=["utf-8", "windows-1252"])
    is_text = text.original_encoding in _ENCODINGS and not text.contains_replacement_characters
    if not is_text or "\0" in (text.unicode_markup or "")[:4096]:
        raise InputError(
            "it is not text in UTF-8, UTF-16 or Windows-1252: save it as one of those or as .xlsx, "
            "or end its name in .gz if it is packed"
        )
    return io.TextIOWrapper(io.BytesIO(text.markup), text.original_encoding, newline="")


def text_table(content: io.BufferedIOBase, asked: Asked, file: TableFile) -> Table:
    if Path(file).stat().st_size > MAX_BYTES:
        raise InputError(_TOO_LARGE)
    lines = lines_of(content)
    top = list(islice(lines, MAX_LINES_ABOVE + SAMPLE_ROWS))
    grids = {
        each: [_cells(line, each) for line in top[: 2 * MAX_LINES_ABOVE]] for each in SEPARATORS
    }
    layout = find_layout(grids, asked, file)
    separator, above = layout.separator, layout.lines_above
    # A text key keeps its spaces, unless the header too has one after its separators.
    padded = not asked.verbatim or separator == " " or f"{separator} " in "".join(top[:above][-1:])
    rows = _numbered(chain(top[above:], lines), separator, above, padded)
    grid = [_cells(line, separator) for line in top]
    table = table_of_rows(grid, layout, rows, asked, file)
    table.remarks += filter(None, [_ENCODINGS[lines.encoding]])
    return table


def _cells(line: str, separator: str) -> list[str]:
    try:
        return trimmed(next(csv.reader([line], delimiter=separator, skipinitialspace=True), []))
    except csv.Error:  # Under another separator, a wide row is one cell that is too long.
        return [line]


def _numbered(
    lines: Iterable[str], separator: str, above: int, padded: bool
) -> Iterator[tuple[int, list[str]]]:
    """If `padded`, spaces before a cell are dropped."""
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
