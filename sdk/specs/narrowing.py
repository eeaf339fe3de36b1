"""From a spec's `when` to its canonical boxes. A side of a box has no gap, so a `when` that skips a
category, or takes some values and the missing one, is several boxes."""

import math
from collections.abc import Mapping, Sequence
from itertools import groupby, product

from ouroboros.errors import InputError, unknown
from ouroboros.specs.ranges import Box, Range

_MOST_BOXES = 4096  # From one `when`.


def sides_of(domain: Box, order: Mapping[str, int], when: Box) -> dict[str, list[Range]]:
    """In input order, and only for the inputs that it narrows: the sides that make up each."""
    for name in when:
        if name not in domain:
            raise unknown("input", name, domain)
    found = {}
    for name in sorted(when, key=order.__getitem__):
        try:
            sides = _sides(domain[name], when[name])
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
        if sides != [domain[name]]:
            found[name] = sides
    return found


def boxes_of(sides: Mapping[str, Sequence[Range]]) -> list[Box]:
    if math.prod(map(len, sides.values())) > _MOST_BOXES:
        raise InputError(
            f"its categories make more than {_MOST_BOXES:,} boxes: in [inputs], list those that a "
            "spec takes next to each other"
        )
    return [dict(zip(sides, each, strict=True)) for each in product(*sides.values())]


def _sides(whole: Range, part: Range) -> list[Range]:
    missing, names = part.missing, list(part.names)
    if "missing" in names and "missing" not in whole.categories:
        missing = True
        names.remove("missing")
    if missing and not whole.missing:
        raise InputError("it cannot be missing, unless [inputs] says missing = true")
    if names or not part.present or part.categories:
        sides = _runs(whole, names)
    else:
        sides = [_inside(whole, part)]
    if not missing:
        return sides
    if [(side.low, side.high) for side in sides] == [(whole.low, whole.high)]:
        return [whole]
    return [*sides, whole.but(present=False)]


def _runs(whole: Range, names: Sequence[str]) -> list[Range]:
    if names and not whole.categories:
        raise InputError(f"expected a number, or a range written [low, high], not {names[0]!r}")
    codes = {name: code for code, name in enumerate(whole.categories)}
    if stranger := next((name for name in names if name not in codes), None):
        raise unknown("category", stranger, codes)
    ordered = enumerate(sorted(codes[name] for name in names))
    runs = (list(run) for _, run in groupby(ordered, lambda pair: pair[1] - pair[0]))
    return [whole.part(run[0][1], run[-1][1]) for run in runs]


def _inside(whole: Range, part: Range) -> Range:
    if whole.categories:
        raise InputError(f"it has no range: list some of its categories, as text, from {whole}")
    if part.time not in ("", whole.time):
        raise InputError(f"{part} is not of the same kind as the input's range {whole}")
    if part.integer != whole.integer:
        if part.integer:
            raise InputError("only [inputs] can declare an input an integer")
        part = Range(part.low, part.high, integer=True)
    if part.low < whole.low or part.high > whole.high:
        raise InputError(f"{part.but(time=whole.time)} reaches outside the input's range {whole}")
    return part if whole.is_plain and part.is_plain else whole.part(part.low, part.high)


def regrouped(boxes: Sequence[Box]) -> list[dict[str, list[Range]]]:
    """For a reader: joins boxes that differ only in which categories of one input they take, or in
    whether it is missing."""
    groups = [{name: [side] for name, side in box.items()} for box in boxes]
    split = {k: None for box in boxes for k, side in box.items() if side.categories or side.missing}
    for name in reversed(split):
        joined: dict[object, dict[str, list[Range]]] = {}
        for group in groups:
            others = name in group, *((k, *sides) for k, sides in group.items() if k != name)
            if (first := joined.setdefault(others, group)) is not group and name in group:
                first[name] += group[name]
        groups = list(joined.values())
    return groups
