"""Black–Scholes on one asset, with constant parameters."""

from dataclasses import replace

import numpy as np

from .. import claims
from ..references.american import BlackScholesAmerican
from ..references.lognormal import LognormalBarrier, LognormalEuropean
from ..references.mesh import MeshReference
from ..references.quantlib import QuantLibAmerican
from ..sampling import choose, draw_log_uniform, draw_strike, draw_uniform, round_digits
from .base import format_american, make_scenario

REGIMES = ["ordinary"] * 5 + ["high carry"] * 2 + ["short", "long", "high volatility"]


def draw_market(rng, regimes=REGIMES):
    """(rate, sigma, dividend) and a maturity."""
    rate = choose(rng, [0.0] + [draw_uniform(rng, -0.03, 0.12)] * 7)
    dividend = choose(rng, [0.0, rate] + [draw_uniform(rng, -0.02, 0.1)] * 4)
    regime = choose(rng, regimes)
    sigmas, maturities = {
        "ordinary": ((0.08, 0.7), (0.05, 4)),
        "high carry": ((0.005, 0.08), (0.1, 10)),
        "short": ((0.05, 0.8), (1e-4, 0.03)),
        "long": ((0.05, 0.5), (5, 30)),
        "high volatility": ((0.7, 1.5), (0.1, 3)),
    }[regime]
    if regime == "high carry":
        large, small = draw_uniform(rng, 0.04, 0.25), choose(rng, [0.0, draw_uniform(rng, 0, 0.03)])
        rate, dividend = choose(rng, [(large, small), (small, large)])
    return (rate, draw_log_uniform(rng, *sigmas), dividend), draw_log_uniform(rng, *maturities)


def format_model(market):
    return f"op.BlackScholes{market}"


def draw_european(rng, draw_claim=claims.draw_builtin, regimes=REGIMES):
    market, maturity = draw_market(rng, regimes)
    claim = draw_claim(rng, draw_strike(rng), maturity)
    return make_scenario(rng, format_model(market), claim, LognormalEuropean(claim, *market))


def draw_payoff(rng):
    return draw_european(rng, claims.draw_payoff)


def draw_barrier(rng, draw_claim=claims.draw_builtin, regimes=REGIMES):
    market, maturity = draw_market(rng, regimes)
    claim = draw_claim(rng, draw_strike(rng), maturity)
    log_range = market[1] * maturity**0.5 + rng.random() * abs(market[0] - market[2]) * maturity
    terms = claims.draw_barrier_terms(rng, claim, log_range)
    reference = LognormalBarrier(claim, terms, *market)
    return make_scenario(rng, format_model(market), claim, reference, terms.format_source(claim))


def draw_barrier_payoff(rng):
    return draw_barrier(rng, claims.draw_piecewise_payoff)


def draw_american(rng, reference_type=BlackScholesAmerican, **options):
    market, maturity = draw_market(rng)
    claim = claims.draw_vanilla(rng, draw_strike(rng), maturity)
    reference = reference_type(claim, *market)
    options["is_constant_american_put"] = reference.is_put
    return make_scenario(
        rng, format_model(market), claim, reference, format_american(claim), **options
    )


def draw_quantlib_american(rng):
    return draw_american(rng, QuantLibAmerican, spot_count=1, quantities=("price", "gamma"))


def draw_exercise_boundary(rng):
    """Greeks at spots from 0.01% to 3% of the strike away from the boundary, on both sides."""
    scenario = draw_american(rng, quantities=("delta", "gamma", "gamma", "theta", "theta"))
    if (boundary := scenario.reference.compute_boundary(scenario.time)) is None:
        return draw_exercise_boundary(rng)
    distances = scenario.size * np.geomspace(1e-4, 0.02, 8) * rng.uniform(1, 1.5)
    spots = boundary + np.concatenate([-distances, distances])
    return replace(scenario, spots=np.array([[round_digits(s, 8) for s in spots if s > 0]]))


def draw_two_boundary_american(rng):
    """Exercise within an interval of spots: two negative rates, or a butterfly."""
    (rate, sigma, dividend), maturity = draw_market(rng, ["ordinary"])
    strike, high_rate = draw_strike(rng), draw_uniform(rng, -0.03, -0.002)
    low_rate = round_digits(high_rate - rng.uniform(0.005, 0.05))
    claim, rate, dividend = choose(
        rng,
        [
            (claims.make_put(strike, maturity), high_rate, low_rate),
            (claims.make_call(strike, maturity), low_rate, high_rate),
            (claims.draw_butterfly(rng, strike, maturity), rate, dividend),
        ],
    )
    reference = MeshReference(claim, rate, dividend, lambda *_: (sigma**2,) * 2, is_american=True)
    model = format_model((rate, sigma, dividend))
    return make_scenario(
        rng, model, claim, reference, format_american(claim), quantities=("price",)
    )
