"""Time steps of a linear PDE on a mesh of up to three axes. It sees stencils, and no model.

Fields are flat arrays with a margin on both sides, so that a stencil may read past the mesh: its
weights there are zero.
"""

from typing import NamedTuple

import numpy as np

from optionpde._numba.jit import compiled
from optionpde._numba.simd import STRIP, at_least, inline, kernel, put_strip, strip
from optionpde.finite_difference.schemes import Scheme
from optionpde.finite_difference.stencils import Stencils, aligned_zeros
from optionpde.finite_difference.tridiagonal import Sizes, by_line, factorise, solve_lines


class Fields(NamedTuple):
    """The last three are empty where the problem has no use for them."""

    values: np.ndarray
    source: np.ndarray
    obstacle: np.ndarray  # the value of exercising
    multiplier: np.ndarray  # how hard the obstacle pushes


@compiled()
def margin(sizes: Sizes) -> int:
    n0, n1, _, row = sizes
    return STRIP if n1 == 1 else (n1 * (n0 > 1) + STRIP + 1) * row


@inline
def _start(stencil: np.ndarray, i: int, j: int) -> int:
    m0, m1, entries, row = stencil.shape
    return (min(i, m0 - 1) * m1 + min(j, m1 - 1)) * entries * row


@inline
def _along(
    stencil: np.ndarray, at: int, row: int, u: np.ndarray, here: int, below: int, above: int
) -> np.ndarray:
    total = strip(stencil, at) * strip(u, here + below) + strip(stencil, at + row) * strip(u, here)
    return total + strip(stencil, at + 2 * row) * strip(u, here + above)


@inline
def _corners(u: np.ndarray, here: int, one: int, other: int) -> np.ndarray:
    rising = strip(u, here + one + other) - strip(u, here + one - other)
    return rising - (strip(u, here - one + other) - strip(u, here - one - other))


@kernel
def apply_operator(
    stencils: Stencils, sizes: Sizes, u: np.ndarray, along: float, mixed: float, base: np.ndarray,
    kept: float, out: np.ndarray,
) -> None:  # fmt: skip
    """out = (along·ΣAⱼ + mixed·A₀) u + kept·base."""
    n0, n1, _, row = sizes
    (a0, a1, a2), (m01, m02, m12) = stencils
    origin, plane = margin(sizes), n1 * row
    for start in range(origin, origin + n0 * plane, row):
        u[start - 1] = u[start + 2]  # a low edge's entry "below" weighs the third node
    for i in range(n0):
        for j in range(n1):
            start = origin + i * plane + j * row
            s0, s1, s2 = _start(a0, i, j), _start(a1, i, j), _start(a2, i, j)
            s01, s02, s12 = _start(m01, i, j), _start(m02, i, j), _start(m12, i, j)
            for k in range(0, row, STRIP):
                here = start + k
                total = strip(base, here) * kept
                if along != 0:
                    term = _along(a2, s2 + k, row, u, here, -1, 1)
                    if n1 > 1:
                        term += _along(a1, s1 + k, row, u, here, -row if j else 2 * row, row)
                    if n0 > 1:
                        term += _along(a0, s0 + k, row, u, here, -plane if i else 2 * plane, plane)
                    total += term * along
                if n1 > 1:
                    term = strip(m12, s12 + k) * _corners(u, here, row, 1)
                    if n0 > 1:
                        term += strip(m01, s01 + k) * _corners(u, here, plane, row)
                        term += strip(m02, s02 + k) * _corners(u, here, plane, 1)
                    total += term * mixed
                put_strip(out, here, total)


@kernel
def _add(target: np.ndarray, factor: float, other: np.ndarray, skipped: int) -> None:
    for at in range(skipped, len(other) - skipped, STRIP):
        put_strip(target, at, strip(target, at) + strip(other, at) * factor)


@kernel
def _copy(target: np.ndarray, other: np.ndarray, skipped: int) -> None:
    for at in range(skipped, len(other) - skipped, STRIP):
        put_strip(target, at, strip(other, at))


@kernel
def _solve(
    factors: tuple,
    sizes: Sizes,
    field: np.ndarray,
    boundary_indices: np.ndarray,
    known: np.ndarray,
    buffer: np.ndarray,
) -> None:
    """All the line solves, with `field[edges]` held at `known`."""
    for axis in range(4):
        if axis == 3 or sizes[axis] > 1:
            for k in range(len(boundary_indices)):
                field[boundary_indices[k]] = known[k]
            if axis < 3:
                solve_lines(factors[axis], axis, sizes, field, margin(sizes), buffer)


@kernel
def _exercise(u: np.ndarray, fields: Fields, step: float) -> None:
    """Ikonen and Toivanen's (2004) update of the price and of the obstacle's multiplier."""
    for at in range(0, len(fields.obstacle), STRIP):
        held = strip(u, at) - strip(fields.multiplier, at) * step
        best = at_least(held, strip(fields.obstacle, at))
        put_strip(u, at, best)
        put_strip(fields.multiplier, at, (best - held) * (1 / step))


@compiled(nogil=True)
def advance(
    scheme: Scheme,
    stencils: Stencils,
    sizes: Sizes,
    fields: Fields,
    steps: np.ndarray,
    damped: int,
    boundary_indices: np.ndarray,
    boundary_values: np.ndarray,
) -> None:
    """Take `steps`, the first `damped` of them by splitting, which smooths a kink the most.

    `boundary_values[n]` are the prices at the flat indices `boundary_indices` after step n.
    """
    u, (a0, a1, a2) = fields.values, stencils.along
    lines = (by_line(a0, 0, sizes), by_line(a1, 1, sizes), by_line(a2, 2, sizes))
    f0, f1, f2 = [aligned_zeros(part.size).reshape(part.shape) for part in lines]
    factors, factorised, skipped = (f0, f1, f2), 0.0, margin(sizes)
    explicit, increment = aligned_zeros(len(u)), aligned_zeros(len(u))
    buffer, known = aligned_zeros(sizes[3] * STRIP), np.empty(len(boundary_indices))
    for n, step in enumerate(steps):
        stages = 0 if n < damped else scheme.stages
        implicit = step * (scheme.theta if stages else 1.0)
        if abs(implicit - factorised) > 1e-9 * implicit:
            factorised = implicit
            for axis in range(3):
                if sizes[axis] > 1:
                    factorise(lines[axis], implicit, factors[axis])
        apply_operator(
            stencils, sizes, u, step if stages else 0.0, step, u, 0.0 if stages else 1.0, explicit
        )
        _add(explicit, step, fields.source, skipped)
        _add(explicit, step, fields.multiplier, skipped)
        for k in range(len(boundary_indices)):
            known[k] = boundary_values[n, k] - (u[boundary_indices[k]] if stages else 0.0)
        if stages == 2:
            _copy(increment, explicit, skipped)
            _solve(factors, sizes, increment, boundary_indices, known, buffer)
            apply_operator(
                stencils,
                sizes,
                increment,
                scheme.along * step,
                scheme.mixed * step,
                explicit,
                1.0,
                explicit,
            )
            if scheme.carried:
                _add(explicit, -scheme.carried, increment, skipped)
                _add(u, scheme.carried, increment, skipped)
                known *= 1 - scheme.carried
        _solve(factors, sizes, explicit, boundary_indices, known, buffer)
        if stages:
            _add(u, 1.0, explicit, skipped)
        else:
            u, explicit = explicit, u
        if len(fields.obstacle):
            _exercise(u, fields, step)
            for k in range(len(boundary_indices)):
                u[boundary_indices[k]], fields.multiplier[boundary_indices[k]] = (
                    boundary_values[n, k],
                    0.0,
                )
    _copy(fields.values, u, skipped)  # splitting may have left the prices in the other buffer
