"""How much of a box may fail a probability spec: the search's side of check/tails.cpp."""

import numpy as np

from ouroboros.arrays import Flags, Floats
from ouroboros.graph.integers import IntegerNetwork
from ouroboros.verify.claims import ClaimTable
from ouroboros.verify.problem import Problem

_LEAST_INPUTS = 3  # With fewer, the corners of a box are hardly rarer than its middle.


def has_tails(
    problem: Problem, table: ClaimTable, uniform: Flags, low: Floats, high: Floats
) -> bool:
    """Whether they are worth bounding in this box, and the checker can do that."""
    network = problem.network
    if problem.columns or network.encoder or isinstance(network, IntegerNetwork):
        return False
    is_plain = uniform.sum() >= _LEAST_INPUTS and (np.abs(table.bound) < 1e30).all()
    return bool(is_plain) and problem.bounds.may_overflow(low, high) is None


def failing_shares(
    problem: Problem, table: ClaimTable, uniform: Flags, low: Floats, high: Floats
) -> Floats:
    """For each box, a little more than the checker finds."""
    slopes, constants, _ = problem.inner_bounds.draw_lines(low, high, table.coefficients)
    least, most = problem.inner_bounds.centred(low, high)
    off = 2.0**-20 * (np.maximum(-low, high) + np.maximum(-least, most))
    radii = np.where(uniform, off, (most - least) / 2)
    with np.errstate(all="ignore"):
        middles = constants + (slopes * (least + most)[:, None] / 2).sum(axis=2)
        margins = middles - (np.abs(slopes) * radii[:, None]).sum(axis=2) - table.bound
        margins -= 1e-9 * np.abs(table.bound)
        squares = ((slopes * ((high - low) * uniform)[:, None] / 2) ** 2).sum(axis=2)
        tails = np.exp(-np.minimum(1.5 * margins**2 / squares, 12)) * 1.001
        shares = np.where((margins > 0) & (margins < 1e30), np.fmin(tails, 0.5), 1)
    each_clause = np.minimum.reduceat(shares, table.clause_start[:-1], axis=1)
    return np.asarray(np.minimum(each_clause.sum(axis=1), 1))
