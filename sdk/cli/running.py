"""Runs one command, and turns however it ends into an exit status."""

import atexit
import gc
import importlib
import io
import os
import sys
import traceback
from argparse import Namespace
from collections.abc import Callable, Sequence
from contextlib import suppress
from types import ModuleType

from ouroboros.cli.arguments import parse
from ouroboros.cli.output import STATUS, conclude, drop_unwritable, say, saying_the_log
from ouroboros.errors import InputError, Rejected

_Importer = Callable[[Namespace], ModuleType]


def main(argv: Sequence[str] | None = None) -> int:
    return _status_of(sys.argv[1:] if argv is None else list(argv), _imported)


def program() -> int:
    """As `main`, in a process that does nothing else, and so may be set up for a short run. What
    the imports make stays to the end, so it is neither searched for garbage nor taken apart."""
    statuses: list[int] = []
    atexit.register(_leave, statuses)  # So it comes after the handlers of all libraries.
    gc.disable()
    statuses.append(_status_of(sys.argv[1:], _imported_first))
    return statuses[0]


def _leave(statuses: list[int]) -> None:
    if statuses:
        drop_unwritable()  # It flushes what can be written.
        os._exit(statuses[0])


def _imported(arguments: Namespace) -> ModuleType:
    """A command imports only what it uses."""
    return importlib.import_module(f"ouroboros.cli.{arguments.module}")


def _imported_first(arguments: Namespace) -> ModuleType:
    # Or numpy starts a thread for each core as it loads. A loop's matrices are too small for that.
    if getattr(arguments, "threads", None) == 1 or arguments.module == "loops":
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    module = _imported(arguments)
    gc.freeze()
    gc.enable()
    return module


def _status_of(words: list[str], importer: _Importer) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):  # A name may be in no encoding.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status = _concluded(words, importer)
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


def _concluded(words: list[str], importer: _Importer) -> int:
    as_json = "--json" in words
    try:
        return _run(words, importer)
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


def _run(words: list[str], importer: _Importer) -> int:
    try:
        arguments = parse(words)
    except SystemExit:  # After --help or --version.
        sys.stdout.flush()
        raise
    module = importer(arguments)
    with saying_the_log():
        return int(getattr(module, arguments.function)(arguments))
