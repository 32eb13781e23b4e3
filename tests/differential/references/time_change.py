"""A model whose coefficients all scale with one function of time is a change of clock."""

from .base import Reference


class TimeChanged(Reference):
    """`inner` has constant coefficients, and its maturity is the integral of `speed`."""

    def __init__(self, inner, speed, maturity):
        self.inner, self.speed, self.maturity = inner, speed, maturity
        self.breakpoints, self.time_breakpoints = inner.breakpoints, speed.times
        self.terms = inner.terms

    def convert_time(self, time):
        return self.speed.integrate(0, time)

    def compute_prices(self, spots, time, level):
        return self.inner.compute_prices(spots, self.convert_time(time), level)

    def compute_theta(self, spots, time, level, point_count):
        theta = self.inner.compute_theta(spots, self.convert_time(time), level, point_count)
        return self.speed(time) * theta

    def compute_deviation(self, time):
        return self.inner.compute_deviation(self.convert_time(time))

    def compute_log_growth(self, time):
        return self.inner.compute_log_growth(self.convert_time(time))

    def compute_resolution(self, time):
        return self.inner.compute_resolution(self.convert_time(time))

    def compute_boundary(self, time):
        return self.inner.compute_boundary(self.convert_time(time))
