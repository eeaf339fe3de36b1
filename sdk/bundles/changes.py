"""What differs between two bundles, apart from their answers."""

from collections.abc import Iterator

from ouroboros.bundles.describe import network_line, sentences, spell_values
from ouroboros.bundles.model import Model
from ouroboros.bundles.stated_quality import MEASURES, PARTS, figure
from ouroboros.graph.tolerance import implies
from ouroboros.specs.claims import spell_by_sides
from ouroboros.specs.names import listed, quoted, shown
from ouroboros.specs.spec_set import SpecSet
from ouroboros.specs.text import to_text

_MOST_LISTED = 40


def changes_between(old: Model, new: Model) -> dict[str, list[str]]:
    """Sentences for each part: the network, the domain, the specs and the stated quality."""
    networks = (f"{network_line(m.network)[:-1]}, in {m.arithmetic}" for m in (old, new))
    parts = {
        "network": _changed("", *networks),
        "domain": _of_domain(old.specs, new.specs),
        "specs": _of_specs(old, new),
        "quality": _of_quality(old, new),
    }
    return {part: list(lines) for part, lines in parts.items()}


def _changed(what: str, old: str | None, new: str | None) -> Iterator[str]:
    if old is None or new is None:
        yield from [f"{'added' if old is None else 'removed'}: {what}{old or new}"] * (old != new)
    elif old != new:
        yield f"{what}{old} -> {new}"


def _of_domain(old: SpecSet, new: SpecSet) -> Iterator[str]:
    for name in {**old.inputs, **new.inputs}:
        sides = (spell_values(s.inputs[name]) if name in s.inputs else None for s in (old, new))
        yield from _changed(f"{shown(name)}: ", *sides)
    if list(old.inputs) != list(new.inputs) and old.inputs.keys() == new.inputs.keys():
        yield "the inputs are in another order"
    yield from _changed("outputs: ", *(listed(list(map(shown, s.outputs)), 20) for s in (old, new)))
    before, after = spell_by_sides(old.assume), spell_by_sides(new.assume)
    yield from (f"no longer assumed: {each}" for each in before if each not in after)
    yield from (f"now assumed: {each}" for each in after if each not in before)
    if old.only_in_boxes != new.only_in_boxes:
        yield f"it is {'now' if new.only_in_boxes else 'no longer'} only the specs' boxes"


def _of_specs(old: Model, new: Model) -> Iterator[str]:
    """One that only one of them states may still follow from those of the other."""
    for own, other, words in ((old, new, "removed"), (new, old, "added")):
        specs, theirs = own.specs, other.specs
        stated = {_said(theirs, k) for k in range(len(theirs.every))}
        gone = [k for k in range(len(specs.every)) if _said(specs, k) not in stated]
        for k in gone[:_MOST_LISTED]:
            spec, is_table = specs.at(k), bool(specs.at(k).rows)
            alone = specs.only(tables=[spec]) if is_table else specs.only(spec)
            follows = implies(theirs, to_text(alone), other.proved)
            remark = "but the new specs imply it" if own is old else "and the old specs implied it"
            name = f" {quoted(spec.name)}" * bool(spec.name)
            yield f"{words}{name}{f', {remark}' * follows}: {' '.join(sentences(specs, k, None))}"
        if len(gone) > _MOST_LISTED:
            yield f"{words}: {len(gone) - _MOST_LISTED:,} more"


def _said(specs: SpecSet, position: int) -> str:
    """Its exact text, without its name and the domain."""
    spec = specs.at(position).but(name="")
    return to_text(SpecSet.as_accepted({}, (), [spec], (), False))


def _of_quality(old: Model, new: Model) -> Iterator[str]:
    notes = old.notes, new.notes
    for part, words in PARTS.items():
        for name in ("rows", *MEASURES):
            key = f"{part}_{name}"
            before, after = (figure(each[key]) if key in each else None for each in notes)
            yield from _changed(f"{name}, {words}: ", before, after)
