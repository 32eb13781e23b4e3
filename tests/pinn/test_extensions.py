"""A user's sampler, torch network and callback."""

import subprocess
import sys
from copy import deepcopy

import numpy as np
import pytest
import torch
from torch import nn

import optionpde as op
from optionpde.pinn import training
from optionpde.pinn.autograd import TorchMlp
from optionpde.spec import holds_user_code

CEV = op.examples.cev()
SPOTS = np.linspace(*CEV.ranges[0], 7)[1:-1]
TINY = op.Pinn(
    rounds=3, adam_steps=5, lbfgs_steps=5, fixed_points=60, movable_points=20, candidates=500,
    terminal_points=30, boundary_points=30, dtype="float64", width=8, depth=3,
)  # fmt: skip


def select_as_am_pirn(candidates, residuals, point_count, rng):
    return np.argsort(rng.exponential(size=len(residuals)) / residuals**2)[:point_count]


def build_module(input_count=2, output_count=1, activation=nn.Tanh):
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(input_count, 8), activation(), nn.Linear(8, output_count))


@pytest.fixture
def forbid_training(monkeypatch):
    monkeypatch.setattr(training, "minimize", lambda *_: pytest.fail("training started"))


def test_a_restatement_of_the_sampler_reproduces_the_built_in_run():
    actual = TINY.replace(sampler=select_as_am_pirn).fit(CEV)
    assert actual.method.backend == "fused"
    np.testing.assert_array_equal(actual.arrays["weights"], TINY.fit(CEV).arrays["weights"])


def test_the_sampler_sees_the_last_rounds_residuals_and_sets_the_points():
    calls, solutions = [], []

    def select_first(candidates, residuals, point_count, rng):
        calls.append((candidates.copy(), residuals))
        candidates[:] = np.nan
        return list(range(point_count))

    method = TINY.replace(sampler=select_first, callback=lambda _, one: solutions.append(one))
    final = method.fit(CEV)
    assert len(calls) == 2
    candidates, residuals = calls[-1]
    expected = solutions[1].compute_residual(candidates[:, 0], time=candidates[:, 1])
    np.testing.assert_allclose(residuals, np.abs(expected))
    np.testing.assert_allclose(final.arrays["movable"], candidates[:20].T, rtol=1e-6)


@pytest.mark.parametrize(
    ("result", "message"),
    [
        (np.arange(499), r"500 integer indices.*shape \(499,\)"),
        (np.zeros((500, 2)), r"shape \(500, 2\)"),
        (np.arange(500.0), "type float64"),
        (np.ones(500, bool), "type bool"),
        (np.arange(500) - 1, "index -1 is out of range"),
        (np.full(500, 100_000), "index 100000 is out of range"),
        (None, "returned None"),
    ],
)
def test_a_bad_sampler_is_refused_before_training(result, message, forbid_training):
    with pytest.raises(ValueError, match=message):
        op.solve(CEV, op.Pinn(sampler=lambda *_: result))


def test_the_trial_call_of_the_sampler_does_not_change_the_run(monkeypatch):
    monkeypatch.setattr("optionpde.pinn.method.SAMPLER_CHECK_SECONDS", 0)
    actual = TINY.replace(sampler=select_as_am_pirn).fit(CEV)
    np.testing.assert_array_equal(actual.arrays["weights"], TINY.fit(CEV).arrays["weights"])


@pytest.mark.parametrize("backend", ["fused", "torch", "batched"])
def test_the_callback_gets_each_rounds_solution(backend):
    prices = {}
    method = TINY.replace(
        rounds=2, adam_steps=1, lbfgs_steps=0, fixed_points=12, terminal_points=4,
        boundary_points=4, backend=backend,
        callback=lambda index, solution: prices.update({index: solution.price(SPOTS)}),
    )  # fmt: skip
    final = method.fit(CEV)
    assert list(prices) == [0, 1]
    np.testing.assert_array_equal(prices[1], final.price(SPOTS))
    assert (prices[0] != prices[1]).all()


def test_a_saved_solution_prices_without_the_sampler_and_the_callback(tmp_path):
    solution = op.solve(CEV, TINY.replace(sampler=select_as_am_pirn, callback=lambda *_: None))
    solution.save(path := tmp_path / "solution.npz")
    code = f"import optionpde as op; print(op.load({str(path)!r}).price({SPOTS[2]}))"
    output = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout
    assert float(output) == solution.price(SPOTS[2])


def test_each_extension_counts_as_user_code():
    assert not holds_user_code(TINY)
    for changes in (
        {"sampler": select_as_am_pirn},
        {"callback": print},
        {"network": build_module()},
    ):
        assert holds_user_code(TINY.replace(**changes))


@pytest.mark.parametrize("name", ["cev", "barles_soner", "heston"])
def test_a_module_with_the_built_in_layers_reproduces_the_fused_run(name):
    problem = getattr(op.examples, name)()
    run = TINY.build_training(problem)
    expected = TINY.fit(problem)
    actual = TINY.replace(network=TorchMlp(run.network, run.weights)).fit(problem)
    state = [np.linspace(*bounds, 5)[1:-1] for bounds in expected.bounds]
    for quantity in ("price", "delta", "gamma", "theta", "compute_residual"):
        np.testing.assert_allclose(
            *(getattr(one, quantity)(*state, time=0.1) for one in (actual, expected)), rtol=1e-5
        )


def test_a_module_is_copied_and_its_solution_is_complete(tmp_path):
    module = build_module().append(nn.Dropout())
    module[0].bias.requires_grad_(False)
    module.unused = nn.Parameter(torch.ones(3))
    before = deepcopy(module.state_dict())
    solution = op.solve(CEV, TINY.replace(network=module, dtype="float32"))
    torch.testing.assert_close(module.state_dict(), before, rtol=0, atol=0)
    assert module.training

    prices = solution.price(SPOTS)
    module[0].bias.data += 1
    trained = solution.to_torch()
    torch.testing.assert_close(trained.network[0].bias, before["0.bias"], rtol=0, atol=0)
    rows = torch.tensor(np.column_stack([SPOTS, 0 * SPOTS]))
    np.testing.assert_allclose(trained(rows).detach(), prices, atol=1e-4 * abs(prices).max())

    errors = prices - op.solve(CEV).price(SPOTS)
    assert np.linalg.norm(solution.estimated_error(SPOTS) - errors) < 0.2 * np.linalg.norm(errors)
    with pytest.raises(ValueError, match="did not reach its default accuracy"):
        solution.surface.check_accuracy(rows.numpy().T)

    (path := tmp_path / "solution.npz").write_text("existing")
    with pytest.raises(ValueError, match=r"cannot be saved.*to_torch"):
        solution.save(path)
    assert path.read_text() == "existing"


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"network": build_module(input_count=3)}, "2 input columns"),
        ({"network": build_module(output_count=2)}, r"one output column.*\(2001, 2\)"),
        ({"network": build_module(activation=nn.ReLU)}, "twice differentiable"),
        ({"network": build_module().requires_grad_(False)}, "no trainable parameters"),
        ({"network": build_module(), "backend": "fused"}, "needs backend 'torch'"),
        ({"network": nn.Linear}, "instance of torch.nn.Module"),
        ({"network": "wide"}, "network: must be 'dense' or 'residual'"),
    ],
)
def test_a_bad_network_is_refused_before_training(changes, message, forbid_training):
    with pytest.raises(ValueError, match=message):
        op.solve(CEV, op.Pinn(**changes))
