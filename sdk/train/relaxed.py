"""The verifier's bounds over boxes, in a form that has a gradient. They guide training only."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from ouroboros.graph.dense import share_lost
from ouroboros.train.learner import Layers


@dataclass(frozen=True)
class Sums:
    """The range of one hidden layer's sums, as (boxes, width)."""

    low: Tensor
    high: Tensor
    smooth: bool

    @cached_property
    def chord(self) -> tuple[Tensor, Tensor, Tensor]:
        """(slope, lift, error): the activation is within `error` of slope * z + lift."""
        if not self.smooth:
            above, below = self.high.relu(), (-self.low).relu()
            slope = above / (above + below + 1e-20)
            return slope, slope * below / 2, slope * below / 2
        low, high = self.low - 1e-3, self.high + 1e-3
        slope = (high.tanh() - low.tanh()) / (high - low)
        far = (1 - slope.detach()).clamp(0, 1 - 1e-6).sqrt().atanh()  # The curve has that slope.
        least, most = (
            z.tanh() - slope * z for z in ((-far).clamp(low, high), far.clamp(low, high))
        )
        return slope, (least + most) / 2, (most - least) / 2

    def gates(self) -> tuple[Tensor, Tensor]:
        """The least and the greatest slope of the activation."""
        if not self.smooth:
            return (self.low >= 0).float(), ((self.low >= 0) | (self.high > 0)).float()
        furthest, nearest = (
            torch.maximum(-self.low, self.high),
            self.low.relu() - self.high.clamp(max=0),
        )
        return 1 - furthest.tanh().square(), 1 - nearest.tanh().square()


def hidden_sums(layers: Layers, middle: Tensor, radius: Tensor) -> list[Sums]:
    """Carries each value forwards as middle + a linear part + an error of bounded size."""
    found: list[Sums] = []
    linear, error = radius[:, :, None] * layers[0][0].T, radius.new_zeros(())
    for weight, bias in layers[:-1]:
        if found:
            slope, lift, miss = found[-1].chord
            middle = slope * middle + lift
            linear = (linear * slope[:, None]) @ weight.T
            error = (slope * error + miss) @ weight.abs().T
        middle = torch.addmm(bias, middle, weight.T)
        reach = linear.abs().sum(dim=1) + error
        found.append(Sums(middle - reach, middle + reach, layers.smooth))
    return found


def least_values(layers: Layers, middle: Tensor, radius: Tensor, rows: Tensor) -> Tensor:
    """Lower bounds on rows @ outputs over boxes: (boxes, rows, outputs) to (boxes, rows)."""
    sums = hidden_sums(layers, middle, radius)
    least, rows = rows @ layers[-1][1], rows @ layers[-1][0]
    for (weight, bias), each in zip(reversed(layers[:-1]), reversed(sums), strict=True):
        slope, lift, miss = (part[:, None] for part in each.chord)
        if layers.smooth:
            least, rows = least + (rows * lift - rows.abs() * miss).sum(dim=2), rows * slope
        else:
            falling = rows.clamp(max=0)
            least = least + (falling * (lift + miss)).sum(dim=2)
            rows = falling * slope + rows.relu() * (each.high > -each.low)[:, None]
        least = least + rows @ bias
        rows = rows @ weight
    return least + (rows * middle[:, None] - rows.abs() * radius[:, None]).sum(dim=2)


def least_slopes(layers: Layers, sums: list[Sums], output: int, moves: Tensor) -> Tensor:
    """Lower bounds on the output's slope along each of `moves` (moves, inputs), as (boxes, moves).
    A neuron's gate is at least `on`, and at most `unsure` more."""
    if not sums:
        return (moves @ layers[0][0][output])[None]
    gates = [each.gates() for each in sums]
    on, unsure = [g[:, None] for g, _ in gates], [(most - g)[:, None] for g, most in gates]
    first = moves @ layers[0][0].T
    rates = [(first, first)]
    for k, (weight, _) in enumerate(layers[1:-1]):
        low, high = rates[-1]
        low, high = on[k] * low - unsure[k] * (-low).relu(), on[k] * high + unsure[k] * high.relu()
        middle, reach = (low + high) @ (weight.T / 2), (high - low) @ (weight.abs().T / 2)
        rates.append((middle - reach, middle + reach))

    row, least = layers[-1][0][output], first.new_zeros(())
    for k in range(len(sums) - 1, 0, -1):
        low, high = rates[k]
        at_low, at_high = (row * low).clamp(max=0), (row * high).clamp(max=0)
        chord = (at_high - at_low) / (high - low).clamp(min=1e-6)
        least = least + (unsure[k] * (at_low - chord * low)).sum(dim=2)
        row = (on[k] * row + unsure[k] * chord) @ layers[k][0]
    passed = row * first
    return least + (on[0] * passed + unsure[0] * passed.clamp(max=0)).sum(dim=2)


def rounding_term(layers: Layers, sums: list[Sums], output: int, reach: Tensor) -> Tensor:
    """For inputs no larger than `reach`: about the most that float32 rounding moves the output."""
    values = [reach, *(torch.ones_like(s.high) if s.smooth else s.high.relu() for s in sums)]
    influence = torch.eye(len(layers[-1][1]), device=reach.device)[output, None]
    total = reach.new_zeros(len(reach))
    for k in reversed(range(len(layers))):
        weight, bias = layers[k]
        size = torch.addmm(bias.abs(), values[k], weight.abs().T)
        total = total + (influence * size).sum(dim=1) * float(share_lost(weight.shape[1] + 2))
        influence = (influence @ weight.abs()) * (sums[k - 1].gates()[1] if k else 1)
    return total
