"""Corrected prices and Greeks, with a fallback at the states that the detector rejects."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from optionpde.analytic.method import known_solution
from optionpde.completion import completed
from optionpde.finite_difference.method import FiniteDifference
from optionpde.models.base import Interval
from optionpde.nnlci.detector import Detector, interpolate_sum
from optionpde.nnlci.meshes import REFINED, today
from optionpde.solution import Solution, Surface


class CorrectedSurface:
    """`corrected` is the corrector's own result, with no detection.

    Only the correction is interpolated from the coarse nodes, since it is small.
    """

    def __init__(self, solution: Solution) -> None:
        self.problem, arrays = solution.problem, solution.arrays
        mesh = tuple(arrays[name] for name in self.problem.model.states)
        coarse_mesh = tuple(nodes[::REFINED].copy() for nodes in mesh)
        summands = today(mesh, arrays["refined"]), today(coarse_mesh, arrays["correction"])
        self.corrected: Surface = partial(
            completed, self.problem, partial(interpolate_sum, summands)
        )
        self.detector = None  # a format-1 file has no coarse solve, and keeps its values
        if "coarse" in arrays:
            coarse, traded_bounds = today(coarse_mesh, arrays["coarse"]), solution.details["traded"]
            self.detector = Detector(self.problem, coarse, *summands, traded_bounds)

    def __call__(self, points: np.ndarray, axes: tuple[int, ...]) -> np.ndarray:
        values = self.corrected(points, axes)
        if self.detector is not None:
            is_rejected = points[-1] == 0
            is_rejected[is_rejected] = self.detector.find_unreliable(points[:, is_rejected], axes)
            if is_rejected.any():
                values[is_rejected] = self._compute_fallback(points[:, is_rejected], axes)
        return values

    def _compute_fallback(self, points: np.ndarray, axes: tuple[int, ...]) -> np.ndarray:
        """By formula if there is one, and otherwise by finite differences at their defaults."""
        if formula := known_solution(self.problem):
            return formula.surface(points, axes)
        query_bounds: Sequence[Interval] = [
            (float(row.min()), float(row.max())) for row in points[:-1]
        ]
        try:
            return FiniteDifference().solve(self.problem, query_bounds, None).surface(points, axes)
        except ValueError as error:
            raise type(error)(
                "Nnlci's two solves disagree too much to correct here, and refining failed. "
                f"Use FiniteDifference with a larger tolerance. {error}"
            ) from error
