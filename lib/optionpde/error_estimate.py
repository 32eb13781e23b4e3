"""The error of an approximate price function, estimated without a reference solution.

The error û − u solves the PDE with û's residual R as its source, and with û's own errors at expiry
and on the boundary as its data. By Feynman–Kac, along the model's paths up to their exit,

    û − u = E[discount · (û − u) at the exit − ∫ discount · R dt].

A nonlinear PDE is linearised about û.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from optionpde.monte_carlo.bridge import compute_hit_probability
from optionpde.monte_carlo.time_grid import compute_time_quadrature
from optionpde.problem import Problem

ABSORPTION_FRACTION = 1e-10  # a spot below this fraction of its start has reached zero
CHUNK_SIZE = 4096  # paths simulated at once
MAX_BATCH_COUNT = 12
ROUNDING_ERROR = 1e-13  # a relative error that is not worth more paths
POINTWISE_PATH_COUNT = 1000  # from each state, in each batch


class AbsorbingBoundary(NamedTuple):
    """A level of one state variable at which the price is prescribed, so a path ends there."""

    axis: int
    level: float


class Estimate(NamedTuple):
    """For each state: the price, its estimated error, and that estimate's standard error."""

    prices: np.ndarray
    errors: np.ndarray
    standard_errors: np.ndarray

    @property
    def relative_error(self) -> float:
        """In the L2 norm. Sampling noise can only raise it, on average."""
        with np.errstate(all="ignore"):
            ratio = np.linalg.norm(self.errors) / (np.linalg.norm(self.prices) + 1e-300)
        return float(ratio) if np.isfinite(ratio) else np.inf


class Approximation(ABC):
    """An approximate solution of `problem`. Points have a row for each state variable, then time.

    One that does not meet its terminal and boundary conditions by construction sets the two
    optional functions, which give its price less the prescribed one.
    """

    problem: Problem
    boundaries: Sequence[AbsorbingBoundary]
    time_breakpoints: Sequence[float]
    compute_terminal_errors: Callable[[np.ndarray], np.ndarray] | None = None
    compute_boundary_errors: Callable[[AbsorbingBoundary, np.ndarray], np.ndarray] | None = None

    @abstractmethod
    def compute_prices(self, points: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def compute_residuals(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The PDE residual, and its derivative in the diffusion term (one for a linear model)."""

    def sample_errors(
        self, starts: np.ndarray, time: float, rng: np.random.Generator
    ) -> np.ndarray:
        """One sample of the error for each column of `starts`, from one path each."""
        model, path_indices = self.problem.model, np.arange(starts.shape[1])
        state, errors = starts, np.zeros(len(path_indices))
        weights, variance_factors = np.ones((2, len(path_indices)))
        nodes = compute_time_quadrature(model, self.time_breakpoints, time, self.problem.maturity)
        if self.compute_terminal_errors:
            nodes.append((self.problem.maturity, 0.0))
        for next_time, node_weight in nodes:
            step = next_time - time
            normals = rng.normal(size=state.shape)
            normals[0] *= np.sqrt(variance_factors)
            evolved, integrated_variance = model.evolve(list(state), time, step, normals)
            exact_state = model.sample_transition(list(state), step, rng)
            next_state = np.array(exact_state or evolved)
            next_state[0] *= np.exp((1 - variance_factors) * integrated_variance / 2)
            weights = weights * np.exp(-model.discount(list(state), time) * step)
            for boundary in self.boundaries:
                axis, level = boundary
                if axis == 0:
                    start, end = np.log(state[0] / level), np.log(next_state[0] / level)
                    variance = variance_factors * integrated_variance
                else:
                    start, end = state[axis] - level, next_state[axis] - level
                    variance = model.diffusion(list(state), time)[axis][axis] * step
                hit = compute_hit_probability(np.abs(start), np.sign(start) * end, variance)
                errors[path_indices] += self._compute_exit_errors(
                    boundary, state, time + step / 2, weights * hit
                )
                weights = weights * (1 - hit)
            is_absorbed = next_state[0] <= ABSORPTION_FRACTION * starts[0, path_indices]
            errors[path_indices] += self._compute_exit_errors(
                AbsorbingBoundary(0, 0.0), state, time + step / 2, weights * is_absorbed
            )
            is_active = (weights > 1e-9) & ~is_absorbed & ~np.isnan(next_state[0])
            state, time = next_state[:, is_active], next_time
            path_indices, weights = path_indices[is_active], weights[is_active]
            variance_factors = variance_factors[is_active]
            if not len(path_indices):
                return errors
            if node_weight:
                residuals, derivatives = self.compute_residuals(append_time(state, time))
                if not exact_state:  # Euler's step stays too long where the volatility is extreme
                    node_variance = node_weight * model.diffusion(list(state), time)[0][0]
                    residuals = residuals / np.hypot(1, node_variance / state[0] ** 2)
                errors[path_indices] -= node_weight * weights * residuals
                variance_factors = np.maximum(derivatives, 0.0)
        if self.compute_terminal_errors:
            errors[path_indices] += weights * self.compute_terminal_errors(append_time(state, time))
        return errors

    def _compute_exit_errors(
        self, boundary: AbsorbingBoundary, state: np.ndarray, time: float, weights: np.ndarray
    ) -> np.ndarray:
        """The error on `boundary`, times each path's discounted probability of ending there."""
        errors, is_exiting = np.zeros(len(weights)), weights > 1e-9
        if self.compute_boundary_errors and is_exiting.any():
            points = append_time(state[:, is_exiting], time)
            points[boundary.axis] = boundary.level
            errors[is_exiting] = weights[is_exiting] * self.compute_boundary_errors(
                boundary, points
            )
        return errors


def append_time(states: np.ndarray, time: float) -> np.ndarray:
    return np.vstack([states, np.full(states.shape[1], time)])


def estimate_errors(
    approximation: Approximation, states: np.ndarray, path_count: int, rng: np.random.Generator,
    time: float = 0.0,
) -> Estimate:  # fmt: skip
    """From `path_count` paths for each column of `states`."""
    starts = np.repeat(states, path_count, axis=1)
    chunks = np.array_split(starts, -(-starts.shape[1] // CHUNK_SIZE), axis=1)
    with np.errstate(all="ignore"):  # network weights that overflow give an infinite estimate
        samples = np.concatenate([approximation.sample_errors(c, time, rng) for c in chunks])
        samples = samples.reshape(-1, path_count)
        prices = approximation.compute_prices(append_time(states, time))
        return Estimate(prices, samples.mean(axis=1), samples.std(axis=1) / path_count**0.5)


def estimate_errors_adaptively(
    approximation: Approximation, states: np.ndarray, path_count: int, rng: np.random.Generator,
    time: float = 0.0,
) -> Estimate:  # fmt: skip
    """Repeats `estimate_errors`, up to `MAX_BATCH_COUNT` times, while sampling noise dominates."""
    batches = []
    while True:
        batches.append(estimate_errors(approximation, states, path_count, rng, time))
        prices, errors, standard_errors = np.mean(batches, axis=0)
        mean = Estimate(prices, errors, standard_errors / len(batches) ** 0.5)
        is_noisy = (
            ROUNDING_ERROR < mean.relative_error < 1
            and (mean.standard_errors**2).sum() > (errors**2).sum() / 6
        )
        if not is_noisy or len(batches) == MAX_BATCH_COUNT:
            return mean


def estimate_pointwise_errors(approximation: Approximation, points: np.ndarray) -> np.ndarray:
    """The price less the true one at each point, at any times."""
    errors, maturity = np.zeros(points.shape[1]), approximation.problem.maturity
    for time in np.unique(points[-1]):
        mask, rng = points[-1] == time, np.random.default_rng(0)
        if time < maturity:
            errors[mask] = estimate_errors_adaptively(
                approximation, points[:-1, mask], POINTWISE_PATH_COUNT, rng, time
            ).errors
        elif approximation.compute_terminal_errors:
            errors[mask] = approximation.compute_terminal_errors(points[:, mask])
    return errors
