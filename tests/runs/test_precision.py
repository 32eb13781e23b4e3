"""The stored Gauss–Newton runs against their targets, and the checks that the chapter makes."""

import os
from pathlib import Path

import numpy as np
import pytest

import optionpde as op
from optionpde.book.benchmarks import load_benchmark
from optionpde.book.chapters import precision
from optionpde.book.registry import get_chapter
from optionpde.runs import scoring
from optionpde.runs.gauss_newton_job import SMOKE_SETTINGS, GaussNewtonJob, zero_network_output
from optionpde.runs.store import Store
from optionpde.runs.sweep import run_sweep
from optionpde.sources import RESULTS

REPLAYS = Store(Path(__file__).parent / "replays")
# 17 iterations make two rounds, so the collocation points are resampled once.
TINY = op.GaussNewtonPinn(**SMOKE_SETTINGS | {"iterations": 17, "width": 2})
TARGETS = {
    "Example 1": 1e-6,
    "CEV": 1e-8,
    "CEV, second convention": 1e-8,
    "Heston": 1e-6,
    "Barles–Soner, true Ψ": 1e-4,
}


@pytest.fixture(scope="module")
def runs():
    return get_chapter("precision").read_runs(Store(RESULTS), "paper")


@pytest.mark.parametrize("title", TARGETS)
def test_the_papers_problems(runs, title):
    solutions = runs["defaults", title]
    assert [solution.method.replace(device="auto") for solution in solutions] == [
        op.GaussNewtonPinn(seed=seed) for seed in range(5)
    ]
    errors = [scoring.compute_relative_l2(solution) for solution in solutions]
    ansatz_error = scoring.compute_relative_l2(zero_network_output(solutions[0]))
    assert np.median(errors) <= min(TARGETS[title], ansatz_error / 100)


def test_random_calls_and_puts(runs):
    scores = precision.score_cases(runs, "vanillas")
    price, delta, gamma, estimate = scores[["price", "delta", "gamma", "estimate"]].to_numpy().T
    assert len(scores) == 20 and scores.converged.all()
    assert (price <= 1e-6).sum() >= 18 and price.max() <= 1e-5
    assert delta.max() <= 1e-5 and gamma.max() <= 1e-4
    assert (np.abs(np.log2(estimate / price)) <= 1).sum() >= 18


@pytest.mark.parametrize("group", ["exotics", "wrong volatility"])
def test_digitals_and_knock_outs(runs, group):
    errors = precision.score_cases(runs, group).price.to_numpy()
    assert np.median(errors) <= 1e-5 and errors.max() <= 1e-3


@pytest.mark.slow
def test_the_benchmarks_solve_still_reaches_deepxdes_best_error():
    """The stored timing is for this solve, so it holds only while the solve gives that error."""
    tables = load_benchmark("precision_deepxde")["tables"]
    deepxde_error = min(rows[-1][1] for rows in tables["DeepXDE"])
    method = op.GaussNewtonPinn(seed=0, tolerance=deepxde_error / 2)
    actual = scoring.compute_relative_l2(op.solve(op.examples.black_scholes(), method))
    assert actual <= deepxde_error
    assert actual == pytest.approx(tables["optionpde"][0][1], rel=0.5)


def test_the_arbitrage_checks_pass_a_formula_and_catch_a_bad_network(runs):
    solution = runs["defaults", "Heston"][0]
    assert max(precision.measure_arbitrage(op.solve(solution.problem)).values()) < 1e-9
    noise = np.random.default_rng(0).normal(0, 0.5, len(solution.arrays["weights 0"]))
    perturbed = zero_network_output(solution)
    perturbed.arrays["weights 0"] += noise
    violations = precision.measure_arbitrage(perturbed)
    assert min(violations[name] for name in ("spread", "butterfly", "calendar")) > 1e-3
    untrained = op.solve(solution.problem, op.Pinn(rounds=1, adam_steps=0, lbfgs_steps=0))
    assert precision.measure_arbitrage(untrained)["lower bound"] > 1e-3


@pytest.mark.parametrize(
    "run",
    [
        GaussNewtonJob(op.examples.black_scholes(), TINY),
        GaussNewtonJob(op.examples.barles_soner(psi="exact"), TINY),
        GaussNewtonJob(op.examples.cev(sigma=3), TINY),
        *(
            GaussNewtonJob(problem, TINY, query_bounds, 8)
            for problem, query_bounds in precision.sample_exotics(2, seed=0)
        ),
    ],
    ids=["smooth", "kinked", "call", "digital", "barrier"],
)
def test_training_has_not_changed_without_a_new_version(run):
    if os.environ.get("OPTIONPDE_CHECK") == "refresh":
        run_sweep([run], REPLAYS)
    stored, fresh = REPLAYS.get(run), run.method.fit(run.problem, run.query_bounds)
    assert stored is not None, "no replay is stored for this version: see the manual"
    for ours, theirs in zip(fresh.details["histories"], stored.details["histories"], strict=True):
        assert len(ours) == 3
        assert [r["estimate"] for r in ours] == pytest.approx([r["estimate"] for r in theirs], 1e-5)


def test_the_key_leaves_out_the_device_alone():
    problem = op.examples.cev()
    methods = TINY, TINY.replace(device="cuda"), TINY.replace(seed=1)
    first, on_gpu, other = (GaussNewtonJob(problem, method).key for method in methods)
    assert first == on_gpu != other
    assert first != GaussNewtonJob(problem, TINY, ((70, 90),)).key
    assert GaussNewtonJob(problem.replace(source=lambda *_: 0), TINY).key is None
