"""A model's guarantee in plain sentences."""

import reprlib
from collections.abc import Mapping, Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal

import numpy as np

from ouroboros.bundles.stated_quality import QUALITY_NOTES, quality_lines
from ouroboros.bundles.writing import COURSE
from ouroboros.graph.integers import AnyNetwork, IntegerNetwork, graph_of
from ouroboros.graph.network import is_binary
from ouroboros.specs.claims import spell_by_sides, spell_clause, spell_sum
from ouroboros.specs.decimals import EXACT, spell
from ouroboros.specs.form import Order, Share, Spec, Steadiness
from ouroboros.specs.loop_text import loop_sentences
from ouroboros.specs.names import SECOND, listed, printable, quoted, shown
from ouroboros.specs.narrowing import regrouped
from ouroboros.specs.ranges import Box, Range
from ouroboros.specs.spec_set import SpecSet

_MOST_LISTED = 40
_BRIEF = reprlib.Repr()
_BRIEF.maxlevel = 2
ARITHMETICS = {
    "float32": "The proof covers float32 rounding: it is about the bits that the runtime returns.",
    "int": "The proof is about its 64-bit integer arithmetic, which cannot overflow in the domain.",
    "real": "The proof is over the real numbers. It does NOT cover the rounding of a real run.",
}


def describe(
    specs: SpecSet,
    network: AnyNetwork,
    arithmetic: str,
    proved: Sequence[float] | None,
    notes: Mapping[str, object],
) -> str:
    """`proved` is None for required specs."""
    lines = [network_line(network), ARITHMETICS[arithmetic], ""]
    lines.append("Inputs (outside these ranges the runtime returns an error, or clamps if asked):")
    lines += [*domain_lines(specs, network), "", "Proved:" if proved else "Required, and proved:"]
    entries = [
        "\n     ".join(
            [f"  {heading(specs, k)}", *sentences(specs, k, proved[k] if proved else None)]
        )
        if k < _MOST_LISTED
        else ""
        for k in range(len(specs.every))
    ]
    return "\n".join([*lines, *_first(entries), *stated(notes)])


def heading(specs: SpecSet, position: int) -> str:
    """A spec's name is its maker's words, and must not read as ours."""
    spec = specs.at(position)
    return f"{position + 1}. {spec.kind.title()}" + f", named {quoted(spec.name)}" * bool(spec.name)


def whole_of(specs: SpecSet, position: int) -> str:
    """What a share of a spec is a share of."""
    measure = specs.at(position).measure
    return "its histograms' weight" if measure and measure.histograms else "its box"


def network_line(network: AnyNetwork) -> str:
    graph = graph_of(network)
    weights = sum(node.weight.size + node.bias.size for node in graph.nodes)
    if any(node.op != "dense" for node in graph.nodes):
        ends = f"{network.widths[0]:,} input(s) and {network.widths[-1]:,} output(s)"
        return f"A graph of {len(graph.nodes)} nodes, with {ends} and {weights:,} weights."
    skips = "" if graph.is_chain else "skip connections and "
    shape = "-".join(map(str, network.widths))
    line = f"A {shape} {'binary ' * is_binary(network)}network with {skips}{weights:,} weights"
    curves = f", after {len(network.encoder.owners):,} input curves" if network.encoder else ""
    return f"{line}{curves}."


def domain_lines(specs: SpecSet, network: AnyNetwork) -> list[str]:
    steps, output_step = [""] * len(specs.inputs), ""
    if isinstance(network, IntegerNetwork):
        steps = [_step(bits) if bits else "" for bits in network.input_bits]
        output_step = _step(network.output_bits)
    for k in np.flatnonzero(network.encoder.double if network.encoder else []):
        steps[k] += " (a C host passes doubles)" * (not output_step)
    lines = _first(
        [
            f"  {shown(name)}: {spell_values(side)}{step}"
            for (name, side), step in zip(specs.inputs.items(), steps, strict=True)
        ]
    )
    lines += ["  and, together, inside one of the specs' boxes"] * specs.only_in_boxes
    if specs.assume:
        lines += _first([f"  and {each}" for each in spell_by_sides(specs.assume)])
        lines.append("  (a row that breaks one of these is refused, even after clamping)")
    return [*lines, f"Outputs: {', '.join(map(shown, specs.outputs))}{output_step}"]


def sentences(specs: SpecSet, position: int, proved: float | None) -> list[str]:
    """What a spec says: with what the checker has `proved`, or else as it is written."""
    spec = specs.at(position)
    if spec.loop:
        return loop_sentences(spec.loop, list(specs.inputs), specs.outputs)
    said = _own_sentences(specs, spec, proved)
    if spec.assume:
        both = " at both points" * bool(spec.fall)
        said.append(f"Only where {listed(spell_by_sides(spec.assume), _MOST_LISTED)}{both}.")
    if spec.measure and specs.assumed(spec):
        said.append("That is a share of the inputs that meet the assumptions.")
    claims = *(claim for clause in spec.then for claim in clause), *specs.assumed(spec)
    named = (key.removesuffix(SECOND) for claim in claims for key in claim.terms)
    if any(name in specs.inputs and specs.inputs[name].missing for name in named):
        said.append("A comparison counts as true where an input in it is missing.")
    return said


def _own_sentences(specs: SpecSet, spec: Spec, proved: float | None) -> list[str]:
    if spec.rows:
        claims = "; and ".join(map(spell_clause, specs.clauses(spec)))
        return [
            f"In each of {len(spec.rows):,} boxes, claims with bounds of its own.",
            f"The first: wherever {_box(regrouped([spec.box(0, specs.inputs)])[0])}: {claims}.",
        ]
    if order := spec.order:
        tolerance = order.most_fall if proved is None else proved
        return [*_monotonicity(_where(spec.when), order, tolerance), *_on_order(specs, order)]
    if spec.steadiness:
        return _sensitivity(specs.inputs, _where(spec.when), spec.steadiness, proved)
    if spec.changes is not None:
        moves = [_move(shown(name), *move) for name, move in spec.changes.items()]
        changes = listed([*moves, f"no {'other ' * bool(moves)}input changes"], _MOST_LISTED)
        return [
            f"{_where(spec.when)}, for any two runs: {_claims(spec, True)}.",
            f"A name with ' is of the second. From the first to that, {changes}.",
        ]
    if spec.measure:
        gaps = any(side.missing and side.present for side in specs.box(spec.when[0]).values())
        said = _probability(specs, spec, spec.measure, proved or 0)
        return (
            said + ["That share of the present values holds whichever inputs are missing."] * gaps
        )
    said = [f"{_where(spec.when)}: {_claims(spec, specs.names_inputs(spec))}."]
    if spec.ball:
        centre = listed(list(map(spell, spec.ball.coordinates(specs.inputs))), _MOST_LISTED)
        said += [f"Only within an L2 distance of {spell(spec.ball.radius)} from ({centre})."]
    return said


def note_texts(notes: Mapping[str, object]) -> list[tuple[str, str]]:
    """Notes may hold anything."""
    return [
        (
            shown(key[:80]),
            quoted(value[:160]) if isinstance(value, str) else printable(_BRIEF.repr(value)),
        )
        for key, value in notes.items()
        if key != COURSE and key not in QUALITY_NOTES
    ]


def stated(notes: Mapping[str, object]) -> list[str]:
    entries = [f"  {key}: {value}" for key, value in note_texts(notes)]
    lines = [*_first(entries), *quality_lines(notes)]
    return ["", "Stated by its maker, and not checked:", *lines] if lines else []


def percent(share: float | Decimal, rounding: str = ROUND_FLOOR) -> str:
    """By default never more than the share, so that 99.9999% does not read as 100%."""
    return spell(Context(prec=5, rounding=rounding).multiply(Decimal(share), 100)) + "%"


def rounded_up(value: float | Decimal) -> str:
    return spell(Context(prec=3, rounding=ROUND_CEILING).create_decimal(value))


def _step(bits: int) -> str:
    return f" (as an integer, in units of 2^{-bits})"


def _first(lines: list[str]) -> list[str]:
    more = len(lines) - _MOST_LISTED
    return lines[:_MOST_LISTED] + [f"  and {more:,} more"] * (more > 0)


def spell_values(side: Range) -> str:
    if side.categories:
        return f"one of {side}"
    kinds = {"date": "a date or time ", "clock": "a time of day "}
    return f"{kinds.get(side.time, 'a whole number ' * side.integer)}in {side}"


def _box(box: Mapping[str, Sequence[Range]]) -> str:
    return listed([f"{shown(name)} is {_sides(each)}" for name, each in box.items()], _MOST_LISTED)


def _sides(sides: Sequence[Range]) -> str:
    if names := [quoted(name) for side in sides for name in side.names]:
        present = [names[0] if len(names) == 1 else f"one of [{listed(names, _MOST_LISTED)}]"]
    else:
        present = [f"in {side.but(missing=False)}" for side in sides if side.present]
    return " or ".join(present + ["missing"] * any(side.missing for side in sides))


def _where(boxes: Sequence[Box]) -> str:
    first, *rest = regrouped(boxes)
    if rest:
        return f"In each of {len(rest) + 1:,} boxes (the first: {_box(first) or 'the domain'})"
    return f"Wherever {_box(first)}" if first else "Everywhere in the domain"


def _on_order(specs: SpecSet, order: Order) -> list[str]:
    named = [specs.inputs[name] for name in order.directions]
    remarks = {
        "Categories rise in the order in which they are listed.": any(s.categories for s in named),
        "A missing value is neither above nor below another.": any(s.missing for s in named),
    }
    return [remark for remark, applies in remarks.items() if applies]


def _claims(spec: Spec, by_sides: bool) -> str:
    """`by_sides` writes y - x <= 0 as y <= x."""
    parts = [
        " or ".join(spell_by_sides([claim])[0] for claim in clause)
        if by_sides
        else spell_clause(clause)
        for clause in spec.then
    ]
    if spec.class_in:
        parts.append(f"the largest output is {' or '.join(map(shown, spec.class_in))}")
    return "; and ".join(parts)


def _monotonicity(where: str, order: Order, tolerance: float | Decimal) -> list[str]:
    moves = [f"{shown(name)} rises" for name in order.increasing]
    moves += [f"{shown(name)} falls" for name in order.decreasing]
    when, output = (
        " or ".join(moves) + ", alone or together" * (len(moves) > 1),
        spell_sum(order.terms),
    )
    tolerance = min(Decimal(tolerance), order.most_fall)
    if not tolerance:
        return [f"{where}: {output} never falls when {when}.", "The tolerance is 0."]
    return [
        f"{where}: {output} never falls by more than {rounded_up(tolerance)} when {when}.",
        f"The spec allows a tolerance of {spell(order.most_fall)}. A yes/no decision on "
        f"{output} can flip within that band.",
    ]


def _sensitivity(inputs: Box, where: str, limit: Steadiness, proved: float | None) -> list[str]:
    moves = [
        f"{shown(name)} changes in any way{', even to missing' * inputs[name].missing}"
        if most is None
        else f"{shown(name)} moves by up to {spell(most)}{' seconds' * bool(inputs[name].time)}"
        for name, most in limit.within.items()
    ]
    is_zero = proved == 0 or not limit.at_most
    moved = "does not change" if is_zero else f"changes by at most {spell(limit.at_most)}"
    when = listed(moves, _MOST_LISTED)
    return [f"{where}: {spell_sum(limit.terms)} {moved} when {when}, and no other input changes."]


def _move(name: str, least: Decimal | None, most: Decimal | None) -> str:
    ends = zip(("at least", "at most"), (least, most), strict=True)
    limits = " and ".join(f"{words} {spell(end)}" for words, end in ends if end is not None)
    return f"{name} changes by {limits or 'any amount'}"


def _probability(specs: SpecSet, spec: Spec, measure: Share, share: float) -> list[str]:
    inputs, claims = specs.inputs, _claims(spec, specs.names_inputs(spec))
    box, histograms = regrouped(spec.when)[0], list(measure.histograms)
    for each in measure.histograms:  # Even weights on some categories only say which they are.
        name, *more = each.edges
        side = inputs[name]
        if not more and each.categories and {*each.weights} == {0, 1}:
            inside = spec.when[0].get(name, side)
            codes = (k for k, weight in enumerate(each.weights) if weight)
            box[name] = [side.part(k, k) for k in codes if inside.low <= k <= inside.high]
            box[name] += [side.but(present=False)] * inside.missing
            histograms.remove(each)
    where = f"the box where {_box(box)}" if box else "the domain"
    least = percent(max(Decimal(share), measure.at_least))
    asked = f"The spec asks for {spell(EXACT.multiply(measure.at_least, 100))}%."
    weighted = ", ".join(shown(name) for each in histograms for name in each.edges)
    if not weighted:
        said = f"On at least {least} of {where}: {claims}."
        return [said, f"{asked} Inputs are taken uniformly."]
    return [
        f"For at least {least} of inputs that follow the spec's histogram of {weighted}, inside "
        f"{where}: {claims}.",
        f"{asked} This is a share of the histogram's weight: where that is small, they may fail.",
    ]
