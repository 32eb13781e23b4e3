"""The kinks and jumps of a model's coefficients. A user's model is sampled for undeclared ones."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from optionpde.breakpoints import bracket_smooth_peaks, find_breakpoints
from optionpde.models import Model, State
from optionpde.models.coefficients import list_coefficients

TIME_SAMPLES = 1 << 15  # cells over the contract's life
MAX_BREAKPOINTS = 2000


def find_time_breakpoints(model: Model, state: State, maturity: float) -> np.ndarray:
    """The times inside (0, maturity) in `model.bends`, or found in the coefficients at `state`."""
    times, tolerance = np.array(model.bends, float), 1e-9 * maturity
    if model.is_built_in and not len(times):
        return times
    if not model.is_built_in:
        grid = np.linspace(0, maturity, TIME_SAMPLES + 1)
        found = _detect_breakpoints(model, lambda time: (state, time), grid)
        times = np.append(times, found[(np.abs(found[:, None] - times) > tolerance).all(axis=1)])
        coefficients = [
            values for values in list_coefficients(model, state, grid) if np.ndim(values)
        ]
        times = np.append(times, [*bracket_smooth_peaks(grid, row, times) for row in coefficients])
    return np.unique(times[(times > tolerance) & (times < maturity - tolerance)])


def find_spot_breakpoints(
    model: Model, state: State, time: float, sample_spots: Callable[[], np.ndarray]
) -> np.ndarray:
    """`model.spot_breakpoints`, or else those found as the first spot of `state` is varied."""
    if model.spot_breakpoints or model.is_built_in:
        return np.array(model.spot_breakpoints, float)
    return _detect_breakpoints(model, lambda spot: ([spot, *state[1:]], time), sample_spots())


def _detect_breakpoints(
    model: Model, get_arguments: Callable[[np.ndarray], tuple[State, Any]], grid: np.ndarray
) -> np.ndarray:
    def evaluate_coefficient(index: int, values: np.ndarray) -> np.ndarray:
        return list_coefficients(model, *get_arguments(values))[index]

    found = [
        *find_breakpoints(partial(evaluate_coefficient, index), grid)
        for index, coefficient in enumerate(list_coefficients(model, *get_arguments(grid[:2])))
        if np.ndim(coefficient)
    ]
    breakpoints = np.sort(found)
    breakpoints = breakpoints[np.diff(breakpoints, prepend=-np.inf) > 1e-9 * breakpoints]
    if len(breakpoints) > MAX_BREAKPOINTS:
        raise ValueError(
            f"{type(model).__name__}'s coefficients have over {MAX_BREAKPOINTS} kinks or jumps; "
            "smooth them, and compute them in float64"
        )
    return breakpoints
