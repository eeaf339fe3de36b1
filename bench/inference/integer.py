"""The files on which native/integer.cpp is timed."""

import subprocess
from pathlib import Path

import numpy as np

from bench.common import work
from ouroboros import Network, Reachability, SpecSet, save_network
from ouroboros.arrays import Float32s
from ouroboros.graph.integers import IntegerLayer, IntegerNetwork
from ouroboros.verify import verify

_BITS = 12


def integer_files(network: Network, rows: Float32s, every_neuron_on: bool) -> list[Path]:
    """The network in fixed point: its bundle, its exported C as a library, and its rows."""
    specs = SpecSet(
        {f"x{k}": (-1, 1) for k in range(rows.shape[1])}, "y", [Reachability("y < 1e6")]
    )
    layers = tuple(
        IntegerLayer(
            np.round(layer.weight * 2**_BITS).astype(np.int32),
            np.round((layer.bias + every_neuron_on * 8**k * 8) * 2**_BITS).astype(np.int64)
            << _BITS,
            _BITS,
            layer.activation,
        )
        for k, layer in enumerate(network.layers)
    )
    zeros = np.zeros(rows.shape[1], np.int64)
    whole = IntegerNetwork(specs.inputs, zeros + _BITS, zeros, zeros, layers, _BITS)
    model = verify(whole, specs).model
    assert model is not None
    bundle, source, library, fixed = (work(f"exported.{end}") for end in ("ouro", "c", "so", "i64"))
    model.save(bundle)
    save_network(model, source, "c")
    flags = ["-O2", "-ffreestanding", "-mgeneral-regs-only", "-fPIC", "-shared", "-nostdlib"]
    subprocess.run(["cc", *flags, source, "-o", library], check=True)
    whole.fixed(rows).tofile(fixed)
    return [bundle, library, fixed]
