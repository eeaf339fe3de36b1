"""Neural networks that ship with a proof of their spec.

Training is `ouroboros.train.train`, and verification `ouroboros.verify.verify`. Nothing here
imports torch.
"""

from ouroboros.ball import Ball
from ouroboros.errors import InputError, Rejected
from ouroboros.filter import Filter, load_filter
from ouroboros.formats.networks import load_network, save_network
from ouroboros.formats.tables.table import TableFile
from ouroboros.formats.task_file import load_spec, load_task
from ouroboros.histogram import Histogram
from ouroboros.index import Index, load_index
from ouroboros.model import Model, load
from ouroboros.network import Layer, Network
from ouroboros.ranges import Range
from ouroboros.spec import Monotonicity, Probability, Reachability, SpecSet
from ouroboros.task import Task

__all__ = [
    "Ball",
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
