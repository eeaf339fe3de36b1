"""repair."""

import time
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ouroboros.bundles.describe import percent
from ouroboros.bundles.model import Model
from ouroboros.cli.findings import findings_as_json, named, say_findings, say_tolerances
from ouroboros.cli.given import table
from ouroboros.cli.output import conclude, say
from ouroboros.cli.training import ending_as_ctrl_c
from ouroboros.cli.verifying import GRACE, TimeIsUp, alarm
from ouroboros.files import confirm_writable
from ouroboros.formats.networks import files_of
from ouroboros.formats.specs import is_vnnlib, load_spec
from ouroboros.formats.task_file import load_task
from ouroboros.formats.toml_file import read_toml
from ouroboros.graph.tolerance import implies
from ouroboros.repair import Change, Moves, Repair, Round, repair
from ouroboros.repair.rows import has_columns_for
from ouroboros.specs.names import listed
from ouroboros.specs.ranges import Range
from ouroboros.specs.spec_set import SpecSet
from ouroboros.verify.opening import load_given
from ouroboros.verify.verifier import deadline_after

_NOTHING_WRITTEN = "so no bundle was written"


def run_repair(arguments: Namespace) -> int:
    deadline = deadline_after(arguments.timeout)
    sources = [arguments.spec, arguments.data, *files_of(arguments.model)]
    confirm_writable(arguments.output, sources)
    keys: dict[str, Any] = {"target": arguments.target, "objective": arguments.objective}
    is_bundle = Path(arguments.model).suffix.lower() == ".ouro"
    try:
        with ending_as_ctrl_c(), alarm(arguments.timeout + 4 * GRACE):
            specs = load_spec(arguments.spec)
            model = load_given(arguments.model) if is_bundle else arguments.model
            data = None if arguments.data is None else table(arguments.data, arguments)
            if data and not arguments.target:
                keys = _from_task(arguments, data, specs) or keys
            result = repair(
                model,
                specs,
                data=data,
                timeout=max(deadline - time.monotonic(), 1e-9),
                threads=arguments.threads,
                on_round=_say_round,
                **keys,
            )
    except TimeIsUp:
        return conclude(arguments.json, "unknown", f"the time ran out, {_NOTHING_WRITTEN}")
    if result.model:
        result.model.save(arguments.output)
    if outside := result.rows_outside_domain:
        say(f"left out {outside:,} rows whose inputs are outside the domain")
    say_tolerances(specs, result.specs)
    say_findings(specs, result.findings)
    for line in _lines(specs, result.change) if result.change else ():
        say(line)
    if result.model and isinstance(model, Model) and not implies(result.specs, model.spec_text):
        say(
            f"the bundle has only the specs of {arguments.spec}, and not those of {arguments.model}"
        )
    return conclude(arguments.json, result.verdict, _message(result, arguments), _as_json(result))


def _from_task(arguments: Namespace, data: object, specs: SpecSet) -> dict[str, Any]:
    """If SPEC is a task file, and the rows have its targets: what it says of those."""
    if is_vnnlib(arguments.spec) or "data" not in read_toml(Path(arguments.spec)):
        return {}
    task = load_task(arguments.spec)
    if not has_columns_for(specs, data, task.target):
        return {}
    keys = {"target": task.target, "threshold": task.threshold, "positive": task.positive}
    return keys | {"objective": arguments.objective or task.objective}


def _say_round(done: Round) -> None:
    verdicts = [each.verdict for each in done.findings]
    state = f"{verdicts.count('proved'):,} of {len(verdicts):,} specs proved"
    if violated := [str(k) for k, verdict in enumerate(verdicts, 1) if verdict == "violated"]:
        state += f"; violated: {listed(violated, 6)}"
    name = f"round {done.number}" if done.number else "as given"
    say(f"{name:<9}{done.seconds:6.1f} s  {state}")


def _message(result: Repair, arguments: Namespace) -> str:
    if not result.model:
        return f"{result.reason}, {_NOTHING_WRITTEN}"
    wrote = f"the checker accepted the proof; wrote {arguments.output}"
    if result.changed:
        return f"the model was repaired, and {wrote}. The proof is not about {arguments.model}"
    about_copy = f". The proof is about its float32 copy of {arguments.model}"
    is_bundle = Path(arguments.model).suffix.lower() == ".ouro"
    return f"the model holds as it is, and {wrote}" + about_copy * (not is_bundle)


def _lines(specs: SpecSet, change: Change) -> Iterator[str]:
    rows = "rows of the data" if change.on == "data" else "random points of the domain"
    yield from _moved(specs, f"on {change.overall.rows:,} {rows}", change.overall)
    if change.outside and change.outside.rows < change.overall.rows:
        where = f"on the {change.outside.rows:,} of them that are in no spec's box"
        yield from _moved(specs, where, change.outside)
    boxes: dict[Moves, list[str]] = {}
    for number, (spec, moves) in enumerate(zip(specs.specs, change.in_specs, strict=False), 1):
        if any(spec.when):
            boxes.setdefault(moves, []).append(str(number))
    for moves, numbers in boxes.items():
        yield from _moved(specs, f"in the box of spec {listed(numbers, 20)}", moves)
    shares = listed([f"{float(f'{100 * share:.2g}'):g}%" for share in change.layers], 20)
    yield f"the weights changed, layer by layer, by {shares}"
    for name, before in list(change.quality_before.items())[:2]:
        yield f"{name} on the data went from {before:.4g} to {change.quality_after[name]:.4g}"


def _moved(specs: SpecSet, where: str, moves: Moves) -> Iterator[str]:
    yield f"{where}:"
    for words, values in (("mean change", moves.mean), ("largest change", moves.most)):
        yield f"  {words}: {named(specs.outputs, (f'{value:.3g}' for value in values))}"
    sides = zip(specs.inputs.values(), moves.at, strict=True)
    at = (
        side.spelled(x) if side.integer or side.time else side.spelled(float(f"{x:.5g}"))
        for side, x in sides
    )
    yield f"  the largest is at {named(specs.inputs, at)}"
    if moves.same_largest is not None and moves.same_least is not None:
        yield (
            f"  the same output is largest on {percent(moves.same_largest)}, "
            f"and least on {percent(moves.same_least)}"
        )


def _as_json(result: Repair) -> dict[str, object]:
    specs, more = result.specs, dict[str, Any](changed=result.changed, rounds=result.rounds)
    more |= {
        "certified": result.model is not None,
        "rows_outside_domain": result.rows_outside_domain,
    }
    more["before"], more["specs"] = (
        findings_as_json(specs, each) for each in (result.before, result.findings)
    )
    if result.change:
        change = more["change"] = asdict(result.change)
        for moves in filter(None, [change["overall"], change["outside"], *change["in_specs"]]):
            moves["at"] = list(map(Range.given, specs.inputs.values(), moves["at"]))
    return more
