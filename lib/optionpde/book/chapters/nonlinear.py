"""default risk and different rates, on 100 assets"""

from typing import Annotated

from pydantic import Field

from optionpde.book import parameters
from optionpde.spec import Count, NonNegative, Number, Positive
lazy from optionpde import examples
lazy from optionpde.deep_backward.method import DeepBackward
lazy from optionpde.problem import Problem
lazy from optionpde.runs.plans import Plan
lazy from optionpde.runs.semilinear_job import SemilinearJob

# Multilevel Picard estimates, from Han, Jentzen and E (2018) and E, Han and Jentzen (2017).
PUBLISHED_PRICES = {"default_risk": 57.300, "different_rates": 21.299}
STEP_COUNTS = {"smoke": (1,), "quick": (1, 2, 4), "paper": (1, 2, 4, 8, 16)}
ERROR_FACTORS = {"smoke": 1.0, "quick": 4.0, "paper": 1.0}  # of the convergence table's sampling
SEED_COUNTS = {"smoke": 1, "quick": 1, "paper": 3}


class Parameters(parameters.Parameters):
    asset_count: Annotated[Count, Field(description="independent assets", ge=1, le=500)] = 100
    spot: Annotated[Positive, Field(description="today's spot of every asset")] = 100.0
    sigma: Annotated[Positive, Field(description="volatility of every asset", le=2)] = 0.2
    recovery: Annotated[NonNegative, Field(description="fraction paid at default", le=1)] = 2 / 3
    lending_rate: Annotated[Number, Field(description="interest rate on cash held", ge=-1)] = 0.04
    borrowing_rate: Annotated[Number, Field(description="interest rate on cash borrowed", le=1)] = (
        0.06
    )
    seed: Annotated[Count, Field(description="the first seed")] = 0


def build_problems(values: Parameters) -> dict[str, Problem]:
    changes = {
        "default_risk": {"recovery": values.recovery},
        "different_rates": {"rate": values.lending_rate, "borrowing_rate": values.borrowing_rate},
    }
    problems = {name: getattr(examples, name)(values.asset_count) for name in changes}
    sigma = (values.sigma,) * values.asset_count
    return {
        name: problem.replace(model=problem.model.replace(sigma=sigma, **changes[name]))
        for name, problem in problems.items()
    }


def plan_runs(values: Parameters) -> Plan:
    """Only the first seed measures the convergence in time."""
    method = DeepBackward()
    if values.effort == "smoke":
        method = DeepBackward(tolerance=values.spot, state_count=256)
    return {
        (name,): [
            SemilinearJob(
                problem, (values.spot,) * values.asset_count,
                method.replace(seed=values.seed + n), () if n else STEP_COUNTS[values.effort],
                ERROR_FACTORS[values.effort],
            )
            for n in range(SEED_COUNTS[values.effort])
        ]
        for name, problem in build_problems(values).items()
    }  # fmt: skip
