"""Meshes that nest when their cells are halved."""

from collections.abc import Sequence

import numpy as np

from optionpde._numba.jit import compiled


@compiled()
def _stretch(level: float, centres: np.ndarray, widths: np.ndarray) -> tuple[float, float]:
    """Σ asinh((level − centre) / width), in which nodes are evenly spaced, and its slope."""
    if len(centres) == 0:
        return level, 1.0
    value = slope = 0.0
    for k in range(len(centres)):
        ratio = (level - centres[k]) / widths[k]
        root = np.sqrt(1 + ratio * ratio)
        value += np.sign(ratio) * np.log(abs(ratio) + root)
        slope += 1 / (root * widths[k])
    return value, slope


@compiled()
def build_nodes(
    required_nodes: np.ndarray, centres: np.ndarray, widths: np.ndarray, cells: int, split: int
) -> np.ndarray:
    """`cells` cells from the first pin to the last, with every pin a node, each cell then split."""
    stretched_nodes = np.array([_stretch(pin, centres, widths)[0] for pin in required_nodes])
    nodes, done = np.full(cells * split + 1, required_nodes[-1]), 0
    for k in range(1, len(required_nodes)):
        end = round(
            cells
            * (stretched_nodes[k] - stretched_nodes[0])
            / (stretched_nodes[-1] - stretched_nodes[0])
        )
        count = (
            min(max(end, done // split + 1), cells - (len(required_nodes) - 1 - k)) * split - done
        )
        nodes[done] = level = required_nodes[k - 1]
        value, slope = _stretch(level, centres, widths)
        for step in range(1, count):
            target, low, high = (
                stretched_nodes[k - 1]
                + (stretched_nodes[k] - stretched_nodes[k - 1]) * step / count,
                level,
                required_nodes[k],
            )
            for _ in range(200):  # Newton's method, kept inside a bracket
                level += (target - value) / slope
                level = level if low <= level <= high else (low + high) / 2
                if abs(target - value) < 1e-8:
                    value = target
                    break
                value, slope = _stretch(level, centres, widths)
                low, high = (level, high) if value < target else (low, level)
            nodes[done + step] = level
        done += count
    return nodes


@compiled()
def build_cell_quadrature(
    nodes: np.ndarray, kinks: np.ndarray, fraction: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Points and weights that average over each cell with a kink, and each cell's first."""
    points, weights, starts = [0.0][:0], [0.0][:0], np.empty(len(nodes), np.intp)
    for k, node in enumerate(nodes):
        starts[k] = len(points)
        low = left = node - fraction * (node - nodes[max(k - 1, 0)]) / 2
        high = node + fraction * (nodes[min(k + 1, len(nodes) - 1)] - node) / 2
        for kink in kinks:
            if left < kink < high:
                points.append((left + kink) / 2)
                weights.append((kink - left) / (high - low))
                left = kink
        points.append(node if left == low else (left + high) / 2)
        weights.append(1.0 if left == low else (high - left) / (high - low))
    return np.array(points), np.array(weights), starts


def open_mesh(axes: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Each array along an axis of its own, so that together they broadcast to the mesh."""
    return [nodes.reshape((-1,) + (1,) * (len(axes) - 1 - k)) for k, nodes in enumerate(axes)]
