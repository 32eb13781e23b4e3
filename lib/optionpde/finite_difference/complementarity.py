"""Time steps of an American contract on one state variable, with no splitting error.

Each stage of TR-BDF2 (Bank et al., 1985) is a linear complementarity problem, which policy
iteration solves exactly. The scheme is L-stable, so the exercise boundary causes no oscillation.
"""

import numpy as np

from optionpde._numba.jit import compiled
from optionpde.finite_difference.engine import Fields, apply_operator, margin
from optionpde.finite_difference.schemes import Scheme
from optionpde.finite_difference.stencils import Stencils, aligned_zeros
from optionpde.finite_difference.tridiagonal import Sizes, by_line, factorise, solve_lines

FIRST_STAGE = 2 - 2**0.5  # of a step; both stages then have the same matrix
RELATIVE_SLACK = 1e-13  # a smaller violation of either constraint is rounding error


@compiled(nogil=True)
def advance(
    scheme: Scheme,
    stencils: Stencils,
    sizes: Sizes,
    fields: Fields,
    steps: np.ndarray,
    damped: int,
    boundary_indices: np.ndarray,
    boundary_values: np.ndarray,
) -> None:
    """As `engine.advance`. The first `damped` steps, and all of a first-order scheme's, are
    implicit Euler steps. `fields.multiplier` is positive at the exercised nodes."""
    prices, obstacle, multiplier = fields.values, fields.obstacle, fields.multiplier
    origin, node_count, size = margin(sizes), sizes[2], len(fields.values)
    source = fields.source if len(fields.source) else np.zeros(size)
    lines = by_line(stencils.along[2], 2, sizes)
    policy_lines, factors = lines.copy(), lines.copy()
    right_side, residual, previous = aligned_zeros(size), aligned_zeros(size), aligned_zeros(size)
    for index in range(origin, origin + node_count):
        if multiplier[index] > 0:
            policy_lines[0, index - origin] = 0.0
    previous_values = prices[boundary_indices]

    for step_index, step in enumerate(steps):
        is_euler = step_index < damped or scheme.order == 1
        weight = step if is_euler else step * FIRST_STAGE / 2
        is_factorised = False
        for stage in range(1 if is_euler else 2):
            if is_euler:
                for index in range(size):
                    right_side[index] = prices[index] + weight * source[index]
            elif stage == 0:
                apply_operator(stencils, sizes, prices, weight, 0.0, prices, 1.0, right_side)
                for index in range(size):
                    right_side[index] += weight * (2 * source[index] + multiplier[index])
                    previous[index] = prices[index]
            else:
                for index in range(size):
                    history = prices[index] - (1 - FIRST_STAGE) ** 2 * previous[index]
                    history *= 1 / (FIRST_STAGE * (2 - FIRST_STAGE))
                    right_side[index] = history + weight * source[index]
            fraction = 1.0 if is_euler or stage else FIRST_STAGE
            for k, index in enumerate(boundary_indices):
                change = boundary_values[step_index, k] - previous_values[k]
                right_side[index] = previous_values[k] + fraction * change

            for iteration in range(node_count + 2):
                if not is_factorised:
                    factorise(policy_lines, weight, factors)
                for index in range(origin, origin + node_count):
                    prices[index] = obstacle[index] if multiplier[index] > 0 else right_side[index]
                solve_lines(factors, 2, sizes, prices, origin, residual)
                apply_operator(stencils, sizes, prices, -weight, 0.0, prices, 1.0, residual)
                is_factorised = True
                for index in range(origin, origin + node_count):
                    slack = RELATIVE_SLACK * abs(obstacle[index])
                    was_exercised = multiplier[index] > 0
                    # With an M-matrix, only the first iteration adds nodes. The limit prevents a
                    # cycle where the drift dominates.
                    if was_exercised:
                        multiplier[index] = max(residual[index] - right_side[index], 0.0) / weight
                    elif iteration < 2 and prices[index] < obstacle[index] - slack:
                        multiplier[index] = 1.0
                    if was_exercised != (multiplier[index] > 0):
                        node, is_factorised = index - origin, False
                        for entry in range(3):
                            policy_lines[0, node, entry, 0] = (
                                lines[0, node, entry, 0] * was_exercised
                            )
                if is_factorised:
                    break
        previous_values[:] = boundary_values[step_index]
