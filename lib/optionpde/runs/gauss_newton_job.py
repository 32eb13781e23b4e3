"""The job that trains a `GaussNewtonPinn`."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Protocol

import numpy as np

import optionpde as op
from optionpde.analytic.method import known_solution
from optionpde.gauss_newton.assembly import Assembly
from optionpde.gauss_newton.method import GaussNewtonPinn
from optionpde.gauss_newton.surface import NetworkSurface
from optionpde.gauss_newton.training import Round
from optionpde.models.base import Interval
from optionpde.pinn.settings import Device
from optionpde.problem import Problem
from optionpde.richardson import extrapolate
from optionpde.runs import scoring
from optionpde.runs.job import Job
from optionpde.solution import Solution
from optionpde.spec import encode

SMOKE_SETTINGS = {"iterations": 4, "points": 160, "width": 5, "depth": 2}


class TrainingParameters(Protocol):
    @property
    def effort(self) -> str: ...
    @property
    def seed(self) -> int: ...
    @property
    def device(self) -> Device: ...


def build_default_method(parameters: TrainingParameters) -> GaussNewtonPinn:
    """The default settings at any effort but `smoke`."""
    settings = SMOKE_SETTINGS if parameters.effort == "smoke" else {}
    return GaussNewtonPinn(seed=parameters.seed, device=parameters.device, **settings)


def build_seeded_jobs(
    problem: Problem, method: GaussNewtonPinn, seed_count: int
) -> list[GaussNewtonJob]:
    seeds = range(method.seed, method.seed + seed_count)
    return [GaussNewtonJob(problem, method.replace(seed=seed)) for seed in seeds]


def zero_network_output(solution: Solution) -> Solution:
    """A copy of `solution` that evaluates its ansatz alone, with every network's weights zero."""
    zeros = {k: 0 * array for k, array in solution.arrays.items() if k.startswith("weights")}
    return replace(solution, arrays=solution.arrays | zeros)


@dataclass(frozen=True)
class GaussNewtonJob(Job[Solution]):
    """With no `query_bounds`, the record has each round's error on the paper's grid.

    With them and no formula, it has reference prices from meshes of 1, 2 and 4 times `cell_count`
    cells: two rows, each a Richardson extrapolation from two meshes.
    """

    NUMERICS = 2

    problem: Problem
    method: GaussNewtonPinn
    query_bounds: tuple[Interval, ...] | None = None
    cell_count: int | None = None

    @property
    def file_prefix(self) -> str:
        return "gaussnewton"

    @property
    def cost(self) -> float:
        method = self.method
        return method.iterations * method.points * (method.depth * method.width**2) ** 2 / 4

    @property
    def device(self) -> str:
        return self.method.device

    def check_device(self) -> None:
        self.method.check(self.problem)

    def _encode_inputs(self) -> dict[str, object]:
        return {
            "problem": self.problem.encode_key(),
            "method": encode(self.method.replace(device="auto"), defaults=False),
            "focus": self.query_bounds,
            "cells": self.cell_count,
        }

    def _compute_result(self, *_: object) -> Solution:
        solution = self.method.fit(self.problem, self.query_bounds, self._score_round)
        if not self.query_bounds or known_solution(self.problem):
            return solution
        reference = self._extrapolate_reference(self.query_bounds)
        return replace(solution, arrays=solution.arrays | {"reference": reference})

    def _score_round(self, finished_round: Round) -> dict[str, float | None]:
        if self.query_bounds:
            return {}
        fitted = finished_round.trained_ansatz
        surface = NetworkSurface(fitted.ansatz.domain.region, Assembly(fitted, (), 0.0))
        domain = Solution(self.problem, self.method, fitted.ansatz.domain.bounds)
        with np.errstate(all="ignore"):
            prices = surface(scoring.build_grid(domain), ())
            error = scoring.compute_relative_error(prices, scoring.compute_reference_prices(domain))
        return {"relative_l2": error if np.isfinite(error) else None}

    def _extrapolate_reference(self, query_bounds: tuple[Interval, ...]) -> np.ndarray:
        assert self.cell_count is not None
        model, contract = self.problem.model, self.problem.contract
        states = scoring.build_query_states(query_bounds)
        meshes = [
            op.FiniteDifference(nodes=(cells + 1, cells // 2 + 1), steps=cells // 2)
            for cells in (self.cell_count, 2 * self.cell_count, 4 * self.cell_count)
        ]
        prices = [op.price(model, contract, *states, method=mesh) for mesh in meshes]
        return np.array([extrapolate(coarse, fine) for coarse, fine in pairwise(prices)])
