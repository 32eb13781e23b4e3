"""`MonteCarlo` is within its reported error where steps, bumps or rare paths could bias it."""

import numpy as np
import pytest
from scipy.integrate import quad
from scipy.stats import ncx2, norm

import optionpde as op
from optionpde.monte_carlo import refinement
from optionpde.monte_carlo.bridge import compute_mean_hit_time

CALL, PATH_COUNT = op.Call(100, 1), 1 << 14
BLACK_SCHOLES, HESTON = op.BlackScholes(0.03, 0.2), op.Heston(0.05, 2, 0.04, 0.4, -0.7)
EXPLOSIVE_CEV = op.CEV(0.03, 0.004, 4)
both_generators = pytest.mark.parametrize("sobol", [False, True])


def assert_covers(problem, state, expected, max_error, quantity="price", time=0.0, **settings):
    """The estimate is within four standard errors, which are themselves below `max_error`."""
    solution = op.solve(problem, op.MonteCarlo(**{"paths": PATH_COUNT, **settings}))
    actual = getattr(solution, quantity)(*state, time=time)
    standard_error = solution.standard_error(*state, time=time, of=quantity)
    assert abs(actual - expected) <= 4 * standard_error
    assert standard_error < max_error


class InverseBessel(op.Model):
    """`EXPLOSIVE_CEV`, as a user would write it."""

    def drift(self, state, time):
        return [self.rate * state[0]]

    def diffusion(self, state, time):
        return [[(0.004 * state[0] ** 2) ** 2]]


@both_generators
@pytest.mark.parametrize("model", [EXPLOSIVE_CEV, InverseBessel(0.03)], ids=["cev", "user"])
def test_a_strict_local_martingale_keeps_parity(model, sobol):
    assert_covers(op.Problem(model, op.Call(100, 2)), [100], 24.939249, 0.2, sobol=sobol)
    forward = op.Payoff(lambda spot: 2 * spot - 100, 2)
    assert_covers(op.Problem(model, forward), [100], 200 - 100 * np.exp(-0.06), 1e-3, sobol=sobol)


@pytest.mark.parametrize(
    ("kind", "expected"), [("down-and-out", 20.0), ("down-and-in", None)], ids=["out", "in"]
)
def test_barriers_keep_parity_under_a_strict_local_martingale(kind, expected):
    """With no carry, a down-and-out call struck at its barrier is worth spot − barrier."""
    model, call = EXPLOSIVE_CEV.replace(rate=0), op.Call(80, 2)
    expected = expected or op.price(model, call, 100) - 20
    assert_covers(op.Problem(model, op.Barrier(call, kind, 80)), [100], expected, 0.15)


def test_absorption_at_zero():
    problem = op.Problem(op.CEV(0.03, 80, 0), op.Put(100, 2))
    assert_covers(problem, [100], op.solve(problem).price(100), 0.2, paths=1 << 15, sobol=True)


def test_a_mean_reverting_spot_that_reaches_zero():
    class SquareRoot(op.Model):
        def drift(self, state, time):
            return [100 - state[0]]

        def diffusion(self, state, time):
            return [[400 * state[0]]]

    scale = 100 * (1 - np.exp(-2))
    terminal = ncx2(1, 80 * np.exp(-2) / scale, scale=scale)
    expected = terminal.expect(lambda spot: 100 - spot, lb=0, ub=100)
    assert_covers(op.Problem(SquareRoot(0), op.Put(100, 2)), [80], expected, 0.3, sobol=True)


def test_a_payoff_that_is_discontinuous_at_zero():
    """By reflection, Brownian motion survives with probability 2N(S / σ√T) − 1."""
    problem = op.Problem(op.CEV(0, 60, 0), op.Payoff(lambda spot: spot > 0, 1))
    assert_covers(problem, [100], 2 * norm.cdf(100 / 60) - 1, 0.01)


def test_a_payoff_on_two_assets_needs_no_strikes():
    """Margrabe's exchange option, at a variance whose tails few paths reach."""
    exchange = op.Payoff(lambda first, second: np.maximum(first - second, 0), 4)
    problem = op.Problem(op.BlackScholes(0.03, (1, 1.2), correlation=0.3), exchange)
    assert_covers(problem, [100, 100], 100 * (2 * norm.cdf(1.72**0.5) - 1), 1, paths=1 << 17)


@both_generators
@pytest.mark.parametrize("start", [0.0, 0.4986, 0.9972])
def test_a_volatility_spike_is_resolved(start, sobol):
    times = start + np.array([0, 0.0014, 0.0028])
    model = op.LocalVolatility(0.03, [100], times, [[0.2], [2.0], [0.2]])
    assert_covers(op.Problem(model, CALL), [100], 9.793914, 0.03 if sobol else 0.15, sobol=sobol)


def test_an_undeclared_jump_in_the_rate_is_resolved():
    class SteppedRate(op.BlackScholes):
        def discount(self, state, time):
            return np.where(time < 0.3, 0.0, 0.2)

    exact = op.solve(op.Problem(op.BlackScholes(0.14, 0.2), CALL))
    problem = op.Problem(SteppedRate(0, 0.2), CALL)
    assert_covers(problem, [100], exact.price(100), 0.01, sobol=True)
    theta = -0.5 * 20**2 * exact.gamma(100)  # from the PDE, as today's rate is zero
    assert_covers(problem, [100], theta, 0.1, "theta", sobol=True)


@pytest.mark.parametrize(
    ("model", "maturity"),
    [
        (op.Heston(0.02, 30, 0.09, 2, -0.8), 1),
        (op.Heston(0, 0.5, 0.09, 1.5, 0.8), 3),  # the spot's variance is infinite
        pytest.param(op.Heston(0, 0.5, 0.04, 1, -0.9), 10, marks=pytest.mark.slow),
    ],
)
def test_extreme_heston_parameters(model, maturity):
    problem = op.Problem(model, op.Call(100, maturity))
    assert_covers(problem, [100, 0.04], op.solve(problem).price(100, 0.04), 0.3)


@both_generators
def test_gamma_beside_a_barrier(sobol):
    problem = op.Problem(BLACK_SCHOLES, op.Barrier(CALL, "up-and-out", 120))
    max_error = 3e-6 if sobol else 1.2e-4
    assert_covers(problem, [119], 0.00057848, max_error, "gamma", paths=1 << 20, sobol=sobol)


@pytest.mark.parametrize("quantity", ["price", "delta", "gamma", "theta"])
@pytest.mark.parametrize(
    ("model", "contract", "spot", "time"),
    [
        (BLACK_SCHOLES, CALL, 100, 0),
        (BLACK_SCHOLES, op.Digital(100, 1), 100.02, 1 - 1e-6),
        (op.BlackScholes(0.2, 0.005), op.Butterfly((121, 122, 123), 1), 100.2, 0),
        (op.BlackScholes(0.1, 0.3), op.Barrier(op.Put(100, 5), "down-and-out", 99, 20), 99.5, 0),
        (BLACK_SCHOLES, op.Call(300, 1), 100, 0),
        (op.BlackScholes(0.03, 1), op.Call(100, 9), 100, 0),
    ],
    ids=["call", "near expiry", "high carry", "rebate", "far strike", "high variance"],
)
def test_sobol_greeks_are_within_their_small_errors(model, contract, spot, time, quantity):
    problem = op.Problem(model, contract)
    expected = getattr(op.solve(problem), quantity)(spot, time=time)
    max_error = 0.25 * abs(expected)
    assert_covers(problem, [spot], expected, max_error, quantity, time, paths=1 << 16, sobol=True)


@both_generators
@pytest.mark.parametrize(
    ("model", "contract", "state", "max_error"),
    [
        (BLACK_SCHOLES, op.Call(3000, 1), [100], 1e-5),
        (BLACK_SCHOLES, op.Digital(35, 1), [100], 1e-8),
        (BLACK_SCHOLES, op.Butterfly((100, 100.001, 100.002), 1), [100], 1e-6),
        (HESTON, op.Call(200, 1), [100, 0.04], 1e-3),
        (op.BlackScholes(0.03, 2), op.Call(100, 30), [100], 1e-5),
    ],
)
def test_few_paying_paths_do_not_give_a_small_error(model, contract, state, max_error, sobol):
    problem = op.Problem(model, contract)
    assert_covers(problem, state, op.solve(problem).price(*state), max_error, sobol=sobol)


@both_generators
def test_rare_parts_of_a_custom_payoff_are_sampled(sobol):
    lottery = op.Payoff(lambda spot: np.maximum(spot - 100, 0) + 1e7 * (spot >= 270), 1)
    expected = sum(op.price(BLACK_SCHOLES, leg, 100) for leg in (CALL, op.Digital(270, 1, 1e7)))
    assert_covers(op.Problem(BLACK_SCHOLES, lottery), [100], expected, 0.5, sobol=sobol)
    square = op.Problem(op.BlackScholes(0, 1), op.Payoff(np.square, 4))
    assert_covers(square, [1], np.exp(4), 2, sobol=sobol)


def test_the_error_of_a_digital_is_not_zero_when_scrambles_agree():
    strike = 100 * np.exp(0.01 + 0.2 * norm.ppf(0.5 + 0.01 / 1024))  # 1% into a stratum
    problem = op.Problem(BLACK_SCHOLES, op.Digital(strike, 1))
    assert_covers(problem, [100], op.solve(problem).price(100), 2e-4, sobol=True)


@pytest.mark.parametrize(
    ("model", "function", "state", "cause"),
    [
        (EXPLOSIVE_CEV, np.square, [100], "grows too fast"),
        (op.Heston(0, 0.5, 0.09, 1.5, 0.8), np.square, [100, 0.09], "grows too fast"),
        (BLACK_SCHOLES, lambda spot: np.abs(spot - 125) < 1e-7, [100], "give its strikes"),
    ],
)
def test_a_mean_that_no_sample_shows_is_refused(model, function, state, cause):
    with pytest.raises(ValueError, match=cause):
        op.price(model, op.Payoff(function, 2), *state, method=op.MonteCarlo(PATH_COUNT))


def test_a_bias_that_remains_at_the_step_limit_is_refused(monkeypatch):
    monkeypatch.setattr(refinement, "MAX_STEPS", 32)
    with pytest.raises(ValueError, match=r"bias of 32 time steps.*use FiniteDifference"):
        op.price(op.CEV(0.03, 80, 0), op.Digital(1, 2), 100, method=op.MonteCarlo())


def test_zero_volatility_has_no_sampling_error():
    problem = op.Problem(op.BlackScholes(0.03, 0), CALL)
    assert_covers(problem, [100], 100 - 100 * np.exp(-0.03), 1e-10)
    assert_covers(problem, [100], 1.0, 1e-6, "delta")


def test_given_steps_are_not_refined():
    """One Euler step in the log-spot is Black–Scholes at today's local volatility."""
    problem = op.Problem(op.CEV(0.03, 80, 0), op.Put(60, 1))
    expected = op.price(op.BlackScholes(0.03, 0.8), problem.contract, 100)
    assert abs(op.solve(problem).price(100) - expected) > 1
    assert_covers(problem, [100], expected, 0.01, steps=1, sobol=True)


def test_a_state_has_the_same_price_alone_and_among_others():
    solution = op.solve(op.Problem(op.CEV(0.03, 2, 1), CALL), op.MonteCarlo(1024))
    prices = solution.price([40, 100, 130], time=[0, 0, 1])
    assert prices[1:].tolist() == [solution.price(100), 30]


def test_a_released_result_is_unchanged():
    problem = op.Problem(op.BlackScholes(0.03, 0.25), op.Put(100, 1))
    solution = op.solve(problem, op.MonteCarlo(4096))
    assert solution.price(95) == pytest.approx(10.869613367760023, rel=1e-12)
    assert solution.delta(95) == pytest.approx(-0.48853558060116403, rel=1e-12)


@pytest.mark.parametrize(("start", "end"), [(0.05, 0.3), (0.4, -0.1), (1.0, 1.0)])
def test_the_mean_hit_time_of_a_bridge(start, end):
    def compute_density(time):
        first_passage = start / time * norm.pdf(start, scale=time**0.5)
        return first_passage * norm.pdf(end, scale=(1 - time) ** 0.5)

    expected = quad(lambda t: t * compute_density(t), 0, 1)[0] / quad(compute_density, 0, 1)[0]
    assert compute_mean_hit_time(start, end, 1.0) == pytest.approx(expected, rel=1e-6)
