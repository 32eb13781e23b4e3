"""Prices and their derivatives between the nodes of a mesh, by local polynomials."""

from dataclasses import dataclass

import numpy as np

from optionpde._numba.jit import compiled

POINTS = 6  # a quintic leaves gamma fourth-order accurate, like the extrapolated price
_SINGLE = np.zeros(1)


@compiled()
def _window(nodes: np.ndarray, level: float, count: int) -> tuple[int, int]:
    """The first of the `count` nodes about a level, and how many there are."""
    count = min(count, len(nodes))
    return min(max(int(np.searchsorted(nodes, level)) - count // 2, 0), len(nodes) - count), count


@compiled(error_model="numpy")
def _interpolate(
    axes: tuple, values: np.ndarray, points: np.ndarray, orders: np.ndarray, node_count: int
) -> np.ndarray:
    result, weights = np.zeros(points.shape[1]), np.empty((4, POINTS))
    starts, counts = np.empty(4, np.intp), np.empty(4, np.intp)
    for p in range(len(result)):
        for axis, nodes in enumerate(axes):
            start, count = starts[axis], counts[axis] = _window(nodes, points[axis, p], node_count)
            for i in range(count):  # Lagrange's polynomial and two derivatives, a factor at a time
                value, slope, bend, scale = 1.0, 0.0, 0.0, 1.0
                for j in range(count):
                    if j != i:
                        gap = points[axis, p] - nodes[start + j]
                        value, slope, bend = (
                            value * gap,
                            slope * gap + value,
                            bend * gap + 2 * slope,
                        )
                        scale *= nodes[start + i] - nodes[start + j]
                weights[axis, i] = (value, slope, bend)[orders[axis]] / scale
        for i in range(counts[0]):
            for j in range(counts[1]):
                for k in range(counts[2]):
                    row, weight = (
                        values[starts[0] + i, starts[1] + j, starts[2] + k],
                        weights[0, i] * weights[1, j] * weights[2, k],
                    )
                    for m in range(counts[3]):
                        result[p] += weight * weights[3, m] * row[starts[3] + m]
    return result


@compiled()
def _largest_near(
    axes: tuple, values: np.ndarray, points: np.ndarray, node_count: int
) -> np.ndarray:
    result = np.empty(points.shape[1])
    for p in range(len(result)):
        i, a = _window(axes[0], points[0, p], 2)
        j, b = _window(axes[1], points[1, p], node_count)
        k, c = _window(axes[2], points[2, p], node_count)
        m, d = _window(axes[3], points[3, p], node_count)
        result[p] = values[i : i + a, j : j + b, k : k + c, m : m + d].max()
    return result


@dataclass(frozen=True)
class Slices:
    """Values on a mesh at some times to maturity, which are their first axis."""

    times_to_maturity: np.ndarray
    mesh: tuple[np.ndarray, ...]
    values: np.ndarray

    def at(
        self,
        state: np.ndarray,
        times_to_maturity: np.ndarray,
        axes: tuple[int, ...] = (),
        node_count: int = POINTS,
    ) -> np.ndarray:
        orders = np.zeros(4, np.intp)
        for axis in axes:
            orders[4 - len(self.mesh) + axis] += 1
        return _interpolate(*self._in_four_axes(state, times_to_maturity), orders, node_count)

    def largest_near(self, state: np.ndarray, times_to_maturity: np.ndarray) -> np.ndarray:
        """The largest value on each point's cell, and with one axis also on the adjacent cells."""
        return _largest_near(
            *self._in_four_axes(state, times_to_maturity), 4 if len(state) == 1 else 2
        )

    def _in_four_axes(
        self, state: np.ndarray, times_to_maturity: np.ndarray
    ) -> tuple[tuple, np.ndarray, np.ndarray]:
        unused = 3 - len(self.mesh)
        points = np.zeros((4, len(times_to_maturity)))
        points[0], points[1 + unused :] = times_to_maturity, state
        values = self.values.reshape(
            len(self.times_to_maturity), *[1] * unused, *self.values.shape[1:]
        )
        return (self.times_to_maturity, *[_SINGLE] * unused, *self.mesh), values, points
