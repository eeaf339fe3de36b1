"""The state of an unfinished run. It is no bundle: nothing can load it as a model."""

import hashlib
import io
import json
from contextlib import suppress
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from ouroboros.errors import InputError
from ouroboros.files import PathLike, start_of, write_atomically
from ouroboros.specs.text import to_text
from ouroboros.task import Task
from ouroboros.train.data import Rows
from ouroboros.train.trainers import AnyTrainer
from ouroboros.train.warm import model_of

_LAYOUT = "ouroboros checkpoint 3"
Course = list[list[float | None]]  # As the note bundle.COURSE.


class Checkpoint:
    """The file is a digest of the task, a digest of the state, and the state. If something else has
    the given name, such as another task's checkpoint, this one gets a name of its own."""

    def __init__(self, path: PathLike, task: Task, rows: Rows, arithmetic: str) -> None:
        elsewhere = ("specs", "data", "target", "columns", "shuffle", "device", "start")
        settings = [getattr(task, f.name) for f in fields(task) if f.name not in elsewhere]
        digest = hashlib.sha256(f"{_LAYOUT} {to_text(task.specs)} {settings} {arithmetic}".encode())
        for column in (*rows.inputs.T, *rows.targets.T, *[rows.weights] * bool(task.weight)):
            digest.update(np.ascontiguousarray(column).data)
        digest.update(b"" if task.start is None else bytes(model_of(task.start)))
        self._task_digest, self._given = digest.digest(), Path(path)
        self._own = self._given.with_suffix(f".{digest.hexdigest()[:12]}{self._given.suffix}")
        self._reached = (-1, 0)  # The round and the step in the file.
        self.used: Path | None = None  # Once this run has read or written it.

    def _path(self) -> Path:
        is_taken = start_of(self._given, 32) not in (b"", self._task_digest)
        return self._own if is_taken or self._own.exists() else self._given

    def save(self, trainer: AnyTrainer, course: Course) -> None:
        """Runs repeat, so a state that an earlier run of this task left further along is kept."""
        path, state = self._path(), trainer.state()
        if self.used is None:
            with suppress(InputError):
                self._reached = _position(self._read(path)[0])
        if _position(state) >= self._reached:
            content = _packed([state, course])
            write_atomically(path, self._task_digest + hashlib.sha256(content).digest() + content)
        self.used = path

    def restore(self, trainer: AnyTrainer) -> Course:
        path = self._own if self._own.exists() else self._given
        state, course = self._read(path)
        trainer.restore(state)
        self.used = path
        return course

    def _read(self, path: Path) -> tuple[dict[str, Any], Course]:
        try:
            content = path.read_bytes()
        except OSError as error:
            raise InputError(f"cannot resume from {path}: {error.strerror}") from None
        if content[32:64] != hashlib.sha256(content[64:]).digest():
            raise InputError(f"cannot resume from {path}: it is damaged, or no checkpoint")
        if content[:32] != self._task_digest:
            raise InputError(
                f"cannot resume from {path}: it is for other specs, data or settings, "
                "or from another release"
            )
        state, course = _unpacked(content[64:])
        return state, Course(course)


def _packed(tree: object) -> bytes:
    """As .npz. Its last array is the tree in JSON, which refers to the others."""
    arrays, content = list[Any](), io.BytesIO()

    def set_aside(array: object) -> dict[str, int]:
        arrays.append(array)
        return {"array": len(arrays) - 1}

    text = json.dumps(tree, default=set_aside)
    np.savez(content, *arrays, np.array(text.encode()))
    return content.getvalue()


def _unpacked(content: bytes) -> Any:
    *arrays, text = np.load(io.BytesIO(content)).values()
    return json.loads(text.item(), object_hook=lambda d: arrays[d["array"]] if "array" in d else d)


def _position(state: dict[str, Any]) -> tuple[int, int]:
    return state["counters"][0], state["counters"][-1]
