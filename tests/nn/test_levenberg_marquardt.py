"""Levenberg–Marquardt against MINPACK, on both implementations of the normal equations."""

import numpy as np
import pytest
from scipy.optimize import least_squares

from optionpde.nn.levenberg_marquardt import LevenbergMarquardt
from optionpde.nn.normal_equations import ScipyNormalEquations, TorchNormalEquations


class ExponentialFit:
    """Two exponentials fitted to noisy data."""

    times = np.linspace(0, 4, 40)
    data = 2 * np.exp(-times) + np.exp(-5 * times) + np.random.default_rng(0).normal(0, 0.01, 40)

    def __call__(self, w):
        return w[:2] @ np.exp(-np.outer(w[2:], self.times)) - self.data

    def linearize(self, w):
        terms = np.exp(-np.outer(w[2:], self.times))
        jacobian = np.vstack([terms, -w[:2, None] * self.times * terms])
        return self(w), np.pad(jacobian, ((0, 0), (0, 8)))


@pytest.mark.parametrize("max_corrections", [0, 8])
@pytest.mark.parametrize(
    "create_equations", [ScipyNormalEquations, lambda: TorchNormalEquations("cpu")]
)
def test_levenberg_marquardt_finds_minpacks_minimum(create_equations, max_corrections):
    problem, weights = ExponentialFit(), np.array([1.0, 1.0, 0.3, 2.0])
    expected = least_squares(problem, weights, method="lm", xtol=1e-14, ftol=1e-14)
    optimizer = LevenbergMarquardt(create_equations(), max_corrections)
    for _ in range(30):
        weights, loss = optimizer.step(problem, weights)
    np.testing.assert_allclose(weights, expected.x, rtol=1e-6)
    assert loss == pytest.approx(2 * expected.cost)


@pytest.mark.parametrize(
    "create_equations", [ScipyNormalEquations, lambda: TorchNormalEquations("cpu")]
)
def test_an_indefinite_matrix_is_reported(create_equations):
    equations = create_equations()
    equations.load(np.ones((3, 8)))
    assert equations.factorize(1e-3) and not equations.factorize(-1e-3)


@pytest.mark.parametrize(
    "create_equations", [ScipyNormalEquations, lambda: TorchNormalEquations("cpu")]
)
def test_a_step_with_an_offset_solves_the_augmented_least_squares_problem(create_equations):
    rng, damping = np.random.default_rng(0), 0.3
    jacobian, residuals, offset = rng.normal(size=(4, 8)), rng.normal(size=8), rng.normal(size=4)
    matrix = np.vstack([jacobian.T, damping**0.5 * np.eye(4)])
    expected = np.linalg.lstsq(matrix, -np.r_[residuals, damping**0.5 * offset])[0]
    equations = create_equations()
    equations.load(jacobian)
    assert equations.factorize(damping)
    np.testing.assert_allclose(equations.solve(residuals, offset), expected)


class CurvedValley:
    """A narrow valley along y = sin(x), whose minimum is zero at x = 6."""

    def __call__(self, w):
        return np.array([1e4 * (w[1] - np.sin(w[0])), w[0] - 6])

    def linearize(self, w):
        return self(w), np.array([[-1e4 * np.cos(w[0]), 1], [1e4, 0]])


def test_corrections_follow_a_curved_valley_in_fewer_iterations():
    def count_iterations(max_corrections):
        optimizer, weights = (
            LevenbergMarquardt(ScipyNormalEquations(), max_corrections),
            np.zeros(2),
        )
        for iteration in range(1, 500):
            weights, loss = optimizer.step(CurvedValley(), weights)
            if loss < 1e-12:
                np.testing.assert_allclose(weights, [6, np.sin(6)], atol=1e-6)
                return iteration
        pytest.fail("did not converge")

    assert count_iterations(8) < count_iterations(0) / 2
