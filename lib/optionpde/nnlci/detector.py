"""Detects, from a corrector's two solves, the states at which its result cannot be trusted.

Where the meshes resolve the price, their error is of second order, and the learnt correction agrees
with Richardson extrapolation. Disagreement at a state or at the nodes around it shows that they do
not. `benchmarks/nnlci_detector.py` calibrates the constants and measures them on other parameters.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np
lazy from scipy.ndimage import maximum_filter

from optionpde.completion import completed
from optionpde.contracts import Digital
from optionpde.finite_difference.sampling import Slices
from optionpde.models.base import Interval
from optionpde.nnlci.meshes import REFINED, between, states_of
from optionpde.problem import Problem

TOLERANCES = (0.01, 0.02, 0.05)  # relative, by the order of the derivative; theta's order is 2
PRICE_FLOOR = 1e-3  # of the strike or the cash: a smaller price has the tolerance of this one
GREEK_FLOOR = 0.1  # of the Greek's peak over the traded states
GAP_WEIGHT = 0.1  # of the difference between the solves, in the error indicator
PRICE_SAFETY_FACTOR, GREEK_SAFETY_FACTOR = 1.5, 3.0  # on the error indicator
CORNER_CELL_COUNTS = (2, 5)  # coarse cells in spot and variance, from the barrier at zero variance


class Detector:
    """`coarse`, `refined` and `correction` are today's values on their meshes."""

    def __init__(
        self, problem: Problem, coarse: Slices, refined: Slices, correction: Slices,
        traded_bounds: Sequence[Interval],
    ) -> None:  # fmt: skip
        self.problem, self.mesh, self.traded_bounds = problem, coarse.mesh, np.array(traded_bounds)
        self._summands = [coarse], [refined], [refined, correction]
        self._node_statistics: dict[tuple[int, ...], tuple[np.ndarray, float]] = {}

    def find_unreliable(self, points: np.ndarray, axes: tuple[int, ...]) -> np.ndarray:
        """A mask of the points, all at time 0, at which the derivative along `axes` may fail."""
        indicators, allowed_errors = self.compute_indicators(points, axes)
        safety_factor = GREEK_SAFETY_FACTOR if axes else PRICE_SAFETY_FACTOR
        return ~(safety_factor * indicators <= allowed_errors) | self.is_singular(points)

    def compute_indicators(
        self, points: np.ndarray, axes: tuple[int, ...]
    ) -> tuple[np.ndarray, np.ndarray]:
        """At each point, the error indicator and the allowed error."""
        cell_disagreements, floor = self._get_node_statistics(axes)
        values, gaps, disagreements = self._compare(points, axes)
        cell_indices = [
            np.searchsorted(nodes[1:-1], row) for nodes, row in zip(self.mesh, points, strict=False)
        ]
        nearby = cell_disagreements[tuple(cell_indices)]
        order = 2 if len(points) - 1 in axes else len(axes)
        allowed_errors = TOLERANCES[order] * np.maximum(np.abs(values), floor)
        return GAP_WEIGHT * gaps + disagreements + nearby, allowed_errors

    def is_singular(self, points: np.ndarray) -> np.ndarray:
        """Where a barrier meets zero variance both meshes miss a boundary layer, and can agree."""
        if not self.problem.contract.barrier:
            return np.zeros(points.shape[1], bool)
        limits = [
            nodes[min(count, len(nodes) - 1)]
            for nodes, count in zip(self.mesh, CORNER_CELL_COUNTS, strict=True)
        ]
        return (limits > points[:-1].T).all(axis=1)

    def _compare(self, points: np.ndarray, axes: tuple[int, ...]) -> tuple[np.ndarray, ...]:
        """The corrected values, the solves' difference, and the distance from Richardson's."""
        coarse, refined, corrected = (
            completed(self.problem, partial(interpolate_sum, summands), points, axes)
            for summands in self._summands
        )
        extrapolated = refined + (refined - coarse) / (REFINED**2 - 1)
        return corrected, np.abs(refined - coarse), np.abs(corrected - extrapolated)

    def _get_node_statistics(self, axes: tuple[int, ...]) -> tuple[np.ndarray, float]:
        """Each cell's largest disagreement, its neighbours included, and the tolerance's floor."""
        if axes not in self._node_statistics:
            states = states_of(self.mesh)
            values, _, disagreements = self._compare(np.pad(states, ((0, 1), (0, 0))), axes)
            low, high = np.hsplit(self.traded_bounds, 2)
            is_traded = ((low <= states) & (states <= high)).all(axis=0)
            peak = np.abs(values[is_traded]).max(initial=0)
            floor = GREEK_FLOOR * peak if axes else PRICE_FLOOR * get_notional(self.problem)
            disagreements = disagreements.reshape([len(nodes) for nodes in self.mesh])
            self._node_statistics[axes] = maximum_filter(disagreements, 4, origin=-1), floor
        return self._node_statistics[axes]


def get_notional(problem: Problem) -> float:
    """A digital's cash, or else the strike."""
    contract = problem.contract
    return contract.cash if isinstance(contract, Digital) else contract.kinks[0][0]


def interpolate_sum(
    summands: Sequence[Slices], points: np.ndarray, axes: tuple[int, ...]
) -> np.ndarray:
    if points[-1].any():
        raise ValueError("Nnlci gives today's prices only; use FiniteDifference for later")
    return np.sum([between(summand, points[:-1], axes) for summand in summands], axis=0)
