"""Constant elasticity of variance."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
lazy from scipy.special import exprel

from optionpde.models.base import Interval, Model, State
from optionpde.models.curves import Rate, get_forward_rate
from optionpde.models.reach import FARTHEST
from optionpde.spec import NonNegative, Number


class CEV(Model):
    """dS = (rate − dividend) S dt + sigma S^(beta/2) dW, absorbed at zero.

    Parameters
    ----------
    rate
        The continuously compounded risk-free rate, per year, or a `ZeroCurve`.
    sigma
        The diffusion coefficient. It is a percentage volatility only at `beta=2`.
    beta
        The elasticity of the variance.
    dividend
        The continuous dividend yield, per year, or a `ZeroCurve`.
    """

    sigma: NonNegative
    beta: Number
    dividend: Rate = 0.0
    absorbed_at_zero: ClassVar[bool] = True

    def drift(self, state: State, time: Any) -> list[Any]:
        return [(self.discount(state, time) - get_forward_rate(self.dividend, time)) * state[0]]

    def diffusion(self, state: State, time: Any) -> list[list[Any]]:
        return [[self.sigma**2 * state[0] ** self.beta]]

    def sample_transition(
        self, state: State, step: float, rng: np.random.Generator
    ) -> State | None:
        """Where zero is attainable, which Euler's step in the log-spot does not resolve.

        A power of the forward is a squared Bessel process in another clock. Given a gamma variable
        that decides its absorption, it is noncentral chi-squared (arXiv 2408.01898).
        """
        if self.has_curves or not (self.is_built_in and self.beta < 1.99 and self.sigma * step > 0):
            return None
        power, log_growth = 2 - self.beta, (self.rate - self.dividend) * step
        clock = (self.sigma * power / 2) ** 2 * step * exprel(-power * log_growth)
        noncentrality = state[0] ** power / clock - 2 * rng.gamma(1 / power, size=len(state[0]))
        bessel = clock * rng.noncentral_chisquare(2, noncentrality.clip(0))
        return [(noncentrality > 0) * bessel ** (1 / power) * np.exp(log_growth)]

    def reach(self, state: Sequence[float], maturity: float, deviations: float) -> list[Interval]:
        """Twelve Euler steps outwards in the log-spot, where the elasticity is moderate.

        The domains of trained networks, and so their stored results, depend on these values.
        """
        if self.has_curves or not (self.is_built_in and 0 <= self.beta <= 3 and state[0] > 1e-200):
            return super().reach(state, maturity, deviations)
        step_count, carry = 12, abs(self.rate - self.dividend) * maturity
        scale, power = deviations * self.sigma * maturity**0.5, self.beta / 2 - 1

        def find_end(direction: float) -> float:
            offset = 0.0
            for _ in range(step_count):
                step = (scale * (state[0] * math.exp(offset)) ** power + carry) / step_count
                offset = min(max(offset + direction * step, -FARTHEST), FARTHEST)
            return state[0] * math.exp(offset)

        return [(find_end(-1.0), find_end(1.0))]

    def smile_inputs(
        self, strike: float, x: Any, others: State, remaining: Any, maturity: Any
    ) -> list[Any]:
        """y is the log of the volatility at the forward over that at the strike."""
        power, share = self.beta / 2 - 1, remaining / maturity
        y, variance = power * x, self.total_variance(strike, others, remaining, maturity)
        absorption = 1 / (1 + power**2 * variance * np.exp(2 * y))
        return [np.arcsinh(y), np.tanh(2 * y), share, np.log(share + 0.1), absorption]
