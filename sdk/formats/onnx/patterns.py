"""Finds GELU and SiLU where an exporter has spelled them out in several nodes."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TypeAlias

from ouroboros.formats.chain import Chain
from ouroboros.formats.onnx.constants import Node

Polynomial: TypeAlias = Mapping[int, float]

_MOST_STEPS, _NEAR = 12, 2.0**-22
_SCALE = (2 / math.pi) ** 0.5
# By gate: the curve, the polynomial inside the gate, and whether 1 is added to the gate.
_CURVES = {
    "Sigmoid": ("silu", {1: 1.0}, False),
    "Erf": ("gelu", {1: 0.5**0.5}, True),
    "Tanh": ("gelu-tanh", {1: _SCALE, 3: _SCALE * 0.044715}, True),
}


@dataclass(frozen=True, eq=False)
class Form:
    """plain(x) + gated(x) * gate(inner(x)), where x is each value of `base`. No step of it has
    added like terms, so none has cancelled."""

    base: Chain | None
    plain: Polynomial
    gated: Polynomial = field(default_factory=dict)
    gate: str = ""
    inner: Polynomial = field(default_factory=dict)
    steps: int = 0


def _times(a: Polynomial, b: Polynomial) -> Polynomial:
    """One of them has a single term."""
    return {m + n: x * y for m, x in a.items() for n, y in b.items()}


def form_of(node: Node, forms: Mapping[int, Form | None]) -> Form | None:
    """Of its result, from those of its inputs."""
    given = []
    for position, constant in enumerate(node.inputs):
        is_number = (
            constant is not None and constant.size == 1 and 2**-8 < abs(constant.item()) < 2**8
        )
        form = (
            Form(None, {0: float(constant.item())})
            if constant is not None and is_number
            else forms.get(position)
        )
        if form is None:
            return None
        given.append(form)
    bases, steps = {each.base for each in given} - {None}, 1 + sum(each.steps for each in given)
    if len(bases) != 1 or steps > _MOST_STEPS or len(given) > 2:
        return None
    a, b = given[0], given[-1]
    if node.kind in _CURVES and not a.gate:
        return Form(a.base, {}, {0: 1.0}, node.kind, a.plain, steps)
    if node.kind == "Div" and b.base is None:
        b = Form(None, {0: 1 / b.plain[0]})
    elif (
        node.kind == "Pow"
        and b.base is None
        and b.plain[0] in (2, 3)
        and not a.gate
        and len(a.plain) == 1
    ):
        b = a if b.plain[0] == 2 else replace(a, plain=_times(a.plain, a.plain))
    elif node.kind not in ("Add", "Mul") or len(given) != 2:
        return None
    a, b = (b, a) if b.gate or (not a.gate and len(b.plain) > 1) else (a, b)
    a = replace(a, base=bases.pop(), steps=steps)
    if node.kind == "Add":
        return (
            None
            if b.gate or a.plain.keys() & b.plain.keys()
            else replace(a, plain={**a.plain, **b.plain})
        )
    if b.gate or len(b.plain) != 1:
        return None
    return replace(a, plain=_times(a.plain, b.plain), gated=_times(a.gated, b.plain))


def as_a_curve(form: Form) -> Chain | None:
    """Constants that are rounded make a slightly different curve, which `off_by` covers."""
    if not form.gate or form.gated.keys() != {1} or form.base is None:
        return None
    name, inner, adds_one = _CURVES[form.gate]
    if form.plain != (form.gated if adds_one else {}) or form.inner.keys() != inner.keys():
        return None
    if any(abs(form.inner[k] / inner[k] - 1) > _NEAR for k in inner):
        return None
    chain = form.base.branch()
    chain.activate(name, off_by=0 if form.inner == inner and name == "silu" else _NEAR)
    chain.multiply(form.gated[1] * (1 + adds_one))
    return chain
