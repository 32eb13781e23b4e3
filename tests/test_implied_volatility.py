"""`implied_volatility` is within its stated accuracy, or says why the price has no volatility."""

import numpy as np
import pytest

import optionpde as op

MODEL = op.BlackScholes(0.03, 0.2)


@pytest.mark.parametrize(
    ("model", "contract", "spot", "remedy"),
    [
        (MODEL, op.Put(100, 0.02), 80, "out-of-the-money Call"),
        (MODEL, op.Call(100, 0.02), 125, "out-of-the-money Put"),
        (MODEL, op.Call(100, 0.02), 10, "strike nearer the forward"),  # the price underflows
        (op.BlackScholes(0.03, 2.8), op.Call(100, 30), 100, "shorter maturity"),
    ],
)
def test_price_that_does_not_determine_volatility_is_refused(model, contract, spot, remedy):
    price = op.price(model, contract, spot)
    with pytest.raises(ValueError, match=f"does not determine the volatility to 1e-06.*{remedy}"):
        op.implied_volatility(price, contract, spot, 0.03)


def test_suggested_out_of_the_money_price_determines_volatility():
    call = op.Call(100, 0.02)
    sigma = op.implied_volatility(op.price(MODEL, call, 80), call, 80, 0.03)
    assert sigma == pytest.approx(0.2, abs=1e-12)


@pytest.mark.parametrize(
    ("dtype", "accuracy", "answered_deviations"), [(np.float64, 1e-6, 5), (np.float32, 1e-4, 3)]
)
@pytest.mark.parametrize(("contract_type", "sign"), [(op.Call, 1), (op.Put, -1)])
def test_in_the_money_is_accurate_until_it_is_refused(
    contract_type, sign, dtype, accuracy, answered_deviations
):
    contract, refused = contract_type(100, 0.25), []
    for deviations in np.linspace(0, 10, 81):
        spot = 100 * np.exp(sign * 0.1 * deviations)
        try:
            sigma = op.implied_volatility(
                dtype(op.price(MODEL, contract, spot)), contract, spot, 0.03
            )
        except ValueError:
            refused.append(deviations)
        else:
            assert sigma == pytest.approx(0.2, abs=accuracy)
    assert answered_deviations < min(refused) < 8


@pytest.mark.parametrize("offset", [-5e-13, -1e-13, 0, 1e-13])
def test_price_within_rounding_of_intrinsic_value_is_refused(offset):
    with pytest.raises(ValueError, match="does not determine"):
        op.implied_volatility(20 + offset, op.Put(100, 0.02), 80, 0)


def test_zero_volatility_is_determined_only_at_the_forward():
    assert op.implied_volatility(0, op.Call(100, 1), 100, 0) == 0
    with pytest.raises(ValueError, match="does not determine"):
        op.implied_volatility(0, op.Call(100, 1), 90, 0)


@pytest.mark.parametrize(
    ("contract", "spot", "name"), [(op.Call(0, 1), 100, "strike"), (op.Put(100, 1), 0, "spot")]
)
def test_zero_strike_or_spot_has_no_volatility(contract, spot, name):
    with pytest.raises(ValueError, match=f"at a {name} of 0 the price does not depend on vol"):
        op.implied_volatility(op.price(MODEL, contract, spot), contract, spot, 0.03)


@pytest.mark.parametrize("time", [np.float32(0), np.float16(0), 0, np.int8(0), [0], (0.0,)])
def test_time_of_any_numeric_type(time):
    call = op.Call(100, 0.3)
    price = op.price(op.BlackScholes(0.02, 0.1), call, 130)
    assert op.implied_volatility(price, call, 130, 0.02, time=time) == pytest.approx(0.1, abs=1e-6)


def test_result_has_the_broadcast_shape():
    call, spots, times = op.Call(100, 1), [90, 100, 110], [[0], [0.5]]
    prices = op.price(MODEL, call, spots, time=times)
    sigmas = op.implied_volatility(prices.tolist(), call, spots, 0.03, time=times)
    np.testing.assert_allclose(sigmas, np.full((2, 3), 0.2), strict=True)
    assert op.implied_volatility([], call, 100, 0.03).shape == (0,)
