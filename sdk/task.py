"""A task: specs, data, and how to train."""

import math
import numbers
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, fields
from functools import partial

from ouroboros.errors import InputError, choice
from ouroboros.graph.dense import MAX_WIDTH
from ouroboros.graph.integers import MAX_BITS
from ouroboros.graph.network import MAX_LAYERS
from ouroboros.specs.names import as_names, as_text
from ouroboros.specs.ranges import Categories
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
MAX_KNOTS = 1024


@dataclass(frozen=True, eq=False)
class Task:
    """The fields after `specs` are the keys of a task file; docs/reference/tasks.md describes each.

    `data` is the path of a table, a data frame, a mapping from column names to arrays, or a
    two-dimensional array. An array's columns are named by `columns`, or else are the inputs in
    order, the targets and the weight. The trainer chooses each setting that is None.
    """

    specs: SpecSet
    data: object
    target: str | Sequence[str]
    _: KW_ONLY
    weight: str | None = None
    columns: Sequence[str] | None = None
    holdout: float = 0.0
    shuffle: bool = False
    hidden: Sequence[int] | None = None
    activation: str = "relu"
    weights: str | None = None
    knots: int | None = None
    plain: bool | None = None
    sparsity: float = 0.0
    output_bits: int | None = None
    objective: str = "regression"
    threshold: float | None = None
    positive: str | None = None
    start: object = None
    seed: int = 0
    steps: int | None = None
    learning_rate: float | None = None
    weight_decay: float | None = None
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
        readers: dict[str, Callable[[str, object], object]] = {
            "target": as_names,
            "weight": as_text,
            "columns": as_names,
            "holdout": _real,
            "hidden": _widths,
            "activation": partial(choice, known=ACTIVATIONS),
            "weights": lambda _, kind: choice("kind of weights", kind, ["free", "signed"]),
            "knots": partial(_whole, least=2, most=MAX_KNOTS),
            "sparsity": _real,
            "output_bits": partial(_whole, least=-MAX_BITS, most=MAX_BITS),
            "objective": partial(choice, known=OBJECTIVES),
            "threshold": _real,
            "positive": lambda _, name: Categories([name]).categories[0],
            "seed": partial(_whole, least=0, most=2**63 - 1),
            "steps": partial(_whole, least=1, most=10**9),
            "learning_rate": _real,
            "weight_decay": _real,
            "device": partial(choice, known=["cpu", "cuda"]),
        }
        for each in fields(self):
            value = getattr(self, each.name)
            if each.name in readers and not (value is None and each.default is None):
                object.__setattr__(self, each.name, readers[each.name](each.name, value))
        if self.learning_rate is not None and not 0 < self.learning_rate <= 1:
            raise InputError(f"learning_rate is above 0 and at most 1, not {self.learning_rate:g}")
        if not 0 <= (self.weight_decay or 0) <= 100:
            raise InputError(f"weight_decay is from 0 to 100, not {self.weight_decay:g}")
        if self.weight in (*self.target, *self.specs.inputs):
            raise InputError(f"the weight {self.weight!r} must be a column of its own")
        if not 0 <= self.holdout < 1:
            raise InputError(f"holdout is a share from 0 to below 1, not {self.holdout:g}")
        for switch in ("shuffle", *["plain"] * (self.plain is not None), *SWITCHES):
            if not isinstance(getattr(self, switch), bool):
                raise InputError(f"{switch} must be true or false")
        self._confirm_objective()
        self._confirm_binary()
        self._confirm_plain()

    @property
    def is_regression(self) -> bool:
        return self.objective in ("regression", "log-regression")

    @property
    def is_plain(self) -> bool:
        """Whether the model is only layers, of a size that is not chosen from the data."""
        if self.plain is not None or self.activation == "sign":
            return self.plain or self.activation == "sign"
        # Input curves have corners, which whoever asks for a smooth activation does not want.
        only_numbers = all(side.is_plain for side in self.specs.inputs.values())
        return self.activation != "relu" and only_numbers and not self.knots

    @property
    def widths(self) -> Sequence[int]:
        """Of a plain model."""
        return (32, 32) if self.hidden is None else self.hidden

    @property
    def first_steps(self) -> int:
        """Of a plain model."""
        return self.steps or 4000

    def _confirm_plain(self) -> None:
        what = "a plain model" if self.plain else "a binary network"
        for name, side in self.specs.inputs.items() if self.is_plain else ():
            if side.categories or side.missing:
                raise InputError(f"{name}: {what} takes no categories, and no missing values")
        if self.is_plain and self.knots:
            raise InputError(f"{what} has no curves, and so no knots")

    def _confirm_binary(self) -> None:
        if not 0 <= self.sparsity < 1:
            raise InputError(f"sparsity is a share from 0 to below 1, not {self.sparsity:g}")
        if self.activation != "sign":
            if self.sparsity:
                raise InputError(
                    'only a binary network, with activation = "sign", takes a sparsity'
                )
            self.specs.refuse_balls()
        elif not self.widths or self.weights == "signed":
            raise InputError("a binary network needs a hidden layer, and free weights")
        elif self.start is not None or self.weight_decay:
            raise InputError("a binary network takes no start, and no weight_decay")
        else:
            self.specs.reachability_only()

    def _confirm_objective(self) -> None:
        outputs, targets = len(self.specs.outputs), len(self.target)
        if self.threshold is not None and self.objective != "binary":
            raise InputError("only the objective 'binary' takes a threshold")
        if self.positive is not None and (self.objective != "binary" or self.threshold is not None):
            raise InputError(
                "only the objective 'binary' takes 'positive', in place of a threshold"
            )
        if self.objective != "classification":
            if targets != outputs:
                raise InputError(f"{outputs} output(s) need one target each, not {targets}")
        elif targets != 1 or outputs < 2:
            raise InputError("classification needs one target, and an output for each class")


def _widths(what: str, value: object) -> tuple[int, ...]:
    if not isinstance(value, list | tuple) or len(value) >= MAX_LAYERS:
        raise InputError(f"{what} must be a list of fewer than {MAX_LAYERS} widths")
    return tuple(_whole("a hidden width", each, 1, MAX_WIDTH) for each in value)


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
