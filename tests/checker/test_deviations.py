"""A layer's deviation can only widen what a proof must cover."""

import numpy as np
import pytest
from checker.forging import claimed, edited, linear

from ouroboros import Reachability, SpecSet


def below(bound):
    specs = SpecSet({"x": (0, 1)}, "y", [Reachability(f"y <= {bound}")])
    return claimed(linear([[1]]), specs)


def deviating(file, pairs):
    return edited(file, {"layer.0.deviation": np.array(pairs, np.float32)})


@pytest.mark.parametrize("pair", [(0.25, 0), (0, 0.25), (0.125, 0.125)])
def test_the_proof_must_cover_it(checker, pair):
    checker.accepts(deviating(below(1.26), [pair]))
    checker.rejects(deviating(below(1.24), [pair]), "proof", "")


def test_it_never_narrows_the_rounding_term(checker):
    specs = SpecSet({"x": (0, 1)}, "y", [Reachability("y <= 1.00000002")])
    file = claimed(linear([[1]], [1e-8]), specs)
    checker.rejects(deviating(file, [(0, 0)]), "proof", "")


@pytest.mark.parametrize(
    "pairs", [[(-1, 0)], [(0, -1e-30)], [(np.nan, 0)], [(0, np.inf)], [(0, 0)] * 2, [(0, 0, 0)]]
)
def test_a_malformed_one(checker, pairs):
    checker.rejects(deviating(below(9), pairs), "format", "deviation")
