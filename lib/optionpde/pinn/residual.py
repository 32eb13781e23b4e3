"""The PDE's residual, for any price that is a formula in `Taylor` variables."""

import numpy as np

from optionpde.models.steps import square_root
from optionpde.nn.taylor import Formula, make_variables
from optionpde.pinn.loss import Equations


class PdeOperator:
    """The PDE at some points. `variables` are the state, then time.

    Their tangents are the columns of a square root of half the diffusion matrix. For a linear PDE
    the last channel of a formula in them is therefore ∂/∂t + drift·∇ + ½ diffusion : ∇². With
    feedback it is the diffusion term alone, and ∂/∂t + drift·∇ is the channel before it.
    """

    def __init__(self, equations: Equations) -> None:
        self.equations, points, drift = equations, equations.points, equations.drift
        roots = np.zeros((len(points) - 1, *points.shape))
        roots[:, :-1] = square_root(equations.diffusion / 2)  # time has no diffusion
        if equations.feedback is None:
            self.variables = make_variables(points, drift, roots)
        else:
            self.variables = make_variables(points, np.zeros(len(points)), roots, [drift])

    def __call__(self, price: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The residual of a price with these channels, and its derivative in each channel."""
        equations = self.equations
        if equations.feedback is None:
            return self.compute_linear_part(price)
        term, term_derivative = equations.feedback(price[-1], equations.time_to_maturity)
        residuals, derivatives = self.compute_linear_part(price, term)
        derivatives[-1] = term_derivative
        return residuals, derivatives

    def compute_linear_part(
        self, price: np.ndarray, feedback_term: np.ndarray | float = 0.0
    ) -> tuple[np.ndarray, np.ndarray]:
        """The same, with the feedback's value held at `feedback_term`."""
        equations, derivatives = self.equations, np.zeros_like(price)
        drift_channel = len(self.variables)
        derivatives[0], derivatives[drift_channel] = -equations.discount, 1.0
        residuals = price[drift_channel] + feedback_term - equations.discount * price[0]
        return residuals + equations.source, derivatives


def linearize_residuals(price: Formula, equations: Equations) -> tuple[np.ndarray, np.ndarray]:
    """The residuals of `price`, and their derivatives in the diffusion term."""
    operator = PdeOperator(equations)
    residuals, derivatives = operator(price(operator.variables).channels)
    return residuals, derivatives[-1]
