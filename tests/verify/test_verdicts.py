"""Tiny networks whose verdicts are known."""

from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
from nets import identity, net

from ouroboros import (
    Histogram,
    InputError,
    Layer,
    Monotonicity,
    Network,
    Probability,
    Range,
    Reachability,
    SpecSet,
)
from ouroboros.verify import verify
from ouroboros.verify.outcome import Budget
from ouroboros.verify.search import search

ABSORB = net(([[1]], [2**25]), ([[1]], [-(2**25)]))
STEEP = net(([[1e6]], [0]), ([[1]], [0]))
NEEDLE = net(([[2**18]] * 3, [-81919, -81920, -81921]), ([[1, -2, 1]], [0]))
BEND = net(([[1], [1]], [0, -0.5]), ([[1, -2]], [0]))
DIP = net(([[1]] * 3, [0, -0.625, -0.625 - 2**-12]), ([[1, -64, 64]], [0]))
SUM = net(([[1, 0], [0, 1]], [0, 0]), ([[1, 1]], [0]))
TWINS = net(([[1]], [0]), ([[1], [1]], [0, 0]))
HUGE = net(([[3e38]], [0]), ([[4]], [0]), ([[1e-38]], [0]))
RISING = Monotonicity("y", increasing="x0")


def run(network, ranges, spec, arithmetic="float32", outputs="y"):
    inputs = {f"x{k}": side for k, side in enumerate(ranges)}
    return verify(network, SpecSet(inputs, outputs, [spec]), arithmetic=arithmetic, timeout=60)


def chance(claim, share, **more):
    return Probability(claim, at_least=share, **more)


@pytest.mark.parametrize(
    ("network", "ranges", "spec", "expected"),
    [
        (ABSORB, [(0.75, 1)], Reachability("y >= 0.5"), "violated"),
        (STEEP, [(0, 1e-6)], Reachability("y <= 0.75"), "violated"),
        (NEEDLE, [(0, 1)], Reachability("y <= 0.5"), "violated"),
        (identity(), [(0.5, 0.5)], Reachability("y <= 0.6"), "proved"),
        (identity(), [(0.5, 0.5)], Reachability("y <= 0.4"), "violated"),
        (identity(), [(0.00825, 0.00826)], Reachability("y <= 0.0083"), "proved"),
        (identity(), [(0.1, 0.1)], Reachability("y <= 0.1"), "violated"),
        (identity(), [(16777217, 16777218)], Reachability("y >= 16777217"), "violated"),
        (identity(), [(0, 1)], Reachability("y < 1"), "violated"),
        (identity(), [(0, 1)], Reachability("y <= 1"), "proved"),
        (identity(), [(0, 1)], Reachability("y <= 0.6 or y >= 0.4"), "proved"),
        (identity(), [(0, 1)], Reachability("y <= 0.4 or y >= 0.6"), "violated"),
        (identity(), [Range(0, 9, True)], Reachability("y <= 4.1 or y >= 4.9"), "proved"),
        (Network([Layer([[1]], [0], "relu")]), [(-1, 1)], Reachability("y >= 0"), "proved"),
        (HUGE, [(0, 1)], Reachability("y <= 100"), "violated"),
        (HUGE, [(0, 1)], Reachability("y >= -1", when={"x0": (0, 1e-9)}), "unknown"),
        (BEND, [(0, 1)], RISING, "violated"),
        (BEND, [(0, 0.4)], RISING, "proved"),
        (BEND, [(0.5, 1)], Monotonicity("y", decreasing="x0"), "proved"),
        (DIP, [(0, 1)], RISING, "violated"),
        (DIP, [(0, 1)], Monotonicity("y", increasing="x0", tolerance=0.016), "proved"),
        (DIP, [Range(0, 1, True)], Monotonicity("y", increasing="x0", tolerance=0.1), "proved"),
        (ABSORB, [(0, 100)], Monotonicity("y", increasing="x0", tolerance=0), "proved"),
        (SUM, [(0, 1)] * 2, chance("y <= 1.5", 0.87), "proved"),
        (SUM, [(0, 1)] * 2, chance("y <= 1.5", 0.88), "violated"),
        (SUM, [(0, 100)] * 2, chance("y <= 150", 0.87), "proved"),
        (SUM, [(0, 1), (0.75, 0.75)], chance("y <= 1.5", 0.74), "proved"),
        (SUM, [(0, 1), (0.75, 0.75)], chance("y <= 1.5", 0.76), "violated"),
        (identity(), [Range(0, 8, True)], chance("y <= 7.9", 0.975), "violated"),
        (identity(), [Range(0, 9, True)], chance("y <= 8.5", 0.9), "proved"),
        (identity(), [Range(0, 9, True)], chance("y <= 8.5", Decimal("0.9000000001")), "unknown"),
    ],
)
def test_float32(network, ranges, spec, expected):
    result = run(network, ranges, spec)
    assert result.verdict == expected
    assert (result.model is not None) == (expected == "proved")
    assert (result.counterexample is not None) == (expected == "violated")
    if result.counterexample:
        assert np.array_equal(network(result.counterexample.inputs), result.counterexample.outputs)


def test_real_arithmetic_ignores_rounding():
    assert run(ABSORB, [(0.75, 1)], Reachability("y >= 0.5"), "real").model.arithmetic == "real"
    assert run(identity(), [(0.1, 0.1)], Reachability("y <= 0.1"), "real").verdict != "violated"


def test_equal_outputs():
    def verdict(spec):
        return run(TWINS, [(0, 1)], spec, "real", ["a", "b"]).verdict

    assert verdict(Reachability("a >= b")) == "proved"
    assert verdict(Reachability("a > b")) == "violated"
    assert verdict(Reachability(class_in="a")) == "violated"


def test_the_witness_of_a_box_without_a_float32_is_the_value_as_written():
    found = run(identity(), [(0.1, 0.1)], Reachability("y <= 0.1")).counterexample
    assert found.inputs.tolist() == [[0.1]]
    assert Fraction(found.outputs[0, 0]) > Fraction(1, 10)


def test_falls_along_several_inputs_add_up():
    slope = net(([[1, 0], [0, 1]], [1, 1]), ([[-0.0006, -0.0006]], [0]))
    one, both = (Monotonicity("y", increasing=k, tolerance=0.001) for k in ("x0", ["x0", "x1"]))
    assert run(slope, [(0, 1)] * 2, one).verdict == "proved"
    first, second = run(slope, [(0, 1)] * 2, both).counterexample.outputs[:, 0]
    assert first - second > 0.001


def test_rounding_alone_can_exceed_a_tolerance():
    noisy = net(([[1], [1]], [2**20, 0]), ([[2, -1]], [-(2**21)]))
    assert run(noisy, [(0, 1)], RISING, "real").verdict == "proved"
    assert run(noisy, [(0, 1)], RISING).verdict != "proved"
    assert run(noisy, [(0, 1)], Monotonicity("y", increasing="x0", tolerance=5)).verdict == "proved"


@pytest.mark.parametrize(("share", "expected"), [(0.94, "proved"), (0.96, "violated")])
def test_a_histogram_weighs_the_box(share, expected):
    skewed = Histogram({"x0": [0, 0.2, 1]}, [9, 1])  # y <= 0.6 has 0.9 + 0.1 / 2.
    result = run(identity(), [(0, 1)], chance("y <= 0.6", share, histograms=[skewed]))
    assert result.verdict == expected
    assert result.findings[0].share <= 0.95 <= result.findings[0].share_at_most


def test_a_cell_without_weight_may_fail():
    empty_top = Histogram({"x0": [0, 0.375, 1]}, [1, 0])
    result = run(identity(), [(0, 1)], chance("y <= 0.4", 1, histograms=[empty_top]))
    assert result.model.proved == (1.0,)


def test_each_of_many_boxes_counts():
    boxes = [{"x0": (k / 5000, (k + 1) / 5000)} for k in range(5000)]
    assert run(identity(), [(0, 1)], Reachability("y <= 1.01", when=boxes)).verdict == "proved"
    result = run(identity(), [(0, 1)], Reachability("y <= 0.9999", when=boxes))
    assert result.counterexample.inputs[0, 0] > 0.9999


def test_counterexamples_come_from_different_places():
    teeth = net(([[1]] * 8, -np.arange(8.0)), ([[1, -2, 2, -2, 2, -2, 2, -2]], [0]))
    specs = SpecSet({"x": (0, 8)}, "y", [Reachability("y <= 0.9")])
    (finding,) = search(teeth, specs, "float32", Budget(boxes=500, witnesses=64, survey=True))
    assert {round(each.inputs[0, 0]) for each in finding.counterexamples} == {1, 3, 5, 7}
    assert finding.leaves.share.sum() == pytest.approx(1)


def test_the_specs_that_failed_before_go_first():
    specs = SpecSet({"x0": (0, 1)}, "y", [Reachability("y <= 0.1"), RISING])

    def verdicts(first):
        return [each.verdict for each in search(BEND, specs, "float32", Budget(), first)]

    assert verdicts([]) == ["violated", "unknown"]
    assert verdicts([1]) == ["unknown", "violated"]


def test_a_time_out_is_unknown():
    specs = SpecSet({"x": (0, 1)}, "y", [Reachability("y <= 2")])
    result = verify(identity(), specs, timeout=1e-9)
    assert (result.verdict, result.findings[0].reason) == ("unknown", "the time ran out")


def test_bad_networks_are_refused():
    with pytest.raises(InputError, match="NaN"):
        Layer([[float("nan")]], [0])
    with pytest.raises(InputError, match="layer 1 takes 2 values, but gets 1"):
        net(([[1]], [0]), ([[1, 1]], [0]))
    with pytest.raises(InputError, match="has 2 input"):
        run(SUM, [(0, 1)], RISING)
