"""What `train` says while it runs: a line for each round and, on a terminal, a bar."""

import sys
from typing import TYPE_CHECKING, Self

from tqdm import tqdm

from ouroboros.cli.output import say
from ouroboros.specs.names import listed, shown
from ouroboros.specs.spec_set import SpecSet

if TYPE_CHECKING:
    from ouroboros.train import Progress

_FORMAT = "{desc} {percentage:3.0f}% |{bar}| {elapsed}"


class Narrator:
    """The bar first shows the first round, and then how far the gaps to a proof have closed."""

    def __init__(self, specs: SpecSet) -> None:
        self._specs, self._round, self._done = specs, 0, 0.0
        self._bar = tqdm(desc="reading", total=1, bar_format=_FORMAT, leave=False, disable=True)
        self.on_step = self._step if sys.stderr.isatty() else None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._bar.close()

    def _step(self, share: float) -> None:
        if self._bar.disable:
            self._bar = tqdm(total=1, bar_format=_FORMAT, leave=False, dynamic_ncols=True)
        self._bar.n = self._done if self._round else share
        self._bar.set_description_str(
            f"proving, round {self._round + 1}" if self._round else "fitting"
        )

    def on_progress(self, progress: "Progress") -> None:
        self._bar.clear()
        if progress.round:
            self._say_round(progress)
        else:
            self._say_rows(progress)
        self._round, self._done = progress.round, progress.done

    def _say_round(self, progress: "Progress") -> None:
        if not self._round and "steps" in (chosen := progress.chosen):
            say(
                f"chose hidden = {chosen['hidden']}, {chosen['weights']} weights "
                f"and {chosen['steps']:,} steps"
            )
        rows = "held-out" if progress.held_out_rows else "training"
        name, value = next(iter(progress.quality.items()))
        open_ = {k: each for k, each in enumerate(progress.findings, 1) if each.verdict != "proved"}
        state = (
            f"{len(progress.findings) - len(open_):,} of {len(progress.findings):,} specs proved"
        )
        if gaps := [f"spec {k} by {each.gap:.3g}" for k, each in open_.items() if each.gap]:
            state += f"; the bounds miss {listed(gaps, 4)}"
        state = state if progress.findings else "rejected early: earlier counterexamples still fail"
        when = f"round {progress.round:<3}{progress.seconds:6.1f} s"
        say(f"{when}  {rows} {name} {value:<7.4g} {state}")

    def _say_rows(self, progress: "Progress") -> None:
        specs = self._specs
        say(
            f"training on {progress.training_rows:,} rows, with {progress.held_out_rows:,} held out"
        )
        if progress.rows_without_target:
            say(f"left out {progress.rows_without_target:,} rows with no target")
        if outside := progress.rows_outside_domain:
            say(f"left out {outside:,} rows whose inputs are outside the domain")
        against = [(k, count) for k, count in enumerate(progress.contradicting_rows) if count]
        for position, count in against[:20]:
            partly = specs.specs[position].measure
            outcome = "it allows a share to fail" if partly else "the spec prevails"
            say(f"{count:,} training rows contradict {specs.label(position)}; {outcome}")
        if len(against) > 20:
            say(f"training rows contradict {len(against) - 20:,} more specs")
        for position, name in progress.opposed[:20]:
            label = specs.label(position)
            say(f"along {shown(name)} the data goes against {label}; the spec prevails")
