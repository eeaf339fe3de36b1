"""Chooses an integer form for the network under training: as many bits as overflow allows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ouroboros.arrays import Floats, Indices
from ouroboros.errors import InputError
from ouroboros.graph import integers
from ouroboros.graph.integers import IntegerLayer, IntegerNetwork
from ouroboros.task import Task
from ouroboros.verify.problem import enclose

_MOST_BITS = 15  # Of a weight, without its sign.
_FEWEST_BITS = 8  # With fewer, it is better to drop bits between layers.
_FEWEST_BITS_FOR_TOLERANCE_0 = 4
_ROOM = 1 - 2.0**-20  # For the checker's slack.


@dataclass(frozen=True, eq=False)
class Scaling:
    """The layers under training take (x - centre) / scale to (y - offset) / gain."""

    centre: Floats
    scale: Floats
    offset: Floats
    gain: Floats


@dataclass(frozen=True, eq=False)
class Quantised:
    network: IntegerNetwork
    grids: list[Floats]  # For each weight under training, the step between its possible values.


class Quantiser:
    def __init__(self, task: Task, scaling: Scaling) -> None:
        self._specs, self._scaling, self._output_bits = task.specs, scaling, task.output_bits
        self._ends = np.concatenate(enclose(task.specs, [{}]))
        widths = len(task.specs.inputs), *task.hidden, len(task.specs.outputs)
        if max(widths) > integers.MAX_WIDTH:
            raise InputError(f"an integer network is at most {integers.MAX_WIDTH} wide")
        if task.specs.only_in_boxes:
            raise InputError("the domain of an integer model must be one box, not a union")
        for name, size in zip(task.specs.inputs, np.abs(self._ends).max(axis=0), strict=True):
            if size > integers.MAX_FIXED_INPUT / 2:
                raise InputError(f"in integer arithmetic, the range of {name} must be within 2^50")
        # Signed weights are monotone whatever is dropped.
        self._tolerances = [
            spec.order.most_fall
            for spec in task.specs.specs
            if spec.order and task.weights == "free"
        ]

    def __call__(self, layers: Sequence[tuple[Floats, Floats]]) -> Quantised:
        found = self._finest(layers)
        finest, wanted = found.network.output_bits, self._output_bits
        if wanted is None:
            return found
        *hidden, last = found.network.layers
        if not finest + last.shift - integers.MAX_SHIFT <= wanted <= finest:
            raise InputError(
                f"with output_bits = {wanted} the outputs do not fit; try {finest - 2}"
            )
        layers_out = (*hidden, replace(last, shift=last.shift + finest - wanted))
        return replace(found, network=replace(found.network, layers=layers_out, output_bits=wanted))

    def _finest(self, layers: Sequence[tuple[Floats, Floats]]) -> Quantised:
        needs_exact = not all(self._tolerances)
        fewest = _FEWEST_BITS_FOR_TOLERANCE_0 if needs_exact else _FEWEST_BITS
        for bits in range(_MOST_BITS, fewest - 1 if self._tolerances else _MOST_BITS, -1):
            if found := self._attempt(layers, bits, exact=True):
                return found
        if needs_exact:
            raise InputError(
                "a tolerance of 0 needs sums that drop no bit, and these layers over this domain "
                'do not fit in 64 bits: use fewer layers, a tolerance, or weights = "signed"'
            )
        if found := self._attempt(layers, _MOST_BITS, exact=False):
            return found
        raise InputError("the domain or the targets span too much for 64-bit integers")

    def _inputs(self, bits: int) -> tuple[Indices, Indices, Indices]:
        """Each input's bits, shift and centre, for about 2^bits steps in a standard deviation."""
        size = np.abs(self._ends).max(axis=0)
        whole = [side.integer for side in self._specs.inputs.values()]
        # The bits depend on the domain alone, so that a host's code outlasts retraining.
        point = np.where(whole, 0, np.maximum(40 - _log2_above(np.maximum(size, 2.0**-60)), 0))
        step = np.maximum(self._scaling.scale / 2 ** (bits + 2), np.ptp(self._ends, axis=0) / 2**36)
        shift = np.clip(_log2_above(step) + point, 0, 51)
        centre = np.clip(self._scaling.centre, *self._ends)
        return point, shift, np.round(np.ldexp(centre, point)).astype(np.int64)

    def _attempt(
        self, layers: Sequence[tuple[Floats, Floats]], bits: int, exact: bool
    ) -> Quantised | None:
        """None if a sum might overflow somewhere in the domain."""
        scaling, last = self._scaling, len(layers) - 1
        point, shifts, centre = self._inputs(bits)
        middle, step = np.ldexp(centre, -point), np.ldexp(1.0, shifts - point)
        # Ranges are in whole steps of the values before a layer. The ends may come as float32.
        slack = np.abs(self._ends).max(axis=0) * 2.0**-23 / step + 2
        low, high = (self._ends - middle) / step + [-slack, slack]
        power, done, grids = 0, [], []  # One step is 2^power to the network under training.
        for k, (weight, bias) in enumerate(layers):
            factor = np.ones(weight.shape)
            if k == 0:
                bias = bias + weight @ ((middle - scaling.centre) / scaling.scale)
                factor *= step / scaling.scale
            if k == last:
                bias = bias * scaling.gain + scaling.offset
                factor *= scaling.gain[:, None]
            finest = np.abs(weight).max() * factor.min() / 2**bits
            own = int(_log2_above(max(finest, np.abs(weight * factor).max() / 2**30, 2.0**-200)))
            grids.append(2.0**own / factor)
            power += own
            weight, bias = _whole(weight / grids[-1]), _whole(np.ldexp(bias, -power))
            size = (np.abs(weight) @ np.maximum(-low, high) + np.abs(bias)).max() / _ROOM
            if not size < integers.MAX_SUM / 2:
                return None
            if k == last:
                shift = int(_log2_above(max(size / (integers.MAX_OUTPUT - 4), 1)))
                shift = max(shift, -power - integers.MAX_BITS)
            else:
                shift = 0 if exact else _shift_for(size, layers[k + 1], power, bits, k + 1 == last)
            power += shift
            activation = "linear" if k == last else "relu"
            done.append(
                IntegerLayer(weight.astype(np.int32), bias.astype(np.int64), shift, activation)
            )
            middles, radii = weight @ (low + high) / 2 + bias, np.abs(weight) @ (high - low) / 2
            low, high = (
                np.maximum(np.ldexp(middles + sign * radii, -shift) + sign, 0) for sign in (-1, 1)
            )
        if power > integers.MAX_BITS or max(each.shift for each in done) > integers.MAX_SHIFT:
            return None
        network = IntegerNetwork(self._specs.inputs, point, shifts, centre, tuple(done), -power)
        return Quantised(network, grids)


def _shift_for(size: float, after: tuple[Floats, Floats], power: int, bits: int, last: bool) -> int:
    """Leaves the next layer room for its sums, and the last for outputs of different scales."""
    most = 2.0 ** (59 - (24 if last else bits)) / after[0].shape[1]
    return int(_log2_above(max(size / most, 2.0 ** (-24 - power), 1)))


def _log2_above(values: Floats | float) -> Indices:
    return np.asarray(np.ceil(np.log2(values)), np.int64)


def _whole(values: Floats) -> Floats:
    """Whole numbers of at most 24 significant bits, which the checker takes as float32."""
    fraction, power = np.frexp(np.round(values))
    return np.asarray(np.ldexp(fraction.astype(np.float32).astype(np.float64), power))
