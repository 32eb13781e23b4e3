"""Europeans and barriers on one lognormal asset, by quadrature of the transition density."""

import numpy as np
from scipy.special import log_ndtr, ndtr

from .base import Reference
from .curve import Curve
from .quadrature import compute_normal_pdf, join_edges, make_rule


class LognormalEuropean(Reference):
    """`rate` and `sigma` are numbers or `Curve`s. Accurate to about 1e-13 of the size."""

    def __init__(self, claim, rate, sigma, dividend):
        self.claim, self.maturity, self.breakpoints = claim, claim.maturity, claim.breakpoints
        self.rate, self.sigma, self.dividend = Curve.convert(rate), Curve.convert(sigma), dividend
        self.time_breakpoints = (*self.rate.times, *self.sigma.times)

    def compute_deviation(self, time):
        return self.sigma.integrate(time, self.maturity, 2) ** 0.5

    def compute_log_growth(self, time):
        return self.rate.integrate(time, self.maturity) - self.dividend * (self.maturity - time)

    def compute_discount_factor(self, time):
        return np.exp(-self.compute_log_growth(time) - self.dividend * (self.maturity - time))

    def make_terminal_rule(self, spots, time, level, extra_log_edges=()):
        """Log-spots at maturity and their discounted probabilities, with a row for each spot."""
        deviation = self.compute_deviation(time)
        means = np.log(spots[0])[:, None] + self.compute_log_growth(time) - deviation**2 / 2
        edges = (np.append(np.log(self.breakpoints), extra_log_edges) - means) / deviation
        top = 8.5 + 2 * deviation
        z, weights = make_rule(join_edges(-8.5, top, np.linspace(-8.5, top, 12), edges), level)
        weights = weights * compute_normal_pdf(z) * self.compute_discount_factor(time)
        return means + deviation * z, weights

    def compute_prices(self, spots, time, level):
        log_spots, weights = self.make_terminal_rule(spots, time, level)
        return (weights * self.claim.compute_payoff(np.exp(log_spots))).sum(axis=1)


class LognormalBarrier(LognormalEuropean):
    """Weights each terminal spot by the Brownian bridge's survival probability.

    The parameters must be constant, or else the carry and the rebate must be zero.
    """

    def __init__(self, claim, terms, rate, sigma, dividend):
        super().__init__(claim, rate, sigma, dividend)
        self.terms, self.option = terms, LognormalEuropean(claim, rate, sigma, dividend)

    def compute_boundary(self, time):
        return self.terms.level

    def compute_peak(self, quantity, spots, time):
        """A knock-in is its option less a knock-out, so its own Greeks can be tiny."""
        peak = super().compute_peak(quantity, spots, time)
        return max(peak, self.terms.is_knock_in * self.option.compute_peak(quantity, spots, time))

    def compute_resolution(self, time):
        deviation = self.compute_deviation(time)
        return deviation / max(1, 2 * abs(self.compute_log_growth(time)) / deviation)

    def compute_prices(self, spots, time, level):
        terms, deviation = self.terms, self.compute_deviation(time)
        side, log_level = (1 if terms.is_down else -1), np.log(terms.level)
        layer_edges = log_level + side * deviation * np.append(0, 3.0 ** np.arange(-5, 1))
        log_spots, weights = self.make_terminal_rule(spots, time, level, layer_edges)
        distances = (side * np.log(spots[0] / terms.level)).clip(0)
        final_distances = (side * (log_spots - log_level)).clip(0)
        survival = -np.expm1(-2 * distances[:, None] * final_distances / deviation**2)
        payoffs = self.claim.compute_payoff(np.exp(log_spots))
        if terms.is_knock_in:
            return (weights * (payoffs * (1 - survival) + terms.rebate * survival)).sum(axis=1)
        prices = (weights * payoffs * survival).sum(axis=1)
        if terms.rebate:
            prices += terms.rebate * self.compute_one_touch(distances[:, None], side, time, level)
        return prices

    def compute_one_touch(self, distances, side, time, level):
        """E[exp(−rate · hitting time); hit], integrated by parts over the hitting time."""
        deviation = self.compute_deviation(time)
        drift = side * (self.compute_log_growth(time) - deviation**2 / 2)
        total_rate = self.rate.integrate(time, self.maturity)

        def compute_hit_probability(fraction):
            scale = deviation * np.sqrt(fraction)
            image = log_ndtr((drift * fraction - distances) / scale)
            direct = ndtr((-drift * fraction - distances) / scale)
            return direct + np.exp(image - 2 * drift * distances / deviation**2)

        panel_count = int(4 + abs(drift) / deviation)
        edges = np.union1d(np.linspace(0, 1, panel_count), 3.0 ** np.arange(-20, 0))
        fractions, weights = make_rule(edges, level)
        integral = compute_hit_probability(fractions) @ (weights * np.exp(-total_rate * fractions))
        return np.exp(-total_rate) * compute_hit_probability(1.0)[:, 0] + total_rate * integral


class VasicekEuropean(LognormalEuropean):
    """Merton (1973): under the forward measure the forward is lognormal."""

    def __init__(self, claim, short_rate, mean_rate, sigma, kappa, rate_sigma, rho):
        super().__init__(claim, 0.0, sigma, 0.0)
        self.parameters = short_rate, mean_rate, sigma, kappa, rate_sigma, rho

    def integrate_bond_volatility(self, time, power):
        *_, kappa, rate_sigma, _ = self.parameters
        times, weights = make_rule(np.linspace(0, self.maturity - time, 5), 1)
        return weights @ (-rate_sigma * np.expm1(-kappa * times) / kappa) ** power

    def compute_deviation(self, time):
        _, _, sigma, _, _, rho = self.parameters
        variance = sigma**2 * (self.maturity - time) + self.integrate_bond_volatility(time, 2)
        return (variance + 2 * rho * sigma * self.integrate_bond_volatility(time, 1)) ** 0.5

    def compute_log_growth(self, time):
        short_rate, mean_rate, _, kappa, _, _ = self.parameters
        duration = -np.expm1(-kappa * (self.maturity - time)) / kappa
        mean = mean_rate * (self.maturity - time) + (short_rate - mean_rate) * duration
        return mean - self.integrate_bond_volatility(time, 2) / 2
