"""Tridiagonal solves along every line of one axis of a mesh, a strip of lines at a time.

Along the first two axes, neighbouring lines are neighbours in memory. Along the last they are not,
so eight rows at a time are transposed into a buffer, solved there, and transposed back. A
mesh of one axis has a single line, which is solved where it lies.
"""

from typing import Any

import numpy as np

from optionpde._numba.jit import compiled
from optionpde._numba.simd import STRIP, inline, kernel, put_strip, strip, transpose
from optionpde.finite_difference.stencils import aligned_zeros

Sizes = tuple[int, int, int, int]  # nodes on each axis, and the padded length of a row


@compiled()
def by_line(stencil: np.ndarray, axis: int, sizes: Sizes) -> np.ndarray:
    """A stencil with shape (bundles of lines, or 1 if all are alike; node; entry; line)."""
    n0, n1, n2, row = sizes
    m0, m1 = stencil.shape[:2]
    if axis == 1 or stencil.size == 1:
        return stencil
    bundles = m1 if axis == 0 else 1 if m0 * m1 == 1 else (n0 * n1 + STRIP - 1) // STRIP
    shape = (bundles, n0, 3, row) if axis == 0 else (bundles, n2, 3, STRIP if n0 * n1 > 1 else 1)
    lines = aligned_zeros(bundles * shape[1] * 3 * shape[3]).reshape(shape)
    for bundle in range(bundles):
        for line in range(shape[3]):
            i, j = divmod(bundle * STRIP + line, n1)
            for node in range(shape[1]):
                for entry in range(3):
                    if axis == 0:
                        lines[bundle, node, entry, line] = stencil[node, bundle, entry, line]
                    else:
                        lines[bundle, node, entry, line] = stencil[
                            min(i, m0 - 1), min(j, m1 - 1), entry, node
                        ]
    return lines


def _thomas(load: Any, store: Any) -> tuple[Any, Any]:
    """The two halves of Thomas's algorithm, on whatever `load` reads: a strip, or one number."""

    @inline
    def eliminate(lines: np.ndarray, step: float, factors: np.ndarray) -> None:
        """The elimination of I − step·A: (below, 1, above) / pivot at each node."""
        bundles, nodes, _, width = lines.shape
        for bundle in range(bundles):
            for node in range(nodes):
                first = (bundle * nodes + node) * 3 * width
                for at in range(first, first + width, STRIP):
                    below, above = load(lines, at) * -step, load(lines, at + 2 * width) * -step
                    pivot = 1.0 - load(lines, at + width) * step
                    if node > 0:
                        pivot -= below * load(factors, at - width)
                    if node == 1:  # the first node's equation also reaches the third node
                        above -= below * load(factors, at - 3 * width)
                    inverse = 1.0 / pivot
                    store(factors, at, below * inverse)
                    store(factors, at + width, inverse)
                    store(factors, at + 2 * width, above * inverse)

    @inline
    def substitute(
        factors: np.ndarray, bundle: int, values: np.ndarray, start: int, step: int
    ) -> None:
        """Solve one bundle in place. Its lines begin at `start`, with nodes `step` apart."""
        bundles, nodes, _, width = factors.shape
        first = min(bundle, bundles - 1) * nodes * 3 * width
        for line in range(0, width, STRIP):
            at, here = first + line, start + line
            value = load(values, here) * load(factors, at + width)
            store(values, here, value)
            for _ in range(1, nodes):
                at, here = at + 3 * width, here + step
                value = load(values, here) * load(factors, at + width) - load(factors, at) * value
                store(values, here, value)
            for _ in range(1, nodes):
                at, here = at - 3 * width, here - step
                value = load(values, here) - load(factors, at + 2 * width) * value
                store(values, here, value)
            store(values, here, value - load(factors, at) * load(values, here + 2 * step))

    return eliminate, substitute


@inline
def _number(array: np.ndarray, at: int) -> float:
    return array.flat[np.uintp(at)]


@inline
def _put_number(array: np.ndarray, at: int, value: float) -> None:
    array.flat[np.uintp(at)] = value


_eliminate, _substitute = _thomas(strip, put_strip)
_eliminate_one, _substitute_one = _thomas(_number, _put_number)


@kernel
def factorise(lines: np.ndarray, step: float, factors: np.ndarray) -> None:
    if lines.shape[3] == 1:
        _eliminate_one(lines, step, factors)
    else:
        _eliminate(lines, step, factors)


@kernel
def solve_lines(
    factors: np.ndarray,
    axis: int,
    sizes: Sizes,
    values: np.ndarray,
    origin: int,
    buffer: np.ndarray,
) -> None:
    """Solve along every line of an axis in place, for the mesh that starts at `values[origin]`."""
    n0, n1, _, row = sizes
    if axis == 0:
        for j in range(n1):
            _substitute(factors, j, values, origin + j * row, n1 * row)
    elif axis == 1:
        for i in range(n0):
            _substitute(factors, i, values, origin + i * n1 * row, row)
    elif n0 * n1 == 1:
        _substitute_one(factors, 0, values, origin, 1)
    else:
        for first in range(0, n0 * n1, STRIP):
            start = origin + first * row
            for k in range(0, row, STRIP):
                transpose(values, start + k, row, buffer, k * STRIP, STRIP)
            _substitute(factors, first // STRIP, buffer, 0, STRIP)
            for k in range(0, row, STRIP):
                transpose(buffer, k * STRIP, STRIP, values, start + k, row)
