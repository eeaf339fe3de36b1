"""The segments as which a one-input ReLU network is served. It is piecewise linear, so a table
holds it.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ouroboros import _runtime
from ouroboros.arrays import Keys
from ouroboros.bundles.writing import encode_kind

LAST_KEY = 2**64 - 1
_ROUTER_EPSILON = 8  # One step of vector comparisons.


class Segments(NamedTuple):
    """Up to `last`, a key's prediction is top - (((last - key) << shift) * slope >> 64)."""

    last: Keys
    top: NDArray[np.int32]
    slope: NDArray[np.uint32]
    shift: NDArray[np.uint8]


def fit(keys: Keys, epsilon: int, first: int = 0, last: int = LAST_KEY) -> Segments:
    """Segments that cover `first` to `last`, within `epsilon` of the number of keys below each."""
    lasts, tops, slopes, shifts = zip(
        *_runtime.fit_segments(keys, epsilon, first, last), strict=True
    )
    return Segments(
        np.array(lasts, np.uint64),
        np.array(tops, np.int32),
        np.array(slopes, np.uint32),
        np.array(shifts, np.uint8),
    )


def line(first: int, last: int, start: float, end: float) -> Segments:
    """One segment, within 2 of a line. A falling line is held at its start, which stays inside any
    bounds that the line keeps to, since ranks never fall."""
    shift = (64 - (last - first).bit_length()) % 64
    end = max(start, end)
    slope = round((end - start) * 2 ** (64 - shift) / (last - first)) if last > first else 0
    return Segments(
        np.array([last], np.uint64),
        np.array([round(end)], np.int32),
        np.array([slope], np.uint32),
        np.array([shift], np.uint8),
    )


def join(parts: Sequence[Segments]) -> Segments:
    return Segments(*map(np.concatenate, zip(*parts, strict=True)))


def encode_index(
    segments: Segments, count: int, epsilon: int, notes: Mapping[str, object]
) -> bytes:
    """An unchecked index, with a first stage that finds a key's segment."""
    tensors: dict[str, NDArray[Any]] = {
        "key_count": np.array([count], np.uint64),
        "stage.1.epsilon": np.array([_ROUTER_EPSILON], np.uint32),
    }
    for stage, own in enumerate([fit(segments.last, _ROUTER_EPSILON), segments], 1):
        tensors |= {f"stage.{stage}.{name}": values for name, values in own._asdict().items()}
    return encode_kind("index", {"spec": f'{{"kind":"index","epsilon":{epsilon}}}'}, tensors, notes)
