"""Exported C in the builds of its users: as C++, beside other models, and within its memory."""

import ctypes
import re
import shutil
import subprocess
from itertools import product

import numpy as np
import pytest
from checker.forging import random_network
from exportable import UNTOUCHED, rows_of, samples
from test_export_c import COMPILERS, HAS_FMA, ON_X86, Exported, model_of

from ouroboros import Layer, Network, save_network

WARNINGS = ["-pedantic", "-Wall", "-Wextra", "-Wconversion", "-Wshadow", "-Wundef", "-Werror"]
WARNINGS += ["-Wdouble-promotion", "-Wfloat-equal", "-Wcast-qual"]
CPP = ["-x", "c++", "-Wold-style-cast", "-Wzero-as-null-pointer-constant"]
ALONE = ["-ffreestanding", "-fno-stack-protector"]
CLANG = [name for name in COMPILERS if "clang" in name]
RED_ZONE = 128  # What a leaf on x86-64 may use below the frame that the compiler reports.


def run(folder, *command):
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0 and not done.stderr, done.stderr[:3000]
    return done.stdout


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """It has every sample, and all.c, which includes them all."""
    folder = tmp_path_factory.mktemp("exported")
    for name, sample in samples().items():
        save_network(sample.model, folder / f"{name}.c", "c")
    (folder / "all.c").write_text("".join(f'#include "{name}.c"\n' for name in samples()))
    return folder


def stated(folder, name, what):
    header = (folder / f"{name}.h").read_text()
    number = re.search(rf"#define {name.upper()}_{what.upper()}_BYTES (\d+)", header)[1]
    assert f"at most {number} bytes of {what}" in header
    return int(number)


def assert_the_same_bits(library):
    for name, sample in samples().items():
        infer = getattr(ctypes.CDLL(library), f"{name}_infer")
        outputs = np.full_like(sample.outputs, UNTOUCHED)
        pairs = zip(sample.given, outputs, strict=True)
        assert [infer(row.ctypes, out.ctypes) == 0 for row, out in pairs] == sample.accepted, name
        assert outputs.tobytes() == sample.outputs.tobytes(), name


def deepest_stacks(assembly, usage):
    """For each function, the frames that the compiler reports, summed along its deepest calls."""
    frames = {}
    for line in usage.splitlines():
        place, size, kind = line.split("\t")
        assert kind in ("static", "dynamic,bounded")
        name = re.search(r"(\w+)(\.[\w.]+)?$", place)[1]  # A clone counts as its original.
        frames[name] = max(int(size) + 8, frames.get(name, 0))  # Clang omits the return address.
    calls = {name: set() for name in frames}
    pieces = re.split(r"(?m)^([a-z]\w*)[\w.]*:.*$", assembly)
    for name, body in zip(pieces[1::2], pieces[2::2], strict=True):
        if name in frames:
            calls[name] |= set(re.findall(r"(?m)^\s+\w+\s+([a-z]\w+)", body)) & set(frames) - {name}

    def deepest(name):
        return frames[name] + max(map(deepest, calls[name]), default=RED_ZONE)

    return {name: deepest(name) for name in frames}


@pytest.mark.parametrize("compiler", COMPILERS)
def test_all_models_as_one_file_of_cpp(folder, compiler):
    flags = [*CPP, *WARNINGS, *ALONE, "-fPIC"]
    run(folder, compiler, *flags, "-std=c++20", "-fsyntax-only", "all.c")
    run(folder, compiler, *flags, "-std=c++11", "-O1", "-c", "all.c")
    assert run(folder, "nm", "-u", "all.o") == ""
    run(folder, compiler, "-shared", "-nostdlib", "all.o", "-o", f"{compiler}.so")
    assert_the_same_bits(folder / f"{compiler}.so")


def test_models_in_both_languages_link_with_hosts_in_both(folder):
    (folder / "host.c").write_text("""
        #include "m_ties.h"
        #include "m_union.h"
        int main(void) {
          const float in[3] = {-1, 0, 0.5f};
          float out[5];
          return m_ties_infer(in, out) || out[4] != -1 || m_union_infer(in, out);
        }""")
    for language in ("c", "c++"):
        sources = ["-x", language, "host.c", "-x", "c", "m_ties.c", "-x", "c++", "m_union.c"]
        run(folder, "cc", "-fno-exceptions", *sources, "-o", "host")
        run(folder, folder / "host")


@pytest.mark.parametrize(
    ("compiler", "flags"),
    [
        *product(COMPILERS, ["-O0", "-O2"]),
        (COMPILERS[0], "-Os"),
        (COMPILERS[0], "-O3" + " -march=native" * ON_X86),
        (COMPILERS[-1], "-O3 -DOURO_PORTABLE" + " -mfma" * HAS_FMA),
    ],
)
def test_the_stack_is_within_what_the_header_states(folder, compiler, flags):
    build = [compiler, "-std=c99", *WARNINGS, *ALONE, *flags.split(), "-fPIC", "-fstack-usage"]
    run(folder, *build, "-S", "all.c", "-o", "all.s")
    stacks = deepest_stacks(*((folder / f"all.{end}").read_text() for end in ("s", "su")))
    for name in samples():
        used = max(stacks[f"{name}_infer"], stacks.get(f"{name}_infer_clamped", 0))
        assert used <= stated(folder, name, "stack") <= used + 2048, name
    library = folder / f"{compiler}{flags}.so"
    run(folder, compiler, "-shared", "-nostdlib", "-Wl,-z,defs", "all.s", "-o", library)
    assert_the_same_bits(library)


def test_the_constants_are_within_what_the_header_states(folder):
    run(folder, "cc", "-c", "all.c")
    symbols = [line.split() for line in run(folder, "nm", "-S", "all.o").splitlines()]
    tables = {each[3]: int(each[1], 16) for each in symbols if each[-2] in "rd"}
    for name in samples():
        own = re.findall(rf"static const \w+ ({name}_\w+)\[\]", (folder / f"{name}.c").read_text())
        aligned = sum(-(-tables[table] // 32) * 32 for table in own)
        assert aligned == stated(folder, name, "constant"), name


@pytest.mark.parametrize("name", ["m_chain", "m_integer"])
def test_a_stack_that_cannot_fit_does_not_build(folder, name):
    build, needed = ["cc", "-fsyntax-only", f"{name}.c"], stated(folder, name, "stack")
    run(folder, *build, f"-DOURO_RAM_BYTES={needed}")
    with pytest.raises(AssertionError, match="does not fit in RAM"):
        run(folder, *build, f"-DOURO_RAM_BYTES={needed - 1}")


@pytest.mark.parametrize("compiler", CLANG)
@pytest.mark.parametrize(
    ("target", "instruction"),
    [
        ("aarch64-none-elf", "fmadd"),
        ("arm-none-eabihf -mcpu=cortex-m4", "vfma.f32"),
        ("x86_64-elf -mfma -O1", "vfmadd231ss"),
    ],
)
def test_bare_metal_never_calls_the_librarys_fmaf(folder, compiler, target, instruction):
    flags = [*f"--target={target}".split(), *ALONE, *WARNINGS]
    assembly = run(folder, compiler, *flags, "-S", "m_curves.c", "-o", "-")
    assert instruction in assembly and "fmaf" not in assembly


@pytest.mark.skipif(not ON_X86 or not shutil.which("qemu-x86_64"), reason="needs qemu-x86_64")
def test_a_cpu_without_the_instructions_gets_plain_code(folder):
    sample = samples()["m_chain"]
    (folder / "one.c").write_text(f"""
        #include <stdio.h>
        #include "m_chain.c"
        int main(void) {{
          float in[] = {{{", ".join(x.hex() for x in sample.given[1].tolist())}}}, out[2];
          return m_chain_infer(in, out) || printf("%a %a", out[0], out[1]) < 0;
        }}""")
    run(folder, "cc", "-O1", "one.c", "-o", "one")
    for cpu in ("qemu64", "max,-fma", "max,-xsave"):
        printed = run(folder, "qemu-x86_64", "-cpu", cpu, "./one")
        assert list(map(float.fromhex, printed.split())) == sample.outputs[1].tolist()


@pytest.mark.parametrize(
    "widths", [[3, 8, 9, 63, 64, 65, 72, 128, 129, 200, 7, 4], [3, 137, 71, 31, 3]], ids=str
)
def test_layers_that_end_anywhere_in_a_vector(widths, tmp_path):
    """The first has too many layers for each to get its own code."""
    random = np.random.default_rng(0)
    model, rows = model_of(random_network(random, widths)), np.float32(rows_of(random)[1:])
    assert Exported(model, tmp_path, "-O2")(rows)[1].tobytes() == model.predict(rows).tobytes()


def test_a_layer_with_a_subnormal_bias_skips_no_zeros(tmp_path):
    for bias, skips in ((1e-30, 1), (1e-40, 0)):
        first = Layer(np.ones((40, 3)), np.zeros(40), "relu")
        model = model_of(Network([first, Layer(np.ones((8, 40)), [bias] * 8)]))
        save_network(model, tmp_path / "net.c", "c")
        call = re.search(r"wide8\(net_weight_1.*, (\d)\);", (tmp_path / "net.c").read_text())
        assert int(call[1]) == skips


def test_constants_are_never_rounded_to_single_precision(folder):
    if "clang" in run(folder, "cc", "--version"):
        pytest.skip("the option is GCC's")
    with pytest.raises(AssertionError, match="single_precision_constant"):
        run(folder, "cc", "-fsingle-precision-constant", "-fsyntax-only", "m_encoded.c")
