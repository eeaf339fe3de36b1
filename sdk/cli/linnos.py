"""linnos collect, linnos train and linnos spec."""

import io
import sys
from argparse import Namespace

import numpy as np

from ouroboros.arrays import Floats
from ouroboros.cli.given import table
from ouroboros.cli.output import say
from ouroboros.errors import InputError
from ouroboros.files import confirm_writable, write_atomically
from ouroboros.formats.specs import load_spec
from ouroboros.recipes.linnos import COLUMNS, SPEC_FILE, collect_reads, linnos_task


def _reads(arguments: Namespace) -> Floats:
    return collect_reads(table(each, arguments) for each in arguments.logs)


def run_linnos_collect(arguments: Namespace) -> int:
    confirm_writable(arguments.output, sources=arguments.logs)
    rows, text = _reads(arguments), io.BytesIO()
    if not len(rows):
        raise InputError("there is no read with four others before it")
    np.savetxt(text, rows, "%d", ",", header=",".join(COLUMNS), comments="")
    write_atomically(arguments.output, text.getvalue())
    median, tail = np.quantile(rows[:, -1], [0.5, 0.99])
    say(f"wrote {len(rows):,} reads; their latency is {median:,.0f} us, and {tail:,.0f} us at p99")
    return 0


def run_linnos_train(arguments: Namespace) -> int:
    from ouroboros.cli.training import confirm_outputs, train_to_file
    from ouroboros.verify.verifier import deadline_after

    deadline = deadline_after(arguments.timeout)
    sources = [*arguments.logs, arguments.spec or str(SPEC_FILE)]
    confirm_outputs(arguments, sources)
    rows = _reads(arguments)
    task = linnos_task(
        rows,
        threshold=arguments.threshold,
        specs=None if arguments.spec is None else load_spec(arguments.spec),
        weights=arguments.weights,
        seed=arguments.seed,
    )
    slow = np.mean(rows[:, -1] > (task.threshold or 0))
    say(f"a read is slow above {task.threshold:,.0f} microseconds, as {slow:.1%} of these are")
    return train_to_file(task, "int", deadline, arguments)


def run_linnos_spec(_: Namespace) -> int:
    sys.stdout.write(SPEC_FILE.read_text("utf-8"))
    return 0
