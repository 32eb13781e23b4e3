"""`Nnlci` is within its stated accuracy at every state, including those it cannot correct."""

import nnlci_detector
import numpy as np
import pytest

import optionpde as op
from optionpde.nnlci.method import shipped

STEEP_HESTON = op.Heston(0.08, 1, 0.02, 0.8, -0.9)
CLOSE_BARRIER = op.Barrier(op.Call(100, 1), "down-and-out", 95)
HESTON = op.Heston(0.03, 2, 0.07, 0.45, -0.6)


@pytest.mark.parametrize("asset_count", [1, 2, 3])
def test_digitals_meet_the_stated_accuracy_at_the_corners_of_the_ranges(asset_count):
    rng = np.random.default_rng(asset_count)
    model = op.BlackScholes(0.05, (0.15, 0.4, 0.15)[:asset_count], correlation=0.1)
    problem = op.Problem(model, op.Digital((40,) * asset_count, 1, cash=7))
    spots = 40 * rng.uniform(0.45, 1.6, (asset_count, 200))
    actual, expected = (op.solve(problem, method) for method in (op.Nnlci(), op.Exact()))
    prices = expected.price(*spots)
    allowed_errors = 0.01 * np.maximum(prices, 7e-3)
    assert (np.abs(actual.price(*spots) - prices) <= allowed_errors).all()
    uncorrected = actual.surface.corrected(np.pad(spots, ((0, 1), (0, 0))), ())
    assert (np.abs(uncorrected - prices) > allowed_errors).any()
    for greek, tolerance in {"delta": 0.02, "gamma": 0.05, "theta": 0.05}.items():
        values = getattr(expected, greek)(*spots)
        floor = 0.1 * tolerance * np.abs(values).max()
        np.testing.assert_allclose(getattr(actual, greek)(*spots), values, tolerance, floor)


def test_ordinary_states_are_answered_by_the_corrector(monkeypatch):
    monkeypatch.setattr(op.FiniteDifference, "solve", None)
    solution = op.solve(op.Problem(HESTON, CLOSE_BARRIER.replace(level=84)), op.Nnlci())
    points = np.array([[92, 100, 120], [0.04, 0.07, 0.2], [0, 0, 0]], float)
    assert (solution.price(*points[:2]) == solution.surface.corrected(points, ())).all()


def test_a_failed_refinement_is_an_error_that_names_the_cause(monkeypatch):
    def raise_size_limit(*arguments):
        raise ValueError("size limit")

    monkeypatch.setattr(op.FiniteDifference, "solve", raise_size_limit)
    with pytest.raises(ValueError, match=r"two solves.*larger tolerance.*size limit"):
        op.price(STEEP_HESTON, CLOSE_BARRIER, 95.5, 0.005, method=op.Nnlci())


@pytest.mark.slow
def test_beside_the_barrier_at_low_variance():
    price = op.price(STEEP_HESTON, CLOSE_BARRIER, 95.5, 0.005, method=op.Nnlci())
    assert price == pytest.approx(1.753, rel=0.01)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["digital-1", "digital-2", "digital-3", "barrier"])
def test_no_accepted_state_is_out_of_tolerance_on_held_out_parameters(name):
    ratios, is_rejected = np.hstack([rows for _, rows in nnlci_detector.measure_errors(name, 2)])
    assert ratios[is_rejected == 0].max() <= 1 < ratios.max()
    assert is_rejected.mean() < 0.75


def test_a_saved_solution_keeps_its_detector(tmp_path):
    problem = op.Problem(op.BlackScholes(0.03, 0.15), op.Digital(100, 1))
    op.solve(problem, op.Nnlci()).save(tmp_path / "digital")
    expected = op.solve(problem).price(62)
    assert op.load(tmp_path / "digital").price(62) == pytest.approx(expected, rel=0.01)


def test_a_domain_does_not_change_the_price_and_a_truncated_problem_is_refused():
    problem = shipped("barrier").family.problem([0.03, 2, 0.07, 0.45, -0.6, 0.8])
    narrow = problem.replace(domain=op.Domain(spot=(90, 110), variance=(0.04, 0.06)))
    prices = [op.solve(one, op.Nnlci()).price(100, 0.05) for one in (problem, narrow)]
    assert prices[0] == prices[1]
    with pytest.raises(ValueError, match="cannot solve a source or a boundary"):
        op.solve(narrow.replace(boundary="limits"), op.Nnlci())
