"""Conversion of flat weights to the layout that the kernel reads, and of the gradient back.

Matrices are padded with zeros to whole register blocks. A residual network's second layer is
multiplied into its linear lift, which saves the kernel one matrix product.
"""

from functools import cache

import numpy as np

from optionpde._numba.jit import compiled
from optionpde.nn.architecture import Architecture
from optionpde.nn.backends.numba.kernel import BLOCK, pad_to_block


@compiled()
def _pack(
    weights: np.ndarray, copied: np.ndarray, lift: np.ndarray, second: np.ndarray,
    folded: np.ndarray, packed: np.ndarray,
) -> None:  # fmt: skip
    for k in range(copied.shape[1]):
        packed[copied[1, k]] = weights[copied[0, k]]
    for j in range(len(folded)):
        for k in range(folded.shape[1]):
            total = weights[second[j, -1]] if k == folded.shape[1] - 1 else 0.0
            for i in range(len(lift)):
                total += weights[second[j, i]] * weights[lift[i, k]]
            packed[folded[j, k]] = total


@compiled()
def _unpack(
    weights: np.ndarray, copied: np.ndarray, lift: np.ndarray, second: np.ndarray,
    folded: np.ndarray, packed_gradient: np.ndarray,
) -> np.ndarray:  # fmt: skip
    gradient = np.zeros_like(weights)
    for k in range(copied.shape[1]):
        gradient[copied[0, k]] = packed_gradient[copied[1, k]]
    for j in range(len(folded)):
        gradient[second[j, -1]] = packed_gradient[folded[j, -1]]
        for k in range(folded.shape[1]):
            for i in range(len(lift)):
                gradient[second[j, i]] += packed_gradient[folded[j, k]] * weights[lift[i, k]]
                gradient[lift[i, k]] += packed_gradient[folded[j, k]] * weights[second[j, i]]
    return gradient


def _compute_indices(
    shapes: list[tuple[int, int]], padded_shapes: list[tuple[int, int]]
) -> list[np.ndarray]:
    """For each layer, the indices of its weights, with the biases as a last column."""
    start, layers = 0, []
    for (outputs, inputs), (rows, columns) in zip(shapes, padded_shapes, strict=True):
        units = np.arange(outputs)[:, None]
        layer = np.hstack([units * columns + np.arange(inputs), rows * columns + units])
        layers.append((start + layer).astype(np.uintp))
        start += rows * (columns + 1)
    return layers


class Packing:
    """The map between an architecture's flat weights and its `size` packed weights."""

    def __init__(self, architecture: Architecture) -> None:
        shapes = architecture.layer_shapes
        flat = _compute_indices(shapes, shapes)
        if architecture.is_residual:
            shapes[1] = shapes[0]
        hidden = [(pad_to_block(outputs), pad_to_block(inputs)) for outputs, inputs in shapes[:-1]]
        packed = _compute_indices(shapes, [*hidden, (1, pad_to_block(architecture.width))])
        self.size = int(packed[-1][0, -1]) + BLOCK
        fold = (flat[0][:0],) * 3
        if architecture.is_residual:
            fold = flat[0], flat.pop(1), packed.pop(1)
        copied = [np.concatenate([layer.ravel() for layer in side]) for side in (flat, packed)]
        self._layout = np.array(copied), *fold

    def pack(self, weights: np.ndarray, dtype: np.dtype) -> np.ndarray:
        packed = np.zeros(self.size, dtype)
        _pack(weights.astype(dtype, copy=False), *self._layout, packed)
        return packed

    def unpack_gradient(self, weights: np.ndarray, packed_gradient: np.ndarray) -> np.ndarray:
        return _unpack(weights, *self._layout, packed_gradient)


@cache
def get_packing(architecture: Architecture) -> Packing:
    return Packing(architecture)
