"""A model's guarantee in plain sentences."""

import reprlib
from collections.abc import Mapping, Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal

from ouroboros.box_table import BoxTable
from ouroboros.bundle import COURSE
from ouroboros.claims import spell_clause
from ouroboros.decimals import EXACT, spell
from ouroboros.integers import AnyNetwork, IntegerNetwork
from ouroboros.names import printable, quoted, shown
from ouroboros.network import is_binary
from ouroboros.ranges import Box
from ouroboros.spec import Monotonicity, Probability, Reachability, SpecSet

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
        for k in range(len(specs.specs) + len(specs.tables))
    ]
    return "\n".join([*lines, *_first(entries), *stated(notes)])


def heading(specs: SpecSet, position: int) -> str:
    """A spec's name is its maker's words, and must not read as ours."""
    spec = specs.at(position)
    kind = "Reachability" if isinstance(spec, BoxTable) else type(spec).__name__
    return f"{position + 1}. {kind}" + f", named {quoted(spec.name)}" * bool(spec.name)


def whole_of(specs: SpecSet, position: int) -> str:
    """What a share of a spec is a share of."""
    spec = specs.at(position)
    return (
        "its histograms' weight" if isinstance(spec, Probability) and spec.histograms else "its box"
    )


def network_line(network: AnyNetwork) -> str:
    weights = sum(layer.weight.size + layer.bias.size for layer in network.layers)
    shape = "-".join(map(str, network.widths))
    return f"A {shape} {'binary ' * is_binary(network)}network with {weights:,} weights."


def domain_lines(specs: SpecSet, network: AnyNetwork) -> list[str]:
    steps, output_step = [""] * len(specs.inputs), ""
    if isinstance(network, IntegerNetwork):
        steps = [_step(bits) if bits else "" for bits in network.input_bits]
        output_step = _step(network.output_bits)
    lines = _first(
        [
            f"  {shown(name)}: {'a whole number ' * side.integer}in {side}{step}"
            for (name, side), step in zip(specs.inputs.items(), steps, strict=True)
        ]
    )
    lines += ["  and, together, inside one of the specs' boxes"] * specs.only_in_boxes
    return [*lines, f"Outputs: {', '.join(map(shown, specs.outputs))}{output_step}"]


def sentences(specs: SpecSet, position: int, proved: float | None) -> list[str]:
    """What a spec says: with what the checker has `proved`, or else as it is written."""
    if position >= len(specs.specs):
        table = specs.tables[position - len(specs.specs)]
        claims = "; and ".join(map(spell_clause, table.clauses(0)))
        return [
            f"In each of {len(table.rows):,} boxes, claims with bounds of its own.",
            f"The first: wherever {_box(table.box(0, specs.inputs))}: {claims}.",
        ]
    spec = specs.specs[position]
    if isinstance(spec, Monotonicity):
        return _monotonicity(spec, spec.most_fall if proved is None else proved)
    if isinstance(spec, Probability):
        return _probability(spec, proved or 0)
    said = [f"{_where(spec.when)}: {_claims(spec)}."]
    if spec.ball:
        centre = _first(list(map(spell, spec.ball.coordinates(specs.inputs))))
        radius = spell(spec.ball.radius)
        said += [
            f"Only within an L2 distance of {radius} from ({', '.join(map(str.strip, centre))})."
        ]
    return said


def note_texts(notes: Mapping[str, object]) -> list[tuple[str, str]]:
    """Notes may hold anything."""
    return [
        (
            shown(key[:80]),
            quoted(value[:160]) if isinstance(value, str) else printable(_BRIEF.repr(value)),
        )
        for key, value in notes.items()
        if key != COURSE
    ]


def stated(notes: Mapping[str, object]) -> list[str]:
    entries = [f"  {key}: {value}" for key, value in note_texts(notes)]
    return ["", "Stated by its maker, and not checked:", *_first(entries)] if entries else []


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


def _box(box: Box) -> str:
    sides = [f"{shown(name)} is in {side}" for name, side in box.items()]
    return ", ".join(map(str.strip, _first(sides)))


def _where(boxes: Sequence[Box]) -> str:
    if len(boxes) > 1:
        return f"In each of {len(boxes):,} boxes (the first: {_box(boxes[0]) or 'the domain'})"
    return f"Wherever {_box(boxes[0])}" if boxes[0] else "Everywhere in the domain"


def _claims(spec: Reachability | Probability) -> str:
    parts = [spell_clause(clause) for clause in spec.then]
    if spec.class_in:
        parts.append(f"the largest output is {' or '.join(map(shown, spec.class_in))}")
    return "; and ".join(parts)


def _monotonicity(spec: Monotonicity, tolerance: float | Decimal) -> list[str]:
    moves = [f"{shown(name)} rises" for name in spec.increasing]
    moves += [f"{shown(name)} falls" for name in spec.decreasing]
    when, output = " or ".join(moves) + ", alone or together" * (len(moves) > 1), shown(spec.output)
    if not tolerance:
        return [f"{_where(spec.when)}: {output} never falls when {when}.", "The tolerance is 0."]
    return [
        f"{_where(spec.when)}: {output} never falls by more than {rounded_up(tolerance)} "
        f"when {when}.",
        f"The spec allows a tolerance of {spell(spec.most_fall)}. A yes/no decision on "
        f"{output} can flip within that band.",
    ]


def _probability(spec: Probability, share: float) -> list[str]:
    where = f"the box where {_box(spec.when[0])}" if spec.when[0] else "the domain"
    least = percent(max(Decimal(share), spec.at_least))
    asked = f"The spec asks for {spell(EXACT.multiply(spec.at_least, 100))}%."
    weighted = ", ".join(shown(name) for each in spec.histograms for name in each.edges)
    if not weighted:
        said = f"On at least {least} of {where}: {_claims(spec)}."
        return [said, f"{asked} Inputs are taken uniformly."]
    return [
        f"For at least {least} of inputs that follow the spec's histogram of {weighted}, inside "
        f"{where}: {_claims(spec)}.",
        f"{asked} This is a share of the histogram's weight: where that is small, they may fail.",
    ]
