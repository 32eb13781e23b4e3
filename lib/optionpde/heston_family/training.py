"""Training a family's network on the PDE alone."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from optionpde.devices import check_device
from optionpde.heston_family.family import HestonFamily
from optionpde.heston_family.features import INPUT_COUNT
from optionpde.heston_family.points import Collocation, sample_points
from optionpde.heston_family.ranges import HestonRanges
from optionpde.heston_family.reference import BASIS_POINT, Options, rms
from optionpde.nn.architecture import Architecture
from optionpde.nn.levenberg_marquardt import LevenbergMarquardt
from optionpde.nn.mlp import compute_standardization
from optionpde.nn.normal_equations import create_normal_equations
from optionpde.pinn.samplers import resample_points
from optionpde.pinn.settings import Device
from optionpde.spec import Count, Positive, Spec

STEPS_PER_ROUND = 5  # on one set of points
CANDIDATES_PER_POINT = 4  # fresh candidates for each point
POINT_GROWTH_FACTOR = 4  # of the count of points, from the first round to the last
DAMPING_FLOORS = (2e-10, 1e-7)  # the floor rises from the first to the second
ANNEALING_START = 0.8  # the fraction of the rounds after which it rises


class Settings(Spec):
    """`points` is their count in the last round. The defaults made the shipped network."""

    ranges: HestonRanges = HestonRanges()
    rounds: Annotated[Count, Field(ge=1, le=10_000)] = 160
    points: Annotated[Count, Field(ge=64, le=200_000)] = 40_000
    width: Annotated[Count, Field(ge=2, le=40)] = 24
    seed: Count = 0
    device: Device = "auto"


def fit(settings: Settings, callback: Callable[[HestonFamily], Any] | None = None) -> HestonFamily:
    """The round's network that has the least mean |residual| on points that it did not train on.

    What `callback` returns after each round goes into the history, and does not affect training.
    """
    check_device(settings.device)
    ranges, rng = settings.ranges, np.random.default_rng(settings.seed)
    held_out = Collocation(sample_points(ranges, settings.points, rng))
    architecture = Architecture(INPUT_COUNT, settings.width, 3)
    weights = architecture.initialize_with_zero_head(rng)
    family = HestonFamily(ranges, architecture, compute_standardization(held_out.inputs), weights)
    optimizer = LevenbergMarquardt(create_normal_equations(settings.device))
    points = sample_points(ranges, 0, rng)
    best, best_residual, best_round, history = family, np.inf, 0, []
    for round_number in range(1, settings.rounds + 1):
        start_time, progress = time.process_time(), round_number / settings.rounds
        count = round(settings.points * POINT_GROWTH_FACTOR ** (progress**2 - 1))
        points = _resample_points(family, points, count, rng)
        residuals = Collocation(points).build_residuals(family)
        # Steps shorten towards the end, so that the last points count for no more than the rest.
        annealing = max((progress - ANNEALING_START) / (1 - ANNEALING_START), 0)
        floor = DAMPING_FLOORS[0] * (DAMPING_FLOORS[1] / DAMPING_FLOORS[0]) ** annealing
        for _ in range(STEPS_PER_ROUND):
            optimizer.damping = max(optimizer.damping, floor)
            weights = optimizer.step(residuals, weights)[0]
        del residuals  # it holds the Jacobian
        family = replace(family, weights=weights)
        residual = float(held_out.compute_absolute_residuals(family).mean())
        if residual < best_residual:
            best, best_residual, best_round = family, residual, round_number
        seconds = time.process_time() - start_time
        report = {"points": count, "residual": residual, "seconds": seconds}
        history.append(report | ({"watched": callback(family)} if callback else {}))
    details = {"history": history, "round": best_round, "device": settings.device}
    return replace(best, details=details)


def _resample_points(
    family: HestonFamily, points: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """Half are fresh, and half are drawn by squared residual from a pool and the last `points`."""

    def compute_scores(candidates: np.ndarray) -> np.ndarray:
        parts = np.array_split(candidates, 1 + candidates.shape[1] // 4096, axis=1)  # to fit cache
        return np.hstack([Collocation(part).compute_absolute_residuals(family) for part in parts])

    return resample_points(
        partial(sample_points, family.ranges), compute_scores, rng,
        candidate_count=CANDIDATES_PER_POINT * count, extra_candidates=points,
        selected_count=count // 2, fresh_count=count - count // 2,
    )  # fmt: skip


class FamilyTraining(Settings):
    tolerance: Positive = 1e-4


def train_heston_family(ranges: HestonRanges | None = None, **settings: Any) -> HestonFamily:
    """Train a `HestonFamily`.

    It is refused unless its RMS error in implied volatility on random options, against Fourier
    prices, is within `tolerance`. That error is `details["rms_error"]`.

    Parameters
    ----------
    ranges
        A `HestonRanges`.
    settings
        Any of `rounds`, `points`, `width`, `seed`, `device` and `tolerance`.
    """
    validated = FamilyTraining(ranges=HestonRanges() if ranges is None else ranges, **settings)
    family = fit(validated)
    options = Options.random(validated.ranges, 200, 5, validated.seed)
    error = rms(options.errors(family)) * BASIS_POINT
    if not error <= validated.tolerance:
        raise ValueError(
            f"the network's RMS error in implied volatility is {error:.2g}, above the tolerance "
            f"of {validated.tolerance:g}; narrow the ranges, or give it more rounds, points "
            "or width"
        )
    return replace(family, details=family.details | {"rms_error": error})
