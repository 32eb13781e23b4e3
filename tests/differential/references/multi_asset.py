"""Two or three Black–Scholes assets whose correlations are products of factor loadings."""

from itertools import product

import numpy as np
from scipy.special import ndtr

from .base import Reference
from .quadrature import compute_normal_pdf, make_rule


class MultiAsset(Reference):
    def __init__(self, strikes, maturity, rate, sigmas, dividends, loadings):
        self.strikes, self.maturity, self.rate = np.array(strikes), maturity, rate
        self.sigmas, self.dividends, self.loadings = map(np.array, (sigmas, dividends, loadings))

    def compute_deviation(self, time):
        return self.sigmas.min() * (self.maturity - time) ** 0.5

    def compute_resolution(self, time):
        return self.compute_deviation(time) * (1 - (self.loadings**2).max()) ** 0.5

    def compute_log_growth(self, time):
        return np.abs(self.rate - self.dividends).max() * (self.maturity - time)

    def compute_log_moments(self, spots, time):
        """The means and standard deviations of log(S_T / strike), with a row for each asset."""
        deviations = self.sigmas[:, None] * (self.maturity - time) ** 0.5
        growth = (self.rate - self.dividends[:, None]) * (self.maturity - time)
        return np.log(spots / self.strikes[:, None]) + growth - deviations**2 / 2, deviations

    def make_profile(self, time):
        scores = np.array(list(product([-1.0, 0.0, 1.0, 4.0], repeat=len(self.strikes)))).T
        means, deviations = self.compute_log_moments(self.strikes[:, None], time)
        return self.strikes[:, None] * np.exp(scores * deviations - means)


class MultiAssetDigital(MultiAsset):
    """Pays 1. Given the common factor, the assets are independent."""

    def compute_prices(self, spots, time, level):
        means, deviations = self.compute_log_moments(spots, time)
        residuals = np.sqrt(1 - self.loadings**2)[:, None, None]
        z, weights = make_rule(np.linspace(-8, 8, int(3 + 7 / residuals.min())), level)
        scores = ((means / deviations)[..., None] + self.loadings[:, None, None] * z) / residuals
        probabilities = ndtr(scores).prod(axis=0) @ (weights * compute_normal_pdf(z))
        return np.exp(-self.rate * (self.maturity - time)) * probabilities


class PowerExchange(MultiAsset):
    """Pays max(X − Y, 0), where X and Y are products of powers of spot / strike.

    Both are lognormal, so Margrabe's (1978) formula applies. It covers the exchange option and the
    call on a geometric mean.
    """

    def __init__(self, long_powers, short_powers, *market):
        super().__init__(*market)
        self.powers = np.array([long_powers, short_powers], float)

    def compute_prices(self, spots, time, level):
        means, deviations = self.compute_log_moments(spots, time)
        correlation = np.outer(self.loadings, self.loadings)
        np.fill_diagonal(correlation, 1.0)
        covariance = self.powers @ (deviations * correlation * deviations.T) @ self.powers.T
        long, short = np.exp(self.powers @ means + covariance.diagonal()[:, None] / 2)
        deviation = (covariance.trace() - 2 * covariance[0, 1]) ** 0.5
        d = np.log(long / short) / deviation
        value = long * ndtr(d + deviation / 2) - short * ndtr(d - deviation / 2)
        return np.exp(-self.rate * (self.maturity - time)) * value
