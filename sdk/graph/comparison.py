"""Runs an imported network beside its source. A check on the importers, and no part of a proof."""

import numpy as np

from ouroboros.arrays import Flags, Float32s, Floats, to_float32
from ouroboros.errors import InputError
from ouroboros.graph.dense import Layer
from ouroboros.graph.network import Network, forward, is_binary
from ouroboros.graph.source import Source
from ouroboros.graph.sparse import Pair
from ouroboros.specs.ranges import spread_over

_SPREADS = np.repeat((0.01, 0.3, 1.0, 30.0), 6)[:, None]
_ROWS_IN_DOMAIN = 32


def _samples(network: Network, domain: Floats | None) -> Float32s:
    """Around the centre, and inside the domain."""
    ones = np.ones(len(network.centre))
    rows = network.centre + _SPREADS * spread_over(-2 * ones, 2 * ones, len(_SPREADS))
    if domain is not None and domain.shape == (2, len(ones)):
        low, high = domain
        inside = spread_over(low - (high - low) / 8, high + (high - low) / 8, _ROWS_IN_DOMAIN)
        rows = np.vstack([inside.clip(low, high), low, high, rows])
    limit = np.finfo(np.float32).max
    return to_float32(rows.clip(-limit, limit))


def _reach(network: Network, rows: Float32s) -> tuple[Floats, Floats]:
    """For each output, the size of the terms whose rounding reaches it, added up as independent
    errors. For each row, the largest sum of terms anywhere."""
    largest = np.abs(rows).max(axis=1).astype(np.float64)

    def through(_: int, node: Layer, read: Floats) -> Floats:
        (values, squares), weight, curve = read, node.weight.astype(np.float64), node.curve
        sums = node.sums(values)
        if isinstance(node, Pair):
            (a, b), (of_a, of_b), terms = (
                node.operands(values),
                node.operands(squares),
                np.abs(sums),
            )
            squares = (
                of_a * b**2 + of_b * a**2 + of_a * of_b * 2.0**-30
                if node.op == "product"
                else of_a + of_b
            )
        else:
            terms = node.times(np.abs(weight), np.abs(values) + 1) + np.abs(node.bias)
            squares = node.times(weight**2, squares)
        squares, values = squares + terms**2, curve(sums)
        if curve.bends is None:
            near = 2.0**-15 * np.sqrt(squares)
            slopes = curve.steepness_over(sums - near, sums + near)
            squares = squares * slopes**2 + 1 + values**2
        for each in (terms, np.abs(values), squares**0.5 * 2.0**-30):
            np.maximum(largest, each.max(axis=1), out=largest)
        return np.array([values, squares * (node.activation != "sign")])

    centred = rows.astype(np.float64) - network.centre
    return np.sqrt(forward(network, np.array([centred, 0 * centred]), through)[1]), largest


def _clear_of_thresholds(network: Network, rows: Float32s, share: float) -> Flags:
    """Rows on which rounding does not decide a sign of the first layer."""
    values, layer = rows.astype(np.float64) - network.centre, network.layers[0]
    terms = (np.abs(values) + np.abs(network.centre)) @ np.abs(layer.weight.T) + np.abs(layer.bias)
    return np.asarray((np.abs(values @ layer.weight.T + layer.bias) >= share * terms).all(axis=1))


def compare(source: Source, domain: Floats | None) -> None:
    """`domain` has the low ends and the high ends of the inputs. It does nothing unless something
    can run the source."""
    if not source.runs:
        return
    network, name, half = source.network, source.runner, "float16" in source.types
    share, limit = (2**-7, 2**15) if half else (2**-15, 2**127)
    rows = _samples(network, domain)
    rows[:, source.whole] = rows[:, source.whole].clip(-(2**30), 2**30).round()
    with np.errstate(all="ignore"):
        if half:
            rows = rows.astype(np.float16).astype(np.float32)
        reach, largest = _reach(network, rows)
        safe = largest < limit  # An overflow depends on the order of a sum.
        if is_binary(network):
            safe &= _clear_of_thresholds(network, rows, share / 32)
        if not safe.any():
            return
        ours, theirs = network(rows[safe]), source.runs[0](rows[safe].astype(np.float64))
        if ours.shape != theirs.shape:
            raise InputError(f"the import has {ours.shape[1]} outputs, {name} {theirs.shape[1]}")
        wrong = ~(np.abs(ours - theirs) <= share * reach[safe] + np.finfo(np.float32).tiny)
    if wrong.any():
        row, column = np.argwhere(wrong)[0]
        raise InputError(
            f"the import disagrees with {name}: on a sample input, output {column + 1} is "
            f"{ours[row, column]:.7g} and not {theirs[row, column]:.7g}"
        )
