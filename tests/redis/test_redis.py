"""Debian's Redis, and its current Redis and Valkey, unchanged: record, train, prove and serve."""

import json
import time
from functools import partial

import pytest
from preloaded import RECORD, allocator, settings

from integrations.redis_allocator.current import NAMES, current_server
from integrations.redis_allocator.server import Missing, encoded
from integrations.redis_allocator.server import started as start
from integrations.redis_allocator.workloads import play, steps_of
from ouroboros import load
from ouroboros.recipes import read_traces, score_lifetimes

RULES = """
[[rule]]
under = "hsetCommand"
lifetime = "long"

[[rule]]
under = "pushGenericCommand"
lifetime = "medium"
"""
SCRIPT = "for i = 1, 5000 do redis.call('zadd', 'ranks', i * 7 % 100, 'm' .. i) end"
OTHER_TYPES = [
    ["EVAL", SCRIPT, 0],
    *(["SADD", f"set:{k % 20}", f"member{k}"] for k in range(20_000)),
    *(["XADD", "stream", f"{k}-1", "field", k] for k in range(2000)),
    *(["APPEND", "text", "x" * 50_000] for _ in range(100)),
    *(["UNLINK", f"set:{k}"] for k in range(10)),  # Freed by another thread.
]


@pytest.fixture(scope="module", params=["installed", *NAMES])
def started(request):
    try:
        program = current_server(request.param) if request.param in NAMES else "redis-server"
    except Missing as why:
        pytest.skip(str(why))
    return partial(start, program=program)


@pytest.fixture(scope="module")
def folder(started, tmp_path_factory):
    folder = tmp_path_factory.mktemp("redis")
    for seed in (0, 1):
        with started(folder, launcher=[*RECORD, "-o", f"{seed}.trace", "--"]) as server:
            play(server, steps_of("inboxes", seed, 0.1, pace=0))
    (folder / "rules.toml").write_text(RULES)
    words = ["--rules", folder / "rules.toml", "-o", folder / "m.ouro", "--limits", 10, 20, 60_000]
    assert allocator("train", folder / "0.trace", *words) == 0
    return folder


def test_the_model_beats_the_commonest_class_on_another_run(folder):
    score = score_lifetimes(load(folder / "m.ouro"), read_traces(folder / "1.trace"))
    assert score.right > max(0.88, score.majority + 0.05)


@pytest.fixture(scope="module")
def traffic():
    return steps_of("inboxes", 2, 0.1, pace=0)


def digests(started, folder, environment, traffic):
    """Half drained, after a reload, of a snapshot taken under load, and at the end."""
    with started(folder, environment) as server:
        server.send(encoded(OTHER_TYPES))
        play(server, traffic[:-4])
        found = [server.call("debug digest")]
        server.call("debug reload")
        found.append(server.call("debug digest"))
        (folder / "dump.rdb").unlink()
        server.call("bgsave")
        play(server, traffic[-4:])
        while server.info("rdb_bgsave_in_progress") == "1":
            time.sleep(0.05)
        assert server.info("rdb_last_bgsave_status") == "ok"
        last = server.call("debug digest")
    assert not (folder / "errors").read_text()
    with started(folder, environment) as server:
        return [*found, server.call("debug digest"), last]


@pytest.fixture(scope="module")
def stock(started, tmp_path_factory, traffic):
    found = digests(started, tmp_path_factory.mktemp("stock"), {}, traffic)
    assert found[0] == found[1] == found[2] != found[3]
    return found


@pytest.mark.parametrize("mode", ["fast", "audit"])
def test_the_data_is_that_of_the_stock_allocator(started, folder, stock, traffic, mode, tmp_path):
    environment = settings(model=folder / "m.ouro", mode=mode, counts=tmp_path / "counts")
    assert digests(started, tmp_path, environment, traffic) == stock
    counts = json.loads((tmp_path / "counts").read_text().splitlines()[0])
    assert counts["predicting"]
    if mode == "audit":
        assert sum(counts["answers"]) > 500_000
        assert counts["other_features"] == 0
        assert counts["unwound"] < 0.02 * sum(counts["answers"])


def test_drained_lists_give_their_pages_back(started, folder, tmp_path):
    # A few pages stay at any scale, and timing decides how many. The lists must dwarf them.
    traffic = steps_of("inboxes", 2, 0.4, pace=0)
    held = []
    for name, given in {"on": {"model": folder / "m.ouro"}, "off": {}}.items():
        with started(tmp_path, settings(counts=tmp_path / name, **given)) as server:
            play(server, traffic)
            time.sleep(0.2)  # The heap tidies ten times a second.
        held.append(sum(json.loads((tmp_path / name).read_text())["pages_held"]))
    assert held[0] <= 0.5 * held[1]
