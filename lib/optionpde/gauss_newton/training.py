"""Training one ansatz's network in rounds, each with new points and an error estimate."""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from optionpde.error_estimate import estimate_errors
from optionpde.gauss_newton.ansatzes.base import Ansatz, TrainedAnsatz
from optionpde.gauss_newton.approximation import AnsatzApproximation
from optionpde.gauss_newton.settings import GaussNewtonSettings
from optionpde.nn.architecture import Architecture
from optionpde.nn.least_squares import Residuals
from optionpde.nn.levenberg_marquardt import LevenbergMarquardt
from optionpde.nn.mlp import compute_standardization
from optionpde.nn.normal_equations import create_normal_equations
from optionpde.nn.taylor import make_variables
from optionpde.pinn.loss import build_equations
from optionpde.pinn.residual import PdeOperator
from optionpde.pinn.samplers import resample_points

ITERATIONS_PER_ROUND = 15  # on one set of points
COARSE_ITERATIONS = 30  # on half of the points, while the error is far above their sampling noise
CANDIDATES_PER_POINT = 4  # of all `points`, not only the movable ones
MAX_CORRECTIONS = 8  # of each Levenberg–Marquardt step
STALL_ROUND_COUNT = 6  # rounds in which the estimate must fall by a quarter

# Takes the residuals, the weights and a count of iterations, and gives better weights.
Optimizer = Callable[[Residuals, np.ndarray, int], np.ndarray]


class Round(NamedTuple):
    """A network with its cumulative iterations and seconds, and its estimated error."""

    trained_ansatz: TrainedAnsatz
    iterations: int
    seconds: float
    restart_count: int
    error_estimate: float


def start_timer(device: str) -> Callable[[], float]:
    """Elapsed seconds: on a CPU this thread's CPU time, which does not depend on the load."""
    clock = time.perf_counter if device == "cuda" else time.thread_time
    start_time = clock()
    return lambda: clock() - start_time


def create_levenberg_marquardt(device: str, max_corrections: int = MAX_CORRECTIONS) -> Optimizer:
    optimizer = LevenbergMarquardt(create_normal_equations(device), max_corrections)

    def optimize(residuals: Residuals, weights: np.ndarray, iterations: int) -> np.ndarray:
        for _ in range(iterations):
            weights, previous_weights = optimizer.step(residuals, weights)[0], weights
            if weights is previous_weights:  # no step lowers the loss on these points
                optimizer.damping = 1e-4
                break
        return weights

    return optimize


def build_residuals(trained: TrainedAnsatz, points: np.ndarray) -> Residuals:
    operator = PdeOperator(build_equations(trained.ansatz.domain.problem, points))
    mlp = trained.build_mlp(operator.variables)
    with np.errstate(all="ignore"):  # a divergence shows in the error estimate
        return Residuals(mlp, *trained.ansatz.make_residual(operator, mlp(trained.weights)))


def _compute_scores(trained: TrainedAnsatz, points: np.ndarray) -> np.ndarray:
    return np.nan_to_num(np.abs(build_residuals(trained, points)(trained.weights)))


def iterate_rounds(
    ansatz: Ansatz, settings: GaussNewtonSettings, optimize: Optimizer, max_iterations: int,
    rng: np.random.Generator,
) -> Iterator[tuple[TrainedAnsatz, int]]:  # fmt: skip
    """From a fresh network: the ansatz alone, then each round's result, with its iterations."""
    points = ansatz.sample_points(settings.points, rng)
    inputs = ansatz.compute_inputs(make_variables(points))
    architecture = Architecture(len(inputs), settings.width, settings.depth)
    weights = architecture.initialize_with_zero_head(rng)
    trained = TrainedAnsatz(ansatz, architecture, compute_standardization(inputs), weights)
    yield trained, 0
    for iteration in range(0, max_iterations, ITERATIONS_PER_ROUND):
        is_coarse = iteration < min(COARSE_ITERATIONS, max_iterations - COARSE_ITERATIONS)
        point_count = settings.points // 2 if is_coarse else settings.points
        if iteration and (movable_count := round(settings.movable_share * point_count)):
            points = resample_points(
                ansatz.sample_points, partial(_compute_scores, trained), rng,
                candidate_count=CANDIDATES_PER_POINT * point_count, selected_count=movable_count,
                fresh_count=point_count - movable_count,
            )  # fmt: skip
        step_count = min(ITERATIONS_PER_ROUND, max_iterations - iteration)
        residuals = build_residuals(trained, points[:, :point_count])
        weights = optimize(residuals, trained.weights, step_count)
        yield (trained := replace(trained, weights=weights)), step_count


def train(
    ansatz: Ansatz, settings: GaussNewtonSettings, target_error: float, max_error: float
) -> list[Round]:
    """Rounds until the estimate meets `target_error` or stops falling, or the iterations end.

    If it stops falling while above `max_error`, a fresh network takes the iterations that are left.
    Every second network takes uncorrected steps: where the loss weights a singular corner badly, a
    closer fit has a larger error.
    """
    get_elapsed_seconds = start_timer(settings.device)
    domain, rng = ansatz.domain, np.random.default_rng([settings.seed, 0])
    path_count = max(settings.points // domain.evaluation_points.shape[1], 4)
    rounds: list[Round] = []
    iteration_count = restart_count = 0
    while True:
        max_corrections = 0 if restart_count % 2 else MAX_CORRECTIONS
        optimize, errors = create_levenberg_marquardt(settings.device, max_corrections), []
        for trained, step_count in iterate_rounds(
            ansatz, settings, optimize, settings.iterations - iteration_count, rng
        ):
            path_rng = np.random.default_rng([settings.seed, 1])
            approximation = AnsatzApproximation(domain.region, trained, ansatz.boundary_spots)
            estimate = estimate_errors(
                approximation, domain.evaluation_points, path_count, path_rng
            )
            errors.append(estimate.relative_error)
            iteration_count += step_count
            seconds = get_elapsed_seconds()
            rounds.append(Round(trained, iteration_count, seconds, restart_count, errors[-1]))
            earlier_error = min(errors[:-STALL_ROUND_COUNT], default=None)
            has_stalled = earlier_error is not None and min(errors) >= 0.75 * earlier_error
            if errors[-1] <= target_error or has_stalled:
                break
        if min(errors) <= max_error or iteration_count >= settings.iterations:
            return rounds
        restart_count += 1
