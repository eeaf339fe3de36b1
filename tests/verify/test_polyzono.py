"""Polynomial zonotopes enclose what they should, at the very same values of their factors."""

import itertools
import json
import math
from fractions import Fraction

import numpy as np
import pytest
from checker.forging import ACTIVATIONS, random_network

from ouroboros import Layer, Network, Reachability, SpecSet, save_network
from ouroboros.cli import main
from ouroboros.graph.network import in_doubles
from ouroboros.verify import Refinement, engines, verify
from ouroboros.verify.outcome import Finding
from ouroboros.verify.polyzono.abstraction import Abstraction
from ouroboros.verify.polyzono.curves import CURVES, enclosed
from ouroboros.verify.polyzono.refinement import HEURISTICS
from ouroboros.verify.polyzono.zonotope import Factors, Zonotope, together, weighted_sum


def exactly(given, point):
    """The polynomial in rationals, for a value of each factor from 1."""
    terms = [
        math.prod(point[word // 256 - 1] ** (word % 256) for word in row if word)
        for row in given.monomials.tolist()
    ]
    return [
        sum(term * Fraction(g) for term, g in zip(terms, column, strict=True))
        for column in given.generators.T.tolist()
    ]


def holds(given, point, values):
    rows = [tuple(row) for row in given.monomials.tolist()]
    assert rows == sorted(set(rows)) and not any(rows[0])
    pairs = zip(exactly(given, point), values, given.rest.tolist(), *given.range(), strict=True)
    return all(abs(own - v) <= rest and low <= v <= high for own, v, rest, low, high in pairs)


@pytest.mark.parametrize("seed", range(12))
def test_operations_against_rationals(seed):
    random, most = np.random.default_rng(seed), [1, 5, 40, 10**4][seed % 4]
    box = Zonotope.around(np.zeros(8), 1).lifted(Factors())
    a, b = (box.mapped(random.normal(size=(2, 8)) ** 3, random.normal(size=2)) for _ in "ab")
    coefficients, matrix = random.normal(size=(5, 2)), random.normal(size=(3, 4))
    product = a.times(b, most)
    power = product.polynomial(coefficients, min(most, 300))
    mixed = together([weighted_sum([power, a], [0.1, -3]), product]).mapped(matrix, 1).reduced(most)
    assert mixed.terms <= most + 1
    for _ in range(4):
        point = [Fraction(x) for x in random.uniform(-2, 2, 8).clip(-1, 1)]
        x, y = np.array(exactly(a, point)), np.array(exactly(b, point))
        rational = np.vectorize(Fraction, otypes=[object])
        z = sum(rational(row) * (x * y) ** k for k, row in enumerate(coefficients))
        assert holds(product, point, x * y) and holds(power, point, z)
        assert holds(mixed, point, rational(matrix) @ np.r_[z / 10 - 3 * x, x * y] + 1)


def test_the_papers_example_of_a_polynomial():
    factor = Zonotope.around(0, 1).lifted(Factors())
    given = weighted_sum([Zonotope.around(1), factor, factor.times(factor, 9)], [1, 1, 2])
    image = given.polynomial(np.array([[0.0], [1], [1]]), 99)
    assert (image.monomials[:, 0] % 256).tolist() == [0, 1, 2, 3, 4]
    np.testing.assert_allclose(image.generators[:, 0], [2, 3, 7, 4, 4])


@pytest.mark.parametrize("name", CURVES)
@pytest.mark.parametrize("order", [1, 2, 5])
def test_a_curve_is_within_its_error(name, order):
    random = np.random.default_rng(order)
    radius, middle = 10 ** random.uniform(-9, 2, 300), random.normal(size=300) * 3
    if name in ("log", "sqrt", "reciprocal"):
        middle = radius * (1 + 10 ** random.uniform(-2, 3, 300))
    line = Zonotope.around(0, 1).lifted(Factors()).mapped(radius[:, None], middle)
    image, _ = enclosed(CURVES[name], line, order, 99)
    t = np.linspace(-1, 1, 1999).astype(np.longdouble)[:, None]
    truth = CURVES[name].value(line.generators[0] + t * line.generators[1])
    assert (
        np.abs(t ** (image.monomials[:, 0] % 256) @ image.generators - truth) <= image.rest
    ).all()
    assert np.median(image.rest / (np.ptp(truth, axis=0) + 1e-9)) < 0.1 / order


@pytest.mark.parametrize("name", ["log", "sqrt", "reciprocal"])
def test_outside_its_domain_a_curve_has_no_bound(name):
    with np.errstate(all="ignore"):
        image, _ = enclosed(CURVES[name], Zonotope.around(0.5, 0.6).lifted(Factors()), 3, 99)
    assert np.isnan(image.range()).all()


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize(
    ("heuristic", "by"), list(zip(HEURISTICS, itertools.cycle(["layer", "neuron"])))
)
def test_sampled_outputs_lie_inside_every_refinement(activation, heuristic, by):
    random = np.random.default_rng(len(heuristic))
    network = random_network(random, [3, 10, 10, 2], activation)
    most = 300 if by == "layer" else 12
    abstraction, known = Abstraction(network, True, Refinement(heuristic, by, most)), {}
    points = random.uniform(-1.5, 1.5, (500, 3)).clip(-1, 1)
    rows = (network.centre + points).astype(np.float32)
    points, widths = (rows - network.centre).astype(float) / 1.001, []
    for _ in range(6):
        image = abstraction.image(Zonotope.around(np.zeros(3), 1.001), Factors(), known)
        assert image.terms <= most + 11
        own = image.without_factors_after(3)
        factors, powers = own.monomials // 256, own.monomials % 256
        values = (np.c_[np.ones(500), points][:, factors] ** powers).prod(axis=2) @ own.generators
        assert (np.abs(values - network(rows)) <= own.rest).all()
        widths.append(own.rest.sum())
        abstraction.refine(np.zeros(3), np.eye(2))
    assert max(map(max, abstraction.orders)) > 1
    assert by == "neuron" or activation != "tanh" or min(widths) < 0.7 * widths[0]


def cancelling(tmp_path):
    """y = g(x) - g(x) for ten inputs, which lines enclose only after very many splits."""
    weight = np.random.default_rng(0).normal(size=(12, 10)) / 6
    layers = [Layer(np.r_[weight, weight], np.ones(24), "tanh"), Layer([[1] * 12 + [-1] * 12], [0])]
    save_network(network := Network(layers), tmp_path / "n.onnx", "onnx")
    ranges = "".join(f"x{k} = [-1, 1]\n" for k in range(10))
    spec = '[[spec]]\nkind = "reachability"\nthen = ["y <= 0.1"]'
    (tmp_path / "s.toml").write_text(f'outputs = ["y"]\n[inputs]\n{ranges}{spec}')
    assert not in_doubles(network, np.ones((1, 10))).round(9).any()
    return ["verify", str(tmp_path / "n.onnx"), str(tmp_path / "s.toml"), "--json"]


def test_a_proof_without_a_certificate_says_so_and_writes_nothing(tmp_path, capsys):
    words = [*cancelling(tmp_path), "--engine", "polyzono"]
    for more, status in (([], 0), (["-o", str(tmp_path / "m.ouro")], 3)):
        assert main([*words, *more]) == status
        answer = json.loads(capsys.readouterr().out)
        assert (answer["verdict"], answer["certified"]) == ("proved", False)
        assert "cannot replay" in answer["message"]
    assert not (tmp_path / "m.ouro").exists()
    assert main([*words, "--generators", "30"]) == 3
    assert "budget of generators" in capsys.readouterr().err


def test_the_default_engine_falls_back_on_it(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(engines, "search_reachability", lambda *_: [Finding("unknown", 0.0)])
    monkeypatch.setattr("ouroboros.verify.search.search_twins", lambda *_: None)
    assert main(cancelling(tmp_path)) == 0
    assert json.loads(capsys.readouterr().out)["certified"] is False


def test_a_class_is_proved_through_the_differences_of_outputs():
    network = Network([Layer([[1]], [0], "tanh"), Layer([[9], [9], [9]], [1, 0, 0.5])])
    specs = SpecSet({"x": (-3, 3)}, ["a", "b", "c"], [Reachability(class_in="a")])
    assert verify(network, specs, engine="polyzono").certified
