"""Lets a run stop at its next step, and save its state, when it is asked to end."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_ENDING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@contextmanager
def interruptible(interrupted: threading.Event, has_state: bool) -> Iterator[None]:
    """A signal that would raise KeyboardInterrupt sets the event instead; a second Ctrl-C raises.
    With
    `has_state`, so does one that would end the process, which it then does as this block ends."""
    usual = [signal.default_int_handler, *[signal.SIG_DFL] * has_state]
    is_main = threading.current_thread() is threading.main_thread()
    before = {k: signal.getsignal(k) for k in _ENDING if is_main and signal.getsignal(k) in usual}
    fatal = []

    def stop(number: int, _: object) -> None:
        interrupted.set()
        if number == signal.SIGINT:  # The others often come twice, to a process and to its group.
            signal.signal(number, before[signal.SIGINT])
        if before[signal.Signals(number)] == signal.SIG_DFL:
            fatal.append(number)

    for number in before:
        signal.signal(number, stop)
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
        if fatal:
            signal.raise_signal(fatal[0])
