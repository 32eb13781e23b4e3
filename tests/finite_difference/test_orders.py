"""Each scheme's order, and the meshes."""

from typing import get_args

import numpy as np
import pytest

import optionpde as op
from optionpde.finite_difference.schemes import SchemeName, scheme

PROBLEMS = {
    1: (op.BlackScholes(0.04, 0.3, 0.01), op.Put(100, 1), (81,)),
    2: (op.Heston(0.03, 2, 0.09, 0.5, -0.7), op.Put(100, 1), (41, 21)),
    3: (op.BlackScholes(0.03, (0.2, 0.3, 0.25), 0, 0.5), op.Digital((100,) * 3, 1), (15,) * 3),
}


@pytest.mark.parametrize("name", get_args(SchemeName))
@pytest.mark.parametrize("dimensions", PROBLEMS)
def test_order_in_time(dimensions, name):
    model, contract, nodes = PROBLEMS[dimensions]
    state = ([100], [100, 0.09], [[100] * 3])[dimensions - 1]
    coarse, middle, fine = (
        op.price(
            model, contract, *state, method=op.FiniteDifference(nodes=nodes, steps=n, scheme=name)
        )
        for n in (4096 >> dimensions >> k for k in (2, 1, 0))
    )
    order = np.log2((coarse - middle) / (middle - fine))
    assert order == pytest.approx(scheme(name, dimensions).order, abs=0.1)


@pytest.mark.parametrize("mesh", ["sinh", "uniform"])
def test_second_order_in_space(mesh):
    model, contract, _ = PROBLEMS[2]
    spots, errors = np.linspace(80, 120, 41), []
    problem = op.Problem(
        model, contract, op.Domain(spot=(0, 500), variance=(0, 1.5)), boundary="limits"
    )
    for cells in (200, 400, 800):
        solution = op.solve(
            problem, op.FiniteDifference(nodes=(cells + 1, cells // 2 + 1), mesh=mesh)
        )
        errors.append(np.std(solution.price(spots, 0.09) - op.price(model, contract, spots, 0.09)))
    assert -np.diff(np.log2(errors)) == pytest.approx([2, 2], abs=0.2)
    assert errors[-1] < 5e-4


def test_a_source_and_boundary_of_ones_own():
    problem, spots = op.examples.black_scholes(0.03, 0.4), np.linspace(0, 1, 21)
    ours = op.solve(problem, op.FiniteDifference(1e-5)).price(spots, time=0.2)
    np.testing.assert_allclose(ours, np.cos(2 * np.pi * spots) * np.cos(0.4 * np.pi), atol=1e-5)


@pytest.mark.parametrize("mesh", ["sinh", "uniform"])
def test_meshes_nest(mesh):
    problem = op.Problem(*PROBLEMS[2][:2])
    coarse, fine = (
        op.solve(problem, op.FiniteDifference(nodes=n, mesh=mesh)) for n in ((21, 11), (41, 21))
    )
    for name in ("spot 0", "variance 0"):
        np.testing.assert_allclose(fine.arrays[name][::2], coarse.arrays[name], rtol=1e-9)
