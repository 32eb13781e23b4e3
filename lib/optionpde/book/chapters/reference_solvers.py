"""formulas, finite differences and Monte Carlo"""

from typing import Annotated, Self

from pydantic import Field, model_validator

from optionpde.book.parameters import HestonParameters, Spot, Strike
from optionpde.spec import Count, Number, Positive


class Parameters(HestonParameters):
    theta: Annotated[Positive, Field(description="long-run variance")] = 0.06
    rho: Annotated[
        Number, Field(description="correlation of spot and variance", ge=-1, le=1)
    ] = -0.6
    strike: Strike = 100.0
    spot: Spot = None
    barrier: Annotated[
        Positive | None, Field(description="down-and-out level; by default 85% of the strike")
    ] = None
    seed: Annotated[Count, Field(description="seed of the simulations")] = 0

    @property
    def barrier_level(self) -> float:
        return self.barrier or 0.85 * self.strike

    @model_validator(mode="after")
    def _check_spot_above_barrier(self) -> Self:
        if self.barrier_level >= (self.spot or self.strike):
            raise ValueError("spot must be above barrier, or the option is already knocked out")
        return self
