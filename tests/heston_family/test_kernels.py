"""The compiled formulas, against SciPy, mpmath and autograd."""

import mpmath
import numpy as np
import pytest
import torch
from numba import njit
from scipy.special import exprel

import optionpde as op
from optionpde._numba.simd import load, store, zero_rows
from optionpde.heston_family import features
from optionpde.heston_family.ranges import PARAMETERS
from optionpde.heston_family.time_value import compute_time_value
from optionpde.nn.backends.numba.elementary import tanh


@njit
def apply_row_functions(rows):
    store(rows, 0, tanh(load(rows, 0)))
    store(rows, 1, exprel(load(rows, 1)))
    store(rows, 2, compute_time_value(load(rows, 2), load(rows, 3)))


@pytest.mark.parametrize("seed", range(8))
def test_functions_of_a_row(seed):
    rng, rows = np.random.default_rng(seed), zero_rows(4, np.dtype(float))
    count = rows.shape[1]
    rows[0] = rng.normal(size=count) * 10 ** rng.uniform(-3, 3, count)
    rows[1] = np.where(np.arange(count) % 2, -100, 10) * 10 ** rng.uniform(-8, 0, count)
    rows[3] = 10 ** rng.uniform(-2.5, 0.6, count)
    rows[2] = rows[3] * rng.uniform(-10, 10, count)
    arguments = rows.copy()
    apply_row_functions(rows)
    np.testing.assert_allclose(rows[0], np.tanh(arguments[0]), rtol=0, atol=2e-15)
    np.testing.assert_allclose(rows[1], exprel(arguments[1]), rtol=1e-14)
    with mpmath.workdps(40):
        for actual, x, deviation in zip(rows[2], *map(mpmath.matrix, arguments[2:]), strict=True):
            side, upper = 1 if x < 0 else -1, x / deviation + deviation / 2
            probabilities = mpmath.ncdf(side * upper), mpmath.ncdf(side * (upper - deviation))
            assert (
                abs(actual / (side * (mpmath.exp(x) * probabilities[0] - probabilities[1])) - 1)
                < 1e-9
            )


def test_volatilities_and_gradients_agree_with_autograd(monkeypatch):
    family, rng = op.HestonFamily.shipped(), np.random.default_rng(0)
    parameter_sets = family.ranges.interpolate(rng.random((6, 77)))  # two tiles and a part
    x = rng.uniform(-2, 2, 77) * np.sqrt(parameter_sets[[0, 2]].min(axis=0) * parameter_sets[-1])
    query = dict(zip(PARAMETERS, parameter_sets, strict=False), spot=np.exp(x), rate=0)
    actual = family.implied_volatility(1, parameter_sets[-1], **query)
    derivatives = family.volatility_gradient(1, parameter_sets[-1], **query)

    monkeypatch.setattr(features, "sqrt", torch.sqrt)
    monkeypatch.setattr(features, "exprel", lambda x: torch.expm1(x) / x)
    variables = torch.tensor(parameter_sets, requires_grad=True)
    mean, inputs = features.compute_features(torch.tensor(x), *variables)
    (scale, shift), flat, start = torch.tensor(family.scaling), torch.tensor(family.weights), 0
    hidden = torch.stack(inputs, dim=1) * scale + shift
    for outputs, fan_in in family.architecture.layer_shapes:
        matrix = flat[start : (start := start + outputs * fan_in)].reshape(outputs, fan_in)
        raw = hidden @ matrix.T + flat[start : (start := start + outputs)]
        hidden = torch.tanh(raw)
    expected = torch.sqrt(mean * torch.exp(raw[:, 0]) / variables[-1])
    expected.sum().backward()
    np.testing.assert_allclose(actual, expected.detach(), rtol=1e-11)
    np.testing.assert_allclose(
        list(derivatives.values()), variables.grad[:5], rtol=1e-8, atol=1e-10
    )
