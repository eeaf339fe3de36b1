"""VNN-LIB with linear constraints on inputs, and its version 2."""

import itertools

import numpy as np
import pytest
from checker.forging import linear

from ouroboros import InputError, load_spec, save_network
from ouroboros.cli import main
from ouroboros.specs.text import from_text, to_text
from ouroboros.verify import verify

TOTAL = linear([[1, 2]])
ONE = """(declare-const X_0 Real) (declare-const X_1 Real) (declare-const Y_0 Real)
(assert (<= 0 X_0 1)) (assert (<= 0 X_1 1))
"""


def network(name, more="", inputs="[2]"):
    return f"""(declare-network {name} {more}
    (declare-input X{name} real {inputs}) (declare-output Y{name} real [1]))\n"""


def boxed(*names):
    sides = itertools.product(names, "01")
    return "".join(f"(assert (and (>= X{n}[{k}] 0.0) (<= X{n}[{k}] 1.0)))\n" for n, k in sides)


HEAD = "(vnnlib-version <2.0>)\n"
TWICE = HEAD + network("f") + network("g", "(equal-to f)") + boxed("f", "g")
TWO = HEAD + network("f") + network("g") + boxed("f", "g")
SAME_INPUTS = "(assert (== Xf[0] Xg[0])) (assert (== Xf[1] Xg[1]))\n"


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "a.vnnlib").write_text(text)
        return load_spec(tmp_path / "a.vnnlib")

    return load


@pytest.mark.parametrize(
    ("text", "most"),
    [
        (ONE + "(assert (<= (+ X_0 X_1) 1)) (assert (>= Y_0 {}))", 2),
        (ONE + "(assert (= X_0 (* 2 X_1))) (assert (>= Y_0 {}))", 2),
        (ONE + "(assert (>= (- Y_0 (* 3 X_1)) {}))", 1),
        (ONE + "(assert (or (<= (+ X_0 X_1) 0.5) (<= X_1 (- X_0 0.5)))) (assert (>= Y_0 {}))", 2),
        (HEAD + network("f") + boxed("f") + "(assert (>= Yf[0] (+ Xf[0] {})))", 2),
        (TWICE + "(assert (>= Yg[0] (+ Yf[0] {})))", 3),
        (TWICE + "(assert (== Xf[1] Xg[1])) (assert (>= Yg[0] (+ Yf[0] {})))", 1),
        (
            TWICE + "(assert (== Xf[0] Xg[0])) (assert (<= (- Xg[1] Xf[1]) 0.25))"
            "(assert (>= Yg[0] (+ Yf[0] {})))",
            0.5,
        ),
        (TWICE + "(assert (<= (+ Xf[1] Xg[1]) 1.0)) (assert (>= (+ Yf[0] Yg[0]) {}))", 4),
        (TWICE + "(assert (<= Xg[1] 0.25)) (assert (>= Yg[0] (+ Yf[0] {})))", 1.5),
    ],
)
def test_what_is_asserted_can_just_be_reached(load, text, most):
    for margin, expected in ((0.01, "proved"), (-0.01, "violated")):
        specs = load(text.format(most + margin))
        assert to_text(from_text(to_text(specs))) == to_text(specs)
        assert verify(TOTAL, specs, threads=1, timeout=30).verdict == expected


def test_decimals_stay_exact(load):
    bound = "0.1000000000000000000000000001"
    assert bound in to_text(load(HEAD + network("f") + boxed("f") + f"(assert (> Yf[0] {bound}))"))


def test_two_different_networks(load, tmp_path, capsys):
    specs = load(TWO + SAME_INPUTS + "(assert (> Yg[0] (+ Yf[0] 0.3)))")
    result = verify(TOTAL, specs, second=linear([[1.25, 2]]))
    assert result.verdict == "proved" and result.certified and result.model is None
    found = verify(TOTAL, specs, second=linear([[1.5, 2]])).counterexample
    assert (found.inputs[0] == found.inputs[1]).all() and np.diff(found.outputs[:, 0]) > 0.3
    with pytest.raises(InputError, match="give the other as second"):
        verify(TOTAL, specs)
    for name, each in (("f", TOTAL), ("g", linear([[1.25, 2]]))):
        save_network(each, tmp_path / f"{name}.onnx", "onnx")
    f, g, spec = (str(tmp_path / name) for name in ("f.onnx", "g.onnx", "a.vnnlib"))
    assert main(["verify", f, spec, "--second", g]) == 0
    assert main(["verify", f, spec, "--second", g, "-o", str(tmp_path / "m.ouro")]) == 2
    assert "two" in capsys.readouterr().err and not (tmp_path / "m.ouro").exists()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (HEAD + "".join(map(network, "fgh")) + boxed("f"), "3 networks, and the limit is two"),
        (HEAD + network("f") + network("g", inputs="[3]") + boxed("f"), "same numbers of inputs"),
        (HEAD + network("f") + boxed("f") + "(assert (> Yf[3] 0.0))", "line 6"),
        (HEAD + network("f") + boxed("f") + "(assert (> (* Yf[0] Xf[0]) 0.0))", "linear"),
        (HEAD + network("f") + "(assert (> Yf[0] 0.0))", r"Xf\[0\]"),
        (HEAD + network("f") + boxed("f") + "(assert (> Yf[-1] 0.0))", "negative index"),
        (HEAD + network("f") + "(assert", "not valid VNN-LIB 2"),
        (HEAD + network("f") + "(assert " + "(and " * 9999, "nested deeper"),
    ],
    ids=range(8),
)
def test_refused(load, text, words):
    with pytest.raises(InputError, match=words):
        load(text)
