"""The terms of a network's loss, as arrays: a back end's only view of a problem."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from optionpde.problem import Problem

Feedback = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True)
class Term:
    """Σ weights · residual². Every array's last axis runs over the points."""

    points: np.ndarray  # a row for each state variable, then one for time
    weights: np.ndarray

    def _get_arrays(self) -> dict[str, np.ndarray]:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: value for name, value in values.items() if isinstance(value, np.ndarray)}

    def take(self, indices: slice | np.ndarray) -> Self:
        return replace(
            self, **{name: array[..., indices] for name, array in self._get_arrays().items()}
        )

    def concatenate(self, others: list[Self]) -> Self:
        parts = {name: [getattr(t, name) for t in (self, *others)] for name in self._get_arrays()}
        return replace(self, **{name: np.concatenate(parts[name], axis=-1) for name in parts})


@dataclass(frozen=True)
class Targets(Term):
    """residual = U − values."""

    values: np.ndarray


@dataclass(frozen=True)
class Equations(Term):
    """residual = drift·∇U + feedback(½ diffusion : ∇²U) − discount·U + source.

    Time is among the variables of the gradient, with a drift of one, but has no diffusion.
    """

    drift: np.ndarray
    diffusion: np.ndarray
    discount: np.ndarray
    source: np.ndarray
    time_to_maturity: np.ndarray
    feedback: Feedback | None


def build_equations(problem: Problem, points: np.ndarray, weight: float = 1.0) -> Equations:
    """The problem's PDE at these points."""
    model, state, time = problem.model, list(points[:-1]), points[-1]
    zero = np.zeros_like(time)
    with np.errstate(divide="ignore"):  # CEV with β < 0, on the boundary S = 0
        diffusion = np.array(
            [[entry + zero for entry in row] for row in model.diffusion(state, time)]
        )
    return Equations(
        points=points,
        weights=weight + zero,
        drift=np.array([entry + zero for entry in (*model.drift(state, time), 1.0)]),
        diffusion=diffusion,
        discount=model.discount(state, time) + zero,
        source=zero if problem.source is None else problem.data("source", state, time),
        time_to_maturity=problem.maturity - time,
        feedback=model.feedback if model.nonlinear else None,
    )
