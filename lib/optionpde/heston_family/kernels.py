"""Prices, volatilities and gradients, each a tile of options at a time from inputs to result.

`columns` are flat arrays, with one entry or one for each option. The first seven are the arguments
of `compute_features`. Row 0 of `results` gets the value, and row 1 the strike's squared deviations.
"""

from typing import NamedTuple

import numpy as np

from optionpde._numba.simd import at_least, inline, kernel, load, store, zero_rows, zeros
from optionpde.heston_family.features import INPUT_COUNT, compute_features
from optionpde.heston_family.time_value import compute_time_value
from optionpde.nn.backends.numba.dual import Dual
from optionpde.nn.backends.numba.elementary import exp, sqrt, tanh
from optionpde.nn.backends.numba.kernel import (
    KernelShape,
    Rows,
    forward_tile,
    get_layer_offset,
    multiply_matrix,
    pad_to_block,
)

Columns = tuple[np.ndarray, ...]
PARAMETER_COUNT = 5  # the model's, in columns 1 to 5
STRIKE, RATE, SIGN = 7, 8, 9
PADDED_INPUT_COUNT = pad_to_block(INPUT_COUNT)


class PackedNetwork(NamedTuple):
    """The kernels' argument: the padded width, the packed weights and the inputs' scaling."""

    width: int
    depth: int
    weights: np.ndarray
    scaling: np.ndarray

    def allocate_workspace(self) -> Rows:
        """Each call has its own, so that threads can share a network."""
        channel_rows = 1 + PADDED_INPUT_COUNT + self.depth * self.width
        rows = SIGN + 1 + (1 + PARAMETER_COUNT) * channel_rows + PARAMETER_COUNT
        return zero_rows(rows, np.dtype(float))


@inline
def _partition_workspace(
    network: PackedNetwork, channel_count: int, workspace: Rows
) -> tuple[KernelShape, Rows, Rows, Rows, Rows]:
    """The shape, and the buffers for a tile's columns, outputs, inputs and activations."""
    shape = KernelShape(
        INPUT_COUNT, PADDED_INPUT_COUNT, network.width, network.depth, False, channel_count, 0,
        False,
    )  # fmt: skip
    outputs = SIGN + 1
    inputs = outputs + channel_count
    activations = inputs + channel_count * PADDED_INPUT_COUNT
    columns, output_rows = workspace[:outputs], workspace[outputs:inputs]
    return shape, columns, output_rows, workspace[inputs:], workspace[activations:]


@inline
def _load_columns(columns: Columns, start: int, count: int, rows: Rows) -> None:
    """A last tile that is not full is padded with the first option."""
    for k in range(len(columns)):
        column = columns[k]
        if len(column) > 1 and count == rows.shape[1]:
            store(rows, k, load(column[start:], 0))
        else:
            store(rows, k, column[0])
            for lane in range(count if len(column) > 1 else 0):
                rows[k, lane] = column[start + lane]


@inline
def _store_results(
    results: np.ndarray, row: int, start: int, count: int, rows: Rows, value: Rows
) -> None:
    if count == rows.shape[1]:
        store(results[row, start:], 0, value)
    else:
        store(rows, 0, value)
        for lane in range(count):
            results[row, start + lane] = rows[0, lane]


@inline
def _compute_output(shape: KernelShape, weights: np.ndarray, activations: Rows) -> Rows:
    """The output alone, with a faster tanh than `forward_tile`. `activations` starts as inputs."""
    source_row, count = 0, PADDED_INPUT_COUNT
    for layer in range(shape.depth):
        offset, target_row = get_layer_offset(shape, layer), source_row + count
        multiply_matrix(
            weights, offset, count, 1, activations, source_row, count, activations, target_row,
            shape.width, -1,
        )  # fmt: skip
        for j in range(shape.width):
            bias = weights[np.uintp(offset + shape.width * count + j)]
            store(activations, target_row + j, tanh(load(activations, target_row + j) + bias))
        source_row, count = target_row, shape.width
    offset = get_layer_offset(shape, shape.depth)
    total = zeros(activations) + weights[offset + count]
    for j in range(count):
        total += load(activations, source_row + j) * weights[np.uintp(offset + j)]
    return total


@kernel
def compute_values(
    network: PackedNetwork, columns: Columns, is_price: bool, workspace: Rows, results: Rows
) -> None:
    """Implied volatilities or, from three more columns (strike, rate and ±1 for a call), prices."""
    shape, rows, _, inputs, _ = _partition_workspace(network, 1, workspace)
    for start in range(0, results.shape[1], workspace.shape[1]):
        count = min(workspace.shape[1], results.shape[1] - start)
        _load_columns(columns, start, count, rows)
        x, maturity = load(rows, 0), load(rows, 6)
        integrated_variance, input_values = compute_features(
            x, load(rows, 1), load(rows, 2), load(rows, 3), load(rows, 4), load(rows, 5), maturity
        )
        for k in range(INPUT_COUNT):
            store(inputs, k, input_values[k] * network.scaling[0, k] + network.scaling[1, k])
        total = integrated_variance * exp(_compute_output(shape, network.weights, inputs))
        if is_price:
            intrinsic = at_least(load(rows, SIGN) * (exp(x) - 1.0), 0.0)
            discounted_strike = load(rows, STRIKE) * exp(load(rows, RATE) * maturity * -1.0)
            value = discounted_strike * (compute_time_value(x, sqrt(total)) + intrinsic)
        else:
            value = sqrt(total / maturity)
        _store_results(results, 0, start, count, rows, value)
        _store_results(results, 1, start, count, rows, x * x / integrated_variance)


@inline
def _load_dual(rows: Rows, row: int, tangent_row: int) -> Dual:
    return Dual(load(rows, row), zeros(rows) + (1.0 if row == tangent_row else 0.0))


@kernel
def compute_gradients(
    network: PackedNetwork, columns: Columns, workspace: Rows, results: Rows
) -> None:
    """Implied volatilities and, from row 2 of `results`, their derivatives in the parameters."""
    shape, rows, outputs, inputs, activations = _partition_workspace(
        network, 1 + PARAMETER_COUNT, workspace
    )
    for start in range(0, results.shape[1], workspace.shape[1]):
        count = min(workspace.shape[1], results.shape[1] - start)
        _load_columns(columns, start, count, rows)
        x, maturity, integrated_variance = load(rows, 0), load(rows, 6), zeros(rows)
        for p in range(1, 1 + PARAMETER_COUNT):
            expected, input_values = compute_features(
                _load_dual(rows, 0, p), _load_dual(rows, 1, p), _load_dual(rows, 2, p),
                _load_dual(rows, 3, p), _load_dual(rows, 4, p), _load_dual(rows, 5, p),
                _load_dual(rows, 6, p),
            )  # fmt: skip
            integrated_variance = expected.value
            for k in range(INPUT_COUNT):
                scale, shift = network.scaling[0, k], network.scaling[1, k]
                store(inputs, k, input_values[k].value * scale + shift)
                store(inputs, p * PADDED_INPUT_COUNT + k, input_values[k].tangent * scale)
            store(workspace, len(workspace) - p, expected.tangent / integrated_variance)
        forward_tile(shape, network.weights, inputs, 0, activations, 0, outputs)
        volatility = sqrt(integrated_variance * exp(load(outputs, 0)) / maturity)
        _store_results(results, 0, start, count, rows, volatility)
        _store_results(results, 1, start, count, rows, x * x / integrated_variance)
        for p in range(1, 1 + PARAMETER_COUNT):
            derivative = volatility * 0.5 * (load(workspace, len(workspace) - p) + load(outputs, p))
            _store_results(results, 1 + p, start, count, rows, derivative)
