"""Recording, rules and prediction, on a program whose lifetimes are known."""

import itertools
import json
import platform
import shutil
import subprocess

import numpy as np
import pytest
from preloaded import allocator, built, model_of, under

from ouroboros import InputError, Layer, Network, Reachability, SpecSet, load, sign
from ouroboros.formats.symbols import read_functions
from ouroboros.recipes import Rule, allocator_task, load_rules, read_traces
from ouroboros.recipes.allocator.code import Program, on_stacks
from ouroboros.verify import verify

RULES = """
[[rule]]
under = "keep"
lifetime = "long"

[[rule]]
under = "scratch"
lifetime = "brief"

[[rule]]
under = "never_called"
lifetime = "medium"
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("two words")
    program = built("lives.c", folder)
    for name in ("a.trace", "b.trace"):
        assert allocator("record", "-o", folder / name, "--period", 1, "--", program) == 0
    (folder / "rules.toml").write_text(RULES)
    words = ["--rules", folder / "rules.toml", "-o", folder / "m.ouro", "--limits", 500, 600, 700]
    assert allocator("train", folder / "a.trace", *words) == 0
    return folder


def test_a_trace_has_every_life_and_the_same_stacks_in_each_run(folder):
    trace = read_traces(folder / "a.trace")
    assert trace.stacks == read_traces(folder / "b.trace").stacks
    codes = [*Program(trace).named("keep"), *Program(trace).named("scratch")]
    kept, scratch = on_stacks(trace, codes)[trace.stack].T
    assert (kept.sum(), scratch.sum()) == (3000, 9000)
    assert np.isinf(trace.milliseconds[kept]).all()  # Through realloc, too.
    assert np.isfinite(trace.milliseconds[scratch]).all()
    assert set(trace.size[scratch]) == {64}


def test_sampling_takes_its_share_and_finds_the_program_behind_a_shell(folder, tmp_path):
    command = ["sh", "-c", '"$0"; true', folder / "lives"]
    assert allocator("record", "-o", tmp_path / "t", "--period", 10, "--", *command) == 0
    trace = read_traces(tmp_path / "t")
    assert trace.files[trace.program].name == "lives"
    assert 950 < len(trace.stack) < 1450
    assert [path.name for path in tmp_path.iterdir()] == ["t"]


def test_proposed_rules_are_the_true_ones(folder, tmp_path, capsys):
    assert allocator("rules", folder / "a.trace") == 0
    (tmp_path / "r.toml").write_text(capsys.readouterr().out)
    assert load_rules(tmp_path / "r.toml") == [Rule("scratch", "brief"), Rule("keep", "long")]


def test_the_rules_hold_on_every_row_that_the_library_can_make(folder):
    model = load(folder / "m.ouro")
    names = [name.partition("@")[0] for name in model.specs.inputs]
    rows = np.array(list(itertools.product(range(1, 22), *[(0, 1)] * (len(names) - 1))))
    lifetime = model.predict(rows).argmax(axis=1)
    keep, scratch, never = (
        rows[:, names.index(k)] == 1 for k in ("keep", "scratch", "never_called")
    )
    assert (lifetime[keep] >= 2).all()
    assert (lifetime[scratch & ~keep] <= 1).all()
    assert (lifetime[never] >= 1).all()
    assert model.specs.name(1) == "objects under scratch are brief, unless under keep"


def test_score(folder, capsys):
    assert allocator("score", folder / "m.ouro", folder / "b.trace", "--json") == 0
    score = json.loads(capsys.readouterr().out)
    assert (score["right"], score["majority"], score["mixed"]) == (1, 0.75, [])
    assert allocator("score", folder / "m.ouro", folder / "b.trace") == 0
    assert capsys.readouterr().out.startswith("100.0% of 12,000 objects")


def test_stacks_of_one_call_site_and_height_are_told_apart(folder):
    counts = under([folder / "lives"], model=folder / "m.ouro", mode="audit").counts
    assert counts["answers"] == [9000, 0, 0, 3000]
    assert counts["other_features"] == 0


@pytest.mark.parametrize("mode", ["fast", "EXACT"])
def test_each_mode_puts_the_classes_on_pages_of_their_own(folder, mode):
    counts = under([folder / "lives"], model=folder / "m.ouro", mode=mode).counts
    assert counts["pages_held"] == [1, 0, 0, 1]


def test_a_rule_holds_for_sizes_and_callers_that_were_never_seen(folder):
    counts = under([folder / "lives", "unseen"], model=folder / "m.ouro", mode="audit").counts
    assert sum(counts["answers"][2:]) == sum(counts["answers"]) == 3000
    assert counts["other_features"] == 0


def test_with_a_full_cache_stacks_are_read_in_full(folder):
    counts = under([folder / "lives", "maze"], model=folder / "m.ouro", mode="audit").counts
    assert sum(counts["answers"]) == 2**16 + 3000
    assert counts["other_features"] == 0 and counts["unwound"] >= 2**16 + 3000


@pytest.fixture(scope="module", params=["-fomit-frame-pointer", "-fno-omit-frame-pointer"])
def stacks(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("stacks")
    program, rule = (
        built("stacks.c", folder, request.param),
        '[[rule]]\nunder="{}"\nlifetime="{}"\n',
    )
    (folder / "r.toml").write_text(
        rule.format("forever", "long") + rule.format("fleeting", "brief")
    )
    return program, model_of([program, "3"], folder, "--rules", folder / "r.toml")


@pytest.mark.parametrize(
    ("pair", "is_cached"),
    [("60", True), ("200", True), ("600", False), ("stale", True), ("signal", False)],
)
def test_no_stack_is_taken_for_another(stacks, pair, is_cached):
    counts = under([stacks[0], pair], model=stacks[1], mode="audit").counts
    assert sum(counts["answers"][:2]) == sum(counts["answers"][2:]) == 3000
    assert counts["other_features"] == 0
    assert counts["unwound"] == (2 if is_cached and platform.machine() == "x86_64" else 6000)


def test_what_is_unusable_gives_one_warning_and_no_prediction(folder, tmp_path):
    good, program = (folder / "m.ouro").read_bytes(), [folder / "lives"]
    (tmp_path / "damaged").write_bytes(good[:-1] + bytes([good[-1] ^ 1]))
    plain = SpecSet({"x": (0, 1)}, "y", [Reachability("y < 2")])
    verify(Network([Layer([[1]], [0])]), plain).model.save(tmp_path / "plain")
    text = load(good).spec_text
    (tmp_path / "same").write_text(text)
    (tmp_path / "more").write_text(text.replace('["medium<700ms","long"]', '["brief<500ms"]'))
    rebuilt = built("lives.c", tmp_path, "-O0")
    model = folder / "m.ouro"
    for command, given, cause in [
        (program, {"model": tmp_path / "damaged"}, "SHA-256"),
        (program, {"model": tmp_path / "absent"}, "No such file"),
        (program, {"model": tmp_path / "plain"}, "does not come from"),
        (program, {"model": model, "mode": "quick"}, "fast, exact or audit"),
        (program, {"model": model, "require": tmp_path / "more"}, "required"),
        (program, {"trace": tmp_path / "absent"}, "cannot write"),
        ([rebuilt], {"model": model}, "another program"),
    ]:
        done = under(command, **given)
        assert len(done.stderr.splitlines()) == 1
        assert cause in done.stderr
        assert not done.counts["predicting"]
    assert under(program, model=model, require=tmp_path / "same").counts["predicting"]


def test_only_a_signed_or_pinned_model_predicts(folder, key_pairs, tmp_path):
    model, ours = load(folder / "m.ouro"), key_pairs / "ours.pub"
    (signed := tmp_path / "signed").write_bytes(sign(model, key_pairs / "ours"))
    for given, predicts in [
        ({"model": signed, "signers": ours, "digest": model.digest}, True),
        ({"model": folder / "m.ouro", "signers": ours}, False),
        ({"model": signed, "signers": key_pairs / "other.pub"}, False),
        ({"model": signed, "signers": ""}, False),
        ({"model": signed, "digest": "0" * 64}, False),
    ]:
        assert under([folder / "lives"], **given).counts["predicting"] == predicts, given


def test_a_stripped_program_gets_rules_on_its_calls(folder, tmp_path, capsys):
    program = shutil.copy(folder / "lives", tmp_path)
    subprocess.run(["strip", program], check=True)
    assert allocator("record", "-o", tmp_path / "t", "--period", 4, "--", program) == 0
    assert allocator("train", tmp_path / "t", "-o", tmp_path / "m.ouro") == 0
    assert "objects under lives+0x" in capsys.readouterr().err
    assert under([program], model=tmp_path / "m.ouro").counts["pages_held"] == [1, 0, 0, 1]
    built("lives.c", tmp_path, "-O0")
    read_functions.cache_clear()
    with pytest.raises(InputError, match="has changed since"):
        allocator_task(read_traces(tmp_path / "t"), [Rule("keep", "long")])


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ([Rule("scrach", "brief")], "rule 1: unknown function 'scrach'; did you mean 'scratch'"),
        ([Rule("keep", "long"), Rule("keep()", "Brief")], "rule 2 contradicts"),
        ([], "no rule"),
    ],
)
def test_faulty_rules(folder, rules, message):
    with pytest.raises(InputError, match=message):
        allocator_task(read_traces(folder / "a.trace"), rules)


def test_a_failed_recording_leaves_the_old_trace(tmp_path, capsys):
    (old := tmp_path / "t").write_text("ouroboros-trace 1")
    static = built("lives.c", tmp_path, "-static")
    for command, cause in [(tmp_path / "absent", "cannot run"), (static, "may be static")]:
        assert allocator("record", "-o", old, "--", command) == 2
        assert cause in capsys.readouterr().err
    assert old.read_text() == "ouroboros-trace 1"
