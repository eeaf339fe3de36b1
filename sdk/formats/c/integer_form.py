"""An integer network as tables for the runtime's own evaluator, which is copied in."""

from ouroboros.bundles.model import Model
from ouroboros.formats.c.inputs import integer_assumptions, integer_evaluator, integer_tables
from ouroboros.formats.c.tables import Tables
from ouroboros.formats.c.text import Form, braces
from ouroboros.graph.integers import IntegerNetwork

_INCLUDES = """\
#ifdef __KERNEL__
#include <linux/types.h>
#else
#include <stdint.h>
#endif"""
_TERM_BYTES, _AVR_TERM_BYTES = 16, 12
# For the frames of the calls. The tests compare it with what compilers report and chips use.
_FRAME_BYTES, _AVR_FRAME_BYTES = 768, 384


def integer_form(model: Model, network: IntegerNetwork, name: str, tables: Tables) -> Form:
    upper, widest = name.upper(), max(network.inner.widths)
    constants = f"""\
#define {upper}_ERROR_UNSUPPORTED 11 /* On an AVR, a table lies past the first 64 kB of flash. */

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

    curves = integer_tables(network.encoder, network.domain, tables) if network.encoder else 0
    ranges = map(braces, *network.ends, network.centre, network.input_shifts)
    inputs = tables.records("ouro_int_input", "inputs", ranges)
    layers = []
    for k, layer in enumerate(network.layers):
        weight = tables.numbers("int32_t", f"weight_{k}", layer.weight.T, in_flash=True)
        bias = tables.numbers("int64_t", f"bias_{k}", layer.bias, in_flash=True)
        relu = int(layer.activation == "relu")
        layers.append(braces(len(layer.bias), layer.shift, relu, weight, bias))
    shape = network.widths[0], len(layers), widest
    arrays = inputs, tables.records("ouro_int_layer", "layers", layers), curves
    count = len(model.guarded())
    assumed = count, integer_assumptions(model, tables) if count else 0
    both = (braces(*shape, clamp, *arrays, *assumed) for clamp in (0, 1))
    networks = tables.records("ouro_int_network", "networks", both)
    definitions = f"""\
static int {name}_run(int clamp, const int64_t* inputs, int64_t* outputs) {{
  ouro_int_term scratch[OURO_INT_SCRATCH({widest})];
  if ({tables.too_far}) return {upper}_ERROR_UNSUPPORTED;
  return ouro_int_run(&{networks}[clamp], inputs, outputs, scratch) ? 0 : {upper}_ERROR_DOMAIN;
}}

int {name}_infer(const int64_t* inputs, int64_t* outputs) {{
  return {name}_run(0, inputs, outputs);
}}

int {name}_infer_clamped(const int64_t* inputs, int64_t* outputs) {{
  return {name}_run(1, inputs, outputs);
}}
"""
    stack = 2 * widest * _TERM_BYTES + _FRAME_BYTES
    on_avr = 2 * widest * _AVR_TERM_BYTES + _AVR_FRAME_BYTES
    return Form(_INCLUDES, constants, declarations, integer_evaluator(), definitions, stack, on_avr)
