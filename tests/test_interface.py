"""Queries, files and refusals, which are the same for every method."""

import subprocess
import sys

import numpy as np
import pytest

import optionpde as op

MODEL, HESTON = op.BlackScholes(0.03, 0.25), op.Heston(0.03, 2, 0.1, 0.4, -0.5)
CALL = op.Call(100, 1)
TINY = op.Pinn(
    rounds=2, adam_steps=5, lbfgs_steps=5, fixed_points=50, movable_points=10, candidates=99
)
METHODS = [
    op.Exact(),
    op.FiniteDifference(1e-2),
    op.FiniteDifference(nodes=41),
    op.MonteCarlo(256),
    TINY,
    op.GaussNewtonPinn(iterations=3, tolerance=0.5, points=200, volatility_factor=1.2),
]
CLASHING = ((1, 0.9, -0.9), (0.9, 1, 0.9), (-0.9, 0.9, 1))


@pytest.mark.parametrize("contract", [CALL, op.Barrier(CALL, "down-and-in", 90, 1)])
@pytest.mark.parametrize("method", METHODS)
def test_a_loaded_solution_answers_as_the_saved_one(method, contract, tmp_path):
    saved = op.solve(op.Problem(MODEL, contract), method)
    saved.save(tmp_path / "saved solution")
    loaded, spots, times = op.load(tmp_path / "saved solution"), [85, 100, 120], [[0], [0.5]]
    assert (loaded.problem, loaded.method) == (saved.problem, saved.method)
    for what in ("price", "delta", "gamma", "theta"):
        ours, theirs = (getattr(s, what)(spots, time=times) for s in (loaded, saved))
        assert ours.shape == (2, 3)
        np.testing.assert_array_equal(ours, theirs)
    assert type(loaded.price(100)) is float


def test_a_file_that_is_not_a_solution(tmp_path):
    (tmp_path / "notes").write_text("not a solution")
    with pytest.raises(ValueError, match="damaged, or is not a saved solution"):
        op.load(tmp_path / "notes")


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: op.BlackScholes(0.03, -0.2), "sigma"),
        (lambda: op.BlackScholes(float("nan"), 0.2), "rate"),
        (lambda: op.BlackScholes(0.03, (0.2,) * 3, correlation=CLASHING), "positive semidefinite"),
        (lambda: op.BlackScholes(0.03, sigam=0.2), "did you mean 'sigma'"),
        (lambda: HESTON.replace(rho=1.01), "rho"),
        (lambda: op.Call(-1, 1), "strike"),
        (lambda: op.Butterfly((3, 2, 4), 1), "strikes must increase"),
        (lambda: op.Barrier(CALL, "sideways", 90), "kind"),
        (lambda: op.Domain(spot=(5, 1)), "spot must run from low to high"),
        (lambda: op.FiniteDifference(nodes=(10**5, 10**5)), "nodes .* limit"),
        (lambda: op.Pinn(variant="best"), "variant"),
        (lambda: op.Pinn(fixed_points=10**9), "fixed_points"),
        (lambda: op.price(MODEL, CALL, float("nan")), "spot must be finite"),
        (lambda: op.price(MODEL, CALL, 100, time=2), "time 2 is outside"),
        (lambda: op.price(HESTON, CALL, 100), "spot and variance"),
        (lambda: op.price(MODEL, op.Digital((1, 2), 1), 100), "2 asset"),
        (lambda: op.price(MODEL, op.American(CALL), 100, method=op.Exact()), "no formula"),
        (lambda: op.price(MODEL, op.American(CALL), 100, method=TINY), "American"),
        (lambda: op.price(MODEL, op.American(CALL), 100, method=op.MonteCarlo()), "American"),
        (lambda: op.solve(op.examples.cev(), TINY).price(101), "spot 101 is outside"),
        (lambda: op.implied_volatility(101, CALL, 100, 0.03), "no volatility gives"),
    ],
)
def test_impossible_input_is_refused_by_name(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()


def test_implied_volatility_inverts_the_price():
    rng = np.random.default_rng(0)
    for kind in (op.Call, op.Put) * 20:
        sigma, maturity = rng.uniform(0.02, 1.5), 10 ** rng.uniform(-2, 1)
        spots = 100 * np.exp(sigma * maturity**0.5 * rng.uniform(-2, 2, 3) - 0.02 * maturity)
        prices = op.price(op.BlackScholes(0.03, sigma, 0.01), kind(100, maturity), spots)
        found = op.implied_volatility(prices, kind(100, maturity), spots, 0.03, 0.01)
        np.testing.assert_allclose(found, sigma, rtol=1e-8)


def test_solving_and_training_load_neither_torch_nor_jupyter():
    code = """
import sys, optionpde as op, optionpde.cli
from optionpde.book.registry import get_chapter
get_chapter("cev").list_jobs(effort="smoke")[0].compute()
op.price(op.BlackScholes(0.03, 0.2), op.American(op.Put(1, 1)), 1)
print({"torch", "IPython", "papermill", "matplotlib", "pandas"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
