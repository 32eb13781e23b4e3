"""Outside prices: published, or computed in two independent ways."""

import pytest

import optionpde as op
from optionpde.analytic.method import known_solution


def test_price_matches_every_row(reference_cases):
    misses = {}
    for name, (model, contract, state, price, tolerance, size) in reference_cases.items():
        share = 1e-9 if known_solution(op.Problem(model, contract)) else 1e-5
        error = abs(op.price(model, contract, **state) - price)
        if not error <= tolerance + share * size:
            misses[name] = error
    assert len(reference_cases) > 100
    assert not misses


@pytest.mark.slow
def test_finite_differences_answer_within_tolerance_or_refuse(reference_cases):
    cases = {name: case for name, case in reference_cases.items() if len(case[0].states) < 3}
    refusals = []
    for name, (model, contract, state, price, tolerance, size) in cases.items():
        try:
            ours = op.price(model, contract, **state, method=op.FiniteDifference(1e-5 * size))
        except ValueError as error:
            refusals.append(str(error))
        else:
            assert abs(ours - price) <= tolerance + 1e-5 * size, name
    print(f"{len(cases) - len(refusals)} of {len(cases)} answered")
    assert len(refusals) <= 0.1 * len(cases)
    assert all("the error estimate is still" in refusal for refusal in refusals)


@pytest.mark.parametrize(
    ("name", "delta", "gamma", "digits"),
    [
        ("p005", -0.6927, 0.0439, 1e-4),
        ("p019", 0.968882, -0.017216, 2e-6),
        ("p023", 0.089067, -0.0011133, 1e-6),
    ],
)
def test_greeks_that_bumps_and_ringing_get_wrong(reference_cases, name, delta, gamma, digits):
    model, contract, state, *_ = reference_cases[name]
    for method in (None, op.FiniteDifference()):
        solution = op.solve(op.Problem(model, contract), method)
        allowed = digits if isinstance(solution.method, op.Exact) else max(digits, 1e-5)
        assert solution.delta(**state) == pytest.approx(delta, abs=allowed)
        assert solution.gamma(**state) == pytest.approx(gamma, abs=allowed)
