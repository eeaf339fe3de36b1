"""The state of an unfinished run. It is no bundle: nothing can load it as a model."""

import hashlib
import io
from dataclasses import fields
from pathlib import Path

import torch

from ouroboros.errors import InputError
from ouroboros.files import PathLike, write_atomically
from ouroboros.spec_text import to_text
from ouroboros.task import Task
from ouroboros.train.binary import BinaryTrainer
from ouroboros.train.data import Rows
from ouroboros.train.trainer import Trainer

_LAYOUT = "ouroboros checkpoint 2"
Course = list[list[float | None]]  # As the note bundle.COURSE.


class Checkpoint:
    """The file is a digest of the task, a digest of the state, and the state."""

    def __init__(self, path: PathLike, task: Task, rows: Rows, arithmetic: str) -> None:
        self._path = Path(path)
        elsewhere = ("specs", "data", "target", "columns", "device")
        settings = [getattr(task, f.name) for f in fields(task) if f.name not in elsewhere]
        digest = hashlib.sha256(f"{_LAYOUT} {to_text(task.specs)} {settings} {arithmetic}".encode())
        digest.update(rows.inputs.tobytes() + rows.targets.tobytes())
        self._task_digest = digest.digest()

    def save(self, trainer: Trainer | BinaryTrainer, course: Course) -> None:
        state = io.BytesIO()
        torch.save((trainer.state(), course), state)
        digests = self._task_digest + hashlib.sha256(state.getvalue()).digest()
        write_atomically(self._path, digests + state.getvalue())

    def restore(self, trainer: Trainer | BinaryTrainer) -> Course:
        try:
            content = self._path.read_bytes()
        except OSError as error:
            raise InputError(f"cannot resume from {self._path}: {error.strerror}") from None
        if content[32:64] != hashlib.sha256(content[64:]).digest():
            raise InputError(f"cannot resume from {self._path}: it is damaged, or no checkpoint")
        if content[:32] != self._task_digest:
            raise InputError(
                f"cannot resume from {self._path}: it is for other specs, data or settings, "
                "or from another release"
            )
        state, course = torch.load(io.BytesIO(content[64:]), "cpu", weights_only=True)
        trainer.restore(state)
        return Course(course)
