"""`GaussNewtonPinn` with one of its parts taken away, for a fixed budget."""

from collections.abc import Callable, Sequence
from itertools import product
from typing import Any, Literal

import numpy as np

from optionpde.gauss_newton.ansatzes.base import Ansatz, TrainedAnsatz, Variables
from optionpde.gauss_newton.ansatzes.series import fit_series
from optionpde.gauss_newton.assembly import Assembly, assemble, needs_boundary_values
from optionpde.gauss_newton.method import GaussNewtonPinn
from optionpde.gauss_newton.surface import NetworkSurface
from optionpde.gauss_newton.training import (
    Optimizer,
    create_levenberg_marquardt,
    iterate_rounds,
    start_timer,
)
from optionpde.gauss_newton.training_domain import TrainingDomain
from optionpde.models.base import Interval
from optionpde.nn.least_squares import ResidualFunction, Residuals
from optionpde.nn.optimizers import run_adam, run_lbfgs
from optionpde.nn.taylor import Taylor
from optionpde.pinn.residual import PdeOperator
from optionpde.problem import Problem
from optionpde.solution import Solution

GRADIENTS = 45  # steps of Adam or L-BFGS for one of Marquardt's, which takes a little less time
ON_EDGES = 0.15  # of the bare network's points, at expiry and again on the edges


class Bare(Ansatz):
    """No form: as in the paper, the payoff and the edge prices are further terms of the loss."""

    def __init__(self, domain: TrainingDomain) -> None:
        self.domain, region = domain, domain.region
        self.corners = np.array([*domain.bounds, (0.0, domain.maturity)])
        self.size = np.abs(domain.problem.contract.payoff([np.linspace(*domain.bounds[0])])).max()
        sides = product(range(len(domain.bounds)), (0, 1))
        self.priced = [side for side in sides if region.is_dirichlet(*side)]

    def compute_inputs(self, variables: Variables) -> list[Taylor]:
        return list(variables)

    def compute_price(self, variables: Variables, network: Taylor) -> Taylor:
        return self.size * network

    def make_residual(
        self, operator: PdeOperator, network: Taylor
    ) -> tuple[ResidualFunction, np.ndarray]:
        points, domain = operator.equations.points, self.domain
        payoff = domain.problem.contract.payoff([points[0]])
        targets = np.where(points[-1] == domain.maturity, payoff, np.nan)
        for axis, side in self.priced:
            on = points[axis] == self.corners[axis, side]
            targets[on] = domain.region.prices(axis, side, list(points[:-1, on]), points[-1, on])
        given = ~np.isnan(targets)

        def compute_residuals(channels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            residual, derivatives = operator(self.size * channels)
            derivatives[:, given] = np.eye(len(derivatives), 1)
            residual = np.where(given, self.size * channels[0] - targets, residual)
            return residual, self.size * derivatives

        # These factors make the loss a sum of three means.
        scales = np.where(given, ON_EDGES**-0.5, (1 - 2 * ON_EDGES) ** -0.5)
        return compute_residuals, scales / self.size

    def sample_points(self, count: int, rng: np.random.Generator) -> np.ndarray:
        points = rng.uniform(self.corners[:, 0], self.corners[:, 1], (count, len(self.corners))).T
        at_expiry, on_edges = np.array_split(np.arange(round(2 * ON_EDGES * count)), 2)
        points[-1, at_expiry] = self.domain.maturity
        for number, (axis, side) in enumerate(self.priced):
            points[axis, on_edges[number :: len(self.priced)]] = self.corners[axis, side]
        return points


def adam_then_lbfgs() -> Optimizer:
    """The paper's optimisers, with Adam in the first round alone."""
    first = iter([True])

    def optimize(residuals: Residuals, weights: np.ndarray, iterations: int) -> np.ndarray:
        objective, steps = residuals.make_objective(), GRADIENTS * iterations
        if next(first, False):
            return run_adam(objective, weights, steps, 1e-3)
        return run_lbfgs(objective, weights, steps, 50).weights

    return optimize


class Ablated(GaussNewtonPinn):
    """For problems with one network. It takes all its iterations, and keeps the last."""

    optimiser: Literal["marquardt", "adam and l-bfgs"] = "marquardt"
    built_in: bool = True

    def _assembly(
        self, domain: TrainingDomain, series: Any, fit: Callable[[Ansatz], TrainedAnsatz]
    ) -> Assembly:
        return assemble(
            domain, series, 1.0, lambda ansatz, _: fit(ansatz if self.built_in else Bare(domain))
        )

    def fit(
        self,
        problem: Problem,
        query_bounds: Sequence[Interval] | None = None,
        score_round: object = None,
    ) -> Solution:
        clock, domain = start_timer(self.device), TrainingDomain(problem, None)
        arrays = fit_series(domain) if needs_boundary_values(problem) else {}

        def trained(ansatz: Ansatz) -> TrainedAnsatz:
            optimize = (
                create_levenberg_marquardt(self.device)
                if self.optimiser == "marquardt"
                else adam_then_lbfgs()
            )
            rng = np.random.default_rng([self.seed, 0])
            *_, (last, _) = iterate_rounds(ansatz, self, optimize, self.iterations, rng)
            arrays.update(last.to_arrays(0))
            return last

        self._assembly(domain, arrays, trained)
        return Solution(problem, self, domain.bounds, arrays, {"seconds": clock()})

    def surface(self, solution: Solution) -> NetworkSurface:
        def loaded(ansatz: Ansatz) -> TrainedAnsatz:
            return TrainedAnsatz.from_arrays(ansatz, self.width, self.depth, solution.arrays, 0)

        domain = TrainingDomain(solution.problem, None)
        return NetworkSurface(domain.region, self._assembly(domain, solution.arrays, loaded))
