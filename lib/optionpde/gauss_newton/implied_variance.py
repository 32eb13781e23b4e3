"""The PDE for a learned total variance, w = w̄·exp(network), in Black's formula.

Any bounded network then gives the payoff at expiry and the limits at both ends of the spot, so
only the residual is trained on. Here x = log(forward / strike), and prices are undiscounted
and per unit of strike. No model is referenced, so any parameter may differ between points.
"""

from typing import Any

import numpy as np

from optionpde.nn.least_squares import ResidualFunction
from optionpde.nn.taylor import Taylor, dot


def make_variance_residual(x: Taylor, expected_variance: Taylor) -> ResidualFunction:
    """The residual of Black's price at w = expected_variance · exp(network), over ∂price/∂w.

    Both arguments are formulas in a linear `PdeOperator`'s variables, under which the forward is a
    martingale. With l = log w, D the operator and ∂ the tangents, that quotient is

        2 ∂x·∂x + w Dl + (w − 2x) ∂x·∂l + (x²/2 + w/2 − w²/8) ∂l·∂l.
    """
    log_expected = np.log(expected_variance).channels
    local_variance = 2 * dot(x.tangents, x.tangents)

    def compute_residuals(network: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        log = x.with_channels(log_expected + network)
        w, mixed = np.exp(log.value), dot(x.tangents, log.tangents)
        square = dot(log.tangents, log.tangents)
        mixed_coefficient, square_coefficient = w - 2 * x.value, (x.value**2 + w - w * w / 4) / 2
        derivatives = np.empty_like(network)
        derivatives[0] = w * (log.channels[-1] + mixed + (2 - w) / 4 * square)
        derivatives[1:-1] = mixed_coefficient * x.tangents + 2 * square_coefficient * log.tangents
        derivatives[-1] = w
        residuals = local_variance + w * log.channels[-1] + mixed_coefficient * mixed
        return residuals + square_coefficient * square, derivatives

    return compute_residuals


def compute_moneyness_weight(squared_deviations: np.ndarray) -> np.ndarray:
    """Decays away from the strike more slowly than vega, so that the wings stay constrained."""
    return np.exp(-squared_deviations / 6) + 0.03 / (1 + squared_deviations)


def compute_variance_scales(
    x: Taylor, variance: np.ndarray, time_to_maturity: np.ndarray, maturity: Any
) -> np.ndarray:
    """Scales that make each `make_variance_residual` approximate its effect on a price."""
    rate = variance / time_to_maturity + dot(x.tangents, x.tangents)
    time_weight = (time_to_maturity / maturity + 0.01) ** 0.35
    return compute_moneyness_weight(x.value**2 / variance) * time_weight / rate
