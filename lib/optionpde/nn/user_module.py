"""A user's torch module in the role of an `Architecture`: flat weights in, a module out."""

from copy import deepcopy

import numpy as np
import torch
from torch.nn.utils import parameters_to_vector, vector_to_parameters

PROBE_ROW_COUNT = 2001
MAX_JUMP_FRACTION = 0.05  # of the total variation of the first derivative


def list_trainable_parameters(module: torch.nn.Module) -> list[torch.nn.Parameter]:
    return [parameter for parameter in module.parameters() if parameter.requires_grad]


def compute_input_gradient(values: torch.Tensor, rows: torch.Tensor) -> torch.Tensor:
    """Each value's gradient in its own row of `rows`, with one result row for each input."""
    if not values.requires_grad:
        return torch.zeros_like(rows).T
    return torch.autograd.grad(values.sum(), rows, create_graph=True, materialize_grads=True)[0].T


class ModuleArchitecture:
    """Holds a copy of `module` in evaluation mode, so that the loss is deterministic.

    The weights are the parameters that require a gradient. They start at the module's own values.
    """

    def __init__(self, module: torch.nn.Module, input_count: int) -> None:
        self.module, self.input_count = deepcopy(module).cpu().double().eval(), input_count

    @property
    def weight_count(self) -> int:
        return sum(parameter.numel() for parameter in list_trainable_parameters(self.module))

    def initialize_weights(self, rng: np.random.Generator) -> np.ndarray:
        return parameters_to_vector(list_trainable_parameters(self.module)).detach().numpy()

    def build_module(self, weights: np.ndarray) -> torch.nn.Module:
        """A further copy with these weights, at their precision."""
        vector = torch.tensor(weights)
        module = deepcopy(self.module).to(vector.dtype)
        vector_to_parameters(vector, list_trainable_parameters(module))
        return module

    def check(self) -> None:
        """Raise a `ValueError` unless the module is a smooth map from rows to one column."""
        positions = torch.linspace(-1, 1, PROBE_ROW_COUNT, dtype=torch.float64)[:, None]
        positions.requires_grad_()
        rows = positions.repeat(1, self.input_count)
        expected = f"network must map shape {tuple(rows.shape)} to ({PROBE_ROW_COUNT}, 1)"
        try:
            outputs = self.module(rows)
        except (IndexError, RuntimeError, TypeError, ValueError) as error:
            raise ValueError(
                f"{expected}, with {self.input_count} input columns in float64, "
                f"but it raised: {error}"
            ) from error
        actual = tuple(outputs.shape) if torch.is_tensor(outputs) else type(outputs).__name__
        if actual not in ((PROBE_ROW_COUNT, 1), (PROBE_ROW_COUNT,)):
            raise ValueError(f"{expected}, one output column, but it returned {actual}")
        if not self.weight_count or not outputs.requires_grad:
            raise ValueError("network has no trainable parameters that affect its output")
        if not outputs.isfinite().all():
            raise ValueError("network returned NaN or infinity for inputs from -1 to 1")
        _check_smoothness(outputs, positions)


def _check_smoothness(outputs: torch.Tensor, positions: torch.Tensor) -> None:
    """Autograd omits the second derivative at a kink, so the residual would hide the error."""
    first = compute_input_gradient(outputs, positions)[0]
    second = compute_input_gradient(first, positions)[0]
    increments = first.diff()
    jumps = increments - (second[1:] + second[:-1]) / 2 * positions[:, 0].diff()
    rounding_error = 1e-9 * first.abs().max()
    if not jumps.abs().sum() <= MAX_JUMP_FRACTION * increments.abs().sum() + rounding_error:
        raise ValueError(
            "network must be twice differentiable in each row of its input, but its first "
            "derivative is discontinuous; replace ReLU with an activation such as Tanh or SiLU"
        )
