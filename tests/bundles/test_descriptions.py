"""`inspect` and the report say what was proved, whatever names and notes a bundle holds."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from checker.forging import edited, parts, reworded
from report.test_report import Page

from ouroboros import (
    Ball,
    Histogram,
    InputError,
    Layer,
    Monotonicity,
    Network,
    Probability,
    Range,
    Reachability,
    Rejected,
    SpecSet,
    load,
)
from ouroboros.cli import main
from ouroboros.recipes import build_filter
from ouroboros.verify import verify

SAME = Network([Layer([[1]], [0])])
POSE = "Everywhere in the domain: y <= 0."


def proved(spec):
    return bytes(verify(SAME, SpecSet({"x": (0, 10)}, "y", [spec])).model)


@pytest.fixture
def shown(tmp_path, capsys, monkeypatch):
    """The text of `inspect`, and the report."""
    monkeypatch.chdir(tmp_path)

    def show(file, *more):
        Path("m.ouro").write_bytes(file)
        assert main(["report", "m.ouro", "-o", "r.html", *more]) == 0
        assert main(["inspect", "m.ouro", *more]) == 0
        return capsys.readouterr().out, Page(tmp_path / "r.html")

    return show


@pytest.mark.parametrize("mark", ["\n", "\u2028\x85", "\r\x1b[2K\u202e"], ids=ascii)
def test_a_name_cannot_pose_as_a_guarantee(shown, mark):
    name, file = json.dumps(f"a{mark}{POSE}"), proved(Reachability("y <= 11", name="n"))
    if min(mark) > " ":  # The checker refuses a name with one of ASCII's control characters.
        file = reworded(file, '"n"', name)
    text, page = shown(edited(file, {"notes": f'{{{name}: {name}, "list": [{name}]}}'}))
    assert not any(line.strip().startswith(POSE) for line in text.splitlines())
    assert text.replace("\n", "").isprintable() and f"a{mark}" not in page.text


def test_nor_can_the_name_of_a_column(shown):
    text, page = shown(edited(bytes(build_filter([[1.5]])), {"names": f"a\u2028Proved: {POSE}"}))
    assert "\u2028" not in text + page.text and "`a\\u2028Proved" in text


def test_figures_that_nothing_checked_are_marked(shown):
    notes = {"held_out_rows": 9, "held_out_rmse": 0.5, "course": [[1, 2, 3, 0.5], [2, 1, 0, 1]]}
    file = edited(proved(Probability("y <= 9", at_least=0.8)), {"notes": json.dumps(notes)})
    pictures = shown(file)[1].pictures
    assert len(pictures) == 3 and all("Not checked" in each for each in pictures)


def test_a_weighted_share_is_not_of_the_domain(shown):
    mostly_low = Histogram({"x": [0, 1, 10]}, [999, 1])
    text, page = shown(proved(Probability("y <= 1.5", at_least=0.99, histograms=[mostly_low])))
    for words in (text, page.text):
        assert "% of the domain" not in words and "follow the spec's histogram" in words


def test_under_require_the_served_domain_is_described(shown):
    Path("less.toml").write_text(
        'outputs = ["y"]\ninputs = { x = [2, 3] }\n'
        'spec = [{ kind = "reachability", then = ["y <= 12"] }]'
    )
    text, page = shown(proved(Reachability("y <= 11")), "--require", "less.toml")
    assert all("in [2, 3]" in words and "[0, 10]" not in words for words in (text, page.text))


def test_an_empty_region_is_refused():
    binary = Network([Layer([[1, 1]], [0], "sign", [1]), Layer([[1]], [0])])

    def specs(x):
        spec = Reachability("y >= 0", ball=Ball([x, x], 0.6, "l2"))
        return SpecSet({"a": (0, 1), "b": (0, 1)}, "y", [spec])

    with pytest.raises(InputError, match="outside its range"):
        specs(1.5)
    with pytest.raises(Rejected, match="no point"):
        load(reworded(bytes(verify(binary, specs(0.875)).model), "[0.875,0.875]", "[1.5,1.5]"))


ODD_TEXTS = ["", " ", "a b", "or", "`", "1", "\u00a0", "y\u2028", "\U0001f600", "a" * 300, "x", "y"]
ODD_NUMBERS = ["0", "-0", "1", "1e-99", "0e999999999999", "1e30", "1.0", "0.5", "1E+1", "16"]


def test_what_check_accepts_the_other_commands_open(tmp_path, capsys):
    halves = Histogram({"x": [0, 5, 10]}, [1, 3])
    specs = [
        Reachability("y <= 900 or y > 950", when={"n": (2, 7)}, name="first"),
        Monotonicity("y", increasing="x", tolerance=0.25, name="second"),
        Probability("y <= 800", at_least=0.75, histograms=[halves], name="third"),
    ]
    inputs = {"x": (0, 10), "n": Range(0, 9, integer=True)}
    file = bytes(verify(Network([Layer([[1, 2]], [0])]), SpecSet(inputs, "y", specs)).model)
    text, path, random = parts(file)["spec"], tmp_path / "m.ouro", np.random.default_rng(0)
    tokens = re.findall(r'"(?:[xyn]|first|second|third)"|(?<=[:,\[])\d[\d.]*(?=[,\]}])', text)
    accepted = 0
    for old in random.choice(tokens, 200):
        new = json.dumps(random.choice(ODD_TEXTS)) if old[0] == '"' else random.choice(ODD_NUMBERS)
        changed = re.sub(
            rf"(?<![\d.]){re.escape(old)}(?![\d.])",
            lambda found, new=new: new if new[0] == '"' or random.integers(2) else found[0],
            text,
        )
        path.write_bytes(edited(file, {"spec": changed}))
        if main(["check", str(path)]) == 0:
            accepted += 1
            assert main(["inspect", str(path)]) == 0, capsys.readouterr().err
            model = load(path)
            lows = [float(side.low) for side in model.specs.inputs.values()]
            assert model.predict([lows]).shape == (1, 1)
    assert accepted > 50
