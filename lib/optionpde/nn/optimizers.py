"""Adam and L-BFGS on a flat vector of weights, for the back ends that train one run.

SciPy's and torch's L-BFGS each spend longer on an iteration than the kernel does on the gradient,
and neither line search allows for the rounding noise of a float32 loss.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from optionpde._numba.jit import compiled

Objective = Callable[[np.ndarray], tuple[float, np.ndarray]]  # weights → loss and its gradient
SUFFICIENT_DECREASE, CURVATURE = 1e-4, 0.9  # the standard constants of the Wolfe conditions
MAX_TRIALS = 25


class OptimizerConfig(NamedTuple):
    """Adam and then L-BFGS, on the loss plus `weight_decay` times the squared weights."""

    adam_steps: int
    learning_rate: float
    lbfgs_steps: int
    history_size: int
    fixed_step: float = 0.0  # or zero, for a line search
    weight_decay: float = 0.0


class OptimizeResult(NamedTuple):
    weights: np.ndarray
    loss: float
    iterations: int
    evaluations: int


@compiled(error_model="numpy")
def apply_adam_step(
    weights: np.ndarray, gradient: np.ndarray, moments: np.ndarray, learning_rate: float, step: int
) -> None:
    scalar_type = weights.dtype.type
    step_size = scalar_type(learning_rate / (1 - 0.9**step))
    correction = scalar_type(1 / (1 - 0.999**step))
    mean, square = moments[0], moments[1]
    for k in range(len(weights)):
        mean[k] += scalar_type(0.1) * (gradient[k] - mean[k])
        square[k] += scalar_type(0.001) * (gradient[k] * gradient[k] - square[k])
        weights[k] -= step_size * mean[k] / (np.sqrt(square[k] * correction) + scalar_type(1e-8))


def run_adam(
    objective: Objective, weights: np.ndarray, steps: int, learning_rate: float
) -> np.ndarray:
    """Kingma and Ba's method with its standard constants. It stops if the loss is not finite."""
    weights, moments = weights.copy(), np.zeros((2, len(weights)), weights.dtype)
    for step in range(1, steps + 1):
        loss, gradient = objective(weights)
        if not math.isfinite(loss):
            break
        apply_adam_step(weights, gradient, moments, learning_rate, step)
    return weights


@compiled(fastmath={"reassoc", "contract"})
def _dot(left: np.ndarray, right: np.ndarray) -> float:
    total = left.dtype.type(0)
    for k in range(len(left)):
        total += left[k] * right[k]
    return total


@compiled(fastmath={"contract"})
def _add_multiple(target: np.ndarray, factor: float, vector: np.ndarray) -> None:
    factor = target.dtype.type(factor)
    for k in range(len(target)):
        target[k] += factor * vector[k]


@compiled(error_model="numpy")
def _compute_direction(
    gradient: np.ndarray, steps: np.ndarray, gradient_changes: np.ndarray, curvatures: np.ndarray,
    pair_count: int,
) -> np.ndarray:  # fmt: skip
    """Nocedal's two-loop recursion, over a ring buffer that has received `pair_count` pairs."""
    history_size, direction = len(steps), -gradient
    oldest, factors = max(pair_count - history_size, 0), np.empty(history_size)
    for pair in range(pair_count - 1, oldest - 1, -1):
        k = pair % history_size
        factors[k] = _dot(steps[k], direction) / curvatures[k]
        _add_multiple(direction, -factors[k], gradient_changes[k])
    if pair_count:
        k = (pair_count - 1) % history_size
        change = gradient_changes[k]
        direction *= direction.dtype.type(curvatures[k] / _dot(change, change))
    for pair in range(oldest, pair_count):
        k = pair % history_size
        correction = _dot(gradient_changes[k], direction) / curvatures[k]
        _add_multiple(direction, factors[k] - correction, steps[k])
    return direction


class _Trial(NamedTuple):
    step: float
    loss: float
    derivative: float
    weights: np.ndarray
    gradient: np.ndarray


def _evaluate_trial(
    objective: Objective, start: _Trial, direction: np.ndarray, step: float
) -> _Trial:
    weights = start.weights.copy()
    _add_multiple(weights, step, direction)
    loss, gradient = objective(weights)
    return _Trial(step, loss, _dot(gradient, direction), weights, gradient)


def _interpolate_cubic(low: _Trial, high: _Trial) -> float:
    """The minimum of the cubic through two trials, clipped to the inner 80% between them."""
    length = high.step - low.step
    mixed = low.derivative + high.derivative - 3 * (high.loss - low.loss) / length
    square = mixed * mixed - low.derivative * high.derivative
    if not 0 <= square < math.inf:
        return low.step + length / 2
    root = math.sqrt(square)
    denominator = high.derivative - low.derivative + 2 * root
    fraction = 1 - (high.derivative + root - mixed) / denominator if denominator else 0.5
    return low.step + length * min(max(fraction, 0.1), 0.9)


def _search_line(
    objective: Objective, start: _Trial, direction: np.ndarray, step: float
) -> tuple[_Trial | None, int]:
    """A step that meets the strong Wolfe conditions, or None; and the evaluation count.

    Near a minimum, rounding hides the decrease in the loss long before it affects the derivative.
    So, as in Hager and Zhang (2005), a loss unchanged to within its noise counts as a decrease.
    """
    # The loss is a mean of squared residuals, each a difference of numbers about one in size.
    noise = 10 * float(np.finfo(direction.dtype).eps) * (abs(start.loss) + abs(start.loss) ** 0.5)
    low, high = start, None
    for count in range(1, MAX_TRIALS + 1):
        trial = _evaluate_trial(objective, start, direction, step)
        if not trial.loss <= start.loss + SUFFICIENT_DECREASE * step * start.derivative + noise:
            high = trial
        elif abs(trial.derivative) <= -CURVATURE * start.derivative:
            return trial, count
        elif trial.derivative < 0:
            low = trial
        else:
            high = trial
        step = 4 * step if high is None else _interpolate_cubic(low, high)
    return (low if low.loss < start.loss else None), MAX_TRIALS


def run_lbfgs(
    objective: Objective, weights: np.ndarray, iterations: int, history_size: int,
    fixed_step: float | None = None,
) -> OptimizeResult:  # fmt: skip
    """L-BFGS with a line search, or with `fixed_step` times each direction.

    It stops early only when the line search fails along the gradient itself, with the history
    cleared, or when the loss is not finite.
    """
    loss, gradient = objective(weights)
    steps, gradient_changes = np.empty((2, history_size, len(weights)), weights.dtype)
    curvatures, pair_count, iteration, evaluations = np.empty(history_size), 0, 0, 1
    while iteration < iterations and math.isfinite(loss) and gradient.any():
        direction = _compute_direction(gradient, steps, gradient_changes, curvatures, pair_count)
        start = _Trial(0.0, loss, _dot(gradient, direction), weights, gradient)
        step = 1.0 if pair_count else min(1.0, 1 / float(np.abs(gradient).sum()))
        accepted: _Trial | None
        if not start.derivative < 0:
            accepted, trial_count = None, 0
        elif fixed_step is None:
            accepted, trial_count = _search_line(objective, start, direction, step)
        else:
            accepted = _evaluate_trial(objective, start, direction, step * fixed_step)
            trial_count = 1
        evaluations += trial_count
        if accepted is None:
            if not pair_count:
                break
            pair_count = 0
            continue
        displacement, gradient_change = accepted.weights - weights, accepted.gradient - gradient
        if (curvature := _dot(displacement, gradient_change)) > 0:
            slot = pair_count % history_size
            steps[slot], gradient_changes[slot] = displacement, gradient_change
            curvatures[slot] = curvature
            pair_count += 1
        weights, loss, gradient = accepted.weights, accepted.loss, accepted.gradient
        iteration = iteration + 1
    return OptimizeResult(weights, loss, iteration, evaluations)


def minimize(objective: Objective, weights: np.ndarray, config: OptimizerConfig) -> OptimizeResult:
    def compute_regularized(weights: np.ndarray) -> tuple[float, np.ndarray]:
        (loss, gradient), weight_decay = objective(weights), config.weight_decay
        penalty = weight_decay * float(np.square(weights).sum())
        return loss + penalty, gradient + 2 * weight_decay * weights

    total = compute_regularized if config.weight_decay else objective
    with np.errstate(over="ignore", invalid="ignore"):  # the result's loss shows a divergence
        weights = run_adam(total, weights, config.adam_steps, config.learning_rate)
        fixed_step = config.fixed_step or None
        return run_lbfgs(total, weights, config.lbfgs_steps, config.history_size, fixed_step)
