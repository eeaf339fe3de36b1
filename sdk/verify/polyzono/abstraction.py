"""A network with an order of polynomial for each neuron, and the choice of which to raise."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from ouroboros.arrays import Floats
from ouroboros.errors import InputError
from ouroboros.graph.dense import Layer
from ouroboros.graph.network import Network, forward
from ouroboros.verify.polyzono.curves import CURVES, MOST_ORDER, curve_of, enclosed
from ouroboros.verify.polyzono.refinement import Refinement
from ouroboros.verify.polyzono.zonotope import Factors, Stopped, Zonotope

_MOST_ENTRIES = 2**24  # Of the generators of one layer. A few copies are alive at once.
_SHARE_OF_BEST = 0.1  # A neuron of the chosen layer is refined if it scores this much.

Range: TypeAlias = tuple[Floats, Floats]


def _unknown_curves(network: Network) -> set[str]:
    return {node.activation for node in network.nodes if node.curve.bends is None} - CURVES.keys()


def can_abstract(network: Network) -> bool:
    return network.is_chain and not _unknown_curves(network)


def confirm_abstractable(network: Network, who: str) -> None:
    network.chain(f"the network of {who}")
    if unknown := _unknown_curves(network):
        raise InputError(f"{who} does not take {min(unknown)}")


class Abstraction:
    """With `rounds`, images hold what float32 arithmetic computes. `spent` says when to stop."""

    def __init__(
        self, network: Network, rounds: bool, how: Refinement, spent: Callable[[], str] = str
    ) -> None:
        confirm_abstractable(network, "a closed loop")
        self._network, self._rounds, self._how, self._spent = network, rounds, how, spent
        self.most = min(how.generators, _MOST_ENTRIES // max(network.widths))
        self.orders = [np.ones(width, np.int64) for width in network.widths[1:]]
        self._errors = [np.zeros(width) for width in network.widths[1:]]
        self._swamped = [False] * len(network.layers)  # By the errors of earlier layers.
        self._random = np.random.default_rng(0)

    @property
    def limits(self) -> tuple[float, float]:
        """No output is beyond these. A curve that is computed with an error may pass its own."""
        last = self._network.layers[-1]
        if self._rounds and last.curve.error:
            return -np.inf, np.inf
        return (0, np.inf) if last.activation == "relu" else last.curve.limits

    def image(self, centred: Zonotope, factors: Factors, known: dict[int, Range]) -> Zonotope:
        """`known` has a range for the sums of some layers, from earlier calls with the same set of
        inputs. It is narrowed in place."""
        (low, high), values = centred.range(), centred.lifted(factors)
        given = factors.used
        for k, layer in enumerate(self._network.layers):
            if reason := self._spent():
                raise Stopped(reason)
            weight, rounding = layer.weight.astype(np.float64), self._rounding(layer, low, high)
            sums = values.lifted(factors).mapped(weight, layer.bias).widened(rounding)
            plain = Zonotope.between(low, high).mapped(weight, layer.bias).widened(rounding)
            lows, highs = zip(
                self.range_of(sums), plain.range(), *[known[k]] if k in known else [], strict=True
            )
            low, high = known[k] = np.max(lows, axis=0), np.min(highs, axis=0)
            sizes = np.abs(sums.generators[1:]).sum(axis=1)
            inherited = sizes[sums.monomials[1:, 0] >> 8 > given].sum() + sums.rest.sum()
            self._swamped[k] = inherited > sizes.sum() / 2
            values = sums.reduced(self.most)
            if layer.activation != "linear":
                curve, error = curve_of(layer), layer.curve.error * self._rounds
                values, self._errors[k] = enclosed(
                    curve, values, self.orders[k], self.most, known[k]
                )
                values = values.widened(error)
                low, high = curve.image(low, high)
                low, high = low - 2 * error, high + 2 * error
        return values

    def range_of(self, sums: Zonotope) -> Range:
        return sums.range()

    def _rounding(self, layer: Layer, low: Floats, high: Floats) -> Floats:
        """The term of docs/guide/guarantee.md; infinite if a sum may overflow."""
        if not self._rounds and layer.deviation is None:
            return np.zeros(len(layer.bias))
        # The factor is for the rounding of these doubles.
        return layer.rounding(np.maximum(-low, high), self._rounds) * (1 + 2.0**-30)

    def refine(self, point: Floats, rows: Floats) -> bool:
        """Raises orders in one layer, for the sake of rows @ outputs. Sensitivities are at the
        centred `point`. False if none is left to raise."""
        scores = []
        for k, sensitivity in enumerate(self._sensitivities(point, rows)):
            error = self._errors[k]
            score = {
                "weighted-error": error * sensitivity,
                "error": error,
                "layer-bias": error / (k + 1),
                "sensitivity": sensitivity,
                "random": self._random.random(len(error)),
                "all": np.ones(len(error)),
            }[self._how.heuristic]
            scores.append(np.where((error > 0) & (self.orders[k] < MOST_ORDER), score + 1e-100, 0))
            # The errors of a swamped layer are large, but only an earlier one can mend that.
            if self._swamped[k] and self._how.heuristic != "all" and any(map(np.any, scores[:-1])):
                scores[-1][:] = 0
        by_layer = self._how.by == "layer"
        merits = [np.linalg.norm(score, 2 if by_layer else np.inf) for score in scores]
        if not np.max(merits) > 0:
            return False
        best = int(np.argmax(merits))
        for k in range(len(scores)) if self._how.heuristic == "all" else [best]:
            self.orders[k] += scores[k] > (0 if by_layer else _SHARE_OF_BEST * merits[k])
        return True

    def _sensitivities(self, point: Floats, rows: Floats) -> list[Floats]:
        """For each layer: how far the rows move with the sum of each neuron."""
        slopes, found = [], []

        def through(_: int, layer: Layer, values: Floats) -> Floats:
            sums, step = layer.sums(values), 1e-4 * (1 + np.abs(layer.sums(values)))
            slopes.append((layer.curve(sums + step) - layer.curve(sums - step)) / step / 2)
            return layer.curve(sums)

        forward(self._network, point, through)
        for layer, slope in zip(self._network.layers[::-1], slopes[::-1], strict=True):
            rows = rows * slope
            found.append(np.linalg.norm(rows, axis=0))
            rows = rows @ layer.weight
        return found[::-1]
