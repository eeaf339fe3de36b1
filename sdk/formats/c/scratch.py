"""Where exported C keeps the values of one row."""

from typing import NamedTuple

import numpy as np

from ouroboros.arrays import Indices
from ouroboros.errors import InputError
from ouroboros.graph.network import Network
from ouroboros.graph.sparse import Max, Pair, Sparse

_MOST_PLACES = 1 << 16


class Step(NamedTuple):
    """A node's places in the scratch. A dense one reads from `start`, where it may first gather
    `spans`, as (start, length). Each sum of another reads its row of `places`. All write from
    `end`."""

    node: int
    start: int
    end: int
    spans: Indices
    places: Indices


def lay_out(network: Network) -> tuple[list[Step], int]:
    """The nodes that must run, and the size of the scratch. Values keep their place until the last
    node that reads them has run."""
    nodes, firsts = network.nodes, np.cumsum(network.widths)
    reads = [node.reads(first) for node, first in zip(nodes, firsts.tolist(), strict=False)]
    last_reader = np.zeros(len(firsts), np.int64)
    for k, values in enumerate(reads):
        last_reader[firsts.searchsorted(values, "right")] = k
    held, room = list[tuple[int, int, int]](), 0  # Each is (start, end, until).

    def take(width: int, now: int, until: int) -> int:
        nonlocal room
        held[:], start = sorted(each for each in held if each[2] >= now), 0
        for first, end, _ in held:
            if start + width <= first:
                break
            start = end
        held.append((start, start + width, max(now, until)))
        room = max(room, start + width)
        return start

    steps, nothing = [], np.zeros((0, 0), np.int64)
    place = np.arange(firsts[-1]) + take(network.widths[0], 0, last_reader[0])
    for k, node in enumerate(nodes):
        if k + 1 < len(nodes) and isinstance(nodes[k + 1], Max):  # Only the proof needs it.
            continue
        start, spans, places = 0, nothing, nothing
        if isinstance(node, Sparse):
            places = place[node.columns[:, :2] if isinstance(node, Pair) else node.columns]
        else:
            own = place[reads[k]]
            runs, start = np.flatnonzero(np.diff(own, prepend=-2) != 1), int(own[0])
            if len(runs) > 1:
                spans, start = (
                    np.c_[own[runs], np.diff(runs, append=len(own))],
                    take(len(own), k, k),
                )
        end = take(len(node.bias), k, last_reader[k + 1])
        place[firsts[k] : firsts[k + 1]] = end + np.arange(len(node.bias))
        steps.append(Step(k, start, end, spans, places))
    if room > _MOST_PLACES:
        raise InputError(f"the network needs more than {_MOST_PLACES:,} values of a row at once")
    return steps, room
