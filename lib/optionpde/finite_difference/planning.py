"""The tolerance and the computational domain of a finite-difference solution."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import product
from typing import Any

import numpy as np

from optionpde.contracts import Digital
from optionpde.finite_difference.discretization import Level
from optionpde.finite_difference.refinement import Refinement
from optionpde.finite_difference.sampling import Slices
from optionpde.knock_in import build_complementary_knock_out
from optionpde.models.base import Interval
from optionpde.payoff_features import add_detected_strikes
from optionpde.problem import Problem
from optionpde.region import (
    Region,
    choose_concentration_points,
    choose_default_bounds,
    choose_region,
)
from optionpde.sensitivities import Parameter
from optionpde.solution import Solution

DEFAULT_TOLERANCES = {1: 5e-6, 2: 1e-5, 3: 1e-3}  # of the contract's size, by state variables
SIZE_SAMPLES = 1 << 15  # of a payoff, in the search for its largest value
MAX_DEVIATIONS = 12.0  # from the concentration points to the edges


def build_refinement(
    problem: Problem,
    settings: Any,
    query_bounds: Sequence[Interval] | None,
    touched: Solution | None,
    size: float,
    stored_slices: Sequence[Slices] = (),
    parameter: Parameter | None = None,
) -> Refinement:
    """For a knock-in under a linear model, the refinement is of its option's price less its own."""
    tolerance = settings.tolerance or DEFAULT_TOLERANCES[len(problem.model.states)] * size
    if touched is not None and not problem.model.nonlinear:
        problem, touched, tolerance = build_complementary_knock_out(problem), None, tolerance / 2
    is_local = bool(query_bounds) and not settings.nodes
    return Refinement(
        problem,
        partial(_choose_wide_region, problem, query_bounds, touched, size, tolerance, is_local),
        settings,
        None if settings.nodes else tolerance,
        [Level(problem, slices) for slices in stored_slices],
        parameter,
        # A solution with no `query_bounds` stores its levels, which must all be nested.
        has_intermediates=is_local and len(problem.model.states) > 1,
    )


def routes_far_field(problem: Problem, settings: Any) -> bool:
    return settings.nodes is None and problem.ranges[0] is None and problem.boundary is None


class FarFieldRouter:
    """Answers a spot beyond the planned range from a refinement of that spot's own octave.

    Near the far edge of a mesh, the error of the boundary values is the same on every level.
    """

    def __init__(self, problem: Problem, refinement: Refinement, touched: Solution | None) -> None:
        self.problem, self.refinement, self.touched = problem, refinement, touched
        self.default_bounds = _choose_planned_bounds(problem)
        self.get_refinement = cache(self._build_octave_refinement)

    def __call__(self, points: np.ndarray, axes: tuple[int, ...]) -> np.ndarray:
        spots = points[: self.problem.model.assets]
        lows, highs = np.array(self.default_bounds)[: len(spots)].T[..., None]
        is_far = ((spots < lows) | (spots > highs)).any(axis=0)
        values = np.empty(len(is_far))
        values[~is_far] = self.refinement(points[:, ~is_far], axes)
        octaves = np.floor(np.log2(spots, where=spots > 0, out=np.full_like(spots, -np.inf)))
        for octave in np.unique(octaves[:, is_far], axis=1).T:
            selected = is_far & (octaves == octave[:, None]).all(axis=0)
            values[selected] = self.get_refinement(tuple(octave))(points[:, selected], axes)
        return values

    def _build_octave_refinement(self, octaves: tuple[float, ...]) -> Refinement:
        query_bounds = [(2**octave, 2 ** (octave + 1)) for octave in octaves] + self.default_bounds[
            len(octaves) :
        ]
        problem = add_detected_strikes(self.problem, query_bounds)
        size = compute_size(problem, query_bounds)
        settings, parameter = self.refinement.settings, self.refinement.parameter
        return build_refinement(problem, settings, query_bounds, self.touched, size, (), parameter)


def _choose_planned_bounds(problem: Problem) -> list[Interval]:
    """The states that the meshes of a solution with no domain or focus are planned for."""
    default_bounds, asset_count = choose_default_bounds(problem), problem.model.assets
    if not problem.contract.is_piecewise_linear:  # the payoff may be singular at zero
        default_bounds[:asset_count] = [
            (high / 9, high) for _, high in default_bounds[:asset_count]
        ]
    elif dividends := problem.model.list_cash_dividends(0.0, problem.maturity):
        # The price has kinks at the spots that the dividends take to zero.
        high = default_bounds[0][1]
        default_bounds[0] = (min(2 * sum(amount for _, amount in dividends), high / 9), high)
    return default_bounds


def _choose_wide_region(
    problem: Problem,
    query_bounds: Sequence[Interval] | None,
    touched: Solution | None,
    size: float,
    tolerance: float,
    is_trimmed: bool,
) -> Region:
    """A region whose edges are reached too rarely to move the price by `tolerance`."""
    contract, asset_count = problem.contract, problem.model.assets
    default_bounds = None if query_bounds else _choose_planned_bounds(problem)
    deviations = math.sqrt(2 * math.log(max(size / tolerance, 1e5)))
    while True:
        region = choose_region(problem, query_bounds, deviations, touched, default_bounds)
        if problem.boundary is not None:
            return region
        if contract.is_piecewise_linear:
            return _trim_upper_tail(region, deviations) if is_trimmed else region
        # The boundary values are exact for a linear payoff, so only the departure from one counts.
        corners = np.array([*product(*region.bounds[:asset_count])]).T
        inner = [contract.payoff(list(corners * factor)) for factor in (1, 0.75, 0.5)]
        nonlinearity = np.abs(inner[0] - 2 * inner[1] + inner[2]).max()
        if nonlinearity * math.exp(-(deviations**2) / 2) < 10 * tolerance:
            return region
        if (deviations := deviations + 0.5) > MAX_DEVIATIONS:
            raise ValueError(
                "the payoff grows too fast for FiniteDifference to truncate its domain, and its "
                "price may be infinite; cap the payoff, or give a domain and a boundary"
            )


def _trim_upper_tail(region: Region, deviations: float) -> Region:
    """The region less the spots that the model shows to be out of reach of every queried state."""
    problem, (low, high) = region.problem, region.bounds[0]
    highest = [max(centers) for centers in region.concentration_points]
    highest[0] += sum(paid for _, paid in problem.model.list_cash_dividends(0.0, problem.maturity))
    bound = max(problem.model.bound_spot(highest, problem.maturity, deviations), 1.01 * highest[0])
    if bound >= high:
        return region
    return replace(region, bounds=((low, bound), *region.bounds[1:]))


def compute_size(problem: Problem, query_bounds: Sequence[Interval] | None) -> float:
    """The scale of a contract's prices: its strike, its cash, or its payoff near the strikes."""
    option = problem.contract.european
    if isinstance(option, Digital):
        return option.cash
    centers = choose_concentration_points(problem, query_bounds)[: option.assets]
    if option.is_piecewise_linear:
        return max(option.kinks[0]) or max(centers[0])
    axes, sample_count = [], round(SIZE_SAMPLES ** (1 / option.assets))
    for spots in map(np.sort, centers):
        samples = np.linspace(spots[0] / 2, 2 * spots[-1], sample_count)
        axes.append(np.r_[samples, spots, (spots[1:] + spots[:-1]) / 2])
    return float(np.abs(option.payoff(np.meshgrid(*axes))).max()) or 1.0
