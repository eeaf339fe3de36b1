"""The ways to a proof that are tried at one level of work, the likeliest first."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np

from ouroboros.verify.discrete.observation import Observation
from ouroboros.verify.discrete.paving import Paving
from ouroboros.verify.discrete.polytope import Polytope, links_of, stated_polytope
from ouroboros.verify.discrete.sets import Frame, StateSet
from ouroboros.verify.discrete.stages import Link, Open, Stages, Work
from ouroboros.verify.discrete.tubes import MOST_CELLS, Tube
from ouroboros.verify.outcome import Budget

_LONGEST_STAGE, _LONGEST_REPEATED, _MOST_STAGES = 64, 256, 256
_SHORT_GOAL, _LONG_GOAL = 8, 200  # In steps.
_FEW_STATES, _MOST_FACES = 5, 160

_TubeKey = tuple[int, int, bool]  # The steps of a stage, the cells along an axis, and if it turns.


@dataclass(frozen=True, eq=False)
class Way:
    """One that fails for another reason than work is not tried again with the same `key`."""

    key: tuple[object, ...]
    find: Callable[[Work], list[Link]]
    before: Sequence[Link] = ()
    is_likely: bool = False  # If so, it gets the work of the next level.


@dataclass(frozen=True, eq=False)
class _Start:
    """For an invariant: a tube up to some step."""

    key: tuple[object, ...]
    links: Sequence[Link]
    set: StateSet
    time: int


class Ways:
    def __init__(self, stages: Stages, seen: Observation, budget: Budget, level: int) -> None:
        self._stages, self._seen, self._budget, self._level = stages, seen, budget, level
        self._loop, self._system, self._count = stages.loop, seen.system, seen.system.count

    def __iter__(self) -> Iterator[Way]:
        loop, level, seen = self._loop, self._level, self._seen
        latest = max(goal.first for goal in loop.goals)
        for start in self._starts(latest, 1) if loop.invariant else ():
            yield Way(("stated", *start.key), partial(self._stated, start), start.links, True)
        # An invariant also serves goals that have an end, if they would hold after it.
        lasts = min(np.inf if goal.last is None else goal.last - latest for goal in loop.goals)
        if loop.is_endless:
            # Once the states have settled, a set around them has far more room to the goals.
            settled = min(loop.horizon + int(3 * seen.settling), len(seen.states) - 20)
            times = [loop.horizon, settled][:: 1 if self._count <= _FEW_STATES else -1]
            for time in dict.fromkeys(
                [*times[: 1 + (level > 0)], *[latest] * (latest < loop.horizon)]
            ):
                yield from self._invariants(time)
            return
        yield from self._invariants(latest) if lasts > _LONG_GOAL else ()
        for tube in self._tubes(loop.horizon):
            yield Way(("tube", *tube), partial(self._tube, tube, loop.horizon, True))
        yield from self._invariants(latest) if level and _SHORT_GOAL < lasts <= _LONG_GOAL else ()

    def _tubes(self, time: int) -> Iterator[_TubeKey]:
        fewest = max(-(-time // (_MOST_STAGES * 2**self._level)), 1)
        lengths = [min(max(each, fewest), max(time, 1)) for each in (16, _LONGEST_STAGE, 4, 1)]
        cells = [0, int(16 * 4 ** (self._level / self._count))]
        cells = cells[: 1 + (time > 0 and self._count <= _FEW_STATES)]
        turns = [True, False][not (time and self._count > 1) :]
        yield from (
            (steps, c, turn) for c, steps, turn in product(cells, dict.fromkeys(lengths), turns)
        )

    def _tube(self, key: _TubeKey, time: int, ends: bool, work: Work) -> list[Link]:
        tube = Tube(self._stages, self._system, self._seen.states, *key)
        try:
            return tube.links(self._stages.initial, time, ends, work)
        except Open as failure:
            self._seen.try_suspects(failure)
            raise

    def _starts(self, time: int, most: int) -> Iterator[_Start]:
        """By the first few tubes that come as far as that step."""
        for key in self._tubes(time):
            try:
                links = self._tube(key, time, False, Work.at(self._level, self._budget))
            except Open:
                continue
            last = (links and links[-1].end) or self._stages.initial
            yield _Start((time, *key, self._level * bool(time)), links, last, time)
            if not (most := most - 1):
                return

    def _stated(self, start: _Start, work: Work) -> list[Link]:
        given, stages = self._loop.invariant, self._stages
        assert given
        if given.boxes:
            paving = Paving(stages, self._system, start.set, start.time, given.steps)
            return paving.confirm(given.boxes, work)
        end = stated_polytope(stages, given.then, self._system.scale[: self._count])
        return links_of(stages, start.set, start.time, given.steps, end, work)

    def _invariants(self, time: int) -> Iterator[Way]:
        """Over few steps of a slow loop, a polytope needs very many faces, and a grid tiny cells.
        Over many, the bounds lose more."""
        shares = (1 / 8, 1, 1 / 3, 3, 0) if self._count <= _FEW_STATES else (3, 1, 1 / 3, 1 / 8, 0)
        lengths = [int(np.clip(s * self._seen.settling, 1, _LONGEST_REPEATED)) for s in shares]
        has_or = any(len(due.clause) > 1 for due in self._system.dues)
        for start in self._starts(time, self._level + 1):
            for steps in dict.fromkeys(lengths):
                polytopes = self._polytopes(start, steps, steps == lengths[0])
                for ways in (polytopes, self._grids(start, steps))[:: -1 if has_or else 1]:
                    yield from ways

    def _polytopes(self, start: _Start, steps: int, is_likely: bool) -> Iterator[Way]:
        settling, faces = self._seen.settling, min(40 * (self._level + 2), _MOST_FACES)

        def find(margin: float, work: Work) -> list[Link]:
            cloud = self._seen.cloud(start.time)
            polytope = Polytope(self._stages, self._system, start.set, start.time, cloud, steps)
            return polytope.links(margin, int(1 + 8 * settling / steps), faces, work)

        for margin in (0.1, 0.01)[: 1 + (self._level > 0)]:
            own = partial(find, margin * min(steps / settling, 1))
            yield Way(("polytope", steps, margin, *start.key), own, start.links, is_likely)

    def _grids(self, start: _Start, steps: int) -> Iterator[Way]:
        """Bounds lose much on a wide disturbance, and cuts of many of them multiply."""
        count, pushes = self._count, np.count_nonzero(np.ptp(self._system.pushes, axis=0))
        if count > _FEW_STATES or (steps > 1 and steps * pushes > 8 * 2**self._level):
            return

        def find(turns: bool, cells: int, work: Work) -> list[Link]:
            cloud = self._seen.cloud(start.time + steps)
            frame = Frame.along(cloud, self._system.scale[:count]) if turns else Frame.plain(count)
            paving = Paving(self._stages, self._system, start.set, start.time, steps)
            return paving.find(frame, cloud, cells, work)

        for turns, fewest in product((False, True)[:count], (12, 48)):
            if (2.5 * (cells := int(fewest * 2 ** (self._level / 2)))) ** count <= MOST_CELLS:
                key = "grid", steps, turns, cells, *start.key
                yield Way(key, partial(find, turns, cells), start.links)
