"""Turns an application's data into a proved bundle."""

from ouroboros.errors import NotProved
from ouroboros.formats.allocation_trace import read_traces
from ouroboros.recipes.allocator.rules import Rule, load_rules, propose_rules
from ouroboros.recipes.allocator.score import score_lifetimes
from ouroboros.recipes.allocator.task import allocator_task
from ouroboros.recipes.filter import build_filter
from ouroboros.recipes.first_task import draft_task
from ouroboros.recipes.index import build_index
from ouroboros.recipes.linnos import collect_reads, linnos_task

__all__ = [
    "NotProved",
    "Rule",
    "allocator_task",
    "build_filter",
    "build_index",
    "collect_reads",
    "draft_task",
    "linnos_task",
    "load_rules",
    "propose_rules",
    "read_traces",
    "score_lifetimes",
]
