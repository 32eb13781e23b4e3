"""Measure `Nnlci`'s detector: python benchmarks/nnlci_detector.py SEED.

Seed 1 calibrated its constants, and seed 2 is the held-out set that the manual reports. Half of the
parameter sets lie on the ends of the ranges, and the states favour the barrier and low variances.
"""

import sys
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

import optionpde as op
from optionpde.analytic.method import known_solution
from optionpde.completion import completed
from optionpde.nnlci.corrector import Corrector
from optionpde.nnlci.detector import interpolate_sum
from optionpde.nnlci.method import shipped

PARAMETER_SET_COUNT, STATE_COUNT = 24, 600
Reference = Callable[[np.ndarray, tuple[int, ...]], np.ndarray]


def sample_states(problem: op.Problem, rng: np.random.Generator) -> np.ndarray:
    def mix(fraction: float, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return np.where(rng.random(STATE_COUNT) < fraction, first, second)

    uniform = partial(rng.uniform, size=(problem.model.assets, STATE_COUNT))
    if isinstance(problem.contract, op.Digital):
        return mix(0.6, uniform(65, 150), uniform(5, 300))
    level = problem.contract.level
    spots = mix(0.7, uniform(level, 130), uniform(level, 200))
    spots = mix(0.4, level * (1 + 10 ** uniform(-3.5, -1)), spots)
    return np.vstack([spots, mix(0.5, 10 ** uniform(-4, 0), uniform(0, 0.25))])


def build_reference(corrector: Corrector, problem: op.Problem) -> Reference:
    """The formula, or Richardson extrapolation of meshes 8 and 16 times as fine as the coarse."""
    if formula := known_solution(problem):
        return formula.surface
    meshes = corrector.meshes
    coarse, fine = (
        partial(completed, problem, partial(interpolate_sum, [meshes.solve(problem, split, True)]))
        for split in (8, 16)
    )
    return lambda *query: (4 * fine(*query) - coarse(*query)) / 3


def measure_errors(name: str, seed: int) -> Iterator[tuple[str, np.ndarray]]:
    """For each parameter set and quantity: error over allowed error, and the rejection mask."""
    corrector, rng = shipped(name), np.random.default_rng(seed)
    family = corrector.family
    for index in range(PARAMETER_SET_COUNT):
        fractions = rng.random(len(family.ranges))
        is_extreme = rng.random(len(fractions)) < 0.75 * (index % 2)
        problem = family.problem(family.at(np.where(is_extreme, fractions.round(), fractions)))
        points = np.pad(sample_states(problem, rng), ((0, 1), (0, 0)))
        surface, reference = (
            op.solve(problem, op.Nnlci()).surface,
            build_reference(corrector, problem),
        )
        quantities = {"price": (), "delta": (0,), "gamma": (0, 0), "theta": (len(points) - 1,)}
        if name == "barrier":
            quantities["variance_vega"] = (1,)
        for quantity, axes in quantities.items():
            errors = np.abs(surface.corrected(points, axes) - reference(points, axes))
            ratios = errors / surface.detector.compute_indicators(points, axes)[1]
            yield quantity, np.array([ratios, surface.detector.find_unreliable(points, axes)])


if __name__ == "__main__":
    for name in ("digital-1", "digital-2", "digital-3", "barrier"):
        results: dict[str, list[np.ndarray]] = {}
        for quantity, rows in measure_errors(name, int(sys.argv[1])):
            results.setdefault(quantity, []).append(rows)
        for quantity, parts in results.items():
            ratios, is_rejected = np.hstack(parts)
            accepted = ratios[is_rejected == 0]
            print(
                f"{name} {quantity}: {np.mean(ratios > 1):.1%} of {len(ratios)} out of tolerance, "
                f"{is_rejected.mean():.1%} rejected, {np.sum(accepted > 1)} missed, "
                f"largest accepted error {accepted.max():.2f} of the tolerance",
                flush=True,
            )
