"""The report's page: what it says, and that it stands alone."""

import base64
import json
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from ouroboros import (
    Layer,
    Monotonicity,
    Network,
    Probability,
    Reachability,
    Sensitivity,
    SpecSet,
    load,
)
from ouroboros.bundles.writing import encode
from ouroboros.cli import main
from ouroboros.report import save_report
from ouroboros.report.region_map import open_shares
from ouroboros.verify import verify
from ouroboros.verify.outcome import Leaves

KEPT = Path(__file__).parents[1] / "compatibility"
SUM = Network([Layer([[1, 2]], [0])])
TASK = """outputs = ["y"]
inputs = { x = [0, 1] }
data = { path = "rows.csv", target = "y", holdout = 0.25 }
model = { plain = true }
train = { steps = 100 }
spec = [{ kind = "reachability", then = ["y <= 0.5"] }]
"""


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text, self.pictures = set(), "", []
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        assert not {name for name, _ in attributes if name == "href" or name.startswith("on")}
        if source := dict(attributes).get("src"):
            svg = base64.b64decode(source.removeprefix("data:image/svg+xml;base64,"), validate=True)
            self.pictures.append(" ".join(ElementTree.fromstring(svg).itertext()))

    def handle_data(self, data):
        self.text += data + " "


@pytest.fixture
def page(tmp_path):
    def of(outcome):
        save_report(outcome, tmp_path / "report.html")
        return Page(tmp_path / "report.html")

    return of


@pytest.mark.parametrize(
    ("name", "words", "pictures"),
    [
        ("binary", "Only within an L2 distance", 2),
        ("classes", "the largest output is", 1),
        ("filter_columns", "NOT checked without the keys", 2),
        ("index", "NOT checked without the keys", 0),
        ("int_exact", "64-bit integer arithmetic", 1),
        ("real", "the proof ignores rounding", 1),
        ("table", "claims with bounds of its own", 1),
    ],
)
def test_each_kind_of_bundle(name, words, pictures, tmp_path):
    assert main(["report", str(KEPT / f"v1_{name}.ouro"), "-o", str(tmp_path / "r.html")]) == 0
    page = Page(tmp_path / "r.html")
    assert words in page.text and "What is not" in page.text and len(page.pictures) >= pictures


def test_names_stay_text(page):
    x, y = '<script>alert("x")</script>', r"$\frac$ & </text><y>"
    specs = [
        Probability(f"`{y}` <= 2", at_least=0.5, name="<img src=x onerror=1>"),
        Monotonicity(y, increasing=x),
    ]
    found = page(verify(SUM, SpecSet({x: (0, 1), "\u6f22": (0, 1)}, y, specs)))
    assert "script" not in found.tags and all(
        each in found.text for each in (x, y[7:], specs[0].name)
    )
    assert len(found.pictures) == 3 and all(x in each for each in found.pictures)
    assert y in found.pictures[2]


def test_a_violation_shows_its_witness_and_promises_nothing(page):
    specs = SpecSet({"a": (0, 1), "b": (0, 1)}, "y", [Reachability("y < 2.5")])
    result = verify(SUM, specs)
    found = page(result)
    assert "nothing is guaranteed" in found.text and "What is guaranteed" not in found.text
    assert repr(float(result.counterexample.outputs[0, 0])) in found.text


@pytest.mark.parametrize("course", ["<b>", [[1, 2]], [[1, 1e308, None, -1e308]], {"a": 1}, [[], 1]])
def test_notes_may_hold_anything(course, page):
    specs = SpecSet({"a": (0, 1), "b": (0, 1)}, "y", [Reachability("y < 4")])
    proofs = [each.proof for each in verify(SUM, specs).findings]
    found = page(load(encode(SUM, specs, proofs, "float32", {"course": course, "<b>": "\ud800"})))
    assert "b" not in found.tags and "<b>" in found.text


def test_the_map_weighs_open_boxes_by_their_volume():
    start, end = np.array([[0, 0, 0], [0, 0.5, 0.5]]), np.array([[0.5, 0.25, 0.25], [1, 1, 1]])
    shares = open_shares(Leaves(start, end, None, np.array([False, True])), start, end, [0, 1])
    assert (shares[:64, :128] == 0.25).all() and shares.mean() == 0.5 * 0.25 * 0.25


def test_a_failed_run_and_then_the_finished_one(tmp_path, monkeypatch, capsys, ctrl_c_after):
    from ouroboros.train.trainer import Trainer

    monkeypatch.chdir(tmp_path)
    np.savetxt(
        "rows.csv", np.random.default_rng(0).random((200, 1)) * [1, 1], header="x y", comments=""
    )
    Path("task.toml").write_text(TASK)
    train = ["train", "task.toml", "-o", "m.ouro", "--json"]
    ctrl_c_after(Trainer, 101)
    assert main([*train, "--report", "failed.html"]) == 3
    failed = Page(tmp_path / "failed.html")
    assert "Counterexample" in failed.text and "nothing is guaranteed" in failed.text
    assert main(["report", "m.ouro", "-o", "r.html"]) == 2
    assert "--resume --report" in capsys.readouterr().err

    assert main([*train, "--resume"]) == 0
    result = json.loads(capsys.readouterr().out)
    course = load("m.ouro").notes["course"]
    assert [row[0] for row in course] == list(range(1, result["rounds"] + 1)) and course[0][2] > 0
    assert main(["report", "m.ouro", "-o", "r.html"]) == 0
    done = Page(tmp_path / "r.html")
    assert f"{result['quality']['rmse']:.4g}" in done.text and "50 held out" in done.text
    assert "counterexamples" in done.pictures[-1]
    assert main(["report", "m.ouro", "-o", "m.ouro"]) == 2


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        (Reachability("y <= a + 2.5"), "y <= a + 2.5"),
        (Reachability("y <= 2.5", assume="a + b <= 1"), "a + b <= 1"),
        (Reachability("y <= 2.5", assume="a + b == 1"), "a + b == 1"),
        (Monotonicity("-y", decreasing="a"), "-y"),
        (Sensitivity("y", within={"a": 0.1, "b": "any"}, at_most=2.2), "at most 2.2"),
        (Sensitivity("y", within={"a": 0.1}, at_most=0.05), "nothing is guaranteed"),
        (Probability("y <= 2", at_least=0.5, assume="a <= b"), "a <= b"),
    ],
)
def test_specs_that_relate_inputs_and_runs(spec, words, page):
    found = page(verify(SUM, SpecSet({"a": (0, 1), "b": (0, 1)}, "y", [spec])))
    assert words in found.text and found.pictures
