"""Expressions over zonotopes, in each dimension by itself."""

from collections.abc import Mapping

from ouroboros.specs.expressions import Expression
from ouroboros.verify.loops.series import FIT_ORDER
from ouroboros.verify.polyzono.curves import CURVES, enclosed
from ouroboros.verify.polyzono.zonotope import Zonotope, weighted_sum

_NEGLIGIBLE = 1e-7


class Evaluation:
    """Results have about `most` generators. One that may have no value has no finite bound."""

    def __init__(self, given: Mapping[str, Zonotope], most: int) -> None:
        self.given, self._most = given, max(most, 16)
        self._width = max((len(each.rest) for each in given.values()), default=1)
        self._known: dict[Expression, Zonotope] = {}

    def __call__(self, node: Expression) -> Zonotope:
        if node not in self._known:
            self._known[node] = self._value(node)
        return self._known[node]

    def _value(self, node: Expression) -> Zonotope:
        parts = list(map(self, node.operands))
        if node.kind == "name":
            return self.given[next(iter(node.names))]
        if node.kind == "sum":
            parts.append(Zonotope.around([float(node.constant)] * self._width))
            return weighted_sum(parts, [*map(float, node.weights), 1]).reduced(self._most)
        if node.kind == "product":
            return parts[0].times(parts[1], self._most, _NEGLIGIBLE).reduced(self._most)
        return enclosed(CURVES[node.kind], parts[0], FIT_ORDER, self._most)[0]
