"""What each fuzzer starts from: valid inputs, and words of its language."""

import io
import re
import struct
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[2]
EDGES = (
    b"nan inf -inf true false null [] {} [[]] [{}] {a=1} '' () 0 -1 1e99 1e-99 1e400 3e38 1e-45 "
    b"-0 0x1 1_0 4294967296 9223372036854775808 1e9999999999999999999 2026-01-01 12:00:00"
).split()

_BOX = """(declare-const X_0 Real) (declare-const X_1 Real) ; a remark
(declare-const Y_0 Real) (declare-const Y_1 Real)
"""
_ROW = "(and (>= X_0 {0}) (<= X_0 {0}.5) (>= X_1 0) (<= X_1 1e0) (<= Y_0 -{0}.25))\n"
_VNNLIB = [
    "(assert (<= X_0 1)) (assert (>= X_0 -1)) (assert (< X_1 0.5)) (assert (> X_1 (- 2)))\n"
    "(assert (or (and (>= Y_0 Y_1)) (not (<= (+ (* 2 Y_0) (/ Y_1 4)) 3))))",
    f"(assert (or\n{''.join(map(_ROW.format, range(3)))}))",
    "(assert (<= 0 X_0 X_1 1)) (assert (<= (+ X_0 X_1) 1.5)) (assert (> Y_0 (- X_1 Y_1)))",
    "(assert (and (<= 0 X_0 1) (= X_1 2)))\n(assert (or (<= Y_0 1) (<= Y_1 1)))\n(check-sat)",
]
_VERSION_2 = """(vnnlib-version <2.0>)
(declare-network f (declare-input A real [1, 2]) (declare-output B real [1]))
(declare-network g (equal-to f) (declare-input C real [1, 2]) (declare-output D real [1]))
(assert (and (>= A[0, 0] 0.0) (<= A[0, 0] C[0, 0]) (<= C[0, 0] 1.0)))
(assert (and (== A[0, 1] 0.5) (== A[0, 1] C[0, 1])))
(assert (or (> B[0] (+ D[0] 0.001)) (< (* 2.0 B[0]) (- A[0, 0]))))
"""
_NNET = (
    "// A remark\n2,2,1,2,\n2,2,1,\n0,\n-1,-1,\n1,1,\n{}\n{}\n1,-1,\n-1,1e-1,\n0,\n0.5,\n1,1,\n0,\n"
)
_EXPRESSIONS = [
    "a - 2*b <= 3",
    "(a <= u and b == 1) or x > 0",
    "0 <= (a + b) / 2 < 1e3",
    "a < 1 or `b` >= -0.5 * (x - y)",
    "sin(x) * y^2 - sqrt(abs(a)) / exp(b) + pi",
    "-1 <= max(x, tanh(y)) ** 3 <= log(2)",
]


_TABLES = [
    "a,kind,y\n" + "".join(f"{k / 4},{'pq'[k % 2]},{k * k}\n" for k in range(12)),
    "Sales\n\nA;Day;On;Y\n"
    + "".join(f"1.20{k},5;{13 + k}.03.2025 8:30;{'yes' * (k % 2)};{k}%\n" for k in range(9)),
    'a\tname\ty\n$1,000.5\t"x ""y"""\tNA\n$2\tz\t1\n$3\tz\t0\n$4\tx\t1\nTotal\t\t2\n',
]
_LOGS = [
    "ouroboros-trace 1\nmodule ab12 /bin/x\nstack 0+1f 0+2a\nnew 0 16 5\nnew 0 8 6\nfree 0 9\n",
    "1, 52000, 0, 4096, 0\n2, 61000, 1, 4096, 0\n5, 900, 0, 512, 8192, 0\n",
    '[[rule]]\nunder = "main"\nlifetime = "long"\n',
]
_PAGES = "tutorials/table", "reference/tasks", "guide/binary", "guide/relations"


def _npy(values):
    np.save(file := io.BytesIO(), values)
    return file.getvalue()


def _toml_of(page):
    return "".join(re.findall(r"```toml\n(.*?)```", (ROOT / page).read_text(), re.DOTALL))


def _specs():
    return [_toml_of(f"docs/{page}.md") for page in _PAGES]


def seeds(name):
    if name == "bundle":
        return [each.read_bytes() for each in sorted(ROOT.glob("tests/compatibility/*.ouro"))]
    if name == "onnx":
        from formats.test_import_graphs import CASES, built

        return [built(case)[0].SerializeToString() for case in CASES]
    texts = {
        "spec": _specs(),
        "loop": [path.read_text() for path in sorted(ROOT.glob("examples/*/loop.toml"))]
        + [_toml_of("docs/guide/closed-loops.md")],
        "expression": _EXPRESSIONS,
        "table": _TABLES,
        "keys": ["1\n5\n18446744073709551615\n", "id,key\n1,-2.5\n2,7e3\n", "key\nab\ncd\n"],
        "logs": _LOGS,
        "vnnlib": [*(_BOX + each for each in _VNNLIB), _VERSION_2],
        "nnet": [_NNET.format("0,0,0,", "1,1,1,"), _NNET.format("0.5,0,3,", "2,4,0.1,")],
    }
    binary = [struct.pack("<4Q", 3, 1, 5, 9), _npy([1, 5, 9])] if name == "keys" else []
    return [text.encode() for text in texts[name]] + binary


def dictionary(name):
    """The seeds' own words, and values at the edges."""
    words = {word for seed in seeds(name) for word in re.findall(rb"[a-z_]{3,20}", seed)}
    return "".join(f'"{word.decode()}"\n' for word in sorted(words) + EDGES)
