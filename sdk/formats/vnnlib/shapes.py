"""The fast path for a file with one long (assert (or ...)).

A *shape* is the text of an alternative with its numbers cut out. Each shape is parsed once, and the
numbers of all its alternatives are then handled a column at a time. This path reports no errors: it
leaves every file that it cannot take to the plain one.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from decimal import Decimal
from functools import cache
from itertools import compress, count
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ouroboros.arrays import Flags, Floats, Indices
from ouroboros.errors import InputError
from ouroboros.formats.vnnlib.boxes import UnsafeSet, positions_by_kind
from ouroboros.formats.vnnlib.logic import SLOT, Bound, Disjunct, Formula, Slot, confirm_size
from ouroboros.formats.vnnlib.syntax import NUMBER, Parser, as_number
from ouroboros.specs.decimals import spell

MIN_ALTERNATIVES = 64
MIN_ALTERNATIVES_PER_SHAPE = 8  # On average. With fewer, the plain path is as fast.

_END = "\0"  # Takes the place of the bracket that closes an alternative.
_BLANKS = bytes.maketrans(b"\t\n", b"  ")
_OPENING = re.compile(r"\(\s*assert\s*\(\s*or(?=[\s(])")
_CLOSING = re.compile(r"\s*\)\s*\)")
# The first group is a number as `spell` writes it, once zeros at its end are dropped. The second is
# any other number.
_NUMBER = re.compile(
    r" (?=[-+.0-9])(?:(-?(?:0(?=\.0{0,5}[1-9])|[1-9][0-9]{0,14})\.[0-9]{0,99}[1-9]"
    rf"|-?[1-9][0-9]{{0,14}}(?![0-9]))0*|({NUMBER}))(?=[ ()\0])"
)

_Objects: TypeAlias = NDArray[np.object_]


class _End(NamedTuple):
    """One end of one input's range, in each alternative of a shape."""

    texts: _Objects
    nearest: Floats
    open: Flags


def read_by_shapes(text: str) -> UnsafeSet | None:
    """What the plain path makes of the text, or None."""
    if not text.isascii() or SLOT in text or _END in text:
        return None
    pieces = _pieces(text)
    try:
        return _read(*pieces) if pieces else None
    except InputError:
        return None


def _pieces(text: str) -> tuple[str, str, str] | None:
    """The commands before the longest one, the alternatives in that one, and those after it."""
    letters = np.frombuffer(bytearray(text, "ascii").translate(_BLANKS), np.uint8)
    places = np.flatnonzero(letters | 1 == ord(")"))
    closes = letters[places] == ord(")")
    depth = np.cumsum(1 - 2 * closes.astype(np.int8), dtype=np.int32)  # After each bracket.
    if not len(places) or depth[-1] or depth.min() < 0:
        return None
    lasts = np.flatnonzero(depth == 0)
    firsts = np.r_[0, lasts[:-1] + 1]
    longest = np.argmax(lasts - firsts)
    inside = slice(firsts[longest], lasts[longest])
    start, stop = places[inside.start], places[inside.stop] + 1
    ends = places[inside][closes[inside] & (depth[inside] == 2)]
    opening = _OPENING.match(text, start)
    if not opening or len(ends) < MIN_ALTERNATIVES or np.count_nonzero(depth[inside] == 1) != 2:
        return None
    if not _CLOSING.fullmatch(text, ends[-1] + 1, stop):
        return None
    letters[ends] = ord(_END)
    return text[:start], str(letters[opening.end() : ends[-1] + 1].data, "ascii"), text[stop:]


def _cut(body: str) -> tuple[list[str], _Objects]:
    """The shape of each alternative, and all the numbers in their order."""
    parts = _NUMBER.split(body)
    numbers, others = parts[1::3], parts[2::3]
    spelled = cache(lambda word: spell(as_number(word)))
    for k in compress(count(), others):
        numbers[k] = spelled(others[k])
    return SLOT.join(parts[::3]).split(_END)[:-1], np.array(numbers, dtype=object)


def _read(head: str, body: str, tail: str) -> UnsafeSet | None:
    shapes, numbers = _cut(body)
    index = {shape: k for k, shape in enumerate(dict.fromkeys(shapes))}
    if len(index) * MIN_ALTERNATIVES_PER_SHAPE > len(shapes):
        return None
    shape_of = np.array(list(map(index.__getitem__, shapes)))
    widths = np.array([shape.count(SLOT) for shape in index])
    first_number = np.cumsum(widths[shape_of]) - widths[shape_of]
    members = positions_by_kind(shape_of)
    tables = [
        numbers[first_number[rows, None] + np.arange(width)]
        for rows, width in zip(members, widths, strict=True)
    ]

    parser = Parser()
    conjoin = parser.multiplier.conjoin
    before = conjoin(parser.commands(head))
    middles = [parser.shape(_with_slots(*each)) for each in zip(index, tables, strict=True)]
    after = conjoin(parser.commands(tail))
    formulas = [conjoin([before, middle, after]) for middle in middles]
    _confirm_total(formulas, members)
    if any(c.names_inputs for formula in formulas for each in formula for c in each.comparisons):
        return None
    unsafe = UnsafeSet(parser.names("X"), parser.names("Y"))

    found = []
    for formula, rows, table in zip(formulas, members, tables, strict=True):
        for position, disjunct in enumerate(formula):
            kept, boxes, values = _fill(disjunct, table, unsafe)
            outer, inner = divmod(position, len(formula) // len(before))
            keys = np.broadcast_arrays(inner, rows[kept], outer, unsafe.form(disjunct.comparisons))
            found.append((np.array(keys), boxes, values))
    if not found:
        return None
    every_key, boxes, values = (np.concatenate(part, axis=-1) for part in zip(*found, strict=True))
    order = np.lexsort(every_key[:3])  # That of multiplying out.
    unsafe.extend(boxes[order].tolist(), every_key[3, order].tolist(), values[order].tolist())
    return unsafe or None


def _with_slots(shape: str, table: _Objects) -> str:
    """A number that is the same in all alternatives goes back in, so it may be a factor too."""
    same = table[0] == table[-1]
    same[same] = (table[:, same] == table[0, same]).all(axis=0)
    words = [table[0, k] if same[k] else f"{SLOT}{k}" for k in range(len(same))]
    gaps = shape.split(SLOT)
    filled = "".join(f"{gap} {word}" for gap, word in zip(gaps, [*words, ""], strict=True))
    return f"(or {filled}))"


def _confirm_total(formulas: Sequence[Formula], members: Sequence[Indices]) -> None:
    disjuncts = comparisons = 0
    for formula, rows in zip(formulas, members, strict=True):
        disjuncts += len(rows) * len(formula)
        comparisons += len(rows) * sum(len(d.bounds) + len(d.comparisons) for d in formula)
    confirm_size(disjuncts, comparisons)


def _fill(
    disjunct: Disjunct, table: _Objects, unsafe: UnsafeSet
) -> tuple[Flags, _Objects, _Objects]:
    """The rows of the table whose box is not empty, and for those the box and the values."""
    sides: defaultdict[tuple[str, str], list[Bound]] = defaultdict(list)
    for bound in disjunct.bounds:
        sides[bound.input, bound.op[0]].append(bound)
    if len(sides) < 2 * len(unsafe.inputs):
        raise InputError("an input is not bounded")
    ends = [_tightest(sides[name, sign], table) for name in unsafe.inputs for sign in "><"]
    kept = np.ones(len(table), dtype=bool)
    for low, high in zip(ends[::2], ends[1::2], strict=True):
        kept &= _order(high, low) >= (low.open | high.open)
    for k, end in enumerate(ends):
        unsafe.open_ends[unsafe.inputs[k // 2]].update(map(Decimal, end.texts[kept & end.open]))
    if kept.any():
        lows = [min(_tied(end, kept, end.nearest[kept].min())) for end in ends[::2]]
        highs = [max(_tied(end, kept, end.nearest[kept].max())) for end in ends[1::2]]
        unsafe.cover(lows, highs)
    boxes = _joined([end.texts[kept] for end in ends], kept)
    values = _joined([_texts(each.value, table)[kept] for each in disjunct.comparisons], kept)
    return kept, boxes, values


def _order(a: _End, b: _End) -> Floats:
    """1 where a > b, 0 where they are equal, and -1 where a < b. Rounding to the nearest double
    keeps an order or makes a tie, so only ties need the decimals."""
    signs: Floats = np.sign(a.nearest - b.nearest)
    ties = np.flatnonzero(signs == 0)
    for k in ties[a.texts[ties] != b.texts[ties]]:
        signs[k] = Decimal(a.texts[k]).compare(Decimal(b.texts[k]))
    return signs


def _tied(end: _End, kept: Flags, nearest: float) -> Iterator[Decimal]:
    return map(Decimal, set(end.texts[kept & (end.nearest == nearest)]))


def _tightest(bounds: Sequence[Bound], table: _Objects) -> _End:
    best, *others = _ends(bounds, table)
    for other in others:
        tighter = _order(other, best) if bounds[0].op[0] == ">" else _order(best, other)
        wins = (tighter > 0) | ((tighter == 0) & other.open)
        best = _End(*(np.where(wins, new, old) for new, old in zip(other, best, strict=True)))
    return best


def _ends(bounds: Sequence[Bound], table: _Objects) -> Iterator[_End]:
    for _, op, value in bounds:
        texts = _texts(value, table)
        varies = isinstance(value, Slot)
        nearest = texts.astype(np.float64) if varies else np.full(len(texts), float(texts[0]))
        yield _End(texts, nearest, np.full(len(texts), len(op) == 1))


def _texts(value: Decimal | Slot, table: _Objects) -> _Objects:
    if not isinstance(value, Slot):
        return np.full(len(table), spell(value), dtype=object)
    texts = table[:, value.column]
    return np.array(list(map(_negated, texts)), dtype=object) if value.negated else texts


def _negated(text: str) -> str:
    return text if text == "0" else text[1:] if text[0] == "-" else f"-{text}"


def _joined(columns: Sequence[_Objects], kept: Flags) -> _Objects:
    if len(columns) < 2:
        return columns[0] if columns else np.full(np.count_nonzero(kept), "", dtype=object)
    rows = zip(*(column.tolist() for column in columns), strict=True)
    return np.array(list(map(",".join, rows)), dtype=object)
