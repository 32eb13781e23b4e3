"""Time steps of a simulation that need only a model's coefficients."""

from typing import Any

import numpy as np
from scipy.special import ndtr

from optionpde.models.coefficients import Coefficients, State

MIN_LEVEL = 1e-30


def take_euler_step(
    model: Coefficients, state: State, time: float, step: float, normals: np.ndarray, tamed: bool
) -> tuple[State, Any]:
    """`Model.evolve` by Euler's scheme, with the coefficients at the middle of the step.

    Spots move in logarithms. The other variables take Euler's mean and variance from a
    nonnegative distribution, because a floor at zero would bias their mean.

    `tamed` limits a log-spot's variance in one step. Where volatility is unbounded, as under CEV
    near zero, the plain step keeps its mean in tails that no path samples. The limit is a time
    change, which preserves the mean. A spot with a positive drift at zero, where its logarithm's
    drift is unbounded, then moves as the other variables do.
    """
    state, time = [np.maximum(level, MIN_LEVEL) for level in state], time + step / 2
    diffusion, drifts = model.diffusion(state, time), model.drift(state, time)
    noises = [0.0] * len(state)
    for column, normal in zip(square_root(diffusion), normals, strict=True):
        noises = [
            noise + entry * normal * step**0.5 for noise, entry in zip(noises, column, strict=True)
        ]
    moved, log_variances = [], []
    for axis, (level, noise, drift) in enumerate(zip(state, noises, drifts, strict=True)):
        variance, shift = diffusion[axis][axis] * step, drift * step
        log_variance = variance / level**2
        if axis >= model.assets or (tamed and _drifts_away_from_zero(model, state, axis, time)):
            mean, normal = np.maximum(level + shift, MIN_LEVEL), noise / np.sqrt(variance + 1e-300)
            moved.append(sample_quadratic_exponential(mean, variance, normal))
        else:
            if tamed and np.max(log_variance) > 1:
                noise = noise / np.sqrt(np.maximum(log_variance, 1.0))
                log_variance = np.minimum(log_variance, 1.0)
            moved.append(level * np.exp((noise + shift) / level - log_variance / 2))
        log_variances.append(log_variance)
    return moved, log_variances[0]


def _drifts_away_from_zero(model: Coefficients, state: State, axis: int, time: float) -> bool:
    levels = [MIN_LEVEL if k == axis else np.ravel(level)[0] for k, level in enumerate(state)]
    return bool(model.drift(levels, time)[axis] > MIN_LEVEL**0.5)


def sample_quadratic_exponential(mean: Any, variance: Any, normal: np.ndarray) -> np.ndarray:
    """Andersen's (2008) nonnegative variable with this mean and variance."""
    ratio = np.maximum(variance / mean**2, 1e-30)
    inverse = 2 / np.minimum(ratio, 1.5)
    square = inverse - 1 + np.sqrt(inverse * (inverse - 1))
    sample = mean * (np.sqrt(square) + normal) ** 2 / (1 + square)
    if (is_exponential := np.broadcast_to(ratio > 1.5, sample.shape)).any():
        mean, odds, normal = (
            np.broadcast_to(values, sample.shape)[is_exponential]
            for values in (mean, (ratio + 1) / 2, normal)
        )
        sample[is_exponential] = mean * odds * np.maximum(-np.log(odds * ndtr(-normal)), 0)
    return sample


def square_root(matrix: Any) -> list[list[Any]]:
    """Cholesky's columns for a matrix of arrays, which may be singular, as on a boundary."""
    size, columns = len(matrix), list[list[Any]]()
    for k in range(size):
        rest = [
            matrix[i][k] - sum(column[i] * column[k] for column in columns) for i in range(size)
        ]
        pivot = np.sqrt(np.where(rest[k] > 1e-14 * matrix[k][k], rest[k], np.inf))
        columns.append([(i >= k) * rest[i] / pivot for i in range(size)])
    return columns
