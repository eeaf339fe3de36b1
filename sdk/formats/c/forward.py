"""The nodes of a float32 network as statements in C, in plain code and for AVX.

They call the functions of float_layers.h, avx_layers.h and curves/, with shapes as constants.
"""

import re
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ouroboros.arrays import Float32s
from ouroboros.formats.c.scratch import Step, lay_out
from ouroboros.formats.c.tables import Tables
from ouroboros.formats.c.text import embedded
from ouroboros.graph.network import Network, is_binary, is_ternary
from ouroboros.graph.sparse import Pair, Sparse

_MOST_NARROW = 4  # The outputs up to which a sum is 16 chains, in the order of operations.
_LANES = 8
_LEAST_SKIPPING = 32  # With fewer inputs, to look for zeros costs more than it saves.


class Forward(NamedTuple):
    library: str
    """The plain functions that the statements call."""
    buffers: str
    """Declarations. The statements expect the first layer's inputs at the start of `scratch`."""
    buffer_bytes: int
    plain: str
    avx: str


def forward(network: Network, tables: Tables) -> Forward:
    steps, room = lay_out(network)
    nodes = [network.nodes[step.node] for step in steps]
    curves = sorted({_identifier(node.activation) for node in nodes})
    curves += ["pairs"] * any(isinstance(node, Pair) for node in nodes)
    library = "\n".join(map(embedded, ["float_layers.h", *(f"curves/{c}.h" for c in curves)]))

    binary = is_binary(network)
    on_bits = [k > 0 and binary and is_ternary(node.weight) for k, node in enumerate(nodes)]
    inputs = [node.weight.shape[1] for node, bits in zip(nodes, on_bits, strict=True) if bits]
    words = 2 * ((max(inputs, default=0) + 63) // 64)
    buffers = f"  float scratch[{room}];\n" + f"  uint64_t signs[{words}];\n" * (words > 0)

    def statements(avx: bool) -> str:
        lines = [
            line
            for step, bits in zip(steps, on_bits, strict=True)
            for line in _node(network, step, tables, bits, avx)
        ]
        last = f"scratch + {steps[-1].end}, {network.widths[-1]}"
        return "".join(f"  {line}\n" for line in [*lines, f"ouro_float_copy({last}, outputs);"])

    plain, avx = statements(False), for_avx(statements(True))
    return Forward(library, buffers, 4 * room + 8 * words, plain, avx)


def for_avx(code: str) -> str:
    """A copy of plain code under other names, which may use the instructions of avx_target.h."""
    code = re.sub(
        r"\bOURO_EXPORT_", "OURO_EXPORT_COPY_OF_", re.sub(r"\bouro_float_", "ouro_avx_", code)
    )
    return re.sub(r"(?m)^static inline ", "OURO_AVX_TARGET static inline ", code)


def _node(network: Network, step: Step, tables: Tables, on_bits: bool, avx: bool) -> list[str]:
    k, start, end, spans, places = step
    node, lines = network.nodes[k], []
    outputs = len(node.bias)

    def layer(function: str, weight: NDArray[np.float32 | np.uint64], *more: object) -> str:
        arguments = [
            tables.numbers("uint64_t" if on_bits else "float", f"weight_{k}", weight),
            tables.numbers("float", f"bias_{k}", node.bias),
            *(node.weight.shape[1], outputs, f"scratch + {start}", f"scratch + {end}", *more),
        ]
        return f"ouro_float_{function}({', '.join(map(str, arguments))});"

    def each(function: str, arguments: str) -> str:
        value = f"ouro_float_{_identifier(function)}({arguments})"
        return f"OURO_FOR_EACH(j, {outputs}) scratch[{end} + j] = {value};"

    if len(spans):
        table = tables.numbers("uint32_t", f"spans_{k}", spans)
        lines.append(f"ouro_float_gather({table}, {len(spans)}, scratch, scratch + {start});")
    if isinstance(node, Sparse):
        table = tables.numbers("uint16_t", f"places_{k}", places)
        if isinstance(node, Pair):
            lines.append(each(node.op, f"scratch[{table}[2 * j]], scratch[{table}[2 * j + 1]]"))
        else:
            lines.append(layer("sparse", node.weight, table))
    elif on_bits:
        lines.append(layer("on_bits", _words(node.weight), "signs"))
    elif outputs <= _MOST_NARROW:
        lines.append(layer("narrow8" if avx else "narrow", node.weight))
    elif avx and outputs >= _LANES:
        relu = node.activation == "relu"
        lines.append(layer("wide8", node.weight.T, int(relu), int(_skips_zeros(network, k))))
        if relu:
            return lines
    else:
        lines.append(layer("wide", node.weight.T))
    if node.activation != "linear":
        given = node.parameters and tables.numbers("float", f"parameters_{k}", node.parameters)
        lines.append(each(node.activation, f"scratch[{end} + j], {given or 0}"))
    return lines


def _skips_zeros(network: Network, k: int) -> bool:
    """After a ReLU about half of the inputs are zeros. Under flush-to-zero, adding a product of
    zero would flush a subnormal bias, so a layer that has one skips nothing."""
    node = network.nodes[k]
    subnormal = (node.bias != 0) & (np.abs(node.bias) < np.finfo(np.float32).tiny)
    after_relu = k > 0 and network.nodes[k - 1].activation == "relu"
    return after_relu and node.weight.shape[1] >= _LEAST_SKIPPING and not subnormal.any()


def _identifier(name: str) -> str:
    return name.replace("-", "_")


def _words(weight: Float32s) -> NDArray[np.uint64]:
    padded = np.pad(weight, [(0, 0), (0, -weight.shape[1] % 64)]).reshape(len(weight), -1, 1, 64)
    bits = np.packbits(np.concatenate([padded < 0, padded != 0], axis=2), bitorder="little")
    return bits.view("<u8")
