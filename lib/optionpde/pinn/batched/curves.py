"""A nonlinear model's feedback as a table, since a GPU cannot call the model's NumPy code."""

from functools import lru_cache

import numpy as np

from optionpde.models import Model
from optionpde.nn.backends.triton.batch_item import KNOT_COUNT, KNOT_SCALE, KNOT_SPACING


def _compute_knots() -> np.ndarray:
    steps = np.arange(-KNOT_COUNT, KNOT_COUNT + 1)
    return np.sign(steps) * KNOT_SCALE * np.expm1(KNOT_SPACING * np.abs(steps))


@lru_cache(maxsize=16)
def tabulate_feedback(model: Model) -> np.ndarray:
    """The feedback at expiry in cubic pieces: a left end, 1 / length, and four coefficients."""
    knots = _compute_knots()
    values, derivatives = model.feedback(knots, 0.0)
    lengths, differences = np.diff(knots), np.diff(values)
    left, right = lengths * derivatives[:-1], lengths * derivatives[1:]
    cubic = [values[:-1], left, 3 * differences - 2 * left - right, left + right - 2 * differences]
    return np.array([knots[:-1], 1 / lengths, *cubic]).T


def has_one_curve(model: Model, maturity: float) -> bool:
    """Whether the table, scaled by `feedback_growth`, gives the feedback up to `maturity`."""
    start, inverse_length, *cubic = tabulate_feedback(model).T
    midpoints, tabulated = start + 0.5 / inverse_length, np.polyval(cubic[::-1], 0.5)
    growth = model.feedback_growth(time_to_maturity := maturity * np.array([[0.0], [0.37], [1.0]]))
    terms = midpoints / growth + 0 * time_to_maturity
    expected = growth * model.feedback(terms, time_to_maturity)[0]
    tolerance = 1e-7 * (np.abs(expected) + np.abs(midpoints) + KNOT_SCALE)
    return bool((np.abs(expected - tabulated) <= tolerance).all())
