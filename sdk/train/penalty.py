"""A spec's part of the loss: on points that failed it, and on boxes that are still open."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ouroboros.arrays import Flags, Floats, Indices
from ouroboros.graph.integers import AnyNetwork
from ouroboros.specs.spec_set import SpecSet
from ouroboros.task import Task
from ouroboros.train.draft import cost_of_a_box
from ouroboros.train.learner import Layers, take
from ouroboros.train.units import Units
from ouroboros.verify.axes import enclose
from ouroboros.verify.outcome import Finding, Leaves
from ouroboros.verify.runs import Runs

POINTS_PER_STEP = 128
BOXES_PER_STEP, _FEWEST_BOXES = 128, 16
SAMPLES_PER_ROUND = 4096
MOST_REMEMBERED = 4096
_GROWTH, _MOST_WEIGHT = 3, 4096  # Of a penalty's weight, each time that it fails.
_STEPS_APART_IF_PROVED = 4  # For the bound loss, which is most of the cost of a step.
_SHARE_ON_OPEN_BOXES = 0.6  # The rest goes to proved boxes, so that they stay proved.


@dataclass(frozen=True, eq=False)
class OnlySpecs:
    """In the place of a task, where there is none. Every switch is on."""

    specs: SpecSet
    counterexamples = sampling = spec_loss = bound_loss = True


class Penalty(ABC):
    """Covers the specs at `positions`, which have the same runs and assumptions; `which` arrays
    index that list. A case is what can fail a spec: (runs, inputs). All that changes is kept in
    `state`."""

    is_order = False

    def __init__(self, task: Task | OnlySpecs, units: Units, positions: Sequence[int]) -> None:
        self.task, self.units, self.positions = task, units, positions
        specs, inputs = task.specs, len(task.specs.inputs)
        self.runs = Runs(specs, specs.specs[positions[0]])
        self.whens = [specs.specs[position].when for position in positions]
        self.root_low, self.root_high = enclose(specs, [b for w in self.whens for b in w], False)
        self.root_count = np.array([len(when) for when in self.whens])
        self.root_start = np.cumsum(self.root_count) - self.root_count
        self.integer = np.array([side.integer for side in specs.inputs.values()])
        no_cases, nothing = np.zeros((0, self.runs.count, inputs)), np.zeros(0, np.int64)
        self.state: dict[str, NDArray[Any]] = {
            "failed": no_cases,  # The verifier's counterexamples, the latest last.
            "failed_which": nothing,
            "cases": no_cases,  # What this round trains on.
            "cases_which": nothing,
            "labels": np.zeros(0),
            "low": np.zeros((0, inputs)),  # The leaves of the latest search.
            "high": np.zeros((0, inputs)),
            "box_which": nothing,
            "box_chance": np.zeros(0),
            "box_open": np.zeros(0, np.bool_),
            "noisy": np.array(False),
            "proved": np.array(False),
            "weight": np.array(1.0),
        }

    def absorb(self, findings: Sequence[Finding]) -> None:
        """Takes in what the verifier found for the whole task."""
        own, state = [findings[position] for position in self.positions], self.state
        found = [(each.inputs, k) for k, f in enumerate(own) for each in f.counterexamples]
        if found:
            cases, which = (np.array(part) for part in zip(*found, strict=True))
            cases = self.units.axes.placed(cases)
            state["failed"] = np.concatenate([state["failed"], cases])[-MOST_REMEMBERED:]
            state["failed_which"] = np.concatenate([state["failed_which"], which])[
                -MOST_REMEMBERED:
            ]
        self.take_leaves(own)
        state["proved"] = np.array(all(finding.verdict == "proved" for finding in own))
        if not state["proved"]:
            self.raise_weight()

    def take_leaves(self, own: Sequence[Finding]) -> None:
        """From a finding for each of its own specs."""
        state = self.state
        leaves = [(k, f.leaves) for k, f in enumerate(own) if f.leaves is not None]
        if leaves and self.task.bound_loss:
            state["low"] = np.concatenate([each.low for _, each in leaves])
            state["high"] = np.concatenate([each.high for _, each in leaves])
            state["box_which"] = np.concatenate([np.full(len(each.low), k) for k, each in leaves])
            chance = np.concatenate([self._chances(k, each, own[k]) for k, each in leaves])
            state["box_chance"] = chance / max(chance.sum(), 1e-300)
            state["box_open"] = np.concatenate([~each.proved for _, each in leaves])
            state["noisy"] = np.array(any(each.noisy for _, each in leaves))

    def raise_weight(self) -> None:
        self.state["weight"] = np.minimum(self.state["weight"] * _GROWTH, _MOST_WEIGHT)

    def still_failing(self, network: AnyNetwork) -> Flags:
        """For each earlier counterexample, whether it alone still rules out a proof."""
        cases = self.state["failed"]
        if not len(cases):
            return np.zeros(0, np.bool_)
        return self._fails(self._outputs(network, cases), cases, self.state["failed_which"])

    def plan(self, network: AnyNetwork, random: np.random.Generator) -> None:
        """Chooses the cases for a new round, and their labels if they need any."""
        self.choose_cases(random)
        cases, which = self.state["cases"], self.state["cases_which"]
        if len(cases) and not self.task.spec_loss:
            outputs = (self._outputs(network, cases) - self.units.offset) / self.units.gain
            self.state["labels"] = self._labels(outputs, cases, which)

    def choose_cases(self, random: np.random.Generator) -> None:
        state = self.state
        cases, which = state["failed"], state["failed_which"]
        if not self.task.counterexamples:
            cases, which = cases[:0], which[:0]
        if self.task.sampling:
            parts = [self._anywhere(random)]
            if len(state["failed"]):
                picks = random.integers(len(state["failed"]), size=SAMPLES_PER_ROUND)
                parts.append(
                    self.around(state["failed"][picks], state["failed_which"][picks], random)
                )
            cases = np.concatenate([cases, *(part[0] for part in parts)])
            which = np.concatenate([which, *(part[1] for part in parts)])
        cases = self.fitted(cases, which)
        kept = self.runs.meets(cases) if self.runs.assumed else slice(None)
        state["cases"], state["cases_which"] = cases[kept], which[kept]

    def fitted(self, cases: Floats, which: Indices) -> Floats:
        """Nearby ones whose runs are as the spec has them, and that mostly meet its assumptions."""
        runs = self.runs
        if not (runs.assumed or (runs.count == 2 and not self.is_order)) or not len(cases):
            return cases
        low, high = (end[:, 0] for end in self.boxes_of(cases, which))
        ends = runs.ends(low, high)
        return runs.cases(runs.projected(runs.points(cases).clip(*ends), *ends), low, high)

    def pool(self, random: np.random.Generator) -> tuple[Floats, Indices]:
        """New cases, for a caller that picks among them itself: from anywhere, from the leaves
        that the latest search left open, and at and around counterexamples, in that order."""
        state, parts = self.state, [self._anywhere(random)]
        if len(open_ := np.flatnonzero(state["box_open"])):
            picks = random.choice(open_, SAMPLES_PER_ROUND)
            parts.append(
                self._within(
                    state["low"][picks], state["high"][picks], state["box_which"][picks], random
                )
            )
        if len(state["failed"]):
            picks = random.integers(len(state["failed"]), size=SAMPLES_PER_ROUND // 2)
            parts.append(self.around(state["failed"][picks], state["failed_which"][picks], random))
            parts.append((state["failed"], state["failed_which"]))
        cases, which = map(np.concatenate, zip(*parts, strict=True))
        return self.fitted(cases, which), which

    def _within(
        self, low: Floats, high: Floats, which: Indices, random: np.random.Generator
    ) -> tuple[Floats, Indices]:
        """A case in each of those leaves."""
        ends = self.boxes_of(((low + high) / 2)[:, None], which)
        # Many lie on an edge or in a corner, where the thinnest failures tend to be.
        past = random.choice([0.25, 1, 4], (len(low), 1))
        shares = random.uniform(-past, 1 + past, low.shape).clip(0, 1)
        return self.inside(self.units.axes.between(low, high, shares)[:, None], *ends), which

    def prepare(self) -> None:
        """Makes tensors of `state`, for `loss`."""
        state, units = self.state, self.units
        self._cases = units.standardised(state["cases"])
        self._label_tensor = units.tensor(state["labels"])
        self._middle, self._radius = units.boxes(state["low"], state["high"])
        self._box_odds = np.cumsum(state["box_chance"])

    def draw(self, random: np.random.Generator) -> tuple[Indices, Tensor]:
        """Cases for one step, and their points. They share a forward pass with the data."""
        picks = random.integers(
            max(len(self._cases), 1), size=POINTS_PER_STEP * bool(len(self._cases))
        )
        return picks, take(self._cases, picks).flatten(0, 1)

    def loss(
        self,
        layers: Layers,
        picks: Indices,
        outputs: Tensor,
        random: np.random.Generator,
        step: int,
    ) -> Tensor:
        """On the cases that were drawn, and on some boxes."""
        total, state = outputs.new_zeros(()), self.state
        if len(picks):
            outputs = outputs.view(len(picks), -1, outputs.shape[1])
            if self.task.spec_loss:
                total = self.case_loss(outputs, state["cases"][picks], state["cases_which"][picks])
            else:
                total = (outputs - take(self._label_tensor, picks)).abs().log1p().mean()
        pause = _STEPS_APART_IF_PROVED if state["proved"] else 1
        if self.has_boxes and step % pause == 0:
            total = total + pause * self.box_loss(layers, random)
        return total * float(state["weight"])

    @property
    def has_boxes(self) -> bool:
        return bool(len(self._box_odds) and self._box_odds[-1] > 0)

    def box_loss(self, layers: Layers, random: np.random.Generator) -> Tensor:
        """The bound loss, on some leaves of the latest search."""
        count = max(int(BOXES_PER_STEP / cost_of_a_box(self.units.hidden) ** 0.5), _FEWEST_BOXES)
        picks = self._box_odds.searchsorted(random.random(count) * self._box_odds[-1])
        boxes = take(self._middle, picks), take(self._radius, picks)
        return self._bound_loss(layers, *boxes, picks)

    def boxes_of(self, cases: Floats, which: Indices) -> tuple[Floats, Floats]:
        """The ends of the spec's box that holds each case, as (cases, 1, inputs)."""
        roots = self._roots_holding(cases[:, 0], which)
        return self.root_low[roots, None], self.root_high[roots, None]

    def _chances(self, which: int, leaves: Leaves, finding: Finding) -> Floats:
        """How often to train on each leaf of one spec."""
        proved = leaves.proved
        on_open = _SHARE_ON_OPEN_BOXES / max((~proved).sum(), 1)
        return np.where(proved, (1 - _SHARE_ON_OPEN_BOXES) / max(proved.sum(), 1), on_open)

    def _roots_holding(self, points: Floats, which: Indices) -> Indices:
        roots: Indices = self.root_start[which]
        for k in np.flatnonzero(self.root_count[which] > 1):
            own = slice(roots[k], roots[k] + self.root_count[which[k]])
            inside = (self.root_low[own] <= points[k]) & (points[k] <= self.root_high[own])
            roots[k] += inside.all(axis=1).argmax()
        return roots

    def around(
        self, cases: Floats, which: Indices, random: np.random.Generator
    ) -> tuple[Floats, Indices]:
        """Moves each case as a whole, by anything from a thousandth to a third of its box."""
        low, high = self.boxes_of(cases, which)
        step = 10 ** random.uniform(-3, -0.5, (len(cases), 1, 1)) * random.normal(size=low.shape)
        return self.inside(self._moved(cases, step, low, high), low, high), which

    def _moved(self, points: Floats, shares: Floats, low: Floats, high: Floats) -> Floats:
        """By those shares of their boxes."""
        if not self.units.encoder:
            return points + shares * (high - low)
        return self.units.axes.between(points, np.where(shares > 0, high, low), np.abs(shares))

    def inside(self, points: Floats, low: Floats, high: Floats) -> Floats:
        return np.clip(np.where(self.integer, np.round(points), points), low, high)

    def _outputs(self, network: AnyNetwork, cases: Floats) -> Floats:
        outputs = network(self.units.axes.given(cases.reshape(-1, cases.shape[2])))
        return outputs.astype(np.float64).reshape(*cases.shape[:2], -1)

    @abstractmethod
    def set_margin(self, margin: float, spared: float) -> None:
        """How much room to ask for: a `margin` in standardised outputs, and the share of what a
        spec allows (its tolerance, or its failing inputs) that is `spared` and not used."""

    @abstractmethod
    def misses(self, outputs: Tensor, cases: Floats, which: Indices) -> Tensor:
        """For each case, by how much its standardised outputs miss the spec and its margin."""

    @abstractmethod
    def _anywhere(self, random: np.random.Generator) -> tuple[Floats, Indices]:
        """Cases from all over the specs' boxes."""

    @abstractmethod
    def _fails(self, outputs: Floats, cases: Floats, which: Indices) -> Flags:
        """Takes outputs in the user's units; the methods below take standardised ones."""

    @abstractmethod
    def _labels(self, outputs: Floats, cases: Floats, which: Indices) -> Floats:
        """Nearby outputs that meet the spec."""

    @abstractmethod
    def case_loss(self, outputs: Tensor, cases: Floats, which: Indices) -> Tensor: ...

    @abstractmethod
    def _bound_loss(self, layers: Layers, middle: Tensor, radius: Tensor, picks: Indices) -> Tensor:
        """On those of the leaves."""


def shortfall(margin: Tensor) -> Tensor:
    """A hinge that grows slowly, so that the far corners of a domain do not drown out the rest."""
    return torch.log1p((-margin).relu())
