"""Repaired networks meet their specs in exact arithmetic, and stay near what they were."""

import signal
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
import torch
from nets import corners, net, random_net

from ouroboros import (
    InputError,
    Layer,
    Monotonicity,
    Network,
    Probability,
    Reachability,
    SpecSet,
    Task,
    load,
)
from ouroboros.graph.curves import CURVES
from ouroboros.graph.sparse import Product, Sparse
from ouroboros.repair import mender, repair
from ouroboros.train import torch_graph, train

SQUARE = {"a": (0, 1), "b": (0, 1)}
CAP = Reachability("y <= 1.6", when={"a": (0.5, 1)})
POINTS = np.random.default_rng(0).random((20_000, 2))


@pytest.fixture(autouse=True)
def short_rounds(monkeypatch):
    monkeypatch.setattr(mender, "_SMALL", 0)
    monkeypatch.setattr(mender, "_FIRST_STEPS", 300)
    monkeypatch.setattr(mender, "_LATER_STEPS", 200)
    monkeypatch.setattr(mender, "_STEPS_OF_A_FIT", 300)


def on_square(*specs):
    return SpecSet(SQUARE, ["y"], specs)


def fitted(function, activation="relu", outputs=1):
    """Random features, and least squares."""
    random = np.random.default_rng(0)
    weight = random.normal(size=(24, 2)) * 3
    first = Layer(weight, -(weight * random.random((24, 2))).sum(axis=1), activation)
    features = np.c_[Network([first])(POINTS), np.ones(len(POINTS))].astype(np.float64)
    gram = features.T @ features + 0.5 * np.eye(25)
    last = np.linalg.solve(gram, features.T @ function(*POINTS.T).reshape(-1, outputs))
    return Network([first, Layer(last[:-1].T, last[-1])])


def rms(values):
    return float(np.sqrt(np.mean(np.square(values))))


def test_a_cap_holds_exactly_and_costs_little_more_than_clipping():
    old = fitted(np.add)
    result = repair(old, on_square(CAP))
    new = load(bytes(result.model), require=on_square(CAP)).network
    assert [each.verdict for each in (*result.before, *result.findings)] == ["violated", "proved"]
    assert max(y for (y,) in corners(new, [(0.5, 1), (0, 1)]).values()) <= Fraction("1.6")
    assert new.widths == old.widths
    moved, clipped = (new(POINTS) - old(POINTS))[:, 0], np.maximum(old(POINTS) - 1.6, 0)
    assert rms(moved) < 1.3 * rms(clipped)

    change = result.change
    assert change.overall.mean[0] == pytest.approx(np.abs(moved).mean(), rel=0.1)
    assert change.outside.mean[0] == pytest.approx(
        np.abs(moved[POINTS[:, 0] < 0.5]).mean(), rel=0.1
    )
    assert min(change.overall.at) > 0.95 and change.in_specs[0].most[0] > 0.3
    assert bytes(repair(old, on_square(CAP), threads=1).model) == bytes(result.model)


@pytest.mark.parametrize("activation", ["sigmoid", "tanh"])
def test_units_do_not_matter(activation):
    first, last = fitted(np.add, activation).nodes
    units = np.array([1e4, 1e-3])
    scaled = replace(first, weight=first.weight / units), Layer(last.weight * 1e3, last.bias * 1e3)
    old, domain = Network(scaled), {"a": (0, 1e4), "b": (0, 1e-3)}
    new = repair(old, SpecSet(domain, ["y"], [Reachability("y <= 1600")])).model
    before, after = old(POINTS * units), new.predict(POINTS * units)
    assert after.max() <= 1600
    assert rms(after - before) < 1.5 * rms(np.maximum(before - 1600, 0))


def test_a_model_that_holds_keeps_every_bit():
    old = fitted(np.add)
    result = repair(old, on_square(Reachability("y <= 2.5")), data=np.c_[POINTS, POINTS[:, 0]])
    assert (result.verdict, result.changed, result.rounds) == ("proved", False, 0)
    for before, after in zip(old.nodes, result.model.network.nodes, strict=True):
        assert np.array_equal(before.weight, after.weight)
        assert np.array_equal(before.bias, after.bias)


def wavy(a, b):
    return a + b + 0.12 * np.sin(12 * a)


def with_skip(network):
    first, last = network.nodes
    return Network([first, Layer(np.c_[[[0.01, 0]], last.weight], last.bias, sources=[(0, 26)])])


@pytest.mark.parametrize(
    ("make", "tolerance", "has_rules"),
    [(lambda same: same, 0, True), (with_skip, 0.01, True), (with_skip, 0.01, False)],
    ids=["by signs", "by slopes", "with no bound loss"],
)
def test_monotonicity(make, tolerance, has_rules, monkeypatch):
    if not has_rules:
        monkeypatch.setattr(mender, "can_bound", lambda nodes: False)
    old = make(fitted(wavy))
    result = repair(old, on_square(Monotonicity("y", increasing="a", tolerance=tolerance)))
    grid = np.stack(np.meshgrid(np.linspace(0, 1, 400), np.linspace(0, 1, 50)), axis=2)
    before, after = (each(grid.reshape(-1, 2)).reshape(50, -1) for each in (old, result.network))
    falls = [(np.maximum.accumulate(each, axis=1) - each).max() for each in (before, after)]
    assert result.verdict == "proved" and falls[0] > 0.03 and falls[1] <= tolerance
    assert rms(after - before) < 0.05
    assert [each.sources for each in result.network.nodes] == [each.sources for each in old.nodes]


def test_a_share_is_raised_only_about_as_far_as_asked():
    new = repair(fitted(np.add), on_square(Probability("y <= 1.4", at_least=0.9))).model
    assert 0.9 <= (new.predict(POINTS) <= 1.4).mean() < 0.94


def test_a_classifier_keeps_its_other_answers():
    old = fitted(lambda a, b: np.c_[a, b, 0.6 + 0 * a], outputs=3)
    rule = Reachability(class_in=["q", "r"], when={"a": (0.6, 0.7), "b": (0, 0.2)})
    result = repair(old, SpecSet(SQUARE, ["p", "q", "r"], [rule]))
    before, after = (each(POINTS).argmax(axis=1) for each in (old, result.network))
    inside = (np.abs(POINTS[:, 0] - 0.65) <= 0.05) & (POINTS[:, 1] <= 0.2)
    assert (before[inside] == 0).mean() > 0.8 and (after[inside] != 0).all()
    assert (before == after)[~inside].mean() > 0.97
    assert result.change.overall.same_largest == pytest.approx((before == after).mean(), abs=0.005)


def test_rows_are_kept_closer_than_the_domain_and_targets_are_fitted():
    old, specs = net(([[1, 1]], [0])), on_square(CAP)
    rows = POINTS[:2000] * 0.3
    plain, kept = (repair(old, specs, data=data).network for data in (None, rows))
    assert rms(kept(rows) - old(rows)) < 0.5 * rms(plain(rows) - old(rows))
    result = repair(old, specs, data={"b": rows[:, 1], "a": rows[:, 0], "y": rows @ [0.5, 0.8]})
    assert np.allclose(result.network.nodes[0].weight, [[0.5, 0.8]], atol=0.02)
    assert result.change.quality_after["rmse"] < 0.05 * result.change.quality_before["rmse"]


def test_a_trained_bundle_keeps_its_curves_and_its_exact_order():
    kept = Monotonicity("y", increasing=["a", "b"]), Reachability("y >= 0")
    rows = np.c_[POINTS[:500], POINTS[:500].sum(axis=1)]
    old = train(Task(on_square(*kept), rows, "t", hidden=[16], steps=300)).model
    new = repair(old, on_square(*kept, CAP)).model
    assert new.proved[0] == 0 and new.predict([[1, 1]])[0, 0] <= 1.6 < old.predict([[1, 1]])[0, 0]
    assert np.array_equal(new.network.encoder(POINTS), old.network.encoder(POINTS))
    assert rms(new.predict(POINTS) - old.predict(POINTS)) < 0.07
    assert "training_rmse" in old.notes and "training_rmse" not in new.notes


def test_tied_nodes_stay_tied_and_an_unlisted_curve_works(monkeypatch):
    monkeypatch.delitem(torch_graph._FUNCTIONS, type(torch_graph.TANH))
    weight, bias = np.array([[1.0], [2], [-1]]), [0, -1, 0.5]
    each = [Layer(weight, bias, "tanh", sources=[(k, 1)]) for k in (0, 1)]
    old = Network([*each, Layer([[1, 0.5, -0.2] * 2], [0], sources=[(2, 6)])], [0, 0])
    result = repair(old, on_square(CAP))
    first, second, _ = result.network.nodes
    assert result.verdict == "proved" and old([[1, 1]])[0, 0] > 2
    assert np.array_equal(first.weight, second.weight) and not np.array_equal(first.weight, weight)


def test_every_node_and_curve_is_evaluated_as_the_runtime_does():
    random, given = np.random.default_rng(0), {"leaky-relu": [0.1], "clip": [0, 2], "power": [0.5]}
    for name in sorted(CURVES.keys() - {"sign"}):
        parameters = given.get(
            name, [0.0 if name == "exp" else 0.5][: CURVES[name].parameter_count]
        )
        weight = random.uniform(0.1, 1, (3, 2))
        bias = [0.1] * 3 if name in ("log", "power") else [-1, 0, 1]
        network = Network(
            [
                Layer(weight, bias, name, parameters),
                Sparse(weight, bias, "tanh", columns=[[1, 4], [2, 2], [3, 0]]),
                Product([], [0, 0], columns=[[5, 2], [7, 6]]),
                Layer([[1, -2, 3]], [0], sources=[(4, 1), (8, 2)]),
            ]
        )
        found = torch_graph.run(torch_graph.nodes_of(network), torch.tensor(POINTS).float())
        assert np.allclose(found, network(POINTS), atol=1e-4), name


def test_only_dense_nodes_change():
    first, last = fitted(np.add, "silu").nodes
    mixed = Sparse([[1, 0.01], [0.02, 1]], [0, 0], columns=[[0, 1], [0, 1]])
    squares = Product([], [0, 0], columns=[[2, 2], [2, 3]])
    ending = Layer(np.c_[last.weight, [[0.01, 0.01]]], last.bias, sources=[(4, 26)])
    old = Network([mixed, first, squares, ending], [0, 0])
    new = repair(old, on_square(CAP)).network
    assert new(POINTS).max() <= 1.6 and rms(new(POINTS) - old(POINTS)) < 0.07
    assert [each.op for each in new.nodes] == ["sparse", "dense", "product", "dense"]
    assert np.array_equal(new.nodes[0].weight, mixed.weight)


def test_a_saturated_output_is_moved():
    old = Network([Layer([[4, 4]], [0], "clip", [0, 1])])
    rule = Reachability("y <= 0.9", when={"a": (0.4, 0.5), "b": (0.4, 0.5)})
    new = repair(old, on_square(rule, Reachability("y >= 0"))).model
    assert new.predict([[0.5, 0.5]])[0, 0] <= 0.9


def test_robustness_with_many_inputs():
    random = np.random.default_rng(0)
    old, centre = random_net(random, [40, 16, 3]), random.random(40)
    old, names = Network(old.nodes), [f"x{k}" for k in range(40)]
    box = {name: (x - 0.25, x + 0.25) for name, x in zip(names, centre.round(2), strict=True)}
    rule = Reachability(class_in="pqr"[old([centre]).argmax()], when=box)
    result = repair(old, SpecSet(dict.fromkeys(names, (-1, 2)), list("pqr"), [rule]))
    points = random.uniform(-1, 2, (2000, 40))
    assert (
        result.changed and (old(points).argmax(1) == result.network(points).argmax(1)).mean() > 0.9
    )


def test_ctrl_c_gives_unknown(monkeypatch, ctrl_c_after):
    monkeypatch.setattr(mender.Mender, "_take_step", lambda *_: signal.raise_signal(signal.SIGINT))
    result = repair(fitted(np.add), on_square(CAP))
    assert (result.verdict, result.model, result.reason) == ("unknown", None, "it was interrupted")


def test_refusals():
    old = fitted(np.add)
    with pytest.raises(InputError, match="spec 1 and spec 2 contradict each other"):
        repair(old, on_square(CAP, Reachability("y >= 1.7")))
    with pytest.raises(InputError, match="the network has 2 input"):
        repair(old, SpecSet({"a": (0, 1)}, ["y"], [CAP]))
    with pytest.raises(InputError, match="target is about rows of data"):
        repair(old, on_square(CAP), target="y")
    with pytest.raises(InputError, match="rows are outside the domain"):
        repair(old, on_square(CAP), data=POINTS + 1)
    binary = Network([Layer([[1, 1]], [-1], "sign", [1]), Layer([[2]], [0])])
    with pytest.raises(InputError, match="binary network cannot be repaired"):
        repair(binary, on_square(CAP))
    assert repair(binary, on_square(Reachability("y <= 3"))).verdict == "proved"
