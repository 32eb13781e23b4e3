"""A user's torch module with trained weights, evaluated by autograd."""

import numpy as np
import torch

from optionpde.nn.user_module import ModuleArchitecture, compute_input_gradient
from optionpde.pinn.autograd import PriceNetwork, build_residual_function
from optionpde.pinn.fused import Network
from optionpde.pinn.loss import Equations
from optionpde.pinn.normalization import Normalization


class ModuleNetwork(Network):
    def __init__(
        self, architecture: ModuleArchitecture, normalization: Normalization, weights: np.ndarray
    ) -> None:
        self._architecture, self.normalization, self.weights = architecture, normalization, weights
        self._module = PriceNetwork(architecture, normalization, weights.astype(float))
        self._module.requires_grad_(False)

    @torch.enable_grad()
    def _differentiate(self, points: np.ndarray, axes: tuple[int, ...]) -> np.ndarray:
        rows = torch.tensor(points.T.copy(), dtype=torch.float64, requires_grad=bool(axes))
        values = self._module(rows)
        for axis in axes:
            values = compute_input_gradient(values, rows)[axis]
        return values.detach().numpy()

    @torch.enable_grad()
    def _linearize(self, equations: Equations) -> np.ndarray:
        outputs = build_residual_function(self._module, equations)()
        return torch.stack(outputs).detach().numpy()

    def to_torch(self) -> object:
        return PriceNetwork(self._architecture, self.normalization, self.weights)
