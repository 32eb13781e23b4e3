"""Dual numbers for formulas inside a compiled kernel, where a `Taylor`'s arrays cannot go."""

import operator
from collections.abc import Callable
from typing import Any, NamedTuple

from numba.extending import overload, register_jitable

formula = register_jitable(forceinline=True, error_model="numpy")
OVERLOAD_OPTIONS: dict[str, Any] = {"jit_options": {"forceinline": True, "error_model": "numpy"}}


class Dual(NamedTuple):
    """Its arithmetic exists in compiled code only, with another `Dual` or with a number."""

    value: Any
    tangent: Any


def is_dual(numba_type: Any) -> bool:
    return getattr(numba_type, "instance_class", None) is Dual


def _to_dual(x: Any) -> Any:
    raise NotImplementedError


@overload(_to_dual, **OVERLOAD_OPTIONS)
def _overload_to_dual(x: Any) -> Any:
    return _identity if is_dual(x) else _make_constant


def _identity(x: Any) -> Any:
    return x


def _make_constant(x: Any) -> Any:
    return Dual(x * 1.0, 0.0)


def _define_operator(symbol: Any, tangent: Callable[..., Any]) -> None:
    rule = formula(tangent)

    def apply(left: Any, right: Any) -> Any:
        a, b = _to_dual(left), _to_dual(right)
        value = symbol(a.value, b.value)
        return Dual(value, rule(a, b, value))

    def select(left: Any, right: Any) -> Any:
        return apply if is_dual(left) or is_dual(right) else None

    overload(symbol, **OVERLOAD_OPTIONS)(select)


_define_operator(operator.add, lambda a, b, value: a.tangent + b.tangent)
_define_operator(operator.sub, lambda a, b, value: a.tangent - b.tangent)
_define_operator(operator.mul, lambda a, b, value: a.tangent * b.value + a.value * b.tangent)
_define_operator(operator.truediv, lambda a, b, value: (a.tangent - value * b.tangent) / b.value)
