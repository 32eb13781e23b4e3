import numpy as np
import pytest

import optionpde as op

CALL = op.Call(100, 1)
ONE, HESTON = op.BlackScholes(0.05, 0.3, 0.02), op.Heston(0.03, 1.5, 0.06, 0.6, -0.7)
THREE = op.Problem(op.BlackScholes(0.03, (0.2, 0.3, 0.4), 0, 0.4), op.Digital((100,) * 3, 1, 100))
CASES = {
    "three assets": (THREE, [(100, 105, 95)]),
    "knock-out": (op.Problem(ONE, op.Barrier(CALL, "up-and-out", 140, rebate=3)), [100]),
    "knock-in": (op.Problem(ONE, op.Barrier(CALL, "down-and-in", 90)), [100]),
    "cev": (op.Problem(op.CEV(0.02, 3, 1), op.Put(100, 1)), [100]),
    "heston barrier": (op.Problem(HESTON, op.Barrier(CALL, "down-and-out", 90)), [100, 0.05]),
}


@pytest.mark.parametrize("sobol", [False, True])
@pytest.mark.parametrize("name", CASES)
def test_within_four_standard_errors(name, sobol):
    problem, state = CASES[name]
    simulated = op.solve(problem, op.MonteCarlo(paths=1 << 14, sobol=sobol))
    truth, error = (
        op.price(problem.model, problem.contract, *state),
        simulated.standard_error(*state),
    )
    assert abs(simulated.price(*state) - truth) < 4 * error < 0.1 * truth


@pytest.mark.parametrize("sobol", [False, True])
def test_the_standard_error_is_the_spread_between_seeds(sobol):
    runs = [op.solve(THREE, op.MonteCarlo(4096, sobol, seed)) for seed in range(60)]
    prices, errors = np.array([(r.price([100] * 3), r.standard_error([100] * 3)) for r in runs]).T
    assert prices.std() == pytest.approx(errors.mean(), rel=0.3)


def test_greeks_next_to_a_barrier():
    problem = op.Problem(ONE, op.Barrier(CALL, "down-and-out", 90))
    simulated, exact = op.solve(problem, op.MonteCarlo(1 << 18, sobol=True)), op.solve(problem)
    assert simulated.delta(90.1) == pytest.approx(exact.delta(90.1), rel=0.01)
    assert simulated.theta(110) == pytest.approx(exact.theta(110), rel=0.02)
