"""Finds the separator, the header and the first row. No line that could be a row is passed over."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeAlias

from ouroboros.errors import InputError
from ouroboros.formats.tables.columns import locate, positions
from ouroboros.formats.tables.numbers import is_number
from ouroboros.formats.tables.table import MAX_LINES_ABOVE, Asked, TableFile, option

Grid: TypeAlias = Sequence[Sequence[str]]  # The first lines, without the empty cells at their ends.

KEY_NAMES = ("key", "keys")
_SAY_HEADER = f"give the header's line with {option('header', 'LINE')}, or 0 for none"
# A missing value, what starts as a number, or a code such as A17.
_VALUE = re.compile(r"(?i:null|none|nan?|n/a|#n/a|\\n)|[-+]?\d\S*|[A-Z]{1,4}[-_]?\d{2,}")


class Layout(NamedTuple):
    separator: str
    lines_above: int  # The header included.
    names: Sequence[str]
    has_header: bool = True


def find_layout(grids: Mapping[str, Grid], asked: Asked, file: TableFile) -> Layout:
    """`grids` has the same lines under each separator that the format allows."""
    if not any(any(grid) for grid in grids.values()):
        raise InputError("it is empty")
    lines = range(MAX_LINES_ABOVE) if file.header is None else range(file.header)[-1:]
    choices = [*(asked._replace(others=[name]) for name in asked.likely), asked]
    if asked.for_keys and not asked.names:
        choices = [asked._replace(numbers=[name]) for name in KEY_NAMES]
    for each in choices:
        found = _by_names(grids, each, lines, told=file.header is not None)
        if found and (each is asked or not _is_prose(grids[found.separator], found)):
            return found
    if asked.columns is None and not asked.for_keys:
        raise _no_header(grids, asked, lines)
    return _by_rows(grids, asked, file)


def _by_names(grids: Mapping[str, Grid], asked: Asked, lines: range, told: bool) -> Layout | None:
    """The header is the first line that names all wanted columns, unless that is a title."""
    found = [
        Layout(separator, line + 1, grid[line])
        for line in lines
        for separator, grid in grids.items()
        if line < len(grid) and grid[line] and None not in positions(grid[line], asked.names)
    ]
    if told:
        return next(iter(found), None)
    found = [each for each in found if not _is_of_numbers(each.names, asked)]
    found = [each for each in found if not _names_a_value(grids[each.separator], each, asked)]
    found = [each for each in found if not _is_prose(grids[each.separator], each)] or found
    if not found:
        return None
    header = found[0]
    for later in found[1:]:
        between = grids[later.separator][header.lines_above : later.lines_above - 1]
        is_below = later.lines_above > header.lines_above
        is_better = is_below and (asked.numbers or len(later.names) > len(header.names))
        if is_better and not any(is_number(cell) for row in between for cell in row[:1]):
            header = later
    _confirm_only_titles_above(grids[header.separator], header, asked)
    return header


def _is_of_numbers(cells: Sequence[str], asked: Asked) -> bool:
    """Such a line is a row, unless it counts up as pandas's own names and years do."""
    numbers = [cell for cell in cells if is_number(cell)]
    counts_up = all(map(str.isdecimal, numbers)) and all(
        int(cell) == int(numbers[0]) + k for k, cell in enumerate(numbers)
    )
    if counts_up and (len(numbers) > 2 or numbers[:1] == ["0"]) and len(cells) > 1:
        return False
    strangers = [cell for cell in numbers if cell not in asked.names]
    return 2 * len(strangers) > len(cells) or (len(asked.names) == 1 and is_number(asked.names[0]))


def _names_a_value(grid: Grid, header: Layout, asked: Asked) -> bool:
    """A line with a number is a row if the wanted name is also a value of its column."""
    picks = locate(header.names, asked.others) if any(map(is_number, header.names)) else []
    rows = [row for row in grid[header.lines_above :] if row != header.names]
    return any(header.names[k] in row[k : k + 1] for k in picks for row in rows)


def _is_prose(grid: Grid, header: Layout) -> bool:
    """Words that happen to include the wanted names have no row of as many cells under them."""
    row = next(filter(None, grid[header.lines_above :]), [])
    fits = len(row) == len(header.names) and any(map(is_number, row))
    return header.separator == " " and not fits


def _confirm_only_titles_above(grid: Grid, header: Layout, asked: Asked) -> None:
    above, picks = grid[: header.lines_above - 1], locate(header.names, asked.numbers)
    for line, cells in enumerate(above):
        if len(cells) != len(header.names):
            continue
        if picks:
            is_row = all(is_number(cells[k]) for k in picks)
        else:
            is_title = len(cells) == 1 and " " in cells[0] and line < 3
            is_row = not is_title and all(above[line:])
        if is_row:
            raise InputError(
                f"line {line + 1} could be a row, but line {header.lines_above} could be the "
                f"header: {_SAY_HEADER}"
            )


def _no_header(grids: Mapping[str, Grid], asked: Asked, lines: range) -> InputError:
    """The line that names most of the columns says best what is wrong; or else the first."""
    rows = [(k, grid[k]) for grid in grids.values() for k in lines if k < len(grid) and grid[k]]
    first = min((k for k, _ in rows), default=0)
    widest = max((cells for k, cells in rows if k == first), key=len, default=[])
    if not rows or 2 * sum(map(is_number, widest)) >= len(widest):
        return InputError(
            f"it has no header: add one that names {', '.join(asked.names)[:200]}; or, if line "
            f"{first + 1} is the header, say so with {option('header', str(first + 1))}"
        )

    def named(cells: Sequence[str]) -> int:
        return sum(k is not None for k in positions(cells, asked.names))

    try:
        locate(max([widest, *(cells for _, cells in rows)], key=named), asked.names)
    except InputError as error:
        return error
    return InputError(f"it has no header: {_SAY_HEADER}")


def _by_rows(grids: Mapping[str, Grid], asked: Asked, file: TableFile) -> Layout:
    """The rows say what the separator is, and the header is whatever stands right above them."""
    separator, last = _last_row(grids, asked)
    if asked.for_keys and file.column is None and _is_one_column(grids, separator, file):
        separator, last = "\t", ["0"]
    grid = grids[separator]
    if file.header is not None:
        start, names = file.header, grid[file.header - 1] if 0 < file.header <= len(grid) else []
    else:
        start, names = _start(grid, last, separator)
        _confirm_no_row_above(grids, start)
    if asked.columns is not None:
        first = next((k for k in range(start, len(grid)) if grid[k]), None)
        if first is not None and len(last) != len(asked.columns) == len(grid[first]):
            last = grid[first]
        if len(last) != len(asked.columns) and first is not None:
            raise InputError(
                f"line {first + 1} has {len(grid[first])} cells, but {len(asked.columns)} columns "
                "are expected"
            )
        return Layout(separator, start, asked.columns, bool(names))
    width = max(len(last), len(names))
    return Layout(separator, start, [*names, *[""] * (width - len(names))], bool(names))


def _last_row(grids: Mapping[str, Grid], asked: Asked) -> tuple[str, Sequence[str]]:
    """The separator that most sampled lines with a number have, and the last such line's cells."""
    rows = []
    for line in reversed(range(max(map(len, grids.values())))):
        for separator, grid in sorted(grids.items(), key=lambda way: len(way[1][line]) < 2):
            numbers = sum(map(is_number, grid[line]))
            if numbers and (separator != " " or 2 * numbers >= len(grid[line])):
                rows.append((separator, grid[line]))
                break
    if not rows:
        raise InputError(f"it holds no {'keys' if asked.for_keys else 'numbers'} near its top")
    votes = Counter(separator for separator, _ in rows)
    return max(rows, key=lambda row: votes[row[0]])


def _confirm_no_row_above(grids: Mapping[str, Grid], start: int) -> None:
    """Not under any other separator either."""
    for separator, grid in grids.items():
        for line, cells in enumerate(grid[:start] if separator != " " else ()):
            if cells and is_number(cells[0]):
                raise InputError(
                    f"line {line + 1} could be a row, but is unlike those from line {start + 1} "
                    f"on: {_SAY_HEADER}"
                )


def _is_one_column(grids: Mapping[str, Grid], separator: str, file: TableFile) -> bool:
    """Lines such as 1,000 are one number each if the header has one name, or the user says which
    mark is decimal."""
    grid, whole = grids[separator], grids["\t"]
    rows = [k for k, cells in enumerate(grid) if cells and is_number(cells[0])]
    if separator not in ", " or not rows or not all(is_number(whole[k][0]) for k in rows):
        return False
    return file.decimal is not None or (rows[0] > 0 and len(grid[rows[0] - 1]) == 1)


def _start(grid: Grid, last: Sequence[str], separator: str) -> tuple[int, Sequence[str]]:
    """The number of lines above the first row, and the header if one of them is that."""
    numeric = [k for k, cell in enumerate(last) if is_number(cell)]

    def is_row(cells: Sequence[str]) -> bool:
        if list(cells) == ["", *map(str, range(max(len(cells) - 1, 1)))]:
            return False  # The names that pandas gives.
        first = "".join(cells[numeric[0] : numeric[0] + 1])
        is_prose = separator == " " and len(cells) != len(last)
        all_numbers = bool(cells) and all(is_number(cell) for cell in cells if cell)
        return all_numbers or (not is_prose and (is_number(first) or bool(_VALUE.fullmatch(first))))

    start = next(k for k, cells in enumerate(grid) if is_row(cells) or cells is last)
    end = next((k + 1 for k in reversed(range(start)) if grid[k]), 0)
    top = next((k + 1 for k in reversed(range(end)) if not grid[k]), 0)
    for line in range(top, end):  # The lines that stand together, right above the rows.
        cells = grid[line]
        is_title = len(cells) < len(last) or (separator == " " and len(cells) > len(last))
        if is_title or (len(cells) == 1 and " " in cells[0] and line + 1 < end):
            continue
        is_data = cells[0] and any(is_number(cells[k]) for k in numeric)
        return (line, []) if is_data else (line + 1, cells)
    if start > MAX_LINES_ABOVE:
        raise InputError(f"it has more than the limit of {MAX_LINES_ABOVE} lines above its rows")
    return start, []
