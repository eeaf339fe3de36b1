"""The examples in the docs run."""

import re
from pathlib import Path

import numpy as np
import pytest

from ouroboros import Layer, Network, load_spec, save_network
from ouroboros.cli import main
from ouroboros.spec_text import from_text, to_text

ROOT = Path(__file__).parent.parent


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def test_the_readme_task(tmp_path):
    queue, size = np.arange(1025), np.random.default_rng(0).uniform(0.5, 4096, 1025)
    rows, header = np.c_[queue, size, 80 + queue + size / 8], "queue,size_kb,latency_us"
    np.savetxt(tmp_path / "trace.csv", rows, delimiter=",", header=header, comments="")
    (tmp_path / "task.toml").write_text(blocks("README.md", "toml")[0] + "[train]\nsteps = 400\n")
    assert main(["train", str(tmp_path / "task.toml"), "-o", str(tmp_path / "m.ouro")]) == 0


def test_the_python_example(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(blocks("docs/python.md", "python")[0], names)
    assert abs(names["model"].predict([[16, 2.5]])[0, 0] - 6.5) < 0.5


@pytest.mark.parametrize(("page", "bundle"), [("index", "keys"), ("filter", "wave")])
def test_the_index_and_filter_examples(page, bundle, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(blocks(f"docs/{page}.md", "python")[0], {})
    assert main(["check", f"{bundle}.ouro"]) == 0


def test_the_loop_example(tmp_path):
    save_network(Network([Layer([[-1.5]], [135])]), tmp_path / "n.onnx", "onnx")
    text = blocks("docs/closed-loops.md", "toml")[0].replace("controller.ouro", "n.onnx")
    (tmp_path / "loop.toml").write_text(text)
    assert main(["verify-loop", str(tmp_path / "loop.toml")]) == 0


def test_the_spec_examples(tmp_path):
    (tmp_path / "spec.toml").write_text("".join(blocks("docs/tasks.md", "toml")))
    assert load_spec(tmp_path / "spec.toml").specs[1].histograms[0].shape == (2, 3)
    text = "".join(blocks("docs/format.md", "json")[0].split())
    assert to_text(from_text(text)) == text
