"""What the two examples of controllers share: train one, and run it from C."""

import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ouroboros import installation, load
from ouroboros.cli import main


def prepare(example: Path, folder: Path, header: str, log: Sequence[Sequence[float]]) -> Path:
    """Writes the task with its data, and returns the C program."""
    folder.mkdir(parents=True, exist_ok=True)
    for name in ("task.toml", "loop.toml"):
        shutil.copy(example / name, folder)
    np.savetxt(folder / "log.csv", log, fmt="%.6g", delimiter=",", header=header, comments="")
    flags = [*installation.compiler_flags(), *installation.linker_flags(), "-lm"]
    subprocess.run(["cc", "-O2", example / "host.c", *flags, "-o", folder / "host"], check=True)
    return folder / "host"


def train_and_run(folder: Path, host: Path) -> int:
    bundle, required = folder / "controller.ouro", folder / "required.json"
    if status := main(["train", str(folder / "task.toml"), "-o", str(bundle)]):
        return status
    model = load(bundle)
    print(model.describe().partition("\n\nStated")[0], flush=True)
    required.write_text(model.spec_text)
    return subprocess.run([host, bundle, required], check=False).returncode
