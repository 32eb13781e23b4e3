"""The references against QuantLib and against each other, within the accuracy that they claim."""

import numpy as np
import pytest
import QuantLib as ql
import quantlib_peers as peers
from scipy.integrate import solve_ivp
from scipy.stats import multivariate_normal

import optionpde as op

from . import claims
from .references.american import BlackScholesAmerican
from .references.barles_soner import make_variance_function
from .references.cev import CevEuropean
from .references.heston import HestonEuropean, SymmetricHestonBarrier
from .references.lognormal import LognormalBarrier, LognormalEuropean, VasicekEuropean
from .references.mesh import MeshReference
from .references.multi_asset import MultiAssetDigital, PowerExchange
from .references.quantlib import QuantLibAmerican, QuantLibHestonMesh

SPOTS = np.array([[91.0, 100.0, 114.0]])
PUT, CALL = claims.make_put(100.0, 2.0), claims.make_call(100.0, 2.0)
MARKET = 0.05, 0.3, 0.02


def evaluate(reference, quantity="price", spots=SPOTS):
    return reference.evaluate(quantity, spots, 0.0)[0].ravel()


def compute_quantlib_prices(contract, make_engine):
    return [peers.price(contract, make_engine(spot)) for spot in SPOTS[0]]


def test_lognormal_price_and_greeks():
    option = peers.instrument(op.Put(100, 2))
    option.setPricingEngine(
        ql.AnalyticEuropeanEngine(peers.black_scholes(op.BlackScholes(*MARKET), 91))
    )
    reference = LognormalEuropean(PUT, *MARKET)
    actual = [evaluate(reference, name)[0] for name in ("price", "delta", "gamma", "theta")]
    assert actual == pytest.approx([option.NPV(), option.delta(), option.gamma(), option.theta()])


def test_peak_is_the_largest_gamma():
    reference = LognormalEuropean(PUT, *MARKET)
    expected = evaluate(reference, "gamma", np.linspace(20, 200, 200)[None]).max()
    assert reference.compute_peak("gamma", SPOTS[:, -1:], 0.0) == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize("kind", ["down-and-out", "up-and-out", "down-and-in", "up-and-in"])
def test_barrier_with_rebate(kind):
    terms = claims.BarrierTerms(kind, 90.0 if "down" in kind else 115.0, 2.5)
    expected = compute_quantlib_prices(
        op.Barrier(op.Call(100, 2), kind, terms.level, terms.rebate),
        lambda spot: ql.AnalyticBarrierEngine(peers.black_scholes(op.BlackScholes(*MARKET), spot)),
    )
    assert evaluate(LognormalBarrier(CALL, terms, *MARKET)) == pytest.approx(expected, abs=1e-10)


@pytest.mark.parametrize("beta", [-1, 1, 1.9, 2.1, 4])
def test_cev(beta):
    model = op.CEV(0.03, 0.4 * 100 ** (1 - beta / 2), beta, 0.03)
    expected = compute_quantlib_prices(
        op.Put(100, 2), lambda spot: ql.AnalyticCEVEngine(*peers.cev(model, spot))
    )
    actual = evaluate(CevEuropean(PUT, model.rate, model.sigma, beta, model.dividend))
    assert actual == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize("parameters", [(2, 0.04, 0.4, -0.7), (0.3, 0.1, 1.2, 0.6)])
def test_heston(parameters):
    model = op.Heston(0.05, *parameters, 0.01)
    expected = compute_quantlib_prices(
        op.Call(100, 2),
        lambda spot: ql.AnalyticHestonEngine(peers.heston(model, spot, 0.02), 1e-13, 10**6),
    )
    actual = evaluate(HestonEuropean(CALL, 0.02, 0.05, *parameters, 0.01))
    assert actual == pytest.approx(expected, abs=1e-8)


def test_heston_barrier_by_reflection_and_by_quantlib():
    terms, spots = claims.BarrierTerms("down-and-out", 85.0), SPOTS[:, :1]
    actual = evaluate(SymmetricHestonBarrier(CALL, terms, 0.05, 0.02, 2, 0.06, 0.5), spots=spots)
    mesh = QuantLibHestonMesh(CALL, terms, 0.05, 0.02, 2, 0.06, 0.5, 0.0, 0.02)
    assert evaluate(mesh, spots=spots) == pytest.approx(actual, rel=5e-4)


def test_vasicek():
    """A European depends on the curve through one zero rate, so a flat Hull–White curve serves."""
    zero_rate = -np.log(ql.Vasicek(0.01, 0.3, 0.03, 0.025).discountBond(0, 2, 0.01)) / 2
    process = peers.black_scholes(op.BlackScholes(zero_rate, 0.2), 91)
    rate_model = ql.HullWhite(peers.curve(zero_rate), 0.3, 0.025)
    expected = peers.price(
        op.Call(100, 2), ql.AnalyticBSMHullWhiteEngine(-0.4, process, rate_model)
    )
    actual = evaluate(VasicekEuropean(CALL, 0.01, 0.03, 0.2, 0.3, 0.025, -0.4))[0]
    assert actual == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(
    ("claim", "market"),
    [(PUT, MARKET), (PUT, (0.02, 0.2, 0.06)), (CALL, (0.01, 0.4, 0.05)), (CALL, (-0.03, 0.2, 0.0))],
)
def test_american_by_integral_equation_quantlib_and_mesh(claim, market):
    rate, sigma, dividend = market
    reference, quantlib = BlackScholesAmerican(claim, *market), QuantLibAmerican(claim, *market)
    mesh = MeshReference(claim, rate, dividend, lambda *_: (sigma**2,) * 2, is_american=True)
    assert evaluate(reference) == pytest.approx(evaluate(quantlib), abs=1e-6)
    assert evaluate(reference) == pytest.approx(evaluate(mesh), abs=5e-5)
    spots = np.array([[reference.compute_boundary(0.0) + (0.1 if claim is PUT else -0.1)]])
    assert evaluate(reference, "gamma", spots) == pytest.approx(
        evaluate(quantlib, "gamma", spots), rel=1e-3
    )


def test_american_with_high_carry_is_the_perpetual_put():
    rate, sigma = 0.2, 0.01
    power = 2 * rate / sigma**2
    boundary = 100 * power / (1 + power)
    reference = BlackScholesAmerican(claims.make_put(100.0, 10.0), rate, sigma, 0.0)
    expected = (100 - boundary) * (boundary / 100) ** power
    assert evaluate(reference)[1] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("terms", [None, claims.BarrierTerms("up-and-out", 115.0, 2.5)])
@pytest.mark.parametrize("quantity", ["price", "delta", "gamma", "theta"])
def test_mesh_against_quadrature(terms, quantity):
    rate, sigma, dividend = MARKET
    mesh = MeshReference(CALL, rate, dividend, lambda *_: (sigma**2,) * 2, terms=terms)
    exact = LognormalBarrier(CALL, terms, *MARKET) if terms else LognormalEuropean(CALL, *MARKET)
    assert evaluate(mesh, quantity) == pytest.approx(evaluate(exact, quantity), abs=2e-5)


def test_barles_soner_table_solves_its_differential_equation():
    compute_variance = make_variance_function(0.0, 1.0, 1.0, "exact", 1.0)
    x = np.array([0.01, 1.0, 50.0])
    psi = compute_variance(1.0, 0.0, x)[0] - 1
    solution = solve_ivp(
        lambda x, psi: (psi + 1) / (2 * np.sqrt(x * psi) - x),
        x[[0, -1]],
        psi[:1],
        t_eval=x,
        rtol=1e-9,
    )
    assert psi == pytest.approx(solution.y[0], rel=1e-5)


def test_multi_asset():
    market = (100.0, 100.0), 2.0, 0.03, (0.2, 0.3), (0.0, 0.01), (0.9, -0.6)
    spots, sigmas = np.array([[95.0], [110.0]]), np.array(market[3])
    scores = (np.log(spots[:, 0] / 100) + 2 * (np.array([0.03, 0.02]) - sigmas**2 / 2)) / sigmas
    expected = np.exp(-0.06) * multivariate_normal.cdf(
        scores / 2**0.5, cov=[[1, -0.54], [-0.54, 1]]
    )
    assert evaluate(MultiAssetDigital(*market), spots=spots) == pytest.approx(expected, abs=1e-9)
    option = ql.MargrabeOption(1, 1, ql.EuropeanExercise(peers.TODAY + 730))
    processes = (
        peers.black_scholes(op.BlackScholes(0.03, sigma, dividend), spot)
        for sigma, dividend, spot in zip(*market[3:5], spots[:, 0], strict=True)
    )
    option.setPricingEngine(ql.AnalyticEuropeanMargrabeEngine(*processes, -0.54))
    actual = evaluate(PowerExchange([1, 0], [0, 1], *market), spots=spots)
    assert 100 * actual == pytest.approx(option.NPV(), abs=1e-10)
