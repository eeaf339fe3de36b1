"""What a slot costs its readers (slot.cpp)."""

import json
import os
import subprocess
from statistics import median

import numpy as np

from bench.common import ROOT, report, work
from ouroboros import Layer, Network, Reachability, SpecSet, installation
from ouroboros.verify import verify

RUNS = 51  # Many short ones, so that a drift in the speed of the machine touches every call alike.


def run() -> None:
    program, bundle = work("slot"), work("slot.ouro")
    flags = [*installation.compiler_flags(), *installation.linker_flags(static=True), "-pthread"]
    compiler = [os.environ.get("CXX", "c++"), "-std=c++17", "-O2"]
    subprocess.run([*compiler, ROOT / "bench/slot/timed.cpp", *flags, "-o", program], check=True)

    random = np.random.default_rng(0)
    network = Network(
        Layer(random.normal(size=(b, a)) / a, random.normal(size=b), activation)
        for a, b, activation in [(9, 32, "relu"), (32, 32, "relu"), (32, 1, "linear")]
    )
    specs = SpecSet({f"x{k}": (-1, 1) for k in range(9)}, "y", [Reachability("y < 1e6")])
    model = verify(network, specs).model
    assert model is not None
    model.save(bundle)

    runs = [json.loads(subprocess.check_output([program, bundle])) for _ in range(RUNS)]
    rows = [
        {
            "call": call,
            "ns, one reader": median(each[call][0] for each in runs),
            "ns, two readers": median(each[call][1] for each in runs),
        }
        for call in runs[0]
    ]
    report("slot", rows)
