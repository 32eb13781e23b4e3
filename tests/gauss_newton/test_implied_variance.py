"""The PDE in the implied variance, against the residual of Black's price."""

import numpy as np

import optionpde as op
from optionpde.analytic.black import compute_black_price
from optionpde.gauss_newton.implied_variance import compute_variance_scales, make_variance_residual
from optionpde.nn.architecture import Architecture
from optionpde.nn.least_squares import Residuals
from optionpde.nn.mlp import Mlp, compute_standardization
from optionpde.nn.taylor import normal_pdf
from optionpde.pinn.loss import build_equations
from optionpde.pinn.residual import PdeOperator


def test_variance_residual_is_the_residual_over_vega_with_parameters_by_point():
    rng = np.random.default_rng(0)
    ranges = {"kappa": (0.5, 4), "theta": (0.02, 0.2), "xi": (0.1, 1), "rho": (-0.9, 0.5)}
    parameters = {name: rng.uniform(*span, 64) for name, span in ranges.items()}
    model = op.Heston.model_construct(rate=0.0, dividend=0.0, **parameters)
    problem = op.Problem.model_construct(model=model, contract=op.Call(1, 1))
    operator = PdeOperator(
        build_equations(problem, rng.uniform([0.8, 0, 0], [1.2, 0.3, 0.8], (64, 3)).T)
    )
    spot, variance, time = operator.variables
    x, arguments = np.log(spot), ([variance], 1 - time, 1.0)
    inputs, expected = model.smile_inputs(1.0, x, *arguments), model.total_variance(1.0, *arguments)
    architecture = Architecture(len(inputs), 8, 2)
    mlp = Mlp.from_taylor(architecture, inputs, compute_standardization(inputs))
    weights = architecture.initialize_with_zero_head(rng)
    weights += rng.normal(0, 0.1, len(weights))

    w = expected * np.exp(mlp(weights))
    vega = normal_pdf(x.value / w.value**0.5 - w.value**0.5 / 2) / (2 * w.value**0.5)
    scales = compute_variance_scales(x, w.value, 1 - time.value, 1.0)
    residuals = Residuals(mlp, make_variance_residual(x, expected), scales)
    for sign in (1, -1):
        direct = operator(compute_black_price(x, w, sign).channels)[0]
        np.testing.assert_allclose(residuals(weights) * vega / scales, direct, atol=1e-13)

    perturbation = rng.normal(0, 1e-6, len(weights))
    change = (residuals(weights + perturbation) - residuals(weights - perturbation)) / 2
    np.testing.assert_allclose(perturbation @ residuals.linearize(weights)[1], change, atol=1e-13)
