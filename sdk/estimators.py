"""scikit-learn estimators whose `fit` ends in a proved model. They need the extra `sklearn`."""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    check_array,
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from ouroboros.arrays import Floats
from ouroboros.bundles.model import Model, load
from ouroboros.errors import InputError, NotProved, unknown
from ouroboros.formats.tables.cells import columns_of
from ouroboros.formats.tables.columns import pick_columns
from ouroboros.recipes.column_kinds import kinds_in_frame
from ouroboros.specs.claims import Claim
from ouroboros.specs.form import Spec
from ouroboros.specs.kinds import Monotonicity, Reachability
from ouroboros.specs.ranges import Box, Categories, Range, RangeLike, as_box
from ouroboros.specs.spec_set import SpecSet
from ouroboros.task import Task
from ouroboros.train import train
from ouroboros.train.quality import chances

_MOST_LOGIT = 30
_MOST_REPEATED = 10_000  # Rows that whole weights may make, to count exactly as repeats.


class _Verified(BaseEstimator):  # type: ignore[misc]
    """docs/reference/python.md describes the parameters."""

    def __init__(
        self,
        *,
        monotonic_cst: Sequence[int] | Mapping[str, int] | None = None,
        specs: Sequence[Spec] | None = None,
        inputs: Mapping[str, RangeLike] | None = None,
        hidden: Sequence[int] | None = None,
        weights: str | None = None,
        steps: int | None = None,
        learning_rate: float | None = None,
        weight_decay: float | None = None,
        arithmetic: str = "float32",
        timeout: float = 600,
        warm_start: bool = False,
        random_state: Any = 0,
    ) -> None:
        self.monotonic_cst, self.specs, self.inputs = monotonic_cst, specs, inputs
        self.hidden, self.weights, self.steps = hidden, weights, steps
        self.learning_rate, self.weight_decay = learning_rate, weight_decay
        self.arithmetic, self.timeout = arithmetic, timeout
        self.warm_start, self.random_state = warm_start, random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _columns(self, X: Any, reset: bool) -> dict[str, Any]:
        """A data frame keeps the types of its columns."""
        if hasattr(X, "columns") and len(X.columns) and len(X):
            validate_data(self, X, reset=reset, skip_check_array=True)
            columns = [np.asarray(X[name]) for name in X.columns]
        else:
            columns = list(
                validate_data(
                    self, X, reset=reset, dtype=np.float64, ensure_all_finite="allow-nan"
                ).T
            )
        names = getattr(self, "feature_names_in_", [f"x{k}" for k in range(len(columns))])
        return dict(zip(names, columns, strict=True))

    def _domain(self, X: Any, columns: Mapping[str, Any]) -> Box:
        """Any input may be missing, since a later row may be so. Ranges are those of the data."""
        stated = as_box(self.inputs or {}, of_domain=True)
        if stranger := next((name for name in stated if name not in columns), None):
            raise unknown("input", stranger, columns)
        kinds = zip(columns, getattr(X, "dtypes", ()), strict=False)
        coded = {name: list(kind.categories) for name, kind in kinds if hasattr(kind, "categories")}
        found: dict[str, Range] = {name: Categories(names) for name, names in coded.items()}
        found |= kinds_in_frame({k: v for k, v in columns.items() if k not in {*stated, *coded}})
        return {name: stated.get(name) or found[name].but(missing=True) for name in columns}

    def _fit(self, X: Any, y: Floats, weight: Any, objective: str, outputs: Sequence[str]) -> Self:
        columns = self._columns(X, reset=True)
        check_consistent_length(next(iter(columns.values())), y)
        if (weight := _weights(weight, len(y))).min() == 0:
            columns, y = {k: v[weight > 0] for k, v in columns.items()}, y[weight > 0]
        domain = self._domain(X, columns)
        table = np.c_[pick_columns(columns, columns_of(domain)), y, weight[weight > 0]]
        table = _in_one_order(table)
        specs = SpecSet(
            domain, outputs, self._specs(domain, outputs, y if objective == "regression" else None)
        )
        data = {name: _as_given(side, table[:, k]) for k, (name, side) in enumerate(domain.items())}
        target, weights = (max(domain, key=len) + suffix for suffix in (" target", " weight"))
        data[target] = (
            np.array(outputs)[table[:, -2].astype(int)] if len(outputs) > 1 else table[:, -2]
        )
        data[weights] = table[:, -1]
        settings = {
            key: getattr(self, key)
            for key in ("hidden", "weights", "steps", "learning_rate", "weight_decay")
        }
        seed = self.random_state
        task = Task(
            specs,
            data,
            target,
            weight=weights if np.ptp(table[:, -1]) else None,
            objective=objective,
            start=getattr(self, "model_", None) if self.warm_start else None,
            seed=seed if isinstance(seed, int) else check_random_state(seed).randint(2**31),
            **settings,
        )
        result = train(task, arithmetic=self.arithmetic, timeout=self.timeout)
        if result.reason == "it was interrupted":
            raise KeyboardInterrupt
        if not result.model:
            names = [specs.label(k) for k, f in enumerate(result.findings) if f.verdict != "proved"]
            raise NotProved(f"{result.reason} before {', '.join(names) or 'the model'} was proved")
        self.model_: Model = load(bytes(result.model), clamp=True, unknown_as_missing=True)
        return self

    def _specs(self, domain: Box, outputs: Sequence[str], targets: Floats | None) -> list[Spec]:
        """With none, the output is proved to stay near the range of the targets."""
        specs, given = list(self.specs or ()), self.monotonic_cst
        if given is not None and not isinstance(given, Mapping):
            if len(given) != len(domain):
                raise InputError(
                    f"monotonic_cst has {len(given)} entries, for {len(domain)} inputs"
                )
            given = dict(zip(domain, given, strict=True))
        ways: Mapping[str, int] = given or {}
        if not {*ways.values()} <= {-1, 0, 1}:
            raise InputError("each entry of monotonic_cst must be -1, 0 or 1")
        if any(ways.values()):
            if len(outputs) > 1:
                raise InputError("monotonic_cst is for two classes, and no more")
            up, down = ([name for name in ways if ways[name] == way] for way in (1, -1))
            tolerance = None if self.weights == "free" else 0
            specs.append(
                Monotonicity(
                    outputs[0],
                    increasing=up,
                    decreasing=down,
                    tolerance=tolerance,
                    name="monotonic_cst",
                )
            )
        if specs:
            return specs
        low, high = -_MOST_LOGIT, _MOST_LOGIT
        if targets is not None:
            room = np.ptp(targets) or abs(targets[0]) or 1
            low, high = targets.min() - room, targets.max() + room
            low = max(low, 0) if targets.min() >= 0 else low
        ends = (">=", Decimal(str(low))), ("<=", Decimal(str(high)))
        return [
            Reachability([(Claim({name: Decimal(1)}, *end),) for name in outputs for end in ends])
        ]

    def _outputs(self, X: Any) -> Floats:
        check_is_fitted(self)
        return self.model_.predict(self._columns(X, reset=False)).astype(np.float64)


class VerifiedRegressor(RegressorMixin, _Verified):  # type: ignore[misc]
    """In `specs`, the output is `y`."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        return self._fit(X, _targets(y, np.float64), sample_weight, "regression", ["y"])

    def predict(self, X: Any) -> Floats:
        return self._outputs(X)[:, 0]


class VerifiedClassifier(ClassifierMixin, _Verified):  # type: ignore[misc]
    """In `specs`, the output `y` is the logit of the second of two classes. With more classes, each
    has an output with its name."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        check_classification_targets(y := _targets(y, None))
        self.classes_, codes = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError("the data has only one class, so there is nothing to learn")
        outputs = ["y"] if len(self.classes_) == 2 else list(map(str, self.classes_))
        return self._fit(X, codes.astype(np.float64), sample_weight, self._objective, outputs)

    @property
    def _objective(self) -> str:
        return "binary" if len(self.classes_) == 2 else "classification"

    def decision_function(self, X: Any) -> Floats:
        outputs = self._outputs(X)
        return outputs[:, 0] if self._objective == "binary" else outputs

    def predict_proba(self, X: Any) -> Floats:
        outputs = self._outputs(X)
        return chances(
            "classification", np.c_[0 * outputs, outputs] if outputs.shape[1] == 1 else outputs
        )

    def predict(self, X: Any) -> NDArray[Any]:
        scores = self.decision_function(X)
        return np.asarray(
            self.classes_[scores.argmax(axis=1) if scores.ndim > 1 else 1 * (scores > 0)]
        )


def _targets(y: Any, dtype: Any) -> NDArray[Any]:
    if y is None:
        raise InputError("fit requires y to be passed, but the target y is None")
    column = check_array(y, ensure_2d=False, dtype=dtype, input_name="y")
    return np.asarray(column_or_1d(column, warn=True))


def _weights(given: Any, rows: int) -> Floats:
    if given is None or np.isscalar(given):
        given = np.full(rows, 1.0 if given is None else given)
    weights = check_array(given, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    if weights.shape != (rows,) or weights.min() < 0:
        raise InputError(f"sample_weight must have {rows} numbers, none of them negative")
    if not weights.any():
        raise InputError("sample_weight is zero for every row")
    return np.asarray(weights)


def _in_one_order(table: Floats) -> Floats:
    """So that the order of the rows does not matter, and a weight of 2 is as good as two rows."""
    weights = table[:, -1]
    if (weights == weights.round()).all() and len(table) < weights.sum() <= _MOST_REPEATED:
        table = np.repeat(np.c_[table[:, :-1], 0 * weights + 1], weights.astype(int), axis=0)
    return np.asarray(table[np.lexsort(table.T)])


def _as_given(side: Range, values: Floats) -> NDArray[Any]:
    if not side.categories:
        return values
    names = np.array([*side.categories, None], object)
    return np.asarray(names[np.nan_to_num(values, nan=-1).astype(int)])
