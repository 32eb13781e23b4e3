"""The computational domain of a network."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from optionpde.models.base import Interval
from optionpde.problem import Problem
from optionpde.region import Region, choose_region
from optionpde.solution import Solution

DEVIATIONS = 4.0  # the sides of a chosen domain then cost far less than a network's own error
MAX_SPOT_MULTIPLE = 1000.0  # of the highest level of interest: reached with probability under 0.1%


def choose_network_region(
    problem: Problem, query_bounds: Sequence[Interval] | None, knocked_in_solution: Solution | None
) -> Region:
    if knocked_in_solution is not None:
        # It supplies boundary values at every time and state, so its query checks do not apply.
        knocked_in_solution = replace(
            knocked_in_solution,
            bounds=((0.0, np.inf),) * len(knocked_in_solution.bounds),
            details=knocked_in_solution.details | {"checks_queries": False},
        )
    region = choose_region(problem, query_bounds, DEVIATIONS, knocked_in_solution)
    bounds = list(region.bounds)
    for axis, (low, high) in enumerate(bounds[: problem.model.assets]):
        highest_level = max(region.concentration_points[axis] + (problem.ranges[axis] or ()))
        bounds[axis] = low, min(high, MAX_SPOT_MULTIPLE * highest_level)
    return replace(region, bounds=tuple(bounds))
