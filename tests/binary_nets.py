"""Small binary networks, and their true optima by means that share no code with the product."""

from itertools import pairwise, product

import clarabel
import numpy as np
from scipy import sparse

from ouroboros import Layer, Network


def binary_net(random, widths, at_zero=1, whole=False):
    """With `whole` biases, sums of exactly 0 are common."""
    layers = []
    for k, (inputs, outputs) in enumerate(pairwise(widths), 2):
        bias = random.normal(size=outputs) * (0.5 if k == 2 else 1)
        sign = ("sign", [at_zero]) if k < len(widths) else ()
        weight = random.choice([-1, 0, 1], (outputs, inputs), p=[0.4, 0.2, 0.4])
        layers.append(Layer(weight, bias.round() if whole else bias, *sign))
    return Network(layers)


def after(layers, values):
    for layer in layers:
        values = values @ layer.weight.T.astype(float) + layer.bias
        if layer.activation == "sign":
            values = np.where(values == 0, layer.parameters[0], np.sign(values))
    return values


def _minimum(cost, rows, ends, cones):
    """Of cost @ x, where ends - rows @ x is in the cones."""
    settings = clarabel.DefaultSettings()
    settings.verbose = False
    none = sparse.csc_matrix((len(cost), len(cost)))
    problem = none, np.array(cost, float), sparse.csc_matrix(rows), np.array(ends, float), cones
    solution = clarabel.DefaultSolver(*problem, settings).solve()
    assert "Solved" in str(solution.status)
    return solution.obj_val


def reachable(network, radius, ball=None):
    """The outputs of every pattern of the first layer that has some room within `radius` of 0 along
    each input, and within `ball` in L2."""
    first, n = network.layers[0], network.widths[0]
    patterns = []
    for signs in map(np.array, product((-1, 1), repeat=len(first.bias))):
        rows = [np.c_[-signs[:, None] * first.weight, np.ones(len(signs))]]
        rows += [np.eye(n, n + 1), -np.eye(n, n + 1), np.zeros((1, n + 1)), np.eye(n, n + 1)]
        ends = [*signs * first.bias, *[radius] * 2 * n, ball or 2 * n * radius, *[0] * n]
        cones = [clarabel.NonnegativeConeT(len(signs) + 2 * n), clarabel.SecondOrderConeT(n + 1)]
        if _minimum([0] * n + [-1], np.vstack(rows), ends, cones) < -1e-6:
            patterns.append(signs)
    return after(network.layers[1:], np.array(patterns))


def dense_sdp(region, margins, tightened):
    """The optimum over one moment matrix of all the variables, with no use of sparsity."""
    unit = np.eye(1 + sum(region.widths))
    one, *levels = np.split(unit, np.cumsum([1, *region.widths[:-1]]))
    one = one[0]
    forms = [np.outer(one, one) - np.outer(v, v) for v in unit[1:]]  # Each is at least 0.
    for layer, before, own in zip(region.layers, levels, levels[1:], strict=False):
        sums = layer.sums.slopes @ before + np.outer(layer.sums.constant, one)
        for x, z, (a, b, c, d) in zip(own, sums, layer.ends, strict=True):
            six = [np.outer(one + x, z - a * one), np.outer(one - x, d * one - z)]
            seven = [np.outer(one + x, b * one - z), np.outer(one - x, z - c * one)]
            forms += [*six, *seven] if tightened else [sum(six)]
    if sphere := region.sphere:
        moves = np.outer(region.middle - sphere.centre, one) + region.radius[:, None] * levels[0]
        forms.append(sphere.radius**2 * np.outer(one, one) - moves.T @ moves)
    aims = [
        np.outer(one, s @ levels[-1] + c * one)
        for s, c in zip(*vars(margins).values(), strict=True)
    ]
    i, j = np.tril_indices(len(unit))

    def packed(form):
        return (form + form.T)[i, j] / np.where(i == j, 2, 2**0.5)

    rows = [[*packed(np.outer(one, one)), 0], *([*-packed(form), 0] for form in forms)]
    rows += [[*packed(aim), -1] for aim in aims]
    rows = np.vstack([rows, -np.eye(len(i), len(i) + 1)])
    cones = [clarabel.ZeroConeT(1), clarabel.NonnegativeConeT(len(forms) + len(aims))]
    cones.append(clarabel.PSDTriangleConeT(len(unit)))
    return _minimum([0] * len(i) + [1], rows, np.eye(len(rows))[0], cones)
