"""diff."""

from argparse import Namespace
from decimal import Decimal, DecimalException

import numpy as np

from ouroboros.cli.findings import counterexample_as_json, named
from ouroboros.cli.output import conclude
from ouroboros.errors import InputError
from ouroboros.formats.specs import load_spec
from ouroboros.graph.source import CONVERTED
from ouroboros.specs.decimals import spell
from ouroboros.specs.names import printable, shown
from ouroboros.specs.ranges import Range
from ouroboros.verify.difference import Difference, diff

_HEADINGS = {
    "network": "Network",
    "domain": "Domain",
    "specs": "Specs",
    "quality": "Quality, as stated and not checked",
}


def run_diff(arguments: Namespace) -> int:
    try:
        limit = None if arguments.at_most is None else Decimal(arguments.at_most)
    except DecimalException:
        raise InputError(f"--at-most takes a number, not {arguments.at_most!r}") from None
    found = diff(
        arguments.old,
        arguments.new,
        at_most=limit,
        domain=None if arguments.domain is None else load_spec(arguments.domain),
        timeout=arguments.timeout,
        threads=arguments.threads,
        convert=arguments.convert,
    )
    if not arguments.json:
        print("\n".join(map(printable, _lines(found))))
    more: dict[str, object] = {"changes": found.changes, "largest": found.largest}
    more["bound"] = None if found.bound is None else float(found.bound)
    if found.worst and found.domain:
        more["worst"] = counterexample_as_json(found.domain, found.worst)
    message = found.reason
    if found.verdict == "proved" and found.bound is not None:
        message = f"no output differs by more than {spell(found.bound)} in the domain of both"
    elif found.verdict == "violated" and limit is not None:
        message = f"an output differs by {found.largest:.6g}, which is more than {spell(limit)}"
    return conclude(
        arguments.json, found.verdict, message + f"; {CONVERTED}" * arguments.convert, more
    )


def _lines(found: Difference) -> list[str]:
    lines = []
    for part, changes in found.changes.items():
        same = " the same" + " layers" * (part == "network")
        lines += [f"{_HEADINGS[part]}:{same * (not changes)}", *(f"  {c}" for c in changes)]
    if not (specs := found.domain):
        return lines
    lines.append("Outputs, in the domain of both:")
    bound = "none was proved" if found.bound is None else f"at most {spell(found.bound)} apart"
    lines.append(f"  bound: {bound}")
    if worst := found.worst:
        old, new = worst.outputs
        k = int(np.nan_to_num(np.abs(new - old), nan=np.inf).argmax())
        given = map(Range.spelled, specs.inputs.values(), worst.inputs[0].tolist())
        lines += [
            f"  largest found: {found.largest:.6g}, where {shown(specs.outputs[k])} goes from "
            f"{old[k]:.9g} to {new[k]:.9g}",
            f"  at {named(specs.inputs, given)}",
        ]
    return lines
