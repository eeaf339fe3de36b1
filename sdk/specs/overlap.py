"""The inputs that several domains have in common."""

from collections.abc import Sequence
from decimal import Decimal
from itertools import product

from ouroboros.errors import InputError
from ouroboros.specs.claims import Claim
from ouroboros.specs.form import Spec
from ouroboros.specs.kinds import Reachability
from ouroboros.specs.names import confirm_same_names, shown
from ouroboros.specs.ranges import Box, Range
from ouroboros.specs.spec_set import SpecSet

_MOST_PAIRS = 2**20  # Of boxes.
_ONE = Decimal(1)


def shared_domain(domains: Sequence[SpecSet]) -> SpecSet:
    """In the first one's names. Its one spec is only there for its boxes."""
    first = domains[0]
    inputs, assume = dict(first.inputs), list[Claim]()
    for each in domains:
        if (len(each.inputs), len(each.outputs)) != (len(first.inputs), len(first.outputs)):
            raise InputError("they have different numbers of inputs or outputs")
        try:
            confirm_same_names("", list(first.inputs), list(each.inputs))
            confirm_same_names("", first.outputs, each.outputs)
        except InputError:
            raise InputError("they name other inputs or outputs, or in another order") from None
        names = dict(zip(each.inputs, inputs, strict=True))
        for own, name in names.items():
            if (side := _shared(name, inputs[name], each.inputs[own])) is None:
                raise InputError(f"their ranges of {shown(name)} do not overlap")
            inputs[name] = side
        for claim in each.assume:
            renamed = Claim({names[k]: a for k, a in claim.terms.items()}, claim.op, claim.bound)
            assume += [renamed] * (
                renamed not in assume or bool(assume and assume[-1].opposes(renamed))
            )
    boxes: list[Box] = [inputs]
    for each in (each for each in domains if each.only_in_boxes):
        own_boxes = [each.box(box) for spec in each.every for box in _boxes_of(spec, each)]
        if len(boxes) * len(own_boxes) > _MOST_PAIRS:
            raise InputError("their domains are unions of too many boxes")
        pairs = product(boxes, own_boxes)
        shared = (
            [_shared(n, s, t) for (n, s), t in zip(a.items(), b.values(), strict=True)]
            for a, b in pairs
        )
        sides = dict.fromkeys(tuple(filter(None, box)) for box in shared if all(box))
        boxes = [dict(zip(inputs, box, strict=True)) for box in sides]
    if not boxes:
        raise InputError("their boxes do not overlap")
    anything = Reachability([(Claim({first.outputs[0]: _ONE}, ">=", _ONE),)])
    when = anything.when if boxes == [inputs] else tuple(boxes)
    return SpecSet(inputs, first.outputs, [anything.but(when=when)], assume=assume)


def _boxes_of(spec: Spec, specs: SpecSet) -> list[Box]:
    return [spec.box(k, specs.inputs) for k in range(len(spec.rows or spec.when))]


def _shared(name: str, a: Range, b: Range) -> Range | None:
    if a.categories and b.categories:
        fewer, more = sorted((a, b), key=lambda side: len(side.categories))
        if more.categories[: len(fewer.categories)] != fewer.categories:
            raise InputError(f"they list other categories of {shown(name)}, or in another order")
    elif a.categories or b.categories:
        raise InputError(f"only one of them gives {shown(name)} categories")
    low, high, missing = max(a.low, b.low), min(a.high, b.high), a.missing and b.missing
    if a.categories:
        return fewer.but(missing=missing)
    try:
        return Range(low, high, a.integer or b.integer, missing).but(time=a.time or b.time)
    except InputError:
        return None
