"""A table that comes row by row, as text and sheets do."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import islice

from ouroboros.errors import InputError
from ouroboros.formats.tables.layout import Grid, Layout
from ouroboros.formats.tables.numbers import is_number
from ouroboros.formats.tables.table import BATCH_ROWS, Asked, Batch, Table, TableFile, Total

_SUMMARY = re.compile(
    r"((grand|overall) )?(totals?|sum)|average|mean|gesamt(summe|ergebnis)?|summe|totaa?le?", re.I
)
_SUBTOTAL = re.compile(r"sub[- ]?totals?|.+ total|total \(.*", re.IGNORECASE)


def trimmed(cells: Sequence[str]) -> list[str]:
    """As a line of a grid."""
    found = [cell if cell == cell.strip() else cell.strip() for cell in cells]
    while found and not found[-1]:
        found.pop()
    return found


def table_of_rows(
    grid: Grid,
    layout: Layout,
    rows: Iterator[tuple[int, list[str]]],
    asked: Asked,
    file: TableFile,
) -> Table:
    """`rows` are those below the header, each with the line that it starts on."""
    sample = [cells for cells in grid[layout.lines_above :] if cells]
    label_of = _labels(sample) if file.totals != "keep" and not asked.verbatim else lambda _: ""
    width, header = len(layout.names), list(layout.names)

    def kept(picks: Sequence[int]) -> Iterator[tuple[int, list[str]]]:
        for line, cells in rows:
            if len(cells) == width and cells[0][:1].isdigit() and cells != header:
                yield line, cells
                continue
            filled = trimmed(cells)
            if len(filled) > width:
                raise InputError(
                    f"line {line} has more than {width} cells: is a separator inside a number?"
                )
            is_blank_key = asked.verbatim and len(cells) == width == 1
            if not (filled or is_blank_key) or (asked.numbers and filled == header):
                continue
            is_note = len(cells) == 1 and width > 2 and not asked.verbatim
            cells += [""] * (width - len(cells))
            if label := label_of(filled):
                table.totals.append(Total(line, label, cells))
            elif is_note and 0 in picks and not is_number(cells[0]):  # It would be a category.
                raise InputError(
                    f"line {line} has only one of {width} cells, {cells[0][:40]!r}: if that is a "
                    "note, remove it"
                )
            else:
                yield line, cells

    def batches(picks: Sequence[int]) -> Iterator[Batch]:
        source = kept(picks)
        while batch := list(islice(source, BATCH_ROWS)):
            yield Batch([line for line, _ in batch], [[row[k] for _, row in batch] for k in picks])

    table = Table(
        layout.names, sample, batches, separator=layout.separator, has_header=layout.has_header
    )
    if any(grid[: layout.lines_above - layout.has_header]):
        table.remarks.append(f"the rows start after line {layout.lines_above}")
    return table


def _labels(sample: Grid) -> Callable[[Sequence[str]], str]:
    """Gives the label of a row that seems to sum up others. A word such as "sum" that starts
    several rows is a category."""
    firsts = Counter(next(filter(None, cells)).lower() for cells in sample)

    def label_of(cells: Sequence[str]) -> str:
        first = next(filter(None, cells), "").rstrip(": ")
        is_summary = _SUMMARY.fullmatch(first) and firsts[first.lower()] < 2
        return first if is_summary or _SUBTOTAL.fullmatch(first) else ""

    return label_of
