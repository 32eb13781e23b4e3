"""The formulas at a strike of zero, and beyond the number of assets that they support."""

import numpy as np
import pytest

import optionpde as op
from optionpde.analytic.orthant import normal_cdf

RATE, DIVIDEND, MATURITY = 0.03, 0.01, 2
BLACK_SCHOLES = op.BlackScholes(RATE, 0.3, DIVIDEND)
QUANTITIES = ("price", "delta", "gamma", "theta")


def compute_quantities(model, contract, *state):
    solution = op.solve(op.Problem(model, contract), op.Exact())
    return [getattr(solution, quantity)(*state) for quantity in QUANTITIES]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("model", "extra_state"),
    [
        (BLACK_SCHOLES, ()),
        (BLACK_SCHOLES.replace(sigma=0), ()),
        (op.CEV(RATE, 8, 1, DIVIDEND), ()),
        (op.CEV(RATE, 0.004, 4, DIVIDEND), ()),
        (op.Heston(RATE, 2, 0.04, 0.4, -0.7, DIVIDEND), (0.04,)),
    ],
)
def test_zero_strike_gives_a_forward_nothing_or_a_bond(model, extra_state):
    spots = np.array([0, 1, 100])
    zeros, bond = np.zeros(3), np.full(3, 5 * np.exp(-RATE * MATURITY))
    delta = np.full(3, np.exp(-DIVIDEND * MATURITY))
    for contract, expected in [
        (op.Call(0, MATURITY), [spots * delta, delta, zeros, DIVIDEND * spots * delta]),
        (op.Put(0, MATURITY), [zeros] * 4),
        (op.Digital(0, MATURITY, 5), [bond, zeros, zeros, RATE * bond]),
    ]:
        actual = compute_quantities(model, contract, spots, *extra_state)
        np.testing.assert_allclose(actual, expected, atol=1e-12)


@pytest.mark.parametrize("contract_type", [op.Call, op.Put, op.Digital])
@pytest.mark.parametrize("kind", ["down-and-out", "up-and-out", "down-and-in", "up-and-in"])
def test_barrier_on_zero_strike_is_the_limit_of_small_strikes(contract_type, kind):
    actual, expected = (
        compute_quantities(
            BLACK_SCHOLES, op.Barrier(contract_type(strike, MATURITY), kind, 100, 2), [80, 120]
        )
        for strike in (0, 1e-10)
    )
    np.testing.assert_allclose(actual, expected, atol=1e-9)


def test_asset_with_zero_strike_drops_out_of_a_digital():
    model = op.BlackScholes(RATE, (0.3, 0.5), DIVIDEND, 0.6)
    price, delta, gamma, theta = compute_quantities(model, op.Digital((100, 0), 1), 95, 40)
    expected = compute_quantities(BLACK_SCHOLES, op.Digital(100, 1), 95)
    assert [price, delta[0], gamma[0, 0], theta] == pytest.approx(expected, abs=1e-12)
    assert [delta[1], *gamma[1]] == [0, 0, 0]


def test_normal_cdf_refuses_four_dimensions():
    """With a common correlation of ½, the orthant probability is 1 / (dimension + 1)."""
    assert normal_cdf(np.zeros((3, 1)), (np.eye(3) + 1) / 2) == pytest.approx(1 / 4, abs=1e-12)
    with pytest.raises(ValueError, match="at most 3 assets, not 4"):
        normal_cdf(np.zeros((4, 1)), (np.eye(4) + 1) / 2)
