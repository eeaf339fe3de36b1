"""Which of the initial ranges matter to an enclosure. It only guides the splitting."""

import numpy as np

from ouroboros.arrays import Flags, Floats
from ouroboros.verify.polyzono.zonotope import Zonotope


class Influence:
    """`start` is the initial box, with the first factors, and then the time."""

    def __init__(self, start: Zonotope) -> None:
        spans = start.generators[1:, :-1] != 0
        self._factors = np.arange(1, start.terms) @ spans  # That of each range, or 0.
        self._in_outputs: list[Floats] = []
        self._in_margin = np.zeros(len(self._factors))

    def note_outputs(self, outputs: Zonotope) -> None:
        self._in_outputs.append(self._shares(outputs))

    def note_open_margin(self, values: Zonotope) -> None:
        self._in_margin = self._shares(values)

    def total(self, state: Zonotope) -> Floats:
        """For each range, the sum of its shares in the controller's outputs, in the margin that was
        not shown, and in the terms of the latest `state` that are not linear."""
        is_bent = (state.monomials[:, 0] & 255 > 1) | (state.monomials[:, 1] > 0)
        in_outputs = np.mean(self._in_outputs, axis=0) if self._in_outputs else 0
        return np.asarray(
            np.nan_to_num(in_outputs + self._in_margin + self._shares(state, is_bent))
        )

    def _shares(self, given: Zonotope, terms: Flags | bool = True) -> Floats:
        """Of each range, in those terms. They add up to 1, or are all 0."""
        sizes = np.nan_to_num(np.abs(given.generators) / given.boxed().rest).sum(axis=1) * terms
        factors, count = given.monomials >> 8, len(self._factors)
        early = np.where(factors <= count, factors, 0)
        totals = np.bincount(early.ravel(), np.repeat(sizes, early.shape[1]), count + 1)
        shares = totals[self._factors] * (self._factors > 0)
        return np.asarray(shares / (shares.sum() or 1))
