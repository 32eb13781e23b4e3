"""Data sets: a family's tuples, each solved on two meshes and by a reference."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Literal, NamedTuple, Self

import numpy as np
from pydantic import model_validator

from optionpde.analytic.method import known_solution
from optionpde.nnlci.families import Family
from optionpde.nnlci.meshes import REFERENCE, Meshes, Solves, between, states_of
from optionpde.problem import Problem
from optionpde.spec import Spec

REGIONS = ("all nodes", "inner nodes", "traded")
Prices = Callable[..., np.ndarray]  # of states, a row for each variable, and optionally axes


class Solved(NamedTuple):
    solves: Solves
    target: np.ndarray  # at the coarse nodes


class DataSet(Spec):
    """The target is the reference mesh's price, or the converged one (by formula, if any)."""

    family: Family
    meshes: Meshes
    target: Literal["converged", "reference mesh"] = "converged"

    @model_validator(mode="after")
    def _check_fit(self) -> Self:
        if len(self.meshes.cells) != (count := len(self.family.bounds)):
            raise ValueError(f"meshes must have cells for each of the {count} state variable(s)")
        return self

    def truth(self, problem: Problem) -> Prices:
        if self.target == "reference mesh":
            return partial(between, self.meshes.solve(problem, REFERENCE))
        if known := known_solution(problem):
            return lambda states, axes=(): known.surface(np.pad(states, ((0, 1), (0, 0))), axes)
        return partial(between, self.meshes.converged(problem))

    def solved(self, values: Sequence[float] | np.ndarray) -> Solved:
        problem = self.family.problem(list(values))
        solves = self.meshes.solves(problem)
        return Solved(solves, self.truth(problem)(states_of(solves.coarse_mesh)))

    def regions(self, solves: Solves) -> np.ndarray:
        """Which coarse nodes are in each of `REGIONS`."""
        mesh = solves.coarse_mesh
        inner = [(nodes > nodes[0]) & (nodes < nodes[-1]) for nodes in mesh]
        traded = [
            within & (nodes >= low) & (nodes <= high)
            for nodes, within, (low, high) in zip(mesh, inner, self.family.traded, strict=True)
        ]
        masks = [reduce(np.logical_and.outer, axes).ravel() for axes in (inner, traded)]
        return np.array([np.ones_like(masks[0]), *masks])
