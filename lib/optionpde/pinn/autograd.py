"""The torch back end: the same loss by nested autograd, written to be read."""

from collections.abc import Callable

import numpy as np
import torch
from torch.nn.utils import vector_to_parameters

from optionpde.nn.architecture import Architecture
from optionpde.nn.backends.torch import TorchMlp
from optionpde.nn.optimizers import Objective
from optionpde.nn.user_module import (
    ModuleArchitecture,
    compute_input_gradient,
    list_trainable_parameters,
)
from optionpde.pinn.loss import Equations, Targets
from optionpde.pinn.normalization import Normalization


class PriceNetwork(torch.nn.Module):
    """Maps rows of (state..., time) to prices, at the precision of `weights`."""

    scaling: torch.Tensor

    def __init__(
        self, architecture: Architecture | ModuleArchitecture, normalization: Normalization,
        weights: np.ndarray,
    ) -> None:  # fmt: skip
        super().__init__()
        self.price_scale, self.asymptotic_delta = (
            normalization.price_scale,
            normalization.asymptotic_delta,
        )
        self.is_stretched = bool(normalization.width.any())
        scaling = normalization.to_array()[:4, :, 0].astype(weights.dtype)
        self.register_buffer("scaling", torch.tensor(scaling))
        self.network = (
            TorchMlp(architecture, weights)
            if isinstance(architecture, Architecture)
            else architecture.build_module(weights)
        )

    def convert_array(self, array: np.ndarray) -> torch.Tensor:
        """A tensor at this module's precision, on its device."""
        return torch.tensor(np.ascontiguousarray(array)).to(self.scaling)

    def forward(self, points: torch.Tensor) -> torch.Tensor:
        points = points.to(self.scaling.dtype)
        center, width, scale, shift = self.scaling
        inputs = points
        if self.is_stretched:
            stretched = torch.asinh((points - center) / torch.where(width > 0, width, 1.0))
            inputs = torch.where(width > 0, stretched, points)
        outputs = self.network((scale * inputs + shift).reshape(-1, len(scale)))
        lift = self.asymptotic_delta * points[..., 0]
        return self.price_scale * outputs.reshape(points.shape[:-1]) + lift


def build_residual_function(
    module: PriceNetwork, equations: Equations
) -> Callable[[], tuple[torch.Tensor, torch.Tensor]]:
    """It returns the residual at the current weights, and its derivative in the diffusion term."""
    tensor = module.convert_array
    points = tensor(equations.points.T).requires_grad_()
    drift, diffusion = tensor(equations.drift), tensor(equations.diffusion)
    discount, source = tensor(equations.discount), tensor(equations.source)

    def compute_residuals() -> tuple[torch.Tensor, torch.Tensor]:
        price = module(points)
        gradient = compute_input_gradient(price, points)
        hessian = torch.stack([compute_input_gradient(row, points)[:-1] for row in gradient[:-1]])
        term = (diffusion * hessian).sum(dim=(0, 1)) / 2
        derivative = torch.ones_like(term)
        if equations.feedback is not None:
            # The model works in NumPy, so it enters the graph as a tangent line.
            feedback = equations.feedback(term.detach().cpu().numpy(), equations.time_to_maturity)
            value, derivative = map(tensor, feedback)
            term = value + derivative * (term - term.detach())
        return (drift * gradient).sum(dim=0) + term - discount * price + source, derivative

    return compute_residuals


def make_objective(
    network: Architecture | ModuleArchitecture, normalization: Normalization, dtype: np.dtype,
    equations: Equations, targets: Targets, device: str = "cpu",
) -> Objective:  # fmt: skip
    """The loss as a function of the flat weights."""
    module = PriceNetwork(network, normalization, np.zeros(network.weight_count, dtype)).to(device)
    parameters, tensor = list_trainable_parameters(module), module.convert_array
    compute_residuals = build_residual_function(module, equations)
    points, values = tensor(targets.points.T), tensor(targets.values)
    pde_weights, target_weights = tensor(equations.weights), tensor(targets.weights)

    def compute_loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
        vector_to_parameters(tensor(weights), parameters)
        loss = pde_weights @ compute_residuals()[0] ** 2
        loss = loss + target_weights @ (module(points) - values) ** 2
        gradients = torch.autograd.grad(loss, parameters, materialize_grads=True)
        return loss.item(), torch.cat([part.reshape(-1) for part in gradients]).cpu().numpy()

    return compute_loss_and_gradient
