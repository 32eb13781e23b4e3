"""A price asked for to a tolerance is within it, or is refused."""

import numpy as np
import pytest
import quantlib_peers as peers

import optionpde as op
from optionpde.finite_difference import discretization

MODEL = op.BlackScholes(0.04, 0.3, 0.01)
CALL, PUT = op.Call(100, 1), op.Put(100, 1)
CONTRACTS = [
    CALL,
    op.Butterfly((90, 100, 110), 0.5),
    op.Digital(100, 0.25, 100),
    op.Barrier(CALL, "up-and-out", 130, rebate=2),
    op.Barrier(PUT, "down-and-in", 85, rebate=1),
]
MODELS = [op.CEV(0.02, 3, 1), op.CEV(-0.01, 0.02, 3), op.Heston(-0.01, 1, 0.06, 0.6, -0.7)]


@pytest.mark.parametrize(
    ("model", "contract"), [(MODEL, c) for c in CONTRACTS] + [(m, PUT) for m in MODELS]
)
def test_at_random_states_and_times(model, contract):
    rng, problem = np.random.default_rng(0), op.Problem(model, contract)
    state = [rng.uniform(60, 140, 50), rng.uniform(0.01, 0.2, 50)][: len(model.states)]
    time = contract.maturity * rng.uniform(0, 0.7, 50)
    ours, exact = op.solve(problem, op.FiniteDifference(2e-3)), op.solve(problem, op.Exact())
    assert 0 < ours.error_estimate <= 2e-3
    for what, allowed in {"price": 2e-3, "delta": 1e-3, "gamma": 1e-3, "theta": 0.2}.items():
        found, expected = (getattr(s, what)(*state, time=time) for s in (ours, exact))
        np.testing.assert_allclose(found, expected, atol=allowed, rtol=0, err_msg=what)


def test_american_options_against_an_integral_equation():
    rng = np.random.default_rng(0)
    for kind in (op.Put, op.Call) * 4:
        model = op.BlackScholes(*rng.uniform((0.01, 0.1, 0.01), (0.1, 0.5, 0.08)))
        contract, spot = op.American(kind(100, rng.integers(30, 700) / 365)), rng.uniform(80, 120)
        expected = peers.american(model, contract, spot)
        actual = op.price(model, contract, spot, method=op.FiniteDifference())
        assert actual == pytest.approx(expected, abs=5e-4)


def test_a_heston_barrier_against_quantlib():
    model, state = op.Heston(0.03, 2, 0.08, 0.4, -0.6), {"spot": 100, "variance": 0.06}
    barrier = op.Barrier(CALL, "down-and-out", 85)
    coarse, fine = (peers.on_mesh(model, barrier, state, (2 * n, n), n) for n in (50, 100))
    assert op.price(model, barrier, **state) == pytest.approx(fine + (fine - coarse) / 3, abs=1e-3)


def test_two_assets():
    model, digital = op.BlackScholes(0.03, (0.2, 0.4), 0, -0.5), op.Digital((100, 50), 1, 100)
    ours = op.price(model, digital, (104, 48), method=op.FiniteDifference(1e-2))
    assert ours == pytest.approx(op.price(model, digital, (104, 48)), abs=1e-2)


@pytest.mark.parametrize("scale", [1e-4, 500])
def test_prices_scale_with_the_strike(scale):
    method = op.FiniteDifference()
    ours = op.price(MODEL, op.American(op.Put(100 * scale, 1)), 95 * scale, method=method) / scale
    assert ours == pytest.approx(op.price(MODEL, op.American(PUT), 95, method=method), abs=1e-6)


def test_a_tolerance_out_of_reach_says_how_far_it_got(monkeypatch):
    monkeypatch.setattr(discretization, "MAX_WORK", 10**6)
    with pytest.raises(ValueError, match=r"tolerance of 1e-13 .* estimate is still \d"):
        op.price(MODEL, CALL, 100, method=op.FiniteDifference(1e-13))


@pytest.mark.parametrize(("kind", "level"), [("down-and-out", 90), ("up-and-out", 130)])
def test_greeks_right_beside_a_barrier(kind, level):
    problem = op.Problem(MODEL, op.Barrier(CALL, kind, level))
    ours, exact = op.solve(problem, op.FiniteDifference()), op.solve(problem)
    spot = level + 0.005 * np.sign(100 - level)
    assert ours.delta(spot) == pytest.approx(exact.delta(spot), abs=1e-5)
    assert ours.gamma(spot) == pytest.approx(exact.gamma(spot), abs=1e-5)


@pytest.mark.parametrize(
    ("model", "contract", "state", "expected"),
    [
        (
            op.Heston(0.0235939, 1.026822, 0.049114, 1.5381756, -0.7942143),
            op.Barrier(op.Call(100, 553 / 365), "up-and-out", 119.5927285),
            (107.3839933, 0.0472603),
            6.0198,
        ),
        (
            op.Heston(0.0467876, 1.6151275, 0.0663075, 1.5678753, -0.6529677),
            op.American(op.Put(100, 658 / 365)),
            (94.6248189, 0.0178003),
            7.7631,
        ),
    ],
)
def test_heston_is_answered_at_a_feller_ratio_below_a_tenth(model, contract, state, expected):
    """The expected prices are extrapolated from 1057 × 449 nodes, with estimates under 4e-4."""
    assert op.price(model, contract, *state) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("seed", range(8))
def test_hestons_bound_on_the_spot_holds_for_the_digitals_probability(seed):
    draw = np.random.default_rng(seed).uniform
    model = op.Heston(draw(0, 0.1), draw(0.3, 4), draw(0.02, 0.2), draw(0.3, 2), draw(-0.95, -0.1))
    variance, maturity = draw(0.01, 0.5), draw(0.2, 5)
    level = model.bound_spot([100, variance], maturity, 3)
    digital = op.price(model, op.Digital(level, maturity), 100, variance)
    assert digital * np.exp(model.rate * maturity) < np.exp(-4.5)
    assert level < np.inf
