"""init."""

import shlex
from argparse import Namespace
from pathlib import Path

from ouroboros.cli.given import table
from ouroboros.cli.output import say
from ouroboros.errors import InputError
from ouroboros.files import confirm_writable, write_atomically
from ouroboros.recipes.first_task import draft_task


def run_init(arguments: Namespace) -> int:
    output = Path(arguments.output or "task.toml")
    if arguments.output is None and output.exists():
        raise InputError(f"{output} exists already: name the file to write with -o")
    confirm_writable(output, sources=[arguments.data])
    text = draft_task(table(arguments.data, arguments), arguments.target, folder=output.parent)
    write_atomically(output, text.encode())
    say(f"wrote {output}; read its specs, and then:")
    say(f"  {shlex.join(['ouroboros', 'train', str(output), '-o', 'model.ouro'])}")
    return 0
