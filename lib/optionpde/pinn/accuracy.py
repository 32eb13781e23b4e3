"""The accuracy that `Pinn` guarantees at its default budget, and the test of it."""

import math
from collections.abc import Sequence
from functools import cached_property, partial
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from optionpde.completion import completed
from optionpde.error_estimate import estimate_errors, estimate_errors_adaptively
from optionpde.models.base import Interval
from optionpde.pinn.approximation import NetworkApproximation
from optionpde.region import Region, choose_concentration_points

TOLERANCES = (0.02, 0.05, 0.1)  # relative, by the order of the derivative; theta's order is 2
STRICT_FLOOR = 0.1  # of the price scale: a smaller price is held to the tolerance of this one
SAFETY_FACTOR = 0.8  # of the tolerance, for the estimate's own discretisation error
CONFIDENCE_MULTIPLE = 3.0  # of the standard error
REPLICATE_COUNT = 16  # independent estimates, whose spread gives the standard error
PATH_COUNTS = (32, 128, 512, 2048)  # in each replicate, tried in turn at undecided points
MAX_STAGE_PATH_COUNT = 300_000  # over all replicates, points and stencil levels: some seconds
SUMMARY_PATH_COUNT = 500  # from each state, in each batch of `estimate_relative_error`
MAX_CHECKED_POINTS = 32  # of one query
SPOT_COUNTS = {1: 9, 2: 3, 3: 2}  # evaluation levels of each spot, by the number of assets
MIN_KINK_SPACING = 1e-3  # standard deviations: the estimate's paths could miss a narrower feature
STENCIL_STEP = 0.5  # standard deviations; halved near a side, where a stencil is less accurate
STENCIL_OFFSETS = np.arange(-2, 3)


class AccuracyError(ValueError):
    """A network at the default budget is not shown to be within its stated accuracy."""


class Violation(NamedTuple):
    """A point whose error is not shown to be within `allowed_error`."""

    point: np.ndarray
    value: float
    error: float
    standard_error: float
    allowed_error: float

    @property
    def severity(self) -> float:
        return (abs(self.error) + self.standard_error) / (self.allowed_error + 1e-300)


class AccuracyTest:
    """Compares a network's values with those that the error estimate implies.

    `query_bounds` spans the states that the user named when solving, if any.
    """

    def __init__(
        self, approximation: NetworkApproximation, query_bounds: Sequence[Interval] | None
    ) -> None:
        self.approximation, self.query_bounds = approximation, query_bounds
        self.problem, self.region = approximation.problem, approximation.region

    @cached_property
    def near_bounds(self) -> np.ndarray:
        """Rows of (low, high): spots within one standard deviation of the strikes and barrier."""
        model, maturity = self.problem.model, self.problem.maturity
        has_strikes = all(map(any, self.problem.contract.kinks))
        strikes = (
            choose_concentration_points(self.problem, None)
            if has_strikes
            else self.region.concentration_points
        )
        others = [levels[0] for levels in self.region.concentration_points[model.assets :]]
        below, above = (
            model.reach([*map(extreme, strikes[: model.assets]), *others], maturity, 1)
            for extreme in (min, max)
        )
        bounds = [(below[axis][0], above[axis][1]) for axis in range(model.assets)]
        for axis, level in enumerate(others, model.assets):
            bounds.append(self.query_bounds[axis] if self.query_bounds else (level / 2, 2 * level))
        return np.clip(bounds, *np.hsplit(np.array(self.region.bounds), 2))

    @cached_property
    def near_points(self) -> np.ndarray:
        """A grid over `near_bounds` today, with the strikes."""
        assets, levels = self.problem.model.assets, []
        for axis, (low, high) in enumerate(self.near_bounds):
            if axis >= assets:
                levels.append(np.unique([low, (low * high) ** 0.5, high]))
                continue
            strikes = [k for k in self.problem.contract.kinks[axis] if low < k < high]
            strikes = strikes[:: len(strikes) // SPOT_COUNTS[assets] + 1]
            cell_centres = np.linspace(low, high, 2 * SPOT_COUNTS[assets] + 1)[1::2]
            levels.append(np.union1d(cell_centres, strikes))
        return np.array(list(product(*levels, [0.0]))).T

    @cached_property
    def evaluation_points(self) -> np.ndarray:
        """`near_points`, and the corners of `query_bounds`."""
        if not self.query_bounds:
            return self.near_points
        bounds = np.clip(self.query_bounds, *np.hsplit(np.array(self.region.bounds), 2))
        corners = np.array(list(product(*bounds, [0.0]))).T
        return np.unique(np.hstack([self.near_points, corners]), axis=1)

    def compute_values(self, points: np.ndarray, axes: tuple[int, ...]) -> np.ndarray:
        """The values under test: the network's, with the payoff at expiry and theta by the PDE."""
        return completed(self.problem, self.approximation.network, points, axes)

    def estimate_relative_error(self) -> tuple[float, float]:
        """Over `evaluation_points`: the relative L2 error, and the largest absolute error."""
        states, rng = self.evaluation_points[:-1], np.random.default_rng(0)
        estimate = estimate_errors_adaptively(self.approximation, states, SUMMARY_PATH_COUNT, rng)
        corrected = estimate._replace(prices=estimate.prices - estimate.errors)
        return corrected.relative_error, float(np.abs(estimate.errors).max())

    def find_violation(
        self, points: np.ndarray, axes: tuple[int, ...], rng: np.random.Generator,
        tolerance_fraction: float = SAFETY_FACTOR, path_counts: Sequence[int] = PATH_COUNTS,
    ) -> Violation | None:  # fmt: skip
        """The worst point at which the derivative along `axes` fails, or None if all pass."""
        tolerance = TOLERANCES[2 if len(points) - 1 in axes else len(axes)]
        for requested_count in path_counts:
            start_count = REPLICATE_COUNT * points.shape[1] * _count_stencil_points(points, axes)
            path_count = min(requested_count, max(MAX_STAGE_PATH_COUNT // start_count, 2))
            surface = partial(self._sample_reference, path_count=path_count, rng=rng)
            samples = completed(self.problem, surface, np.tile(points, REPLICATE_COUNT), axes)
            samples = samples.reshape(REPLICATE_COUNT, -1)
            values, references = self.compute_values(points, axes), samples.mean(axis=0)
            standard_errors = samples.std(axis=0, ddof=1) / REPLICATE_COUNT**0.5
            errors, margins = values - references, CONFIDENCE_MULTIPLE * standard_errors
            allowed = tolerance * np.maximum(np.abs(references), self._compute_floors(points, axes))
            limits = tolerance_fraction * allowed
            is_undecided = ~(np.abs(errors) + margins <= limits)
            if not is_undecided.any():
                return None
            worst = np.argmax(np.where(is_undecided, np.abs(errors) / (allowed + 1e-300), -1))
            violation = Violation(
                points[:, worst], values[worst], errors[worst], standard_errors[worst],
                allowed[worst],
            )  # fmt: skip
            has_failed = not (np.abs(errors) - margins <= limits).all()
            if has_failed or (path_count < requested_count and is_undecided.all()):
                break
            points = points[:, is_undecided]
        return violation

    def _compute_floors(self, points: np.ndarray, axes: tuple[int, ...]) -> np.ndarray | float:
        """The magnitude below which the tolerance is absolute."""
        magnitudes = np.abs(self.compute_values(self.near_points, axes))
        if axes:
            return magnitudes.max()
        is_strict = _is_inside(points, self.near_bounds) & (points[-1] == 0)
        if self.query_bounds:
            is_strict |= _is_inside(points, np.array(self.query_bounds))
        return magnitudes.mean() * np.where(is_strict, STRICT_FLOOR, 1.0)

    def _sample_reference(
        self, points: np.ndarray, axes: tuple[int, ...], path_count: int, rng: np.random.Generator
    ) -> np.ndarray:
        """The network's price less its estimated error, differentiated by finite differences."""
        if axes:
            axis = axes[0]
            levels, weights = self._compute_stencil(points, axis, axes.count(axis))
            shifted = np.tile(points, len(levels))
            shifted[axis] = levels.ravel()
            other_axes = tuple(other for other in axes if other != axis)
            values = self._sample_reference(shifted, other_axes, path_count, rng)
            return (weights * values.reshape(levels.shape)).sum(axis=0)
        references = np.empty(points.shape[1])
        for time in np.unique(points[-1]):
            mask = points[-1] == time
            estimate = estimate_errors(self.approximation, points[:-1, mask], path_count, rng, time)
            references[mask] = estimate.prices - estimate.errors
        return references

    def _compute_stencil(
        self, points: np.ndarray, axis: int, order: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Levels and weights, a column for each point, shifted to lie inside the region."""
        (low, high), reference_level = (
            self.region.bounds[axis],
            self.region.concentration_points[axis][0],
        )
        steps = STENCIL_STEP * self.region.spreads[axis]
        steps = steps * np.maximum(points[axis] / (reference_level or np.inf), 0.5)
        if axis < self.problem.model.assets:
            steps *= np.sqrt(1 - points[-1] / self.problem.maturity)
        clearances = np.minimum(points[axis] - low, high - points[axis])
        steps = np.where(STENCIL_OFFSETS[-1] * steps <= clearances, steps, steps / 2)
        steps = np.minimum(steps, (high - low) / (2 * len(STENCIL_OFFSETS)))
        half_width = STENCIL_OFFSETS[-1] * steps
        centres = np.clip(points[axis], low + half_width, high - half_width)
        levels = (centres + STENCIL_OFFSETS[:, None] * steps).clip(low, high)
        offsets = ((levels - points[axis]) / steps).T
        vandermonde = offsets[:, :, None] ** np.arange(len(STENCIL_OFFSETS))
        weights = math.factorial(order) * np.linalg.inv(vandermonde)[:, order].T
        return levels, weights / steps**order


def check_kink_spacing(region: Region) -> None:
    for kinks, spread in zip(region.problem.contract.kinks, region.spreads, strict=False):
        for low, high in pairwise(sorted(set(kinks))):
            if high - low < MIN_KINK_SPACING * spread:
                raise AccuracyError(
                    f"Pinn cannot resolve the payoff between spots {low:.8g} and {high:.8g}, under "
                    f"{MIN_KINK_SPACING:g} standard deviations apart; use FiniteDifference"
                )


def select_checked_points(points: np.ndarray) -> np.ndarray:
    """All distinct points, or `MAX_CHECKED_POINTS` of them by farthest-point sampling."""
    points = np.unique(points, axis=1)
    if points.shape[1] <= MAX_CHECKED_POINTS:
        return points
    scaled = points / (np.ptp(points, axis=1, keepdims=True) + 1e-12 * points.max())
    indices, distances = [0], np.full(points.shape[1], np.inf)
    while len(indices) < MAX_CHECKED_POINTS:
        distances = np.minimum(distances, np.square(scaled - scaled[:, indices[-1:]]).sum(axis=0))
        indices.append(int(np.argmax(distances)))
    return points[:, indices]


def _count_stencil_points(points: np.ndarray, axes: tuple[int, ...]) -> int:
    """Theta takes the price and every first and second derivative in the state."""
    dimensions, width = len(points) - 1, len(STENCIL_OFFSETS)
    if dimensions in axes:
        return 1 + 2 * dimensions * width + math.comb(dimensions, 2) * width**2
    return width ** len(set(axes))


def _is_inside(points: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    return ((bounds[:, :1] <= points[:-1]) & (points[:-1] <= bounds[:, 1:])).all(axis=0)
