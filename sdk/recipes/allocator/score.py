"""How well a lifetime model does on a trace, and where no model of stacks could do well."""

from dataclasses import dataclass

import numpy as np

from ouroboros.arrays import Indices
from ouroboros.errors import InputError
from ouroboros.formats.allocation_trace import Trace
from ouroboros.model import Model
from ouroboros.recipes.allocator.code import Code, Program, on_stacks
from ouroboros.recipes.allocator.lifetimes import (
    LIFETIMES,
    MOST_SIZE_BITS,
    lifetimes_of,
    limits_in,
    size_bits_of,
)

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
    truth = lifetimes_of(trace.milliseconds, limits_in(model.specs.outputs))
    size, *others = model.specs.inputs
    if size != f"size_bits@{trace.program}":
        raise InputError("the bundle is for another program or build than the trace")
    counts = np.zeros((len(trace.stacks), MOST_SIZE_BITS + 1, len(LIFETIMES)), np.int64)
    np.add.at(counts, (trace.stack, size_bits_of(trace.size), truth), 1)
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
    total = len(truth)
    right, majority = np.trace(confusion) / total, np.bincount(truth).max() / total
    return Score(float(right), float(majority), float(1 - lost.sum() / total), confusion, mixed)
