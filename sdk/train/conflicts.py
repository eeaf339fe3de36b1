"""Refuses specs that contradict each other, before any time is spent on training.

- Claims that no output meets, within one spec, on the overlap of two, or in a box inside several.
- A probability spec that others leave too little room.
- An output that is to both rise and fall with an input.
- A lower bound on an output in one box, and a smaller upper bound in a box that a monotonicity spec
  puts after it.

It examines up to 100,000 overlapping pairs of boxes.
"""

from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from itertools import combinations, islice

import numpy as np

from ouroboros.arrays import Flags, Floats, Indices
from ouroboros.errors import InputError
from ouroboros.specs.assumptions import can_be_met
from ouroboros.specs.decimals import spell
from ouroboros.specs.form import Order, Spec
from ouroboros.specs.ranges import Box, Range
from ouroboros.specs.satisfiable import unsatisfiable
from ouroboros.specs.spec_set import SpecSet
from ouroboros.train.conflicts_at_points import conflict_at_points
from ouroboros.train.limits import bound_of
from ouroboros.verify.axes import Axes, enclose
from ouroboros.verify.binary.region import Sphere
from ouroboros.verify.measure import Measure

_MOST_PAIRS = 100_000  # Of boxes, for each kind of conflict. Any further ones are not examined.
_MOST_COMPARISONS = 10**9


def refuse_conflicts(specs: SpecSet) -> None:
    specs.refuse_two_networks()
    checks = _Conflicts(specs)
    checks.within_specs()
    checks.between_claims()
    checks.between_orders()
    for position, box, order in checks.orders:
        checks.against_order(position, box, order)
    if found := conflict_at_points(specs):
        raise checks.refuse(*found)


def _shared(*boxes: Box) -> Box | None:
    shared: dict[str, Range] = {}
    for name, side in (item for box in boxes for item in box.items()):
        other = shared.get(name, side)
        low, high = max(side.low, other.low), min(side.high, other.high)
        if low > high or side.present != other.present:  # No box has both kinds of value.
            return None
        shared[name] = side.but(low=low, high=high)
    return shared


def _where(box: Box) -> str:
    sides = ", ".join(f"{name} is in {side}" for name, side in islice(box.items(), 12))
    sides += f", and so on for {len(box) - 12:,} more inputs" * (len(box) > 12)
    return f"where {sides}" if box else "over the whole domain"


class _Conflicts:
    def __init__(self, specs: SpecSet) -> None:
        self._specs = specs
        numbered = list(enumerate(specs.specs))
        self.orders = [(k, box, s.order) for k, s in numbered if s.order for box in s.when]
        self._claims = {k: spec for k, spec in numbered if spec.runs == 1}
        self._owners = [k for k, spec in self._claims.items() for _ in spec.when]
        self._boxes = [box for spec in self._claims.values() for box in spec.when]
        self._low, self._high = enclose(specs, self._boxes, outwards=False)
        self._balls = {k: Sphere.around(spec.ball) for k, spec in numbered if spec.ball}
        self._known: dict[tuple[int, ...], bool] = {}

    def refuse(self, positions: Sequence[int], place: str, why: str) -> InputError:
        *others, last = (self._specs.label(k) for k in sorted(set(positions)))
        who = (
            f"{', '.join(others)} and {last} contradict each other"
            if others
            else f"{last} contradicts itself"
        )
        return InputError(f"{who} {place}: {why}")

    def _impossible(self, *positions: int) -> bool:
        if positions not in self._known:
            clauses = [c for k in positions for c in self._specs.clauses(self._claims[k])]
            self._known[positions] = unsatisfiable(clauses)
        return self._known[positions]

    def _can_assume(self, positions: Iterable[int], box: Box) -> bool:
        specs = self._specs
        assumed = [*specs.assume, *(claim for k in positions for claim in specs.at(k).assume)]
        return not assumed or can_be_met(assumed, specs.box(box))

    def within_specs(self) -> None:
        for position, spec in self._claims.items():
            if self._impossible(position):
                raise self.refuse([position], _where(spec.when[0]), "no output meets its claims")

    def between_claims(self) -> None:
        around: dict[int, set[int]] = {}  # For a box, the reachability boxes that contain it.
        for a, b in islice(self._overlaps(), _MOST_PAIRS):
            pair = sorted((self._owners[a], self._owners[b]))
            if (shared := _shared(self._boxes[a], self._boxes[b])) is None:
                continue
            balls = [self._balls[k] for k in pair if k in self._balls]
            if balls and not self._surely_meet(balls, shared):
                continue
            if not self._can_assume(pair, shared):
                continue
            if self._impossible(*pair) and not self._room_for_both(pair, shared):
                raise self.refuse(pair, _where(shared), "no output meets both")
            if not balls and all(self._claims[k].is_plain for k in pair):
                for inner in (each for each in (a, b) if self._boxes[each] == shared):
                    around.setdefault(inner, set()).update(pair)
        for inner, group in around.items():
            if (
                len(group) > 2
                and self._can_assume(group, self._boxes[inner])
                and self._impossible(*sorted(group))
            ):
                raise self.refuse(list(group), _where(self._boxes[inner]), "no output meets all")

    def _surely_meet(self, balls: Sequence[Sphere], shared: Box) -> bool:
        """Tries the point of the box that is nearest to the middle of their overlap."""
        (low,), (high,) = enclose(self._specs, [shared], outwards=False)
        point = np.average([each.centre for each in balls], 0, [1 / each.radius for each in balls])
        whole = [side.integer for side in self._specs.inputs.values()]
        point = np.clip(np.where(whole, point.round(), point), low, high)
        return all(each.surely_holds(point) for each in balls)

    def _overlaps(self) -> Iterator[tuple[int, int]]:
        """Boxes of different specs that may meet, by a sweep along the least crowded input."""
        if len(self._claims) < 2:
            return
        low, high, owners = self._low, self._high, np.array(self._owners)
        crowding = [
            np.searchsorted(np.sort(a), b, "right").sum()
            for a, b in zip(low.T, high.T, strict=True)
        ]
        axis = np.argmin(crowding)
        order = np.argsort(low[:, axis], kind="stable")
        ends = np.searchsorted(low[order, axis], high[order, axis], "right")
        cost = np.cumsum(ends - np.arange(len(ends))) * low.shape[1]
        for k in np.flatnonzero((ends > np.arange(len(ends)) + 1) & (cost < _MOST_COMPARISONS)):
            a, later = order[k], order[k + 1 : ends[k]]
            meets = ((low[later] <= high[a]) & (low[a] <= high[later])).all(axis=1)
            yield from ((int(a), int(b)) for b in later[meets & (owners[later] != owners[a])])

    def _room_for_both(self, pair: Sequence[int], shared: Box) -> bool:
        """Whether probability specs may fail on enough of the shared box to keep apart."""
        specs = [spec for k in pair if (spec := self._claims[k]).measure]
        histograms = [spec.measure.histograms for spec in specs if spec.measure]
        if any(map(self._specs.assumed, specs)) or (
            len(specs) == 2 and histograms[0] != histograms[1]
        ):
            return True
        ends, excused = enclose(self._specs, [shared], outwards=False), 0.0
        for spec in specs:
            share = Measure(self._specs, spec).shares(*ends)[0]
            excused += (1 - float(spec.share)) / share if share else np.inf
        return excused >= 1 - 1e-9

    def between_orders(self) -> None:
        pairs = islice(combinations(self.orders, 2), _MOST_PAIRS)
        for (j, first, a), (k, second, b) in pairs:
            shared = _shared(first, second)
            if a.output != b.output or shared is None or not self._can_assume((j, k), shared):
                continue
            for name, direction in a.directions.items():
                side = self._specs.box(shared)[name]
                if b.directions.get(name) == -direction and side.present and side.low < side.high:
                    why = f"{a.output} is to both rise and fall with {name}"
                    raise self.refuse([j, k], _where(shared), why)

    def against_order(self, position: int, box: Box, order: Order) -> None:
        """Looks for a box that holds the output up, ahead of one that holds it down."""
        if self._specs.assumed(self._specs.at(position)):  # That is left to the points.
            return
        limits = {k: _limits(self._specs, each, order.output) for k, each in self._claims.items()}
        floor, ceiling = np.array([limits[k] for k in self._owners], np.float64).reshape(-1, 2).T
        within = enclose(self._specs, [box], outwards=False)
        low, high = np.maximum(self._low, within[0]), np.minimum(self._high, within[1])
        inside = (low <= high).all(axis=1)
        direction = np.array([order.directions.get(name, 0) for name in self._specs.inputs])
        inside &= ~((low > Axes(self._specs, None).top) & (direction != 0)).any(axis=1)
        afters = np.flatnonzero(inside & np.isfinite(ceiling))
        befores = np.flatnonzero(inside & np.isfinite(floor))
        for a in befores[: _MOST_COMPARISONS // (4 * low.shape[1] * len(afters) + 1)]:
            lower = afters[floor[a] - ceiling[afters] > float(order.most_fall)]
            for b in lower[_can_follow(low[a], high[a], low[lower], high[lower], direction)]:
                first, second = self._owners[a], self._owners[b]
                if limits[first][0] - limits[second][1] > Fraction(order.most_fall):
                    why = (
                        f"{order.output} is at least {floor[a]:g} there and at most {ceiling[b]:g} "
                        f"{_where(self._boxes[b])}, but may fall by only {spell(order.most_fall)}"
                    )
                    raise self.refuse([position, first, second], _where(self._boxes[a]), why)


def _can_follow(
    low: Floats, high: Floats, lows: Floats, highs: Floats, direction: Indices
) -> Flags:
    """Whether each of several boxes has a point that is ordered after some point of the first."""
    fits = ((direction < 0) | (low <= highs)) & ((direction > 0) | (lows <= high))
    return np.asarray(fits.all(axis=1))


def _limits(specs: SpecSet, spec: Spec, output: str) -> tuple[Fraction | float, Fraction | float]:
    """The least and most that a spec's plain claims leave to one output."""
    floor: Fraction | float = -np.inf
    ceiling: Fraction | float = np.inf
    for clause in spec.then if spec.is_plain and not spec.assume else ():
        name, way, limit = bound_of(clause, specs) or ("", 0, Fraction())
        if name == output:
            floor, ceiling = (
                (max(floor, limit), ceiling) if way > 0 else (floor, min(ceiling, limit))
            )
    return floor, ceiling
