"""A short, seeded run of each fuzzer; or, with FUZZ_SECONDS, a long one that keeps its corpus."""

import os
import shutil
import subprocess
import sys

import pytest
from checker.forging import parts, sealed, split
from checker.oracle import failure
from fuzz.seeds import ROOT, dictionary, seeds
from sample_keys import ROWS, SORTED

from ouroboros import Rejected, load

SECONDS = os.environ.get("FUZZ_SECONDS")
BUILD = ROOT / "build/fuzz"


def fuzz(name, command, runs):
    """Returns the corpus. A failing input stays in build/fuzz/NAME."""
    folder = BUILD / name
    if not SECONDS:
        shutil.rmtree(folder, ignore_errors=True)
    (corpus := folder / "corpus").mkdir(parents=True, exist_ok=True)
    for k, seed in enumerate(seeds(name)):
        (corpus / f"seed-{k}").write_bytes(seed)
    (folder / "words").write_text(dictionary(name))
    SORTED.tofile(folder / "index.keys")
    ROWS[::40].tofile(folder / "filter.keys")
    length = [f"-max_total_time={SECONDS}"] if SECONDS else ["-seed=1", f"-runs={runs}"]
    words = [*command, "corpus", "-dict=words", "-timeout=10", "-rss_limit_mb=2048", *length]
    environment = os.environ | {"PYTHONPATH": str(ROOT / "tests"), "PYTHONHASHSEED": "0"}
    with (folder / "log").open("w") as log:
        done = subprocess.run(words, cwd=folder, env=environment, stdout=log, stderr=log)
    assert done.returncode == 0, (folder / "log").read_text(errors="replace")[-5000:]
    found = sorted(corpus.iterdir())
    assert len(found) > 20 + len(seeds(name)), "it reached little"
    return found


def test_bundles_and_that_those_accepted_are_true():
    judged = 0
    for path in fuzz("bundle", [BUILD / "runtime/tests/fuzz_bundle"], 2000):
        file = sealed(*split(path.read_bytes()))
        try:
            model = load(file)
        except Rejected:
            continue
        small = all(not r.integer or r.high - r.low < 200 for r in model.specs.inputs.values())
        if small and not any(word in parts(file)["spec"] for word in ('"probability"', '"ball"')):
            assert failure(file) is None, path
            judged += 1
    assert judged > 10


@pytest.mark.parametrize("name", ["spec", "expression", "vnnlib", "nnet"])
def test_parser(name):
    fuzz(name, [sys.executable, "-m", "fuzz.parsers", name], 5000)
