"""Gauss–Newton training: far smaller errors, in seconds"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib import import_module
from typing import Annotated, Any, NamedTuple

from pydantic import Field
lazy import numpy as np
lazy import pandas as pd

import optionpde as op
from optionpde.book import published
from optionpde.book.parameters import HestonParameters, Spot, Strike, Training
from optionpde.spec import NonNegative, Number, Positive
lazy from optionpde.analytic.method import known_solution
lazy from optionpde.gauss_newton.method import has_converged
lazy from optionpde.models.base import Interval
lazy from optionpde.region import carry
lazy from optionpde.runs import scoring
lazy from optionpde.runs.ablation_job import Ablated
lazy from optionpde.runs.gauss_newton_job import (
    GaussNewtonJob,
    build_default_method,
    build_seeded_jobs,
    zero_network_output,
)
lazy from optionpde.runs.plans import Errors, Plan, Runs
lazy from optionpde.solution import QUANTITIES

type QueryBounds = tuple[Interval, ...]  # of the spot, and of today's variance under Heston
type Case = tuple[op.Problem, QueryBounds]

# By title: the chapter that trains the paper's methods on the problem, and those runs' group.
BASELINES = {
    "Example 1": ("black_scholes", published.CENTRAL),
    "Barles–Soner, true Ψ": ("barles_soner", "other psi"),
    "CEV": ("cev", published.CENTRAL),
    "CEV, second convention": ("cev", "second"),
    "Heston": ("heston", published.CENTRAL),
}
ABLATIONS: dict[str, dict[str, Any]] = {
    "All three": {},
    "Fixed points": {"movable_share": 0.0},
    "Adam and L-BFGS": {"optimiser": "adam and l-bfgs"},
    "No built-in form": {"built_in": False},
}
EXOTICS = ("digital", "down-and-out call", "up-and-out put", "up-and-out call", "down-and-out put")
WRONG_VOLATILITY_FACTOR = 1.3
TEST_SEED = 3141  # of the random problems; the solver's defaults were tuned on other seeds


class Parameters(HestonParameters, Training):
    theta: Annotated[Positive, Field(description="long-run variance")] = 0.06
    xi: Annotated[NonNegative, Field(description="volatility of variance")] = 0.7
    rho: Annotated[
        Number, Field(description="correlation of spot and variance", ge=-1, le=1)
    ] = -0.7
    strike: Strike = 100.0
    spot: Spot = None

    @property
    def state(self) -> dict[str, float]:
        variance = self.theta if self.variance is None else self.variance
        return {"spot": self.spot or self.strike, "variance": variance}


class Budget(NamedTuple):
    seed_count: int
    ablation_seed_count: int
    ablation_iterations: int
    vanilla_count: int
    exotic_count: int
    reference_cell_count: int  # of a barrier's coarsest reference mesh


BUDGETS = {
    "smoke": Budget(1, 1, 1, 2, 2, 16),
    "quick": Budget(1, 0, 0, 4, 2, 200),
    "paper": Budget(5, 3, 75, 20, 10, 400),
}


def _round_to_three_digits(value: float) -> float:
    """Rounding makes a run's key the same on every processor."""
    return float(f"{value:.3g}")


def _sample_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return _round_to_three_digits(rng.uniform(low, high))


def _sample_log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return _round_to_three_digits(np.exp(rng.uniform(np.log(low), np.log(high))))


def _sample_cev(rng: np.random.Generator, strike: float) -> op.CEV:
    rate, dividend = _sample_uniform(rng, -0.01, 0.08), _sample_uniform(rng, 0, 0.04)
    beta = _sample_uniform(rng, 0, 3)
    sigma = _round_to_three_digits(rng.uniform(0.1, 0.6) * strike ** (1 - beta / 2))
    return op.CEV(rate=rate, sigma=sigma, beta=beta, dividend=dividend)


def _sample_heston(rng: np.random.Generator) -> tuple[op.Heston, float]:
    """A model and today's variance."""
    rate, dividend = _sample_uniform(rng, -0.01, 0.08), _sample_uniform(rng, 0, 0.04)
    kappa = _sample_log_uniform(rng, 0.5, 5)
    theta, variance = _sample_log_uniform(rng, 0.02, 0.2), _sample_log_uniform(rng, 0.02, 0.2)
    xi, rho = _sample_uniform(rng, 0.1, 1), _sample_uniform(rng, -0.9, 0.3)
    return op.Heston(rate, kappa, theta, xi, rho, dividend), variance


def _build_exotic(name: str, maturity: float, log_barrier_distance: float) -> Any:
    """One of `EXOTICS`, on a strike of 100."""
    if name == "digital":
        return op.Digital(100, maturity)
    barrier_kind, option_kind = name.split()
    sign = -1 if barrier_kind.startswith("down") else 1
    level = _round_to_three_digits(100 * np.exp(sign * log_barrier_distance))
    return op.Barrier(op.examples.vanilla(option_kind, 100, maturity), barrier_kind, level)


def build_case(
    problem: op.Problem, variance: float | None = None, spot: float | None = None
) -> Case:
    """Query bounds of two standard deviations about the strike, extended to include `spot`."""
    contract, maturity = problem.contract, problem.maturity
    strike, variances = contract.kinks[0][0], [] if variance is None else [variance]
    factor = np.exp(2 * problem.model.total_variance(strike, variances, maturity, maturity) ** 0.5)
    low, high = _round_to_three_digits(strike / factor), _round_to_three_digits(strike * factor)
    if isinstance(contract, op.Barrier):
        low, high = (contract.level, high) if contract.down else (low, contract.level)
    if spot is not None:
        low, high = min(low, spot), max(high, spot)
    return problem, ((low, high), *((value, value) for value in variances))


def sample_vanillas(count: int, seed: int) -> list[Case]:
    """Calls and puts, alternately under Heston and CEV."""
    rng, cases = np.random.default_rng([seed, 0]), []
    for index in range(count):
        strike = _sample_log_uniform(rng, 0.01, 50_000)
        maturity = _sample_log_uniform(rng, 1 / 52, 5)
        model, variance = (_sample_cev(rng, strike), None) if index % 2 else _sample_heston(rng)
        contract = (op.Call, op.Put)[rng.integers(2)](strike, maturity)
        cases.append(build_case(op.Problem(model, contract), variance))
    return cases


def sample_exotics(count: int, seed: int) -> list[Case]:
    """`EXOTICS` in turn under Heston, with barriers ½ to 1½ standard deviations from the strike."""
    rng, cases = np.random.default_rng([seed, 1]), []
    for index in range(count):
        maturity = _sample_log_uniform(rng, 1 / 12, 3)
        model, variance = _sample_heston(rng)
        deviation = model.total_variance(100.0, [variance], maturity, maturity) ** 0.5
        distance = rng.uniform(0.5, 1.5) * deviation
        contract = _build_exotic(EXOTICS[index % len(EXOTICS)], maturity, distance)
        cases.append(build_case(op.Problem(model, contract), variance))
    return cases


def build_black_scholes_exotics(count: int) -> list[Case]:
    model = op.BlackScholes(rate=0.04, sigma=0.25, dividend=0.01)
    return [build_case(op.Problem(model, _build_exotic(n, 1.0, 0.25))) for n in EXOTICS[:count]]


def plan_baselines(title: str, parameters: Parameters) -> dict[str, Sequence[Any]]:
    """The jobs of the paper's four methods on one problem of `BASELINES`, by method."""
    chapter_name, group = BASELINES[title]
    chapter = import_module(f"optionpde.book.chapters.{chapter_name}")
    effort = "smoke" if parameters.effort == "smoke" else "paper"  # quick plans lack two problems
    plan = chapter.plan_runs(
        chapter.Parameters(effort=effort, seed=parameters.seed, device=parameters.device)
    )
    return {label[1]: jobs for label, jobs in plan.items() if label[0] == group}


def plan_paper_problems(
    problems: Mapping[str, op.Problem], method: op.GaussNewtonPinn, parameters: Parameters
) -> Plan:
    """Labels are (method or ablation, title). Effort `quick` has only the method "defaults"."""
    budget = BUDGETS[parameters.effort]
    ablated = Ablated(**dict(method)).replace(iterations=budget.ablation_iterations)
    plan: Plan = {}
    for title, problem in problems.items():
        plan["defaults", title] = build_seeded_jobs(problem, method, budget.seed_count)
        if parameters.effort == "quick":
            continue
        for name, jobs in plan_baselines(title, parameters).items():
            plan[name, title] = [replace(job, problem=problem) for job in jobs]
        for name, changes in ABLATIONS.items():
            plan[name, title] = build_seeded_jobs(
                problem, ablated.replace(**changes), budget.ablation_seed_count
            )
    return plan


def plan_cases(group: str, cases: Sequence[Case], method: op.GaussNewtonPinn, effort: str) -> Plan:
    """One job for each case, labelled (group, index)."""
    plan: Plan = {}
    for index, (problem, query_bounds) in enumerate(cases):
        cell_count = None if known_solution(problem) else BUDGETS[effort].reference_cell_count
        plan[group, index] = [GaussNewtonJob(problem, method, query_bounds, cell_count)]
    return plan


def list_paper_problems(parameters: Parameters) -> dict[str, op.Problem]:
    return {title: plan_baselines(title, parameters)["pinn"][0].problem for title in BASELINES}


def plan_runs(parameters: Parameters) -> Plan:
    p, budget, method = parameters, BUDGETS[parameters.effort], build_default_method(parameters)
    model = op.Heston(p.rate, p.kappa, p.theta, p.xi, p.rho, p.dividend)
    problem = op.Problem(model, op.examples.vanilla(p.kind, p.strike, p.maturity))
    misspecified = method.replace(volatility_factor=WRONG_VOLATILITY_FACTOR)
    plan = plan_paper_problems(list_paper_problems(p), method, p)
    for group, cases, group_method in (
        ("own", [build_case(problem, **p.state)], method),
        ("vanillas", sample_vanillas(budget.vanilla_count, TEST_SEED), method),
        ("exotics", sample_exotics(budget.exotic_count, TEST_SEED), method),
        ("wrong volatility", build_black_scholes_exotics(budget.exotic_count), misspecified),
    ):
        plan |= plan_cases(group, cases, group_method, p.effort)
    return plan


def compute_errors(parameters: Parameters, runs: Runs) -> Errors:
    """The random problems are omitted: they stop at a target error, which the tests check."""
    return {
        label: [scoring.compute_relative_l2(solution) for solution in solutions]
        for label, solutions in runs.items()
        if label[0] in ("defaults", *ABLATIONS)
    }


def score_paper_problems(plan: Plan, runs: Runs) -> pd.DataFrame:
    """A row for each run of `plan_paper_problems`, with its error on the paper's grid."""
    return pd.DataFrame(
        {
            "method": name,
            "problem": title,
            "seed": solution.method.seed,
            "relative_l2": scoring.compute_relative_l2(solution),
            "seconds": job.get_seconds(solution),
        }
        for (name, title), jobs in plan.items()
        if title in BASELINES
        for job, solution in zip(jobs, runs[name, title], strict=True)
    )


def score_cases(runs: Runs, group: str) -> pd.DataFrame:
    """A row for each run of `plan_cases` in `group`, with its relative L2 errors today."""
    return pd.DataFrame(_score_case(runs[label][0]) for label in runs if label[0] == group)


def _score_case(solution: op.Solution) -> dict[str, Any]:
    states = scoring.build_query_states(solution.details["focus"])
    if "reference" in solution.arrays:
        coarse_reference, reference = solution.arrays["reference"]
        errors = {
            "price": scoring.compute_relative_error(solution.price(*states), reference),
            "reference_error": scoring.compute_relative_error(coarse_reference, reference),
        }
    else:
        reference = scoring.solve_reference(solution.problem).price(*states)
        errors = compute_greek_errors(solution, states)
    return {
        "model": type(solution.problem.model).__name__,
        "problem": solution.problem,
        **errors,
        "ansatz_alone": scoring.compute_relative_error(
            zero_network_output(solution).price(*states), reference
        ),
        "estimate": solution.error_estimate or np.inf,
        "converged": has_converged(solution),
        "seconds": solution.details["seconds"],
        "restarts": solution.details["restarts"],
    }


def compute_greek_errors(solution: op.Solution, states: Sequence[Any]) -> dict[str, float]:
    """Relative L2 errors of the price and the Greeks today, at `states`."""
    reference = scoring.solve_reference(solution.problem)
    names = [*QUANTITIES, "variance_vega"] if len(states) > 1 else QUANTITIES
    return {
        name: scoring.compute_relative_error(
            getattr(solution, name)(*states), getattr(reference, name)(*states)
        )
        for name in names
    }


def measure_arbitrage(solution: op.Solution) -> dict[str, float]:
    """For a call or a put: the worst violation of each condition, or zero, in units of the strike.

    The calendar condition is that the undiscounted price at a fixed forward rises with maturity.
    """
    problem, points = solution.problem, scoring.build_grid(solution, space_time=True)
    points = points[:, (points[0] > 0) & (points[-1] < problem.maturity)]
    (*state, time), strike = points, problem.contract.kinks[0][0]
    price, delta, gamma, theta = (getattr(solution, name)(*state, time=time) for name in QUANTITIES)
    carry_rate, rate = carry(problem, state, time), problem.model.discount(state, time)
    discount, growth = (np.exp(r * (problem.maturity - time)) for r in (-rate, carry_rate))
    forward_delta = (
        delta / (discount * growth) * (1 if isinstance(problem.contract, op.Call) else -1)
    )
    violations = {
        "lower bound": (discount * problem.contract.payoff([state[0] * growth]) - price) / strike,
        "spread": np.maximum(-forward_delta, forward_delta - 1),
        "butterfly": -gamma * strike,
        "calendar": (theta + carry_rate * state[0] * delta - rate * price) / strike,
    }
    return {name: max(float(values.max()), 0.0) for name, values in violations.items()}
