"""For each objective: the loss on rows, and the quality to report."""

import numpy as np
import torch
from torch.nn import functional

from ouroboros.graph.integers import AnyNetwork
from ouroboros.train.data import Rows


def is_regression(objective: str) -> bool:
    return objective in ("regression", "log-regression")


def data_loss(objective: str, outputs: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    if objective == "binary":
        return functional.binary_cross_entropy_with_logits(outputs, targets)
    if objective == "classification":
        return functional.cross_entropy(outputs, targets[:, 0].long())
    return functional.mse_loss(outputs, targets)


def quality(objective: str, network: AnyNetwork, rows: Rows) -> dict[str, float]:
    """Of the float32 network that would ship. The first entry is the headline."""
    outputs = network(rows.inputs).astype(np.float64)
    if objective == "binary":
        return {"accuracy": float(((outputs > 0) == (rows.targets > 0)).mean())}
    if objective == "classification":
        return {"accuracy": float((outputs.argmax(axis=1) == rows.targets[:, 0]).mean())}
    error = np.abs(outputs - rows.targets)
    if objective == "regression":
        return {"rmse": float(np.sqrt((error**2).mean())), "max_error": float(error.max())}
    ratio = np.exp(np.minimum(error, 700))
    return {"q_error_p95": float(np.quantile(ratio, 0.95)), "q_error_p50": float(np.median(ratio))}
