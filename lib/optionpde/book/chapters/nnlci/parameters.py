"""The parameters that both NNLCI chapters have."""

from typing import Annotated

from pydantic import Field

from optionpde.book.parameters import Spot, Strike, Training
from optionpde.spec import Number, Positive, SpanOf

Correlations = SpanOf[Annotated[Number, Field(gt=-1, lt=1)]]


class CorrectorParameters(Training):
    strike: Strike = 100.0
    maturity: Annotated[Positive, Field(description="years to maturity", le=10)] = 1.0
    spot: Spot = None
