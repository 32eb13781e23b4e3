"""Elementary functions of a SIMD row (see `_numba.simd`), and for some of a `Dual`.

With these, one formula serves NumPy arrays, `Taylor`s and the compiled kernels alike.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import overload
from scipy.special import exprel, factorial

from optionpde._numba.simd import Lanes, at_least, at_most, intrinsic
from optionpde.nn.backends.numba.dual import OVERLOAD_OPTIONS, Dual, formula, is_dual


@intrinsic
def _vector_sqrt(typing: Any, row: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        numba_type, name = args[0].type, f"llvm.sqrt.v{row.count}f{row.dtype.bitwidth}"
        root = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(numba_type, [numba_type]), name
        )
        return builder.call(root, args)

    return row(row), build


def sqrt(x: Any) -> Any:
    return np.sqrt(x)


@overload(sqrt, **OVERLOAD_OPTIONS)
def _overload_sqrt(x: Any) -> Any:
    def of_row(x: Any) -> Any:
        return _vector_sqrt(x)

    def of_dual(x: Any) -> Any:
        root = _vector_sqrt(x.value)
        return Dual(root, x.tangent / (root + root))

    return of_dual if is_dual(x) else of_row


@formula
def evaluate_polynomial(coefficients: np.ndarray, x: Any) -> Any:
    total = x * coefficients[0] + coefficients[1]
    for k in range(2, len(coefficients)):
        total = total * x + coefficients[k]
    return total


_SERIES, _HALVINGS = 1 / factorial(np.arange(13, 0, -1)), 8


@overload(exprel, **OVERLOAD_OPTIONS)
def _overload_exprel(x: Any) -> Any:
    def by_doubling(x: Any) -> Any:
        """(eˣ − 1)/x for |x| up to 100: a series at x/256, then f(2y) = f(y)(1 + y f(y)/2)."""
        half = x * 0.5 ** (_HALVINGS + 1)
        value = evaluate_polynomial(_SERIES, half + half)
        for _ in range(_HALVINGS):
            value, half = value * (half * value + 1.0), half + half
        return value

    return by_doubling if isinstance(x, Lanes) or is_dual(x) else None


@formula
def exp(x: Any) -> Any:
    """Its error is that of rounding 1 + eˣ."""
    return x * exprel(x) + 1.0


_ROUNDER = 1.5 * 2.0**52 + 1023  # adding it leaves the nearest integer, biased, in the lowest bits


@intrinsic
def _as_exponent(typing: Any, row: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        words = ir.VectorType(ir.IntType(64), row.count)
        shifted = builder.shl(builder.bitcast(args[0], words), ir.Constant(words, [52] * row.count))
        return builder.bitcast(shifted, args[0].type)

    return row(row), build


_PADE = tuple(np.array([30240, 15120, 3360, 420, 30, 1]) * np.log(2) ** np.arange(-5.0, 1))


@formula
def tanh(x: Any) -> Any:
    """From e²ˣ = 2ⁿ · 2ʳ, with Padé's [5/5] for 2ʳ: half the products of the training kernel's."""
    power = at_least(at_most(x, 20.0), -20.0) * (2 / np.log(2.0))
    rounded = power + _ROUNDER
    r = power - (rounded - _ROUNDER)
    square = r * r
    even = (square * _PADE[4] + _PADE[2]) * square + _PADE[0]
    odd = ((square + _PADE[3]) * square + _PADE[1]) * r
    positive_part, negative_part = (even + odd) * _as_exponent(rounded), even - odd
    return (positive_part - negative_part) / (positive_part + negative_part)
