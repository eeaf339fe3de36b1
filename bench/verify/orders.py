"""Monotonicity, sensitivity and probability of imported networks with many inputs, over the reals.
Run it with `python -m bench.verify.orders`.

TIMEOUT  seconds for each spec; by default 60
"""

import json
import os
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import torch

from bench.common import OUROBOROS, Skipped, report, shared, timed, work
from ouroboros import save_network
from ouroboros.formats.torch.reader import read_module

INPUTS = 16
_RANDOM = torch.Generator().manual_seed(0)
_GAINS = torch.rand(INPUTS, generator=_RANDOM) + 0.5
_MIXES = torch.randn(INPUTS, 4, generator=_RANDOM)

Target = Callable[[torch.Tensor], torch.Tensor]
# Each rises along its first input.
TARGETS: dict[str, Target] = {
    "linear": lambda x: x @ _GAINS + torch.sin(3 * x[:, 1]) / 2 + x[:, 2] * x[:, 3],
    "squares": lambda x: 2 * x[:, 0] + (x**2).sum(1) / 2,
    "softplus": lambda x: torch.nn.functional.softplus((x - x.mean()) @ _GAINS) + x.sum(1),
    "waves": lambda x: 2 * x[:, 0] + torch.tanh(x[:, 1:] @ _MIXES[1:]).sum(1) / 4,
}
RISING = 'kind = "monotonicity"\noutput = "y"\nincreasing = ["x0"]\n'


def run() -> None:
    torch.set_num_threads(1)
    timeout, rows = os.environ.get("TIMEOUT", "60"), []
    for facts, model, specs in _instances():
        bundle = work("orders.ouro")
        bundle.unlink(missing_ok=True)
        options = ["--arithmetic", "real", "--timeout", timeout, "--threads", "2", "--json"]
        done = timed([*OUROBOROS, "verify", model, specs, "-o", bundle, *options])
        result = json.loads(done.output)
        row = {**facts, "verdict": result["verdict"], "s": done.seconds}
        if bundle.exists():
            row |= {"check s": result["seconds"]["check"], "MB": bundle.stat().st_size / 1e6}
        rows.append(row)
    report("orders", rows)


def _instances() -> Iterator[tuple[dict[str, object], Path, Path]]:
    model, specs = work("orders.onnx"), work("orders.toml")
    for low in (0, -1):
        for name, target in TARGETS.items():
            module, points = _trained(target, low), _sample(low, 100_000).requires_grad_()
            values = module(points)
            (slopes,) = torch.autograd.grad(values.sum(), points)
            save_network(read_module(module).network, model, "onnx")
            least, mean = float(slopes[:, 0].min()), float(slopes[:, 0].mean())
            claims = {f"rises; slopes from {least:.2f}, mean {mean:.2f}": RISING}
            if name == "linear":
                within = ", ".join(f"x{k} = 0.01" for k in range(INPUTS))
                most = 1.5 * 0.01 * float(slopes.abs().sum(1).max())
                limit = np.quantile(values.detach(), 0.999)
                claims["sensitivity to all inputs, 1.5 times the sampled"] = (
                    f'kind = "sensitivity"\noutput = "y"\nat_most = {most}\n'
                    f"within = {{ {within} }}\n"
                )
                claims["share 0.9, where 0.999 is sampled"] = (
                    f'kind = "probability"\nthen = "y < {limit}"\nat_least = 0.9\n'
                )
            for claim, text in claims.items():
                domain = "".join(f"x{k} = [{low}, 1]\n" for k in range(INPUTS))
                specs.write_text(f'outputs = ["y"]\n[inputs]\n{domain}[[spec]]\n{text}')
                yield {"network": f"{name} on [{low}, 1]", "spec": claim}, model, specs
    try:
        given = shared("cases/easy/mono_8_inputs.onnx")
    except Skipped:
        return
    yield {"network": given.stem, "spec": "rises"}, given, given.with_suffix(".toml")


def _sample(low: float, count: int) -> torch.Tensor:
    return low + (1 - low) * torch.rand(count, INPUTS)


def _trained(target: Target, low: float) -> torch.nn.Sequential:
    """16-64-64-1, by plain Adam. Nothing steers it towards a proof."""
    torch.manual_seed(0)
    linear, relu = torch.nn.Linear, torch.nn.ReLU
    module = torch.nn.Sequential(linear(INPUTS, 64), relu(), linear(64, 64), relu(), linear(64, 1))
    optimiser = torch.optim.Adam(module.parameters(), 2e-3)
    for _ in range(2000):
        points = _sample(low, 256)
        optimiser.zero_grad()
        torch.autograd.backward(((module(points)[:, 0] - target(points)) ** 2).mean())
        optimiser.step()
    return module


if __name__ == "__main__":
    run()
