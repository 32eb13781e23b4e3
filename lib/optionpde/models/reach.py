"""How far a state variable can move, from the model's coefficients alone.

The cheapest path to a level within a time T has the Freidlin–Wentzell action
I = max over E ≥ 0 of ∫ (√(b² + 2aE) − b) / a dx − E·T, for outward drift b and variance rate a.
That level is √(2I) standard deviations away. This is exact for Brownian motion with drift, and
for an Ornstein–Uhlenbeck process from its mean; with no drift it is Lamperti's distance.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from optionpde.models.coefficients import Coefficients, build_time_quadrature

Interval = tuple[float, float]

FARTHEST = 21.0  # a martingale reaches e^FARTHEST times its start less than once in 10⁹
LOG_OFFSETS = np.append(0.0, np.geomspace(1e-7, FARTHEST, 256))
ENERGIES = np.append(0.0, np.geomspace(1e-3, 1e12, 96))[:, None]  # E·T


def lognormal_reach(spot: float, log_distance: float) -> Interval:
    factor = float(np.exp(min(log_distance, FARTHEST)))
    return spot / factor, spot * factor


def count_deviations(
    model: Coefficients, state: Sequence[float], axis: int, direction: int, maturity: float
) -> np.ndarray:
    """The standard deviations from `state` to each level state[axis]·exp(direction·LOG_OFFSETS)."""
    times, weights = build_time_quadrature(model, 0.0, maturity)
    levels = state[axis] * np.exp(direction * (LOG_OFFSETS[1:, None] + LOG_OFFSETS[:-1, None]) / 2)
    moved: list[Any] = [*state[:axis], levels, *state[axis + 1 :]]
    with np.errstate(all="ignore"):
        variance = np.maximum(model.diffusion(moved, times)[axis][axis] / levels**2, 0.0)
        drift = direction * model.drift(moved, times)[axis] / levels
        if axis < model.assets:
            # Carry counts both ways: a domain must also hold the spots that drift to `state`.
            drift = np.maximum(drift, np.minimum(np.abs(drift), np.abs(drift[:1])))
            variance, drift = ((rows * weights).sum(axis=1) for rows in (variance, drift))
        else:  # under mean reversion the peak of a coefficient matters, and not its average
            variance, drift = variance.max(axis=1), drift.max(axis=1)
        variance, drift = np.clip(variance * maturity, 1e-100, 1e100), drift * maturity
        speed = np.sqrt(drift**2 + 2 * variance * ENERGIES)
        momentum = np.where(drift > 0, 2 * ENERGIES / (speed + drift), (speed - drift) / variance)
        # A level at which the coefficients are undefined is not reached.
        momentum = np.where(np.isnan(momentum), 1e100, momentum)
    action = (np.cumsum(momentum * np.diff(LOG_OFFSETS), axis=1) - ENERGIES).max(axis=0)
    return np.append(0.0, np.sqrt(2 * action))


def _reach_axis(
    model: Coefficients, state: Sequence[float], axis: int, maturity: float, deviations: float
) -> Interval:
    ends = []
    for direction in (-1, 1):
        distances = np.minimum(count_deviations(model, state, axis, direction, maturity), 1e6)
        ends.append(state[axis] * np.exp(direction * np.interp(deviations, distances, LOG_OFFSETS)))
    return float(ends[0]), float(ends[1])


def compute_reach(
    model: Coefficients,
    state: Sequence[float],
    default_state: Sequence[float],
    maturity: float,
    deviations: float,
) -> list[Interval]:
    """`Model.reach` for any model. `default_state` scales the variables that start at zero."""
    assets, start = model.assets, list(state)
    for axis, default in enumerate(default_state):
        start[axis] = state[axis] or 1e-6 * (default or 1.0)
    intervals = [
        _reach_axis(model, start, axis, maturity, deviations) for axis in range(len(start))
    ]
    if len(start) > assets:  # a distant spot is reached along paths on which the others move too
        others = [
            _reach_axis(model, start, axis, maturity, deviations / 3)
            for axis in range(assets, len(start))
        ]
        for levels in zip(*others, strict=True):
            for axis in range(assets):
                moved = _reach_axis(model, [*start[:assets], *levels], axis, maturity, deviations)
                intervals[axis] = merge_intervals(intervals[axis], moved)
    return [(min(low, level), high) for (low, high), level in zip(intervals, state, strict=True)]


def merge_intervals(first: Interval, second: Interval) -> Interval:
    return min(first[0], second[0]), max(first[1], second[1])
