"""A batch of networks in the GPU's memory, and the step that advances them all."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import torch
import triton

from optionpde.nn.backends.triton import kernel, optimizers
from optionpde.nn.backends.triton.batch_item import TILE_SIZE, BatchItem
from optionpde.nn.optimizers import OptimizeResult

DEVICE = "cpu" if triton.knobs.runtime.interpret else "cuda"
GRAPH_STEPS = 32  # in one replay of the CUDA graph, after which the host may read the state
PROGRAMS_PER_PROCESSOR = 2
PRECISION, WARPS = "split", 4
COLUMNS = 64  # of the gradient, that one program adds up


def _to_tiles(rows: np.ndarray, points: int, dtype: str) -> np.ndarray:
    """Points on the last axis, padded with zeros to a multiple of `points`, by tile first."""
    rows = np.pad(rows.astype(dtype), [(0, 0)] * (rows.ndim - 1) + [(0, -rows.shape[-1] % points)])
    return np.moveaxis(rows.reshape(*rows.shape[:-1], -1, TILE_SIZE), -2, 0)


def _to_tensor(array: np.ndarray) -> torch.Tensor:
    return torch.from_numpy(np.ascontiguousarray(array)).to(DEVICE)


def _pad_size(count: int) -> int:
    return max(triton.next_power_of_2(count), 16)  # the minimum that Triton's product takes


class Batch:
    """Items of one signature. Padded points have zero coefficients, padded weights zero gradient.

    `layout` has each item's first tile, tile count, depth and whether it has skips. `tile_items`
    has each tile's item. A row of `partials` or `totals` is a gradient, padding, and the loss.
    """

    def __init__(self, items: Sequence[BatchItem]) -> None:
        (self.signature,), self.items = {item.signature for item in items}, items
        dtype = self.signature.dtype
        self.size = COLUMNS * (max(item.architecture.weight_count for item in items) // COLUMNS + 1)
        self.history_size = max(item.config.history_size for item in items)
        self.max_depth = max(item.architecture.depth for item in items)
        inputs, coefficients, tile_counts, first_tiles = [], [], [], []
        minibatch_count = max(len(item.minibatch_starts) for item in items)
        weights, stored_count = np.zeros((len(items), self.size), dtype), 0
        for item, row in zip(items, weights, strict=True):
            row[: len(item.weights)], multiple = item.weights, item.minibatch_size or TILE_SIZE
            inputs.append(_to_tiles(item.inputs, multiple, dtype).swapaxes(2, 3))
            coefficients.append(tiles := _to_tiles(item.coefficients, multiple, dtype))
            tile_counts.append(multiple // TILE_SIZE if item.minibatch_size else len(tiles))
            starts = np.resize(item.minibatch_starts // TILE_SIZE, minibatch_count)
            first_tiles.append(stored_count + starts)
            stored_count += len(tiles)
        shapes = [(item.architecture.depth, item.architecture.is_residual) for item in items]
        states = np.zeros((len(items), optimizers.CURVATURES.value + self.history_size))
        states[:, : optimizers.LOSS.value] = [item.config for item in items]

        self.inputs = _to_tensor(np.concatenate(inputs))
        self.coefficients = _to_tensor(np.concatenate(coefficients))
        curves = [0 if item.curve is None else item.curve for item in items]
        self.curves, self.weights = _to_tensor(np.array(curves, dtype)), _to_tensor(weights)
        self.tile_items = _to_tensor(np.repeat(np.arange(len(items), dtype=np.int32), tile_counts))
        layout = np.c_[np.cumsum(tile_counts) - tile_counts, tile_counts, shapes]
        self.layout = _to_tensor(layout.astype(np.int32))
        self.first_tiles = _to_tensor(np.array(first_tiles))
        self.states = _to_tensor(states)
        self.step_counts = _to_tensor(np.zeros(len(items), np.int32))
        self.program_count = min(len(self.tile_items), _count_programs())
        zeros, signature = self.weights.new_zeros, self.signature
        self.scratch = zeros(
            self.program_count, self.max_depth + 1, signature.channel_count, TILE_SIZE,
            signature.width,
        )  # fmt: skip
        self.partials = zeros(len(self.tile_items), self.size)
        self.totals = self.states.new_zeros(len(items), self.size)
        vector_count = optimizers.HISTORY.value + 2 * self.history_size
        self.vectors = zeros(len(items), vector_count, self.size)

    def evaluate(self) -> None:
        """Fill `totals` for the items that have not stopped."""
        signature = self.signature
        kernel.compute_tile_gradients[(self.program_count,)](
            self.weights, self.inputs, self.coefficients, self.curves, self.tile_items, self.layout,
            self.first_tiles, self.step_counts, self.scratch, self.partials, len(self.tile_items),
            self.first_tiles.shape[1], self.size, self.max_depth, TILE_SIZE,
            signature.channel_count, signature.second_order_count, signature.input_count,
            _pad_size(signature.input_count), signature.width, _pad_size(signature.width),
            signature.is_rectified, signature.has_curve,
            PRECISION if signature.dtype == "float32" else "ieee", num_warps=WARPS, num_stages=1,
        )  # fmt: skip
        kernel.sum_tiles[(len(self.items), self.size // COLUMNS)](
            self.partials, self.layout, self.step_counts, self.totals, self.size, 32, COLUMNS
        )

    def step(self) -> None:
        self.evaluate()
        padded = triton.next_power_of_2(self.size)
        optimizers.compute_next_trials[(len(self.items),)](
            self.weights, self.totals, self.step_counts, self.states, self.vectors, self.size,
            self.history_size, padded, float(np.finfo(self.signature.dtype).eps),
            num_warps=min(max(padded // 512, 1), 16), num_stages=1,
        )  # fmt: skip

    @cached_property
    def _graph(self) -> torch.cuda.CUDAGraph:
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, capture_error_mode="thread_local"):
            for _ in range(GRAPH_STEPS):
                self.step()
        return graph

    def advance(self, steps: int) -> None:
        """Queue `steps` evaluations of each item. The first compiles, which a graph cannot do."""
        replays = (steps - 1) // GRAPH_STEPS if DEVICE == "cuda" else 0
        for _ in range(steps - replays * GRAPH_STEPS):
            self.step()
        for _ in range(replays):
            self._graph.replay()

    def get_weights(self) -> list[np.ndarray]:
        rows = self.weights.cpu().numpy()
        return [row[: len(item.weights)].copy() for row, item in zip(rows, self.items, strict=True)]

    def finish(self) -> list[OptimizeResult]:
        """Step until every item has stopped."""
        while self.step_counts.max() >= 0:
            self.advance(1 + 4 * GRAPH_STEPS if DEVICE == "cuda" else 1)
        reports = self.states[:, optimizers.LOSS.value : optimizers.PAIRS.value].tolist()
        return [
            OptimizeResult(weights, report[0], int(report[1]), int(report[2]))
            for weights, report in zip(self.get_weights(), reports, strict=True)
        ]


def _count_programs() -> int:
    if DEVICE == "cpu":
        return 2
    return PROGRAMS_PER_PROCESSOR * torch.cuda.get_device_properties().multi_processor_count
