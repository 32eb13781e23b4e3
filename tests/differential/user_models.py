"""Models written as a user of the manual would write them."""

import numpy as np

import optionpde as op


class VaryingRateBlackScholes(op.BlackScholes):
    """Overrides `discount` alone, so the drift must follow it."""

    rate_slope: float = 0.0

    def discount(self, state, time):
        return self.rate + self.rate_slope * time


class VaryingRateHeston(op.Heston):
    rate_slope: float = 0.0

    def discount(self, state, time):
        return self.rate + self.rate_slope * time

    def drift(self, state, time):
        carry = self.discount(state, time) - self.dividend
        return [carry * state[0], self.kappa * (self.theta - state[1])]


class TimeChangedBlackScholes(op.Model):
    """The rate, the dividend and the variance are all multiplied by a piecewise linear speed."""

    sigma: float
    dividend: float
    times: tuple[float, ...]
    speeds: tuple[float, ...]

    @property
    def bends(self):
        return self.times

    def compute_speed(self, time):
        return np.interp(time, self.times, self.speeds)

    def discount(self, state, time):
        return self.rate * self.compute_speed(time)

    def drift(self, state, time):
        return [(self.rate - self.dividend) * self.compute_speed(time) * state[0]]

    def diffusion(self, state, time):
        return [[self.compute_speed(time) * (self.sigma * state[0]) ** 2]]


class VasicekBlackScholes(op.Model):
    """The second state variable is a short rate that reverts to `rate` and can be negative."""

    sigma: float
    kappa: float
    rate_sigma: float
    rho: float

    @property
    def states(self):
        return ("spot", "short_rate")

    def usual_state(self, spots):
        return [*spots, self.rate]

    def discount(self, state, time):
        return state[1]

    def drift(self, state, time):
        return [state[1] * state[0], self.kappa * (self.rate - state[1])]

    def diffusion(self, state, time):
        mixed = self.rho * self.sigma * self.rate_sigma * state[0]
        return [[(self.sigma * state[0]) ** 2, mixed], [mixed, self.rate_sigma**2 + 0 * state[1]]]
