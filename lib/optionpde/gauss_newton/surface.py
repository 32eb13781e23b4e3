"""Prices and Greeks from the networks' own derivatives, and the error at any state."""

import numpy as np

from optionpde.completion import completed
from optionpde.error_estimate import estimate_pointwise_errors
from optionpde.gauss_newton.approximation import AnsatzApproximation
from optionpde.gauss_newton.assembly import Assembly
from optionpde.nn.taylor import compute_derivative
from optionpde.region import Region

CHUNK_SIZE = 8192  # points differentiated at once


class NetworkSurface:
    def __init__(self, region: Region, assembly: Assembly) -> None:
        self.region, self.problem, self.assembly = region, region.problem, assembly

    def __call__(self, points: np.ndarray, axes: tuple[int, ...]) -> np.ndarray:
        if len(points) - 1 not in axes:
            return completed(self.problem, self._differentiate, points, axes)
        is_before_maturity, theta = points[-1] < self.problem.maturity, np.empty(points.shape[1])
        theta[is_before_maturity] = self._differentiate(points[:, is_before_maturity], axes)
        if not is_before_maturity.all():
            terminal = points[:, ~is_before_maturity]
            theta[~is_before_maturity] = completed(
                self.problem, self._differentiate, terminal, axes
            )
        return theta

    def _differentiate(self, points: np.ndarray, axes: tuple[int, ...]) -> np.ndarray:
        values = np.empty(points.shape[1])
        for start in range(0, len(values), CHUNK_SIZE):
            chunk = slice(start, start + CHUNK_SIZE)
            values[chunk] = compute_derivative(self.assembly.price, points[:, chunk], axes)
        return values

    def estimated_error(self, points: np.ndarray, axes: tuple[int, ...]) -> np.ndarray:
        """The price less the true one, by Feynman–Kac from each point."""
        price, boundary_spots, _ = self.assembly
        approximation = AnsatzApproximation(self.region, price, boundary_spots)
        return estimate_pointwise_errors(approximation, points)
