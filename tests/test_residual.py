"""`Solution.compute_residual`, for each method."""

from dataclasses import replace

import numpy as np
import pytest

import optionpde as op

MODEL = op.BlackScholes(rate=0.05, sigma=0.2)
PROBLEM = op.Problem(MODEL, op.Put(100, 1))
SPOTS, TIMES = np.array([[90.0], [100.0], [115.0]]), np.array([0.0, 0.5])


def test_the_exact_solution_has_a_residual_under_another_model_only():
    solution = op.solve(PROBLEM)
    assert np.abs(solution.compute_residual(SPOTS, time=TIMES)).max() < 1e-6
    other = replace(solution, problem=PROBLEM.replace(model=MODEL.replace(sigma=0.3)))
    other.__dict__["surface"] = solution.surface
    expected = (0.3**2 - 0.2**2) / 2 * SPOTS**2 * solution.gamma(SPOTS, time=TIMES)
    np.testing.assert_allclose(other.compute_residual(SPOTS, time=TIMES), expected, rtol=1e-6)


def test_the_finite_difference_residual_falls_with_the_mesh_size():
    coarse, fine = (
        op.solve(PROBLEM, op.FiniteDifference(nodes=count, steps=count)) for count in (41, 321)
    )
    coarse, fine = (np.abs(one.compute_residual(SPOTS, time=TIMES)).max() for one in (coarse, fine))
    assert fine < min(coarse / 10, 1e-2)


@pytest.mark.parametrize(
    "method",
    [
        op.Pinn(rounds=1, adam_steps=10, lbfgs_steps=0),
        op.GaussNewtonPinn(iterations=2, points=100, volatility_factor=1.5),
    ],
)
def test_a_networks_residual_is_the_pde_of_its_greeks(method):
    solution = method.fit(PROBLEM)
    price, delta, gamma, theta = (
        getattr(solution, name)(SPOTS, time=TIMES) for name in ("price", "delta", "gamma", "theta")
    )
    expected = theta + 0.02 * SPOTS**2 * gamma + 0.05 * (SPOTS * delta - price)
    np.testing.assert_allclose(solution.compute_residual(SPOTS, time=TIMES), expected, rtol=1e-6)
    assert solution.compute_residual(spot=100, time=0.5) == pytest.approx(expected[1, 1])


@pytest.mark.parametrize("kind", ["down-and-out", "down-and-in"])
def test_a_barrier_has_a_residual_on_both_sides(kind):
    solution = op.solve(PROBLEM.replace(contract=op.Barrier(PROBLEM.contract, kind, 95, 1.0)))
    assert np.abs(solution.compute_residual(SPOTS, time=0.5)).max() < 1e-6


@pytest.mark.parametrize(
    ("contract", "method", "time", "message"),
    [
        (PROBLEM.contract, op.MonteCarlo(), 0.5, "MonteCarlo has no PDE residual"),
        (op.American(PROBLEM.contract), op.FiniteDifference(nodes=41), 0.5, "early exercise"),
        (PROBLEM.contract, None, 1.0, "before the maturity"),
        (PROBLEM.contract, None, 2.0, "time 2 is outside"),
    ],
)
def test_an_undefined_residual_is_refused(contract, method, time, message):
    solution = op.solve(PROBLEM.replace(contract=contract), method)
    with pytest.raises(ValueError, match=message):
        solution.compute_residual(100, time=time)
