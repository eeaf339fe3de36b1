"""What the user knows of lifetimes: read from a file, or proposed from a trace."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ouroboros.arrays import Flags
from ouroboros.errors import InputError, choice, place
from ouroboros.files import PathLike
from ouroboros.formats.allocation_trace import Trace
from ouroboros.formats.toml_file import as_table, as_tables, read_toml
from ouroboros.recipes.allocator.code import Code, Program, on_stacks, whole_name
from ouroboros.recipes.allocator.lifetimes import (
    DEFAULT_LIMITS,
    LIFETIMES,
    confirm_limits,
    lifetimes_of,
)

_LEAST_SAMPLES, _LEAST_AGREEMENT, _LEAST_COVER, _MOST_PROPOSED = 20, 0.99, 0.005, 6


@dataclass(frozen=True)
class Rule:
    """What is allocated while the function `under` is on the stack has this `lifetime`."""

    under: str
    lifetime: str
    evidence: str = ""

    def __post_init__(self) -> None:
        if not isinstance(self.under, str) or not self.under.strip():
            raise InputError(f"'under' must be the name of a function, not {self.under!r}")
        object.__setattr__(self, "under", self.under.strip().removesuffix("()"))
        word = str(self.lifetime).strip().lower().removesuffix("-lived")
        object.__setattr__(self, "lifetime", choice("lifetime", word, LIFETIMES))

    @property
    def allowed(self) -> range:
        """Its own class, and those next to it."""
        own = LIFETIMES.index(self.lifetime)
        return range(max(own - 1, 0), min(own + 2, len(LIFETIMES)))


def load_rules(path: PathLike) -> list[Rule]:
    rules, keys = [], ("under", "lifetime")
    with place(path):
        tables = as_table(read_toml(Path(path)), ["rule"], needed=["rule"])["rule"]
        for number, table in enumerate(as_tables(tables), 1):
            with place(f"rule {number}"):
                rules.append(Rule(**as_table(table, keys, needed=keys)))
    return rules


def rules_text(rules: Iterable[Rule]) -> str:
    return "\n".join(
        f"# {rule.evidence}\n[[rule]]\nunder = {json.dumps(rule.under, ensure_ascii=False)}\n"
        f'lifetime = "{rule.lifetime}"\n'
        for rule in rules
    )


def propose_rules(trace: Trace, limits: Sequence[int] = DEFAULT_LIMITS) -> list[Rule]:
    """Functions under which nearly all objects have one class; those that cover most come first. A
    single call is proposed only if no function will do."""
    confirm_limits(limits)
    counts = np.zeros((len(trace.stacks), len(LIFETIMES)))
    np.add.at(counts, (trace.stack, lifetimes_of(trace.milliseconds, limits)), 1)
    codes = Program(trace).seen()
    each_on, groups = on_stacks(trace, codes), dict[str, list[int]]()
    for k, code in enumerate(codes):  # As a rule will name them.
        groups.setdefault(code.label if code.is_call else whole_name(code.label), []).append(k)
    names, firsts = list(groups), [group[0] for group in groups.values()]
    member = np.zeros((len(trace.stacks), len(groups)), np.bool_)
    for k, group in enumerate(groups.values()):
        member[:, k] = each_on[:, group].any(axis=1)
    under = member.T @ counts
    sure = under.max(axis=1) >= np.maximum(_LEAST_AGREEMENT * under.sum(axis=1), _LEAST_SAMPLES)
    functions = sure & np.array([not codes[k].is_call for k in firsts], np.bool_)
    # Among functions over the same objects, the outermost tells a reader most.
    order = sorted(
        np.flatnonzero(functions if functions.any() else sure),
        key=lambda k: _callers(trace, codes[firsts[k]], each_on[:, firsts[k]]),
    )
    rules: list[Rule] = []
    uncovered = counts.sum(axis=1)
    while order and len(rules) < _MOST_PROPOSED:
        gains = uncovered @ member[:, order]
        if gains.max() < _LEAST_COVER * len(trace.stack):
            break
        best = order[int(gains.argmax())]
        total = under[best].sum()
        evidence = f"True of {under[best].max():,.0f} of the {total:,.0f} objects sampled under it."
        rules.append(Rule(names[best], LIFETIMES[under[best].argmax()], evidence))
        uncovered = uncovered * ~member[:, best]
    return rules


def _callers(trace: Trace, code: Code, stacks: Flags) -> int:
    """On the first stack that holds it."""
    frames = reversed(trace.stacks[stacks.argmax()])
    return [code.holds(frame) for frame in frames].index(True)
