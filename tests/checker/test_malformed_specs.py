"""Spec text that the runtime must refuse, in a bundle and as a requirement."""

import json

import numpy as np
import pytest
from checker.forging import claimed, edited, linear, parts, proved, replaced, reworded

from ouroboros import Histogram, Monotonicity, Probability, Range, Reachability, SpecSet

HISTOGRAM = Histogram({"x": [0, 0.5, 1], "n": [0, 4, 9]}, [[1, 2], [3, 4]])
SPECS = SpecSet(
    {"x": [0, 1], "n": Range(0, 9, integer=True)},
    ["y", "z"],
    [
        Reachability("y - z <= 50", when={"x": [0, 0.5], "n": [1, 8]}, name="cap"),
        Monotonicity("y", increasing=["x", "n"], tolerance=0.25),
        Probability(class_in="y", at_least=0.75, histograms=[HISTOGRAM]),
    ],
)


@pytest.fixture(scope="module")
def file():
    return proved(linear([[1, 1], [0, 0]], [1, 0]), SPECS)


CLAIM = '{"terms":{"y":1,"z":-1},"op":"<=","bound":50}'
BOX = '{"x":[0,0.5],"n":[1,8]}'
GRID = '{"edges":{"x":[0,0.5,1],"n":[0,4,9]},"weights":[1,2,3,4]}'
FAULTS = {
    "unknown key": ('"outputs"', '"output"', "expected the key 'outputs'"),
    "extra key": ('"tolerance":0.25', '"tolerance":0.25,"tolerance":9', "expected '}'"),
    "unknown kind": ('"reachability"', '"fairness"', "unknown kind of spec 'fairness'"),
    "empty name": ('"name":"x"', '"name":""', "empty or repeated"),
    "repeated input": ('"name":"n"', '"name":"x"', "empty or repeated"),
    "repeated by an escape": ('["y","z"]', r'["y","\u0079"]', "empty or repeated"),
    "control character": ('"cap"', r'"c\nap"', "control character"),
    "flag not boolean": ("false", "0", "expected true or false"),
    "empty range": ("[0,1]", "[1,0]", "a range is empty"),
    "fractional integer range": ("[0,9]", "[0,9.5]", "needs whole numbers"),
    "uncountable integer range": ("[0,9]", "[0,1e15]", "below 1e15"),
    "NaN": (":50}", ":NaN}", "expected a number"),
    "number as text": (":50}", ':"50"}', "expected a number"),
    "huge number": (":50}", ":1e100}", "up to 1e100"),
    "tiny number": (":50}", ":1e-101}", "from 1e-100"),
    "long number": (":50}", ":50." + "1" * 199 + "}", "at most 200 digits"),
    "no box": (BOX, "", "a spec needs a box"),
    "no box for monotonicity": ("[{}]", "[]", "a spec needs a box"),
    "box outside the domain": ("[0,0.5]", "[0,1.00000000000000000001]", "outside the domain"),
    "empty box": ("[1,8]", "[8,1]", "a range is empty"),
    "fractional integer box": ("[1,8]", "[1.25,1.75]", "needs whole numbers"),
    "unknown input": (BOX, '{"w":[0,1]}', "unknown name 'w'"),
    "input narrowed twice": (BOX, '{"x":[0,0],"x":[0,1]}', "'x' is repeated or out of order"),
    "output named twice": ('"z":-1', '"y":-1', "'y' is repeated or out of order"),
    "unknown term": ('"z":-1', '"xx":-1', "unknown name 'xx'"),
    "zero coefficient": ('"z":-1', '"z":-0.0', "a coefficient is zero"),
    "no term": ('"y":1,"z":-1', "", "names no output"),
    "unknown comparison": ('"<="', '"=="', "unknown comparison"),
    "no alternative": (CLAIM, "", "a claim is empty"),
    "no claim": (f"[{CLAIM}]", "", "claims nothing"),
    "every class": ('"class_in":["y"]', '"class_in":["y","z"]', "lists every output"),
    "no direction": ('["x","n"]', "[]", "names no input"),
    "both directions": ('"decreasing":[]', '"decreasing":["n"]', "both increasing and decreasing"),
    "negative tolerance": ("0.25", "-0.25", "the tolerance is negative"),
    "share of nothing": ("0.75", "0", "at_least must be above 0"),
    "share above one": ("0.75", "1.0000000000000000001", "at most 1"),
    "histogram starts late": ("[0,0.5,1]", "[0.1,0.5,1]", "does not span its box"),
    "histogram ends early": ("[0,4,9]", "[0,4,8]", "does not span its box"),
    "no edge": ("[0,0.5,1]", "[]", "does not span its box"),
    "edges fall": ("[0,0.5,1]", "[0,2,1]", "do not increase"),
    "empty real bin": ("[0,0.5,1]", "[0,1,1]", "do not increase"),
    "empty integer bin": ("[0,4,9]", "[0,0,9]", "do not increase"),
    "fractional integer edge": ("[0,4,9]", "[0,4.5,9]", "needs whole numbers"),
    "histogram of a fixed input": ('[{}],"then"', '[{"x":[1,1]}],"then"', "names a fixed input"),
    "input in two histograms": (GRID, f"{GRID},{GRID}", "in two histograms"),
    "histogram of nothing": (GRID, '{"edges":{},"weights":[1]}', "has no input"),
    "negative weight": ("[1,2,3,4]", "[1,2,3,-4]", "a weight is negative"),
    "too few weights": ("[1,2,3,4]", "[1,2,3]", "fewer weights than cells"),
    "too many weights": ("[1,2,3,4]", "[1,2,3,4,5]", "more weights than cells"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_malformed_text(checker, file, fault):
    old, new, words = FAULTS[fault]
    text = replaced(parts(file)["spec"], old, new)
    checker.rejects(edited(file, {"spec": text}), "format", words)
    checker.rejects(file, "argument", words, require=text)


def test_no_spec_at_all(checker, file):
    text = parts(file)["spec"].partition('"specs"')[0] + '"specs":[]}'
    nothing = {f"proof.{part}": [] for part in ("methods", "nodes", "cuts", "hints")}
    checker.rejects(edited(file, nothing | {"spec": text}), "format", "there is no spec")
    checker.rejects(file, "argument", "there is no spec", require=text)


def test_text_cut_at_every_length(checker, file):
    text = parts(file)["spec"]
    for length in range(len(text)):
        checker.rejects(file, "argument", "the required spec, byte", require=text[:length])


def test_too_many_alternatives(checker, file):
    checker.rejects(reworded(file, CLAIM, ",".join([CLAIM] * 4097)), "limit", "4096 alternatives")


def test_too_many_cells(checker, file):
    edges = json.dumps({"x": list(range(1002)), "n": list(range(1002))})
    grid = f'{{"edges":{edges},"weights":[]}}'
    checker.rejects(reworded(file, GRID, grid), "limit", "cells in a histogram")


def test_too_many_pairs_of_classes(checker):
    names = [f"y{k}" for k in range(2002)]
    specs = SpecSet({"x": [0, 1]}, names, [Reachability(class_in=names[:1001])])
    checker.rejects(claimed(linear(np.zeros((2002, 1))), specs), "limit", "pairs of a listed")


ODDITIES = {
    "white space": ('"outputs":', '\n "outputs" :\t'),
    "other spelling": (":50}", ":0.500E+2}"),
    "200 digits": (":50}", ":50." + "1" * 198 + "}"),
    "200 decimal places": ("0.25", "0.25" + "1" * 198),
    "blank name": ('"name":"x","range"', '"name":" ","range"'),
    "box as large as the domain": (BOX, '{"x":[0,1]}'),
    "axes out of order": ('"x":[0,0.5,1],"n":[0,4,9]', '"n":[0,4,9],"x":[0,0.5,1]'),
    "weightless histogram": ("[1,2,3,4]", "[0,0,0,0]"),
}


@pytest.mark.parametrize("oddity", ODDITIES)
def test_python_can_describe_whatever_the_runtime_accepts(checker, file, oddity):
    text = replaced(parts(file)["spec"], *ODDITIES[oddity])
    if oddity == "blank name":
        text = text.replace('"x"', '" "')
    verdict = checker.verdict(edited(file, {"spec": text}))
    if verdict.model is None:
        assert verdict.status == "format"
    else:
        assert "Proved:" in verdict.model.describe()
