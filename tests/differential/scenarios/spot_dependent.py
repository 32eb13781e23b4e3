"""Volatility that depends on the spot or on gamma: CEV, local volatility and Barles–Soner."""

from dataclasses import replace

import numpy as np

from .. import claims
from ..references.barles_soner import make_variance_function
from ..references.cev import CevEuropean
from ..references.mesh import MeshReference
from ..sampling import choose, draw_log_uniform, draw_strike, draw_uniform, round_digits
from .base import format_american, make_scenario
from .black_scholes import draw_market


def draw_cev_parameters(rng, strike, regimes):
    """(rate, sigma, beta, dividend) and a maturity, with beta on either side of 2."""
    (rate, local_sigma, dividend), maturity = draw_market(rng, regimes)
    beta = choose(rng, [draw_uniform(rng, -1, 1.95), draw_uniform(rng, 2.05, 4.5), 1.0])
    return (rate, round_digits(local_sigma * strike ** (1 - beta / 2)), beta, dividend), maturity


def draw_cev_european(rng, draw_claim=claims.draw_builtin, regimes=None):
    regimes = regimes or ["ordinary"] * 5 + ["short", "long", "high carry"]
    strike = draw_strike(rng)
    parameters, maturity = draw_cev_parameters(rng, strike, regimes)
    claim = draw_claim(rng, strike, maturity)
    return make_scenario(rng, f"op.CEV{parameters}", claim, CevEuropean(claim, *parameters))


def draw_cev_payoff(rng):
    return draw_cev_european(rng, claims.draw_piecewise_payoff)


def make_mesh_scenario(rng, model, claim, style, *arguments, **options):
    """`arguments` and `options` are those of `MeshReference`."""
    reference = MeshReference(claim, *arguments, **options)
    if style == "european":
        return make_scenario(rng, model, claim, reference)
    if style == "american":
        reference = MeshReference(claim, *arguments, **options, is_american=True)
        contract = format_american(claim)
        return make_scenario(rng, model, claim, reference, contract, quantities=("price",))
    terms = claims.draw_barrier_terms(rng, claim, reference.compute_deviation(0))
    terms = replace(terms, kind=terms.kind.replace("-in", "-out"))
    reference = MeshReference(claim, *arguments, **options, terms=terms)
    return make_scenario(rng, model, claim, reference, terms.format_source(claim))


def draw_cev_path_dependent(rng, styles=("barrier", "american")):
    """For beta > 2 the claim is a put, whose price does not depend on the parity convention."""
    strike = draw_strike(rng)
    parameters, maturity = draw_cev_parameters(rng, strike, ["ordinary"])
    rate, sigma, beta, dividend = parameters
    claim = claims.make_put(strike, maturity)
    if beta < 2:
        claim = claims.draw_vanilla(rng, strike, maturity)

    def compute_variance(spots, time, gamma):
        return (sigma**2 * spots ** (beta - 2),) * 2

    model, style = f"op.CEV{parameters}", choose(rng, styles)
    return make_mesh_scenario(rng, model, claim, style, rate, dividend, compute_variance)


def draw_local_volatility(rng, styles=("european", "european", "barrier", "american")):
    """A skewed table with random noise. A third have a narrow peak in the spot."""
    (rate, sigma, dividend), maturity = draw_market(rng, ["ordinary"])
    claim = claims.draw_vanilla(rng, draw_strike(rng), maturity)
    deviation = min(sigma * maturity**0.5, 0.5)
    scores = np.linspace(-2, 2, rng.integers(2, 8)) + rng.uniform(-0.3, 0.3)
    times = tuple(map(round_digits, np.linspace(0, maturity * rng.uniform(0.5, 1.5), 3)))
    factors = np.exp(rng.uniform(-0.3, 0.1) * scores + rng.normal(0, 0.1, (3, len(scores))))
    if rng.random() < 1 / 3:
        scores = rng.uniform(-1.5, 1.5) + draw_log_uniform(rng, 0.01, 0.2) * np.array([-1, 0, 1])
        factors = np.tile([1, choose(rng, [0.4, 3]), 1], (3, 1))
    spots = tuple(round_digits(claim.strike * np.exp(deviation * score), 7) for score in scores)
    sigmas = tuple(tuple(map(round_digits, row)) for row in sigma * factors)
    columns = np.array(sigmas).T

    def compute_variance(nodes, time, gamma):
        row = [np.interp(time, times, column) for column in columns]
        return (np.interp(nodes, spots, row) ** 2,) * 2

    model = f"op.LocalVolatility{(rate, spots, times, sigmas, dividend)}"
    return make_mesh_scenario(
        rng, model, claim, choose(rng, styles), rate, dividend, compute_variance,
        spot_breakpoints=spots, time_breakpoints=times,
    )  # fmt: skip


def draw_barles_soner(rng):
    (rate, sigma, _), maturity = draw_market(rng, ["ordinary"])
    claim = claims.draw_vanilla(rng, draw_strike(rng), maturity)
    cost = round_digits(draw_log_uniform(rng, 0.01, 0.5) / claim.strike**0.5)
    parameters = rate, sigma, cost, choose(rng, ["exact", "exact", "identity"])
    compute_variance = make_variance_function(*parameters, maturity)
    model = f"op.BarlesSoner{parameters}"
    return make_mesh_scenario(
        rng, model, claim, "european", rate, 0.0, compute_variance, is_nonlinear=True
    )
