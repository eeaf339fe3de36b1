"""The canonical text of a set of specs: what a bundle stores, and what a C host requires."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from ouroboros.specs.ball import Ball
from ouroboros.specs.claims import Claim, Clause
from ouroboros.specs.decimals import spell
from ouroboros.specs.form import Spec
from ouroboros.specs.histogram import Histogram
from ouroboros.specs.kinds import BoxTable, Monotonicity, Probability, Reachability
from ouroboros.specs.ranges import Box, Categories, Range
from ouroboros.specs.spec_set import SpecSet

_OPTIONAL = ("categories", "time", "missing")  # Keys of an input.


def to_text(specs: SpecSet) -> str:
    """One line of ASCII JSON, with a fixed order of keys and exact numbers."""
    inputs = [
        {"name": name, "range": side, "integer": side.integer}
        | {key: value for key in _OPTIONAL if (value := getattr(side, key))}
        for name, side in specs.inputs.items()
    ]
    every = list(map(_fields, specs.every))
    union = {"only_in_boxes": True} if specs.only_in_boxes else {}
    return _json({"inputs": inputs, "outputs": specs.outputs, "specs": every} | union)


def from_text(text: str) -> SpecSet:
    """Reads text that the runtime has accepted."""
    tree = json.loads(text, parse_float=_number, parse_int=_number)
    inputs = {each["name"]: _input(each) for each in tree["inputs"]}
    tables = [
        BoxTable(_clauses(each), [",".join(map(str, row)) for row in each["rows"]], each["name"])
        for each in tree["specs"]
        if each["kind"] == "table"
    ]
    plain = [_spec(each, inputs) for each in tree["specs"] if each["kind"] != "table"]
    union = tree.get("only_in_boxes", False)
    return SpecSet.as_accepted(inputs, tree["outputs"], plain, tables, union)


def _input(fields: dict[str, Any]) -> Range:
    missing = fields.get("missing", False)
    if "categories" in fields:
        return Categories(fields["categories"], missing)
    low, high = fields["range"]
    return Range(low, high, fields["integer"], missing).but(time=fields.get("time", ""))


def _number(text: str) -> Decimal:
    """A zero may have any exponent, even one that Decimal refuses."""
    return Decimal(text) if text.lower().partition("e")[0].strip("-0.") else Decimal(0)


def _clauses(fields: dict[str, Any]) -> tuple[Clause, ...]:
    return tuple(tuple(Claim(**claim) for claim in clause) for clause in fields["then"])


def _fields(spec: Spec) -> dict[str, object]:
    fields: dict[str, object] = {"name": spec.name, "kind": "table"}
    if not spec.rows:
        fields |= {"kind": spec.kind, "when": spec.when}
    if spec.order:
        return fields | vars(spec.order) | {"tolerance": spec.order.most_fall}
    fields |= {"then": spec.then, "class_in": spec.class_in}
    fields |= {"ball": spec.ball} if spec.ball else {}
    fields |= vars(spec.measure) if spec.measure else {}
    return fields | ({"rows": _Rows(spec.rows)} if spec.rows else {})


@dataclass(frozen=True)
class _Rows:
    texts: Sequence[str]


def _json(value: object) -> str:
    match value:
        case Range():
            return f"[{spell(value.low)},{spell(value.high)}]" if value.present else "null"
        case Decimal():
            return spell(value)
        case str() | bool():
            return json.dumps(value)
        case Claim():
            return _json({"terms": value.terms, "op": value.op, "bound": value.bound})
        case Ball():
            return _json({"centre": value.centre, "radius": value.radius})
        case Histogram():
            return _json({"edges": value.edges, "weights": value.weights})
        case _Rows():
            return f"[[{'],['.join(value.texts)}]]"
        case Mapping():
            return "{" + ",".join(f"{json.dumps(k)}:{_json(v)}" for k, v in value.items()) + "}"
        case Iterable():
            return "[" + ",".join(map(_json, value)) + "]"
    raise TypeError(f"no canonical text for {value!r}")


def _spec(fields: dict[str, Any], inputs: Box) -> Spec:
    kind = fields.pop("kind")
    fields["when"] = [
        {
            name: inputs[name].part(*ends) if ends else inputs[name].but(present=False)
            for name, ends in box.items()
        }
        for box in fields["when"]
    ]
    if kind == "monotonicity":
        return Monotonicity(**fields)
    fields["then"] = _clauses(fields)
    if kind == "reachability":
        ball = fields.pop("ball", None)
        return Reachability(**fields, ball=ball and Ball(**ball, norm="l2"))
    fields["histograms"] = [Histogram(**each).named_by(inputs) for each in fields["histograms"]]
    return Probability(**fields)
