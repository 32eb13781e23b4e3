"""Refuses, by name, a model that the solvers would otherwise misprice."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from optionpde.models.coefficients import Coefficients, sample_coefficients
from optionpde.models.reach import Interval, count_deviations

MIN_DEVIATIONS_TO_ZERO = 4.5  # zero is then hit with a probability under 1e-5
PROBE_FACTORS = np.array([1.0, 0.5, 2.0, 0.8, 1.25, 0.25, 3.0])  # of the default state
PROBE_TIMES = np.array([0.0, 0.13, 0.29, 0.47, 0.61, 0.83, 1.0])  # of the maturity


def check_state_names(model: Coefficients) -> None:
    names = model.states
    if isinstance(names, str) or not all(name.startswith("spot") for name in names[:1] or [""]):
        raise ValueError(f"states must be a tuple of names that begins with 'spot' (got {names!r})")
    if not all(name.startswith("spot") for name in names[: model.assets]):
        raise ValueError(f"states must list every spot before the other variables (got {names})")
    if len({*names, "time"}) != len(names) + 1:
        raise ValueError(f"states must be distinct, and must not include 'time' (got {names})")


def check_default_state(model: Coefficients, state: Sequence[float]) -> None:
    if len(state) != len(model.states):
        raise ValueError(
            f"usual_state must return one value for each of {model.states} (got {list(state)})"
        )
    for name, level in zip(model.states, state, strict=True):
        if not 0 < level < np.inf:
            raise ValueError(
                f"usual_state gives {name} = {level:g}, but it must be positive: no solver lets a "
                f"state variable go negative; shift or transform {name} so that it stays positive"
            )


def check_coefficients(
    model: Coefficients, state: Sequence[float], ranges: Sequence[Interval | None], maturity: float
) -> None:
    """Checks the shapes and values of the coefficients near `state`, and that they broadcast."""
    size, times = len(state), maturity * PROBE_TIMES
    points = [
        np.clip(level * np.roll(PROBE_FACTORS, axis), *(bounds or (0, np.inf)))
        for axis, (level, bounds) in enumerate(zip(state, ranges, strict=False))
    ]
    points = [np.where(row > 0, row, row.max()) for row in points]
    for name, shape in {"discount": (), "drift": (size,), "diffusion": (size, size)}.items():
        _check_function(model, name, shape, np.array(points), times)
    matrices = sample_coefficients(model, points, times)[1 + size :].T.reshape(-1, size, size)
    scales = np.sqrt(np.abs(np.einsum("pii->pi", matrices))) + 1e-100
    correlations = matrices / scales[:, :, None] / scales[:, None, :]
    asymmetry = np.abs(correlations - correlations.mT).max()
    if asymmetry > 1e-9 or np.linalg.eigvalsh(correlations).min() < -1e-9:
        raise ValueError(
            "diffusion must return a covariance matrix, symmetric and positive semidefinite"
        )
    if not np.isfinite(np.array(model.bends, float)).all():
        raise ValueError(f"bends must be finite times (got {model.bends})")


def _check_function(
    model: Coefficients, name: str, shape: tuple[int, ...], points: np.ndarray, times: np.ndarray
) -> None:
    """Compares one call on broadcast arrays with a call for each point and time."""
    function = getattr(model, name)
    array_error = f"{name} must work elementwise on arrays of the state and the time"
    remedy = "use NumPy functions, such as np.where in place of `if`"
    try:
        with np.errstate(all="ignore"):
            results = [[function(list(point), time) for time in times] for point in points.T]
            broadcast = function(list(points[:, :, None]), times)
    except (TypeError, ValueError, IndexError) as error:
        raise ValueError(f"{array_error}; {remedy} (it raised: {error})") from error
    try:
        expected = np.array(results, float).reshape(points.shape[1], len(times), -1)
        if expected.shape[2] != np.prod(shape) or np.ndim(results[0][0]) != len(shape):
            raise ValueError
        entries: list[Any] = [broadcast]
        for length in shape:
            if any(len(entry) != length for entry in entries):
                raise ValueError
            entries = [item for entry in entries for item in entry]
        actual = np.stack([np.broadcast_to(entry, expected.shape[:2]) for entry in entries], -1)
    except TypeError, ValueError:
        layout = ["one value", "a list of {} value(s)", "a {} × {} nested list"][len(shape)]
        raise ValueError(
            f"{name} must return {layout.format(*shape)} for the states {model.states}, "
            "where each value is a number or an array that broadcasts with the arguments"
        ) from None
    if not np.isfinite(expected).all():
        point, time, _ = np.argwhere(~np.isfinite(expected))[0]
        raise ValueError(
            f"{name} is NaN or infinite at state {points[:, point].tolist()}, time {times[time]:g}"
        )
    if not np.allclose(actual, expected, rtol=1e-6, atol=1e-12 * np.abs(expected).max()):
        raise ValueError(f"{array_error}, but its values differ from those for scalars; {remedy}")


def can_cross_zero(model: Coefficients, state: Sequence[float], axis: int, maturity: float) -> bool:
    """Whether the variable has a negative drift at zero, or a finite and positive variance."""
    levels = state[axis] * np.array([[1e-12], [1e-20]])
    moved, times = [*state[:axis], levels, *state[axis + 1 :]], np.linspace(0, maturity, 33)
    with np.errstate(all="ignore"):
        entries = model.diffusion(moved, times)[axis][axis], -model.drift(moved, times)[axis]
        pairs = (entry + 0 * levels for entry in entries)
        return any(
            ((near > 0) & (np.abs(nearer / near - 1) < 0.01)).any() for near, nearer in pairs
        )


def check_zero_is_remote(
    model: Coefficients, states: Sequence[Sequence[float]], axis: int, maturity: float
) -> None:
    """Raises if the variable can reach zero from any of `states`."""
    name = model.states[axis]
    remedy = f"shift or transform {name} so that it stays positive"
    if axis < model.assets:
        remedy += ", or set absorbed_at_zero = True if it stops at zero"
    for state in states:
        distance = count_deviations(model, state, axis, -1, maturity)[-1] if state[axis] else 0.0
        if distance < MIN_DEVIATIONS_TO_ZERO:
            raise ValueError(
                f"{name} can go negative, which no solver supports: from {state[axis]:g}, zero is "
                f"{distance:.1f} standard deviations away within {maturity:g} years; {remedy}"
            )
