"""`nn.optimizers` as a state machine in Triton: from a loss and its gradient, the next trial.

Each run has its own program and its own state, so at one step of the batch some runs are in Adam,
some in the middle of a line search, and some have stopped. Tests compare it with the CPU's steps.
"""

from typing import TypeAlias

import triton
import triton.language as tl

from optionpde.nn import optimizers

Tile: TypeAlias = tl.tensor
_SUFFICIENT_DECREASE = tl.constexpr(optimizers.SUFFICIENT_DECREASE)
_CURVATURE = tl.constexpr(optimizers.CURVATURE)
_MAX_TRIALS = tl.constexpr(optimizers.MAX_TRIALS)

# A run's row of `state`, in float64. Its `OptimizerConfig` comes first.
ADAM_STEPS, LEARNING_RATE, LBFGS_STEPS, HISTORY_SIZE, FIXED_STEP, WEIGHT_DECAY = map(
    tl.constexpr, range(6)
)
LOSS, ITERATIONS, EVALUATIONS, PAIRS, TRIALS, DERIVATIVE, STEP = map(tl.constexpr, range(6, 13))
LOW, HIGH, CURVATURES = map(tl.constexpr, (13, 16, 19))  # LOW, HIGH: step, loss, derivative
# A run's rows of `vectors`. A step and a change of gradient follow for each pair in the history.
WEIGHTS, GRADIENT, DIRECTION, LOW_GRADIENT, MEAN, SQUARE, HISTORY = map(tl.constexpr, range(7))


@triton.jit
def _dot(left: Tile, right: Tile) -> Tile:
    return tl.sum(left * right).to(tl.float64)


@triton.jit
def _is_finite(x: Tile) -> Tile:
    return x - x == 0


@triton.jit
def _step_adam(
    state: Tile, vectors: Tile, mask: Tile, trial: Tile, gradient: Tile, step_count: Tile,
    size: tl.constexpr,
) -> Tile:  # fmt: skip
    step, one = (step_count + 1).to(tl.float64), tl.full((), 1, tl.float64)
    rate = (tl.load(state + LEARNING_RATE) / (1 - tl.exp(step * tl.log(one * 0.9)))).to(trial.dtype)
    correction = (1 / (1 - tl.exp(step * tl.log(one * 0.999)))).to(trial.dtype)
    mean = tl.load(vectors + MEAN * size, mask, 0.0)
    square = tl.load(vectors + SQUARE * size, mask, 0.0)
    mean += 0.1 * (gradient - mean)
    square += 0.001 * (gradient * gradient - square)
    tl.debug_barrier()
    tl.store(vectors + MEAN * size, mean, mask)
    tl.store(vectors + SQUARE * size, square, mask)
    return trial - rate * mean / (tl.sqrt(square * correction) + 1e-8)


@triton.jit
def _load_pair(
    state: Tile, vectors: Tile, mask: Tile, slot: Tile, size: tl.constexpr,
) -> tuple[Tile, Tile, Tile]:  # fmt: skip
    pointer = vectors + (HISTORY + 2 * slot) * size
    return (
        tl.load(pointer, mask, 0.0),
        tl.load(pointer + size, mask, 0.0),
        tl.load(state + CURVATURES + slot),
    )


@triton.jit
def _compute_direction(
    state: Tile, vectors: Tile, mask: Tile, gradient: Tile, pairs: Tile, history_size: Tile,
    size: tl.constexpr,
) -> Tile:  # fmt: skip
    """The two-loop recursion. Each iteration prefetches the next pair."""
    direction, slots = -gradient, tl.arange(0, 256)
    if pairs > 0:
        count, factors = tl.minimum(pairs, history_size), tl.zeros((256,), tl.float64)
        displacement, change, curvature = _load_pair(
            state, vectors, mask, (pairs - 1) % history_size, size
        )
        scale = (curvature / _dot(change, change)).to(gradient.dtype)
        for reverse_index in range(count):
            next_pair = _load_pair(
                state, vectors, mask, (pairs - tl.minimum(reverse_index + 2, count)) % history_size,
                size,
            )  # fmt: skip
            factor = _dot(displacement, direction) / curvature
            direction -= factor.to(gradient.dtype) * change
            factors = tl.where(slots == count - 1 - reverse_index, factor, factors)
            displacement, change, curvature = next_pair
        direction *= scale
        for age in range(count):
            next_pair = _load_pair(
                state, vectors, mask, (pairs - count + age + 1) % history_size, size
            )
            factor = tl.sum(tl.where(slots == age, factors, 0.0))
            direction += (factor - _dot(change, direction) / curvature).to(
                gradient.dtype
            ) * displacement
            displacement, change, curvature = next_pair
    return direction


@triton.jit
def _interpolate_cubic(low: tl.tuple, high: tl.tuple) -> Tile:
    length = high[0] - low[0]
    mixed = low[2] + high[2] - 3 * (high[1] - low[1]) / length
    square = mixed * mixed - low[2] * high[2]
    root = tl.sqrt(square)
    denominator = high[2] - low[2] + 2 * root
    fraction = 1 - (high[2] + root - mixed) / denominator
    fraction = tl.where(fraction < 0.1, 0.1, tl.where(fraction > 0.9, 0.9, fraction))
    return low[0] + length * tl.where(
        (square >= 0) & _is_finite(square) & (denominator != 0), fraction, 0.5
    )


@triton.jit
def _load_triple(pointer: Tile) -> tuple[Tile, Tile, Tile]:
    return tl.load(pointer), tl.load(pointer + 1), tl.load(pointer + 2)


@triton.jit
def _store_values(pointer: Tile, values: tl.tuple) -> None:
    for k in tl.static_range(len(values)):
        tl.store(pointer + k, values[k].to(tl.float64))


@triton.jit
def _step_lbfgs(
    state: Tile, vectors: Tile, mask: Tile, trial: Tile, loss: Tile, gradient: Tile,
    epsilon: tl.constexpr, size: tl.constexpr,
) -> tuple[Tile, Tile]:  # fmt: skip
    """The next trial, and whether there is one. If not, the first is the final weights."""
    max_iterations, history_size, fixed_step = _load_triple(state + LBFGS_STEPS)
    start_loss, iterations, evaluations = _load_triple(state + LOSS)
    pairs, trials, derivative = _load_triple(state + PAIRS)
    step, low, high = tl.load(state + STEP), _load_triple(state + LOW), _load_triple(state + HIGH)
    pairs, history_size = pairs.to(tl.int32), history_size.to(tl.int32)
    weights = tl.load(vectors + WEIGHTS * size, mask, 0.0)
    start_gradient = tl.load(vectors + GRADIENT * size, mask, 0.0)
    direction = tl.load(vectors + DIRECTION * size, mask, 0.0)
    tl.debug_barrier()  # every thread has read the state before any thread changes it

    current = (step, loss, _dot(gradient, direction))
    noise = 10 * epsilon * (tl.abs(start_loss) + tl.sqrt(tl.abs(start_loss)))
    has_decreased = loss <= start_loss + step * derivative * _SUFFICIENT_DECREASE + noise
    meets_curvature = tl.abs(current[2]) <= -derivative * _CURVATURE
    is_accepted = (evaluations == 0) | (fixed_step > 0) | (has_decreased & meets_curvature)
    trials += 1
    is_searching = (trials < _MAX_TRIALS) & ~is_accepted
    if ~is_accepted:
        if has_decreased & (current[2] < 0):
            low = current
            tl.store(vectors + LOW_GRADIENT * size, gradient, mask)
        else:
            high = current
        step = tl.where(high[0] < 0, 4 * step, _interpolate_cubic(low, high))
        if ~is_searching & (low[1] < start_loss):
            tl.debug_barrier()
            is_accepted, loss = low[1] < start_loss, low[1]
            trial = weights + low[0].to(trial.dtype) * direction
            gradient = tl.load(vectors + LOW_GRADIENT * size, mask, 0.0)

    is_running = is_searching
    if ~is_searching:
        is_running = is_accepted | (pairs > 0)
        if is_accepted:
            displacement, change = trial - weights, gradient - start_gradient
            curvature = _dot(displacement, change)
            if (evaluations > 0) & (curvature > 0):
                slot = pairs % history_size
                tl.store(vectors + (HISTORY + 2 * slot) * size, displacement, mask)
                tl.store(vectors + (HISTORY + 2 * slot + 1) * size, change, mask)
                tl.store(state + CURVATURES + slot, curvature)
                pairs += 1
            iterations += (evaluations > 0).to(tl.float64)
            weights, start_gradient, start_loss = trial, gradient, loss
        else:
            pairs *= 0
        tl.debug_barrier()
        direction = _compute_direction(
            state, vectors, mask, start_gradient, pairs, history_size, size
        )
        derivative = _dot(start_gradient, direction)
        if ~(derivative < 0):
            direction, derivative = -start_gradient, -_dot(start_gradient, start_gradient)
            pairs = pairs * 0
        is_running &= (iterations < max_iterations) & _is_finite(start_loss) & (derivative < 0)
        step = tl.where(
            pairs > 0, 1.0, tl.minimum(1 / tl.sum(tl.abs(start_gradient)).to(tl.float64), 1.0)
        )
        step *= tl.where(fixed_step > 0, fixed_step, 1.0)
        trials *= 0
        low, high = (trials, start_loss, derivative), (trials - 1, start_loss, derivative)
        tl.store(vectors + WEIGHTS * size, weights, mask)
        tl.store(vectors + GRADIENT * size, start_gradient, mask)
        tl.store(vectors + DIRECTION * size, direction, mask)
    _store_values(
        state + LOSS, (start_loss, iterations, evaluations + 1, pairs, trials, derivative, step)
    )
    _store_values(state + LOW, low + high)
    return tl.where(is_running, weights + step.to(trial.dtype) * direction, weights), is_running


@triton.jit
def compute_next_trials(
    weights: Tile, totals: Tile, step_counts: Tile, states: Tile, vectors: Tile, size: tl.constexpr,
    history_size: tl.constexpr, padded: tl.constexpr, epsilon: tl.constexpr,
) -> None:  # fmt: skip
    """Replace each run's weights. Its step count is of Adam's steps, or −1 once it has stopped."""
    run = tl.program_id(0).to(tl.int64)
    step_count = tl.load(step_counts + run)
    if step_count >= 0:
        entry = tl.arange(0, padded)
        mask, state = entry < size, states + run * (CURVATURES + history_size)
        run_vectors = vectors + run * (HISTORY + 2 * history_size) * size + entry
        trial = tl.load(weights + run * size + entry, mask, 0.0)
        weight_decay = tl.load(state + WEIGHT_DECAY)
        gradient = tl.load(totals + run * size + entry, entry < size - 1, 0.0).to(trial.dtype)
        loss = tl.load(totals + run * size + size - 1)
        if weight_decay > 0:
            loss += weight_decay * _dot(trial, trial)
            gradient += (2 * weight_decay).to(trial.dtype) * trial
        if (step_count < tl.load(state + ADAM_STEPS)) & _is_finite(loss):
            trial = _step_adam(state, run_vectors, mask, trial, gradient, step_count, size)
            step_count += 1
        else:
            trial, is_running = _step_lbfgs(
                state, run_vectors, mask, trial, loss, gradient, epsilon, size
            )
            step_count = tl.where(is_running, step_count, -1)
        tl.store(weights + run * size + entry, trial, mask)
        tl.store(step_counts + run, step_count)
