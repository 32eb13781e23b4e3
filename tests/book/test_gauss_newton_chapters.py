"""The cells of the `precision` and `heston_family` notebooks."""

import pytest

from optionpde.book.registry import get_chapter

SOLVER_CELLS = ("cev, call =", "def compute_residuals(", "library_prices =", "assert distance")
PLAN_CELLS = ("op.HestonRanges(", "p = parameters", "plan = chapter.")


def execute_cells(chapter_name, markers, replacement=("", ""), **values):
    """Run the parameters cell with `values`, the imports, and each cell that has a marker."""
    cells = get_chapter(chapter_name).read_notebook().cells
    parameters_cell, imports, *sources = (c.source for c in cells if c.cell_type == "code")
    namespace = {}
    exec(parameters_cell, namespace)
    exec(imports, namespace := namespace | values)
    for source in sources:
        if any(marker in source for marker in markers):
            exec(source.replace(*replacement), namespace)
    return namespace


@pytest.mark.parametrize("chapter_name", ["precision", "heston_family"])
@pytest.mark.parametrize(
    "values",
    [
        {"effort": "smoke"},
        {"effort": "paper"},
        {"effort": "quick", "seed": 3, "xi": 0.8, "kind": "put", "spot": 120, "variance": 0.1},
    ],
)
def test_the_notebook_plans_the_same_jobs_as_the_module(chapter_name, values):
    actual = execute_cells(chapter_name, PLAN_CELLS, **values)["plan"]
    assert actual == get_chapter(chapter_name).plan_runs(**values)


@pytest.mark.parametrize(
    "replacement",
    [(" - (w * n_x) ** 2 / 16", ""), ("-2 * a**2 * h * dh", "-a**2 * h * dh")],
    ids=["smallest residual term", "second derivative"],
)
def test_the_assertion_rejects_a_wrong_solver_cell(replacement):
    with pytest.raises(AssertionError, match="relative L2 distance"):
        execute_cells("precision", SOLVER_CELLS, replacement)
