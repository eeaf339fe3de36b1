"""The examples in the docs run."""

import re
import shlex
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

from ouroboros import Layer, Network, load, load_spec, save_network
from ouroboros.cli import main
from ouroboros.cli.arguments import _parser
from ouroboros.specs.text import from_text, to_text
from ouroboros.train.learner import torch_for

ROOT = Path(__file__).parent.parent
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*/*.md")])
HOST = """#include <ouroboros.h>
#include <stdio.h>
#define use(value) printf("%f", value)
int main(void) { BODY }
"""


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def test_the_python_example(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(blocks("docs/reference/python.md", "python")[0], names)
    assert abs(names["model"].predict([[16, 2.5]])[0, 0] - 6.5) < 0.5


def test_the_estimator_example(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(blocks("docs/reference/python.md", "python")[1], {})
    assert abs(load("price.ouro").predict({"area": 100, "town": "north"})[0, 0] - 300) < 15


def test_the_example_of_inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    zones = ["City", "suburb", "rural", ""]
    rows = (
        f"{k % 70};{1 + k % 7};{k % 6 or 'NA'};{zones[k % 4]};{'yes' if k % 3 else 'no'};"
        f"{1 + k % 28}.{1 + k % 11}.2025;{6 + k % 13}:30;{k % 4 + k % 70 / 10}\n"
        for k in range(1, 500)
    )
    header = "weight_kg;parcels;rating;zone;fragile;day;picked_up;late\n"
    Path("rows.csv").write_text(header + "".join(rows))
    data = '[data]\npath = "rows.csv"\ntarget = "late"\n[train]\nsteps = 400\n'
    Path("task.toml").write_text(blocks("docs/guide/inputs.md", "toml")[0] + data)
    assert main(["train", "task.toml", "-o", "m.ouro"]) == 0
    body = 'ouro_model* model; ouro_load("m.ouro", NULL, &model, NULL);\n'
    body += blocks("docs/guide/inputs.md", "c")[0] + "use(late); return status;"
    Path("host.c").write_text("#include <math.h>\n" + HOST.replace("BODY", body))
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
    printed = subprocess.check_output("cc host.c $(ouroboros flags) -o host && ./host", shell=True)
    assert abs(float(printed) - 3.25) < 0.5


@pytest.mark.parametrize(("page", "bundle"), [("index", "keys"), ("filter", "wave")])
def test_the_index_and_filter_examples(page, bundle, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(blocks(f"docs/applications/{page}.md", "python")[0], {})
    assert main(["check", f"{bundle}.ouro"]) == 0


def test_the_repair_examples(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    call, loop = blocks("docs/guide/repair.md", "python")
    save_network(Network([Layer([[2.0]], [0])]), "model.onnx", "onnx")
    claim = '[[spec]]\nkind = "reachability"\nthen = ["y <= 1.9"]\n'
    Path("spec.toml").write_text(f'outputs = ["y"]\n[inputs]\nx = [0, 1]\n{claim}')
    monkeypatch.setattr("ouroboros.repair.mender._FIRST_STEPS", 150)
    exec(call, {})
    assert 1.85 < load("model.ouro").predict([[1]])[0, 0] <= 1.9
    with torch_for([]):  # On one thread.
        exec(loop, names := {})
    answers = load("wait.ouro", require=names["specs"]).predict(names["x"].numpy())
    assert names["round_"] > 0 and np.abs(answers - names["y"].numpy()).mean() < 0.15


@pytest.mark.parametrize("page", ["closed-loops", "continuous-loops"])
def test_the_loop_example(page, tmp_path, capsys):
    save_network(Network([Layer([[-1.5]], [135])]), tmp_path / "n.onnx", "onnx")
    text = "".join(blocks(f"docs/guide/{page}.md", "toml")).replace("controller.ouro", "n.onnx")
    (tmp_path / "loop.toml").write_text(text)
    assert main(["verify-loop", str(tmp_path / "loop.toml")]) == 0
    assert "not proved" not in capsys.readouterr().err


def test_the_spec_examples(tmp_path):
    (tmp_path / "spec.toml").write_text("".join(blocks("docs/reference/tasks.md", "toml")))
    assert load_spec(tmp_path / "spec.toml").specs[1].histograms[0].shape == (2, 3)
    text = "".join(blocks("docs/reference/format.md", "json")[1].split())
    assert to_text(from_text(text)) == text


def test_the_binary_example(tmp_path):
    loads = np.random.default_rng(0).uniform(0, 100, (500, 2))
    rows = (f"{a},{b},{'busy' if a + b > 100 else 'calm'}\n" for a, b in loads)
    (tmp_path / "load.csv").write_text("reads,writes,state\n" + "".join(rows))
    text = blocks("docs/guide/binary.md", "toml")[0].replace("[train]", "[train]\nsteps = 200")
    (tmp_path / "task.toml").write_text(text)
    assert main(["train", str(tmp_path / "task.toml"), "-o", str(tmp_path / "m.ouro")]) == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_parse_and_links_lead_somewhere(page):
    for line in "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines():
        if line.startswith("ouroboros "):
            words = shlex.split(re.split(r" [|>] ", line)[0], comments=True)
            assert _parser().parse_args(words[1:]).module
    for file, anchor in re.findall(r"\]\((?!http)([\w./-]*)#?([\w-]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", t).replace(" ", "-") for t in titles], file


@pytest.mark.parametrize("module", ["", ".train", ".repair", ".verify", ".recipes", ".report"])
def test_every_public_name_is_documented(module):
    text = (ROOT / "docs/reference/python.md").read_text()
    names = import_module(f"ouroboros{module}").__all__
    assert not [name for name in names if not re.search(rf"`{name}\b", text)]


def test_the_example_of_relations(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(0)
    asked, held, limit = random.uniform(0, 64, 900), *np.sort(random.uniform(0, 256, (2, 900)), 0)
    plans = random.choice(["free", "paid"], 900)
    rows = zip(asked, held, limit, plans, np.minimum(0.8 * asked, limit - held), strict=True)
    lines = ("asked,held,limit,plan,used", *(",".join(map(str, row)) for row in rows))
    Path("rows.csv").write_text("\n".join(lines))
    data = '[data]\npath = "rows.csv"\ntarget = "used"\n[train]\nsteps = 1000\n'
    Path("task.toml").write_text("".join(blocks("docs/guide/relations.md", "toml")) + data)
    assert main(["train", "task.toml", "-o", "m.ouro"]) == 0
    row = {"asked": 40, "held": 20, "limit": 200, "plan": "free"}
    assert abs(load("m.ouro").predict(row)[0, 0] - 32) < 4
