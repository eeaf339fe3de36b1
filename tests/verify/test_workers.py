"""Searches and training on other executors, and on a Dask cluster that loses a worker."""

import json
import os
import pickle
import signal
import subprocess
import sys
from concurrent.futures import Executor, Future

import numpy as np
import pytest
from distributed import Client, LocalCluster
from distributed.diagnostics.plugin import SchedulerPlugin

from ouroboros import Layer, Monotonicity, Network, Probability, Reachability, SpecSet, Task, load
from ouroboros.cli import main
from ouroboros.verify import reachability, verify


class Elsewhere(Executor):
    """All passes through pickle. Every third call is lost, and after `calls` it is broken."""

    def __init__(self, calls=10**9):
        self.left, self.answered = calls, 0

    def submit(self, call):
        self.left, future = self.left - 1, Future()
        if self.left < 0:
            raise RuntimeError("broken")
        if self.left % 3 == 0:
            future.set_exception(OSError("lost"))
        else:
            future.set_result(pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(call))())))
            self.answered += 1
        return future


def hard(inputs, room, width=24):
    """A bound that is `room` above the largest output seen, in deviations."""
    random = np.random.default_rng(0)
    shapes = [(width, inputs), (width, width), (width, width), (1, width)]
    layers = [(random.normal(size=s) / s[1] ** 0.5, random.normal(size=s[0]) / 9) for s in shapes]
    network = Network([*(Layer(*each, "relu") for each in layers[:-1]), Layer(*layers[-1])])
    y = network(np.clip(random.uniform(-2, 2, (100_000, inputs)), -1, 1))
    spec = Reachability(f"y <= {y.max() + room * y.std():.4f}")
    return network, SpecSet({f"x{k}": (-1, 1) for k in range(inputs)}, "y", [spec])


@pytest.fixture(autouse=True)
def short_turns(monkeypatch):
    monkeypatch.setattr(reachability, "_FAR_SLICE", 0)


@pytest.mark.parametrize("engine", ["inputs", "neurons"])
@pytest.mark.parametrize("calls", [6, 10**9])
def test_the_certificate_does_not_depend_on_the_executor(engine, calls):
    network, specs = hard(4, 0.1, width=24 if engine == "inputs" else 10)
    elsewhere = Elsewhere(calls)
    found = verify(network, specs, engine=engine, executor=elsewhere)
    assert elsewhere.answered > 3
    assert bytes(found.model) == bytes(verify(network, specs, engine=engine, threads=1).model)


def test_a_witness_from_elsewhere():
    network, specs = hard(4, -0.5)
    found = verify(network, specs, executor=Elsewhere()).counterexample
    assert network(found.inputs)[0, 0] > specs.specs[0].then[0][0].bound


def test_a_worker_that_lies_gets_no_proof():
    class Lying(Elsewhere):
        def submit(self, call):
            future = Future()
            future.set_result(
                [reachability.Work([], (np.int32([-1]), np.zeros(0), np.float32([])))]
            )
            return future

    found = verify(*hard(4, -0.5), executor=Lying())
    assert found.verdict == "unknown" and "checker did not accept" in found.findings[0].reason


def test_training_gives_the_same_bytes_elsewhere():
    from ouroboros.train import train

    specs = [Monotonicity("y", increasing="a", tolerance=0.01), Reachability("y <= 1.9")]
    specs = SpecSet({"a": (0, 1), "b": (0, 1)}, "y", [*specs, Probability("y > 0.5", at_least=0.8)])
    rows = np.random.default_rng(0).random((500, 2)) @ [[1, 0, 1], [0, 1, 1]]
    task = Task(specs, rows, "y", hidden=[8], weights="free", steps=200, plain=True)
    elsewhere = Elsewhere()
    assert bytes(train(task, executor=elsewhere).model) == bytes(train(task, threads=1).model)
    assert elsewhere.answered >= 4


def test_index_leaves_elsewhere(monkeypatch):
    from ouroboros.recipes import build_index, index_networks

    monkeypatch.setattr(index_networks, "_STEPS", 200)
    keys, elsewhere = np.arange(6000, dtype=np.uint64) * 7, Elsewhere()
    index = build_index(keys, epsilon=128, hidden=[8, 8], executor=elsewhere)
    assert elsewhere.answered >= 2 and index.notes["networks"] >= 3
    assert index.lower_bound(keys).tolist() == list(range(6000))


class KillsAWorker(SchedulerPlugin):
    """The one that has just been given the twelfth call."""

    def __init__(self, scheduler, processes):
        self.scheduler, self.processes, self.given = scheduler, processes, 0

    def transition(self, key, start, finish, *_, **__):
        self.given += finish == "processing"
        if finish == "processing" and self.given == 12:
            name = self.scheduler.tasks[key].processing_on.name
            os.kill(self.processes[name].pid, signal.SIGKILL)


@pytest.mark.parametrize("names", ["ab", "a"], ids=["one of two", "the last"])
def test_a_cluster_that_loses_a_worker(names, tmp_path, capsys):
    network, specs = hard(4, 0.1)
    here = verify(network, specs).model
    here.save(tmp_path / "here.ouro")
    ranges = "".join(f"{name} = [-1, 1]\n" for name in specs.inputs)
    claim = f'[[spec]]\nkind = "reachability"\nthen = ["{specs.specs[0].then[0][0]}"]'
    (tmp_path / "spec.toml").write_text(f'outputs = ["y"]\n[inputs]\n{ranges}{claim}')
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=0, scheduler_kwargs={"dashboard": False}, **local) as cluster:
        address = cluster.scheduler_address
        words = ["verify", tmp_path / "here.ouro", tmp_path / "spec.toml", "--scheduler", address]
        words = [*map(str, words), "-o", str(tmp_path / "far.ouro"), "--json"]
        assert main(words) == 2 and "no workers" in capsys.readouterr().out

        worker = [sys.executable, "-m", "distributed.cli.dask_worker", address, "--nthreads=1"]
        worker += ["--no-nanny", "--no-dashboard", "--host=127.0.0.1"]
        worker += ["--dashboard-address=127.0.0.1:0", f"--local-directory={tmp_path}"]
        processes = {name: subprocess.Popen([*worker, "--name", name]) for name in names}
        try:
            with Client(address, set_as_default=False) as client:
                client.wait_for_workers(len(names), timeout=120)
            killer = KillsAWorker(cluster.scheduler, processes)
            cluster.scheduler.add_plugin(killer)
            assert main(words) == 0
            assert [k.poll() for k in processes.values() if k.poll()] == [-signal.SIGKILL]
        finally:
            for process in processes.values():
                process.kill()
                process.wait()
    assert killer.given >= 10 + 2 * len(names) and json.loads(capsys.readouterr().out)["certified"]
    assert bytes(load(tmp_path / "far.ouro")) == bytes(here)
