"""Nearly monotone networks, their slopes by differences, and their proofs by slope trees."""

from itertools import pairwise

import numpy as np

from ouroboros import Layer, Monotonicity, Network, SpecSet, load
from ouroboros.verify.outcome import Budget, Finding
from ouroboros.verify.problem import Problem
from ouroboros.verify.search import record
from ouroboros.verify.slope_trees import SlopeTrees


def leaning(seed, widths, lean, activation="relu", parameters=()):
    """A random network, plus `lean` times its first input."""
    random = np.random.default_rng(seed)
    shapes = list(pairwise([*widths, 1]))
    weights = [random.normal(size=(b, a)) / a**0.5 for a, b in shapes]
    nodes = [
        Layer(weight, random.normal(size=len(weight)) / 2, activation, parameters)
        for weight in weights[:-1]
    ]
    sources = [(0, 1), (sum(widths[:-1]), widths[-1])]
    return Network([*nodes, Layer(np.c_[lean, weights[-1]], [0], sources=sources)])


def cube(network, *specs):
    return SpecSet({f"x{k}": (-1, 1) for k in range(network.widths[0])}, "y", specs)


def rising(network, tolerance):
    return cube(network, Monotonicity("y", increasing=["x0"], tolerance=tolerance))


def by_trees(network, specs, arithmetic="real", branches=4000):
    """The model, if slope trees alone find a proof. The checker must accept what they find."""
    (spec,) = specs.specs
    trees = SlopeTrees(Problem(network, specs, arithmetic, np.inf), spec.when[0], spec.fall)
    if not (proof := trees.grow(branches, Budget())):
        return None
    file = record(network, specs, arithmetic, [Finding("proved", 1.0, proof=proof)], {})
    return load(file, allow_real=True)


def outputs(network, points):
    """In doubles."""
    values = points - network.centre
    for node in network.nodes:
        spans = node.sources or [(values.shape[1] - node.weight.shape[1], node.weight.shape[1])]
        read = np.hstack([values[:, first : first + count] for first, count in spans])
        z = read @ node.weight.T.astype(float) + node.bias
        curves = {
            "linear": lambda z: z,
            "relu": lambda z: np.maximum(z, 0),
            "leaky-relu": lambda z, leak: np.maximum(z, leak * z),
            "clip": np.clip,
            "tanh": np.tanh,
            "sigmoid": lambda z: 1 / (1 + np.exp(-z)),
        }
        values = np.c_[values, curves[node.activation](z, *node.parameters)]
    return values[:, -1]


def gradients(network, count=20_000):
    """By differences, at points of the cube of which many lie on its faces."""
    inputs, step = network.widths[0], 1e-6
    points = np.random.default_rng(0).uniform(-1.2, 1.2, (count, inputs)).clip(-1, 1 - step)
    here = outputs(network, points)
    return (
        np.transpose([outputs(network, points + step * way) - here for way in np.eye(inputs)])
        / step
    )
