"""Specs that relate inputs, outputs and runs, each with a number that brute force finds."""

import itertools
from decimal import Decimal

import numpy as np
from checker.forging import random_graph, random_integer_network, random_network

from ouroboros import Monotonicity, Probability, Range, Reachability, Sensitivity, SpecSet
from ouroboros.specs.claims import Claim
from ouroboros.specs.kinds import Relation
from ouroboros.specs.names import SECOND

INPUTS = {"u": Range(-3, 3, integer=True), "n": Range(-3, 3, integer=True)}
GRID = np.array(list(itertools.product(range(-3, 4), repeat=2)), float)
U, N = GRID.T
DU, DN = U - U[:, None], N - N[:, None]  # From the run of a row to that of a column.
NETWORKS = ["relu", "leaky-relu", "clip", "tanh", "graph", "int"]


def network_of(kind, random):
    if kind == "int":
        return random_integer_network(random, INPUTS, [5, 4], 2, output_bits=8)
    if kind == "graph":
        return random_graph(random, [2, 5, 4, 2])
    return random_network(random, [2, 5, 4, 2], kind)


def _rise(values, pairs, assumed=np.True_):
    return (values - values[:, None])[pairs & assumed & np.atleast_1d(assumed)[:, None]].max()


def _two_runs(most):
    terms = {"a": Decimal(-1), "b" + SECOND: Decimal(1), "u" + SECOND: Decimal("0.5")}
    nearer = Claim({"n": Decimal(1), "n" + SECOND: Decimal(1)}, "<=", Decimal(1))
    further = Claim({"u": Decimal(-1), "u" + SECOND: Decimal(1)}, ">=", Decimal(1))
    moves = {"u": (Decimal(1), Decimal(2)), "n": (None, None)}
    return Relation([(Claim(terms, "<=", most),)], moves, assume=[nearer, further])


# For each: the spec with a given limit; the least limit that is true; the domain's assumptions.
KINDS = {
    "input in a claim": (
        lambda most: Reachability(f"a <= 0.5*u + {most}"),
        lambda a, b: (a - U / 2).max(),
        [],
    ),
    "nested": (
        lambda most: Reachability(f"(a - n <= {most} and b <= {most}) or u >= 2"),
        lambda a, b: np.maximum(a - N, b)[U < 2].max(),
        [],
    ),
    "assumed by a spec": (
        lambda most: Reachability(f"a - b <= {most}", assume=["u + 2*n < 1", "u >= n"]),
        lambda a, b: (a - b)[(U + 2 * N < 1) & (U >= N)].max(),
        [],
    ),
    "an equality in the domain": (
        lambda most: Reachability(f"a <= {most}"),
        lambda a, b: a[U + N == 1].max(),
        ["u + n == 1"],
    ),
    "order of a sum": (
        lambda most: Monotonicity("a - 2*b", increasing="u", tolerance=most),
        lambda a, b: _rise(2 * b - a, (DU >= 0) & (DN == 0)),
        [],
    ),
    "order under assumptions": (
        lambda most: Monotonicity("a", increasing="u", decreasing="n", tolerance=most),
        lambda a, b: _rise(-a, (DU >= 0) & (DN <= 0), U <= N),
        ["u <= n"],
    ),
    "a step": (
        lambda most: Sensitivity("a", within={"u": 1}, at_most=most),
        lambda a, b: _rise(a, (abs(DU) <= 1) & (DN == 0)),
        [],
    ),
    "any value and a step": (
        lambda most: Sensitivity(
            "a + b", within={"u": "any", "n": 2}, at_most=most, when={"n": (-3, 1)}, assume="u <= n"
        ),
        lambda a, b: _rise(a + b, abs(DN) <= 2, (U <= N) & (N <= 1)),
        [],
    ),
    "two runs": (
        _two_runs,
        lambda a, b: (b + U / 2 - a[:, None])[(DU >= 1) & (DU <= 2) & (N + N[:, None] <= 1)].max(),
        [],
    ),
    "a share": (
        lambda most: Probability(f"a <= n + {most}", at_least=0.7, assume="u <= n"),
        lambda a, b: np.sort((a - N)[U <= N])[19],  # 20 of 28 points
        [],
    ),
}


def specs_at(kind, network, margin):
    """True with that margin to spare, or false by as much; or None if no spec can be so false."""
    make, least, assumed = KINDS[kind]
    most = Decimal(f"{least(*network(GRID).astype(float).T) + margin:.6f}")
    if most <= 0 and make(Decimal(1)).fall:
        return None
    return SpecSet(INPUTS, ["a", "b"], [make(most)], assume=assumed)
