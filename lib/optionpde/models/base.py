"""What a model tells the solvers."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np

from optionpde.models import validation
from optionpde.models.coefficients import State
from optionpde.models.curves import (
    Rate,
    ZeroCurve,
    average_rate,
    get_forward_rate,
    integrate_rate,
    list_rate_breakpoints,
)
from optionpde.models.reach import Interval, compute_reach, merge_intervals
from optionpde.models.steps import square_root, take_euler_step
from optionpde.spec import Spec

__all__ = ["Interval", "Model", "State", "square_root"]


@cache
def _count_spots(states: tuple[str, ...]) -> int:
    return sum(name.startswith("spot") for name in states)


class Model(Spec):
    """The pricing PDE  ∂U/∂t + drift·∇U + ½ diffusion : ∇²U − discount·U = 0.

    A subclass gives `drift` and `diffusion`. The state variables are the spots, then the variance
    if there is one. None of them may go below zero: a model in which one can is refused, unless it
    is a spot and the class sets `absorbed_at_zero = True`.

    Parameters
    ----------
    rate
        The continuously compounded risk-free rate, per year, or a `ZeroCurve`.
    """

    rate: Rate
    nonlinear: ClassVar[bool] = False
    absorbed_at_zero: ClassVar[bool] = False

    @property
    def equation(self) -> str:
        """The class of the pricing equation. A method solves only the classes that it declares."""
        return "nonlinear" if self.nonlinear else "linear"

    @property
    def states(self) -> tuple[str, ...]:
        """The names of the state variables."""
        return ("spot",)

    @property
    def assets(self) -> int:
        return _count_spots(tuple(self.states))

    @abstractmethod
    def drift(self, state: State, time: Any) -> list[Any]:
        """The drift of each state variable."""

    @abstractmethod
    def diffusion(self, state: State, time: Any) -> list[list[Any]]:
        """The state variables' covariance per unit of time, at zero gamma."""

    def discount(self, state: State, time: Any) -> Any:
        """The short rate. The spots of the built-in models also drift at it, less any dividend."""
        return get_forward_rate(self.rate, time)

    # Deterministic rates, yields and dividends. Times may be arrays.

    @property
    def dividend_yields(self) -> tuple[Rate, ...]:
        """The field `dividend` for each asset, or zero if the model has no such field."""
        dividend = self.__dict__.get("dividend", 0.0)
        return dividend if isinstance(dividend, tuple) else (dividend,) * self.assets

    @property
    def has_curves(self) -> bool:
        return ZeroCurve in map(type, (self.rate, *self.dividend_yields))

    @property
    def curve_breakpoints(self) -> tuple[float, ...]:
        """The times at which a forward rate or yield jumps."""
        return list_rate_breakpoints(self.rate, *self.dividend_yields)

    def compute_discount_factor(self, start: Any, end: Any) -> Any:
        return np.exp(-integrate_rate(self.rate, start, end))

    def compute_mean_rate(self, start: Any, end: Any) -> Any:
        return average_rate(self.rate, start, end)

    def compute_mean_yield(self, start: Any, end: Any, asset: int = 0) -> Any:
        return average_rate(self.dividend_yields[asset], start, end)

    def compute_growth(self, start: Any, end: Any, asset: int = 0) -> Any:
        """The forward for `end` over the spot at `start`, without cash dividends."""
        paid = integrate_rate(self.dividend_yields[asset], start, end)
        return np.exp(integrate_rate(self.rate, start, end) - paid)

    def list_cash_dividends(self, start: float, end: float) -> list[tuple[float, float]]:
        """The (time, amount) pairs with start < time ≤ end: a spot on the date is ex-dividend."""
        return [pair for pair in self._get_cash_dividends() if start < pair[0] <= end]

    def _get_cash_dividends(self) -> tuple[tuple[float, float], ...]:
        return ()

    def _bound_carry(self, maturity: float, dividend: Rate) -> float:
        """The integral of |rate − dividend| from today to `maturity`."""
        breakpoints = list_rate_breakpoints(self.rate, dividend)
        times = [0.0, *(time for time in breakpoints if time < maturity), maturity]
        return sum(
            abs(get_forward_rate(self.rate, start) - get_forward_rate(dividend, start))
            * (end - start)
            for start, end in pairwise(times)
        )

    def feedback(self, term: np.ndarray, remaining: Any) -> tuple[np.ndarray, np.ndarray]:
        """For a nonlinear model: what replaces `term` = ½ diffusion : ∇²U, and its slope in `term`.

        `remaining` is the time to maturity.
        """
        return term, np.ones_like(term)

    def stable_term(self, remaining: Any, slope: float) -> Any:
        """The `term` below which the slope of `feedback` is under `slope`, and then negative."""
        return -np.inf

    def check_support(
        self, maturity: float, kinks: Sequence[Sequence[float]], ranges: Sequence[Interval | None]
    ) -> None:
        """Raise a `ValueError` if the solvers cannot read this model's coefficients.

        They are sampled near the contract's `kinks`, within any of the `ranges` that are given.
        """
        if self.is_built_in:
            return
        with self._name_errors():
            validation.check_state_names(self)
            spots = [max(kinks[axis % len(kinks)], default=0) or 1.0 for axis in range(self.assets)]
            state = self.usual_state(spots)
            validation.check_default_state(self, state)
            validation.check_coefficients(self, state, ranges, maturity)
            if self.overrides(Model, "feedback") and not self.nonlinear:
                raise ValueError("feedback has no effect unless the class sets nonlinear = True")

    def check_nonnegative(self, states: np.ndarray, maturity: float, axes: Iterable[int]) -> None:
        """Raise a `ValueError` if a variable in `axes` can go negative from any of `states`."""
        if self.is_built_in or maturity <= 0 or not states.size:
            return
        default = self.usual_state([spot or 1.0 for spot in states[: self.assets].max(axis=1)])
        for axis in axes:
            is_absorbed = self.absorbed_at_zero and axis < self.assets
            if not is_absorbed and validation.can_cross_zero(self, default, axis, maturity):
                state = states[:, states[axis].argmin()].tolist()
                # The other variables may move in either direction, and raise this one's volatility.
                corners = [
                    [*ends[:axis], state[axis], *ends[axis + 1 :]]
                    for ends in zip(*self.reach(state, maturity, 2), strict=True)
                ]
                with self._name_errors():
                    validation.check_zero_is_remote(self, [state, *corners], axis, maturity)

    @contextmanager
    def _name_errors(self) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            hint = "; read a ZeroCurve's rate as self.discount(state, time)" * self.has_curves
            raise ValueError(f"{type(self).__name__}: {error}{hint}") from error

    @property
    def is_built_in(self) -> bool:
        """Whether the model's class belongs to this package, and is not a user's subclass."""
        return type(self).__module__.startswith("optionpde.models.")

    def overrides(self, parent: type, *names: str) -> bool:
        """Whether the model's class replaces any of these methods of `parent`."""
        return any(getattr(type(self), name) is not getattr(parent, name) for name in names)

    # Hints, for which these defaults serve any model.

    @property
    def bends(self) -> Sequence[float]:
        """Times at which a coefficient has a jump or a kink, and the ends of any narrow peak."""
        return self.curve_breakpoints

    @property
    def spot_breakpoints(self) -> Sequence[float]:
        """Spots at which a coefficient has a kink or a jump."""
        return ()

    def feedback_growth(self, remaining: Any) -> Any:
        """The g for which feedback(term, remaining) = feedback(g · term, 0) / g, if there is one.

        A GPU needs it to tabulate the feedback. It checks, and otherwise takes a slower route.
        """
        return 1.0

    def usual_state(self, spots: Sequence[float]) -> list[float]:
        """A full state to plan around when the user names none."""
        return list(spots)

    def total_variance(self, strike: float, others: State, remaining: Any, maturity: Any) -> Any:
        """Roughly the variance that the log-spot has still to gather, starting from `strike`.

        `others` is the state without the spot. This hint and the next get `Taylor`s for arrays, so
        they must keep to arithmetic and the functions that `nn.taylor` lists.
        """
        states = [strike, *others], self.usual_state([strike])
        rates = [self.diffusion(state, maturity / 2)[0][0] / strike**2 for state in states]
        return (0.9 * rates[0] + 0.1 * rates[1]) * remaining

    def smile_inputs(
        self, strike: float, x: Any, others: State, remaining: Any, maturity: Any
    ) -> list[Any]:
        """Variables in which implied variance is smooth, where x = log(forward / strike)."""
        life = self.total_variance(strike, others, maturity, maturity)
        share = remaining / maturity
        return [np.arcsinh(x / np.sqrt(life) / 2), share, np.log(share + 0.1), *others]

    def corner_inputs(
        self, distance: Any, others: State, remaining: Any, maturity: Any
    ) -> list[Any]:
        """Further variables in which a price is smooth at a barrier, `distance` away in logs."""
        return []

    def kink_variance(self, strike: float, weight: float, remaining: Any, maturity: Any) -> Any:
        """`total_variance` as a nonlinear model alters it near the strike of `weight` calls."""
        return self.total_variance(strike, [], remaining, maturity)

    @property
    def pace(self) -> float:
        """A rate a year: `evolve` is fair over steps of up to a sixth of its inverse."""
        return 0.0

    @property
    def lognormal(self) -> bool:
        """Whether `evolve` is exact over a step of any length."""
        return False

    def evolve(
        self, state: State, time: float, step: float, normals: np.ndarray
    ) -> tuple[State, Any]:
        """The state a step later, and the variance that the first log-spot gathered on the way.

        The default is Euler's step, in logarithms for the spots, with one normal for each variable.
        """
        return take_euler_step(self, state, time, step, normals, tamed=False)

    def sample_transition(
        self, state: State, step: float, rng: np.random.Generator
    ) -> State | None:
        """A draw from the exact law of the state a step later, or None to use `evolve`."""
        return None

    def reach(self, state: Sequence[float], maturity: float, deviations: float) -> list[Interval]:
        """Where each state variable can get to, within so many standard deviations.

        The default integrates the drift and the diffusion outwards from `state`, and over time.
        """
        default = self.usual_state(state[: self.assets])
        return compute_reach(self, state, default, maturity, deviations)

    def bound_spot(self, state: Sequence[float], maturity: float, deviations: float) -> float:
        """A level that the first spot reaches with probability at most exp(−deviations² / 2)."""
        return np.inf

    def _widen_reach(
        self, intervals: list[Interval], state: Sequence[float], maturity: float, deviations: float
    ) -> list[Interval]:
        """A built-in model's `intervals`, extended for a subclass, which may change the PDE."""
        if self.is_built_in:
            return intervals
        general = Model.reach(self, state, maturity, deviations)
        merged = map(merge_intervals, intervals, general, strict=False)
        return [*merged, *general[len(intervals) :]]
