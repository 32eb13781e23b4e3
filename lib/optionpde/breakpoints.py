"""The kinks and jumps of a user's function, found by sampling it."""

from collections.abc import Callable

import numpy as np

ZOOM_CELLS = 256  # into which a bracket is divided at each level of the search
MIN_RELATIVE_WIDTH = 1e-12  # of a bracket
MAX_BRACKETS = 2048
SPIKE_RATIO = 10.0  # of a slope change to those three and four samples away
MIN_RELATIVE_KINK = 1e-7  # a smaller slope change, over the function's own scale, is ignored
PEAK_SEARCH_BLOCKS = 32
MIN_RELATIVE_PEAK = 0.02  # of the function's median magnitude
_PADDING = 4


def find_breakpoints(function: Callable[[np.ndarray], np.ndarray], grid: np.ndarray) -> np.ndarray:
    """The points between the ends of `grid` at which `function` has a kink or a jump, in order.

    `grid` is increasing and smoothly spaced. A feature that lies within one of its cells and
    changes no sample is not found.
    """
    values = function(grid)
    min_slope_change = MIN_RELATIVE_KINK * np.median(np.abs(values)) / (grid[-1] - grid[0])
    slopes = np.abs(np.diff(values) / np.diff(grid))
    max_slope = np.minimum(slopes[:-1], slopes[1:]).max()  # a jump spans only one cell
    brackets = _bracket_spikes(grid[None], values[None], min_slope_change, max_slope)[1]
    breakpoints = []
    while len(brackets := brackets[:MAX_BRACKETS]):
        grids = np.linspace(brackets[:, 0], brackets[:, 1], ZOOM_CELLS + 1, axis=1)
        values = function(grids.ravel()).reshape(grids.shape)
        rows, narrower = _bracket_spikes(grids, values, min_slope_change, max_slope)
        converged = np.diff(narrower)[:, 0] < MIN_RELATIVE_WIDTH * np.abs(narrower).max(axis=1)
        converged |= np.diff(narrower)[:, 0] > np.diff(brackets)[rows, 0] / 2
        breakpoints += [*np.delete(brackets, rows, axis=0), *narrower[converged]]
        brackets = narrower[~converged]
    return np.unique([_round_within(low, high) for low, high in breakpoints])


def bracket_smooth_peaks(grid: np.ndarray, values: np.ndarray, known: np.ndarray) -> list[float]:
    """Points at and around the top of each narrow peak of `values` on a uniform `grid`.

    A peak is a departure from the chord of a block of the grid that holds no `known` breakpoint.
    """
    points = []
    for block in np.array_split(np.arange(len(grid)), PEAK_SEARCH_BLOCKS):
        x, y = grid[block], values[block]
        departures = np.abs(y - np.linspace(y[0], y[-1], len(y)))
        is_known = ((known >= x[0]) & (known <= x[-1])).any()
        if departures.max() > MIN_RELATIVE_PEAK * np.median(np.abs(values)) and not is_known:
            heights = np.abs(y - np.median(y))
            width = (heights > heights.max() / 2).sum() * (x[1] - x[0])
            points += [*(x[heights.argmax()] + width * np.array([-6, -2, 0, 2, 6]))]
    return points


def _bracket_spikes(
    grids: np.ndarray, values: np.ndarray, min_slope_change: float, max_slope: float
) -> tuple[np.ndarray, np.ndarray]:
    """The row and the (low, high) bracket of each run of outlying slope changes."""
    widths = np.diff(grids)
    changes = np.abs(np.diff(np.diff(values) / widths))
    padded = np.pad(changes, ((0, 0), (_PADDING, _PADDING)), constant_values=np.inf)
    pairs = padded[:, :-1] + padded[:, 1:]
    background = np.minimum(pairs[:, : -2 * _PADDING + 1], pairs[:, 2 * _PADDING - 1 :])
    # A value near zero may be a difference of terms as large as the argument times the slope.
    magnitudes = np.abs(values[:, 1:-1]) + max_slope * np.abs(grids[:, 1:-1])
    rounding_error = 1e-14 * magnitudes / widths[:, 1:]
    is_spike = changes > SPIKE_RATIO * background + rounding_error + min_slope_change
    transitions = np.diff(np.pad(is_spike, ((0, 0), (1, 1))).astype(np.int8))
    (rows, starts), (_, ends) = np.nonzero(transitions > 0), np.nonzero(transitions < 0)
    return rows, np.column_stack([grids[rows, starts], grids[rows, ends + 1]])


def _round_within(low: float, high: float) -> float:
    """The number with the fewest decimal digits in the bracket, such as a typed strike."""
    roundings = (float(f"{(low + high) / 2:.{digits}e}") for digits in range(17))
    return next(value for value in roundings if low <= value <= high)
