"""The kernel's backward pass with nothing summed over points: one gradient for each point."""

from optionpde._numba.simd import inline, kernel, load, store, zeros
from optionpde.nn.backends.numba.kernel import (
    KernelShape,
    Rows,
    activate_adjoint,
    forward_tile,
    get_layer_offset,
    multiply_matrix,
)


@inline
def _store_outer_product(
    shape: KernelShape, adjoints: Rows, row: int, source: Rows, source_row: int, stride: int,
    count: int, jacobian: Rows, target_row: int, tile_count: int,
) -> None:  # fmt: skip
    """The derivatives in one unit's `count` weights: its adjoint times each input, by channel."""
    for i in range(count):
        total = zeros(source)
        for channel in range(shape.channel_count):
            adjoint = load(adjoints, row + channel * shape.width)
            total += adjoint * load(source, source_row + channel * stride + i)
        store(jacobian, target_row + i * tile_count, total)


@kernel
def fill_jacobian(
    shape: KernelShape, unpadded_width: int, weights: Rows, inputs: Rows, cotangents: Rows,
    activations: Rows, outputs: Rows, adjoints: Rows, jacobian: Rows,
) -> None:  # fmt: skip
    """jacobian[weight · tile_count + tile] = ∂(Σ cotangents · outputs)/∂weight, without skips.

    `weights` are packed, but the Jacobian follows the flat weights, of `unpadded_width`.
    """
    width, layer_rows = shape.width, shape.channel_count * shape.width
    tile_count, head = len(cotangents) // shape.channel_count, get_layer_offset(shape, shape.depth)
    for tile in range(tile_count):
        forward_tile(shape, weights, inputs, tile, activations, 0, outputs)
        layer_row, adjoint_row = (shape.depth - 1) * layer_rows, 0
        start = len(jacobian) // tile_count - unpadded_width - 1
        for j in range(width):
            total = zeros(activations)
            for channel in range(shape.channel_count):
                cotangent = load(cotangents, tile * shape.channel_count + channel)
                total += cotangent * load(activations, layer_row + channel * width + j)
                store(adjoints, channel * width + j, cotangent * weights[head + j])
            if j < unpadded_width:
                store(jacobian, (start + j) * tile_count + tile, total)
        bias_row = (start + unpadded_width) * tile_count + tile
        store(jacobian, bias_row, load(cotangents, tile * shape.channel_count))

        for layer in range(shape.depth - 1, -1, -1):
            for j in range(width):
                activate_adjoint(shape, activations, layer_row + j, adjoints, adjoint_row + j)
            layer_row -= layer_rows
            count = unpadded_width if layer else shape.input_count
            stride = width if layer else shape.padded_input_count
            source = activations if layer else inputs
            source_row = layer_row if layer else tile * shape.channel_count * stride
            start -= unpadded_width * (count + 1)
            for j in range(unpadded_width):
                target_row = (start + j * count) * tile_count + tile
                _store_outer_product(
                    shape, adjoints, adjoint_row + j, source, source_row, stride, count, jacobian,
                    target_row, tile_count,
                )  # fmt: skip
                bias_row = (start + unpadded_width * count + j) * tile_count + tile
                store(jacobian, bias_row, load(adjoints, adjoint_row + j))
            if layer:
                offset, next_row = get_layer_offset(shape, layer), layer_rows - adjoint_row
                for row in range(0, layer_rows, width):
                    multiply_matrix(
                        weights, offset, 1, width, adjoints, adjoint_row + row, width, adjoints,
                        next_row + row, width, -1,
                    )  # fmt: skip
                adjoint_row = next_row
