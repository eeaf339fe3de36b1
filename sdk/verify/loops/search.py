"""The public call for closed loops: simulate, enclose, refine, and split."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from ouroboros.arrays import Floats, Indices
from ouroboros.bundles.model import Model
from ouroboros.closed_loop import ClosedLoop, Margin
from ouroboros.errors import choice, place
from ouroboros.graph.comparison import compare
from ouroboros.graph.deviation import covering
from ouroboros.specs.ranges import ends_of
from ouroboros.verify.loops.enclosure import Enclosure, Open, Setting, Tube
from ouroboros.verify.loops.simulation import Runs, Times, simulate
from ouroboros.verify.outcome import Budget, Trajectory, Verdict
from ouroboros.verify.polyzono.abstraction import Abstraction, Range
from ouroboros.verify.polyzono.refinement import Refinement
from ouroboros.verify.polyzono.zonotope import Stopped
from ouroboros.verify.verifier import DEFAULT_TIMEOUT, deadline_after

_RUNS, _ROUNDS_OF_ATTACK, _MOST_CELLS = 256, 4, 2**22
_MOST_SPLITS, _SPLITS_TO_AN_ATTACK = 20, 10  # Of one box.
_HASTY_SPLITS = 14  # Until then, a half that is only just open is better halved again.
_SLIGHT = 0.25  # An influence, as a share of an even one.
_MODEST_SHARE = 10  # Higher orders are first tried with this many times fewer generators.
_PLANT_SHARE = 20  # The plant has this many times fewer generators than the controller.


@dataclass(frozen=True, eq=False)
class LoopResult:
    """With `proved`, the `tubes` together hold every trajectory. Otherwise they are as far as the
    enclosure came. `simulated` is (times, states, runs)."""

    verdict: Verdict
    reason: str
    tubes: tuple[Tube, ...]
    times: Floats
    simulated: Floats
    counterexample: Trajectory | None = None
    converted: bool = False  # If so, it is about the float32 copy of the controller's file.
    model: Model | None = None  # Of a discrete loop that is proved: the controller, with the proof.


def verify_loop(
    loop: ClosedLoop,
    *,
    arithmetic: str = "float32",
    timeout: float = DEFAULT_TIMEOUT,
    refinement: Refinement | None = None,
    convert: bool = False,
) -> LoopResult:
    """`arithmetic` is that of the controller's network. The verdict is true of its file; with
    `convert`, only of its float32 copy. Only a plant in discrete steps gets a certificate."""
    rounds = choice("arithmetic", arithmetic, ["float32", "real"]) == "float32"
    if loop.discrete:
        return _in_steps(loop, "float32" if rounds else "real", timeout, convert)
    budget = Budget(deadline_after(timeout))
    search = _Search(loop, rounds, convert, refinement or Refinement(), budget)
    with np.errstate(all="ignore"):
        try:
            search.run()
        except _Missed as missed:
            return search.result("violated", "", missed.args[0])
        except (Open, Stopped) as stop:
            return search.result("unknown", "; ".join(filter(None, [str(stop), search.reason])))
    return search.result("proved", "")


def _in_steps(loop: ClosedLoop, arithmetic: str, timeout: float, convert: bool) -> LoopResult:
    """Its tube has the boxes around the proof's sets, each for one period, less what the goals
    exclude."""
    from ouroboros.verify.discrete.controller import simulated, verify_discrete

    result, count = verify_discrete(loop, arithmetic, timeout, convert), len(loop.initial)
    (finding,), states, tube = result.findings, simulated(loop)[1].known[:, :count], Tube()
    bounds = list(loop.discrete.bounds()) if loop.discrete else []
    for held in finding.held if result.model else ():
        for step in range(held.step, len(states), held.every or len(states)):
            tube.start.append(float(step * loop.period))
            tube.end.append(float((step + 1) * loop.period))
            low, high = held.low[:count].copy(), held.high[:count].copy()
            for goal, k, level, is_high in bounds:
                if goal.first <= step and (goal.last is None or step <= goal.last):
                    end, outwards = (high, np.inf) if is_high else (low, -np.inf)
                    end[k] = np.clip(np.nextafter(level, outwards), low[k], high[k])
            tube.low.append(low)
            tube.high.append(high)
    found = finding.trajectory and replace(
        finding.trajectory, states=finding.trajectory.states[:, :count]
    )
    about = (tube,), np.arange(len(states), dtype=np.float64) * float(loop.period), states, found
    return LoopResult(result.verdict, finding.reason, *about, result.converted, result.model)


class _Missed(Exception):
    """Holds a Trajectory."""


class _Effort(NamedTuple):
    """The order of each neuron of the controller, and its most generators."""

    orders: list[Indices]
    most: int
    thorough: bool = True  # See Setting.


def _is_clearly_better(refined: Enclosure, linear: Enclosure) -> bool:
    """Of two that failed: whether higher orders are worth their time."""
    is_closer = sum(refined.errors[: len(linear.errors)]) < sum(linear.errors) / 2
    return refined.time > Fraction(3, 2) * linear.time or (
        refined.time >= linear.time and is_closer
    )


class _Search:
    def __init__(
        self, loop: ClosedLoop, rounds: bool, convert: bool, how: Refinement, budget: Budget
    ) -> None:
        self._loop, self._budget = loop, budget
        source = None if convert else loop.source
        with place("the controller"):
            network = covering(source, rounds) if source else loop.network
        self._random = np.random.default_rng(0)
        low, high = ends_of(loop.initial)  # A Zonotope between these holds the decimals.
        self._box = low, high
        low, high = (np.tile(end, (loop.periods, 1)) for end in ends_of(loop.disturbances))
        self._pushes = low, high
        self._abstraction = Abstraction(network, rounds, how, lambda: budget.spent(0))
        self._linear = _Effort(self._abstraction.orders, most := self._abstraction.most)
        self._modest = min(most, max(most // _MODEST_SHARE, 1000))
        most = max(min(how.generators, 10**5) // _PLANT_SHARE, 16)
        self._setting = Setting(loop, source, rounds, np.zeros(0), most, self._check)
        self._runs: Runs | None = None
        self._tubes: list[Tube] = []
        self._latest = Tube()
        self.reason = ""

    def _check(self) -> None:
        if reason := self._budget.spent(0):
            raise Stopped(reason)

    def result(self, verdict: Verdict, reason: str, found: Trajectory | None = None) -> LoopResult:
        tubes = (*self._tubes, *[self._latest] * (verdict != "proved"))
        times = np.array(self._runs.times if self._runs else [], np.float64)
        states = self._runs.states if self._runs else np.zeros((0, len(self._loop.initial), 0))
        converted = self._loop.source is not None and self._setting.source is None
        return LoopResult(verdict, reason, tubes, times, states, found, converted)

    def run(self) -> None:
        shares = self._first_shares()
        runs = self._runs = self._simulate(self._box, shares)
        if self._loop.source:
            with place("the controller"):
                compare(self._loop.source, runs.sensed if self._setting.source else None)
        moved = np.nan_to_num(np.ptp(runs.states, axis=(0, 2)), nan=0, posinf=0)
        self._setting = replace(self._setting, scale=np.append(moved, float(runs.times[-1])))
        self._confirm_worst(self._box, shares, runs)
        if failed := self._enclose(self._box, self._linear):
            self._attack(self._box, failed.doubted, shares, runs)
            self._settle(self._box, failed, self._linear, 0)

    def _settle(self, box: Range, failed: Enclosure, effort: _Effort, depth: int) -> None:
        """Of a box that `failed` with that effort: tries higher orders, and then its halves."""
        (low, high), whole = box, self._box[1] - self._box[0]
        middle = low / 2 + high / 2
        widths = np.where((low < middle) & (middle < high), (high - low) / whole, 0)
        is_last = depth == _MOST_SPLITS or not widths.any()
        if depth and (is_last or depth % _SPLITS_TO_AN_ATTACK == 0):
            self._attack(box, failed.doubted, self._first_shares(), None)
        if (is_last or not depth) and (orders := self._refined_orders(box)):
            modest, utmost = _Effort(orders, self._modest), _Effort(orders, self._linear.most)
            if not (refined := self._enclose(box, modest)):
                return
            if is_last or _is_clearly_better(refined, failed):
                if modest.most < utmost.most and not self._enclose(box, utmost):
                    return
                effort, failed = modest, refined
        if is_last:
            raise Open("splitting the initial box does not help")
        # The ranges take turns, except that one with next to no influence waits longer.
        merits = widths.round(9) * np.clip(failed.influences() * len(low) / _SLIGHT, 1 / 64, 1)
        cut = np.arange(len(low)) == merits.argmax()
        for part in ((low, np.where(cut, middle, high)), (np.where(cut, middle, low), high)):
            if again := self._enclose(part, effort._replace(thorough=depth >= _HASTY_SPLITS)):
                self._settle(part, again, effort, depth + 1)

    def _enclose(self, box: Range, effort: _Effort) -> Enclosure | None:
        """None if the goals hold from this box; otherwise the enclosure that failed."""
        self._abstraction.orders, self._abstraction.most, thorough = effort
        setting = replace(self._setting, thorough=thorough)
        enclosure = Enclosure(setting, self._abstraction, box, self._pushes)
        self._latest = enclosure.tube
        try:
            enclosure.run(self._loop.margins)
        except Open as why:
            self.reason = f"after t = {float(enclosure.time):.6g}, {why}"
            return enclosure
        self._tubes.append(enclosure.tube)
        return None

    def _refined_orders(self, box: Range) -> list[Indices] | None:
        """As refined on this initial box, to serve for every period. None if lines do as well."""
        abstraction, errors, patterns = self._abstraction, list[float](), []
        abstraction.orders = [each.copy() for each in self._linear.orders]
        abstraction.most = self._modest
        while len(errors) - np.argmin([np.inf, *errors]) < len(abstraction.orders):
            start = Enclosure(self._setting, abstraction, box, self._pushes)
            try:
                start.control()
            except Open:
                return None
            errors.append(start.errors[0] * 1.02 ** len(errors))  # Higher orders take longer.
            patterns.append([each.copy() for each in abstraction.orders])
            if not abstraction.refine(start.sensed, np.eye(len(self._loop.outputs))):
                break
        best = int(np.argmin(errors))
        return patterns[best] if best else None

    # A run is given by shares, from 0 to 1, of the initial ranges and then of each period's pushes.

    def _first_shares(self) -> Floats:
        """Corners, faces and the inside; and disturbances that hold for spells of all lengths."""
        states, (periods, pushes) = len(self._box[0]), self._pushes[0].shape
        runs = int(np.clip(_MOST_CELLS // ((states + pushes) * max(periods, 200)), 8, _RUNS))
        starts = self._random.uniform(-0.5, 1.5, (states, runs)).clip(0, 1)
        wide = self._box[0] < self._box[1]
        corners = list(itertools.islice(itertools.product((0, 1), repeat=wide.sum()), runs // 2))
        starts[wide, : len(corners)] = np.array(corners).T
        flips = self._random.random((periods, pushes, runs)) < self._random.random(runs) ** 4
        flips[0] = self._random.random((pushes, runs)) < 0.5
        return np.concatenate([starts, (flips.cumsum(axis=0) % 2).reshape(-1, runs)])

    def _values(self, box: Range, shares: Floats) -> tuple[Floats, Floats]:
        low, high = (np.r_[a, b.ravel()][:, None] for a, b in zip(box, self._pushes, strict=True))
        values = np.clip(low * (1 - shares) + high * shares, low, high)
        starts, pushes = np.split(values, [len(box[0])])
        return starts, pushes.reshape(*self._pushes[0].shape, shares.shape[1])

    def _simulate(self, box: Range, shares: Floats, closely: Sequence[Times] = ()) -> Runs:
        return simulate(self._loop, *self._values(box, shares), self._check, closely)

    def _attack(self, box: Range, doubted: Times | None, shares: Floats, runs: Runs | None) -> None:
        """Varies the runs that came nearest to missing a goal. It looks closely at the time when
        they did, and at the times that an enclosure `doubted`."""
        closely = [doubted] if doubted else []
        if runs is None:
            self._confirm_worst(box, shares, runs := self._simulate(box, shares, closely))
        for turn in range(_ROUNDS_OF_ATTACK):
            best = np.argsort(runs.least)[:8]
            when = int(runs.where[best[0], 1])
            around = runs.times[max(when - 1, 0) : when + 2]
            shares = shares[:, np.resize(best, shares.shape[1])]
            noise = self._random.normal(size=shares.shape) * (
                self._random.random(shares.shape) < 0.5
            )
            shares[:, 8:] = np.clip(shares + noise * 0.4**turn / 2, 0, 1)[:, 8:]
            runs = self._simulate(box, shares, [*closely, (around[0], around[-1])])
            self._confirm_worst(box, shares, runs)

    def _confirm_worst(self, box: Range, shares: Floats, runs: Runs) -> None:
        """Raises _Missed if an enclosure of the worst run shows that each alternative fails."""
        worst = int(runs.least.argmin())
        if not runs.least[worst] < 0:
            return
        start, pushes = (each[..., worst] for each in self._values(box, shares))
        which, when = runs.where[worst].astype(int)
        missed, time = self._loop.margins[which], runs.times[when]
        try:
            alone = Enclosure(self._setting, self._abstraction, (start, start), (pushes, pushes))
            alone.run([Margin((each.negated(),), time, time, "") for each in missed.alternatives])
        except Open:
            return
        times, states = np.array(runs.times[: when + 1], float), runs.states[: when + 1, :, worst]
        periods = max(-(-time // self._loop.period), 1)
        raise _Missed(Trajectory(missed.label, times, states, pushes[:periods]))
