"""The lifetime model's inputs, specs and rows."""

from collections.abc import Mapping, Sequence

import numpy as np

from ouroboros.arrays import Indices
from ouroboros.errors import InputError, place
from ouroboros.formats.allocation_trace import Trace
from ouroboros.recipes.allocator.code import Code, Program, on_stacks
from ouroboros.recipes.allocator.features import choose_features
from ouroboros.recipes.allocator.lifetimes import (
    DEFAULT_LIMITS,
    LIFETIMES,
    MOST_SIZE_BITS,
    confirm_limits,
    output_names,
    size_input,
    tally,
)
from ouroboros.recipes.allocator.rules import Rule
from ouroboros.specs.kinds import Reachability
from ouroboros.specs.ranges import Range
from ouroboros.specs.spec_set import SpecSet
from ouroboros.task import Task

MOST_FEATURES = 64
_ROWS = 50_000


def allocator_task(
    trace: Trace,
    rules: Sequence[Rule],
    *,
    limits: Sequence[int] = DEFAULT_LIMITS,
    features: int = 12,
    hidden: Sequence[int] = (32, 32),
    seed: int = 0,
) -> Task:
    """Train it with `arithmetic="int"`. The inputs are the size and, for up to `features` pieces of
    code, whether each is on the stack. The rules' functions are always among them."""
    confirm_limits(limits)
    if not rules:
        raise InputError("there is no rule, so there is nothing to prove: write at least one")
    if not 1 <= features <= MOST_FEATURES:
        raise InputError(f"features must be from 1 to {MOST_FEATURES}, not {features}")
    program, ruled = Program(trace), {}
    for number, rule in enumerate(rules, 1):
        with place(f"rule {number}"):
            ruled[rule.under] = program.named(rule.under)
    given = list(dict.fromkeys(code for codes in ruled.values() for code in codes))
    if len(given) > MOST_FEATURES:
        raise InputError(f"the rules name {len(given)} functions, and the limit is {MOST_FEATURES}")
    codes = list(dict.fromkeys([*given, *program.seen()]))
    member = on_stacks(trace, codes)

    # A rare stack may hold a page for ever, so each weighs only the root of its count.
    counts = tally(trace, limits)
    weight = counts / np.sqrt(np.maximum(counts.sum(axis=(1, 2), keepdims=True), 1))
    chosen = choose_features(member, weight, len(given), features)
    stack, size, lifetime = np.nonzero(weight)
    copies = np.ceil(weight[stack, size, lifetime] * _ROWS / weight.sum()).astype(np.int64)
    rows = np.repeat(np.c_[size, member[:, chosen][stack], lifetime], copies, axis=0)

    inputs = {size_input(trace): Range(1, MOST_SIZE_BITS, integer=True)}
    inputs |= {codes[k].input_name: Range(0, 1, integer=True) for k in chosen}
    outputs = output_names(limits)
    specs = [_spec(rules, k, ruled, outputs) for k in range(len(rules))]
    columns = [[1 + given.index(code) for code in ruled[rule.under]] for rule in rules]
    rows = np.concatenate([rows, _unseen_rows(rows, rules, columns, np.random.default_rng(seed))])
    return Task(
        SpecSet(inputs, outputs, specs),
        rows.astype(np.float64),
        "lifetime",
        hidden=hidden,
        plain=True,
        objective="classification",
        seed=seed,
        steps=1000,
    )


def _unseen_rows(
    seen: Indices, rules: Sequence[Rule], columns: list[list[int]], random: np.random.Generator
) -> Indices:
    """Stacks that no trace has, labelled by the rules. Where two rules meet, the only class that
    both allow may be one that the data never shows, and a hinge on the specs would not find it."""
    count, width = _ROWS // 2, seen.shape[1] - 1
    rows = np.zeros((count, width + 1), np.int64)
    rows[:, 0] = random.integers(1, MOST_SIZE_BITS + 1, count)
    rows[:, 1:width] = random.random((count, width - 1)) < random.random((count, 1))
    least, most = np.zeros(count, np.int64), np.full(count, len(LIFETIMES) - 1)
    ruled = np.zeros(count, np.bool_)
    for k, rule in enumerate(rules):
        applies = rows[:, columns[k]].any(axis=1)
        for other in _overruling(rules, k):
            applies &= ~rows[:, columns[other]].any(axis=1)
        rows[applies & ~ruled, -1] = LIFETIMES.index(rule.lifetime)
        ruled |= applies
        least[applies] = np.maximum(least[applies], rule.allowed[0])
        most[applies] = np.minimum(most[applies], rule.allowed[-1])
    rows[:, -1] = np.clip(rows[:, -1], least, most)
    bits = np.uint64(1) << np.arange(width - 1, dtype=np.uint64)
    drawn, known = (each[:, 1:width].astype(np.uint64) @ bits for each in (rows, seen))
    return rows[ruled & ~np.isin(drawn, known)]


def _overruling(rules: Sequence[Rule], position: int) -> list[int]:
    """A rule yields to the earlier ones that leave it no class."""
    return [k for k in range(position) if not {*rules[k].allowed} & {*rules[position].allowed}]


def _spec(
    rules: Sequence[Rule], position: int, ruled: Mapping[str, list[Code]], outputs: Sequence[str]
) -> Reachability:
    rule = rules[position]
    against = [rules[k].under for k in _overruling(rules, position)]
    absent = {code.input_name: (0, 0) for name in against for code in ruled[name]}
    boxes = [absent | {code.input_name: (1, 1)} for code in ruled[rule.under]]
    if any(code.input_name in absent for code in ruled[rule.under]):
        raise InputError(f"rule {position + 1} contradicts an earlier rule on {rule.under!r}")
    name = f"objects under {rule.under} are {rule.lifetime}"
    name += f", unless under {' or '.join(against)}" * bool(against)
    return Reachability(class_in=[outputs[k] for k in rule.allowed], when=boxes, name=name)
