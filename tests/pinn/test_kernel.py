"""The fused kernel against nested autograd, and autograd against PDEs typed out by hand."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from threading import Event

import numpy as np
import pytest
import torch

import optionpde as op
from optionpde.pinn import autograd, fused
from optionpde.pinn.collocation import Collocation
from optionpde.pinn.loss import build_equations
from optionpde.pinn.training import build_architecture
from optionpde.region import choose_region

THREE_ASSET_MODEL = op.BlackScholes(
    0.03, (0.2, 0.3, 0.4), 0.01, ((1, 0.5, -0.2), (0.5, 1, 0.1), (-0.2, 0.1, 1))
)


class CubicHeston(op.Heston):
    """Two state variables, a mixed derivative and a nonlinear residual all at once."""

    nonlinear = True

    def feedback(self, term, time_to_maturity):
        return term + 0.01 * time_to_maturity * term**3, 1 + 0.03 * time_to_maturity * term**2


PROBLEMS = {
    "source": op.examples.black_scholes(),
    "identity": op.examples.barles_soner(),
    "true psi": op.examples.barles_soner(psi="exact"),
    "heston": op.examples.heston(),
    "stretched": op.Problem(op.Heston(0.03, 2, 0.1, 0.5, -1, 0.02), op.Call(100, 2)),
    "three assets": op.Problem(THREE_ASSET_MODEL, op.Digital((90, 100, 110), 0.5)),
    "cubic": op.Problem(CubicHeston(0.03, 2, 0.1, 0.5, -0.6), op.Call(3, 1)),
}


def build_case(problem, points=333, **options):
    dimensions = len(problem.model.states)
    method = op.Pinn(terminal_points=37, boundary_points=70, **options).resolve_defaults(dimensions)
    collocation = Collocation(choose_region(problem, None, 4), method)
    network, rng = build_architecture(method, dimensions), np.random.default_rng(1)
    weights = network.initialize_weights(rng)
    weights += 0.05 * rng.standard_normal(len(weights))  # so that the biases count too
    return (
        network,
        collocation.normalization,
        collocation.build_loss_terms(collocation.sample_points(points, rng)),
        weights,
    )


def assert_agrees(problem, dtype, **options):
    network, normalization, terms, weights = build_case(problem, **options)
    weights, tolerance = weights.astype(dtype), 1e-10 if dtype == "float64" else 1e-5
    loss, gradient = autograd.make_objective(network, normalization, np.dtype(float), *terms)(
        weights.astype(float)
    )
    kernel = fused.make_objective(network, normalization, np.dtype(dtype), *terms)
    for _ in range(2):  # the second call finds the buffers as the first left them
        actual, actual_gradient = kernel(weights)
        assert actual == pytest.approx(loss, rel=tolerance)
        assert np.linalg.norm(actual_gradient - gradient) < tolerance * np.linalg.norm(gradient)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("network", ["dense", "residual"])
@pytest.mark.parametrize("name", PROBLEMS)
def test_loss_and_gradient_match_nested_autograd(name, network, dtype):
    assert_agrees(PROBLEMS[name], dtype, network=network)


@pytest.mark.parametrize(
    ("network", "width", "depth"),
    [
        ("dense", 1, 1),
        ("dense", 7, 2),
        ("dense", 64, 3),
        ("residual", 5, 3),
        ("residual", 9, 4),
        ("residual", 33, 8),
    ],
)
def test_any_width_and_depth(network, width, depth):
    assert_agrees(PROBLEMS["heston"], "float64", network=network, width=width, depth=depth)


def test_the_regularised_identity():
    steep = op.examples.barles_soner(cost=3)
    assert_agrees(steep, "float64", parabolic=True)
    plain, regularized = (
        build_case(steep, parabolic=flag)[2][0].feedback for flag in (False, True)
    )
    terms = np.linspace(-0.01, 0.01, 201)
    assert plain(terms, 0.5)[1].min() < -1 and regularized(terms, 0.5)[1].min() > -1e-12


def test_a_nonlinear_residual_in_several_chunks():
    assert_agrees(PROBLEMS["identity"], "float64", points=3000)


def test_saturated_units():
    network, normalization, terms, weights = build_case(
        PROBLEMS["source"], network="dense", depth=2
    )
    actual, expected = (
        b.make_objective(network, normalization, np.dtype(float), *terms)(40 * weights)
        for b in (fused, autograd)
    )
    assert actual[0] == pytest.approx(expected[0], rel=1e-10)


def test_a_nan_weight_is_not_hidden():
    network, normalization, terms, weights = build_case(PROBLEMS["source"], network="dense")
    weights[0] = np.nan
    assert np.isnan(
        fused.make_objective(network, normalization, np.dtype(float), *terms)(weights)[0]
    )


def compute_reference_residual(name, module, points):
    """The paper's equations, with its parameters, sharing no code with the models."""
    x = torch.tensor(points.T, requires_grad=True)

    def compute_gradient(values):
        return torch.autograd.grad(values.sum(), x, create_graph=True)[0].T

    u, s, t = module(x), x[:, 0], x[:, -1]
    u_s, *_, u_t = first = compute_gradient(u)
    u_ss = compute_gradient(u_s)[0]
    if name == "identity":
        variance = 0.2**2 * (1 + torch.exp(0.1 * (1 - t)) * 0.02**2 * s**2 * u_ss)
        return u_t + variance * s**2 * u_ss / 2 + 0.1 * s * u_s - 0.1 * u
    v, u_v = x[:, 1], first[1]
    u_sv, u_vv, _ = compute_gradient(u_v)
    diffusion_term = v * s**2 * u_ss / 2 + 0.8 * 0.3 * v * s * u_sv + 0.3**2 * v * u_vv / 2
    return u_t + diffusion_term + 0.03 * s * u_s + 2 * (0.2 - v) * u_v - 0.03 * u


@pytest.mark.parametrize("name", ["identity", "heston"])
def test_residual_is_the_papers_equation(name):
    network, normalization, (equations, _), weights = build_case(PROBLEMS[name])
    surface = fused.Network(network, normalization, weights)
    expected = (
        compute_reference_residual(name, surface.to_torch(), equations.points).detach().numpy()
    )
    actual = surface.compute_residuals(build_equations(PROBLEMS[name], equations.points))
    np.testing.assert_allclose(actual, expected, atol=1e-10 * np.abs(expected).max())


def test_derivatives_match_the_torch_module():
    network, normalization, (equations, _), weights = build_case(PROBLEMS["stretched"], points=3)
    surface = fused.Network(network, replace(normalization, asymptotic_delta=1.0), weights)
    point = equations.points[:, :1]
    hessian = torch.autograd.functional.hessian(surface.to_torch(), torch.tensor(point[:, 0]))
    gradient = torch.autograd.functional.jacobian(surface.to_torch(), torch.tensor(point[:, 0]))
    for i in range(3):
        assert surface(point, (i,))[0] == pytest.approx(gradient[i].item(), rel=1e-10)
        assert surface(point, (0, i))[0] == pytest.approx(hessian[0, i].item(), rel=1e-8)


@pytest.mark.slow
@pytest.mark.skipif(os.uname().machine != "x86_64", reason="names x86 processors")
@pytest.mark.parametrize(("cpu", "features"), [("haswell", "+avx,+avx2,+fma"), ("x86-64", "+sse2")])
def test_on_narrower_registers(cpu, features, tmp_path):
    target = {
        "NUMBA_CPU_NAME": cpu,
        "NUMBA_CPU_FEATURES": features,
        "NUMBA_CACHE_DIR": str(tmp_path),
    }
    command = [sys.executable, "-m", "pytest", "-q", __file__, "-k", "nested_autograd or any_width"]
    subprocess.run(command, env=os.environ | target, check=True)


@pytest.mark.parametrize("example", ["black_scholes", "barles_soner"])
def test_the_partitioned_objective_is_the_plain_one_on_any_number_of_threads(example):
    run = op.Pinn(device="cpu").build_training(getattr(op.examples, example)())
    arguments = run.network, run.collocation.normalization, run.dtype, *run.begin_round()
    expected_loss, expected_gradient = fused.make_objective(*arguments)(run.weights)
    loss, gradient = fused.make_partitioned_objective(*arguments)(run.weights)
    assert loss == pytest.approx(expected_loss, rel=1e-6)
    assert np.linalg.norm(gradient - expected_gradient) < 1e-5 * np.linalg.norm(expected_gradient)
    with ThreadPoolExecutor(2) as pool:
        threaded = fused.make_partitioned_objective(*arguments, pool)(run.weights)
    assert threaded[0] == loss
    assert np.array_equal(threaded[1], gradient)


def test_the_calling_thread_evaluates_the_parts_that_a_busy_pool_has_not_started():
    run = op.Pinn(device="cpu", fixed_points=9000).build_training(op.examples.black_scholes())
    arguments = run.network, run.collocation.normalization, run.dtype, *run.begin_round()
    expected = fused.make_partitioned_objective(*arguments)(run.weights)
    release = Event()
    with ThreadPoolExecutor(1) as pool:
        blocker = pool.submit(release.wait, timeout=30)
        actual = fused.make_partitioned_objective(*arguments, pool)(run.weights)
        release.set()
    assert blocker.result()  # False if the evaluation waited for the timeout
    assert actual[0] == expected[0]
    assert np.array_equal(actual[1], expected[1])
