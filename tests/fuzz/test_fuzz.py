"""A short, seeded run of each fuzzer; or, with FUZZ_SECONDS, a long one that keeps its corpus."""

import os
import shutil
import subprocess
import sys

import pytest
from checker.forging import parts, without_digest
from checker.oracle import failure
from fuzz.seeds import ROOT, dictionary, seeds
from sample_keys import ROWS, SORTED

from ouroboros import Rejected, load

SECONDS = os.environ.get("FUZZ_SECONDS")
_NOT_JUDGED = (
    '"probability"',
    '"ball"',
    '"loop"',
    '"relation"',
)  # The last would try each pair of points.
BUILD = ROOT / "build/fuzz"


def fuzz(name, command, starts, runs):
    """A failing input stays in build/fuzz/NAME."""
    folder = BUILD / name
    if not SECONDS:
        shutil.rmtree(folder, ignore_errors=True)
    (corpus := folder / "corpus").mkdir(parents=True, exist_ok=True)
    (folder / "accepted").mkdir(exist_ok=True)
    for k, seed in enumerate(starts):
        (corpus / f"seed-{k}").write_bytes(seed)
    (folder / "words").write_text(dictionary(name))
    SORTED.tofile(folder / "index.keys")
    ROWS[::40].tofile(folder / "filter.keys")
    length = [f"-max_total_time={SECONDS}"] if SECONDS else ["-seed=1", f"-runs={runs}"]
    # Under Atheris, the process that fuzzes ONNX grows by 2 kB a run. The reader alone does not.
    memory = f"-rss_limit_mb={4096 if SECONDS else 2048}"
    words = [*command, "corpus", "-dict=words", "-timeout=10", memory, *length]
    environment = os.environ | {"PYTHONPATH": str(ROOT / "tests"), "PYTHONHASHSEED": "0"}
    with (folder / "log").open("w") as log:
        done = subprocess.run(words, cwd=folder, env=environment, stdout=log, stderr=log)
    assert done.returncode == 0, (folder / "log").read_text(errors="replace")[-5000:]
    assert len(list(corpus.iterdir())) > 20 + len(starts), "it reached little"


def can_be_judged(file):
    """Whether it is a model that loads, with specs that the oracle can try."""
    try:
        model = load(file)
    except Rejected:
        return False
    if getattr(model.network, "encoder", None):  # The oracle knows no categories or input curves.
        return False
    inputs = model.specs.inputs.values()
    small = all(not r.integer or r.high - r.low < 200 for r in inputs)
    return small and not any(word in parts(file)["spec"] for word in _NOT_JUDGED)


def test_bundles_and_that_those_accepted_are_true():
    spoiled = [without_digest(each) for each in seeds("bundle")]
    assert not any(map(can_be_judged, spoiled))
    fuzz("bundle", [BUILD / "runtime/tests/fuzz_bundle"], spoiled, 2000)
    judged = set()
    for path in BUILD.glob("bundle/accepted/*"):
        if can_be_judged(file := path.read_bytes()):
            assert failure(file) is None, path
            judged.add(file)
    # What else libFuzzer finds differs between runs, even with a seed, so it is not counted.
    known = set(filter(can_be_judged, seeds("bundle")))
    assert known and known <= judged


@pytest.mark.parametrize(
    "name", ["spec", "loop", "expression", "vnnlib", "nnet", "onnx", "table", "keys", "logs"]
)
def test_parser(name):
    runs = 1000 if name in ("table", "keys") else 5000
    fuzz(name, [sys.executable, "-m", "fuzz.parsers", name], seeds(name), runs)
