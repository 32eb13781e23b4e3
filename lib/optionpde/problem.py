"""A pricing problem: a model, a contract, and optionally a domain and data of one's own."""

from collections.abc import Callable
from typing import Any, Literal, Self

import numpy as np
from pydantic import model_validator

from optionpde.contracts import Contract
from optionpde.models import Model, State
from optionpde.models.base import Interval
from optionpde.spec import NonNegative, Spec, encode

Range = tuple[NonNegative, NonNegative]


class Domain(Spec):
    """The states at which a solution will be queried.

    Parameters
    ----------
    spot
        A (low, high) range. Several assets share one range, or have one each.
    variance
        A (low, high) range, for a model whose state has a variance, or one for each asset.
    """

    spot: Range | tuple[Range, ...] | None = None
    variance: Range | None = None

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        for name, given in self:
            if given is not None and (np.diff(np.reshape(given, (-1, 2))) <= 0).any():
                raise ValueError(f"{name} must run from low to high (got {given})")
        return self

    def ranges(self, model: Model) -> list[Interval | None]:
        """The range of each of the model's state variables, in order."""
        spots: list[Any] = [self.spot] * model.assets
        if np.ndim(self.spot) == 2:  # type: ignore[arg-type]
            spots = list(self.spot or ())
        if len(spots) != model.assets:
            raise ValueError(f"the domain has {len(spots)} spot ranges for {model.assets} assets")
        is_variance = [name.split()[0] == "variance" for name in model.states[model.assets :]]
        if self.variance is not None and not any(is_variance):
            raise ValueError(f"the domain has a variance, but {type(model).__name__} has none")
        return [*spots, *(self.variance if flag else None for flag in is_variance)]


class Problem(Spec):
    """The model's PDE, plus `source`, with the contract's payoff at maturity.

    Parameters
    ----------
    model, contract
        The dynamics, and what is paid.
    domain
        The states that will be queried. Without a `boundary` it does not affect the price.
    source
        A term added to the PDE: an array function of the state variables and then time.
    boundary
        Truncates the problem at the edges of `domain`. It is the price there, such as
        `boundary(spot, time)`, or `"limits"` for the contract's asymptotic values.
    """

    model: Model
    contract: Contract
    domain: Domain | None = None
    source: Callable[..., Any] | None = None
    boundary: Callable[..., Any] | Literal["limits"] | None = None

    @model_validator(mode="after")
    def _check_fit(self) -> Self:
        self.contract.check_asset_count(self.model.assets)
        self.model.check_support(self.maturity, self.contract.kinks, self.ranges)
        return self

    def check_nonnegative(self, states: np.ndarray) -> None:
        """Refuse states from which a variable can go negative before a boundary stops it."""
        is_stopped = [bounds is not None and bounds[0] > 0 for bounds in self.truncation_ranges]
        is_stopped[0] |= self.boundary is not None and self.ranges[0] is not None
        if barrier := self.contract.barrier:
            is_stopped[0] |= barrier.live_interval[0] > 0 and not barrier.knocks_in
        axes = [axis for axis, stopped in enumerate(is_stopped) if not stopped]
        self.model.check_nonnegative(states, self.maturity, axes)

    @property
    def maturity(self) -> float:
        return self.contract.maturity

    @property
    def ranges(self) -> list[Interval | None]:
        if self.domain is None:
            return [None] * len(self.model.states)
        return self.domain.ranges(self.model)

    @property
    def truncation_ranges(self) -> list[Interval | None]:
        """The ranges at which a PDE solver must truncate the problem. It chooses the others."""
        return [None] * len(self.model.states) if self.boundary is None else self.ranges

    def encode_key(self) -> dict[str, Any]:
        """The problem's part of a stored run's key. There, a domain implies `"limits"`."""
        key = encode(self, defaults=False)
        if self.boundary == "limits":
            del key["boundary"]
        elif self.boundary is None and self.domain is not None:
            key["boundary"] = None
        return key

    def data(self, name: str, state: State, time: Any) -> np.ndarray:
        """The user's `source` or `boundary` at these points, checked and of their full shape."""
        values = getattr(self, name)(*state, time)
        if not np.isfinite(values).all():
            raise ValueError(f"the {name} function returned NaN or infinity")
        return np.full(np.broadcast(values, *state, time).shape, values, float)
