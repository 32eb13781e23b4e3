"""The nested meshes that a corrector works on, and solves on them."""

from dataclasses import dataclass, replace
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from optionpde.finite_difference import time_stepping
from optionpde.finite_difference.initial_values import averaged_payoff
from optionpde.finite_difference.sampling import Slices
from optionpde.finite_difference.schemes import SchemeName, scheme
from optionpde.problem import Problem
from optionpde.region import Region, choose_concentration_points
from optionpde.richardson import extrapolate
from optionpde.spec import Count, Positive, Spec

COARSE, REFINED, REFERENCE = 1, 2, 4  # how many parts each cell and step is cut into
MOST_NODES = 250_000  # of the coarse mesh
Mesh = tuple[np.ndarray, ...]


@dataclass(frozen=True)
class Solves:
    """Today's prices on the coarse mesh and on the refined one, whose nodes are `mesh`."""

    mesh: Mesh
    coarse: np.ndarray
    fine: np.ndarray

    @property
    def refined(self) -> np.ndarray:
        """The refined prices at the coarse nodes, as one row."""
        return on_coarse_nodes(self.fine).ravel()

    @property
    def gap(self) -> np.ndarray:
        return self.refined - self.coarse.ravel()

    @property
    def coarse_mesh(self) -> Mesh:
        return tuple(nodes[::REFINED].copy() for nodes in self.mesh)


class Meshes(Spec):
    """A coarse mesh, and its refinements.

    Parameters
    ----------
    cells, steps
        The coarse mesh's cells along each state variable, and its time steps.
    tops
        The far end of each axis. For a spot it is a multiple of its strike.
    widths
        The widths of in 't Hout and Foulon's (2010) sinh meshes, which are densest at the strike
        and at zero variance, in the units of `tops`. With none, the nodes are evenly spaced.
    scheme, damping, average_payoff
        As in `FiniteDifference`.
    """

    cells: tuple[Annotated[Count, Field(ge=6, le=400)], ...]
    steps: Annotated[Count, Field(ge=1, le=1000)]
    tops: tuple[Annotated[Positive, Field(gt=1)], ...]
    widths: tuple[Positive, ...] = ()
    scheme: SchemeName = "modified-craig-sneyd"
    damping: Annotated[Count, Field(le=100)] = 4
    average_payoff: bool = True

    @model_validator(mode="after")
    def _check_size(self) -> Self:
        if not len(self.cells) == len(self.tops) == len(self.widths or self.tops):
            raise ValueError("cells, tops and widths need one entry for each state variable")
        if (count := np.prod(np.add(self.cells, 1))) > MOST_NODES:
            raise ValueError(f"cells make {count:,} nodes, and the limit is {MOST_NODES:,}")
        return self

    def nodes(self, problem: Problem, split: float = COARSE, crowded: bool = False) -> Mesh:
        """With `crowded`, the cells shrink towards the highest variance, and no longer nest.

        The condition on that edge is of first order in the last cell, and so becomes of second.
        """
        contract, axes = problem.contract, []
        for axis, (cells, top) in enumerate(zip(self.cells, self.tops, strict=True)):
            unit, centre = (contract.kinks[axis][0], 1) if axis < contract.assets else (1.0, 0)
            low = contract.barrier.level if axis == 0 and contract.barrier else 0.0
            shares = np.arange(round(cells * split) + 1) / round(cells * split)
            if crowded and axis >= contract.assets:
                shares += shares**4 * (1 - shares)
            if self.widths:
                width = self.widths[axis]
                first, last = np.arcsinh([(low / unit - centre) / width, (top - centre) / width])
                nodes = unit * (centre + width * np.sinh(first + (last - first) * shares))
            else:
                nodes = low + (unit * top - low) * shares
            nodes[0], nodes[-1] = low, unit * top
            axes.append(nodes)
        return tuple(axes)

    def solve(self, problem: Problem, split: float, crowded: bool = False) -> Slices:
        """Today's prices, with every cell and step cut into `split` parts."""
        mesh, assets = self.nodes(problem, split, crowded), problem.model.assets
        bounds = tuple((nodes[0], nodes[-1]) for nodes in mesh)
        region = Region(problem, bounds, choose_concentration_points(problem, None), spreads=())
        steps, stepping = round(self.steps * split), scheme(self.scheme, len(mesh))
        remaining = time_stepping.time_levels(region, problem.maturity, steps, self.damping)
        payoff = averaged_payoff(problem.contract, mesh[:assets], float(self.average_payoff))
        payoff = payoff.reshape(payoff.shape + (1,) * (len(mesh) - assets))
        (prices,) = time_stepping.march(
            region, mesh, payoff, remaining, stepping, self.damping, [len(remaining) - 1]
        )
        return today(mesh, prices)

    def solves(self, problem: Problem) -> Solves:
        coarse, fine = self.solve(problem, COARSE), self.solve(problem, REFINED)
        return Solves(fine.mesh, coarse.values[0], fine.values[0])

    def converged(self, problem: Problem, split: int = 2 * REFERENCE) -> Slices:
        """Richardson's extrapolation of a solve at `split` and one half as fine."""
        rough, fine = (self.solve(problem, parts, crowded=True) for parts in (split / 2, split))
        finer = on_coarse_nodes(fine.values[0])
        return replace(rough, values=extrapolate(rough.values, finer))


def on_coarse_nodes(values: np.ndarray, split: int = REFINED) -> np.ndarray:
    return values[(slice(None, None, split),) * values.ndim]


def today(mesh: Mesh, values: np.ndarray) -> Slices:
    return Slices(np.ones(1), mesh, values.reshape(1, *map(len, mesh)))


def between(slices: Slices, states: np.ndarray, axes: tuple[int, ...] = ()) -> np.ndarray:
    """Prices, or a derivative, at states that have a row for each variable."""
    return slices.at(states, np.ones(states.shape[1]), axes)


def states_of(mesh: Mesh) -> np.ndarray:
    return np.array(np.meshgrid(*mesh, indexing="ij")).reshape(len(mesh), -1)
