"""A problem, its reference, and the states at which it is queried."""

from dataclasses import dataclass

import numpy as np

from ..references.base import Reference
from ..sampling import choose, draw_time, round_digits

SPOT_COUNT = 3


@dataclass(frozen=True)
class Scenario:
    """`model` and `contract` are source text, and `spots` has a row for each asset.

    `extra_state` holds the state variables other than the spots, by name.
    """

    model: str
    contract: str
    size: float
    reference: Reference
    spots: np.ndarray
    time: float
    extra_state: dict[str, float]
    quantities: tuple[str, ...] = ("price", "price", "price", "delta", "gamma", "theta")
    is_constant_american_put: bool = False

    @property
    def is_american(self):
        return self.contract.startswith("op.American")

    @property
    def state_count(self):
        return len(self.spots) + len(self.extra_state)


def draw_spot(rng, reference, time):
    """Near a payoff breakpoint, where the forward meets one, or beside the boundary."""
    deviation = min(reference.compute_deviation(time), 0.8)
    boundary, centre = reference.compute_boundary(time), choose(rng, reference.breakpoints)
    if boundary is not None and rng.random() < 0.5:
        distance = min(reference.compute_resolution(time), 0.8) * 10 ** rng.uniform(-2, 0.3)
        is_above = reference.terms.is_down if reference.terms else boundary < centre
        return boundary * np.exp(distance * (1 if is_above == (rng.random() < 0.9) else -1))
    log_growth = choose(rng, [0, reference.compute_log_growth(time)])
    return centre * np.exp(choose(rng, [0, 1, 1, 1]) * rng.normal(0, 1.2) * deviation - log_growth)


def make_scenario(rng, model, claim, reference, contract=None, extra_state=None, **options):
    """`contract` is the source of a barrier or an American on `claim`."""
    time = options.pop("time") if "time" in options else draw_time(rng, reference.maturity)
    count = options.pop("spot_count", None) or rng.integers(1, SPOT_COUNT + 1)
    spots = np.array([[round_digits(draw_spot(rng, reference, time), 7) for _ in range(count)]])
    contract = contract or claim.source
    return Scenario(
        model, contract, claim.size, reference, spots, time, extra_state or {}, **options
    )


def format_american(claim):
    return f"op.American({claim.source})"
