"""`Pinn`'s error estimate against the true error, and its accuracy at the default budget."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

import optionpde as op
from optionpde.book import published
from optionpde.book.chapters import cev
from optionpde.pinn.accuracy import AccuracyError, select_checked_points
from optionpde.pinn.settings import Settings
from optionpde.runs.store import Store
from optionpde.sources import RESULTS

MODEL, CALL, PUT = op.BlackScholes(0.03, 0.2), op.Call(100, 1), op.Put(100, 1)
STEEP_CEV = op.CEV(0.03, 0.004, 4)
VOLATILITY_SPIKE = op.LocalVolatility(0.03, (100,), (0.4986, 0.5, 0.5014), ((0.2,), (2.0,), (0.2,)))
SHORT = op.Pinn(
    rounds=1, adam_steps=200, lbfgs_steps=300, fixed_points=600, movable_points=0,
    terminal_points=200, boundary_points=200,
)  # fmt: skip


class RisingRate(op.BlackScholes):
    def discount(self, state, time):
        return 0.02 + 0.04 * time


@cache
def solve_briefly(problem):
    return op.solve(problem, SHORT)


def enable_query_checks(solution):
    return replace(solution, details=solution.details | {"checks_queries": True})


@pytest.mark.parametrize(
    "problem",
    [
        op.Problem(MODEL, op.Digital(100, 1)),
        op.Problem(MODEL, op.Barrier(CALL, "up-and-out", 120, rebate=1)),
        op.Problem(MODEL, op.Barrier(PUT, "down-and-in", 85), op.Domain(spot=(70, 130))),
        op.Problem(MODEL, CALL, op.Domain(spot=(80, 120)), boundary="limits"),
        op.Problem(op.CEV(0.03, 6, 1), op.Put(100, 3)),
        op.Problem(op.Heston(0.05, 2, 0.04, 0.4, -0.7), CALL),
        op.Problem(op.BarlesSoner(0.1, 0.2, 0.02), CALL),
        op.Problem(op.BlackScholes(0.03, (0.2, 0.3), correlation=0.4), op.Digital((100, 100), 1)),
        op.Problem(RisingRate(0.02, 0.25), CALL),
        op.Problem(VOLATILITY_SPIKE, CALL),
    ],
    ids=lambda problem: f"{type(problem.model).__name__}-{type(problem.contract).__name__}",
)
def test_the_estimate_is_near_the_true_error(problem):
    solution = solve_briefly(problem)
    states = solution.arrays["probes"]
    reference = op.solve(problem, op.FiniteDifference(1e-4) if problem.boundary else None)
    expected = reference.price(*states)
    error = np.linalg.norm(solution.price(*states) - expected) / np.linalg.norm(expected)
    assert solution.error_estimate == pytest.approx(error, rel=0.4)


def test_the_pointwise_estimate_has_the_sign_and_size_of_the_error_at_any_time():
    problem = op.Problem(MODEL, op.Digital(100, 1))
    solution = op.solve(problem, SHORT.replace(adam_steps=30, lbfgs_steps=0))
    query = {"spot": [80, 120], "time": [[0], [0.5], [1]]}
    errors = solution.price(**query) - op.solve(problem).price(**query)
    assert np.abs(errors).max() > 0.1
    np.testing.assert_allclose(solution.estimated_error(**query), errors, rtol=0.1, atol=0.02)


def test_a_stored_run_is_estimated_on_demand():
    problem = op.examples.cev()
    plan = cev.plan_runs(cev.Parameters(effort="paper"))
    solution = Store(RESULTS).get(plan[published.CENTRAL, "am-pirn"][0])
    spots = solution.surface.accuracy_test.evaluation_points[0]
    expected = op.solve(problem).price(spots)
    error = np.linalg.norm(solution.price(spots) - expected) / np.linalg.norm(expected)
    assert "error_estimate" not in solution.details
    assert solution.error_estimate == pytest.approx(error, rel=0.4)


def test_a_finite_but_enormous_error_is_divergence():
    problem, method = (
        op.examples.cev(),
        SHORT.replace(adam_steps=1, lbfgs_steps=0, learning_rate=99),
    )
    assert np.isfinite(method.fit(problem).details["history"][-1]["loss"])
    with pytest.raises(ValueError, match="diverged: the estimated error"):
        op.solve(problem, method)


def test_diffusion_that_grows_steeply_does_not_diverge():
    assert solve_briefly(op.Problem(STEEP_CEV, PUT)).price(100) == pytest.approx(14.29, rel=0.02)


def test_a_domain_with_no_boundary_does_not_change_the_price():
    solution = solve_briefly(op.Problem(MODEL, CALL, op.Domain(spot=(80, 120))))
    assert solution.price(100) == pytest.approx(9.413403, rel=0.015)  # truncated, it is 9.083


def test_a_query_is_answered_if_accurate_and_refused_if_not(tmp_path):
    problem = op.Problem(MODEL, CALL)
    enable_query_checks(solve_briefly(problem)).save(tmp_path / "call")
    solution, exact = op.load(tmp_path / "call"), op.solve(problem)
    assert solution.price(110) == pytest.approx(exact.price(110), rel=0.02)
    assert solution.delta(110) == pytest.approx(exact.delta(110), rel=0.05)
    assert solution.price([99, 101], time=1).tolist() == [0, 1]
    with pytest.raises(AccuracyError, match=r"time 0.999, its price .* FiniteDifference"):
        solution.price(100, time=0.999)
    with pytest.raises(AccuracyError, match="derivative in spot and spot"):
        solution.gamma(100, time=0.999)


def test_a_loaded_solution_gives_prices_without_its_payoff_function(tmp_path):
    saved = solve_briefly(op.Problem(MODEL, op.Payoff(np.sqrt, 1, (100,))))
    enable_query_checks(saved).save(tmp_path / "root")
    loaded = op.load(tmp_path / "root")
    assert (loaded.price(100), loaded.error_estimate) == (saved.price(100), saved.error_estimate)


def test_an_inaccurate_run_at_the_default_budget_is_refused(monkeypatch):
    monkeypatch.setattr(Settings, "has_default_budget", True)
    butterfly = op.Butterfly((95, 100, 105), 2)
    with pytest.raises(AccuracyError, match=r"estimated error of .* Use FiniteDifference"):
        op.price(op.BlackScholes(0.03, 0.6), butterfly, 100, method=SHORT)


def test_a_payoff_too_narrow_for_the_estimate_is_refused_before_training():
    payoff = op.Payoff(lambda s: s + 1e6 * ((s >= 125) & (s < 125.001)), 1, (125, 125.001))
    with pytest.raises(AccuracyError, match="cannot resolve the payoff between spots 125"):
        op.price(MODEL, payoff, 100, method=op.Pinn())


def test_a_large_query_is_checked_across_its_whole_range():
    points = np.array(np.meshgrid(np.linspace(50, 150, 101), np.linspace(0, 1, 11))).reshape(2, -1)
    selected = select_checked_points(points)
    distances = np.abs((points[:, :, None] - selected[:, None]) / [[[100]], [[1]]]).max(axis=0)
    assert selected.shape == (2, 32) and distances.min(axis=1).max() < 0.2


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "contract"),
    [
        (STEEP_CEV, PUT),
        (MODEL, op.Digital(100, 1)),
        (MODEL, op.Butterfly((90, 100, 110), 1)),
        (MODEL, op.Barrier(CALL, "up-and-out", 120)),
    ],
)
def test_the_defaults_are_within_two_percent(model, contract):
    actual = op.price(model, contract, [90, 100, 110], method=op.Pinn())
    np.testing.assert_allclose(actual, op.price(model, contract, [90, 100, 110]), rtol=0.02)


@pytest.mark.slow
def test_a_narrow_butterfly_is_right_or_refused():
    model, butterfly = op.BlackScholes(0.03, 0.6), op.Butterfly((95, 100, 105), 2)
    try:
        assert op.price(model, butterfly, 100, method=op.Pinn()) == pytest.approx(0.104, rel=0.02)
    except AccuracyError as error:
        assert "estimated error" in str(error)


@pytest.mark.slow
def test_the_unscaled_run_without_a_line_search_diverges():
    method = op.Pinn(variant="pinn", rounds=1, line_search=False, scaling=False, seed=1)
    with pytest.raises(ValueError, match="diverged"):
        op.solve(op.examples.cev(), method)
