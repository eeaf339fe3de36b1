"""Exported C: it stands alone, and gives the runtime's bits."""

import ctypes
import json
import platform
import shutil
import subprocess
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from binary_nets import binary_net
from checker.forging import (
    claimed,
    linear,
    proved,
    random_integer_network,
    random_network,
)

from ouroboros import InputError, Layer, Network, Range, Reachability, SpecSet, load, save_network
from ouroboros.cli import main
from ouroboros.verify import verify

STRICT = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Wconversion", "-Werror", "-ffreestanding"]
COMPILERS = [name for name in ("cc", "clang", "clang-14") if shutil.which(name)][:2]
ON_X86 = platform.machine() == "x86_64"
HAS_FMA = ON_X86 and " fma " in Path("/proc/cpuinfo").read_text()
INPUTS = {"x": (-2.1, 3.3), "n": Range(-5, 9, integer=True), "z": (0.1, 0.7)}
DOMAIN, NAN, FRACTION = 12, 13, 14


def model_of(network, inputs=INPUTS, arithmetic="float32", name=""):
    outputs = [f"y{k}" for k in range(network.widths[-1])]
    specs = SpecSet(inputs, outputs, [Reachability("y0 < 1e38", name=name)])
    return load(claimed(network, specs, arithmetic=arithmetic))


class Exported:
    def __init__(self, model, folder, *flags, compiler="cc"):
        save_network(model, folder / "net.c", "c")
        build = [compiler, *STRICT, *flags, "-fno-stack-protector", "-fPIC", "-c", "net.c"]
        subprocess.run(build, cwd=folder, check=True)
        assert subprocess.check_output(["nm", "-u", folder / "net.o"]) == b""
        library = folder / f"net{len(list(folder.iterdir()))}.so"
        subprocess.run(
            [compiler, "-shared", "-nostdlib", folder / "net.o", "-o", library], check=True
        )
        self.library, self._outputs = ctypes.CDLL(library), model.network.widths[-1]

    def __call__(self, rows, function="net_infer", outputs=None):
        """Statuses, and outputs that are 77 where they were left alone."""
        outputs = np.full((len(rows), self._outputs), 77, outputs or rows.dtype)
        call = getattr(self.library, function)
        return [
            call(row.ctypes, out.ctypes) for row, out in zip(rows, outputs, strict=True)
        ], outputs


def rows_in(random, count, beyond=0):
    rows = random.uniform([-2.1, -5, 0.1], [3.3, 9, 0.7], (count, 3)) * (1 + beyond)
    rows[:2] = [[-2.1, -5, 0.1], [3.3, 9, 0.7]]
    rows[:, 1] = rows[:, 1].round()
    return rows.astype(np.float32)


@pytest.mark.parametrize("compiler", COMPILERS)
@pytest.mark.parametrize(
    ("widths", "activation", "flags"),
    [
        ([3, 33, 4, 17, 1], "relu", ["-O0"]),
        ([3, 40, 5], "leaky-relu", ["-O2"]),
        ([3, 19, 3, 2], "sigmoid", ["-O2"]),
        ([3, 4, 33, 2], "tanh", ["-O3", "-ffp-contract=fast", *["-mfma"] * HAS_FMA]),
        ([3, 2, 21, 2], "clip", ["-O3", "-ffp-contract=fast", *["-mfma"] * HAS_FMA]),
    ],
)
def test_the_float_form_has_the_same_bits(tmp_path, compiler, widths, activation, flags):
    random = np.random.default_rng(0)
    model = model_of(random_network(random, widths, activation))
    exported, rows = Exported(model, tmp_path, *flags, compiler=compiler), rows_in(random, 500)
    statuses, outputs = exported(rows)
    assert not any(statuses) and outputs.tobytes() == model.predict(rows).tobytes()
    rows = rows_in(random, 100, beyond=1)
    clamped = load(bytes(model), clamp=True).predict(rows)
    assert exported(rows, "net_infer_clamped")[1].tobytes() == clamped.tobytes()


@pytest.mark.parametrize(("at_zero", "flags"), [(0, []), (1, ["-mpopcnt"] * ON_X86), (-1, [])])
def test_the_binary_form_has_the_same_bits(tmp_path, at_zero, flags):
    random = np.random.default_rng(0)
    *layers, last = binary_net(random, [3, 70, 128, 9, 3], at_zero, whole=True).layers
    network = Network([*layers, Layer(last.weight * (0.3 if at_zero < 0 else 1), last.bias + 0.1)])
    model = verify(network, SpecSet(INPUTS, list("abc"), [Reachability("a < 99")])).model
    exported = Exported(model, tmp_path, "-O2", *flags, compiler=COMPILERS[-abs(at_zero)])
    rows = rows_in(random, 300)
    assert exported(rows)[1].tobytes() == model.predict(rows).tobytes()
    assert "static const uint64_t net_weight_1" in (tmp_path / "net.c").read_text()


def test_multiply_add_rounds_once_without_the_instruction(tmp_path):
    """Products that fall a hair to either side of a tie, where rounding twice goes wrong."""
    factor = 1 + 2.0**-23
    model = model_of(linear([[1, factor]] * 5), {"c": (-1e9, 1e9), "a": (-1, 1)})
    addends = np.outer([1, -1], 1 + np.arange(8) * 2.0**-23).ravel()
    rows = [[c, sign * 2.0**-24 * (1 - 2.0**-23)] for c in addends for sign in (1, -1)]
    rows = np.array([*rows, [0, 1e-45], [1e-38, -1e-38], [-0.0, -0.0]], np.float32)
    twice = (rows[:, 0] + rows[:, 1].astype(float) * factor).astype(np.float32)
    assert (twice != model.predict(rows)[:, 0]).sum() > 8
    assert Exported(model, tmp_path, "-O2")(rows)[1].tobytes() == model.predict(rows).tobytes()


def test_the_float_guard(tmp_path):
    exported = Exported(model_of(linear([[1, 1, 1]])), tmp_path, "-O2")
    above = np.nextafter(np.float32(3.3), np.float32(4))
    rows = [[above, 0, 0.5], [0, np.inf, 0.5], [9, 0.5, 0.5], [9, 0.5, np.nan], [0, 1e30, 0.5]]
    statuses, outputs = exported(np.array(rows, np.float32))
    assert statuses == [DOMAIN, DOMAIN, FRACTION, NAN, DOMAIN] and (outputs == 77).all()
    assert exported(np.array(rows, np.float32), "net_infer_clamped")[0] == [0, 0, FRACTION, NAN, 0]


def test_the_guard_of_a_union(tmp_path):
    random = np.random.default_rng(1)
    corners = random.integers(0, 28, (23, 2)).tolist()
    boxes = [{"a": (a, a + 2), "b": (b, b + 1)} for a, b in corners]
    spec = Reachability("y < 99", when=boxes)
    specs = SpecSet({"a": (0, 30), "b": (0, 30)}, "y", [spec], only_in_boxes=True)
    exported = Exported(load(proved(linear([[1, 1]]), specs)), tmp_path, "-O1")
    rows = (np.indices((61, 61)).reshape(2, -1).T / 2).astype(np.float32, order="C")
    inside = ((rows[:, None] >= corners) & (rows[:, None] <= np.add(corners, [2, 1]))).all(2).any(1)
    assert exported(rows)[0] == np.where(inside, 0, DOMAIN).tolist()
    assert "clamped" not in (tmp_path / "net.h").read_text()


def test_the_guard_of_a_table(tmp_path):
    model = load(Path(__file__).parents[1] / "compatibility" / "v1_table.ouro")
    ends = np.array([row.split(",")[:2] for row in model.specs.tables[0].rows], np.float32)
    rows = np.r_[ends.ravel(), np.linspace(0, 1, 999, dtype=np.float32)][:, None]
    inside = ((rows >= ends[:, 0]) & (rows <= ends[:, 1])).any(axis=1)
    statuses, outputs = Exported(model, tmp_path)(rows)
    assert statuses == np.where(inside, 0, DOMAIN).tolist()
    assert np.array_equal(outputs[inside], model.predict(rows[inside]))


@pytest.mark.parametrize("compiler", COMPILERS)
@pytest.mark.parametrize(
    "flags",
    [
        "-ffast-math",
        "-Ofast",
        "-ffinite-math-only",
        "-O2 -ffast-math -fno-finite-math-only",
        "-O1 -funsafe-math-optimizations",
        "-Os -fassociative-math -fno-signed-zeros -fno-trapping-math",
    ],
)
def test_the_float_form_refuses_fast_math(tmp_path, compiler, flags):
    save_network(model_of(linear([[1, 1, 1]])), tmp_path / "net.c", "c")
    build = [compiler, *flags.split(), "-c", "net.c"]
    run = subprocess.run(build, cwd=tmp_path, capture_output=True)
    assert run.returncode and b"does not cover -ffast-math" in run.stderr


@pytest.mark.parametrize("compiler", COMPILERS)
@pytest.mark.parametrize("level", ["-O0", "-O3"])
def test_the_integer_form_has_the_same_bits(tmp_path, compiler, level):
    random = np.random.default_rng(2)
    form = {"bits": [6, 0, 10], "shifts": [1, 0, 2], "centre": [5, -2, 400], "output_bits": 3}
    model = model_of(random_integer_network(random, INPUTS, [19, 8], 3, **form), arithmetic="int")
    exported = Exported(model, tmp_path, level, "-mgeneral-regs-only", compiler=compiler)
    rows = rows_in(random, 300)
    fixed = np.floor(rows.astype(float) * [64, 1, 1024] + 0.5).astype(np.int64)
    statuses, outputs = exported(fixed)
    assert not any(statuses) and np.array_equal(outputs / 8, model.predict(rows))
    beyond = np.array([fixed[0] - [0, 0, 1], fixed[1] + [1, 0, 0], [-(2**63)] * 3, [2**63 - 1] * 3])
    statuses, untouched = exported(beyond)
    assert statuses == [DOMAIN] * 4 and (untouched == 77).all()
    assert np.array_equal(exported(beyond, "net_infer_clamped")[1], outputs[[0, 1, 0, 1]])
    header = (tmp_path / "net.h").read_text()
    assert "#define NET_INPUT_BITS {6, 0, 10}" in header and "NET_OUTPUT_BITS (3)" in header


@pytest.mark.parametrize("text", ["*/ int broken; /*", "a ??/", "größe 😀 \\", "/*/*/", "*\\"])
def test_names_stay_in_their_comment(tmp_path, text):
    model = model_of(linear([[2]]), {text: (0, 1)}, name=text)
    assert Exported(model, tmp_path)(np.array([[0.5]], np.float32))[1] == 1
    source = (tmp_path / "net.c").read_text("ascii")
    (spec,) = [line[3:] for line in source.splitlines() if line.startswith(' * {"inputs"')]
    assert json.loads(spec, parse_float=Fraction) == json.loads(
        model.spec_text, parse_float=Fraction
    )
    assert model.digest.encode() in bytes(model)[:200]
    assert model.digest in source and model.digest in (tmp_path / "net.h").read_text()


@pytest.mark.parametrize(
    ("given", "source", "name"),
    [
        ("my model-2.c", "my model-2.c", "my_model_2"),
        ("9.h", "9.c", "model_9"),
        ("ouro", "ouro", "model_ouro"),
    ],
)
def test_the_command_and_a_cpp_host(tmp_path, given, source, name):
    model_of(linear([[2]]), {"x": (0, 1)}).save(tmp_path / "m.ouro")
    assert main(["export", str(tmp_path / "m.ouro"), "--to", "c", "-o", str(tmp_path / given)]) == 0
    (tmp_path / "host.cpp").write_text(
        f'#include "{Path(source).stem}.h"\n'
        f"int main() {{ float x = 1, y; return {name}_infer(&x, &y) + (y != 2); }}"
    )
    subprocess.run(["cc", "host.cpp", "-x", "c", source, "-o", "host"], cwd=tmp_path, check=True)
    subprocess.run([tmp_path / "host"], check=True)


def test_nothing_unchecked_is_exported(tmp_path):
    network = linear([[2]])
    false = claimed(network, SpecSet({"x": (0, 1)}, "y", [Reachability("y < 1")]))
    (tmp_path / "m.h").write_bytes(false)
    assert main(["export", str(tmp_path / "m.h"), "--to", "c", "-o", str(tmp_path / "n.c")]) == 1
    assert main(["export", str(tmp_path / "m.h"), "--to", "c", "-o", str(tmp_path / "m.c")]) == 2
    with pytest.raises(InputError, match="only a proved model"):
        save_network(network, tmp_path / "n.c", "c")
    assert [path.name for path in tmp_path.iterdir()] == ["m.h"]
