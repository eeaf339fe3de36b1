"""Certificates of binary networks: each reason to reject one, and multipliers that were changed."""

import numpy as np
import pytest
from binary_nets import binary_net, reachable
from checker.forging import claimed, edited, linear, parts, proved, reworded

from ouroboros import Ball, Layer, Monotonicity, Network, Reachability, SpecSet
from ouroboros.bundles.writing import BY_MULTIPLIERS, BY_SIGNS, BY_TREE, LEAF, SKIPPED_LEAF
from ouroboros.verify.binary import low_rank
from ouroboros.verify.binary.region import Reducer, Sphere
from ouroboros.verify.outcome import Budget

SIGN = Network([Layer([[1]], [0], "sign", [1]), Layer([[1]], [0])])
OPEN = [LEAF, 0, 1, 0]
ENOUGH = [1e-9, 0.5, 0, 0, 0, 0]  # x + 1 = (x + 1)^2 / 2 + (1 - x^2) / 2


def about_sign(claim, nodes=OPEN, hints=ENOUGH, side=(-1, 1), method=BY_MULTIPLIERS, **more):
    specs = SpecSet({"x": side}, "y", [Reachability(claim, **more)])
    return claimed(SIGN, specs, nodes, (), hints, method)


def test_a_proof_by_hand(checker):
    checker.accepts(about_sign("y > -1.001"))
    checker.rejects(about_sign("y > -1"), "proof", "do not prove the claim")


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"nodes": [LEAF, 0, 0], "hints": [1]}, "not listed as open may change"),
        ({"nodes": [LEAF, 0, 0], "hints": [1], "side": (0, 1)}, "not listed as open may change"),
        ({"nodes": [LEAF, 0, 1, 1]}, "not a hidden one"),
        ({"nodes": [LEAF, 0, 4097]}, "more than 4096"),
        ({"nodes": [LEAF, 13]}, "more than 12"),
        ({"nodes": [LEAF, 1, 1]}, "not in the first layer"),
        ({"nodes": [LEAF, 2, 0, 0]}, "twice"),
        ({"nodes": [LEAF, 1, 0, 0], "hints": [1e-9] * 2}, "cut short"),
        ({"nodes": [SKIPPED_LEAF]}, "skipped"),
        ({"hints": ENOUGH[:-1]}, "lacks its hints"),
        ({"hints": [*ENOUGH, 0]}, "goes on after"),
        ({"hints": [*ENOUGH[:-1], -1e-9]}, "negative"),
        ({"hints": [*ENOUGH[:-1], np.nan]}, "not finite"),
        ({"hints": [0, *ENOUGH[1:]]}, "not positive semidefinite"),
        ({"hints": [1e-9, 0.5, 1, 0, 0, 1]}, "not positive semidefinite"),
        ({"hints": [3e38] * 6}, "do not prove"),
        ({"method": BY_TREE}, "by multipliers"),
    ],
)
def test_each_fault(checker, change, words):
    checker.rejects(about_sign("y > -9", **change), "proof", words)


def test_cases_cover_every_sign(checker):
    def by_cases(at_zero, claim, count):
        network = Network([Layer([[1]], [0], "sign", [at_zero]), Layer([[1]], [0])])
        specs = SpecSet({"x": (-1, 1)}, "y", [Reachability(claim)])
        low, high = [1, 0, 1e-9], [0, 1, 1e-9]
        hints = [*low, *low * (count - 2), *high]
        return claimed(network, specs, [LEAF, 1, 0, *[0] * count], (), hints, BY_MULTIPLIERS)

    checker.accepts(by_cases(1, "y < -0.5 or y > 0.5", 2))
    checker.accepts(by_cases(0, "y < 0.1 or y > 0.5", 3))
    for count in (2, 3):
        checker.rejects(by_cases(0, "y < -0.5 or y > 0.5", count), "proof", "do not prove")


def test_methods_and_networks_go_together(checker):
    rising = SpecSet({"x": (-1, 1)}, "y", [Monotonicity("y", increasing="x")])
    checker.rejects(claimed(SIGN, rising, (), method=BY_SIGNS), "proof", "only reachability")
    specs = SpecSet({"x": (-1, 1)}, "y", [Reachability("y < 9")])
    checker.rejects(claimed(linear([[1]]), specs, method=BY_MULTIPLIERS), "proof", "does not suit")


def test_a_mixture_of_zeros_proves_nothing(checker):
    checker.accepts(about_sign("y > 5 or y > -2", hints=[0, 1, *ENOUGH]))
    checker.rejects(about_sign("y > 5 or y > 6", hints=[0, 0, *[1e-45] * 2, *[0] * 4]), "proof", "")


def test_overflow_outside_the_box(checker):
    file = about_sign("y > -9", side=(-1, 3e38), when={"x": (-1, 1)})
    checker.rejects(file, "proof", "overflow")


def test_only_binary_shapes_are_read(checker):
    network = binary_net(np.random.default_rng(0), (1, 2, 2, 1))
    file = proved(network, SpecSet({"x": (-1, 1)}, "y", [Reachability("y < 9")]))
    for change in (
        {"layer.1.weight": [[1, 2], [0, 0]]},
        {"layer.1.bias": [1e-40, 0]},
        {"layer.0.activation": [0.5]},
        {"layer.0.activation": None},
        {"graph": parts(file)["graph"].replace("linear", "relu")},
    ):
        assert checker.verdict(edited(file, change)).status == "format", change


def test_a_ball_is_part_of_the_claim(checker):
    """The sum reaches 0 at a distance of 1.06, which is inside the box."""
    network = Network([Layer([[1, 1]], [1.5], "sign", [1]), Layer([[1]], [0])])

    def within(radius, norm="l2", centre=(0, 0)):
        spec = Reachability("y > 0", ball=Ball(centre, radius, norm))
        return SpecSet({"a": (-1, 1), "b": (-1, 1)}, "y", [spec])

    file = proved(network, within(1.06))
    checker.rejects(reworded(file, "1.06", "1.061"), "proof", "may change its sign")
    checker.accepts(file, require=within(1))
    for more in (within(1.0605), within(0.9, "linf"), within(1.06, centre=(-0.1, 0))):
        checker.rejects(file, "requirement", "", require=more)
    for old, new in (("1.06", "0"), ("1.06", "-1"), ("[0,0]", "[0]"), ("[0,0]", "[0,0,0]")):
        checker.rejects(reworded(file, old, new), "format", "ball")


@pytest.mark.parametrize("seed", range(6))
def test_changed_multipliers_never_prove_a_false_claim(checker, seed):
    random, radius = np.random.default_rng(seed), seed % 2 * 0.9
    network = binary_net(random, [(3, 4, 1), (3, 5, 8, 1), (3, 4, 5, 4, 1)][seed // 2])
    ends, ball = np.full(3, 0.7), Ball([0] * 3, radius, "l2") if radius else None
    region = Reducer(network, True).of(-ends, ends, Sphere.around(ball) if ball else None)
    bounds = low_rank.bounds(region, region.margins(np.ones((1, 1)), np.zeros(1)), "sdp", Budget())
    best = [next(bounds)[0] for _ in range(3)][-1]
    firsts = np.cumsum([0, *network.widths[1:]])
    listed = np.concatenate([a + b.neurons for a, b in zip(firsts, region.layers, strict=False)])

    def above(bound, hints):
        spec = Reachability(f"y > {bound:.9f}", ball=ball)
        specs = SpecSet(dict.fromkeys("abc", (-0.7, 0.7)), "y", [spec])
        return claimed(network, specs, [LEAF, 0, len(listed), *listed], (), hints, BY_MULTIPLIERS)

    checker.accepts(above(best.least - 1e-6, best.hints))
    least = reachable(network, 0.7, radius).min()
    for spread in np.geomspace(1e-7, 10, 60):
        factors = np.exp(
            spread * random.normal(size=len(best.hints)) * random.integers(2, size=len(best.hints))
        )
        assert checker.verdict(above(least + 1e-8, best.hints * factors)).status == "proof"
