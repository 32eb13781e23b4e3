import numpy as np
import pytest

import optionpde as op
from optionpde.book.chapters.barles_soner import measure_self_convergence
from optionpde.models.barles_soner import exact_psi

BUTTERFLY = op.Butterfly((30, 40, 50), 1)


def test_psi_solves_its_own_equation():
    assert exact_psi([0.02, -0.02, -1, 0]) == pytest.approx([0.432, -0.296, -0.706, 0], abs=5e-4)
    x = np.concatenate([np.logspace(-6, 3, 30), -np.logspace(-6, 3, 30)])
    psi, slope = exact_psi(x), (exact_psi(1.0001 * x) - exact_psi(0.9999 * x)) / (0.0002 * x)
    np.testing.assert_allclose(slope, (psi + 1) / (2 * np.sqrt(x * psi) - x), rtol=1e-5)


def test_the_butterfly_matches_an_independent_implicit_solver():
    assert op.price(op.BarlesSoner(0.1, 0.2, 0.02), BUTTERFLY, 40) == pytest.approx(4.858, abs=1e-3)


@pytest.mark.parametrize(
    ("psi", "costs", "power"), [("exact", (1e-6, 1e-5), 2 / 3), ("identity", (1e-3, 2e-3), 2)]
)
def test_it_tends_to_black_scholes_at_the_right_rate(psi, costs, power):
    free = op.price(op.BlackScholes(0.1, 0.2), BUTTERFLY, 40)
    models = [op.BarlesSoner(0.1, 0.2, cost, psi) for cost in (0, *costs)]
    gaps = [op.price(m, BUTTERFLY, 40, method=op.FiniteDifference(1e-5)) - free for m in models]
    assert abs(gaps[0]) < 1e-5
    assert np.log(gaps[2] / gaps[1]) / np.log(costs[1] / costs[0]) == pytest.approx(power, rel=0.1)


@pytest.mark.parametrize("psi", ["exact", pytest.param("identity", marks=pytest.mark.slow)])
def test_the_books_reference_has_converged(psi):
    assert 0 < measure_self_convergence(op.examples.barles_soner(psi=psi)) < 1e-5
