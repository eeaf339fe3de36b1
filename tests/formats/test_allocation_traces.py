"""The files of the allocator's recipe. tests/redis has the tests that run the library."""

import numpy as np
import pytest

from ouroboros import InputError
from ouroboros.recipes import Rule, load_rules, read_traces
from ouroboros.recipes.allocator.features import choose_features
from ouroboros.recipes.allocator.lifetimes import lifetimes_of, size_bits_of

TRACE = """\
ouroboros-trace 1
module ab12 /opt/my server
module - /lib/plain.so
stack 0+1f 1+20 0+a0
new 0 64 1000
stack 0+2f
new 1 100 2000
free 0 3500
"""


def read(tmp_path, *texts):
    for k, text in enumerate(texts):
        (tmp_path / f"{k}.trace").write_bytes(text.encode())
    return read_traces(sorted(tmp_path.iterdir()))


@pytest.mark.parametrize(
    "text",
    [
        TRACE,
        TRACE.replace("\n", "\r\n\r\n"),
        "\ufeff" + TRACE,
        TRACE + "free 1 35",
        TRACE.replace("\n", " \n").strip(),
        TRACE + "new 0 2097153 9\n",
    ],
)
def test_a_trace(tmp_path, text):
    trace = read(tmp_path, text)
    assert {build: str(path) for build, path in trace.files.items()} == {"ab12": "/opt/my server"}
    assert trace.stacks == [(("ab12", 0x1F), ("ab12", 0xA0)), (("ab12", 0x2F),)]
    assert (trace.size.tolist(), trace.milliseconds.tolist()) == ([64, 100], [2.5, np.inf])


def test_runs_share_their_stacks(tmp_path):
    trace = read(tmp_path, TRACE, TRACE.replace("0+1f 1+20 0+a0", "0+3f"))
    assert trace.stack.tolist() == [0, 1, 2, 1]


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        (["size,life\n"], "no trace from"),
        ([TRACE + "new 2 8 0\n"], "line 9 is damaged"),
        ([TRACE + "free -1 0\n"], "line 9 is damaged"),
        ([TRACE + "stack 5+10\n"], "line 9 is damaged"),
        ([TRACE.replace("ab12", "-")], "no build ID"),
        (["ouroboros-trace 1\nmodule ab12\n"], "first module has no path"),
        ([TRACE, TRACE.replace("ab12", "cd34")], "another program"),
        ([TRACE.partition("stack")[0]], "no allocation was sampled"),
    ],
)
def test_faulty_traces(tmp_path, texts, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, *texts)


def test_rules_as_people_type_them(tmp_path):
    (path := tmp_path / "r.toml").write_text('[rule]\nunder = " f() "\nlifetime = "Long-lived"')
    assert load_rules(path) == [Rule("f", "long")]
    path.write_text('[[rule]]\nunder = "f"\nlifetime = "meduim"')
    with pytest.raises(InputError, match=r"rule 1: .* did you mean 'medium'"):
        load_rules(path)


def test_classes_at_their_edges():
    assert size_bits_of(np.array([0, 2, 3, 16, 17, 2**21, 2**40])).tolist() == [
        1,
        1,
        2,
        4,
        5,
        21,
        21,
    ]
    assert lifetimes_of(np.array([9.9, 10, 500, np.inf]), [10, 20, 900]).tolist() == [0, 1, 2, 3]


def test_features_are_those_that_tell_lifetimes_apart():
    member = np.random.default_rng(0).random((400, 30)) < 0.5
    weight = np.eye(4)[2 * member[:, 7] + (member[:, 7] & member[:, 19])][:, None]
    assert choose_features(member, weight, 1, 10) == [0, 7, 19]
