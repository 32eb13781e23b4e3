"""Black's formula for a SIMD row, inside the compiled kernels."""

from typing import Any

import numpy as np
from numpy.polynomial import chebyshev
from scipy.special import erfcx

from optionpde._numba.simd import at_least
from optionpde.nn.backends.numba.dual import formula
from optionpde.nn.backends.numba.elementary import evaluate_polynomial, exp


def _compute_scaled_mills_ratio(t: Any) -> Any:
    z = (2 + 6 * t) / (1 - t)
    return (z + 6) * np.sqrt(np.pi / 2) * erfcx(z / np.sqrt(2))


_MILLS_SERIES = chebyshev.chebinterpolate(_compute_scaled_mills_ratio, 24)
_MILLS_COEFFICIENTS = chebyshev.cheb2poly(_MILLS_SERIES)[::-1].copy()


@formula
def _compute_mills_ratio(z: Any) -> Any:
    """N(−z) over the normal density, for z from −2 upwards."""
    inverse = 1.0 / (z + 6.0)
    return inverse * evaluate_polynomial(_MILLS_COEFFICIENTS, (z - 2.0) * inverse)


@formula
def compute_time_value(x: Any, deviation: Any) -> Any:
    """`compute_black_price` of the out-of-the-money option, at total variance `deviation`²."""
    z, half = x / deviation, deviation * 0.5
    density = exp(at_least((z - half) * (z - half) * (-1 / 64), -20.0))
    for _ in range(5):  # squaring keeps the digits of a tiny value
        density = density * density
    distance = at_least(z, z * -1.0)
    difference = _compute_mills_ratio(distance - half) - _compute_mills_ratio(distance + half)
    return density * (2 * np.pi) ** -0.5 * difference
