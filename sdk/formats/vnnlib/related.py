"""From disjuncts that compare inputs with each other or with outputs, or that are about two runs,
to the specs that exclude them."""

from collections.abc import Iterable, Mapping, Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from fractions import Fraction
from typing import NamedTuple, cast

from ouroboros.errors import InputError
from ouroboros.formats.vnnlib.logic import MIRRORED, Comparison, Disjunct
from ouroboros.specs.assumptions import can_be_met
from ouroboros.specs.claims import Claim, Clause
from ouroboros.specs.form import Move, Spec
from ouroboros.specs.kinds import Reachability, Relation
from ouroboros.specs.names import SECOND
from ouroboros.specs.ranges import Range
from ouroboros.specs.spec_set import SpecSet

MAX_DISJUNCTS = 4096
NOTHING_LEFT = (
    "the asserts leave no input at all, so there is nothing to prove: look for a lower bound above "
    "its upper bound, or a comparison that is always false"
)
_ONE, _SWEEPS = Decimal(1), 8


class _Region(NamedTuple):
    box: tuple[Range, ...]  # For each input of each run.
    assumed: tuple[Comparison, ...]


def related_specs(
    disjuncts: Sequence[Disjunct], inputs: Sequence[str], outputs: Sequence[str], runs: int = 1
) -> SpecSet:
    """With two `runs`, the second half of the names are those of the second."""
    if len(disjuncts) > MAX_DISJUNCTS:
        raise InputError(
            f"a formula that relates inputs may have {MAX_DISJUNCTS:,} disjuncts, and this one has "
            f"{len(disjuncts):,}"
        )
    own, own_outputs = (names[: len(names) // runs] for names in (inputs, outputs))
    keys = {
        name: first[k % len(first)] + SECOND * (k // len(first))
        for names, first in ((inputs, own), (outputs, own_outputs))
        for k, name in enumerate(names)
    }
    unsafe: dict[_Region, list[Clause]] = {}
    for each in disjuncts:
        if region := _region(each, inputs):
            claims = (_claim(c, keys).negated() for c in each.comparisons if not c.is_on_inputs)
            never = [(Claim({outputs[0]: _ONE}, op, Decimal(0)),) for op in "<>"]
            unsafe.setdefault(region, []).extend([clause] if (clause := tuple(claims)) else never)
    if not unsafe:
        raise InputError(NOTHING_LEFT)
    boxes = [
        dict(zip(own, _hull([r.box[: len(own)], r.box[-len(own) :]]), strict=True)) for r in unsafe
    ]
    domain = dict(zip(own, _hull([list(box.values()) for box in boxes]), strict=True))
    specs: list[Spec] = []
    for (region, then), box in zip(unsafe.items(), boxes, strict=True):
        assume = [_claim(each, keys) for each in region.assumed]
        if runs == 2:
            specs.append(
                _relation(
                    then,
                    box,
                    dict(zip(map(keys.__getitem__, inputs), region.box, strict=True)),
                    assume,
                )
            )
        elif len(unsafe) == 1:  # The guard can keep to these.
            return SpecSet(domain, own_outputs, [Reachability(then)], assume=assume)
        else:
            specs.append(Reachability(then, when=box, assume=[(each,) for each in assume]))
    several = runs == 1 and any(box != domain for box in boxes)
    return SpecSet(domain, own_outputs, specs, only_in_boxes=several)


def _claim(comparison: Comparison, keys: Mapping[str, str]) -> Claim:
    terms = {keys[name]: factor for name, factor in comparison.terms}
    return Claim(terms, comparison.op, cast(Decimal, comparison.value))


def _hull(boxes: Iterable[Sequence[Range]]) -> list[Range]:
    return [
        Range(min(side.low for side in sides), max(side.high for side in sides))
        for sides in zip(*boxes, strict=True)
    ]


def _region(disjunct: Disjunct, inputs: Sequence[str]) -> _Region | None:
    """None if it is empty. A strict bound is also kept as an assumption, so that no witness is on
    it."""
    ends: dict[tuple[str, str], Decimal] = {}
    assumed = [each for each in disjunct.comparisons if each.is_on_inputs]
    for name, op, value in disjunct.bounds:
        bound, tighter = cast(Decimal, value), max if op[0] == ">" else min
        ends[name, op[0]] = tighter(ends.get((name, op[0]), bound), bound)
        assumed += [Comparison(((name, _ONE),), op, bound)] * (len(op) == 1)
    for _ in range(_SWEEPS if len(ends) < 2 * len(inputs) else 0):
        for each in assumed:
            _add_implied(each, ends)
    for name, (sign, side) in ((n, s) for n in inputs for s in ((">", "lower"), ("<", "upper"))):
        if (name, sign) not in ends:
            raise Unbounded(name, side, disjunct.token)
    if any(ends[name, ">"] > ends[name, "<"] for name in inputs):
        return None
    box = {name: Range(ends[name, ">"], ends[name, "<"]) for name in inputs}
    claims = [_claim(each, dict(zip(inputs, inputs, strict=True))) for each in assumed]
    return _Region(tuple(box.values()), tuple(assumed)) if can_be_met(claims, box) else None


class Unbounded(InputError):
    def __init__(self, name: str, side: str, token: int) -> None:
        super().__init__(f"{name} has no {side} bound: add one")
        self.name, self.side, self.token = name, side, token


def _add_implied(comparison: Comparison, ends: dict[tuple[str, str], Decimal]) -> None:
    """Gives an input an end that it lacks, from those of the others."""
    op = comparison.op[0]
    needed = {name: (name, op if a < 0 else MIRRORED[op]) for name, a in comparison.terms}
    lacking = [name for name, end in needed.items() if end not in ends]
    for name, factor in comparison.terms if len(lacking) < 2 else ():
        sign = MIRRORED[needed[name][1]]
        if (name, sign) in ends or lacking not in ([], [name]):
            continue
        others = (Fraction(a) * Fraction(ends[needed[k]]) for k, a in comparison.terms if k != name)
        end = (Fraction(cast(Decimal, comparison.value)) - sum(others)) / Fraction(factor)
        outwards = Context(prec=60, rounding=ROUND_FLOOR if sign == ">" else ROUND_CEILING)
        ends[name, sign] = outwards.divide(end.numerator, end.denominator)


def _relation(
    then: Sequence[Clause],
    box: Mapping[str, Range],
    sides: Mapping[str, Range],
    assume: Sequence[Claim],
) -> Spec:
    """Limits on how an input changes become its move. Each run's own box is assumed."""
    limits: dict[tuple[str, str], Decimal] = {}
    rest = []
    for claim in assume:
        name, *others = claim.terms
        if others == [name + SECOND] and {*claim.terms.values()} == {_ONE, -_ONE}:
            is_turned = claim.terms[name] > 0
            sign = MIRRORED[claim.op[0]] if is_turned else claim.op[0]
            end = claim.bound.copy_negate() if is_turned and claim.bound else claim.bound
            limits[name, sign] = (max if sign == ">" else min)(limits.get((name, sign), end), end)
            # At the edge of the box, a proof covers a move that is cut short, even to nothing.
            if not claim.strict and (end <= 0 if sign == ">" else end >= 0):
                continue
        rest.append(claim)
    moves: dict[str, Move] = {
        name: (limits.get((name, ">")), limits.get((name, "<"))) for name in box
    }
    for key, side in sides.items():
        whole = box[key.removesuffix(SECOND)]
        rest += [Claim({key: _ONE}, ">=", side.low)] * (side.low > whole.low)
        rest += [Claim({key: _ONE}, "<=", side.high)] * (side.high < whole.high)
    moved = {name: move for name, move in moves.items() if any(end != 0 for end in move)}
    return Relation(then, moved, box, rest)
