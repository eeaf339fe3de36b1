"""Runs parts of a computation on a `concurrent.futures` executor: threads here, or a cluster."""

import os
import time
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any, Generic, TypeVar

from ouroboros.errors import InputError

Key = TypeVar("Key")
Answer = TypeVar("Answer")

_PATIENCE = 0.05  # Seconds, between looks at the clock and at Ctrl-C.
_SILENCE = 0.5  # Seconds with no answer, after which a cluster is asked whether it has workers.


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Calls(Generic[Key, Answer]):
    """Calls in flight. Each must be picklable, and safe to repeat: one that a given executor loses,
    or cannot run, is run here instead. With no executor, all run on `threads` threads here."""

    def __init__(self, executor: Executor | None, threads: int) -> None:
        if executor is not None and not isinstance(executor, Executor):
            raise InputError(f"expected a concurrent.futures.Executor, not {type(executor)}")
        self._given, self._here = executor, ThreadPoolExecutor(threads)
        self._heard = time.monotonic()
        self._pending: dict[Future[Answer], tuple[Key, Callable[[], Answer] | None]] = {}

    def __enter__(self) -> "Calls[Key, Answer]":
        return self

    def __exit__(self, *_: object) -> None:
        """Waits for calls that have started here, and leaves those elsewhere to end alone."""
        for future in self._pending:
            future.cancel()
        self._here.shutdown()

    def __len__(self) -> int:
        return len(self._pending)

    def start(self, key: Key, call: Callable[[], Answer]) -> None:
        try:
            if self._given is not None:
                self._pending[self._given.submit(call)] = key, call
                return
        except Exception:  # Each kind of executor has its own, for when it is broken.
            self._given = None
        self._pending[self._here.submit(call)] = key, None

    def finished(self) -> Iterator[tuple[Key, Answer]]:
        """Those that end within a moment."""
        if wait(self._pending, _PATIENCE, FIRST_COMPLETED).done:
            self._heard = time.monotonic()
        elif self._given is not None and time.monotonic() - self._heard > _SILENCE:
            if _has_no_workers(self._given):
                self._given = None
                for future, (_, again) in self._pending.items():
                    if again:
                        future.cancel()
            self._heard = time.monotonic()
        for future in [each for each in self._pending if each.done()]:
            key, again = self._pending.pop(future)
            if again and (future.cancelled() or future.exception()):
                self._pending[self._here.submit(again)] = key, None
            else:
                yield key, future.result()


def _has_no_workers(executor: Executor) -> bool:
    """Dask keeps calls waiting for a new worker, for ever. Other executors fail them."""
    if (client := getattr(executor, "_client", None)) is None:
        return False
    try:
        return not client.nthreads(callback_timeout=2)
    except Exception:  # The scheduler is gone too.
        return True


@contextmanager
def cluster(address: str | None) -> Iterator[tuple[Executor | None, int | None]]:
    """The executor of a Dask scheduler, and how many calls keep its workers busy."""
    if address is None:
        yield None, None
        return
    if find_spec("distributed") is None:
        raise InputError("a scheduler needs Dask: install this package with its extra, `cluster`")
    import distributed

    try:
        client: Any = distributed.Client(address, timeout=10, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    with client:
        threads = sum(client.nthreads().values())
        if not threads:
            raise InputError(f"the scheduler at {address} has no workers")
        try:
            client.run(cores)
        except Exception as error:
            raise InputError(f"install this package on every worker: {error}") from None
        yield client.get_executor(pure=False), min(2 * threads, 1024)
