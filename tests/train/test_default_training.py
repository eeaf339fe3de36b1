"""What a task gets when it states little: curves, limits, and settings from its own rows."""

import signal
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from ouroboros import (
    Categories,
    InputError,
    Monotonicity,
    Probability,
    Range,
    Reachability,
    SpecSet,
    Task,
)
from ouroboros.train import fit, train
from ouroboros.train.baselines import baselines
from ouroboros.train.data import Rows, load_data
from ouroboros.train.progress import Gaps
from ouroboros.train.quality import quality_of
from ouroboros.train.trainer import Trainer
from ouroboros.verify import Finding

RANDOM, COUNT = np.random.default_rng(0), 1500
ROWS = pd.DataFrame(
    {
        "size": np.where(RANDOM.random(COUNT) < 0.1, np.nan, RANDOM.lognormal(3, 2, COUNT)),
        "kind": RANDOM.choice(["a", "b", "c"], COUNT),
        "at": 1_700_000_000 + RANDOM.integers(0, 60, COUNT),
    }
)
ROWS["t"] = np.log1p(ROWS["size"]).fillna(-2) + 2 * (ROWS.kind == "b") + np.sin(ROWS["at"] / 9)
INPUTS = {
    "size": Range(0, 1e6, missing=True),
    "kind": Categories(["a", "b", "c", "rare"]),
    "at": Range(1_700_000_000, 1_700_000_060, integer=True),
}
RISING, ANY = Monotonicity("y", increasing="size", tolerance=0.01), Reachability("y < 1e6")
QUICK = {"hidden": (16, 16), "steps": 600, "learning_rate": 0.02, "holdout": 0.2}
both = pytest.mark.parametrize("arithmetic", ["float32", "int"])


@pytest.fixture(autouse=True)
def few_trials(monkeypatch):
    monkeypatch.setattr(fit, "_FEWEST_SECONDS", (0.4, 0.2))


def task_for(*specs, rows=ROWS, outputs="y", inputs=INPUTS, **settings):
    return Task(SpecSet(inputs, outputs, specs), rows, "t", **(QUICK | settings))


@both
def test_it_learns_every_kind_of_input(arithmetic):
    task = task_for(RISING, hidden=None, steps=None, learning_rate=None)
    model = train(task, arithmetic=arithmetic).model
    assert model.proved == (0,) and model.notes["weights"] == "signed"
    assert (
        model.notes["held_out_r2"]
        > 0.99
        > 0.6
        > model.notes["baselines"]["held_out"]["linear"]["r2"]
    )
    assert model.network.encoder.double.tolist() == [False, False, True]
    assert np.abs(model.predict(ROWS)[:, 0] - ROWS.t).mean() < 0.15


def test_stated_settings_win():
    model = train(task_for(RISING, hidden=[5], weights="free", knots=4, steps=77)).model
    assert (model.network.widths, model.notes["weights"], model.notes["steps"]) == (
        (3, 5, 1),
        "free",
        77,
    )
    assert len(model.network.encoder.tables[0].knots) <= 4 + 2  # With the ends of its range.
    slow, decayed = (
        train(task_for(ANY, **k)) for k in ({"learning_rate": 1e-7}, {"weight_decay": 50})
    )
    assert max(slow.progress.quality["r2"], decayed.progress.quality["r2"]) < 0.3


def test_neither_the_hold_out_nor_the_threads_change_the_model():
    other = ROWS.copy()
    other.loc[1200:, ["size", "t"]] = 77.0
    loose = {"hidden": None, "steps": None}
    a, b = (
        train(task_for(RISING, **loose), threads=1),
        train(task_for(RISING, rows=other, **loose), threads=3),
    )
    assert a.model.predict(ROWS).tobytes() == b.model.predict(ROWS).tobytes()


@both
@pytest.mark.parametrize("claims", [["y <= 5"], ["1 < y", "2*y < 10"]])
def test_a_bound_costs_no_accuracy_at_the_bound(arithmetic, claims):
    rows = ROWS.assign(t=ROWS.t.clip(1, 5))
    result = train(task_for(RISING, Reachability(claims), rows=rows), arithmetic=arithmetic)
    found = result.model.predict(rows)[:, 0]
    assert result.progress.round == 1 and found.max() <= 5
    assert found[ROWS.t > 5.5].mean() > 4.995


@both
def test_each_output_has_bounds_of_its_own(arithmetic):
    specs = SpecSet(INPUTS, ["t", "u"], [Reachability(["t >= 0", "-300 <= u <= -100"])])
    task = Task(specs, ROWS.assign(u=-100 * ROWS.t), ["t", "u"], **QUICK)
    result = train(task, arithmetic=arithmetic)
    found = result.model.predict(ROWS)
    assert result.progress.round == 1
    assert np.abs(found - np.c_[ROWS.t.clip(0), (-100 * ROWS.t).clip(-300, -100)]).mean(0) / [
        1,
        100,
    ] == pytest.approx(0, abs=0.15)
    again = train(replace(task, start=result.model, steps=1, learning_rate=1e-9))
    assert again.model.predict(ROWS) / [1, 100] == pytest.approx(found / [1, 100], abs=0.02)


@both
@pytest.mark.parametrize("weights", ["signed", "free"])
def test_later_rounds_teach_specs_that_go_against_the_data(arithmetic, weights):
    low = Reachability("y <= 1", when={"kind": ["b", "rare"], "size": None})
    mostly = Probability("y >= 0", at_least=0.8, when={"kind": ["a", "c"], "size": (0, 3)})
    rows = ROWS.assign(t=ROWS.t + 2 * ROWS["size"].isna())
    seen = []
    task = task_for(RISING, low, mostly, rows=rows, weights=weights, sampling=False)
    result = train(task, arithmetic=arithmetic, on_progress=seen.append)
    assert result.model.predict(rows[rows["size"].isna() & (rows.kind == "b")]).max() <= 1
    assert result.progress.quality["r2"] > 0.85 and seen[0].contradicting_rows[1] > 20
    assert seen[1].done < 1 == seen[-1].done and seen[1].findings[1].gap > 0.5


def test_a_spec_can_single_out_a_category_that_has_no_rows():
    result = train(task_for(RISING, Reachability("y >= 20", when={"kind": "rare"})))
    assert result.verdict == "proved" and result.progress.quality["r2"] > 0.97


def test_an_order_in_one_box_leaves_the_rest_free():
    rows = ROWS.assign(t=np.log1p(ROWS["size"]).fillna(0) * np.where(ROWS.kind == "a", 1, -1))
    spec = Monotonicity("y", increasing="size", when={"kind": "a"}, tolerance=0.1)
    result = train(task_for(spec, rows=rows))
    assert result.model.notes["weights"] == "free" and result.progress.quality["r2"] > 0.9


def test_a_rare_category_stays_near_the_average():
    answers = RANDOM.random(COUNT) < 1 / (1 + np.exp(3.5 - ROWS.t))
    rows = ROWS.assign(t=np.where(answers, "bad", "good"))
    rows.loc[:3, ["kind", "t"]] = "rare", "bad"
    loose = dict.fromkeys(["hidden", "steps", "learning_rate"])
    model = train(task_for(RISING, rows=rows, objective="binary", positive="bad", **loose)).model
    assert 0.1 < 1 / (1 + np.exp(-model.predict(ROWS.assign(kind="rare")).mean())) < 0.85
    assert model.notes["held_out_log_loss"] < model.notes["training_log_loss"] + 0.08


@pytest.mark.parametrize("plain", [False, True])
def test_rows_count_by_their_weights(plain):
    rows = {
        "x": np.tile([0, 1], 150),
        "t": np.tile([0, 0, 8, 8, 99, np.nan], 50),
        "w": np.tile([3, 1, 1, 3, 0, 1], 50),
    }
    result = train(
        task_for(ANY, rows=rows, inputs={"x": (0, 1)}, weight="w", plain=plain, weight_decay=0)
    )
    assert result.model.predict([[0], [1]])[:, 0] == pytest.approx([2, 6], abs=0.5)
    assert (result.progress.rows_without_target, result.progress.training_rows) == (50, 160)
    assert result.progress.quality["rmse"] == pytest.approx(12**0.5, abs=0.05)


@both
def test_a_warm_start_carries_on(arithmetic):
    old = train(task_for(RISING, Reachability("y <= 9")), arithmetic=arithmetic).model
    inputs = {"more": (0, 1), **INPUTS, "kind": Categories(["new", "c", "b", "a"])}
    rows = ROWS.assign(more=0.5)
    still = task_for(
        RISING,
        Reachability("y <= 9"),
        rows=rows,
        inputs=inputs,
        start=old,
        steps=1,
        learning_rate=1e-9,
    )
    assert train(still).model.predict(rows) == pytest.approx(old.predict(ROWS), abs=0.01)
    few = replace(
        still, data=rows[:40].assign(t=ROWS.t + 1), steps=100, learning_rate=None, holdout=0
    )
    warm, cold = (
        np.abs(train(each).model.predict(rows)[:, 0] - ROWS.t - 1).mean()
        for each in (few, replace(few, start=None))
    )
    assert warm < cold / 1.5
    with pytest.raises(InputError, match=r"hidden = \[16, 16\]"):
        train(replace(still, hidden=[4]))


@pytest.mark.parametrize("activation", ["relu", "sigmoid"])
def test_a_warm_start_from_a_plain_model_takes_new_specs(activation):
    x = RANDOM.random((500, 2))
    about = {"rows": np.c_[x, x[:, 0] * 2 - x[:, 1]], "inputs": dict.fromkeys("ab", (0, 1))}
    old = train(task_for(ANY, **about, plain=True, activation=activation)).model
    for plain in (True, False):
        task = task_for(ANY, **about, start=old, plain=plain, activation=activation)
        still = train(replace(task, steps=1, learning_rate=1e-9))
        assert still.model.predict(x) == pytest.approx(old.predict(x), abs=0.01)
    signed = train(
        replace(task, specs=SpecSet(about["inputs"], "y", [Monotonicity("y", increasing="a")]))
    )
    assert signed.model.proved == (0,) and signed.progress.quality["r2"] > 0.99


def test_stopping_and_resuming_gives_the_same_bytes(tmp_path, monkeypatch, ctrl_c_after):
    task = task_for(
        RISING,
        Reachability("y <= 1", when={"kind": "b", "size": (0, 2)}),
        steps=None,
        sampling=False,
    )
    whole, finish, runs = train(task, threads=1), fit._Run.finish, []
    monkeypatch.setattr(
        fit._Run, "finish", lambda self, stop: runs.append(self) or finish(self, stop)
    )
    train(task, threads=1)
    last = len(runs)

    def interrupting(self, stop):  # In a trial, and in the middle of the final run.
        runs.append(self)
        is_due = len(runs) == last + 6 or (len(self._own) == 1200 and not self.done)
        finish(
            self, lambda: (is_due and self.done and signal.raise_signal(signal.SIGINT)) or stop()
        )

    monkeypatch.setattr(fit._Run, "finish", interrupting)
    ctrl_c_after(Trainer, 50)
    stops = 0
    while not (result := train(task, checkpoint=tmp_path / "c", resume=stops > 0, threads=1)).model:
        stops += 1
    assert stops >= 2 and bytes(result.model) == bytes(whole.model)


@pytest.mark.parametrize("objective", ["regression", "binary", "classification"])
def test_measures_and_baselines_agree_with_scikit_learn(objective):
    from sklearn import linear_model, metrics

    x, weights = RANDOM.normal(size=(900, 3)), RANDOM.integers(1, 4, 900) / 2
    x, score = (x - x.mean(0)) / x.std(0), x @ [1, 2, 0] + RANDOM.normal(size=900)
    y = {"regression": score, "binary": score > 0, "classification": np.digitize(score, [-1, 1])}[
        objective
    ]
    outputs = ["y", "b", "c"] if objective == "classification" else "y"
    task = task_for(ANY, inputs=dict.fromkeys("abc", (-9, 9)), outputs=outputs, objective=objective)
    rows = Rows(x, y[:, None].astype(float), weights)
    found = quality_of(objective, baselines(task, rows)["linear"](x), rows)
    if objective == "regression":
        assert found["r2"] == pytest.approx(
            linear_model.Ridge().fit(x, y, weights).score(x, y, weights)
        )
        return
    chances = linear_model.LogisticRegression(tol=1e-8).fit(x, y, weights).predict_proba(x)
    assert found["log_loss"] == pytest.approx(
        metrics.log_loss(y, chances, sample_weight=weights), rel=1e-3
    )
    scores = chances[:, 1] if objective == "binary" else chances
    area = metrics.roc_auc_score(y, scores, sample_weight=weights, multi_class="ovr")
    assert found["auc"] == pytest.approx(area, abs=1e-3)


def test_done_follows_the_gap_and_not_the_share():
    gaps = Gaps()
    done = [gaps.done([Finding("unknown", 0.99999, gap=gap)]) for gap in (10, 1, 0.1, 1e-9)]
    assert done == pytest.approx([0, 1 / 3, 2 / 3, 0.9]) and gaps.done([Finding("proved", 1)]) == 1


def test_rows_of_an_unlisted_category_are_counted(caplog):
    data = load_data(task_for(ANY, inputs=INPUTS | {"kind": Categories(["a", "b"])}))
    assert data.outside == (ROWS.kind == "c").sum() and "'kind': 'c'" in caplog.text
