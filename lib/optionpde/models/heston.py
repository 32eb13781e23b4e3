"""Heston's stochastic volatility."""

import math
from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np
from pydantic import Field
from scipy.special import exprel

from optionpde.models.base import Interval, Model, State
from optionpde.models.curves import CashDividends, Rate, get_forward_rate
from optionpde.models.reach import lognormal_reach
from optionpde.models.steps import sample_quadratic_exponential
from optionpde.spec import NonNegative, Number


class Heston(Model):
    """dS = (rate − dividend) S dt + √v S dW₁ and dv = kappa (theta − v) dt + xi √v dW₂.

    The Feller condition need not hold.

    Parameters
    ----------
    rate
        The continuously compounded risk-free rate, per year, or a `ZeroCurve`.
    kappa
        The speed of mean reversion.
    theta
        The long-run variance.
    xi
        The volatility of variance.
    rho
        The correlation of W₁ and W₂.
    dividend
        The continuous dividend yield, per year, or a `ZeroCurve`.
    cash_dividends
        (time, amount) pairs. The spot falls by each amount at its time, and stops at zero.
    """

    kappa: NonNegative
    theta: NonNegative
    xi: NonNegative
    rho: Annotated[Number, Field(ge=-1, le=1)]
    dividend: Rate = 0.0
    cash_dividends: CashDividends = ()

    @property
    def states(self) -> tuple[str, ...]:
        return ("spot", "variance")

    def _get_cash_dividends(self) -> tuple[tuple[float, float], ...]:
        return self.cash_dividends

    def drift(self, state: State, time: Any) -> list[Any]:
        spot, variance = state
        carry = self.discount(state, time) - get_forward_rate(self.dividend, time)
        return [carry * spot, self.kappa * (self.theta - variance)]

    def diffusion(self, state: State, time: Any) -> list[list[Any]]:
        spot, variance = state
        mixed = self.rho * self.xi * variance * spot
        return [[variance * spot**2, mixed], [mixed, self.xi**2 * variance]]

    def expected_variance(self, variance: Any, remaining: Any) -> Any:
        """The mean of the variance integrated over the time that remains."""
        memory = remaining * exprel(-self.kappa * remaining)
        return variance * memory + self.theta * (remaining - memory)

    def total_variance(self, strike: float, others: State, remaining: Any, maturity: Any) -> Any:
        return self.expected_variance(others[0], remaining) + 1e-12 * remaining

    def smile_inputs(
        self, strike: float, x: Any, others: State, remaining: Any, maturity: Any
    ) -> list[Any]:
        """A smile's shape is set by the noise in the total variance, over that variance's mean."""
        memory = remaining * exprel(-self.kappa * remaining)
        mean = self.total_variance(strike, others, remaining, maturity)
        noise = self.xi * memory / mean
        return [
            np.arcsinh(noise * x),
            np.log(noise * self.xi * memory + 0.1),
            others[0] * memory / mean,
            remaining,
            np.log(mean + 0.1 * self.total_variance(strike, others, maturity, maturity)),
        ]

    def corner_inputs(
        self, distance: Any, others: State, remaining: Any, maturity: Any
    ) -> list[Any]:
        """Where a barrier meets v = 0 the price goes as a power of the radius, by angle."""
        usual = self.total_variance(0.0, others, remaining, maturity) / remaining
        radius = self.xi * distance + others[0] + 0.02 * usual
        return [np.log(radius / usual), others[0] / radius]

    @property
    def pace(self) -> float:
        return max(self.xi, self.kappa / 5)

    def evolve(
        self, state: State, time: float, step: float, normals: np.ndarray
    ) -> tuple[State, Any]:
        """Andersen's (2008) quadratic-exponential step. Euler's is biased where v nears zero."""
        if self.overrides(Heston, "drift", "diffusion"):
            return super().evolve(state, time, step, normals)
        (spot, variance), xi = state, max(self.xi, 1e-7)
        decay, memory = math.exp(-self.kappa * step), step * exprel(-self.kappa * step)
        mean = np.maximum(self.theta + (variance - self.theta) * decay, 1e-30)
        conditional_variance = xi**2 * memory * (variance * decay + self.theta * (1 - decay) / 2)
        next_variance = sample_quadratic_exponential(mean, conditional_variance, normals[1])
        innovation = next_variance - mean
        integrated_variance = np.maximum(
            self.expected_variance(variance, step) + innovation * step / 2, 0.0
        )
        log_move = (
            self.rho * innovation * (1 + self.kappa * step / 2) / xi - integrated_variance / 2
        )
        log_move += np.sqrt((1 - self.rho**2) * integrated_variance) * normals[0]
        middle = time + step / 2
        carry = self.discount(state, middle) - get_forward_rate(self.dividend, middle)
        return [spot * np.exp(carry * step + log_move), next_variance], integrated_variance

    def usual_state(self, spots: Sequence[float]) -> list[float]:
        return [*spots, max(self.theta, 0.01)]

    def bound_spot(self, state: Sequence[float], maturity: float, deviations: float) -> float:
        """Doob's inequality for the martingale Fᵖ·exp(b·(v − κθt)), at the largest p that has one.

        Under a negative correlation the upper tail is far thinner than `reach` assumes.
        """
        kappa, xi, rho = self.kappa, self.xi, self.rho
        if not (self.is_built_in and xi > 1e-3 and -1 < rho < 0):
            return math.inf
        half_linear, quadratic = xi / 2 - kappa * rho, 1 - rho**2
        power = (half_linear + math.sqrt(half_linear**2 + quadratic * kappa**2)) / (quadratic * xi)
        loading = (kappa - rho * xi * power) / xi**2
        exponent = deviations**2 / 2 + loading * (state[1] + kappa * self.theta * maturity)
        log_ratio = exponent / power + self._bound_carry(maturity, self.dividend)
        return state[0] * math.exp(min(log_ratio, 700))

    def reach(self, state: Sequence[float], maturity: float, deviations: float) -> list[Interval]:
        spot, variance = state[:2]
        # √v is close to an Ornstein–Uhlenbeck process, whose deviation is `wobble`.
        wobble = self.xi / 2 * math.sqrt(maturity * exprel(-self.kappa * maturity))
        highest = (math.sqrt(max(variance, self.theta)) + deviations * wobble) ** 2
        # A far spot is reached along paths of raised variance, so the tails are not normal.
        volatility = math.sqrt(self.expected_variance(variance, maturity))
        volatility += deviations * wobble * math.sqrt(maturity) / 4
        carry = self._bound_carry(maturity, self.dividend)
        intervals = [lognormal_reach(spot, deviations * volatility + carry), (0.0, highest)]
        return self._widen_reach(intervals, state, maturity, deviations)
