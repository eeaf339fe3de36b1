"""Finds neurons that nearly repeat earlier ones, so that a proof can bound their difference."""

from collections import defaultdict
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from ouroboros.arrays import Floats
from ouroboros.graph.dense import Layer
from ouroboros.graph.integers import AnyNetwork, IntegerNetwork, graph_of
from ouroboros.graph.network import forward

Pair: TypeAlias = tuple[int, int, float]  # As in check/joint.h: b, a and the scale.

MOST_NEURONS = 4096  # To compare each with each.
_GLANCE = 32  # Neurons that show whether it is worth that.
# How far two sums may be apart, as a share of how much they vary.
_APART, _APART_IN_ONE = 0.7, 0.05


def of_two_runs(network: AnyNetwork) -> list[Pair]:
    bent = np.repeat(
        [n.activation != "linear" for n in graph_of(network).nodes], network.widths[1:]
    )
    return [(len(bent) + n, n, 1.0) for n in np.flatnonzero(bent).tolist()]


def of_two_networks(first: AnyNetwork, second: AnyNetwork, rows: Floats) -> list[Pair]:
    (a, kinds), (b, other_kinds) = _sums(first, rows), _sums(second, rows)
    pairs = []
    for kind in kinds.keys() & other_kinds.keys():
        own, theirs = np.array(other_kinds[kind]), np.array(kinds[kind])
        for start in range(0, len(own), MOST_NEURONS // 4):
            some = own[start : start + MOST_NEURONS // 4]
            apart, scales = _apart(b[:, some], a[:, theirs], kind[0] in ("relu", "leaky-relu"))
            best = np.where(some[:, None] == theirs, apart / 2, apart).argmin(axis=1)
            for k, at in enumerate(best.tolist()):
                if apart[k, at] < _APART:
                    pairs.append((a.shape[1] + int(some[k]), int(theirs[at]), float(scales[k, at])))
    return sorted(pairs)


def in_one_network(network: AnyNetwork, rows: Floats) -> list[Pair]:
    """None, unless much of the network is there twice."""
    sums, kinds = _sums(network, rows)
    pairs: dict[int, Pair] = {}
    for own in kinds.values():
        some = np.linspace(0, len(own) - 1, min(len(own), _GLANCE)).astype(int)
        glance = _apart(sums[:, own][:, some], sums[:, own], scaled=False)[0]
        glance[np.arange(len(some)), some] = np.inf
        if np.mean(glance.min(axis=1) < _APART_IN_ONE) < 0.2:
            continue
        apart = _apart(sums[:, own], sums[:, own], scaled=False)[0]
        apart[np.triu_indices(len(own))] = np.inf
        for k in np.flatnonzero(apart.min(axis=1) < _APART_IN_ONE).tolist():
            if (a := own[int(apart[k].argmin())]) not in pairs:
                pairs[own[k]] = own[k], a, 1.0
    return sorted(pairs.values()) if 3 * len(pairs) > sum(map(len, kinds.values())) else []


def _apart(b: Floats, a: Floats, scaled: bool) -> tuple[Floats, Floats]:
    """For each column of b and each of a, with the scale that brings them closest."""
    with np.errstate(all="ignore"):
        both, a_squares = b.T @ a, np.square(a).sum(axis=0)
        scales = (both / a_squares).astype(np.float32) if scaled else np.ones_like(both)
        left = np.square(b).sum(axis=0)[:, None] - 2 * scales * both + scales**2.0 * a_squares
        apart = np.sqrt(np.abs(left) / len(b)) / b.std(axis=0)[:, None]
    return np.where((scales > 1e-18) & (scales < 1e18) & (apart >= 0), apart, np.inf), scales


def _sums(
    network: AnyNetwork, rows: Floats
) -> tuple[Floats, dict[tuple[str, Sequence[float]], list[int]]]:
    """About what every neuron gets, in the checker's units; and the neurons with each curve."""
    graph, found = graph_of(network), list[Floats]()
    seen, units = network.encoder(rows) if network.encoder else rows, np.ones(len(graph.nodes))
    if isinstance(network, IntegerNetwork):
        inner = network.inner
        seen = np.ldexp(np.ldexp(seen, inner.input_bits) - inner.centre, -inner.input_shifts)
        units = np.ldexp(units, [-layer.shift for layer in network.layers])
        units[-1] *= 2.0**-network.output_bits
    kinds = defaultdict[tuple[str, Sequence[float]], list[int]](list)

    def through(k: int, node: Layer, read: Floats) -> Floats:
        first = sum(each.shape[1] for each in found)
        found.append(node.sums(read) * units[k])
        if node.activation != "linear":
            kinds[node.activation, node.parameters] += range(first, first + len(node.bias))
        return node.curve(found[-1])

    with np.errstate(all="ignore"):
        forward(graph, seen - graph.centre, through)
    return np.hstack(found), kinds
