"""CEV Europeans, by quadrature of the Bessel process's transition density."""

import numpy as np
from scipy.special import exprel, gammaincc, ive

from .base import Reference
from .quadrature import join_edges, make_rule


class CevEuropean(Reference):
    """Accurate to about 1e-12 of the size for |beta − 2| ≥ 0.05; `ive` loses digits nearer to 2.

    For beta > 2 the payoff's asymptotically linear part is priced as a forward, which keeps parity.
    """

    def __init__(self, claim, rate, sigma, beta, dividend):
        self.claim, self.maturity, self.breakpoints = claim, claim.maturity, claim.breakpoints
        self.rate, self.sigma, self.beta, self.carry = rate, sigma, beta, rate - dividend

    def compute_log_growth(self, time):
        return self.carry * (self.maturity - time)

    def compute_deviation(self, time):
        local_sigma = self.sigma * self.claim.strike ** (self.beta / 2 - 1)
        return local_sigma * (self.maturity - time) ** 0.5

    def compute_prices(self, spots, time, level):
        time_to_maturity, power = self.maturity - time, 1 - self.beta / 2
        # The forward is a driftless CEV process on this clock, and z is a Bessel process.
        clock = time_to_maturity * exprel(2 * power * self.compute_log_growth(time))
        scale, order = self.sigma * abs(power) * clock**0.5, 1 / abs(2 * power)
        forwards = spots[0] * np.exp(self.compute_log_growth(time))
        start = forwards[:, None] ** power / scale
        low, high = (start - 9 - order**0.5).clip(0), start + 9 + order**0.5
        groups = [start + np.linspace(-9, 9, 10), np.array(self.breakpoints) ** power / scale]
        if not low.all():
            groups.append(4.0 ** np.arange(-9, 1))
        z, weights = make_rule(join_edges(low, high, *groups), level)
        z = z.clip(1e-12)
        log_density = -np.sign(power) * order * np.log(z / start) - (z - start) ** 2 / 2
        weights = weights * z * np.exp(log_density) * ive(order, z * start)
        slope = sum(piece[3] for piece in self.claim.pieces if piece[1] == np.inf)
        final_spots = np.exp((np.log(z * scale) / power).clip(-200, 200))
        bounded_spots = final_spots.clip(0, max(self.breakpoints))  # the remainder is flat beyond
        remainder = self.claim.compute_payoff(bounded_spots) - slope * bounded_spots
        values = (weights * remainder).sum(axis=1) + slope * forwards
        if power > 0:
            values += gammaincc(order, start[:, 0] ** 2 / 2) * self.claim.compute_payoff(0.0)
        return np.exp(-self.rate * time_to_maturity) * values
