"""Samplers, the round logic, and accuracy on problems that are not the paper's."""

import numpy as np
import pytest
import torch
from scipy.stats import qmc

import optionpde as op
from optionpde.pinn.method import select_round
from optionpde.pinn.samplers import SAMPLERS, sample_unit_cube, select_by_density
from optionpde.runs import scoring

CEV = op.examples.cev()
TINY = op.Pinn(
    rounds=3, adam_steps=10, lbfgs_steps=10, fixed_points=60, movable_points=20, candidates=500,
    dtype="float64",
)  # fmt: skip
SHORT = op.Pinn(rounds=2, adam_steps=400, lbfgs_steps=1200)


@pytest.mark.parametrize(("k", "floor", "mean"), [(0, 0, 1 / 2), (2, 0, 3 / 4), (1, 1, 7 / 12)])
def test_points_are_drawn_with_the_stated_density(k, floor, mean):
    scores = np.linspace(0, 1, 400_000)
    picked = select_by_density(None, scores, 4000, np.random.default_rng(0), k, floor)
    assert len(set(picked)) == 4000
    assert scores[picked].mean() == pytest.approx(mean, abs=0.015)


@pytest.mark.parametrize("start", ["sobol", "latin-hypercube"])
def test_even_starts_are_more_even_than_uniform(start):
    even, uniform = (
        qmc.discrepancy(sample_unit_cube(name, 2, 300, np.random.default_rng(0)).T)
        for name in (start, "uniform")
    )
    assert even < uniform / 3


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_how_each_sampler_moves_the_points(sampler):
    run = TINY.replace(sampler=sampler).fit(CEV)
    first, second, third = (select_round(run, n).arrays["movable"] for n in (1, 2, 3))
    counts = {"rad": [80] * 3, "rar": [0, 10, 20], "rar-d": [0, 10, 20]}.get(sampler, [20] * 3)
    assert [points.shape[1] for points in (first, second, third)] == counts
    kept = {"none": 20, "rar": 10, "rar-d": 10}.get(sampler, 0)
    assert np.isin(second[0], third[0]).sum() == kept


@pytest.mark.parametrize("sampler", ["residual", "monitor"])
def test_points_move_by_the_last_rounds_score(sampler):
    """Under a density ∝ s², the mean of s² is E[s⁴] / E[s²] over the uniform pool."""
    problem = op.examples.black_scholes()
    run = TINY.replace(
        sampler=sampler, rounds=2, adam_steps=300, movable_points=1000, candidates=10**5
    ).fit(problem)
    before = select_round(run, 1)

    def squares(points):
        if sampler == "residual":
            return before.surface.compute_residuals(points) ** 2
        return (
            1
            + before.delta(points[0], time=points[1]) ** 2
            + before.theta(points[0], time=points[1]) ** 2
        )

    uniform = squares(np.random.default_rng(0).random((2, 10**5)))
    expected = np.mean(uniform**2) / uniform.mean()
    assert squares(run.arrays["movable"].astype(float)).mean() == pytest.approx(expected, rel=0.1)
    assert expected > 1.2 * uniform.mean()


def test_a_seed_fixes_a_run():
    one, again, other = (op.solve(CEV, TINY.replace(seed=n)).arrays["weights"] for n in (4, 4, 5))
    assert (one == again).all() and not np.allclose(one, other)


@pytest.mark.parametrize("example", ["cev", "barles_soner", "heston"])
def test_both_back_ends_train_to_the_same_weights(example):
    problem, method = (
        getattr(op.examples, example)(),
        TINY.replace(boundary_points=20, terminal_points=20),
    )
    fused, plain = (op.solve(problem, method.replace(backend=b)) for b in ("fused", "torch"))
    np.testing.assert_allclose(fused.arrays["weights"], plain.arrays["weights"], atol=1e-7)
    point = [20.0, 0.3, 0.5][-len(problem.model.states) - 1 :]
    by_torch = fused.to_torch()(torch.tensor([point], dtype=torch.float64)).item()
    assert by_torch == pytest.approx(fused.price(*point[:-1], time=point[-1]), rel=1e-10)


def test_the_tolerance_ends_training():
    losses = [report["loss"] for report in op.solve(CEV, TINY).details["history"]]
    assert len(op.solve(CEV, TINY.replace(tolerance=1.01 * losses[0])).details["history"]) == 1


@pytest.mark.parametrize("name", ["pde_weight", "boundary_weight", "terminal_weight"])
def test_each_weight_adds_its_own_term_to_the_loss(name):
    still = TINY.replace(rounds=1, adam_steps=0, lbfgs_steps=0)
    losses = [
        op.solve(CEV, still.replace(**{name: w})).details["history"][0]["loss"] for w in (1, 2, 3)
    ]
    assert losses[2] - losses[1] == pytest.approx(losses[1] - losses[0])
    assert losses[1] > losses[0]


def test_a_run_that_diverges_says_so():
    wild = TINY.replace(learning_rate=1e30, dtype="float32")
    with pytest.raises(ValueError, match="diverged"):
        op.solve(CEV, wild)
    assert scoring.compute_relative_l2(wild.fit(CEV)) == np.inf


def test_training_is_blind_to_the_scale_of_prices():
    small, large = (
        op.price(op.BlackScholes(0.03, 0.3), op.Call(k, 1), k, method=TINY) / k for k in (0.01, 5e4)
    )
    assert small == pytest.approx(large, rel=1e-6)


MODEL, CALL = op.BlackScholes(0.04, 0.3, 0.01), op.Call(100, 1)
HESTON = op.Heston(0.03, 2, 0.09, 0.4, -0.6)
TWO, THREE = (op.BlackScholes(0.03, (0.2, 0.3, 0.25)[:n], correlation=0.4) for n in (2, 3))


@pytest.mark.parametrize(
    ("model", "contract", "state", "allowed"),
    [
        (MODEL, CALL, [100], 0.1),
        (MODEL, op.Barrier(CALL, "down-and-out", 85, rebate=2), [100], 0.1),
        (MODEL, op.Barrier(CALL, "up-and-out", 140), [100], 0.15),
        (MODEL, op.Barrier(op.Put(100, 1), "down-and-in", 85), [100], 0.15),
        (MODEL, op.Digital(100, 1), [100], 0.02),
        (op.BarlesSoner(0.1, 0.2, 0.02), op.Call(100, 1), [100], 0.2),
        (HESTON, op.Barrier(CALL, "down-and-out", 85), [100, 0.09], 0.3),
        (TWO, op.Digital((100, 100), 1), [(100, 105)], 0.02),
        pytest.param(
            THREE, op.Digital((100,) * 3, 1), [(100, 105, 98)], 0.03, marks=pytest.mark.slow
        ),
    ],
)
def test_a_short_run_prices_other_contracts(model, contract, state, allowed):
    method = SHORT
    if len(model.states) > 1:
        method = SHORT.replace(fixed_points=3000, movable_points=1000, boundary_points=600)
    ours = op.price(model, contract, *state, method=method)
    assert ours == pytest.approx(op.price(model, contract, *state), abs=allowed)
