"""It is a correct malloc, whatever the model says."""

import os
import shutil
import signal
import subprocess
import sys
from ctypes.util import find_library
from pathlib import Path

import pytest
from preloaded import built, model_of, settings, under

PARTS = ["family", "jemalloc_family", "threads", "forks", "out_of_memory", "other_locks"]
PARTS += ["other_stack"]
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


def test_the_cache_never_errs_even_on_frames_of_varying_size(stress):
    counts = under([stress[0], "threads"], model=stress[1], mode="audit").counts
    assert sum(counts["answers"]) > 150_000
    assert counts["other_features"] == counts["unread"] == 0
    assert counts["unwound"] < 0.2 * sum(counts["answers"])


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


def test_jemalloc_passes_the_test_of_its_own_functions(stress):
    environment = os.environ | {"LD_PRELOAD": find_library("jemalloc")}
    assert subprocess.check_output([stress[0], "jemalloc_family"], env=environment) == b"done\n"


@pytest.fixture(scope="module")
def hooks(tmp_path_factory):
    return built("hooks.c", tmp_path_factory.mktemp("hooks"), "-shared", "-fPIC", "-w")


@pytest.mark.parametrize("order", ["{ours} {other}", "{other} {ours}"])
@pytest.mark.parametrize("part", ["family", "threads"])
def test_it_calls_nothing_that_another_library_has_replaced(stress, hooks, order, part):
    done = under(
        [stress[0], part], lambda ours: order.format(ours=ours, other=hooks), model=stress[1]
    )
    assert done.counts["predicting"] and not done.stderr


@pytest.mark.parametrize("order", ["{ours} {other}", "{other} {ours}"])
@pytest.mark.parametrize("traced", [False, True])
def test_beside_libfaketime(order, traced, tmp_path, monkeypatch):
    other = next(Path("/usr/lib").glob("*/faketime/libfaketime.so.1"), None)
    if other is None:
        pytest.skip("it needs Debian's libfaketime")
    monkeypatch.setenv("FAKETIME", "2001-02-03 04:05:06")
    given = {"trace": tmp_path, "period": 1} if traced else {}
    for command in (["date", "+%F"], ["sqlite3", ":memory:", "select date('now', 'localtime')"]):
        done = under(command, lambda ours: order.format(ours=ours, other=other), **given)
        assert done.stdout == "2001-02-03\n"


@pytest.fixture(scope="module")
def misuse(tmp_path_factory):
    return built("misuse.c", tmp_path_factory.mktemp("misuse"), "-w")


@pytest.mark.parametrize("size", [8, 200, 40_000, 500_000, 5_000_000])
@pytest.mark.parametrize("way", ["at once", "later", "last", "thread", "realloc"])
def test_a_double_free_stops_the_program(misuse, way, size):
    done = subprocess.run([misuse, way, str(size)], env=settings(), capture_output=True, text=True)
    assert done.returncode == -signal.SIGABRT and "double free" in done.stderr


def test_no_content_makes_a_free_seem_double(misuse):
    assert not under([misuse, "copied", "200"]).stderr


@pytest.fixture(scope="module")
def resident(tmp_path_factory):
    program = built("sparse.c", tmp_path_factory.mktemp("sparse"))

    def megabytes(words, environment):
        printed = subprocess.check_output([program, *words.split()], env=environment)
        return [int(each) / 1000 for each in printed.split()]

    return megabytes


@pytest.mark.parametrize(
    "words",
    [
        "1 300 1000000 100 calloc",
        "1 300 1000000 100 malloc",
        "1 3000 100000 100 calloc",
        "1 100 9000000 100 calloc",
        "32 40 0 16 malloc",
        "1 200 1100000 1100000 malloc",
        "1 2000000 100 100 calloc",
    ],
)
def test_what_was_not_touched_is_not_resident(resident, words):
    assert resident(words, settings())[0] <= 1.25 * resident(words, {})[0] + 12


def test_what_is_full_is_in_huge_pages(resident):
    if not resident("1 9 9000000 9000000 malloc", {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"})[1]:
        pytest.skip("this system gives no huge pages")
    if tuple(map(int, os.uname().release.split(".")[:2])) < (6, 1):
        pytest.skip("this kernel makes huge pages only in the background")
    whole, huge = resident("1 1000000 100 100 malloc", settings())
    assert huge > 0.9 * whole
