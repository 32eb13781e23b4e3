"""A nonlinear least-squares problem in a network's weights."""

from collections.abc import Callable

import numpy as np

from optionpde.nn.backends.numba.tiles import from_tiles, to_tiles
from optionpde.nn.mlp import Mlp, sum_loss_terms
from optionpde.nn.optimizers import Objective

# From the network's channels to a residual at each point, and its derivative in each channel.
ResidualFunction = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]


class Residuals:
    """`function` of the output of `mlp`, times `scales`, at each of its points."""

    def __init__(self, mlp: Mlp, function: ResidualFunction, scales: np.ndarray) -> None:
        self.mlp, self._function, self.scales = mlp, function, scales

    def __call__(self, weights: np.ndarray) -> np.ndarray:
        return self._evaluate(self.mlp(weights).channels)[0]

    def linearize(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The residuals, and their Jacobian in the layout of `Mlp.compute_jacobian`."""
        values, derivatives = self._evaluate(self.mlp(weights).channels)
        return values, self.mlp.compute_jacobian(weights, derivatives)

    def make_objective(self) -> Objective:
        """The sum of squares and its gradient, for an optimizer that needs no Jacobian."""
        mlp = self.mlp

        def differentiate(outputs: np.ndarray) -> float:
            values, derivatives = self._evaluate(from_tiles(outputs, mlp.point_count))
            outputs[:] = to_tiles(2 * values * derivatives, mlp.dtype).reshape(outputs.shape)
            return float(values @ values)

        term = mlp.make_nonlinear_loss(differentiate, mlp.allocate_activations())
        return sum_loss_terms(mlp.architecture, mlp.dtype, [term])

    def _evaluate(self, channels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        with np.errstate(all="ignore"):  # a trial step may overflow, and is then rejected
            values, derivatives = self._function(channels)
            return values * self.scales, derivatives * self.scales
