"""Calls, puts and digitals under a linear model: Black's formulas with a learned argument."""

from typing import Any

import numpy as np
from scipy.special import ndtr

from optionpde.analytic.black import compute_black_price
from optionpde.contracts import Call, Put
from optionpde.gauss_newton.ansatzes.base import Ansatz, Variables
from optionpde.gauss_newton.implied_variance import (
    compute_moneyness_weight,
    compute_variance_scales,
    make_variance_residual,
)
from optionpde.gauss_newton.training_domain import TrainingDomain
from optionpde.nn.least_squares import ResidualFunction
from optionpde.nn.taylor import Taylor, dot
from optionpde.pinn.residual import PdeOperator

MIN_RELATIVE_SPOT = 1e-14  # of the strike; it keeps the logarithm finite at a spot of zero
MAX_SHIFT, MIN_SQUARED_GRADIENT = 3.0, 1e-3  # of a digital's y


def compute_log_moneyness(domain: TrainingDomain, strike: float, variables: Variables) -> Taylor:
    """log(forward / strike)."""
    growth = domain.carry * (domain.maturity - variables[-1])
    return np.log(np.maximum(variables[0] / strike, MIN_RELATIVE_SPOT)) + growth


def compute_vanilla_price(
    domain: TrainingDomain, leg: Call | Put, variables: Variables, variance: Taylor
) -> Taylor:
    """Black's price, by parity from the side out of the money, to avoid cancellation."""
    x, (spot, *_, time) = compute_log_moneyness(domain, leg.strike, variables), variables
    side, kind = np.where(x.value < 0, 1.0, -1.0), 1 if isinstance(leg, Call) else -1
    forward = spot * np.exp(domain.carry * (domain.maturity - time))
    intrinsic = (forward - leg.strike) * (kind - side) / 2
    time_value = leg.strike * compute_black_price(x, variance, side)
    return domain.compute_discount_factor(time) * (time_value + intrinsic)


def sample_around_level(
    domain: TrainingDomain, level: float, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, list[np.ndarray]]:
    """Log-distances from `level` with heavy tails, and rows of the other variables and time."""
    time_to_maturity = domain.maturity * (1 - 0.9999 * rng.random(count)) ** 1.5
    others = domain.sample_other_states(time_to_maturity, rng)
    time = domain.maturity - time_to_maturity
    variance, typical_variance = (
        domain.compute_total_variance(level, [None, *rest, time])
        for rest in (others, domain.typical_state)
    )
    x = np.sqrt(variance + 0.1 * typical_variance) * 1.6 * rng.standard_t(4, count)
    return 12 * np.tanh(x / 12), [*others, time]


class LognormalAnsatz(Ansatz):
    """`volatility_factor` multiplies the volatility that the ansatz starts from."""

    def __init__(self, domain: TrainingDomain, volatility_factor: float) -> None:
        self.domain, self.strike = domain, domain.strikes[0]
        self.variance_factor = volatility_factor**2
        self.leg: Any = domain.problem.contract

    def compute_log_moneyness(self, variables: Variables) -> Taylor:
        return compute_log_moneyness(self.domain, self.strike, variables)

    def compute_expected_variance(self, variables: Variables) -> Taylor:
        return self.variance_factor * self.domain.compute_total_variance(self.strike, variables)

    def compute_inputs(self, variables: Variables) -> list[Taylor]:
        (_, *others, time), maturity = variables, self.domain.maturity
        x = self.compute_log_moneyness(variables)
        return self.domain.model.smile_inputs(self.strike, x, others, maturity - time, maturity)

    def sample_points(self, count: int, rng: np.random.Generator) -> np.ndarray:
        x, rest = sample_around_level(self.domain, self.strike, count, rng)
        growth = self.domain.carry * (self.domain.maturity - rest[-1])
        return np.array([self.strike * np.exp(x - growth), *rest])


class ImpliedVarianceAnsatz(LognormalAnsatz):
    """A call or a put, with total variance w̄·exp(network)."""

    max_error = 1e-5

    def __init__(self, domain: TrainingDomain, volatility_factor: float) -> None:
        super().__init__(domain, volatility_factor)
        self.target_error = 1e-7 if domain.typical_state else 4e-9

    def compute_price(self, variables: Variables, network: Taylor) -> Taylor:
        variance = self.compute_expected_variance(variables) * np.exp(network)
        return compute_vanilla_price(self.domain, self.leg, variables, variance)

    def make_residual(
        self, operator: PdeOperator, network: Taylor
    ) -> tuple[ResidualFunction, np.ndarray]:
        x = self.compute_log_moneyness(operator.variables)
        expected = self.compute_expected_variance(operator.variables)
        variance = expected.value * np.exp(network.value)
        time_to_maturity = operator.equations.time_to_maturity
        factors = compute_variance_scales(x, variance, time_to_maturity, self.domain.maturity)
        return make_variance_residual(x, expected), factors


class ProbitAnsatz(LognormalAnsatz):
    """A digital, N(sinh y) with y = asinh d₂ + shift: a shift at the money, a factor far off.

    A constant y solves the PDE too. So the network's shift is bounded, which keeps the payoff, and
    the residual is divided by the gradient of y, so that flattening y does not reduce the loss.
    """

    target_error, max_error = 2e-7, 5e-4

    def _compute_initial_y(self, variables: Variables) -> Taylor:
        deviation = np.sqrt(self.compute_expected_variance(variables))
        return np.arcsinh(self.compute_log_moneyness(variables) / deviation - deviation / 2)

    def compute_inputs(self, variables: Variables) -> list[Taylor]:
        return [*super().compute_inputs(variables), np.tanh(self._compute_initial_y(variables) / 2)]

    def compute_price(self, variables: Variables, network: Taylor) -> Taylor:
        probability = ndtr(np.sinh(self._compute_initial_y(variables) + _bound_shift(network)))
        return self.leg.cash * self.domain.compute_discount_factor(variables[-1]) * probability

    def make_residual(
        self, operator: PdeOperator, network: Taylor
    ) -> tuple[ResidualFunction, np.ndarray]:
        """The residual over ∂price/∂y is Dy + (tanh y − sinh y cosh y) ∂y·∂y."""
        initial_y = self._compute_initial_y(operator.variables)
        time_to_maturity = operator.equations.time_to_maturity
        floor = MIN_SQUARED_GRADIENT / time_to_maturity

        def compute_residuals(channels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            y = initial_y + _bound_shift(initial_y.with_channels(channels))
            square, tanh = dot(y.tangents, y.tangents), np.tanh(y.value)
            sinh2 = np.sinh(y.value) ** 2
            residual, squared_gradient = y.channels[-1] - tanh * sinh2 * square, square + floor
            derivatives = np.ones_like(channels)
            derivatives[0] = -sinh2 * (3 - tanh**2) * square
            derivatives[1:-1] = -(2 * tanh * sinh2 + residual / squared_gradient) * y.tangents
            scale = squared_gradient**-0.5
            output = initial_y.with_channels(channels)
            return scale * residual, _backpropagate_shift(scale * derivatives, output)

        x = self.compute_log_moneyness(operator.variables)
        variance = self.compute_expected_variance(operator.variables).value
        rate = 1 / time_to_maturity + dot(x.tangents, x.tangents) / variance
        d2 = np.sinh(initial_y.value + _bound_shift(network.value))
        factors = compute_moneyness_weight(d2**2) / rate
        factors *= np.sqrt(dot(initial_y.tangents, initial_y.tangents) + floor)
        return compute_residuals, factors * (time_to_maturity / self.domain.maturity + 0.01) ** 0.1


def _bound_shift(network: Any) -> Any:
    return MAX_SHIFT * np.tanh(network / MAX_SHIFT)


def _backpropagate_shift(derivatives: np.ndarray, network: Taylor) -> np.ndarray:
    """Derivatives in the channels of `_bound_shift(network)`, converted to those of `network`."""
    t = np.tanh(network.value / MAX_SHIFT)
    first = 1 - t * t
    second, third = -2 * t * first / MAX_SHIFT, 2 * first * (3 * t * t - 1) / MAX_SHIFT**2
    result = derivatives * first
    result[0] += second * dot(derivatives[1:], network.channels[1:])
    result[0] += third * derivatives[-1] * dot(network.tangents, network.tangents)
    result[1:-1] += 2 * second * derivatives[-1] * network.tangents
    return result
