"""The states that a basket's network covers, and its training in rounds."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from optionpde.error_estimate import Estimate
from optionpde.gauss_newton.basket.dynamics import Dynamics, States
from optionpde.gauss_newton.basket.network import (
    BasketNetwork,
    ErrorSampler,
    Features,
    build_architecture,
)
from optionpde.gauss_newton.basket.terms import LognormalSum
from optionpde.gauss_newton.settings import GaussNewtonSettings
from optionpde.gauss_newton.training import (
    CANDIDATES_PER_POINT,
    ITERATIONS_PER_ROUND,
    create_levenberg_marquardt,
    start_timer,
)
from optionpde.models.base import Interval
from optionpde.pinn.samplers import select_by_density
from optionpde.problem import Problem

TARGET_ERROR, MAX_ERROR = 2e-6, 5e-4
# Each spot's range about its center, as a factor: the least, the default and the greatest.
MIN_SPOT_FACTOR, DEFAULT_SPOT_FACTOR, MAX_SPOT_FACTOR = 1.3, 1.5, 5.0
# The sum's distance from the strike, in standard deviations, and the fraction of wide starts.
EVALUATION_DEVIATIONS, TRAINING_DEVIATIONS, WIDE_DEVIATIONS, WIDE_FRACTION = 2.0, 3.0, 6.0, 0.15
EVALUATION_STATE_COUNT = 32
DISTANCE_MARGIN = 1.25
WHITENING_FLOOR = 0.01  # of a standard deviation: the inputs are nearly collinear


class TrainingRegion:
    """Today's states: a box of spots, with the sum's level set apart from their proportions.

    An Asian's proportions are fixed, but they vary here too: if every path had one start, a
    residual close to it would go unseen.
    """

    def __init__(self, problem: Problem, query_bounds: Sequence[Interval] | None) -> None:
        self.terms = terms = LognormalSum(problem)
        self.dynamics, self.schedule = Dynamics(terms.covariance), terms.get_schedule(0.0)
        center, self.log_factors = self.schedule.factors, np.log(MIN_SPOT_FACTOR)
        if terms.exponents is None and problem.model.assets > 1:
            default = 1 / DEFAULT_SPOT_FACTOR, DEFAULT_SPOT_FACTOR
            low, high = np.array([each or default for each in query_bounds or problem.ranges]).T
            high = high.clip(1e-100)
            low = low.clip(high / MAX_SPOT_FACTOR**2)
            center = center * np.sqrt(low * high)
            self.log_factors = np.log(np.sqrt(high / low).clip(MIN_SPOT_FACTOR))
        self.center = center / center.sum()
        self.variance = np.log1p(
            self.center @ np.expm1(terms.covariance.clip(max=50)) @ self.center
        )

    def sample_starts(self, count: int, deviations: Any, rng: np.random.Generator) -> States:
        """Independent draws from a box of many spots average out, so the spots also move together,
        along the patterns that change the sum's distribution most.
        """
        covariance = self.dynamics.covariance
        patterns = np.vstack(
            [covariance @ self.center, covariance.diagonal(), self.dynamics.exposures]
        )
        patterns -= patterns.mean(1, keepdims=True)
        patterns /= (patterns.std(1, keepdims=True) + 1e-12) * len(patterns) ** 0.5
        offsets = rng.normal(size=(count, len(patterns))) @ patterns
        offsets = offsets * rng.uniform(0, 1.5, (count, 1)) + rng.uniform(-1, 1, offsets.shape)
        terms = self.center * np.exp(self.log_factors * offsets.clip(-1, 1))
        # An Asian's starts are today, or at any time until its first fixing.
        common = self.schedule.common_variance * rng.uniform(0, 2, count).clip(max=1)
        x = np.sqrt(self.variance + common) * deviations * rng.uniform(-1, 1, count)
        return States(terms * (np.exp(x) / terms.sum(1))[:, None], np.ones(count), common)


class ErrorEstimator:
    """A network's relative L2 error over a fixed set of starts, from a fixed set of paths."""

    def __init__(self, region: TrainingRegion, point_count: int, rng: np.random.Generator) -> None:
        starts = region.sample_starts(EVALUATION_STATE_COUNT, EVALUATION_DEVIATIONS, rng)
        self._sign, sample_count = region.terms.sign, point_count // EVALUATION_STATE_COUNT
        self._starts = region.dynamics.build_variables(starts, rng)
        self._sampler = ErrorSampler(region.dynamics, starts, sample_count, rng)

    def estimate_error(self, network: BasketNetwork) -> float:
        errors = self._sampler.sample_errors(network)
        prices = network.evaluate(self._starts, self._sign)[0]
        return Estimate(prices, errors.mean(1), errors.std(1)).relative_error


def _compute_whitening(inputs: np.ndarray) -> np.ndarray:
    """A matrix that decorrelates and standardizes the rows of `inputs`, and drops constant ones."""
    deviations = inputs.std(1)
    scales = np.divide(1, deviations, out=np.zeros_like(deviations), where=deviations > 1e-9)
    eigenvalues, vectors = np.linalg.eigh(np.cov(inputs * scales[:, None]))
    return vectors / np.sqrt(eigenvalues.clip(0) + WHITENING_FLOOR**2) @ vectors.T * scales


def _initialize_network(
    region: TrainingRegion, settings: GaussNewtonSettings, rng: np.random.Generator
) -> tuple[BasketNetwork, np.ndarray]:
    """The ansatz alone, and the variables at the candidates for collocation points."""
    count, dynamics = CANDIDATES_PER_POINT * settings.points, region.dynamics
    deviations = np.where(rng.random(count) < WIDE_FRACTION, WIDE_DEVIATIONS, TRAINING_DEVIATIONS)
    starts = region.sample_starts(count, deviations, rng)
    states, _ = dynamics.advance(starts, rng)
    candidates = dynamics.build_variables(states, rng)
    limit = WIDE_DEVIATIONS * float(region.variance + region.schedule.common_variance) ** 0.5
    inputs, start_inputs = (
        Features.from_variables(variables, limit).inputs[0]
        for variables in (candidates, dynamics.build_variables(starts.take(slice(1000)), rng))
    )
    center, metric = inputs.mean(1), np.pad(_compute_whitening(inputs[2:]), (2, 0))
    distances = [
        np.linalg.norm((each.T - center) @ metric.T, axis=1).max()
        for each in (start_inputs, inputs)
    ]
    architecture = build_architecture(settings)
    weights = architecture.initialize_with_zero_head(rng)
    weights[-1] = 2 * np.log(settings.volatility_factor)
    max_distances = DISTANCE_MARGIN * np.maximum.accumulate(distances) + 1e-6
    whitening = _compute_whitening(inputs)
    network = BasketNetwork(architecture, weights, limit, center, whitening, metric, max_distances)
    return network, candidates


def _iterate_rounds(
    region: TrainingRegion, settings: GaussNewtonSettings
) -> Iterator[tuple[BasketNetwork, int, float]]:
    """Each round's network, cumulative iterations and estimated error, from the ansatz alone on.

    The inputs do not determine the state, so part of the residual acts as noise. Where a round
    gains under a quarter, the points double to average that noise out, until all are in use.
    """
    rng = np.random.default_rng([settings.seed, 0])
    network, candidates = _initialize_network(region, settings, rng)
    candidate_count, point_count, iteration = candidates.shape[-1], settings.points, 0
    estimator = ErrorEstimator(region, candidate_count, rng)
    optimize = create_levenberg_marquardt(settings.device, max_corrections=0)
    yield network, 0, (best_error := estimator.estimate_error(network))
    while iteration < settings.iterations and point_count <= candidate_count:
        movable_count = round(settings.movable_share * settings.points) if iteration else 0
        indices = rng.permutation(candidate_count)[: point_count - movable_count]
        if movable_count:
            scores = np.nan_to_num(np.abs(network.build_residuals(candidates)(network.weights)))
            indices = np.append(indices, select_by_density(scores, scores, movable_count, rng))
        step_count = min(ITERATIONS_PER_ROUND, settings.iterations - iteration)
        residuals = network.build_residuals(candidates[..., indices])
        network = replace(network, weights=optimize(residuals, network.weights, step_count))
        iteration, error = iteration + step_count, estimator.estimate_error(network)
        yield network, iteration, error
        point_count *= 1 if error < 0.75 * best_error else 2
        best_error = min(best_error, error)


def train_basket(
    region: TrainingRegion, settings: GaussNewtonSettings, target_error: float
) -> tuple[BasketNetwork, float, list[tuple[int, float, float]]]:
    """The best round's network, its estimated error on fresh states and paths, and each round's
    cumulative iterations, seconds and estimate.
    """
    get_elapsed_seconds, networks, history = start_timer(settings.device), [], []
    with np.errstate(all="ignore"):  # a divergence shows in the error estimate
        for network, iteration, error in _iterate_rounds(region, settings):
            networks.append(network)
            history.append((iteration, get_elapsed_seconds(), error))
            if error <= target_error:
                break
        network = networks[np.argmin([error for *_, error in history])]
        rng = np.random.default_rng([settings.seed, 2])
        estimator = ErrorEstimator(region, CANDIDATES_PER_POINT * settings.points, rng)
        return network, estimator.estimate_error(network), history
