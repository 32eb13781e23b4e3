"""Least-squares regression of a small network on samples."""

from collections.abc import Iterator

import numpy as np

from optionpde.nn.architecture import Architecture
from optionpde.nn.backends.triton.batch_item import (
    MAX_WIDTH,
    BatchItem,
    KernelSignature,
    fits_gpu_batch,
)
from optionpde.nn.mlp import Mlp, sum_loss_terms
from optionpde.nn.optimizers import OptimizerConfig, apply_adam_step, minimize
lazy from optionpde.nn.backends.triton.batch import Batch

LEARNING_RATE = 1e-3
MINIBATCH_UNIT = 64  # a whole number of tiles on any processor
MAX_MINIBATCH_COUNT = 128  # in an epoch
MIN_SPECIALIZED_SAMPLES = 8000  # from which a kernel for the network's shape repays its compilation


class Regression:
    """The mean of (scales · network(inputs) − targets)². `inputs` has a column for each sample."""

    def __init__(
        self, architecture: Architecture, dtype: np.dtype, inputs: np.ndarray, scales: np.ndarray,
        targets: np.ndarray,
    ) -> None:  # fmt: skip
        self.architecture, self.dtype, self.sample_count = architecture, dtype, len(targets)
        self._inputs, self._coefficients = inputs[None], np.array([scales, -targets])
        mlp = Mlp(architecture, self._inputs, 0, dtype, len(targets) >= MIN_SPECIALIZED_SAMPLES)
        term = mlp.make_linear_loss(self._coefficients)
        self._sum_squares = sum_loss_terms(architecture, dtype, [term])

    def __call__(
        self, weights: np.ndarray, start: int = 0, count: int | None = None
    ) -> tuple[float, np.ndarray]:
        """The loss and its gradient, over all samples or over `count` samples from `start`."""
        count = count or self.sample_count
        loss, gradient = self._sum_squares(weights, start, start + count)
        return loss / count, gradient / count

    def fit(self, weights: np.ndarray, config: OptimizerConfig, device: str) -> np.ndarray:
        """The weights after the steps of `config` on all the samples."""
        if device == "cuda":
            return self._create_gpu_batch(weights, config, np.zeros(1, int)).finish()[0].weights
        return minimize(self, weights, config).weights

    def run_adam_stages(
        self, weights: np.ndarray, rng: np.random.Generator, stage_count: int, epochs: int,
        device: str,
    ) -> Iterator[np.ndarray]:  # fmt: skip
        """The weights after each stage of `epochs` epochs, which shuffle fixed minibatches."""
        size = MINIBATCH_UNIT * -(-self.sample_count // (MINIBATCH_UNIT * MAX_MINIBATCH_COUNT))
        starts = range(0, self.sample_count, size)
        stages = np.array([rng.permutation(starts) for _ in range(stage_count * epochs)])
        stages = stages.reshape(stage_count, -1)
        if device == "cuda":
            config = OptimizerConfig(stages.size, LEARNING_RATE, 0, 1)
            batch = self._create_gpu_batch(weights, config, stages.ravel(), size)
            for stage in stages:
                batch.advance(len(stage))
                yield batch.get_weights()[0]
            return
        weights, moments = weights.copy(), np.zeros((2, len(weights)), weights.dtype)
        for index, stage in enumerate(stages):
            for step, start in enumerate(stage.tolist(), start=index * len(stage) + 1):
                gradient = self(weights, start, size)[1]
                apply_adam_step(weights, gradient, moments, LEARNING_RATE, step)
            yield weights.copy()

    def _create_gpu_batch(
        self, weights: np.ndarray, config: OptimizerConfig, minibatch_starts: np.ndarray,
        minibatch_size: int | None = None,
    ) -> Batch:  # fmt: skip
        if not fits_gpu_batch(architecture := self.architecture):
            raise ValueError(f"on a GPU, a corrector's width must be at most {MAX_WIDTH}")
        signature = KernelSignature(
            self.dtype.name, architecture.input_count, architecture.width, 1,
            is_rectified=architecture.is_rectified,
        )  # fmt: skip
        coefficients = self._coefficients / np.sqrt(minibatch_size or self.sample_count)
        item = BatchItem(
            signature, architecture, weights, config, self._inputs, coefficients, None,
            minibatch_starts, minibatch_size,
        )  # fmt: skip
        return Batch([item])
