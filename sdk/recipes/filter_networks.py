"""Finds a filter's network: trains it, sets its threshold, and proves the share that it passes.

The network sees the columns, or the user's features, or a uint64 key's cell, of up to 2^23 over the
keys' range. Networks get wider for as long as they save bytes. A key counts as passed only if its
score is above a rounding term that covers any order of summation. All others go into the backup, as
do keys outside the box.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ouroboros.arrays import Floats
from ouroboros.bundles.model import Model, load
from ouroboros.errors import Rejected
from ouroboros.graph.dense import Layer
from ouroboros.graph.network import Network
from ouroboros.recipes.filter_budget import Rates
from ouroboros.recipes.filter_queries import MILLION, Queries
from ouroboros.task import Task
from ouroboros.verify.measure import Measure
from ouroboros.verify.outcome import Budget
from ouroboros.verify.search import record, search

SHAPES = ((8, 8, 8), (16, 16, 16), (32, 32, 32))

_SAMPLES = 2**18
_STEPS = 9000
_WEIGHTS_AT_MOST = 0.06  # Of the best size so far, for a wider network to be worth a try.
_GAP = 1.015  # The share to prove, over the sampled one. A closer proof has more boxes.
_BOXES = (2**11, 2**17)  # One for each key, so that the certificate grows with the filter.
_CLEAR = 1e-3  # A threshold is this far above a sampled score, which many queries may share.


@dataclass(frozen=True, eq=False)
class Candidate:
    network: Network  # With its threshold at 0.
    share: float  # What should be provable.
    size: float  # Of the whole filter.


def weight_bytes(inputs: int, hidden: Sequence[int]) -> int:
    """As the runtime packs them."""
    width = max(8, 1 << (max(hidden) - 1).bit_length())
    return 4 * width * (2 + inputs + (len(hidden) - 1) * (1 + width)) + 24 * inputs


class Search:
    def __init__(self, queries: Queries, keys: Floats, rates: Rates, seed: int) -> None:
        """`keys` has the features of each distinct key."""
        self._queries, self._rates, self._seed, self._count = queries, rates, seed, len(keys)
        self._specs = queries.specs(0)
        spec, random = self._specs.specs[0], np.random.default_rng(seed)
        self._sample = Measure(self._specs, spec).sample(random, _SAMPLES)
        self._keys = keys[random.permutation(len(keys))[:_SAMPLES]]
        low, high, _ = np.array(queries.sides).T
        self._inside = self._keys[((self._keys >= low) & (self._keys <= high)).all(axis=1)]

    def best(
        self, hidden: Sequence[int] | None, share: float | None, report: Callable[[str], None]
    ) -> Candidate | None:
        """Wider and wider networks, while they make the filter smaller."""
        best, size = None, math.inf if hidden or share else self._rates.plain_bytes(self._count)
        worth = math.inf  # The most that the next network's weights may take.
        for shape in ([hidden] if hidden else SHAPES) if len(self._inside) else []:
            if weight_bytes(len(self._queries.box), shape) > worth:
                break
            candidate = self._trained(shape, share)
            widths = "-".join(map(str, candidate.network.widths))
            report(f"a {widths} network would make a filter of {candidate.size:,.0f} bytes")
            if candidate.size >= size:
                break
            worth = min(size - candidate.size, _WEIGHTS_AT_MOST * candidate.size)
            best, size = candidate, candidate.size
        return best

    def _trained(self, hidden: Sequence[int], most: float | None) -> Candidate:
        from ouroboros.train.separation import separate

        steps = min(_STEPS, 300 + self._count**2 // 20_000)  # Few keys have little to teach.
        task = Task(
            self._specs,
            None,
            "key",
            hidden=hidden,
            plain=True,
            objective="binary",
            steps=steps,
            seed=self._seed,
        )
        networks = separate(task, self._inside, self._sample)
        return min((self._with_threshold(each, most) for each in networks), key=lambda c: c.size)

    def _with_threshold(self, network: Network, most: float | None) -> Candidate:
        keys, queries = (np.sort(network(each)[:, 0]) for each in (self._inside, self._sample))
        shares = np.geomspace(1e-5, min(most or 1, 0.9), 400)
        thresholds = queries[(len(queries) * (1 - shares)).astype(int)].astype(float) + _CLEAR
        # With few queries above it, a threshold can go on up to the keys.
        thresholds = np.r_[thresholds, keys[[0, len(keys) // 1000, len(keys) // 100]] - 2 * _CLEAR]
        above = len(queries) - np.searchsorted(queries, thresholds - _CLEAR / 2)
        shares = (above * _GAP + np.sqrt(above) + 4) / len(queries)
        missed = 1 - (len(keys) - np.searchsorted(keys, thresholds)) / len(self._keys)
        sizes = [
            self._rates.learned_bytes(self._count, most or share, part)
            if share < (most or 1)
            else math.inf
            for share, part in zip(shares, missed, strict=True)
        ]
        k = int(np.argmin(sizes))
        last = network.layers[-1]
        layers = [*network.layers[:-1], Layer(last.weight, last.bias - thresholds[k])]
        size = sizes[k] + weight_bytes(network.widths[0], network.widths[1:-1])
        return Candidate(Network(layers, network.centre), most or float(shares[k]), size)

    def prove(self, candidate: Candidate, exactly: bool) -> tuple[Model, int] | None:
        """The checked model, and the millionths that it passes. Unless the share is wanted
        `exactly`, it gives way to what a certificate of a fitting size can prove."""
        passes = max(math.floor(candidate.share * MILLION + 1e-6), 1)
        boxes = 16 * _BOXES[1] if exactly else int(np.clip(self._count, *_BOXES))
        while passes < MILLION:
            specs = self._queries.specs(passes)
            (found,) = search(candidate.network, specs, "float32", Budget(boxes=boxes))
            if found.verdict == "proved":
                try:
                    return load(record(candidate.network, specs, "float32", [found], {})), passes
                except Rejected:
                    return None
            if exactly:
                return None
            reached = 0 if found.verdict == "violated" else math.ceil((1 - found.share) * MILLION)
            passes = max(reached + 1, math.ceil(passes * (1.001 if reached > passes else 1.25)))
        return None
