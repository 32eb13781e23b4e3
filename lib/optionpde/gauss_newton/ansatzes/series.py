"""A problem's payoff and boundary values as Chebyshev series.

Unlike a user's functions, these can be differentiated and saved.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from numpy.polynomial import Chebyshev
from scipy.fft import dct

from optionpde.analytic.legs import legs
from optionpde.gauss_newton.coordinate import SpotCoordinate
from optionpde.gauss_newton.training_domain import TrainingDomain
from optionpde.models.base import Interval
from optionpde.nn.taylor import Taylor

NODE_COUNT = 512
MAX_TAIL_COEFFICIENT = 1e-10  # of the largest coefficient, for the upper half of them
CHECK_POINT_COUNT = 1 << 14
MAX_MISMATCH = 1e-8  # of the largest coefficient, between the series and its function
BOUNDARY_NAMES = ("low edge", "high edge")  # of arrays in saved files
PAYOFF_NAME = "the Payoff's function"


class UnsupportedDataError(ValueError):
    """A payoff or boundary values that a series cannot represent."""


def _fit_coefficients(
    function: Callable, span: Interval, breakpoints: Sequence[float], description: str,
    size: float = 0.0,
) -> np.ndarray:  # fmt: skip
    """A feature can lie between the nodes, so the series is also compared on a denser grid."""
    nodes = (1 + np.cos(np.pi * (np.arange(NODE_COUNT) + 0.5) / NODE_COUNT)) / 2
    series = dct(function(span[0] + (span[1] - span[0]) * nodes)) / NODE_COUNT
    series[0] /= 2
    size = max(size, np.abs(series).max())
    if np.abs(series[NODE_COUNT // 2 :]).max() > MAX_TAIL_COEFFICIENT * size:
        raise UnsupportedDataError(f"a problem in which {description} is not smooth")
    series = series[: 1 + np.flatnonzero(np.abs(series) >= 1e-15 * size).max(initial=0)]
    levels = np.union1d(np.linspace(*span, 2 * CHECK_POINT_COUNT + 1)[1::2], breakpoints)
    levels = levels[(span[0] < levels) & (levels < span[1])]
    levels = np.union1d(levels, (levels[1:] + levels[:-1]) / 2)
    if np.abs(Chebyshev(series, span)(levels) - function(levels)).max() > MAX_MISMATCH * size:
        raise UnsupportedDataError(f"a problem in which {description} is not smooth")
    return series


def fit_series(domain: TrainingDomain) -> dict[str, np.ndarray]:
    """The price on each boundary in time and, unless it is made of calls and puts, the payoff."""
    contract, series = domain.problem.contract, {}
    if domain.problem.boundary is None and not legs(contract):
        coordinate = SpotCoordinate(domain)
        kinks = coordinate.transform(np.array(contract.kinks[0]))
        payoff = _fit_coefficients(
            lambda x: contract.payoff([coordinate.invert(x)]), coordinate.bounds, kinks, PAYOFF_NAME
        )
        return {"payoff": payoff}
    size = float(np.abs(contract.payoff([np.array(domain.strikes + domain.bounds[0])])).max())
    if not legs(contract):
        series["payoff"] = _fit_coefficients(
            lambda spot: contract.payoff([spot]), domain.bounds[0], contract.kinks[0], PAYOFF_NAME
        )
    for side, (name, spot) in enumerate(zip(BOUNDARY_NAMES, domain.bounds[0], strict=True)):
        compute_boundary_values = partial(domain.region.prices, 0, side, [np.array(spot)])
        description = f"the price on the edge at spot {spot:g}"
        series[name] = _fit_coefficients(
            compute_boundary_values, (0, domain.maturity), domain.region.time_breakpoints,
            description, size,
        )  # fmt: skip
        terminal_value = compute_boundary_values(np.array([domain.maturity]))
        if abs(terminal_value - contract.payoff([np.array([spot])])) > 1e-9 * size:
            raise UnsupportedDataError(f"a problem in which {description} does not meet the payoff")
    return series


def evaluate_series(series: np.ndarray, span: Interval, variable: Taylor) -> Taylor:
    polynomial = Chebyshev(series, span)
    return variable.compose(*(polynomial.deriv(order)(variable.value) for order in range(3)))
