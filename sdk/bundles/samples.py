"""A requirement with sample rows, which a useless model misses even if it proves the specs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ouroboros.arrays import Float32s, Floats
from ouroboros.bundles.model import Model
from ouroboros.errors import InputError
from ouroboros.specs.text import to_text

MOST_SAMPLES = 10_000
_SHARE_OF_MISSES = 0.1
_SHARE_OF_SPREAD = 1 / 4  # Below a half, so that no constant is that close to all of the spread.


@dataclass(frozen=True, eq=False)
class Samples:
    rows: Floats
    answers: Float32s
    tolerances: list[float]
    misses: int

    @staticmethod
    def of(
        model: Model,
        rows: Floats,
        count: int,
        tolerance: float | Sequence[float] | None,
        misses: int | None,
    ) -> "Samples":
        """Rows that the model refuses are left out."""
        if not 1 <= count <= MOST_SAMPLES:
            raise InputError(f"the number of samples must be from 1 to {MOST_SAMPLES:,}")
        rows, answers = _answered(model, rows, count)
        if misses is not None and not 0 <= misses < len(rows):
            raise InputError(f"the misses must be from 0 to below the {len(rows)} samples")
        if tolerance is None:
            return Samples(rows, answers, *_default_tolerances(answers, misses))
        given = np.atleast_1d(np.asarray(tolerance, np.float64))
        if (
            given.shape not in ((1,), answers.shape[1:])
            or not ((given >= 0) & (given < 1e39)).all()
        ):
            raise InputError("give one tolerance, or one for each output: finite, and from 0")
        return Samples(rows, answers, np.resize(given, answers.shape[1]).tolist(), misses or 0)

    def after(self, model: Model) -> str:
        """The text of the model's specs, and then of these, a row on each line."""
        rows = ",\n".join(
            f'{{"inputs":{_listed(row)},"answers":[{",".join(map(str, answers))}]}}'
            for row, answers in zip(self.rows.tolist(), self.answers, strict=True)
        )
        head = f'"tolerance":{_listed(self.tolerances)},"misses":{self.misses}'
        return f'{to_text(model.served)[:-1]},\n"samples":{{{head},"rows":[\n{rows}]}}}}\n'


def make_requirement(
    model: Model,
    rows: object,
    *,
    samples: int = 200,
    tolerance: float | Sequence[float] | None = None,
    misses: int | None = None,
) -> str:
    """Text for `require`: the model's specs, and its answers on so many of the `rows`, which are
    as for `Model.predict`. A model then meets it only if it is within the `tolerance` of those
    answers, on all but `misses` of them. By default no constant model is."""
    from ouroboros.formats.tables.columns import as_rows, pick_columns

    table = pick_columns(as_rows(rows), model.readers())
    return Samples.of(model, table, samples, tolerance, misses).after(model)


def _answered(model: Model, rows: Floats, count: int) -> tuple[Floats, Float32s]:
    """Drawn from the whole table, and the same each time."""
    if not len(rows):
        raise InputError("there is no row")
    order = np.random.default_rng(0).permutation(len(rows))
    picks, answers = list[int](), list[Float32s]()
    for at in order[: 100 * MOST_SAMPLES]:
        if (answer := model.answer_unless_moved(rows[at])) is not None:
            picks.append(at)
            answers.append(answer)
        if len(picks) == count:
            break
    if not picks:
        model.answer(rows[:1])  # It says why.
        raise InputError("no row is in the model's domain")
    return rows[picks], np.array(answers)


def _default_tolerances(answers: Float32s, misses: int | None) -> tuple[list[float], int]:
    """An output's spread is the narrowest range with all its answers but the misses."""
    ordered = np.sort(answers.astype(np.float64), axis=0)

    def spreads(left_out: int) -> Floats:
        return np.asarray((ordered[-1 - left_out :] - ordered[: left_out + 1]).min(axis=0))

    if misses is None:
        misses = int(_SHARE_OF_MISSES * len(answers))
        while misses and not spreads(misses).any():
            misses //= 2
    if not spreads(misses).any():
        raise InputError(
            "the model answers these rows alike, so they cannot tell it from a constant: "
            "use other rows, or give a tolerance"
        )
    choices = spreads(misses), spreads(0), np.abs(ordered[0]) / 100
    found = _SHARE_OF_SPREAD * np.select([each > 0 for each in choices], choices)
    return [float(f"{each:.2g}") for each in found], misses


def _listed(numbers: Sequence[float]) -> str:
    """The runtime reads no number that is closer to 0 than 10^-100."""
    texts = ("null" if math.isnan(x) else repr(x if abs(x) > 1e-99 else 0) for x in numbers)
    return f"[{','.join(text.removesuffix('.0') for text in texts)}]"
