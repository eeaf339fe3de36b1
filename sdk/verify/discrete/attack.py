"""Looks for the worst runs of a loop: by chance, and then along the slopes of a margin."""

import itertools
from dataclasses import dataclass

import numpy as np

from ouroboros.arrays import Floats, Indices
from ouroboros.verify.discrete.system import System

_MOST_CELLS = 2**23  # Of all quantities, in all steps and runs.


@dataclass(frozen=True, eq=False)
class Runs:
    starts: Floats
    pushes: Floats
    known: Floats

    @staticmethod
    def of(system: System, starts: Floats, pushes: Floats) -> "Runs":
        return Runs(starts, pushes, system.run(starts, pushes))

    def __len__(self) -> int:
        return int(self.starts.shape[1])

    def __getitem__(self, which: Indices) -> "Runs":
        return Runs(*(each[..., which] for each in vars(self).values()))

    def __add__(self, other: "Runs") -> "Runs":
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return Runs(*(np.concatenate(pair, axis=-1) for pair in pairs))


def random_pushes(system: System, steps: int, count: int, random: np.random.Generator) -> Floats:
    """At their ends, for spells of all lengths; and in some runs, anywhere."""
    low, high = (end[:, None] for end in system.pushes)
    shape = steps, len(low), count
    flips = random.random(shape) < random.random(shape[1:]) ** 4
    flips[0] = random.random(shape[1:]) < 0.5
    shares = np.where(np.arange(count) % 8 == 7, random.random(shape), flips.cumsum(axis=0) % 2)
    return np.asarray((low * (1 - shares) + high * shares).clip(low, high))


def longest_run(system: System) -> int:
    return _MOST_CELLS // system.size


def random_runs(system: System, steps: int, most: int, random: np.random.Generator) -> Runs:
    """From the corners, the faces and the inside of the initial box."""
    count = int(np.clip(_MOST_CELLS // (steps * system.size), 4, most))
    low, high = (end[:, None] for end in system.initial)
    shares, wide = random.uniform(-0.5, 1.5, (len(low), count)).clip(0, 1), (low < high)[:, 0]
    corners = list(itertools.islice(itertools.product((0, 1), repeat=wide.sum()), count // 2))
    shares[wide, : len(corners)] = np.array(corners).T
    starts = (low * (1 - shares) + high * shares).clip(low, high)
    return Runs.of(system, starts, random_pushes(system, steps, count, random))


def worst_of(margins: Floats) -> tuple[Floats, Indices, Indices]:
    """For each run: its least margin, and the step and the due of that. Once a run is far off, what
    follows says little, so that is the first place where it is."""
    flat = margins.reshape(-1, margins.shape[2]).clip(-1, None)
    steps, dues = np.divmod(flat.argmin(axis=0), margins.shape[1])
    return margins[steps, dues, np.arange(len(steps))], steps, dues


def descended(
    system: System, runs: Runs, rows: Floats, steps: Indices, random: np.random.Generator
) -> Runs:
    """Each run moves to where rows . quantities is lower at its step, if it finds such a place. A
    linear plant is at its worst after one move, to the ends of its ranges."""
    slopes, each = system.slopes(runs.known, runs.pushes, rows, steps), np.arange(len(runs))
    stride = np.where(random.random(len(runs)) < 0.6, 1, random.random(len(runs)) ** 2)

    def moved(values: Floats, slope: Floats, ends: Floats) -> Floats:
        low, high = (end[:, None] for end in ends)
        return np.asarray((values - np.sign(slope) * stride * (high - low)).clip(low, high))

    starts = moved(runs.starts, slopes.states[0], system.initial)
    tried = Runs.of(system, starts, moved(runs.pushes, slopes.pushes, system.pushes))
    before, after = (
        np.where(rows != 0, r.known[steps, :, each].T, 0) * rows for r in (runs, tried)
    )
    return (runs + tried)[each + len(runs) * (after.sum(axis=0) < before.sum(axis=0))]


def worsened(
    system: System, runs: Runs, count: int, turns: int, random: np.random.Generator
) -> Runs:
    """So many runs that come nearer to a miss, with each of the dues as the aim of some."""
    if not system.dues:
        return runs[np.arange(min(count, len(runs)))]
    margins = system.margins(runs.known)
    nearest = margins.min(axis=0)
    aims = np.resize(np.argsort(nearest.min(axis=1))[: max(count // 4, 1)], count)
    ranks = np.arange(count) // len(set(aims.tolist())) % len(runs)
    runs = runs[np.argsort(nearest, axis=1)[aims, ranks]]
    for turn in range(turns):
        own = system.margins(runs.known)[:, aims, np.arange(count)]
        if turn == 0:  # The start may be what is nearest, and yet leave no room to get worse.
            early = np.arange(len(own))[:, None] < len(own) * 0.75 * (ranks % 2)
            own = np.where(early & (own >= 0) & np.isfinite(own[-1]), np.inf, own)
            steps = worst_of(own[:, None])[1]
        else:
            steps = np.where(ranks % 2, steps, worst_of(own[:, None])[1])
        runs = descended(system, runs, system.rows_of(runs.known, steps, aims), steps, random)
    return runs


def spread_out(system: System, runs: Runs, count: int, random: np.random.Generator) -> Runs:
    """So many runs, each of which goes far in some direction of the states."""
    states, length = system.count, len(runs.known)
    ways = np.c_[np.eye(states), -np.eye(states), random.normal(size=(states, count))][:, :count]
    rows = np.zeros((system.size, count))
    rows[:states] = ways / system.scale[:states, None]
    steps = np.where(np.arange(count) % 4 == 3, random.integers(length, size=count), length - 1)
    runs = runs[random.integers(len(runs), size=count)]
    for _ in range(3):
        runs = descended(system, runs, rows, steps, random)
    return runs


def settling_steps(system: System, runs: Runs, random: np.random.Generator) -> float:
    """About how many steps bring two runs with the same pushes e times closer, as far as they ever
    come closer. They differ only in states that the controller can move."""
    count, runs = system.count, runs[np.arange(min(len(runs), 32))]
    scale, states = system.scale[:count, None], np.nan_to_num(runs.known[:, :count])
    middle = states[min(len(states) // 2, 20)]
    moved = middle + 0.2 * scale * np.c_[system.loop.steered] * random.normal(size=middle.shape)
    moved = moved.clip(states.min(axis=(0, 2))[:, None], states.max(axis=(0, 2))[:, None])
    first, second = np.split(system.run(np.c_[middle, moved], np.tile(runs.pushes, 2)), 2, axis=2)
    gaps = (
        np.nan_to_num(np.abs(first - second)[:, :count] / scale, posinf=0).sum(axis=1).mean(axis=1)
    )
    left = gaps - gaps[len(gaps) // 2 :].max() * (gaps[-1] > 0.85 * gaps[len(gaps) // 2])
    if left.max() <= 0:
        return 4.0
    return max(float(np.flatnonzero(left > left.max() / np.exp(2))[-1] + 1) / 2, 1.0)
