"""The nested meshes and time steps of one region, and a solve on each."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import count, pairwise
from typing import Any, NamedTuple

import numpy as np

from optionpde.completion import compute_theta
from optionpde.finite_difference import time_stepping
from optionpde.finite_difference.axes import Axis
from optionpde.finite_difference.events import Events, build_terminal_contract
from optionpde.finite_difference.exercise import ExerciseSampler
from optionpde.finite_difference.features import Front, has_corner_singularity
from optionpde.finite_difference.initial_values import averaged_payoff, project_payoff
from optionpde.finite_difference.sampling import Slices
from optionpde.finite_difference.schemes import scheme
from optionpde.finite_difference.shifts import ExerciseDifference, choose_shifts, shift_region
from optionpde.finite_difference.step_conditions import StepConditions
from optionpde.problem import Problem
from optionpde.region import Region
from optionpde.sensitivities import Parameter
lazy from optionpde.finite_difference import newton

MAX_NODES = 10_000_000
MAX_WORK = 10**9  # nodes × steps of one mesh that refinement will try: some seconds
LINE_COST, NEWTON_COST = 4, 30  # of a node's step with one state variable, and if nonlinear
MAX_KEPT_VALUES = 1 << 24  # in the slices of one mesh

# The coarsest mesh, by the number of state variables: cells for a spot, for any other, and steps.
COARSEST = {1: (48, 0, 16), 2: (24, 12, 10), 3: (18, 18, 8)}
COARSEST_WITH_CORNER = {2: (32, 14, 16), 3: COARSEST[3]}
MAX_STEP_FACTOR = 3
MIN_STAGE_STEPS, MIN_GRADED_STAGE_STEPS = 2, 4  # between two dates, on the coarsest mesh


class ToleranceNotMetError(ValueError):
    """No mesh within the size limit meets the tolerance."""


def format_point(problem: Problem, point: np.ndarray) -> str:
    names = (*problem.model.states, "time")
    return ", ".join(f"{name} {value:g}" for name, value in zip(names, point, strict=True))


class Span(NamedTuple):
    """The time to maturity at which a solve ends, and whether it keeps the slices before.

    `density` multiplies the cells and steps of every level.
    """

    horizon: float
    keeps_slices: bool = False
    density: float = 1.0


@dataclass(frozen=True)
class Level:
    """The result of one solve. An American contract's `thetas` come from its last time step."""

    problem: Problem
    prices: Slices
    thetas: Slices | None = None
    is_sensitivity: bool = False  # whether `prices` are derivatives in a parameter
    difference: ExerciseDifference | None = None  # which samples an American's sensitivity

    @cached_property
    def exercise(self) -> Any:
        if self.is_sensitivity or not self.problem.contract.early_exercise:
            return self.difference
        return ExerciseSampler(self.problem, self.prices, self.thetas)

    def sample(self, points: np.ndarray, axes: tuple[int, ...] = ()) -> np.ndarray:
        """The price, or its derivative along `axes`, before `apply_exercise`."""
        if self.exercise is not None:
            return self.exercise.sample(points, axes)
        if len(points) - 1 in axes:
            return compute_theta(self.problem, partial(self.sample, points), points)
        return self.prices.at(points[:-1], self.problem.maturity - points[-1], axes)

    def apply_exercise(
        self, points: np.ndarray, axes: tuple[int, ...], values: np.ndarray
    ) -> np.ndarray:
        if self.exercise is None or not (axes or self.is_sensitivity):
            return values
        return self.exercise.apply_exercise(points, axes, values)


class Discretization:
    """Level n has 2ⁿ times the cells and steps of level 0. With `settings.nodes` there is one."""

    def __init__(self, region: Region, settings: Any, span: Span, events: Events) -> None:
        self.region, self.settings, self.span, self.events = region, settings, span, events
        self.problem, self.dimensions = region.problem, len(region.bounds)
        has_corner = has_corner_singularity(self.problem)
        *cells, steps = (COARSEST_WITH_CORNER if has_corner else COARSEST)[self.dimensions]
        if has_corner and self.problem.contract.barrier:
            # Beside a jump, the splitting error grows with the volatility of the variance.
            factor = min(max(self.problem.model.pace * span.horizon, 1), MAX_STEP_FACTOR)
            steps = round(factor * steps)
        self.coarsest = [round(span.density * count) for count in (*cells, steps)]
        self.axes = [
            Axis(region, axis, settings.mesh == "uniform", span.horizon, settings.nodes is None)
            for axis in range(self.dimensions)
        ]

    def build_mesh(self, level: int) -> tuple[np.ndarray, ...]:
        if self.settings.nodes:
            return tuple(a.nodes(n) for a, n in zip(self.axes, self.settings.nodes, strict=True))
        cells, asset_count = self.coarsest, self.problem.model.assets
        return tuple(
            axis.pinned_nodes(cells[index >= asset_count], 1 << level)
            for index, axis in enumerate(self.axes)
        )

    def build_time_levels(self, level: int) -> tuple[np.ndarray, list[int]]:
        """The times to maturity, and the index at which each stage between two dates begins."""
        settings, horizon = self.settings, self.span.horizon
        steps, halvings = (settings.steps, None) if settings.nodes else (self.coarsest[2], level)
        is_graded = self.problem.contract.early_exercise or self.problem.model.nonlinear
        stages, starts = [np.zeros(1)], [0]
        for start, end in pairwise([*self.events.list_restarts(horizon), horizon]):
            step_count = math.ceil(steps * ((end - start) / horizon))
            if end == horizon:  # no later stage smooths the errors of the last one
                step_count = steps if self.span.keeps_slices else max(step_count, steps // 2)
            if end - start < horizon:
                step_count = max(
                    step_count, MIN_GRADED_STAGE_STEPS if is_graded else MIN_STAGE_STEPS
                )
            times = time_stepping.time_levels(
                self.region, end, step_count, settings.damping, halvings, start
            )
            stages.append(times[1:])
            starts.append(starts[-1] + len(times) - 1)
        return np.concatenate(stages), starts[:-1]

    def estimate_work(self, level: int) -> int:
        """In the units of `MAX_WORK`."""
        cost = NEWTON_COST if self.problem.model.nonlinear else (LINE_COST, 1)[self.dimensions > 1]
        return self._count_nodes(level) * len(self.build_time_levels(level)[0]) * cost

    def fits_size_limit(self, level: int) -> bool:
        return self._count_nodes(level) <= MAX_NODES and self.estimate_work(level) <= MAX_WORK

    def _count_nodes(self, level: int) -> int:
        return math.prod(map(len, self.build_mesh(level)))

    def check_resolution(self, mesh: tuple[np.ndarray, ...], points: np.ndarray) -> np.ndarray:
        """For each point, whether `mesh` resolves every front that can reach it.

        Raises if no mesh with two finer levels within the size limit does.
        """
        if (is_resolved := self._is_resolved(mesh, points)).all():
            return is_resolved
        last = next(level for level in count(3) if not self.fits_size_limit(level)) - 3
        if not (is_resolvable := self._is_resolved(self.build_mesh(last), points)).all():
            raise ToleranceNotMetError(
                "FiniteDifference cannot resolve the price at "
                f"{format_point(self.problem, points[:, np.argmin(is_resolvable)])} within its "
                "size limit, because the volatility is too small beside the drift; use Exact or "
                "MonteCarlo"
            )
        return is_resolved

    def find_unresolved_fronts(self, mesh: tuple[np.ndarray, ...]) -> list[tuple[int, Front]]:
        """Each with the index of its axis."""
        return [
            (index, front)
            for index, axis in enumerate(self.axes)
            for front in axis.find_unresolved_fronts(mesh[index])
        ]

    def _is_resolved(self, mesh: tuple[np.ndarray, ...], points: np.ndarray) -> np.ndarray:
        is_resolved = np.ones(points.shape[1], bool)
        for index, front in self.find_unresolved_fronts(mesh):
            is_resolved &= ~front.contains(points[index], self.span.keeps_slices)
        return is_resolved

    def solve(self, level: int, parameter: Parameter | None = None) -> Level:
        """The prices, or their derivative in `parameter` from two solves on the same mesh."""
        if parameter is None:
            return self._solve_region(self.region, level)
        low, high = shifts = choose_shifts(self.region, parameter, self.span.horizon)
        down, up = (
            self._solve_region(shift_region(self.region, parameter, size), level) for size in shifts
        )
        derivative = replace(
            up.prices, values=(up.prices.values - down.prices.values) / (high - low)
        )
        sampler = down.exercise and ExerciseDifference(down.exercise, up.exercise, high - low)
        return Level(self.problem, derivative, difference=sampler, is_sensitivity=True)

    def _solve_region(self, region: Region, level: int) -> Level:
        settings, problem = self.settings, region.problem
        mesh, (times, starts) = self.build_mesh(level), self.build_time_levels(level)
        last, step_count = len(times) - 1, len(times) - starts[-1] - max(settings.damping, 1)
        stops, has_thetas = range(last, last + 1), False
        if self.span.keeps_slices:
            value_count = step_count * math.prod(map(len, mesh))
            stride = max(1, min(value_count // MAX_KEPT_VALUES, step_count // 16))
            stops = range(last, last - step_count, -stride)[::-1]
        elif problem.contract.early_exercise:
            stops, has_thetas = range(last - 1, last + 1), True
        march: Any = partial(time_stepping.march, splits_exercise=settings.nodes is not None)
        if problem.model.nonlinear:
            march = partial(newton.march, least_slope=settings.least_slope)
        stepping = scheme(settings.scheme, self.dimensions)
        payoff = self._compute_initial_values(mesh)
        conditions = {}
        if len(starts) > 1:
            apply = StepConditions(problem.contract, self.events, mesh[0]).apply
            conditions = {start: partial(apply, index) for index, start in enumerate(starts[1:])}
        slices = march(region, mesh, payoff, times, stepping, settings.damping, stops, conditions)
        values = np.array(list(slices))
        if not np.isfinite(values).all():
            raise ValueError(
                "the finite-difference prices overflowed; check the model's coefficients"
            )
        if not has_thetas:
            return Level(problem, Slices(times[stops], mesh, values))
        thetas = (values[:1] - values[1:]) / (times[-1] - times[-2])
        return Level(
            problem, Slices(times[-1:], mesh, values[1:]), Slices(times[-1:], mesh, thetas)
        )

    def _compute_initial_values(self, mesh: tuple[np.ndarray, ...]) -> np.ndarray:
        settings, model = self.settings, self.problem.model
        contract, spots = build_terminal_contract(self.problem), mesh[: model.assets]
        if not settings.average_payoff:
            payoff = averaged_payoff(contract, spots, 0.0)
        elif model.nonlinear:  # a kink can persist, so its node keeps its value
            payoff = averaged_payoff(contract, spots, 1e-6)
        elif self.problem.contract.is_piecewise_linear or settings.nodes:
            payoff = averaged_payoff(contract, spots, 1.0)
        else:
            payoff = project_payoff(contract, self.region, spots)
        return payoff.reshape(payoff.shape + (1,) * (self.dimensions - model.assets))
