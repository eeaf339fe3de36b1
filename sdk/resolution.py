"""What float32 keeps of a column, and what a target becomes. `init` and training share both."""

import numpy as np

from ouroboros.arrays import Floats, to_float32
from ouroboros.errors import InputError

_MOST_BLUR = 0.005  # Of the spread of a column.
_SAMPLE = 100_000


def blurred(values: Floats) -> str:
    """Why float32 cannot resolve these numbers, or nothing if it can. A long tail does not count,
    since the spread is that of the middle four fifths."""
    if not len(values):
        return ""
    values = values[:: len(values) // _SAMPLE + 1]
    low, high = np.quantile(values, [0.1, 0.9], method="nearest")
    middle = values[(low <= values) & (values <= high)] if low < high else values
    rounded = to_float32(middle)
    if not np.abs(rounded - middle).max() > _MOST_BLUR * np.ptp(middle):
        return ""
    before, after = len(np.unique(middle)), len(np.unique(rounded))
    if after == before or np.ptp(middle) <= 2.0**-48 * np.abs(middle).max():  # Or a double's noise.
        return ""
    return (
        f"float32 cannot resolve it, since its steps near {middle[0]:.15g} are "
        f"{np.spacing(np.abs(rounded).max()):g} wide and merge different values. Subtract an "
        f"origin, such as {values.min():.15g}, or change its unit"
    )


def log_floor(values: Floats) -> float:
    """What 0 counts as under a logarithm: 1, or the least value above 0 if that is smaller."""
    if (values < 0).any():
        row = np.argwhere(values < 0)[0]
        raise InputError(
            f"row {row[0] + 1}: the target {values[tuple(row)]:g} has no logarithm; use the "
            "objective 'regression'"
        )
    return float(values[values > 0].min(initial=1.0))
