"""`GaussNewtonPinn` with a domain, and on features that a sample could miss."""

import numpy as np
import pytest

import optionpde as op

SMALL = op.GaussNewtonPinn(points=800, width=10, tolerance=1e-5)
MODEL, CALL = op.BlackScholes(0.03, 0.2), op.Call(100, 1)
NARROW_DOMAIN = op.Domain(spot=(80, 120))


@pytest.mark.parametrize(
    ("contract", "domain", "expected"),
    [
        (CALL, NARROW_DOMAIN, 9.413403),
        (op.Payoff(np.log, 1), NARROW_DOMAIN, np.exp(-0.03) * (np.log(100) + 0.01)),
        (op.Payoff(np.square, 1), op.Domain(spot=(0, 120)), 1e4 * np.exp(0.07)),
        (op.Barrier(op.Put(100, 1), "down-and-in", 80), op.Domain(spot=(90, 120)), 4.690277),
    ],
)
def test_a_domain_with_no_boundary_does_not_change_the_price(contract, domain, expected):
    solution = op.solve(op.Problem(MODEL, contract, domain), SMALL)
    assert solution.price(100) == pytest.approx(expected, rel=3e-5)
    assert solution.bounds == (domain.spot,)


def test_limits_truncate_the_problem():
    problem = op.Problem(MODEL, CALL, NARROW_DOMAIN, boundary="limits")
    price = op.solve(problem, SMALL.replace(tolerance=1e-4)).price(100)
    assert price == pytest.approx(9.083, abs=2e-3)


@pytest.mark.parametrize("boundary", [None, "limits"])
def test_a_payoff_feature_between_the_chebyshev_nodes_is_refused(boundary):
    payoff = op.Payoff(lambda spot: 1 + 1e3 * np.exp(-(((spot - 110.1) / 0.005) ** 2)), 1)
    with pytest.raises(ValueError, match="not smooth"):
        op.solve(op.Problem(MODEL, payoff, op.Domain(spot=(50, 200)), boundary=boundary), SMALL)


class RateSpike(op.BlackScholes):
    @property
    def bends(self):
        return 0.41, 0.4101, 0.4102

    def discount(self, state, time):
        return self.rate + np.interp(time, self.bends, (0, 100, 0))


def test_a_rate_that_varies_only_between_close_breakpoints_is_refused():
    with pytest.raises(ValueError, match="rate or a dividend that varies"):
        op.solve(op.Problem(RateSpike(0.03, 0.2), CALL), SMALL)


def test_the_estimate_sees_a_short_volatility_spike():
    model = op.LocalVolatility(0.03, (100,), (0.2986, 0.3, 0.3014), ((0.2,), (2.0,), (0.2,)))
    untrained = SMALL.replace(iterations=0).fit(op.Problem(model, CALL))
    assert untrained.estimated_error(100) == pytest.approx(untrained.price(100) - 9.793914, 0.15)
