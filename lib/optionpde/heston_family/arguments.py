"""A query's arguments, checked and flattened. The checks are compiled, for speed."""

from typing import Any

import numpy as np

from optionpde._numba.simd import kernel
from optionpde.rounding import snap_to_bounds

_KINDS = np.array(["call", "put"])
_CALL, _PUT = map(tuple, _KINDS.view(np.int64).reshape(2, 2).tolist())


@kernel
def _count_out_of_range(values: np.ndarray, low: float, high: float) -> int:
    count = 0
    for k in range(len(values)):
        count += not ((low <= values[k]) & (values[k] <= high))
    return count


def check_range(name: str, value: Any, low: float, high: float, requirement: str) -> np.ndarray:
    """The value as an array of floats, unless some of it is NaN or outside [low, high]."""
    try:
        values = np.asarray(value)
    except ValueError:  # ragged
        values = np.asarray(None)
    if values.dtype.kind not in "fiu":
        raise ValueError(f"{name} must be a number or an array of numbers, not {value!r:.60}")
    values = values.astype(float, copy=False)
    if _count_out_of_range(flatten_to(values, values.shape), float(low), float(high)):
        values = snap_to_bounds(values, low, high)
        if (invalid := values[~((low <= values) & (values <= high))]).size:
            raise ValueError(f"{name} {invalid[0]:.10g} {requirement}")
    return values


@kernel
def _fill_signs(words: np.ndarray, signs: np.ndarray) -> None:
    """Each kind is two `words`. One that is neither gets a sign of zero."""
    for k in range(len(signs)):
        first, second = words[2 * k], words[2 * k + 1]
        is_call = (first == _CALL[0]) & (second == _CALL[1])
        signs[k] = 1.0 * is_call - 1.0 * ((first == _PUT[0]) & (second == _PUT[1]))


def parse_kinds(kind: Any) -> np.ndarray:
    """1 for a call and −1 for a put."""
    kinds = np.asarray(kind)
    if kinds.dtype == _KINDS.dtype:
        signs = np.empty(kinds.shape)
        _fill_signs(kinds.flatten().view(np.int64), signs.reshape(-1))
    else:
        signs = np.asarray(1.0 * (kinds == "call") - (kinds == "put"))
    if np.count_nonzero(signs == 0):
        raise ValueError(f"kind must be 'call' or 'put', not {kinds[signs == 0].tolist()[0]!r}")
    return signs


def get_broadcast_shape(**arrays: np.ndarray) -> tuple[int, ...]:
    try:
        return np.broadcast(*arrays.values()).shape
    except ValueError:
        shapes = ", ".join(f"{name} {a.shape}" for name, a in arrays.items() if a.ndim)
        raise ValueError(f"these shapes do not broadcast together: {shapes}") from None


def flatten_to(values: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Contiguous and writeable, so that one compiled kernel serves every query."""
    if values.shape == shape and values.flags.carray:
        return values.reshape(-1)
    full = np.empty(shape)
    full[...] = values
    return full.reshape(-1)


def unwrap_scalar(values: np.ndarray) -> Any:
    return values if values.ndim else float(values)
