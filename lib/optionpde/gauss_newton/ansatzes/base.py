"""The interface of an ansatz, and an ansatz with its trained network."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from optionpde.gauss_newton.training_domain import TrainingDomain
from optionpde.nn.architecture import Architecture
from optionpde.nn.least_squares import ResidualFunction
from optionpde.nn.mlp import Mlp
from optionpde.nn.taylor import Taylor, dot
from optionpde.pinn.residual import PdeOperator

Variables = Sequence[Taylor]  # the state, then time


class Ansatz(ABC):
    """`boundary_spots` are the spots at which its price is prescribed.

    Unless the user sets a tolerance, training stops at a relative error of `target_error`, and has
    failed if it ends above `max_error`.
    """

    domain: TrainingDomain
    boundary_spots: Sequence[float] = ()
    target_error: float
    max_error: float

    @abstractmethod
    def compute_inputs(self, variables: Variables) -> list[Taylor]:
        """The network's inputs."""

    @abstractmethod
    def compute_price(self, variables: Variables, network: Taylor) -> Taylor: ...

    @abstractmethod
    def make_residual(
        self, operator: PdeOperator, network: Taylor
    ) -> tuple[ResidualFunction, np.ndarray]:
        """The residual to train on, and each point's scale at the current `network`."""

    @abstractmethod
    def sample_points(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Rows of state and time."""


class AdditiveAnsatz(Ansatz):
    """price = boundary_lift + envelope · network. The envelope is 0 where prices are prescribed."""

    @abstractmethod
    def compute_terms(self, variables: Variables) -> tuple[Taylor, Taylor]:
        """`boundary_lift` and `envelope`."""

    @abstractmethod
    def compute_scales(self, operator: PdeOperator) -> np.ndarray:
        """The scale of each point's residual."""

    def compute_price(self, variables: Variables, network: Taylor) -> Taylor:
        boundary_lift, envelope = self.compute_terms(variables)
        return boundary_lift + envelope * network

    def make_residual(
        self, operator: PdeOperator, network: Taylor
    ) -> tuple[ResidualFunction, np.ndarray]:
        boundary_lift, envelope = self.compute_terms(operator.variables)

        def compute_residuals(channels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            price = boundary_lift + envelope * envelope.with_channels(channels)
            residual, price_derivatives = operator(price.channels)
            derivatives = price_derivatives * envelope.value  # the product rule, transposed
            derivatives[0] = dot(price_derivatives, envelope.channels)
            second_order = slice(1, 1 + envelope.second_order_count)
            derivatives[second_order] += 2 * price_derivatives[-1] * envelope.tangents
            return residual, derivatives

        return compute_residuals, self.compute_scales(operator)


@dataclass(frozen=True)
class TrainedAnsatz:
    """The price as a `Formula`. `scaling` standardizes the network's inputs."""

    ansatz: Ansatz
    architecture: Architecture
    scaling: np.ndarray
    weights: np.ndarray

    def to_arrays(self, index: int) -> dict[str, np.ndarray]:
        """A solution's arrays for the network with this `index`."""
        return {f"scaling {index}": self.scaling, f"weights {index}": self.weights}

    @classmethod
    def from_arrays(
        cls, ansatz: Ansatz, width: int, depth: int, arrays: Mapping[str, np.ndarray], index: int
    ) -> TrainedAnsatz:
        scaling, weights = arrays[f"scaling {index}"], arrays[f"weights {index}"]
        return cls(ansatz, Architecture(scaling.shape[1], width, depth), scaling, weights)

    def build_mlp(self, variables: Variables) -> Mlp:
        inputs = self.ansatz.compute_inputs(variables)
        return Mlp.from_taylor(self.architecture, inputs, self.scaling)

    def __call__(self, variables: Variables) -> Taylor:
        return self.ansatz.compute_price(variables, self.build_mlp(variables)(self.weights))
