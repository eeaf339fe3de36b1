"""Forged proofs on the joint graph. Inputs are whole, so the oracle decides each accepted spec."""

from collections import Counter

import numpy as np
import pytest
from checker.forging import claimed, edited, linear, parts, proved, reworded
from checker.oracle import failure
from checker.test_random_trees import mutated
from nets import net
from related import INPUTS, KINDS, NETWORKS, network_of, specs_at

from ouroboros import Layer, Monotonicity, Network, Probability, Reachability, Sensitivity, SpecSet
from ouroboros.bundles.writing import BY_JOINT_GRAPH, BY_SHARED_TREE, BY_SIGNS, BY_TREE, LEAF

FIRST = linear([[1, 0]])
TWO_NEURONS = net(([[1, 0], [0, 1]], [0, 0]), ([[1, -1]], [0]))


def of(spec, assume=()):
    return SpecSet(INPUTS, "y", [spec], assume=assume)


@pytest.mark.parametrize("form", NETWORKS)
@pytest.mark.parametrize("kind", KINDS)
def test_no_mutant_proves_what_is_false(checker, kind, form):
    random = np.random.default_rng([list(KINDS).index(kind), len(form)])
    network, is_whole = network_of(form, random), form == "int"
    true = specs_at(
        kind, network, 3 if (kind, form) == ("order of a sum", "tanh") else 0.05 + 0.6 * is_whole
    )
    file, counts = proved(network, true, None), Counter()
    false = specs_at(kind, network, -1e-4)
    if false:
        assert checker.verdict(edited(file, {"spec": false})).status == "proof"
    for _ in range(24):
        mutant = mutated(random, file)
        for each in [mutant, *[edited(mutant, {"spec": false})] * bool(false)]:
            status = checker.verdict(each).status
            assert status != "accepted" or failure(each) is None
            counts[status] += 1
    assert counts["accepted"] or is_whole


@pytest.mark.parametrize("activation", ["relu", "leaky-relu", "clip", "tanh"])
def test_any_pairs_are_sound(checker, activation):
    """However ill-matched their neurons are."""
    random, accepted = np.random.default_rng(7), 0
    for trial in range(60):
        network = network_of(activation, random)
        kind = ["a step", "two runs", "input in a claim"][trial % 3]
        bent = [*range(9), *range(11, 20)][: 9 if trial % 3 == 2 else 18]
        pairs = np.sort([random.choice(bent, 2, replace=False) for _ in range(8)])[:, ::-1]
        pairs = np.array(list(dict(pairs.tolist()).items()))
        scales = random.lognormal(size=len(pairs)) ** ("relu" in activation)
        for margin in (-1e-4, 30):
            if specs := specs_at(kind, network, margin):
                nodes = [len(pairs), *pairs.flat, LEAF]
                hints = [*scales, *[1, 0] * (kind == "two runs")]
                file = claimed(network, specs, nodes, hints=hints, method=BY_JOINT_GRAPH)
                if checker.verdict(file).status == "accepted":
                    assert margin > 0
                    accepted += 1
    assert accepted > 30


@pytest.mark.parametrize(
    ("nodes", "scale", "words"),
    [
        ([7], 1, "more pairs than neurons"),
        ([1, 6, 0], 1, "names no neuron"),
        ([1, 3, -1], 1, "names no neuron"),
        ([1, 0, 3], 1, "cannot be a pair"),
        ([1, 3, 3], 1, "cannot be a pair"),
        ([1, 3, 2], 1, "cannot be a pair"),
        ([1, 3, 0], 0, "cannot be a pair"),
        ([1, 3, 0], -1, "cannot be a pair"),
    ],
)
def test_what_is_no_pair(checker, nodes, scale, words):
    specs = of(Sensitivity("y", within={"u": 1}, at_most=99))
    file = claimed(TWO_NEURONS, specs, [*nodes, LEAF], hints=[scale], method=BY_JOINT_GRAPH)
    checker.rejects(file, "proof", words)


def test_only_a_relu_may_be_scaled(checker):
    network = Network([Layer([[1, 0]], [0], "tanh"), Layer([[1]], [0])])
    specs = of(Sensitivity("y", within={"u": 1}, at_most=99))
    right, wrong = (
        claimed(network, specs, [1, 2, 0, LEAF], hints=[scale], method=BY_JOINT_GRAPH)
        for scale in (1, 2)
    )
    checker.accepts(right)
    checker.rejects(wrong, "proof", "cannot be a pair")


@pytest.mark.parametrize("multiplier", [-1, -1e30, 1e30, 0])
def test_an_assumption_cannot_be_turned_around(checker, multiplier):
    specs = of(Reachability("y <= 0.5", assume="u >= 1"))
    file = claimed(FIRST, specs, [0, LEAF], hints=[1, multiplier], method=BY_JOINT_GRAPH)
    assert checker.verdict(file).status == "proof"


@pytest.mark.parametrize("method", [BY_TREE, BY_SIGNS, BY_SHARED_TREE])
@pytest.mark.parametrize(
    "specs",
    [
        of(Reachability("y <= n + 5")),
        of(Sensitivity("y", within={"u": 2}, at_most=1)),
        of(Sensitivity("y", within={"u": "any"}, at_most=0)),
        of(Monotonicity("-y", increasing="u", tolerance=1)),
        of(Probability("y <= 1.5", at_least=0.6, assume="u >= 1")),
        of(Probability("y <= 1.5", at_least=0.6), assume="u >= 1"),
    ],
)
def test_the_other_methods_do_not_misread_these_specs(checker, specs, method):
    for nodes, cuts in (([], []), ([LEAF], []), ([0, LEAF, -2], [1])):
        file = claimed(FIRST, specs, nodes, cuts, method=method)
        assert failure(file)
        assert checker.verdict(file).status == "proof"


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('"within":{"u":1}', '"within":{"u":-1}', "a distance is negative"),
        ('"within":{"u":1}', '"within":{}', "names no input"),
        ('"within":{"u":1}', '"within":{"n":1,"u":1}', "out of order"),
        ('"at_most":2', '"at_most":-2', "negative"),
        ('"output":"y"', '"outputs":{"y":1,"u":1}', "a sum of outputs names an input"),
        ('"output":"y"', '"outputs":{"y":0}', "a coefficient is zero"),
        ('"terms":{"u":1,"n":-1}', '"terms":{"y":1}', "unknown name 'y'"),
        ('"terms":{"u":1,"n":-1}', '"terms":{},"second":{"u":1}', "names no output or input"),
        ('"terms":{"u":1,"n":-1}', '"terms":{"u":1,"u":-1}', "repeated"),
    ],
)
def test_malformed_specs(checker, old, new, words):
    file = proved(FIRST, of(Sensitivity("y", within={"u": 1}, at_most=2), assume="u <= n"))
    checker.rejects(reworded(file, old, new), "format", words)


def test_the_joint_graph_counts_as_work(checker):
    file = proved(TWO_NEURONS, of(Reachability("y <= u + 99")))
    assert parts(file)["proof.methods"].tolist() == [BY_JOINT_GRAPH]
    checker.rejects(file, "limit", "work limit", work_limit=20_000)


def test_many_assumptions_on_many_claims_are_refused_before_they_are_copied(checker):
    claims, assumed = ([f"{name} <= {k + 9}" for k in range(300)] for name in ("y", "u + n"))
    file = claimed(FIRST, of(Reachability(claims), assumed), [0, LEAF], method=BY_JOINT_GRAPH)
    checker.rejects(file, "limit", "too many assumptions for so many claims")
