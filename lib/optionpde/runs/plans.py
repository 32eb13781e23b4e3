"""A plan: a chapter's jobs, grouped by experiment, with one job for each seed."""

from collections.abc import Callable, Sequence
from typing import Any

from optionpde.runs.job import Job

type Label = tuple[Any, ...]
type Plan = dict[Label, Sequence[Job]]
type Runs = dict[Label, list[Any]]  # a plan's results, under the same labels
type Errors = dict[Label, list[float]]  # of each experiment, by seed


def list_jobs(plan: Plan) -> list[Job]:
    return [*jobs for jobs in plan.values()]


def map_plan(plan: Plan, get_results: Callable[[list[Job]], list[Any]]) -> Runs:
    """Call `get_results` once with all the jobs, and group its results as they are in `plan`."""
    results = iter(get_results(list_jobs(plan)))
    return {label: [next(results) for _ in jobs] for label, jobs in plan.items()}
