"""A float32 network as tables for float_evaluator.h, which is copied in."""

import re
from collections.abc import Iterator
from importlib.resources import files
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ouroboros.arrays import Float32s, to_float32
from ouroboros.bundles.model import Model
from ouroboros.formats.c.inputs import float_assumptions, float_tables
from ouroboros.formats.c.scratch import lay_out
from ouroboros.formats.c.text import Form, braces, floats, table
from ouroboros.graph.network import Network, is_binary, is_ternary
from ouroboros.graph.sparse import Pair
from ouroboros.specs.ranges import Box
from ouroboros.specs.spec_set import SpecSet

_FOLDER = files("ouroboros.formats.c")


def float_form(model: Model, network: Network, name: str) -> Form:
    upper, specs = name.upper(), model.served
    constants = f"#define {upper}_ERROR_NAN 13\n#define {upper}_ERROR_FRACTION 14"
    encoder, network = network.encoder, network.inner
    number = "double" if encoder and encoder.double.any() else "float"
    declarations = f"""\
/* Answers one row, or refuses one that is outside the proved domain. It expects the default
 * rounding mode. A missing value is NaN, and a date is seconds since 1970 in UTC. */
int {name}_infer(const {number}* inputs, float* outputs);"""

    curves = [node.activation.replace("-", "_") for node in network.nodes]
    parts = [_FOLDER.joinpath("float_evaluator.h").read_text("ascii")]
    steps, room = lay_out(network)
    used = dict.fromkeys(curves[step.node] for step in steps)
    parts += (_curve_file(each, f"OURO_FLOAT_CURVE({each})\n") for each in used)
    parts += [_curve_file("pairs")] * any(isinstance(node, Pair) for node in network.nodes)
    seen = encoder.domain if encoder else specs.inputs
    whole = [side.integer + bool(side.categories) for side in seen.values()]
    inputs = map(braces, *map(floats, [*_ends(seen).T, network.centre]), whole)
    parts.append(table("ouro_float_input", f"{name}_inputs", inputs))
    layers, known = [], dict[tuple[str, bytes], str]()

    def kept(kind: str, role: str, k: int, values: NDArray[Any]) -> str | int:
        """The name of a table. One that several layers have is written once."""
        if not values.size:
            return 0
        if (key := (f"{kind} {values.shape}", values.tobytes())) not in known:
            known[key] = f"{name}_{role}_{k}"
            cells = {"float": floats, "uint64_t": _words}.get(kind, lambda a: a.ravel().tolist())
            parts.append(
                table(kind, known[key], cells(values), {"float": 5, "uint64_t": 4}.get(kind, 12))
            )
        return known[key]

    for k, start, end, spans, places in steps:
        node = network.nodes[k]
        on_bits = k > 0 and is_binary(network) and is_ternary(node.weight)
        weight = node.weight.T if node.op == "dense" else node.weight
        fields = [
            places.shape[1] or node.weight.shape[1],
            len(node.bias),
            f"ouro_float_all_{curves[k]}",
            braces(*floats([*node.parameters, 0, 0][:2])),
            0 if on_bits else kept("float", "weight", k, weight),
            kept("float", "bias", k, node.bias) if weight.size else 0,
            kept("uint64_t", "weight", k, node.weight) if on_bits else 0,
            *(start, end, len(spans), kept("uint32_t", "spans", k, spans)),
            kept("uint16_t", "places", k, places),
            f"ouro_float_{node.op.replace('-', '_')}" if isinstance(node, Pair) else 0,
        ]
        layers.append(braces(*fields))
    parts.append(table("ouro_float_layer", f"{name}_layers", layers))

    union: tuple[object, ...] = (0, 0, 0)
    if specs.only_in_boxes:
        hulls, sizes = zip(*_tree(_boxes(specs)), strict=True)
        parts.append(table("float", f"{name}_hulls", floats(hulls), 4))
        parts.append(table("uint32_t", f"{name}_subtrees", sizes, 12))
        union = len(sizes), f"{name}_hulls", f"{name}_subtrees"
    shape = network.widths[0], len(layers)
    whole_network = braces(*shape, f"{name}_inputs", f"{name}_layers", *union)
    parts.append(f"static const ouro_float_network {name}_network = {whole_network};\n")

    functions = [f"{name}_infer"]
    if not specs.only_in_boxes:
        functions.append(f"{name}_infer_clamped")
        declarations += f"""

/* First moves each input that is outside its range to the nearest end. */
int {name}_infer_clamped(const {number}* inputs, float* outputs);"""
    body = f"  return ouro_float_run(&{name}_network, clamp, inputs, outputs, scratch);"
    if encoder:
        parts += float_tables(encoder, specs.inputs, name)
        body = f"""\
  float features[{len(seen)}];
  uint32_t k, at = 0;
  int status = 0;
  for (k = 0; k < {len(specs.inputs)}; at += {name}_tables[k++].features) {{
    status = ouro_float_encode(&{name}_tables[k], (double)inputs[k], clamp, status, features + at);
  }}
  return status != 0 ? status : ouro_float_run(&{name}_network, 0, features, outputs, scratch);"""
    parts.append(f"""\
static int {name}_run(int clamp, const {number}* inputs, float* outputs) {{
  float scratch[{room}];
{body}
}}
""")
    parts += float_assumptions(model, name, number) if model.guarded() else []
    for clamp, function in enumerate(functions):
        body = f"  return {name}_run({clamp}, inputs, outputs);"
        if model.guarded():  # A NaN or a fraction comes first, as it does in the runtime.
            body = f"""\
  float unused[{network.widths[-1]}];
  const int is_assumed = {name}_assumed(inputs);
  const int status = {name}_run({clamp}, inputs, is_assumed ? outputs : unused);
  return status != 0 || is_assumed ? status : {upper}_ERROR_DOMAIN;"""
        parts.append(f"int {function}(const {number}* inputs, float* outputs) {{\n{body}\n}}\n")
    return Form("#include <stdint.h>", constants, declarations, "\n".join(parts))


def _curve_file(name: str, then: str = "") -> str:
    """With the files that it includes. The guard lets two exports be compiled as one file."""
    text, guard = _FOLDER.joinpath("curves", f"{name}.h").read_text("ascii"), name.upper()
    text = re.sub(r'#include "(\w+)\.h"\n', lambda found: _curve_file(found[1]), text)
    return f"#ifndef OURO_FLOAT_{guard}_H\n#define OURO_FLOAT_{guard}_H\n{text}{then}#endif\n"


def _words(weight: Float32s) -> list[str]:
    padded = np.pad(weight, [(0, 0), (0, -weight.shape[1] % 64)]).reshape(len(weight), -1, 1, 64)
    bits = np.packbits(np.concatenate([padded < 0, padded != 0], axis=2), bitorder="little")
    return [f"{word:#018x}u" for word in bits.view("<u8").tolist()]


def _ends(box: Box) -> Float32s:
    """(inputs, 2), as the runtime's guard admits them."""
    return to_float32(np.array([(float(side.low), float(side.high)) for side in box.values()]))


def _boxes(specs: SpecSet) -> Float32s:
    """(boxes, inputs, 2)"""
    inputs = len(specs.inputs)
    boxes = [_ends(specs.box(when)) for spec in specs.specs for when in spec.when]
    for each in specs.tables:
        rows = np.array([row.split(",")[: 2 * inputs] for row in each.rows], np.float64)
        boxes += list(to_float32(rows).reshape(-1, inputs, 2))
    return np.array(boxes)


def _tree(boxes: Float32s) -> Iterator[tuple[Float32s, int]]:
    """In preorder, each node's hull and the size of its subtree. The leaves are the boxes."""
    starts = boxes[:, :, 0].astype(np.float64)
    low, high = boxes[:, :, 0].min(axis=0), boxes[:, :, 1].max(axis=0)
    yield np.stack([low, high], axis=1), 2 * len(boxes) - 1
    if len(boxes) > 1:
        apart = np.ptp(starts, axis=0) / np.maximum(high.astype(np.float64) - low, 1e-300)
        for half in np.array_split(boxes[np.argsort(starts[:, apart.argmax()], kind="stable")], 2):
            yield from _tree(half)
