"""A trained network as a solution's surface, with its error estimate and its accuracy checks."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from optionpde.completion import completed
from optionpde.error_estimate import estimate_pointwise_errors
from optionpde.pinn.accuracy import AccuracyError, AccuracyTest, select_checked_points
from optionpde.pinn.approximation import NetworkApproximation
from optionpde.pinn.domain import choose_network_region
from optionpde.pinn.loss import build_equations
from optionpde.pinn.normalization import Normalization
from optionpde.pinn.settings import Settings
from optionpde.pinn.training import build_network
from optionpde.solution import Solution
from optionpde.spec import UnsavedFunction

REMEDY = (
    "Use FiniteDifference or GaussNewtonPinn, or choose a budget such as Pinn(rounds=20), "
    "which returns its result with an error estimate"
)


class PinnSurface:
    def __init__(self, solution: Solution) -> None:
        self.solution, arrays = solution, solution.arrays
        normalization = Normalization.from_array(arrays["frame"])
        assert isinstance(solution.method, Settings)
        self.network = build_network(solution.method, normalization, arrays["weights"])

    def __call__(self, points: np.ndarray, axes: tuple[int, ...] = ()) -> np.ndarray:
        if not self.solution.details.get("checks_queries"):
            return self.network(points, axes)
        if not _has_unsaved_function(self.solution):
            self.check_accuracy(select_checked_points(points), axes)
        elif points[-1].max() == self.solution.problem.maturity or len(points) - 1 in axes:
            return self.network(points, axes)  # `completed` would call the missing function
        return completed(self.solution.problem, self.network, points, axes)

    def to_torch(self) -> object:
        return self.network.to_torch()

    def compute_residuals(self, points: np.ndarray) -> np.ndarray:
        return self.network.compute_residuals(build_equations(self.solution.problem, points))

    @cached_property
    def accuracy_test(self) -> AccuracyTest:
        solution, query_bounds = self.solution, self.solution.details.get("focus")
        region = choose_network_region(solution.problem, query_bounds, solution.touched)
        if solution.problem.boundary is not None:
            region = replace(region, bounds=solution.bounds)
        option = solution.touched and solution.touched.surface
        knocked_in = option.accuracy_test.approximation if isinstance(option, PinnSurface) else None
        return AccuracyTest(NetworkApproximation(region, self.network, knocked_in), query_bounds)

    @cached_property
    def error_summary(self) -> tuple[float, float]:
        """Near the strikes today: the relative L2 error, and the largest absolute error."""
        return self.accuracy_test.estimate_relative_error()

    def estimated_error(self, points: np.ndarray, axes: tuple[int, ...]) -> np.ndarray:
        return estimate_pointwise_errors(self.accuracy_test.approximation, points)

    def check_accuracy(self, points: np.ndarray, axes: tuple[int, ...] = ()) -> None:
        violation = self.accuracy_test.find_violation(points, axes, np.random.default_rng(0))
        if violation is None:
            return
        names = (*self.solution.problem.model.states, "time")
        location = ", ".join(f"{n} {x:g}" for n, x in zip(names, violation.point, strict=True))
        quantity = f"derivative in {' and '.join(names[a] for a in axes)}" if axes else "price"
        raise AccuracyError(
            f"Pinn did not reach its default accuracy: at {location}, its {quantity} of "
            f"{violation.value:.4g} has an estimated error of {violation.error:.2g} ± "
            f"{violation.standard_error:.1g}, which is not safely within "
            f"{violation.allowed_error:.2g}. {REMEDY}"
        )


def _has_unsaved_function(solution: Solution) -> bool:
    """A file holds no code, and the estimate needs the problem's functions."""
    problem = solution.problem
    option = problem.contract.european
    functions = problem.source, problem.boundary, getattr(option, "function", None)
    return any(isinstance(function, UnsavedFunction) for function in functions)
