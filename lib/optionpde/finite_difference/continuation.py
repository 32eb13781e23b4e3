"""The continuation value on a line of nodes, extended past the exercise boundary."""

import numpy as np

from optionpde._numba.jit import compiled

FIT_NODES = 3  # of the continuation region, through which the extension passes


@compiled(error_model="numpy")
def _extend_from_boundary(
    nodes: np.ndarray, prices: np.ndarray, payoff: np.ndarray, contact: int, direction: int,
    extended: np.ndarray, distances: np.ndarray,
) -> None:  # fmt: skip
    """Update the nodes for which the boundary beside `contact` is the nearest so far.

    `direction` is +1 if the continuation region lies above `contact`, and −1 if below.
    """
    count = min(FIT_NODES, len(nodes) - 1 - contact if direction > 0 else contact)
    first = contact + direction if count == FIT_NODES else contact
    second = first + direction
    slope = (prices[second] - prices[first]) / (nodes[second] - nodes[first])
    curvature, boundary = 0.0, nodes[contact]
    if count > 1:
        third = second + direction
        next_slope = (prices[third] - prices[second]) / (nodes[third] - nodes[second])
        curvature = (next_slope - slope) / (nodes[third] - nodes[first])
    inner = contact - direction
    if curvature > 0 and 0 <= inner < len(nodes):  # smooth pasting: the two slopes are equal
        payoff_slope = (payoff[contact] - payoff[inner]) / (nodes[contact] - nodes[inner])
        tangency = (nodes[first] + nodes[second] + (payoff_slope - slope) / curvature) / 2
        low, high = nodes[contact - 1], nodes[contact + 1]
        boundary = min(max(tangency, low), high)
    for index, spot in enumerate(nodes):
        distance = direction * (spot - boundary)
        if abs(distance) < abs(distances[index]):
            distances[index], extended[index] = distance, prices[index]
            if direction * (index - contact) <= 0:
                parabola = slope + curvature * (spot - nodes[second])
                extended[index] = prices[first] + (spot - nodes[first]) * parabola


@compiled()
def extend_lines(
    nodes: np.ndarray, lines: np.ndarray, payoff: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each row of `lines`: the extended prices, and the distance to the nearest boundary."""
    extended, distances = lines.copy(), np.empty_like(lines)
    for row, prices in enumerate(lines):
        exercised = prices - payoff <= 1e-14 * np.abs(payoff)
        distances[row] = np.where(exercised, -2 * nodes[-1], 2 * nodes[-1])
        for index in range(len(nodes) - 1):
            if exercised[index] != exercised[index + 1]:
                contact, direction = (index, 1) if exercised[index] else (index + 1, -1)
                _extend_from_boundary(
                    nodes, prices, payoff, contact, direction, extended[row], distances[row]
                )
    return extended, distances
