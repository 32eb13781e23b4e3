"""Barles and Soner's volatility correction, tabulated from its implicit form."""

from functools import cache

import numpy as np


@cache
def tabulate_psi():
    """log x, log Ψ and d log Ψ / d log x for x > 0 (Company, Navarro, Pintos and Ponsoda, 2008)."""
    psi = np.geomspace(1e-6, 1e12, 40_000)
    x = (np.sqrt(psi) - np.arcsinh(np.sqrt(psi)) / np.sqrt(1 + psi)) ** 2
    return np.log(x), np.log(psi), x * (1 + psi) / (2 * np.sqrt(x * psi) - x) / psi


def make_variance_function(rate, sigma, cost, psi, maturity):
    """For `MeshReference`. It serves convex payoffs, whose gamma is never negative."""

    def compute_variance(spots, time, gamma):
        x = (np.exp(rate * (maturity - time)) * (cost * spots) ** 2 * gamma).clip(1e-300)
        correction, elasticity = x, 1.0
        if psi == "exact":
            log_xs, log_psis, elasticities = tabulate_psi()
            correction = np.exp(np.interp(np.log(x), log_xs, log_psis))
            elasticity = np.interp(np.log(x), log_xs, elasticities)
        return sigma**2 * (1 + correction), sigma**2 * (1 + correction * (1 + elasticity))

    return compute_variance
