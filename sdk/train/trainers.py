"""What the loop asks of a trainer, and the one that a task gets. Only some of them need torch."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Protocol

import numpy as np

from ouroboros.errors import InputError
from ouroboros.graph.integers import AnyNetwork
from ouroboros.task import Task
from ouroboros.train.data import Rows
from ouroboros.train.fit import Fit
from ouroboros.train.limits import Limits
from ouroboros.train.quality import chances
from ouroboros.train.quantiser import shipped
from ouroboros.train.signed import is_signed
from ouroboros.train.ties import with_shared_targets
from ouroboros.verify.outcome import Budget, Finding

_MOST_KEPT_ROWS = 100_000


class AnyTrainer(Protocol):
    @property
    def round(self) -> int: ...
    @property
    def failed(self) -> Sequence[int]:
        """The specs that the latest search did not prove."""

    @property
    def chosen(self) -> dict[str, Any]:
        """Its `hidden`, its `weights` and whatever else is worth a note."""

    @property
    def share_done(self) -> float:
        """Of this round."""

    def finish_round(self, budget: Budget) -> bool:
        """False if the budget ran out first."""

    def network(self) -> AnyNetwork: ...
    def rejects(self, network: AnyNetwork) -> bool: ...
    def after_search(self, findings: Sequence[Finding]) -> None: ...
    def state(self) -> dict[str, Any]:
        """Its `counters` start with the round, and end with a number that grows within that."""

    def restore(self, state: dict[str, Any]) -> None: ...


def trainer_for(task: Task, rows: Rows, arithmetic: str) -> AnyTrainer:
    trainer: AnyTrainer
    if task.activation == "sign":
        from ouroboros.train.binary import BinaryTrainer

        return BinaryTrainer(task, rows, arithmetic)
    rows = with_shared_targets(task, rows)
    if task.is_plain:
        from ouroboros.train.trainer import Trainer

        trainer = Trainer(task, rows, arithmetic)
    else:
        trainer = TableTrainer(task, rows, arithmetic)
    for position, spec in enumerate(task.specs.specs):
        is_free = trainer.chosen["weights"] == "free" and arithmetic != "int"
        if spec.order and spec.order.tolerance == 0 and is_free:
            raise InputError(
                f"{task.specs.label(position)}: in float32, a tolerance of 0 needs "
                'weights = "signed"; or train in integer arithmetic'
            )
    return trainer


class TableTrainer:
    """Its first round is a Fit. If a spec is still open after that, a Trainer takes over."""

    def __init__(self, task: Task, rows: Rows, arithmetic: str) -> None:
        self._task, self._rows, self._arithmetic = task, rows, arithmetic
        specs, orders = task.specs, [spec.order for spec in task.specs.specs if spec.order]
        limits = Limits.of(specs, rows.targets if task.is_regression else None)
        by_slopes = bool(orders) and not is_signed(task)
        if arithmetic == "int" and by_slopes:  # Layers after a shift would cost a tolerance of 0.
            limits = replace(limits, stated=False)
        searched = (
            by_slopes
            or bool(specs.loops)
            or any(limits.left_of(specs, spec) for spec in specs.specs)
        )
        searched |= any(spec.steadiness and spec.steadiness.at_most for spec in specs.specs)
        self._fit = Fit(task, rows, arithmetic, limits, searched)
        self._later: AnyTrainer | None = None

    @property
    def round(self) -> int:
        return self._later.round if self._later else 0

    @property
    def failed(self) -> Sequence[int]:
        return self._later.failed if self._later else []

    @property
    def chosen(self) -> dict[str, Any]:
        hidden, signed, steps, *_ = self._fit.setting
        return {"hidden": list(hidden), "weights": "signed" if signed else "free", "steps": steps}

    @property
    def share_done(self) -> float:
        return (self._later or self._fit).share_done

    def finish_round(self, budget: Budget) -> bool:
        return self._later.finish_round(budget) if self._later else self._fit.finish(budget)

    def network(self) -> AnyNetwork:
        if self._later:
            return self._later.network()
        return shipped(self._task, self._fit.draft(), self._arithmetic)

    def rejects(self, network: AnyNetwork) -> bool:
        return bool(self._later and self._later.rejects(network))

    def after_search(self, findings: Sequence[Finding]) -> None:
        self._handed_on().after_search(findings)

    def _handed_on(self) -> AnyTrainer:
        """Later rounds keep to the first round's answers, and not to the targets themselves, which
        they would overfit."""
        if not self._later:
            from ouroboros.train.trainer import Trainer

            task, draft, rows = self._task, self._fit.draft(), self._rows.sample(_MOST_KEPT_ROWS)
            said = draft.network()(rows.inputs).astype(np.float64)
            said = said if task.is_regression else chances(task.objective, said)
            self._later = Trainer(task, replace(rows, targets=said), self._arithmetic, draft)
        return self._later

    def state(self) -> dict[str, Any]:
        later = self._later.state() if self._later else {"counters": [0, self._fit.position]}
        return {"fit": self._fit.state(), **later}

    def restore(self, state: dict[str, Any]) -> None:
        self._fit.restore(state["fit"])
        if state["counters"][0]:
            self._handed_on().restore(state)
