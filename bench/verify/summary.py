"""Turns the runs on a suite into rows of the report."""

from collections.abc import Iterator, Mapping

from bench.verify.suites import Instance
from bench.verify.tools import Record

Runs = Mapping[Instance, Record]
Row = dict[str, object]


def decided(runs: Runs) -> dict[Instance, Record]:
    """An answer after the time limit does not count, whichever tool gave it."""
    return {
        instance: record
        for instance, record in runs.items()
        if record["answer"] in ("sat", "unsat") and record["seconds"] <= instance.timeout
    }


def alone(runs: Runs) -> Row:
    records = list(runs.values())
    answers = [record["answer"] for record in decided(runs).values()]
    expected = [instance.expected for instance in runs]
    row: Row = {
        "instances": len(runs),
        "unsat": answers.count("unsat"),
        "sat": answers.count("sat"),
        "expected": f"{expected.count('unsat')} + {expected.count('sat')}",
        "wrong": sum(_conflict(runs[each]["answer"], each.expected) for each in runs),
        "errors": sum(record["answer"] == "error" for record in records),
        "total s": sum(record["seconds"] for record in records),
        "longest s": max(record["seconds"] for record in records),
        "peak MB": max(record["megabytes"] for record in records),
    }
    if "refused" in records[0]:
        row["refused"] = sum(record["refused"] for record in records)
    if proofs := [record for record in records if record.get("bytes")]:
        parts = [record["parts"] for record in proofs]
        search = sum(part["search"] for part in parts)
        row["search s"] = search
        row["record / search"] = sum(part["record"] for part in parts) / search
        row["check / search"] = sum(part["check"] for part in parts) / search
        row["worst check / search"] = max(part["check"] / part["search"] for part in parts)
        row["largest MB"] = max(record["bytes"] for record in proofs) / 1e6
    return row


def side_by_side(ours: Runs, theirs: Runs) -> Row:
    """On the instances that both ran. The seconds are those of the instances that both decided."""
    common = ours.keys() & theirs.keys()
    by_us, by_peer = (common & decided(runs).keys() for runs in (ours, theirs))
    row: Row = {
        "both ran": len(common),
        "we decided": len(by_us),
        "it decided": len(by_peer),
        "only it": len(by_peer - by_us),
        "both": len(by_us & by_peer),
        "disagree": sum(_conflict(ours[each]["answer"], theirs[each]["answer"]) for each in common),
    }
    if both := by_us & by_peer:
        our_time, its_time = (
            sum(runs[each]["seconds"] for each in both) for runs in (ours, theirs)
        )
        row |= {"our s": our_time, "its s": its_time, "our s / its s": our_time / its_time}
    return row


def disagreements(runs: Mapping[str, Runs]) -> Iterator[Row]:
    """Each instance that one tool, or the expected answer, calls sat and another unsat."""
    for instance in dict.fromkeys(each for of_tool in runs.values() for each in of_tool):
        answers = {"expected": instance.expected}
        answers |= {tool: own[instance]["answer"] for tool, own in runs.items() if instance in own}
        if {"sat", "unsat"} <= set(answers.values()):
            yield {"suite": instance.part, "instance": instance.name, **answers}


def _conflict(one: str, other: str) -> bool:
    return {one, other} == {"sat", "unsat"}
