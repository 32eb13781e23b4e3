"""Conversion between arrays of points and the tiles that the kernels read."""

import math

import numpy as np

from optionpde._numba.simd import tile_points, zero_rows


def to_tiles(values: np.ndarray, dtype: np.dtype, row_count: int | None = None) -> np.ndarray:
    """`values` of shape (..., row, point), as aligned rows ordered by tile first.

    The last tile is padded with zeros, and so is the row axis, to `row_count`.
    """
    *outer_shape, used_rows, point_count = values.shape
    tile_size, shape = tile_points(dtype), (*outer_shape, row_count or used_rows)
    full_tiles, remainder = divmod(point_count, tile_size)
    rows = zero_rows((full_tiles + (remainder > 0)) * math.prod(shape), dtype)
    values = values.reshape(math.prod(outer_shape), used_rows, point_count)
    tiles = rows.reshape(-1, len(values), shape[-1], tile_size).transpose(1, 2, 0, 3)[:, :used_rows]
    split = full_tiles * tile_size
    tiles[:, :, :full_tiles] = values[..., :split].reshape(*tiles.shape[:2], full_tiles, tile_size)
    tiles[:, :, full_tiles:, :remainder] = values[:, :, None, split:]
    return rows


def from_tiles(tiles: np.ndarray, point_count: int) -> np.ndarray:
    """An array of shape (tile, row, lane), as (row, point)."""
    return tiles.swapaxes(0, 1).reshape(tiles.shape[1], -1)[:, :point_count]
