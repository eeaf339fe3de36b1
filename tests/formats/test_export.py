"""Export to ONNX and .nnet."""

import json
import subprocess
import sys
from argparse import Namespace
from itertools import pairwise

import numpy as np
import onnx
import onnxruntime
import pytest
from nets import exactly, net, random_net

from ouroboros import InputError, Layer, Network, Reachability, Rejected, SpecSet
from ouroboros.cli.exporting import run_export
from ouroboros.formats.networks import load_network, save_network
from ouroboros.verify import verify

NAMES = ["größe // 1", 'a "b", c']


def bits(network):
    layers = [
        (x.weight.tobytes(), x.bias.tobytes(), x.activation, x.parameters) for x in network.layers
    ]
    return network.centre.tolist(), layers


def run_nnet(path, point, apply_header):
    """As NNet's readers do with `apply_header`, and as NeuralVerification.jl does without."""
    lines = [line for line in path.read_text().splitlines() if not line.startswith("//")]
    rows = iter([float(word) for word in line.split(",")[:-1]] for line in lines)
    counts, sizes, _, lows, highs, means, ranges = (next(rows) for _ in range(7))
    assert counts == [len(sizes) - 1, sizes[0], sizes[-1], max(sizes)]
    values = (np.clip(point, lows, highs) - means[:-1]) / ranges[:-1] if apply_header else point
    for k, size in enumerate(map(int, sizes[1:])):
        weights = np.array([next(rows) for _ in range(size)])
        values = weights @ (np.maximum(values, 0) if k else values)
        values += [next(rows)[0] for _ in range(size)]
    assert next(rows, None) is None
    return values * ranges[-1] + means[-1] if apply_header else values


def proved(arithmetic="float32"):
    network = net(([[1, 2], [3, -1]], [0.1, 0]), ([[1, -2]], [1]), centre=[0.3, 5])
    inputs = dict(zip(NAMES, [(0, 0.1), (-2, 8)], strict=True))
    specs = SpecSet(inputs, ["y"], [Reachability(then="y <= 100")])
    return verify(network, specs, arithmetic=arithmetic, threads=1).model


def test_onnx_round_trip_and_onnx_runtime(tmp_path):
    random = np.random.default_rng(0)
    kinds = [("linear", ()), ("relu", ()), ("leaky-relu", [0.1]), ("clip", [-np.inf, 0.7])]
    kinds += [("sigmoid", ()), ("tanh", ())]
    for _ in range(20):
        widths = random.integers(1, 6, random.integers(2, 6))
        layers = [
            Layer(
                random.normal(size=(b, a)),
                random.normal(size=b) * random.integers(2),
                *kinds[random.integers(6)],
            )
            for a, b in pairwise(widths)
        ]
        network = Network(layers, random.normal(size=widths[0]) * random.integers(2))
        save_network(network, tmp_path / "m.onnx", "onnx")
        assert bits(load_network(tmp_path / "m.onnx")) == bits(network)
        onnx.checker.check_model(tmp_path / "m.onnx", full_check=True)
        rows = random.normal(size=(7, widths[0])).astype(np.float32)
        (outputs,) = onnxruntime.InferenceSession(tmp_path / "m.onnx").run(None, {"input": rows})
        np.testing.assert_allclose(outputs, network(rows), atol=1e-4)


def test_nnet_round_trip_and_both_kinds_of_reader(tmp_path):
    random, path = np.random.default_rng(1), tmp_path / "m.nnet"
    for _ in range(20):
        layers = random_net(random, random.integers(1, 6, random.integers(2, 5))).layers
        size = random.choice([0, 1, 1e4])
        network = Network(layers, random.normal(size=layers[0].weight.shape[1]) * size)
        save_network(network, path, "nnet")
        assert bits(load_network(path)) == bits(network)
        point = network.centre + random.normal(size=network.widths[0])
        expected = [float(each) for each in exactly(network, point)]
        for apply_header in (False, True):
            np.testing.assert_allclose(run_nnet(path, point, apply_header), expected, atol=1e-10)


@pytest.mark.parametrize("to", ["onnx", "nnet"])
def test_extreme_weights_and_gzip(to, tmp_path):
    network = net(([[3.4028235e38], [1e-45], [-0.0]], [1e-40, -3e38, -0.0]), ([[1, 1, 1]], [-0.0]))
    save_network(network, tmp_path / f"m.{to}.gz", to)
    assert bits(load_network(tmp_path / f"m.{to}.gz")) == bits(network)


def test_nnet_holds_a_last_relu(tmp_path):
    save_network(Network([Layer([[1], [-1]], [0, 0], "relu")]), tmp_path / "m.nnet", "nnet")
    assert run_nnet(tmp_path / "m.nnet", np.array([2.0]), False).tolist() == [2, 0]


@pytest.mark.parametrize("kind", [("linear", ()), ("leaky-relu", [0.1]), ("clip", [0, 6])])
def test_nnet_refuses_other_activations(kind, tmp_path):
    network = Network([Layer([[1]], [0], *kind), Layer([[1]], [0])])
    with pytest.raises(InputError, match=f"layer 1 of 2 is {kind[0]}; export to ONNX"):
        save_network(network, tmp_path / "m.nnet", "nnet")
    assert not list(tmp_path.iterdir())


def test_a_model_gives_its_names_and_domain(tmp_path):
    model = proved()
    save_network(model, tmp_path / "m.onnx", "onnx")
    written = onnx.load(tmp_path / "m.onnx")
    assert (written.ir_version, written.opset_import[0].version) == (8, 17)
    names = {each.key: json.loads(each.value) for each in written.metadata_props}
    assert names == {"inputs": NAMES, "outputs": ["y"]}

    save_network(model, tmp_path / "m.nnet", "nnet")
    assert f"\n0.0,-2.0,\n{float(np.float32(0.1))},8.0,\n" in (tmp_path / "m.nnet").read_text()
    assert bits(load_network(tmp_path / "m.nnet")) == bits(model.network)


def test_the_command_checks_the_bundle_first(tmp_path):
    bundle, output = tmp_path / "m.ouro", tmp_path / "m.onnx"

    def export(output=output, allow_real=False):
        options = {"to": "onnx", "allow_real": allow_real, "work_limit": None}
        return run_export(
            Namespace(bundle=bundle, output=output, signer=None, digest=None, **options)
        )

    bundle.write_bytes(bytes(proved())[:-1])
    with pytest.raises(Rejected):
        export()
    proved("real").save(bundle)
    with pytest.raises(Rejected):
        export()
    with pytest.raises(InputError, match="one of the inputs"):
        export(output=bundle)
    assert not output.exists()
    assert export(allow_real=True) == 0 and load_network(output).widths == (2, 2, 1)


def test_the_command_needs_neither_torch_nor_onnx(tmp_path):
    proved().save(tmp_path / "m.ouro")
    code = """
import argparse, sys
sys.modules.update(torch=None, onnx=None, onnxruntime=None)
from ouroboros.cli.exporting import run_export
for to in ("onnx", "nnet"):
    options = dict(bundle="m.ouro", to=to, output="m." + to, allow_real=False, work_limit=None)
    assert run_export(argparse.Namespace(signer=None, digest=None, **options)) == 0
"""
    subprocess.run([sys.executable, "-c", code], check=True, cwd=tmp_path)
    assert bits(load_network(tmp_path / "m.onnx")) == bits(load_network(tmp_path / "m.nnet"))


def test_no_order_of_summation_loses_a_bias_between_signs(tmp_path):
    first = Layer(np.ones((1024, 1)), np.full(1024, 5), "sign", [1])
    second = Layer([np.repeat([1, -1], 512)] * 3, [-1e-8, 0, 1e-8], "sign", [0])
    save_network(Network([first, second, Layer(np.eye(3), [0] * 3)]), tmp_path / "n.onnx", "onnx")
    session = onnxruntime.InferenceSession(tmp_path / "n.onnx")
    assert session.run(None, {"input": np.float32([[0.5]] * 2)})[0].tolist() == [[-1, 0, 1]] * 2
