"""A ball around a point, which narrows a reachability spec."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction

from ouroboros.errors import InputError, choice, place, unknown
from ouroboros.specs.decimals import EXACT, Number, exact
from ouroboros.specs.ranges import Box, Range


@dataclass(frozen=True, init=False)
class Ball:
    """The points within `radius` of `centre`, in the `norm` `linf` or `l2`. The centre has a number
    for every input: in their order, or by name."""

    centre: tuple[Decimal, ...] | Mapping[str, Decimal]
    radius: Decimal
    norm: str

    def __init__(
        self, centre: Iterable[Number] | Mapping[str, Number], radius: Number, norm: str
    ) -> None:
        with place("centre"):
            if isinstance(centre, Mapping):
                object.__setattr__(self, "centre", {k: exact(x) for k, x in centre.items()})
            elif isinstance(centre, Iterable) and not isinstance(centre, str):
                object.__setattr__(self, "centre", tuple(map(exact, centre)))
            else:
                raise InputError("expected a list of numbers, or a table of them by input name")
        with place("radius"):
            if exact(radius) < 0:
                raise InputError("it cannot be negative")
        object.__setattr__(self, "radius", exact(radius))
        object.__setattr__(self, "norm", choice("norm", norm, ["linf", "l2"]))

    def coordinates(self, inputs: Box) -> tuple[Decimal, ...]:
        """The centre, in the order of the inputs."""
        if not isinstance(self.centre, Mapping):
            if len(self.centre) != len(inputs):
                raise InputError(f"{len(self.centre)} numbers do not fit {len(inputs)} inputs")
            return self.centre
        if stranger := next((name for name in self.centre if name not in inputs), None):
            raise unknown("input", stranger, inputs)
        if missing := next((name for name in inputs if name not in self.centre), None):
            raise InputError(f"it has no number for {missing!r}")
        return tuple(self.centre[name] for name in inputs)

    def fitted_to(self, box: Box) -> tuple[Box, "Ball | None"]:
        """The part of a whole box that is near enough along each input, and the ball in canonical
        form; or None where that part says it all."""
        around = {}
        with place("centre"):
            centre = self.coordinates(box)
            for (name, side), x in zip(box.items(), centre, strict=True):
                # Fitting rounds the ends of whole numbers inwards, and must be safe to repeat.
                near = side.integer and side.low - 1 < x < side.high + 1
                if not (near or side.low <= x <= side.high):
                    raise InputError(f"{name} = {x} is outside its range {side}")
                low, high = EXACT.subtract(x, self.radius), EXACT.add(x, self.radius)
                with place(name):
                    around[name] = Range(max(low, side.low), min(high, side.high), side.integer)
        if self.norm != "l2" or not self.radius:
            return around, None
        gaps = (
            Fraction(x) - Fraction(min(max(Decimal(round(x)), side.low), side.high))
            for side, x in zip(box.values(), centre, strict=True)
            if side.integer
        )
        if sum(gap * gap for gap in gaps) > Fraction(self.radius) ** 2:
            raise InputError("it is empty: no point in it is whole along the integer inputs")
        return around, Ball(centre, self.radius, "l2")
