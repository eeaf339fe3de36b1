"""Input past a limit is refused by name, in a process that has little memory and CPU time."""

import gzip
import json
import os
import resource
import signal
import subprocess
import sys

import numpy as np
import pytest
from checker.forging import REFRESH, claimed, edited, linear, random_network, sealed, split

from ouroboros import Reachability, SpecSet, load
from ouroboros.bundles.writing import LEAF

SPECS = SpecSet({"x": (0, 1)}, "y", [Reachability("y < 2")])
GOOD = claimed(linear([[1]]), SPECS)
SPEC = 'outputs = ["y"]\n[inputs]\nx = [0, 1]\n[[spec]]\nkind = "reachability"\nthen = ["{}"]\n'
DECLARED = "(declare-const X_0 Real)(declare-const Y_0 Real)(assert (<= 0 X_0 1))"
DEEP = 100_000


def layers(count):
    listed = json.dumps([{"op": "dense", "activation": "linear"}] * count)
    return edited(GOOD, {"graph": listed})


def nested_header():
    header, data = split(GOOD)
    return sealed(header.replace(b'"shape":', b'"shape":' + b"[" * DEEP, 1), data)


def task(hidden):
    data = '[data]\npath = "rows.csv"\ntarget = "y"\n'
    return f"{SPEC.format('y < 2')}{data}[model]\nhidden = {hidden}\n"


def bomb(filler, start=b""):
    """It unpacks to 4 GiB."""
    return lambda: gzip.compress(start) + gzip.compress(filler * 2**24) * 256


def npy_header(count):
    text = str({"descr": "<u8", "fortran_order": False, "shape": (count,)}).encode()
    return b"\x93NUMPY\1\0" + len(text).to_bytes(2, "little") + text


AS_KEYS = "index build {} -o i.ouro"
CHECK, AS_SPEC = "check {}", "verify m.ouro {}"
AS_MODEL, AS_ROWS = "verify {} spec.toml", "predict m.ouro {}"
# The file's name, its content or the size of a file of zeros, the command, and part of the message.
CASES = [
    ("large.ouro", 2**30 + 1, CHECK, "limit"),
    ("header.ouro", (2**40).to_bytes(8, "little") + b"{}", CHECK, "header"),
    ("layers.ouro", lambda: layers(1025), CHECK, "1024"),
    (
        "wide.ouro",
        lambda: edited(GOOD, {"layer.0.weight": np.zeros((4097, 1), np.float32)}),
        CHECK,
        "4096",
    ),
    ("nested.ouro", nested_header, CHECK, "expected"),
    (
        "deep.ouro",
        lambda: claimed(
            linear([[1]]), SPECS, [0] * DEEP + [LEAF] * (DEEP + 1), 1 - np.arange(1, DEEP + 1) / 1e6
        ),
        CHECK,
        "512",
    ),
    ("work.ouro", GOOD, "check {} --work-limit 1", "work limit"),
    ("large.onnx", 2**29 + 1, AS_MODEL, "512"),
    ("layers.nnet", "65,1,1,1,\n", AS_MODEL, "64"),
    ("wide.nnet", "2,1,1,4097,\n1,4097,1,\n", AS_MODEL, "4096"),
    ("large.toml", 2**28 + 1, AS_SPEC, "256"),
    ("nested.toml", "a = " + "[" * DEEP, AS_SPEC, "nested"),
    ("dotted.toml", "a" + '."b,".c' * DEEP + " = 1", AS_SPEC, "32 parts"),
    ("claim.toml", SPEC.format("(" * DEEP + "y" + ")" * DEEP + " < 1"), AS_SPEC, "100"),
    ("digits.toml", SPEC.format("y < " + "1" * DEEP), AS_SPEC, "digits"),
    ("power.toml", SPEC.format("y < 1e999999999"), AS_SPEC, "1e100"),
    ("hex.toml", SPEC.format("y < 1").replace("1]", "0x" + "f" * 10**6 + "]", 1), AS_SPEC, "1e100"),
    ("wide.toml", task([4097]), "train {} -o new.ouro", "4096"),
    ("layers.toml", task([1] * 64), "train {} -o new.ouro", "64"),
    ("nested.vnnlib", DECLARED + "(assert " + "(and " * DEEP, AS_SPEC, "200"),
    (
        "product.vnnlib",
        DECLARED + "".join(f"(assert (or (<= X_0 {k}) (>= Y_0 {k})))" for k in range(1, 60)),
        AS_SPEC,
        "limit",
    ),
    ("bomb.vnnlib.gz", bomb(b" "), AS_SPEC, "256"),
    ("line.csv", "x\n" + "1" * 2**21, AS_ROWS, "long"),
    ("bomb.csv.gz", bomb(b"1"), AS_ROWS, "long"),
    ("keys.txt.gz", bomb(b"1"), AS_KEYS, "long"),
    ("zeros.gz", bomb(b"\0"), AS_KEYS, "more follows"),
    ("sosd.gz", bomb(b"\0", (2**31).to_bytes(8, "little")), AS_KEYS, "2,000,000,000"),
    ("keys.npy.gz", bomb(b"\0", npy_header(2**31)), AS_KEYS, "2,000,000,000"),
    ("tail.npy.gz", bomb(b"\0", npy_header(1)), AS_KEYS, "not a whole"),
    ("header.npy.gz", bomb(b" ", b"\x93NUMPY\2\0\xff\xff\xff\xff"), AS_KEYS, "not a whole"),
]


def capped():
    resource.setrlimit(resource.RLIMIT_DATA, (2**30 - 2**27, 2**30 - 2**27))
    resource.setrlimit(resource.RLIMIT_CPU, (20, 20))


@pytest.mark.parametrize(
    ("name", "content", "command", "message"), CASES, ids=[c[0] for c in CASES]
)
def test_past_a_limit(tmp_path, name, content, command, message):
    (tmp_path / "m.ouro").write_bytes(GOOD)
    (tmp_path / "spec.toml").write_text(SPEC.format("y < 2"))
    content = content() if callable(content) else content
    with (tmp_path / name).open("wb") as file:
        if isinstance(content, int):
            file.truncate(content)
        else:
            file.write(content.encode() if isinstance(content, str) else content)
    done = subprocess.run(
        [sys.executable, "-m", "ouroboros", *command.format(name).split()],
        cwd=tmp_path,
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        preexec_fn=capped,
        capture_output=True,
        text=True,
    )
    said = done.stdout + done.stderr
    assert done.returncode == (1 if name.endswith(".ouro") else 2), said[-1000:]
    assert message in said and len(said) < 1000


def test_ctrl_c_stops_a_check():
    """Unstopped, this check would reach its work limit, and be rejected."""
    random, leaves = np.random.default_rng(0), 10_000
    specs = SpecSet({"x": (0, 1)}, "y", [Reachability("y < 1e30")])
    file = claimed(random_network(random, [1, 300, 300, 1]), specs, [REFRESH] * leaves + [LEAF])
    before = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.1)  # Of CPU time, so it rings inside the check.
    try:
        with pytest.raises(KeyboardInterrupt) as raised:
            load(file, work_limit=10**10)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)
    assert raised.value.__context__ is None
