"""The network's inputs. Its output is log(implied variance / expected variance)."""

from typing import Any

from scipy.special import exprel

from optionpde.nn.backends.numba.dual import formula
from optionpde.nn.backends.numba.elementary import sqrt

INPUT_COUNT = 12


@formula
def compute_features(
    x: Any, variance: Any, kappa: Any, theta: Any, xi: Any, rho: Any, maturity: Any
) -> tuple[Any, tuple[Any, ...]]:
    """The expected integrated variance and the network's inputs, at x = log(forward / strike).

    The inputs do not change with the unit of time, as the PDE does not, and that leaves six
    dimensions of the seven. The hyperbolas in `skew` have the shape of Heston's smile at long
    maturities. Square roots replace logarithms, because they are much faster.
    """
    mean_decay = exprel(0.0 - kappa * maturity)
    initial_part, effective_xi = variance * mean_decay * maturity, xi * mean_decay * maturity
    integrated_variance = initial_part + theta * (1.0 - mean_decay) * maturity
    inverse = 1.0 / integrated_variance
    skew = 0.5 * effective_xi * x * inverse
    normalized_vol_of_vol = 0.25 * effective_xi * effective_xi * inverse
    offset = skew - rho
    square = offset * offset + 1.0 - rho * rho
    hyperbola, unit_hyperbola = sqrt(square + normalized_vol_of_vol), sqrt(square + 1.0)
    dispersion = sqrt(1.0 + normalized_vol_of_vol)
    root_hyperbola = sqrt(hyperbola)
    return integrated_variance, (
        offset / hyperbola,
        1.0 / dispersion,
        initial_part * inverse,
        mean_decay,
        rho,
        effective_xi,
        sqrt(sqrt(0.5 * (1.0 + hyperbola - rho * skew))),
        1.0 / sqrt(unit_hyperbola),
        offset / unit_hyperbola,
        sqrt(dispersion),
        rho * effective_xi,
        skew / (root_hyperbola * sqrt(root_hyperbola)),
    )
