"""A case is a call, as source text, with its expected values. Running it gives a result."""

import dis
import warnings
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

import optionpde as op

from . import user_models

NAMESPACE = {**vars(user_models), "op": op, "np": np}


@dataclass(frozen=True)
class Case:
    """`call` is evaluated as it is printed, so every failure can be reproduced by pasting it.

    With `standard_error_query`, `call` is `solver + query`, and the tolerance is the larger of
    `tolerance` and `max_score` standard errors. With `is_l2`, it limits the RMS error.
    """

    solver: str
    query: str
    expected: np.ndarray
    tolerance: Any
    lower_bound: float = -np.inf
    upper_bound: float = np.inf
    is_l2: bool = False
    standard_error_query: str = ""
    max_score: float = 0.0

    @property
    def call(self):
        return self.solver + self.query


@dataclass(frozen=True)
class Result:
    """`error_ratio` is the largest error over its tolerance; `score` is in standard errors."""

    case: Case
    status: Literal["right", "wrong", "refused"]
    message: str = ""
    error_ratio: float = 0.0
    score: float | None = None


def run_case(case):
    """A `ValueError` from a `raise` in the library is a refusal. Any other exception is wrong."""
    try:
        with warnings.catch_warnings(action="ignore"):
            namespace = {**NAMESPACE, "solution": eval(case.solver, dict(NAMESPACE))}
            actual = np.asarray(eval(f"solution{case.query}", namespace), float)
            standard_error = None
            if case.standard_error_query:
                standard_error = eval(f"solution{case.standard_error_query}", namespace)
    except Exception as error:
        status = "refused" if is_refusal(error) else "wrong"
        return Result(case, status, f"{type(error).__name__}: {error}")
    return compare_values(case, actual, standard_error)


def is_refusal(error):
    traceback = error.__traceback__
    while traceback.tb_next:
        traceback = traceback.tb_next
    frame = traceback.tb_frame
    # An error from NumPy's compiled code also ends in a frame of the library, but not at a `raise`.
    is_raise = frame.f_code.co_code[traceback.tb_lasti] == dis.opmap["RAISE_VARARGS"]
    is_library = frame.f_globals.get("__name__", "").startswith("optionpde.")
    return isinstance(error, ValueError) and is_raise and is_library


def compare_values(case, actual, standard_error=None):
    if actual.size != case.expected.size or not np.isfinite(actual).all():
        return Result(case, "wrong", f"actual {actual.tolist()}, expected {case.expected.tolist()}")
    actual = actual.reshape(case.expected.shape)
    error, tolerance, score = np.abs(actual - case.expected), case.tolerance, None
    if standard_error is not None:
        tolerance = np.maximum(tolerance, case.max_score * np.reshape(standard_error, error.shape))
        score = float((case.max_score * error / tolerance).flat[0])
    if case.is_l2:
        error = np.full_like(error, np.sqrt(np.mean(error**2)))
    ratios = error / tolerance
    violations = (actual < case.lower_bound) | (actual > case.upper_bound)
    if ratios.max() <= 1 and not violations.any():
        return Result(case, "right", "", float(ratios.max()), score)
    index = violations.argmax() if ratios.max() <= 1 else ratios.argmax()
    message = (
        f"element {index}: actual {actual.flat[index]:.10g}, "
        f"expected {case.expected.flat[index]:.10g}, error / tolerance {ratios.flat[index]:.3g}"
    )
    if violations.flat[index]:
        message += f", outside the bounds [{case.lower_bound:g}, {case.upper_bound:g}]"
    return Result(case, "wrong", message, float(ratios.max()), score)
