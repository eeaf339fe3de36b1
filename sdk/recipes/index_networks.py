"""Trains an index as two stages of networks, and tabulates them.

The first network sends each key to one of several networks of the second stage. The training loop
proves each of those over its own keys, and the index's checker then proves the table that runs.
"""

import math
import threading
from collections.abc import Sequence
from concurrent.futures import Executor
from functools import partial
from itertools import pairwise

import numpy as np

from ouroboros.arrays import Floats, Keys
from ouroboros.errors import InputError, confirm_torch
from ouroboros.graph.network import Network, in_doubles
from ouroboros.recipes.segments import LAST_KEY, Segments, fit, join, line
from ouroboros.specs.kinds import Reachability
from ouroboros.specs.spec_set import SpecSet
from ouroboros.task import Task
from ouroboros.workers import Calls

_MOST_LEAVES = 64
_ERRORS_IN_A_LEAF = 16  # A leaf has about this many times epsilon keys.
_LEAST_EPSILON = 32
_SPARE = 4  # Of epsilon, for tabulating.
_MOST_ROWS = 2**17
_STEPS = 1000
_MOST_ROUNDS = 12


class _GiveUp(Exception):
    pass


def train_stages(
    keys: Keys, epsilon: int, hidden: Sequence[int], executor: Executor | None
) -> tuple[Segments, dict[str, object]]:
    """The segments, and notes. A spline takes the place of any network that is not proved."""
    if not isinstance(hidden, list | tuple) or len(hidden) != 2:
        raise InputError("give two widths, one for each stage")
    if epsilon < max(_LEAST_EPSILON, len(keys) // (_MOST_LEAVES * 64)):
        least = max(_LEAST_EPSILON, len(keys) // (_MOST_LEAVES * 64))
        raise InputError(f"for these keys, trained networks need an epsilon of {least:,} or more")
    confirm_torch()
    low, high = int(keys[0]), int(keys[-1])
    spans = leaf_spans(keys, epsilon, hidden[0])
    tasks = [leaf_task(keys, first, last, epsilon - _SPARE, hidden[1]) for first, last in spans]
    parts, splines = [line(0, low, 0, 0)], 0
    for (first, last), network in zip(spans, _train_all(tasks, executor), strict=True):
        splines += network is None
        parts.append(
            _tabulate(network, first, last) if network else fit(keys, epsilon, first, last)
        )
    trained = len(parts) - 1 - splines
    if high < LAST_KEY:
        parts.append(line(high + 1, LAST_KEY, len(keys), len(keys)))
    segments = join(parts)
    notes: dict[str, object] = {"weights": "trained", "stages": "1-{}-1, 1-{}-1".format(*hidden)}
    notes |= {
        "networks": trained,
        "splines_in_their_place": splines,
        "segments": len(segments.last),
    }
    return segments, notes


def leaf_spans(keys: Keys, epsilon: int, width: int) -> list[tuple[int, int]]:
    """The first and the last key of each network of the second stage."""
    leaves = min(-(-len(keys) // (_ERRORS_IN_A_LEAF * epsilon)), _MOST_LEAVES)
    cuts = _route(keys, leaves, width) if leaves > 1 else []
    return [(a + 1, b) for a, b in pairwise(sorted({int(keys[0]), *cuts, int(keys[-1])}))]


def _route(keys: Keys, leaves: int, width: int) -> list[int]:
    """The keys at which the first network's output first reaches each leaf's share."""
    low, high = int(keys[0]) + 1, int(keys[-1])
    (network,) = _train_all([leaf_task(keys, low, high, len(keys) // leaves, width)], None)
    if network is None:
        return [int(keys[len(keys) * k // leaves]) for k in range(1, leaves)]
    places = _bends(network)
    reached = np.maximum.accumulate(_outputs(network, places))
    cuts = np.interp(len(keys) * np.arange(1, leaves) / leaves, reached, places)
    return [min(low + int(cut * (high - low)), high) for cut in cuts]


def leaf_task(keys: Keys, first: int, last: int, epsilon: int, width: int) -> Task | None:
    """From (key - first) / (last - first) to the key's rank, unless no network could do it."""
    if last <= first:
        return None
    own = keys[_ranks(keys, [first])[0] : _ranks(keys, [last])[0]]
    # Between two edges the rank moves by a quarter of epsilon, or by a run of equal keys.
    edges = sorted({first, *own[:: max(epsilon // 4, 1)].tolist(), last})
    ranks = _ranks(keys, edges)
    places = (np.array(edges, np.uint64) - np.uint64(first)) / float(last - first)
    if np.diff(ranks).max() > epsilon or np.diff(places).min() < 2.0**-20:
        return None
    specs = [
        Reachability(f"{most - epsilon} <= rank <= {least + epsilon}", when={"place": ends})
        for ends, (least, most) in zip(pairwise(places.tolist()), pairwise(ranks), strict=True)
    ]
    rows = np.r_[own[:: len(own) // _MOST_ROWS + 1], np.array(edges, np.uint64)]
    data = {"place": (rows - np.uint64(first)) / float(last - first), "rank": _ranks(keys, rows)}
    spec_set = SpecSet({"place": (0, 1)}, "rank", specs)
    return Task(spec_set, data, "rank", hidden=(width,), plain=True, steps=_STEPS, holdout=0)


def _train_all(tasks: Sequence[Task | None], executor: Executor | None) -> list[Network | None]:
    """Here, one at a time: small steps in torch hold the interpreter's lock."""
    networks: list[Network | None] = [None] * len(tasks)
    with Calls[int, Network | None](executor, 1) as calls:
        abandoned = threading.Event()
        for k, task in enumerate(tasks):
            if task:
                calls.start(k, partial(_train, task, None if executor else abandoned))
        try:
            while calls:
                for k, network in calls.finished():
                    networks[k] = network
        finally:
            abandoned.set()
    return networks


def _train(task: Task, abandoned: threading.Event | None) -> Network | None:
    from ouroboros.train import Progress, train

    def limit(progress: Progress) -> None:  # By rounds and not by the clock, so that runs repeat.
        if progress.round > _MOST_ROUNDS or (abandoned and abandoned.is_set()):
            raise _GiveUp

    try:
        result = train(task, timeout=math.inf, on_progress=limit)
    except _GiveUp:
        return None
    assert isinstance(result.network, Network)
    return result.network


def _ranks(keys: Keys, queries: Sequence[int] | Keys) -> list[int]:
    return list(np.searchsorted(keys, np.asarray(queries, np.uint64)).tolist())


def _bends(network: Network) -> Floats:
    """The places from 0 to 1 between which the network is linear."""
    weight, bias = network.layers[0].weight[:, 0].astype(np.float64), network.layers[0].bias
    places = network.centre[0] - bias[weight != 0] / weight[weight != 0]
    return np.unique(np.clip(np.r_[0, places, 1], 0, 1))


def _outputs(network: Network, places: Floats) -> Floats:
    """With no float32 rounding, which the proof covers as one of its cases."""
    return in_doubles(network, places[:, None])[:, 0]


def _tabulate(network: Network, first: int, last: int) -> Segments:
    span = last - first
    lasts = sorted({min(int(place * span), span) for place in _bends(network)[1:-1]} | {span})
    firsts = [0, *(each + 1 for each in lasts[:-1])]
    starts, ends = (_outputs(network, np.array([k / span for k in at])) for at in (firsts, lasts))
    pieces = zip(firsts, lasts, starts.tolist(), ends.tolist(), strict=True)
    return join([line(first + a, first + b, start, end) for a, b, start, end in pieces])
