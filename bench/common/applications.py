"""The five applications of Wei et al. (MLSys 2023), "the paper", in its shapes and in ours."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from bench.allocator.run import TRAINED_ON, recorded
from bench.common import shared, work
from ouroboros import Probability, SpecSet, Task, load_task
from ouroboros.arrays import Floats
from ouroboros.formats.allocation_trace import Trace
from ouroboros.formats.tables.keys import read_keys
from ouroboros.formats.tables.reader import read_table
from ouroboros.graph.integers import AnyNetwork
from ouroboros.recipes import allocator_task, propose_rules, read_traces
from ouroboros.recipes.allocator.code import Code, on_stacks
from ouroboros.recipes.allocator.lifetimes import DEFAULT_LIMITS, lifetimes_of, size_bits_of
from ouroboros.recipes.index_networks import leaf_spans, leaf_task
from ouroboros.train.data import Rows, load_data
from ouroboros.train.quality import quality

_EPSILON = 1000


@dataclass(frozen=True, eq=False)
class Application:
    tasks: Sequence[Task]  # With their data in memory. Only the index has several.
    held_out: Rows | None
    arithmetic: str = "float32"

    def accuracy(self, network: AnyNetwork) -> float | None:
        """In percent. A count is right if it is within a factor of 2."""
        objective, rows = self.tasks[0].objective, self.held_out
        if rows is None:
            return None
        if objective == "log-regression":
            return 100 * float(np.mean(np.abs(network(rows.inputs) - rows.targets) <= np.log(2)))
        return 100 * quality(objective, network, rows)["accuracy"]


def _index(paper: bool) -> Application:
    """Every method trains the same leaves: those that the full loop's first stage makes."""
    keys, (first, second) = read_keys(shared("data/keys/lognormal_120k.csv")), (32, 32)
    if paper:
        first, second = 1000, 100
    spans = leaf_spans(keys, _EPSILON, first)
    tasks = [leaf_task(keys, int(keys[0]) + 1, int(keys[-1]), len(keys) // len(spans), first)]
    tasks += [leaf_task(keys, *span, _EPSILON, second) for span in spans]
    return Application([task for task in tasks if task], None)


def _trace(seed: int) -> Trace:
    files = {name: work(f"{name}-{seed}.trace") for name in TRAINED_ON}
    return read_traces([f if f.exists() else recorded(name, seed) for name, f in files.items()])


def _allocator(paper: bool) -> Application:
    """Held out are the objects of other runs."""
    trace, other = _trace(0), _trace(1)
    task = allocator_task(trace, propose_rules(trace), hidden=(300, 300) if paper else (32, 32))
    member = on_stacks(other, [Code.from_input(name) for name in list(task.specs.inputs)[1:]])
    picks = np.random.default_rng(0).integers(len(other.size), size=20_000)
    inputs = np.c_[size_bits_of(other.size[picks]), member[other.stack[picks]]].astype(float)
    lifetimes = lifetimes_of(other.milliseconds[picks], DEFAULT_LIMITS)
    return Application([task], Rows(inputs, lifetimes[:, None].astype(float)), "int")


def _from_file(name: str, hidden: Sequence[int] | None) -> Application:
    task = load_task(shared(f"tasks/{name}.toml"))
    table = read_table(str(task.data), [*task.specs.inputs, *task.target], task.columns)
    task = replace(task, data=table, columns=None, hidden=hidden or task.hidden, plain=True)
    return Application([task], load_data(task).held_out)


def _filter(paper: bool) -> Application:
    """Incidents against as many uniform points. The paper's 2.5% is of a box that the placeholder
    (-1, -1) stretches. Ours leaves that out, and has the share that `filter build` chooses."""
    keys = read_table(shared("data/points/boston_crime_2016_2017.csv"), ["Lat", "Long"])
    keys = keys if paper else keys[(keys != -1).all(axis=1)]
    low, high, random = keys.min(axis=0), keys.max(axis=0), np.random.default_rng(0)
    others = random.uniform(low, high, keys.shape)
    rows: Floats = np.c_[np.r_[keys, others], np.repeat([1, 0], len(keys))]
    spec = Probability("score <= 0", at_least=0.975 if paper else 0.633)
    specs = SpecSet({"Lat": (low[0], high[0]), "Long": (low[1], high[1])}, "score", [spec])
    task = Task(specs, random.permutation(rows), "key", holdout=0.2, objective="binary", plain=True)
    task = replace(task, hidden=(50, 50) if paper else (8, 8, 8))
    return Application([task], load_data(task).held_out)


_MAKERS: dict[str, Callable[[bool], Application]] = {
    "index": _index,
    "allocator": _allocator,
    "cardinality": lambda paper: _from_file("cardinality", (500,) if paper else None),
    "latency": lambda paper: _from_file("io_latency", (300, 300) if paper else None),
    "filter": _filter,
}
NAMES = list(_MAKERS)


@cache
def application(name: str, shapes: str) -> Application:
    return _MAKERS[name](shapes == "paper")
