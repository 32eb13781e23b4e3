"""Features of a payoff or a model that fall between the nodes or the steps of every mesh."""

import numpy as np
import pytest
from scipy.integrate import quad
from scipy.special import ndtr

import optionpde as op
from optionpde.breakpoints import find_breakpoints

MODEL, HESTON = op.BlackScholes(0.03, 0.2), op.Heston(0.05, 2, 0.04, 0.4, -0.7)
TWO_ASSETS = op.BlackScholes(0.03, (0.2, 0.3), correlation=0.4)


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda s: np.cos(s) * np.log(s), []),
        (lambda s: (s - 100) ** 3, []),
        (lambda s: np.sqrt(s) + np.maximum(s - 101.37, 0), [101.37]),
        (lambda s: 1.0 * ((s > 125) & (s <= 125.004)), [125, 125.004]),
        (lambda s: np.maximum(s / 121.2 - 1, 0), [121.2]),
        (
            lambda s: np.maximum(s - 90, 0) - np.maximum(s - 100.1, 0) - np.clip(s, 0, 10.1),
            [90, 100.1],
        ),
        (lambda s: np.floor(s / 40), [80, 120, 160]),
    ],
)
def test_breakpoints_are_found_exactly(function, expected):
    actual = find_breakpoints(function, np.geomspace(50, 190, 1 << 17))
    assert actual == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize(
    ("model", "state", "width"), [(HESTON, [100, 0.04], 1), (MODEL, [100], 1), (MODEL, [100], 0.01)]
)
def test_a_range_digital_needs_no_strikes(model, state, width):
    payoff = op.Payoff(lambda s: 100.0 * ((s >= 125) & (s < 125 + width)), 1)
    low, high = (op.price(model, op.Digital(k, 1, 100), *state) for k in (125, 125 + width))
    assert op.price(model, payoff, *state) == pytest.approx(low - high, rel=5e-4)


def test_a_smooth_narrow_payoff_keeps_its_integral():
    def compute_bump(spot):
        return np.exp(-(((spot - 111.3) / 0.02) ** 2))

    def compute_density(spot):
        return np.exp(-((np.log(spot / 100) - 0.01) ** 2) / 0.08) / (
            spot * 0.2 * np.sqrt(2 * np.pi)
        )

    expected = np.exp(-0.03) * quad(lambda s: compute_bump(s) * compute_density(s), 111, 111.6)[0]
    assert op.price(MODEL, op.Payoff(compute_bump, 1), 100) == pytest.approx(expected, rel=2e-3)


def test_a_payoff_that_is_infinite_at_zero():
    spots = np.array([5, 50, 100, 290, 500])
    expected = np.exp(-0.03) * (np.log(spots) + 0.01)
    problem = op.Problem(MODEL, op.Payoff(np.log, 1, (100,)))
    assert op.solve(problem).price(spots) == pytest.approx(expected, abs=1e-5)
    assert op.price(MODEL, problem.contract, 100) == pytest.approx(4.478771, abs=1e-6)
    with pytest.raises(ValueError, match="NaN or infinity at spot 0"):  # zero can be reached
        op.price(op.CEV(0.03, 50, 0), problem.contract, 100)


def test_a_payoff_that_grows_widens_the_domain_or_is_refused():
    model = op.BlackScholes(0.03, 0.6)
    actual = op.price(model, op.Payoff(lambda s: (s / 100) ** 3, 2), 100)
    assert actual == pytest.approx(np.exp(2 * (0.06 + 3 * 0.36)), abs=4e-5)
    with pytest.raises(ValueError, match="grows too fast"):
        op.price(MODEL, op.Payoff(lambda s: np.exp(s / 10), 1), 100)


def test_two_asset_payoffs_need_no_strikes():
    best_of = op.Payoff(lambda x, y: np.max([x, y], axis=0), 1)
    expected = 200 * ndtr(np.sqrt(0.04 + 0.09 - 0.8 * 0.06) / 2)  # Margrabe's formula
    assert op.price(TWO_ASSETS, best_of, (100, 100)) == pytest.approx(expected, abs=1e-3)
    both_above = op.Payoff(lambda x, y: (x > 95) & (y > 103), 1)
    expected = op.price(TWO_ASSETS, op.Digital((95, 103), 1), (100, 100))
    assert op.price(TWO_ASSETS, both_above, (100, 100)) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(("start", "end"), [(0.503, 1.0), (0.7011, 0.7034)])
def test_a_users_model_needs_no_bends(start, end):
    class TwoVolatilities(op.BlackScholes):
        def diffusion(self, state, time):
            return [[(np.where((time > start) & (time < end), 0.9, 0.2) * state[0]) ** 2]]

    equivalent = op.BlackScholes(0.03, np.sqrt(0.04 + 0.77 * (end - start)))
    actual = op.price(TwoVolatilities(0.03, 0.2), op.Call(100, 1), 100)
    assert actual == pytest.approx(op.price(equivalent, op.Call(100, 1), 100), abs=5e-4)


@pytest.mark.parametrize(("center", "width"), [(0.4183, 3e-4), (0.7011, 2e-3), (0.25, 1e-3)])
def test_a_smooth_spike_in_time_needs_no_bends(center, width):
    class Announcement(op.BlackScholes):
        def diffusion(self, state, time):
            density = np.exp(-(((time - center) / width) ** 2)) / (width * np.sqrt(np.pi))
            return [[(0.04 + 0.01 * density) * state[0] ** 2]]

    problem = op.Problem(Announcement(0.03, 0.2), op.Call(100, 1))
    expected = op.price(op.BlackScholes(0.03, np.sqrt(0.05)), problem.contract, 100)
    assert op.solve(problem, around={"spot": 100}).price(100) == pytest.approx(expected, abs=5e-4)
    simulation = op.solve(problem, op.MonteCarlo(paths=1 << 15))
    assert simulation.price(100) == pytest.approx(expected, abs=4 * simulation.standard_error(100))


def test_a_narrow_payoff_is_found_where_a_strong_drift_carries_it():
    model, butterfly = op.BlackScholes(0.25, 0.01), op.Butterfly((99.5, 100, 100.5), 2)
    problem, spot = op.Problem(model, butterfly), 100 * np.exp(-0.5)
    actual = op.solve(problem, op.FiniteDifference()).price(spot)
    assert actual == pytest.approx(op.price(model, butterfly, spot), abs=5e-4)
    with pytest.raises(ValueError, match="volatility is too small beside the drift"):
        op.price(model.replace(sigma=0), butterfly, spot, method=op.FiniteDifference())


def test_a_solution_stores_only_meshes_that_resolve_the_drifting_kink():
    model, digital = op.BlackScholes(0.25, 0.01), op.Digital(100, 2)
    solution = op.solve(op.Problem(model, digital), op.FiniteDifference())
    spots = 100 * np.exp(-0.5 + np.array([-0.01, 0, 0.01]))
    assert solution.price(spots) == pytest.approx(op.price(model, digital, spots), abs=5e-6)
    for name, nodes in solution.arrays.items():
        if name.startswith("spot"):
            path = nodes[(nodes > 100 * np.exp(-0.5)) & (nodes < 100)]
            assert np.diff(np.log(path)).max() < 2 * 0.01 * np.sqrt(2)


def test_a_loaded_solution_gives_todays_prices_without_its_payoff_function(tmp_path):
    solution = op.solve(op.Problem(MODEL, op.Payoff(lambda s: np.abs(s - 100), 1)))
    solution.save(tmp_path / "straddle.npz")
    loaded = op.load(tmp_path / "straddle.npz")
    assert loaded.price(100) == solution.price(100)
    with pytest.raises(ValueError, match="was not saved"):
        loaded.price(100, time=0.5)


@pytest.mark.parametrize("contract", [op.Call(100, 1), op.American(op.Call(100, 1))])
def test_zero_volatility_is_answered_away_from_the_drifted_kink(contract):
    actual = op.price(op.BlackScholes(0.05, 0), contract, 100, method=op.FiniteDifference())
    assert actual == pytest.approx(100 * (1 - np.exp(-0.05)), abs=5e-4)
