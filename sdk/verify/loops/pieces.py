"""Shows a clause on a set by cutting the set, which costs far less than cutting the initial box."""

from collections.abc import Mapping, Sequence

import numpy as np

from ouroboros.arrays import Floats
from ouroboros.specs.expressions import Expression
from ouroboros.verify.loops.evaluation import Evaluation
from ouroboros.verify.polyzono.zonotope import Factors, Zonotope, slack, together

_GENERATORS = 24  # Of the set that is cut, beside one for each name.
_MOST_TERMS = 64
_MOST_CUTS, _MOST_PIECES = 24, 128  # Of one piece; and open at once.


def positive_in_pieces(values: Sequence[Expression], given: Mapping[str, Zonotope]) -> bool:
    """Whether at each point one of the values is above 0. The box around the set needs the fewest
    cuts, so it goes first."""
    names = sorted(frozenset[str]().union(*(each.names for each in values)))
    if not names:
        return False
    joint = together([given[name] for name in names])
    weights = 1 / joint.boxed().rest
    outlines = joint.boxed(), joint.reduced(_GENERATORS, weights)
    return any(_by_cutting(values, names, each, weights) for each in outlines)


def _by_cutting(
    values: Sequence[Expression], names: Sequence[str], joint: Zonotope, weights: Floats
) -> bool:
    """Each monomial is taken as an unknown of its own, and a piece is a box of those. All pieces go
    at once, as the dimensions of a zonotope."""
    centre, generators = joint.generators[0], np.r_[joint.generators[1:], np.diag(joint.rest)]
    is_even = np.r_[~(joint.monomials[1:] % 2).any(axis=1), np.zeros(len(names), np.bool_)]
    middle, radius = (is_even / 2)[:, None], (1 - is_even / 2)[:, None]  # (unknowns, pieces)
    monomials = np.r_[joint.monomials[:1], Factors().new(len(generators))]
    lost = slack(len(generators)) * joint.size()
    for _ in range(_MOST_CUTS):
        pieces = {}
        for name, own, at, off in zip(names, generators.T, centre, lost, strict=True):
            terms = np.r_[[at + own @ middle], own[:, None] * radius]
            pieces[name] = Zonotope(monomials, terms, np.full(terms.shape[1], off))
        found = list(map(Evaluation(pieces, _MOST_TERMS), values))
        lows, highs = np.array([each.range() for each in found]).transpose(1, 0, 2)
        is_open = ~((lows > 0) & np.isfinite(highs)).any(axis=0)
        if not is_open.any():
            return True
        if 2 * is_open.sum() > _MOST_PIECES or (lows + highs <= 0).all(axis=0).any():
            return False
        merits = _shares(radius * (np.abs(generators) @ weights)[:, None]) / 2
        merits += _shares(sum((_linear_sizes(each, len(radius)) for each in found), 0 * radius))
        cut = np.arange(len(radius))[:, None] == merits[:, is_open].argmax(axis=0)
        # These halves are exact, since each number here is a short sum of powers of two.
        middle, radius = middle[:, is_open], radius[:, is_open] / (1 + cut)
        middle, radius = np.c_[middle - cut * radius, middle + cut * radius], np.c_[radius, radius]
    return False


def _linear_sizes(value: Zonotope, unknowns: int) -> Floats:
    """As (unknowns, pieces), each a share of the piece's radius."""
    is_linear = (value.monomials[:, 0] & 255 == 1) & (value.monomials[:, 1] == 0)
    sizes = np.zeros((unknowns, len(value.rest)))
    sizes[(value.monomials[is_linear, 0] >> 8) - 1] = np.abs(value.generators[is_linear])
    return np.nan_to_num(sizes / value.boxed().rest)


def _shares(sizes: Floats) -> Floats:
    return np.asarray(np.nan_to_num(sizes / sizes.sum(axis=0)))
