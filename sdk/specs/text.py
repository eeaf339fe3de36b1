"""The canonical text of a set of specs: what a bundle stores, and what a C host requires."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

from ouroboros.specs.ball import Ball
from ouroboros.specs.claims import Claim, Clause
from ouroboros.specs.decimals import spell
from ouroboros.specs.discrete import DiscreteLoop
from ouroboros.specs.fitting import name_of_sum
from ouroboros.specs.form import Spec
from ouroboros.specs.histogram import Histogram
from ouroboros.specs.kinds import (
    BoxTable,
    Loop,
    Monotonicity,
    Probability,
    Reachability,
    Relation,
    Sensitivity,
)
from ouroboros.specs.names import SECOND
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
    whole = {"inputs": inputs, "outputs": specs.outputs, "specs": every} | union
    return _json(whole | ({"assume": specs.assume} if specs.assume else {}))


def from_text(text: str) -> SpecSet:
    """Reads text that the runtime has accepted."""
    tree = json.loads(text, parse_float=_number, parse_int=_number)
    inputs = {each["name"]: _input(each) for each in tree["inputs"]}
    tables = [
        BoxTable(_clauses(each), [",".join(map(str, row)) for row in each["rows"]], each["name"])
        for each in tree["specs"]
        if each["kind"] == "table"
    ]
    plain = [
        Loop(DiscreteLoop.from_fields(each, len(tree["outputs"])), each["name"])
        if each["kind"] == "loop"
        else _spec(each, inputs)
        for each in tree["specs"]
        if each["kind"] != "table"
    ]
    union = tree.get("only_in_boxes", False)
    assume = [Claim(**claim) for claim in tree.get("assume", ())]
    return SpecSet.as_accepted(inputs, tree["outputs"], plain, tables, union, assume)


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
    if spec.loop:
        return {"name": spec.name, "kind": spec.kind} | spec.loop.fields()
    fields: dict[str, object] = {"name": spec.name, "kind": "table"}
    if not spec.rows:
        fields |= {"kind": spec.kind, "when": spec.when}
    fields |= {"assume": spec.assume} if spec.assume else {}
    if fall := spec.fall:
        is_one = list(fall.terms.values()) == [1]
        fields |= {"output": next(iter(fall.terms))} if is_one else {"outputs": fall.terms}
    if order := spec.order:
        ways = {"increasing": order.increasing, "decreasing": order.decreasing}
        return fields | ways | {"tolerance": order.most_fall}
    if spec.steadiness:
        return fields | {"within": spec.steadiness.within, "at_most": spec.steadiness.at_most}
    fields |= {} if spec.changes is None else {"moves": spec.changes}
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
        case str() | int() | None:
            return json.dumps(value)
        case Claim():
            runs: dict[str, dict[str, Decimal]] = {"terms": {}}
            for key, factor in value.terms.items():
                run = runs.setdefault("second" if key.endswith(SECOND) else "terms", {})
                run[key.removesuffix(SECOND)] = factor
            return _json({**runs, "op": value.op, "bound": value.bound})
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
    if kind == "relation":
        return _relation(fields)
    fields["assume"] = [(Claim(**claim),) for claim in fields.get("assume", ())]
    if kind in ("monotonicity", "sensitivity"):
        terms = fields.pop("outputs", None) or {fields["output"]: Decimal(1)}
        fields["output"] = name_of_sum(terms)
        if kind == "monotonicity":
            spec = Monotonicity(**fields)
            return spec.but(order=replace(spec.order, terms=terms))
        fields["within"] = {k: "any" if v is None else v for k, v in fields["within"].items()}
        steady = Sensitivity(**fields)
        return steady.but(steadiness=replace(steady.steadiness, terms=terms))
    fields["then"] = _clauses(fields)
    if kind == "reachability":
        ball = fields.pop("ball", None)
        return Reachability(**fields, ball=ball and Ball(**ball, norm="l2"))
    fields["histograms"] = [Histogram(**each).named_by(inputs) for each in fields["histograms"]]
    return Probability(**fields)


def _relation(fields: dict[str, Any]) -> Spec:
    def claim(own: dict[str, Any]) -> Claim:
        second = {name + SECOND: factor for name, factor in own.get("second", {}).items()}
        return Claim(own["terms"] | second, own["op"], own["bound"])

    then = [tuple(map(claim, clause)) for clause in fields["then"]]
    moves = {name: (least, most) for name, (least, most) in fields["moves"].items()}
    assume = map(claim, fields.get("assume", ()))
    spec = Relation(then, moves, fields["when"], assume, fields["name"])
    return spec.but(class_in=tuple(fields["class_in"]))
