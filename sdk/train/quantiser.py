"""Chooses an integer form for the network under training: as many bits as overflow allows.

Weights are rounded after the first round, and later rounds train them as rounded. All scales are
powers of two.

- A weight has 15 bits and a sign, and an input or a feature about 2^16 steps in a standard
  deviation of the data. An input's bits depend on its range alone, so they outlast retraining.
- With a monotonicity spec and free weights, both get fewer bits until the sums fit with no shift.
  Two hidden layers typically keep 12 or more. Below 8 (or 4, for a tolerance of 0), layers shift
  instead.
- Outputs get the finest step that keeps them below 2^24 over the whole domain.
"""

from dataclasses import dataclass, replace

import numpy as np

from ouroboros.arrays import Floats, Indices
from ouroboros.errors import InputError
from ouroboros.graph import integers
from ouroboros.graph.encoder import Encoder, Table, fixed_point
from ouroboros.graph.integers import AnyNetwork, IntegerLayer, IntegerNetwork
from ouroboros.specs.ranges import Box, ends_of
from ouroboros.task import Task
from ouroboros.train.draft import Draft, Weights
from ouroboros.train.limits import significant

_MOST_BITS = 15  # Of a weight, without its sign.
_FEWEST_BITS = 8  # With fewer, it is better to drop bits between layers.
_FEWEST_BITS_FOR_TOLERANCE_0 = 4
_ROOM = 1 - 2.0**-20  # For the checker's slack.


@dataclass(frozen=True, eq=False)
class Quantised:
    network: IntegerNetwork
    grids: list[Floats]  # For each weight under training, the step between its possible values.


def confirm_quantisable(task: Task) -> None:
    if task.activation != "relu":
        raise InputError(f"integer arithmetic has no {task.activation}: use relu, or float32")
    if max(len(task.specs.inputs), *task.widths, len(task.specs.outputs)) > integers.MAX_WIDTH:
        raise InputError(f"an integer network is at most {integers.MAX_WIDTH} wide")
    sizes = np.abs(ends_of(task.specs.inputs)).max(axis=0)
    for name, size in zip(task.specs.inputs, sizes, strict=True):
        if size > integers.MAX_FIXED_INPUT / 2:
            raise InputError(f"in integer arithmetic, the range of {name} must be within 2^50")


def shipped(task: Task, draft: Draft, arithmetic: str) -> AnyNetwork:
    return quantised(task, draft).network if arithmetic == "int" else draft.network()


def quantised(task: Task, draft: Draft) -> Quantised:
    found = _Quantiser(task, draft).run()
    network, domain = found.network, task.specs.inputs
    if draft.limits and draft.limits.stated:
        ending = draft.limits.whole_ending(network.layers[-1], network.output_bits)
        network = replace(network, layers=(*network.layers[:-1], *ending))
    if encoder := draft.encoder:
        bits = _input_bits(domain)
        tables = [
            _whole_table(table, int(own), network.centre[at], network.input_shifts[at])
            for table, own, at in zip(encoder.tables, bits, encoder.columns, strict=True)
        ]
        inner = network.layers, network.output_bits
        network = IntegerNetwork(domain, bits, 0 * bits, 0 * bits, *inner, Encoder(tables))
    return replace(found, network=network)


def _input_bits(domain: Box) -> Indices:
    """They depend on the domain alone, so that a host's code outlasts retraining."""
    size = np.maximum(np.abs(ends_of(domain)).max(axis=0), 2.0**-60)
    whole = [side.integer for side in domain.values()]
    return np.where(whole, 0, np.maximum(40 - _log2_above(size), 0))


def _whole_table(table: Table, bits: int, centre: Indices, shifts: Indices) -> Table:
    """With its features centred and shifted, as the layers expect them."""
    fixed = fixed_point(table.knots, bits).clip(-(2**51), 2**51)
    knots, rows = np.unique(fixed, return_index=True)
    values = (table.values[np.append(rows, -1)] - centre) >> shifts
    return Table(knots.astype(np.float64), values.astype(np.int32), table.double, bits)


class _Quantiser:
    """Of the layers alone."""

    def __init__(self, task: Task, draft: Draft) -> None:
        self._domain = draft.encoder.domain if draft.encoder else task.specs.inputs
        self._draft, self._scaling, self._output_bits = draft, draft.scaling, task.output_bits
        self._ends = ends_of(self._domain)
        # Signed weights are monotone whatever is dropped.
        orders = (spec.order for spec in task.specs.specs if spec.order and not draft.signs)
        self._tolerances = [order.most_fall for order in orders]

    def run(self) -> Quantised:
        found = self._finest(self._draft.layers)
        *hidden, last = found.network.layers
        bits = finest = found.network.output_bits
        if (limits := self._draft.limits) and limits.stated:  # Their last sum holds both ends.
            size = (np.abs(limits.high) + limits.high - limits.low).max(initial=2.0**-60)
            finest = min(finest, 23 - int(_log2_above(size)))
        wanted = finest if self._output_bits is None else self._output_bits
        if not bits + last.shift - integers.MAX_SHIFT <= wanted <= finest:
            raise InputError(
                f"with output_bits = {wanted} the outputs do not fit; try {finest - 2}"
            )
        layers = (*hidden, replace(last, shift=last.shift + bits - wanted))
        return replace(found, network=replace(found.network, layers=layers, output_bits=wanted))

    def _finest(self, layers: Weights) -> Quantised:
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
        point = _input_bits(self._domain)
        step = np.maximum(self._scaling.scale / 2 ** (bits + 2), np.ptp(self._ends, axis=0) / 2**36)
        shift = np.clip(_log2_above(step) + point, 0, 51)
        centre = self._scaling.centre
        centre = centre if self._draft.encoder else np.clip(centre, *self._ends)
        return point, shift, np.round(np.ldexp(centre, point)).astype(np.int64)

    def _attempt(self, layers: Weights, bits: int, exact: bool) -> Quantised | None:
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
            weight, bias = significant(weight / grids[-1]), significant(np.ldexp(bias, -power))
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
        network = IntegerNetwork(self._domain, point, shifts, centre, tuple(done), -power)
        return Quantised(network, grids)


def _shift_for(size: float, after: tuple[Floats, Floats], power: int, bits: int, last: bool) -> int:
    """Leaves the next layer room for its sums, and the last for outputs of different scales."""
    most = 2.0 ** (59 - (24 if last else bits)) / after[0].shape[1]
    return int(_log2_above(max(size / most, 2.0 ** (-24 - power), 1)))


def _log2_above(values: Floats | float) -> Indices:
    return np.asarray(np.ceil(np.log2(values)), np.int64)
