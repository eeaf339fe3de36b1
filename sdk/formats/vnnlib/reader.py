"""VNN-LIB files. A file asserts the unsafe set, and its specs say that no input reaches it."""

from collections.abc import Sequence
from decimal import Decimal
from pathlib import Path
from typing import cast

from ouroboros.errors import InputError, place
from ouroboros.files import PathLike
from ouroboros.formats.opening import opened
from ouroboros.formats.vnnlib.boxes import UnsafeSet
from ouroboros.formats.vnnlib.logic import Disjunct
from ouroboros.formats.vnnlib.related import NOTHING_LEFT, Unbounded, related_specs
from ouroboros.formats.vnnlib.shapes import read_by_shapes
from ouroboros.formats.vnnlib.syntax import Parser, without_remarks
from ouroboros.formats.vnnlib.version2 import Query, is_version_2
from ouroboros.specs.decimals import spell
from ouroboros.specs.spec_set import SpecSet

MAX_CHARACTERS = 256 * 2**20


def load_vnnlib(path: PathLike) -> SpecSet:
    """The specs of a .vnnlib or .vnnlib.gz file. They hold if no point of the file's boxes, taken
    with their ends, meets its asserts."""
    with place(path):
        whole = _read(Path(path))
        if is_version_2(text := without_remarks(whole)):
            return _read_version_2(whole)
        return found.specs() if (found := read_by_shapes(text)) else read_plainly(text)


def _read_version_2(text: str) -> SpecSet:
    query = Query(text)
    try:
        specs = _specs(query.formula, query.inputs, query.outputs, query.runs)
    except Unbounded as fault:
        raise InputError(
            f"{query.spelled[fault.name]} has no {fault.side} bound: add one"
        ) from None
    if not query.of_two_networks:
        return specs
    return specs.only(*(spec.but(of_two_networks=True) for spec in specs.specs))


def _read(path: Path) -> str:
    with opened(path, "rt", encoding="utf-8-sig") as file:
        text: str = file.read(MAX_CHARACTERS + 1)
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"its text is longer than the limit of {MAX_CHARACTERS // 2**20} MiB")
    return text


def read_plainly(text: str) -> SpecSet:
    """Takes any file of version 1, token by token, and is the one to report errors."""
    parser = Parser()
    asserts = parser.commands(text)
    inputs, outputs = parser.names("X"), parser.names("Y")
    try:
        return _specs(parser.multiplier.conjoin(asserts), inputs, outputs)
    except Unbounded as fault:
        name, op = fault.name, ">=" if fault.side == "lower" else "<="
        where = " in this disjunct" if fault.token else ""
        raise parser.error(
            fault.token or parser.declared[name],
            f"{name} has no {fault.side} bound{where}: add one, such as ({op} {name} 0)",
        ) from None
    except InputError as error:
        raise parser.error(parser.last_assert, str(error)) from None


def _specs(
    disjuncts: Sequence[Disjunct], inputs: Sequence[str], outputs: Sequence[str], runs: int = 1
) -> SpecSet:
    if runs == 2 or any(c.names_inputs for each in disjuncts for c in each.comparisons):
        return related_specs(disjuncts, inputs, outputs, runs)
    unsafe = UnsafeSet(inputs, outputs)
    boxes: dict[int, str] = {}  # By identity: many disjuncts may share one long tuple of bounds.
    for each in disjuncts:
        if id(each.bounds) not in boxes:
            boxes[id(each.bounds)] = _box(each, unsafe)
        if box := boxes[id(each.bounds)]:
            values = _spelled([cast(Decimal, part.value) for part in each.comparisons])
            unsafe.extend([box], [unsafe.form(each.comparisons)], [values])
    if not unsafe:
        raise InputError(NOTHING_LEFT)
    return unsafe.specs()


def _box(disjunct: Disjunct, unsafe: UnsafeSet) -> str:
    """The ends of the box, or "" if it is empty. Records its extent and its open ends."""
    # With its flag, an open end sorts as tighter than a closed one of the same value.
    lows: dict[str, tuple[Decimal, bool]] = {}
    highs: dict[str, tuple[Decimal, bool]] = {}
    for name, op, value in disjunct.bounds:
        assert isinstance(value, Decimal)
        if op[0] == ">":
            end = (value, op == ">")
            lows[name] = max(lows[name], end) if name in lows else end
        else:
            end = (value, op == "<=")
            highs[name] = min(highs[name], end) if name in highs else end
    if any(name in highs and low >= highs[name] for name, low in lows.items()):
        return ""
    ends: list[Decimal] = []
    for name in unsafe.inputs:
        if name not in lows or name not in highs:
            raise Unbounded(name, "lower" if name not in lows else "upper", disjunct.token)
        (low, low_is_open), (high, high_is_closed) = lows[name], highs[name]
        if low_is_open:
            unsafe.open_ends[name].add(low)
        if not high_is_closed:
            unsafe.open_ends[name].add(high)
        ends += low, high
    unsafe.cover(ends[::2], ends[1::2])
    return _spelled(ends)


def _spelled(numbers: Sequence[Decimal]) -> str:
    return ",".join(map(spell, numbers))
