"""The VNN-LIB reader, against a direct evaluator of formulas and against its own plain path."""

import gzip
import json
import math
import operator
import os
import random
import re
import time
from decimal import Decimal
from fractions import Fraction
from itertools import pairwise
from pathlib import Path

import pytest

from ouroboros.errors import InputError
from ouroboros.formats.vnnlib import reader as vnnlib
from ouroboros.formats.vnnlib.reader import load_vnnlib, read_plainly
from ouroboros.formats.vnnlib.shapes import read_by_shapes
from ouroboros.specs.claims import spell_clause
from ouroboros.specs.ranges import Range
from ouroboros.specs.text import from_text, to_text

SHARED = Path(os.environ.get("OURO_SHARED", Path(__file__).resolve().parents[3] / "shared"))
VNNCOMP = SHARED / "data" / "vnncomp"
needs_shared = pytest.mark.skipif(not VNNCOMP.is_dir(), reason="no ../shared or $OURO_SHARED")

NAMES = ["X_0", "X_1", "Y_0", "Y_1"]
DECLARED = "".join(f"(declare-const {name} Real)" for name in NAMES) + "\n"
BOXED = DECLARED + "(assert (<= 0 X_0 1)) (assert (<= 0 X_1 1))\n"  # Two lines.
COMPARE = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "=": operator.eq,
}


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "a.vnnlib").write_text(text, encoding="utf-8", newline="")
        return load_vnnlib(tmp_path / "a.vnnlib")

    return load


def claims(specs):
    return [list(map(spell_clause, spec.then)) for spec in specs.specs]


# ---- A formula is a tree of tuples, with words at its leaves ----


def written(tree):
    return tree if isinstance(tree, str) else f"({' '.join(map(written, tree))})"


def file_of(asserts):
    return DECLARED + "".join(f"(assert {written(each)})\n" for each in asserts)


def value(tree, point):
    if isinstance(tree, str):
        known = point | {"true": True, "false": False}
        return known[tree] if tree in known else Fraction(tree)
    head, parts = tree[0], [value(each, point) for each in tree[1:]]
    if head in COMPARE:
        return all(COMPARE[head](a, b) for a, b in pairwise(parts))
    return {
        "and": lambda: all(parts),
        "or": lambda: any(parts),
        "not": lambda: not parts[0],
        "+": lambda: sum(parts),
        "-": lambda: parts[0] - sum(parts[1:]) if parts[1:] else -parts[0],
        "*": lambda: math.prod(parts),
        "/": lambda: parts[0] / math.prod(parts[1:]),
    }[head]()


def fails(specs, point):
    """Whether the point is in some box and fails that box's claims."""
    regions = [(specs.box(spec.when[0]), spec.then) for spec in specs.specs]
    for table in specs.tables:
        regions += [(table.box(k, specs.inputs), table.clauses(k)) for k in range(len(table.rows))]

    def holds(claim):
        total = sum(Fraction(factor) * point[name] for name, factor in claim.terms.items())
        return COMPARE[claim.op](total, Fraction(claim.bound))

    return any(
        all(side.low <= point[name] <= side.high for name, side in box.items())
        and not all(any(map(holds, clause)) for clause in then)
        for box, then in regions
    )


def number(rng):
    """Halves from -2 to 2, so that ties are common, in many spellings."""
    x = rng.randint(-4, 4) / 2
    spellings = [f"{x}", f"{x:g}", f"{x:+.3f}", f"{x:e}", f"{x * 10:.0f}E-1", f"{x:06.1f}"]
    return rng.choice([*spellings, ("-", f"{-x}"), f"{x}".replace("0.", ".").replace("2.0", "2.")])


def output_term(rng, depth=2):
    if not depth or rng.random() < 0.5:
        return rng.choice(["Y_0", "Y_1", number(rng)])
    a, b = output_term(rng, depth - 1), output_term(rng, depth - 1)
    scaled = [("*", number(rng), a), ("*", a, "2", "0.5"), ("/", a, rng.choice(["2", "-3", "0.7"]))]
    return rng.choice([("+", a, b), ("-", a, b, "1"), ("-", a), *scaled])


def comparison(rng):
    op = rng.choice(list(COMPARE))
    if rng.random() < 0.5:
        return (op, *(output_term(rng) for _ in range(rng.choice([2, 2, 3]))))
    x = rng.choice(NAMES[:2])
    x = rng.choice([x, x, ("-", x), ("*", "-2", x), ("/", x, "2"), ("+", x, "0.5", x)])
    return (op, *rng.choice([(x, number(rng)), (number(rng), x), (number(rng), x, number(rng))]))


def formula(rng, depth):
    kind = rng.choice(["and", "or", "or", "not", "leaf"]) if depth else "leaf"
    if kind == "leaf":
        return comparison(rng) if rng.random() < 0.95 else rng.choice(["true", "false"])
    count = 1 if kind == "not" else rng.randint(1, 3)
    return (kind, *(formula(rng, depth - 1) for _ in range(count)))


def agree_on_points(specs, asserts, rng, count):
    """Returns how many of the points are unsafe."""
    unsafe = 0
    for _ in range(count):
        point = {name: Fraction(rng.randint(-9, 9), 4) for name in NAMES}
        expected = all(value(each, point) for each in asserts)
        found = specs is not None and fails(specs, point)
        left_out = specs and any(point[name] in ends for name, ends in specs.open_ends.items())
        assert found == expected or (found and left_out), (file_of(asserts), point)
        unsafe += expected
    return unsafe


def test_random_formulas_mean_what_they_say(load):
    rng, unsafe = random.Random(0), 0
    for _ in range(200):
        asserts = [("<=", "-2", "X_0", "2"), ("<", "-2", "X_1", "2"), formula(rng, 3)]
        asserts.insert(rng.randrange(4), formula(rng, 1))
        try:
            specs = load(file_of(asserts))
        except InputError as error:
            assert "nothing to prove" in str(error)
            specs = None
        unsafe += agree_on_points(specs, asserts, rng, 30)
    assert 600 < unsafe < 5000


def long_disjunction(rng):
    def end():
        if rng.random() < 0.2:  # Different decimals with the same double.
            return f"0.5000000000000000000000{rng.randint(0, 2)}"
        return rng.choice([f"{rng.randint(-8, 8) / 4:{form}}" for form in ("", ".4f", "+e", "g")])

    low, high = rng.choice([">", ">="]), rng.choice(["<", "<="])
    shapes = [
        lambda: ("and", (low, "X_0", end()), (high, "X_0", end()), ("<=", "Y_0", end())),
        lambda: ("and", (high, end(), "X_0", end()), (low, ("-", end()), ("*", "2", "Y_1"))),
        lambda: ("and", ("=", "X_0", end()), ("not", ("<=", end(), "Y_0", end()))),
        lambda: ("and", (">=", "X_0", end()), (">", "X_0", end()), (high, ("-", "X_1"), end())),
        lambda: ("and", ("or", ("<", "X_1", end()), ("=", "Y_1", end())), ("<", "Y_0", "Y_1")),
        lambda: ("and", ("<=", "X_0", end()), "false"),
        lambda: (low, "Y_1", end()),
    ]
    chosen = rng.sample(shapes, rng.randint(1, 3))
    asserts = [("or", *(rng.choice(chosen)() for _ in range(200)))]
    others = [("<=", "-1.5", "X_0", "2"), ("<", "-2", "X_1", "0.5")]
    others += rng.sample(
        [("or", ("<", "Y_0", "1"), (">", "Y_1", "0")), ("not", ("=", "X_1", "0")), "true"], 2
    )
    for other in others:
        asserts.insert(rng.randint(0, len(asserts)), other)
    return asserts


@pytest.mark.parametrize("seed", range(20))
def test_the_fast_path_equals_the_plain_one(seed):
    rng = random.Random(seed)
    asserts = long_disjunction(rng)
    fast = read_by_shapes(file_of(asserts))
    if fast is None:
        with pytest.raises(InputError, match="nothing to prove"):
            read_plainly(file_of(asserts))
        return
    specs, plain = fast.specs(), read_plainly(file_of(asserts))
    assert specs == plain and specs.open_ends == plain.open_ends
    assert from_text(to_text(specs)).specs == specs.specs
    agree_on_points(specs, asserts, rng, 3)


def rows_file(rows, row="(and (<= {0} X_0 {0}.5) (= X_1 0) (<= Y_0 {1}))"):
    lines = "\n".join(row.format(k, word) for k, word in enumerate(rows))
    return f"{DECLARED}(assert (or\n{lines}))\n"


def test_tables_start_at_64_boxes(load):
    assert len(load(rows_file(range(63))).specs) == 63
    specs = load(rows_file(range(64)))
    assert not specs.specs and specs.only_in_boxes and specs.inputs["X_0"] == Range(0, 63.5)
    assert specs.tables[0].rows[2] == "2,2.5,0,0,2"
    assert spell_clause(specs.clauses(specs.tables[0], 2)[0]) == "Y_0 > 2"


def test_rows_have_one_json_spelling():
    words = ["+1", "007", ".5", "5.", "-0.0", "1.500", "100", "1e-7", "0.0000001", "0.000001"]
    words += ["1E+20", "1000000000000000", "10000000000000000", "100.0", "0." + "3" * 150, "-.25"]
    text = rows_file(words * 4)
    specs = read_by_shapes(text).specs()
    assert specs == read_plainly(text)
    for row, word in zip(specs.tables[0].rows, words, strict=False):
        assert json.loads(f"[{row}]", parse_float=Decimal)[-1] == Decimal(word)


@pytest.mark.parametrize(
    "row",
    [
        "(and (<= {0} X_0 {0}.5) (= X_1 0) (<= (* {1} Y_0) 1))",
        "(and (<= {0} (* 2 X_0) {0}.5) (= X_1 0) (<= Y_0 1))",
        "(and (<= {0} X_0 {0}.5) (= X_1 0) (<= Y_0 (+ 1 {1})))",
        "(and (<= {0} X_0 {0}.5) (= X_1 0) (<= Y_0 1) (< {1} 5))",
    ],
)
def test_numbers_that_are_not_bounds_take_the_plain_path(load, row):
    text = rows_file(range(1, 81), row)
    assert read_by_shapes(text) is None
    assert load(text) == read_plainly(text)


@pytest.mark.parametrize("bad", ["1.5.0", "1e400", "1_0", "nan", "#0", "\0", "1 Y_7"])
def test_an_error_in_a_long_disjunction_has_its_line(load, bad):
    with pytest.raises(InputError, match="line 73: "):
        load(rows_file([*range(70), bad, *range(70)]))


def test_a_long_disjunction_is_held_to_the_same_rules(load):
    text = rows_file(range(80))
    for wrong in (
        text.replace("(= X_1 0)", ""),
        text.replace(DECLARED, DECLARED + "(exit)"),
        text.replace(DECLARED, "") + DECLARED,
        text + "(assert false)",
        text[:-2] + " (< Y_0 1))",
        text[:-3] + " 1))",
        text + ")",
    ):
        with pytest.raises(InputError, match=r"line \d+: "):
            load(wrong)


def test_one_box_is_the_domain(load):
    specs = load(BOXED + "(assert (or (and (<= Y_0 0.1) (> 3 Y_1)) (>= Y_1 Y_0)))")
    assert specs.inputs == {"X_0": Range(0, 1), "X_1": Range(0, 1)} and not specs.only_in_boxes
    assert claims(specs) == [["Y_0 > 0.1 or Y_1 >= 3", "-Y_0 + Y_1 < 0"]]


def test_equal_boxes_merge_and_empty_ones_go(load):
    specs = load(
        BOXED + "(assert (or (and (<= X_0 0.5) (< Y_0 0)) (and (> X_0 1) (< Y_0 1))"
        "(and (>= X_0 0.75) (< Y_0 2)) (and (<= X_0 5e-1) (< Y_0 3))))"
    )
    assert claims(specs) == [["Y_0 >= 0", "Y_0 >= 3"], ["Y_0 >= 2"]]
    assert [spec.when[0]["X_0"] for spec in specs.specs] == [Range(0, 0.5), Range(0.75, 1)]
    assert specs.only_in_boxes and not specs.open_ends


def test_a_box_without_output_constraints_is_unsafe(load):
    assert claims(load(BOXED)) == [["Y_0 < 0", "Y_0 > 0"]]


def test_only_ends_that_are_open_are_listed(load):
    specs = load(BOXED + "(assert (< -1 X_0 1)) (assert (< 0.5 X_1 2)) (assert (< Y_0 0))")
    assert specs.open_ends == {"X_0": {1}, "X_1": {Decimal("0.5")}}


def test_thirds_are_exact(load):
    specs = load(BOXED + "(assert (<= (/ X_0 3) 0.1)) (assert (<= Y_0 (/ 1 3)))")
    assert specs.inputs["X_0"] == Range(0, 0.3) and claims(specs) == [["3*Y_0 > 1"]]


def test_variables_are_in_index_order(load):
    text = "".join(
        f"(declare-const Y_{k} Real)(declare-fun X_{k} () Real)(assert (= X_{k} {k}))"
        for k in reversed(range(12))
    )
    specs = load(text + "(assert (< Y_10 Y_2))")
    assert list(specs.inputs) == [f"X_{k}" for k in range(12)]
    assert specs.outputs == tuple(f"Y_{k}" for k in range(12))
    assert claims(specs) == [["-Y_2 + Y_10 >= 0"]]


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_remarks_and_line_ends(load, newline):
    text = '\ufeff; caf\xe9 ("|\n(set-logic QF_LRA)(set-info :source |a;\n) b|)(echo "(;")\n'
    text += BOXED + "(assert ; (\n\t(< Y_0 0))(check-sat)(get-value (X_0))(exit)"
    assert load(text.replace("\n", newline)) == load(BOXED + "(assert (< Y_0 0))")
    with pytest.raises(InputError, match="line 8: "):
        load((text + "\n)").replace("\n", newline))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("(assert (>= Y_0 0)", "never closed"),
        ("(assert (>= Y_0 0)\n(assert true)", "expected ')' to close this assert"),
        ("(assert (or (>= Y_0 0)\n(assert true)", "not closed before the next"),
        ("(set-info :a\n(assert false))", "close this set-info"),
        ("(assert (>= Y_0 0)))", "expected '(' and a command"),
        ("(assert Y_0)", "expected a formula"),
        ("(assert (or))", "at least one formula"),
        ("(assert (not true false))", "takes one formula"),
        ("(assert (xor true false))", "found 'xor'"),
        ("(assert (<= Y_0))", "at least two terms"),
        ("(assert (<= (abs Y_0) 1))", "found 'abs'"),
        ("(assert (<= (/ Y_0) 1))", "too few terms"),
        ("(assert (<= (* Y_0 Y_1) 1))", "not linear"),
        ("(assert (<= (/ 1 Y_1) 1))", "not linear"),
        ("(assert (<= (/ Y_1 0) 1))", "division by zero"),
        ("(assert (<= (* 3 X_0) 1))", "no exact decimal form"),
        ("(assert (<= Y_2 1))", "Y_2 is not declared"),
        ("(assert (<= Y_0 0,5))", "found '0,5'"),
        ("(assert (<= Y_0 inf))", "found 'inf'"),
        ("(assert (<= Y_0 \u0663))", "expected a number"),
        ("(assert (<= Y_0 1e100))", "outside the limits"),
        ("(assert (<= Y_0 1e99999999999999999999))", "outside the limits"),
        ("(assert (<= Y_0 (* 1e99 1e99)))", "outside the limits"),
        ("(assert (<= Y_0 (*" + " 1e99" * 99 + ")))", "limit of 4096 bits"),
        ("(assert (<= Y[0] 1))", "VNN-LIB 2"),
        ("(vnnlib-version <2.0>)", "VNN-LIB 2"),
        ("(push 1)", "found 'push'"),
        ("(check-sat)(assert false)", "follows check-sat"),
        ("(declare-const X_0 Real)", "declared twice"),
        ("(declare-const X_02 Real)", "a name such as X_0"),
        ("(declare-const X_2 Int)", "must be declared Real"),
        ("(declare-fun X_2 (Real) Real)", "cannot take arguments"),
        ("(declare-const Y_3 Real)", "Y_3 is declared, but Y_2 is not"),
        ("(declare-const X_2 Real)\n(assert (<= X_2 1))", "X_2 has no lower bound"),
        ("(declare-const X_2 Real)(assert (or (> X_2 0)\n(= X_2 0)))", "no upper bound in this"),
        ("(assert (> X_0 1))", "nothing to prove"),
        ("(assert (< 2 1))", "nothing to prove"),
        ("(assert " + "(not " * 5000, "limit of 200"),
        ("(assert (< 1 " + "(- " * 5000, "limit of 200"),
        ("(assert (or (< Y_0 0) (< Y_1 0)))" * 500, "limit of 2,000,000 disjuncts"),
        ("(assert (or (< Y_0 0) (< Y_1 0)))" * 20, "limit of 20,000,000 comparisons"),
    ],
    ids=lambda text: text[:40],
)
def test_errors_name_the_file_and_line(load, line, message):
    started = time.process_time()
    with pytest.raises(InputError, match=rf"a\.vnnlib: line 3: .*{re.escape(message)}"):
        load(f"{BOXED}{line}\n")
    assert time.process_time() - started < 1


def test_inputs_and_outputs_must_be_declared(load):
    with pytest.raises(InputError, match="line 1: no input is declared"):
        load("")
    with pytest.raises(InputError, match="line 1: no output is declared"):
        load("(declare-const X_0 Real)")


def test_packed_and_damaged_files(tmp_path, load, monkeypatch):
    path, packed = tmp_path / "a.vnnlib.gz", gzip.compress(BOXED.encode())
    with pytest.raises(InputError, match="cannot read it"):
        load_vnnlib(path)
    for content in (packed[:-9], packed[:10] + b"\xff" * 40, BOXED.encode()):
        path.write_bytes(content)
        with pytest.raises(InputError, match="not a whole gzip file"):
            load_vnnlib(path)
    path.write_bytes(gzip.compress(BOXED.encode("utf-16")))
    with pytest.raises(InputError, match="not UTF-8"):
        load_vnnlib(path)
    path.write_bytes(packed)
    assert load_vnnlib(path) == load(BOXED)
    monkeypatch.setattr(vnnlib, "MAX_CHARACTERS", len(BOXED) - 1)
    with pytest.raises(InputError, match="longer than the limit"):
        load_vnnlib(path)


def test_the_manual_page_example(load):
    page = (Path(__file__).parents[2] / "docs/reference/vnnlib.md").read_text()
    specs = load(re.search(r"```lisp\n(.*?)```", page, re.DOTALL)[1])
    assert claims(specs) == [["Y_0 <= 0.3"], ["Y_0 >= 0.4"]]


@needs_shared
def test_competition_files():
    sixth = load_vnnlib(VNNCOMP / "acasxu/vnnlib/prop_6.vnnlib")
    assert [len(spec.then) for spec in sixth.specs] == [4, 4] and sixth.only_in_boxes
    digit = load_vnnlib(VNNCOMP / "eran/vnnlib/mnist_spec_idx_9841_eps_0.01500.vnnlib")
    assert len(digit.inputs) == 784 and claims(digit)[0][0] == "Y_0 - Y_5 < 0"
    text = gzip.decompress((VNNCOMP / "nn4sys_lindex/vnnlib/lindex_1000.vnnlib.gz").read_bytes())
    assert read_by_shapes(text.decode()).specs() == read_plainly(text.decode())
