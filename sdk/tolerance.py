"""The tolerance of a monotonicity spec that states none."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from decimal import ROUND_FLOOR, Context, Decimal

import numpy as np

from ouroboros.decimals import spell
from ouroboros.errors import Rejected
from ouroboros.integers import AnyNetwork, IntegerNetwork
from ouroboros.ranges import ends_of, spread_over
from ouroboros.spec import MOST_DEFAULT_TOLERANCE, Monotonicity, SpecSet

_POINTS = 1024


def default_tolerance(network: AnyNetwork, specs: SpecSet, spec: Monotonicity) -> Decimal:
    """At most a thousandth of the output's range on the spec's box. The range is that of fixed
    sample points, so it can only be too small, which makes the spec stricter."""
    low, high = ends_of(specs.box(spec.when[0]))
    points = spread_over(low - (high - low) / 8, high + (high - low) / 8, _POINTS).clip(low, high)
    ways = np.array([spec.directions.get(name, 0) for name in specs.inputs])
    for row, way in enumerate((ways, -ways)):  # Where a monotone output is highest and lowest.
        points[row] = np.where(way > 0, high, np.where(way < 0, low, points[row]))
    points = np.where([side.integer for side in specs.inputs.values()], points.round(), points)
    run = network.over(specs) if isinstance(network, IntegerNetwork) else network
    outputs = run(points)[:, specs.outputs.index(spec.output)].astype(np.float64)
    outputs = outputs[np.isfinite(outputs)]
    spread = float(np.ptp(outputs)) if len(outputs) else 0.0
    thousandth = Context(prec=3, rounding=ROUND_FLOOR).divide(Decimal(spread), 1000)
    return min(thousandth, MOST_DEFAULT_TOLERANCE)


def unstated(specs: SpecSet) -> Iterator[tuple[int, Monotonicity]]:
    """The monotonicity specs with no tolerance, and their positions."""
    for position, spec in enumerate(specs.specs):
        if isinstance(spec, Monotonicity) and spec.tolerance is None:
            yield position, spec


def with_tolerances(specs: SpecSet, network: AnyNetwork) -> SpecSet:
    every = list(specs.specs)
    if (len(specs.inputs), len(specs.outputs)) != (network.widths[0], network.widths[-1]):
        return specs  # The search says what is wrong.
    for position, spec in unstated(specs):
        every[position] = replace(spec, tolerance=default_tolerance(network, specs, spec))
    return replace(specs, specs=tuple(every)) if any(unstated(specs)) else specs


def confirm_defaults_met(
    required: SpecSet, own: SpecSet, network: AnyNetwork, proved: Sequence[float]
) -> None:
    """The runtime has held a requirement with no tolerance to the most that it can get. This holds
    it to what it gets on the box of a proved spec that implies it."""
    for position, needs in unstated(required):
        box, allowed = required.box(needs.when[0]), Decimal(0)
        for has, found in zip(own.specs, proved, strict=False):
            if not isinstance(has, Monotonicity) or has.output != needs.output:
                continue
            sides = has.when[0].items()
            holds_box = all(s.low <= box[k].low and box[k].high <= s.high for k, s in sides)
            if holds_box and needs.directions.items() <= has.directions.items():
                allowed = default_tolerance(network, own, has)
                if found <= allowed:
                    break
        else:
            raise Rejected(
                f"the required {required.label(position)} states no tolerance, so it gets "
                f"{spell(allowed)}, a thousandth of the output's range; the bundle proves only a "
                "larger one. State the tolerance that you accept",
                "requirement",
            )
