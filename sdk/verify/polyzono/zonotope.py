"""A sparse polynomial zonotope. Every operation encloses its exact result, in spite of rounding."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ouroboros.arrays import Flags, Floats, Indices
from ouroboros.verify import _polynomials

_TINY = 1e-150
_NONE = np.zeros(0, np.bool_)


def slack(operations: int) -> float:
    """What doubles can lose in a chain of operations, as a share of the sizes of its terms."""
    return (operations + 8) * 2.0**-52


class Stopped(Exception):
    """The time is up, or some other limit is reached."""


class Factors:
    """Hands out unknowns between -1 and 1. Zonotopes that are combined must share one of these."""

    def __init__(self) -> None:
        self.used = 0

    def new(self, count: int) -> NDArray[np.uint32]:
        """Their monomials, which sort after all earlier ones."""
        if self.used + count >= 2**24 - 1:
            raise Stopped("it needs more than 2^24 factors")
        monomials = np.zeros((count, _polynomials.FACTORS), np.uint32)
        monomials[:, 0] = (self.used + 1 + np.arange(count)) << 8 | 1
        self.used += count
        return monomials


class Zonotope(NamedTuple):
    """The sum of generator * monomial, give or take `rest`, for all values of the factors.

    A monomial is a row of words `factor << 8 | power`, the highest first, and then zeros. Rows are
    sorted and distinct, and the first is the constant. Generators that depend on no other are those
    with a factor of their own, and `rest`.
    """

    monomials: NDArray[np.uint32]
    generators: Floats  # (terms, dimensions)
    rest: Floats

    @staticmethod
    def around(centre: ArrayLike, radius: Floats | float = 0) -> "Zonotope":
        """Either may have been rounded."""
        middle = np.array(centre, np.float64, ndmin=1)
        rest = radius + slack(0) * (np.abs(middle) + radius) + _TINY
        return Zonotope(np.zeros((1, _polynomials.FACTORS), np.uint32), middle[None], rest)

    @staticmethod
    def between(low: Floats, high: Floats) -> "Zonotope":
        return Zonotope.around(low / 2 + high / 2, high / 2 - low / 2)

    @property
    def terms(self) -> int:
        return len(self.monomials)

    def size(self) -> Floats:
        """At least the size of any point, and of any partial sum."""
        size: Floats = np.abs(self.generators).sum(axis=0) + self.rest
        return size * (1 + slack(self.terms))

    def boxed(self) -> "Zonotope":
        return self.keeping(_NONE)

    def range(self) -> tuple[Floats, Floats]:
        _, (middle,), radius = self.boxed()
        return middle - radius, middle + radius

    def keeping(self, terms: Flags) -> "Zonotope":
        return Zonotope(*_polynomials.keeping(self, terms))

    def without_factors_after(self, used: int) -> "Zonotope":
        return self.keeping(self.monomials[:, 0] >> 8 <= used)

    def reduced(self, most: int, weights: Floats | None = None) -> "Zonotope":
        """Order reduction: all but the largest generators go to the rest."""
        if self.terms <= most + 1:
            return self
        sizes = np.abs(self.generators[1:]) @ (
            np.ones(len(self.rest)) if weights is None else weights
        )
        kept = np.zeros(self.terms, np.bool_)
        kept[1 + np.argpartition(-sizes, most)[:most]] = True
        return self.keeping(kept)

    def lifted(self, factors: Factors) -> "Zonotope":
        """Gives the rest factors of its own, so that it can cancel later. Mere slack stays."""
        worth = self.rest > 1e-11 * self.size() + 1e-100
        new = np.zeros((int(worth.sum()), len(worth)))
        new[np.arange(len(new)), np.flatnonzero(worth)] = self.rest[worth]
        monomials = np.concatenate([self.monomials, factors.new(len(new))])
        return Zonotope(monomials, np.concatenate([self.generators, new]), self.rest * ~worth)

    def mapped(self, matrix: Floats, offset: ArrayLike = 0) -> "Zonotope":
        """matrix @ self + offset. Their entries may have been rounded."""
        generators, lost = self.generators @ matrix.T, slack(len(self.rest))
        generators[0] += offset
        rest = np.abs(matrix) @ (self.rest + lost * self.size()) + lost * np.abs(offset)
        return Zonotope(self.monomials, generators, rest * (1 + lost) + _TINY)

    def scaled(self, factor: ArrayLike, offset: ArrayLike = 0) -> "Zonotope":
        """The same, for a diagonal matrix."""
        generators = self.generators * np.asarray(factor)
        generators[0] += offset
        rest = np.abs(factor) * (self.rest + slack(0) * self.size()) + slack(0) * np.abs(offset)
        return Zonotope(self.monomials, generators, rest + _TINY)

    def widened(self, radius: ArrayLike) -> "Zonotope":
        return self._replace(rest=(self.rest + np.asarray(radius)) * (1 + slack(0)))

    def times(self, other: "Zonotope", most_pairs: int, negligible: float = 1e-12) -> "Zonotope":
        """In each dimension. Only the largest products of generators stay out of the rest."""
        return Zonotope(*_polynomials.product(self, other, most_pairs, negligible))

    def polynomial(self, coefficients: Floats, most: int) -> "Zonotope":
        """By Horner's rule, with (order + 1, dimensions) coefficients from the constant up."""
        value = self.scaled(coefficients[-1], coefficients[-2])
        for coefficient in coefficients[-3::-1]:
            value = value.times(self, most).reduced(most).scaled(1, coefficient)
        return value

    def projected(self, dimensions: Sequence[int] | Indices | slice) -> "Zonotope":
        generators = self.generators[:, dimensions]
        used = np.asarray(generators.any(axis=1))
        used[0] = True
        return Zonotope(self.monomials[used], generators[used], self.rest[dimensions])

    def apart(self) -> "list[Zonotope]":
        return [self.projected([k]) for k in range(len(self.rest))]


def weighted_sum(parts: Sequence[Zonotope], weights: Sequence[float] | None = None) -> Zonotope:
    return Zonotope(*_polynomials.weighted_sum(parts, weights or [1] * len(parts)))


def together(parts: Sequence[Zonotope]) -> Zonotope:
    """The Cartesian product, with the factors in common."""
    ends = np.cumsum([0, *(len(part.rest) for part in parts)])
    padded = []
    for part, start, end in zip(parts, ends, ends[1:], strict=False):
        generators, rest = np.zeros((part.terms, ends[-1])), np.zeros(ends[-1])
        generators[:, start:end], rest[start:end] = part.generators, part.rest
        padded.append(Zonotope(part.monomials, generators, rest))
    return weighted_sum(padded)
