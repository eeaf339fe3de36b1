"""The rows on which a repair keeps a model's answers: the user's, or random ones."""

import logging
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ouroboros.arrays import Floats
from ouroboros.errors import InputError, choice, place
from ouroboros.formats.tables.columns import has_columns, positions
from ouroboros.formats.tables.reader import open_table
from ouroboros.formats.tables.table import Asked, TableFile
from ouroboros.graph.network import Network
from ouroboros.specs.form import Spec
from ouroboros.specs.names import as_names, listed
from ouroboros.specs.spec_set import SpecSet
from ouroboros.task import OBJECTIVES, Task
from ouroboros.train.data import Rows, load_data, load_inputs
from ouroboros.verify.axes import Axes, enclose
from ouroboros.verify.runs import Runs

log = logging.getLogger("ouroboros.repair")

_MOST_ROWS, _MOST_NUMBERS = 2**17, 2**23


@dataclass(frozen=True, eq=False)
class Reference:
    rows: Rows  # With no column of targets, unless there is an `objective`.
    judged: Rows  # Those that a change is measured on: the user's again, or fresh ones.
    objective: str = ""
    has_scores: bool = False  # Whether outputs are compared with each other, as those of classes.
    is_given: bool = False
    outside: int = 0  # Rows that were left out, since they are not in the domain.


def spread_inputs(
    specs: SpecSet, axes: Axes, random: np.random.Generator, count: int, in_boxes: bool = False
) -> Floats:
    """Uniform in the domain, or in the specs' boxes. Where there are input curves, half are uniform
    in the curves' values instead, since that is where such a model has its detail."""
    boxes = [box for spec in specs.specs for box in spec.when] if in_boxes else [{}]
    picks = random.integers(len(boxes), size=count)
    low, high = (end[picks] for end in enclose(specs, boxes, outwards=False))
    shares = random.random(low.shape)
    points = low + (high - low + axes.whole) * shares
    points = np.where(axes.whole, np.floor(points), points)
    if axes.encoder:
        curved = axes.between(low[::2], high[::2], shares[::2])
        points[::2] = np.where(axes.whole, curved.round(), curved)
    points = points.clip(low, high)
    return axes.given(Runs(specs, Spec()).projected(points, low, high) if specs.assume else points)


def compares_outputs(specs: SpecSet) -> bool:
    claims = (claim for spec in specs.specs for clause in specs.clauses(spec) for claim in clause)
    own = (claim for claim in claims if claim.terms.keys() <= {*specs.outputs})
    return any(sorted(claim.terms.values()) == [-1, 1] and not claim.bound for claim in own)


def from_domain(
    network: Network, specs: SpecSet, in_boxes: bool, notes: Mapping[str, object]
) -> Reference:
    axes, random = Axes(specs, network.encoder), np.random.default_rng(0)
    size = max(len(network.centre), 2 * len(specs.outputs))
    count = min(_MOST_ROWS, max(_MOST_NUMBERS // size, 2048))
    rows, fresh = (
        Rows(spread_inputs(specs, axes, random, count, in_boxes), np.zeros((count, 0)))
        for _ in range(2)
    )
    return Reference(rows, fresh, has_scores=_has_scores(specs, notes.get("objective")))


def _has_scores(specs: SpecSet, objective: object) -> bool:
    return len(specs.outputs) > 1 and (objective == "classification" or compares_outputs(specs))


def from_data(
    network: Network,
    specs: SpecSet,
    data: Any,
    told: Mapping[str, Any],
    notes: Mapping[str, object],
    pause: Callable[[], None],
) -> Reference:
    """`told` has the keys of a task that the caller gave. What it leaves open follows from the
    bundle's notes, or else from the columns."""
    target = told.get("target")
    target = _found_target(specs, data, notes) if target is None else as_names("target", target)
    if not target:
        if told.get("objective"):
            raise InputError("an objective needs a target: name its column")
        inputs, outside = load_inputs(specs, data, pause)
        rows = Rows(inputs, np.zeros((len(inputs), 0))).sample(_MOST_ROWS)
        log.info("the rows have no targets, so the model's own answers on them are kept")
        return Reference(rows, rows, "", _has_scores(specs, notes.get("objective")), True, outside)
    keys: dict[str, Any] = dict(told, target=target, plain=False)
    if not told.get("objective") and notes.get("objective") in OBJECTIVES:
        keys |= {k: notes[k] for k in ("objective", "threshold", "positive") if k in notes}
    is_guess = not keys.get("objective")
    is_class = len(target) == 1 < len(specs.outputs)
    objective = keys.get("objective") or ("classification" if is_class else "regression")
    keys["objective"] = objective = choice("objective", objective, OBJECTIVES)
    found = load_data(Task(specs, data, **keys), pause=pause)
    rows = found.training.sample(_MOST_ROWS)
    if is_guess and not is_class and _are_logits(network, rows):
        objective = "binary"
    log.info("fitting %s, with the objective %s", listed(list(map(repr, target)), 6), objective)
    return Reference(rows, rows, objective, _has_scores(specs, objective), True, found.outside)


def _are_logits(network: Network, rows: Rows) -> bool:
    """Whether every target is 0 or 1, and the outputs are plainly no estimates of that."""
    is_binary = np.isin(rows.targets, (0, 1)).all()
    return bool(is_binary and (np.abs(network(rows.inputs) - 0.5) > 1).mean() > 0.1)


def _found_target(specs: SpecSet, data: Any, notes: Mapping[str, object]) -> Sequence[str]:
    """Columns with the outputs' names, or those that the bundle was trained on. In an array, any
    after the inputs."""
    if not (isinstance(data, str | os.PathLike) or has_columns(data)):
        shape = np.asarray(data, object).shape if isinstance(data, list) else np.shape(data)
        more = shape[1] - len(specs.inputs) if len(shape) == 2 else 0
        return [f"target {k + 1}" for k in range(more)]
    noted = notes.get("target")
    choices = specs.outputs, noted.split(", ") if isinstance(noted, str) else ()
    return next((names for names in choices if has_columns_for(specs, data, names)), ())


def has_columns_for(specs: SpecSet, data: Any, targets: Sequence[str]) -> bool:
    """Of a table's file, a data frame or a mapping."""
    inputs = list(specs.inputs)
    if not targets or {*targets} & {*inputs}:
        return False
    if has_columns(data):
        header = list(map(str, data if isinstance(data, Mapping) else data.columns))
    else:
        with place(data), open_table(TableFile.of(data), Asked(others=inputs, gaps=True)) as table:
            header = list(table.names)
    return None not in positions(header, [*inputs, *targets])[len(inputs) :]
