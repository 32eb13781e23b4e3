"""A method solves what it declares, so a new contract or model is never priced as an old one."""

import numpy as np
import pytest

import optionpde as op

MODEL, CALL = op.BlackScholes(0.03, 0.2), op.Call(100, 1)
METHODS = [
    None, op.Exact(), op.FiniteDifference(), op.MonteCarlo(), op.Pinn(), op.GaussNewtonPinn(),
    op.Nnlci(),
]  # fmt: skip


class AsianCall(op.Call):
    fixing_count: int = 12


class DiscreteBarrier(op.Barrier):
    pass


class JumpDiffusion(op.BlackScholes):
    @property
    def equation(self):
        return "jump-diffusion"


@pytest.mark.parametrize("method", METHODS, ids=lambda method: type(method).__name__)
@pytest.mark.parametrize(
    ("model", "contract", "cause"),
    [
        (MODEL, AsianCall(100, 1), "the contract AsianCall"),
        (MODEL, op.Barrier(AsianCall(100, 1), "down-and-in", 90), "the contract AsianCall"),
        (MODEL, DiscreteBarrier(CALL, "down-and-out", 90), "the contract DiscreteBarrier"),
        (JumpDiffusion(0.03, 0.2), op.Digital(100, 1), "a jump-diffusion model"),
    ],
)
def test_an_undeclared_problem_is_refused_by_name(model, contract, cause, method):
    with pytest.raises(ValueError, match=f"cannot solve {cause}"):
        op.price(model, contract, 100, method=method)


@pytest.mark.parametrize("method", [op.GaussNewtonPinn(), op.Nnlci()])
def test_a_network_that_scales_by_the_strike_refuses_zero(method):
    with pytest.raises(ValueError, match="a strike of zero"):
        op.price(MODEL, op.Digital(0, 1), 100, method=method)


@pytest.mark.parametrize("method", [op.FiniteDifference(), op.MonteCarlo(sobol=True)])
def test_a_call_with_a_strike_of_zero_is_the_forward(method):
    actual = op.price(MODEL.replace(dividend=0.05), op.Call(0, 1), 80, method=method)
    assert actual == pytest.approx(80 * np.exp(-0.05), abs=4e-3)
