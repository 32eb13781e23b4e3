"""Where a PDE solver works, and what holds on the edges of that box."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise, product
from typing import Any

import numpy as np

from optionpde.coefficient_breakpoints import find_spot_breakpoints, find_time_breakpoints
from optionpde.contracts import Bermudan
from optionpde.contracts.barriers import BarrierOption
from optionpde.models import State
from optionpde.models.base import Interval
from optionpde.models.reach import FARTHEST
from optionpde.problem import Problem
from optionpde.solution import Solution

SPOT_SAMPLES = 1 << 17  # cells, in which a user's function is sampled
_GAUSS_NODES, _GAUSS_WEIGHTS = np.polynomial.legendre.leggauss(12)


@dataclass(frozen=True)
class Region:
    """A problem on a box. `concentration_points` are the levels to resolve along each axis."""

    problem: Problem
    bounds: tuple[Interval, ...]
    concentration_points: tuple[tuple[float, ...], ...]
    spreads: tuple[float, ...]  # about one standard deviation of each state variable
    touched: Solution | None = None  # the option that a knock-in turns into

    @property
    def domain_bounds(self) -> tuple[Interval, ...]:
        """The part of the box that lies in the problem's domain."""
        return tuple(
            (max(low, given[0]), min(high, given[1])) if given else (low, high)
            for (low, high), given in zip(self.bounds, self.problem.ranges, strict=True)
        )

    def sample_spots(self, axis: int) -> np.ndarray:
        """A dense grid over one spot's range, on which to sample a user's function."""
        (low, high), center = self.bounds[axis], self.concentration_points[axis][0]
        deviation = self.spreads[axis] / center if self.spreads else 1.0
        return sample_spots((max(low, 1e-9 * center), high), center, 2 * deviation)

    @cached_property
    def spot_samples(self) -> np.ndarray:
        """`sample_spots` of the first spot."""
        return self.sample_spots(0)

    @cached_property
    def time_breakpoints(self) -> tuple[float, ...]:
        state = [centers[0] for centers in self.concentration_points]
        return tuple(find_time_breakpoints(self.problem.model, state, self.problem.maturity))

    @cached_property
    def spot_breakpoints(self) -> tuple[float, ...]:
        state, time = (
            [centers[0] for centers in self.concentration_points],
            self.problem.maturity / 2,
        )
        model = self.problem.model
        return tuple(find_spot_breakpoints(model, state, time, lambda: self.spot_samples))

    def integrate_to_maturity(self, coefficient: Callable[[Any], Any], time: Any) -> Any:
        """The integral of `coefficient(t)` from each `time` to maturity."""
        maturity = self.problem.maturity
        value = coefficient(maturity / 2)
        if np.ndim(coefficient(np.full((1,) * (np.ndim(value) + 1), maturity / 2))) == np.ndim(
            value
        ):
            return value * (maturity - time)  # constant, since it ignores the shape of the time
        total, rank = 0.0, max(np.ndim(value), np.ndim(time))
        nodes, weights = (a.reshape(-1, *[1] * rank) for a in (_GAUSS_NODES, _GAUSS_WEIGHTS))
        edges = np.union1d(np.linspace(0, maturity, 5), self.time_breakpoints)
        for start, end in pairwise(edges):
            half_width = (end - np.clip(time, start, end)) / 2
            total += half_width * (weights * coefficient(end - half_width * (1 - nodes))).sum(0)
        return total

    def integrate_rates(self, state: State, time: Any) -> list[Any]:
        """The first spot's carry and the discount rate, integrated from `time` to maturity."""
        model, maturity = self.problem.model, self.problem.maturity
        if not model.is_built_in:
            rates = partial(carry, self.problem, state), partial(model.discount, state)
            return [self.integrate_to_maturity(rate, time) for rate in rates]
        if self._constant_rates:
            return [rate * (maturity - time) for rate in self._constant_rates]
        growth = model.compute_growth(time, maturity)
        return [np.log(growth), -np.log(model.compute_discount_factor(time, maturity))]

    @cached_property
    def _constant_rates(self) -> tuple[float, float] | None:
        """A built-in model's carry and discount rate, unless it has curves."""
        model, state = self.problem.model, [centers[0] for centers in self.concentration_points]
        if model.has_curves:
            return None
        return float(carry(self.problem, state, 0.0)), model.discount(state, 0.0)

    @cached_property
    def has_state_dependent_rates(self) -> bool:
        """Whether the discount rate or the carry varies with the state, as under mean reversion."""
        model, time = self.problem.model, self.problem.maturity / 2
        if model.is_built_in:
            return False
        state = [
            centers[0] * np.array([0.01, 0.5, 1, 2, 100]) for centers in self.concentration_points
        ]
        return (
            max(np.ptp(model.discount(state, time)), np.ptp(carry(self.problem, state, time)))
            > 1e-12
        )

    def is_barrier(self, axis: int, side: int) -> bool:
        barrier = self.problem.contract.barrier
        return axis == 0 and barrier is not None and self.bounds[0][side] in barrier.levels

    @cached_property
    def dirichlet_edges(self) -> list[tuple[int, int]]:
        """Each (axis, side). The first axis is last, so that a barrier sets its own corners."""
        edges = product(reversed(range(len(self.bounds))), (0, 1))
        return [edge for edge in edges if self.is_dirichlet(*edge)]

    def is_dirichlet(self, axis: int, side: int) -> bool:
        """Whether `prices` holds on this edge. If not, the PDE does, with no curvature across it.

        No price can be imposed where the diffusion vanishes and the drift points inwards (Heston at
        v = 0). None is known at a high variance, or where one of several assets is large.
        """
        model, edge = self.problem.model, self.bounds[axis][side]
        if axis >= model.assets:
            return callable(self.problem.boundary) and edge > 0
        if callable(self.problem.boundary) or self.is_barrier(axis, side):
            return True
        has_exercise_on_curve = self.problem.contract.early_exercise and model.has_curves
        if edge == 0 and (has_exercise_on_curve or has_step_conditions(self.problem)):
            return False  # the PDE only discounts there, so it finds the best time to exercise
        return (
            model.assets == 1 and self.problem.source is None and not self.has_state_dependent_rates
        )

    def prices(self, axis: int, side: int, state: State, time: Any) -> np.ndarray:
        """The price at points of an edge."""
        problem, contract = self.problem, self.problem.contract
        if contract.barrier and self.is_barrier(axis, side):
            if self.touched is None:
                return np.full(np.broadcast(*state, time).shape, contract.barrier.rebate)
            *state, time = np.broadcast_arrays(*state, time)
            return np.asarray(self.touched.price(*state, time=time))
        if callable(problem.boundary):
            return problem.data("boundary", state, time)
        # Far from every kink, the payoff is linear over all that the spot can reach.
        log_growth, log_discount = self.integrate_rates(state, time)
        value = np.exp(-log_discount) * contract.payoff([state[0] * np.exp(log_growth)])
        if contract.early_exercise:
            value = contract.early_exercise.apply(value, state[0])
        return np.full(np.broadcast(value, *state, time).shape, value)


def sample_spots(bounds: Interval, center: float, log_width: float) -> np.ndarray:
    """A grid between positive `bounds` that is densest within `log_width` of `center`."""
    log_width = min(log_width, 1e3)
    ends = np.arcsinh(np.log(np.divide(bounds, center)) / log_width)
    spots = center * np.exp(log_width * np.sinh(np.linspace(ends[0], ends[1], SPOT_SAMPLES + 1)))
    spots[[0, -1]] = bounds
    return spots


def has_step_conditions(problem: Problem) -> bool:
    """Whether the price jumps in time, at a cash dividend or a Bermudan's exercise date."""
    has_dividends = problem.model.list_cash_dividends(0.0, problem.maturity)
    return bool(has_dividends) or isinstance(problem.contract, Bermudan)


def carry(problem: Problem, state: State, time: Any) -> Any:
    """The first spot's rate of growth."""
    spot = np.maximum(state[0], 1e-200)
    return problem.model.drift([spot, *state[1:]], time)[0] / spot


def choose_region(
    problem: Problem,
    query_bounds: Sequence[Interval] | None,
    deviations: float,
    touched: Solution | None = None,
    default_bounds: Sequence[Interval] | None = None,
) -> Region:
    """The problem's truncation ranges, cut at any barrier, with the other ranges chosen.

    A chosen range holds the concentration points, which are the strikes and `query_bounds`, and the
    domain or else `default_bounds`. It reaches `deviations` standard deviations beyond them.
    """
    model, maturity, assets = problem.model, problem.maturity, problem.model.assets
    levels = choose_concentration_points(problem, query_bounds)
    held = [
        (
            *centers,
            *(query_bounds[axis] if query_bounds else given or ()),
            *(default_bounds[axis] if default_bounds and (query_bounds or not given) else ()),
        )
        for axis, (centers, given) in enumerate(zip(levels, problem.ranges, strict=True))
    ]
    highest = [max(centers) for centers in held]
    paid = sum(amount for _, amount in model.list_cash_dividends(0.0, maturity))
    highest[0] += paid  # by which each kink moves up
    lowest = [min(filter(None, centers)) for centers in held[:assets]] + highest[assets:]
    below, above = (model.reach(state, maturity, deviations) for state in (lowest, highest))
    near = model.reach([centers[0] for centers in levels], maturity, 1)
    bounds, spreads = [], []
    for axis, (centers, given) in enumerate(zip(levels, problem.truncation_ranges, strict=True)):
        if axis < assets:
            low = min(below[axis][0], 0.99 * min(held[axis]))
            if low < 0.6 * min(centers):  # zero is a true edge, and costs little
                low = min(below[axis][0], 0.99 * lowest[axis])
                reaches_zero = low < 2 * np.exp(-FARTHEST) * lowest[axis]
                if reaches_zero or _is_finite_at_zero(problem, axis, highest):
                    low = 0.0
            low = 0.0 if paid else low
            bounds.append(given or (low, max(above[axis][1], 1.01 * highest[axis])))
            spreads.append(max(centers[0] - near[axis][0], 1e-4 * centers[0]))
        else:
            bounds.append(given or (0.0, max(above[axis][1], 2 * highest[axis])))
            spreads.append(max(centers))
    if barrier := problem.contract.barrier:
        bounds[0] = _cut_at_barrier(barrier, bounds[0])
    return Region(problem, tuple(bounds), levels, tuple(spreads), touched)


def _is_finite_at_zero(problem: Problem, axis: int, state: Sequence[float]) -> bool:
    """Whether the drift and the payoff are finite at `state` with one spot set to zero."""
    model, contract = problem.model, problem.contract
    at_zero = [np.array([value * (k != axis)]) for k, value in enumerate(state)]
    with np.errstate(all="ignore"):
        if not (model.is_built_in or np.isfinite(model.drift(at_zero, 0.0)[axis]).all()):
            return False
    try:
        return contract.is_piecewise_linear or bool(contract.payoff(at_zero[: model.assets]).size)
    except ValueError:
        return False


def choose_concentration_points(
    problem: Problem, query_bounds: Sequence[Interval] | None
) -> tuple[tuple[float, ...], ...]:
    """For each state variable, the levels at which the price has most to resolve."""
    contract, levels = problem.contract, [[*filter(None, k)] for k in problem.contract.kinks]
    if barrier := contract.barrier:
        levels[0] = [*(k for k in levels[0] if not barrier.touched(k)), *barrier.levels]
    for axis, centers in enumerate(levels):
        centers += [level for level in query_bounds[axis] if level > 0] if query_bounds else []
        centers += [sum(span) / 2] if not centers and (span := problem.ranges[axis]) else []
        if not centers:
            raise ValueError("give the Payoff its strikes, or the Problem a domain, to set a scale")
    usual = problem.model.usual_state([centers[0] for centers in levels])
    levels += [
        [*(query_bounds[axis] if query_bounds else ()), usual[axis]]
        for axis in range(len(levels), len(usual))
    ]
    return tuple(tuple(dict.fromkeys(centers)) for centers in levels)


def choose_default_bounds(problem: Problem) -> list[Interval]:
    """The states that a solution with no domain answers for, at the least."""
    centers, assets = choose_concentration_points(problem, None), problem.model.assets
    return [
        (0.0, 3 * max(m) if axis < assets else max(2 * max(m), 1.0))
        for axis, m in enumerate(centers)
    ]


def _cut_at_barrier(contract: BarrierOption, spots: Interval) -> Interval:
    (lower, upper), (low, high) = contract.live_interval, spots
    for level, is_inside in ((lower, low <= lower < high), (upper, low < upper <= high)):
        if level in contract.levels and not is_inside:
            raise ValueError(f"the barrier level {level:g} is outside the domain {spots}")
    return max(low, lower), min(high, upper)
