"""One solve on one mesh: from the payoff back through time, yielding the prices on the way."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from optionpde.finite_difference import complementarity, engine
from optionpde.finite_difference.events import compute_far_field_prices
from optionpde.finite_difference.features import has_corner_singularity
from optionpde.finite_difference.meshes import open_mesh
from optionpde.finite_difference.operator import build_operator
from optionpde.finite_difference.schemes import Scheme
from optionpde.finite_difference.stencils import Stencils, aligned_zeros, row_length
from optionpde.models.coefficients import depends_on_time
from optionpde.problem import Problem
from optionpde.region import Region, has_step_conditions

# By the index of a time: the prices just before that date, from those just after it.
type Conditions = Mapping[int, Callable[[np.ndarray], np.ndarray]]

_UNUSED = np.zeros(0)


def time_levels(
    region: Region,
    horizon: float,
    steps: int,
    damping: int,
    halvings: int | None = None,
    start: float = 0.0,
) -> np.ndarray:
    """Times to maturity from `start` to `horizon`, with the first step cut into `damping` parts.

    An exercise boundary, or a volatility that follows gamma, moves infinitely fast at expiry. Steps
    that grow as time passes then keep the scheme's order. The splitting of early exercise leaves an
    error of the order of the last step's length beside the boundary, so its steps shrink again.

    With `halvings`, steps also end at the time breakpoints, and are then halved so many times.
    """
    problem, cuts = region.problem, 1 << (halvings or 0)
    grade, ungrade = _choose_grading(problem, halvings is not None)
    fractions = np.arange(1, steps * cuts + 1) / (steps * cuts)
    if halvings is not None and region.time_breakpoints:
        ends = problem.maturity - np.array(region.time_breakpoints) - start
        ends = np.round(ends / (horizon - start), 9)
        ends = ungrade(np.unique([0, *ends.clip(0, 1), 1]))
        counts = cuts * np.ceil(steps * np.diff(ends)).astype(int)
        fractions = np.interp(np.arange(counts.sum()) + 1, [0, *counts.cumsum()], ends)
    fractions = grade(fractions)
    parts = max(damping, 1)
    fractions = np.concatenate([np.arange(parts) * (fractions[0] / parts), fractions])
    return start + (horizon - start) * fractions


def _choose_grading(
    problem: Problem, is_refined: bool
) -> tuple[Callable[[Any], Any], Callable[[Any], Any]]:
    """A map of [0, 1] onto itself that spaces the time levels, and its inverse."""
    if problem.model.nonlinear:
        return lambda x: x**3, lambda y: y ** (1 / 3)
    if problem.contract.early_exercise:
        return lambda x: np.sin(np.pi / 2 * x) ** 2, lambda y: np.arcsin(np.sqrt(y)) * 2 / np.pi
    if is_refined and has_corner_singularity(problem):
        return np.square, np.sqrt
    return np.asarray, np.asarray


def compute_boundary_values(
    region: Region,
    mesh: Sequence[np.ndarray],
    flat_indices: np.ndarray,
    times_to_maturity: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The `flat_indices` of the Dirichlet nodes, and a row of their prices for each time."""
    time = (region.problem.maturity - times_to_maturity).reshape(-1, *[1] * len(mesh))
    indices, prices = [np.zeros(0, np.intp)], [np.zeros((len(times_to_maturity), 0))]
    has_dates = has_step_conditions(region.problem) and not callable(region.problem.boundary)
    for axis, side in region.dirichlet_edges:
        end, face = slice(-1, None) if side else slice(1), list(mesh)
        face[axis] = mesh[axis][end]
        indices.append(flat_indices[(slice(None),) * axis + (end,)].ravel())
        if has_dates and not region.is_barrier(axis, side):
            column = compute_far_field_prices(region, face[0][0], time.ravel())[:, None]
            prices.append(column.repeat(len(indices[-1]), axis=1))
        else:
            prices.append(region.prices(axis, side, open_mesh(face), time).reshape(len(time), -1))
    return np.concatenate(indices), np.concatenate(prices, axis=1)


def _with_held_edges(operator: Stencils, region: Region, shape: tuple[int, ...]) -> Stencils:
    """A line solve must not move a known price, or the gamma beside it never converges."""
    for axis, side in region.dirichlet_edges:
        padded_axis = 3 - len(shape) + axis
        stencil = operator.along[padded_axis].swapaxes(0, (0, 1, 3)[padded_axis])
        stencil[side * (shape[axis] - 1)] = 0.0
    return operator


def march(
    region: Region, mesh: Sequence[np.ndarray], payoff: np.ndarray, times_to_maturity: np.ndarray,
    scheme: Scheme, damped: int, stops: Sequence[int], conditions: Conditions = frozendict(),
    splits_exercise: bool = True,
) -> Iterator[np.ndarray]:  # fmt: skip
    """The prices on the mesh at `times_to_maturity[stop]`, for each of `stops` in rising order.

    After each of `conditions`, the scheme restarts with `damped` steps.
    Without `splits_exercise`, early exercise on a single axis is solved exactly at each step.
    """
    problem, shape = region.problem, tuple(map(len, mesh))
    sizes: Any = (*(1, 1, *shape)[-3:], row_length(shape[-1]))
    origin, count = engine.margin(sizes), sizes[0] * sizes[1] * sizes[3]

    def on_mesh(field: np.ndarray) -> np.ndarray:
        return field[origin : origin + count].reshape(*shape[:-1], -1)[..., : shape[-1]]

    def field(values: np.ndarray | float) -> np.ndarray:
        flat = aligned_zeros(count + 2 * origin)
        on_mesh(flat)[...] = values
        return flat

    fields = engine.Fields(field(payoff), _UNUSED, _UNUSED, _UNUSED)
    advance = engine.advance
    if exercise := problem.contract.early_exercise:
        obstacle = exercise.compute_obstacle(open_mesh(mesh)[0])
        if len(mesh) == 1 and not splits_exercise:
            advance = complementarity.advance
            if obstacle.min() == 0 and problem.source is None and problem.boundary is None:
                # Away from a positive payoff, zero binds only on rounding error.
                obstacle[np.convolve(obstacle, np.ones(3), "same") == 0] = -np.inf
        fields = fields._replace(obstacle=field(obstacle), multiplier=field(0.0))
    boundary_indices, prices = compute_boundary_values(
        region, mesh, on_mesh(np.arange(count + 2 * origin)), times_to_maturity
    )
    fields.values[boundary_indices] = prices[0]

    state = [centers[0] for centers in region.concentration_points]
    model, has_curves = problem.model, problem.model.has_curves
    if has_curves and model.is_built_in:  # whose rates are constant between two conditions
        model = model.replace(rate=0.0, dividend=0.0)
    is_time_dependent = depends_on_time(model, state)
    stepwise = is_time_dependent or problem.source is not None
    restarts, restart = iter(conditions), 0
    next_restart = next(restarts, len(times_to_maturity))
    operator, done, steps = None, 0, times_to_maturity[1:] - times_to_maturity[:-1]
    for stop in stops:
        while done < stop:
            if done == next_restart:
                on_mesh(fields.values)[...] = conditions[done](on_mesh(fields.values))
                fields.values[boundary_indices], fields.multiplier[:] = prices[done], 0.0
                restart, next_restart = done, next(restarts, len(times_to_maturity))
                operator = None if has_curves else operator
            end = done + 1 if stepwise else min(stop, next_restart)
            middle = problem.maturity - times_to_maturity[done] - steps[done] / 2
            if is_time_dependent or operator is None:
                operator = _with_held_edges(
                    build_operator(problem.model, mesh, middle), region, shape
                )
            if problem.source is not None:
                fields = fields._replace(
                    source=field(problem.data("source", open_mesh(mesh), middle))
                )
            advance(
                scheme,
                operator,
                sizes,
                fields,
                steps[done:end],
                restart + damped - done,
                boundary_indices,
                prices[done + 1 :],
            )
            done = end
        yield on_mesh(fields.values).copy()
