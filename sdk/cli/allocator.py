"""allocator record, rules, train and score."""

import json
import sys
from argparse import Namespace

from ouroboros.bundles.model import load
from ouroboros.cli.output import say
from ouroboros.errors import InputError
from ouroboros.formats.allocation_trace import Trace, read_traces
from ouroboros.recipes.allocator.code import Program, on_stacks
from ouroboros.recipes.allocator.lifetimes import DEFAULT_LIMITS, LIFETIMES
from ouroboros.recipes.allocator.recording import record
from ouroboros.recipes.allocator.rules import Rule, load_rules, propose_rules, rules_text
from ouroboros.recipes.allocator.score import score_lifetimes
from ouroboros.recipes.allocator.task import allocator_task


def run_allocator_record(arguments: Namespace) -> int:
    status = record(arguments.words, arguments.output, arguments.period)
    trace = read_traces(arguments.output)
    say(
        f"wrote {len(trace.stack):,} objects of {trace.files[trace.program]}, from "
        f"{len(trace.stacks):,} stacks; the command ended with status {status}"
    )
    return 0


def _proposed(trace: Trace, arguments: Namespace) -> list[Rule]:
    if rules := propose_rules(trace, arguments.limits or DEFAULT_LIMITS):
        return rules
    raise InputError(
        "under no function do enough objects share a class: record a longer run, choose other "
        "--limits, or write the rules yourself"
    )


def run_allocator_rules(arguments: Namespace) -> int:
    sys.stdout.write(rules_text(_proposed(read_traces(arguments.traces), arguments)))
    return 0


def run_allocator_train(arguments: Namespace) -> int:
    from ouroboros.cli.training import confirm_outputs, train_to_file
    from ouroboros.verify.verifier import deadline_after

    deadline = deadline_after(arguments.timeout)
    confirm_outputs(arguments, [*arguments.traces, arguments.rules])
    rules = None if arguments.rules is None else load_rules(arguments.rules)
    trace = read_traces(arguments.traces)
    if rules is None:
        say("no --rules were given, so these are proposed from the trace")
        rules = _proposed(trace, arguments)
    task = allocator_task(
        trace,
        rules,
        limits=arguments.limits or DEFAULT_LIMITS,
        features=arguments.features,
        hidden=arguments.hidden,
        seed=arguments.seed,
    )
    confirm_outputs(
        arguments, list(trace.files.values())
    )  # The program and its libraries are read too.
    program = Program(trace)
    for rule in rules:
        if not on_stacks(trace, program.named(rule.under)).any():
            say(
                f"{rule.under} is on no sampled stack; its rule cannot apply where the compiler "
                "has inlined it, or leaves it by a tail call"
            )
    return train_to_file(task, "int", deadline, arguments)


def run_allocator_score(arguments: Namespace) -> int:
    score = score_lifetimes(load(arguments.bundle), read_traces(arguments.traces))
    if arguments.json:
        print(json.dumps(vars(score), default=lambda counts: counts.tolist()))
        return 0
    print(
        f"{score.right:.1%} of {score.confusion.sum():,} objects get the right class. The "
        f"commonest has {score.majority:.1%}, and stacks and sizes allow {score.ceiling:.1%}.\n"
    )
    print(f"{'predicted:':<14}", *(f"{name:>9}" for name in LIFETIMES))
    for name, counts in zip(LIFETIMES, score.confusion, strict=True):
        print(f"{'truly ' + name:<14}", *(f"{count:9,}" for count in counts))
    for calls, counts in score.mixed:
        shares = (f"{n:,} {name}" for name, n in zip(LIFETIMES, counts, strict=True) if n)
        print(f"\nOne stack, but {', '.join(shares)}:\n  {' < '.join(calls)}")
    return 0
