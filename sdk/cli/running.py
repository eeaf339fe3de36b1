"""Runs one command, and turns however it ends into an exit status."""

import importlib
import io
import sys
import traceback
from collections.abc import Sequence
from contextlib import suppress

from ouroboros.cli.arguments import parse
from ouroboros.cli.output import STATUS, conclude, drop_unwritable, say, saying_the_log
from ouroboros.errors import InputError, Rejected


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):  # A name may be in no encoding.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status = _concluded(sys.argv[1:] if argv is None else list(argv))
        sys.stdout.flush()
        return status
    except BrokenPipeError:  # The reader has seen enough, as `head` does.
        status = 141
    except OSError as error:
        status = STATUS["error"]
        with suppress(OSError):
            say(f"error: cannot write the output: {error.strerror}")
    drop_unwritable()
    return status


def _concluded(words: list[str]) -> int:
    as_json = "--json" in words
    try:
        return _run(words)
    except Rejected as rejection:
        return conclude(as_json, "rejected", str(rejection), {"reason": rejection.reason})
    except BrokenPipeError:
        raise
    except (InputError, OSError) as error:
        drop_unwritable()
        return conclude(as_json, "error", str(error))
    except KeyboardInterrupt:
        return conclude(as_json, "unknown", "it was interrupted")
    except MemoryError:
        return conclude(as_json, "unknown", "the memory ran out")
    except Exception as error:  # Python's own status would be 1, which here means `violated`.
        for line in traceback.format_exc().splitlines():
            say(line)
        return conclude(as_json, "unknown", f"an internal error, which is a bug: {error!r}")


def _run(words: list[str]) -> int:
    """A command imports only what it uses."""
    try:
        arguments = parse(words)
    except SystemExit:  # After --help or --version.
        sys.stdout.flush()
        raise
    module = importlib.import_module(f"ouroboros.cli.{arguments.module}")
    with saying_the_log():
        return int(getattr(module, arguments.function)(arguments))
