"""Sigmoid networks: radii on eran's, and the heuristics of refinement on random ones."""

import math
import os
import time
from collections.abc import Callable, Iterator

import numpy as np

from bench.common import report, shared
from bench.smooth import heuristics as smooth_heuristics
from ouroboros import Network, Reachability, SpecSet, load_network, load_spec
from ouroboros.verify import Refinement, verify
from ouroboros.verify.axes import enclose
from ouroboros.verify.outcome import Budget
from ouroboros.verify.polyzono.engine import search_polyzono
from ouroboros.verify.problem import Problem

# For each image: the radius in Ladner and Althoff's Table 2, and the one that CROWN certifies.
RADII = {
    3370: (0.0167, 0.02053),
    5087: (0.0145, 0.01675),
    3867: (0.0138, 0.01598),
    5747: (0.0132, 0.01683),
    7142: (0.0257, 0.03020),
    2683: (0.0125, 0.01477),
}
FILE_RADIUS, TIMEOUT = 0.012, 10


def run() -> None:
    """OURO_BENCH_PARTS may name one of: radii, heuristics."""
    parts = os.environ.get("OURO_BENCH_PARTS", "radii heuristics").split()
    tables = [list(_radii())] if "radii" in parts else []
    tables += smooth_heuristics.compare() if "heuristics" in parts else []
    for table in tables:
        report("smooth", table)
    report("smooth", [row for table in tables for row in table], show=False)


def _robustness(network: Network, image: int, radius: float) -> SpecSet:
    name = f"mnist_spec_idx_{image}_eps_{FILE_RADIUS:.5f}.vnnlib"
    given = load_spec(shared(f"data/vnncomp/eran/vnnlib/{name}"))
    (low,), (high,) = enclose(given, given.specs[0].when, outwards=False)
    pixels = np.where(low <= 0, high - FILE_RADIUS, low + FILE_RADIUS).clip(0, 1)
    box = np.clip(pixels[:, None] + [-radius, radius], 0, 1).tolist()
    label = given.outputs[network(pixels[None]).argmax()]
    return SpecSet(
        dict(zip(given.inputs, box, strict=True)), given.outputs, [Reachability(class_in=label)]
    )


def _enclosed(network: Network, specs: SpecSet) -> bool:
    budget = Budget(time.monotonic() + TIMEOUT / 2)
    problem = Problem(network, specs, "float32", budget.deadline)
    claims = [spec for spec in specs.specs if spec.is_plain]
    return search_polyzono(problem, claims, budget, Refinement())[0].verdict == "proved"


def _largest(proves: Callable[[float], bool], steps: int) -> float:
    """The largest factor that bisection proves, in fiftieths from 1; or NaN."""
    known = 0
    for step in reversed(range(steps)):
        known += 2**step * proves(1 + (known + 2**step) / 50)
    return 1 + known / 50 if known or proves(1) else math.nan


def _row(network: Network, image: int, paper: float, crown: float) -> dict[str, object]:
    specs, started = _robustness(network, image, paper), time.perf_counter()
    row: dict[str, object] = {"image": image, "paper's radius": _enclosed(network, specs)}
    row["polyzono s"] = time.perf_counter() - started

    def certifies(factor: float) -> bool:
        result = verify(network, _robustness(network, image, crown * factor), timeout=TIMEOUT)
        if result.certified:
            row.update({f"{part} s": result.seconds[part] for part in ("search", "check")})
        return result.certified

    row["polyzono, of paper"] = _largest(
        lambda factor: _enclosed(network, _robustness(network, image, paper * factor)), 4
    )
    row["certified, of CROWN"] = _largest(certifies, 3)
    return row


def _radii() -> Iterator[dict[str, object]]:
    network = load_network(shared("data/vnncomp/eran/onnx/ffnnSIGMOID__Point_6x200.onnx"))
    return (_row(network, image, *radii) for image, radii in RADII.items())
