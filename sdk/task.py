"""A task: specs, data, and how to train."""

import math
import numbers
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

from ouroboros.errors import InputError, choice
from ouroboros.graph.dense import MAX_WIDTH
from ouroboros.graph.integers import MAX_BITS
from ouroboros.graph.network import MAX_LAYERS
from ouroboros.specs.kinds import as_names
from ouroboros.specs.spec_set import SpecSet

OBJECTIVES = ("regression", "log-regression", "binary", "classification")
SWITCHES = (
    "counterexamples",
    "sampling",
    "spec_loss",
    "early_rejection",
    "fine_tuning",
    "bound_loss",
)

ACTIVATIONS = ("relu", "sigmoid", "tanh", "sign")  # That training has gradients and bounds for.


@dataclass(frozen=True, eq=False)
class Task:
    """The fields after `specs` are the keys of a task file; docs/reference/tasks.md describes each.

    `data` is the path of a table, a data frame, a mapping from column names to arrays, or a
    two-dimensional array. An array's columns are named by `columns`, or else are the inputs in
    order and then the targets.
    """

    specs: SpecSet
    data: object
    target: str | Sequence[str]
    _: KW_ONLY
    columns: Sequence[str] | None = None
    holdout: float = 0.0
    shuffle: bool = False
    hidden: Sequence[int] = (32, 32)
    activation: str = "relu"
    weights: str = "free"
    sparsity: float = 0.0
    output_bits: int | None = None
    objective: str = "regression"
    threshold: float | None = None
    seed: int = 0
    steps: int = 4000
    device: str = "cpu"
    counterexamples: bool = True
    sampling: bool = True
    spec_loss: bool = True
    early_rejection: bool = True
    fine_tuning: bool = True
    bound_loss: bool = True

    def __post_init__(self) -> None:
        if self.specs.tables or self.specs.only_in_boxes:
            raise InputError("specs from a VNN-LIB file with several boxes cannot be trained on")
        if not isinstance(self.hidden, list | tuple) or len(self.hidden) >= MAX_LAYERS:
            raise InputError(f"hidden must be a list of fewer than {MAX_LAYERS} widths")
        tidy = {
            "target": as_names("target", self.target),
            "columns": None if self.columns is None else as_names("columns", self.columns),
            "holdout": _real("holdout", self.holdout),
            "hidden": tuple(_whole("a hidden width", each, 1, MAX_WIDTH) for each in self.hidden),
            "activation": choice("activation", self.activation, ACTIVATIONS),
            "sparsity": _real("sparsity", self.sparsity),
            "weights": choice("kind of weights", self.weights, ["free", "signed"]),
            "objective": choice("objective", self.objective, OBJECTIVES),
            "threshold": None if self.threshold is None else _real("threshold", self.threshold),
            "seed": _whole("seed", self.seed, 0, 2**63 - 1),
            "steps": _whole("steps", self.steps, 1, 10**9),
            "device": choice("device", self.device, ["cpu", "cuda"]),
        }
        if self.output_bits is not None:
            tidy["output_bits"] = _whole("output_bits", self.output_bits, -MAX_BITS, MAX_BITS)
        for field, value in tidy.items():
            object.__setattr__(self, field, value)
        if not 0 <= self.holdout < 1:
            raise InputError(f"holdout is a share from 0 to below 1, not {self.holdout:g}")
        for switch in ("shuffle", *SWITCHES):
            if not isinstance(getattr(self, switch), bool):
                raise InputError(f"{switch} must be true or false")
        self._confirm_objective()
        self._confirm_binary()

    def _confirm_binary(self) -> None:
        if not 0 <= self.sparsity < 1:
            raise InputError(f"sparsity is a share from 0 to below 1, not {self.sparsity:g}")
        if self.activation != "sign":
            if self.sparsity:
                raise InputError(
                    'only a binary network, with activation = "sign", takes a sparsity'
                )
            self.specs.refuse_balls()
        elif not self.hidden or self.weights != "free":
            raise InputError("a binary network needs a hidden layer, and free weights")
        else:
            self.specs.reachability_only()

    def _confirm_objective(self) -> None:
        outputs, targets = len(self.specs.outputs), len(self.target)
        if self.threshold is not None and self.objective != "binary":
            raise InputError("only the objective 'binary' takes a threshold")
        if self.objective != "classification":
            if targets != outputs:
                raise InputError(f"{outputs} output(s) need one target each, not {targets}")
        elif targets != 1 or outputs < 2:
            raise InputError("classification needs one target, and an output for each class")


def _real(what: str, value: object) -> float:
    if isinstance(value, numbers.Number) and not isinstance(value, bool | complex):
        number = float(str(value))
        if math.isfinite(number):
            return number
    raise InputError(f"{what} must be a finite number, not {value!r}")


def _whole(what: str, value: object, least: int, most: int) -> int:
    is_flag = isinstance(value, bool)
    if isinstance(value, numbers.Integral) and not is_flag and least <= int(value) <= most:
        return int(value)
    raise InputError(f"{what} must be a whole number from {least} to {most}, not {value}")
