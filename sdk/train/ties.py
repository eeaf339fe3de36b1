"""Outputs that the specs make equal everywhere. They share one row of the last layer, and so are
equal to the last bit."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ouroboros.arrays import Indices
from ouroboros.specs.claims import Clause
from ouroboros.specs.form import Spec
from ouroboros.specs.spec_set import SpecSet
from ouroboros.task import Task
from ouroboros.train.data import Rows


def is_everywhere(spec: Spec) -> bool:
    return spec.is_plain and not (spec.ball or spec.assume) and not all(spec.when)


def compared(clause: Clause, specs: SpecSet) -> tuple[int, int] | None:
    """If the clause says only that one output is at least another: the two, in that order."""
    claim = clause[0].at_least()
    if len(clause) > 1 or claim.strict or claim.bound or len(claim.terms) != 2:
        return None
    if sum(claim.terms.values()) or not claim.terms.keys() <= set(specs.outputs):
        return None
    lower, higher = sorted(claim.terms, key=claim.terms.__getitem__)
    return specs.outputs.index(higher), specs.outputs.index(lower)


def _comparisons(specs: SpecSet) -> Iterator[tuple[int, int]]:
    for spec in filter(is_everywhere, specs.specs):
        yield from filter(None, (compared(clause, specs) for clause in spec.then))


def first_equal(specs: SpecSet) -> Indices:
    """For each output, the first that must equal it, which may be itself."""
    firsts, pairs = np.arange(len(specs.outputs)), set(_comparisons(specs))
    for higher, lower in pairs:
        if (lower, higher) in pairs:
            kept, joined = sorted(firsts[[higher, lower]])
            firsts[firsts == joined] = kept
    return firsts


def with_shared_targets(task: Task, rows: Rows) -> Rows:
    """The best that equal outputs can do is the mean of their targets."""
    firsts = first_equal(task.specs)
    if task.objective == "classification" or len(set(firsts)) == len(firsts):
        return rows
    means = {first: rows.targets[:, firsts == first].mean(axis=1) for first in set(firsts)}
    return replace(rows, targets=np.column_stack([means[first] for first in firsts]))
