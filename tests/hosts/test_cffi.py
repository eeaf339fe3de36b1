"""The cffi binding, over the shared library in the package."""

import gc
import re
import shutil
import sys
import tomllib
import venv
import weakref
from array import array
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path
from threading import Event

import numpy as np
import pytest
from hosts.commands import run

from ouroboros import installation
from ouroboros_cffi import Error, Model, Slot
from ouroboros_cffi._calls import Options
from ouroboros_cffi._library import DECLARATIONS, ffi

ROOT = Path(__file__).parents[2]
both = pytest.mark.parametrize("kind", [Model, Slot])


@pytest.fixture(autouse=True)
def in_samples(samples, monkeypatch):
    monkeypatch.chdir(samples)


@pytest.fixture(scope="module")
def expected(samples):
    tables = tomllib.loads((samples / "expected.toml").read_text())
    return {
        name: np.array(table, np.int64 if name.startswith("int") else np.float32)
        for name, table in tables.items()
    }


def refusal(call, *arguments, **options):
    with pytest.raises(Error) as caught:
        call(*arguments, **options)
    return caught.value


def test_the_declarations_are_those_of_the_header():
    def plain(text):
        return "".join(re.sub(r"/\*.*?\*/", "", text, flags=re.S).split())

    names = "ouroboros.h", "ouroboros_index.h", "ouroboros_filter.h"
    header = "".join(plain((installation.include_dir() / name).read_text()) for name in names)
    statements = re.findall(r"(?:[^;{]|\{.*?\})+;", plain(DECLARATIONS))
    assert "".join(statements) == plain(DECLARATIONS)
    assert [each for each in statements if each not in header] == []
    fields = [name for name, _ in ffi.typeof("ouro_options").fields]
    assert fields == ["size", *Options.__annotations__]


@both
@pytest.mark.parametrize("source", [str, Path, bytes, bytearray])
def test_it_answers_with_the_bits_of_the_package(kind, source, expected):
    given = "first.ouro" if source in (str, Path) else Path("first.ouro").read_bytes()
    model, rows, answers = kind(source(given)), expected["rows"], expected["first"]
    assert (model.inputs, model.outputs) == (("load", "depth", "größe"), ("µs", "cost"))
    assert model.arithmetic == "float32"
    assert [model.infer(row) for row in rows] == answers.tolist()
    for buffer in (rows, np.asfortranarray(rows), array("f", rows.tobytes())):
        assert model.infer_batch(buffer).tobytes() == answers.tobytes()
    assert model.infer_batch(rows[::2]).tobytes() == answers[::2].tobytes()
    assert model.infer_batch(rows[:0]) == model.infer_batch(array("f")) == array("f")


@both
def test_bad_bundles_and_options(kind):
    assert "missing.ouro" in str(refusal(kind, "missing.ouro"))
    assert refusal(kind, b"").reason == "format"
    assert refusal(kind, "damaged.ouro").reason == "digest"
    assert refusal(kind, "real.ouro").reason == "arithmetic"
    assert kind("real.ouro", allow_real=True, require=None).arithmetic == "real"
    required = Model("first.ouro").spec_text
    assert refusal(kind, "weaker.ouro", require=required).reason == "requirement"
    assert refusal(kind, "first.ouro", require="").reason == "argument"
    assert refusal(kind, "first.ouro", work_limit=1).reason == "limit"
    assert refusal(kind, "first.ouro", kernel="abacus").reason == "argument"
    with pytest.raises(TypeError, match="unknown option 'required'"):
        kind("first.ouro", required=required)
    with pytest.raises(OverflowError):
        kind("first.ouro", threads=-1)
    with pytest.raises(ValueError, match="null character"):
        kind("first.ouro\0x")
    with pytest.raises(ValueError, match="null character"):
        kind("first.ouro", require=required + "\0x")


@both
def test_bad_rows_and_buffers(kind, expected):
    model, rows = kind("first.ouro"), expected["rows"].copy()
    bad = {"domain": [2, 0, 0], "nan": [np.nan, 0, 0], "fraction": [0, 0.5, 0]}
    assert [refusal(model.infer, row).reason for row in bad.values()] == list(bad)
    assert kind("first.ouro", clamp=True).infer([2, 0, 0]) == model.infer([1, 0, 0])
    rows[4, 0] = 2
    error = refusal(model.infer_batch, rows)
    assert (error.row, str(error)) == (4, "row 4: an input is outside the proved domain")
    with pytest.raises(ValueError, match="expected 3 inputs, not 2"):
        model.infer([0, 0])
    for buffer in (rows.T, rows[:, :2], rows.ravel()[1:], rows[0, 0]):
        with pytest.raises(ValueError, match="rows of 3 inputs"):
            model.infer_batch(buffer)
    for dtype in (np.float16, np.int32, np.dtype(np.float32).newbyteorder()):
        with pytest.raises(TypeError, match="buffer of float32"):
            model.infer_batch(rows.astype(dtype))


def test_an_error_in_a_cycle_can_be_collected():
    cycle = [refusal(Model("first.ouro").infer_batch, array("f", [2, 0, 0]))]
    cycle.append(cycle)
    error = weakref.ref(cycle[0])
    del cycle
    gc.collect()
    assert error() is None


def test_integers(expected):
    model = Model("int.ouro")
    assert (model.arithmetic, model.input_bits, model.output_bits) == ("int", (0, 4), 3)
    assert model.infer_int(expected["int_rows"]).tolist() == expected["int"].ravel().tolist()
    assert refusal(model.infer_int, array("q", [-1, 0])).reason == "domain"
    assert refusal(Model("first.ouro").infer_int, array("q", [0] * 3)).reason == "unsupported"


def test_a_rejected_replacement_leaves_the_old_model(expected):
    slot = Slot("first.ouro", require=Model("first.ouro").spec_text)
    assert refusal(slot.replace, "weaker.ouro").reason == "requirement"
    assert refusal(slot.replace, Path("damaged.ouro").read_bytes()).reason == "digest"
    assert slot.infer_batch(expected["rows"]).tobytes() == expected["first"].tobytes()

    slot = Slot("first.ouro", allow_real=True)
    assert "number of outputs is 3" in str(refusal(slot.replace, "wider.ouro"))
    assert "arithmetic is real" in str(refusal(slot.replace, "real.ouro"))


def test_replacing_while_other_threads_infer(expected):
    slot, done = Slot("first.ouro"), Event()
    answers = {name: expected[name].tobytes() for name in ("second", "first")}

    def read():
        seen = {slot.infer_batch(expected["rows"]).tobytes()}
        while not done.is_set():
            seen.add(slot.infer_batch(expected["rows"]).tobytes())
        return seen

    with ThreadPoolExecutor() as pool:
        readers = [pool.submit(read) for _ in range(2)]
        try:
            for name in [*answers] * 10:
                slot.replace(f"{name}.ouro")
                assert slot.infer_batch(expected["rows"]).tobytes() == answers[name]
        finally:
            done.set()
    assert all(reader.result() <= set(answers.values()) for reader in readers)


def test_it_installs_alone_and_runs_the_example(tmp_path, monkeypatch):
    """With neither the package nor numpy. It needs a package index."""
    answer = Model("second.ouro").infer([0.5, 12, 0])
    for name, sample in {"model": "first", "next": "second"}.items():
        shutil.copy(f"{sample}.ouro", tmp_path / f"{name}.ouro")
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    venv.create("env", symlinks=True)
    pip = [sys.executable, "-m", "pip", "--python", "env/bin/python", "install", "--no-compile"]
    run(*pip, "-c", ROOT / "constraints.txt", ROOT / "bindings/cffi")

    example = re.findall(
        r"```python\n(.*?)```", (ROOT / "docs/reference/bindings.md").read_text(), re.S
    )[0]
    printed = run("env/bin/python", "-c", example, OURO_LIBRARY=installation.shared_library())
    assert printed.splitlines()[-1] == str(answer)
    with pytest.raises(AssertionError, match="Set OURO_LIBRARY"):
        run("env/bin/python", "-c", example, OURO_LIBRARY=tmp_path / "missing.so")


@both
def test_categories_missing_values_and_dates(kind, expected):
    model, moment = kind("table.ouro"), datetime(2024, 1, 1, 0, 5)
    assert model.needs_double and model.categories["home"][:2] == ("own", "rent")
    assert model.infer(["rent", None, 3, moment]) == expected["table"][0].tolist()
    numbers = np.array([[1, np.nan, 3, 1_704_067_500]])
    assert model.infer_batch(numbers).tobytes() == expected["table"].tobytes()
    with pytest.raises(Error, match="outside"):
        model.infer(["boat", 0, 3, moment])
    lenient = kind("table.ouro", unknown_as_missing=True)
    assert lenient.infer(["boat", 0, 3, moment]) == model.infer([None, 0, 3, moment])


def test_the_same_from_cpp(expected):
    flags = [*installation.compiler_flags(), *installation.linker_flags()]
    run("c++", "-std=c++17", Path(__file__).with_name("inputs.cpp"), *flags, "-o", "host")
    printed = np.float32(run("./host", ".").split())
    assert printed.tolist() == [expected["table"][0, 0], expected["table_int"][0, 0]]
