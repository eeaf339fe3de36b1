"""Random and mutated proofs. Inputs are whole, so the oracle decides each accepted claim."""

import itertools

import numpy as np
import pytest
from checker.forging import (
    ACTIVATIONS,
    CASE,
    CUT_OFF,
    EMPTY_LEAF,
    HINTED_LEAF,
    REFRESH,
    SPLIT_NEURON,
    TIGHTEN,
    claimed,
    edited,
    parts,
    proved,
    random_graph,
    random_network,
    table,
)
from checker.oracle import failure

from ouroboros import Range, Reachability, SpecSet
from ouroboros.bundles.writing import BY_SHARED_TREE, LEAF


def whole_inputs(reach):
    return {name: Range(-reach, reach, integer=True) for name in "ab"}


def extremes(network, box):
    rows = list(itertools.product(*(range(low, high + 1) for low, high in box)))
    outputs = network(np.array(rows, float))
    return float(outputs.min()), float(outputs.max())


def between(low, high):
    return [f"y >= {low:.6f}", f"y <= {high:.6f}"]


def accepted(checker, file) -> bool:
    verdict = checker.verdict(file)
    if verdict.status == "accepted":
        assert failure(file) is None
    return verdict.status == "accepted"


class Forger:
    """Writes a tree of random steps. It is well formed, unless it stops after a case."""

    def __init__(self, random, network):
        self._random, self._neurons = random, sum(network.widths[1:])
        self.nodes, self.cuts, self.hints = [], [], []

    def tree(self, box, goal, depth, known=False):
        random = self._random
        if not known or random.random() < 0.3:
            self.nodes.append(REFRESH)
        for _ in range(random.integers(3)):
            self.nodes += [TIGHTEN, random.integers(2 * self._neurons)]
            self._add_hints()
        if depth and random.random() < 0.25:
            high = random.integers(2)
            self.nodes += [CUT_OFF, 2 * (neuron := random.integers(self._neurons)) + high]
            self.cuts.append((2 * high - 1) * random.choice([0, 1, 3, 9]) * random.random())
            if random.random() < 0.5:
                self.nodes += [EMPTY_LEAF, 1, neuron]
                self.hints.append(1 - 2 * high)
            else:
                self.tree(box, goal, depth - 1, True)
        step = random.choice(["leaf", "hinted", "input", "neuron", "case"][: 5 if depth else 2])
        axis = random.integers(len(box))
        low, high = box[axis]
        if step == "case":
            clause = random.choice(goal)
            self.nodes += [CASE, clause]
            self.tree(box, [clause], depth - 1, True)
            if len(goal) > 1 and random.random() < 0.8:
                self.tree(box, [each for each in goal if each != clause], depth - 1, True)
        elif step == "neuron":
            self.nodes += [SPLIT_NEURON, random.integers(self._neurons)]
            self.cuts.append(random.choice([0, random.normal(), random.normal() * 1e30]))
            for _ in range(2):
                self.tree(box, goal, depth - 1, True)
        elif step == "input" and low < high:
            cut = random.integers(low, high)
            self.nodes.append(axis)
            self.cuts.append(cut)
            for side in [(low, cut), (cut + 1, high)]:
                self.tree([*box[:axis], side, *box[axis + 1 :]], goal, depth - 1, True)
        elif step == "hinted":
            self.nodes.append(HINTED_LEAF)
            for _ in goal:
                self._add_hints()
        else:
            self.nodes.append(LEAF)

    def _add_hints(self):
        count = self._random.integers(3)
        self.nodes += [count, *self._random.integers(-self._neurons, self._neurons, size=count)]
        scale = self._random.choice([1e-42, 0.1, 0.3, 1, 1e37])
        self.hints += list(self._random.normal(size=count) * scale)


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_random_steps_prove_nothing_false(checker, activation):
    random, box, count = np.random.default_rng(1), [(-2, 2)] * 2, 0
    for trial in range(120):
        network = [random_network, random_graph][trial % 2](
            random, [2, *[3] * (1 + trial % 3), 1], activation
        )
        low, high = extremes(network, box)
        for lower, upper in [(-0.02, 9), (9, -0.02), (0.3, 0.3)]:
            then = between(low - lower * (high - low), high + upper * (high - low))
            specs = SpecSet(whole_inputs(2), "y", [Reachability(then)])
            for _ in range(4):
                forger = Forger(random, network)
                forger.tree(box, [0, 1], depth=2)
                file = claimed(network, specs, forger.nodes, forger.cuts, forger.hints)
                count += accepted(checker, file)
    assert count > 50


def mutated(random, file):
    """With one change to the proof, or to the network that it is about."""
    found = parts(file)
    names = [name for name in found if name.startswith(("proof.", "layer.")) and found[name].size]
    name = random.choice([*names, "proof.nodes", "proof.nodes"])
    values = found[name]
    at = random.integers(values.size)
    if name.startswith("proof.") and random.random() < 0.2:
        return edited(file, {name: np.delete(values, at)})
    if values.dtype.kind == "f":
        values.flat[at] += random.normal() * random.choice([0.01, 0.3, 3])
    else:
        values.flat[at] = random.integers(-10 if name == "proof.nodes" else 0, 4)
    return edited(file, {name: values})


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("engine", ["inputs", "neurons"])
def test_mutated_certificates_prove_nothing_false(checker, engine, activation):
    random, steps, count = np.random.default_rng(2), set(), 0
    for make in (random_network, random_graph, random_network, random_graph):
        network = make(random, [2, 5, 5, 1], activation)
        low, high = extremes(network, [(-4, 4)] * 2)
        margin = 0.05 * (high - low)
        true, *false = (
            SpecSet(whole_inputs(4), "y", [Reachability(between(low - lower, high + upper))])
            for lower, upper in [(margin, margin), (-1e-4, margin), (margin, -1e-4)]
        )
        file = proved(network, true, engine=engine)
        steps |= set(parts(file)["proof.nodes"].tolist())
        for _ in range(40):
            mutant = mutated(random, file)
            count += accepted(checker, mutant)
            accepted(checker, edited(mutant, {"spec": false[random.integers(2)]}))
    assert count > 10 and steps > {HINTED_LEAF if engine == "neurons" else 0}


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_mutated_shared_trees_prove_nothing_false(checker, activation):
    random = np.random.default_rng(3)
    network = random_network(random, [2, 4, 1], activation)
    rows = []
    for a, b in itertools.product(range(-8, 8, 2), repeat=2):
        low, high = extremes(network, [(a, a + 1), (b, b + 1)])
        rows.append([a, a + 1, b, b + 1, round(low - 0.2, 4), round(high + 0.2, 4)])

    def specs(rows):
        return SpecSet(whole_inputs(8), "y", [], tables=[table(between(0, 0), rows)])

    file = proved(network, specs(rows))
    assert parts(file)["proof.methods"].tolist() == [BY_SHARED_TREE]
    for k, (column, change) in itertools.product(range(len(rows)), [(4, 0.201), (5, -0.201)]):
        false = [list(row) for row in rows]
        false[k][column] += change
        checker.rejects(edited(file, {"spec": specs(false)}), "proof", f"of box {k + 1}")
    assert sum(accepted(checker, mutated(random, file)) for _ in range(80)) > 5
