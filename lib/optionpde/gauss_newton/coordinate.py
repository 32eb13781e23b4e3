"""The spot coordinate in which a smooth payoff with no boundary is approximated."""

from typing import Any

import numpy as np

from optionpde.gauss_newton.training_domain import DEVIATIONS, TrainingDomain


class SpotCoordinate:
    """log(spot + shift), over the spots that paths from the problem's domain can reach.

    `shift` is zero unless they can reach zero, so a payoff such as the logarithm stays smooth.
    """

    def __init__(self, domain: TrainingDomain) -> None:
        spot_range = domain.problem.ranges[0]
        assert spot_range is not None
        low, high = spot_range
        self.spot_bounds = (
            low and domain.model.reach([low], domain.maturity, DEVIATIONS)[0][0],
            domain.model.reach([high], domain.maturity, DEVIATIONS)[0][1],
        )
        self.shift = 0.0 if self.spot_bounds[0] > 1e-6 * low else high / 4
        self.bounds = self.transform(self.spot_bounds[0]), self.transform(self.spot_bounds[1])
        self.domain_bounds = self.transform(low), self.transform(high)

    def transform(self, spot: Any) -> Any:
        return np.log(spot + self.shift)

    def invert(self, coordinate: np.ndarray) -> np.ndarray:
        return np.maximum(np.exp(coordinate) - self.shift, 0.0)
