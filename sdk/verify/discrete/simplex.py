"""Many small linear programs at once, by the dual simplex method. A solver would take far longer to
set each one up than this takes to solve them all. Nothing trusts the answers."""

import numpy as np

from ouroboros.arrays import Floats


def furthest(ways: Floats, rows: Floats, ends: Floats) -> Floats:
    """For each of the `ways`, a point that goes furthest along it and has rows @ x <= ends. The
    first rows are the identity, and the next its negative. `ends` may differ for each way."""
    count, size = ways.shape
    ends, each = np.broadcast_to(ends, (count, len(rows))), np.arange(count)
    tight = np.arange(size) + size * (ways < 0)  # The best corner of the box.
    for _ in range(4 * len(rows)):
        inverse = np.linalg.inv(rows[tight])
        points = np.einsum("cij,cj->ci", inverse, np.take_along_axis(ends, tight, axis=1))
        excess = points @ rows.T - ends
        entering = excess.argmax(axis=1)
        weights, parts = (np.einsum("ci,cij->cj", v, inverse) for v in (ways, rows[entering]))
        ratios = np.where(parts > 1e-7, weights / np.maximum(parts, 1e-7), np.inf)
        goes_on = (excess[each, entering] > 1e-9) & np.isfinite(ratios.min(axis=1))
        if not goes_on.any():
            break
        tight[each[goes_on], ratios.argmin(axis=1)[goes_on]] = entering[goes_on]
    return np.asarray(points)
