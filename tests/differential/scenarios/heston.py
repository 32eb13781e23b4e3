"""Heston: Europeans, barriers and Americans."""

from .. import claims
from ..references.american import BlackScholesAmerican
from ..references.heston import HestonEuropean, SymmetricHestonBarrier
from ..references.quantlib import QuantLibHestonMesh
from ..sampling import choose, draw_log_uniform, draw_strike, draw_uniform, round_digits
from .base import format_american, make_scenario
from .black_scholes import draw_market
from .time_dependent import draw_linear_rate

REGIMES = ["ordinary"] * 6 + ["short", "long"]


def draw_parameters(rng, regimes):
    """(rate, kappa, theta, xi, rho, dividend), a variance and a maturity.

    The Feller condition fails in more than half of the draws.
    """
    (rate, _, dividend), maturity = draw_market(rng, regimes)
    kappa, theta = draw_log_uniform(rng, 0.2, 8), draw_log_uniform(rng, 0.01, 0.25)
    xi, rho = draw_log_uniform(rng, 0.08, 1.3), draw_uniform(rng, -0.95, 0.6)
    return (rate, kappa, theta, xi, rho, dividend), draw_log_uniform(rng, 0.002, 0.4), maturity


def make_heston_scenario(rng, parameters, variance, claim, reference, contract=None, **options):
    model, state = f"op.Heston{parameters}", {"variance": variance}
    return make_scenario(rng, model, claim, reference, contract, state, **options)


def draw_european(rng, draw_claim=claims.draw_builtin, regimes=REGIMES):
    parameters, variance, maturity = draw_parameters(rng, regimes)
    claim = draw_claim(rng, draw_strike(rng), maturity)
    reference = HestonEuropean(claim, variance, *parameters)
    return make_heston_scenario(rng, parameters, variance, claim, reference)


def draw_payoff(rng):
    return draw_european(rng, claims.draw_piecewise_payoff)


def draw_varying_rate(rng):
    parameters, variance, maturity = draw_parameters(rng, ["ordinary"])
    claim = claims.draw_vanilla(rng, draw_strike(rng), maturity)
    slope, curve = draw_linear_rate(rng, parameters[0], maturity)
    reference = HestonEuropean(claim, variance, curve, *parameters[1:])
    model = f"VaryingRateHeston{(*parameters, slope)}"
    return make_scenario(rng, model, claim, reference, None, {"variance": variance})


def draw_symmetric_barrier(rng):
    (rate, kappa, theta, xi, _, _), variance, maturity = draw_parameters(rng, ["ordinary"])
    claim = claims.draw_builtin(rng, draw_strike(rng), maturity)
    terms = claims.draw_barrier_terms(rng, claim, ((theta + variance) * maturity / 2) ** 0.5, False)
    reference = SymmetricHestonBarrier(claim, terms, variance, rate, kappa, theta, xi)
    parameters, contract = (rate, kappa, theta, xi, 0.0, rate), terms.format_source(claim)
    return make_heston_scenario(rng, parameters, variance, claim, reference, contract)


def draw_reducible_american(rng):
    """A call without dividends is European, and a constant variance is Black–Scholes."""
    (rate, kappa, theta, xi, rho, dividend), variance, maturity = draw_parameters(rng, ["ordinary"])
    if rng.random() < 0.3:
        parameters = abs(rate), kappa, theta, xi, rho, 0.0
        claim = claims.make_call(draw_strike(rng), maturity)
        reference = HestonEuropean(claim, variance, *parameters)
    else:
        parameters, variance = (rate, kappa, theta, choose(rng, [0.0, 1e-6]), rho, dividend), theta
        claim = claims.draw_vanilla(rng, draw_strike(rng), maturity)
        reference = BlackScholesAmerican(claim, rate, theta**0.5, dividend)
    return make_heston_scenario(rng, parameters, variance, claim, reference, format_american(claim))


def draw_quantlib_scenario(rng, is_american):
    """An American put or a knock-out, in ranges where QuantLib's meshes converge in a second."""
    ranges = [(0.01, 0.08), (1, 4), (0.03, 0.15), (0.2, 0.6), (-0.8, 0.2), (0, 0.02)]
    parameters = tuple(draw_uniform(rng, *bounds) for bounds in ranges)
    variance = round_digits(parameters[2] * rng.uniform(0.5, 2))
    claim = claims.make_put(100.0, draw_uniform(rng, 0.1, 1.5))
    terms, contract = None, format_american(claim)
    if not is_american:
        claim = claims.draw_vanilla(rng, 100.0, claim.maturity)
        kind, low, high = choose(rng, [("down-and-out", 75, 97), ("up-and-out", 103, 130)])
        terms = claims.BarrierTerms(kind, draw_uniform(rng, low, high))
        contract = terms.format_source(claim)
    reference = QuantLibHestonMesh(claim, terms, variance, *parameters)
    return make_heston_scenario(
        rng, parameters, variance, claim, reference, contract,
        spot_count=1, time=0.0, quantities=("price",),
    )  # fmt: skip


def draw_nnlci_barrier(rng):
    """Within the ranges of the shipped corrector, with low variances and spots near the barrier."""
    ranges = [(0.01, 0.08), (1, 4), (0.02, 0.16), (0.1, 0.8), (-0.9, -0.1), (0, 0)]
    parameters = tuple(draw_uniform(rng, *bounds) for bounds in ranges)
    claim, variance = claims.make_call(100.0, 1.0), draw_log_uniform(rng, 0.005, 0.4)
    terms = claims.BarrierTerms("down-and-out", draw_uniform(rng, 70, 95))
    reference = QuantLibHestonMesh(claim, terms, variance, *parameters)
    return make_heston_scenario(
        rng, parameters, variance, claim, reference, terms.format_source(claim),
        spot_count=1, time=0.0,
    )  # fmt: skip
