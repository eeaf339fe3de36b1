"""Shares a batch of boxes among threads, for native code that lets go of the interpreter's lock."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import TypeVar

Answer = TypeVar("Answer")

_LEAST_WORK = 2**18  # Boxes times weights, for which a thread is worth starting.


def in_parts(
    call: Callable[[slice], Answer], boxes: int, weights: int, threads: int
) -> list[Answer]:
    """The answers for consecutive slices of the boxes. The first is found on this thread."""
    count = max(min(threads, boxes, boxes * weights // _LEAST_WORK), 1)
    first, *rest = (slice(*ends) for ends in pairwise(boxes * k // count for k in range(count + 1)))
    if not rest:
        return [call(first)]
    with ThreadPoolExecutor(len(rest)) as pool:
        others = pool.map(call, rest)
        return [call(first), *others]
