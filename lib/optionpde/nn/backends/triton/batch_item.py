"""One network's least-squares problem as plain arrays. It imports neither torch nor Triton."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from optionpde.nn.architecture import Architecture
from optionpde.nn.optimizers import OptimizerConfig

TILE_SIZE = 64  # points
MAX_WIDTH, MAX_WEIGHT_COUNT = 64, 30_000  # limited by a GPU's registers
# A curve has KNOT_COUNT knots on each side of zero, 2% apart in |x| + KNOT_SCALE.
KNOT_COUNT, KNOT_SCALE, KNOT_SPACING = 3000, 1e-12, 0.02


class KernelSignature(NamedTuple):
    """What the items of a batch share. Depth, skips, point counts and optimizers may differ."""

    dtype: str
    input_count: int
    width: int
    channel_count: int
    second_order_count: int = 0
    has_curve: bool = False
    is_rectified: bool = False


@dataclass(frozen=True)
class BatchItem:
    """Minimize Σ residual² over the points, which are the last axis of `inputs` and `coefficients`.

    `inputs` has the network's inputs for each channel. `coefficients` has a row for each channel's
    output, and a constant. With a `curve` (cubic pieces between the knots) it has three more rows,
    inner, floor and outer, and the residual gains outer · curve(max(inner · last output, floor)).

    With a `minibatch_size`, Adam's k-th step uses that many points from `minibatch_starts[k]`.
    """

    signature: KernelSignature
    architecture: Architecture
    weights: np.ndarray
    config: OptimizerConfig
    inputs: np.ndarray
    coefficients: np.ndarray
    curve: np.ndarray | None = None
    minibatch_starts: np.ndarray = field(default_factory=lambda: np.zeros(1, int))
    minibatch_size: int | None = None


def fits_gpu_batch(architecture: Architecture) -> bool:
    width = max(architecture.width, architecture.input_count)
    return width <= MAX_WIDTH and architecture.weight_count <= MAX_WEIGHT_COUNT
