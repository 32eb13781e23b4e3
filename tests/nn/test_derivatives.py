"""`Taylor` and `Mlp` against autograd."""

import numpy as np
import pytest
import torch
from scipy.special import exprel, ndtr

from optionpde.nn.architecture import Architecture
from optionpde.nn.least_squares import Residuals
from optionpde.nn.mlp import Mlp
from optionpde.nn.taylor import make_variables

NUMPY = dict(vars(np), ndtr=ndtr, exprel=exprel)
TORCH = dict(vars(torch), ndtr=torch.special.ndtr, exprel=lambda x: torch.expm1(x) / x)


def formula(f, a, b):
    first = f["arcsinh"](a * b - 1) / f["sqrt"](b + a**2) + f["ndtr"](2 - a / b) * b**-1.5
    second = f["exprel"](a - b) * f["tanh"](a) - f["log"](b) * f["sinh"](-a) + 3 / f["exp"](a)
    return first * second + f["maximum"](a, b) ** a


def compute_torch_channels(function, points, along, second_order, first_order):
    """`function` takes rows of points. Every derivative here is by autograd."""
    points = torch.tensor(points, requires_grad=True)

    def derivative(values, direction):
        gradient = torch.autograd.grad(values.sum(), points, create_graph=True)[0]
        return (gradient * torch.tensor(direction)).sum(dim=0)

    value = function(points)
    last = derivative(value, along) + sum(derivative(derivative(value, d), d) for d in second_order)
    return torch.stack(
        [value, *(derivative(value, d) for d in (*second_order, *first_order)), last]
    )


@pytest.mark.parametrize("seed", range(3))
def test_taylor_channels_agree_with_autograd(seed):
    rng = np.random.default_rng(seed)
    points, (along, *second_order, first_order) = (
        rng.uniform(0.5, 2, (2, 50)),
        rng.normal(size=(4, 2, 50)),
    )
    actual = formula(NUMPY, *make_variables(points, along, second_order, [first_order]))
    expected = compute_torch_channels(
        lambda p: formula(TORCH, *p), points, along, second_order, [first_order]
    )
    np.testing.assert_allclose(actual.channels, expected.detach(), rtol=1e-8, atol=1e-9)


@pytest.mark.parametrize(("inputs", "width", "depth"), [(2, 5, 1), (5, 8, 2), (9, 6, 3)])
def test_jacobian_and_gradient_agree_with_autograd(inputs, width, depth):
    rng, architecture = np.random.default_rng(inputs), Architecture(inputs, width, depth)
    points, along, *second_order, first_order = rng.normal(size=(5, inputs, 37))
    weights = rng.normal(0, 0.5, architecture.weight_count)
    scaling, cotangents = rng.normal(size=(2, inputs)), rng.normal(size=(5, 37))
    flat = torch.tensor(weights, requires_grad=True)

    def network(rows):
        hidden, start = torch.tensor(scaling[0]) * rows.T + torch.tensor(scaling[1]), 0
        for outputs, fan_in in architecture.layer_shapes:
            matrix = flat[start : (start := start + outputs * fan_in)].reshape(outputs, fan_in)
            raw = hidden @ matrix.T + flat[start : (start := start + outputs)]
            hidden = torch.tanh(raw)
        return raw[:, 0]

    channels = compute_torch_channels(network, points, along, second_order, [first_order])
    values = (channels * torch.tensor(cotangents)).sum(dim=0)
    expected = np.array([torch.autograd.grad(v, flat, retain_graph=True)[0] for v in values]).T
    mlp = Mlp.from_taylor(
        architecture, make_variables(points, along, second_order, [first_order]), scaling
    )
    np.testing.assert_allclose(mlp(weights).channels, channels.detach(), atol=1e-12)
    actual = mlp.compute_jacobian(weights, cotangents)
    np.testing.assert_allclose(actual[:, :37], expected, atol=1e-11)
    assert not actual[:, 37:].any()
    residuals = Residuals(mlp, lambda c: ((c * cotangents).sum(axis=0), cotangents), np.ones(37))
    gradient = residuals.make_objective()(weights)[1]
    np.testing.assert_allclose(gradient, 2 * expected @ values.detach().numpy(), atol=1e-9)
