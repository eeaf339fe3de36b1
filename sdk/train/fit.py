"""The first round, which sees only the data. It tries settings on parts of the training rows, each
judged on the rest, and then fits the best to them all. No choice depends on the clock, or on
the number of threads.

Trials choose the strength of the regularisation, the steps, the layers' size, the learning rate and
the kind of weights, one at a time. Each trains on four fifths of the training rows, up to four
times over for a small table. If the hold-out is the last rows, the fifths are made of blocks, since
neighbours in time are alike. Signed weights are the default wherever they can meet the monotonicity
specs. Free ones are tried if a spec has a box, and must be clearly better.

Later rounds keep the curves, and hold the layers to this round's answers, since they would overfit
the targets. A plain model has none of this: torch fits its layers to the data in every round.
"""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from ouroboros.arrays import Indices
from ouroboros.task import Task
from ouroboros.train.choice import Room, choose
from ouroboros.train.data import Rows
from ouroboros.train.design import Design, Setting
from ouroboros.train.draft import Draft
from ouroboros.train.limits import Limits
from ouroboros.train.quality import losses_of
from ouroboros.train.signed import directions_of, is_signed
from ouroboros.train.warm import Start
from ouroboros.verify.outcome import Budget

_SIZES = (16,), (32, 32), (64, 64), (128, 64)
_SECOND = 6e10  # About the cost that one core gets through in that time.
_JUDGING_ROWS, _JUDGING_LABELS = 6000, 30_000  # That are enough. A label tells less than a number.
_FEWEST_SECONDS, _MOST_SECONDS = (8, 4), 40  # For all trials. A search will need some time too.
_RATE, _EPOCHS, _ROWS_PER_HINT = 0.007, 20, 16
_MOST_FOLDS, _BLOCKS = 4, 40
_MOST_FREE_INPUTS = 12  # With more, a proof by slopes is out of reach.
_CHUNK = _SECOND / 50  # Between two looks at the clock.


class _Paused(Exception):
    pass


class _Run:
    """One setting, trained on some rows. It can stop, and go on later."""

    def __init__(
        self, task: Task, design: Design, rows: Rows, setting: Setting, own: Indices, batch: int
    ) -> None:
        self._seed, self._own, self._batch = task.seed, own, batch
        self._hints = range(len(rows), len(rows) + design.hints)
        self.setting, self.model, self.done = setting, design.model(setting), 0
        self._weights = None if rows.weights is None else rows.weights[own]
        self._odds = None if self._weights is None else np.cumsum(self._weights)
        weights = np.ones(len(own)) if self._weights is None else self._weights
        count = weights.sum() ** 2 / np.square(weights).sum()
        random = np.random.default_rng([task.seed, 2, int(own[:64].sum())])
        self.state, self._forces = design.begin(setting, count, random)
        widest = 1 if task.learning_rate else max(setting.hidden, default=1)
        self._peak = setting.rate * min(1, 64 / widest) ** 0.5
        self._chunk = max(int(_CHUNK / design.cost(setting, batch)), 1)

    def finish(self, stop: Callable[[], object]) -> None:
        """The rate warms up to its peak, and then cools to 0."""
        steps = self.setting.steps
        while self.done < steps:
            if stop():
                raise _Paused
            numbers = np.arange(self.done, min(self.done + self._chunk, steps))
            cooled = (1 + np.cos(np.pi * (numbers + 0.5) / steps)) / 2
            rates = self._peak * np.minimum((numbers + 1) / min(50, steps / 10), cooled)
            random, shape = (
                np.random.default_rng([self._seed, 3, self.done]),
                (len(rates), self._batch),
            )
            if self._odds is None:
                picks = random.integers(len(self._own), size=shape)
            else:
                picks = self._odds.searchsorted(random.random(shape) * self._odds[-1])
            picks = self._own[picks]
            if self._hints:
                made_up = picks[:, : self._batch // _ROWS_PER_HINT]
                made_up[:] = random.integers(self._hints.start, self._hints.stop, made_up.shape)
            self.model.descend(self.state, self._forces, picks, rates.tolist(), self.done)
            self.done += len(rates)


def _folds(task: Task, count: int) -> list[Indices]:
    """The rows that judge each trial. Where the hold-out is the last rows, their order may be
    that of time, and neighbours alike. So they stay together, in blocks."""
    random = np.random.default_rng([task.seed, 4])
    order = random.permutation(count)
    if task.holdout and not task.shuffle:
        blocks = np.array_split(np.arange(count), _BLOCKS)
        order = np.concatenate([blocks[k] for k in random.permutation(_BLOCKS)])
    size, enough = count // 5, _JUDGING_ROWS if task.is_regression else _JUDGING_LABELS
    folds = min(math.ceil(enough / size), _MOST_FOLDS) if size else 0
    return [np.sort(order[k * size : (k + 1) * size]) for k in range(folds)]


class Fit:
    def __init__(
        self, task: Task, rows: Rows, arithmetic: str, limits: Limits, searched: bool
    ) -> None:
        """If some spec is `searched`, and not true by construction, a small network is better."""
        self._task, self._rows = task, rows
        start = None if task.start is None else Start(task)
        self._design = Design(task, rows, arithmetic, limits, start, searched)
        count = len(rows)
        self._batch = 32 if count < 200 else 128 if count < 10_000 else 256
        self._judges = _folds(task, count)
        work = rows.inputs.size / 1e6
        self._allowed = _SECOND * min(max(_FEWEST_SECONDS[searched], 2 * work), _MOST_SECONDS)
        self._room = self._room_for(start, searched)
        self._losses: dict[Setting, float] = {}
        self._trials: dict[tuple[Setting, int], _Run] = {}  # That have begun.
        self._final: _Run | None = None

    def _room_for(self, start: Start | None, searched: bool) -> Room:
        task, specs = self._task, self._task.specs
        sizes: Sequence[tuple[int, ...]] = _SIZES[: -1 if searched else None]
        sizes = sizes[:2] if specs.loops else sizes  # A proof bounds it at every step.
        if start or task.hidden is not None:
            sizes = [start.hidden if start else tuple(task.hidden or ())]
        signed, orders = is_signed(task), [spec for spec in specs.specs if spec.order]
        if signed and len(sizes) > 1:  # Each order of the inputs needs units of its own.
            least = 4 * len(np.unique(directions_of(specs), axis=0))
            sizes = [each for each in sizes if min(each) >= least] or [(least, least)]
        usual = _SIZES[1 if searched else 2]
        rate = task.learning_rate or _RATE / (3 if start else 1)
        first = Setting(usual if usual in sizes else sizes[0], signed, 0, 1.0, rate)
        self._design.signs(first)  # It raises if there are none.
        # Signs order the whole domain, which is more than a spec with a box asks.
        may_be_free = task.weights is None and len(specs.inputs) <= _MOST_FREE_INPUTS
        may_be_free &= any(all(s.when) for s in orders) and all(
            s.order and s.order.most_fall for s in orders
        )
        most = int(
            self._allowed / 4 / self._design.cost(first, self._batch) / max(len(self._judges), 1)
        )
        steps = min(_EPOCHS * len(self._rows) // self._batch // (4 if start else 1), most // 3)
        steps = max(steps // 81, 4) * 81  # So that a third of it, and a third of that, are whole.
        most_steps = None if task.steps else max(most, steps)
        rates = (rate, rate) if task.learning_rate else (rate / 4, rate * 10)
        return Room(
            first._replace(steps=task.steps or steps), sizes, most_steps, rates, may_be_free
        )

    @property
    def setting(self) -> Setting:
        return self._final.setting if self._final else self._room.first

    @property
    def share_done(self) -> float:
        if self._final:
            return 0.8 + 0.2 * self._final.done / self._final.setting.steps
        return 0.8 * min(sum(map(self._cost, self._losses)) / self._allowed, 1)

    def finish(self, budget: Budget) -> bool:
        """False if the budget ran out first."""
        try:
            if not self._final:
                with ThreadPoolExecutor(budget.threads) as pool:
                    self._spent: set[Setting] = set()
                    best = choose(self._room, lambda some: self._judge(some, pool, budget))
                self._begin_final(self._lengthened(best))
            assert self._final
            self._final.finish(lambda: budget.spent(0))
        except _Paused:
            return False
        return True

    def _lengthened(self, best: Setting) -> Setting:
        """If more steps were still helping when the trials ran out of time."""
        longer = best._replace(steps=3 * best.steps)
        shorter = [loss for each, loss in self._losses.items() if each.steps < best.steps]
        helped = shorter and min(shorter) > 1.05 * self._losses[best]
        fits = self._cost(longer) <= 0.4 * self._allowed * len(self._judges)
        is_tried = any(each.steps > best.steps for each in self._losses)
        return longer if helped and fits and not is_tried else best

    def _begin_final(self, setting: Setting) -> None:
        every = np.arange(len(self._rows))
        self._final = _Run(self._task, self._design, self._rows, setting, every, self._batch)

    def _cost(self, setting: Setting) -> int:
        return self._design.cost(setting, self._batch) * setting.steps * len(self._judges)

    def _judge(
        self, settings: Sequence[Setting], pool: ThreadPoolExecutor, budget: Budget
    ) -> list[float]:
        """A resumed run asks the same again, and gets the same answers."""
        for setting in settings if self._judges else ():
            if sum(map(self._cost, {*self._spent, setting})) <= self._allowed:
                self._spent.add(setting)
        new = [each for each in settings if each in self._spent and each not in self._losses]
        folds = range(len(self._judges))
        jobs = [[pool.submit(self._trial, each, k, budget) for k in folds] for each in new]
        for setting, own in zip(new, jobs, strict=True):
            self._losses[setting] = float(np.mean([job.result() for job in own]))
            for k in folds:
                del self._trials[setting, k]
        return [self._losses[each] if each in self._spent else math.inf for each in settings]

    def _trial(self, setting: Setting, fold: int, budget: Budget) -> float:
        rows, judges = self._rows, self._judges[fold]
        if (setting, fold) not in self._trials:
            own = np.delete(np.arange(len(rows)), judges)
            self._trials[setting, fold] = _Run(
                self._task, self._design, rows, setting, own, self._batch
            )
        run = self._trials[setting, fold]
        run.finish(lambda: budget.spent(0))
        outputs = self._design.outputs(run.model.outputs(run.state[0], judges))
        losses = losses_of(self._task.objective, outputs, rows.targets[judges])
        if self._task.is_regression:
            losses = losses / self._design.gain**2
        loss = np.average(
            losses.mean(axis=1), weights=None if rows.weights is None else rows.weights[judges]
        )
        return float(loss) if np.isfinite(loss) else 1e30

    def draft(self) -> Draft:
        """As far as it has come."""
        if self._final:
            return self._design.draft(self.setting, self._final.state[0])
        random = np.random.default_rng(0)
        return self._design.draft(self.setting, self._design.begin(self.setting, 1, random)[0][0])

    def state(self) -> dict[str, Any]:
        final = self._final and [self._final.setting, self._final.done, self._final.state]
        return {"losses": list(self._losses.items()), "final": final}

    @property
    def position(self) -> int:
        """It only grows."""
        return len(self._losses) + (1 + self._final.done if self._final else 0)

    def restore(self, state: dict[str, Any]) -> None:
        self._losses = {Setting(tuple(s[0]), *s[1:]): loss for s, loss in state["losses"]}
        if state["final"]:
            (hidden, *rest), done, numbers = state["final"]
            self._begin_final(Setting(tuple(hidden), *rest))
            assert self._final
            self._final.done, self._final.state[:] = done, numbers
