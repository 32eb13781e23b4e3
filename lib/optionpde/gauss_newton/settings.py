"""The settings of `GaussNewtonPinn`, whose docstring describes them."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from optionpde.pinn.settings import Device
from optionpde.spec import Count, NonNegative, Number, Positive, Spec

MAX_JACOBIAN_ENTRIES = 250_000_000  # 2 GB


class GaussNewtonSettings(Spec):
    iterations: Annotated[Count, Field(le=100_000)] = 600
    seed: Count = 0
    device: Device = "auto"
    tolerance: Annotated[Positive, Field(lt=1)] | None = None
    points: Annotated[Count, Field(ge=50)] = 2500
    movable_share: Annotated[NonNegative, Field(le=1)] = 0.4
    width: Annotated[Count, Field(ge=1, le=40)] = 16
    depth: Annotated[Count, Field(ge=1, le=6)] = 3
    volatility_factor: Annotated[Number, Field(ge=0.1, le=10)] = 1.0

    @model_validator(mode="after")
    def _check_size(self) -> Self:
        if self.points * self.depth * (self.width + 1) * (self.width + 10) > MAX_JACOBIAN_ENTRIES:
            raise ValueError("points, width and depth make a Jacobian past the limit of 2 GB")
        return self
