"""A domain truncates a problem only if the problem has a boundary."""

import numpy as np
import pytest

import optionpde as op

MODEL, HESTON = op.BlackScholes(0.03, 0.2), op.Heston(0.05, 2, 0.04, 0.4, -0.7)
NARROW = op.Domain(spot=(80, 120))


@pytest.mark.parametrize(
    ("contract", "expected"),
    [
        (op.American(op.Put(100, 1)), 6.742990),  # QuantLib's QdFpAmericanEngine
        (op.Call(100, 1), 9.413403),
        (op.Barrier(op.Call(100, 1), "up-and-out", 140), None),
        (op.Barrier(op.Put(100, 1), "down-and-in", 70), None),
    ],
)
def test_a_domain_does_not_change_the_price(contract, expected):
    solution = op.solve(op.Problem(MODEL, contract, NARROW), op.FiniteDifference())
    expected = expected or op.price(MODEL, contract, 100)
    assert solution.price(100) == pytest.approx(expected, abs=5e-5)
    with pytest.raises(ValueError, match="spot 121 is outside"):
        solution.price(121)


def test_a_variance_range_does_not_change_the_price():
    problem = op.Problem(HESTON, op.Put(100, 1), op.Domain(spot=(90, 110), variance=(0.03, 0.05)))
    actual, expected = (op.solve(problem, method) for method in (op.FiniteDifference(), op.Exact()))
    corners = [90, 110], [[0.03], [0.05]]
    np.testing.assert_allclose(actual.price(*corners), expected.price(*corners), atol=1e-3)


def test_limits_truncate_the_problem():
    def compute_limits(spot, time):
        return np.maximum(spot - 100 * np.exp(-0.03 * (1 - time)), 0)

    named, explicit = (
        op.solve(
            op.Problem(MODEL, op.Call(100, 1), NARROW, boundary=boundary), op.FiniteDifference()
        )
        for boundary in ("limits", compute_limits)
    )
    assert named.price(100) == pytest.approx(explicit.price(100), abs=1e-9)
    assert op.solve(named.problem).price(100) == named.price(100)  # no formula applies
    assert named.price(100) < op.price(MODEL, op.Call(100, 1), 100) - 0.3


def test_boundary_values_integrate_a_varying_rate():
    class RisingRate(op.BlackScholes):
        def discount(self, state, time):
            return 0.06 * time

    problem = op.Problem(RisingRate(0, 0.25), op.Put(100, 2), op.Domain(spot=(40, 250)))
    expected = op.price(op.BlackScholes(0.06, 0.25), op.Put(100, 2), 41)
    assert op.solve(problem).price(41) == pytest.approx(expected, abs=5e-4)
    on_edge = op.solve(problem.replace(boundary="limits")).price(40, time=1)
    assert on_edge == pytest.approx(100 * np.exp(-0.09) - 40, abs=1e-9)


def test_a_mean_reverting_spot_has_no_boundary_formula():
    class ExponentialOrnsteinUhlenbeck(op.Model):
        def drift(self, state, time):
            return [(2 * np.log(110 / state[0]) + 0.045) * state[0]]

        def diffusion(self, state, time):
            return [[(0.3 * state[0]) ** 2]]

    variance, spots = 0.09 * (1 - np.exp(-4)) / 4, np.array([40, 100, 250])
    forwards = 110 * (spots / 110) ** np.exp(-2) * np.exp(variance / 2)
    expected = op.price(op.BlackScholes(0.03, variance**0.5, 0.03), op.Call(100, 1), forwards)
    actual = op.price(ExponentialOrnsteinUhlenbeck(0.03), op.Call(100, 1), spots)
    np.testing.assert_allclose(actual, expected, atol=5e-4)
