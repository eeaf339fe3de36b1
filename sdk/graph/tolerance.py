"""The tolerance of a monotonicity spec that states none."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from decimal import ROUND_FLOOR, Context, Decimal

import numpy as np

from ouroboros import _runtime
from ouroboros.errors import Rejected
from ouroboros.graph.integers import AnyNetwork, IntegerNetwork
from ouroboros.specs.decimals import spell
from ouroboros.specs.form import MOST_DEFAULT_TOLERANCE, Order
from ouroboros.specs.ranges import Box, ends_of, spread_over
from ouroboros.specs.spec_set import SpecSet
from ouroboros.specs.text import to_text

_POINTS = 1024


def default_tolerance(
    network: AnyNetwork, specs: SpecSet, boxes: Sequence[Box], order: Order
) -> Decimal:
    return min(_on_one_box(network, specs, box, order) for box in boxes)


def _on_one_box(network: AnyNetwork, specs: SpecSet, box: Box, order: Order) -> Decimal:
    """At most a thousandth of the output's range on the spec's box. The range is that of fixed
    sample points, so it can only be too small, which makes the spec stricter."""
    low, high = ends_of(specs.box(box))
    points = spread_over(low - (high - low) / 8, high + (high - low) / 8, _POINTS).clip(low, high)
    ways = np.array([order.directions.get(name, 0) for name in specs.inputs])
    for row, way in enumerate((ways, -ways)):  # Where a monotone output is highest and lowest.
        points[row] = np.where(way > 0, high, np.where(way < 0, low, points[row]))
    points = np.where([side.integer for side in specs.inputs.values()], points.round(), points)
    points[:, [not side.present for side in specs.box(box).values()]] = np.nan
    run = network.over(specs) if isinstance(network, IntegerNetwork) else network
    columns = [specs.outputs.index(name) for name in order.terms]
    with np.errstate(all="ignore"):
        outputs = run(points)[:, columns] @ np.array(list(order.terms.values()), np.float64)
    outputs = outputs[np.isfinite(outputs)]
    spread = float(np.ptp(outputs)) if len(outputs) else 0.0
    thousandth = Context(prec=3, rounding=ROUND_FLOOR).divide(Decimal(spread), 1000)
    return min(thousandth, MOST_DEFAULT_TOLERANCE)


def unstated(specs: SpecSet) -> Iterator[tuple[int, Order]]:
    """The monotonicity specs with no tolerance, and their positions."""
    for position, spec in enumerate(specs.specs):
        if spec.order and spec.order.tolerance is None:
            yield position, spec.order


def with_tolerances(specs: SpecSet, network: AnyNetwork) -> SpecSet:
    every = list(specs.specs)
    if (len(specs.inputs), len(specs.outputs)) != (network.widths[0], network.widths[-1]):
        return specs  # The search says what is wrong.
    for position, order in unstated(specs):
        found = default_tolerance(network, specs, every[position].when, order)
        every[position] = every[position].but(order=replace(order, tolerance=found))
    return replace(specs, specs=tuple(every)) if any(unstated(specs)) else specs


def implies(proved: SpecSet, required: str, found: Sequence[float] = ()) -> bool:
    """Whether a bundle of these specs would meet that requirement. `found` is as `Model.proved`."""
    try:
        _runtime.confirm_implied(to_text(proved), found, required)
    except _runtime.Error:
        return False
    return True


def confirm_defaults_met(
    required: SpecSet, own: SpecSet, network: AnyNetwork, proved: Sequence[float]
) -> None:
    """The runtime has held a requirement with no tolerance to the most that it can get. This holds
    it to what it gets on the box of each proved spec that can have implied it."""
    wanted = ((k, order, box) for k, order in unstated(required) for box in required.at(k).when)
    for position, needs, when in wanted:
        allowed, kept = default_tolerance(network, required, [when], needs), []
        for has, found in zip(own.specs, proved, strict=False):
            if has.order and has.order.output == needs.output:
                gets = default_tolerance(network, own, has.when, has.order)
                kept += [has] * (found <= gets)
            elif has.fall:
                kept += [has] * (found <= allowed)
        asked = required.only(required.at(position).but(when=(when,)))
        if not (kept and implies(own.only(*kept), to_text(asked), [0.0] * len(kept))):
            raise Rejected(
                f"the required {required.label(position)} states no tolerance, so it gets "
                f"{spell(allowed)}, a thousandth of the output's range; the bundle proves only a "
                "larger one. State the tolerance that you accept",
                "requirement",
            )
