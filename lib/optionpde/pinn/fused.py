"""The fused back end: a `Pinn`'s loss, prices and residuals, from the numba kernel."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future
from typing import NamedTuple

import numpy as np

from optionpde._numba.simd import tile_points
from optionpde.nn.architecture import Architecture
from optionpde.nn.backends.numba.kernel import pad_to_block
from optionpde.nn.backends.numba.tiles import to_tiles
from optionpde.nn.mlp import Mlp, sum_loss_terms
from optionpde.nn.optimizers import Objective
from optionpde.nn.taylor import Taylor, compute_derivative, make_variables
from optionpde.pinn.loss import Equations, Targets
from optionpde.pinn.normalization import Normalization
from optionpde.pinn.residual import PdeOperator, linearize_residuals

ACTIVATION_BYTES = 4 << 20  # held between a nonlinear residual's two passes
POINTS_PER_PART_PAIR, MAX_PART_COUNT = 8000, 16
EVALUATION_CHUNK_SIZE = 1 << 14


def _iterate_chunks(count: int, size: int) -> Iterator[slice]:
    return (slice(start, start + size) for start in range(0, count, size))


class LinearResidual(NamedTuple):
    """A weighted residual less any feedback, as `Mlp` and `Mlp.make_linear_loss` take it."""

    inputs: np.ndarray
    second_order_count: int
    coefficients: np.ndarray


def express_in_outputs(normalization: Normalization, term: Equations | Targets) -> LinearResidual:
    """The part of the term's residual that is affine in the network's output channels."""
    if isinstance(term, Equations):
        operator = PdeOperator(term)
        variables = operator.variables
        lift = normalization.asymptotic_delta * variables[0].channels
        constant, derivatives = operator.compute_linear_part(lift)
    else:
        variables = make_variables(term.points)
        lift = normalization.asymptotic_delta * variables[0].channels
        constant, derivatives = lift - term.values, np.ones_like(lift)
    coefficients = np.vstack([normalization.price_scale * derivatives, constant])
    inputs = normalization.compute_inputs(variables)
    coefficients *= np.sqrt(term.weights)
    return LinearResidual(inputs, variables[0].second_order_count, coefficients)


def _make_feedback_loss(
    equations: Equations, coefficients: np.ndarray, price_scale: float, dtype: np.dtype
) -> Callable[[np.ndarray], float]:
    """For `Mlp.make_nonlinear_loss`. It stays in tiles and `dtype`, which saves two conversions."""
    feedback, tile_size = equations.feedback, tile_points(dtype)
    assert feedback is not None
    derivatives = to_tiles(coefficients[:-1], dtype).reshape(-1, len(coefficients) - 1, tile_size)
    constant, root_weights, time_to_maturity = (
        to_tiles(row[None], dtype)
        for row in (coefficients[-1], np.sqrt(equations.weights), equations.time_to_maturity)
    )

    def differentiate(outputs: np.ndarray) -> float:
        term, term_derivative = feedback(price_scale * outputs[:, -1], time_to_maturity)
        residual = np.einsum("tcp,tcp->tp", derivatives, outputs)
        residual += constant + root_weights * term
        cotangent = 2 * residual
        np.multiply(derivatives, cotangent[:, None], out=outputs)
        outputs[:, -1] = cotangent * root_weights * term_derivative * price_scale
        return float(np.square(residual).sum(dtype=float))

    return differentiate


def make_objective(
    architecture: Architecture, normalization: Normalization, dtype: np.dtype,
    equations: Equations, targets: Targets, is_specialized: bool = False,
) -> Objective:  # fmt: skip
    """The loss and its gradient as a function of the flat weights."""

    def build_mlp(term: Equations | Targets) -> tuple[Mlp, np.ndarray]:
        inputs, second_order_count, coefficients = express_in_outputs(normalization, term)
        mlp = Mlp(
            architecture, inputs, second_order_count, dtype, is_specialized and term is not targets
        )
        return mlp, coefficients

    losses = [Mlp.make_linear_loss(*build_mlp(targets))]
    if equations.feedback is None:
        losses.append(Mlp.make_linear_loss(*build_mlp(equations)))
    else:
        channel_count = architecture.input_count + 2
        rows = architecture.depth * channel_count * pad_to_block(architecture.width)
        tile_size, activations = tile_points(dtype), None
        chunk_size = tile_size * max(ACTIVATION_BYTES // (rows * tile_size * dtype.itemsize), 8)
        for chunk in map(equations.take, _iterate_chunks(len(equations.weights), chunk_size)):
            mlp, coefficients = build_mlp(chunk)
            activations = mlp.allocate_activations() if activations is None else activations
            loss = _make_feedback_loss(chunk, coefficients, normalization.price_scale, dtype)
            losses.append(mlp.make_nonlinear_loss(loss, activations))
    return sum_loss_terms(architecture, dtype, losses)


def make_partitioned_objective(
    architecture: Architecture, normalization: Normalization, dtype: np.dtype,
    equations: Equations, targets: Targets, pool: Executor | None = None,
) -> Objective:  # fmt: skip
    """`make_objective` for a long run: a sum over subsets of the points, which `pool` can share.

    The subsets depend on the point count alone, so the result does not depend on `pool`.
    """
    counts = len(equations.weights), len(targets.weights)
    part_count = min(2 * (1 + counts[0] // POINTS_PER_PART_PAIR), MAX_PART_COUNT, *counts)
    first, *others = (
        make_objective(
            architecture, normalization, dtype, equations.take(part), targets.take(part), True
        )
        for part in (slice(index, None, part_count) for index in range(part_count))
    )

    def evaluate_part(objective: Objective, weights: np.ndarray) -> tuple[float, np.ndarray]:
        with np.errstate(over="ignore", invalid="ignore"):  # the setting is local to a thread
            return objective(weights)

    def compute_loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
        futures = [
            pool.submit(evaluate_part, part, weights) if pool else Future() for part in others
        ]
        loss, gradient = first(weights)
        # The pool works from the front of the queue, and this thread takes parts from its back.
        own_results = {
            future: part(weights)
            for future, part in zip(futures[::-1], others[::-1], strict=True)
            if future.cancel()
        }
        for future in futures:
            part_loss, part_gradient = own_results.get(future) or future.result()
            loss += part_loss
            gradient += part_gradient
        return loss, gradient

    return compute_loss_and_gradient


class Network:
    """The price that a network with given weights defines, in float64. It is a `Surface`."""

    def __init__(
        self, architecture: Architecture, normalization: Normalization, weights: np.ndarray
    ) -> None:
        self.architecture, self.normalization, self.weights = architecture, normalization, weights

    def __call__(self, points: np.ndarray, axes: tuple[int, ...] = ()) -> np.ndarray:
        chunks = _iterate_chunks(points.shape[1], EVALUATION_CHUNK_SIZE)
        return np.concatenate([self._differentiate(points[:, chunk], axes) for chunk in chunks])

    def _differentiate(self, points: np.ndarray, axes: tuple[int, ...]) -> np.ndarray:
        return compute_derivative(self._compute_price, points, axes)

    def _compute_price(self, variables: Sequence[Taylor]) -> Taylor:
        normalization, spot = self.normalization, variables[0]
        inputs = normalization.compute_inputs(variables)
        output = Mlp(self.architecture, inputs, spot.second_order_count)(self.weights)
        lift = normalization.asymptotic_delta * spot.channels
        return output.with_channels(normalization.price_scale * output.channels + lift)

    def compute_residuals(self, equations: Equations) -> np.ndarray:
        return self.linearize(equations)[0]

    def linearize(self, equations: Equations) -> np.ndarray:
        """Two rows: the residual, and its derivative in the diffusion term."""
        chunks = _iterate_chunks(len(equations.weights), EVALUATION_CHUNK_SIZE)
        return np.hstack([self._linearize(equations.take(chunk)) for chunk in chunks])

    def _linearize(self, equations: Equations) -> np.ndarray:
        return np.array(linearize_residuals(self._compute_price, equations))

    def to_torch(self) -> object:
        from optionpde.pinn.autograd import PriceNetwork

        return PriceNetwork(self.architecture, self.normalization, self.weights)
