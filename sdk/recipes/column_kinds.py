"""Reads a table of which nothing is known, and says what kind of input each column is."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ouroboros.arrays import Floats
from ouroboros.errors import InputError, place
from ouroboros.files import PathLike
from ouroboros.formats.tables.cells import Cells, Column, Texts, Times, is_nothing, spelling
from ouroboros.formats.tables.columns import pick_columns
from ouroboros.formats.tables.dates import kind_of
from ouroboros.formats.tables.numbers import Numbers, is_number, text_of
from ouroboros.formats.tables.reader import read_table
from ouroboros.specs.ranges import BOOLEAN, MAX_CATEGORIES, MAX_WHOLE, Categories, Range
from ouroboros.specs.times import as_seconds

_IDENTIFIER = re.compile(
    r"(?i:(.*[\s_.-])?id|index|row|row_?(id|names?)|unnamed: \d+)|.*[a-z]I[dD]"
)
# With more different values than this, and so few that are no numbers, those are slips.
_FEW_VALUES, _MOST_SLIPS = 50, 0.02


@dataclass(frozen=True, eq=False)
class Found:
    """One column. `values` are as a network takes them."""

    values: Floats
    side: Range | None
    useless: str = ""  # Why it is no input, if so.


class _Hopeful(Column):
    """Of numbers, until a cell shows otherwise."""

    def __init__(self, name: str) -> None:
        super().__init__(name, missing=True)
        self.failed = False

    def read(self, cells: Cells, places: Sequence[int], numbers: Numbers) -> Floats:
        try:
            return np.zeros(len(cells)) if self.failed else super().read(cells, places, numbers)
        except InputError:
            self.failed = True
            return np.zeros(len(cells))


def read_kinds(data: PathLike, samples: Mapping[str, Sequence[str]]) -> dict[str, Found]:
    """`samples` has the first cells of each column. If later ones are of another kind, the table is
    read again."""
    kinds = {name: _kind(cells) for name, cells in samples.items()}
    while True:
        readers = [_reader(name, kind) for name, kind in kinds.items()]
        table = read_table(data, readers)
        better = {r.name: _second_thought(r, c) for r, c in zip(readers, table.T, strict=True)}
        if not any(better.values()):
            break
        kinds |= {name: kind for name, kind in better.items() if kind}
    found = {}
    for reader, values in zip(readers, table.T, strict=True):
        with place(f"{data}: column {reader.name!r}"):
            kind = kinds[reader.name]
            is_text = isinstance(reader, Texts) and kind == "text"
            found[reader.name] = (
                _of_categories(*_of_texts(reader, values))
                if is_text
                else _of_numbers(reader.name, kind, values)
            )
    return found


def kinds_in_frame(columns: Mapping[str, NDArray[Any]]) -> dict[str, Range]:
    """Here a column's type says what it is, and none is left out."""
    sides: dict[str, Range] = {}
    for name, cells in columns.items():
        first = next((cell for cell in cells[:1000].tolist() if text_of(cell)), "")
        is_text = cells.dtype.kind in "bU" or (
            cells.dtype.kind == "O" and isinstance(first, str | bool)
        )
        kind = "date" if cells.dtype.kind == "M" else as_seconds(first)[1] or "numbers"
        reader = _reader(name, "text" if is_text else kind)
        values = pick_columns({name: cells}, [reader])[:, 0]
        with place(f"column {name!r}"):
            if is_text:
                names = _of_texts(reader, values)[0]
                sides[name] = Categories(names or ["none"])
            else:
                present = values[~np.isnan(values)] if not np.isnan(values).all() else np.zeros(1)
                sides[name] = Range(present.min(), present.max()).but(
                    time=kind * (kind != "numbers")
                )
    return sides


def _kind(cells: Sequence[str]) -> str:
    filled = list({cell: None for cell in cells if not is_nothing(cell, among_numbers=True)})
    if not filled or {cell.lower() for cell in filled} <= set(BOOLEAN):
        return "text"
    if all(map(is_number, filled)):
        return "maybe numbers"
    kind = kind_of(filled[0])
    return kind if kind and all(kind_of(cell) == kind for cell in filled[:100]) else "text"


def _reader(name: str, kind: str) -> Column:
    if kind in ("date", "clock"):
        return Times(name, kind, missing=True)
    if kind == "numbers":
        return Column(name, missing=True)
    return Texts(name, missing=True) if kind == "text" else _Hopeful(name)


def _second_thought(reader: Column, values: Floats) -> str:
    """The kind to read it as instead, if any. As `numbers`, a slip is an error with its cell."""
    if isinstance(reader, _Hopeful):
        return "text" * reader.failed
    if type(reader) is not Texts:
        return ""
    texts = [text for text, _ in reader.seen]
    if (kind := _kind(texts[:1000])) == "text" and len(texts) <= _FEW_VALUES:
        return ""
    if kind in ("date", "clock"):
        return kind
    counts = np.bincount(values.astype(np.int64))
    counts[[is_nothing(text, among_numbers=True) for text in texts]] = 0
    slips = counts[[not is_number(text) for text in texts]].sum()
    return "numbers" * bool(slips <= _MOST_SLIPS * counts.sum() * (len(texts) > _FEW_VALUES))


def _of_numbers(name: str, kind: str, values: Floats) -> Found:
    if not len(present := values[~np.isnan(values)]):
        return Found(values, None, "it is empty")
    missing, low, high = len(present) < len(values), present.min(), present.max()
    is_time = kind in ("date", "clock")
    whole = bool((present == np.floor(present)).all() and max(-low, high) < MAX_WHOLE)
    side = Range(low, high, whole and not is_time, missing).but(time=kind * is_time)
    if low == high and not missing:
        return Found(values, side, "it never changes")
    is_key = _IDENTIFIER.fullmatch(name) and len(np.unique(values)) == len(values)
    return Found(values, side, "it looks like an identifier" * bool(is_key))


def _of_texts(reader: Column, numbers: Floats) -> tuple[Sequence[str], Floats]:
    """The categories, and each row's code. Of the spellings of one, the commonest is its name."""
    assert isinstance(reader, Texts)
    texts = [" ".join(text.split()) for text, _ in reader.seen]
    counts = np.bincount(numbers.astype(np.int64), minlength=len(texts))
    named: dict[str | float, str] = {}
    for _, text in sorted(zip((-counts).tolist(), texts, strict=True)):
        if not is_nothing(text):
            named.setdefault(spelling(text), text)
    keys = sorted(named, key=lambda key: (isinstance(key, str), key))
    codes = {key: code for code, key in enumerate(keys)}
    values = np.array([np.nan if is_nothing(t) else codes[spelling(t)] for t in texts])
    names = BOOLEAN if tuple(keys) == BOOLEAN else [named[key] for key in keys]
    return names, values[numbers.astype(np.int64)]


def _of_categories(names: Sequence[str], values: Floats) -> Found:
    present = int((~np.isnan(values)).sum())
    if len(names) + (present < len(values)) < 2:
        return Found(values, None, "it never changes" if names else "it is empty")
    if len(names) > min(max(present / 2, 3), MAX_CATEGORIES):
        example = names[0][:40]
        return Found(
            values, None, f"cells such as {example!r} are no numbers, and too varied for categories"
        )
    if any(letter < " " for name in names for letter in name):
        return Found(values, None, "it holds control characters")
    return Found(values, Categories(names, present < len(values)))
