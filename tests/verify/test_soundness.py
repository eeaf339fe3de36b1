"""Seeded random networks, with claims just on either side of the truth. The truth comes from
exact rationals or from trying every input."""

from collections import Counter
from decimal import Decimal
from fractions import Fraction
from itertools import accumulate, product

import numpy as np
import pytest
from nets import bends, exactly, in_some_order, random_net

from ouroboros import Histogram, Monotonicity, Probability, Range, Reachability, SpecSet
from ouroboros.verify import verify

GRID = {name: Range(-3, 4, integer=True) for name in "abc"}
POINTS = np.array(list(product(range(-3, 5), repeat=3)), dtype=np.float64)


def decide(network, inputs, spec, arithmetic="float32"):
    outputs = [f"y{k}" for k in range(network.widths[-1])]
    result = verify(network, SpecSet(inputs, outputs, [spec]), arithmetic=arithmetic, timeout=60)
    assert "checker" not in result.findings[0].reason
    return result


def some_net(seed, inputs, outputs=1):
    random = np.random.default_rng(seed)
    hidden = random.integers(2, 7, size=random.integers(1, 4)).tolist()
    return random, random_net(random, [inputs, *hidden, outputs], scale=1.5)


def near(truth, offset):
    return Decimal(repr(float(truth) + offset))


@pytest.mark.parametrize("seed", range(60))
def test_reachability_over_the_reals(seed):
    _, network = some_net(seed, 1)
    top = max(exactly(network, [x])[0] for x in bends(network, -2, 2))
    for offset, expected in ((1e-6, "proved"), (-1e-6, "violated")):
        bound = near(top, offset)
        result = decide(network, {"x": (-2, 2)}, Reachability(f"y0 <= {bound}"), "real")
        assert result.verdict == expected
    (x,) = result.counterexample.inputs[0].tolist()
    assert -2 <= x <= 2
    assert exactly(network, [x])[0] > bound


@pytest.mark.parametrize("seed", range(60))
def test_monotonicity_over_the_reals(seed):
    _, network = some_net(seed, 1)
    values = [exactly(network, [x])[0] for x in bends(network, -2, 2)]
    fall = max(peak - value for peak, value in zip(accumulate(values, max), values, strict=True))
    all_falls = sum(max(a - b, 0) for a, b in zip(values, values[1:], strict=False))  # noqa: RUF007

    def result(tolerance):
        spec = Monotonicity("y0", increasing="x", tolerance=tolerance)
        return decide(network, {"x": (-2, 2)}, spec, "real")

    assert fall <= result(near(all_falls, 1e-4)).model.proved[0]
    if fall > 1e-3:
        assert result(near(fall, -1e-9)).verdict != "proved"
        (first,), (second,) = result(near(fall / 2, 0)).counterexample.inputs.tolist()
        assert first < second
        assert exactly(network, [first])[0] - exactly(network, [second])[0] > near(fall / 2, 0)


@pytest.mark.parametrize("seed", range(60))
def test_a_float32_proof_covers_every_order_of_summation(seed):
    random, network = some_net(seed, 3)
    runs = [network(POINTS), *(in_some_order(network, POINTS, random) for _ in range(4))]
    top = max(run.max() for run in runs)
    assert decide(network, GRID, Reachability(f"y0 < {Decimal(float(top))}")).verdict != "proved"
    assert decide(network, GRID, Reachability(f"y0 < {near(top, 1e-3)}")).verdict == "proved"
    found = decide(network, GRID, Reachability(f"y0 < {near(top, -1e-3)}")).counterexample
    assert found.inputs[0].tolist() in POINTS.tolist()
    assert network(found.inputs)[0, 0] >= top - 1e-3


def test_classes():
    verdicts = Counter()
    for seed in range(120):
        random, network = some_net(seed, 3, outputs=4)
        listed = sorted(random.choice(4, random.integers(2, 4), replace=False).tolist())
        outputs = network(POINTS)
        lead = outputs[:, listed].max(axis=1) - np.delete(outputs, listed, axis=1).max(axis=1)
        verdict = decide(network, GRID, Reachability(class_in=[f"y{k}" for k in listed])).verdict
        assert verdict == ("proved" if lead.min() > 0 else "violated")
        verdicts[verdict] += 1
    assert min(verdicts["proved"], verdicts["violated"]) > 20


@pytest.mark.parametrize("seed", range(40))
def test_the_proved_tolerance_covers_every_ordered_pair(seed):
    random, network = some_net(seed, 3)
    move = POINTS[None] - POINTS[:, None]
    ordered = (move[..., 0] >= 0) & (move[..., 1] <= 0) & (move[..., 2] == 0)
    before, after = network(POINTS)[:, 0], in_some_order(network, POINTS, random)[:, 0]
    fall = (before[:, None].astype(float) - before[None])[ordered].max()

    def result(tolerance):
        spec = Monotonicity("y0", increasing="a", decreasing="b", tolerance=tolerance)
        return decide(network, GRID, spec)

    tolerance = result(1000).model.proved[0]
    assert tolerance >= fall
    assert tolerance == 0 or tolerance >= (before[:, None].astype(float) - after)[ordered].max()
    if fall > 0.01:
        first, second = result(fall / 3).counterexample.inputs
        assert (first[0] <= second[0], first[1] >= second[1], first[2]) == (True, True, second[2])
        assert np.subtract(*network([first, second])[:, 0]) > fall / 3


@pytest.mark.parametrize("seed", range(40))
def test_shares_of_whole_numbers(seed):
    random, network = some_net(seed, 3)
    outputs = network(POINTS)[:, 0]
    levels = np.unique(outputs)
    gap = np.diff(levels).argmax() if len(levels) > 1 else pytest.skip("a constant network")
    bound = (float(levels[gap]) + float(levels[gap + 1])) / 2
    weights = random.integers(1, 9, size=(3, 2))
    histogram = Histogram({"c": [-3, 0, 1, 4], "a": [-5, 2, 4]}, weights)

    def weight(a, _, c):
        i, j = int(c >= 0) + int(c >= 1), int(a >= 2)
        return Fraction(int(weights[i, j]), [3, 1, 4][i] * [7, 3][j])

    masses = [weight(*point) for point in POINTS]
    share = sum(m for m, y in zip(masses, outputs, strict=True) if y <= bound) / sum(masses)

    def result(offset):
        spec = Probability(f"y0 <= {bound}", at_least=near(share, offset), histograms=[histogram])
        return decide(network, GRID, spec)

    assert share - Fraction(2, 10**7) < result(-1e-7).model.proved[0] <= share
    assert share <= result(1e-7).findings[0].share_at_most < share + Fraction(1, 10**7)


@pytest.mark.parametrize("seed", range(30))
def test_shares_of_length(seed):
    _, network = some_net(seed, 1)
    xs = bends(network, -2, 2)
    ys = [exactly(network, [x])[0] for x in xs]
    if max(ys) - min(ys) < 0.01:
        pytest.skip("a flat network")
    bound = near((min(ys) + max(ys)) / 2, 0)
    share = Fraction(0)
    for a, b, u, v in zip(xs, xs[1:], ys, ys[1:], strict=False):
        below = (Fraction(bound) - min(u, v)) / abs(v - u) if u != v else int(u <= bound)
        share += (b - a) / 4 * min(max(below, 0), 1)
    for offset, expected in ((-1e-6, "proved"), (1e-6, "violated")):
        spec = Probability(f"y0 <= {bound}", at_least=near(share, offset))
        assert decide(network, {"x": (-2, 2)}, spec, "real").verdict == expected
