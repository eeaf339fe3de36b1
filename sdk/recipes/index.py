"""Builds a learned index, to an error bound or a byte budget."""

from collections.abc import Sequence
from concurrent.futures import Executor

import numpy as np
from numpy.typing import ArrayLike

from ouroboros.arrays import Keys
from ouroboros.bundles.index import Index, check_index
from ouroboros.errors import InputError
from ouroboros.files import PathLike
from ouroboros.formats.tables.keys import MAX_KEYS, keys_from
from ouroboros.recipes.segments import encode_index, fit

DEFAULT_EPSILON = 16
MAX_EPSILON = 2**20
_LEAST_FOR_A_BUDGET = 8  # A narrower window is searched no faster.


def build_index(
    keys: PathLike | ArrayLike,
    *,
    epsilon: int | None = None,
    max_bytes: int | None = None,
    hidden: Sequence[int] | None = None,
    executor: Executor | None = None,
) -> Index:
    """`keys` is a sorted array or a key file. The index has the error bound `epsilon`, or the least
    power of two that fits in `max_bytes`, and its checker has accepted it.

    With `hidden`, the widths of the two stages, networks of those shapes are trained, which needs
    torch; those of the second stage on the `executor`. Otherwise the weights are those of a fitted
    spline, which is smaller and far sooner made.
    """
    if max_bytes is not None and (epsilon is not None or hidden is not None):
        raise InputError("a byte budget chooses the size itself: give no epsilon or widths with it")
    epsilon = DEFAULT_EPSILON if epsilon is None else epsilon
    if not isinstance(epsilon, int | np.integer) or not 1 <= epsilon <= MAX_EPSILON:
        raise InputError(f"epsilon must be a whole number from 1 to {MAX_EPSILON:,}, not {epsilon}")
    epsilon = int(epsilon)
    own = keys_from(keys)
    _confirm_sorted(own)
    if hidden is not None:
        from ouroboros.recipes.index_networks import train_stages

        segments, notes = train_stages(own, epsilon, hidden, executor)
        return check_index(encode_index(segments, len(own), epsilon, notes), own)
    if max_bytes is None:
        return _fitted(own, epsilon)
    epsilon = _LEAST_FOR_A_BUDGET
    while (index := _fitted(own, epsilon)).nbytes > max_bytes:
        if epsilon >= min(len(own), MAX_EPSILON):
            raise InputError(f"no index fits in {max_bytes:,} bytes: the least is {index.nbytes:,}")
        epsilon *= 2
    return index


def _fitted(keys: Keys, epsilon: int) -> Index:
    segments = fit(keys, epsilon)
    notes = {"weights": "spline", "segments": len(segments.last)}
    return check_index(encode_index(segments, len(keys), epsilon, notes), keys)


def _confirm_sorted(keys: Keys) -> None:
    if not 0 < len(keys) <= MAX_KEYS:
        raise InputError(f"an index is over 1 to {MAX_KEYS:,} keys, and there are {len(keys):,}")
    if (falls := keys[1:] < keys[:-1]).any():
        at = int(falls.argmax()) + 1
        raise InputError(
            f"the keys are not sorted: {keys[at]} at position {at} (from 0) follows {keys[at - 1]}"
        )
