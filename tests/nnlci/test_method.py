"""`Nnlci` and `train_corrector`, as a user calls them."""

import numpy as np
import pytest

import optionpde as op

HESTON = op.Heston(rate=0.03, kappa=2, theta=0.07, xi=0.45, rho=-0.6)
CALL = op.Call(strike=100, maturity=1)
BARRIER = op.Barrier(CALL, "down-and-out", 84)
ONE = op.BlackScholes(rate=0.03, sigma=0.25)


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


def test_the_barrier_between_the_nodes_against_a_tight_solve():
    rng = np.random.default_rng(0)
    states = rng.uniform(85, 140, 12), rng.uniform(0.02, 0.2, 12)
    truth, plain, ours = (
        op.price(HESTON, BARRIER, *states, method=method)
        for method in (op.FiniteDifference(5e-5), op.FiniteDifference(nodes=(101, 51)), op.Nnlci())
    )
    assert rms(ours - truth) < rms(plain - truth) / 10


@pytest.mark.parametrize("assets", [1, 2, 3])
def test_digitals_with_any_strikes_and_cash_against_the_formula(assets):
    rng = np.random.default_rng(assets)
    matrix = np.array([[1, 0.2, 0.6], [0.2, 1, 0.4], [0.6, 0.4, 1]])[:assets, :assets]
    model = op.BlackScholes(0.02, (0.35, 0.2, 0.3)[:assets], correlation=matrix.tolist())
    strikes = (0.5, 5000, 80)[:assets]
    problem = op.Problem(model, op.Digital(strikes, 1, cash=7))
    spots = np.array(strikes)[:, None] * rng.uniform(0.7, 1.5, (assets, 50))
    methods = op.Exact(), op.FiniteDifference(nodes=(41,) * assets, steps=40), op.Nnlci()
    solutions = [op.solve(problem, method) for method in methods]
    for what in ("price", "delta", "theta"):
        truth, plain, ours = (getattr(solution, what)(*spots) for solution in solutions)
        assert rms(ours - truth) < rms(plain - truth) / (3 if what == "price" else 1), what


def test_prices_scale_with_the_strike_and_keep_their_limits():
    usual = op.solve(op.Problem(HESTON, BARRIER), op.Nnlci())
    small = op.Barrier(op.Call(0.01, 1), "down-and-out", 0.0084)
    scaled = op.price(HESTON, small, 0.0103, 0.05, method=op.Nnlci())
    assert scaled * 1e4 == pytest.approx(usual.price(103, 0.05), rel=1e-9)
    assert usual.price([50, 84], 0.05).tolist() == [0, 0]
    assert 0 <= usual.price(84 + 1e-9, 0.05) < 1e-7
    assert usual.price(120, 0.05, time=1) == 20


@pytest.mark.parametrize(
    ("model", "contract", "query", "cause"),
    [
        (HESTON.replace(kappa=6), BARRIER, {}, "kappa is 6, but .* 1 to 4"),
        (HESTON.replace(dividend=0.01), BARRIER, {}, "dividend"),
        (HESTON, BARRIER.replace(level=60), {}, "barrier / strike is 0.6"),
        (HESTON, BARRIER.replace(rebate=1), {}, "no rebate"),
        (HESTON, BARRIER.replace(option=op.Put(100, 1)), {}, "down-and-out Call"),
        (HESTON, BARRIER.replace(option=op.Call(100, 2)), {}, "maturity is 2"),
        (HESTON, BARRIER.replace(kind="down-and-in"), {}, "use FiniteDifference"),
        (HESTON, op.Digital(100, 1), {}, "BlackScholes"),
        (HESTON, BARRIER, {"time": 0.5}, "today"),
        (HESTON, BARRIER, {"spot": 500}, "spot 500 is outside"),
        (HESTON, BARRIER, {"variance": 3}, "variance 3 is outside"),
        (ONE.replace(sigma=0.9), op.Digital(100, 1), {"variance": None}, "sigma is 0.9"),
        (ONE, BARRIER, {"variance": None}, "under Heston"),
    ],
)
def test_what_a_corrector_does_not_know_is_refused(model, contract, query, cause):
    with pytest.raises(ValueError, match=cause):
        op.price(model, contract, **{"spot": 100, "variance": 0.05} | query, method=op.Nnlci())


def test_a_corrector_of_ones_own_is_saved_and_used(tmp_path):
    op.train_corrector(op.Digitals(sigma=(0.4, 0.6), rate=0.07, maturity=2)).save(tmp_path / "c")
    method, spots = op.Nnlci(op.load(tmp_path / "c")), np.linspace(5, 20, 31)
    problem = op.Problem(op.BlackScholes(0.07, 0.5), op.Digital(10, 2))
    op.solve(problem, method).save(tmp_path / "s")
    ours, plain, truth = (
        solution.price(spots)
        for solution in (
            op.load(tmp_path / "s"),
            op.solve(problem, op.FiniteDifference(nodes=41, steps=40)),
            op.solve(problem),
        )
    )
    assert rms(ours - truth) < rms(plain - truth) / 3
    with pytest.raises(ValueError, match=r"rate is 0.03, but .* 0.07 alone"):
        op.solve(problem.replace(model=op.BlackScholes(0.03, 0.5)), method)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: op.Digitals(sigma=(0.4, 0.2)), "sigma: must run from low to high"),
        (lambda: op.Digitals(assets=3, correlation=(-0.9, 0.9)), "positive semidefinite"),
        (lambda: op.HestonBarriers(barrier=(70, 95)), "share of the strike"),
        (lambda: op.train_corrector(op.Digitals(), tuples=10**6), "tuples"),
        (lambda: op.train_corrector(op.Digitals(), meshes=op.HestonBarriers().meshes), "meshes"),
        (lambda: op.train_corrector(HESTON), "family"),
    ],
)
def test_mistakes_in_training_are_named(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()


def test_a_corrector_that_does_not_help_is_refused():
    family = op.HestonBarriers()
    cramped = family.meshes.replace(cells=(10, 8), steps=5, tops=(1.05, 1.05))
    with pytest.raises(ValueError, match="on new tuples"):
        op.train_corrector(family, tuples=2, meshes=cramped)
