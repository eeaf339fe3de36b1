"""Neural networks that ship with a proof of their spec.

Training is `ouroboros.train.train`, and verification `ouroboros.verify.verify`. Nothing here
imports torch.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ouroboros.bundles.filter import Filter, load_filter
    from ouroboros.bundles.index import Index, load_index
    from ouroboros.bundles.model import Model, load
    from ouroboros.bundles.samples import make_requirement
    from ouroboros.bundles.signing import generate_key, sign
    from ouroboros.errors import InputError, Rejected
    from ouroboros.formats.networks import load_network, save_network
    from ouroboros.formats.specs import load_spec
    from ouroboros.formats.tables.table import TableFile
    from ouroboros.formats.task_file import load_task
    from ouroboros.graph.dense import Layer
    from ouroboros.graph.network import Network
    from ouroboros.specs.ball import Ball
    from ouroboros.specs.histogram import Histogram
    from ouroboros.specs.kinds import Monotonicity, Probability, Reachability, Sensitivity
    from ouroboros.specs.ranges import Categories, Range
    from ouroboros.specs.spec_set import SpecSet
    from ouroboros.task import Task

__all__ = [
    "Ball",
    "Categories",
    "Filter",
    "Histogram",
    "Index",
    "InputError",
    "Layer",
    "Model",
    "Monotonicity",
    "Network",
    "Probability",
    "Range",
    "Reachability",
    "Rejected",
    "Sensitivity",
    "SpecSet",
    "TableFile",
    "Task",
    "generate_key",
    "load",
    "load_filter",
    "load_index",
    "load_network",
    "load_spec",
    "load_task",
    "make_requirement",
    "save_network",
    "sign",
]

# Each is imported at its first use, so that a command loads only what it needs.
_HOMES = {
    "bundles.filter": ["Filter", "load_filter"],
    "bundles.index": ["Index", "load_index"],
    "bundles.model": ["Model", "load"],
    "bundles.samples": ["make_requirement"],
    "bundles.signing": ["generate_key", "sign"],
    "errors": ["InputError", "Rejected"],
    "formats.networks": ["load_network", "save_network"],
    "formats.tables.table": ["TableFile"],
    "formats.task_file": ["load_task"],
    "formats.specs": ["load_spec"],
    "graph.dense": ["Layer"],
    "graph.network": ["Network"],
    "specs.ball": ["Ball"],
    "specs.histogram": ["Histogram"],
    "specs.kinds": ["Monotonicity", "Probability", "Reachability", "Sensitivity"],
    "specs.ranges": ["Categories", "Range"],
    "specs.spec_set": ["SpecSet"],
    "task": ["Task"],
}

if not TYPE_CHECKING:  # A type checker would take any misspelled name for one of these.

    def __getattr__(name: str) -> object:
        for module, names in _HOMES.items():
            if name in names:
                globals()[name] = getattr(importlib.import_module(f"ouroboros.{module}"), name)
                return globals()[name]
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
