"""Random changes to valid bundles. Whatever the checker still accepts must still be true."""

import itertools
import re
from collections import Counter
from decimal import Decimal

import numpy as np
import pytest
from checker.forging import claimed, edited, parts, proved, random_network, sealed, split
from checker.oracle import failure

from ouroboros import (
    Histogram,
    Layer,
    Monotonicity,
    Network,
    Probability,
    Range,
    Reachability,
    SpecSet,
    load,
)
from ouroboros.bundles.writing import LEAF, SKIPPED_LEAF

MUTANTS = 400
WHOLE = Range(-3, 3, integer=True)
MIXED = {"u": [-2, 2], "n": WHOLE}
OUTPUTS = ["a", "b", "c"]
EXTREMES = [0, -0.0, 1e-45, -1e-45, 1e-20, 1e20, 3e38, -3e38, np.inf, np.nan]
SWAPS = [
    ('"<="', '">="'),
    ('"<="', '"<"'),
    ('">="', '"<="'),
    ('"a"', '"b"'),
    ('"a"', '"c"'),
    ('"increasing":["u"],"decreasing":["n"]', '"increasing":["n"],"decreasing":["u"]'),
    ('"increasing":["u"],"decreasing":["n"]', '"increasing":["u","n"],"decreasing":[]'),
]


def on_grid(network, us):
    return network(list(itertools.product(us, range(-3, 4)))).astype(float).reshape(-1, 7, 3)


def nearly_monotone(network, dip):
    """Without a dip the signs are a proof. With one, the tolerance is what a fixed tree proves."""
    first, second, last = network.layers
    layers = [
        Layer(abs(first.weight) * [1, -1], first.bias, "relu"),
        Layer(abs(second.weight) - dip, second.bias, "relu"),
        Layer(abs(last.weight), last.bias),
    ]

    def specs(tolerance):
        spec = Monotonicity("a", increasing="u", decreasing="n", tolerance=tolerance)
        return SpecSet(MIXED, OUTPUTS, [spec])

    if not dip:
        return proved(Network(layers), specs(0))
    quarters = [1, 1, LEAF, LEAF, 1, LEAF, LEAF]
    cuts = [0, -1, *[0, -1.5, 1.5] * 2, 1, *[0, -1.5, 1.5] * 2]
    file = claimed(Network(layers), specs(1000), [0, *[0, *quarters * 2] * 2], cuts)
    return edited(file, {"spec": specs(round(load(file).proved[0] + 0.002, 3))})


def valid_bundle(kind, random):
    """Each spec is close to the strongest that is true, so that a small change can break it."""
    network, inputs = random_network(random, [2, 6, 5, 3]), MIXED
    a, b, c = np.moveaxis(on_grid(network, np.linspace(-2, 2, 401)), 2, 0)
    if kind == "bounds":
        spec = Reachability([f"a <= {a.max() + 0.01:.4f}", f"b - c >= {(b - c).min() - 0.01:.4f}"])
    elif kind == "alternatives":
        bound = np.maximum(a - a.mean(), a.mean() - a + b - b.mean()).min() - 0.01
        first, second = bound + a.mean(), bound + b.mean() - a.mean()
        spec = Reachability(f"a >= {first:.4f} or b - a >= {second:.4f}")
    elif kind == "classes":
        *hidden, last = network.layers
        drop = [0, 0, (c - np.maximum(a, b)).max() + 0.01]
        network = Network([*hidden, Layer(last.weight, last.bias - drop)], network.centre)
        spec = Reachability(class_in=["a", "b"], when=[{"u": [-2, 0.5]}, {"n": [-1, 3]}])
    elif kind in ("signs", "slopes"):
        return nearly_monotone(network, dip=0.1 if kind == "slopes" else 0)
    else:
        inputs, a = {"u": WHOLE, "n": WHOLE}, on_grid(network, range(-3, 4))[..., 0]
        bound = round(np.quantile(a, 0.7) + 0.001, 4)
        histograms, weights = [], np.ones((7, 7))
        if kind == "histogram":
            histograms = [Histogram({"u": [-3, 0, 3], "n": [-4, 3, 3]}, [[21, 6], [84, 4]])]
            weights = np.repeat(np.repeat([[1, 2], [3, 1]], [3, 4], 0), [6, 1], 1)
        share = round(weights[a <= bound].sum() / weights.sum() - 0.002, 3)
        spec = Probability(f"a <= {bound}", at_least=share, histograms=histograms)
    return proved(network, SpecSet(inputs, OUTPUTS, [spec]))


def change_a_number(found, random, prefixes):
    names = [name for name in found if name.startswith(prefixes) and found[name].size]
    if names:
        values = found[random.choice(names)].reshape(-1)
        at = random.integers(len(values))
        nudged = float(values[at]) + random.normal() * 10 ** random.uniform(-3, 0.5)
        values[at] = random.choice([nudged, nudged, nudged, -values[at], random.choice(EXTREMES)])


def change_the_network(found, random):
    change_a_number(found, random, ("layer.", "centre"))


def change_a_cut_or_hint(found, random):
    change_a_number(found, random, ("proof.cuts", "proof.hints"))


def change_the_tree(found, random):
    """Relabels a node, or puts a leaf in the place of its subtree."""
    nodes, cuts = found["proof.nodes"], found["proof.cuts"]
    if not len(nodes) or random.random() < 0.05:
        found["proof.methods"] ^= 1
        return
    start = random.integers(len(nodes))
    open_leaves = 1 + np.cumsum(np.where(nodes[start:] >= 0, 1, -1))
    end = start + 1 + np.argmax(open_leaves == 0)
    if random.random() < 0.3:
        nodes[start] = random.integers(-2, 2)
        return
    first_cut, last_cut = (nodes[:start] >= 0).sum(), (nodes[:end] >= 0).sum()
    leaf = np.int32([random.choice([LEAF, SKIPPED_LEAF])])
    found["proof.nodes"] = np.concatenate([nodes[:start], leaf, nodes[end:]])
    found["proof.cuts"] = np.concatenate([cuts[:first_cut], cuts[last_cut:]])


def change_the_spec(found, random):
    text = found["spec"]
    swaps = [swap for swap in SWAPS if swap[0] in text]
    if "probability" not in text:  # The oracle counts shares over whole numbers only.
        swaps.append(('"integer":true', '"integer":false'))
    if random.random() < 0.2:
        old, new = swaps[random.integers(len(swaps))]
        found["spec"] = new.join(text.rsplit(old, 1))
        return
    numbers = list(re.finditer(r"-?\d[\d.]*", text))
    number = numbers[random.integers(len(numbers))]
    step = Decimal(random.choice(["0.002", "0.02", "0.2", "1"] if "." in number[0] else ["1", "2"]))
    changed = Decimal(number[0]) + step * int(random.choice([-1, 1]))
    found["spec"] = f"{text[: number.start()]}{changed}{text[number.end() :]}"


CHANGES = [change_the_network, change_a_cut_or_hint, change_the_tree, change_the_spec]
KINDS = ["bounds", "alternatives", "classes", "slopes", "signs", "uniform", "histogram"]


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("kind", KINDS)
def test_an_accepted_mutant_is_true(checker, kind, seed):
    random = np.random.default_rng([KINDS.index(kind), seed])
    file = valid_bundle(kind, random)
    assert failure(file) is None
    seen, counts = {file}, Counter()
    for attempt in range(MUTANTS):
        found = parts(file)
        for change in random.choice(CHANGES, random.integers(1, 3), p=[0.4, 0.15, 0.15, 0.3]):
            change(found, random)
        mutant = edited(file, found)
        if mutant in seen:
            continue
        seen.add(mutant)
        status = checker.verdict(mutant).status
        if status == "accepted":
            assert failure(mutant) is None, f"mutant {attempt}"
        elif status == "proof" and counts["false"] < 5 and failure(mutant):
            status = "false"
        counts[status] += 1
    assert counts["accepted"] >= 20 and counts["false"] == 5, f"the test is too weak: {counts}"


@pytest.mark.parametrize("kind", ["alternatives", "histogram"])
def test_scrambled_bytes_under_a_right_digest(checker, kind):
    random = np.random.default_rng(KINDS.index(kind))
    file = valid_bundle(kind, random)
    for attempt in range(1500):
        header, data = map(bytearray, split(file))
        target = header if random.random() < 0.8 else data
        at, source = random.integers(len(target), size=2)
        size = random.integers(1, 6)
        removed = size if target is data else random.integers(6)
        target[at : at + removed] = target[source : source + size]
        mutant = sealed(bytes(header), bytes(data))
        if checker.verdict(mutant).status == "accepted":
            assert failure(mutant) is None, f"mutant {attempt}"
