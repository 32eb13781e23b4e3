"""Bilinear interpolation in a table of times and spots."""

from collections.abc import Sequence
from typing import Any

import numpy as np


class BilinearTable:
    """`values` has a row for each time and a column for each spot. Extrapolation is flat."""

    def __init__(
        self, times: Sequence[float], spots: Sequence[float], values: Sequence[Sequence[float]]
    ) -> None:
        self.times, self.spots = np.array(times, float), np.array(spots, float)
        # The padding gives the last row and column a successor, whose weight is zero.
        self.values = np.pad(np.array(values, float), (0, 1), mode="edge")

    def interpolate(self, time: Any, spot: Any) -> np.ndarray:
        row, time_weight = _locate_interval(self.times, time)
        if np.ndim(time) == 0:
            earlier, later = self.values[row : row + 2, :-1]
            return np.interp(spot, self.spots, earlier + time_weight * (later - earlier))
        column, spot_weight = _locate_interval(self.spots, spot)
        earlier, later = (
            self.values[index, column] * (1 - spot_weight)
            + self.values[index, column + 1] * spot_weight
            for index in (row, row + 1)
        )
        return earlier + time_weight * (later - earlier)


def _locate_interval(nodes: np.ndarray, points: Any) -> tuple[Any, Any]:
    """The index of the node at or below each point, and the interpolation weight of the next."""
    position = np.interp(points, nodes, np.arange(len(nodes)))
    index = np.nan_to_num(position).astype(int)
    return index, position - index
