"""Convolutions and pooling, along the dimensions after the first two."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ouroboros.arrays import Indices
from ouroboros.errors import InputError
from ouroboros.formats.building import PADDING
from ouroboros.formats.chain import Chain
from ouroboros.formats.operations import largest
from ouroboros.graph.sparse import MAX_SPARSE_WIDTH


@dataclass(frozen=True)
class Window:
    """Each sequence has an entry for each dimension. With `ceil`, the last window may stick out."""

    sizes: Sequence[int]
    strides: Sequence[int]
    dilations: Sequence[int]
    before: Sequence[int]
    after: Sequence[int]
    ceil: bool = False

    def places(self, chain: Chain, copies: int = 1) -> list[Indices]:
        """For each dimension: (windows, size), from minus the padding on."""
        lists = self.sizes, self.strides, self.dilations, self.before, self.after
        if (
            any(len(each) != len(chain.shape) - 2 for each in lists)
            or min(min(each, default=0) for each in lists[:3]) < 1
        ):
            raise InputError(f"its window does not fit values of shape {chain.shape}")
        counts = []
        for length, size, stride, dilation, before, after in zip(
            chain.shape[2:], *lists, strict=True
        ):
            room = length + before + after - (size - 1) * dilation - 1
            count = (room + (stride - 1) * self.ceil) // stride + 1
            counts.append(count - (self.ceil and (count - 1) * stride >= length + before))
        if not (min(counts) > 0 and math.prod(counts) <= MAX_SPARSE_WIDTH):
            raise InputError(f"it must have 1 to {MAX_SPARSE_WIDTH} windows, not {counts}")
        chain.built.confirm_room(math.prod([*chain.shape[:2], *counts, *self.sizes, copies]))
        return [
            np.arange(count)[:, None] * stride + np.arange(size) * dilation - before
            for count, size, stride, dilation, before, _ in zip(counts, *lists, strict=True)
        ]


def _patches(numbers: Indices, places: Sequence[Indices]) -> Indices:
    """(batch, channels, *windows, all of a window), with PADDING for what is outside."""
    count = len(places)
    padded = np.pad(numbers, [(0, 0)] * 2 + [(0, 1)] * count, constant_values=PADDING)
    picks: list[Any] = [slice(None), slice(None)]
    for k, (own, length) in enumerate(zip(places, numbers.shape[2:], strict=True)):
        others = [axis for axis in range(2 * count) if axis not in (k, count + k)]
        picks.append(np.expand_dims(np.where((own >= 0) & (own < length), own, -1), others))
    found = padded[tuple(picks)]
    return np.asarray(found.reshape(*found.shape[: 2 + count], -1))


def convolve(
    chain: Chain, weight: ArrayLike, bias: ArrayLike | None, window: Window, groups: int
) -> None:
    kernels = np.asarray(weight)
    if (
        kernels.ndim != len(chain.shape)
        or kernels.shape[1] * groups != chain.shape[1]
        or len(kernels) % groups
    ):
        raise InputError(
            f"kernels of shape {kernels.shape} do not fit values of shape {chain.shape}"
        )
    places, ones = window.places(chain, len(kernels) // groups), [1] * (kernels.ndim - 2)
    patches = _patches(chain.own_numbers(), places)
    batch, _, *windows, _ = patches.shape
    patches = np.moveaxis(patches.reshape(batch, groups, -1, *patches.shape[2:]), 2, -2)
    patches = patches.reshape(batch, groups, *windows, -1).repeat(len(kernels) // groups, axis=1)
    chain.combine(patches, kernels.reshape(len(kernels), *ones, -1), takes_norm=True)
    if bias is not None:
        chain.add(np.reshape(bias, (-1, *ones)))


def _inside(chain: Chain, places: Sequence[Indices]) -> Indices:
    patches = _patches(chain.numbers(), places)
    if (patches == PADDING).all(axis=-1).any():
        raise InputError("a window holds nothing but padding")
    return patches


def average_pool(chain: Chain, window: Window, counts_padding: bool) -> None:
    places, counts = window.places(chain), np.ones(())
    for own, length, after in zip(places, chain.shape[2:], window.after, strict=True):
        counted = own < length + after if counts_padding else (own >= 0) & (own < length)
        counts = np.multiply.outer(counts, counted.sum(axis=1))
    chain.combine(_inside(chain, places), 1)
    chain.divide(counts)


def max_pool(chain: Chain, window: Window) -> None:
    patches = _inside(chain, window.places(chain))
    largest(chain, np.where(patches == PADDING, patches.max(axis=-1, keepdims=True), patches))
