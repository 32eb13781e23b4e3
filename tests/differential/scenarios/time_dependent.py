"""Coefficients that depend on time: local-volatility tables and users' subclasses."""

import numpy as np

from .. import claims
from ..references.american import BlackScholesAmerican
from ..references.curve import Curve
from ..references.lognormal import LognormalBarrier, LognormalEuropean, VasicekEuropean
from ..references.time_change import TimeChanged
from ..sampling import choose, draw_log_uniform, draw_strike, draw_uniform, round_digits
from .base import format_american, make_scenario
from .black_scholes import draw_market


def draw_curve(rng, maturity, base, max_spike_ratio):
    """Either a few nodes within a factor of two of `base`, or a spike as short as some hours."""
    if rng.random() < 0.4:
        times = np.sort(rng.uniform(0, 1.2 * maturity, rng.integers(2, 6)))
        values = base * 2 ** rng.uniform(-1, 1, len(times))
    else:
        offsets = draw_log_uniform(rng, 3e-4, 0.02) * np.array([-1, 0, 1])
        times = maturity * (rng.uniform(0.03, 0.97) + offsets)
        values = base * np.array([1, rng.uniform(3, max_spike_ratio), 1])
    return Curve(tuple(round_digits(t, 7) for t in times), tuple(map(round_digits, values)))


def draw_volatility_term_structure(rng):
    """A `LocalVolatility` table with one spot. A barrier needs zero carry to have a formula."""
    (rate, sigma, dividend), maturity = draw_market(rng, ["ordinary"])
    claim = claims.draw_builtin(rng, draw_strike(rng), maturity)
    curve = draw_curve(rng, maturity, min(sigma, 0.4), 10)
    reference, contract = LognormalEuropean(claim, rate, curve, dividend), None
    if rng.random() < 0.3:
        terms = claims.draw_barrier_terms(rng, claim, reference.compute_deviation(0), False)
        dividend, contract = rate, terms.format_source(claim)
        reference = LognormalBarrier(claim, terms, rate, curve, dividend)
    table = (claim.strike,), curve.times, tuple((value,) for value in curve.values)
    model = f"op.LocalVolatility{(rate, *table, dividend)}"
    return make_scenario(rng, model, claim, reference, contract)


def draw_linear_rate(rng, rate, maturity):
    """The slope, and the curve."""
    slope = round_digits(rng.uniform(-0.05, 0.12) / maturity)
    return slope, Curve((0.0, maturity), (rate, rate + slope * maturity))


def draw_varying_rate(rng):
    (rate, sigma, dividend), maturity = draw_market(rng, ["ordinary", "ordinary", "long"])
    claim = claims.draw_builtin(rng, draw_strike(rng), maturity)
    slope, curve = draw_linear_rate(rng, rate, maturity)
    model = f"VaryingRateBlackScholes({rate}, {sigma}, {dividend}, rate_slope={slope})"
    return make_scenario(rng, model, claim, LognormalEuropean(claim, curve, sigma, dividend))


def draw_time_change(rng, styles=("european", "barrier", "american")):
    market, maturity = draw_market(rng, ["ordinary"] * 4 + ["high carry"])
    speed, style = draw_curve(rng, maturity, 1.0, 50), choose(rng, styles)
    draw_claim = claims.draw_vanilla if style == "american" else claims.draw_builtin
    claim = draw_claim(rng, draw_strike(rng), maturity)
    inner_claim, contract = claim.replace_maturity(speed.integrate(0, maturity)), None
    if style == "american":
        inner, contract = BlackScholesAmerican(inner_claim, *market), format_american(claim)
    elif style == "barrier":
        terms = claims.draw_barrier_terms(rng, claim, market[1] * maturity**0.5)
        inner, contract = LognormalBarrier(inner_claim, terms, *market), terms.format_source(claim)
    else:
        inner = LognormalEuropean(inner_claim, *market)
    model = f"TimeChangedBlackScholes{(*market, speed.times, speed.values)}"
    return make_scenario(rng, model, claim, TimeChanged(inner, speed, maturity), contract)


def draw_vasicek(rng):
    """The short rate starts positive, and is negative later with a large probability."""
    claim = claims.draw_vanilla(rng, 100.0, draw_uniform(rng, 0.5, 5))
    ranges = [(0.005, 0.04), (0.1, 0.4), (0.1, 1), (0.01, 0.04), (-0.6, 0.6)]
    parameters = tuple(draw_uniform(rng, *bounds) for bounds in ranges)
    state = {"short_rate": draw_uniform(rng, 0.001, 0.03)}
    reference = VasicekEuropean(claim, state["short_rate"], *parameters)
    return make_scenario(rng, f"VasicekBlackScholes{parameters}", claim, reference, None, state)
