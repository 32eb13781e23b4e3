"""`GaussNewtonPinn` as a user meets it, against formulas and finite differences."""

import pickle
from functools import cache

import numpy as np
import pytest

import optionpde as op
from optionpde.book.chapters.precision import sample_vanillas
from optionpde.devices import has_cuda
from optionpde.gauss_newton import training
from optionpde.gauss_newton.ansatzes.lognormal import ProbitAnsatz
from optionpde.gauss_newton.method import NotConvergedError, RestartWarning
from optionpde.gauss_newton.training_domain import TrainingDomain
from optionpde.nn.normal_equations import TorchNormalEquations

SMALL = op.GaussNewtonPinn(points=800, width=10, tolerance=1e-5)
MARKET, CEV = op.BlackScholes(0.04, 0.25, 0.01), op.CEV(0.03, 3.0, 1, 0.01)
HESTON, COSTS = op.Heston(0.03, 2, 0.06, 0.4, -0.6, 0.01), op.BarlesSoner(0.05, 0.2, 0.02)
CALL, PUT, FLY = op.Call(100, 1), op.Put(100, 1), op.Butterfly((85, 100, 120), 1)
SPOTS = np.linspace(70, 140, 29)


def compute_max_difference(actual, expected, what="price", *state, **named):
    values = [getattr(solution, what)(*state, **named) for solution in (actual, expected)]
    return np.linalg.norm(values[0] - values[1]) / np.linalg.norm(values[1])


@cache
def solved(model, contract, method=SMALL):
    return op.solve(op.Problem(model, contract), method)


def test_the_defaults_on_the_papers_cev_and_heston_without_their_edge_values(monkeypatch):
    problems = op.examples.cev(), op.examples.heston()
    with monkeypatch.context() as patch:
        patch.setattr(type(problems[0].boundary), "surface", None)
        cev, heston = (op.solve(problem, op.GaussNewtonPinn()) for problem in problems)
    spots, levels = np.linspace(0, 1, 41)[:, None], np.linspace(0, 1, 11)
    assert (
        compute_max_difference(cev, op.solve(problems[0]), "price", 100 * spots, time=levels) < 1e-8
    )
    assert compute_max_difference(heston, op.solve(problems[1]), "price", 80 * spots, levels) < 1e-6


@pytest.mark.parametrize("time", [0, 0.7])
def test_greeks_under_heston(time):
    actual, exact = solved(HESTON, CALL), op.solve(op.Problem(HESTON, CALL))
    bounds = {"price": 2e-5, "delta": 1e-4, "gamma": 2e-3, "theta": 2e-3, "variance_vega": 1e-3}
    for what, bound in bounds.items():
        assert (
            compute_max_difference(actual, exact, what, SPOTS, [[0.03], [0.1]], time=time) < bound
        ), what


@pytest.mark.parametrize("method", [op.Exact(), op.FiniteDifference(1e-2), op.MonteCarlo(2**14)])
def test_variance_vega_is_the_slope_of_the_price_by_any_method(method):
    up, down = (op.price(HESTON, CALL, 100, 0.05 + bump) for bump in (1e-5, -1e-5))
    actual = op.solve(op.Problem(HESTON, CALL), method).variance_vega(100, 0.05)
    allowed = 0.05 if isinstance(method, op.MonteCarlo) else 1e-3
    assert actual == pytest.approx((up - down) / 2e-5, rel=allowed)


@pytest.mark.parametrize(("problem", "query_bounds"), sample_vanillas(6, seed=7))
def test_the_estimate_is_near_the_true_error_on_random_problems(problem, query_bounds):
    actual = SMALL.replace(tolerance=3e-5).solve(problem, query_bounds, None)
    error = compute_max_difference(actual, op.solve(problem), "price", *actual.arrays["probes"])
    assert actual.error_estimate <= 3e-5
    assert 0.5 < actual.error_estimate / error < 2


@pytest.mark.parametrize("seed", [1, 2])
def test_the_estimate_includes_errors_that_arise_near_an_absorbing_zero(seed):
    """With Euler steps in the log-spot, these estimates are under a third of the error."""
    problem = op.Problem(op.CEV(0.0476, 6.17, 0.274, 0.0297), op.Put(26, 2.14))
    actual = SMALL.replace(tolerance=3e-5, seed=seed).solve(problem, [(8.79, 76.9)], None)
    error = compute_max_difference(actual, op.solve(problem), "price", *actual.arrays["probes"])
    assert 0.5 < actual.error_estimate / error < 2


def test_the_error_at_a_state_has_the_right_sign_and_size():
    rough = op.GaussNewtonPinn(iterations=0, tolerance=0.5)
    actual, exact = solved(HESTON, PUT, rough), op.solve(op.Problem(HESTON, PUT))
    state = {"spot": [80, 120], "variance": 0.04, "time": [[0], [0.5], [1]]}
    errors = actual.price(**state) - exact.price(**state)
    assert np.abs(errors[:2]).min() > 0.1
    np.testing.assert_allclose(actual.estimated_error(**state), errors, rtol=0.15)


@pytest.mark.parametrize(
    "contract",
    [
        PUT,
        op.Digital(100, 1, cash=5),
        op.Barrier(CALL, "down-and-out", 85),
        op.Barrier(CALL, "up-and-out", 145, rebate=2),
        op.Barrier(PUT, "down-and-in", 80, rebate=1),
        op.Barrier(op.Digital(100, 1), "down-and-out", 80),
    ],
    ids=repr,
)
def test_a_wrong_volatility_in_the_form_is_trained_away(contract):
    method = SMALL.replace(volatility_factor=1.3, tolerance=1e-4)
    exact = op.solve(op.Problem(MARKET, contract))
    alone = method.replace(iterations=0).fit(exact.problem)
    assert compute_max_difference(alone, exact, "price", SPOTS[6:]) > 2e-2
    assert compute_max_difference(solved(MARKET, contract, method), exact, "price", SPOTS) < 2e-4
    assert compute_max_difference(solved(MARKET, contract, method), exact, "delta", SPOTS) < 2e-3


@pytest.mark.parametrize(("option", "kind"), [(CALL, "up-and-out"), (PUT, "down-and-out")])
def test_a_knock_out_that_can_never_pay_is_worth_its_rebate_alone(option, kind):
    spot, contract = 90 if option is CALL else 110, op.Barrier(option, kind, 100)
    assert op.price(HESTON, contract, spot, 0.05, method=op.GaussNewtonPinn()) == 0
    actual, exact = (
        op.price(MARKET, contract.replace(rebate=1), spot, method=m) for m in (SMALL, None)
    )
    assert actual == pytest.approx(exact, rel=5e-5)


@pytest.mark.parametrize("contract", [FLY, op.Digital(100, 1)], ids=repr)
def test_butterflies_and_digitals_under_cev(contract):
    actual = solved(CEV, contract, SMALL.replace(tolerance=1e-4))
    assert compute_max_difference(actual, op.solve(actual.problem), "price", SPOTS) < 2e-4


def test_a_digital_far_from_fellers_condition_does_not_flatten_into_a_constant():
    """A discounted constant has no residual, so an estimate from residuals alone would pass it."""
    problem = op.Problem(op.Heston(0.026, 2.8, 0.021, 0.76, -0.86, 0.024), op.Digital(100, 1))
    actual = SMALL.replace(iterations=90).fit(problem, [(65, 153), (0.09, 0.09)])
    error = compute_max_difference(actual, op.solve(problem), "price", *actual.arrays["probes"])
    assert error < 5e-3 and 0.5 < actual.error_estimate / error < 2


@pytest.mark.parametrize("bias", [-20, 20])
@pytest.mark.parametrize(
    "contract", [op.Digital(100, 1), op.Barrier(CALL, "down-and-out", 85)], ids=repr
)
def test_the_estimate_sees_a_network_that_swamps_its_form(contract, bias):
    actual = SMALL.replace(iterations=0).fit(op.Problem(MARKET, contract))
    actual.arrays[max(name for name in actual.arrays if name.startswith("weights"))][-1] = bias
    errors = actual.price(SPOTS) - op.price(MARKET, contract, SPOTS)
    assert np.linalg.norm(actual.estimated_error(SPOTS)) > np.linalg.norm(errors) / 2 > 0.1


def test_the_slopes_of_a_digitals_residual():
    domain, rng = (
        TrainingDomain(op.Problem(HESTON, op.Digital(100, 1)), None),
        np.random.default_rng(0),
    )
    ((fitted, _),) = training.iterate_rounds(ProbitAnsatz(domain, 1.0), SMALL, None, 0, rng)
    weights = fitted.weights + rng.normal(0, 0.3, len(fitted.weights))
    residuals = training.build_residuals(fitted, fitted.ansatz.sample_points(64, rng))
    perturbation = rng.normal(0, 1e-6, len(weights))
    change = (residuals(weights + perturbation) - residuals(weights - perturbation)) / 2
    np.testing.assert_allclose(perturbation @ residuals.linearize(weights)[1], change, rtol=1e-5)


def test_a_heston_knock_out_against_finite_differences():
    contract = op.Barrier(CALL, "down-and-out", 85)
    actual, expected = (
        op.price(HESTON, contract, [80, 90, 100, 120], 0.05, method=method)
        for method in (SMALL.replace(tolerance=1e-4), op.FiniteDifference(3e-4))
    )
    np.testing.assert_allclose(actual, expected, atol=3e-3)


@pytest.mark.parametrize(
    "problem",
    [op.examples.barles_soner(psi="exact"), op.Problem(COSTS.replace(psi="identity"), PUT)],
)
def test_transaction_costs_against_finite_differences(problem):
    actual, expected = op.solve(problem, SMALL.replace(tolerance=1e-3)), op.solve(problem)
    error = compute_max_difference(actual, expected, "price", *actual.arrays["probes"])
    assert error < 1.5e-3 and 0.5 < actual.error_estimate / error < 2


def test_a_problem_of_ones_own_is_solved_and_saved_without_its_code(tmp_path):
    def reference(spot, time):
        return np.exp(-time) * np.log(spot)

    problem = op.Problem(
        MARKET, op.Payoff(lambda spot: reference(spot, 2), 2), op.Domain(spot=(1, 3)),
        boundary=reference, source=lambda spot,
        time: 1.04 * reference(spot, time) - np.exp(-time) * (0.03 - 0.25**2 / 2),
    )  # fmt: skip
    op.solve(problem, SMALL).save(tmp_path / "own")
    spots, times = np.linspace(1, 3, 9), np.array([[0], [1.5]])
    prices = op.load(tmp_path / "own").price(spots, time=times)
    np.testing.assert_allclose(prices, reference(spots, times), atol=3e-5)


def test_a_call_takes_the_edge_prices_that_it_is_given():
    def edge(spot, time):
        return CALL.payoff([spot]) + 3 * (1 - time) ** 2

    problem = op.Problem(MARKET, CALL, op.Domain(spot=(50, 200)), boundary=edge)
    actual = op.solve(problem, SMALL.replace(tolerance=1e-4))
    assert (
        compute_max_difference(actual, op.solve(problem), "price", np.linspace(50, 200, 31)) < 2e-4
    )


def test_a_new_model_needs_no_hints():
    class Displaced(op.Model):
        def drift(self, state, time):
            return [0 * state[0]]

        def diffusion(self, state, time):
            return [[(0.15 * (state[0] + 50)) ** 2]]

    reference = op.price(op.BlackScholes(0.02, 0.15, 0.02), op.Call(150, 1), SPOTS + 50)
    actual = op.price(Displaced(rate=0.02), CALL, SPOTS, method=SMALL)
    np.testing.assert_allclose(actual, reference, atol=5e-4)


def test_prices_scale_with_the_strike_and_a_seed_fixes_them():
    method = SMALL.replace(iterations=5, tolerance=1e-2)
    small, again, large, other = (
        op.price(HESTON, op.Call(k, 1), k, 0.05, method=method.replace(seed=seed)) / k
        for k, seed in ((0.01, 0), (0.01, 0), (50_000, 0), (0.01, 1))
    )
    assert small == again == pytest.approx(large, rel=1e-8)
    assert small != pytest.approx(other, rel=1e-8)


def test_at_the_edges_of_the_domain_and_at_expiry():
    actual, exact = solved(HESTON, CALL), op.solve(op.Problem(HESTON, CALL))
    state = {"spot": [[0], [101], [actual.bounds[0][1]]], "variance": [0, 0.05]}
    for what in ("price", "delta", "gamma", "theta"):
        for time in (0, 1 - 1e-9, 1):
            ours_there, reference = (getattr(s, what)(**state, time=time) for s in (actual, exact))
            np.testing.assert_allclose(ours_there, reference, atol=0.02, err_msg=f"{what} {time}")


def test_too_few_iterations_raise_an_error():
    with pytest.raises(NotConvergedError, match="did not converge: after 2 iterations"):
        op.price(HESTON, CALL, 100, 0.05, method=op.GaussNewtonPinn(iterations=2))


def test_a_stuck_network_is_replaced_and_the_user_is_told(monkeypatch):
    optimisers = iter(
        [lambda residuals, weights, iterations: weights, training.create_levenberg_marquardt("cpu")]
    )
    monkeypatch.setattr(training, "create_levenberg_marquardt", lambda *_: next(optimisers))
    with pytest.warns(RestartWarning, match="afresh 1 time;"):
        actual = op.solve(op.Problem(CEV, PUT), SMALL)
    assert actual.details["restarts"] == 1
    assert compute_max_difference(actual, op.solve(actual.problem), "price", SPOTS) < 2e-5


def test_cuda_goes_through_torch(monkeypatch):
    devices = []

    def on_cpu_tensors(device):
        devices.append(device)
        return TorchNormalEquations("cpu")

    monkeypatch.setattr("optionpde.nn.normal_equations.TorchNormalEquations", on_cpu_tensors)
    monkeypatch.setattr("optionpde.gauss_newton.method.require_cuda", lambda: None)
    actual = op.solve(op.Problem(CEV, PUT), SMALL.replace(device="cuda"))
    assert devices == ["cuda"]
    assert compute_max_difference(actual, op.solve(actual.problem), "price", SPOTS) < 2e-5


@pytest.mark.skipif(not has_cuda(), reason="there is no GPU")
def test_on_a_gpu():
    actual = op.solve(op.Problem(HESTON, CALL), op.GaussNewtonPinn(device="cuda"))
    assert compute_max_difference(actual, op.solve(actual.problem), "price", SPOTS, 0.06) < 1e-6


class Rising(op.BlackScholes):
    def discount(self, state, time):
        return self.rate + 0.01 * time


BOX = op.Domain(spot=(50, 200))


@pytest.mark.parametrize(
    ("problem", "cause"),
    [
        (op.Problem(MARKET, op.American(PUT)), "American"),
        (op.Problem(op.BlackScholes(0, (0.2, 0.2)), op.Digital((1, 1), 1)), "several assets"),
        (op.Problem(MARKET.replace(sigma=0), CALL), "volatility of zero"),
        (op.Problem(Rising(0.01, 0.2), CALL), "rate or a dividend that varies"),
        (op.Problem(COSTS, op.Digital(100, 1)), "Digital together with a nonlinear model"),
        (op.Problem(COSTS, op.Barrier(CALL, "up-and-in", 120)), "Barrier together with"),
        (op.examples.barles_soner(), "ill-posed"),
        (op.Problem(HESTON, CALL, source=lambda *_: 1), "more than one state variable"),
        (op.Problem(MARKET, CALL, source=lambda *_: 1), "source with no boundary"),
        (op.Problem(MARKET, op.Payoff(np.sqrt, 1, (100,))), "Payoff with no domain"),
        (op.Problem(MARKET, op.Payoff(lambda s: abs(s - 99), 1), BOX), "function is not smooth"),
        (op.Problem(MARKET, CALL, BOX, boundary=lambda *_: 0), "meet the payoff"),
    ],
)
def test_what_no_form_covers_is_refused_by_name(problem, cause):
    with pytest.raises(ValueError, match=cause):
        op.solve(problem, op.GaussNewtonPinn())


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: op.GaussNewtonPinn(iterations=-1), "iterations"),
        (lambda: op.GaussNewtonPinn(tolerance=0), "tolerance"),
        (lambda: op.GaussNewtonPinn(points=10**7), "limit of 2 GB"),
        (lambda: solved(HESTON, CALL).price(100, 3), "variance 3 is outside"),
        (lambda: solved(MARKET, CALL).price(1e5), "spot 100000 is outside"),
        (lambda: solved(MARKET, CALL).variance_vega(100), "no variance"),
        (lambda: op.solve(op.Problem(MARKET, CALL)).estimated_error(100), "no estimated error"),
    ],
)
def test_bad_input_is_refused_by_name(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()


@pytest.mark.slow
def test_the_estimate_holds_over_twenty_years_of_wild_variance():
    problem = op.Problem(op.Heston(0.01, 0.3, 0.09, 1, 0.6), op.Call(100, 20))
    actual = op.GaussNewtonPinn().fit(problem, [(100, 100), (0.09, 0.09)])
    error = compute_max_difference(actual, op.solve(problem), "price", *actual.arrays["probes"])
    assert 0.5 < actual.error_estimate / error < 2


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::optionpde.gauss_newton.method.RestartWarning")
def test_outside_prices_are_met_or_refused(reference_cases):
    answered = 0
    for name, (model, contract, state, price, tolerance, size) in reference_cases.items():
        try:
            actual = op.price(model, contract, **state, method=op.GaussNewtonPinn())
        except ValueError as error:
            assert "GaussNewtonPinn" in str(error)
        else:
            assert abs(actual - price) <= tolerance + 1e-5 * size, name
            answered += 1
    assert answered >= 0.7 * len(reference_cases)


@pytest.mark.parametrize(
    ("problem", "spot"),
    [(op.examples.black_scholes(), 0.5), (op.examples.barles_soner(psi="exact"), 40)],
)
def test_a_solution_can_be_pickled_after_a_query(problem, spot):
    solution = SMALL.replace(iterations=1).fit(problem)
    expected = solution.price(spot)
    assert pickle.loads(pickle.dumps(solution)).price(spot) == expected
