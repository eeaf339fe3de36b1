"""A table's file and how to read it; and what every format gives the reader."""

import logging
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, NamedTuple

from numpy.typing import NDArray

from ouroboros.errors import InputError, choice
from ouroboros.files import PathLike

MAX_CELLS = 2**28  # That are read from one table. They take 2 GiB.
MAX_LINES_ABOVE = 100  # Titles and empty lines above the header or the first row.
SAMPLE_ROWS = 1000
BATCH_ROWS = 512  # So few that their cells stay in the cache.
UNPAUSED_ROWS = 2**16
OPTIONS = ("dates", "decimal", "header", "sheet", "totals")
_CHOICES = {
    "dates": ("day-first", "month-first"),
    "decimal": ("point", "comma"),
    "totals": ("keep", "skip"),
}

log = logging.getLogger("ouroboros.tables")  # Says what was read. The commands print it.


@dataclass(frozen=True)
class TableFile:
    """A path, with the answers to what the file itself may leave open. It serves wherever the path
    of a table or of keys does."""

    path: PathLike
    _: KW_ONLY
    column: str | None = None  # Of uint64 or text keys: a name, or a number from 1.
    dates: str | None = None  # day-first or month-first
    decimal: str | None = None  # point or comma
    header: int | None = None  # Its line, or 0 if there is none.
    sheet: str | None = None
    totals: str | None = None  # keep or skip

    def __post_init__(self) -> None:
        for key, known in _CHOICES.items():
            if getattr(self, key) is not None:
                object.__setattr__(self, key, choice(f"value of {key}", getattr(self, key), known))
        for key in ("column", "sheet"):
            if getattr(self, key) is not None:
                object.__setattr__(self, key, str(getattr(self, key)))
        line = 0 if self.header is None else self.header
        if type(line) is not int or not 0 <= line <= MAX_LINES_ABOVE:
            raise InputError(f"header is a line from 1 to {MAX_LINES_ABOVE}, or 0 for none")

    @staticmethod
    def of(source: PathLike) -> "TableFile":
        return source if isinstance(source, TableFile) else TableFile(source)

    def __fspath__(self) -> str:
        return os.fspath(self.path)

    def __str__(self) -> str:
        return os.fspath(self.path)


def option(name: str, values: str) -> str:
    """For a message, which may reach a command's user or a task's author."""
    return f"--{name} {values} (in a task file, data.{name})"


class Typed(str):
    """The text of a number that a file or a frame held as a number, so its spelling is no guess."""

    __slots__ = ()


class Asked(NamedTuple):
    """What the caller knows of a table, to find its header by."""

    numbers: Sequence[str] = ()  # Columns that hold numbers.
    others: Sequence[str] = ()  # Columns that may hold anything.
    columns: Sequence[str] | None = None  # The names of all columns, if there is no header.
    for_keys: bool = False  # The names are optional, and a file may be one bare column.
    verbatim: bool = False  # Spaces, or nothing, can be what a cell says.
    likely: Sequence[str] = ()  # The header may have one of these too.
    gaps: bool = False  # Whoever reads the cells knows what an empty one means.

    @property
    def names(self) -> list[str]:
        return [*self.numbers, *self.others]


class Batch(NamedTuple):
    places: Sequence[int]  # The line or the row of each.
    columns: Sequence[Sequence[str] | NDArray[Any]]


class Total(NamedTuple):
    """A row with a label such as "Total", which is in no batch."""

    line: int
    label: str
    cells: Sequence[str]


@dataclass(eq=False)
class Table:
    names: Sequence[str]  # Empty for a column that has none.
    sample: Sequence[Sequence[str]]  # The first rows.
    batches: Callable[[Sequence[int]], Iterator[Batch]]  # Of the columns at those positions.
    unit: str = "line"  # What a place is.
    separator: str = "\t"
    has_header: bool = True  # Even if `Asked.columns` has taken its place.
    remarks: list[str] = field(default_factory=list)  # On how it was read.
    totals: list[Total] = field(default_factory=list)  # So far.


def confirm_cells(count: int) -> None:
    if count > MAX_CELLS:
        raise InputError(f"it has more than the limit of {MAX_CELLS:,} cells to read")
