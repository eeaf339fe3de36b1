"""Chooses the few pieces of code whose presence on a stack says most about a lifetime."""

import numpy as np

from ouroboros.arrays import Flags, Floats, Indices

_LEAST_GAIN = 0.001  # In nats for each object.


def choose_features(member: Flags, weight: Floats, given: int, most: int) -> list[int]:
    """Columns of `member` (stacks, codes): the first `given`, and then greedily by the entropy that
    they remove. `weight` is (stacks, sizes, lifetimes). A tie goes to the earlier column."""
    chosen = list(range(given))
    weight = weight / weight.sum()
    # Entropy counts both with the size and without, because sizes change with the workload.
    weight = np.concatenate([weight, weight.sum(axis=1, keepdims=True)], axis=1)
    stack, size = np.nonzero(weight.any(axis=2))
    cells, holds = weight[stack, size], member[stack]
    while len(chosen) < most:
        alike = np.unique(np.c_[size, holds[:, chosen]], axis=0, return_inverse=True)[1].ravel()
        gains = np.zeros(member.shape[1])
        for group in _groups(alike):
            whole, inside = cells[group].sum(axis=0), holds[group].T @ cells[group]
            gains += _entropy(whole) - _entropy(inside) - _entropy(whole - inside)
        if not len(gains) or gains.max() < _LEAST_GAIN:
            break
        chosen.append(int(np.argmax(gains >= 0.999 * gains.max())))
    return chosen


def _groups(labels: Indices) -> list[Indices]:
    order = np.argsort(labels, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)


def _entropy(weight: Floats) -> Floats:
    """Times the total weight."""
    weight = np.maximum(weight, 1e-300)
    entropy: Floats = (weight * np.log(weight.sum(axis=-1, keepdims=True) / weight)).sum(axis=-1)
    return entropy
