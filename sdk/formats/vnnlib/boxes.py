"""From the disjuncts of an unsafe set to the specs that exclude it.

Disjuncts with the same box become one spec, and 64 or more boxes whose claims differ only in their
bounds become one table. A disjunct with no comparison of outputs makes its whole box unsafe: its
spec is Y_0 < 0 and Y_0 > 0, which no output meets. Empty boxes are dropped, and a file with no
other is refused, as its proof would say nothing.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from itertools import count
from typing import TypeAlias

import numpy as np

from ouroboros.arrays import Indices
from ouroboros.formats.vnnlib.logic import Comparison, Terms
from ouroboros.specs.claims import Claim, Clause
from ouroboros.specs.kinds import BoxTable, Reachability
from ouroboros.specs.ranges import Range
from ouroboros.specs.spec_set import SpecSet

MIN_TABLE_ROWS = 64

_Form: TypeAlias = tuple[tuple[Terms, str], ...]  # Comparisons without their numbers.
_NO_COMPARISON = 0


class UnsafeSet:
    """Collects disjuncts as text. Numbers are as `spell` writes them, so equal boxes are equal
    strings."""

    def __init__(self, inputs: Sequence[str], outputs: Sequence[str]) -> None:
        self.inputs, self.outputs = inputs, outputs
        self.open_ends: defaultdict[str, set[Decimal]] = defaultdict(set)
        self._forms: dict[_Form, int] = {(): _NO_COMPARISON}
        self._lows: list[Decimal] = []
        self._highs: list[Decimal] = []
        self._boxes: list[str] = []
        self._form_of: list[int] = []
        self._values: list[str] = []

    def __bool__(self) -> bool:
        return bool(self._boxes)

    def form(self, comparisons: Iterable[Comparison]) -> int:
        """One number for all conjunctions that differ only in the values compared with."""
        key = tuple([(each.terms, each.op) for each in comparisons])
        return self._forms.setdefault(key, len(self._forms))

    def cover(self, lows: list[Decimal], highs: list[Decimal]) -> None:
        """Widens the hull. Whoever adds boxes calls this with each, or with their hull."""
        self._lows = list(map(min, self._lows or lows, lows))
        self._highs = list(map(max, self._highs or highs, highs))

    def extend(self, boxes: Iterable[str], forms: Iterable[int], values: Iterable[str]) -> None:
        """Each disjunct has the ends of a box that is not empty, a form, and that form's values.
        Numbers are joined by commas."""
        self._boxes += boxes
        self._form_of += forms
        self._values += values

    def specs(self) -> SpecSet:
        hull = dict(zip(self.inputs, map(Range, self._lows, self._highs), strict=True))
        groups = self._groups()
        several = sum(len(rows) for _, rows in groups) > 1
        plain, tables = [], []
        for forms, rows in groups:
            table = BoxTable(self._clauses(forms), rows)
            if len(rows) >= MIN_TABLE_ROWS:
                tables.append(table)
                continue
            plain += [
                Reachability(
                    table.clauses(self.outputs, row), when=table.box(row, hull) if several else None
                )
                for row in range(len(rows))
            ]
        ends = {name: frozenset(values) for name, values in self.open_ends.items() if values}
        return SpecSet(
            hull, self.outputs, plain, tables=tables, only_in_boxes=several, open_ends=ends
        )

    def _groups(self) -> list[tuple[list[_Form], list[str]]]:
        """A row for each box. Boxes whose disjuncts have the same forms are together."""
        boxes, values = np.array(self._boxes, dtype=object), np.array(self._values, dtype=object)
        form_of, known = np.array(self._form_of, dtype=np.int64), list(self._forms)
        seen: dict[str, int] = {}
        first = np.fromiter(map(seen.setdefault, self._boxes, count()), np.int64, len(boxes))
        doomed = np.zeros(len(boxes), dtype=bool)
        doomed[first[form_of == _NO_COMPARISON]] = True
        groups: dict[int, tuple[list[_Form], list[str]]] = {}
        if doomed.any():
            groups[int(doomed.argmax())] = [], [f"{box},0,0" for box in boxes[doomed]]
        for members in _alike(first, form_of, np.flatnonzero(~doomed[first])):
            cells = iter(np.c_[boxes[members[:, 0]], values[members]].ravel().tolist())
            rows = list(map(",".join, zip(*[cells] * (1 + members.shape[1]), strict=True)))
            groups[members[0, 0]] = [known[form] for form in form_of[members[0]]], rows
        return [groups[start] for start in sorted(groups)]

    def _clauses(self, forms: Sequence[_Form]) -> tuple[Clause, ...]:
        """With 0 for each bound. No forms stand for a box that is unsafe whatever the outputs."""
        if not forms:
            return tuple((Claim({self.outputs[0]: Decimal(1)}, op, Decimal(0)),) for op in "<>")
        return tuple(
            tuple(Claim(dict(terms), op, Decimal(0)).negated() for terms, op in form)
            for form in forms
        )


def _alike(box_of: Indices, form_of: Indices, disjuncts: Indices) -> Iterator[Indices]:
    """Arrays of disjuncts, each with a box in a row and one form in a column."""
    by_box = disjuncts[np.argsort(box_of[disjuncts], kind="stable")]
    starts = np.flatnonzero(np.diff(box_of[by_box], prepend=-1))
    sizes = np.diff(starts, append=len(by_box))
    for size in set(sizes.tolist()):
        members = by_box[starts[sizes == size, None] + np.arange(size)]
        forms = form_of[members]
        _, kind = np.unique(forms.view(f"V{forms[0].nbytes}").ravel(), return_inverse=True)
        yield from (members[rows] for rows in positions_by_kind(kind))


def positions_by_kind(kind: Indices) -> list[Indices]:
    """Where 0 is, where 1 is, and so on."""
    return np.split(np.argsort(kind, kind="stable"), np.cumsum(np.bincount(kind))[:-1])
