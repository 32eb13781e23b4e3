"""a verdict on each claim of the two papers"""

from importlib import import_module
from typing import Any

lazy import pandas as pd

from optionpde.book import published
from optionpde.book.chapters import nnlci_barrier, nnlci_digital
from optionpde.book.chapters.am_pirn import plans
from optionpde.book.chapters.am_pirn.seed_counts import get_seed_counts
from optionpde.book.parameters import Training
lazy from optionpde import examples
lazy from optionpde.book.chapters.am_pirn import scores
lazy from optionpde.book.chapters.nnlci.cases import Case
lazy from optionpde.pinn.method import Pinn
lazy from optionpde.problem import Problem
lazy from optionpde.runs.plans import Errors, Plan, Runs

# Overrides of AM-PIRN's settings, by method. RAD has the power that its authors recommend, as
# RAR-D does.
VARIATIONS: dict[str, dict[str, Any]] = {"one block": {"depth": 3}}
ONE_ASSET_VARIATIONS: dict[str, dict[str, Any]] = {
    "skips alone": {"sampler": "none"},
    "rar": {"variant": "pinn", "sampler": "rar"},
    "rad": {"variant": "pinn", "sampler": "rad", "k": 1},
    "rar-d": {"variant": "pinn", "sampler": "rar-d"},
}
MAX_VARIATION_SEEDS = 3

FACTORIAL_EXAMPLES = ("black_scholes", "cev")
# The cells other than the tuned protocol. Each has all the rounds, and records its first one too.
FACTORIAL_CELLS: dict[str, dict[str, Any]] = {
    "fixed step": {"line_search": False},
    "unscaled": {"scaling": False},
    "fixed step, unscaled": {"line_search": False, "scaling": False},
}
# By example, cell and method: seeds that are run however few the factorial has.
MIN_CELL_SEED_COUNTS = {
    **{(example, "fixed step", "am-pirn"): 1 for example in published.TABLES},
    **{("cev", "unscaled", method): 3 for method in ("pinn", "am-pirn")},
    **{("cev", "fixed step, unscaled", method): 1 for method in ("pinn", "am-pirn")},
}


class Parameters(Training):
    pass


def plan_factorial(example: str, problem: Problem, budget: Pinn, parameters: Parameters) -> Plan:
    counts, plan = get_seed_counts(example, parameters.effort), {}
    for cell, overrides in FACTORIAL_CELLS.items():
        for method in ("pinn", "am-pirn"):
            count = max(
                counts.factorial * (example in FACTORIAL_EXAMPLES),
                min(MIN_CELL_SEED_COUNTS.get((example, cell, method), 0), counts.tuned),
            )
            if count:
                jobs = plans.plan_seeds(problem, budget, count, variant=method, **overrides)
                plan[cell, method] = jobs
    return dict(plan)


def plan_example(example: str, problem: Problem, parameters: Parameters) -> Plan:
    """The runs of the paper's tables and their variations, with the chapter `example`'s budget."""
    chapter = import_module(f"optionpde.book.chapters.{example}")
    chapter_parameters = chapter.Parameters(**dict(parameters))
    budget = plans.build_budget(
        chapter_parameters, problem, getattr(chapter, "QUICK_OVERRIDES", None)
    )
    plan = plans.plan_tables(example, problem, budget, parameters.effort)
    is_one_asset = len(problem.model.states) == 1
    tuned_count = get_seed_counts(example, parameters.effort).tuned
    seed_count = min(tuned_count, MAX_VARIATION_SEEDS if is_one_asset else 1)
    for name, overrides in (VARIATIONS | (ONE_ASSET_VARIATIONS if is_one_asset else {})).items():
        plan["variation", name] = plans.plan_seeds(problem, budget, seed_count, **overrides)
    plan |= plan_factorial(example, problem, budget, parameters)
    return {label: jobs for label, jobs in plan.items() if jobs}


def build_examples(parameters: Parameters) -> dict[str, Problem]:
    """The paper's problems by name. Quick effort leaves out the two slow ones."""
    names = FACTORIAL_EXAMPLES if parameters.effort == "quick" else published.TABLES
    return {name: getattr(examples, name)() for name in names}


def plan_examples(problems: dict[str, Problem], parameters: Parameters) -> Plan:
    """Labels are (example, group, method)."""
    return {
        (example, *label): jobs
        for example, problem in problems.items()
        for label, jobs in plan_example(example, problem, parameters).items()
    }


def build_corrector_cases(parameters: Parameters) -> list[Case]:
    """The cases of the two NNLCI chapters."""
    barrier = nnlci_barrier.Parameters(**dict(parameters))
    return [
        *nnlci_digital.build_cases(nnlci_digital.Parameters(**dict(parameters))),
        nnlci_barrier.build_case(nnlci_barrier.build_family(barrier), barrier),
    ]


def plan_runs(parameters: Parameters) -> Plan:
    """Only paper effort has NNLCI's runs."""
    plan = plan_examples(build_examples(parameters), parameters)
    for chapter in (nnlci_digital, nnlci_barrier) if parameters.effort == "paper" else ():
        plan |= chapter.plan_runs(chapter.Parameters(**dict(parameters)))
    return plan


def compute_errors(parameters: Parameters, runs: Runs) -> Errors:
    example_runs = {label: seeds for label, seeds in runs.items() if label[0] in published.TABLES}
    return plans.compute_errors(parameters, example_runs)


def score_runs(runs: Runs) -> pd.DataFrame:
    """The rows of `scores.score_runs` for every example, with the column `example`."""
    tables = [
        scores.score_runs(
            {label[1:]: seeds for label, seeds in runs.items() if label[0] == example}
        ).assign(example=example)
        for example in dict.fromkeys(label[0] for label in runs)
    ]
    return pd.concat(tables, ignore_index=True)
