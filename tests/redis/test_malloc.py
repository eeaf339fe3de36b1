"""It is a correct malloc, whatever the model says."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from preloaded import built, model_of, under

PARTS = ["family", "threads", "forks", "out_of_memory", "other_locks", "other_stack"]
QUERIES = """
create table t(k integer primary key, v text);
with recursive n(i) as (select 1 union all select i + 1 from n where i < 60000)
  insert into t select i, printf('%.*c', i * 7919 % 300, 'x') || i from n;
create index by_v on t(v);
delete from t where k % 3 = 0;
select count(*), sum(length(v)), max(v), hex(sha3(group_concat(v))) from t;
"""


@pytest.fixture(scope="module")
def stress(tmp_path_factory):
    """With a model that is wrong: it calls the churning objects brief, with deadlines that pass."""
    folder = tmp_path_factory.mktemp("stress")
    program = built("stress.cpp", folder, "-std=c++17", "-w")
    (rules := folder / "rules.toml").write_text('[[rule]]\nunder="main"\nlifetime="brief"\n')
    return program, model_of([program, "threads"], folder, "--rules", rules, "--limits", 1, 2, 50)


@pytest.mark.parametrize("part", PARTS)
@pytest.mark.parametrize("mode", ["off", "fast", "exact", "trace"])
def test_stress(stress, part, mode, tmp_path):
    program, model = stress
    given = {"off": {}, "trace": {"trace": tmp_path, "period": 4}}.get(
        mode, {"model": model, "mode": mode}
    )
    done = under([program, part], **given)
    assert done.stdout == "done\n"
    assert done.counts["predicting"] == ("model" in given)
    assert not done.stderr or (part, mode) == ("out_of_memory", "trace")


def test_the_cache_seldom_errs_even_on_frames_of_varying_size(stress):
    counts = under([stress[0], "threads"], model=stress[1], mode="audit").counts
    assert sum(counts["answers"]) > 150_000
    assert counts["other_features"] < 0.05 * sum(counts["answers"])
    assert counts["unread"] == 0


def test_a_switched_stack_is_not_read(stress):
    counts = under([stress[0], "other_stack"], model=stress[1], mode="audit").counts
    assert counts["unread"] > 1000


def test_sqlite_gives_the_same_answers(tmp_path):
    command = ["sqlite3", ":memory:", QUERIES]
    model = model_of(command, tmp_path, "--limits", 1, 20, 100)
    expected = subprocess.check_output(command, text=True)
    assert expected.startswith("40000|")
    for mode in ("fast", "exact", "audit"):
        done = under(command, model=model, mode=mode)
        assert (done.stdout, done.stderr) == (expected, "")
    assert sum(count > 0 for count in done.counts["answers"]) > 1
    assert done.counts["other_class"] == 0


def test_programs_that_fork_load_libraries_and_throw(tmp_path):
    code = "import numpy, subprocess; print(numpy.arange(10**6).sum(), subprocess.call('true'))"
    assert under([sys.executable, "-c", code], trace=tmp_path).stdout == "499999500000 0\n"
    command = [shutil.which("c++"), "-S", "-o", "-", "-xc", Path(__file__).with_name("lives.c")]
    assert under(command).stdout == subprocess.check_output(command, text=True)
