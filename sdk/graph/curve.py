"""An activation, as the SDK sees it. Each has a file in curves/."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from decimal import Context, Decimal, getcontext, localcontext
from fractions import Fraction
from typing import ClassVar, NamedTuple

import numpy as np

from ouroboros.arrays import Floats
from ouroboros.errors import InputError


class OnnxNode(NamedTuple):
    op: str
    attributes: Mapping[str, float] = {}
    constants: Mapping[str, float] = {}  # Its further inputs.
    with_sums: bool = False  # Whether the argument of the whole curve is one of those.


class Curve(ABC):
    """The defaults promise nothing, so a curve gets only the proofs and exports that it earns."""

    parameter_count: ClassVar[int] = 0
    keeps_order: ClassVar[bool] = False  # It never falls, as it is and as the runtime computes it.
    # The runtime's value is within `error` of the true one, for a sum with that many more
    # roundings. Another runtime's is taken to be within `foreign_error`.
    error: ClassVar[float] = 0.0  # See also `error_over`.
    roundings: ClassVar[int] = 0
    foreign_error: ClassVar[float] = math.inf
    # Its ONNX node, whose attributes are its parameters, with their defaults; and its module and
    # function in torch. The importers read these, unless they have a rule of their own.
    onnx: ClassVar[OnnxNode | None] = None
    torch: ClassVar[tuple[str, str] | None] = None

    limits = (-math.inf, math.inf)  # Of its true values.
    bends: tuple[float, ...] | None = None  # If it is linear between some points: those.

    def __init__(self, *parameters: float) -> None:
        """They are float32 numbers. It raises InputError for any that it cannot take."""
        self.parameters = parameters

    @abstractmethod
    def __call__(self, sums: Floats) -> Floats:
        """In doubles, and so not the runtime's bits. It is off by a share of 2^-52 if it has
        `bends`, and otherwise by 2^-48 (1 + its size)."""

    @abstractmethod
    def exact(self, z: Fraction, digits: int) -> Fraction:
        """With no error if it has `bends`, and otherwise to within 2 / 10^digits. It raises
        ArithmeticError where it is undefined."""

    steepness = math.inf  # At least the size of its slope, anywhere.

    def steepness_over(self, low: Floats, high: Floats) -> Floats:
        return np.full(np.shape(low), self.steepness)

    def image(self, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        """An end is no finite number if it may be undefined there."""
        if self.keeps_order:
            return self(low), self(high)
        middle, reach = (self(low) + self(high)) / 2, self.steepness * (high - low) / 2
        return middle - reach, middle + reach

    def error_over(self, low: Floats, high: Floats) -> Floats:
        """What the checker allows a computed value, for sums in that range."""
        return np.full(np.shape(low), self.error)

    def differs_by(self, given: Floats) -> tuple[float, float]:
        """From the same curve with the parameters that were `given`, before they were rounded: by a
        share of its argument, and by an amount."""
        if tuple(given) != self.parameters:
            raise InputError("float32 cannot hold the parameters of an activation")
        return 0, 0

    def onnx_nodes(self) -> Sequence[OnnxNode] | None:
        if self.onnx is None:
            return None
        named = zip(self.onnx.attributes, self.parameters, strict=True)
        return [OnnxNode(self.onnx.op, dict(named))]


class Bent(Curve):
    """max(z, leak * z), held between its limits."""

    foreign_error = 0.0
    leak = 1.0
    bends: tuple[float, ...] = (0.0,)
    steepness = 1.0

    def __call__(self, sums: Floats) -> Floats:
        return np.asarray(np.clip(np.maximum(sums, self.leak * sums), *self.limits))

    def exact(self, z: Fraction, digits: int) -> Fraction:
        (low, high), value = self.limits, z if z >= 0 else Fraction(self.leak) * z
        return Fraction(low) if value < low else Fraction(high) if value > high else value


class Smooth(Curve):
    """The error that the checker allows it also covers another runtime's version. It turns at most
    once."""

    error = error_share = 2.0**-20
    error_is_of_sum: ClassVar[bool] = True  # Or else that share is of its value.
    foreign_error = 0.0
    turn = 0.0

    @abstractmethod
    def in_decimals(self, z: Decimal) -> Decimal:
        """To about the precision of the context, less 40 digits."""

    def exact(self, z: Fraction, digits: int) -> Fraction:
        """The precision has room for sums, values and slopes of up to 10^80."""
        with localcontext(Context(digits + 200, Emin=-(10**8), Emax=10**8)):
            value = self.in_decimals(Decimal(z.numerator) / z.denominator)
            if not abs(value) < 10**40:
                raise OverflowError
            return Fraction(int(value.scaleb(digits)), 10**digits)

    def image(self, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        with np.errstate(all="ignore"):
            values = np.array([self(low), self(np.clip(self.turn, low, high)), self(high)])
        return values.min(axis=0), values.max(axis=0)

    def error_over(self, low: Floats, high: Floats) -> Floats:
        ends = (low, high) if self.error_is_of_sum else self.image(low, high)
        return np.asarray(self.error + self.error_share * np.abs(ends).max(axis=0))


def gate(u: Decimal) -> Decimal:
    """The sigmoid, with no overflow."""
    small = (-abs(u)).exp()
    return (small if u < 0 else 1) / (1 + small)


def decimal_pi() -> Decimal:
    """By the arithmetic-geometric mean, to the precision of the context."""
    a, b, t = Decimal(1), Decimal("0.5").sqrt(), Decimal("0.25")
    for k in range(getcontext().prec.bit_length()):
        a, b, t = (a + b) / 2, (a * b).sqrt(), t - 2**k * ((a - b) / 2) ** 2
    return (a + b) ** 2 / (4 * t)


class Logistic(Curve):
    """1 - scale + scale * sigmoid(scale * z)"""

    error = 2.0**-22
    foreign_error = 2.0**-20  # No runtime states one. This is what a verdict on a file allows.
    scale: ClassVar[int]
    steepness = 1.0

    def __call__(self, sums: Floats) -> Floats:
        half = self.scale / 2
        return np.asarray(1 - half + half * np.tanh(half * sums))

    def exact(self, z: Fraction, digits: int) -> Fraction:
        """Decimal rounds each step correctly, exp included."""
        flat = Fraction(3 * digits)
        z = min(max(self.scale * z, -flat), flat)
        with localcontext(Context(digits + 8, Emin=-(10**8), Emax=10**8)):
            value = (
                1 - self.scale + self.scale / (1 + (-Decimal(z.numerator) / z.denominator).exp())
            )
            return Fraction(int(value.scaleb(digits)), 10**digits)
