"""A network trained on soft constraints, in the form that the error estimate takes."""

from copy import copy
from itertools import product

import numpy as np

from optionpde.error_estimate import AbsorbingBoundary, Approximation
from optionpde.pinn.fused import Network
from optionpde.pinn.loss import build_equations
from optionpde.region import Region


class NetworkApproximation(Approximation):
    """`knocked_in` approximates the option that a knock-in turns into.

    Unless the problem is truncated, paths continue past the sides of `region`, so the estimate
    includes the error of the solver's own truncation.
    """

    def __init__(
        self, region: Region, network: Network, knocked_in: NetworkApproximation | None
    ) -> None:
        self.region, self.network, self.knocked_in = region, network, knocked_in
        self.problem, self.time_breakpoints = region.problem, region.time_breakpoints
        is_truncated = self.problem.boundary is not None
        self.boundaries = [
            AbsorbingBoundary(axis, level)
            for axis, side in product(range(len(region.bounds)), (0, 1))
            if (level := region.bounds[axis][side]) > 0
            and (
                region.is_barrier(axis, side) or (is_truncated and region.is_dirichlet(axis, side))
            )
        ]
        self.compute_terminal_errors = self._compute_terminal_errors
        self.compute_boundary_errors = self._compute_boundary_errors

    def compute_prices(self, points: np.ndarray) -> np.ndarray:
        return self.network(points)

    def compute_residuals(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        residuals, derivatives = self.network.linearize(build_equations(self.problem, points))
        return residuals, derivatives

    def sample_errors(
        self, starts: np.ndarray, time: float, rng: np.random.Generator
    ) -> np.ndarray:
        errors = super().sample_errors(starts, time, rng)
        if self.knocked_in is None:
            return errors
        # The option's error at the barrier is its total error less what accrues before the barrier.
        stopped = copy(self.knocked_in)
        stopped.boundaries = self.boundaries
        stopped.compute_boundary_errors = self._compute_option_errors_off_barrier
        errors += self.knocked_in.sample_errors(starts, time, rng)
        return errors - stopped.sample_errors(starts, time, rng)

    def _compute_terminal_errors(self, points: np.ndarray) -> np.ndarray:
        spots = list(points[: self.problem.model.assets])
        return self.network(points) - self.problem.contract.payoff(spots)

    def _compute_boundary_errors(
        self, boundary: AbsorbingBoundary, points: np.ndarray
    ) -> np.ndarray:
        axis, side = boundary.axis, self._get_side(boundary)
        if not self.region.is_dirichlet(axis, side):
            return np.zeros(points.shape[1])
        return self.network(points) - self.region.prices(axis, side, list(points[:-1]), points[-1])

    def _compute_option_errors_off_barrier(
        self, boundary: AbsorbingBoundary, points: np.ndarray
    ) -> np.ndarray:
        assert self.knocked_in is not None
        if self.region.is_barrier(boundary.axis, self._get_side(boundary)):
            return np.zeros(points.shape[1])
        return self.knocked_in._compute_boundary_errors(boundary, points)

    def _get_side(self, boundary: AbsorbingBoundary) -> int:
        return int(boundary.level > self.region.bounds[boundary.axis][0])
