"""The parts of exported C that are about inputs: their tables, assumptions and categories."""

import numpy as np

from ouroboros.arrays import to_float32
from ouroboros.bundles.model import Model
from ouroboros.formats.c.tables import Tables
from ouroboros.formats.c.text import braces, doubles
from ouroboros.graph.encoder import FRACTION, Encoder
from ouroboros.installation import include_dir
from ouroboros.specs.ranges import Box, ends_of


def integer_evaluator() -> str:
    return (include_dir() / "ouroboros_int.h").read_text("ascii")


def float_tables(encoder: Encoder, inputs: Box, tables: Tables) -> str:
    """Adds the tables of float_encoder.h, and returns the name of their list."""
    entries = []
    for k, (own, side, ends) in enumerate(
        zip(encoder.tables, inputs.values(), ends_of(inputs).T, strict=True)
    ):
        rates = np.append(2.0**FRACTION / np.diff(own.knots), 0)
        knots = tables.numbers("double", f"knots_{k}", np.c_[own.knots, rates])
        values = tables.numbers("int32_t", f"values_{k}", own.values)
        flags = map(int, (side.integer, bool(side.categories), side.missing, own.double))
        arrays = len(own.knots), own.values.shape[1], knots, values
        entries.append(braces(*doubles(ends if own.double else to_float32(ends)), *flags, *arrays))
    return tables.records("ouro_float_table", "tables", entries)


def integer_tables(encoder: Encoder, inputs: Box, tables: Tables) -> str:
    """Adds the tables of ouroboros_int.h, and returns the name of their list."""
    entries = []
    for k, (own, side) in enumerate(zip(encoder.tables, inputs.values(), strict=True)):
        at, shifts, rates = own.whole_knots
        rows = map(braces, at, rates, shifts)
        knots = tables.records("ouro_int_knot", f"knots_{k}", rows, in_flash=True)
        values = tables.numbers("int32_t", f"values_{k}", own.values, in_flash=True)
        flags = int(side.missing), int(bool(side.categories))
        entries.append(braces(len(at), own.values.shape[1], *flags, knots, values))
    return tables.records("ouro_int_table", "tables", entries)


def float_assumptions(model: Model, name: str, number: str, tables: Tables) -> str:
    """Defines NAME_assumed, which says whether a row meets them."""
    guarded, encoder = model.guarded(), model.network.encoder
    double = encoder.double if encoder else np.zeros(len(model.served.inputs), np.bool_)
    ends = ends_of(model.served.inputs)
    ends = np.where(double, ends, to_float32(ends)).T
    rows = (
        braces(k, int(double[k]), *doubles([*ends[k], factor, slack]))
        for _, own in guarded
        for k, factor, slack in own
    )
    parts = tables.records("ouro_float_part", "parts", rows)
    counts = tables.numbers("uint32_t", "part_counts", [len(own) for _, own in guarded])
    bounds = tables.numbers("double", "bounds", [bound for bound, _ in guarded])
    return f"""\
static int {name}_assumed(const {number}* inputs) {{
  const ouro_float_part* part = {parts};
  uint32_t k, n;
  for (k = 0; k < {len(guarded)}; ++k) {{
    double sum = 0;
    for (n = 0; n < {counts}[k]; ++n, ++part) {{
      sum += ouro_float_term(part, (double)inputs[part->input]);
    }}
    if (sum < {bounds}[k]) return 0;
  }}
  return 1;
}}
"""


def integer_assumptions(model: Model, tables: Tables) -> str:
    """Adds the assumptions of ouroboros_int.h, and returns the name of their list."""
    entries = []
    for k, (bound, own) in enumerate(model.guarded()):
        rows = (braces(factor, input_, shift) for input_, factor, shift in own)
        entries.append(braces(bound, len(own), tables.records("ouro_int_part", f"parts_{k}", rows)))
    return tables.records("ouro_int_assumption", "assumptions", entries)


def category_lookup(inputs: Box, name: str, tables: Tables) -> tuple[str, str]:
    """The declaration and the definition of NAME_category_code; or nothing, if it has no use."""
    if not any(side.categories for side in inputs.values()):
        return "", ""
    signature = f"int {name}_category_code(unsigned input, const char* name)"
    declaration = f"""

/* The code to pass for a category of an input, which counts from 0. A name that is not exactly one
 * of them, in UTF-8, gives -1. Inference refuses that, and never clamps a category. */
{signature};"""
    # As numbers, the names can never be read as C.
    names = [category.encode() + b"\0" for side in inputs.values() for category in side.categories]
    letters = tables.numbers("uint8_t", "letters", list(b"".join(names)), in_flash=True)
    offsets = np.cumsum([0, *map(len, names[:-1])])
    starts = tables.numbers("uint32_t", "first_letter", offsets, in_flash=True)
    counts = [len(side.categories) for side in inputs.values()]
    first = tables.numbers("uint32_t", "first_category", np.cumsum([0, *counts]), in_flash=True)
    definition = f"""
{signature} {{
  uint32_t first, k, at;
  if (input >= {len(counts)} || !name) return -1;
  if ({tables.too_far}) return -1;
  first = OURO_READ({first}[input]);
  for (k = first; k < OURO_READ({first}[input + 1]); ++k) {{
    const uint32_t start = OURO_READ({starts}[k]);
    for (at = 0; (uint8_t)name[at] == OURO_READ({letters}[start + at]); ++at) {{
      if (name[at] == 0) return (int)(k - first);
    }}
  }}
  return -1;
}}
"""
    return declaration, definition
