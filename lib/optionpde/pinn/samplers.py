"""Where the collocation points start, and how they move between rounds."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy.stats import qmc

Start = Literal["uniform", "sobol", "latin-hypercube"]
SamplerName = Literal["none", "residual", "monitor", "rar", "rad", "rar-d"]
# (candidates, residuals, point_count, rng) → indices. `candidates` has one row for each point.
SelectPoints = Callable[[np.ndarray, np.ndarray, int, np.random.Generator], ArrayLike]


def sample_unit_cube(
    start: Start, dimension_count: int, count: int, rng: np.random.Generator
) -> np.ndarray:
    """Points in the unit cube, one row for each dimension."""
    if start == "uniform" or count == 0:
        return rng.random((count, dimension_count)).T
    engine = qmc.Sobol if start == "sobol" else qmc.LatinHypercube
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The balance properties")  # counts are not powers of two
        return engine(dimension_count, seed=rng).random(count).T


def select_by_density(
    candidates: np.ndarray, scores: np.ndarray, point_count: int, rng: np.random.Generator,
    power: float = 2.0, floor: float = 0.0,
) -> np.ndarray:  # fmt: skip
    """Indices drawn without replacement, with density scores^power / mean(scores^power) + floor."""
    density = (scores / max(scores.max(), 1e-300)) ** power
    density = density / max(density.mean(), 1e-300) + max(floor, 1e-300)
    # The first arrivals among exponential waiting times with these rates.
    return np.argsort(rng.exponential(size=len(scores)) / density)[:point_count]


def select_largest(
    candidates: np.ndarray, scores: np.ndarray, point_count: int, rng: np.random.Generator
) -> np.ndarray:
    return np.argsort(-scores)[:point_count]


def resample_points(
    sample_points: Callable[[int, np.random.Generator], np.ndarray],
    compute_scores: Callable[[np.ndarray], np.ndarray],
    rng: np.random.Generator,
    *,
    candidate_count: int,
    selected_count: int,
    fresh_count: int = 0,
    extra_candidates: np.ndarray | None = None,
    select_points: SelectPoints = select_by_density,
) -> np.ndarray:
    """`fresh_count` new points, then `selected_count` that are selected from candidates by score.

    Each array of points has one column for each point.
    """
    candidates = sample_points(candidate_count, rng)
    if extra_candidates is not None:
        candidates = np.hstack([candidates, extra_candidates])
    result = select_points(candidates.T.copy(), compute_scores(candidates), selected_count, rng)
    selected = candidates[:, _check_indices(result, selected_count, candidates.shape[1])]
    return np.hstack([sample_points(fresh_count, rng), selected]) if fresh_count else selected


def _check_indices(result: ArrayLike, point_count: int, candidate_count: int) -> np.ndarray:
    """A user's sampler's `result` as an index array, or a `ValueError` that names its fault."""
    indices = np.asarray(result)
    expected = f"sampler must return {point_count} integer indices from 0 to {candidate_count - 1}"
    if indices.shape != (point_count,):
        actual = f"shape {indices.shape}" if indices.ndim else repr(result)
        raise ValueError(f"{expected}, one for each of point_count points, but returned {actual}")
    if indices.dtype.kind not in "iu":
        raise ValueError(f"{expected}, but returned values of type {indices.dtype}")
    if (is_outside := (indices < 0) | (indices >= candidate_count)).any():
        raise ValueError(f"{expected}, but the index {indices[is_outside][0]} is out of range")
    return indices


@dataclass(frozen=True)
class Sampler:
    """After each round, points are selected by their `score` from fresh candidates.

    By `update`, they replace the "movable" points or "all" points, or they "grow" a set that starts
    empty and has `movable_points` in the last round. With no `select_points`, they are drawn by
    `select_by_density`, with `density_floor`.
    """

    score: Literal["residual", "monitor"] | None
    update: Literal["movable", "all", "grow"] = "movable"
    select_points: SelectPoints | None = None
    density_floor: float = 0.0


# RAR is from Lu et al. (2021); RAD, with its floor of one, and RAR-D from Wu et al. (2023).
SAMPLERS: dict[SamplerName, Sampler] = {
    "none": Sampler(None),
    "residual": Sampler("residual"),
    "monitor": Sampler("monitor"),
    "rar": Sampler("residual", "grow", select_largest),
    "rad": Sampler("residual", "all", density_floor=1.0),
    "rar-d": Sampler("residual", "grow"),
}
