"""An integer network as tables for the runtime's own evaluator, which is copied in."""

from ouroboros.bundles.model import Model
from ouroboros.formats.c.inputs import integer_assumptions, integer_evaluator, integer_tables
from ouroboros.formats.c.text import Form, braces, table
from ouroboros.graph.integers import IntegerNetwork

_INCLUDES = """\
#ifdef __KERNEL__
#include <linux/types.h>
#else
#include <stdint.h>
#endif"""


def integer_form(model: Model, network: IntegerNetwork, name: str) -> Form:
    upper, widest = name.upper(), max(network.inner.widths)
    constants = f"""
/* A number n stands for n / 2^bits in the user's units. An integer input has 0 bits. */
#define {upper}_INPUT_BITS {braces(*network.input_bits)}
#define {upper}_OUTPUT_BITS ({network.output_bits})"""
    if any(side.missing for side in network.domain.values()):
        constants += (
            f"\n#define {upper}_MISSING (-0x7FFFFFFFFFFFFFFF - 1) /* In place of a value. */"
        )
    declarations = f"""\
/* Answers one row, or refuses one that is outside the proved domain. */
int {name}_infer(const int64_t* inputs, int64_t* outputs);

/* First moves each input that is outside its range to the nearest end. */
int {name}_infer_clamped(const int64_t* inputs, int64_t* outputs);"""

    parts = [integer_evaluator()]
    parts += integer_tables(network.encoder, network.domain, name) if network.encoder else []
    inputs = map(braces, *network.ends, network.centre, network.input_shifts)
    parts.append(table("ouro_int_input", f"{name}_inputs", inputs))
    layers = []
    for k, layer in enumerate(network.layers):
        weight, bias = f"{name}_weight_{k}", f"{name}_bias_{k}"
        parts.append(table("int32_t", weight, layer.weight.T.ravel().tolist(), 8))
        parts.append(table("int64_t", bias, layer.bias.tolist(), 4))
        relu = int(layer.activation == "relu")
        layers.append(braces(len(layer.bias), layer.shift, relu, weight, bias))
    parts.append(table("ouro_int_layer", f"{name}_layers", layers))
    shape = network.widths[0], len(layers), widest
    arrays = f"{name}_inputs", f"{name}_layers", f"{name}_tables" if network.encoder else 0
    count = len(model.guarded())
    parts += integer_assumptions(model, name) if count else []
    assumed = count, f"{name}_assumptions" if count else 0
    both = (braces(*shape, clamp, *arrays, *assumed) for clamp in (0, 1))
    parts.append(table("ouro_int_network", f"{name}_networks", both))
    parts.append(f"""\
static int {name}_run(const ouro_int_network* network, const int64_t* inputs, int64_t* outputs) {{
  ouro_int_term scratch[OURO_INT_SCRATCH({widest})];
  return ouro_int_run(network, inputs, outputs, scratch) ? 0 : {upper}_ERROR_DOMAIN;
}}

int {name}_infer(const int64_t* inputs, int64_t* outputs) {{
  return {name}_run(&{name}_networks[0], inputs, outputs);
}}

int {name}_infer_clamped(const int64_t* inputs, int64_t* outputs) {{
  return {name}_run(&{name}_networks[1], inputs, outputs);
}}
""")
    return Form(_INCLUDES, constants, declarations, "\n".join(parts))
