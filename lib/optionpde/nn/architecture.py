"""The layers of a multilayer perceptron, and its initial weights."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Architecture:
    """`depth` layers of `width` units, and a linear head with one output.

    If `is_residual`, the first layer is a linear lift, and each later pair of layers is a block
    whose input is added to its output before the second activation. Otherwise every layer ends in
    the activation. That is tanh or, if `is_rectified`, ReLU, which supports no input tangents.
    """

    input_count: int
    width: int
    depth: int
    is_residual: bool = False
    is_rectified: bool = False

    @property
    def layer_shapes(self) -> list[tuple[int, int]]:
        """Each layer's (outputs, inputs). The flat weights hold each matrix, then its biases."""
        hidden = [(self.width, self.width)] * (self.depth - 1)
        return [(self.width, self.input_count), *hidden, (1, self.width)]

    @property
    def weight_count(self) -> int:
        return sum(outputs * (inputs + 1) for outputs, inputs in self.layer_shapes)

    def initialize_weights(self, rng: np.random.Generator) -> np.ndarray:
        """Xavier normal matrices and zero biases."""
        parts = []
        for outputs, inputs in self.layer_shapes:
            deviation = np.sqrt(2 / (inputs + outputs))
            parts += [rng.normal(0, deviation, outputs * inputs), np.zeros(outputs)]
        return np.concatenate(parts)

    def initialize_with_zero_head(self, rng: np.random.Generator) -> np.ndarray:
        """Random hidden layers and a head of zeros, so that the initial output is zero."""
        parts = []
        for outputs, inputs in self.layer_shapes[:-1]:
            matrix = rng.normal(0, 0.7 / inputs**0.5, outputs * inputs)
            parts += [matrix, rng.normal(0, 0.3, outputs)]
        return np.concatenate([*parts, np.zeros(self.width + 1)])
