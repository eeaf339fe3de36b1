"""The back ends on their vendors' real libraries. runtime/cpp/tests/backend has the faults.

Those that need a GPU run if OURO_GPU_BACKENDS names them, as `make gpu` does.
"""

import ctypes.util
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from nets import exactly, random_net

from ouroboros import InputError, Layer, Network, Reachability, SpecSet, load
from ouroboros.bundles import backends
from ouroboros.cli import main
from ouroboros.verify import verify

ON_GPU = os.environ.get("OURO_GPU_BACKENDS", "").split()
BACKENDS = ["onnxruntime-cpu", *ON_GPU]
HAS_DRIVER = ctypes.util.find_library("cuda") is not None
ACTIVATIONS = [("leaky-relu", (0.1,)), ("clip", (-0.5, 0.75)), ("linear", ()), ("relu", ())]


def proved(widths):
    """A bundle with every activation in turn, and a centre."""
    random = np.random.default_rng(len(widths))
    layers = [
        Layer(layer.weight, layer.bias, *ACTIVATIONS[k % 4])
        for k, layer in enumerate(random_net(random, widths).layers)
    ]
    network = Network(layers, random.normal(size=widths[0]))
    ranges = {f"x{k}": (-2, 2) for k in range(widths[0])}
    outputs = [f"y{k}" for k in range(widths[-1])]
    return bytes(verify(network, SpecSet(ranges, outputs, [Reachability("y0 < 1e9")])).model)


@pytest.fixture(scope="module")
def bundle():
    return proved([3, 20, 7, 33, 6, 2])


def rows_for(model, count):
    shape = count, len(model.specs.inputs)
    return np.random.default_rng(count).uniform(-2, 2, shape).astype(np.float32)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("widths", [[1, 1], [9, 32, 32, 1], [3, 20, 7, 33, 6, 2], [300, 300, 10]])
def test_answers_are_those_of_the_network(backend, widths):
    file = proved(widths)
    native, model = load(file), load(file, backend=backend, compare_every=1)
    assert model.backend == backend
    for count in (1, 3, 1500):
        rows = rows_for(model, count)
        if backend == "cuda":
            assert model.predict(rows).tobytes() == native.predict(rows).tobytes()
        np.testing.assert_allclose(model.predict(rows), native.predict(rows), atol=2e-5, rtol=0)
    wanted = [float(y) for y in exactly(model.network, rows[0].tolist())]
    np.testing.assert_allclose(model.predict(rows[:1])[0], wanted, atol=2e-5, rtol=0)


@pytest.mark.parametrize("backend", BACKENDS)
def test_the_guard_stays_in_front(backend, bundle):
    rows = np.zeros((700, 3))
    rows[600, 1] = 2.5
    with pytest.raises(InputError, match=r"row 601: x1 = 2\.5 is outside the proved range"):
        load(bundle, backend=backend).predict(rows)
    clamped = load(bundle, backend=backend, clamp=True).predict(rows)
    np.testing.assert_allclose(clamped, load(bundle).predict(rows.clip(-2, 2)), atol=1e-5)


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_required_spec_narrows_the_domain(backend, bundle):
    specs = load(bundle).specs
    narrow = SpecSet(dict(specs.inputs) | {"x0": (0, 1)}, specs.outputs, specs.specs)
    with pytest.raises(InputError, match="x0 = -1 is outside"):
        load(bundle, backend=backend, require=narrow).predict([[-1, 0, 0]])


@pytest.mark.parametrize("backend", BACKENDS)
def test_threads_share_a_model(backend, bundle):
    model = load(bundle, backend=backend, threads=2, compare_every=7)
    batches = [rows_for(model, count) for count in range(1, 900, 37)]
    with ThreadPoolExecutor(4) as pool:
        for rows, answers in zip(batches, pool.map(model.predict, batches), strict=True):
            np.testing.assert_allclose(answers, load(bundle).predict(rows), atol=1e-5)


def test_the_command(bundle, tmp_path, capsys):
    (tmp_path / "m.ouro").write_bytes(bundle)
    (tmp_path / "rows.csv").write_text("x0,x1,x2\n0.5,-1,2\n")
    command = ["predict", str(tmp_path / "m.ouro"), str(tmp_path / "rows.csv"), "--backend"]
    assert main([*command, "onnxruntime-cpu"]) == 0
    answers = [float(cell) for cell in capsys.readouterr().out.splitlines()[1].split(",")]
    np.testing.assert_allclose(answers, load(bundle).predict([[0.5, -1, 2]])[0], atol=1e-5)


@pytest.mark.skipif(HAS_DRIVER, reason="this machine has a GPU driver")
@pytest.mark.parametrize(
    ("backend", "words"),
    [
        ("cuda", "needs an NVIDIA GPU|built without its kernels"),
        ("onnxruntime-cuda", "cannot start the CUDA provider"),
        ("onnxruntime-tensorrt", "cannot start the TensorRT provider"),
    ],
)
def test_a_missing_gpu_is_an_error(backend, words, bundle, tmp_path):
    """In a process of its own, since other tests import onnxruntime."""
    (tmp_path / "m.ouro").write_bytes(bundle)
    script = f"import ouroboros; ouroboros.load('m.ouro', backend={backend!r})"
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert re.search(f"InputError: .*({words})", done.stderr.decode())


def test_a_wrong_name_or_library_is_an_error(bundle, tmp_path):
    with pytest.raises(InputError, match="choose one of: native cuda onnxruntime-cpu"):
        load(bundle, backend="onnx")
    with pytest.raises(InputError, match=r"absent\.so.*install ONNX Runtime"):
        load(bundle, backend="onnxruntime-cpu", onnxruntime=tmp_path / "absent.so")


def test_it_imports_nothing_and_turns_telemetry_off(bundle, tmp_path):
    (tmp_path / "m.ouro").write_bytes(bundle)
    script = (
        "import os, sys, ouroboros; ouroboros.load('m.ouro', backend='onnxruntime-cpu');"
        "print(os.environ['ORT_DISABLE_TELEMETRY'], 'onnxruntime' in sys.modules)"
    )
    environment = {k: v for k, v in os.environ.items() if k != "ORT_DISABLE_TELEMETRY"}
    output = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=environment)
    assert output.split() == [b"1", b"False"]
    assert [path.name for path in tmp_path.iterdir()] == ["m.ouro"]


@pytest.mark.parametrize("provider", ["cuda", "tensorrt"])
def test_a_provider_is_refused_beside_another_copy_of_onnx_runtime(provider, bundle, tmp_path):
    (tmp_path / "m.ouro").write_bytes(bundle)
    script = (
        "import onnxruntime, ouroboros; ouroboros.load('m.ouro', backend='onnxruntime-cpu');"
        f"print('loaded'); ouroboros.load('m.ouro', backend='onnxruntime-{provider}')"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert done.stdout == b"loaded\n"
    assert b"another copy of ONNX Runtime" in done.stderr and b"onnxruntime_pybind11" in done.stderr


def test_vendor_libraries_are_loaded_from_packages(tmp_path, monkeypatch):
    names = [
        "nvidia/cu13/lib/libcublasLt.so.13",
        "nvidia/cu13/lib/libcublas.so.13",
        "nvidia/cudnn/lib/libcudnn.so.9",
        "tensorrt_libs/libnvinfer.so.10",
    ]
    for name in [*names, "nvidia/nccl/lib/libnccl.so.2"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    monkeypatch.setenv("NVIDIA_TF32_OVERRIDE", "0")
    monkeypatch.setattr(sys, "path", [str(tmp_path)])
    assert backends.prepare_backend("onnxruntime-cuda", "given.so") == b"given.so"  # None loads.
    for backend, count in (("cuda", 0), ("onnxruntime-cuda", 3), ("onnxruntime-tensorrt", 4)):
        loaded = []
        monkeypatch.setattr(ctypes, "CDLL", loaded.append)
        backends.prepare_backend(backend, "given.so")
        assert loaded == [str(tmp_path / name) for name in names[:count]]


@pytest.fixture
def graph(bundle, tmp_path):
    """What the back ends hand to ONNX Runtime."""
    if "OURO_SANITIZED_BUILD" not in os.environ:
        pytest.skip("needs the C++ tests' build: run `make test`")
    (tmp_path / "m.ouro").write_bytes(bundle)
    program = Path(os.environ["OURO_SANITIZED_BUILD"], "tests", "write_graph")
    return subprocess.check_output([program, tmp_path / "m.ouro"])


def test_the_graph_is_valid_and_has_the_checked_weights(graph, bundle):
    onnx = pytest.importorskip("onnx")
    model = onnx.load_from_string(graph)
    onnx.checker.check_model(model, full_check=True)
    kinds = [node.op_type for node in model.graph.node]
    assert " ".join(kinds) == "Gemm LeakyRelu Gemm Clip Gemm Gemm Relu Gemm LeakyRelu"
    tensors = {each.name: each.raw_data for each in model.graph.initializer}
    for k, layer in enumerate(load(bundle).network.layers):
        assert tensors[f"layer{k}.weight"] == layer.weight.tobytes()
        assert tensors[f"layer{k}.bias"] == layer.bias.tobytes()


def test_tensorrt_builds_an_engine(graph):
    trt = pytest.importorskip("tensorrt_rtx", reason="optional: run `make test-tensorrt`")
    logger = trt.Logger(trt.Logger.ERROR)
    builder = trt.Builder(logger)
    network = builder.create_network()
    parser = trt.OnnxParser(network, logger)
    assert parser.parse(graph), [str(parser.get_error(k)) for k in range(parser.num_errors)]
    for tensor, width in ((network.get_input(0), 3), (network.get_output(0), 2)):
        assert (tensor.dtype, tuple(tensor.shape)) == (trt.float32, (-1, width))
    profile = builder.create_optimization_profile()
    profile.set_shape("input", (1, 3), (65536, 3), (65536, 3))
    config = builder.create_builder_config()
    config.add_optimization_profile(profile)
    assert builder.build_serialized_network(network, config).nbytes > len(graph) // 2


def test_the_gpu_benchmark_reaches_the_c_api(bundle, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2])
    from bench.gpu.library import CModel

    with pytest.raises(RuntimeError, match='no back end named "other"'):
        CModel(bundle, "other")
    rows, answers = np.ones((2, 3), np.float32), np.zeros((2, 2), np.float32)
    with closing(CModel(bundle, "native")) as model:
        model.on_host(rows.ctypes.data, 2, answers.ctypes.data)
        with pytest.raises(RuntimeError, match="status 11"):
            model.on_device(rows.ctypes.data, 2, answers.ctypes.data, 0)
    assert answers.tobytes() == load(bundle).predict(rows).tobytes()
