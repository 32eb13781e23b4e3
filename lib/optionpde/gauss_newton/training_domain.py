"""The states that a solution covers, its evaluation points, and the sampling of non-spot states."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from optionpde.models.base import Interval
from optionpde.problem import Problem
from optionpde.region import carry, choose_default_bounds, choose_region

DEVIATIONS = 6.0  # beyond which a contract's limits hold to nine digits
WIDE_FRACTION = 0.2  # of the points, which are sampled up to the highest variance
SPOT_COUNT = 11  # evaluation points at each level of the other variables


class TrainingDomain:
    """`query_bounds` spans the states that will be queried, if they are known."""

    def __init__(self, problem: Problem, query_bounds: Sequence[Interval] | None) -> None:
        self.problem, self.model, self.maturity = problem, problem.model, problem.maturity
        required_bounds = (
            [(0.0, 2 * high) for _, high in query_bounds]
            if query_bounds
            else choose_default_bounds(problem)
        )
        self.query_bounds = query_bounds
        self.region = choose_region(problem, query_bounds, DEVIATIONS, None, required_bounds)
        self.query_ranges = list(query_bounds or problem.ranges)
        self.strikes = problem.contract.kinks[0] or self.region.concentration_points[0][:1]
        self.typical_state = self.model.usual_state(self.strikes[:1])[1:]
        others = [
            problem.truncation_ranges[axis]
            or (0.0, max(required_bounds[axis][1], 2 * typical, *(problem.ranges[axis] or ())))
            for axis, typical in enumerate(self.typical_state, start=1)
        ]
        self.bounds = (self.region.bounds[0], *others)
        state = [self.strikes[0], *self.typical_state]
        self.carry = float(carry(problem, state, 0.0))
        self.rate = float(self.model.discount(state, 0.0))

    @property
    def domain_bounds(self) -> tuple[Interval, ...]:
        return replace(self.region, bounds=self.bounds).domain_bounds

    def compute_total_variance(self, level: float, variables: Sequence[Any]) -> Any:
        """The log-spot's variance from `level` until maturity. The spot itself is not read."""
        _, *others, time = variables
        return self.model.total_variance(level, others, self.maturity - time, self.maturity)

    def compute_discount_factor(self, time: Any) -> Any:
        return np.exp(self.rate * (time - self.maturity))

    @cached_property
    def initial_levels(self) -> list[np.ndarray]:
        """For each variable but the spot, the levels today that matter most."""
        return [
            np.unique(np.linspace(*span, 7)[1::2] if span else typical * np.array([0.4, 1, 2]))
            for span, typical in zip(self.query_ranges[1:], self.typical_state, strict=True)
        ]

    @cached_property
    def evaluation_points(self) -> np.ndarray:
        """Rows of the states today over which the error is reported.

        They span the queried spots, and the spots within two deviations of the strikes and any
        barrier. The second set is omitted if the first already resolves that zone.
        """
        contract, levels, states = self.problem.contract, list(self.strikes), []
        if barrier := contract.barrier:
            levels = [*(k for k in levels if not barrier.touched(k)), barrier.level]
        for others in product(*self.initial_levels):
            variance = self.compute_total_variance(levels[0], [None, *others, 0.0])
            factor = np.exp(2 * min(variance**0.5, 1.0))
            near_range = np.clip([min(levels) / factor, max(levels) * factor], *self.bounds[0])
            spots = np.geomspace(near_range[0], near_range[1], 2 * SPOT_COUNT + 1)[1::2]
            if self.query_ranges[0]:
                grid = np.linspace(*self.query_ranges[0], 2 * SPOT_COUNT + 1)
                query_spots = np.unique(grid[1::2])
                is_near = (near_range[0] < query_spots) & (query_spots < near_range[1])
                is_resolved = is_near.sum() > SPOT_COUNT / 2
                spots = query_spots if is_resolved else np.union1d(spots, query_spots)
            states += [(spot, *others) for spot in spots]
        return np.array(states).T

    @cached_property
    def _moments(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Times, and at each the mean and variance of the other variables, from a simulation."""
        rng, times = np.random.default_rng(0), self.maturity * np.linspace(0, 1, 9) ** 2
        spot = np.full(4096, self.strikes[0])
        paths = [[rng.uniform(levels[0], levels[-1], len(spot)) for levels in self.initial_levels]]
        for time, step in zip(times, np.diff(times), strict=False):
            normals = rng.normal(size=(len(self.bounds), len(spot)))
            paths.append(list(self.model.evolve([spot, *paths[-1]], time, step, normals)[0][1:]))
        return times, np.mean(paths, axis=2).T, np.var(paths, axis=2).T

    def sample_other_states(
        self, time_to_maturity: np.ndarray, rng: np.random.Generator
    ) -> list[np.ndarray]:
        """Gamma variates with the process's mean and twice its variance, and some wider ones."""
        if not self.typical_state:
            return []
        (times, means, variances), time, rows = self._moments, self.maturity - time_to_maturity, []
        for (_, upper_bound), *moments in zip(self.bounds[1:], means, variances, strict=True):
            mean, variance = (np.interp(time, times, moment) for moment in moments)
            mean = np.maximum(mean, 1e-3 * upper_bound)
            shape = np.maximum(mean**2 / (2 * variance + 0.2 * mean**2), 0.3)
            wide = 1.5 * upper_bound * rng.random(len(time)) ** 2
            typical = rng.gamma(shape, mean / shape)
            rows.append(np.where(rng.random(len(time)) < WIDE_FRACTION, wide, typical))
        return rows
