"""A three-asset digital by first-order splitting on a uniform mesh, in vectorised NumPy."""

from itertools import combinations
from typing import Any

import numpy as np


def digital(model: Any, contract: Any, top: float, nodes: int, steps: int) -> np.ndarray:
    """Prices today on the mesh. Each line solve is one product with a precomputed inverse."""
    index, step = np.arange(nodes, dtype=float), contract.maturity / steps
    inverses = []
    for sigma in model.sigmas:
        bend, drift = (sigma * index) ** 2 / 2, model.rate * index / 2
        line = (
            np.diag(-2 * bend) + np.diag((bend - drift)[1:], -1) + np.diag((bend + drift)[:-1], 1)
        )
        line[-1, -2:] = -2 * drift[-1], 2 * drift[-1]  # no curvature on the top edge
        inverses.append(np.linalg.inv((1 + step * model.rate / 3) * np.eye(nodes) - step * line))
    grid = np.ix_(index, index, index)
    values = contract.payoff([axis * top / (nodes - 1) for axis in grid]).astype(float)

    def moved(i: int, along_i: int, j: int, along_j: int) -> tuple[slice, ...]:
        cuts = [slice(None)] * 3
        cuts[i], cuts[j] = (slice(1 + k, nodes - 1 + k) for k in (along_i, along_j))
        return tuple(cuts)

    weights = {
        (i, j): (step / 4 * model.correlations[i, j] * model.sigmas[i] * model.sigmas[j])
        * (grid[i] * grid[j])[moved(i, 0, j, 0)]
        for i, j in combinations(range(3), 2)
    }
    for _ in range(steps):
        after = values.copy()
        for (i, j), weight in weights.items():
            corners = values[moved(i, 1, j, 1)] - values[moved(i, 1, j, -1)]
            corners -= values[moved(i, -1, j, 1)]
            corners += values[moved(i, -1, j, -1)]
            after[moved(i, 0, j, 0)] += weight * corners
        values = (inverses[0] @ after.reshape(nodes, -1)).reshape(after.shape)
        values = (inverses[1] @ values) @ inverses[2].T
    return values
