"""Shares that count the part of an open box that a line proves."""

from fractions import Fraction
from math import comb, factorial

import numpy as np
import pytest
from checker.forging import claimed, integer_network, linear, parts, random_network

from ouroboros import Histogram, Probability, Range, Reachability, Rejected, SpecSet, load
from ouroboros.bundles.writing import BY_TAILS, SKIPPED_LEAF
from ouroboros.verify import verify


def over(inputs, *specs, side=(0, 1), outputs="y"):
    return SpecSet({f"x{k}": side for k in range(inputs)}, outputs, specs)


def share_of_one_leaf(network, specs, arithmetic="float32"):
    file = claimed(network, specs, [SKIPPED_LEAF], method=BY_TAILS, arithmetic=arithmetic)
    try:
        return load(file, allow_real=True).proved[0]
    except Rejected:
        return 0


def below(count, limit):
    """The exact chance that a sum of that many numbers from 0 to 1 is at most the limit."""
    terms = ((-1) ** k * comb(count, k) * (limit - k) ** count for k in range(int(limit) + 1))
    return sum(terms) / factorial(count)


@pytest.mark.parametrize("arithmetic", ["float32", "real"])
@pytest.mark.parametrize("count", [1, 3, 8, 40])
def test_the_tail_of_a_sum_is_never_understated(count, arithmetic):
    found = []
    for limit in (Fraction(count * k, 32) for k in range(14, 33)):
        specs = over(count, Probability(f"y <= {float(limit)}", at_least=0.01))
        found.append(share_of_one_leaf(linear([[1] * count]), specs, arithmetic))
        assert found[-1] <= below(count, limit)
    assert found[0] == 0 and found[3] >= 0.5 and found[-1] > 0.77


def test_clauses_fail_together_and_alternatives_apart():
    network = linear([[1] * 8])
    shares = [
        share_of_one_leaf(network, over(8, Probability(then, at_least=0.01)))
        for then in ("y < 6", ["y < 6", "y > 2"], "y > 7 or y < 6")
    ]
    assert 1 - shares[1] == pytest.approx(2 * (1 - shares[0]), rel=1e-3)
    assert 0.9 < shares[2] == shares[0] <= below(8, Fraction(6))


def test_an_input_that_is_not_uniform_counts_at_its_worst():
    heavy_top = [Histogram({"x0": [0, 0.99, 1]}, [1, 999])]
    network, then = linear([[10, 1, 1, 1]]), "y < 10"
    assert share_of_one_leaf(network, over(4, Probability(then, at_least=0.01))) > 0.5
    assert not share_of_one_leaf(
        network, over(4, Probability(then, at_least=0.01, histograms=heavy_top))
    )
    bits = over(1, Probability("y < 0.99", at_least=0.51), side=Range(0, 1, integer=True))
    assert not share_of_one_leaf(linear([[1]]), bits)


def test_tails_are_only_for_shares_of_networks_on_real_inputs():
    specs = over(1, Probability("y < 9", at_least=0.1), side=Range(0, 9, integer=True))
    whole = integer_network(specs.inputs, [([[1]], [0], 0)])
    with pytest.raises(Rejected, match="reads its inputs as they are"):
        load(claimed(whole, specs, [SKIPPED_LEAF], method=BY_TAILS, arithmetic="int"))
    with pytest.raises(Rejected, match="does not suit"):
        load(claimed(linear([[1]]), over(1, Reachability("y < 9")), method=BY_TAILS))


@pytest.mark.parametrize("activation", ["relu", "clip", "tanh"])
@pytest.mark.parametrize("seed", range(3))
def test_a_proved_share_is_below_the_sampled_one(seed, activation):
    random = np.random.default_rng(seed)
    network = random_network(random, [6, 10, 10, 1], activation)
    limit = np.quantile(network(random.random((200_000, 6))), 0.95)
    result = verify(network, over(6, Probability(f"y < {limit}", at_least=0.85)))
    assert parts(bytes(result.model))["proof.methods"].tolist() == [BY_TAILS]
    assert 0.85 <= result.findings[0].share <= result.model.proved[0] + 1e-9 <= 0.952


def test_a_share_of_sixteen_inputs_is_the_same_on_any_number_of_threads():
    random = np.random.default_rng(0)
    network = random_network(random, [16, 24, 24, 1])
    limit = np.quantile(network(random.random((20_000, 16)) / 2), 0.999)
    specs = over(16, Probability(f"y < {limit}", at_least=0.8), side=(0, 0.5))
    assert len({bytes(verify(network, specs, threads=n, timeout=60).model) for n in (1, 3)}) == 1
