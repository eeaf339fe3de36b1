"""What a search found, as messages and as JSON."""

from collections.abc import Iterable, Sequence
from decimal import ROUND_CEILING

from ouroboros.bundles.describe import percent, whole_of
from ouroboros.cli.output import say
from ouroboros.graph.tolerance import unstated
from ouroboros.specs.decimals import spell
from ouroboros.specs.names import shown
from ouroboros.specs.ranges import Range
from ouroboros.specs.spec_set import SpecSet
from ouroboros.verify.outcome import WORST_FIRST, Counterexample, Finding, Trajectory

_MOST_LISTED = 20


def say_findings(specs: SpecSet, findings: Sequence[Finding]) -> None:
    """The violated specs first, then the open ones."""
    order = sorted(range(len(findings)), key=lambda k: WORST_FIRST.index(findings[k].verdict))
    for position in order[:_MOST_LISTED]:
        finding = findings[position]
        details: list[str] = [finding.verdict]
        loop = specs.at(position).loop
        if not loop and finding.share and (finding.verdict != "proved" or finding.share < 1):
            whole = whole_of(specs, position)
            details.append(f"it holds on at least {percent(finding.share)} of {whole}")
        if finding.verdict == "violated" and finding.share_at_most is not None:
            most = percent(finding.share_at_most, ROUND_CEILING)
            details.append(f"{'it holds ' * (not finding.share)}on at most {most}")
        say(f"{specs.label(position)}: {'; '.join(filter(None, [*details, finding.reason]))}")
        if loop and finding.trajectory:
            say(f"  {missed(finding.trajectory)}")
            say_trajectory(loop.states, finding.trajectory)
        elif finding.verdict == "violated":
            first = finding.counterexamples[0]
            for inputs, outputs in zip(first.inputs.tolist(), first.outputs.tolist(), strict=True):
                given = map(Range.spelled, specs.inputs.values(), inputs)
                answers = named(specs.outputs, map(repr, outputs))
                say(f"  at {named(specs.inputs, given)}: {answers}")
            if first.fails_when_run is False:
                say("  that is over the real numbers; with rounding, the file's run meets the spec")
    if len(order) > _MOST_LISTED:
        say(f"and {len(order) - _MOST_LISTED:,} more specs")


def say_tolerances(given: SpecSet, resolved: SpecSet) -> None:
    for position, _ in list(unstated(given))[:_MOST_LISTED]:
        if order := resolved.at(position).order:
            say(
                f"{given.label(position)} states no tolerance, so it got {spell(order.most_fall)}: "
                "the smaller of 0.001 and a thousandth of the output's range"
            )


def findings_as_json(specs: SpecSet, findings: Sequence[Finding]) -> list[dict[str, object]]:
    entries = []
    for position, finding in enumerate(findings):
        entry = {"name": specs.name(position), "verdict": finding.verdict, "share": finding.share}
        if finding.share_at_most is not None:
            entry["share_at_most"] = finding.share_at_most
        if order := specs.at(position).order:
            entry["tolerance"] = float(order.most_fall)
        if finding.reason:
            entry["reason"] = finding.reason
        if (loop := specs.at(position).loop) and finding.trajectory:
            entry["trajectory"] = trajectory_as_json(
                loop.states, loop.disturbances, finding.trajectory
            )
        entries.append(entry)
    return entries


def counterexample_as_json(specs: SpecSet, found: Counterexample) -> dict[str, object]:
    inputs = [list(map(Range.given, specs.inputs.values(), row)) for row in found.inputs.tolist()]
    entry: dict[str, object] = {"inputs": inputs, "outputs": found.outputs.tolist()}
    if found.run_outputs is not None:
        entry |= {"run_outputs": found.run_outputs.tolist(), "fails_when_run": found.fails_when_run}
    return entry


def missed(found: Trajectory) -> str:
    return f"a trajectory misses {found.goal} at t = {found.times[-1]:.6g}"


def say_trajectory(states: Iterable[str], found: Trajectory) -> None:
    for label, state in (("from", found.states[0]), ("to about", found.states[-1])):
        say(f"  {label} " + ", ".join(map("{} = {!r}".format, states, state.tolist())))


def trajectory_as_json(
    states: Iterable[str], disturbances: Iterable[str], found: Trajectory
) -> dict[str, object]:
    return {
        "goal": found.goal,
        "times": found.times.tolist(),
        "states": dict(zip(states, found.states.T.tolist(), strict=False)),
        "disturbances": dict(zip(disturbances, found.disturbances.T.tolist(), strict=True)),
    }


def named(names: Iterable[str], values: Iterable[str]) -> str:
    pairs = [f"{shown(name)} = {value}" for name, value in zip(names, values, strict=True)]
    return ", ".join(pairs[:_MOST_LISTED] + ["..."] * (len(pairs) > _MOST_LISTED))
