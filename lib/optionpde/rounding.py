"""Single-precision input at the ends of an interval."""

import numpy as np

_FLOAT32_EPSILON = float(np.finfo(np.float32).eps)


def snap_to_bounds(values: np.ndarray, low: float, high: float) -> np.ndarray:
    """`values`, with a bound in place of its float32 rounding where that is outside the interval.

    For example `np.float32(0.3)` is 0.30000001, which means a maturity of 0.3 and not a later time.
    """
    for bound in (low, high):
        with np.errstate(over="ignore"):
            rounded = float(np.float32(bound))
        if not low <= rounded <= high and abs(rounded - bound) < _FLOAT32_EPSILON * abs(bound):
            values = np.where(values == rounded, bound, values)
    return values
