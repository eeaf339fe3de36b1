"""Traffic for Redis. A seed and a scale fix the commands; a scale of 1 takes about ten seconds."""

import random
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

from integrations.redis_allocator.server import Command, Server, encoded

ROUNDS = 40
_TEXT = "abcdefghij0123456789" * 200


class Step(NamedTuple):
    seconds: float  # After the start; later if Redis is behind.
    commands: bytes


def _text(draw: random.Random, least: int, most: int) -> str:
    start = draw.randrange(10)
    return _TEXT[start : start + draw.randint(least, most)]


def _hashes(draw: random.Random, turn: int, count: int) -> Iterator[Command]:
    for k in range(count):
        fields = [w for n in range(draw.randint(2, 8)) for w in (f"field{n}", _text(draw, 10, 60))]
        yield ["HSET", f"user:{turn}:{k}", *fields]


def _lists(draw: random.Random, scale: float, lists: int, most: int) -> Iterator[list[Command]]:
    """Lasting hashes between bursts of pushes. Then the lists drain, the oldest first."""
    lengths: dict[str, int] = {}
    for turn in range(ROUNDS):
        commands = list(_hashes(draw, turn, int(3000 * scale)))
        for _ in range(int(12_000 * scale)):
            key = f"jobs:{turn}:{draw.randrange(lists)}"
            items = [_text(draw, 20, 200) for _ in range(draw.randint(1, most))]
            lengths[key] = lengths.get(key, 0) + len(items)
            commands.append(["RPUSH", key, *items])
        yield commands
    keys = list(lengths)
    for part in range(8):
        some = keys[len(keys) * part // 8 : len(keys) * (part + 1) // 8]
        yield [["LPOP", key, lengths[key]] for key in some]


def inboxes(draw: random.Random, scale: float) -> Iterator[list[Command]]:
    """Many short lists."""
    return _lists(draw, scale, max(int(8000 * scale), 1), 5)


def queues(draw: random.Random, scale: float) -> Iterator[list[Command]]:
    """A few long lists."""
    return _lists(draw, scale, 4, 5)


def cache(draw: random.Random, scale: float) -> Iterator[list[Command]]:
    """Strings that expire after a few seconds, beside lasting hashes."""
    count = int(12_000 * scale)
    for turn in range(ROUNDS):
        commands = list(_hashes(draw, turn, int(1500 * scale)))
        for k in range(count):
            life = draw.randint(2000, 4000)
            commands.append(["SET", f"page:{turn}:{k}", _text(draw, 100, 1500), "PX", life])
            commands.append(["GET", f"page:{draw.randint(0, turn)}:{draw.randrange(count)}"])
        yield commands
    for _ in range(28):
        yield [["PING"]]


def strings(draw: random.Random, scale: float) -> Iterator[list[Command]]:
    """Strings from one command, of which a tenth last and the rest are deleted."""
    count = int(12_000 * scale)
    for turn in range(ROUNDS):
        yield [["SET", f"item:{turn}:{k}", _text(draw, 50, 600)] for k in range(count)]
    for part in range(8):
        turns = range(ROUNDS * part // 8, ROUNDS * (part + 1) // 8)
        yield [["DEL", f"item:{turn}:{k}"] for turn in turns for k in range(count) if k % 10]


WORKLOADS: dict[str, Callable[[random.Random, float], Iterator[list[Command]]]] = {
    each.__name__: each for each in (inboxes, cache, queues, strings)
}


def steps_of(name: str, seed: int, scale: float = 1, pace: float = 0.2) -> list[Step]:
    batches = WORKLOADS[name](random.Random(seed), scale)
    return [Step(k * pace, encoded(commands)) for k, commands in enumerate(batches)]


def play(server: Server, steps: list[Step], after_each: Callable[[], None] = lambda: None) -> None:
    began = time.monotonic()
    for step in steps:
        time.sleep(max(began + step.seconds - time.monotonic(), 0))
        server.send(step.commands)
        after_each()
