"""Looks for the setting with the least loss on rows that it did not train on, one part at a time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from ouroboros.train.design import Setting

_FEWEST_STEPS = 100
_SHRINKS = 4.0**-5, 4.0**3
# The share of the loss that a change must save. What costs more must gain more.
_GAIN, _GAIN_OF_SIZE, _GAIN_OF_FREEDOM = 0.002, 0.01, 0.05


@dataclass(frozen=True)
class Room:
    """What may be chosen."""

    first: Setting
    sizes: Sequence[tuple[int, ...]]  # From small to large.
    most_steps: int | None  # None if they are stated.
    may_be_free: bool


def choose(room: Room, losses: Callable[[Sequence[Setting]], Sequence[float]]) -> Setting:
    """`losses` gives infinity for a setting that it has no time for."""
    best, parts = room.first, (_shrinks, _lengths, _sizes, _kinds)
    (least,) = losses([best])
    unchanged = turn = 0
    while unchanged < len(parts):
        others = list(parts[turn % len(parts)](best, room))
        found = losses([each for each, _ in others])
        gains = [
            (least * (1 - needed) - loss, k)
            for k, ((_, needed), loss) in enumerate(zip(others, found, strict=True))
        ]
        gain, k = max(gains, default=(0, 0))
        if gain > 0:
            best, least, unchanged = others[k][0], found[k], 0
        else:
            unchanged += 1
        turn += 1
    return best


def _shrinks(now: Setting, room: Room) -> Iterator[tuple[Setting, float]]:
    for shrink, needed in ((now.shrink * 4, 0), (now.shrink / 4, _GAIN)):
        if _SHRINKS[0] <= shrink <= _SHRINKS[1]:
            yield now._replace(shrink=shrink), needed


def _lengths(now: Setting, room: Room) -> Iterator[tuple[Setting, float]]:
    for steps in (now.steps // 3, now.steps * 3) if room.most_steps else ():
        if _FEWEST_STEPS <= steps <= (room.most_steps or 0):
            yield now._replace(steps=steps), _GAIN


def _sizes(now: Setting, room: Room) -> Iterator[tuple[Setting, float]]:
    at = room.sizes.index(now.hidden)
    if at > 0:
        yield now._replace(hidden=room.sizes[at - 1]), 0
    if at + 1 < len(room.sizes):
        yield now._replace(hidden=room.sizes[at + 1]), _GAIN_OF_SIZE


def _kinds(now: Setting, room: Room) -> Iterator[tuple[Setting, float]]:
    if room.may_be_free and now.signed:
        yield now._replace(signed=False), _GAIN_OF_FREEDOM
