"""A loop's part of the loss: on the runs that come nearest to missing a goal.

Now and then it looks for the worst runs, and takes the slope of each one's margin along every
answer that the controller gave on the way. Until the next look, a margin is that linear function of
the answers. So torch never sees the plant, and any network that has a gradient can be steered.

A proof loses a little at every step. So the runs must leave some room to the goals, even if each
step also moves the states a little further; and it asks for more of both while no proof is found.
A convex invariant is by far the easiest to find. So once a search has ended with no verdict, runs
also start between the states that others reach.
"""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from ouroboros.arrays import Floats
from ouroboros.graph.integers import AnyNetwork, IntegerNetwork
from ouroboros.specs.spec_set import SpecSet
from ouroboros.train.units import Units
from ouroboros.verify.discrete.attack import (
    Runs,
    random_pushes,
    random_runs,
    settling_steps,
    worsened,
    worst_of,
)
from ouroboros.verify.discrete.stages import Stages
from ouroboros.verify.discrete.system import System
from ouroboros.verify.outcome import Finding

STEPS_BETWEEN_LOOKS = 20

_RUNS, _FRESH, _BETWEEN, _MOST_CASES = 48, 48, 128, 1024
_SHORTEST, _LONGEST = 40, 1500  # Of a run of a loop with no end.
_FIRST_ROOM, _MOST_ROOM, _MORE_ROOM = 0.02, 0.2, 1.4  # As a share of how far a claim's side moves.
_JITTER = 0.25  # Of the room, over the steps that the loop takes to settle.
_LEAST_REACH = 1e-6  # Of a margin, when every answer on the way moves by its spread.
_RISE, _FALL, _LEAST_WEIGHT, _MOST_WEIGHT = 1.4, 0.8, 1e-4, 1e4


class Steering:
    """For the loop at that `position` of the specs. All that changes is kept in `state`."""

    def __init__(self, specs: SpecSet, position: int, units: Units) -> None:
        self._specs, self.position, self._units = specs, position, units
        self._system: System | None = None
        self._limits: Floats = np.zeros(0)
        nothing = np.zeros(0)
        self.state: dict[str, NDArray[Any]] = {
            "room": np.array(_FIRST_ROOM),
            "weight": np.array(0.01),
            "is_met": np.array(True),
            "settling": np.array(0.0),
            "scale": nothing,
            "claim_units": nothing,
            "wants_convex": np.array(False),
            "between": nothing,  # The starts of the worst runs between others.
            "starts": nothing,  # Of the worst runs so far.
            "pushes": nothing,
            "inputs": np.zeros((0, len(specs.inputs))),  # The cases: steps of those runs.
            "slopes": np.zeros((0, len(specs.outputs))),
            "runs": np.zeros(0, np.int64),
            "misses": nothing,  # For each run, if all answers were 0.
        }
        self.prepare()

    @property
    def is_active(self) -> bool:
        """A loop that has never failed is left alone."""
        return bool(self.state["settling"])

    @property
    def is_met(self) -> bool:
        return bool(self.state["is_met"])

    def _with(self, network: AnyNetwork) -> System:
        if not self._system:
            arithmetic = "int" if isinstance(network, IntegerNetwork) else "float32"
            stages = Stages(network, self._specs, self._specs.at(self.position), arithmetic, np.inf)
            domain = list(self._specs.inputs.values())
            self._system, self._limits = (
                System(stages.loop, network, domain, stages.dues),
                stages.limits,
            )
        system, state = self._system, self.state
        system.use(network)
        if self.is_active:
            system.scale, system.units = state["scale"], state["claim_units"]
            jitter = _JITTER * state["room"] / state["settling"] * system.scale[: system.count]
            system.jitter(jitter, self._limits)
        return system

    def absorb(self, finding: Finding, network: AnyNetwork, random: np.random.Generator) -> None:
        """Takes in what the search found for these weights."""
        state = self.state
        if finding.verdict == "proved":
            return
        if self.is_active and (finding.verdict == "unknown" or self.is_met):
            state["room"] = np.minimum(state["room"] * _MORE_ROOM, _MOST_ROOM)
        system = self._with(network)
        is_convex = system.loop.is_endless and all(len(due.clause) == 1 for due in system.dues)
        state["wants_convex"] |= is_convex and finding.verdict == "unknown"
        with np.errstate(all="ignore"):
            self._start_over(system, network, finding, random)

    def _start_over(
        self, system: System, network: AnyNetwork, finding: Finding, random: np.random.Generator
    ) -> None:
        """With runs of a length and in units that suit the controller as it is now."""
        state, loop, found = self.state, system.loop, finding.trajectory
        runs = random_runs(system, loop.horizon + 1 + 400 * loop.is_endless, 64, random)
        system.calibrate(runs.known)
        settling = settling_steps(system, runs, random)
        state |= {
            "settling": np.array(settling),
            "scale": system.scale,
            "claim_units": system.units,
        }
        length = max(5 * settling, _SHORTEST, len(found.times) if found else 0)
        length = loop.horizon + 1 + int(min(length, _LONGEST)) * loop.is_endless
        runs = random_runs(system := self._with(network), length, _RUNS, random)
        if found:  # Its end is what matters.
            own = found.disturbances[-length:]
            runs.starts[:, 0] = found.states[-len(own)]
            runs.pushes[: len(own), : own.shape[1], 0] = own
        state["starts"], state["pushes"] = runs.starts, runs.pushes
        self.look(network, random, adapts=False)

    def look(self, network: AnyNetwork, random: np.random.Generator, adapts: bool = True) -> None:
        """Finds the worst runs anew. The weight is a Lagrange multiplier: it rises while any of
        them leaves too little room, and falls while none does."""
        if not self.is_active:
            return
        state, system = self.state, self._with(network)
        with np.errstate(all="ignore"):
            low, high = (end[:, None] for end in system.initial)
            starts = np.where(random.random((len(low), _FRESH)) < 0.5, low, high)
            pushes = random_pushes(system, len(state["pushes"]), _FRESH, random)
            kept = state["pushes"].clip(*(end[:, None] for end in system.pushes))
            runs = Runs.of(
                system, np.c_[state["starts"], starts], np.concatenate([kept, pushes], 2)
            )
            runs = worsened(system, runs, _RUNS, 1 if adapts else 3, random)
            state["starts"], state["pushes"] = runs.starts, runs.pushes
            if state["wants_convex"]:
                runs += self._runs_between(system, runs, random)
            self._linearise(system, runs)
        if adapts:
            weight = state["weight"] * (_FALL if self.is_met else _RISE)
            state["weight"] = np.clip(weight, _LEAST_WEIGHT, _MOST_WEIGHT)
        self.prepare()

    def _runs_between(self, system: System, runs: Runs, random: np.random.Generator) -> Runs:
        """The worst of some that start between two states of runs that meet the goals."""
        state, length = self.state, len(runs.pushes)
        kept = state["between"].reshape(system.count, -1)
        known = runs + Runs.of(system, kept, random_pushes(system, length, kept.shape[1], random))
        is_safe = system.margins(known.known).min(axis=(0, 1)) > 0
        if not is_safe.any():
            return runs[np.arange(0)]
        states = known.known[system.loop.horizon :, : system.count, is_safe]
        states = states.transpose(1, 0, 2).reshape(system.count, -1)
        ways = random.normal(size=(2 * _BETWEEN, system.count)) / system.scale[: system.count]
        first, second = np.split(states[:, (ways @ states).argmax(axis=1)], 2, axis=1)
        starts = np.c_[kept, first + random.random(_BETWEEN) * (second - first)]
        tried = Runs.of(system, starts, random_pushes(system, length, starts.shape[1], random))
        worst = tried[np.argsort(system.margins(tried.known).min(axis=(0, 1)))[: _RUNS // 2]]
        state["between"] = worst.starts
        return worst

    def _linearise(self, system: System, runs: Runs) -> None:
        state, units, loop = self.state, self._units, system.loop
        if not system.dues:
            return
        margins, steps, dues = worst_of(system.margins(runs.known))
        rows = system.rows_of(runs.known, steps, dues)
        along = runs.known, runs.pushes, rows, steps
        slopes = np.nan_to_num(system.slopes(*along).outputs * units.gain[:, None])
        # A run that misses where a state has saturated, as with an empty buffer, has no slope.
        if (is_stuck := (margins < 0) & (np.abs(slopes).sum(axis=(0, 1)) <= _LEAST_REACH)).any():
            leaked = np.nan_to_num(system.slopes(*along, leaks=True).outputs * units.gain[:, None])
            slopes = np.where(is_stuck, leaked, slopes)
        slopes = slopes.transpose(0, 2, 1)
        reach = np.abs(slopes).sum(axis=(0, 2))
        # A miss is in standardised answers: how far they must all move to leave the room.
        misses = (state["room"] - margins.clip(-1, 1e6)) / np.maximum(reach, 1e-30)
        can_move = (reach > _LEAST_REACH) & np.isfinite(margins)
        state["is_met"] = np.array(not (can_move & (margins < state["room"] / 2)).any())
        shares = (
            np.abs(slopes).sum(axis=2) / np.maximum(reach, 1e-30) * (can_move & (misses > -0.1))
        )
        picks = np.argsort(-shares, axis=None)[: min(np.count_nonzero(shares > 1e-3), _MOST_CASES)]
        at, own = np.divmod(picks, len(runs))
        known = runs.known[at, :, own].T
        answers = (known[loop.first_output : loop.first_formula].T - units.offset) / units.gain
        state["inputs"], state["runs"] = system.inputs(known), own
        state["slopes"] = slopes[at, own] / reach[own, None]
        moved = np.bincount(own, (state["slopes"] * answers).sum(axis=1), len(runs))
        state["misses"] = np.where(
            np.isin(np.arange(len(runs)), own), misses.clip(-1, 1) + moved, 0
        )

    def prepare(self) -> None:
        """Makes tensors of `state`."""
        state, units = self.state, self._units
        self.points = units.standardised(state["inputs"])
        self._slopes, self._misses = units.tensor(state["slopes"]), units.tensor(state["misses"])
        self._runs = torch.from_numpy(state["runs"]).to(units.device)

    def loss(self, outputs: Tensor) -> Tensor:
        """On the standardised answers for its `points`: a hinge, rounded off near 0."""
        gained = (outputs * self._slopes).sum(dim=1)
        misses = self._misses.index_add(0, self._runs, gained, alpha=-1).relu()
        each = functional.smooth_l1_loss(
            misses, torch.zeros_like(misses), reduction="sum", beta=0.01
        )
        return each / _RUNS

    @property
    def weight(self) -> float:
        return float(self.state["weight"])

    def start_weight(self, weight: float) -> None:
        self.state["weight"] = np.clip(np.array(weight), _LEAST_WEIGHT, _MOST_WEIGHT)


def steerings_for(specs: SpecSet, units: Units) -> list[Steering]:
    return [Steering(specs, len(specs.specs) + k, units) for k in range(len(specs.loops))]
