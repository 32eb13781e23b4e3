"""Ansatzes for one state variable between two Dirichlet boundaries.

They serve a nonlinear model, and a problem with a source, a boundary or a custom payoff.
"""

from abc import abstractmethod
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from scipy.special import stdtrit
lazy from scipy.stats import qmc

from optionpde.analytic.legs import legs
from optionpde.gauss_newton.ansatzes.base import AdditiveAnsatz, Variables
from optionpde.gauss_newton.ansatzes.lognormal import compute_log_moneyness, compute_vanilla_price
from optionpde.gauss_newton.ansatzes.series import BOUNDARY_NAMES, evaluate_series
from optionpde.gauss_newton.training_domain import TrainingDomain
from optionpde.nn.taylor import CachedFunction, Taylor
from optionpde.pinn.residual import PdeOperator

UNIFORM_FRACTION = 1 / 4  # of the points, which do not follow a strike


class BlendedAnsatz(AdditiveAnsatz):
    """A base price that meets the payoff, plus its boundary errors, interpolated linearly."""

    def __init__(self, domain: TrainingDomain, series: Mapping[str, np.ndarray]) -> None:
        self.domain, self.series, (self.low, self.high) = domain, series, domain.bounds[0]
        self.boundary_spots = [spot for spot in domain.bounds[0] if spot > 0]
        self.width = min(self.high - self.low, 2 * max(domain.strikes))
        # The error estimate evaluates all its paths at one time, and each round at the same times.
        self._boundary_errors = [
            CachedFunction(partial(self._compute_boundary_error, name, spot))
            for name, spot in zip(BOUNDARY_NAMES, (self.low, self.high), strict=True)
        ]

    @abstractmethod
    def compute_base_price(self, variables: Variables) -> Taylor: ...

    @abstractmethod
    def compute_envelope(self, variables: Variables) -> Taylor:
        """It vanishes at expiry."""

    def compute_terms(self, variables: Variables) -> tuple[Taylor, Taylor]:
        (spot, time), boundary_lift = variables, self.compute_base_price(variables)
        envelope = self.compute_envelope(variables)
        distances = spot - self.low, self.high - spot
        for distance, compute_error in zip(distances, self._boundary_errors, strict=True):
            fraction = 1 - distance / (self.high - self.low)
            boundary_lift = boundary_lift + fraction * compute_error(time)
            envelope = envelope * np.tanh(2 * distance / self.width)
        return boundary_lift, envelope

    def _compute_boundary_error(self, name: str, boundary_spot: float, time: Taylor) -> Taylor:
        prescribed = evaluate_series(self.series[name], (0, self.domain.maturity), time)
        return prescribed - self.compute_base_price([time.make_constant(boundary_spot), time])


class SmoothAnsatz(BlendedAnsatz):
    """A payoff with no kink is its own base price."""

    target_error, max_error = 1.5e-7, 1e-5

    def compute_base_price(self, variables: Variables) -> Taylor:
        return evaluate_series(self.series["payoff"], (self.low, self.high), variables[0])

    def compute_envelope(self, variables: Variables) -> Taylor:
        size = max(np.abs(self.series[name]).sum() for name in ("payoff", *BOUNDARY_NAMES)) or 1.0
        return 4 * size * (1 - variables[1] / self.domain.maturity)

    def compute_inputs(self, variables: Variables) -> list[Taylor]:
        return list(variables)

    def compute_scales(self, operator: PdeOperator) -> np.ndarray:
        return np.ones_like(operator.equations.time_to_maturity)

    def sample_points(self, count: int, rng: np.random.Generator) -> np.ndarray:
        spot, time = rng.beta(0.8, 0.8, (2, count))
        return np.array([self.low + (self.high - self.low) * spot, self.domain.maturity * time])


class KinkedAnsatz(BlendedAnsatz):
    """Calls and puts start from Black's formula, each at the variance that its kink implies."""

    target_error, max_error = 3e-5, 5e-4

    def __init__(
        self, domain: TrainingDomain, series: Mapping[str, np.ndarray], volatility_factor: float
    ) -> None:
        super().__init__(domain, series)
        self.legs: list[tuple[float, Any]] = legs(domain.problem.contract)
        self.variance_factor = volatility_factor**2
        self._variances = [
            CachedFunction(partial(self._compute_variance, *leg)) for leg in self.legs
        ]

    def _compute_variance(self, weight: float, leg: Any, time: Any) -> Any:
        model, maturity = self.domain.model, self.domain.maturity
        variance = model.kink_variance(leg.strike, weight, maturity - time, maturity)
        return self.variance_factor * variance

    def _compute_variances(self, time: Taylor) -> list[Taylor]:
        return [compute_variance(time) for compute_variance in self._variances]

    def _compute_deviations(self, variables: Variables) -> list[tuple[Taylor, Taylor]]:
        """For each strike: the log-spot's deviation, and the forward's distance in such units."""
        roots = [np.sqrt(variance) for variance in self._compute_variances(variables[1])]
        return [
            (root, compute_log_moneyness(self.domain, leg.strike, variables) / root)
            for root, (_, leg) in zip(roots, self.legs, strict=True)
        ]

    def compute_base_price(self, variables: Variables) -> Any:
        pairs = zip(self.legs, self._compute_variances(variables[1]), strict=True)
        return sum(
            weight * compute_vanilla_price(self.domain, leg, variables, w)
            for (weight, leg), w in pairs
        )

    def compute_envelope(self, variables: Variables) -> Any:
        pairs = zip(self.legs, self._compute_deviations(variables), strict=True)
        problem = self.domain.problem
        envelope = sum(leg.strike * root * (1 + z * z / 6) ** -1.5 for (_, leg), (root, z) in pairs)
        if problem.source is not None or callable(problem.boundary):
            envelope = envelope + self.width * (1 - variables[1] / self.domain.maturity)
        return envelope / 10

    def compute_inputs(self, variables: Variables) -> list[Taylor]:
        fraction = 1 - variables[1] / self.domain.maturity
        squashed = [z / np.sqrt(4 + z * z) for _, z in self._compute_deviations(variables)]
        spot = np.arcsinh(variables[0] / self.width)
        return [*squashed, spot, np.sqrt(fraction), np.log(fraction + 1e-3)]

    def compute_scales(self, operator: PdeOperator) -> np.ndarray:
        """Just before expiry the residual is singular, and has little effect on the price."""
        time_to_maturity = operator.equations.time_to_maturity
        return time_to_maturity / np.sqrt(time_to_maturity + 0.02 * self.domain.maturity)

    def sample_points(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Quasi-random, since the price's error is a mean of residuals that do not vanish."""
        domain, sequence = self.domain, qmc.Halton(3, rng=rng)
        time_level, spot_level, choice = sequence.random(count).T
        time_to_maturity = domain.maturity * (1 - 0.999 * time_level) ** 2
        time = domain.maturity - time_to_maturity
        position = (choice - UNIFORM_FRACTION) / (1 - UNIFORM_FRACTION)
        leg_indices = (len(self.legs) * position.clip(0)).astype(int)
        variances = [self._compute_variance(*leg, time) for leg in self.legs]
        deviation = np.sqrt(np.choose(leg_indices, variances))
        x = (deviation * 1.3 * stdtrit(4, spot_level)).clip(-12, 12)
        spot = np.choose(leg_indices, domain.strikes) * np.exp(x - domain.carry * time_to_maturity)
        is_uniform = (position < 0) | (spot <= self.low) | (spot >= self.high)
        start, end = np.arcsinh(np.array([self.low, self.high]) / self.width)
        level = np.where(position < 0, spot_level, rng.random(count))
        uniform_spots = self.width * np.sinh(start + (end - start) * level)
        return np.array([np.where(is_uniform, uniform_spots, spot), time])
