"""Barriers under a linear model: a price that ignores the barrier, plus the value of a hit."""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtr

from optionpde.contracts import Barrier
from optionpde.gauss_newton.ansatzes.base import AdditiveAnsatz, Variables
from optionpde.gauss_newton.ansatzes.lognormal import MIN_RELATIVE_SPOT, sample_around_level
from optionpde.gauss_newton.training_domain import TrainingDomain
from optionpde.nn.taylor import Formula, Taylor, dot
from optionpde.pinn.residual import PdeOperator


class BarrierAnsatz(AdditiveAnsatz):
    """With d the barrier's distance in deviations, the price is

        barrier_free + jump · 2N(−d) + size · d·exp(−d) · network,

    where `jump` is the change in value on a hit now, and `size` bounds it. `legs` price the option.
    """

    target_error, max_error = 1e-6, 5e-4

    def __init__(
        self,
        domain: TrainingDomain,
        legs: Sequence[tuple[float, Formula]],
        volatility_factor: float,
    ) -> None:
        self.domain, self.legs, self.variance_factor = domain, legs, volatility_factor**2
        contract = domain.problem.contract
        assert isinstance(contract, Barrier)
        self.contract, self.level, self.side = contract, contract.level, 1 if contract.down else -1
        self.boundary_spots = [self.level]

    def _compute_distance(self, variables: Variables) -> tuple[Taylor, Taylor]:
        """In log-spot, and in deviations."""
        x = self.side * np.log(np.maximum(variables[0] / self.level, MIN_RELATIVE_SPOT))
        variance = self.domain.compute_total_variance(self.level, variables)
        return x, x / np.sqrt(self.variance_factor * variance)

    def compute_inputs(self, variables: Variables) -> list[Taylor]:
        domain, (_, *others, time) = self.domain, variables
        (x, d), time_to_maturity = self._compute_distance(variables), domain.maturity - time
        inputs = domain.model.smile_inputs(self.level, x, others, time_to_maturity, domain.maturity)
        corner = domain.model.corner_inputs(x, others, time_to_maturity, domain.maturity)
        return [*inputs, *corner, 1 / (1 + d / 2), np.sqrt(time_to_maturity)]

    def compute_terms(self, variables: Variables) -> tuple[Taylor, Taylor]:
        (spot, *other_variables), rebate = variables, self.contract.rebate
        d = self._compute_distance(variables)[1]
        at_barrier = [spot.make_constant(self.level), *other_variables]
        leg_prices = [(weight, leg(at_barrier)) for weight, leg in self.legs]
        option = sum(weight * price for weight, price in leg_prices)
        size = sum(abs(weight) * price for weight, price in leg_prices) + abs(rebate)
        if self.contract.knocks_in:
            barrier_free = rebate * self.domain.compute_discount_factor(other_variables[-1])
            jump = option - barrier_free
        else:
            barrier_free = sum(weight * leg(variables) for weight, leg in self.legs)
            jump = rebate - option
        return barrier_free + 2 * jump * ndtr(-d), size * d * np.exp(-d)

    def compute_scales(self, operator: PdeOperator) -> np.ndarray:
        """The time for which a residual acts, which is short near expiry or the barrier."""
        x, d = self._compute_distance(operator.variables)
        variance = self.domain.compute_total_variance(self.level, operator.variables).value
        rate = 1 / operator.equations.time_to_maturity + dot(x.tangents, x.tangents) / variance
        return (d.value / (d.value + 0.5) + 0.02) ** 1.5 / rate

    def sample_points(self, count: int, rng: np.random.Generator) -> np.ndarray:
        x, other_variables = sample_around_level(self.domain, self.level, count, rng)
        return np.array([self.level * np.exp(self.side * np.abs(x)), *other_variables])
