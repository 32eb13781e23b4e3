"""The payoff on a mesh, smoothed so that its kinks and jumps keep the scheme's order."""

from collections.abc import Sequence

import numpy as np
lazy from scipy.sparse import csc_array

from optionpde._numba.jit import compiled
from optionpde.contracts import Contract
from optionpde.finite_difference.meshes import build_cell_quadrature, open_mesh
from optionpde.region import Region

SAMPLE_COUNT = 1 << 22  # of a payoff on several assets, or two for each cell and axis if more


def averaged_payoff(contract: Contract, spots: Sequence[np.ndarray], fraction: float) -> np.ndarray:
    """The payoff on the mesh, averaged over the middle `fraction` of each cell with a kink."""
    parts = [
        build_cell_quadrature(nodes, np.array(sorted(kinks), float), fraction)
        for nodes, kinks in zip(spots, contract.kinks, strict=True)
    ]
    values = contract.payoff(open_mesh([points for points, _, _ in parts]))
    for axis, (_, weights, starts) in enumerate(parts):
        if len(weights) > len(starts):
            weights = weights.reshape(-1, *[1] * (len(parts) - 1 - axis))
            values = np.add.reduceat(values * weights, starts, axis)
    return values


def project_payoff(contract: Contract, region: Region, spots: Sequence[np.ndarray]) -> np.ndarray:
    """The payoff averaged under each node's hat function, from samples far denser than the nodes.

    This keeps the integral and the first moment of any feature that lies between nodes.
    """
    cell_count = np.prod([len(nodes) - 1 for nodes in spots])
    parts = max(int((SAMPLE_COUNT / cell_count) ** (1 / len(spots))), 2)
    rules = []
    for axis, nodes in enumerate(spots):
        if len(spots) == 1:
            samples = region.spot_samples
            edges = np.insert(samples, samples.searchsorted(nodes), nodes)
        else:  # unequal counts keep the samples off a diagonal jump
            positions = np.arange((len(nodes) - 1) * (parts + axis) + 1) / (parts + axis)
            edges = np.interp(positions, np.arange(len(nodes)), nodes)
        rules.append(_build_hat_quadrature(nodes, edges))
    values = contract.payoff(open_mesh([points for points, _ in rules]))
    for _, weights in rules:  # each product moves its axis to the end
        values = (weights @ values.reshape(len(values), -1)).T.reshape(*values.shape[1:], -1)
    return values


def _build_hat_quadrature(nodes: np.ndarray, edges: np.ndarray) -> tuple[np.ndarray, csc_array]:
    """Points between the `edges`, and a row of weights on them for each node."""
    points, rows, weights = _compute_hat_weights(nodes, edges)
    starts = np.arange(0, rows.size + 1, 2)
    return points, csc_array((weights.ravel(), rows.ravel(), starts), (len(nodes), len(points)))


@compiled()
def _compute_hat_weights(
    nodes: np.ndarray, edges: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The midpoints of `edges` and then the two end nodes, each with two nodes and their weights.

    The end nodes have only half a hat, whose average would be of first order. They take the payoff
    at the node.
    """
    count, last, cell = len(edges) - 1, len(nodes) - 1, 0
    points, totals = np.empty(count + 2), np.zeros(len(nodes))
    rows, weights = np.zeros((count + 2, 2), np.intp), np.zeros((count + 2, 2))
    for k in range(count):
        points[k] = (edges[k] + edges[k + 1]) / 2
        while cell < last - 1 and points[k] >= nodes[cell + 1]:
            cell += 1
        fraction = (points[k] - nodes[cell]) / (nodes[cell + 1] - nodes[cell])
        fraction = min(max(fraction, 0.0), 1.0)
        for side in range(2):
            rows[k, side] = cell + side
            weights[k, side] = (fraction if side else 1 - fraction) * (edges[k + 1] - edges[k])
            totals[cell + side] += weights[k, side]
    totals[0] = totals[last] = np.inf
    for k in range(count):
        for side in range(2):
            weights[k, side] /= totals[rows[k, side]]
    points[count], points[count + 1], rows[count + 1] = nodes[0], nodes[last], last
    weights[count:, 0] = 1.0
    return points, rows, weights
