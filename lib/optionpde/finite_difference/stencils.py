"""A model's coefficients as difference stencils, in the layout that `engine` reads.

A mesh always has three axes, the unused ones leading with a single node. Its rows, along the last
axis, are padded to whole strips. A stencil has shape (n₀ or 1, n₁ or 1, entries, padded row): it
keeps a single row along an axis on which it does not depend.
"""

from typing import NamedTuple

import numpy as np

from optionpde._numba.jit import compiled
from optionpde._numba.simd import STRIP


class Stencils(NamedTuple):
    along: tuple[np.ndarray, ...]  # for each axis: the weights of the nodes below, here and above
    mixed: tuple[np.ndarray, ...]  # for each pair of axes: the weight of the four diagonal nodes


@compiled()
def row_length(nodes: int) -> int:
    """With at least one spare place, which `engine` uses as the ghost node of the next row."""
    return (nodes // STRIP + 1) * STRIP


@compiled()
def aligned_zeros(count: int) -> np.ndarray:
    raw = np.zeros(count + STRIP)
    start = (STRIP - raw.ctypes.data // 8 % STRIP) % STRIP
    return raw[np.intp(start) : np.intp(start) + count]


@compiled()
def difference_weights(nodes: np.ndarray) -> np.ndarray:
    """Weights (below, here, above) of the first derivative, then of the second, at each node.

    The edges have no second derivative, and a one-sided first. At the low edge that takes three
    nodes, and the third node's weight stands in the place of the missing one below.
    """
    weights = np.zeros((6, len(nodes)))
    for k in range(1, len(nodes) - 1):
        down, up = nodes[k] - nodes[k - 1], nodes[k + 1] - nodes[k]
        below, above = 1 / (down * (down + up)), 1 / (up * (down + up))
        weights[0, k], weights[1, k], weights[2, k] = (
            -up * below,
            up * below - down * above,
            down * above,
        )
        weights[3, k], weights[4, k], weights[5, k] = 2 * below, -2 * (below + above), 2 * above
    near, far = nodes[1] - nodes[0], nodes[2] - nodes[0]
    weights[0, 0], weights[2, 0] = -near / (far * (far - near)), far / (near * (far - near))
    weights[1, 0] = -weights[0, 0] - weights[2, 0]
    weights[1, -1] = 1 / (nodes[-1] - nodes[-2])
    weights[0, -1] = -weights[1, -1]
    return weights


@compiled()
def _row(array: np.ndarray, i: int, j: int, into: np.ndarray) -> None:
    """One row of an array that broadcasts to the mesh."""
    row = array[min(i, array.shape[0] - 1), min(j, array.shape[1] - 1)]
    if len(row) == 1:
        into[:] = row[0]
    else:
        for k in range(len(row)):
            into[k] = row[k]


@compiled()
def build_axis_stencil(
    axis: int,
    nodes: np.ndarray,
    last: int,
    diffusion: np.ndarray,
    drift: np.ndarray,
    discount: np.ndarray,
) -> np.ndarray:
    n0 = len(nodes) if axis == 0 else max(diffusion.shape[0], drift.shape[0], discount.shape[0])
    n1 = len(nodes) if axis == 1 else max(diffusion.shape[1], drift.shape[1], discount.shape[1])
    stencil = aligned_zeros(n0 * n1 * 3 * row_length(last)).reshape(n0, n1, 3, row_length(last))
    weights, a, b, r = difference_weights(nodes), np.empty(last), np.empty(last), np.empty(last)
    for i in range(n0):
        for j in range(n1):
            _row(diffusion, i, j, a)
            _row(drift, i, j, b)
            _row(discount, i, j, r)
            node = i if axis == 0 else j
            if axis == 2:  # the diffusion may be infinite on an edge, where it is not used
                a[0] = a[-1] = 0.0
            elif node == 0 or node == len(nodes) - 1:
                a[:] = 0.0
            for entry in range(3):
                row, first, second = stencil[i, j, entry], weights[entry], weights[3 + entry]
                if axis == 2:
                    for k in range(last):
                        row[k] = first[k] * b[k] + second[k] / 2 * a[k]
                else:
                    slope, bend = first[node], second[node] / 2
                    for k in range(last):
                        row[k] = slope * b[k] + bend * a[k]
            for k in range(last):
                stencil[i, j, 1, k] -= r[k]
    return stencil


@compiled()
def build_mixed_stencil(
    axis: int, other: int, nodes: np.ndarray, others: np.ndarray, last: int, diffusion: np.ndarray
) -> np.ndarray:
    n0 = len(nodes) if axis == 0 else diffusion.shape[0]
    n1 = len(nodes) if axis == 1 else len(others) if other == 1 else diffusion.shape[1]
    spans = (np.ones(n0), np.ones(n1), np.ones(last))
    for which, levels in ((axis, nodes), (other, others)):
        spans[which][0] = spans[which][-1] = 0.0
        for k in range(1, len(levels) - 1):
            spans[which][k] = 1 / (levels[k + 1] - levels[k - 1])
    stencil = aligned_zeros(n0 * n1 * row_length(last)).reshape(n0, n1, 1, row_length(last))
    for i in range(n0):
        for j in range(n1):
            row, outer, inner = stencil[i, j, 0], spans[0][i] * spans[1][j], spans[2]
            _row(diffusion, i, j, row[:last])
            for k in range(last):
                row[k] *= outer * inner[k]
    return stencil
