"""Error against CPU seconds for finite differences, on the `precision` chapter's problems."""

import time
from collections.abc import Iterator

import numpy as np
from threadpoolctl import threadpool_limits
from timing import store

import optionpde as op
from optionpde.analytic.method import ClosedForm
from optionpde.book.chapters import precision
from optionpde.finite_difference.discretization import ToleranceNotMetError
from optionpde.runs import scoring

LONGEST = 2.5  # seconds, after which no tighter tolerance is tried


def attempts(problem: op.Problem, posed: op.Problem) -> Iterator[tuple[float, float]]:
    """Seconds and error on `problem`'s grid, for `posed` at ever tighter tolerances."""
    points = scoring.build_grid(reference := scoring.solve_reference(problem))
    if problem.model.nonlinear:  # the book's reference is itself one of these solves
        reference = op.solve(problem, op.FiniteDifference(1e-5))
    truth = scoring.compute_prices(reference, points)
    around = dict(zip(problem.model.states, points, strict=False))
    for tolerance in np.abs(truth).max() * 10.0 ** -np.arange(
        2, 6 if problem.model.nonlinear else 12
    ):
        seconds = []
        while len(seconds) < 3 and sum(seconds) < 0.5:  # a first call may load kernels
            began = time.process_time()
            try:
                prices = scoring.compute_prices(
                    op.solve(posed, op.FiniteDifference(tolerance), around), points
                )
            except ToleranceNotMetError:
                return
            seconds.append(time.process_time() - began)
        yield min(seconds), scoring.compute_relative_error(prices, truth)
        if min(seconds) > LONGEST:
            return


def front(problem: op.Problem) -> list[tuple[float, float]]:
    """The attempts that no other beats on both counts, with the paper's edges or with far ones."""
    posings = [problem]
    if isinstance(problem.boundary, ClosedForm):
        posings.append(problem.replace(domain=None, boundary=None))
    op.solve(problem, op.FiniteDifference(nodes=(11,) * len(problem.model.states)))
    kept: list[tuple[float, float]] = []
    for seconds, error in sorted(row for posed in posings for row in attempts(problem, posed)):
        if not kept or error < kept[-1][1]:
            kept.append((seconds, error))
    print(*(f"{error:.1e} in {seconds:.3f} s" for seconds, error in kept), sep="; ", flush=True)
    return kept


def main() -> None:
    problems = precision.list_paper_problems(precision.Parameters(effort="paper"))
    with threadpool_limits(1):
        store("precision_differences", {title: front(p) for title, p in problems.items()})


if __name__ == "__main__":
    main()
