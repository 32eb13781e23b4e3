"""Budgets and plans that the four examples of the AM-PIRN paper share.

A plan's labels are (group, method). A group is a column of the paper's tables under the tuned
protocol, ("literal", column) under the literal one, or the name of another experiment.
"""

from collections.abc import Hashable
from inspect import signature
from typing import Annotated, Any, Literal

from pydantic import Field

from optionpde.book import published
from optionpde.book.chapters.am_pirn.seed_counts import EXTRA_SEED_COUNTS, get_seed_counts
from optionpde.book.parameters import Effort, Example
lazy from optionpde import examples
lazy from optionpde.gauss_newton.assembly import find_unsupported_feature
lazy from optionpde.pinn.method import Pinn
lazy from optionpde.pinn.settings import VARIANTS
lazy from optionpde.problem import Problem
lazy from optionpde.runs import scoring
lazy from optionpde.runs.gauss_newton_job import build_default_method, build_seeded_jobs
lazy from optionpde.runs.pinn_job import PinnJob
lazy from optionpde.runs.plans import Errors, Plan, Runs

PROTOCOLS = ("literal", "tuned")
GAUSS_NEWTON = ("beyond", "gauss-newton")

_SMOKE_BUDGET = {
    "rounds": 2, "adam_steps": 15, "lbfgs_steps": 15, "dtype": "float64",
    "fixed_points": 96, "movable_points": 32, "terminal_points": 32, "boundary_points": 32,
}  # fmt: skip
# With these, a run reaches a given error in about half the steps.
_QUICK_SETTINGS: dict[str, Any] = {"history": 200, "start": "sobol"}
_LITERAL_SETTINGS = {"line_search": False, "scaling": False, "start": "uniform", "grading": "none"}
# Settings of `Pinn`, by effort and number of state variables. Its defaults are the paper's.
BUDGETS: dict[tuple[Effort, int], dict[str, Any]] = {
    ("smoke", 1): _SMOKE_BUDGET,
    ("smoke", 2): _SMOKE_BUDGET,
    ("quick", 1): _QUICK_SETTINGS | {"rounds": 4, "adam_steps": 300, "lbfgs_steps": 1200},
    ("quick", 2): _QUICK_SETTINGS | {
        "rounds": 3, "adam_steps": 400, "lbfgs_steps": 1800, "fixed_points": 3750,
        "movable_points": 1250, "terminal_points": 1000, "boundary_points": 1000,
    },
    ("paper", 1): {},
    ("paper", 2): {},
}  # fmt: skip


class ExampleParameters(Example):
    protocol: Annotated[
        Literal["literal", "tuned"] | None,
        Field(description="literal or tuned; by default both, and at effort quick only tuned"),
    ] = None


def build_example(example: str, parameters: Example) -> Problem:
    """Call the function `example` of `optionpde.examples` with the parameters that it takes."""
    build = getattr(examples, example)
    return build(**{name: getattr(parameters, name) for name in signature(build).parameters})


def build_budget(
    parameters: Example, problem: Problem, quick_overrides: dict[str, Any] | None = None
) -> Pinn:
    """The effort's settings, overridden by `quick_overrides` at quick, and then by `parameters`."""
    settings = dict(BUDGETS[parameters.effort, len(problem.model.states)])
    if parameters.effort == "quick":
        settings |= quick_overrides or {}
    for name in ("rounds", "k", "fixed_points", "movable_points", "seed", "device"):
        if (value := getattr(parameters, name)) is not None:
            settings[name] = value
    if parameters.effort == "smoke":
        settings["candidates"] = 8 * (settings["fixed_points"] + settings["movable_points"])
    return Pinn(**settings)


def resolve_settings(problem: Problem, budget: Pinn) -> Pinn:
    """`budget` with the default point counts for `problem` filled in."""
    return budget.resolve_defaults(len(problem.model.states))


def matches_paper(example: str, problem: Problem, budget: Pinn) -> bool:
    """Whether `problem` and `budget` are the paper's, so that its values are comparable."""
    paper_budget = resolve_settings(problem, Pinn(seed=budget.seed, device=budget.device))
    paper_problem = getattr(examples, example)()
    return problem == paper_problem and resolve_settings(problem, budget) == paper_budget


def choose_state(parameters: Example, problem: Problem) -> dict[str, float]:
    """The state at which Greeks are shown. Raises ValueError if it is outside the domain."""
    strikes = problem.contract.kinks[0]
    state = {"spot": parameters.spot or strikes[len(strikes) // 2]}
    if "variance" in problem.model.states:
        values = dict(parameters)
        state["variance"] = values["theta" if values["variance"] is None else "variance"]
    for (name, value), bounds in zip(state.items(), problem.ranges, strict=True):
        if bounds and not bounds[0] <= value <= bounds[1]:
            raise ValueError(
                f"{name} {value:g} is outside the domain, {bounds[0]:g} to {bounds[1]:g}; "
                f"change it or {name}_range"
            )
    return state


def collect_defaults(parameters: Example, problem: Problem, budget: Pinn) -> dict[str, Any]:
    """The values used for the parameters that default to None, for `publish_results`."""
    names = (f"{state}_range" for state in problem.model.states)
    ranges = dict(zip(names, problem.ranges, strict=True))
    return dict(resolve_settings(problem, budget)) | choose_state(parameters, problem) | ranges


def plan_seeds(
    problem: Problem, budget: Pinn, seed_count: int = 1, snapshots: bool = False, **overrides: Any
) -> list[PinnJob]:
    """A job for each seed, at `budget` with `overrides`.

    Which seed a figure shows is known only after training, so `snapshots` are optional in a record.
    """
    return [
        PinnJob(
            problem, budget.replace(seed=budget.seed + n, **overrides), snapshots and "optional"
        )
        for n in range(seed_count)
    ]


def plan_methods(
    group: Hashable,
    problem: Problem,
    budget: Pinn,
    seed_count: int = 1,
    protocol: str | None = None,
    **overrides: Any,
) -> Plan:
    """The paper's four methods. The central groups keep snapshots, for the figures by round."""
    snapshots = group in (published.CENTRAL, ("literal", published.CENTRAL))
    plan: Plan = {}
    for name in VARIANTS if seed_count else ():
        method = budget.replace(variant=name, **overrides)
        if protocol == "literal":
            rounds = 1 if name == "pinn" else method.rounds
            method = method.replace(**_LITERAL_SETTINGS, rounds=rounds)
        plan[group, name] = plan_seeds(problem, method, seed_count, snapshots)
    return plan


def get_group(protocol: str, column: published.Column = published.CENTRAL) -> Hashable:
    return column if protocol == "tuned" else (protocol, column)


def plan_tables(
    example: str, problem: Problem, budget: Pinn, effort: Effort, protocol: str | None = None
) -> Plan:
    """The runs of the paper's tables, under `protocol` or else both. `quick` has one column."""
    counts, settings = get_seed_counts(example, effort, protocol), resolve_settings(problem, budget)
    group = get_group("literal")
    plan = plan_methods(published.CENTRAL, problem, budget, counts.tuned)
    plan |= plan_methods(group, problem, budget, counts.literal, "literal")
    if counts.literal_pinn > counts.literal:
        longer_plan = plan_methods(group, problem, budget, counts.literal_pinn, "literal")
        plan[group, "pinn"] = longer_plan[group, "pinn"]
    side_counts = {"tuned": min(counts.tuned, 1), "literal": counts.literal_side}
    for column in published.SIDE_COLUMNS if effort != "quick" else ():
        fixed = round(settings.get_count("fixed_points") * column[0])
        movable = round(settings.get_count("movable_points") * column[1])
        method = budget.replace(fixed_points=fixed, movable_points=movable)
        for name, count in side_counts.items():
            plan |= plan_methods(get_group(name, column), problem, method, count, name)
    return plan


def plan_gauss_newton(problem: Problem, parameters: Example) -> Plan:
    """`GaussNewtonPinn` on `problem`. The plan is empty if that solver refuses the problem."""
    if find_unsupported_feature(problem):
        return {}
    seed_count = EXTRA_SEED_COUNTS["paper"] if parameters.effort == "paper" else 1
    return {GAUSS_NEWTON: build_seeded_jobs(problem, build_default_method(parameters), seed_count)}


def compute_errors(parameters: object, runs: Runs) -> Errors:
    """The relative L2 error of each run with a line search. The others may end anywhere."""
    return {
        label: [*map(scoring.compute_relative_l2, seeds)]
        for label, seeds in runs.items()
        if getattr(seeds[0].method, "line_search", True)
    }
