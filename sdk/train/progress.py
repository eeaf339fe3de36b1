"""How far a run has come, and the notes that it leaves in its bundle."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ouroboros.bundles.stated_quality import BASELINES, CALIBRATION
from ouroboros.graph.integers import AnyNetwork
from ouroboros.task import Task
from ouroboros.train.baselines import baselines
from ouroboros.train.data import Data, Rows
from ouroboros.train.quality import calibration, quality_of
from ouroboros.verify.outcome import Finding

_MOST_MEASURED = 200_000  # Rows of each kind.
_DECADES = 3  # That a gap must shrink by, to count as nearly closed.


@dataclass(frozen=True, eq=False)
class Progress:
    """Sent once before training, with round 0, and then after each round."""

    round: int
    seconds: float
    quality: Mapping[str, float]  # On held-out rows, or on training rows if there are none.
    findings: tuple[Finding, ...]  # For each spec; empty if the round was rejected early.
    training_rows: int
    held_out_rows: int
    rows_outside_domain: int
    contradicting_rows: tuple[int | None, ...]  # For each spec; None for monotonicity.
    search_seconds: float = 0.0  # The part of `seconds` that the verifier took.
    # The position of a monotonicity spec, and an input along which the data goes the other way.
    opposed: tuple[tuple[int, str], ...] = ()
    rows_without_target: int = 0
    done: float = 0.0  # From 0 to 1: how far the gaps to a proof have closed.
    chosen: Mapping[str, Any] = field(default_factory=dict)  # The settings that are in use.


class Gaps:
    """A share of a box says little: the last thousandth may take longest. The gap between a bound
    and its claim has to go through every order of magnitude on its way to 0."""

    def __init__(self) -> None:
        self._widest: dict[int, float] = {}

    def done(self, findings: Sequence[Finding]) -> float:
        shares = []
        for k, finding in enumerate(findings):
            if finding.verdict == "proved" or not 0 < finding.gap < math.inf:
                shares.append(float(finding.verdict == "proved"))
                continue
            widest = self._widest[k] = max(self._widest.get(k, 0), finding.gap)
            shares.append(min(math.log10(widest / finding.gap) / _DECADES, 0.9))
        return sum(shares) / len(shares)


def measured(data: Data) -> dict[str, Rows]:
    """The rows that quality is measured on. The first kind gives the headline."""
    parts = {"held_out": data.held_out, "training": data.training}
    return {part: rows.sample(_MOST_MEASURED) for part, rows in parts.items() if rows}


def quality_notes(task: Task, parts: Mapping[str, Rows], network: AnyNetwork) -> dict[str, object]:
    notes: dict[str, object] = {}
    simple, others = baselines(task, parts["training"]), {}
    for part, rows in parts.items():
        outputs = network(rows.inputs).astype(np.float64)
        notes |= {
            f"{part}_{k}": v for k, v in _short(quality_of(task.objective, outputs, rows)).items()
        }
        others[part] = {
            name: _short(quality_of(task.objective, model(rows.inputs), rows))
            for name, model in simple.items()
        }
        if CALIBRATION not in notes and np.isfinite(outputs).all():
            pairs = calibration(task.objective, outputs, rows)
            notes[CALIBRATION] = [[short(each) for each in pair] for pair in pairs]
    return notes | {BASELINES: others}


def short(value: float) -> float:
    return float(f"{value:.5g}")


def _short(figures: Mapping[str, float]) -> dict[str, float]:
    return {name: short(value) for name, value in figures.items()}
