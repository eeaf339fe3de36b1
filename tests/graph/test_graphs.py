"""Networks with skip connections: from ONNX to a C program, and under every kind of spec."""

import itertools
import json
import re
import shlex

import numpy as np
import onnxruntime
import pytest
import torch
from checker.forging import claimed, edited, parts, random_graph, random_integer_network
from checker.oracle import failure
from formats.test_export_c import Exported, model_of
from formats.test_import_onnx import BRANCHED, X, build
from hosts.commands import run

from ouroboros import (
    InputError,
    Layer,
    Monotonicity,
    Network,
    Probability,
    Range,
    Reachability,
    Rejected,
    SpecSet,
    installation,
    load,
    load_network,
    save_network,
)
from ouroboros.bundles.writing import BY_SIGNS
from ouroboros.cli import main
from ouroboros.graph.network import in_doubles
from ouroboros.verify import verify

WHOLE = {name: Range(-6, 6, integer=True) for name in "ab"}
GRID = np.array(list(itertools.product(range(-6, 7), repeat=2)), float)
SKIP = Network([Layer([[1]], [0], "relu"), Layer([[-1, 2]], [0], sources=[(0, 2)])])  # |x|
ON_A_LINE = SpecSet({"x": (-1, 1)}, "y", [Reachability("-0.001 <= y <= 1.001")])
HOST = r"""
#include <ouroboros.h>
#include <stdio.h>
int main(void) {
  ouro_model* model;
  const float in[3] = {0.5f, -0.25f, 0.75f};
  float out;
  if (ouro_load("m.ouro", NULL, &model, NULL) || ouro_infer(model, in, &out)) return 1;
  printf("%a", out);
  return 0;
}
"""


class Residual(torch.nn.Module):
    def __init__(self):
        super().__init__()
        sizes = [(3, 16), (16, 16), (16, 16), (16, 1)]
        self.first, self.a, self.b, self.last = (torch.nn.Linear(*each) for each in sizes)

    def forward(self, x):
        x = self.first(x).relu()
        return self.last((x + self.b(self.a(x).relu())).relu())


@pytest.mark.filterwarnings("ignore")
def test_a_residual_block_from_onnx_to_a_c_program(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    torch.manual_seed(0)
    module = Residual().eval()
    torch.onnx.export(module, (torch.zeros(1, 3),), "m.onnx", dynamo=False)
    top = module(2.4 * torch.rand(99_999, 3).sub(0.5).clamp(-1 / 2.4, 1 / 2.4)).max().item()
    for margin, status in [(-0.01, 1), (0.01, 0)]:
        (tmp_path / "s.toml").write_text(
            'outputs = ["y"]\ninputs = { a = [-1, 1], b = [-1, 1], c = [-1, 1] }\n'
            f'spec = [{{ kind = "reachability", then = ["y <= {top + margin:.4f}"] }}]'
        )
        assert main(shlex.split("verify m.onnx s.toml -o m.ouro")) == status
    model = load("m.ouro")
    assert model.network.widths == (3, 16, 16, 16, 1) and "skip connections" in model.describe()
    assert run(installation.prefix() / "bin/ouro-check", "m.ouro").startswith("accepted")

    (tmp_path / "host.c").write_text(HOST)
    run("cc", "host.c", *installation.compiler_flags(), *installation.linker_flags(), "-o", "host")
    row = np.float32([[0.5, -0.25, 0.75]])
    assert float.fromhex(run("./host")) == model.predict(row) == Exported(model, tmp_path)(row)[1]
    assert model.predict(row) == pytest.approx(module(torch.tensor(row)).item(), abs=1e-6)


@pytest.mark.parametrize("name", BRANCHED)
@pytest.mark.parametrize("element", [np.float32, np.float64])
def test_a_verdict_is_true_of_the_file(name, element, tmp_path):
    """At one point, a proof has nothing but its rounding terms to cover ONNX Runtime's answer."""
    steps = [
        [getattr(x, "astype", lambda _, x=x: x)(element) for x in step] for step in BRANCHED[name]
    ]
    (path := tmp_path / "m.onnx").write_bytes(build(steps, element=element).SerializeToString())
    session = onnxruntime.InferenceSession(path)
    for row in np.random.default_rng(0).normal(size=(4, 4)).round(3):
        (answer,) = session.run(None, {"x": row[None].astype(element)})[0]
        inputs = {f"x{k}": (x, x) for k, x in enumerate(row)}
        y, outputs = float(answer[0]), [f"y{k}" for k in range(len(answer))]

        def verdict(claim, inputs=inputs, outputs=outputs):
            return verify(path, SpecSet(inputs, outputs, [Reachability(claim)]), threads=1).verdict

        assert "proved" not in (verdict(f"y0 < {y - 1e-15!r}"), verdict(f"y0 > {y + 1e-15!r}"))
        assert verdict(f"{y - 2e-3} < y0 < {y + 2e-3}") == "proved"


WIDE = [("MatMul", X, np.ones((1, 4096), "f4")), ("Relu", X)]
SMALL = np.full((4096, 2), 0.06 / 512, "f4")


@pytest.mark.parametrize(
    "steps",
    [
        [
            *WIDE,
            ("Mul", X, 2.0),
            ("MatMul", X, SMALL[:, :1]),
            ("Mul", "x", 2.0**20),
            ("Add", "s3", X),
        ],
        # The second bias cancels the shift, so the biases become a layer of their own.
        [
            *WIDE,
            ("Add", X, np.float32([1e6] + [0] * 4095)),
            ("MatMul", X, np.r_[np.float32([[0, 1]]), 2 * SMALL[1:]]),
            ("Add", X, np.float32([2**20, -1e6])),
        ],
    ],
)
def test_a_term_that_a_runtime_moves_into_a_long_sum(steps, tmp_path):
    """ONNX Runtime starts the sum from 2^20, and may lose every term."""
    (path := tmp_path / "m.onnx").write_bytes(build(steps, ("N", 1)).SerializeToString())
    outputs = [f"y{k}" for k in range(load_network(path).widths[-1])]
    for least, verdict in [(1048576.1, "unknown"), (1047000, "proved")]:
        specs = SpecSet({"x": (1, 1)}, outputs, [Reachability(f"y0 >= {least}")])
        assert verify(path, specs).verdict == verdict


@pytest.mark.parametrize("activation", ["relu", "leaky-relu", "clip", "tanh"])
@pytest.mark.parametrize("seed", range(5))
def test_verdicts_match_brute_force(activation, seed):
    network = random_graph(np.random.default_rng(seed), [2, 6, 5, 4, 1], activation)
    y = network(GRID).astype(float).reshape(13, 13)
    fine = network(np.c_[np.repeat(np.linspace(-6, 6, 1201), 13), np.tile(GRID[:13, 1], 1201)])
    falls = np.maximum(-np.diff(fine.reshape(-1, 13), axis=0), 0).max(axis=1).sum()
    fall, middle = (np.maximum.accumulate(y) - y).max(), round(np.sort(y.ravel())[80:82].mean(), 5)
    for true, false, engines in [
        (*(Reachability(f"y <= {y.max() + d:.5f}") for d in (1e-3, -1e-3)), ["inputs", "neurons"]),
        (*(Probability(f"y <= {middle}", at_least=p) for p in (0.3, 0.7)), ["auto"]),
        (
            *(
                Monotonicity("y", increasing="a", tolerance=round(t, 5))
                for t in (2 * float(falls) + 0.1, 0.9 * fall)
            ),
            ["auto"],
        ),
    ]:
        for engine, arithmetic in itertools.product(engines, ["float32", "real"]):
            options = {"engine": engine, "arithmetic": arithmetic, "threads": 1}
            result = verify(network, SpecSet(WHOLE, "y", [true]), **options)
            assert result.certified, result.findings
            assert failure(bytes(result.model)) is None
            if failure(
                forged := edited(bytes(result.model), {"spec": SpecSet(WHOLE, "y", [false])})
            ):
                assert (
                    verify(network, SpecSet(WHOLE, "y", [false]), **options).verdict == "violated"
                )
                with pytest.raises(Rejected):
                    load(forged, allow_real=True)


@pytest.mark.parametrize("seed", range(8))
def test_exported_c_has_the_same_bits(seed, tmp_path):
    random = np.random.default_rng(seed)
    network = random_graph(
        random, [3, 40, 3, 20, 33, 2], ["relu", "clip", "tanh", "relu"][seed % 4]
    )
    rows = np.float32(np.c_[random.uniform(-2, 3, 50), random.integers(9, size=50), [0.5] * 50])
    assert (
        Exported(model_of(network), tmp_path, "-O2")(rows)[1].tobytes() == network(rows).tobytes()
    )
    assert np.abs(in_doubles(network, rows.astype(float)) - network(rows)).max() < 1e-4


def test_blocks_in_a_row_share_their_room(tmp_path):
    random, nodes = np.random.default_rng(0), [Layer(np.eye(8, 3), np.zeros(8))]
    for block in range(20):
        sources = [(3 + 16 * block, 16)]
        nodes.append(Layer(random.normal(size=(8, 8)) / 4, np.zeros(8), "relu"))
        nodes.append(Layer(random.normal(size=(8, 16)) / 3, np.zeros(8), sources=sources))
    rows, network = np.float32([[1, 2, 0.5], [-2, 7, 0.25]]), Network(nodes)
    assert Exported(model_of(network), tmp_path)(rows)[1].tobytes() == network(rows).tobytes()
    room = re.search(r"float scratch\[(\d+)\]", (tmp_path / "net.c").read_text())
    assert int(room[1]) <= 3 * 16  # For twenty blocks of 16.


def test_a_graph_pays_for_values_that_it_does_not_read():
    inputs = {f"x{k}": (0, 1) for k in range(1000)}
    specs = SpecSet(inputs, "y", [Monotonicity("y", increasing=inputs, tolerance=1)])
    file = claimed(Network([Layer([[1]], [0], sources=[(0, 1)])], np.zeros(1000)), specs)
    with pytest.raises(Rejected, match="work limit"):
        load(file, work_limit=1000 * 1000)


def test_signs_follow_every_path():
    rising = SpecSet({"x": (-1, 1)}, "y", [Monotonicity("y", increasing="x", tolerance=0)])
    with pytest.raises(Rejected, match="signs of the weights"):
        load(claimed(SKIP, rising, [], method=BY_SIGNS))
    plus = Network([SKIP.nodes[0], Layer([[1, 2]], [0], sources=[(0, 2)])])
    assert verify(plus, rising).model.proved == (0,)


@pytest.mark.parametrize(
    "sources",
    [
        [[1, 2]],
        [[1, 1], [0, 1]],
        [[0, 1], [0, 1]],
        [[0, 2], [2, 0]],
        [[0, 1]],
        [],
        [[2**59, 2]],
        [0],
    ],
    ids=str,
)
def test_a_node_reads_earlier_values_in_order(sources):
    file = bytes(verify(SKIP, ON_A_LINE).model)
    first, second = json.loads(parts(file)["graph"])
    with pytest.raises(Rejected, match=r"the graph|does not fit"):
        load(edited(file, {"graph": json.dumps([first, second | {"sources": sources}])}))


def test_what_takes_only_chains_says_so(tmp_path):
    model = verify(SKIP, ON_A_LINE).model
    for attempt in [
        lambda: save_network(model, tmp_path / "m.nnet", "nnet"),
        lambda: verify(SKIP, ON_A_LINE, engine="polyzono"),
        lambda: load(bytes(model), backend="cuda"),
        lambda: Network([Layer([[1]], [0], "sign", [1]), SKIP.nodes[1]]),
    ]:
        with pytest.raises(InputError, match="chain of dense layers"):
            attempt()
    whole = random_integer_network(np.random.default_rng(0), WHOLE, [2])
    file = claimed(whole, SpecSet(WHOLE, "y", [Reachability("y < 1e6")]), arithmetic="int")
    graph = parts(file)["graph"].replace('"activation":"l', '"sources":[[0,2]],"activation":"l')
    with pytest.raises(Rejected, match="must be a chain"):
        load(edited(file, {"graph": graph}))


def test_too_many_values_at_once_are_refused():
    wide = [Layer(np.zeros((4096, 1)), np.zeros(4096), sources=[(0, 1)]) for _ in range(17)]
    last = Layer(np.zeros((1, 16)), [0], sources=[(1 + 4096 * k, 1) for k in range(16)])
    with pytest.raises(InputError, match="65,536 values"):
        Network([*wide, last])([[0]])


# 1e38 * (x - x) + x. Intervals on the whole domain do not see that the difference is 0.
CANCELLING = Network(
    [
        Layer([[1], [1]], [0, 0]),
        Layer([[1, -1]], [0]),
        Layer([[1e38]], [0]),
        Layer([[1, 1e-38]], [0], sources=[(0, 1), (4, 1)]),
    ]
)


@pytest.mark.parametrize(
    ("spec", "engine"),
    [
        (Reachability("y <= 8.01"), "inputs"),
        (Reachability("y <= 8.01"), "neurons"),
        (Probability("y <= 4", at_least=0.4), "auto"),
        (Monotonicity("y", increasing="x", tolerance=0.01), "auto"),
    ],
)
def test_overflow_may_take_a_tree_to_exclude(spec, engine):
    result = verify(CANCELLING, SpecSet({"x": (0, 8)}, "y", [spec]), engine=engine)
    file = bytes(result.model)
    nodes, cuts = parts(file)["domain.nodes"].tolist(), parts(file)["domain.cuts"].tolist()
    for change, reason in [
        ({"domain.nodes": None, "domain.cuts": None}, "overflow"),
        ({"domain.nodes": [0, -1, -1], "domain.cuts": [0.5]}, "overflow"),
        ({"domain.nodes": [*nodes[:-1], -2]}, "skipped"),
        ({"domain.nodes": nodes[:-1]}, "cut short"),
        ({"domain.cuts": [*cuts, 1]}, "goes on"),
    ]:
        with pytest.raises(Rejected, match=reason):
            load(edited(file, change))
