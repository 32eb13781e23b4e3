"""A case of the paper: its parameter sets, how they are split, and the jobs of its experiments.

In a plan, (case, experiment, method, training set) labels a fit for each seed, and
(case, experiment) the jobs that score all those fits on the same test problems.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from optionpde.book.chapters.nnlci.parameters import CorrectorParameters
from optionpde.nnlci.data import DataSet
from optionpde.nnlci.families import Family
from optionpde.nnlci.learners import Factorial, Patch, Published
from optionpde.nnlci.meshes import Meshes
from optionpde.nnlci.training import USUAL_TUPLES
from optionpde.problem import Problem
from optionpde.runs.nnlci_jobs import NnlciFitJob, NnlciQueryJob, NnlciScoreJob
from optionpde.runs.plans import Plan

type Fits = dict[
    tuple[str, str], list[NnlciFitJob]
]  # by method and training set, one for each seed

LEARNERS = ("literal", "conditioned", "patch")
# The training set "own" is that of `train_corrector`.
OWN_NETWORKS = (("conditioned", "own"), ("patch", "own"))
# A 2 × 2 factorial design of the inputs and the training, by learner name.
FACTORIAL: dict[str, dict[str, Any]] = {
    f"{size}, {activation}": {"form": form, "activation": activation}
    for activation in ("relu", "tanh")
    for size, form in (("one node", "compressed"), ("stencil", "stencil"))
}
SETS_PER_JOB = 1000
ABLATION_TEST_COUNT = 500
_PARAMETER_LIMITS = {"rate": (-1, 1), "rho": (-1, 1), "correlation": (-1, 1), "barrier": (0, 1)}


class Budget(NamedTuple):
    seed_count: int
    max_test_count: int  # of the paper's parameter sets
    random_test_count: int
    outside_count: int  # test problems beyond each end of each range
    probe_count: int  # parameter sets, each priced at `probe_state_count` random states
    probe_state_count: int
    own_training_count: int
    published_settings: dict[str, Any]
    patch_settings: dict[str, Any]


_FLOAT64 = {"dtype": "float64"}
BUDGETS = {
    "smoke": Budget(1, 3, 3, 1, 2, 2, 4, _FLOAT64 | {"epochs": 3}, _FLOAT64 | {"iterations": 8}),
    "quick": Budget(1, 200, 64, 3, 16, 4, USUAL_TUPLES, {"epochs": 1500}, {}),
    "paper": Budget(3, 10**6, 256, 8, 64, 8, USUAL_TUPLES, {}, {}),
}


class Protocol(NamedTuple):
    """The paper's set-up for a case.

    `shape` is the grid's size along each parameter, or else one count of random parameter sets.
    The training set "gap g" has every gth value of the grid, and "random n" the first n sets.
    """

    shape: tuple[int, ...]
    training_names: tuple[str, ...]  # largest first
    default_training: str  # the only one below paper effort
    width: int
    reported_factors: dict[str, float]  # refined RMSE over corrected RMSE, by training set


@dataclass(frozen=True)
class Case:
    name: str
    paper_data: DataSet
    protocol: Protocol
    parameters: CorrectorParameters

    @property
    def family(self) -> Family:
        return self.paper_data.family

    @property
    def budget(self) -> Budget:
        return BUDGETS[self.parameters.effort]

    @property
    def training_names(self) -> tuple[str, ...]:
        if self.parameters.effort == "paper":
            return self.protocol.training_names
        return (self.protocol.default_training,)

    @property
    def reported_factors(self) -> dict[str, float]:
        """Empty unless the ranges and the budget are the book's."""
        default_family = type(self.family)(**self.family.model_dump(include={"assets"}))
        is_comparable = self.parameters.effort == "paper" and self.family == default_family
        return self.protocol.reported_factors if is_comparable else {}

    @cached_property
    def central_problem(self) -> Problem:
        """The problem in the middle of every range."""
        return self.family.problem(self.family.at(np.full(len(self.family.ranges), 0.5)).tolist())

    @cached_property
    def parameter_sets(self) -> np.ndarray:
        shape = self.protocol.shape
        if len(shape) == 1:
            return self.family.random(shape[0], seed=1)
        return self.family.at(self._grid_indices / np.subtract(shape, 1))

    @cached_property
    def _grid_indices(self) -> np.ndarray:
        return np.indices(self.protocol.shape).reshape(len(self.protocol.shape), -1).T

    def _get_training_mask(self, training_name: str) -> np.ndarray:
        kind, number = training_name.split()
        indices = self._grid_indices
        return (indices % int(number) == 0 if kind == "gap" else indices < int(number)).all(axis=1)

    def get_training_sets(self, training_name: str) -> np.ndarray:
        """One of the protocol's training sets, or "own", or "sobol n" for n sets like our own."""
        is_smoke = self.parameters.effort == "smoke"
        if training_name in self.protocol.training_names:
            parameter_sets = self.parameter_sets[self._get_training_mask(training_name)]
            return parameter_sets[:4] if is_smoke else parameter_sets
        if training_name == "own" or is_smoke:
            return self.family.spread_out(self.budget.own_training_count)
        return self.family.spread_out(int(training_name.removeprefix("sobol")))

    @cached_property
    def held_out_sets(self) -> tuple[np.ndarray, np.ndarray]:
        """Parameter sets to validate and to test on, from none of the protocol's training sets."""
        masks = [self._get_training_mask(name) for name in self.protocol.training_names]
        rows = np.random.default_rng(2).permutation(self.parameter_sets[~np.any(masks, axis=0)])
        validation_count = min(len(rows) // 6, 64, self.budget.max_test_count)
        return rows[:validation_count], rows[validation_count:][: self.budget.max_test_count]

    @cached_property
    def outside_sets(self) -> dict[str, np.ndarray]:
        """The same random sets inside the ranges, and then with one parameter outside its range.

        It lies half the range's width outside, or halfway to its limit if that is nearer.
        """
        inside = self.family.random(self.budget.outside_count, seed=4)
        groups = {"Inside the ranges": inside}
        for axis, (name, (low, high)) in enumerate(self.family.ranges.items()):
            minimum, maximum = _PARAMETER_LIMITS.get(name.split()[0], (0, np.inf))
            margin = (high - low or abs(high) / 2) / 2
            below = max(low - margin, (low + minimum) / 2)
            above = min(high + margin, (high + maximum) / 2)
            for value in below, above:
                groups[f"{name} = {value:.3g}"] = outside = inside.copy()
                outside[:, axis] = value
        return groups

    def build_data_set(self, meshes: Meshes | None = None, **changes: Any) -> DataSet:
        """The paper's data set with `meshes` and `changes`. At smoke effort any mesh is tiny."""
        meshes = meshes or self.paper_data.meshes
        if self.parameters.effort == "smoke":
            meshes = meshes.replace(cells=(8,) * len(meshes.cells), steps=4)
        return self.paper_data.replace(meshes=meshes, **changes)

    def plan_fits(self, data: DataSet, *networks: tuple[str, str]) -> Fits:
        """Each of `networks` is a name in `LEARNERS` or `FACTORIAL`, and a training set's."""
        return {network: self._plan_seeds(data, *network) for network in networks}

    def _plan_seeds(
        self, data: DataSet, learner_name: str, training_name: str
    ) -> list[NnlciFitJob]:
        training, validation = self.get_training_sets(training_name), self.held_out_sets[0]
        learner: Patch | Published
        if learner_name == "patch":
            learner, validation = Patch(**self.budget.patch_settings), validation[:0]
        elif learner_name in FACTORIAL:
            settings = self.budget.patch_settings | self.budget.published_settings
            learner = Factorial(**settings | FACTORIAL[learner_name])
        else:
            learner = Published(
                width=self.protocol.width,
                conditioned=learner_name == "conditioned",
                **self.budget.published_settings,
            )
        first_seed, device = self.parameters.seed, self.parameters.device
        return [
            NnlciFitJob(data, training, learner.replace(seed=seed), validation, device)
            for seed in range(first_seed, first_seed + self.budget.seed_count)
        ]

    def plan_experiment(
        self, name: str, fits: Fits, test_sets: np.ndarray, with_reference: bool = False
    ) -> Plan:
        """Score `fits` on `test_sets`, against the target that the first of them trains on."""
        all_fits = tuple(fit for seeds in fits.values() for fit in seeds)
        plan: Plan = {(self.name, name, *network): seeds for network, seeds in fits.items()}
        plan[self.name, name] = [
            NnlciScoreJob(
                all_fits[0].data, test_sets[i : i + SETS_PER_JOB], all_fits, with_reference
            )
            for i in range(0, len(test_sets), SETS_PER_JOB)
        ]
        return plan

    def plan_published(self) -> Plan:
        """Each learner on each of the paper's training sets, and the best two on ours."""
        networks = [(learner, name) for name in self.training_names for learner in LEARNERS]
        fits = self.plan_fits(self.build_data_set(), *networks, *OWN_NETWORKS)
        return self.plan_experiment("published", fits, self.held_out_sets[1])

    def plan_factorial(self, activations: tuple[str, ...] = ("relu", "tanh")) -> Plan:
        """`FACTORIAL` and `OWN_NETWORKS` on our training set, except at quick effort."""
        if self.parameters.effort == "quick":
            return {}
        networks = [(name, "own") for name in FACTORIAL if name.endswith(activations)]
        fits = self.plan_fits(self.build_data_set(), *networks, *OWN_NETWORKS)
        return self.plan_experiment("factorial", fits, self.held_out_sets[1][:ABLATION_TEST_COUNT])

    def plan_outside(self, data: DataSet) -> Plan:
        test_sets = np.concatenate(list(self.outside_sets.values()))
        return self.plan_experiment("outside", self.plan_fits(data, *OWN_NETWORKS), test_sets)

    def plan_probe(self) -> Plan:
        """The corrector that `train_corrector` makes, at states between the nodes."""
        data = self.build_data_set(self.family.meshes, target="converged")
        fit = self._plan_seeds(data, "patch", "own")[0]
        test_sets = self.family.random(self.budget.probe_count, seed=5)
        return {
            (self.name, "probe", "patch", "own"): [fit],
            (self.name, "probe"): [
                NnlciQueryJob(data, test_sets, (fit,), self.budget.probe_state_count)
            ],
        }
