"""A float32 network as C: its guard, its tables, and the choice between plain code and AVX."""

from collections.abc import Iterator

import numpy as np

from ouroboros.arrays import Float32s, to_float32
from ouroboros.bundles.model import Model
from ouroboros.formats.c.forward import Forward, for_avx, forward
from ouroboros.formats.c.inputs import float_assumptions, float_tables, integer_evaluator
from ouroboros.formats.c.tables import Tables
from ouroboros.formats.c.text import Form, braces, embedded, floats
from ouroboros.graph.network import Network
from ouroboros.specs.ranges import Box
from ouroboros.specs.spec_set import SpecSet

# For the frames of the calls. The tests compare it with what compilers report and chips use.
_FRAME_BYTES = 1536
# Up to this many nodes, each gets code for its own shape. More would be slow to compile.
_MOST_INLINED = 8


def float_form(model: Model, network: Network, name: str, tables: Tables) -> Form:
    upper, specs = name.upper(), model.served
    constants = f"#define {upper}_ERROR_NAN 13\n#define {upper}_ERROR_FRACTION 14"
    encoder, network = network.encoder, network.inner
    number = "double" if encoder and encoder.double.any() else "float"
    arguments = f"const {number}* inputs, float* outputs"
    declarations = f"""\
/* Answers one row, or refuses one that is outside the proved domain. It expects the default
 * rounding mode. A missing value is NaN, and a date is seconds since 1970 in UTC. */
int {name}_infer({arguments});"""
    functions = [f"{name}_infer"]
    if not specs.only_in_boxes:
        functions.append(f"{name}_infer_clamped")
        declarations += f"""

/* First moves each input that is outside its range to the nearest end. */
int {name}_infer_clamped({arguments});"""

    seen, layers = encoder.domain if encoder else specs.inputs, forward(network, tables)
    types = [embedded(f"{each}.h") for each in ("float_arithmetic", "float_guard", "avx_target")]
    parts = [_versions(name, _guard(network, seen, specs, name, tables), layers, network)]
    stack = layers.buffer_bytes + _FRAME_BYTES

    body = f"  return {name}_forward(clamp, inputs, outputs);"
    if encoder:
        types += integer_evaluator(), embedded("float_encoder.h")
        curves = float_tables(encoder, specs.inputs, tables)
        stack += 4 * len(seen)
        body = f"""\
  float features[{len(seen)}];
  uint32_t k, at = 0;
  int status = 0;
  for (k = 0; k < {len(specs.inputs)}; at += {curves}[k++].features) {{
    status = ouro_float_encode(&{curves}[k], (double)inputs[k], clamp, status, features + at);
  }}
  return status != 0 ? status : {name}_forward(0, features, outputs);"""
    parts.append(f"static int {name}_run(int clamp, {arguments}) {{\n{body}\n}}\n")

    if model.guarded():
        types.append(embedded("float_assumptions.h"))
        parts.append(float_assumptions(model, name, number, tables))
        stack += 4 * network.widths[-1]
    for clamp, function in enumerate(functions):
        body = f"  return {name}_run({clamp}, inputs, outputs);"
        if model.guarded():  # A NaN or a fraction comes first, as it does in the runtime.
            body = f"""\
  float unused[{network.widths[-1]}];
  const int is_assumed = {name}_assumed(inputs);
  const int status = {name}_run({clamp}, inputs, is_assumed ? outputs : unused);
  return status != 0 || is_assumed ? status : {upper}_ERROR_DOMAIN;"""
        parts.append(f"int {function}({arguments}) {{\n{body}\n}}\n")
    definitions = "\n".join(parts)
    return Form(
        "#include <stdint.h>", constants, declarations, "\n".join(types), definitions, stack
    )


def _guard(network: Network, seen: Box, specs: SpecSet, name: str, tables: Tables) -> str:
    """Statements that refuse a row, or else put it at the start of the scratch."""
    whole = [side.integer + bool(side.categories) for side in seen.values()]
    rows = map(braces, *map(floats, [*_ends(seen).T, network.centre]), whole)
    ranges = tables.records("ouro_guard_input", "inputs", rows)
    text = f"""\
  const int status = ouro_guard_ranges({ranges}, {len(seen)}, clamp, inputs, scratch);
  if (status != 0) return status;
"""
    if specs.only_in_boxes:
        hulls, sizes = zip(*_tree(_boxes(specs)), strict=True)
        tree = (
            tables.numbers("float", "hulls", hulls),
            tables.numbers("uint32_t", "subtrees", sizes),
        )
        inside = f"ouro_guard_in_a_box({', '.join(tree)}, {len(seen)}, inputs)"
        text += f"  if (!{inside}) return {name.upper()}_ERROR_DOMAIN;\n"
    return text


def _versions(name: str, guard: str, layers: Forward, network: Network) -> str:
    """Defines NAME_forward. Neither version is inlined in it, or it could hold two scratches."""
    signature = "(int clamp, const float* inputs, float* outputs)"
    flatten = "OURO_AVX_FLATTEN " * (len(network.nodes) <= _MOST_INLINED)
    return f"""\
#ifndef OURO_AVX_ALWAYS
{layers.library}
OURO_NOT_INLINED static int {name}_plain{signature} {{
{layers.buffers}{guard}{layers.plain}  return 0;
}}
#endif

#ifdef OURO_AVX
{for_avx(layers.library)}
{embedded("avx_layers.h")}
OURO_NOT_INLINED OURO_AVX_TARGET {flatten}static int {name}_avx{signature} {{
{layers.buffers}{guard}{layers.avx}\
  __builtin_ia32_vzeroupper(); /* Or the caller's SSE code may be slowed. GCC omits it at -Os. */
  return 0;
}}
#endif

static int {name}_forward{signature} {{
#if defined(OURO_AVX_ALWAYS)
  return {name}_avx(clamp, inputs, outputs);
#else
#if defined(OURO_AVX)
  if (ouro_avx_is_usable()) return {name}_avx(clamp, inputs, outputs);
#endif
  return {name}_plain(clamp, inputs, outputs);
#endif
}}
"""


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
