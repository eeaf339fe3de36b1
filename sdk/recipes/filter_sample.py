"""Divides a sample of real queries into parts to learn from, to prove on, and to measure on.

Queries that are keys are left out, and one that is repeated counts each time. A random fifth is
held back, only to measure the finished filter. Another fifth, up to 65,536, is *stated*: it chooses
the features and the threshold, and the share is proved on it. The rest, up to 262,144, fit the
weights. The stated share is two standard deviations above the one that was counted, and the rate is
planned for 0.95 of `fpr`.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ouroboros import _runtime
from ouroboros.arrays import Keys
from ouroboros.errors import InputError
from ouroboros.formats.tables.filter_keys import FilterKeys

_MOST_TAUGHT, _MOST_STATED = 2**18, 2**16
_MOST_BYTES = 2**22  # Of the texts in either of those parts.


@dataclass(frozen=True, eq=False)
class Sample:
    """Of non-members. A query that is repeated counts each time."""

    taught: FilterKeys  # The model's weights are fitted to these.
    stated: FilterKeys  # Its shape and threshold are chosen on these, and its share is proved.
    held_back: FilterKeys  # Nothing depends on these.
    members: int  # Queries that were left out because they are keys.

    def tensors(self) -> dict[str, NDArray[Any]]:
        numbers, integers, content, offsets = self.stated
        words = np.zeros(0, np.uint64) if integers is None else integers
        return {
            "sample.numbers": numbers.ravel(),
            "sample.words": words if offsets is None else offsets[1:],
            "sample.bytes": np.zeros(0, np.uint8) if content is None else content,
        }


def divide(queries: FilterKeys, key_hashes: Keys, seed: int) -> Sample:
    """At random: a fifth is held back, and at most a fifth is stated."""
    if (faulty := np.isnan(queries.numbers).any(axis=1)).any():
        raise InputError(f"the query at position {faulty.argmax()} (from 0) holds a NaN")
    others = np.flatnonzero(~np.isin(_runtime.hashes_of(queries, seed), key_hashes))
    if not len(others):
        raise InputError("the sample has no query that is not a key: give real non-members")
    order, fifth = np.random.default_rng(seed).permutation(others), -(-len(others) // 5)
    stated = at_most(queries, order[fifth:], min(fifth, _MOST_STATED))
    return Sample(
        to_learn_from(queries, order[fifth + len(stated.numbers) :]),
        stated,
        queries.take(order[:fifth]),
        len(queries.numbers) - len(others),
    )


def to_learn_from(keys: FilterKeys, order: NDArray[np.intp]) -> FilterKeys:
    return at_most(keys, order, _MOST_TAUGHT)


def at_most(keys: FilterKeys, order: NDArray[np.intp], count: int) -> FilterKeys:
    """The first of those in `order`, and fewer if they are long texts."""
    if keys.offsets is not None:
        ends = np.cumsum(np.diff(keys.offsets)[order[:count]])
        count = int(np.searchsorted(ends, _MOST_BYTES)) + 1 if len(ends) else 0
        count = min(count, len(ends))
    return keys.take(order[:count])
