"""American calls and puts at zero volatility, where the exercise time is known in advance."""

import numpy as np

from optionpde.contracts import Call, Vanilla
from optionpde.models import BlackScholes


def price_american(
    model: BlackScholes,
    option: Vanilla,
    state: np.ndarray,
    time_to_maturity: np.ndarray,
    axes: tuple[int, ...],
) -> np.ndarray:
    """The largest discounted payoff over the exercise time, or its derivative in the spot."""
    rate, dividend, (spot,) = model.rate, model.dividends[0], state
    sign = 1.0 if isinstance(option, Call) else -1.0
    with np.errstate(divide="ignore", invalid="ignore"):
        stationary_time = np.log(rate * option.strike / (dividend * spot)) / (rate - dividend)
    is_interior = (stationary_time > 0) & (stationary_time < time_to_maturity)
    times = np.array([0 * spot, time_to_maturity, np.where(is_interior, stationary_time, 0.0)])
    deltas = sign * np.exp(-dividend * times)
    prices = deltas * spot - sign * option.strike * np.exp(-rate * times)
    best = prices.argmax(axis=0)
    price, delta = np.choose(best, prices), np.choose(best, deltas)
    gamma = np.divide(
        dividend * delta, (rate - dividend) * spot, where=best == 2, out=np.zeros_like(spot)
    )
    return np.where(price > 0, (price, delta, gamma)[len(axes)], 0.0)
