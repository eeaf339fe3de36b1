"""Small closed loops for tests."""

from checker.forging import linear

from ouroboros.verify import ClosedLoop


def plant(rate, start, *goals, controller=None, **more):
    """Of the one state x; or of several, if `rate` and `start` name them. By default u = -x."""
    rates, initial = (rate, start) if isinstance(rate, dict) else ({"x": rate}, {"x": start})
    given = {"period": 0.5, "inputs": ["x"], "outputs": "u", "goals": goals} | more
    return ClosedLoop(controller or linear([[-1]]), initial=initial, rates=rates, **given)
