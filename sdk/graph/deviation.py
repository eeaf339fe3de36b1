"""How far a source's sums can be from those of its float32 copy, so that one proof covers both.

The proof takes each sum to be W h + b + e, with the copy's W and b, for every e up to a rounding
term. The source's sum has that form too, where e holds its own rounding and what rounding its
numbers to float32 changed. This file bounds that e by share * (|W| |h| + |b|) + amount.
"""

from dataclasses import dataclass, replace

import numpy as np

from ouroboros.arrays import Flags, Floats, to_float32
from ouroboros.errors import InputError
from ouroboros.graph.dense import FLOAT32_UNIT, Layer, identity, share_lost
from ouroboros.graph.network import Network, forward, is_binary, is_ternary
from ouroboros.graph.regrouping import regrouped_nodes, repeated_rows
from ouroboros.graph.source import DOUBLE_UNIT, USE_CONVERT, Source, Stage, Step
from ouroboros.graph.sparse import Pair, Sparse

_TINY = float(np.finfo(np.float32).tiny)


@dataclass(frozen=True, eq=False)
class _Sums:
    """The source's values are within share * |weight| @ |h| + amount of weight @ h + bias. They are
    whole multiples of `grid`, where that is above 0, and then at most `size`."""

    weight: Floats
    bias: Floats
    share: Floats
    amount: Floats
    grid: Floats
    size: Floats


def covering(source: Source, rounds: bool) -> Network:
    """The copy, with the deviations under which a proof about it holds for the source too."""
    try:
        return _covering(source, rounds)
    except InputError as error:
        raise InputError(f"{error}; {USE_CONVERT}") from None


def _covering(source: Source, rounds: bool) -> Network:
    if rounds and (short := sorted(source.types - {"float32", "float64"})):
        raise InputError(f"it computes in {short[0]}, whose rounding the proof does not cover")
    copy, layers = source.network, list[Layer]()
    keeps_order = not (rounds and source.batch_matters)

    def through(k: int, layer: Layer, errors: Floats) -> Floats:
        """The source's values are within a share and an amount of the copy's: (2, values)."""
        nonlocal keeps_order
        stage, amount = source.stages[k], errors[1]
        share, read = map(
            float,
            errors[:, layer.columns if isinstance(layer, Sparse) else ...]
            .reshape(2, -1)
            .max(axis=1),
        )
        bend, passed_on = source.activation_errors(k, rounds)
        if not np.isfinite(passed_on):
            raise InputError(f"no error is known for the {layer.activation} of other runtimes")
        after_sign = k > 0 and copy.nodes[k - 1].activation == "sign"
        between_signs = after_sign and layer.activation == "sign"
        deviation = None
        if isinstance(layer, Pair):
            if share or read or bend:  # The importer puts a node between, which takes those up.
                raise InputError(f"the operands of layer {k + 1} are not the source's own")
        elif between_signs or bend or read or not _is_plain(layer, stage, share):
            with np.errstate(all="ignore"):
                sums = _followed(stage, share, amount, after_sign, source.unit(rounds))
                deviation = _against(layer, sums, bend, source.unit(rounds))
            # A weight that became 0 may have had the wrong sign.
            keeps_order &= not (_as_matrix(sums.weight)[layer.weight == 0]).any()
            if not (deviation < 2.0**126).all():
                raise InputError(f"the steps that make layer {k + 1} cancel or overflow")
            if between_signs:
                if not _only_scales(stage, rounds):
                    _confirm_same_signs(k, layer, copy.nodes[k - 1], deviation)
                deviation = None
        if passed_on and layer.curve.bends:  # Where the copy is flat, the source must be so too.
            moved = np.outer(np.ones(len(layer.bias)), [0, 2 * passed_on])
            deviation = moved if deviation is None else deviation + moved
        layers.append(_with(layer, deviation))
        keeps_order &= not (rounds and layer.curve.foreign_error)
        return np.outer([0, passed_on], np.ones(len(layer.bias)))

    amount = forward(copy, _input_errors(source, rounds), through)[1]
    if amount.any():  # Only a sum can deviate, so the outputs pass through one more layer.
        same, last = Layer(identity(len(amount)), np.zeros(len(amount))), layers[-1].curve
        if last.foreign_error and source.curves_stay_in_range:
            same = Layer(same.weight, same.bias, "clip", last.limits)
        layers.append(_with(same, np.c_[0 * amount, amount]))
    if rounds and not is_binary(copy):
        for k in np.flatnonzero(regrouped_nodes(layers, len(copy.centre))).tolist():
            layers[k] = _inexact(layers[k], np.ones(len(layers[k].bias), bool))
        layers[-1] = _inexact(layers[-1], repeated_rows(layers[-1]))
    return Network(layers, copy.centre, keeps_order=keeps_order)


def _inexact(layer: Layer, rows: Flags) -> Layer:
    """Any deviation keeps a proof from taking a sum as exact. Its rounding term stays as it is."""
    if not rows.any():
        return layer
    least = to_float32(np.outer(rows, [0, _TINY]))
    return replace(
        layer, deviation=np.maximum(least, 0 if layer.deviation is None else layer.deviation)
    )


def _input_errors(source: Source, rounds: bool) -> Floats:
    """The copy rounds an input x, and then x - centre. The source may do neither, or round the
    centre in its own way. As a share of the copy's value h and an amount, since |x| is about
    |h + centre|."""
    centre = np.abs(source.network.centre.astype(np.float64))
    split_centre = centre.any() and any(
        isinstance(node, Sparse) or (stage.steps and stage.steps[0].only_shifts)
        for k, (node, stage) in enumerate(zip(source.network.nodes, source.stages, strict=True))
        if k == 0 or (not node.follows and node.reads(0).min() < len(centre))
    )
    same = not rounds or (source.types == {"float32"} and not split_centre)
    return np.asarray(np.array([np.full(len(centre), 4), 3 * centre]) * FLOAT32_UNIT * (not same))


def _as_matrix(weight: Floats) -> Floats:
    return np.diag(weight) if weight.ndim == 1 else weight


def _is_plain(layer: Layer, stage: Stage, share: float) -> bool:
    """Whether the source has the very same sum, so that the layer's own rounding term covers it.
    It has not if what it reads is off by a `share`, since a proof may take a sum as exact."""
    (step, *more) = stage.steps or [Step(np.ones(len(layer.bias)))]
    return (
        not more
        and not share
        and step.is_plain
        and np.array_equal(step.matrix, layer.weight)
        and np.array_equal(step.offset, layer.bias)
    )


def _followed(stage: Stage, share: float, amount: Floats, after_sign: bool, unit: float) -> _Sums:
    ones = np.ones(len(amount))
    sums = _Sums(ones, 0 * ones, share * ones, amount, ones * after_sign, ones)
    for step in stage.steps:
        sums = _after(step, sums, unit)
    return sums


def _after(step: Step, sums: _Sums, unit: float) -> _Sums:
    """The step scales the error so far, and adds a share of the sizes of its terms. Since only one
    step is a matrix, |step.weight| @ |sums.weight| is the size of the new weights."""
    sizes, is_matrix = np.abs(step.weight), step.weight.ndim == 2
    if unit == FLOAT32_UNIT and not is_matrix and ((sizes > 0) & (sizes < _TINY)).any():
        raise InputError("it scales by a number below 1e-38")
    times = step.times
    size = times(sizes, sums.size) + np.abs(step.offset)
    roundings, grid = _roundings(step, sums.grid, size)
    lost = share_lost(roundings, unit)
    carried = times(sizes, sums.amount)
    constants = times(sizes, np.abs(sums.bias)) + np.abs(step.offset) + step.cancelled
    amount = carried + lost * (carried + constants) + (lost > 0) * step.underflow(unit)
    before = sums.share.max() if is_matrix else sums.share
    weight = step.weight  # A sparse step is the first.
    if step.columns is None:
        weight = sums.weight * (weight[:, None] if sums.weight.ndim == 2 else weight)
    bias = times(step.weight, sums.bias) + step.offset
    return _Sums(weight, bias, before + lost + before * lost, amount, grid, size)


def _roundings(step: Step, grid: Floats, size: Floats) -> tuple[Floats, Floats]:
    """For each value, and its new grid. Small multiples of one power of two add up exactly, as the
    sums between two signs do. One bias that is off their grid is only ever rounded to coarser and
    coarser ones, which together lose less than two roundings of the whole sum."""
    if step.more_roundings or not grid.any():
        return np.full(len(size), float(step.roundings)), np.zeros(len(size))
    lowest = _lowest_bits(step.weight)
    products = grid.min() * lowest.min(axis=1) if lowest.ndim == 2 else grid * lowest
    with_bias = np.minimum(products, _lowest_bits(step.offset))

    def exact_on(steps: Floats) -> Flags:
        return (steps > _TINY) & (size < 2.0**24 * steps)

    roundings = np.where(exact_on(with_bias), 0.0, np.where(exact_on(products), 3, step.roundings))
    return roundings, np.where(exact_on(with_bias), with_bias, 0)


def _lowest_bits(values: Floats) -> Floats:
    """The largest power of two that divides each; for 0, a large one."""
    fraction, exponent = np.frexp(np.abs(values))
    whole = np.ldexp(fraction, 53).astype(np.int64)
    return np.where(values == 0, 2.0**100, np.ldexp(1.0 * (whole & -whole), exponent - 53))


def _against(layer: Layer, sums: _Sums, bend: float, unit: float) -> Floats:
    """(neurons, 2): the share and the amount. The checker adds a term for weights below 2^-126."""
    weight, ours = _as_matrix(sums.weight), layer.weight.astype(np.float64)
    scale = np.ones(len(ours))
    if layer.activation == "sign":  # The copy may have divided a row by a number above 0.
        largest = np.abs(ours).max(axis=1)
        scale = np.where(largest > 0, np.abs(weight).max(axis=1) / largest, 1)
    change = np.where(np.abs(ours) >= _TINY, np.abs(weight / scale[:, None] / ours - 1), 0)
    changed, amount = change.max(axis=1), sums.amount / scale
    amount += np.abs(sums.bias / scale - layer.bias)
    share = sums.share + changed + sums.share * changed
    if layer.curve.roundings or bend:  # Its value is the exact one of a sum that moved.
        bend += float(share_lost(layer.curve.roundings + 1, unit))
        share, amount = share + bend + share * bend, amount * (1 + bend)
    deviation = np.c_[share, amount]
    # For this function's own rounding, except where it found that there is none at all.
    own = 8 * DOUBLE_UNIT * np.c_[np.ones(len(share)), 0 * share]
    return np.asarray(deviation * (1 + 2.0**-20) + own * deviation.any(axis=1)[:, None])


def _only_scales(stage: Stage, rounds: bool) -> bool:
    """Whether it is an exact sum of signs, times factors. Those change no sign, and keep a 0."""
    matrix, *factors = stage.steps or [Step(np.ones(1))]
    if (
        matrix.weight.ndim != 2
        or not is_ternary(matrix.weight)
        or (rounds and matrix.more_roundings)
    ):
        return False
    sizes = np.abs(np.cumprod([each.weight for each in factors], axis=0))
    has_constants = any(each.offset.any() or np.any(each.cancelled) for each in stage.steps)
    return not has_constants and bool((sizes > 2.0**-100).all())


def _confirm_same_signs(k: int, layer: Layer, before: Layer, deviation: Floats) -> None:
    """Between two signs a sum is a whole number plus the bias, and the proof takes it as exact. So
    the source agrees unless a sum that can occur is within the deviation of 0."""
    count = np.count_nonzero(layer.weight, axis=1)
    bias, step = layer.bias.astype(np.float64), 2 if before.parameters[0] else 1
    nearest = np.clip(count + step * np.round((-bias - count) / step), -count, count)
    error = deviation[:, 0] * (count + np.abs(bias)) + deviation[:, 1]
    if (unsure := (error > 0) & (np.abs(nearest + bias) <= error)).any():
        raise InputError(
            f"rounding decides the sign of neuron {unsure.argmax() + 1} of layer {k + 1}: its "
            "threshold is too near a sum that can occur"
        )


def _with(layer: Layer, deviation: Floats | None) -> Layer:
    if deviation is None:
        return layer
    stored = np.nextafter(to_float32(deviation), np.float32(np.inf)) * (deviation > 0)
    return replace(layer, deviation=stored)
