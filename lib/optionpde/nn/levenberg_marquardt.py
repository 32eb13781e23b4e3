"""Levenberg–Marquardt with geodesic acceleration (Transtrum and Sethna, arXiv 1201.5885).

A step may be corrected further by the chord method, which reuses the Jacobian and the Cholesky
factor, with Anderson acceleration (Walker and Ni, 2011). A correction costs a small fraction of
an iteration, and lets a step follow a curved valley at a much lower damping.
"""

from typing import NamedTuple, Protocol

import numpy as np

from optionpde.nn.normal_equations import NormalEquations

PROBE_FRACTION = 0.1  # of a step, at which the residuals' curvature along it is measured
MAX_ACCELERATION_RATIO = 0.75  # to the velocity; a step with a larger acceleration is rejected
MAX_ATTEMPTS = 12
MIN_DAMPING = 1e-17  # of the mean of JᵀJ's diagonal; rounding in JᵀJ is about as large
SUFFICIENT_GAIN = 0.9  # of the decrease that the linear model predicts; no correction follows it


class LeastSquaresProblem(Protocol):
    def __call__(self, weights: np.ndarray) -> np.ndarray:
        """The residuals."""

    def linearize(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The residuals, and their Jacobian's transpose."""


class _Proposal(NamedTuple):
    velocity: np.ndarray
    step: np.ndarray
    predicted_loss: float


class LevenbergMarquardt:
    """Its only state is the damping, so the problem may change between steps."""

    def __init__(self, equations: NormalEquations, max_corrections: int = 0) -> None:
        self.equations, self.max_corrections, self.damping = equations, max_corrections, 1e-2

    def step(self, problem: LeastSquaresProblem, weights: np.ndarray) -> tuple[np.ndarray, float]:
        """Weights with a lower sum of squares, or else the same array, and that sum."""
        residuals, jacobian = problem.linearize(weights)
        loss, scale = _sum_squares(residuals), self.equations.load(jacobian)
        for attempt in range(MAX_ATTEMPTS if 0 < loss < np.inf and 0 < scale < np.inf else 0):
            if self.equations.factorize(self.damping * scale) and (
                proposal := self._propose_step(problem, weights, residuals)
            ):
                step, new_loss = self._correct_step(problem, weights, loss, proposal)
                if new_loss < loss:
                    self.damping = max(self.damping / (1.5 if attempt else 3), MIN_DAMPING)
                    return weights + step, new_loss
            self.damping = min(self.damping * 3 * (1 + attempt), 1e6)
        return weights, loss

    def _propose_step(
        self, problem: LeastSquaresProblem, weights: np.ndarray, residuals: np.ndarray
    ) -> _Proposal | None:
        velocity = self.equations.solve(residuals)
        secant = (problem(weights + PROBE_FRACTION * velocity) - residuals) / PROBE_FRACTION
        if not np.isfinite(secant).all():
            return None
        tangent = self.equations.apply_jacobian(velocity)[: len(secant)]
        curvature = 2 / PROBE_FRACTION * (secant - tangent)
        acceleration = self.equations.solve(curvature)
        if _sum_squares(acceleration) > MAX_ACCELERATION_RATIO**2 * _sum_squares(velocity):
            return None
        return _Proposal(velocity, velocity + acceleration / 2, _sum_squares(residuals + tangent))

    def _correct_step(
        self, problem: LeastSquaresProblem, weights: np.ndarray, loss: float, proposal: _Proposal
    ) -> tuple[np.ndarray, float]:
        """The best of the proposed step and its corrections, with its sum of squares."""
        velocity, step, predicted_loss = proposal
        sufficient_loss = loss - SUFFICIENT_GAIN * (loss - predicted_loss)
        best_loss = _sum_squares(residuals := problem(weights + step))
        targets, corrections = [step], [step - velocity]
        for _ in range(self.max_corrections):
            if not sufficient_loss < best_loss < np.inf:
                break
            corrections.append(self.equations.solve(residuals, step))
            targets.append(step + corrections[-1])
            candidate = _extrapolate_fixed_point(targets, corrections)
            residuals = problem(weights + candidate)
            if not (new_loss := _sum_squares(residuals)) < best_loss:
                break
            step, best_loss = candidate, new_loss
        return step, best_loss


def _extrapolate_fixed_point(
    targets: list[np.ndarray], corrections: list[np.ndarray]
) -> np.ndarray:
    """Anderson's affine combination of `targets`: the one whose `corrections` cancel best."""
    factors = np.linalg.lstsq(np.diff(corrections, axis=0).T, corrections[-1])[0]
    return targets[-1] - factors @ np.diff(targets, axis=0)


def _sum_squares(values: np.ndarray) -> float:
    with np.errstate(over="ignore"):
        return float(np.square(values).sum())
