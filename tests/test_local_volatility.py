"""The manual's worked example, against prices that are known some other way."""

import runpy
from pathlib import Path

import numpy as np
import pytest

import optionpde as op
from optionpde.models import local_volatility

CALL, SPOTS = op.Call(100, 1), np.array([80.0, 100.0, 125.0])


def test_a_table_of_cevs_volatility_gives_cevs_prices():
    spots, cev = np.geomspace(1, 1000, 2000), op.CEV(0.03, 3, 1, 0.01)
    model = op.LocalVolatility(0.03, spots, [0], [3 / spots**0.5], 0.01)
    exact = op.price(cev, CALL, spot=SPOTS)
    np.testing.assert_allclose(op.price(model, CALL, spot=SPOTS), exact, atol=5e-4)
    network = op.Pinn(rounds=1, adam_steps=500, lbfgs_steps=2000)
    np.testing.assert_allclose(op.price(model, CALL, spot=SPOTS, method=network), exact, atol=0.2)


@pytest.mark.parametrize("contract", [CALL, op.American(CALL)], ids=["european", "american"])
@pytest.mark.parametrize("day", [0.0, 0.3, 0.503, 0.997])
def test_one_day_of_high_volatility_is_not_missed(day, contract):
    model = op.LocalVolatility(0.03, [100], day + np.array([0, 1, 2]) / 730, [[0.2], [2], [0.2]])
    variance = 0.04 + (4.44 / 3 - 0.04) / 365
    solution = op.solve(op.Problem(model, contract), op.FiniteDifference(), {"spot": SPOTS})
    exact = op.price(op.BlackScholes(0.03, variance**0.5), CALL, spot=SPOTS)
    np.testing.assert_allclose(solution.price(SPOTS), exact, atol=5e-4)
    assert solution.price(100, time=[0, 0.1])[0] == pytest.approx(exact[1], abs=5e-4)


def test_a_solution_is_saved_with_its_table(tmp_path):
    model = op.LocalVolatility(0.03, [70, 130], [0, 1], [[0.3, 0.2], [0.25, 0.2]])
    (solution := op.solve(op.Problem(model, CALL), op.FiniteDifference())).save(tmp_path / "a.npz")
    assert op.load(tmp_path / "a.npz").price(100) == solution.price(100)


def test_a_bad_table_is_named():
    with pytest.raises(ValueError, match="spots must be one or more increasing"):
        op.LocalVolatility(0.03, [130, 70], [0], [[0.3, 0.2]])
    with pytest.raises(ValueError, match="a row for each time"):
        op.LocalVolatility(0.03, [70, 130], [0], [[0.3], [0.2]])


def test_the_manuals_listing_works_as_a_users_own_module(tmp_path):
    """The package knows nothing of the copy, so every solver must work from its equation alone."""
    listing = Path(local_volatility.__file__).copy(tmp_path / "user_model.py")
    model_class = runpy.run_path(str(listing), run_name="user_model")["LocalVolatility"]
    model = model_class(0.03, [100], [0, 1], [[0.1], [0.4]], 0.01)
    mean_variance = (0.1**2 + 0.1 * 0.4 + 0.4**2) / 3  # of a volatility that is linear in time
    expected = op.price(op.BlackScholes(0.03, mean_variance**0.5, 0.01), CALL, spot=SPOTS)
    np.testing.assert_allclose(op.price(model, CALL, spot=SPOTS), expected, atol=5e-4)
    simulation = op.solve(op.Problem(model, CALL), op.MonteCarlo(20_000))
    assert abs(simulation.price(100) - expected[1]) < 4 * simulation.standard_error(100)
