"""The verifier's bounds over boxes, in a form that has a gradient. They guide training only."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor
from torch.nn import functional

from ouroboros.graph.curve import Curve
from ouroboros.graph.dense import share_lost
from ouroboros.train.learner import Layers
from ouroboros.train.torch_graph import RELU, TANH, curved

# Where a smooth curve is tried, besides the ends and the middle of a range.
_LANDMARKS = (0.0, *(sign * z for z in (0.4, 0.8, 1.2, 1.7, 2.3, 3, 4, 6) for sign in (-1, 1)))
_NEAR = 1e-3


@dataclass(frozen=True)
class Sums:
    """The range of one hidden layer's sums, as (boxes, width)."""

    low: Tensor
    high: Tensor
    curve: Curve
    carried: int

    @property
    def is_relu(self) -> bool:
        return type(self.curve) is type(RELU)

    def carrying(self, values: Tensor, theirs: float) -> Tensor:
        """With that value for each unit that is carried."""
        if not self.carried:
            return values
        return functional.pad(values[:, : -self.carried], (0, self.carried), value=theirs)

    @cached_property
    def chord(self) -> tuple[Tensor, Tensor, Tensor]:
        """(slope, lift, error): the activation is within `error` of slope * z + lift."""
        slope, lift, error = self._chord()
        return self.carrying(slope, 1), self.carrying(lift, 0), self.carrying(error, 0)

    def _chord(self) -> tuple[Tensor, Tensor, Tensor]:
        if self.is_relu:
            above, below = self.high.relu(), (-self.low).relu()
            slope = above / (above + below + 1e-20)
            return slope, slope * below / 2, slope * below / 2
        if type(self.curve) is type(TANH):
            low, high = self.low - _NEAR, self.high + _NEAR
            slope = (high.tanh() - low.tanh()) / (high - low)
            far = (1 - slope.detach()).clamp(0, 1 - 1e-6).sqrt().atanh()  # Where it has that slope.
            least, most = (
                z.tanh() - slope * z for z in ((-far).clamp(low, high), far.clamp(low, high))
            )
        else:
            places, values = self._tried
            slope = (values[-1] - values[0]) / (places[-1] - places[0])
            least, most = (values - slope * places).amin(0), (values - slope * places).amax(0)
        return slope, (least + most) / 2, (most - least) / 2

    @cached_property
    def _tried(self) -> tuple[Tensor, Tensor]:
        """Rising places in each range, and the curve's values there. This serves for any curve:
        exact if it is linear between its bends, and otherwise close."""
        room = _NEAR * (1 if self.curve.bends is None else 1e-3) + 1e-4 * self.low.detach().abs()
        low, high = self.low - room, self.high + room
        marks = low.new_tensor(sorted(self.curve.bends or _LANDMARKS))[:, None, None]
        places = torch.cat([low[None], marks.clamp(low, high), high[None]])
        if self.curve.bends is None:
            places = torch.cat([places, (low + high)[None] / 2]).sort(dim=0).values
        return places, curved(self.curve, places)

    def gates(self) -> tuple[Tensor, Tensor]:
        """The least and the greatest slope of the activation."""
        if self.is_relu:
            least, most = (self.low >= 0).float(), ((self.low >= 0) | (self.high > 0)).float()
        elif type(self.curve) is type(TANH):
            furthest, nearest = (
                torch.maximum(-self.low, self.high),
                self.low.relu() - self.high.clamp(max=0),
            )
            least, most = 1 - furthest.tanh().square(), 1 - nearest.tanh().square()
        else:
            places = self._tried[0]
            step = _NEAR * (1 if self.curve.bends is None else 1e-3) + 1e-4 * places.detach().abs()
            rises = curved(self.curve, places + step) - curved(self.curve, places)
            least, most = (rises / step).amin(0), (rises / step).amax(0)
        return self.carrying(least, 1), self.carrying(most, 1)

    def sizes(self) -> Tensor:
        """About the most that each value can be, in size."""
        if self.is_relu and not self.carried:
            return self.high.relu()
        if type(self.curve) is type(TANH) and not self.carried:
            return torch.ones_like(self.high)
        slope, lift, error = self.chord
        return torch.maximum(*((slope * z + lift).abs() for z in (self.low, self.high))) + error


def hidden_sums(layers: Layers, middle: Tensor, radius: Tensor) -> list[Sums]:
    """Carries each value forwards as middle + a linear part + an error of bounded size."""
    found: list[Sums] = []
    linear, error = radius[:, :, None] * layers[0][0].T, radius.new_zeros(())
    for (weight, bias), curve, n in zip(layers[:-1], layers.curves, layers.carried, strict=True):
        if found:
            slope, lift, miss = found[-1].chord
            middle = slope * middle + lift
            linear = (linear * slope[:, None]) @ weight.T
            error = (slope * error + miss) @ weight.abs().T
        middle = torch.addmm(bias, middle, weight.T)
        reach = linear.abs().sum(dim=1) + error
        found.append(Sums(middle - reach, middle + reach, curve, n))
    return found


def least_values(
    layers: Layers, middle: Tensor, radius: Tensor, rows: Tensor, along: Tensor | None = None
) -> Tensor:
    """Lower bounds on rows @ outputs over boxes: (boxes, rows, outputs) to (boxes, rows). With
    `along`, that times the way from the middle is added."""
    sums = hidden_sums(layers, middle, radius)
    least, rows = rows @ layers[-1][1], rows @ layers[-1][0]
    for (weight, bias), each in zip(reversed(layers[:-1]), reversed(sums), strict=True):
        slope, lift, miss = (part[:, None] for part in each.chord)
        if not each.is_relu:
            least, rows = least + (rows * lift - rows.abs() * miss).sum(dim=2), rows * slope
        else:
            falling = rows.clamp(max=0)
            least = least + (falling * (lift + miss)).sum(dim=2)
            passes = each.carrying(each.high > -each.low, True)
            rows = falling * slope + rows.relu() * passes[:, None]
        least = least + rows @ bias
        rows = rows @ weight
    slopes = rows if along is None else rows + along
    return least + (rows * middle[:, None] - slopes.abs() * radius[:, None]).sum(dim=2)


def least_slopes(layers: Layers, sums: list[Sums], output: Tensor, moves: Tensor) -> Tensor:
    """Lower bounds on the slope of `output` @ outputs along each of `moves` (moves, inputs), as
    (boxes, moves). A neuron's gate is at least `on`, and at most `unsure` more."""
    if not sums:
        return (moves @ (output @ layers[0][0]))[None]
    gates = [each.gates() for each in sums]
    on, unsure = [g[:, None] for g, _ in gates], [(most - g)[:, None] for g, most in gates]
    first = moves @ layers[0][0].T
    rates = [(first, first)]
    for k, (weight, _) in enumerate(layers[1:-1]):
        low, high = rates[-1]
        low, high = on[k] * low - unsure[k] * (-low).relu(), on[k] * high + unsure[k] * high.relu()
        middle, reach = (low + high) @ (weight.T / 2), (high - low) @ (weight.abs().T / 2)
        rates.append((middle - reach, middle + reach))

    row, least = output @ layers[-1][0], first.new_zeros(())
    for k in range(len(sums) - 1, 0, -1):
        low, high = rates[k]
        at_low, at_high = (row * low).clamp(max=0), (row * high).clamp(max=0)
        chord = (at_high - at_low) / (high - low).clamp(min=1e-6)
        least = least + (unsure[k] * (at_low - chord * low)).sum(dim=2)
        row = (on[k] * row + unsure[k] * chord) @ layers[k][0]
    passed = row * first
    return least + (on[0] * passed + unsure[0] * passed.clamp(max=0)).sum(dim=2)


def rounding_term(layers: Layers, sums: list[Sums], output: Tensor, reach: Tensor) -> Tensor:
    """For inputs no larger than `reach`: about the most that float32 rounding moves the output."""
    values = [reach, *(each.sizes() for each in sums)]
    influence = output.abs()[None]
    total = reach.new_zeros(len(reach))
    for k in reversed(range(len(layers))):
        weight, bias = layers[k]
        size = torch.addmm(bias.abs(), values[k], weight.abs().T)
        total = total + (influence * size).sum(dim=1) * float(share_lost(weight.shape[1] + 2))
        influence = (influence @ weight.abs()) * (sums[k - 1].gates()[1] if k else 1)
    return total
