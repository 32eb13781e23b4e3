"""Early stopping at the default budget, by the error estimate of each round."""

from collections.abc import Callable

import numpy as np

from optionpde.pinn.accuracy import PATH_COUNTS, AccuracyTest

PRICE_FRACTION, GREEK_FRACTION = 0.25, 0.6  # of their tolerances, at which training stops
GREEK_POINT_STRIDE = 3


class RoundMonitor:
    """`build_test` tests the latest round's network.

    Moving the collocation points can make a round worse than the last, so the best one is noted.
    """

    def __init__(self, build_test: Callable[[], AccuracyTest]) -> None:
        self._build_test, self._scores = build_test, list[float]()

    @property
    def best_round(self) -> int | None:
        """Counting from one. Of equal scores, the latest."""
        return len(self._scores) - int(np.argmin(self._scores[::-1])) if self._scores else None

    def evaluate_round(self) -> bool:
        """Whether training can stop. The paths are independent of those of the final check."""
        test, rng = self._build_test(), np.random.default_rng([len(self._scores), 1])
        violation = test.find_violation(
            test.evaluation_points, (), rng, PRICE_FRACTION, PATH_COUNTS[1:3]
        )
        self._scores.append(np.nan_to_num(violation.severity, nan=np.inf) if violation else 0.0)
        return violation is None and not _has_inaccurate_greek(test, rng)


def _has_inaccurate_greek(test: AccuracyTest, rng: np.random.Generator) -> bool:
    """From few paths, so only a significant error counts. A query of a Greek is checked in full."""
    points = test.near_points[:, ::GREEK_POINT_STRIDE]
    for axes in ((0,), (0, 0), (len(points) - 1,)):
        violation = test.find_violation(points, axes, rng, GREEK_FRACTION, PATH_COUNTS[1:2])
        if violation and (
            abs(violation.error) - violation.standard_error
            > GREEK_FRACTION * violation.allowed_error
        ):
            return True
    return False
