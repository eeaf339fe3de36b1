"""`diff`: its bound against brute force, its verdicts, and what it says has changed."""

import json
from fractions import Fraction

import numpy as np
import pytest
from checker.forging import ACTIVATIONS, integer_network, linear, proved, random_network
from nets import corners, net, random_net
from related import GRID, INPUTS, NETWORKS, network_of

from ouroboros import InputError, Layer, Network, Reachability, SpecSet, load, save_network
from ouroboros.cli import main
from ouroboros.verify import diff, verify

SQUARE = {"p": (0, 1), "q": (0, 1)}
ANY = Reachability("y < 1e30")
DOMAIN = SpecSet(SQUARE, "y", [ANY])


def nudged(network, random, size=0.02):
    layers = [
        Layer(n.weight + random.normal(0, size, n.weight.shape), n.bias, n.activation, n.parameters)
        for n in network.layers
    ]
    return Network(layers, network.centre)


def model_of(network, *specs, inputs=SQUARE, assume=()):
    return load(proved(network, SpecSet(inputs, "y", specs or [ANY], assume=assume), None))


@pytest.mark.parametrize("seed", range(3))
def test_the_bound_is_just_above_the_exact_difference(seed):
    random = np.random.default_rng(seed)
    old = random_net(random, [2, 5, 4, 1])
    new = nudged(old, random)
    (a, b, c), (d, e, f) = old.layers, new.layers
    both = net(
        (np.r_[a.weight, d.weight], np.r_[a.bias, d.bias]),
        (np.block([[b.weight, 0 * b.weight], [0 * e.weight, e.weight]]), np.r_[b.bias, e.bias]),
        (np.c_[c.weight, -f.weight], [0]),
        centre=old.centre,
    )
    exact = max(abs(y) for (y,) in corners(both, [(0, 1)] * 2).values())
    found = diff(old, new, domain=DOMAIN, threads=1, timeout=20)
    assert found.verdict == "proved" and exact <= Fraction(found.bound) <= 2 * exact
    assert found.largest == pytest.approx(float(exact), rel=0.02)
    row = found.worst.inputs[:1]
    assert found.largest == pytest.approx(abs(old(row) - new(row)).item(), abs=1e-6)


@pytest.mark.parametrize("second", NETWORKS)
@pytest.mark.parametrize("first", ["relu", "tanh", "int"])
def test_any_two_kinds_of_network(first, second):
    random, domain = np.random.default_rng(1), SpecSet(INPUTS, ["y", "z"], [ANY])
    old, new = network_of(first, random), network_of(second, random)
    most = float(np.abs(old(GRID).astype(float) - new(GRID)).max())
    for share, expected in ((1.5, "proved"), (0.999, "violated")):
        found = diff(old, new, domain=domain, at_most=round(share * most, 6), threads=1, timeout=20)
        assert found.verdict == expected and (found.bound is None or found.bound >= most)


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_near_copies_with_each_curve(activation):
    random = np.random.default_rng(2)
    old = random_network(random, [2, 8, 8, 1], activation)
    new, rows = nudged(old, random, 0.005), random.random((50_000, 2))
    most = float(np.abs(old(rows) - new(rows)).max())
    assert most <= diff(old, new, domain=DOMAIN, threads=1, timeout=20).bound <= 2 * most


def test_a_narrow_spike_is_inside_the_bound():
    flat = net(([[1, 0]] * 3, [0, 0, 0]), ([[0, 0, 0]], [0]))
    spike = net(([[1e5, 0]] * 3, [-49999, -50000, -50001]), ([[1, -2, 1]], [0]))
    assert diff(flat, spike, domain=DOMAIN, threads=1, timeout=20).bound >= 1
    assert (
        diff(flat, spike, domain=DOMAIN, at_most=0.5, threads=1, timeout=20).verdict == "violated"
    )


def test_a_float_model_and_its_integer_form():
    whole = integer_network(SQUARE, [([[3, -2]], [0], 0)], bits=10, output_bits=10)
    found = diff(model_of(linear([[3, -2]])), model_of(whole), threads=1, timeout=20)
    assert 2 / 1024 < found.largest <= found.bound < 12 / 1024
    assert "in float32 ->" in found.changes["network"][0]


def test_an_output_named_like_another_with_a_prime():
    domain = SpecSet(SQUARE, ["y", "y'"], [ANY])
    found = diff(
        linear([[1, 0], [1, 0]]), linear([[3, 0], [1, 0]]), domain=domain, threads=1, timeout=20
    )
    assert 2 <= found.bound < 2.2


def test_a_model_does_not_differ_from_itself():
    model = model_of(random_net(np.random.default_rng(0), [2, 4, 1]))
    found = diff(model, model)
    assert found.bound == 0 and not any(found.changes.values())


def test_only_where_both_answer():
    old = model_of(linear([[0, 0]]), assume="p <= q")
    new = model_of(linear([[1, -0.5]]), inputs={"p": (0, 2), "q": (0, 0.5)})
    found = diff(old, new, threads=1, timeout=20)
    assert 0.25 <= found.bound <= 0.3
    assert found.changes["domain"][-1] == "no longer assumed: p <= q"
    apart = diff(old, model_of(linear([[0, 0]]), inputs={"p": (2, 3), "q": (0, 1)}))
    assert apart.verdict == "unknown" and "cannot be compared" in apart.reason


def test_which_specs_were_lost_and_which_still_follow():
    network = linear([[1, 0]])
    old = model_of(network, Reachability("y <= 3", name="cap"), Reachability("y >= -1"))
    lost = diff(old, model_of(network, Reachability("y <= 2"))).changes["specs"]
    heads = ['removed "cap", but the new specs imply it', "removed", "added"]
    assert [line.split(":")[0] for line in lost] == heads


def test_the_command(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model_of(linear([[1, 0]])).save("old.ouro")
    save_network(linear([[1, 0.25]]), "new.onnx", "onnx")
    assert main(["diff", "old.ouro", "new.onnx"]) == 0
    assert "largest found: 0.25, where y goes from" in capsys.readouterr().out
    assert main(["diff", "old.ouro", "new.onnx", "--at-most", "0.2", "--json"]) == 1
    result = json.loads(capsys.readouterr().out)
    assert result["verdict"] == "violated" and result["largest"] == pytest.approx(0.25)
    assert main(["diff", "old.ouro", "new.onnx", "--at-most", "0.26"]) == 0
    assert main(["diff", "new.onnx", "new.onnx"]) == 2
    assert "neither model has a domain" in capsys.readouterr().err


def test_bad_arguments():
    with pytest.raises(InputError, match="at_most: it cannot be negative"):
        diff(linear([[1, 0]]), linear([[1, 0]]), domain=DOMAIN, at_most=-1)
    with pytest.raises(InputError, match="has 1 input"):
        diff(linear([[1, 0]]), linear([[1]]), domain=DOMAIN)
    with pytest.raises(InputError, match="does not declare two different networks"):
        verify(linear([[1, 0]]), DOMAIN, second=linear([[1, 0]]))
