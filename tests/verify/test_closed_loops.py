"""Closed loops, against known solutions and an integrator that shares nothing with the product."""

import json
import math
from pathlib import Path

import numpy as np
import pytest
from checker.forging import linear, random_network
from verify.loop_plants import plant

from ouroboros import InputError, Reachability, SpecSet, save_network
from ouroboros.cli import main
from ouroboros.specs.expressions import named, parse, with_relus
from ouroboros.verify import ClosedLoop, Goal, load_loop, verify, verify_loop
from ouroboros.verify.loops.simulation import values_of

SHARED = Path(__file__).parents[3] / "shared/data/closed_loop"
FILE = """
[controller]
network = "n.onnx"
period = 0.25
inputs = ["x - 1"]
outputs = ["y"]

[controls]
u = "clip(y, -1, 1)"

[initial]
x = [0, 0.5]

[rates]
x = "u"

[[goal]]
name = "settles"
during = [3, 3.1]
then = ["0.98 <= x <= 1.001"]
"""


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("-x^2 + 2^-1", -8.5),
        ("2^x^2 / x / 2", 512 / 6),
        ("x ** 0.5 * lambda", 2 * 3**0.5),
        ("abs(1 - x) + min(x, 1e0) + max(x, .5) + clip(x, 0, 2.5) + clip(x, lambda, 9)", 11.5),
        ("TAN(x) - sigmoid(x)\n", math.tan(3) - 1 / (1 + math.exp(-3))),
    ],
)
def test_expressions(text, value):
    given = {"x": np.array([3.0]), "lambda": np.array([2.0]), "t": np.zeros(1)}
    expression = with_relus(parse(text, {name: named(name) for name in given}), {})
    assert values_of([expression], given)[0, 0] == pytest.approx(value)


@pytest.mark.parametrize(
    "text",
    [
        *(
            "__import__('os')",
            "x.real",
            "x[0]",
            "2 x",
            "x if x else x",
            "1,5",
            "sin(x, x)",
            "x < 1",
        ),
        *(
            "",
            "x / (1 - 1)",
            "9^9^9^9",
            "1e9999",
            "x // 2",
            "(" * 300 + "x" + ")" * 300,
            "-" * 9000 + "x",
        ),
    ],
)
def test_what_is_no_expression(text):
    with pytest.raises(InputError):
        parse(text, {"x": named("x")})


@pytest.mark.parametrize(
    ("rate", "solution"),
    [
        ("x^2", lambda x, t: x / (1 - x * t)),
        ("-40*x + 20", lambda x, t: 0.5 + (x - 0.5) * math.exp(-40 * t)),
        ("cos(t)*x", lambda x, t: x * math.exp(math.sin(t))),
        ("sin(x)", lambda x, t: 2 * math.atan(math.tan(x / 2) * math.exp(t))),
        ("exp(-x)", lambda x, t: math.log(math.exp(x) + t)),
        ("sqrt(x)", lambda x, t: (x**0.5 + t / 2) ** 2),
        ("1/x", lambda x, t: (x * x + 2 * t) ** 0.5),
        ("x*log(x)", lambda x, t: x ** math.exp(t)),
        ("tanh(x)", lambda x, t: math.asinh(math.sinh(x) * math.exp(t))),
        ("sigmoid(t)", lambda x, t: x + math.log((1 + math.exp(t)) / 2)),
        ("u", lambda x, t: x * 0.5 * (1 - (t - 0.5))),
    ],
)
def test_known_solutions_are_enclosed_tightly(rate, solution):
    low, high = (solution(x, 0.9) for x in (0.4, 0.5))

    def verdict(room):
        goal = Goal(f"{low - room:.12f} <= x <= {high + 0.004:.12f}", at=0.9)
        return verify_loop(plant(rate, (0.4, 0.5), goal), timeout=20).verdict

    assert (verdict(0.004), verdict(-0.0002)) == ("proved", "violated")


@pytest.mark.parametrize("activation", ["relu", "sigmoid", "tanh"])
def test_simulated_trajectories_lie_inside_the_enclosure(activation):
    random = np.random.default_rng(len(activation))
    network = random_network(random, [2, 8, 8, 1], activation)
    loop = ClosedLoop(
        network,
        period=0.25,
        initial={"a": (0.5, 0.8), "v": (-0.1, 0.1)},
        disturbances={"wind": (-0.05, 0.05)},
        inputs=["a + wind", "sin(v)"],
        outputs="y",
        controls={"u": "max(y, -0.3) - v/4"},
        rates={"a": "v", "v": "-2*sin(a) - v/2 + u*cos(a) + wind"},
        goals=[Goal("a^2 + v^2 < 9", during=(0, 2))],
    )
    result = verify_loop(loop, timeout=20)
    assert result.verdict == "proved"
    (tube,) = result.tubes
    x = np.array([[0.5], [-0.1]]) + [[0.3], [0.2]] * random.uniform(-1, 2, (2, 300)).clip(0, 1)
    for step in range(2000):  # The midpoint rule.
        if step % 250 == 0:
            wind = 0.05 * np.sign(random.random(300) - np.linspace(0, 1, 300))
            u = np.maximum(network(np.c_[x[0] + wind, np.sin(x[1])])[:, 0], -0.3) - x[1] / 4

        def rates(a, v, u=u, wind=wind):
            return np.array([v, -2 * np.sin(a) - v / 2 + u * np.cos(a) + wind])

        x = x + 0.001 * rates(*(x + 0.0005 * rates(*x)))
        k = np.searchsorted(tube.end, (step + 1) / 1000)
        assert (tube.low[k] - 1e-6 <= x.T).all() and (tube.high[k] + 1e-6 >= x.T).all()
    assert (tube.high[-1] - tube.low[-1] < 3 * np.ptp(x, axis=1)).all()


GROWN, OPEN, UNDEFINED = "has grown far", "does not show goal 1", "leave a function's domain"


@pytest.mark.parametrize(
    ("loop", "reason"),
    [
        (plant("x^2", (1, 2), Goal("x > 0", during=(0, 1))), GROWN),  # It ends at infinity.
        (plant("-1 - sqrt(x)", 0.2, Goal("x < 9", at=1)), GROWN),
        (plant("1", 0, Goal("(x - 0.123456)^2 > 1e-40", during=(0, 1))), OPEN),  # For an instant.
        (plant("0", (0, 1), Goal("abs(x - 0.123456) > 1e-20", at=0)), OPEN),
        (plant("0", 1, Goal("u > -1.00000001", at=0.5), inputs=["x + 7e-8"]), OPEN),  # In float32.
        (plant("0", 1e39, Goal("u < 1e10", at=0.5), controller=linear([[1e-30]])), "may overflow"),
        (plant("0", -1, Goal("sqrt(x) + 1 >= sqrt(x)", at=0.5)), OPEN),
        (plant("0/x + log(0)", 0, Goal("x < 1", at=0.5)), UNDEFINED),
        (plant("log(x)^0", -1, Goal("x < 1", at=0.5)), UNDEFINED),
    ],
)
def test_what_simulations_may_miss_is_not_proved(loop, reason):
    result = verify_loop(loop)
    assert result.verdict == "unknown" and reason in result.reason


@pytest.mark.parametrize(
    "term",
    [
        *("log(x)^0", "0*log(x)", "log(x) - log(x)", "(1/(x + 1))^0", "sqrt(-1)^0", "0*x^0.5"),
        *("0/(x + 1)", "(x - x)*sqrt(x)", "0*tanh(log(x))", "0*sin(1/(x + 1))", "1^log(x)"),
        *("min(0, exp(log(x)))", "clip(log(x), 0, 0)", "x^(0*log(x))", "(0*log(x))^2"),
    ],
)
def test_a_term_with_no_value_is_never_dropped(term):
    goal = Goal("x < 9", at=0.5)
    loops = [
        plant("0", -1, Goal(f"{term} < 9", at=0.5)),
        plant("0", -1, Goal(f"{term} > 9", at=0)),
        plant("0", -1, Goal(f"x < 9 or {term} < 9", during=(0, 0.5))),
        plant("0", -1, goal, inputs=[term], controller=linear([[0]])),
        plant("c - c", -1, goal, controls={"c": term}),
    ]
    if "min" not in term and "clip" not in term:
        loops.append(plant(term, -1, goal))
    for loop in loops:
        assert verify_loop(loop, arithmetic="real").verdict == "unknown"


def test_a_window_has_the_controls_of_the_periods_inside_it():
    for goal in (Goal("u < -0.4", during=(0.5, 1)), Goal("u > -0.1", at=0.5)):
        assert verify_loop(plant("0", 1, goal, inputs=["t"])).verdict == "proved"


def test_a_bundle_must_stay_inside_its_domain():
    model = verify(linear([[-1]]), SpecSet({"x": (0, 1)}, "u", [Reachability("u < 1")])).model
    for rate, verdict in (("u", "proved"), ("1", "unknown")):
        result = verify_loop(plant(rate, 0.5, Goal("x < 9", at=2), controller=model))
        assert result.verdict == verdict
    assert "may leave the controller's domain [0, 1]" in result.reason


def written(tmp_path, text):
    save_network(linear([[-2]]), tmp_path / "n.onnx", "onnx")
    (tmp_path / "loop.toml").write_text(text)
    return str(tmp_path / "loop.toml")


def test_the_command(tmp_path, capsys):
    assert main(["verify-loop", written(tmp_path, FILE), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["certified"] is False
    windy = FILE.replace('x = "u"', 'x = "u + wind"\n[disturbances]\nwind = [0, 0.1]')
    plot = tmp_path / "loop.svg"
    assert main(["verify-loop", written(tmp_path, windy), "--json", "--plot", str(plot)]) == 1
    found = json.loads(capsys.readouterr().out)["counterexample"]
    x = found["states"]["x"][0]
    for k, wind in enumerate(found["disturbances"]["wind"]):
        x += (np.clip(2 - 2 * x, -1, 1) + wind) * min(0.25, found["times"][-1] - k / 4)
    assert 3 <= found["times"][-1] <= 3.1 and x > 1.001
    assert x == pytest.approx(found["states"]["x"][-1])
    assert "counterexample" in plot.read_text()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('x = "u"', 'x = "uu"', "rates: x: unknown name 'uu'; did you mean 'u'"),
        ('x = "u"', 'z = "u"', "needs both an initial range and a rate"),
        ('x = "u"', 'x = "abs(u)"', "belong in the controls"),
        ('["x - 1"]', '["u"]', "'u' is not known yet"),
        ('["x - 1"]', '["x", "x"]', "has 1 input"),
        ('["y"]', '["t"]', "is the time"),
        ("0.25", "0", "period: it must be above 0"),
        ("0.25", "1e-9", "limit of 10,000 periods"),
        ("during", "at = 1\nduring", "either 'at' or 'during'"),
        ("0.98 <= x <= 1.001", "x = 1", "cannot have an '=='"),
        ("0.98 <= x <= 1.001", " or ".join(["0 < x < 1"] * 10), "limit of 4,096 comparisons"),
        ("[initial]", "[intial]", "did you mean 'initial'"),
    ],
)
def test_faulty_files(tmp_path, old, new, message):
    with pytest.raises(InputError, match=message):
        load_loop(written(tmp_path, FILE.replace(old, new)))


@pytest.mark.skipif(not SHARED.exists(), reason="the public controllers are not here")
@pytest.mark.parametrize(("angle", "status"), [("1.175", 0), ("1.2", 1)])
def test_the_pendulum(tmp_path, angle, status):
    text = (Path(__file__).parents[2] / "bench/closed_loop/pendulum.toml").read_text()
    text = text.replace("single_", f"{SHARED}/single_").replace("1.175", angle)
    assert main(["verify-loop", written(tmp_path, text)]) == status
