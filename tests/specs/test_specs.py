"""Specs from Python and from TOML: what they mean, and how bad ones are refused."""

from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ouroboros import (
    Histogram,
    InputError,
    Monotonicity,
    Probability,
    Range,
    Reachability,
    SpecSet,
    load_spec,
    load_task,
)
from ouroboros.specs.claims import as_clauses, spell_clause
from ouroboros.specs.decimals import float_above, float_below, spell
from ouroboros.specs.text import from_text, to_text

HEAD = 'outputs = ["y", "z"]\n[inputs]\nx = [0, 1]\nn = { range = [0, 9], integer = true }\n'
REACH = '[[spec]]\nkind = "reachability"\n'
CHANCE = '[[spec]]\nkind = "probability"\nthen = ["y <= 1"]\n'
ORDER = '[[spec]]\nkind = "monotonicity"\noutput = "y"\n'
BINS = CHANCE + "at_least = 0.9\n[[spec.histogram]]\n"
TASK = HEAD + REACH + 'then = ["y <= 1"]\n[data]\npath = "rows.csv"\ntarget = ["y", "z"]\n'


@pytest.fixture
def file(tmp_path):
    def write(text):
        (tmp_path / "spec.toml").write_bytes(text.encode())
        return tmp_path / "spec.toml"

    return write


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a - 2*b <= 3", ["a - 2*b <= 3"]),
        ("3 >= a", ["a <= 3"]),
        ("a > b", ["a - b > 0"]),
        ("-(a - b) * 0.1 + 0.2 < 0.3", ["-0.1*a + 0.1*b < 0.1"]),
        ("a / 4 \u2264 1e-3", ["0.25*a <= 0.001"]),
        ("0 <= a < 1_000", ["a >= 0", "a < 1000"]),
        ("a > 1 OR `p99 (ms)` < 2", ["a > 1 or `p99 (ms)` < 2"]),
        ("a <= 0.1000000000000000000000000000000000000001", None),
    ],
)
def test_claims(text, expected):
    clauses = as_clauses(text)
    assert [spell_clause(clause) for clause in clauses] == (expected or [text])
    assert as_clauses(expected or [text]) == clauses


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "expected a number or a name"),
        ("a", "expected one of <, <=, >, >="),
        ("a != 1", "'!'"),
        ("a * b <= 1", "must be linear"),
        ("1 / a <= 1", "must be linear"),
        ("a / 3 <= 1", "no exact decimal form"),
        ("a / 0 <= 1", "division by zero"),
        ("a - a <= 1", "does not depend on any output"),
        ("a <= 1,5", "found ','"),
        ("a <= 1e999", "outside the limits"),
        ("__import__('os') < 1", "a number or a name"),
        ("(" * 10000 + "a", "nested brackets"),
        (" or ".join(f"(a < {k} and b < {k})" for k in range(13)), "limit of 4,096"),
    ],
)
def test_bad_claims(text, message):
    with pytest.raises(InputError, match=message):
        as_clauses(text)


@given(st.decimals(-(10**30), 10**30, places=25) | st.integers(-(2**60), 2**60).map(Decimal))
def test_decimals_are_spelled_and_enclosed_exactly(number):
    assert Decimal(spell(number)) == number
    assert Fraction(float_below(number)) <= Fraction(number) <= Fraction(float_above(number))


def test_toml_and_python_agree_and_survive_the_canonical_text(file):
    text = (
        HEAD
        + REACH
        + 'name = "\\"caf\u00e9\\""\nclass_in = ["z"]\n'
        + "[[spec.when]]\nn = [0.5, 3]\nx = [0.10, 1]\n[[spec.when]]\nx = [0, 1]\n"
        + ORDER
        + 'decreasing = ["n", "x"]\n'
        + BINS
        + "edges = { n = [0, 4.5, 9], x = [0, 0.5, 1] }\nweights = [[1, 2], [3, 4]]\n"
    )
    histogram = Histogram({"x": np.array([0, 0.5, 1]), "n": [0, 5, 9]}, np.array([[1, 3], [2, 4]]))
    specs = SpecSet(
        {"x": (0, 1), "n": Range(0, 9, integer=True)},
        ["y", "z"],
        [
            Reachability(class_in="z", when=[{"x": (0.1, 1), "n": (1, 3)}, {}], name='"caf\u00e9"'),
            Monotonicity("y", decreasing=["x", "n"], tolerance=0.001),
            Probability("y <= 1", at_least=0.9, histograms=[histogram]),
        ],
    )
    for variant in (text, "\ufeff" + text.replace("\n", "\r\n").replace("reach", "Reach")):
        assert to_text(load_spec(file(variant))) == to_text(specs)
    assert to_text(specs).isascii()
    assert from_text(to_text(specs)) == specs


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "'inputs' is missing"),
        ("outputs = [", "not valid TOML"),
        (HEAD, "there is no spec"),
        ("[inputs]\nx = [0, 1]\noutputs = ['y']", "goes above the first"),
        (HEAD + "w = [1.5, 0.5]", r"inputs: w: the range \[1.5, 0.5\] is empty"),
        (HEAD + "w = [0, inf]", "w: expected a finite number"),
        (HEAD + "w = [0, '1']", "w: expected a number"),
        (HEAD + "w = 3", r"written \[low, high\]"),
        (HEAD + "w = { range = [0.2, 0.8], integer = true }", "holds no whole number"),
        (HEAD + "w = { range = [0, 1], intger = true }", "did you mean 'integer'"),
        (HEAD + "[[specs]]", "did you mean 'spec'"),
        (HEAD + "[[spec]]\nthen = []", "spec 1: the key 'kind' is missing"),
        (HEAD + "[[spec]]\nkind = 'monotonic'", "did you mean 'monotonicity'"),
        (HEAD + REACH + "name = 'cap'\nthen = []", r"spec 1 \('cap'\): it claims nothing"),
        (HEAD + REACH + "then = [1]", "a claim is text"),
        (HEAD + REACH + "then = ['yy < 1']", "unknown output or input 'yy'; did you mean 'y'"),
        (HEAD + REACH + "class_in = ['y', 'z']", "lists every output"),
        (HEAD + REACH + "then = 'y < 1'\nwhen = { X = [0, 1] }", "when: unknown input 'X'"),
        (HEAD + REACH + "then = 'y < 1'\nwhen = { x = [0, 2] }", "outside the input's range"),
        (HEAD + REACH + "then = 'y < 1'\nwhen = { n = [1.2, 1.8] }", "holds no whole number"),
        (HEAD + REACH + "then = 'y < 1'\nwhen = []", "list of boxes is empty"),
        (HEAD + REACH + "then = 'y < 1'\nat_least = 0.5", "and no 'at_least'"),
        (HEAD + ORDER, "names no input"),
        (HEAD + ORDER + "increasing = 'x'\ndecreasing = 'x'", "both increasing and decreasing"),
        (HEAD + ORDER + "increasing = 'x'\ntolerance = -1", "cannot be negative"),
        (HEAD + CHANCE, "'at_least' is missing"),
        (HEAD + CHANCE + "at_least = 97.5", "such as 0.975"),
        (HEAD + BINS + "edges = { x = [0, 0.5] }\nweights = [1]", "must span the box"),
        (HEAD + BINS + "edges = { x = [0, 1, 1] }\nweights = [1, 1]", "must increase"),
        (HEAD + BINS + "edges = { x = [0, 1] }\nweights = [1, 1]", "bins of shape"),
        (HEAD + BINS + "edges = { x = [0, 1] }\nweights = [-1]", "negative"),
        (HEAD + BINS + "edges = { x = [0, 1, 2] }\nweights = [0, 1]", "outside the spec's box"),
        (HEAD + "[train]\nsead = 1", r"\[train\]: unknown key 'sead'; did you mean 'seed'"),
    ],
)
def test_bad_spec_files(file, text, message):
    with pytest.raises(InputError, match=message) as error:
        load_spec(file(text))
    assert "spec.toml: " in str(error.value)


def test_a_task_names_its_data_relative_to_itself(file, tmp_path):
    task = load_task(file(TASK + "[train]\nobjective = 'Log_Regression'\nsampling = false"))
    assert (task.data, task.objective) == (tmp_path / "rows.csv", "log-regression")
    assert (task.sampling, task.bound_loss) == (False, True)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEAD + REACH + "then = 'y < 1'", "only a spec file"),
        (TASK + "holdout = 20", "holdout is a share"),
        (TASK + "[model]\nhidden = [0]", "hidden width"),
        (TASK + "[model]\nhidden = 32", "list of"),
        (TASK + "[model]\nweights = 'sign'", "did you mean 'signed'"),
        (TASK + "[train]\nthreshold = 1", "only the objective 'binary'"),
        (TASK + "[train]\nobjective = 'classification'", "needs one target"),
        (TASK + "[train]\nsampling = 'no'", "true or false"),
    ],
)
def test_bad_tasks(file, text, message):
    with pytest.raises(InputError, match=message):
        load_task(file(text))


def test_a_whole_claim_may_be_in_brackets():
    plain = Reachability("y - z <= 1")
    assert Reachability("((y) - z <= (1))") == Reachability("(y - z) <= (1)") == plain
