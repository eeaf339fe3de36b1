"""Looks for the setting with the least loss on rows it did not train on, one part at a time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from ouroboros.train.design import Setting

_FEWEST_STEPS = 100
_SHRINKS = 4.0**-7, 4.0**3
# The share of the loss that a change must save. What costs more, or is riskier, must save more.
_SOME, _CLEAR, _LARGE = 0.003, 0.01, 0.05
_PROMISING = 0.15  # After such a gain, the same part is tried again at once.

Changes: TypeAlias = Iterator[tuple[Setting, float]]  # Each with the share that it must save.


@dataclass(frozen=True)
class Room:
    """What may be chosen."""

    first: Setting
    sizes: Sequence[tuple[int, ...]]  # From small to large.
    most_steps: int | None  # None if they are stated.
    rates: tuple[float, float]  # The least and the most.
    may_be_free: bool


def choose(room: Room, losses: Callable[[Sequence[Setting]], Sequence[float]]) -> Setting:
    """`losses` gives infinity for a setting that it has no time for."""
    best, parts = room.first, (_kinds, _shrinks, _lengths, _sizes, _rates)
    (least,) = losses([best])
    unchanged = turn = 0
    while unchanged < len(parts):
        changes = dict(parts[turn % len(parts)](best, room))
        found = dict(zip(changes, losses(list(changes)), strict=True))
        better = [each for each in changes if found[each] < least * (1 - changes[each])]
        unchanged, before = 0 if better else unchanged + 1, least
        if better:
            best = min(better, key=found.__getitem__)
            least = found[best]
        turn += not least < before * (1 - _PROMISING)
    return best


def _kinds(now: Setting, room: Room) -> Changes:
    if room.may_be_free and now.signed:
        yield now._replace(signed=False), _LARGE


def _shrinks(now: Setting, room: Room) -> Changes:
    """Where two are about as good, the simpler is safer on rows that are unlike these."""
    for shrink, needed in ((now.shrink * 4, -_SOME), (now.shrink / 4, _SOME)):
        if _SHRINKS[0] <= shrink <= _SHRINKS[1]:
            yield now._replace(shrink=shrink), needed


def _lengths(now: Setting, room: Room) -> Changes:
    for steps in (now.steps // 3, now.steps * 3):
        if _FEWEST_STEPS <= steps <= (room.most_steps or 0):
            yield now._replace(steps=steps), _SOME


def _sizes(now: Setting, room: Room) -> Changes:
    at = room.sizes.index(now.hidden)
    if at > 0:
        yield now._replace(hidden=room.sizes[at - 1]), 0
    if at + 1 < len(room.sizes):
        yield now._replace(hidden=room.sizes[at + 1]), _CLEAR


def _rates(now: Setting, room: Room) -> Changes:
    for rate in (now.rate * 2, now.rate / 2):
        if room.rates[0] <= rate <= room.rates[1]:
            yield now._replace(rate=rate), _CLEAR
