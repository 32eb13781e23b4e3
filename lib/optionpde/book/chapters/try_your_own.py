"""A sampler of your own against AM-PIRN, over paired seeds.

The chapter plans no runs: those that hold a reader's code are never stored.
"""

from typing import Annotated, Literal

from pydantic import Field

from optionpde.book import parameters
from optionpde.spec import Count


class Parameters(parameters.Parameters):
    example: Annotated[
        Literal["black_scholes", "barles_soner", "cev"],
        Field(description="black_scholes, barles_soner or cev"),
    ] = "cev"
    seed: Annotated[Count, Field(description="the first seed")] = 0
    seed_count: Annotated[
        Count | None,
        Field(description="pairs of runs; by default set by the effort", ge=2, le=1000),
    ] = None
    full_budget: Annotated[bool, Field(description="train with the paper's points and steps")] = (
        False
    )
