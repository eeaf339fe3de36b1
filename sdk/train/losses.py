"""The trainer's two losses, for a training loop of the user's own."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from ouroboros.errors import InputError
from ouroboros.graph.network import Network
from ouroboros.specs.ranges import ends_of
from ouroboros.specs.spec_set import SpecSet
from ouroboros.train.chains import chain_of
from ouroboros.train.draft import Scaling, cost_of_a_box
from ouroboros.train.module_graph import Traced
from ouroboros.train.penalty import OnlySpecs, Penalty
from ouroboros.train.trainer import penalties_for
from ouroboros.train.units import Units
from ouroboros.verify.outcome import Budget, Finding, Leaves
from ouroboros.verify.search import search
from ouroboros.verify.survey import without_tables
from ouroboros.verify.verifier import Result

_CALLS_BETWEEN_SAMPLES = 64
_FIRST_BOXES, _MOST_BOXES, _GROWTH = 2048, 2**17, 1.25
_SPARED = 0.5


class _Loss:
    def __init__(
        self, specs: SpecSet, scale: float | Sequence[float], margin: float, seed: int
    ) -> None:
        specs.refuse_balls()
        specs.refuse_two_networks()
        for name, side in specs.inputs.items():
            if side.missing:
                raise InputError(f"{name}: a module has no way to take a missing value")
        gain = np.asarray(scale, np.float64)
        if (
            gain.shape not in ((), (len(specs.outputs),))
            or not (np.isfinite(gain) & (gain > 0)).all()
        ):
            raise InputError("scale must be a number above 0, or one for each output")
        if not 0 <= margin < math.inf:
            raise InputError(f"the margin must be a number of at least 0, not {margin}")
        if specs.loops:
            raise InputError("a loss takes no loop: use train or repair for its goals")
        self._specs, (self._flat, self._owners) = specs, without_tables(specs)
        low, high = ends_of(specs.inputs)
        gain = gain * np.ones(len(specs.outputs))
        scaling = Scaling(
            (low + high) / 2, np.where(low < high, (high - low) / 2, 1), 0 * gain, gain
        )
        self._units, self._margin = Units(self._flat, scaling), margin
        self._random, self._penalties = np.random.default_rng(seed), self._made()

    def _made(self) -> list[Penalty]:
        claims = [self._flat.clauses(spec) for spec in self._flat.specs]
        penalties = penalties_for(OnlySpecs(self._flat), self._units, claims)
        for penalty in penalties:
            penalty.set_margin(self._margin, 1 if penalty.is_order else _SPARED)
        return penalties

    def _follow(self, module: object) -> Tensor:
        """Moves to the module's device. Returns a tensor of its type there."""
        parameters = module.parameters() if isinstance(module, nn.Module) else ()
        like = next((each for each in parameters if each.is_floating_point()), torch.zeros(()))
        if like.device != self._units.device:
            self._units.device = like.device
            states, self._penalties = [each.state for each in self._penalties], self._made()
            for penalty, state in zip(self._penalties, states, strict=True):
                penalty.state = state
                penalty.prepare()
        return like.new_zeros(())

    def _confirm_about_these(self, result: Result) -> None:
        ours, theirs = ((s.inputs, s.outputs, len(s.every)) for s in (self._specs, result.specs))
        if ours != theirs:
            raise InputError("that result is about other specs than this loss")


class SpecLoss(_Loss):
    """A hinge on the specs themselves, at points: from all over their boxes, and at and around the
    counterexamples that `update` was given. It makes a spec true.

    `scale` is about how much the outputs vary, as one number or one for each. The loss is in that
    unit, as is the `margin` by which a claim is to hold. A spec's part triples in weight with each
    update that does not prove it."""

    def __init__(
        self,
        specs: SpecSet,
        *,
        scale: float | Sequence[float] = 1.0,
        margin: float = 0.02,
        seed: int = 0,
    ) -> None:
        super().__init__(specs, scale, margin, seed)
        self._calls = 0

    def update(self, result: Result) -> None:
        """Takes in what `verify` found, best with `counterexamples=256` or so."""
        self._confirm_about_these(result)
        findings = [result.findings[owner] for owner in self._owners]
        for k in range(len(self._specs.specs), len(findings)):  # A row of a table has its own box.
            low, high = ends_of(self._flat.box(self._flat.specs[k].when[0]))
            found = findings[k].counterexamples
            own = (each for each in found if ((low <= each.inputs) & (each.inputs <= high)).all())
            findings[k] = replace(findings[k], counterexamples=tuple(own))
        for penalty in self._penalties:
            penalty.absorb(findings)
        self._calls = 0

    def __call__(self, module: Callable[[Tensor], Tensor]) -> Tensor:
        """`module` takes (rows, inputs) to (rows, outputs), both in the specs' units."""
        total, count = self._follow(module), len(self._specs.outputs)
        for penalty in self._penalties:
            if self._calls % _CALLS_BETWEEN_SAMPLES == 0:
                penalty.choose_cases(self._random)
            picks = self._random.integers(len(penalty.state["cases"]), size=256)
            cases = penalty.state["cases"][picks]
            rows = total.new_tensor(cases).flatten(0, 1)
            outputs = module(rows)
            if outputs.numel() != len(rows) * count:
                raise InputError(
                    f"the module gives the shape {tuple(outputs.shape)} for {len(rows)} rows, but "
                    f"the specs name {count} output(s)"
                )
            outputs = outputs.reshape(len(picks), -1, count) / self._units.tensor(self._units.gain)
            loss = penalty.case_loss(outputs, cases, penalty.state["cases_which"][picks])
            total = total + loss * float(penalty.state["weight"])
        self._calls += 1
        return total


class BoundLoss(_Loss):
    """A hinge on the verifier's bounds over boxes. It makes a spec provable. At first the boxes are
    the specs' own, on which bounds are loose; each `update` cuts them as a search does.

    The arguments are as for SpecLoss."""

    def __init__(
        self,
        specs: SpecSet,
        *,
        scale: float | Sequence[float] = 1.0,
        margin: float = 0.02,
        seed: int = 0,
    ) -> None:
        super().__init__(specs, scale, margin, seed)
        self._traced: Traced | None = None
        self._updates = 0
        for penalty in self._penalties:
            ends = (
                np.split(end, penalty.root_start[1:])
                for end in (penalty.root_low, penalty.root_high)
            )
            whole = {
                position: Finding(
                    "unknown",
                    0.0,
                    leaves=Leaves(low, high, np.ones(len(low)), np.zeros(len(low), np.bool_)),
                )
                for position, low, high in zip(penalty.positions, *ends, strict=True)
            }
            penalty.take_leaves([whole[position] for position in penalty.positions])
            penalty.prepare()

    def update(self, result: Result) -> None:
        """Takes its boxes from a short search of the network that `verify` was given."""
        self._confirm_about_these(result)
        network = result.network
        if not isinstance(network, Network) or network.encoder:
            raise InputError("the bound loss is for a torch module, and that result is of none")
        boxes = (
            _FIRST_BOXES / cost_of_a_box(network.widths[:-1]) * _GROWTH ** min(self._updates, 99)
        )
        budget = Budget(boxes=min(int(boxes), _MOST_BOXES), witnesses=1, survey=True)
        findings = search(network, without_tables(result.specs)[0], result.arithmetic, budget)
        for k, owner in enumerate(self._owners):
            if result.findings[owner].verdict == "proved":
                findings[k] = replace(findings[k], verdict="proved")
        for penalty in self._penalties:
            penalty.absorb(findings)
            penalty.prepare()
        self._updates += 1

    def __call__(self, module: nn.Module) -> Tensor:
        """`module` is a chain of Linear layers and activations. Any other raises InputError."""
        if not isinstance(module, nn.Module):
            raise InputError(f"the bound loss takes a torch.nn.Module, not {type(module)}")
        if not self._traced or self._traced.module is not module:
            self._traced = Traced(module)
        total, units = self._follow(module), self._units
        centre = units.tensor(units.scaling.centre)
        nodes = self._traced.nodes(len(centre), centre)
        if len(nodes[-1].bias) != len(units.gain):
            raise InputError(
                f"the module has {len(nodes[-1].bias)} output(s), and the specs {len(units.gain)}"
            )
        units.hidden = [len(node.bias) for node in nodes[:-1]]
        layers = chain_of(nodes, units, centre)
        for penalty in (each for each in self._penalties if each.has_boxes):
            total = total + penalty.box_loss(layers, self._random) * float(penalty.state["weight"])
        return total
