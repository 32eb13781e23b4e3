"""Random parameters, rounded so that a failing call is short enough to read."""

import numpy as np


class RejectedDrawError(Exception):
    """The drawn problem is outside the family, or its reference is not accurate enough.

    It is raised before the library is called, so a redraw never depends on the library's answer.
    """


def round_digits(value, digit_count=4):
    return float(f"{value:.{digit_count}g}")


def choose(rng, options):
    return options[rng.integers(len(options))]


def draw_uniform(rng, low, high):
    return round_digits(rng.uniform(low, high))


def draw_log_uniform(rng, low, high):
    return round_digits(np.exp(rng.uniform(np.log(low), np.log(high))))


def draw_strike(rng):
    return 100.0 if rng.random() < 0.7 else draw_log_uniform(rng, 0.01, 1e5)


def draw_time(rng, maturity):
    """Today, a uniform time, or a time within the last tenth to thousandth of the maturity."""
    fraction = choose(rng, [0, 0, 0, 0, rng.uniform(0, 0.9), 1 - 10 ** rng.uniform(-3, -1)])
    return round_digits(fraction * maturity, 7)
