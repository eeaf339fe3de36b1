"""How good a model's answers are, and how good those of two simple ones would be."""

import numpy as np

from ouroboros.arrays import Floats
from ouroboros.graph.integers import AnyNetwork
from ouroboros.train.data import Rows
from ouroboros.trends import ranks

_BINS = 10


def losses_of(objective: str, outputs: Floats, targets: Floats) -> Floats:
    """For each row: the log-loss, or the square of the error."""
    if objective == "binary":
        return np.asarray(np.logaddexp(0, outputs) - targets * outputs)
    if objective == "classification":
        right = np.take_along_axis(outputs, targets.astype(np.int64), axis=1)
        return np.asarray(np.logaddexp.reduce(outputs, axis=1, keepdims=True) - right)
    return np.square(outputs - targets)


def chances(objective: str, logits: Floats) -> Floats:
    total = (
        np.logaddexp(0, logits)
        if objective == "binary"
        else np.logaddexp.reduce(logits, 1)[:, None]
    )
    return np.asarray(np.exp(logits - total))


def quality(objective: str, network: AnyNetwork, rows: Rows) -> dict[str, float]:
    """Of the network that would ship."""
    return quality_of(objective, network(rows.inputs).astype(np.float64), rows)


def quality_of(objective: str, outputs: Floats, rows: Rows) -> dict[str, float]:
    """The first entry is the headline. Rows count by their weights."""
    targets, weights = rows.targets, np.ones(len(rows)) if rows.weights is None else rows.weights

    def mean(values: Floats) -> float:
        return float(np.average(values.mean(axis=1), weights=weights))

    with np.errstate(all="ignore"):
        loss = mean(losses_of(objective, outputs, targets))
        if objective == "binary":
            right = mean(1.0 * ((outputs > 0) == (targets > 0)))
            return _auc(outputs, targets, weights) | {"log_loss": loss, "accuracy": right}
        if objective == "classification":
            right = mean(1.0 * (outputs.argmax(axis=1)[:, None] == targets))
            each = 1.0 * (targets == np.arange(outputs.shape[1]))
            return {"accuracy": right, "log_loss": loss} | _auc(
                chances(objective, outputs), each, weights
            )
        error = np.abs(outputs - targets)
        variance = np.average((targets - np.average(targets, 0, weights)) ** 2, 0, weights)
        r2 = {"r2": 1 - mean(error**2 / variance)} if variance.all() else {}
        if objective == "log-regression":
            return _q_errors(np.exp(np.minimum(error, 700)), rows.weights) | r2
        found = {"rmse": loss**0.5, "max_error": float(error.max())}
        if targets.min() >= 0 and (targets.min() > 0 or (targets == targets.round()).all()):
            floor = min(targets[targets > 0].min(initial=1), 1)
            ratio = np.maximum(outputs, floor) / np.maximum(targets, floor)
            found |= _q_errors(np.maximum(ratio, 1 / ratio), rows.weights)
        return r2 | found


def _q_errors(ratios: Floats, weights: Floats | None) -> dict[str, float]:
    shares = {"q_error_p95": 0.95, "q_error_p50": 0.5, "q_error_p99": 0.99}
    if weights is None:
        return dict(zip(shares, np.quantile(ratios, list(shares.values())).tolist(), strict=True))
    order = np.argsort(ratios, axis=None)
    below = np.cumsum(weights[order // ratios.shape[1]])
    return {
        k: float(ratios.flat[order[below.searchsorted(v * below[-1])]]) for k, v in shares.items()
    }


def _auc(scores: Floats, answers: Floats, weights: Floats) -> dict[str, float]:
    """The mean over the outputs that have both answers. A tie counts half."""
    areas = []
    for score, answer in zip(scores.T, answers.T, strict=True):
        _, level = np.unique(score, return_inverse=True)
        yes, no = (np.bincount(level, weights * each) for each in (answer, 1 - answer))
        if yes.any() and no.any():
            areas.append(yes @ (np.cumsum(no) - no / 2) / (yes.sum() * no.sum()))
    return {"auc": float(np.mean(areas))} if areas else {}


def calibration(objective: str, outputs: Floats, rows: Rows) -> list[list[float]]:
    """For each tenth of the rows, by what the first output says: its mean, and that of the truth.
    For classes, that is the chance of the likeliest one, and how often that one is right."""
    said, truth = outputs[:, 0], rows.targets[:, 0]
    if objective == "binary":
        said = chances(objective, outputs)[:, 0]
    elif objective == "classification":
        said, truth = chances(objective, outputs).max(axis=1), 1.0 * (outputs.argmax(1) == truth)
    weights = np.ones(len(rows)) if rows.weights is None else rows.weights
    bins = (ranks(said) * _BINS).astype(np.int64)
    return [
        [float(np.average(each[bins == k], weights=weights[bins == k])) for each in (said, truth)]
        for k in np.unique(bins)
    ]
