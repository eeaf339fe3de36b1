"""Trains a network until its specs are proved. It may need torch, from the extra `train`."""

from ouroboros.train.loop import Training, train
from ouroboros.train.progress import Progress

__all__ = ["Progress", "Training", "train"]
