"""Exported C on simulated microcontrollers: the runtime's bits, in the stack that it states."""

import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from exportable import UNTOUCHED, integer, samples

from ouroboros import save_network

HERE = Path(__file__).parent
CLANG = os.environ.get("CLANG", "clang")
WARNINGS = ["-Wall", "-Wextra", "-Wconversion", "-Werror"]
UNSUPPORTED = 11
TYPES = {"float32": "float", "float64": "double", "int64": "int64_t"}
BOARDS = {
    "microbit": "-mcpu=cortex-m0 -mfloat-abi=soft",
    "mps2-an385": "-mcpu=cortex-m3 -mfloat-abi=soft",
    "mps2-an386": "-mcpu=cortex-m4 -mfloat-abi=hard -mfpu=fpv4-sp-d16",
    "mps2-an500": "-mcpu=cortex-m7 -mfloat-abi=hard -mfpu=fpv5-d16",
}


def run(folder, *command):
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stdout + done.stderr


def write_cases(folder, cases):
    """Exports the models, and writes cases.h for firmware.c."""
    text, calls = f"#define UNTOUCHED {UNTOUCHED}\n", ""
    for name, sample in cases.items():
        save_network(sample.model, folder / f"{name}.c", "c")
        numbers = ", ".join(map(str, sample.given.tobytes()))
        text += f'#include "{name}.h"\nconst uint8_t {name}_rows[] BOARD_FLASH = {{{numbers}}};\n'
        shapes = (f"{TYPES[x.dtype.name]}, {x.shape[1]}" for x in (sample.given, sample.outputs))
        calls += f"  RUN({name}_infer, {', '.join(shapes)}, {name}_rows);\n"
    for name in (name for name, sample in cases.items() if sample.model.network.encoder):
        calls += f'  EXPECT({name}_category_code(0, "größe") == 3);\n'
        calls += f'  EXPECT({name}_category_code(0, "ow") == -1);\n'
    (folder / "cases.h").write_text(f"{text}static void run_cases(void) {{\n{calls}}}\n")


def compare(folder, cases, printed, on_avr=False):
    lines = map(bytes.fromhex, re.findall(r"(?m)^(?:[0-9a-f]{2})+$", printed))
    assert printed.split()[-1] == "OK"
    for name, sample in cases.items():
        for accepted, outputs in zip(sample.accepted, sample.outputs, strict=True):
            assert (next(lines) == b"\0") == accepted, name
            assert [next(lines) for _ in outputs] == [each.tobytes() for each in outputs], name
        stated = re.findall(r"_STACK_BYTES (\d+)", (folder / f"{name}.h").read_text())[on_avr]
        used = int.from_bytes(next(lines), "little")
        print(f"{name} used {used} of {stated} bytes of stack")  # Shown with -s.
        assert used <= int(stated) and (used > 0 or name == "m_ties"), name  # That fits registers.


@pytest.mark.parametrize(
    ("board", "compiler"),
    [
        ("mps2-an386", "arm-none-eabi-gcc -O0"),
        ("mps2-an386", "arm-none-eabi-gcc -O2"),
        ("mps2-an386", f"{CLANG} --target=arm-none-eabi -fshort-enums -O2"),
        ("mps2-an500", "arm-none-eabi-gcc -x c++ -fno-exceptions -O3"),
        ("mps2-an385", "arm-none-eabi-gcc -O2"),
        ("microbit", "arm-none-eabi-gcc -Os"),
    ],
)
def test_a_cortex_m(board, compiler, tmp_path):
    """No C library is linked, so the bits cannot depend on its fmaf."""
    cases, target = samples(), [*BOARDS[board].split(), "-mthumb", "-ffreestanding"]
    write_cases(tmp_path, cases)
    run(tmp_path, *compiler.split(), *target, *WARNINGS, "-c", *(f"{name}.c" for name in cases))
    own = HERE / "cortex_m"
    link = ["-O1", "-nostdlib", f"-T{own}/memory.ld", f"-I{own}", "-I.", HERE / "firmware.c"]
    run(tmp_path, "arm-none-eabi-gcc", *target, *link, *(f"{name}.o" for name in cases), "-lgcc")
    quiet = ["-display", "none", "-monitor", "none", "-serial", "none", "-nic", "none"]
    qemu = ["qemu-system-arm", "-M", board, *quiet, "-semihosting", "-kernel", "a.out"]
    compare(tmp_path, cases, run(tmp_path, *qemu))
    if "hard" in BOARDS[board]:
        assert "vfma.f32" in run(tmp_path, "arm-none-eabi-objdump", "-d", "m_chain.o")


def on_an_avr(folder, cases, chip, flags):
    write_cases(folder, cases)
    gcc = ["avr-gcc", f"-mmcu={chip}"]
    run(folder, *gcc, *flags.split(), *WARNINGS, "-c", *(f"{name}.c" for name in cases))
    link = ["-Os", f"-I{HERE}/avr", "-I.", HERE / "firmware.c", *(f"{name}.o" for name in cases)]
    run(folder, *gcc, *link, "-o", "a.elf")
    printed = run(folder, "simavr", "-m", chip, "-f", "16000000", "a.elf")
    return re.sub(r"\x1b\[\d+m|\.", "", printed)  # It adds colours, and a stop to each line.


def integer_sample(*hidden):
    return integer(np.random.default_rng(0), hidden, rows=4)


@pytest.mark.parametrize("name", ["m_integer", "m_integer_encoded"])
@pytest.mark.parametrize(
    "flags", ["-O0", "-O1", "-O2", "-O3", "-Os -flto", "-Os -std=c99", "-Os -x c++ -std=gnu++11"]
)
def test_an_avr_with_2_kb_of_ram(name, flags, tmp_path):
    cases = {name: samples()[name]}
    compare(tmp_path, cases, on_an_avr(tmp_path, cases, "atmega328p", flags), on_avr=True)


def test_an_avr_refuses_to_read_past_64_kb(tmp_path):
    """Each model fits there, but not both."""
    cases = dict.fromkeys(["near", "far"], integer_sample(70, 70, 70))
    printed = on_an_avr(tmp_path, cases, "atmega2560", "-Os")
    compare(tmp_path, {"near": cases["near"]}, printed, on_avr=True)
    assert re.findall(r"(?m)^0.$", printed)[4:] == [f"{UNSUPPORTED:02x}"] * 4


@pytest.mark.parametrize(
    ("model", "flags", "reason"),
    [
        ("m_chain", "", "export an integer model"),
        ("m_integer", "-DOURO_RAM_BYTES=1000", "(NET_STACK_BYTES) does not fit in RAM"),
        ([70], "", "(NET_STACK_BYTES) does not fit in RAM"),
        ([67], "", "bytes of constants do not fit in RAM"),
        ([40] * 6, "", "do not fit in flash"),
    ],
    ids=str,
)
def test_what_an_avr_cannot_run_does_not_build(model, flags, reason, tmp_path):
    sample = samples()[model] if isinstance(model, str) else integer_sample(*model)
    save_network(sample.model, tmp_path / "net.c", "c")
    build = ["avr-gcc", "-mmcu=atmega328p", *flags.split(), "-c", "net.c"]
    done = subprocess.run(build, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode and reason in done.stderr
