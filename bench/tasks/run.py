"""The two real tasks, from data to a checked bundle, beside plain training of the same shape."""

import json
import os
import sys
import timeit
from dataclasses import replace
from pathlib import Path

import ouroboros
from bench.common import OUROBOROS, report, shared, timed, work


def run() -> None:
    rows: list[dict[str, object]] = []
    for name in ("cardinality", "io_latency"):
        original = shared(f"tasks/{name}.toml")
        plain = timed([sys.executable, "-m", "bench.tasks.run", original])
        found = json.loads(plain.output)
        rows.append({"task": name, "weights": "no spec", "s": plain.seconds, **found})
        for weights, arithmetic in (("free", "float32"), ("signed", "float32"), ("free", "int")):
            for seed in range(int(os.environ.get("SEEDS", 3))):
                row = _train(_variant(original, weights, seed), arithmetic, plain.seconds)
                form = weights + ", int" * (arithmetic == "int")
                rows.append({"task": name, "weights": form, "seed": seed, **row})
    report("tasks", rows)


def _variant(original: Path, weights: str, seed: int) -> Path:
    if (weights, seed) == ("free", 0):
        return original
    text = (
        original.read_text().replace('"free"', f'"{weights}"').replace("seed = 0", f"seed = {seed}")
    )
    path = work(f"{original.stem}_{weights}_{seed}.toml")
    path.write_text(text.replace('path = "', f'path = "{original.parent}/'))
    return path


def _train(task: Path, arithmetic: str, plain_seconds: float) -> dict[str, object]:
    bundle = work(f"{task.stem}.ouro")
    training = timed(
        [*OUROBOROS, "train", task, "-o", bundle, "--arithmetic", arithmetic, "--json"]
    )
    result = json.loads(training.output)
    row = {
        "s": training.seconds,
        "times plain": training.seconds / plain_seconds,
        "quality": _headline(result["quality"]),
        "verdict": result["verdict"],
        "rounds": result["rounds"],
        "peak MB": training.megabytes,
    }
    if result["verdict"] == "proved":
        row["tolerance"] = ouroboros.load(bundle).proved[0]
        row["KB"] = bundle.stat().st_size / 1000
        row["load ms"] = _load_ms(bundle.read_bytes())
        model = ouroboros.load(bundle)
        if model.notes["weights"] == "signed":
            from ouroboros.verify import verify

            alone = verify(model, replace(model.specs, specs=model.specs.specs[:1])).model
            assert alone is not None
            row["signs alone ms"] = _load_ms(bytes(alone))
    return row


def _headline(quality: dict[str, float]) -> float:
    return quality.get("accuracy") or quality["q_error_p95"]


def _load_ms(bundle: bytes) -> float:
    return 1000 * min(timeit.repeat(lambda: ouroboros.load(bundle), number=1, repeat=5))


def _train_plainly(path: str) -> None:
    """The loop's first round, which sees only the data, and then what the verifier makes of it."""
    import torch

    from bench.training.runs import plainly
    from ouroboros.train.data import load_data
    from ouroboros.train.quality import quality
    from ouroboros.verify import verify

    torch.set_num_threads(1)
    task = replace(ouroboros.load_task(path), plain=True)
    data = load_data(task)
    network = plainly(task, data.training, "float32")
    headline = _headline(quality(task.objective, network, data.held_out))
    verdict = verify(network, task.specs, timeout=1).verdict
    print(json.dumps({"quality": headline, "verdict": verdict}))


if __name__ == "__main__":
    _train_plainly(sys.argv[1])
