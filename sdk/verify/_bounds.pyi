from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from ouroboros.arrays import Flags, Float32s, Floats, Indices, LayerTuple

class ClaimTable:
    def __init__(
        self,
        coefficients: Floats,
        bound: Floats,
        strict: Flags,
        clause_start: Indices,
        set_start: Indices,
        paces: Floats,
        rows: Floats,
    ) -> None: ...

class Network:
    def __init__(
        self,
        centre: Float32s,
        layers: Sequence[LayerTuple | tuple[Floats, Floats, str, tuple[()], tuple[()]]],
        rounds: bool,
        seconds: float,
    ) -> None: ...
    @staticmethod
    def joint(
        nodes: Sequence[tuple[object, ...]], tops: Floats, stand_ins: Floats, seconds: float
    ) -> Network: ...
    def use_integers(
        self,
        grids: Sequence[tuple[int, int, int]],
        limits: Sequence[tuple[float, float]],
        slope_unit: float,
    ) -> None: ...
    def use_deviation(self, layer: int, pairs: Float32s) -> None: ...
    def centred(self, low: Floats, high: Floats) -> tuple[Floats, Floats]: ...
    def value_sizes(self, low: Floats, high: Floats) -> Floats: ...
    def may_overflow(self, low: Floats, high: Floats) -> int | None: ...
    def draw_lines(
        self, low: Floats, high: Floats, rows: Floats
    ) -> tuple[Floats, Floats, Floats]: ...
    def judge_claims(
        self,
        low: Floats,
        high: Floats,
        sets: Indices,
        table: ClaimTable,
        most_hints: int,
        try_refuting: bool,
    ) -> tuple[Floats, Floats, Flags, Floats, Floats, Float32s]: ...
    def judge_slopes(
        self,
        low: Floats,
        high: Floats,
        factors: Sequence[float],
        named: Sequence[int],
        directions: Sequence[float],
        weights: Sequence[float],
    ) -> tuple[Floats, Floats, Floats]: ...

class Branch:
    low: list[float]
    high: list[float]
    depth: int
    margin: float
    def __init__(
        self,
        low: Floats,
        high: Floats,
        claim_set: int,
        clauses: int,
        by_neurons: bool,
        may_choose: bool,
    ) -> None: ...
    def bytes(self) -> int: ...

class Suspect:
    point: list[float]
    margin: float

class Fragment:
    proved: float
    stuck: Branch | None
    suspect: Suspect
    def parts(self) -> tuple[NDArray[np.int32], Floats, Float32s]: ...
    def take_gaps(self) -> list[tuple[list[int], Branch]]: ...

class Prover:
    def __init__(self, network: Network, table: ClaimTable, whole: Sequence[bool]) -> None: ...
    def run(self, branch: Branch, seconds: float, threads: int) -> Fragment: ...
    def attack(self, branch: Branch, seconds: float, seed: int) -> Suspect: ...

class SlopeTree:
    is_open: bool
    has_failed: bool
    branches: int
    def grow(self, branches: int, seconds: float, threads: int) -> None: ...
    def take_suspect(self) -> list[float]: ...
    def take_proof(self) -> tuple[NDArray[np.int32], Floats]: ...

def slope_tree(
    network: Network,
    low: Floats,
    high: Floats,
    factors: Floats,
    least: Floats,
    most: Floats,
    most_fall: float,
) -> SlopeTree | None: ...
def constant_values(network: Network, low: Floats, high: Floats) -> Floats: ...
def prove_by_cases(
    network: Network,
    table: ClaimTable,
    sides: int,
    low: Floats,
    high: Floats,
    spend: Callable[[float], None],
) -> tuple[tuple[NDArray[np.int32], Floats, Float32s] | None, Floats]: ...
