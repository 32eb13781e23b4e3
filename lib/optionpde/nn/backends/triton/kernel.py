"""The loss and gradient of a batch of networks, in Triton.

The mathematics is that of `numba.kernel`: each unit carries its value, some tangents and one
second-order channel. Here a layer is a tuple with a (points × units) matrix for each channel, and a
program takes one tile of one run's points through the network and back. Tiles are added up in a
fixed order, so a run's numbers do not depend on the other runs in its batch.
"""

from typing import TypeAlias

import triton
import triton.language as tl

from optionpde.nn.backends.triton.batch_item import KNOT_COUNT, KNOT_SCALE, KNOT_SPACING

Tile: TypeAlias = tl.tensor
Layer: TypeAlias = tl.tuple
_KNOT_COUNT, _KNOT_SCALE, _KNOT_SPACING = map(tl.constexpr, (KNOT_COUNT, KNOT_SCALE, KNOT_SPACING))


@triton.jit
def _make_block(
    pointer: Tile, rows: tl.constexpr, columns: tl.constexpr, padded_rows: tl.constexpr,
    padded_columns: tl.constexpr,
) -> tuple[Tile, Tile]:  # fmt: skip
    """Pointers to a row-major matrix, with padding, and the mask of its unpadded entries."""
    row, column = tl.arange(0, padded_rows)[:, None], tl.arange(0, padded_columns)[None, :]
    return pointer + row * columns + column, (row < rows) & (column < columns)


@triton.jit
def _load(
    pointer: Tile, count: tl.constexpr, tile: tl.constexpr, columns: tl.constexpr,
    padded: tl.constexpr,
) -> Layer:  # fmt: skip
    pointers, mask = _make_block(pointer, tile, columns, tile, padded)
    layer: Layer = ()
    for channel in tl.static_range(count):
        layer += (tl.load(pointers + channel * tile * columns, mask, 0.0),)
    return layer


@triton.jit
def _store(pointer: Tile, layer: Layer, columns: tl.constexpr) -> None:
    tile: tl.constexpr = layer[0].shape[0]
    pointers, mask = _make_block(pointer, tile, columns, tile, layer[0].shape[1])
    for channel in tl.static_range(len(layer)):
        tl.store(pointers + channel * tile * columns, layer[channel], mask)


@triton.jit
def _add_stored(layer: Layer, pointer: Tile, columns: tl.constexpr) -> Layer:
    """The layer plus one that this program stored."""
    tl.debug_barrier()
    stored = _load(pointer, len(layer), layer[0].shape[0], columns, layer[0].shape[1])
    total: Layer = ()
    for channel in tl.static_range(len(layer)):
        total += (layer[channel] + stored[channel],)
    return total


@triton.jit
def _split_tf32(x: Tile) -> tuple[Tile, Tile]:
    high = ((x.to(tl.int32, bitcast=True) + 0x1000) & -0x2000).to(tl.float32, bitcast=True)
    return high, x - high


@triton.jit
def _multiply(left: Tile, right: Tile, total: Tile, precision: tl.constexpr) -> Tile:
    if precision == "split":
        a, small_a = _split_tf32(left)
        b, small_b = _split_tf32(right)
        return tl.dot(a, b, tl.dot(a, small_b, tl.dot(small_a, b, total, "tf32"), "tf32"), "tf32")
    else:
        return tl.dot(left, right, total, precision, out_dtype=left.dtype)


@triton.jit
def _multiply_layer(layer: Layer, matrix: Tile, precision: tl.constexpr) -> Layer:
    product: Layer = ()
    for channel in tl.static_range(len(layer)):
        product += (_multiply(layer[channel], matrix, None, precision),)
    return product


@triton.jit
def _apply_affine(
    layer: Layer, weights: Tile, inputs: tl.constexpr, width: tl.constexpr, padded: tl.constexpr,
    precision: tl.constexpr,
) -> Layer:  # fmt: skip
    pointers, mask = _make_block(weights, width, inputs, padded, layer[0].shape[1])
    product = _multiply_layer(layer, tl.trans(tl.load(pointers, mask, 0.0)), precision)
    unit = tl.arange(0, padded)[None, :]
    return (product[0] + tl.load(weights + width * inputs + unit, unit < width, 0.0),) + product[1:]


@triton.jit
def _store_affine_gradient(
    adjoints: Layer, layer: Layer, gradient: Tile, inputs: tl.constexpr, width: tl.constexpr,
    precision: tl.constexpr,
) -> None:  # fmt: skip
    warps: tl.constexpr = layer[0].shape[0] // 16
    total = tl.zeros((warps, adjoints[0].shape[1], layer[0].shape[1]), layer[0].dtype)
    for channel in tl.static_range(len(layer)):
        left = adjoints[channel].reshape(warps, 16, total.shape[1]).permute(0, 2, 1)
        total = _multiply(left, layer[channel].reshape(warps, 16, total.shape[2]), total, precision)
    total = tl.sum(total, 0)
    pointers, mask = _make_block(gradient, width, inputs, total.shape[0], total.shape[1])
    tl.store(pointers, total, mask)
    unit = tl.arange(0, total.shape[0])
    tl.store(gradient + width * inputs + unit, tl.sum(adjoints[0], 0), unit < width)


@triton.jit
def _tanh(x: Tile) -> Tile:
    """As in `numba.kernel`. The GPU's own tanh is good to only three digits."""
    is_double: tl.constexpr = x.dtype == tl.float64
    limit: tl.constexpr = 20.0 if is_double else 9.0
    y = tl.where(x > limit, limit, tl.where(x < -limit, -limit, x)) * (0.125 if is_double else 0.5)
    y2 = y * y
    p = y * (((y2 + 378.0) * y2 + 17325.0) * y2 + 135135.0)
    q = ((y2 * 28.0 + 3150.0) * y2 + 62370.0) * y2 + 135135.0
    for _ in tl.static_range(3 if is_double else 1):
        p, q = (p + p) * q, p * p + q * q
    return p / q


@triton.jit
def _activate(z: Layer, second_order_count: tl.constexpr, is_rectified: tl.constexpr) -> Layer:
    h = tl.where(z[0] < 0, 0.0, z[0]) if is_rectified else _tanh(z[0])
    layer: Layer = (h,)
    if len(z) > 1:
        derivative, last = 1.0 - h * h, z[len(z) - 1]
        for tangent in tl.static_range(1, len(z) - 1):
            layer += (derivative * z[tangent],)
            if tangent <= second_order_count:
                last -= (h + h) * (z[tangent] * z[tangent])
        layer += (derivative * last,)
    return layer


@triton.jit
def _activate_adjoint(
    layer: Layer, adjoints: Layer, second_order_count: tl.constexpr, is_rectified: tl.constexpr,
) -> Layer:  # fmt: skip
    h = layer[0]
    derivative = (h > 0).to(h.dtype) if is_rectified else 1.0 - h * h
    total = derivative * adjoints[0]
    others: Layer = ()
    if len(layer) > 1:
        second = adjoints[len(layer) - 1]
        inner = second * layer[len(layer) - 1]
        for tangent in tl.static_range(1, len(layer) - 1):
            inner += adjoints[tangent] * layer[tangent]
            adjoint = derivative * adjoints[tangent]
            if tangent <= second_order_count:
                cotangent = (second + second) * layer[tangent]
                total -= cotangent * layer[tangent]
                adjoint -= cotangent * (h + h)
            others += (adjoint,)
        others += (derivative * second,)
        total -= (h + h) * inner
    return (total,) + others


@triton.jit
def _evaluate_curve(curve: Tile, x: Tile) -> tuple[Tile, Tile]:
    """The value and derivative at `x` of a `BatchItem`'s curve."""
    knot = tl.log(1.0 + tl.abs(x) / _KNOT_SCALE) / _KNOT_SPACING
    knot = tl.where(knot < _KNOT_COUNT - 1, knot, _KNOT_COUNT - 1).to(tl.int32)  # clips NaN too
    piece = curve + 6 * tl.where(x < 0, _KNOT_COUNT - 1 - knot, _KNOT_COUNT + knot)
    inverse_length = tl.load(piece + 1)
    t = (x - tl.load(piece)) * inverse_length
    linear, square, cubic = tl.load(piece + 3), tl.load(piece + 4), tl.load(piece + 5)
    value = tl.load(piece + 2) + t * (linear + t * (square + t * cubic))
    return value, inverse_length * (linear + t * (2 * square + 3 * t * cubic))


@triton.jit(do_not_specialize=["tile_count", "minibatch_count"])
def compute_tile_gradients(
    weights: Tile, input_tiles: Tile, coefficients: Tile, curves: Tile, tile_items: Tile,
    layout: Tile, first_tiles: Tile, step_counts: Tile, scratch: Tile, partials: Tile,
    tile_count: int, minibatch_count: int, size: tl.constexpr, max_depth: tl.constexpr,
    tile: tl.constexpr, channels: tl.constexpr, second_order_count: tl.constexpr,
    inputs: tl.constexpr, padded_inputs: tl.constexpr, width: tl.constexpr, padded: tl.constexpr,
    is_rectified: tl.constexpr, has_curve: tl.constexpr, precision: tl.constexpr,
) -> None:  # fmt: skip
    """Fill each tile's row of `partials` with its gradient, and last its loss. See `Batch`."""
    layer_size: tl.constexpr = channels * tile * width
    first_layer: tl.constexpr = width * (inputs + 1)
    each_layer: tl.constexpr = width * (width + 1)
    stored = scratch + tl.program_id(0).to(tl.int64) * (max_depth + 1) * layer_size
    for tile_index in range(tl.program_id(0), tile_count, tl.num_programs(0)):
        run = tl.load(tile_items + tile_index).to(tl.int64)
        step_count = tl.load(step_counts + run)
        if step_count >= 0:
            depth, is_residual = tl.load(layout + 4 * run + 2), tl.load(layout + 4 * run + 3) != 0
            first_tile = tl.load(first_tiles + run * minibatch_count + step_count % minibatch_count)
            source = first_tile + tile_index - tl.load(layout + 4 * run)
            run_weights = weights + run * size
            gradient = partials + tl.cast(tile_index, tl.int64) * size
            tile_inputs = input_tiles + source * (channels * tile * inputs)
            term_offset = source * (channels + 1 + 3 * has_curve) * tile
            term = coefficients + term_offset + tl.arange(0, tile)

            layer = _load(tile_inputs, channels, tile, inputs, padded_inputs)
            layer = _apply_affine(layer, run_weights, inputs, width, padded, precision)
            if not is_residual:
                layer = _activate(layer, second_order_count, is_rectified)
            for k in range(1, depth):
                _store(stored + (k - 1) * layer_size, layer, width)
                pointer = run_weights + first_layer + (k - 1) * each_layer
                layer = _apply_affine(layer, pointer, width, width, padded, precision)
                if is_residual & (k % 2 == 0):
                    layer = _add_stored(layer, stored + (k - 2) * layer_size, width)
                layer = _activate(layer, second_order_count, is_rectified)

            unit, head_offset = tl.arange(0, padded), first_layer + (depth - 1) * each_layer
            head = tl.load(run_weights + head_offset + unit, unit < width, 0.0)[None, :]
            derivatives: Layer = ()  # of the residual, in each channel's output
            for channel in tl.static_range(channels):
                derivatives += (tl.load(term + channel * tile),)
            residual = tl.load(term + channels * tile) + derivatives[0] * tl.load(
                run_weights + head_offset + width
            )
            for channel in tl.static_range(channels):
                output = tl.sum(layer[channel] * head, 1)
                residual += derivatives[channel] * output
            if has_curve:
                inner = tl.load(term + (channels + 1) * tile)
                floor = tl.load(term + (channels + 2) * tile)
                outer = tl.load(term + (channels + 3) * tile)
                x = tl.where(inner * output < floor, floor, inner * output)
                value, derivative = _evaluate_curve(curves + run * (12 * _KNOT_COUNT), x)
                residual += outer * value
                derivatives = derivatives[: channels - 1] + (outer * derivative * inner,)
            tl.store(gradient + size - 1, tl.sum(residual * residual))

            adjoints: Layer = ()
            head_gradient = tl.zeros_like(layer[0])
            for channel in tl.static_range(channels):
                cotangent = (2 * residual * derivatives[channel])[:, None]
                adjoints += (cotangent * head,)
                head_gradient += cotangent * layer[channel]
            tl.store(gradient + head_offset + unit, tl.sum(head_gradient, 0), unit < width)
            tl.store(gradient + head_offset + width, tl.sum(2 * residual * derivatives[0]))
            tl.debug_barrier()
            skip_adjoints = stored + max_depth * layer_size  # of a block's skip connection
            for reverse_index in range(1, depth):
                k = depth - reverse_index
                adjoints = _activate_adjoint(layer, adjoints, second_order_count, is_rectified)
                if is_residual & (k % 2 == 0):
                    tl.debug_barrier()
                    _store(skip_adjoints, adjoints, width)
                layer = _load(stored + (k - 1) * layer_size, channels, tile, width, padded)
                offset = first_layer + (k - 1) * each_layer
                _store_affine_gradient(adjoints, layer, gradient + offset, width, width, precision)
                pointers, mask = _make_block(run_weights + offset, width, width, padded, padded)
                adjoints = _multiply_layer(adjoints, tl.load(pointers, mask, 0.0), precision)
                if is_residual & (k % 2 == 1) & (reverse_index > 1):
                    adjoints = _add_stored(adjoints, skip_adjoints, width)
            if not is_residual:
                adjoints = _activate_adjoint(layer, adjoints, second_order_count, is_rectified)
            start = _load(tile_inputs, channels, tile, inputs, padded_inputs)
            _store_affine_gradient(adjoints, start, gradient, inputs, width, precision)
            tl.debug_barrier()


@triton.jit
def sum_tiles(
    partials: Tile, layout: Tile, step_counts: Tile, totals: Tile, size: tl.constexpr,
    rows: tl.constexpr, columns: tl.constexpr,
) -> None:  # fmt: skip
    """Add up each run's tiles, in float64."""
    run = tl.program_id(0).to(tl.int64)
    if tl.load(step_counts + run) >= 0:
        first, count = tl.load(layout + 4 * run), tl.load(layout + 4 * run + 1)
        column = tl.program_id(1) * columns + tl.arange(0, columns)
        total = tl.zeros((rows, columns), tl.float64)
        for start in range(0, count, rows):
            row = start + tl.arange(0, rows)[:, None]
            pointer = partials + (first + row).to(tl.int64) * size + column[None, :]
            total += tl.load(pointer, row < count, 0.0).to(tl.float64)
        tl.store(totals + run * size + column, tl.sum(total, 0))
