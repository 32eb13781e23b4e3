"""A plain BDF2 solver with Richardson extrapolation, for one-asset problems with no formula."""

from itertools import pairwise

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.linalg.lapack import dgtsv

from ..sampling import RejectedDrawError
from .base import Reference

LOG_SPOT_RADIUS = 16.0  # a martingale travels this far with probability e^−16


def make_nested_grid(edges, cell_count, refinement):
    """Contains `edges`, and is uniform between them. Each cell is cut into `refinement` parts."""
    width = (edges[-1] - edges[0]) / cell_count
    segments = [
        np.linspace(low, high, refinement * max(round((high - low) / width), 3) + 1)[1:]
        for low, high in pairwise(edges)
    ]
    return np.concatenate([edges[:1], *segments])


class MeshReference(Reference):
    """Solves on three nested meshes; levels 0 and 1 extrapolate the first and the last pair.

    `compute_variance(spots, time, gamma)` gives the variance rate of the log-spot and the
    derivative of variance · gamma in gamma. `terms` may be a knock-out. Central differences need a
    moderate carry, so this is not a reference for a carry that is large beside the volatility.
    """

    def __init__(
        self, claim, rate, dividend, compute_variance, *, terms=None, is_american=False,
        is_nonlinear=False, spot_breakpoints=(), time_breakpoints=(),
    ):  # fmt: skip
        self.claim, self.maturity, self.breakpoints = claim, claim.maturity, claim.breakpoints
        self.rate, self.carry, self.compute_variance = rate, rate - dividend, compute_variance
        self.terms, self.is_american, self.is_nonlinear = terms, is_american, is_nonlinear
        self.spot_breakpoints, self.time_breakpoints = spot_breakpoints, time_breakpoints
        self.solutions = {}

    def compute_deviation(self, time):
        strike, times = np.array([self.claim.strike]), np.linspace(time, self.maturity, 9)
        variance = np.mean([self.compute_variance(strike, t, 0 * strike)[0] for t in times])
        return (variance * (self.maturity - time)) ** 0.5

    def compute_log_growth(self, time):
        return self.carry * (self.maturity - time)

    def compute_boundary(self, time):
        return self.terms and self.terms.level

    def make_nodes(self, time, refinement):
        strike, width = self.claim.strike, min(self.compute_deviation(time), 1.0) / 2
        low, high = strike * np.exp([-LOG_SPOT_RADIUS, LOG_SPOT_RADIUS])
        if self.terms:
            low, high = (self.terms.level, high) if self.terms.is_down else (low, self.terms.level)
        required = np.unique(
            np.clip([low, *self.breakpoints, *self.spot_breakpoints, high], low, high)
        )
        edges = np.arcsinh(np.log(required / strike) / width)
        cell_count = 600 if self.is_american else 240
        return strike * np.exp(width * np.sinh(make_nested_grid(edges, cell_count, refinement)))

    def solve(self, time, refinement):
        """A spline of the price and theta at `time`."""
        nodes, payoff = self.make_nodes(time, refinement), self.claim.compute_payoff
        below, above, inner = np.diff(nodes)[:-1], np.diff(nodes)[1:], nodes[1:-1]
        second = np.array([above, -below - above, below]) * 2 / (below * above * (below + above))
        first = np.array([-(above**2), above**2 - below**2, below**2])
        transport = self.carry * inner * first / (below * above * (below + above))
        transport[1] -= self.rate
        ends = [
            time,
            self.maturity,
            *(t for t in self.time_breakpoints if time < t < self.maturity),
        ]
        edges = np.unique(self.maturity - np.array(ends)) ** (1 / 3)
        delays = make_nested_grid(edges, 60, refinement) ** 3
        obstacle, scales = payoff(inner), inner + self.claim.strike
        # A node on a jump takes the mean of both sides.
        values = previous = (payoff(nodes * (1 - 1e-12)) + payoff(nodes * (1 + 1e-12))) / 2
        is_active, previous_step = np.zeros(len(inner), bool), np.inf
        for step, delay in zip(np.diff(delays), delays[1:], strict=True):
            ratio = step / previous_step
            diagonal = (1 + 2 * ratio) / (1 + ratio) / step
            history = ((1 + ratio) * values - ratio**2 / (1 + ratio) * previous) / step
            previous, previous_step, values = values, step, values.copy()
            values[[0, -1]] = self.compute_boundary_values(nodes[[0, -1]], delay)
            for _ in range(100):
                gamma = second[0] * values[:-2] + second[1] * values[1:-1] + second[2] * values[2:]
                variance, slope = self.compute_variance(inner, self.maturity - delay, gamma)
                bands = -transport - slope * inner**2 / 2 * second
                bands[1] += diagonal
                right = history[1:-1] + (variance - slope) * inner**2 / 2 * gamma
                right[[0, -1]] -= bands[0, 0] * values[0], bands[2, -1] * values[-1]
                rows = np.where(is_active, [[0], [1], [0]], bands / bands[1])
                targets = np.where(is_active, obstacle, right / bands[1])
                updated = dgtsv(rows[0, 1:], rows[1], rows[2, :-1], targets)[3]
                change = np.abs((updated - values[1:-1]) / scales).max()
                values[1:-1], was_active = updated, is_active
                if self.is_american:  # Howard's policy iteration; a tie keeps the old policy
                    residual = bands[1] * updated - right
                    residual[1:] += bands[0, 1:] * updated[:-1]
                    residual[:-1] += bands[2, :-1] * updated[1:]
                    excess = (residual / bands[1] - (updated - obstacle)) / scales
                    is_active = np.where(np.abs(excess) < 1e-14, was_active, excess > 0)
                if (is_active == was_active).all() and (change < 1e-10 or not self.is_nonlinear):
                    break
            else:
                raise RejectedDrawError
        return CubicSpline(nodes, np.array([values, history - diagonal * values]).T)

    def compute_boundary_values(self, spots, delay):
        values = self.claim.compute_payoff(spots * np.exp(self.carry * delay))
        values *= np.exp(-self.rate * delay)
        if self.terms:
            values[0 if self.terms.is_down else 1] = self.terms.rebate
        return np.maximum(values, self.claim.compute_payoff(spots)) if self.is_american else values

    def extrapolate(self, spots, time, level):
        if time not in self.solutions:
            self.solutions[time] = [self.solve(time, refinement) for refinement in (1, 2, 4)]
        coarse, fine = (spline(spots) for spline in self.solutions[time][level : level + 2])
        values = (4 * fine - coarse) / 3
        if self.terms:
            values[~self.terms.is_alive(spots)] = self.terms.rebate, 0.0
        return values

    def compute_prices(self, spots, time, level):
        return self.extrapolate(spots[0], time, level)[:, 0]

    def compute_theta(self, spots, time, level, point_count):
        return self.extrapolate(spots[0], time, level)[:, 1]
