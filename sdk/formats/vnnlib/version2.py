"""VNN-LIB 2, as the `vnnlib` package parses it. That keeps the text of each number."""

import json
import math
import re
from collections.abc import Sequence
from fractions import Fraction
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np

from ouroboros.errors import InputError
from ouroboros.formats.vnnlib.logic import CONSTANT, Formula, Multiplier, Sum, compare, confirm_size
from ouroboros.formats.vnnlib.syntax import MAX_NESTING, as_number, calculate
from ouroboros.graph.dense import MAX_WIDTH

MAX_CHARACTERS = 32 * 2**20
_OPERATORS = {"LessThan": "<", "LessEqual": "<=", "GreaterThan": ">", "GreaterEqual": ">="}
_SIGNS = {"Plus": "+", "Minus": "-", "Negate": "-", "Multiply": "*"}
_TYPES = ("Real", "F32", "F64")


def is_version_2(text: str) -> bool:
    return bool(re.match(r"\s*\(\s*vnnlib-version\b", text))


class Query:
    """Its formula has the names of version 1, which count through all tensors and both networks."""

    def __init__(self, text: str) -> None:
        query = _parsed(text)
        networks = query.networks
        if len(networks) > 2:
            raise InputError(f"it declares {len(networks)} networks, and the limit is two")
        self._first: dict[str, tuple[str, int]] = {}  # Of each tensor: X or Y, and its number.
        self.spelled: dict[str, str] = {}  # Each name as the file has it.
        self.inputs, self.outputs = list[str](), list[str]()
        sizes = {self._declare(network) for network in networks}
        if len(sizes) > 1:
            raise InputError("its two networks must have the same numbers of inputs and outputs")
        self.runs = len(networks)
        self.of_two_networks = self.runs == 2 and not any(each.equal_to for each in networks)
        self._multiplier = Multiplier()
        self.formula = self._multiplier.conjoin([self._formula(a.expr) for a in query.assertions])

    def _declare(self, network: Any) -> tuple[int, int]:
        if network.hidden:
            raise InputError(
                f"{network.hidden[0].name} is a hidden tensor, which no claim can name"
            )
        before = len(self.inputs), len(self.outputs)
        for letter, tensors, names in (
            ("X", network.inputs, self.inputs),
            ("Y", network.outputs, self.outputs),
        ):
            for tensor in tensors:
                if tensor.dtype.name not in _TYPES:
                    raise InputError(f"{tensor.name} must be real, float32 or float64")
                if tensor.onnx_name and len(tensors) > 1:
                    raise InputError("declare the tensors in the model's order, without its names")
                if not 0 < math.prod(tensor.shape) <= 8 * MAX_WIDTH:
                    raise InputError(
                        f"{tensor.name} must have from 1 to {8 * MAX_WIDTH:,} elements"
                    )
                self._first[tensor.name] = letter, len(names)
                for index in np.ndindex(*tensor.shape):
                    names.append(f"{letter}_{len(names)}")
                    self.spelled[names[-1]] = tensor.name + str(list(index)) * bool(index)
        return len(self.inputs) - before[0], len(self.outputs) - before[1]

    def _formula(self, node: Any) -> Formula:
        kind = type(node).__name__
        if kind == "And":
            return self._multiplier.conjoin(list(map(self._formula, node.args)))
        if kind == "Or":
            union: Formula = []
            for part in node.args:
                union += self._formula(part)
                confirm_size(len(union))
            return union
        left, right = self._term(node.lhs), self._term(node.rhs)
        if kind == "Equal":
            return self._multiplier.conjoin([compare(left, op, right) for op in (">=", "<=")])
        ops: Sequence[str] = "<>" if kind == "NotEqual" else [_OPERATORS[kind]]
        return [each for op in ops for each in compare(left, op, right)]

    def _term(self, node: Any) -> Sum:
        kind = type(node).__name__
        if kind == "Var":
            letter, first = self._first[node.name]
            if min(node.indices, default=0) < 0:
                raise InputError(f"{node.name} has a negative index")
            place = int(np.ravel_multi_index(node.indices, node.shape)) if node.shape else 0
            return {f"{letter}_{first + place}": Fraction(1)}
        if kind in _SIGNS:
            return calculate(_SIGNS[kind], list(map(self._term, node.children())))
        return {CONSTANT: Fraction(as_number(node.lexeme))}


def _parsed(text: str) -> Any:
    if find_spec("vnnlib") is None:
        raise InputError("VNN-LIB 2 needs the package vnnlib: install it")
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"its text is longer than the limit of {MAX_CHARACTERS // 2**20} MiB")
    letters = np.frombuffer(text.encode(), np.uint8)
    depths = np.cumsum(
        (letters == ord("(")).astype(np.int8) - (letters == ord(")")), dtype=np.int32
    )
    if depths.max() > MAX_NESTING:  # The package's parser would run out of stack.
        raise InputError(f"brackets are nested deeper than the limit of {MAX_NESTING}")
    if "\0" in text:  # Where it would stop reading.
        raise InputError("it holds a zero byte")
    vnnlib = import_module("vnnlib")
    try:
        return vnnlib.parse_query_string(text)
    except (vnnlib.VNNLibException, IndexError, ValueError, RuntimeError) as error:
        raise InputError(_message(str(error))) from None


def _message(report: str) -> str:
    """A type error comes as JSON."""
    try:
        first = json.loads(report)["errors"][0]
        return f"line {first['line']}: {first['message']}. {first['hint']}"[:400]
    except (ValueError, LookupError, TypeError):
        return f"it is not valid VNN-LIB 2: {report[:200]}"
