"""Builds a learned index, to an error bound or a byte budget."""

from collections.abc import Sequence
from concurrent.futures import Executor

import numpy as np
from numpy.typing import ArrayLike

from ouroboros import _runtime
from ouroboros.bundles.index import Index, check_index
from ouroboros.bundles.loading import translated
from ouroboros.errors import InputError, choice
from ouroboros.files import PathLike
from ouroboros.formats.tables.index_keys import KEY_TYPES, IndexKeys, index_keys, type_of
from ouroboros.formats.tables.keys import MAX_KEYS
from ouroboros.recipes.segments import encode_index

DEFAULT_EPSILON = 16
MAX_EPSILON = 2**20
_LEAST_FOR_A_BUDGET = 8  # A narrower window is searched no faster.


def build_index(
    keys: PathLike | ArrayLike,
    *,
    key_type: str | None = None,
    epsilon: int | None = None,
    max_bytes: int | None = None,
    hidden: Sequence[int] | None = None,
    executor: Executor | None = None,
) -> Index:
    """`keys` is a sorted array or a key file. The index has the error bound `epsilon`, or the least
    power of two that fits in `max_bytes`, and its checker has accepted it. `key_type` is `uint64`,
    `int64`, `float64` or `text`. By default it is the first of those that holds the keys; for a
    file or a data frame, `uint64`.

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
    key_type = type_of(keys) if key_type is None else choice("type of key", key_type, KEY_TYPES)
    own = index_keys(keys, key_type)
    _confirm_sorted(own)
    if hidden is not None:
        if key_type != "uint64" or isinstance(own, list):
            raise InputError("networks are trained for uint64 keys only: leave out the widths")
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


def _fitted(keys: IndexKeys, epsilon: int) -> Index:
    with translated():
        built = _runtime.Index.build(keys, epsilon)
    return Index(built.serialize(), built)


def _confirm_sorted(keys: IndexKeys) -> None:
    """The runtime does too, but does not show the keys."""
    if not 0 < len(keys) <= MAX_KEYS:
        raise InputError(f"an index is over 1 to {MAX_KEYS:,} keys, and there are {len(keys):,}")
    if isinstance(keys, np.ndarray) and (falls := keys[1:] < keys[:-1]).any():
        at = int(falls.argmax()) + 1
        raise InputError(
            f"the keys are not sorted: {keys[at]} at position {at} (from 0) follows {keys[at - 1]}"
        )
