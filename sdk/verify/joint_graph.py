"""The checker's joint graph of one box of a spec (check/joint.h), for the search to bound."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ouroboros.arrays import Flags, Floats


class JointNode(NamedTuple):
    role: str
    weight: Floats
    bias: Floats
    activation: str
    parameters: Sequence[float]  # For a polyline: its x, its y and its error.
    sources: Sequence[tuple[int, int]]
    op: str
    columns: Floats
    deviation: Floats
    rounds: bool
    dropped: float


@dataclass(frozen=True, eq=False)
class JointGraph:
    nodes: Sequence[JointNode]
    tops: Floats  # For each variable. Above that, it is missing.
    stand_ins: Floats


@dataclass(frozen=True, eq=False)
class Columns:
    """About the outputs of a joint graph."""

    is_given: Flags  # Whether each is an input, or says if one is missing.
    rows: Floats  # (outputs, variables): about how one that is an input follows from those.
    samples: Floats  # (points, outputs)
