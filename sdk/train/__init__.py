"""Trains a network until its specs are proved. It may need torch, from the extra `train`."""

import importlib
from typing import TYPE_CHECKING

from ouroboros.train.loop import Training, train
from ouroboros.train.progress import Progress

if TYPE_CHECKING:
    from ouroboros.train.losses import BoundLoss, SpecLoss

__all__ = ["BoundLoss", "Progress", "SpecLoss", "Training", "train"]


def __getattr__(name: str) -> object:
    """The losses load torch, which most training does without."""
    if name not in ("BoundLoss", "SpecLoss"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module("ouroboros.train.losses"), name)
