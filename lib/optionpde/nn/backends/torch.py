"""The network as a torch module, for autograd and for export."""

import numpy as np
import torch
from torch.nn.utils import vector_to_parameters

from optionpde.nn.architecture import Architecture


class TorchMlp(torch.nn.Module):
    """Maps rows of inputs to one column, at the precision of the flat `weights`."""

    def __init__(self, architecture: Architecture, weights: np.ndarray) -> None:
        super().__init__()
        flat = torch.tensor(weights)
        self.is_residual = architecture.is_residual
        self.activate = torch.relu if architecture.is_rectified else torch.tanh
        self.layers = torch.nn.ModuleList(
            torch.nn.utils.skip_init(torch.nn.Linear, inputs, outputs, dtype=flat.dtype)
            for outputs, inputs in architecture.layer_shapes
        )
        vector_to_parameters(flat, self.parameters())

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        first, *middle, head = self.layers
        hidden = skip = first(inputs)
        if not self.is_residual:
            hidden = self.activate(hidden)
        for index, layer in enumerate(middle, start=1):
            if self.is_residual and index % 2 == 0:
                hidden = skip = self.activate(layer(hidden) + skip)
            else:
                hidden = self.activate(layer(hidden))
        return head(hidden)
