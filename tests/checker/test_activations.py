"""Leaky ReLU, clip, sigmoid and tanh, under each kind of spec."""

import itertools

import numpy as np
import pytest
from checker.forging import ACTIVATIONS, claimed, edited, proved, random_network
from checker.oracle import failure

from ouroboros import Layer, Monotonicity, Network, Probability, Range, Reachability, SpecSet
from ouroboros.bundles.writing import BY_SIGNS, LEAF, SKIPPED_LEAF

BENT = ["leaky-relu", "clip"]
SMOOTH = ["sigmoid", "tanh"]
FALLS = "exceed the stated tolerance"


def alone(activation, *parameters, weight=1):
    return Network([Layer([[weight]], [0], activation, parameters or ACTIVATIONS[activation])])


def over(side, spec):
    return SpecSet({"x": side}, "y", [spec])


@pytest.mark.parametrize(
    ("activation", "parameters"),
    [("leaky-relu", [leak]) for leak in (0, -0.5, 2.0**-21, 1.5, np.nan)]
    + [("clip", ends) for ends in ([1, 1], [1, 0], [0, np.inf], [np.nan, 1], [1e-40, 1])],
)
def test_unusable_parameters(checker, activation, parameters):
    file = claimed(alone(activation), over([0, 1], Reachability("y <= 9")))
    checker.rejects(edited(file, {"layer.0.activation": parameters}), "format", "unusable")


@pytest.mark.parametrize("activation", BENT)
def test_missing_or_spare_parameters(checker, activation):
    file = claimed(alone(activation), over([0, 1], Reachability("y <= 9")))
    checker.rejects(edited(file, {"layer.0.activation": [0.1, 0.2, 0.3]}), "format", "length")
    for change in [{"layer.0.activation": None}, {"graph": '[{"op":"dense","activation":"relu"}]'}]:
        checker.rejects(edited(file, change), "format", "wrong length")


def test_the_rounding_of_a_leak_counts(checker):
    network = alone("leaky-relu", 0.1)
    exact, computed = -3 * float(np.float32(0.1)), float(network([[-3]])[0, 0])
    assert computed < exact
    specs = over([-3, -3], Reachability(f"y >= {(computed + exact) / 2!r}"))
    checker.accepts(claimed(network, specs, arithmetic="real"), allow_real=True)
    checker.rejects(claimed(network, specs), "proof", "do not prove")


def test_a_clip_meets_its_ends_exactly(checker):
    checker.accepts(claimed(alone("clip"), over([-9, 9], Reachability(["y >= -0.5", "y <= 0.75"]))))
    for then in ["y > -0.5", "y < 0.75"]:
        file = claimed(alone("clip"), over([-9, 9], Reachability(then)))
        checker.rejects(file, "proof", "do not prove")


def test_a_clip_does_not_hide_an_overflow(checker):
    file = claimed(alone("clip", weight=3e38), over([0, 9], Reachability("y <= 1")))
    checker.rejects(file, "proof", "overflow")


@pytest.mark.parametrize("activation", BENT + SMOOTH)
def test_signs(checker, activation):
    specs = over([-9, 9], Monotonicity("y", increasing="x", tolerance=0))
    checker.accepts(claimed(alone(activation), specs, [], method=BY_SIGNS))
    file = claimed(alone(activation, weight=-1), specs, [], method=BY_SIGNS)
    checker.rejects(file, "proof", "wrong way")


def test_a_leak_falls_where_a_relu_is_flat(checker):
    specs = over([1, 2], Monotonicity("y", increasing="x", tolerance=0.2))
    checker.accepts(claimed(alone("relu", weight=-1), specs))
    checker.rejects(claimed(alone("leaky-relu", weight=-1), specs), "proof", FALLS)


def test_a_clip_is_flat_only_past_its_ends(checker):
    network, spec = alone("clip", weight=-1), Monotonicity("y", increasing="x")
    for side in [[-9, -1], [1, 9]]:
        checker.accepts(claimed(network, over(side, spec)))
    for side in [[-9, -0.5], [0.25, 9], [-9, 9], [-0.25, 0.25]]:
        checker.rejects(claimed(network, over(side, spec)), "proof", FALLS)


@pytest.mark.parametrize("activation", BENT)
def test_a_share_is_counted_exactly(checker, activation):
    def file(at_least, cut):
        specs = over(Range(-5, 4, integer=True), Probability("y >= -0.1", at_least=at_least))
        return claimed(alone(activation), specs, [0, SKIPPED_LEAF, LEAF], [cut])

    checker.accepts(file(0.5, -1))
    checker.rejects(file(0.6, -1), "proof", "stated share")
    checker.rejects(file(0.6, -2), "proof", "do not prove")


@pytest.mark.parametrize("activation", BENT + SMOOTH)
@pytest.mark.parametrize("seed", range(4))
def test_a_proof_does_not_stretch_to_a_false_spec(checker, activation, seed):
    network = random_network(np.random.default_rng(seed), [2, 4, 4, 1], activation)
    inputs = {name: Range(-2, 2, integer=True) for name in "ab"}
    y = network(list(itertools.product(range(-2, 3), repeat=2))).astype(float).reshape(5, 5)
    fall = (np.maximum.accumulate(y) - y).max()
    middle = np.sort(y, None)[12]
    pairs = [
        [Reachability(f"y <= {y.max() + slack:.6f}") for slack in (1e-3, -1e-5)],
        [Probability(f"y <= {middle + slack:.6f}", at_least=0.52) for slack in (1e-3, -1e-5)],
    ]
    if fall > 0:
        caps = (4 * fall + 0.5, 0.999 * fall)
        pairs.append([Monotonicity("y", increasing="a", tolerance=cap) for cap in caps])
    for true, false in pairs:
        file = proved(network, SpecSet(inputs, "y", [true]))
        forged = edited(file, {"spec": SpecSet(inputs, "y", [false])})
        assert failure(file) is None and failure(forged)
        checker.rejects(forged, "proof", "spec 1")


@pytest.mark.parametrize("activation", SMOOTH)
def test_the_error_of_a_smooth_activation_counts(checker, activation):
    network, x = alone(activation, weight=2**-12), np.arange(1, 1000)
    exact = np.tanh(x / 2**12) if activation == "tanh" else 1 / (1 + np.exp(-x / 2**12))
    computed = network(x[:, None])[:, 0]
    k = np.argmax(computed - exact)
    specs = over([x[k]] * 2, Reachability(f"y <= {float(computed[k] + exact[k]) / 2!r}"))
    checker.accepts(claimed(network, specs, arithmetic="real"), allow_real=True)
    checker.rejects(claimed(network, specs), "proof", "do not prove")


@pytest.mark.parametrize(("activation", "floor"), [("sigmoid", 0), ("tanh", -1)])
def test_a_smooth_activation_may_reach_its_limits(checker, activation, floor):
    network = alone(activation)
    assert network([[99]])[0, 0] == 1
    proved(network, over([-1e30, 1e30], Reachability([f"y >= {floor}", "y <= 1"])))
    checker.rejects(claimed(network, over([0, 99], Reachability("y < 1"))), "proof", "do not prove")


@pytest.mark.parametrize("activation", SMOOTH)
def test_a_smooth_fall_is_counted_at_its_steepest(checker, activation):
    network = alone(activation, weight=-1)
    fall = float(np.subtract(*network([[-0.01], [0.01]])[:, 0]))
    true, false = (Monotonicity("y", increasing="x", tolerance=fall * k) for k in (1.001, 0.9999))
    checker.accepts(claimed(network, over([-0.01, 0.01], true)))
    checker.rejects(claimed(network, over([-0.01, 0.01], false)), "proof", FALLS)
