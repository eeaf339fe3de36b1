"""Binary networks: what each engine proves, what a proof costs, and the speed of inference."""

import hashlib
import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import mean
from typing import Any

from bench.binary.networks import classifier, held_out, robustness
from bench.common import OUROBOROS, Journal, report, timed, work
from ouroboros import save_network
from ouroboros.verify import verify

_MILP_SECONDS = 60
_BOUNDS = ("lp", "sdp-plain", "sdp")
Row = dict[str, object]


@dataclass(frozen=True)
class Table:
    width: int
    sparsity: float
    images: int
    engines: Sequence[str]
    linf: Sequence[float]  # Radii, with pixels from 0 to 255.
    l2: Sequence[float]


_TABLES = {
    "quick": [
        Table(100, 0.3434, 4, (*_BOUNDS, "milp"), [0.5], [10]),
        Table(100, 0.3434, 30, _BOUNDS, [1], [15]),
        Table(500, 0.3434, 10, _BOUNDS, [0.5], [8]),
    ],
    "tables": [
        Table(100, 0.3434, 100, (*_BOUNDS, "milp"), [0.5, 1, 1.5], [10, 15, 20]),
        Table(100, 0.3434, 100, _BOUNDS, [1.2], []),
        Table(500, 0.3434, 20, (*_BOUNDS, "milp"), [0.25, 0.5], [5, 7.5]),
        Table(500, 0.3434, 100, _BOUNDS, [0.4], [6.5]),
    ],
}


def run() -> None:
    """OURO_BENCH_PARTS may name some of: quick, tables (45 minutes), cost, inference."""
    parts = os.environ.get("OURO_BENCH_PARTS", "quick cost inference").split()
    for part in (each for each in parts if each in _TABLES):
        runs = _Runs()
        report(f"binary_{part}", [row for table in _TABLES[part] for row in _rows(table, runs)])
    if "cost" in parts:
        report("binary_cost", [_cost("linf", 0.5), _cost("linf", 1.5), _cost("l2", 20)])
    if "inference" in parts:
        from bench.binary.inference import inference_rows

        report("binary_inference", list(inference_rows()))


class _Runs:
    def __init__(self) -> None:
        self._journal = Journal("binary")
        self._pixels, self._digits = held_out()

    def of(self, table: Table, norm: str, radius: float, engine: str) -> list[dict[str, Any]]:
        network = classifier(table.width, table.sparsity)
        weights = b"".join(
            layer.weight.tobytes() + layer.bias.tobytes() for layer in network.layers
        )
        prefix = f"{hashlib.sha256(weights).hexdigest()[:12]} {norm} {radius} {engine}"
        for image in range(table.images):
            if (key := f"{prefix} {image}") not in self._journal.runs:
                specs = robustness(self._pixels[image], self._digits[image], norm, radius)
                result = verify(network, specs, engine=engine, timeout=_MILP_SECONDS)
                self._journal.add(key, {"verdict": result.verdict, **result.seconds})
        return [self._journal.runs[f"{prefix} {image}"] for image in range(table.images)]


def _rows(table: Table, runs: _Runs) -> Iterator[Row]:
    for norm, radii in (("linf", table.linf), ("l2", table.l2)):
        for radius in radii:
            found = {engine: runs.of(table, norm, radius, engine) for engine in table.engines}
            verdicts = [
                {run["verdict"] for run in each} for each in zip(*found.values(), strict=True)
            ]
            if any({"proved", "violated"} <= each for each in verdicts):
                raise RuntimeError(f"two engines disagree at {norm} {radius} in {table}")
            row: Row = {"width": table.width, "zeros": f"{table.sparsity:.0%}"}
            row |= {"images": table.images, "norm": norm, "radius": radius}
            row["violated"] = sum("violated" in each for each in verdicts)
            for engine, own in found.items():
                row[engine] = sum(run["verdict"] == "proved" for run in own)
                row[f"{engine} s"] = mean(run["search"] for run in own)
            yield row


def _cost(norm: str, radius: float, images: int = 8) -> Row:
    """The command on the large network, with start-up."""
    network, spec = work("binary.onnx"), work("binary.toml")
    save_network(classifier(500, 0.3434), network, "onnx")
    ranges = "\n".join(f"p{k} = [0, 255]" for k in range(784))
    runs = []
    for pixels, digit in zip(*(each[:images] for each in held_out()), strict=True):
        spec.write_text(
            f"outputs = {[f'd{k}' for k in range(10)]}\n[inputs]\n{ranges}\n"
            f'[[spec]]\nkind = "reachability"\nclass_in = ["d{digit}"]\n'
            f'ball = {{ centre = {pixels.tolist()}, radius = {radius}, norm = "{norm}" }}\n'
        )
        runs.append(timed([*OUROBOROS, "verify", network, spec, "--engine", "sdp", "--json"]))
    checks = [json.loads(run.output)["seconds"].get("check") for run in runs]
    return {
        "norm": norm,
        "radius": radius,
        "proved": f"{sum(map(bool, checks))} of {images}",
        "longest s": max(run.seconds for run in runs),
        "peak MB": max(run.megabytes for run in runs),
        "longest check s": max(filter(None, checks), default=""),
    }
