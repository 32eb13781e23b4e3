"""A smooth payoff on a domain with no boundary."""

from collections.abc import Mapping

import numpy as np
from numpy.polynomial import Chebyshev

from optionpde.gauss_newton.ansatzes.base import AdditiveAnsatz, Variables
from optionpde.gauss_newton.ansatzes.blended import SmoothAnsatz
from optionpde.gauss_newton.ansatzes.series import evaluate_series
from optionpde.gauss_newton.coordinate import SpotCoordinate
from optionpde.gauss_newton.training_domain import DEVIATIONS, TrainingDomain
from optionpde.nn.taylor import Taylor
from optionpde.pinn.residual import PdeOperator


class UntruncatedAnsatz(AdditiveAnsatz):
    """price = payoff + size · time to maturity · network.

    It has no boundary condition: the collocation points extend as far as paths from the domain do.
    """

    target_error, max_error = SmoothAnsatz.target_error, SmoothAnsatz.max_error

    def __init__(self, domain: TrainingDomain, series: Mapping[str, np.ndarray]) -> None:
        self.domain, self.series, self.coordinate = domain, series["payoff"], SpotCoordinate(domain)
        self.boundary_spots = [spot for spot in self.coordinate.spot_bounds if spot > 0]
        levels = np.linspace(*self.coordinate.domain_bounds, 101)
        self.size = np.abs(Chebyshev(self.series, self.coordinate.bounds)(levels)).max() or 1.0

    def compute_inputs(self, variables: Variables) -> list[Taylor]:
        return [self.coordinate.transform(variables[0]), variables[1]]

    def compute_terms(self, variables: Variables) -> tuple[Taylor, Taylor]:
        coordinate, time = self.compute_inputs(variables)
        payoff = evaluate_series(self.series, self.coordinate.bounds, coordinate)
        return payoff, self.size * (1 - time / self.domain.maturity)

    def compute_scales(self, operator: PdeOperator) -> np.ndarray:
        """Decays outside the domain, as the square root of the density of paths does."""
        (low, high), (inner_low, inner_high) = self.coordinate.bounds, self.coordinate.domain_bounds
        levels = self.coordinate.transform(operator.equations.points[0])
        below = np.maximum(inner_low - levels, 0) / (inner_low - low or 1.0)
        above = np.maximum(levels - inner_high, 0) / (high - inner_high or 1.0)
        return np.exp(-((DEVIATIONS * (below + above)) ** 2) / 4)

    def sample_points(self, count: int, rng: np.random.Generator) -> np.ndarray:
        spots = self.coordinate.invert(rng.uniform(*self.coordinate.bounds, count))
        return np.array([spots, self.domain.maturity * rng.beta(0.8, 0.8, count)])
