import numpy as np
import pytest
import torch
from scipy.optimize import minimize, rosen, rosen_der

from optionpde.nn.optimizers import run_adam, run_lbfgs

START = np.linspace(-1.2, 0.5, 30)


def rosenbrock(x):
    return float(rosen(x)), rosen_der(x)


def run_torch_optimizer(create_optimizer, steps):
    x = torch.tensor(START, requires_grad=True)
    optimizer = create_optimizer([x])

    def closure():
        loss, gradient = rosenbrock(x.detach().numpy())
        x.grad = torch.tensor(gradient)
        return loss

    for _ in range(steps):
        optimizer.step(closure)
    return x.detach().numpy()


def test_adam_takes_torchs_steps():
    expected = run_torch_optimizer(lambda x: torch.optim.Adam(x, 1e-2), 200)
    np.testing.assert_allclose(run_adam(rosenbrock, START, 200, 1e-2), expected, rtol=1e-9)


def test_a_fixed_step_is_torchs_lbfgs():
    expected = run_torch_optimizer(lambda x: torch.optim.LBFGS(x, 1e-3, 40, 100, history_size=7), 1)
    np.testing.assert_allclose(
        run_lbfgs(rosenbrock, START, 40, 7, 1e-3).weights, expected, rtol=1e-7
    )


@pytest.mark.parametrize("history_size", [5, 50])
def test_lbfgs_converges_as_fast_as_scipys(history_size):
    options = {"maxcor": history_size, "ftol": 1e-16, "gtol": 1e-9}
    expected = minimize(rosenbrock, START, jac=True, method="L-BFGS-B", options=options)
    actual = run_lbfgs(rosenbrock, START, round(1.2 * expected.nit), history_size)
    np.testing.assert_allclose(actual.weights, expected.x, atol=1e-6)
    assert actual.evaluations < 1.5 * expected.nfev


def test_the_line_search_backtracks_from_nan():
    def bounded_objective(x):
        return (float((x - 3) @ (x - 3)) if x.max() < 3.5 else np.nan), 2 * (x - 3)

    np.testing.assert_allclose(run_lbfgs(bounded_objective, np.full(2, -400.0), 50, 5).weights, 3)
