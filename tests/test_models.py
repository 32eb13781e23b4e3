"""The built-in models' coefficients and hints, and subclasses of them."""

import pickle

import numpy as np
import pytest
from scipy.interpolate import interpn

import optionpde as op

CALL = op.Call(100, 1)


@pytest.mark.parametrize("time_shape", [(), (50,), (7, 1)])
def test_local_volatility_is_bilinear_with_flat_extrapolation(time_shape):
    rng = np.random.default_rng(0)
    times, spots, sigmas = (0.1, 0.4, 1.0), (60, 90, 100, 150), rng.uniform(0.1, 0.5, (3, 4))
    model = op.LocalVolatility(0.03, spots, times, sigmas)
    time, spot = rng.uniform(0, 1.2, time_shape), rng.uniform(40, 170, 50)
    points = np.stack(np.broadcast_arrays(np.clip(time, 0.1, 1), np.clip(spot, 60, 150)), axis=-1)
    np.testing.assert_allclose(model.sigma(spot, time), interpn((times, spots), sigmas, points))
    assert model.spot_breakpoints == spots


def test_evaluating_local_volatility_preserves_equality_and_hash():
    first, second = (op.LocalVolatility(0.03, [100], [0], [[0.2]]) for _ in range(2))
    assert first.sigma(90, 0.5) == second.sigma(110, 0.0) == 0.2
    assert first == second == first.replace() == pickle.loads(pickle.dumps(first))
    assert hash(first) == hash(second)


BUILT_IN_MODELS = {
    "black-scholes": (op.BlackScholes(0.02, 0.25), [100]),
    "cev": (op.CEV(0.02, 0.25, 2), [100]),
    "heston": (op.Heston(0.02, 2, 0.0625, 0.4, -0.7), [100, 0.0625]),
    "local volatility": (op.LocalVolatility(0.02, [100], [0], [[0.25]]), [100]),
    "barles-soner": (op.BarlesSoner(0.02, 0.25, 0), [100]),
}


def with_rising_rate(model, derivative=0.04):
    class RisingRate(type(model)):
        def discount(self, state, time):
            return self.rate + derivative * time

    return RisingRate(**dict(model))


@pytest.mark.parametrize("name", BUILT_IN_MODELS)
def test_a_subclass_drifts_at_its_discount_rate(name):
    model, state = BUILT_IN_MODELS[name]
    expected = op.price(model.replace(rate=0.04), CALL, *state)
    assert name == "heston" or expected == pytest.approx(11.837, abs=1e-3)
    subclass = with_rising_rate(model)
    assert op.price(subclass, CALL, *state) == pytest.approx(expected, abs=2e-3)
    with pytest.raises(ValueError, match="no formula"):
        op.price(subclass, CALL, *state, method=op.Exact())
    if not model.nonlinear:
        simulated = op.solve(op.Problem(subclass, CALL), op.MonteCarlo(1 << 14, sobol=True))
        assert abs(simulated.price(*state) - expected) < 4 * simulated.standard_error(*state) < 0.1


@pytest.mark.parametrize("name", BUILT_IN_MODELS)
def test_the_reach_of_a_subclass_includes_its_carry(name):
    model, state = BUILT_IN_MODELS[name]
    assert with_rising_rate(model, 2).reach(state, 2, 1)[0][1] > 100 * np.exp(4.04)


@pytest.mark.parametrize("beta", [-8, -2, 3.5, 4, 8])
@pytest.mark.parametrize("deviations", [1, 6])
def test_reach_under_cev_is_the_lamperti_distance(beta, deviations):
    power = 1 - beta / 2
    transformed = 1 + power * 0.2 * deviations * np.array([-1, 1])
    expected = np.clip(100 * np.maximum(transformed, 1e-300) ** (1 / power), 1e-5, 1e9)
    actual = op.CEV(0, 0.2 * 100**power, beta).reach([100], 1, deviations)[0]
    np.testing.assert_allclose(np.clip(actual, 1e-5, 1e9), expected, rtol=0.02)


def test_reach_integrates_a_volatility_that_varies_in_time():
    class Seasonal(op.BlackScholes):
        def diffusion(self, state, time):
            return [[(self.sigma * np.sin(4 * np.pi * time) * state[0]) ** 2]]

    spike = op.LocalVolatility(0, [100], [0.499, 0.5, 0.501], [[0.2], [3.2], [0.2]])
    for model, variance in ((Seasonal(0, 0.6), 0.18), (spike, 0.04 + 0.002 * 3.6)):
        actual = np.log(np.array(model.reach([100], 1, 5)[0]) / 100)
        np.testing.assert_allclose(actual, np.array([-5, 5]) * variance**0.5, rtol=0.02)


def test_reach_from_zero():
    low, high = op.CEV(0.03, 2, 1).reach([0], 1, 6)[0]
    assert low == 0 <= high < np.inf
    heston = op.Heston(0.03, 2, 0.04, 0.4, -0.7)
    spots, variances = op.Model.reach(heston, [100, 0], 1, 4)
    assert spots[0] < 55 and spots[1] > 180
    # The variance is then gamma distributed, with shape 1 and scale 0.0346.
    assert variances[0] == 0
    assert variances[1] == pytest.approx(-0.0346 * np.log(3.2e-5), rel=0.3)


@pytest.mark.parametrize("beta", [-1.0, 0.0, 1.0, 1.9])
@pytest.mark.parametrize("strike", [0.5, 10.0])
def test_one_exact_cev_step_prices_a_put_as_the_formula_does(beta, strike):
    model = op.CEV(0.08, 0.9 * 10 ** (1 - beta / 2), beta, 0.01)
    (spots,) = model.sample_transition([np.full(200_000, 10.0)], 2.0, np.random.default_rng(0))
    payoffs = np.exp(-0.08 * 2) * np.maximum(strike - spots, 0)
    expected = op.price(model, op.Put(strike, 2), 10)
    assert payoffs.mean() == pytest.approx(expected, abs=4 * payoffs.std() / len(spots) ** 0.5)
