import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from ouroboros.cli import main
from ouroboros.recipes.allocator.recording import preloading

RECORD = [sys.executable, "-m", "ouroboros", "allocator", "record"]


def allocator(*words):
    return main(["allocator", *map(str, words)])


def settings(**given):
    return preloading() | {f"OURO_MALLOC_{key.upper()}": str(value) for key, value in given.items()}


def under(command, beside=lambda ours: ours, **given):
    """The finished process, with the allocator's `counts`. `beside` makes LD_PRELOAD."""
    with tempfile.TemporaryDirectory() as folder:
        counts = Path(folder, "counts")
        environment = os.environ | settings(counts=counts, **given)
        environment["LD_PRELOAD"] = beside(environment["LD_PRELOAD"])
        done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)
        assert done.returncode == 0, done.stderr
        done.counts = json.loads(counts.read_text().splitlines()[-1])
    return done


def built(source, folder, *flags):
    program = folder / Path(source).stem
    compiler = "cc" if source.endswith(".c") else "c++"
    # Calls must stay calls.
    plain = ["-fno-builtin", "-fno-optimize-sibling-calls", "-Wl,--build-id", "-pthread"]
    command = [compiler, "-O1", *plain, *flags, Path(__file__).with_name(source), "-o", program]
    subprocess.run(command, check=True)
    return program


def model_of(command, folder, *options):
    trace, model = folder / "run.trace", folder / "m.ouro"
    assert allocator("record", "-o", trace, "--period", 8, "--", *command) == 0
    assert allocator("train", trace, "-o", model, *options) == 0
    return model
