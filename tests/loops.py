"""Small loops in discrete steps, and a way to run them that shares no code with the product."""

import math

import numpy as np
from nets import net

from ouroboros import SpecSet
from ouroboros.bundles.writing import encode, proofs_of
from ouroboros.verify import ClosedLoop, Goal, verify_loop

DAMPER = net(([[-1.5, -1.8], [1.5, 1.8]], [0, 0]), ([[1, -1]], [0]))  # u = -1.5 p - 1.8 v
START = {"p": (0.9, 1.1), "v": (-0.1, 0.1)}
SPRING = {"p": "p + 0.1*v", "v": "v + 0.1*(clip(u, -1, 1) + d - 0.1*p^3)"}
GUSTS = {"d": (-0.1, 0.1)}
CALM = {"p": "p + 0.1*v", "v": "v + 0.1*u"}


def always(*then):
    return Goal(list(then), always=True)


def loop(*goals, controller=DAMPER, initial=START, next=SPRING, disturbances=GUSTS, **more):
    keys = {"inputs": ["p", "v"], "outputs": ["u"], "period": 0.1} | more
    return ClosedLoop(
        controller, initial=initial, next=next, disturbances=disturbances, goals=goals, **keys
    )


def proved(closed, **options):
    result = verify_loop(closed, timeout=60, **options)
    assert result.verdict == "proved", result.reason
    return result


_FUNCTIONS = dict(vars(np))
_FUNCTIONS |= {"min": np.minimum, "max": np.maximum, "sigmoid": lambda x: 1 / (1 + math.e**-x)}


def stepped(next, states, pushes, controller=DAMPER):
    """The next states, by Python's own reading of the equations. Values are arrays over runs."""
    u = controller(np.c_[states["p"], states["v"]])[:, 0].astype(np.float64)
    known = _FUNCTIONS | states | pushes | {"u": u}
    return {name: eval(text.replace("^", "**"), dict(known)) + 0 * u for name, text in next.items()}


def simulated(next, initial, disturbances, steps, random, runs=400):
    """A list of the states at each step."""

    def drawn(box):
        return {
            k: a + (b - a) * random.uniform(-2, 3, runs).clip(0, 1) for k, (a, b) in box.items()
        }

    found, pushes = [drawn(initial)], drawn(disturbances)
    for _ in range(steps):
        flips = random.random(runs) < np.linspace(0, 0.3, runs)
        pushes = {k: np.where(flips, new, pushes[k]) for k, new in drawn(disturbances).items()}
        found.append(stepped(next, found[-1], pushes))
    return found


def with_loop(model, closed=None, proof=None):
    """The bytes of a model of one loop, with another loop or another proof in their places."""
    own = model.specs
    specs = SpecSet(own.inputs, own.outputs, [], loops=[closed or own.loops[0]])
    proofs = [proof] if proof else proofs_of(bytes(model))
    return encode(model.network, specs, proofs, model.arithmetic, {})
