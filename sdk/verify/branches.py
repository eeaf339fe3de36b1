"""The branches that wait for a prover, and the pieces of certificate that provers hand in."""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ouroboros.bundles.writing import BY_TREE, Proof
from ouroboros.verify._bounds import Branch

_ROOM = 2**28  # Bytes of waiting branches, past which the deepest go first.


@dataclass(eq=False, slots=True)
class Piece:
    """Nodes, cuts and hints, with other pieces to go in at the given places."""

    parts: tuple[NDArray[Any], ...] = ()
    gaps: list[tuple[list[int], "Piece"]] = field(default_factory=list)


def assemble(roots: list[Piece]) -> Proof:
    def runs(piece: Piece) -> Iterator[Piece | list[NDArray[Any]]]:
        start = [0, 0, 0]
        for end, inner in piece.gaps:
            yield [part[a:b] for part, a, b in zip(piece.parts, start, end, strict=True)]
            yield inner
            start = end
        yield [part[a:] for part, a in zip(piece.parts, start, strict=True)]

    found = []
    stack: list[Iterator[Piece | list[NDArray[Any]]]] = [iter(roots)]
    while stack:
        run = next(stack[-1], None)
        if run is None:
            stack.pop()
        elif isinstance(run, Piece):
            stack.append(runs(run))
        else:
            found.append(run)
    nodes, cuts, hints = map(np.concatenate, zip(*found, strict=True))
    return Proof(BY_TREE, nodes, cuts, hints)


@dataclass(frozen=True, eq=False, slots=True)
class Job:
    spec: int
    box: int
    branch: Branch
    piece: Piece  # To fill.
    attacked: bool = False


class Queue:
    """A proof needs every branch, in any order. A witness is found sooner by taking in turn the
    branch that came nearest to failing, and the largest one."""

    def __init__(self) -> None:
        self._jobs: dict[int, Job] = {}
        self._heaps: list[list[tuple[float, int]]] = [[], [], []]
        self._pushed = self._popped = self._bytes = 0

    def __len__(self) -> int:
        return len(self._jobs)

    def push(self, job: Job) -> None:
        self._pushed += 1
        self._jobs[self._pushed] = job
        self._bytes += job.branch.bytes()
        keys = (job.branch.margin, job.branch.depth, -job.branch.depth)
        for heap, key in zip(self._heaps, keys, strict=True):
            heapq.heappush(heap, (key, self._pushed))

    def pop(self) -> Job:
        self._popped += 1
        heap = self._heaps[2 if self._bytes > _ROOM else self._popped % 2]
        while (number := heapq.heappop(heap)[1]) not in self._jobs:
            pass
        self._bytes -= self._jobs[number].branch.bytes()
        return self._jobs.pop(number)
