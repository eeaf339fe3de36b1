"""The settings of the engine polyzono. They are apart from it, as it is slow to load."""

import numbers
from dataclasses import dataclass

from ouroboros.errors import InputError, choice

HEURISTICS = ("weighted-error", "error", "layer-bias", "sensitivity", "random", "all")


@dataclass(frozen=True)
class Refinement:
    """How the engine `polyzono` raises its orders: `by` layer or neuron, within a budget of
    `generators`. Wide layers get fewer, so that a set never takes more than 128 MiB."""

    heuristic: str = HEURISTICS[0]
    by: str = "layer"
    generators: int = 20_000

    def __post_init__(self) -> None:
        object.__setattr__(self, "heuristic", choice("heuristic", self.heuristic, HEURISTICS))
        object.__setattr__(self, "by", choice("way to refine", self.by, ["layer", "neuron"]))
        if not isinstance(self.generators, numbers.Integral) or self.generators < 1:
            raise InputError(f"generators must be a whole number from 1, not {self.generators!r}")
