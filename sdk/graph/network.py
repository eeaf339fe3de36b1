"""A float32 network as a plain value. It carries no guarantee; a `Model` does."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeGuard

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ouroboros import _runtime
from ouroboros.arrays import Float32s, Floats, LayerTuple, to_float32
from ouroboros.errors import InputError
from ouroboros.graph.dense import Layer, as_weights
from ouroboros.graph.encoder import Encoder
from ouroboros.graph.sparse import Sparse, as_tuple

MAX_LAYERS = 64  # Of a chain.
MAX_NODES, MAX_VALUES = 1024, 65 * 4096


@dataclass(frozen=True, init=False, eq=False)
class Network:
    """The layers, applied in turn to `inputs - centre`. With a sign it must be *binary*: all
    layers are signs but the last, which is linear, and those between have weights of -1, 0 or 1.

    An imported one may be a graph, in which a node also reads values from further back."""

    nodes: tuple[Layer, ...]
    centre: Float32s
    # False if it stands for a source whose outputs may fall where the signs of the weights say that
    # they cannot. No part of the public interface.
    keeps_order: bool
    # Of a trained model: the layers then read its features, and the centre is 0.
    encoder: Encoder | None

    def __init__(
        self,
        layers: Iterable[Layer],
        centre: ArrayLike | None = None,
        *,
        keeps_order: bool = True,
        encoder: Encoder | None = None,
    ) -> None:
        nodes = list(layers)
        if not 1 <= len(nodes) <= MAX_NODES:
            raise InputError(f"a network has 1 to {MAX_LAYERS} layers, not {len(nodes)}")
        if centre is None:
            centre = np.zeros(nodes[0].weight.shape[1])
        vars(self).update(centre=as_weights("the centre", centre, 1), keeps_order=keeps_order)
        vars(self).update(encoder=encoder)
        if encoder and (self.centre.any() or len(self.centre) != len(encoder.owners)):
            raise InputError("after an encoder, the first layer reads its features, with no centre")
        values = width = len(self.centre)
        for k, node in enumerate(nodes):
            if isinstance(node, Sparse):
                if not 0 <= node.columns.min() <= node.columns.max() < values:
                    raise InputError(f"layer {k} must read earlier values")
                width = node.weight.shape[1]
            elif node.sources == ((values - width, width),):
                nodes[k] = replace(node, sources=())
            elif node.sources:
                ends = [0, *(end for a, count in node.sources for end in (a, a + count)), values]
                if ends != sorted(ends) or not all(count for _, count in node.sources):
                    raise InputError(f"layer {k} must read earlier values, in order")
                width = sum(count for _, count in node.sources)
            if node.weight.shape[1] != width:
                raise InputError(f"layer {k} takes {node.weight.shape[1]} values, but gets {width}")
            values += (width := len(node.bias))
        vars(self).update(nodes=tuple(nodes))
        if self.is_chain and len(nodes) > MAX_LAYERS:
            raise InputError(f"the network has more layers than the limit of {MAX_LAYERS}")
        if values > MAX_VALUES:
            raise InputError(f"the network has more values than the limit of {MAX_VALUES:,}")
        if any(node.activation == "sign" for node in nodes):
            vars(self).update(nodes=self.chain("a network with a sign"))
            _confirm_binary(self.nodes)

    @property
    def widths(self) -> tuple[int, ...]:
        """Of the input, and of each layer."""
        inputs = len(self.encoder.tables if self.encoder else self.centre)
        return (inputs, *(len(node.bias) for node in self.nodes))

    @property
    def inner(self) -> "Network":
        """What follows the encoder."""
        return Network(self.nodes) if self.encoder else self

    @property
    def is_chain(self) -> bool:
        return all(node.follows for node in self.nodes)

    def chain(self, what: str) -> tuple[Layer, ...]:
        """The nodes, for `what` cannot take a graph."""
        layers, first, before = [], len(self.centre), len(self.centre)
        for node in self.nodes:
            dense = node.as_dense(first, before) if isinstance(node, Sparse) else node
            if not (dense and dense.follows):
                raise InputError(
                    f"{what} must be a chain of dense layers, and this one has skip connections "
                    "or other nodes"
                )
            layers.append(dense)
            first += (before := len(node.bias))
        return tuple(layers)

    @cached_property
    def layers(self) -> tuple[Layer, ...]:
        return self.chain("a network that is taken layer by layer")

    def __call__(self, rows: ArrayLike) -> Float32s:
        """(rows, inputs) to (rows, outputs), with the bits that the runtime gives, on any input."""
        return Evaluator(self)(rows)


def is_binary(network: object) -> TypeGuard[Network]:
    return isinstance(network, Network) and network.nodes[0].activation == "sign"


def is_ternary(weight: Float32s | Floats) -> bool:
    return bool(np.isin(weight, (-1, 0, 1)).all())


def _confirm_binary(layers: Sequence[Layer]) -> None:
    for k, layer in enumerate(layers):
        wanted = "linear" if k + 1 == len(layers) else "sign"
        if layer.activation != wanted:
            raise InputError(
                f"with a sign, all layers must be signs but the last, which is linear; "
                f"layer {k + 1} of {len(layers)} is {layer.activation}"
            )
        if k and wanted == "sign":
            if not is_ternary(layer.weight):
                raise InputError(
                    f"layer {k + 1} is between signs, so its weights must be -1, 0 or 1"
                )
            if (np.abs(layer.bias[layer.bias != 0]) < np.finfo(np.float32).tiny).any():
                raise InputError(f"layer {k + 1} is between signs, and has a subnormal bias")


def forward(
    network: Network, inputs: NDArray[Any], step: Callable[[int, Layer, NDArray[Any]], NDArray[Any]]
) -> NDArray[Any]:
    """Carries anything from the inputs to the outputs, in arrays whose last axis is the values.
    `step(k, node, read)` gives that of node k from that of what it reads. A node with columns gets
    that of all values before it."""
    latest, every, first = inputs, inputs, inputs.shape[-1]
    keeps, total = not network.is_chain, first + sum(network.widths[1:])
    for k, node in enumerate(network.nodes):
        if not node.follows:
            latest = (
                every[..., :first] if isinstance(node, Sparse) else every[..., node.reads(first)]
            )
        latest = step(k, node, latest)
        if keeps and k == 0:
            every = np.empty((*inputs.shape[:-1], total), np.result_type(inputs, latest))
            every[..., :first] = inputs
        if keeps:
            every[..., first : (first := first + latest.shape[-1])] = latest
    return latest


def in_doubles(network: Network, rows: Floats) -> Floats:
    """About what the network gives over the reals."""
    rows = network.encoder(rows) if network.encoder else rows
    with np.errstate(all="ignore"):
        return forward(network, rows - network.centre, lambda _, node, h: node.curve(node.sums(h)))


def layer_tuples(network: Network) -> list[LayerTuple]:
    return list(map(as_tuple, network.nodes))


class Evaluator:
    """A network, packed once for many calls."""

    def __init__(self, network: Network) -> None:
        self._encoder = network.encoder
        try:
            self._native = _runtime.Evaluator(network.centre, layer_tuples(network))
        except _runtime.Error as error:
            raise InputError(error.args[1]) from None

    def __call__(self, rows: ArrayLike) -> Float32s:
        values = self._encoder(rows) if self._encoder else np.asarray(rows, dtype=np.float64)
        outputs, status, row = self._native.infer(to_float32(values))
        if status:
            raise InputError(f"row {row + 1} holds a NaN")
        return outputs
