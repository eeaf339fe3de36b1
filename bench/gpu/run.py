"""The back end "cuda" beside torch on the same GPU. Each time includes the wait for the answers."""

import time
from collections.abc import Callable
from contextlib import closing
from itertools import pairwise
from statistics import quantiles

import numpy as np
import torch

from bench.common import Skipped, report
from bench.gpu.library import CModel
from ouroboros import Layer, Model, Network, Reachability, SpecSet
from ouroboros.verify import verify

CASES = [((9, 32, 32, 1), 1_000_000), ((9, 32, 32, 1), 1000), ((9, 300, 300, 1), 1_000_000)]
WARM_SECONDS = 0.3
REPEATS = 200


def run() -> None:
    if not torch.cuda.is_available():
        raise Skipped("torch sees no GPU; on a machine with one, run `make gpu`")
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}")
    with torch.inference_mode():
        report("gpu", [line for widths, rows in CASES for line in _measure(widths, rows)])


def _measure(widths: tuple[int, ...], count: int) -> list[dict[str, object]]:
    network = _random_network(widths)
    model = _proved(network)
    rows = np.random.default_rng(1).uniform(-1, 1, (count, widths[0])).astype(np.float32)
    wanted = model.predict(rows)
    inputs = torch.from_numpy(rows).cuda()
    outputs, on_host = inputs.new_zeros(wanted.shape), np.zeros_like(wanted)
    stream = torch.cuda.current_stream().cuda_stream
    times = {}
    with closing(CModel(bytes(model), "cuda")) as ours:
        times["cuda, device arrays"] = _time(
            lambda: ours.on_device(inputs.data_ptr(), count, outputs.data_ptr(), stream)
        )
        times["cuda, host arrays"] = _time(
            lambda: ours.on_host(rows.ctypes.data, count, on_host.ctypes.data)
        )
    if not wanted.tobytes() == on_host.tobytes() == outputs.cpu().numpy().tobytes():
        raise RuntimeError("the GPU's bits are not the CPU's")

    module = _as_module(network).cuda()

    def theirs() -> None:
        module(inputs)
        torch.cuda.synchronize()

    for name, precision in (("torch, TF32", "high"), ("torch", "highest")):
        torch.set_float32_matmul_precision(precision)
        times[name] = _time(theirs)
    np.testing.assert_allclose(module(inputs).cpu().numpy(), wanted, atol=1e-4)
    return [
        {"network": "-".join(map(str, widths)), "rows": count, "path": name}
        | {"p50 µs": p50, "p99 µs": p99, "times torch's speed": times["torch"][0] / p50}
        for name, (p50, p99) in times.items()
    ]


def _time(call: Callable[[], None]) -> tuple[float, float]:
    """The median and the 99th percentile, in microseconds, once the GPU's clock has risen."""
    warm = time.perf_counter() + WARM_SECONDS
    while time.perf_counter() < warm:
        call()
    samples = []
    for _ in range(REPEATS):
        started = time.perf_counter()
        call()
        samples.append(1e6 * (time.perf_counter() - started))
    cuts = quantiles(samples, n=100, method="inclusive")
    return cuts[49], cuts[98]


def _random_network(widths: tuple[int, ...]) -> Network:
    random = np.random.default_rng(0)
    activations = ["relu"] * (len(widths) - 2) + ["linear"]
    return Network(
        Layer(random.normal(size=(b, a)) * (2 / a) ** 0.5, random.normal(size=b) / 10, activation)
        for (a, b), activation in zip(pairwise(widths), activations, strict=True)
    )


def _proved(network: Network) -> Model:
    inputs = {f"x{k}": (-1, 1) for k in range(network.widths[0])}
    model = verify(network, SpecSet(inputs, "y", [Reachability("y < 1e6")])).model
    assert model is not None
    return model


def _as_module(network: Network) -> torch.nn.Module:
    module = torch.nn.Sequential()
    for layer in network.layers:
        linear = torch.nn.Linear(layer.weight.shape[1], layer.weight.shape[0])
        linear.weight.copy_(torch.tensor(layer.weight))
        linear.bias.copy_(torch.tensor(layer.bias))
        module.append(linear)
        if layer.activation == "relu":
            module.append(torch.nn.ReLU(inplace=True))
    return module
