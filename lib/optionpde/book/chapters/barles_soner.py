"""Example 2: a butterfly under transaction costs"""

from typing import Annotated, Any, Literal

from pydantic import Field

from optionpde.book.chapters.am_pirn import plans
from optionpde.book.parameters import Effort, Maturity, Rate, Sigma
from optionpde.spec import NonNegative, Positive
lazy from optionpde.finite_difference.discretization import ToleranceNotMetError
lazy from optionpde.pinn.method import Pinn
lazy from optionpde.pricing import solve
lazy from optionpde.problem import Problem
lazy from optionpde.runs import scoring
lazy from optionpde.runs.plans import Errors, Plan, Runs

# The paper's uniform points are too sparse for three kinks: with them the error stays near 1e-2.
QUICK_OVERRIDES = {
    "rounds": 3, "adam_steps": 500, "lbfgs_steps": 2000, "parabolic": True, "grading": "both",
    "fixed_points": 3700, "movable_points": 300, "terminal_points": 600, "terminal_weight": 100,
    "boundary_weight": 30,
}  # fmt: skip

OTHER_PSI = {"identity": "exact", "exact": "identity"}

# The sampling experiment. By title: `psi`, and whether training clips the ill-posed branch.
EQUATIONS = {
    "Identity, as printed": ("identity", False),
    "Identity, regularised": ("identity", True),
    "True Ψ": ("exact", False),
}
SAMPLINGS: dict[str, dict[str, Any]] = {
    "The paper's points": {},
    "Graded points": {"grading": "both", "start": "sobol", "terminal_points": 400},
}
SAMPLING_OPTIMIZER = {"terminal_weight": 100, "history": 200}
SAMPLING_STEPS = {"smoke": {}, "paper": {"rounds": 3, "adam_steps": 500, "lbfgs_steps": 3000}}
SAMPLING_SEED_COUNT = 3


class Parameters(plans.ExampleParameters):
    rate: Rate = 0.1
    sigma: Sigma = 0.2
    cost: Annotated[NonNegative, Field(description="the transaction-cost parameter a")] = 0.02
    psi: Annotated[
        Literal["identity", "exact"], Field(description="identity (the paper's) or exact")
    ] = "identity"
    strikes: Annotated[
        tuple[Positive, Positive, Positive], Field(description="the butterfly's strikes")
    ] = (30.0, 40.0, 50.0)
    maturity: Maturity = 1.0


def plan_sampling(problem: Problem, budget: Pinn, effort: Effort) -> Plan:
    """AM-PIRN with each of `SAMPLINGS` on each of `EQUATIONS`. Labels are (sampling, equation)."""
    plan: Plan = {}
    for equation, (psi, is_parabolic) in EQUATIONS.items():
        changed_problem = problem.replace(model=problem.model.replace(psi=psi))
        for sampling, settings in SAMPLINGS.items():
            overrides: dict[str, Any] = SAMPLING_OPTIMIZER | SAMPLING_STEPS[effort] | settings
            seed_count = SAMPLING_SEED_COUNT if effort == "paper" else 1
            plan[sampling, equation] = plans.plan_seeds(
                changed_problem, budget, seed_count, parabolic=is_parabolic, **overrides
            )
    return plan


def plan_problem(problem: Problem, budget: Pinn, parameters: Parameters) -> Plan:
    effort, protocol = parameters.effort, parameters.protocol
    problems = {psi: problem.replace(model=problem.model.replace(psi=psi)) for psi in OTHER_PSI}
    plan = plans.plan_tables("barles_soner", problem, budget, effort, protocol)
    plan |= plans.plan_gauss_newton(problems["exact"], parameters)
    if effort != "quick" and protocol != "literal":
        plan |= plans.plan_methods("other psi", problems[OTHER_PSI[parameters.psi]], budget)
        plan |= plan_sampling(problem, budget, effort)
    return plan


def plan_runs(parameters: Parameters) -> Plan:
    problem = plans.build_example("barles_soner", parameters)
    plans.choose_state(parameters, problem)
    return plan_problem(
        problem, plans.build_budget(parameters, problem, QUICK_OVERRIDES), parameters
    )


def compute_errors(parameters: Parameters, runs: Runs) -> Errors:
    """The sampling experiment is left out: its short runs differ tenfold between seeds."""
    return plans.compute_errors(
        parameters, {k: v for k, v in runs.items() if k[0] not in SAMPLINGS}
    )


def measure_self_convergence(problem: Problem) -> float | None:
    """The reference's relative L2 distance from a solve to a fifth of its tolerance.

    It is None if that solve exceeds the mesh size limit.
    """
    reference = scoring.solve_reference(problem)
    method = reference.method.replace(tolerance=dict(reference.method)["tolerance"] / 5)
    try:
        return scoring.compute_distance(reference, solve(problem, method))
    except ToleranceNotMetError:
        return None
