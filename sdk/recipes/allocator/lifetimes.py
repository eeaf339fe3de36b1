"""The classes of lifetime and of size, as the allocator's library reads them from a bundle."""

import numbers
import re
from collections.abc import Sequence

import numpy as np

from ouroboros.arrays import Floats, Indices
from ouroboros.errors import InputError
from ouroboros.formats.allocation_trace import Trace

LIFETIMES = ("brief", "short", "medium", "long")
DEFAULT_LIMITS = (10, 1000, 60_000)  # Milliseconds.
MOST_SIZE_BITS = 21


def not_a_lifetime_model() -> InputError:
    return InputError("the bundle does not come from `ouroboros allocator train`")


def confirm_limits(limits: Sequence[int]) -> None:
    whole = len(limits) == 3 and all(isinstance(each, numbers.Integral) for each in limits)
    if not whole or not 0 < limits[0] < limits[1] < limits[2] < 2**48:
        raise InputError(f"the limits must be three rising numbers of milliseconds, not {limits}")


def output_names(limits: Sequence[int]) -> list[str]:
    return [*(f"{name}<{ms}ms" for name, ms in zip(LIFETIMES, limits, strict=False)), LIFETIMES[-1]]


def limits_in(outputs: Sequence[str]) -> list[int]:
    limits = [int(each) for name in outputs for each in re.findall(r"<([0-9]{1,15})ms$", name)]
    if len(outputs) != len(LIFETIMES) or list(outputs) != output_names(limits):
        raise not_a_lifetime_model()
    return limits


def lifetimes_of(milliseconds: Floats, limits: Sequence[int]) -> Indices:
    return np.searchsorted(limits, milliseconds, "right")


def size_bits_of(sizes: Floats) -> Indices:
    return np.searchsorted(2 ** np.arange(1, MOST_SIZE_BITS), sizes) + 1


def size_input(trace: Trace) -> str:
    return f"size_bits@{trace.program}"


def tally(trace: Trace, limits: Sequence[int]) -> Indices:
    """(stacks, size bits, lifetimes): how many objects there are of each."""
    counts = np.zeros((len(trace.stacks), MOST_SIZE_BITS + 1, len(LIFETIMES)), np.int64)
    cells = trace.stack, size_bits_of(trace.size), lifetimes_of(trace.milliseconds, limits)
    np.add.at(counts, cells, 1)
    return counts
