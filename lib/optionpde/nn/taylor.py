"""Forward-mode derivatives of NumPy formulas, in the channels that the network's kernel uses.

A formula written for arrays, from the ufuncs in `_UNARY` and `_ARITHMETIC`, also takes `Taylor`s.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from scipy.special import exprel, factorial, ndtr

Directions = Sequence[np.ndarray] | np.ndarray


class Taylor(NDArrayOperatorsMixin):
    """A function at some points. `channels` has a column for each point, and these rows:

    the value; first derivatives (tangents); and last a first derivative plus the second derivatives
    along the first `second_order_count` tangents. A single row is the value alone.
    """

    def __init__(self, channels: np.ndarray, second_order_count: int) -> None:
        self.channels, self.second_order_count = channels, second_order_count

    @property
    def value(self) -> np.ndarray:
        return self.channels[0]

    @property
    def tangents(self) -> np.ndarray:
        """The first derivatives along the directions of the last channel's second derivatives."""
        return self.channels[1 : 1 + self.second_order_count]

    def with_channels(self, channels: np.ndarray) -> Taylor:
        return Taylor(channels, self.second_order_count)

    def make_constant(self, value: Any) -> Taylor:
        channels = np.zeros_like(self.channels)
        channels[0] = value
        return self.with_channels(channels)

    def compose(self, value: Any, first: Any, second: Any) -> Taylor:
        """The chain rule, given an outer function's value and two derivatives at `self.value`."""
        channels = self.channels * first
        channels[0] = value
        if self.second_order_count:
            channels[-1] += second * dot(self.tangents, self.tangents)
        return self.with_channels(channels)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        if method != "__call__" or options.keys() - {"out"}:
            return NotImplemented
        if ufunc in _UNARY:
            return self.compose(*_UNARY[ufunc](self.value))
        return _ARITHMETIC[ufunc](*operands) if ufunc in _ARITHMETIC else NotImplemented


Formula = Callable[[Sequence[Taylor]], Taylor]


def dot(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """At each point, the sum of products over the rows."""
    return np.einsum("cp,cp->p", left, right)


def make_variables(
    points: np.ndarray, last: np.ndarray | None = None, second_order: Directions = (),
    first_order: Directions = (),
) -> list[Taylor]:  # fmt: skip
    """Each row of `points` as a variable. A direction has an entry or a row for each variable.

    The tangents are along the `second_order` directions and then the `first_order` ones. The last
    channel starts as the direction `last`; without it there is only the value.
    """
    rows = [points] if last is None else [points, *second_order, *first_order, last]
    channels = np.empty((len(points), len(rows), points.shape[1]))
    for index, row in enumerate(rows):
        channels[:, index] = row if row.ndim > 1 else row[:, None]
    return [Taylor(each, len(second_order)) for each in channels]


def compute_derivative(function: Formula, points: np.ndarray, axes: tuple[int, ...]) -> np.ndarray:
    """The partial derivative of `function` in the variables `axes`, of order 0, 1 or 2."""

    def compute_second_derivative(direction: np.ndarray) -> np.ndarray:
        return function(make_variables(points, 0 * direction, [direction])).channels[-1]

    units = np.eye(len(points))[list(axes)]
    if len(axes) < 2:
        return function(make_variables(points, *units)).channels[-1]
    if axes[0] == axes[1]:
        return compute_second_derivative(units[0])
    plus, minus = map(compute_second_derivative, (units[0] + units[1], units[0] - units[1]))
    return (plus - minus) / 4  # the polarization identity


class CachedFunction:
    """`function`, evaluated once for each value that is common to all points of its argument.

    Unlike a closure with `lru_cache`, it can be pickled with the solution that holds it.
    """

    MAX_SIZE = 1024

    def __init__(self, function: Callable[[Taylor], Taylor]) -> None:
        self.function, self._derivatives = function, dict[float, np.ndarray]()

    def __call__(self, variable: Taylor) -> Taylor:
        values = variable.value
        if not (len(values) and (values == values[0]).all()):
            return self.function(variable)
        if (derivatives := self._derivatives.get(values[0])) is None:
            (single,) = make_variables(values[None, :1], np.zeros(1), [np.ones(1)])
            derivatives = self.function(single).channels
            if len(self._derivatives) < self.MAX_SIZE:
                self._derivatives[values[0]] = derivatives
        return variable.compose(*derivatives)


def _add(left: Any, right: Any) -> Taylor:
    if not isinstance(left, Taylor):
        left, right = right, left
    if isinstance(right, Taylor):
        return left.with_channels(left.channels + right.channels)
    channels = left.channels.copy()
    channels[0] += right
    return left.with_channels(channels)


def _multiply(left: Any, right: Any) -> Taylor:
    if not isinstance(left, Taylor):
        left, right = right, left
    if not isinstance(right, Taylor):
        return left.with_channels(left.channels * right)
    channels = left.channels * right.value
    channels[1:] += right.channels[1:] * left.value
    if left.second_order_count:
        channels[-1] += 2 * dot(left.tangents, right.tangents)
    return left.with_channels(channels)


def _power(base: Any, power: Any) -> Taylor:
    if isinstance(power, Taylor):
        return np.exp(power * np.log(base))
    if np.ndim(power) == 0 and power in (1, 2):  # unlike the general rule, valid at zero
        return base if power == 1 else base * base
    value = base.value**power
    first = power * value / base.value
    return base.compose(value, first, (power - 1) * first / base.value)


def _maximum(left: Any, right: Any) -> Taylor:
    if not isinstance(left, Taylor):
        left, right = right, left
    right = right if isinstance(right, Taylor) else left.make_constant(right)
    return left.with_channels(np.where(left.value >= right.value, left.channels, right.channels))


def _exprel(x: np.ndarray) -> tuple[np.ndarray, ...]:
    """Near zero the recurrence for the derivatives cancels, so there they come from the series."""
    is_small = np.abs(x) < 0.25
    safe, value, exponential = np.where(is_small, 1.0, x), exprel(x), np.exp(x)
    first = (exponential - value) / safe
    second = (exponential - 2 * first) / safe
    n = np.arange(11.0)[::-1]
    for order, derivative in ((1, first), (2, second)):
        derivative[is_small] = np.polyval(1 / (factorial(n) * (n + order + 1)), x[is_small])
    return value, first, second


def normal_pdf(x: np.ndarray) -> np.ndarray:
    return np.exp(-x * x / 2) / np.sqrt(2 * np.pi)


_UNARY: dict[np.ufunc, Callable[[np.ndarray], tuple[Any, ...]]] = {
    np.exp: lambda x: (np.exp(x),) * 3,
    np.log: lambda x: (np.log(x), (s := 1 / x), -s * s),
    np.reciprocal: lambda x: ((y := 1 / x), -y * y, 2 * y * y * y),
    np.sqrt: lambda x: ((y := np.sqrt(x)), 0.5 / y, -0.25 / (y * x)),
    np.tanh: lambda x: ((y := np.tanh(x)), (s := 1 - y * y), -2 * y * s),
    np.sinh: lambda x: ((y := np.sinh(x)), np.cosh(x), y),
    np.arcsinh: lambda x: (np.arcsinh(x), (s := 1 / np.sqrt(1 + x * x)), -x * s * s * s),
    ndtr: lambda x: (ndtr(x), (s := normal_pdf(x)), -x * s),
    exprel: _exprel,
}
_ARITHMETIC: dict[np.ufunc, Callable[..., Taylor]] = {
    np.add: _add,
    np.subtract: lambda left, right: _add(left, -right),
    np.negative: lambda x: x.with_channels(-x.channels),
    np.multiply: _multiply,
    np.divide: lambda left, right: _multiply(
        left, np.reciprocal(right) if isinstance(right, Taylor) else 1 / right
    ),
    np.power: _power,
    np.maximum: _maximum,
}
