"""The scaling of a network's inputs (state and time) and of its output (the price)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from optionpde.nn.taylor import Taylor


@dataclass(frozen=True)
class Normalization:
    """price = price_scale · network(scale · stretch(point) + shift) + asymptotic_delta · spot.

    Each array is a column, with a row for each state variable and one for time. An axis with a
    positive `width` is stretched by asinh((s − center) / width), and the others not at all.
    """

    center: np.ndarray
    width: np.ndarray
    scale: np.ndarray
    shift: np.ndarray
    price_scale: float = 1.0
    asymptotic_delta: float = 0.0

    def stretch(self, points: np.ndarray) -> np.ndarray:
        return self._map_stretched_axes(points, lambda s, c, w: np.arcsinh((s - c) / w))

    def unstretch(self, points: np.ndarray) -> np.ndarray:
        return self._map_stretched_axes(points, lambda y, c, w: c + w * np.sinh(y))

    def compute_inputs(self, variables: Sequence[Taylor]) -> np.ndarray:
        """The network's inputs, in the shape (channel, input, point)."""
        points = np.array([variable.value for variable in variables])
        values = self.scale * self.stretch(points) + self.shift
        if len(variables[0].channels) == 1:
            return values[None]
        offset = np.where(self.width > 0, points - self.center, 0.0)
        radius = np.hypot(offset, np.where(self.width > 0, self.width, 1.0))
        first, second = self.scale / radius, -self.scale * offset / radius**3
        inputs = map(Taylor.compose, variables, values, first, second, strict=True)
        return np.array([each.channels for each in inputs]).swapaxes(0, 1)

    def _map_stretched_axes(
        self, points: np.ndarray, function: Callable[..., np.ndarray]
    ) -> np.ndarray:
        points, axes = points.copy(), self.width[:, 0] > 0
        points[axes] = function(points[axes], self.center[axes], self.width[axes])
        return points

    def to_array(self) -> np.ndarray:
        columns = self.center, self.width, self.scale, self.shift
        return np.array(np.broadcast_arrays(*columns, self.price_scale, self.asymptotic_delta))

    @classmethod
    def from_array(cls, array: np.ndarray) -> Normalization:
        return cls(
            array[0], array[1], array[2], array[3], float(array[4, 0, 0]), float(array[5, 0, 0])
        )
