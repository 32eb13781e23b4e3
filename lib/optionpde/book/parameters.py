"""Base classes and field types for chapters' parameters. This imports no solver."""

import re
from typing import Annotated, Any, Literal

from pydantic import Field, ValidationInfo, field_validator

from optionpde.book.typed_values import (
    THOUSANDS_IN_COUNT,
    THOUSANDS_IN_PRICE,
    parse_scalar,
    parse_sequence,
)
from optionpde.spec import (
    Count,
    NonNegative,
    Number,
    Positive,
    Spec,
    list_sequence_fields,
)

Effort = Literal["smoke", "quick", "paper"]
Device = Literal["auto", "cpu", "cuda"]


def _describe(text: str, **limits: Any) -> Any:
    return Field(description=text, **limits)


Rate = Annotated[Number, _describe("risk-free rate, per year", ge=-1, le=1)]
Dividend = Annotated[Number, _describe("dividend yield, per year", ge=-1, le=1)]
Sigma = Annotated[Positive, _describe("volatility, per year", le=5)]
Kind = Annotated[Literal["call", "put"], _describe("call or put")]
Strike = Annotated[Positive, _describe("the option's strike")]
Maturity = Annotated[Positive, _describe("years to maturity", le=100)]
Spot = Annotated[
    Positive | None, _describe("spot at which prices are shown; by default the strike")
]
Range = tuple[NonNegative, NonNegative] | None

_POINT_COUNTS = ("fixed_points", "movable_points")
_PRICES = ("barrier", "cash", "spot", "spot_range", "strike", "strikes")
_THOUSANDS_PATTERNS = {
    **dict.fromkeys((*_POINT_COUNTS, "rounds", "seed"), THOUSANDS_IN_COUNT),
    **dict.fromkeys(_PRICES, THOUSANDS_IN_PRICE),
}
# One number is invalid for these, so `0,200` can only be two numbers.
_FIXED_LENGTH_FIELDS = ("spot_range", "strikes", "variance_range")


class ParsedParameters(Spec):
    """A chapter's parameters. Each accepts its value as typed text, such as `5%` or `2, 5`."""

    @field_validator("*", mode="before")
    @classmethod
    def _parse_field(cls, value: object, info: ValidationInfo) -> object:
        return cls.parse_value(str(info.field_name), value)

    @classmethod
    def parse_value(cls, name: str, value: object) -> object:
        thousands_pattern = cls.get_thousands_pattern(name)
        if name in list_sequence_fields(cls):
            return parse_sequence(value, name not in _FIXED_LENGTH_FIELDS, thousands_pattern)
        if name in _POINT_COUNTS and isinstance(value, float) and 1 <= value < 1000:
            value = f"{value:.3f}"  # Python and papermill have already read 10.000 as 10.0
        return parse_scalar(value, thousands_pattern)

    @classmethod
    def get_thousands_pattern(cls, name: str) -> re.Pattern[str] | None:
        return _THOUSANDS_PATTERNS.get(name)


class Parameters(ParsedParameters):
    effort: Annotated[Effort, _describe("smoke (seconds), quick (a minute or two) or paper")] = (
        "quick"
    )


class Training(Parameters):
    seed: Annotated[Count, _describe("the first seed")] = 0
    device: Annotated[Device, _describe("auto, cpu or cuda")] = "auto"


class Example(Training):
    rounds: Annotated[
        Count | None, _describe("training rounds; by default set by the effort", ge=1, le=500)
    ] = None
    k: Annotated[NonNegative, _describe("power of the resampling density", le=100)] = 2.0
    fixed_points: Annotated[
        Count | None, _describe("points that stay; by default set by the effort", ge=3, le=10**6)
    ] = None
    movable_points: Annotated[
        Count | None, _describe("points that move; likewise", ge=2, le=10**6)
    ] = None
    spot: Spot = None
    spot_range: Annotated[
        Range, _describe("low, high of the domain; by default it follows the strike")
    ] = None


class HestonParameters(Parameters):
    rate: Rate = 0.03
    kappa: Annotated[NonNegative, _describe("speed of mean reversion of the variance")] = 2.0
    theta: Annotated[Positive, _describe("long-run variance")] = 0.2
    xi: Annotated[NonNegative, _describe("volatility of variance")] = 0.3
    rho: Annotated[Number, _describe("correlation of spot and variance", ge=-1, le=1)] = 0.8
    dividend: Dividend = 0.0
    kind: Kind = "call"
    strike: Strike = 20.0
    maturity: Maturity = 1.0
    variance: Annotated[
        NonNegative | None, _describe("variance at which prices are shown; by default theta")
    ] = None
