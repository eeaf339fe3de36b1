"""Binary MNIST classifiers in the shapes of Đurašinović et al., and robustness specs for them."""

import numpy as np

from bench.common import shared, work
from ouroboros import Ball, Network, Reachability, SpecSet, Task, load
from ouroboros.arrays import Floats, Indices

_HELD_OUT = 1000
_PIXELS = {f"p{k}": (0, 255) for k in range(784)}
_DIGITS = [f"d{k}" for k in range(10)]
_NO_DEMAND = SpecSet(_PIXELS, _DIGITS, [Reachability("d0 < 1e6")])


def _table() -> Floats:
    table = np.loadtxt(shared("data/mnist/mnist_5k.csv.gz"), delimiter=",")
    return np.asarray(table[np.random.default_rng(0).permutation(len(table))])


def held_out() -> tuple[Floats, Indices]:
    """Pixels from 0 to 255, and digits."""
    table = _table()[:_HELD_OUT]
    return table[:, :-1], table[:, -1].astype(np.int64)


def classifier(width: int, sparsity: float) -> Network:
    """Plainly trained: nothing favours robustness."""
    path = work(f"binary_{width}_{sparsity}.ouro")
    if not path.exists():
        from ouroboros.train import train

        task = Task(
            _NO_DEMAND,
            _table()[_HELD_OUT:],
            "digit",
            hidden=[width, width],
            activation="sign",
            sparsity=sparsity,
            objective="classification",
            steps=1000,
        )
        model = train(task).model
        assert model is not None
        model.save(path)
    network = load(path).network
    assert isinstance(network, Network)
    return network


def robustness(pixels: Floats, digit: int, norm: str, radius: float) -> SpecSet:
    ball = Ball(pixels.tolist(), radius, norm)
    return SpecSet(_PIXELS, _DIGITS, [Reachability(class_in=_DIGITS[digit], ball=ball)])
