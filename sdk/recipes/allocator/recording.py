"""Runs a program under the allocator's library."""

import os
import signal
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from ouroboros.errors import InputError
from ouroboros.files import PathLike, confirm_writable
from ouroboros.formats.allocation_trace import may_hold_a_trace
from ouroboros.installation import prefix


def preloading() -> dict[str, str]:
    """What to add to a program's environment."""
    library = prefix() / "lib" / "libouroboros_malloc.so"
    if not library.exists():
        raise InputError("the allocator is built only on 64-bit Linux with glibc")
    if not {" ", ":"} & set(str(library)):
        return {"LD_PRELOAD": str(library)}
    # LD_PRELOAD is cut at each space, and has no way to quote one.
    folders = filter(None, [str(library.parent), os.environ.get("LD_LIBRARY_PATH")])
    return {"LD_PRELOAD": library.name, "LD_LIBRARY_PATH": ":".join(folders)}


def record(command: Sequence[str], path: PathLike, period: int) -> int:
    """Keeps the trace of the process that allocated most, and returns the command's exit status."""
    if not 1 <= period < 2**32:
        raise InputError(f"the period must be from 1 to below 2^32, not {period}")
    confirm_writable(path, sources=command)
    if not may_hold_a_trace(path):
        raise InputError(
            f"cannot write {path}: it exists and is no trace, so the command may need it"
        )
    target = Path(path).resolve()
    with tempfile.TemporaryDirectory(prefix=".trace-", dir=target.parent) as folder:
        settings = preloading() | {"OURO_MALLOC_TRACE": folder, "OURO_MALLOC_PERIOD": str(period)}
        try:
            process = subprocess.Popen(command, env=os.environ | settings)
        except OSError as error:
            raise InputError(f"cannot run {command[0]}: {error.strerror}") from None
        with _signals_for(process):
            status = process.wait()
        traces = [(file.read_bytes().count(b"\nnew "), file) for file in Path(folder).iterdir()]
        if not traces:
            raise InputError(f"{command[0]} wrote no trace: it may be static, or setuid")
        samples, fullest = max(traces)
        if not samples:
            raise InputError(
                f"no allocation was sampled before {command[0]} ended with status {status}: keep "
                "it in the foreground, and if it links its own malloc, it cannot be traced"
            )
        if not may_hold_a_trace(target):
            kept = fullest.replace(target.with_name(f"{target.name}{Path(folder).name}"))
            raise InputError(f"the command itself wrote {path}, so the trace is in {kept}")
        fullest.replace(target)
    return status


@contextmanager
def _signals_for(process: subprocess.Popen[bytes]) -> Iterator[None]:
    """Ending the command is the usual way to end a recording. Ctrl-C reaches it by itself."""
    before = {
        signal.SIGINT: signal.signal(signal.SIGINT, signal.SIG_IGN),
        signal.SIGTERM: signal.signal(signal.SIGTERM, lambda *_: process.terminate()),
    }
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
