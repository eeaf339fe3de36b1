"""The benchmark of verifiers counts fairly, and can be finished in parts."""

import json
import shlex
import sys
from pathlib import Path

import pytest

from bench import common
from ouroboros import Layer, Network, save_network

yaml = pytest.importorskip("yaml")

from bench.verify import abcrown  # noqa: E402
from bench.verify.run import run  # noqa: E402
from bench.verify.suites import Instance  # noqa: E402
from bench.verify.summary import disagreements, side_by_side  # noqa: E402


def instance(name, suite="tll", expected="unknown"):
    return Instance(suite, suite, name, Path(name), Path(name), 30, 2, expected)


def test_times_are_compared_where_both_decide_in_time():
    def runs(*answers):
        pairs = zip("abcde", answers, strict=False)
        return {instance(k): {"answer": answer, "seconds": s} for k, (answer, s) in pairs}

    ours = runs(("unsat", 1), ("sat", 2), ("unsat", 31), ("sat", 4), ("sat", 5))
    theirs = runs(("unsat", 10), ("unsat", 20), ("unsat", 7), ("unknown", 30))
    assert side_by_side(ours, theirs) == {
        "both ran": 4,
        "we decided": 3,
        "it decided": 3,
        "only it": 1,
        "both": 2,
        "disagree": 1,
        "our s": 3,
        "its s": 30,
        "our s / its s": 0.1,
    }
    assert [row["instance"] for row in disagreements({"real": ours, "peer": theirs})] == ["b"]


def test_a_run_in_parts(tmp_path, monkeypatch):
    folder = tmp_path / "data/competition/tll"
    folder.mkdir(parents=True)
    save_network(Network([Layer([[1]], [0])]), folder / "line.onnx.gz", "onnx")
    box = "(declare-const X_0 Real) (declare-const Y_0 Real) (assert (<= 0 X_0 1))"
    listing = "onnx,vnnlib,timeout_s,expected\n"
    for expected, bound in (("unsat", 2), ("sat", 0.5)):
        (folder / f"{bound}.vnnlib").write_text(f"{box} (assert (>= Y_0 {bound}))")
        listing += f"line.onnx.gz,{bound}.vnnlib,600,{expected}\n"
    (folder / "instances.csv").write_text(listing)
    monkeypatch.setattr(common, "WORK", tmp_path / "work")
    peer = f"{shlex.quote(sys.executable)} -c 'print(\"unsat\")' {{onnx}}"
    settings = {"OURO_SHARED": str(tmp_path), "SUITES": "tll", "ABCROWN": peer}
    monkeypatch.setattr("os.environ", settings)

    def report(name):
        return json.loads((tmp_path / f"work/{name}.json").read_text())

    for part in ({"TOOLS": "real", "MATCH": "0.5"}, {"TOOLS": "real"}, {"TOOLS": "abcrown"}):
        settings |= {"MATCH": "", "KEEP": "real,abcrown"} | part
        run()
    assert len((tmp_path / "work/verify_runs.jsonl").read_text().split("\n")[1:]) == 4
    counts = [(row["tool"], row["unsat"], row["sat"], row["wrong"]) for row in report("verify")]
    assert counts == [("real", 1, 1, 0), ("abcrown", 2, 0, 1)]
    assert [(row["both"], row["disagree"]) for row in report("verify_peers")] == [(2, 1)]
    assert [row["instance"] for row in report("verify_disagreements")] == [
        "line.onnx.gz 0.5.vnnlib"
    ]


def test_the_peer_keeps_the_settings_that_the_cpu_can_run(tmp_path):
    own = tmp_path / "complete_verifier/exp_configs" / abcrown.CONFIGURATIONS["oval21"]
    own.parent.mkdir(parents=True)
    (tmp_path / "complete_verifier/abcrown.py").touch()
    given = {"solver": {"batch_size": 7}, "bab": {"cut": {"cplex_cuts": True}, "other": 1}}
    own.write_text(yaml.safe_dump(given))
    words = abcrown.command(tmp_path, instance("a", "oval21"), Path("a"), Path("b"), tmp_path / "c")
    used = yaml.safe_load(Path(words[words.index("--config") + 1]).read_text())
    assert used["general"]["device"] == "cpu" and used["solver"]["batch_size"] == 7
    assert used["bab"] == {"other": 1}
