"""A network in torch, whose dense weights move in coordinates that measure what a move does.

A layer's change is `after @ move @ before`. `before` whitens the values that the layer reads, and
`after` the outputs' slopes along its sums, both on the rows that are to be kept (the two factors of
K-FAC). So a move of length 1 shifts the outputs by about one standard deviation, whatever the
scales of the inputs and the layers, and a gradient step prefers what those rows do not notice.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from ouroboros.arrays import Flags, Floats, to_float32
from ouroboros.errors import InputError
from ouroboros.graph.curve import Curve
from ouroboros.graph.network import Network
from ouroboros.graph.sparse import Max
from ouroboros.train.chains import chain_of
from ouroboros.train.draft import flushed
from ouroboros.train.learner import Layers
from ouroboros.train.signed import Signs
from ouroboros.train.torch_graph import Dense, Node, curved, is_linear, nodes_of, run
from ouroboros.train.units import Units

# For the values read and for the slopes, as shares of their mean variance. Whitening counts on
# large changes that cancel, and weights that keep their signs cannot make those.
_DAMPINGS, _SIGNED_DAMPINGS = (1e-3, 1e-2), (0.1, 0.3)
_WIDEST_WHITENED = 1024  # A wider layer is only scaled.
_LEAK = 0.02  # The slope that a gradient sees where an output is saturated.


def adjustable_groups(network: Network) -> list[list[int]]:
    """The dense nodes that may change. Those with the same weights are one matrix, applied to
    several rows, and stay the same. A diagonal matrix only scales, so it is left as it is."""
    groups: dict[tuple[object, ...], list[int]] = {}
    for k, node in enumerate(network.nodes):
        # The node before a maximum is a part of that.
        if node.op == "dense" and not any(isinstance(n, Max) for n in network.nodes[k + 1 : k + 2]):
            key = node.weight.shape, node.weight.tobytes(), node.bias.tobytes()
            groups.setdefault(key, []).append(k)
    if not (every := list(groups.values())):
        raise InputError("it breaks a spec, and has no dense layer that a repair could change")
    return [group for group in every if not _only_scales(network, group[0])] or every


def _only_scales(network: Network, k: int) -> bool:
    node = network.nodes[k]
    rows, columns = node.weight.shape
    if rows == columns == 1:  # Its shape does not say, but nothing else follows a clip.
        return k > 0 and network.nodes[k - 1].activation == "clip"
    off_diagonal = np.count_nonzero(node.weight) - np.count_nonzero(node.weight.diagonal())
    return rows == columns and node.activation == "linear" and not off_diagonal


def output_ends(network: Network) -> Floats:
    """(2, outputs): the least and the most that each can be, however it is adjusted."""
    *others, last = network.nodes
    ends = np.outer(_reach(last.curve), np.ones(network.widths[-1]))
    is_fixed = all(len(others) not in group for group in adjustable_groups(network))
    if others and is_fixed and last.follows and _only_scales(network, len(others)):
        limits = np.clip(_reach(others[-1].curve), -1e30, 1e30)
        ends = np.sort(np.outer(limits, last.weight.diagonal()) + last.bias, axis=0)
    return ends


def _reach(curve: Curve) -> Floats:
    return curve(np.array([-1e30, 1e30])) if curve.bends else np.array(curve.limits)


@dataclass(frozen=True, eq=False)
class _Frame:
    """For one group of nodes."""

    positions: Sequence[int]
    mean: Tensor  # Of the values that they read.
    before: Tensor  # A matrix, or its diagonal.
    after: Tensor
    move: Tensor  # (outputs, inputs + 1), with the bias last.

    def change(self) -> tuple[Tensor, Tensor]:
        before, after = self.before, self.after
        move = after @ self.move if after.ndim == 2 else after[:, None] * self.move
        weight = move[:, :-1] @ before if before.ndim == 2 else move[:, :-1] * before
        return weight, move[:, -1] - weight @ self.mean


class Adjustable:
    """It takes and gives standardised values. With `signs`, one for each node of a chain, the
    weights keep them. No node that can change reads an `ignored` input."""

    def __init__(
        self, network: Network, units: Units, ignored: Flags, signs: Sequence[Signs] = ()
    ) -> None:
        self._network, self._units, self._nodes = network, units, nodes_of(network)
        self._scale = units.tensor(units.scaling.scale)
        self._shift = units.tensor(units.scaling.centre - network.centre)
        self._offset, self._gain = units.tensor(units.offset), units.tensor(units.gain)
        self._masks = [(units.tensor(each.sign), units.tensor(each.free)) for each in signs]
        for k, (node, each) in enumerate(zip(self._nodes, signs, strict=False)):
            assert isinstance(node, Dense)
            nearest = each.nearest(node.weight.double().numpy())
            # The size of a weight has no slope at 0.
            nearest += 1e-6 * np.abs(nearest).max(axis=0) * each.sign * (nearest == 0)
            self._nodes[k] = replace(node, weight=units.tensor(nearest))
        unread = np.flatnonzero(ignored[network.encoder.owners] if network.encoder else ignored)
        firsts = np.cumsum([len(network.centre), *network.widths[1:]]).tolist()
        drops = (np.isin(node.reads(firsts[k]), unread) for k, node in enumerate(network.nodes))
        self._read = {k: units.tensor(~each) for k, each in enumerate(drops) if each.any()}
        bent = [k for k, node in enumerate(self._nodes) if not is_linear(node.curve)]
        free = {k for group in adjustable_groups(network) for k in group}
        self._leaking = {max(free)} & set(bent)
        self._frames: list[_Frame] = []

    @property
    def moves(self) -> list[Tensor]:
        return [frame.move for frame in self._frames]

    def measure(self, rows: Tensor, shares: Tensor, random: np.random.Generator) -> None:
        """Sets the coordinates, from rows that count by their `shares`, which add up to 1."""
        reads, sums = dict[int, Tensor](), dict[int, Tensor]()

        def noted(k: int, read: Tensor, own: Tensor) -> Tensor:
            if isinstance(self._nodes[k], Dense):
                reads[k], sums[k] = read.detach(), own
            return self._curved(k, read, own)

        inputs = (rows * self._scale + self._shift).requires_grad_()
        outputs = run(self._nodes, inputs, noted) / self._gain
        probe = self._units.tensor(random.choice([-1.0, 1.0], outputs.shape))
        total = (outputs * probe).sum()
        found = torch.autograd.grad(total, list(sums.values()), materialize_grads=True)
        slopes = dict(zip(sums, found, strict=True))
        dampings = _SIGNED_DAMPINGS if self._masks else _DAMPINGS
        for group in adjustable_groups(self._network):
            read, slope = (torch.cat([of[k] for k in group]).double() for of in (reads, slopes))
            each = shares.double().repeat(len(group))[:, None]
            mean = (read * each).sum(dim=0) / len(group)
            before = _whitening((read - mean) * (each / len(group)).sqrt(), dampings[0], group[0])
            after = _whitening(slope * each.sqrt(), dampings[1], position=None)
            move = torch.zeros(len(after), len(before) + 1, dtype=torch.float32).requires_grad_()
            self._frames.append(_Frame(group, mean.float(), before.float(), after.float(), move))

    def nodes(self) -> list[Node]:
        nodes = list(self._nodes)
        for frame in self._frames:
            weight, bias = frame.change()
            first = nodes[frame.positions[0]]
            assert isinstance(first, Dense)
            weight, bias = first.weight + weight, first.bias + bias
            if self._masks:
                sign, free = self._masks[frame.positions[0]]
                signed = weight.abs() * sign + weight * free
                weight, bias = signed, bias + (weight - signed) @ frame.mean
            for k in frame.positions:
                node = nodes[k]
                assert isinstance(node, Dense)
                nodes[k] = replace(node, weight=weight, bias=bias)
                if k in self._read:  # In their place it takes their mean.
                    own = weight * self._read[k]
                    nodes[k] = replace(node, weight=own, bias=bias + (weight - own) @ frame.mean)
        return nodes

    def outputs(self, nodes: Sequence[Node], rows: Tensor) -> Tensor:
        inputs = torch.addcmul(self._shift, rows, self._scale)
        return (run(nodes, inputs, self._curved) - self._offset) / self._gain

    def _curved(self, k: int, _: Tensor, sums: Tensor) -> Tensor:
        values = curved(self._nodes[k].curve, sums)
        return values + _LEAK * (sums - sums.detach()) if k in self._leaking else values

    def chain(self, nodes: Sequence[Node]) -> Layers:
        return chain_of(nodes, self._units, self._shift)

    def network(self) -> Network:
        nodes = list(self._network.nodes)
        with torch.no_grad():
            latest = self.nodes()
        for k in (k for frame in self._frames for k in frame.positions):
            node = latest[k]
            assert isinstance(node, Dense)
            weight, bias = (
                to_float32(flushed(part.double().numpy())) for part in (node.weight, node.bias)
            )
            nodes[k] = replace(nodes[k], weight=weight, bias=bias, deviation=None)
        return Network(nodes, self._network.centre, encoder=self._network.encoder)


def _whitening(values: Tensor, damping: float, position: int | None) -> Tensor:
    """A matrix that makes the columns of `values` uncorrelated and of length 1, as far as the
    damping lets it. A column that is nearly always 0 is not blown up, except for an input, which
    has a unit of its own; and one that is always 0 gets no weight. `position` is that of the node
    that reads the values, or None for slopes, which all have one unit."""
    sizes = values.norm(dim=0)
    typical = sizes.square().mean().sqrt()
    scale: Tensor
    if position is None:
        scale = (1 / typical.clamp(min=1e-30)).expand_as(sizes) * (typical > 0)
    else:
        floor = 0.1 * sizes[sizes > 0].median().nan_to_num() * (position > 0)
        scale = torch.where(sizes > 1e-30, 1 / sizes.clamp(min=floor + 1e-30), 0)
    scaled: Tensor = values * scale
    if len(sizes) > _WIDEST_WHITENED:
        return scale / (scaled.square().sum(dim=0) + damping).sqrt()
    variances, directions = torch.linalg.eigh(scaled.T @ scaled)
    matrix: Tensor = (directions / (variances.clamp(min=0) + damping).sqrt()) @ directions.T
    return matrix * scale
