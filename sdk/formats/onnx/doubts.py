"""How far another runtime's constants may be from ours, where it computes them by a function that
IEEE 754 does not fix, or by a sum in its own order."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ouroboros.arrays import Floats
from ouroboros.errors import InputError
from ouroboros.formats.onnx.constants import EVALUATORS, FUNCTIONS, MOVES, RESHAPES, SUMS, Node
from ouroboros.formats.onnx.tensors import Tensor

_UNIT, _OF_A_FUNCTION = 2.0**-24, 2.0**-20
_FACTORS = ("Mul", "Div", "MatMul", "Gemm", "Conv")
INEXACT = "a constant of it is computed by nodes that each runtime rounds in its own way"


def doubt_of(node: Node, result: Tensor, doubts: Mapping[int, Floats]) -> Floats | None:
    """For each number of the result, from the `doubts` of the inputs that have any."""
    if result.dtype.kind != "f":
        if doubts and node.kind != "Shape":
            raise InputError(INEXACT)
        return None
    size, own = np.abs(result.astype(np.float64)), np.zeros(result.shape)
    if node.kind in FUNCTIONS:
        has_floor = node.kind not in ("Exp", "Pow")
        own = _OF_A_FUNCTION * (size + has_floor) + 2.0**-120
    elif node.kind in SUMS and node.constant(0).size > result.size:
        terms = EVALUATORS[node.kind](
            replace(node, inputs=[np.abs(node.constant(0)), *node.inputs[1:]])
        )
        own = terms * (2 * _UNIT * (node.constant(0).size // result.size + 2))
    moved = np.zeros(result.shape)
    for position, doubt in doubts.items():
        given, inputs = node.constant(position).astype(np.float64), list(node.inputs)
        has_pole = (node.kind, position) in (("Div", 1), ("Reciprocal", 0), ("Pow", 0))
        if node.kind == "ReduceProd" or (has_pole and (np.abs(given) < 2 * doubt).any()):
            raise InputError(INEXACT)
        # The result moves most at an end: in a sum of sizes, when all of them move outwards.
        ways = [np.ones(given.shape), np.where(given < 0, -1, 1)]
        ends = []
        for shift in (*(way * doubt for way in ways), *(-way * doubt for way in ways), 0):
            inputs[position] = given + shift
            ends.append(EVALUATORS[node.kind](replace(node, inputs=inputs)).astype(np.float64))
        moved += np.abs(np.array(ends) - ends[-1]).max(axis=0)
    if node.kind not in (*MOVES, *RESHAPES):
        moved = moved * 2 + 2 * _UNIT * size * (moved > 0)
    if not np.isfinite(total := own + moved).all():
        raise InputError(INEXACT)
    return total if total.any() else None


def allowance(node: Node, doubts: Mapping[int, Floats]) -> tuple[int, float]:
    """For a node on values of the network: as Built.doubt."""
    if not doubts:
        return 0, 0.0
    if node.kind in ("Add", "Sub"):
        return 0, max(float(each.max()) for each in doubts.values())
    shares = [
        np.where(each > 0, each / np.abs(node.constant(k)), 0).max() for k, each in doubts.items()
    ]
    if node.kind not in _FACTORS or not np.max(shares) < 2.0**-8:
        raise InputError(INEXACT)
    return math.ceil(1.01 * max(shares) / _UNIT) + 1, 0.0
