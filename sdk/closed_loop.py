"""A plant, the network that controls it, and goals for every trajectory."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from ouroboros.bundles.model import Model
from ouroboros.errors import InputError, place
from ouroboros.graph.integers import AnyNetwork
from ouroboros.graph.lowering import without_encoder
from ouroboros.graph.network import Network, is_binary
from ouroboros.graph.source import Source
from ouroboros.specs.plant import TIME, Goal, Margin, Plant
from ouroboros.specs.ranges import Range, RangeLike, as_range

__all__ = ["TIME", "ClosedLoop", "Goal", "Margin"]


class ClosedLoop(Plant):
    """The arguments are the keys of a loop file; docs/guide/closed-loops.md describes each."""

    def __init__(
        self,
        controller: Network | Model | Source,
        *,
        domain: Sequence[RangeLike] | None = None,
        **plant: Any,
    ) -> None:
        super().__init__(**plant)
        self.controller = controller
        self.source = controller if isinstance(controller, Source) else None
        self.given: AnyNetwork = (
            controller if isinstance(controller, Network) else controller.network
        )
        if is_binary(self.given):
            raise InputError("a controller cannot be a binary network: its outputs jump")
        self.names: Mapping[str, Sequence[str]] = self.source.names if self.source else {}
        self.domain: list[Range] | None = None  # A bundle answers only inside it.
        if isinstance(controller, Model):
            served = controller.served
            served.confirm_controller()
            self.names = {"inputs": list(served.inputs), "outputs": served.outputs}
            self.domain = list(served.inputs.values())
        self.confirm_fit(self.given.widths[0], self.given.widths[-1], self.names)
        if domain is not None:
            with place("domain"):
                self.domain = self._stated(domain)
        if not self.discrete:
            _ = self.network

    def _stated(self, domain: Sequence[RangeLike]) -> list[Range]:
        if self.domain is not None:
            raise InputError("a bundle has its own")
        if not isinstance(domain, list | tuple) or len(domain) != len(self.inputs):
            raise InputError("expected a range for each input of the controller")
        return list(map(as_range, domain))

    @cached_property
    def network(self) -> Network:
        """As plain layers, for a plant that is continuous."""
        if not isinstance(self.given, Network):
            raise InputError("with [rates], a controller must be in float32")
        sides = zip(self.names.get("inputs", ()), self.domain or (), strict=False)
        return without_encoder(self.given, dict(sides))
