"""Neural networks that ship with a proof of their spec.

Training is `ouroboros.train.train`, and verification `ouroboros.verify.verify`. Nothing here
imports torch.
"""

from ouroboros.bundles.filter import Filter, load_filter
from ouroboros.bundles.index import Index, load_index
from ouroboros.bundles.model import Model, load
from ouroboros.errors import InputError, Rejected
from ouroboros.formats.networks import load_network, save_network
from ouroboros.formats.tables.table import TableFile
from ouroboros.formats.task_file import load_spec, load_task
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
    "load",
    "load_filter",
    "load_index",
    "load_network",
    "load_spec",
    "load_task",
    "save_network",
]
