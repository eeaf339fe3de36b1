"""The demo's C program, on a small network that needs no training."""

import math
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import pytest

from ouroboros import Layer, Model, Monotonicity, Network, Range, Rejected, SpecSet, load
from ouroboros.verify import verify

SOURCE = Path(__file__).resolve().parents[1] / "integrations" / "cardinality"
INPUTS = {
    "age_low": Range(0, 100, integer=True),
    "age_high": Range(0, 100, integer=True),
    "net_pay_low": Range(-50, 50),
    "net_pay_high": Range(-50, 50),
}
HEADER = ",".join(INPUTS)
NETWORK = Network(
    [
        Layer([[-0.03, 0.03, 0, 0], [0, 0, -0.02, 0.02], [-0.01, 0, 0, 0.01]], [0, 0, 0.3], "relu"),
        Layer([[1.5, 2.0, 0.7]], [0.25]),
    ]
)

Estimate = Callable[..., subprocess.CompletedProcess[str]]


def prove(network: Network = NETWORK, inputs: dict[str, Range] = INPUTS, **changes) -> Model:
    names = list(inputs)
    claim = {"increasing": names[1::2], "decreasing": names[0::2], "tolerance": 0.01} | changes
    result = verify(network, SpecSet(inputs, ["log_rows"], [Monotonicity("log_rows", **claim)]))
    assert result.model is not None, result.findings
    return result.model


def as_csv(rows: Sequence[Sequence[float]]) -> str:
    return "\n".join([HEADER, *(",".join(map(str, row)) for row in rows)]) + "\n"


def answers(done: subprocess.CompletedProcess[str]) -> list[str]:
    assert done.returncode == 0, done.stderr
    header, *rows = done.stdout.splitlines()
    assert header == "rows"
    return rows


def answers_of_python(model: Model, rows: object) -> list[str]:
    outputs = load(bytes(model), clamp=True).predict(np.array(rows, dtype=np.float64))
    return [f"{math.exp(log_rows):.9g}" for log_rows in outputs[:, 0]]


@pytest.fixture(scope="module")
def model() -> Model:
    return prove()


@pytest.fixture(scope="module")
def program(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """On a library that is built already: the sanitized one, if `make test` has made it."""
    program = tmp_path_factory.mktemp("cardinality") / "cardinality"
    flags = shlex.split(
        subprocess.check_output([sys.executable, "-m", "ouroboros", "flags"], text=True)
    )
    if build := os.environ.get("OURO_SANITIZED_BUILD"):
        flags = [flags[0], "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
        flags += [f"{build}/libouroboros.a", "-lstdc++", "-pthread", "-ldl"]
    strict = ["-std=c99", "-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Wconversion", "-Werror"]
    subprocess.run(["cc", *strict, *SOURCE.glob("*.c"), *flags, "-lm", "-o", program], check=True)
    return program


@pytest.fixture
def estimate(program: Path, model: Model, tmp_path: Path) -> Estimate:
    def run(
        queries: str = as_csv([[20, 30, 0, 10]]),
        bundle: bytes = bytes(model),
        required: str = model.spec_text + "\n",
    ) -> subprocess.CompletedProcess[str]:
        files = {"m.ouro": bundle, "required.json": required.encode(), "q.csv": queries.encode()}
        for name, content in files.items():
            (tmp_path / name).write_bytes(content)
        done = subprocess.run([program, *files], cwd=tmp_path, capture_output=True, text=True)
        assert "Sanitizer" not in done.stderr and "runtime error" not in done.stderr, done.stderr
        return done

    return run


def test_answers_equal_pythons(estimate, model):
    random = np.random.default_rng(0)
    ages = np.sort(random.integers(0, 101, (500, 2)))
    rows = np.c_[ages, np.sort(random.uniform(-50, 50, (500, 2)))].tolist()
    done = estimate(as_csv(rows))
    assert answers(done) == answers_of_python(model, rows)
    assert len(set(answers(done))) == len(rows)
    assert re.fullmatch(rf"{model.kernel} kernel, \d+ ns per query\n", done.stderr)


def test_bounds_outside_the_domain_are_clamped(estimate, model):
    rows = [[-7, 250, -60.5, 99], [-math.inf, math.inf, -1e300, 1e300]]
    assert answers(estimate(as_csv(rows))) == 2 * answers_of_python(model, [[0, 100, -50, 50]])


def test_an_empty_range_matches_nothing(estimate):
    assert answers(estimate(as_csv([[30, 20, 0, 10], [20, 30, 900, 800]]))) == ["0", "0"]


def test_columns_are_found_by_name_in_a_file_from_a_spreadsheet(estimate, model):
    text = '\ufeff"net_pay_high",note, age_high,age_low,net_pay_low\r\n\r\n10.5,x,"30", 20 ,-3,'
    assert answers(estimate(text)) == answers_of_python(model, [[20, 30, -3, 10.5]])


def test_no_queries_give_no_answers(estimate):
    assert answers(estimate(HEADER)) == []


def test_one_column_is_enough(estimate):
    network = Network([Layer([[-0.5, 0.5]], [0])])
    single = prove(network, {"x_low": Range(0, 9), "x_high": Range(0, 9)})
    done = estimate("x_low,x_high\n1,5\n", bytes(single), single.spec_text)
    assert answers(done) == [f"{math.exp(2):.9g}"]


@pytest.mark.parametrize("stated", [0.001, 0.02])
def test_a_bundle_that_proves_more_is_accepted(estimate, stated):
    assert answers(estimate(bundle=bytes(prove(tolerance=stated)))) == answers(estimate())


@pytest.mark.parametrize(
    "weakening",
    [{"increasing": ["age_high"]}, {"when": {"age_low": [0, 99]}}],
    ids=["fewer inputs", "smaller box"],
)
def test_a_weaker_bundle_is_refused_with_the_runtimes_message(estimate, model, weakening):
    weaker = bytes(prove(**weakening))
    with pytest.raises(Rejected) as rejection:
        load(weaker, require=model.spec_text)
    assert rejection.value.reason == "requirement"
    done = estimate(bundle=weaker)
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr == f"rejected: m.ouro: {rejection.value}\n"


@pytest.mark.parametrize(
    "damage",
    [lambda file: file[:-1] + bytes([file[-1] ^ 1]), lambda file: file[:-9], lambda file: b""],
    ids=["flipped bit", "truncated", "empty"],
)
def test_a_damaged_bundle_is_refused_with_the_runtimes_message(estimate, model, damage):
    damaged = damage(bytes(model))
    with pytest.raises(Rejected) as rejection:
        load(damaged)
    done = estimate(bundle=damaged)
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr == f"rejected: m.ouro: {rejection.value}\n"


@pytest.mark.parametrize("names", [["a_low", "b_high"], ["a_high", "a_low"], ["a", "b"]])
def test_a_model_of_something_else_is_refused(estimate, names):
    other = prove(Network([Layer([[-1, 1]], [0])]), dict.fromkeys(names, Range(0, 1)))
    done = estimate(bundle=bytes(other), required=other.spec_text)
    assert (done.returncode, done.stdout) == (1, "")
    assert "NAME_low, NAME_high" in done.stderr


@pytest.mark.parametrize("required", ["", 'outputs = ["log_rows"]'])
def test_a_requirement_that_is_no_spec_text_accepts_nothing(estimate, required):
    done = estimate(required=required)
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.startswith("error: required.json: ")


@pytest.mark.parametrize(
    ("queries", "message"),
    [
        ("", "line 1 must name the column age_low"),
        (f"{HEADER},age_high\n", "line 1 must name the column age_high, once"),
        (f"{HEADER}\n\n1,2,3\n", "line 3: net_pay_high needs a number, not ''"),
        (f"{HEADER}\n1,2x,3,4\n", "line 2: age_high needs a number, not '2x'"),
        (f"{HEADER}\n1,2,3,4\0\n", "not UTF-8 text"),
        (f"{HEADER}\n1,2,3,4\n2,1,nan,4\n", "query 2: .*NaN"),
        (f"{HEADER}\n1.5,2,3,4\n", "query 1: .*whole"),
    ],
)
def test_a_bad_query_is_named(estimate, queries, message):
    done = estimate(queries)
    assert done.returncode == 2
    assert re.search(message, done.stderr), done.stderr


@pytest.mark.parametrize("missing", range(3))
def test_a_missing_file_is_bad_input(estimate, tmp_path, missing):
    command = estimate().args
    command[1 + missing] = "absent"
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 2
    assert "absent: No such file" in done.stderr
