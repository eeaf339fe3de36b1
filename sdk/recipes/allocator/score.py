"""How well a lifetime model does on a trace, and where no model of stacks could do well."""

from dataclasses import dataclass

import numpy as np

from ouroboros.arrays import Indices
from ouroboros.bundles.model import Model
from ouroboros.errors import InputError
from ouroboros.formats.allocation_trace import Trace
from ouroboros.recipes.allocator.code import Code, Program, on_stacks
from ouroboros.recipes.allocator.lifetimes import LIFETIMES, limits_in, size_input, tally

_MOST_MIXED = 5


@dataclass(frozen=True, eq=False)
class Score:
    """The first three are shares of the sampled objects."""

    right: float
    majority: float  # Right for a model that always names the commonest class.
    ceiling: float  # Right for the best table of whole stacks and sizes, made from this trace.
    confusion: Indices  # (true, predicted).
    mixed: list[tuple[list[str], Indices]]  # The stacks that lower the ceiling most, with counts.


def score_lifetimes(model: Model, trace: Trace) -> Score:
    counts = tally(trace, limits_in(model.specs.outputs))
    size, *others = model.specs.inputs
    if size != size_input(trace):
        raise InputError("the bundle is for another program or build than the trace")
    stack, bits = np.nonzero(counts.any(axis=2))
    member = on_stacks(trace, [Code.from_input(name) for name in others])
    predicted = model.predict(np.c_[bits, member[stack]]).argmax(axis=1)
    confusion = counts[stack, bits].T @ np.eye(len(LIFETIMES), dtype=np.int64)[predicted]

    program = Program(trace)
    lost = (counts.sum(axis=2) - counts.max(axis=2)).sum(axis=1)
    mixed = [
        ([program.call(f).label for f in trace.stacks[k] if program.is_own(f)], counts[k].sum(0))
        for k in np.argsort(-lost, kind="stable")[:_MOST_MIXED]
        if lost[k]
    ]
    total = counts.sum()
    right, majority = np.trace(confusion) / total, counts.sum(axis=(0, 1)).max() / total
    return Score(float(right), float(majority), float(1 - lost.sum() / total), confusion, mixed)
