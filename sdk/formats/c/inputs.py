"""The parts of exported C that are about inputs: their tables, assumptions and categories."""

from importlib.resources import files

import numpy as np

from ouroboros.arrays import to_float32
from ouroboros.bundles.model import Model
from ouroboros.formats.c.text import braces, doubles, string, table
from ouroboros.graph.encoder import FRACTION, Encoder
from ouroboros.installation import include_dir
from ouroboros.specs.ranges import Box, ends_of


def integer_evaluator() -> str:
    return (include_dir() / "ouroboros_int.h").read_text("ascii")


def float_tables(encoder: Encoder, inputs: Box, name: str) -> list[str]:
    """Defines NAME_tables, for float_encoder.h."""
    code = files("ouroboros.formats.c").joinpath("float_encoder.h").read_text("ascii")
    parts, entries = [code.replace('#include "ouroboros_int.h"\n', integer_evaluator())], []
    for k, (own, side, ends) in enumerate(
        zip(encoder.tables, inputs.values(), ends_of(inputs).T, strict=True)
    ):
        rates = np.append(2.0**FRACTION / np.diff(own.knots), 0)
        parts.append(table("double", f"{name}_knots_{k}", doubles(np.c_[own.knots, rates]), 4))
        parts.append(table("int32_t", f"{name}_values_{k}", own.values.ravel().tolist(), 8))
        flags = map(int, (side.integer, bool(side.categories), side.missing, own.double))
        arrays = len(own.knots), own.values.shape[1], f"{name}_knots_{k}", f"{name}_values_{k}"
        entries.append(braces(*doubles(ends if own.double else to_float32(ends)), *flags, *arrays))
    return [*parts, table("ouro_float_table", f"{name}_tables", entries)]


def integer_tables(encoder: Encoder, inputs: Box, name: str) -> list[str]:
    """Defines NAME_tables, for ouroboros_int.h."""
    parts, entries = [], []
    for k, (own, side) in enumerate(zip(encoder.tables, inputs.values(), strict=True)):
        knots, shifts, rates = own.whole_knots
        parts.append(table("ouro_int_knot", f"{name}_knots_{k}", map(braces, knots, rates, shifts)))
        parts.append(table("int32_t", f"{name}_values_{k}", own.values.ravel().tolist(), 8))
        flags = int(side.missing), int(bool(side.categories))
        arrays = f"{name}_knots_{k}", f"{name}_values_{k}"
        entries.append(braces(len(knots), own.values.shape[1], *flags, *arrays))
    return [*parts, table("ouro_int_table", f"{name}_tables", entries)]


def float_assumptions(model: Model, name: str, number: str) -> list[str]:
    """Defines NAME_assumed, which says whether a row meets them."""
    guarded, encoder = model.guarded(), model.network.encoder
    double = encoder.double if encoder else np.zeros(len(model.served.inputs), np.bool_)
    ends = ends_of(model.served.inputs)
    ends = np.where(double, ends, to_float32(ends)).T
    parts = (
        braces(k, int(double[k]), *doubles([*ends[k], factor, slack]))
        for _, own in guarded
        for k, factor, slack in own
    )
    return [
        files("ouroboros.formats.c").joinpath("float_assumptions.h").read_text("ascii"),
        table("ouro_float_part", f"{name}_parts", parts),
        table("uint32_t", f"{name}_part_counts", (len(own) for _, own in guarded), 12),
        table("double", f"{name}_bounds", doubles([bound for bound, _ in guarded]), 4),
        f"""\
static int {name}_assumed(const {number}* inputs) {{
  const ouro_float_part* part = {name}_parts;
  uint32_t k, n;
  for (k = 0; k < {len(guarded)}; ++k) {{
    double sum = 0;
    for (n = 0; n < {name}_part_counts[k]; ++n, ++part) {{
      sum += ouro_float_term(part, (double)inputs[part->input]);
    }}
    if (sum < {name}_bounds[k]) return 0;
  }}
  return 1;
}}
""",
    ]


def integer_assumptions(model: Model, name: str) -> list[str]:
    """Defines NAME_assumptions, for ouroboros_int.h."""
    parts, entries = [], []
    for k, (bound, own) in enumerate(model.guarded()):
        rows = (braces(factor, input_, shift) for input_, factor, shift in own)
        parts.append(table("ouro_int_part", f"{name}_parts_{k}", rows))
        entries.append(braces(bound, len(own), f"{name}_parts_{k}"))
    return [*parts, table("ouro_int_assumption", f"{name}_assumptions", entries)]


def category_lookup(inputs: Box, name: str) -> tuple[str, str]:
    """The declaration and the definition of NAME_category_code; or nothing, if it has no use."""
    counts = [len(side.categories) for side in inputs.values()]
    if not any(counts):
        return "", ""
    signature = f"int {name}_category_code(unsigned input, const char* name)"
    declaration = f"""

/* The code to pass for a category of an input, which counts from 0. A name that is not exactly one
 * of them, in UTF-8, gives -1. Inference refuses that, and never clamps a category. */
{signature};"""
    names = (string(category) for side in inputs.values() for category in side.categories)
    definition = f"""
{table("char* const", f"{name}_categories", names)}
{table("uint32_t", f"{name}_first_category", np.cumsum([0, *counts]).tolist(), 12)}
{signature} {{
  const uint32_t* const first = {name}_first_category;
  uint32_t k, at;
  if (input >= {len(counts)} || name == 0) return -1;
  for (k = first[input]; k < first[input + 1]; ++k) {{
    for (at = 0; name[at] == {name}_categories[k][at]; ++at) {{
      if (name[at] == 0) return (int)(k - first[input]);
    }}
  }}
  return -1;
}}
"""
    return declaration, definition
