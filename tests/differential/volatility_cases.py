"""Cases for the calls that return a volatility: `implied_volatility` and `HestonFamily`."""

import mpmath
import numpy as np
from scipy.optimize import brentq

from . import accuracy, claims
from .cases import Case
from .references.heston import HestonEuropean
from .references.lognormal import LognormalEuropean
from .sampling import choose, draw_log_uniform, draw_strike, draw_time, draw_uniform, round_digits
from .scenarios.black_scholes import draw_market


def compute_rounded_price(sign, spot, strike, maturity, time, rate, sigma, dividend):
    """The Black–Scholes price of a call (`sign` 1) or a put (−1), correctly rounded."""
    with mpmath.workdps(50):
        time_to_maturity = mpmath.mpf(maturity) - time
        asset = spot * mpmath.exp(-dividend * time_to_maturity)
        cash = strike * mpmath.exp(-rate * time_to_maturity)
        deviation = sigma * mpmath.sqrt(time_to_maturity)
        d = mpmath.log(asset / cash) / deviation
        asset *= mpmath.ncdf(sign * (d + deviation / 2))
        return float(sign * (asset - cash * mpmath.ncdf(sign * (d - deviation / 2))))


def draw_implied_volatility_case(rng):
    """One in twenty is up to 12 deviations from the forward, where a refusal can be correct."""
    (rate, sigma, dividend), maturity = draw_market(rng)
    strike, time, sign = draw_strike(rng), draw_time(rng, maturity), choose(rng, [1, -1])
    score = rng.uniform(-1, 1) * (12 if rng.random() < 0.05 else 4.5)
    log_moneyness = score * sigma * (maturity - time) ** 0.5 - (rate - dividend) * (maturity - time)
    spot = round_digits(strike * np.exp(log_moneyness), 9)
    price = compute_rounded_price(sign, spot, strike, maturity, time, rate, sigma, dividend)
    contract = (claims.make_call if sign > 0 else claims.make_put)(strike, maturity).source
    call = f"op.implied_volatility({price!r}, {contract}, {spot}, {rate}, {dividend}, {time})"
    return Case(call, "", np.array(sigma), accuracy.IMPLIED_VOLATILITY_ERROR)


def draw_heston_family_case(rng):
    """A volatility, or a price to within the same error in volatility."""
    ranges = {"kappa": (0.5, 5), "theta": (0.02, 0.25), "xi": (0.1, 1), "rho": (-0.9, 0.1)}
    parameters = {
        "variance": draw_log_uniform(rng, 0.01, 0.25),
        "rate": draw_uniform(rng, -0.02, 0.1),
        **{name: draw_uniform(rng, *bounds) for name, bounds in ranges.items()},
        "dividend": draw_uniform(rng, 0, 0.05),
    }
    strike, maturity = draw_strike(rng), draw_log_uniform(rng, 0.02, 2)
    kind, make_claim = choose(rng, [("call", claims.make_call), ("put", claims.make_put)])
    claim = make_claim(strike, maturity)
    reference = HestonEuropean(claim, **parameters)
    log_moneyness = rng.uniform(-2.99, 2.99) * reference.compute_deviation(0)
    spot = round_digits(strike * np.exp(log_moneyness - reference.compute_log_growth(0)), 7)
    price = reference.compute_prices(np.array([[spot]]), 0.0, 1)[0]

    def compute_lognormal_price(sigma):
        lognormal = LognormalEuropean(claim, parameters["rate"], sigma, parameters["dividend"])
        return lognormal.compute_prices(np.array([[spot]]), 0.0, 1)[0]

    sigma = brentq(lambda sigma: compute_lognormal_price(sigma) - price, 1e-3, 2)
    named = "".join(f", {name}={value}" for name, value in parameters.items())
    solver, arguments = "op.HestonFamily.shipped()", f"{strike}, {maturity}, spot={spot}{named}"
    tolerance = accuracy.HESTON_FAMILY_VOLATILITY_ERROR
    if rng.random() < 0.5:
        return Case(solver, f".implied_volatility({arguments})", np.array(sigma), tolerance)
    tolerance = compute_lognormal_price(sigma + tolerance) - price
    return Case(solver, f".price({arguments}, kind={kind!r})", np.array(price), tolerance)
