"""The collocation points, and the PDE residual at them."""

import numpy as np

from optionpde.contracts import Call
from optionpde.gauss_newton.implied_variance import compute_variance_scales, make_variance_residual
from optionpde.heston_family.family import HestonFamily
from optionpde.heston_family.features import compute_features
from optionpde.heston_family.ranges import HestonRanges
from optionpde.models import Heston
from optionpde.nn.least_squares import Residuals
from optionpde.nn.mlp import Mlp
from optionpde.nn.taylor import Taylor
from optionpde.pinn.loss import build_equations
from optionpde.pinn.residual import PdeOperator
from optionpde.problem import Problem

# A fraction of each range is drawn near its ends, and raised to this power: low variances and
# short maturities are the hardest.
POWERS = np.array([[1.3], [1.0], [1.3], [1.0], [1.0], [1.5]])
MAX_LOG_MONEYNESS = 6.0  # in log(forward / strike)


def _build_models(kappa: np.ndarray, theta: np.ndarray, xi: np.ndarray, rho: np.ndarray) -> Heston:
    return Heston.model_construct(rate=0.0, dividend=0.0, kappa=kappa, theta=theta, xi=xi, rho=rho)


def sample_points(ranges: HestonRanges, count: int, rng: np.random.Generator) -> np.ndarray:
    """Rows of the arguments of `compute_features`, and last the maturity of each point's option.

    A price depends on every state that its paths can reach. So an option is drawn from the ranges,
    and then a time before its maturity and a state at that time, which may lie far outside them.
    """
    fractions = rng.beta(0.7, 0.7, (6, count)) ** POWERS
    initial_variance, kappa, theta, xi, rho, maturity = ranges.interpolate(fractions)
    elapsed_time = maturity * rng.uniform(1e-9, 1 - 1e-9, count)
    decay, reverted = np.exp(-kappa * elapsed_time), -np.expm1(-kappa * elapsed_time)
    time_to_maturity = maturity - elapsed_time
    mean = initial_variance * decay + theta * reverted
    level = initial_variance * decay + theta * reverted / 2
    process_variance = 1.3 * xi**2 * reverted / kappa * level
    variance = np.maximum(rng.gamma(mean**2 / process_variance, process_variance / mean), 1e-6)
    models, states = _build_models(kappa, theta, xi, rho), np.array([variance, mean])
    integrated_variance, typical_variance = models.expected_variance(states, time_to_maturity)
    x = np.sqrt(integrated_variance + 0.1 * typical_variance) * 1.6 * rng.standard_t(5, count)
    x = MAX_LOG_MONEYNESS * np.tanh(x / MAX_LOG_MONEYNESS)
    return np.array([x, variance, kappa, theta, xi, rho, time_to_maturity, maturity])


class Collocation:
    """Each point under the PDE of its own model."""

    def __init__(self, points: np.ndarray) -> None:
        x, variance, kappa, theta, xi, rho, self.time_to_maturity, self.maturity = points
        models, call = _build_models(kappa, theta, xi, rho), Call(strike=1, maturity=1)
        problem = Problem.model_construct(model=models, contract=call)
        state = np.array([np.exp(x), variance, -self.time_to_maturity])  # expiry is at time 0
        spot, variance_variable, time = PdeOperator(build_equations(problem, state)).variables
        self.x: Taylor = np.log(spot)
        self.integrated_variance, inputs = compute_features(
            self.x, variance_variable, kappa, theta, xi, rho, -time
        )
        self.inputs = [i if isinstance(i, Taylor) else spot.make_constant(i) for i in inputs]

    def build_residuals(self, family: HestonFamily) -> Residuals:
        """Scaled to approximate their effect on an implied volatility, at the family's weights."""
        mlp = Mlp.from_taylor(family.architecture, self.inputs, family.scaling)
        total_variance = self.integrated_variance.value * np.exp(mlp(family.weights).value)
        scales = compute_variance_scales(
            self.x, total_variance, self.time_to_maturity, self.maturity
        )
        scales *= np.sqrt(total_variance / self.time_to_maturity)
        return Residuals(mlp, make_variance_residual(self.x, self.integrated_variance), scales)

    def compute_absolute_residuals(self, family: HestonFamily) -> np.ndarray:
        return np.abs(self.build_residuals(family)(family.weights))
