"""A hard-constraint price function, in the form that the error estimate takes."""

from collections.abc import Sequence

import numpy as np

from optionpde.error_estimate import AbsorbingBoundary, Approximation
from optionpde.nn.taylor import Formula, make_variables
from optionpde.pinn.loss import build_equations
from optionpde.pinn.residual import linearize_residuals
from optionpde.region import Region


class AnsatzApproximation(Approximation):
    """`price` meets the payoff, and the prescribed prices at `boundary_spots`, by construction."""

    def __init__(self, region: Region, price: Formula, boundary_spots: Sequence[float]) -> None:
        self.problem, self.price = region.problem, price
        self.time_breakpoints = region.time_breakpoints
        self.boundaries = [AbsorbingBoundary(0, spot) for spot in boundary_spots]

    def compute_prices(self, points: np.ndarray) -> np.ndarray:
        return self.price(make_variables(points)).value

    def compute_residuals(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return linearize_residuals(self.price, build_equations(self.problem, points))
