"""Splits a filter's rate between its two hashed filters for the fewest bytes, and fills them."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ouroboros import _runtime
from ouroboros.arrays import Keys

_FRONT, _BACKUP = 0, 1
_MOST_BITS = 32  # Of a fuse filter's cell.
_ROOM = 1 - 1e-9  # For the rounding of the checker's own product of rates.


class Hashed(NamedTuple):
    """As the runtime fills it. By default it is no filter, and passes everything."""

    words: Keys = np.zeros(0, np.uint64)
    probes: int = 0
    layout: int = 0
    segment_bits: int = 0
    attempt: int = 0
    rate: float = 1.0

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.layout, self.segment_bits, self.attempt


class _Split(NamedTuple):
    size: float  # In bytes, of both.
    front_bits: int
    backup_bits: int


@dataclass(frozen=True)
class Rates:
    """If the model passes `share` of the queries, front * (share + (1 - share) * backup) must be at
    most `fpr`, and the front filter's rate at most `near`. Each rate is a power of two."""

    fpr: float
    near: float

    def plain_bytes(self, count: int) -> float:
        return _runtime.fuse_cells(count) * _bits_for(self.fpr) / 8

    def blind_bytes(self, count: int) -> float:
        """What a model must beat to have learned anything. Even one that passes queries at random
        saves a little, since it uses the room between `fpr` and the next power of two."""
        shares = np.linspace(0.01, 0.99, 99).tolist()
        return min(self.learned_bytes(count, share, 1 - share) for share in shares)

    def learned_bytes(self, count: int, share: float, missed: float) -> float:
        """For a model that misses the fraction `missed` of the keys, without its weights."""
        return self._split(share, count, max(round(missed * count), 1)).size

    def plain(self, hashes: Keys, capacity: int) -> Hashed:
        return Hashed(*_runtime.plain_set(hashes, self.fpr, capacity))

    def around(self, share: float, hashes: Keys, missed: Keys) -> tuple[Hashed, Hashed]:
        split = self._split(share, len(hashes), max(len(missed), 1))
        return (
            Hashed(*_runtime.fixed_set(hashes, _FRONT, 2.0**-split.front_bits)),
            Hashed(*_runtime.fixed_set(missed, _BACKUP, 2.0**-split.backup_bits)),
        )

    def _split(self, share: float, count: int, missed: int) -> _Split:
        front_cells, backup_cells = _runtime.fuse_cells(count), _runtime.fuse_cells(missed)
        most = _bits_for(self.fpr)
        best = _Split(front_cells * most / 8, most, 0)
        for front in range(_bits_for(self.near), most):
            left = (self.fpr * 2.0**front * _ROOM - share) / (1 - share)
            if left >= 2.0**-_MOST_BITS:
                backup = _bits_for(left)
                size = (front_cells * front + backup_cells * backup) / 8
                best = min(best, _Split(size, front, backup))
        return best


def _bits_for(rate: float) -> int:
    """The least with 2^-bits <= rate."""
    return 1 - math.frexp(rate)[1]
